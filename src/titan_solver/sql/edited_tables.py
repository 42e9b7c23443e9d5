"""Tables with an edit applied, for scripts and queries alike."""

import datetime
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from titan_solver._support.digest import compute_digest
from titan_solver._support.duckdb_utils import quote_sql_string
from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.sql.database_copy import ensure_database_copy
from titan_solver.sql.edits import CellEdit, SetCells, TableEdit, list_edit_columns
from titan_solver.tables.payload import compute_content_digest
from titan_solver.tables.schema import ColumnSchema, TableSchema
from titan_solver.tables.source import Batch, ColumnValues, SqlRelation
from titan_solver.tables.table import TEST_RUN_ROWS, ColumnRef, LoadedTable, Tables
from titan_solver.values.types import parse_number_text


def apply_edit(tables: Tables, table_name: str, edit: TableEdit) -> Tables:
    """Return `tables` with `edit` applied to the table `table_name`, and the same fingerprint."""

    def build_tables() -> Tables:
        edited_tables = []
        for name, table in tables.items():
            source = EditedSource(tables, name, edit if name == table_name else None)
            edited_tables.append(LoadedTable(name, source.list_tables()[0], source, table.aliases))
        return Tables(edited_tables, tables.sources, tables.fingerprint)

    return tables.get_or_compute(compute_digest([table_name, repr(edit)]), build_tables)


def compute_edit_signature(tables: Tables, table_name: str, edit: TableEdit) -> str:
    """Return a digest that changes if `edit` would affect other rows, or rows with other cells.

    A table without a file has no other identity, so its digest changes with any cell.
    """
    column_refs = [ColumnRef(table_name, name) for name in list_edit_columns(edit)]
    cells = ", ".join(f"{quote_column(tables, column_ref)}::TEXT" for column_ref in column_refs)
    table = quote_table(tables, table_name)
    condition = edit.build_condition(
        table, lambda name: quote_column(tables, ColumnRef(table_name, name))
    )
    checksum = f"sum(md5_number_lower(concat_ws(',', rowid, {cells})))"
    query = f"SELECT count(*), {checksum} FROM {table} WHERE {condition}"
    invalid_cells = (
        tables[table_name].find_invalid_cells(edit.column) if isinstance(edit, SetCells) else []
    )
    content_digest = "" if tables[table_name].location else _digest_original(tables, table_name)
    return compute_digest([fetch_rows(tables, column_refs, query), invalid_cells, content_digest])


def _digest_original(tables: Tables, table_name: str) -> str:
    """Return the digest of the table's content before any edit."""
    table = tables[table_name]
    if isinstance(table.source, EditedSource):
        return _digest_original(table.source.parent, table_name)
    key = (compute_content_digest, table_name)
    return tables.get_or_compute(key, lambda: compute_content_digest(table))


class EditedSource:
    """A `DataSource` with one table of `parent`, changed by `edit` unless that is None.

    DuckDB finds the affected rows in the parent's database copy.
    """

    def __init__(self, parent: Tables, table_name: str, edit: TableEdit | None) -> None:
        self.parent = parent
        self._table = parent[table_name]
        self._edit = edit
        self._column_name = edit.column if isinstance(edit, CellEdit) else None
        self._edit_refs = (
            [ColumnRef(table_name, name) for name in list_edit_columns(edit)] if edit else []
        )

    def list_tables(self) -> list[TableSchema]:
        columns = [
            cast(
                ColumnSchema,
                _EditedColumn(column, self._edit, bool(self.find_invalid_cells("", name))),
            )
            if name == self._column_name
            else column
            for name, column in self._table.columns.items()
        ]
        row_count = self._table.row_count
        if self._drops_rows:
            row_count -= self._query_affected_rows("count(*)")[0][0]
        return [replace(self._table.schema, columns=columns, row_count=row_count)]

    def iter_batches(self, table_name: str, column_names: Sequence[str]) -> Iterator[Batch]:
        start = 0
        for batch in self._table.iter_batches(column_names):
            if batch:
                yield [
                    self._patch(name, values, start, self._changes)
                    for name, values in zip(column_names, batch, strict=True)
                ]
                start += len(batch[0])

    def read_column(self, table_name: str, column_name: str) -> ColumnValues:
        return [
            value for (values,) in self.iter_batches(table_name, [column_name]) for value in values
        ]

    def preview_column(self, table_name: str, column_name: str) -> ColumnValues:
        values = self._table.get_values(column_name)[:TEST_RUN_ROWS]
        return self._patch(
            column_name, values, 0, self._fetch_changes(f"AND rowid < {len(values)}")
        )

    def find_invalid_cells(self, table_name: str, column_name: str) -> list[tuple[int, str]]:
        cells = self._table.find_invalid_cells(column_name)
        if not cells or not (self._drops_rows or column_name == self._column_name):
            return cells
        dropped_indexes = sorted(self._changes) if self._drops_rows else []
        return [
            (index - bisect_left(dropped_indexes, index), text)
            for index, text in cells
            if index not in self._changes
        ]

    def get_sql_relation(self, table_name: str, column_names: Sequence[str]) -> SqlRelation:
        column_refs = [ColumnRef(self._table.name, name) for name in column_names]
        path = ensure_database_copy(self.parent, [*column_refs, *self._edit_refs])
        query_name = quote_sql_string(self.parent.get_query_name(self._table.name))
        source = f"read_duckdb({quote_sql_string(str(path))}, table_name = {query_name})"
        columns = list(map(self._quote, column_names))
        if self._edit is None:
            return SqlRelation(source, columns)
        condition = self._edit.build_condition(source, self._quote)
        selected = [
            f"IF({condition}, ({self._build_new_value()})::TEXT, {column}::TEXT) AS {column}"
            if name == self._column_name
            else column
            for name, column in zip(column_names, columns, strict=True)
        ]
        where = f"WHERE ({condition}) IS NOT TRUE" if self._drops_rows else ""
        return SqlRelation(
            f"(SELECT {', '.join(selected)} FROM {source} {where} ORDER BY rowid)", columns
        )

    def get_fingerprint(self) -> None:
        return None

    def to_config(self) -> dict[str, Any]:
        return self._table.source.to_config()

    @property
    def _drops_rows(self) -> bool:
        return self._edit is not None and self._column_name is None

    @cached_property
    def _changes(self) -> dict[int, Any]:
        return self._fetch_changes()

    def _fetch_changes(self, restriction: str = "") -> dict[int, Any]:
        """Return the new value by row index. For an edit that drops rows, the values are None."""
        if self._edit is None:
            return {}
        rows = self._query_affected_rows(f"rowid, ({self._build_new_value()})::TEXT", restriction)
        return {index: self._parse_new_value(text) for index, text in rows}

    def _query_affected_rows(self, expressions: str, restriction: str = "") -> list[Any]:
        assert self._edit
        table = quote_table(self.parent, self._table.name)
        condition = self._edit.build_condition(table, self._quote)
        query = f"SELECT {expressions} FROM {table} WHERE ({condition}) {restriction}"
        return fetch_rows(self.parent, self._edit_refs, query)

    def _build_new_value(self) -> str:
        return (
            self._edit.build_new_value(self._quote) if isinstance(self._edit, CellEdit) else "NULL"
        )

    def _parse_new_value(self, text: str | None) -> Any:
        if text is None or self._column_name is None:
            return None
        column = self._table.columns[self._column_name]
        if column.data_type == "date":
            parse = datetime.datetime if column.has_time else datetime.date
            return parse.fromisoformat(text)
        number = parse_number_text(text) if column.data_type in ("number", "mixed") else None
        return text if number is None else number

    def _patch(
        self, column_name: str, values: ColumnValues, start: int, changes: dict[int, Any]
    ) -> ColumnValues:
        if self._drops_rows:
            return [value for index, value in enumerate(values, start) if index not in changes]
        if column_name == self._column_name:
            return [changes.get(index, value) for index, value in enumerate(values, start)]
        return values

    def _quote(self, column_name: str) -> str:
        return quote_column(self.parent, ColumnRef(self._table.name, column_name))


class _EditedColumn:
    """The schema of a column in which `edit` has changed cells."""

    def __init__(
        self, column: ColumnSchema, edit: TableEdit | None, has_invalid_cells: bool
    ) -> None:
        assert isinstance(edit, CellEdit)
        self._is_reparsed = isinstance(edit, SetCells) and not has_invalid_cells
        self._column = column
        self.has_nulls = column.has_nulls or edit.adds_nulls

    def collect_evidence(self) -> dict[str, str]:
        evidence = self._column.collect_evidence()
        if self._is_reparsed:
            evidence.pop(f"invalid cells of {self._column.name}", None)
        return evidence

    def __getattr__(self, name: str) -> Any:
        return getattr(self._column, name)
