"""Infer a column's decimal mark, day/month order and century, or raise if they are ambiguous."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass

from titan_solver.errors import UsageError
from titan_solver.tables.column_stats import MIN_CONCLUSIVE_COUNT, CellFormat, ColumnStats
from titan_solver.tables.value_parsers import DEFAULT_LATEST_YEAR

MAX_OUTLIER_CELLS = 3
_NEAR_FUTURE_YEARS = 10
_BIRTH_COLUMN_NAME = re.compile(r"(?i)birth|born|\bdob\b|gebur|geboren|naiss|nacim|nascit")


@dataclass(frozen=True)
class Convention:
    """How a column writes numbers or dates.

    `is_primary` means a decimal point for numbers, and day-first order for dates. `reason` is set
    if the convention was assumed rather than determined by the column's cells.
    """

    is_primary: bool
    reason: str = ""


def detect_convention(stats: ColumnStats, data_type: str) -> bool | None:
    """Return whether the cells use the primary convention, or None if they are inconclusive.

    Up to `MAX_OUTLIER_CELLS` cells may use the other convention.
    """
    primary_count = stats.count_cells(data_type, "first")
    secondary_count = stats.count_cells(data_type, "second")
    minority_count, majority_count = sorted([primary_count, secondary_count])
    is_conclusive = (
        majority_count > 0
        and minority_count <= MAX_OUTLIER_CELLS
        and majority_count >= min(10 * minority_count, MIN_CONCLUSIVE_COUNT)
    )
    return primary_count > secondary_count if is_conclusive else None


def choose_convention(
    stats: ColumnStats,
    data_type: str,
    column_label: str,
    delimiter: str | None,
    get_table_convention: Callable[[str], bool | None],
) -> Convention:
    """Return the convention of a column whose `data_type` is "number" or "date".

    If its cells fit both conventions, fall back on `get_table_convention(data_type)`, and then on
    the file's `delimiter`. Raise `UsageError`, naming `column_label`, if that is inconclusive or
    the column mixes conventions.
    """
    is_primary = detect_convention(stats, data_type)
    if is_primary is not None:
        return Convention(is_primary)
    if primary_count := stats.count_cells(data_type, "first"):
        is_primary_rarer = primary_count < stats.count_cells(data_type, "second")
        minority_format = CellFormat(data_type, "first" if is_primary_rarer else "second")
        raise _build_mixed_error(data_type, _describe_example(stats, minority_format, column_label))
    if not stats.count_cells(data_type, "either"):
        return Convention(is_primary=True)
    is_primary = get_table_convention(data_type)
    if is_primary is not None:
        return Convention(is_primary, reason="as in the other columns")
    ambiguous_format = CellFormat(data_type, "either")
    if data_type == "number":
        characters = set("".join(stats.format_counts[ambiguous_format].examples))
        # Locales with a decimal comma save CSV files with another delimiter.
        ambiguous_marks = {",": "", ";": ".,"}.get(delimiter or "", ",")
        may_group_thousands = "." in characters and _may_group_thousands_with_dots(stats)
        if characters.isdisjoint(ambiguous_marks) and not may_group_thousands:
            return Convention(is_primary=True, reason="as is usual in such a file")
    example = _describe_example(stats, ambiguous_format, column_label)
    raise _build_ambiguous_error(data_type, example)


def infer_latest_year(stats: ColumnStats, column_name: str, column_label: str) -> int:
    """Return the latest year that a two-digit year in the column can denote.

    A year that would be in the future may belong to the previous century. Raise `UsageError` if
    neither `column_name` nor the column's other years determine which.
    """
    current_year = datetime.date.today().year
    future_years = {
        year for year in stats.two_digit_years if current_year < 2000 + year <= DEFAULT_LATEST_YEAR
    }
    if not future_years:
        return DEFAULT_LATEST_YEAR
    if _BIRTH_COLUMN_NAME.search(column_name.replace("_", " ")):
        return current_year
    last_century_years = [
        year for year in stats.two_digit_years if 2000 + year > DEFAULT_LATEST_YEAR
    ]
    distance_to_present = 2000 + min(future_years) - current_year
    distance_to_last_century = min(last_century_years, default=200) - max(future_years)
    if distance_to_last_century < distance_to_present:
        return current_year
    if distance_to_present <= _NEAR_FUTURE_YEARS < distance_to_last_century:
        return DEFAULT_LATEST_YEAR
    year = min(future_years)
    raise UsageError(
        f"The year {year} in {column_label} could be 19{year} or 20{year}",
        hint=f"set the latest possible year, as in --latest-year {current_year}",
        parameter="latest_year",
    )


def _describe_example(stats: ColumnStats, cell_format: CellFormat, column_label: str) -> str:
    text, row_number = next(iter(stats.format_counts[cell_format].examples.items()))
    return f"{text!r} in row {row_number} of {column_label}"


def _build_mixed_error(data_type: str, example: str) -> UsageError:
    if data_type == "number":
        return _build_decimal_mark_error(f"{example} mixes decimal marks with the other cells")
    return UsageError(
        f"{example} mixes date formats with the other cells",
        hint="choose one with --day-first or --month-first",
        parameter="day_first",
        client_hint="choose one with `day_first`",
    )


def _build_ambiguous_error(data_type: str, example: str) -> UsageError:
    if data_type == "number":
        return _build_decimal_mark_error(f"{example} could be a decimal or thousands")
    return UsageError(
        f"{example} could have its day or its month first",
        hint="say which with --day-first or --month-first",
        parameter="day_first",
        client_hint="say which with `day_first`",
    )


def _build_decimal_mark_error(message: str) -> UsageError:
    return UsageError(
        message, hint="set the decimal mark with --decimal-mark", parameter="decimal_mark"
    )


def _may_group_thousands_with_dots(stats: ColumnStats) -> bool:
    """Return whether the column's integers suggest that 12.500 means twelve thousand."""
    numerals = [re.sub(r"[^\d.]", "", text) for text in stats.number_samples if "," not in text]
    integers = [int(text) for text in numerals if text.isdigit() and text != "0"]
    dotted_numerals = [text for text in numerals if text.count(".") == 1 and text[0] != "."]
    if not integers or max(integers) > 999:
        return False
    if any(text.endswith("0") for text in dotted_numerals):
        return True
    return max(integers) > max(map(float, dotted_numerals), default=0)
