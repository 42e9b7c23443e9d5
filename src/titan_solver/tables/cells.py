"""Classify and format a single raw cell, without the context of its column."""

import datetime
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from titan_solver._support.jsonio import to_plain_text
from titan_solver.tables.value_parsers import DateText, format_duration, is_number

Row = Sequence[Any]
CellType = Literal["blank", "gap", "word", "number", "date"]  # "gap" is a null marker or sentinel.

SPREADSHEET_ERRORS = "#DIV/0! #N/A #NAME? #NULL! #NUM! #REF! #VALUE!".split()
# Markers that programs write for a null. In a text column, `None` or a dash may be a real value.
TEXT_NULL_MARKERS = frozenset(
    [*"N/A NA NULL NaN n/a nan null \\N <NA>".split(), *SPREADSHEET_ERRORS]
)
NULL_MARKERS = TEXT_NULL_MARKERS | {"", "None", "NaT", "NAN"}
HORIZONTAL_RULE = re.compile(r"[-_=]{4,}")
_SENTINEL_TEXT = re.compile(
    r"(?i)unknown|tb[acd]|pending|none|nil|missing|not (available|applicable|known|recorded)"
    r"|no data|n[./]? ?[ad]\.?|k\. ?a\.?|unbekannt|inconnu|desconocido"
)
_PUNCTUATION_ONLY = re.compile(r"[\W_]{1,5}")
_NUMBER_LIKE = re.compile(r"[-+(]?\W?\d[\d.,:/ -]*\W{0,2}")
_MAX_NUMBER_LENGTH = 60


class Absent:
    """Sentinel for a key that a JSON object does not have. The class itself is the value."""


class UncachedFormula:
    """Sentinel for a formula with no cached result. The class itself is the value."""


def is_blank(cell: object) -> bool:
    return cell is None or cell is Absent or (isinstance(cell, str) and not cell.strip())


def is_null_marker(text: str) -> bool:
    """Return whether `text` marks a null in a number or date column, such as `NA` or `--`."""
    return text in NULL_MARKERS or bool(_PUNCTUATION_ONLY.fullmatch(text))


def is_sentinel_text(text: str) -> bool:
    """Return whether `text` is a word typed in place of a number or date, such as `unknown`."""
    return bool(_SENTINEL_TEXT.fullmatch(text))


def classify_cell(cell: object) -> CellType:
    """Return the approximate type of `cell`, which suffices to tell a header from a record."""
    if isinstance(cell, str):
        return _classify_text(cell.strip()[: _MAX_NUMBER_LENGTH + 1])
    if cell is None or cell is Absent:
        return "blank"
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return "date"
    if cell is UncachedFormula or isinstance(cell, int | float | Decimal):
        return "number"
    return "word"


@lru_cache(maxsize=4096)
def _classify_text(text: str) -> CellType:
    if not text:
        return "blank"
    if is_null_marker(text) or is_sentinel_text(text):
        return "gap"
    if len(text) > _MAX_NUMBER_LENGTH or not any(map(str.isdigit, text)):
        return "word"
    if DateText.match(text):
        return "date"
    is_numeric = _NUMBER_LIKE.fullmatch(text) or is_number(text, ".") or is_number(text, ",")
    return "number" if is_numeric else "word"


def is_number_or_date(cell: object) -> bool:
    return classify_cell(cell) in ("number", "date")


def find_non_blank_indexes(row: Row) -> list[int]:
    # Comparing with "" first avoids a function call for most blank cells.
    return [index for index, cell in enumerate(row) if cell != "" and not is_blank(cell)]


def get_cell(row: Row, index: int) -> Any:
    """Return `row[index]`, or "" if `row` is too short."""
    return row[index] if index < len(row) else ""


def normalize_label(cell: object) -> str:
    """Return `cell` as a lowercase string with its whitespace collapsed."""
    return " ".join(str(cell).lower().split())


def format_cell(cell: Any) -> str:
    """Return `cell` as a string, which is "" for None, `Absent` and `UncachedFormula`."""
    if type(cell) is str:
        return cell
    if isinstance(cell, datetime.timedelta):
        return format_duration(cell)
    return "" if cell is None or cell is Absent or cell is UncachedFormula else to_plain_text(cell)


def format_cells(cells: Sequence[Any]) -> list[str | None]:
    """Return `cells` as strings, with None for None, `Absent` and `UncachedFormula`."""
    return [None if cell is None or type(cell) is type else format_cell(cell) for cell in cells]
