"""Infer a column's data type and null markers from its `ColumnStats`."""

import datetime
import re
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from titan_solver.tables.cells import TEXT_NULL_MARKERS
from titan_solver.tables.column_stats import (
    INVALID_DATE_FORMAT,
    NULL_FORMAT,
    SENTINEL_FORMAT,
    WORD_FORMAT,
    ColumnStats,
)
from titan_solver.tables.value_parsers import parse_number

_NATIVE_DATA_TYPES = (
    (bool, "truth"),
    (int | float | Decimal, "number"),
    (datetime.date, "date"),
    (datetime.time, "time"),
    (datetime.timedelta, "duration"),
    (list | tuple | dict, "nested"),
)
_MAX_INVALID_RATIO = 0.05
_MAX_INVALID_CELLS_IN_SHORT_COLUMN = 3
_ZERO_PADDED_OR_PHONE_NUMBER = re.compile(r"\+?0\d+|\+\d{9,}")
_NUMBER_RANGE = re.compile(r"\d+ ?[-–—/] ?\d+")
_CODE = re.compile(r".*\d.*|[A-Z]{1,4}")
_VERSION_COLUMN_NAME = re.compile(r"(?i)\b(version|ver|release|chapter|section|clause)\b")


class InferredType(NamedTuple):
    """A data type. `text_reason` explains why a mostly parsable column stays text."""

    name: str
    text_reason: str = ""


def infer_column_type(
    stats: ColumnStats, column_name: str, is_worksheet: bool, prefer_numbers: bool
) -> InferredType:
    """Return the data type of the column that `stats` describes.

    With `prefer_numbers`, numerals are numbers even if they resemble versions or identifiers.
    """
    native_counts = count_native_types(stats)
    type_counts = native_counts + Counter(
        {data_type: stats.count_cells(data_type) for data_type in ("number", "date", "truth")}
    )
    # Values such as 7:30 are times of day, unless another value must be a duration.
    if stats.count_cells("duration", "first") or "duration" in native_counts:
        type_counts["duration"] += stats.count_cells("duration") + type_counts.pop("time", 0)
        native_counts.pop("time", 0)
    if not stats.has_unambiguous_date and "date" not in native_counts:
        type_counts.pop("date", 0)
    if not type_counts or stats.is_free_text or len(native_counts) > 1:
        return InferredType("mixed" if native_counts else "text")

    data_type = next(iter(native_counts)) if native_counts else type_counts.most_common(1)[0][0]
    valid_count = type_counts[data_type]
    invalid_count, invalid_examples = _find_invalid_cells(stats, data_type)
    has_few_invalid = invalid_count <= _MAX_INVALID_RATIO * valid_count or (
        2 * invalid_count <= valid_count
        and invalid_count <= min(_MAX_INVALID_CELLS_IN_SHORT_COLUMN, len(invalid_examples))
    )
    if (
        not has_few_invalid
        or _has_annotated_numbers(stats, valid_count)
        or (data_type == "number" and _has_codes(stats, valid_count))
    ):
        if native_counts:
            is_text = is_worksheet and any(
                map(_ZERO_PADDED_OR_PHONE_NUMBER.fullmatch, stats.text_counts)
            )
            return InferredType("text" if is_text else "mixed")
        text, row_number = invalid_examples[0]
        if valid_count > invalid_count and not _ZERO_PADDED_OR_PHONE_NUMBER.fullmatch(text):
            return InferredType("text", f"{text!r:.60} in row {row_number} is no {data_type}")
        return InferredType("text")

    if data_type != "number" or native_counts:
        return InferredType(data_type)
    if len(stats.currencies) > 1:
        return InferredType("text", "it has several currencies")
    if not prefer_numbers and _is_version_column(stats, column_name):
        return InferredType(
            "text", "3.10 is not 3.1 among versions; --decimal-mark . makes them numbers"
        )
    if not prefer_numbers and is_worksheet and _is_intentional_text(stats):
        return InferredType(
            "text", "the sheet holds its numbers as text; --decimal-mark . makes them numbers"
        )
    return InferredType(data_type)


def count_native_types(stats: ColumnStats) -> Counter[str]:
    """Return the number of cells of each data type, among those that are not strings or null."""
    counts: Counter[str] = Counter()
    for python_type, count in stats.native_type_counts.items():
        if python_type is not type(None):
            data_types = (
                data_type for base, data_type in _NATIVE_DATA_TYPES if issubclass(python_type, base)
            )
            counts[next(data_types, "other")] += count
    return counts


def find_null_markers(stats: ColumnStats) -> set[str]:
    """Return the strings that mean null in a text column.

    "NA" is a value in a column of two-letter codes, such as country codes.
    """
    values = {
        text
        for text in stats.text_counts
        if text not in TEXT_NULL_MARKERS and any(map(str.isalnum, text))
    }
    if not values and stats.format_counts.keys() <= {NULL_FORMAT, WORD_FORMAT, SENTINEL_FORMAT}:
        return set()
    markers = {text for text in TEXT_NULL_MARKERS if text in stats.text_counts}
    codes = {text for text in values if text.isupper() and text.isalpha() and len(text) < 6}
    two_letter_codes = {text for text in codes if len(text) == 2} - {"NO", "OK"}
    if two_letter_codes and 2 * len(codes) > len(values):
        markers.discard("NA")
    return markers


def _find_invalid_cells(stats: ColumnStats, data_type: str) -> tuple[int, list[tuple[str, int]]]:
    """Return how many cells contradict `data_type`, and examples as (text, row number)."""
    compatible_types = {data_type, NULL_FORMAT.data_type, SENTINEL_FORMAT.data_type}
    if data_type == "date":
        compatible_types.add(INVALID_DATE_FORMAT.data_type)
    invalid_count = 0
    examples: list[tuple[str, int]] = []
    for cell_format, format_count in stats.format_counts.items():
        if cell_format.data_type not in compatible_types:
            invalid_count += format_count.count
            examples.extend(format_count.examples.items())
    return invalid_count, examples


def _has_annotated_numbers(stats: ColumnStats, valid_count: int) -> bool:
    """Return whether unparsable cells are values such as 2010-11 or 19.83* rather than typos."""
    texts = [
        text
        for text in stats.text_counts
        if any(map(str.isdigit, text)) and stats.classify_text(text) == WORD_FORMAT
    ]
    count = sum(stats.text_counts[text] for text in texts)
    return 100 * count > valid_count and (count > 1 or any(map(_NUMBER_RANGE.fullmatch, texts)))


def _has_codes(stats: ColumnStats, valid_count: int) -> bool:
    """Return whether cells such as 007, 12A or XS show that the integers are identifiers."""
    if not stats.count_cells("word") or stats.has_fraction or float in stats.native_type_counts:
        return False
    if stats.affixes - {("", "")}:
        return False
    codes = [text for text in stats.text_counts if _CODE.fullmatch(text)]
    if any(map(_ZERO_PADDED_OR_PHONE_NUMBER.fullmatch, codes)):
        return True
    code_count = sum(
        stats.text_counts[code] for code in codes if code not in TEXT_NULL_MARKERS and code != "TBD"
    )
    return 4 * code_count > valid_count or code_count > max(1, min(9, valid_count / 500))


def _is_version_column(stats: ColumnStats, column_name: str) -> bool:
    """Return whether parsing numbers would make version 3.10 equal to 3.1, or less than 3.9."""
    if not stats.may_be_versions:
        return False
    zero_ended = [text for text in stats.number_samples if re.search(r"\.\d0$", text)]
    if zero_ended and _VERSION_COLUMN_NAME.search(column_name.replace("_", " ")):
        return True
    return any({text[:-1], text[:-2] + "9"} & stats.number_samples for text in zero_ended)


def _is_intentional_text(stats: ColumnStats) -> bool:
    """Return whether numerals that a worksheet stores as text should stay text.

    They do if parsing would alter them, or if they are fixed-length integers of four or more
    digits. Formatted amounts never do.
    """
    numerals = stats.number_samples
    if any("," in text for text in numerals) or stats.affixes - {("", ""), ("-", "")}:
        return False
    if any(str(parse_number(text, ".")) != text for text in numerals):
        return True
    lengths = set(map(len, numerals))
    return not stats.has_fraction and len(lengths) == 1 and min(lengths) > 3
