"""Count the formats of a column's raw cells. `readers/` infers the column's type from these."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

from titan_solver.tables import value_parsers
from titan_solver.tables.cells import (
    TEXT_NULL_MARKERS,
    Absent,
    UncachedFormula,
    is_null_marker,
    is_sentinel_text,
)
from titan_solver.tables.formatting import MAX_LISTED_ITEMS
from titan_solver.tables.value_parsers import ISO_DATE_PATTERN, ISO_TIME_PATTERN, DateText

MAX_DISTINCT_TEXTS = 1000
MIN_CONCLUSIVE_COUNT = 20  # This many unambiguous cells determine a column's convention.
_INITIAL_BATCH_SIZE = 64
_MAX_AFFIX_PAIRS = 16
_AFFIXES = re.compile(r"(\D*?)[.,]?\d(?:.*\d)?(\D*)")
_PLAIN_NUMBER = re.compile(rf"-?{value_parsers.PLAIN_NUMBER_PATTERN}")
_VERSION = re.compile(r"\d\d?(?:\.(?:[12]?\d|30))?")
_THREE_PART_VERSION = re.compile(r"\d\.\d\d?\.\d\d")  # Such as 3.11.12, which is also a date
_ISO_DATETIME = re.compile(rf"{ISO_DATE_PATTERN}({ISO_TIME_PATTERN})?")


class CellFormat(NamedTuple):
    """The type that a string can be parsed as, and the convention that this requires.

    The `first` convention is a decimal point or day-first dates, and the `second` a decimal comma
    or month-first dates. With `either`, both apply and give different values. For a duration,
    `first` means that it cannot be a time of day.
    """

    data_type: str
    convention: Literal["", "first", "second", "either"] = ""


WORD_FORMAT = CellFormat("word")
NULL_FORMAT = CellFormat("gap")
SENTINEL_FORMAT = CellFormat("stand-in")
INVALID_DATE_FORMAT = CellFormat("no day")
NUMBER_FORMAT = CellFormat("number")


@dataclass
class FormatCount:
    """The number of cells in one format. `examples` maps the first few to their row numbers."""

    count: int = 0
    examples: dict[str, int] = field(default_factory=dict)


class ColumnStats:
    """Accumulates statistics on the raw cells of one column.

    Attributes:
        null_markers: The strings that the user has declared to be nulls.
        native_type_counts: The number of non-string cells of each Python type.
        format_counts: The number of string cells in each format.
        text_counts: The frequencies of up to `MAX_DISTINCT_TEXTS` strings that are neither
            numbers nor dates.
        number_samples: A sample of the strings that are numbers.
        affixes: The `(prefix, suffix)` pairs around the digits of those numbers.
        is_free_text: Whether the column has so many distinct strings that only its
            `tracked_markers` are still counted.
    """

    def __init__(self, parse_numbers: bool = True, null_markers: Collection[str] = ()) -> None:
        self.null_markers = {text.strip() for text in null_markers}
        self.native_type_counts: Counter[type] = Counter()
        self.first_uncached_formula_row = 0
        self.format_counts: dict[CellFormat, FormatCount] = {}
        self.text_counts: Counter[str] = Counter()
        self.number_samples: set[str] = set()
        self.affixes: set[tuple[str, str]] = set()
        self.two_digit_years: set[int] = set()
        self.has_time = False
        self.has_fraction = False
        self.has_formatted_digits = False
        self.has_nan = False
        self.has_unambiguous_date = False
        self.is_free_text = False
        self._parse_numbers = parse_numbers
        self._has_iso_date = False
        self._string_count = 0

    @property
    def currencies(self) -> set[str]:
        return {
            currency
            for prefix, suffix in self.affixes
            for currency in value_parsers.CURRENCY.findall(prefix + suffix)
        }

    @property
    def tracked_markers(self) -> frozenset[str]:
        """The only strings that are counted in a free-text column."""
        return TEXT_NULL_MARKERS | self.null_markers

    @property
    def may_be_versions(self) -> bool:
        """Whether every sampled number could be a version number, such as 3.10."""
        return all(map(_VERSION.fullmatch, self.number_samples))

    def count_cells(self, data_type: str, convention: str | None = None) -> int:
        """Return the number of string cells of `data_type`, optionally only in `convention`."""
        return sum(
            format_count.count
            for cell_format, format_count in self.format_counts.items()
            if cell_format.data_type == data_type and convention in (None, cell_format.convention)
        )

    def add_cells(
        self, cells: Sequence[Any], row_numbers: Sequence[int], all_text: bool = False
    ) -> None:
        """Count `cells`, which are in `row_numbers`. `all_text` asserts that all are strings."""
        if not all_text and set(map(type, cells)) != {str}:
            cells, row_numbers = self._add_native_cells(cells, row_numbers)
        # Batches grow, because each refines the pattern that lets the next skip most cells.
        start = 0
        while start < len(cells):
            end = start + max(_INITIAL_BATCH_SIZE, self._string_count)
            is_only_batch = start == 0 and end >= len(cells)
            self._add_strings(cells if is_only_batch else cells[start:end], row_numbers[start:end])
            start = end

    def add_text_counts(
        self, counts: Mapping[str, int], get_row_number: Callable[[str], int], common_count: int
    ) -> None:
        """Count the strings in `counts`, and `common_count` cells that match the common pattern.

        `get_row_number` returns the first row in which a string of `counts` occurs.
        """
        if common_count and not self.is_free_text:
            common_format = CellFormat("date" if self._has_iso_date else "number")
            self.format_counts.setdefault(common_format, FormatCount()).count += common_count
        for cell, count in counts.items():
            text = cell.strip()
            cell_format = self.classify_text(text)
            format_count = self.format_counts.get(cell_format)
            if format_count is None:
                format_count = self.format_counts[cell_format] = FormatCount()
            format_count.count += count
            if len(format_count.examples) < MAX_LISTED_ITEMS and text not in format_count.examples:
                format_count.examples[text] = get_row_number(cell)
            if cell_format.data_type not in ("number", "date") and (
                len(self.text_counts) < MAX_DISTINCT_TEXTS
                or text in self.text_counts
                or cell_format is NULL_FORMAT
            ):
                self.text_counts[text] += count
        self._string_count += common_count + sum(counts.values())
        is_at_capacity = len(self.text_counts) >= MAX_DISTINCT_TEXTS
        if is_at_capacity and 5 * self.count_cells("word") > self._string_count:
            self.is_free_text = True

    def build_common_pattern(self) -> str | None:
        """Return a regex for the cells that would add no information, or None if there is none.

        The regex is valid in both Python and DuckDB.
        """
        if any(map(str.isdigit, "".join(self.null_markers))):  # Such as -999, which it would match
            return None
        if self._has_iso_date:
            time_pattern = f"(?:{ISO_TIME_PATTERN})?" if self.has_time else ""
            return ISO_DATE_PATTERN + time_pattern
        if not self.affixes or len(self.affixes) > _MAX_AFFIX_PAIRS:
            return None
        digits_pattern = self._choose_digits_pattern()
        if digits_pattern is None:
            return None
        alternatives = [
            _escape_regex(prefix) + digits_pattern + _escape_regex(suffix)
            for prefix, suffix in sorted(self.affixes)
            if "+" not in prefix
        ]
        return "|".join(alternatives) or None

    def classify_text(self, text: str) -> CellFormat:
        """Return the format of `text`. Record its affixes and flags, but do not count it."""
        if is_null_marker(text) or text in self.null_markers:
            return NULL_FORMAT
        if text.lower() in ("true", "false"):
            return CellFormat("truth") if self._parse_numbers else WORD_FORMAT
        if not value_parsers.may_be_number_or_date(text):
            return SENTINEL_FORMAT if is_sentinel_text(text) else WORD_FORMAT
        text = value_parsers.to_half_width(text)
        if self._parse_numbers and (number_format := self._classify_number(text)):
            return number_format
        if date_text := DateText.match(text):
            return self._classify_date(text, date_text)
        if self._parse_numbers and ":" in text and value_parsers.parse_duration(text) is not None:
            may_be_time_of_day = 0 <= int(text.partition(":")[0]) <= 24
            return CellFormat("duration", "" if may_be_time_of_day else "first")
        return WORD_FORMAT

    def _choose_digits_pattern(self) -> str | None:
        point_count = self.count_cells("number", "first")
        comma_count = self.count_cells("number", "second")
        if point_count >= MIN_CONCLUSIVE_COUNT and not comma_count and not self.may_be_versions:
            if self.has_formatted_digits:
                return value_parsers.GROUPED_NUMBER_PATTERNS["."]
            return value_parsers.PLAIN_NUMBER_PATTERN
        if comma_count >= MIN_CONCLUSIVE_COUNT and not point_count:
            return value_parsers.GROUPED_NUMBER_PATTERNS[","]
        is_ambiguous = self.count_cells("number", "either") or self.may_be_versions
        if is_ambiguous and self.has_fraction and len(self.number_samples) < MAX_DISTINCT_TEXTS:
            return None
        return value_parsers.INTEGER_PATTERN

    def _add_native_cells(
        self, cells: Sequence[Any], row_numbers: Sequence[int]
    ) -> tuple[list[str], list[int]]:
        """Count the `cells` that are not strings. Return the strings and their row numbers."""
        type_counts = Counter(map(type, cells))
        if float in type_counts and any(cell != cell for cell in cells):
            self.has_nan = True
        if type_counts.pop(type, 0):
            sentinels = [cell for cell in cells if type(cell) is type]
            type_counts[type(None)] += sentinels.count(Absent)
            if UncachedFormula in sentinels and not self.first_uncached_formula_row:
                self.first_uncached_formula_row = next(
                    row_number
                    for cell, row_number in zip(cells, row_numbers, strict=True)
                    if cell is UncachedFormula
                )
        has_strings = type_counts.pop(str, 0) > 0
        self.native_type_counts += type_counts
        if not has_strings:
            return [], []
        indexes = [index for index, cell in enumerate(cells) if type(cell) is str]
        return [cells[index] for index in indexes], [row_numbers[index] for index in indexes]

    def _add_strings(self, cells: Sequence[str], row_numbers: Sequence[int]) -> None:
        def get_row_number(cell: str) -> int:
            return row_numbers[cells.index(cell)]

        if self.is_free_text:
            uncommon_cells = set(self.tracked_markers.intersection(cells))
        elif common_pattern := self.build_common_pattern():
            uncommon_cells = set(filterfalse(re.compile(common_pattern).fullmatch, set(cells)))
        else:
            self.add_text_counts(Counter(cells), get_row_number, common_count=0)
            return
        counts: Counter[str] = Counter()
        if uncommon_cells:
            counts.update(filter(uncommon_cells.__contains__, cells))
        self.add_text_counts(counts, get_row_number, common_count=len(cells) - counts.total())

    def _classify_number(self, text: str) -> CellFormat | None:
        if text.isdecimal() and text[0] != "0":  # Fast path for the most common case
            self.affixes.add(("", ""))
            if len(self.number_samples) < MAX_DISTINCT_TEXTS:
                self.number_samples.add(text)
            return NUMBER_FORMAT
        fits_point = value_parsers.is_number(text, ".")
        fits_comma = value_parsers.is_number(text, ",")
        if not (fits_point or fits_comma):
            return None
        affix_match = _AFFIXES.fullmatch(text)
        if not affix_match:
            return None
        self.affixes.add((affix_match[1], affix_match[2]))
        digits = text[affix_match.end(1) : affix_match.start(2)]
        self.has_formatted_digits |= not _PLAIN_NUMBER.fullmatch(digits)
        self.has_fraction |= not digits.isdigit()
        if len(self.number_samples) < MAX_DISTINCT_TEXTS:
            self.number_samples.add(text)
        if fits_point and fits_comma:
            return CellFormat("number", "either" if "." in digits or "," in digits else "")
        return CellFormat("number", "first" if fits_point else "second")

    def _classify_date(self, text: str, date_text: DateText) -> CellFormat:
        day_first_date = date_text.to_date(day_first=True)
        month_first_date = day_first_date
        if "first" in date_text.parts:
            month_first_date = date_text.to_date(day_first=False)
        if not day_first_date and not month_first_date:
            return WORD_FORMAT if _THREE_PART_VERSION.fullmatch(text) else INVALID_DATE_FORMAT
        self._has_iso_date |= not self.affixes and bool(_ISO_DATETIME.fullmatch(text))
        self.has_time |= bool(date_text.parts["hour"])
        if date_text.two_digit_year is not None:
            self.two_digit_years.add(date_text.two_digit_year)
        self.has_unambiguous_date |= not _THREE_PART_VERSION.fullmatch(text)
        if day_first_date and month_first_date:
            return CellFormat("date", "" if day_first_date == month_first_date else "either")
        return CellFormat("date", "first" if day_first_date else "second")


def _escape_regex(text: str) -> str:
    """Escape `text` like `re.escape`, in a syntax that DuckDB also accepts."""
    return "".join(f"[{character}]" for character in text)
