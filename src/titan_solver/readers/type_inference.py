"""Infer the types of a table's columns. A single cell is often ambiguous, so all are counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

from titan_solver.readers import bulk_csv, bulk_parquet
from titan_solver.readers.columns import Column
from titan_solver.readers.conventions import detect_convention
from titan_solver.readers.table import Block, Table
from titan_solver.settings import FileOptions
from titan_solver.tables.column_stats import ColumnStats
from titan_solver.tables.schema import collect_column_evidence

_CONVENTION_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class TypedTable:
    """A table in which every row is readable and every column has a type."""

    table: Table
    columns: list[Column]

    @classmethod
    def from_table(cls, table: Table, options: FileOptions) -> TypedTable:
        """Infer all column types. Raise `UsageError` for an unreadable row or column."""
        table.check_readable()
        columns = infer_columns(table, options)
        for column in columns:
            column.check_formulas_cached()
        return cls(table, columns)

    @property
    def evidence(self) -> tuple[str, ...]:
        return (*self.table.evidence, *collect_column_evidence(self.columns))


def infer_columns(
    table: Table,
    options: FileOptions,
    column_indexes: Iterable[int] | None = None,
    prefer_numbers: bool = False,
) -> list[Column]:
    """Return the typed columns at `column_indexes` (default: all).

    Raise `UsageError` if a column's number or date convention is ambiguous.
    """
    indexes = range(len(table.header)) if column_indexes is None else list(column_indexes)
    null_markers = options.get("missing") or ()
    stats_by_column = {
        index: ColumnStats(parse_numbers=not table.is_typed, null_markers=null_markers)
        for index in indexes
    }
    if stats_by_column:
        _count_cells(table, stats_by_column)
    get_table_convention = cache(partial(detect_table_convention, table))
    return [
        Column(table, index, stats_by_column[index], options, get_table_convention, prefer_numbers)
        for index in indexes
    ]


def detect_table_convention(table: Table, data_type: str) -> bool | None:
    """Return whether the first rows write `data_type` in the primary convention.

    Return None if no column is conclusive, or if the conclusive columns disagree.
    """
    block = next(table.iter_blocks(), None)
    if block is None:
        return None
    conventions = set()
    for cells in block.get_columns():
        stats = ColumnStats(parse_numbers=not table.is_typed)
        stats.add_cells(
            cells[:_CONVENTION_SAMPLE_ROWS], block.row_numbers[:_CONVENTION_SAMPLE_ROWS]
        )
        if data_type == "number" and stats.may_be_versions and table.grid.delimiter == ";":
            continue  # A version number has a dot in every locale.
        if stats.count_cells(data_type) > stats.count_cells("word"):
            conventions.add(detect_convention(stats, data_type))
    conventions.discard(None)
    return conventions.pop() if len(conventions) == 1 else None


def _count_cells(table: Table, stats_by_column: dict[int, ColumnStats]) -> None:
    """Add all records to `stats_by_column`, using DuckDB after the first block if possible."""
    blocks = table.iter_blocks()
    first_block = next(blocks, None)
    if first_block is None:
        return
    _count_block(first_block, stats_by_column)
    if bulk_csv.supports_table(table) and bulk_csv.count_remaining_rows(
        table, first_block, stats_by_column
    ):
        return
    if bulk_parquet.supports_table(table) and bulk_parquet.count_remaining_rows(
        table, len(first_block), stats_by_column
    ):
        return
    for block in blocks:
        _count_block(block, stats_by_column)


def _count_block(block: Block, stats_by_column: dict[int, ColumnStats]) -> None:
    is_all_text = block.table.grid.delimiter is not None
    row_errors = block.get_row_errors()
    for column_index in sorted(stats_by_column, reverse=True):
        cells = block.get_column(column_index)
        if row_errors:  # The cells of a malformed row may be in the wrong columns.
            cells = ["" if index in row_errors else cell for index, cell in enumerate(cells)]
        stats_by_column[column_index].add_cells(cells, block.row_numbers, is_all_text)
