"""Format-independent descriptions of the data to write."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from titan_solver.readers.columns import Column
from titan_solver.readers.table import Table
from titan_solver.readers.type_inference import TypedTable

Columns = list[Sequence[Any]]
# The name of an optional last column, whose cells are encoded members of the row's JSON object.
JSON_MEMBERS_COLUMN = ""


class JsonNumbers(list[str]):
    """Numbers already encoded as JSON, including `null`, which text writers need not format."""


class NewColumns(NamedTuple):
    """Columns to append. `iter_blocks` yields each table block's row numbers and new cells."""

    names: list[str]
    iter_blocks: Callable[[], Iterator[tuple[Sequence[int], Columns]]]

    def create_aligner(self) -> Callable[[Sequence[int]], Columns]:
        """Return a function that maps a chunk's row numbers to the new cells of those rows.

        Call it once for each chunk, in file order. Rows that are not data rows get None.
        """
        blocks = self.iter_blocks()
        next_block = next(blocks, None)

        def align_cells(row_numbers: Sequence[int]) -> Columns:
            nonlocal next_block
            if next_block is None or next_block[0][0] > row_numbers[-1]:
                return [[None] * len(row_numbers) for _ in self.names]
            data_row_numbers, columns = next_block
            next_block = next(blocks, None)
            if len(data_row_numbers) == len(row_numbers):
                return columns
            lookups = (dict(zip(data_row_numbers, cells, strict=True)) for cells in columns)
            return [list(map(cell_by_row.get, row_numbers)) for cell_by_row in lookups]

        return align_cells


@dataclass(frozen=True)
class TableContents:
    """A table to write. `iter_blocks` yields its rows in column-major blocks.

    The first `source_column_count` columns hold unmodified input cells, and the others generated
    ones. For Parquet input, `schema` is the Arrow schema of the input columns.
    """

    name: str
    header: list[str]
    row_count: int
    iter_blocks: Callable[[], Iterator[Columns]]
    source_column_count: int
    schema: Any = field(default=None, repr=False)
    has_absent_cells: bool = False

    @classmethod
    def from_extended_table(cls, table: Table, new_columns: NewColumns) -> TableContents:
        """Return `table` with `new_columns` appended. Total rows remain, with empty new cells."""
        table_with_totals = replace(table, skipped_rows=table.skipped_rows - table.total_rows)

        def iter_blocks() -> Iterator[Columns]:
            align_cells = new_columns.create_aligner()
            for block in table_with_totals.iter_blocks():
                yield [*block.get_columns(), *align_cells(block.row_numbers)]

        source_header = table.header if table.name_row or table.grid.column_names else table.keys
        return cls(
            name=table.name,
            header=[*source_header, *new_columns.names],
            row_count=table_with_totals.row_count,
            iter_blocks=iter_blocks,
            source_column_count=len(source_header),
            schema=table.grid.schema,
            has_absent_cells=table.is_typed,
        )

    @classmethod
    def from_typed_table(cls, typed_table: TypedTable, as_text: bool = False) -> TableContents:
        """Return the data rows of `typed_table`, with parsed values.

        With `as_text`, for text formats, a numeric column may be a `JsonNumbers`.
        """
        table = typed_table.table

        def parse_column(column: Column, cells: Sequence[Any]) -> Sequence[Any]:
            json_numbers = column.format_json_numbers(cells) if as_text else None
            if json_numbers is None:
                return column.parse_cells(cells)
            return JsonNumbers(json_numbers.split(","))

        def iter_blocks() -> Iterator[Columns]:
            for block in table.iter_blocks():
                yield list(map(parse_column, typed_table.columns, block.get_columns(), strict=True))

        # Text from a delimited file needs no formula escaping: copying it adds no injection risk.
        is_delimited = table.grid.delimiter is not None
        return cls(
            name=table.name,
            header=table.keys,
            row_count=table.row_count,
            iter_blocks=iter_blocks,
            source_column_count=len(table.keys) if is_delimited else 0,
        )
