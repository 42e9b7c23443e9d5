"""Changes to a table's data, which apply to a temporary copy and never to the user's file.

An edit is declarative, so that it can be stored and read from an untrusted trace. Its SQL
expressions define its effect for both languages.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from titan_solver._support.duckdb_utils import quote_sql_string
from titan_solver._support.jsonio import dumps, to_plain_text
from titan_solver.values.codec import decode, encode

QuoteColumn = Callable[[str], str]


@dataclass(frozen=True)
class ReplaceValues:
    """Replace each old value in `column` by a new value, or by None for a missing one."""

    column: str
    replacements: tuple[tuple[Any, Any], ...]

    @property
    def adds_nulls(self) -> bool:
        return any(new is None for _, new in self.replacements)

    def build_condition(self, table: str, quote: QuoteColumn) -> str:
        old_values = ", ".join(_to_literal(old) for old, _ in self.replacements)
        return f"{quote(self.column)} IN ({old_values})"

    def build_new_value(self, quote: QuoteColumn) -> str:
        branches = " ".join(
            f"WHEN {_to_literal(old)} THEN {_to_literal(new)}" for old, new in self.replacements
        )
        return f"CASE {quote(self.column)} {branches} END"


@dataclass(frozen=True)
class ClearRange:
    """Make the values from `low` to `high` in `column` missing. Both are numbers, or dates."""

    column: str
    low: Any
    high: Any

    @property
    def adds_nulls(self) -> bool:
        return True

    def build_condition(self, table: str, quote: QuoteColumn) -> str:
        sql_type = "DOUBLE" if isinstance(self.low, int | float) else "DATE"
        bounds = f"{_to_literal(self.low)} AND {_to_literal(self.high)}"
        return f"{quote(self.column)}::{sql_type} BETWEEN {bounds}"

    def build_new_value(self, quote: QuoteColumn) -> str:
        return "NULL"


@dataclass(frozen=True)
class SetCells:
    """Set cells of `column`, as pairs of a row index and a value in ascending row order.

    `source_columns` are the other columns from which the values were derived.
    """

    column: str
    cells: tuple[tuple[int, Any], ...]
    source_columns: tuple[str, ...] = ()

    @property
    def adds_nulls(self) -> bool:
        return any(value is None for _, value in self.cells)

    def build_condition(self, table: str, quote: QuoteColumn) -> str:
        return f"rowid IN (SELECT unnest({self._build_index_list()}))"

    def build_new_value(self, quote: QuoteColumn) -> str:
        texts = [None if value is None else to_plain_text(value) for _, value in self.cells]
        values = f"{quote_sql_string(dumps(texts))}::JSON::VARCHAR[]"
        cells = f"SELECT unnest({self._build_index_list()}) AS i, unnest({values}) AS value"
        return f"(SELECT any_value(cells.value) FROM ({cells}) cells WHERE cells.i = rowid)"

    def _build_index_list(self) -> str:
        return f"'{[int(row_index) for row_index, _ in self.cells]}'::BIGINT[]"


@dataclass(frozen=True)
class Deduplicate:
    """Drop each row that has the same `columns` as an earlier row, unless all are missing."""

    columns: tuple[str, ...]

    def build_condition(self, table: str, quote: QuoteColumn) -> str:
        columns = [quote(name) for name in self.columns]
        has_value = " OR ".join(f"{column} IS NOT NULL" for column in columns)
        position = f"row_number() OVER (PARTITION BY {', '.join(columns)} ORDER BY rowid)"
        return f"rowid IN (SELECT rowid FROM {table} WHERE {has_value} QUALIFY {position} > 1)"


@dataclass(frozen=True)
class KeepRows:
    """Drop each row whose `column` is not `value`. Only rules use it, so it is never stored."""

    column: str
    value: Any

    def build_condition(self, table: str, quote: QuoteColumn) -> str:
        return f"{quote(self.column)} IS DISTINCT FROM {_to_literal(self.value)}"


@dataclass(frozen=True)
class DropNullRows:
    """Drop each row whose `column` is missing. Only rules use it, so it is never stored."""

    column: str

    def build_condition(self, table: str, quote: QuoteColumn) -> str:
        return f"{quote(self.column)} IS NULL"


CellEdit = ReplaceValues | ClearRange | SetCells
TableEdit = CellEdit | Deduplicate | KeepRows | DropNullRows


def list_edit_columns(edit: TableEdit) -> list[str]:
    """Return the names of the columns that `edit` reads or changes."""
    if isinstance(edit, Deduplicate):
        return list(edit.columns)
    if isinstance(edit, SetCells):
        return [edit.column, *edit.source_columns]
    return [edit.column]


def serialize_edit(edit: TableEdit) -> Any:
    """Return the stored form of `edit`, which is part of the trace and script store formats."""
    match edit:
        case ReplaceValues(column, replacements):
            return encode(["replace", column, [list(pair) for pair in replacements]])
        case ClearRange(column, low, high):
            return encode(["clear", column, low, high])
        case SetCells(column, cells, source_columns):
            return encode(["set", column, [list(cell) for cell in cells], list(source_columns)])
        case Deduplicate(columns):
            return encode(["deduplicate", list(columns)])
    raise ValueError(f"An edit of type {type(edit).__name__} has no stored form.")


def deserialize_edit(record: Any) -> TableEdit:
    match decode(record):
        case ["replace", column, replacements]:
            return ReplaceValues(column, tuple((old, new) for old, new in replacements))
        case ["clear", column, low, high]:
            return ClearRange(column, low, high)
        case ["set", column, cells, source_columns]:
            pairs = tuple((row_index, value) for row_index, value in cells)
            return SetCells(column, pairs, tuple(source_columns))
        case ["deduplicate", columns]:
            return Deduplicate(tuple(columns))
    raise ValueError(f"The record {record!r:.80} is not a table edit.")


def _to_literal(value: Any) -> str:
    """Return `value` as a string literal, which DuckDB casts to the type of the other operand."""
    return "NULL" if value is None else quote_sql_string(to_plain_text(value))
