"""A table within a grid: its header, and its records, which can be iterated repeatedly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.readers.grid import Chunk, Grid
from titan_solver.tables.cells import Row, get_cell, normalize_label
from titan_solver.tables.formatting import to_column_letters


@dataclass(frozen=True)
class Block:
    """The records of `table` in one chunk. `row_indexes` index the chunk; None means all rows."""

    table: Table
    chunk: Chunk
    row_indexes: list[int] | None

    def __len__(self) -> int:
        return self.chunk.row_count if self.row_indexes is None else len(self.row_indexes)

    @cached_property
    def row_numbers(self) -> Sequence[int]:
        return self._select_rows(self.chunk.row_numbers)

    def get_column(self, index: int) -> Sequence[Any]:
        return self._select_rows(self.chunk.get_column(self.table.column_indexes[index]))

    def get_columns(self) -> list[Sequence[Any]]:
        # Column 0 is read last, because it is cheapest after the chunk has been split into cells.
        indexes = reversed(range(len(self.table.column_indexes)))
        return [self.get_column(index) for index in indexes][::-1]

    def get_row(self, index: int) -> Row:
        cells = self.chunk.rows[self.row_numbers[index] - self.chunk.first_row_number]
        return [get_cell(cells, column_index) for column_index in self.table.column_indexes]

    def get_row_errors(self) -> dict[int, str]:
        """Return the error message of each malformed row, by its index in the block."""
        row_errors = self.table.row_errors
        if not row_errors:
            return {}
        return {
            index: row_errors[row_number]
            for index, row_number in enumerate(self.row_numbers)
            if row_number in row_errors
        }

    def _select_rows(self, cells: Sequence[Any]) -> Sequence[Any]:
        indexes = self.row_indexes
        if indexes is None:
            return cells
        if indexes[-1] - indexes[0] == len(indexes) - 1:
            return cells[indexes[0] : indexes[-1] + 1]
        return list(map(cells.__getitem__, indexes))


@dataclass(frozen=True, eq=False)
class Table:
    """A rectangular region of `grid`. Its records are `row_range` minus `skipped_rows`.

    Attributes:
        header: The column names as the file spells them.
        column_indexes: The grid index of each column.
        name_row: The last of `header_rows` that contains names, or 0 without a header.
        row_length: The cell count of a text file's header, including trailing empty cells.
        total_rows: The subset of `skipped_rows` that are totals.
        row_errors: The error message of each malformed row, by row number.
        units: The unit from a subheader, by index in `header`.
        ambiguity_error: A message that the user must resolve before the records are aggregated.
        last_chunks: The final chunks, cached so that a large file is not read again for its end.
    """

    grid: Grid
    header: list[str]
    column_indexes: Sequence[int]
    row_range: range
    header_rows: Sequence[int] = ()
    name_row: int = 0
    row_length: int = 0
    skipped_rows: frozenset[int] = frozenset()
    total_rows: frozenset[int] = frozenset()
    row_errors: dict[int, str] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()
    ambiguity_error: str | None = None
    last_chunks: Sequence[Chunk] = ()

    @property
    def name(self) -> str:
        return self.grid.name

    @property
    def row_count(self) -> int:
        return len(self.row_range) - len(self.skipped_rows)

    @property
    def grid_width(self) -> int:
        """The index of the first grid column after this table and any table next to it."""
        return max(self.column_indexes[-1] + 1, self.row_length)

    @property
    def location(self) -> str:
        """The table's cell range and sheet, such as `A3:D40 of the sheet Sales`."""
        top_row = min([*self.header_rows, self.row_range.start])
        top_left = f"{to_column_letters(self.column_indexes[0])}{top_row}"
        bottom_right = f"{to_column_letters(self.column_indexes[-1])}{self.row_range.stop - 1}"
        cell_range = f"{top_left}:{bottom_right}"
        return f"{cell_range} of the sheet {self.grid.sheet}" if self.grid.sheet else cell_range

    @property
    def is_typed(self) -> bool:
        """Whether the source distinguishes strings from numbers, as JSON and Parquet do."""
        return self.grid.column_names is not None and self.grid.delimiter is None

    @cached_property
    def keys(self) -> list[str]:
        """A unique, non-empty name for each column."""
        keys: dict[str, None] = {}
        for column_number, name in enumerate(self.header, 1):
            key = " ".join(name.split()) or f"column_{column_number}"
            while key in keys:
                key += f"_{column_number}"
            keys[key] = None
        return list(keys)

    def iter_blocks(self) -> Iterator[Block]:
        """Yield the records in order, as one non-empty block per chunk."""
        start = self.row_range.start
        stop = self.row_range.stop
        is_cached = self.last_chunks and self.last_chunks[0].first_row_number <= start
        for chunk in self.last_chunks if is_cached else self.grid.iter_chunks():
            chunk_rows = chunk.row_numbers
            if chunk_rows.start >= stop:
                return
            overlap = range(max(chunk_rows.start, start), min(chunk_rows.stop, stop))
            if overlap == chunk_rows and (
                not self.skipped_rows or self.skipped_rows.isdisjoint(chunk_rows)
            ):
                yield Block(self, chunk, row_indexes=None)
                continue
            row_indexes = [
                row_number - chunk_rows.start
                for row_number in overlap
                if row_number not in self.skipped_rows
            ]
            if row_indexes:
                yield Block(self, chunk, row_indexes)

    def limit_rows(self, max_rows: int) -> Table:
        """Return the table truncated to its first `max_rows` records."""
        if max_rows >= self.row_count:
            return self
        record_rows = (number for number in self.row_range if number not in self.skipped_rows)
        last_row = next(islice(record_rows, max_rows - 1, None))
        row_range = range(self.row_range.start, last_row + 1)
        skipped_rows = frozenset(number for number in self.skipped_rows if number in row_range)
        return replace(
            self,
            row_range=row_range,
            skipped_rows=skipped_rows,
            total_rows=self.total_rows & skipped_rows,
        )

    def check_readable(self) -> None:
        """Raise `UsageError` if a row is malformed, or could be either a record or a total."""
        if message := next(iter(self.row_errors.values()), self.ambiguity_error):
            raise UsageError(message)

    def get_column_index(self, column_name: str) -> int:
        """Return the index of the column with this exact name, normalized name or key.

        Raise `UsageError` if no column or several columns match.
        """
        label = normalize_label(column_name)
        indexes = (
            [index for index, name in enumerate(self.header) if name == column_name]
            or [index for index, name in enumerate(self.header) if normalize_label(name) == label]
            or [index for index, key in enumerate(self.keys) if key == column_name]
        )
        if len(indexes) > 1:
            raise UsageError(f"{self.name} has two columns called {column_name}", hint="rename one")
        if not indexes:
            raise UsageError(
                f"{self.name} has no header with {column_name}",
                hint=f"its columns are {', '.join(self.keys)[:300]}",
            )
        return indexes[0]
