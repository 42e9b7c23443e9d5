"""The base class of the data sources that `readers/` parses."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from titan_solver.datasources.file_relations import build_file_relation
from titan_solver.errors import UsageError
from titan_solver.readers.table import Block, Table
from titan_solver.readers.type_inference import TypedTable
from titan_solver.settings import FileOptions
from titan_solver.tables.column_stats import SENTINEL_FORMAT
from titan_solver.tables.names import to_table_identifier
from titan_solver.tables.schema import TableSchema
from titan_solver.tables.source import Batch, ColumnValues, SqlRelation
from titan_solver.tables.table import LoadedTable

MAX_COLUMNS = 500
_PREVIEW_TAIL_ROWS = 500
_DEFAULT_SHEET_NAME = re.compile(r"(?i)(sheet|tabelle|feuil|hoja|foglio|blad|planilha|лист)\s?\d*")


class ReaderSource(ABC):
    """A `DataSource` whose tables and column types are detected by `readers/` on first use.

    `name` is the table name that the user chose, or "". By default a source has no fingerprint and
    no SQL relation.
    """

    path: Path | None = None

    def __init__(self, name: str, options: FileOptions) -> None:
        self.name = name
        self.options = options
        self._all_blocks: dict[str, list[Block]] = {}
        self._invalid_cells: dict[tuple[str, str], list[tuple[int, str]]] = {}
        self._preview_blocks: dict[str, list[Block]] = {}

    def list_tables(self) -> list[TableSchema]:
        schemas = []
        for table_name, typed_table in self._typed_tables.items():
            table = typed_table.table
            schema = TableSchema(
                name=table_name,
                source_name=table.name,
                columns=typed_table.columns,
                row_count=table.row_count,
                units={key: table.units[i] for i, key in enumerate(table.keys) if i in table.units},
                evidence=table.evidence,
            )
            schemas.append(schema)
        return schemas

    def iter_batches(self, table_name: str, column_names: Sequence[str]) -> Iterator[Batch]:
        if not column_names:
            return
        typed_table = self._typed_tables[table_name]
        indexes = [typed_table.table.keys.index(name) for name in column_names]
        for block in typed_table.table.iter_blocks():
            yield [typed_table.columns[i].parse_cells(block.get_column(i)) for i in indexes]

    def read_column(self, table_name: str, column_name: str) -> ColumnValues:
        if table_name not in self._all_blocks:
            self._all_blocks[table_name] = list(self.get_reader_table(table_name).iter_blocks())
        return self._parse_column(table_name, column_name, self._all_blocks[table_name])

    def preview_column(self, table_name: str, column_name: str) -> ColumnValues:
        if table_name not in self._preview_blocks:
            self._preview_blocks[table_name] = _read_head_and_tail(
                self.get_reader_table(table_name)
            )
        return self._parse_column(table_name, column_name, self._preview_blocks[table_name])

    def find_invalid_cells(self, table_name: str, column_name: str) -> list[tuple[int, str]]:
        key = table_name, column_name
        if key not in self._invalid_cells:
            typed_table = self._typed_tables[table_name]
            self._invalid_cells[key] = list(_iter_invalid_cells(typed_table, column_name))
        return self._invalid_cells[key]

    def get_sql_relation(self, table_name: str, column_names: Sequence[str]) -> SqlRelation | None:
        return None

    def get_fingerprint(self) -> list[Any] | None:
        return None

    def to_config(self) -> dict[str, Any]:
        path = str(self.path.absolute()) if self.path else None
        return {"path": path, "name": self.name, "options": self.options}

    def get_reader_table(self, table_name: str) -> Table:
        return self._reader_tables[table_name]

    def suggest_table_names(self) -> list[list[str]]:
        """Return each table's candidate names in order of preference, without inferring types."""
        return [self._suggest_names(table) for table in self._reader_tables.values()]

    @abstractmethod
    def _open_tables(self) -> list[Table]:
        """Detect the tables of the source."""

    def _infer_types(self, table: Table) -> TypedTable:
        if len(table.header) > MAX_COLUMNS:
            raise UsageError(
                f"{table.name} has {len(table.header):,} columns, which is past the limit of "
                f"{MAX_COLUMNS} columns",
                hint="remove the unused ones",
                parameter="data",
            )
        return TypedTable.from_table(table, self.options)

    @cached_property
    def _reader_tables(self) -> dict[str, Table]:
        return {f"table_{number}": table for number, table in enumerate(self._open_tables(), 1)}

    @cached_property
    def _typed_tables(self) -> dict[str, TypedTable]:
        return {name: self._infer_types(table) for name, table in self._reader_tables.items()}

    def _parse_column(
        self, table_name: str, column_name: str, blocks: Iterable[Block]
    ) -> ColumnValues:
        typed_table = self._typed_tables[table_name]
        index = typed_table.table.keys.index(column_name)
        column = typed_table.columns[index]
        return [value for block in blocks for value in column.parse_cells(block.get_column(index))]

    def _suggest_names(self, table: Table) -> list[str]:
        has_siblings = len(self._reader_tables) > 1
        sheet_name = table.grid.sheet or ""
        file_stem = self.path.stem if self.path else "data"
        if self.name:
            names = [f"{self.name}_{sheet_name}" if has_siblings else self.name]
        elif sheet_name and has_siblings:
            names = [sheet_name, f"{file_stem}_{sheet_name}"]
        elif sheet_name and not _DEFAULT_SHEET_NAME.fullmatch(sheet_name):
            names = [sheet_name, file_stem]
        else:
            names = [file_stem, sheet_name or file_stem]
        if has_siblings:
            top_left_cell = table.location.partition(":")[0]
            names.append(f"{names[0]}_{top_left_cell}")
        return [to_table_identifier(name) for name in names]


class _TypedTableSource(ReaderSource):
    """Adapts one table that is already read and typed."""

    def __init__(self, typed_table: TypedTable) -> None:
        super().__init__(name="", options={})
        self._typed_table = typed_table

    def get_sql_relation(self, table_name: str, column_names: Sequence[str]) -> SqlRelation | None:
        return build_file_relation(self._typed_table, column_names)

    def _open_tables(self) -> list[Table]:
        return [self._typed_table.table]

    def _infer_types(self, table: Table) -> TypedTable:
        return self._typed_table


def wrap_typed_table(name: str, typed_table: TypedTable) -> LoadedTable:
    """Return `typed_table`, which the caller has already read, as a table called `name`."""
    source = _TypedTableSource(typed_table)
    (schema,) = source.list_tables()
    return LoadedTable(name, schema, source)


def get_reader_table(table: LoadedTable) -> Table:
    """Return the reader's table behind `table`, which has its raw cells and file layout."""
    if not isinstance(table.source, ReaderSource):
        raise TypeError(f"`table` has a {type(table.source).__name__}; expected a ReaderSource.")
    return table.source.get_reader_table(table.schema.name)


def _iter_invalid_cells(typed_table: TypedTable, column_name: str) -> Iterator[tuple[int, str]]:
    table = typed_table.table
    column_index = table.keys.index(column_name)
    column = typed_table.columns[column_index]
    counts = [
        column.stats.format_counts[form]
        for form in column.invalid_formats
        if form != SENTINEL_FORMAT
    ]
    examples = sorted((row, text) for count in counts for text, row in count.examples.items())
    if len(examples) == sum(count.count for count in counts):  # This avoids reading the file again.
        for row_number, text in examples:
            skipped_count = sum(
                table.row_range.start <= row < row_number for row in table.skipped_rows
            )
            yield row_number - table.row_range.start - skipped_count, text
        return
    start = 0
    for block in table.iter_blocks():
        cells = block.get_column(column_index)
        for index, value in enumerate(column.parse_cells(cells)):
            if (
                value is None
                and isinstance(cells[index], str)
                and not column.is_missing(cells[index])
            ):
                yield start + index, cells[index].strip()
        start += len(cells)


def _read_head_and_tail(table: Table) -> list[Block]:
    """Return the first block of `table`, and its last rows if the reader has them in memory."""
    blocks = list(islice(table.iter_blocks(), 1))
    if table.last_chunks:
        tail = replace(table, row_range=table.row_range[-_PREVIEW_TAIL_ROWS:])
        blocks.extend(tail.iter_blocks())
    return blocks
