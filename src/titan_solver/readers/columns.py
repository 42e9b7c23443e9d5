"""A column with an inferred type, which parses its raw cells into values."""

import datetime
import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any
from unicodedata import is_normalized, normalize

from titan_solver.errors import UsageError
from titan_solver.readers import column_types, conventions
from titan_solver.readers.table import Table
from titan_solver.settings import FileOptions
from titan_solver.tables import value_parsers
from titan_solver.tables.cells import UncachedFormula, format_cell, format_cells, is_null_marker
from titan_solver.tables.column_stats import (
    MAX_DISTINCT_TEXTS,
    NULL_FORMAT,
    CellFormat,
    ColumnStats,
)
from titan_solver.tables.formatting import format_count, format_list, quote_cell
from titan_solver.tables.value_parsers import GROUP_SEPARATORS, MAX_EXACT_FLOAT_LENGTH, DateText

UNCACHED_FORMULA_MESSAGE = (
    "is a formula with no saved value; open the workbook in a spreadsheet program and save it"
)
PARSED_TYPES = ("number", "date", "truth", "duration")
# Comma-terminated numbers that `json` parses as `parse_number` does. It would round longer ones.
_JSON_SAFE_NUMBERS = re.compile(
    rf"(?:(?![^,]{{{MAX_EXACT_FLOAT_LENGTH + 1}}})"
    r"(?:-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?|null),)*+"
)
# By decimal mark: converts newline-separated numbers to comma-separated JSON numbers.
_JSON_TRANSLATIONS = {
    ".": str.maketrans({"\n": ",", ",": None} | dict.fromkeys(GROUP_SEPARATORS)),
    ",": str.maketrans({"\n": ",", ",": ".", ".": None} | dict.fromkeys(GROUP_SEPARATORS)),
}


class Column:
    """The `ColumnSchema` of the column at `index` in `table`, inferred from `stats`.

    A cell that is missing, or invalid for `data_type`, is parsed as None. `get_table_convention`
    returns the convention of the table's other columns for a data type. With `prefer_numbers`,
    numeric strings are numbers even if they appear to be intended as text.
    """

    def __init__(
        self,
        table: Table,
        index: int,
        stats: ColumnStats,
        options: FileOptions,
        get_table_convention: Callable[[str], bool | None] = lambda data_type: None,
        prefer_numbers: bool = False,
    ) -> None:
        self.name = table.keys[index]
        self.stats = stats
        self._table = table
        self._index = index
        self._label = f"the column {self.name} of {table.name}"
        is_in_sheet = table.grid.sheet is not None
        self.data_type, self._text_reason = column_types.infer_column_type(
            stats, self.name, is_in_sheet, prefer_numbers or bool(options.get("decimal_mark"))
        )
        self._infers_null_markers = (
            self.data_type == "text" and not stats.null_markers and not table.is_typed
        )
        self._null_markers = stats.null_markers
        if self._infers_null_markers:
            self._null_markers = column_types.find_null_markers(stats)
        self._convention = self._resolve_convention(options, get_table_convention)
        self._latest_year = options.get("latest_year") or value_parsers.DEFAULT_LATEST_YEAR
        if self.data_type == "date" and not options.get("latest_year"):
            self._latest_year = conventions.infer_latest_year(stats, self.name, self._label)

    @property
    def type_label(self) -> str:
        """The name of `data_type` in messages."""
        return "truth value" if self.data_type == "truth" else self.data_type

    @property
    def decimal_mark(self) -> str:
        return "." if self._convention.is_primary else ","

    @property
    def is_all_text(self) -> bool:
        """Whether every raw cell is a string, regardless of `data_type`."""
        return not self.stats.native_type_counts and not self.stats.first_uncached_formula_row

    @property
    def has_time(self) -> bool:
        return self.stats.has_time or any(
            issubclass(native_type, datetime.datetime)
            for native_type in self.stats.native_type_counts
        )

    @property
    def is_percent(self) -> bool:
        """Whether at least half of the numbers are written or displayed with a percent sign."""
        if self.data_type != "number":
            return False
        if native_count := column_types.count_native_types(self.stats)["number"]:
            grid_index = self._table.column_indexes[self._index]
            return 2 * self._table.grid.percent_cell_counts.get(grid_index, 0) >= native_count
        percent_flags = self._list_percent_flags()
        return 2 * sum(percent_flags) >= len(percent_flags) > 0

    @cached_property
    def invalid_formats(self) -> list[CellFormat]:
        """The formats in this column that are not null and cannot be parsed as its type."""
        if self.data_type not in (*PARSED_TYPES, "time"):
            return []
        other_convention = "second" if self._convention.is_primary else "first"
        return [
            cell_format
            for cell_format in self.stats.format_counts
            if cell_format != NULL_FORMAT
            if cell_format.data_type != self.data_type or cell_format.convention == other_convention
        ]

    @property
    def has_nulls(self) -> bool:
        """Whether any cell is parsed as None."""
        stats = self.stats
        if type(None) in stats.native_type_counts or stats.has_nan or self.invalid_formats:
            return True
        if self.data_type == "text":
            return bool(self._null_markers)
        return NULL_FORMAT in stats.format_counts

    @property
    def has_whitespace_variants(self) -> bool:
        return bool(self._canonical_spellings)

    def check_formulas_cached(self) -> None:
        """Raise `UsageError` if the column has a formula without a cached result."""
        if row_number := self.stats.first_uncached_formula_row:
            raise UsageError(f"Row {row_number} of {self._label} {UNCACHED_FORMULA_MESSAGE}.")

    def parse_cells(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Convert raw `cells` to values, with None for each missing or invalid cell."""
        if self.data_type == "text":
            return self._parse_text_cells(cells)
        if not self.is_all_text:
            return self._parse_native_cells(cells)
        if (json_numbers := self.format_json_numbers(cells)) is not None:
            return list(json.loads(f"[{json_numbers}]"))
        values_by_cell = {cell: self.parse_text(cell) for cell in set(cells)}
        return list(map(values_by_cell.__getitem__, cells))

    def format_json_numbers(self, cells: Sequence[Any]) -> str | None:
        """Return `cells` as comma-separated JSON numbers, using only bulk string operations.

        Return None if those are not sufficient.
        """
        json_nulls = self._json_nulls
        if json_nulls is None:
            return None
        if not json_nulls and not self.stats.has_fraction:
            text = ",".join(cells)
            are_integers = text.isascii() and not text.encode().translate(None, b"0123456789,-")
            if are_integers and self.stats.affixes <= {("", ""), ("-", "")}:
                return text
        text = "\n".join(map(json_nulls.get, cells, cells, strict=True) if json_nulls else cells)
        for currency in self.stats.currencies:
            text = text.replace(currency, "")
        text = text.translate(_JSON_TRANSLATIONS[self.decimal_mark])
        is_valid = text.count(",") == len(cells) - 1 and _JSON_SAFE_NUMBERS.fullmatch(text + ",")
        return text if is_valid else None

    def parse_text(self, cell: str, in_percent: bool = False) -> Any:
        """Convert the string `cell` to the column's type, or to None if it is missing or invalid.

        With `in_percent`, "15%" is 15 instead of 0.15.
        """
        text = cell.strip()
        if self.is_missing(text):
            return None
        text = value_parsers.to_half_width(text)
        match self.data_type:
            case "number":
                return value_parsers.parse_number(text, self.decimal_mark, in_percent)
            case "date":
                if len(text) == 10 and text[4] == text[7] == "-":
                    try:
                        return datetime.date.fromisoformat(text)
                    except ValueError:
                        return None
                date_text = DateText.match(text)
                if date_text is None:
                    return None
                return date_text.to_date(self._convention.is_primary, self._latest_year)
            case "truth":
                return {"true": True, "false": False}.get(text.lower())
            case "duration":
                return value_parsers.parse_duration(text)
            case "time":
                return None
        return cell

    def is_missing(self, cell: Any) -> bool:
        """For a `cell` that is parsed as None, return whether it is missing rather than invalid."""
        if not isinstance(cell, str):
            return cell is not UncachedFormula
        text = cell.strip()
        return text in self._null_markers or (self.data_type != "text" and is_null_marker(text))

    def collect_evidence(self) -> dict[str, str]:
        """Return a sentence for each assumption made about the column, keyed by topic."""
        stats = self.stats
        clauses = {}
        if self._text_reason:
            clauses["text"] = f"all cells are text, as {self._text_reason}"
        if self._convention.reason:
            text = next(iter(stats.format_counts[CellFormat(self.data_type, "either")].examples))
            value = format_cell(self.parse_text(text))
            clauses["convention"] = f"{text!r} is read as {value}, {self._convention.reason}"
        if self.data_type == "number" and len(set(self._list_percent_flags())) > 1:
            clauses["percent"] = "only some numbers have a % sign, and those are hundredths"
        if self.data_type == "date" and stats.two_digit_years:
            years = f"{self._latest_year - 99} to {self._latest_year}"
            clauses["years"] = f"years of two digits are {years}; --latest-year moves that"
        if self.data_type == "number" and self._table.grid.sheet and stats.count_cells("number"):
            clauses["stored"] = "numbers that are stored as text are read as numbers"
        if markers := [text for text in stats.text_counts if text and self.is_missing(text)]:
            cell_count = format_count(sum(stats.text_counts[text] for text in markers), "cell")
            marker_list = format_list([repr(marker) for marker in markers])
            clauses["nulls"] = f"{marker_list} ({cell_count}) is read as missing"
        is_na_text = "NA" in stats.text_counts and "NA" not in self._null_markers
        if self._infers_null_markers and is_na_text:
            clauses["NA"] = "'NA' is read as text; --missing NA makes it missing"
        if self.invalid_formats:
            clauses[f"invalid cells of {self.name}"] = self._describe_invalid_cells()
        if self._canonical_spellings:
            text = quote_cell(next(iter(self._canonical_spellings.values())))
            clauses["spacing"] = f"texts that differ only in spacing are one, as {text} is"
        return {topic: f"In the column {self.name}, {clause}." for topic, clause in clauses.items()}

    def _resolve_convention(
        self, options: FileOptions, get_table_convention: Callable[[str], bool | None]
    ) -> conventions.Convention:
        """Return the number or date convention that `options` set, or else infer it."""
        if self.data_type not in ("number", "date"):
            return conventions.Convention(is_primary=True)
        if self.data_type == "number" and (decimal_mark := options.get("decimal_mark")):
            return conventions.Convention(is_primary=decimal_mark == ".")
        if self.data_type == "date" and (day_first := options.get("day_first")) is not None:
            return conventions.Convention(is_primary=day_first)
        delimiter = self._table.grid.delimiter
        return conventions.choose_convention(
            self.stats, self.data_type, self._label, delimiter, get_table_convention
        )

    def _list_percent_flags(self) -> list[bool]:
        """Return, for each sampled number other than 0, whether it has a percent sign."""
        return ["%" in text for text in self.stats.number_samples if text != "0"]

    def _describe_invalid_cells(self) -> str:
        counts = [self.stats.format_counts[cell_format] for cell_format in self.invalid_formats]
        examples = sorted((row, text) for entry in counts for text, row in entry.examples.items())
        cell_count = sum(entry.count for entry in counts)
        cell_list = format_list(
            [f"{quote_cell(text)} in row {row}" for row, text in examples], cell_count
        )
        if cell_count == 1:
            return f"{cell_list} is no {self.type_label}, and counts as missing"
        return f"{cell_list} are no {self.type_label}s, and count as missing"

    @cached_property
    def _json_nulls(self) -> dict[str, str] | None:
        """Maps each non-numeric string of a number column to "null".

        It is None unless all those strings are known, and none could be mistaken for a number.
        """
        if self.data_type != "number" or not self.is_all_text:
            return None
        texts = self.stats.text_counts
        are_words = all(
            cell_format.data_type in ("word", "stand-in") for cell_format in self.invalid_formats
        )
        has_digits = any(map(str.isdigit, "".join(texts)))
        if not are_words or has_digits or len(texts) >= MAX_DISTINCT_TEXTS:
            return None
        return dict.fromkeys(texts, "null")

    @cached_property
    def _canonical_spellings(self) -> dict[str, str]:
        """Maps strings that differ from another only in whitespace to their collapsed form."""
        if self.data_type != "text" or self._table.is_typed:
            return {}
        variant_groups: dict[str, set[str]] = {}
        for text in map(_normalize_text, self.stats.text_counts):
            variant_groups.setdefault(" ".join(text.split()), set()).add(text)
        return {
            variant: canonical
            for canonical, variants in variant_groups.items()
            if len(variants) > 1
            for variant in variants - {canonical}
        }

    def _parse_text_cells(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Normalize the `cells` of a text column, so that strings that look equal are equal."""
        if not self.is_all_text:
            cells = format_cells(cells)
        elif not self._null_markers and (self._table.is_typed or self._are_normalized(cells)):
            return cells
        distinct_cells = set(cells) - {None}
        replacements: dict[Any, Any] = dict.fromkeys(self._null_markers & distinct_cells)
        if not self._table.is_typed:
            canonical = self._canonical_spellings
            for cell in distinct_cells:
                text = _normalize_text(cell)
                if text != cell or text in canonical:
                    is_null = text in self._null_markers
                    replacements[cell] = None if is_null else canonical.get(text, text)
        return list(map(replacements.get, cells, cells, strict=True)) if replacements else cells

    def _are_normalized(self, cells: Sequence[str]) -> bool:
        """Return True if a fast check of the joined `cells` shows that none needs normalizing."""
        text = f"|{'|'.join(cells)}|"
        is_padded = " |" in text or "| " in text or not text.isprintable()
        return not is_padded and not self._canonical_spellings and is_normalized("NFC", text)

    def _parse_native_cells(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Parse the `cells` of a column in which some raw cells are not strings."""
        if markers := self._null_markers:
            cells = [
                None if type(cell) in (int, float) and format_cell(cell) in markers else cell
                for cell in cells
            ]
        if self.data_type == "duration":
            cells = [
                _to_duration(cell) if isinstance(cell, datetime.time) else cell for cell in cells
            ]
        if not self.stats.has_nan and {str, type, Decimal}.isdisjoint(map(type, cells)):
            return cells
        strings = {cell for cell in cells if type(cell) is str}
        values_by_string = {string: self.parse_text(string) for string in strings}
        values = []
        for cell in cells:
            if type(cell) is str:
                values.append(values_by_string[cell])
            elif type(cell) is type or cell != cell:  # A sentinel class, or NaN
                values.append(None)
            else:
                values.append(cell)
        return values


def _normalize_text(text: str) -> str:
    return text.strip() if text.isascii() else normalize("NFC", text.replace("\xa0", " ").strip())


def _to_duration(time: datetime.time) -> datetime.timedelta:
    """Return the time elapsed between midnight and `time`."""
    return datetime.datetime.combine(datetime.date.min, time) - datetime.datetime.min
