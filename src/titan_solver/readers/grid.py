"""The raw cells of a file or a worksheet, before its tables are detected."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from titan_solver.tables.cells import Row, find_non_blank_indexes

CHUNK_ROWS = 4000


class Chunk:
    """Consecutive rows of a grid, accessible by row or by column.

    Row numbers start at 1 and include blank rows, as in a spreadsheet.
    """

    def __init__(self, first_row_number: int, rows: Sequence[Row]) -> None:
        self.first_row_number = first_row_number
        self.row_count = len(rows)
        self._rows = rows

    @property
    def row_numbers(self) -> range:
        return range(self.first_row_number, self.first_row_number + self.row_count)

    @property
    def rows(self) -> Sequence[Row]:
        return self._rows

    @cached_property
    def width(self) -> int | None:
        """The number of cells per row, or None if the rows differ in length."""
        lengths = set(map(len, self.rows))
        return lengths.pop() if len(lengths) == 1 else None

    def get_column(self, index: int) -> Sequence[Any]:
        """Return the cells of column `index`, with "" for each row that is too short."""
        if self.width is None:
            return [row[index] if index < len(row) else "" for row in self.rows]
        return self._columns[index] if index < self.width else [""] * self.row_count

    @cached_property
    def _columns(self) -> list[Sequence[Any]]:
        return list(zip_longest(*self.rows))


class Line(NamedTuple):
    """A non-blank row. `filled_indexes` are the column indexes of its non-blank cells."""

    row_number: int
    cells: Row
    filled_indexes: list[int]
    follows_blank_row: bool

    @property
    def filled_cells(self) -> list[Any]:
        return [self.cells[index] for index in self.filled_indexes]

    @property
    def filled_count(self) -> int:
        return len(self.filled_indexes)


class MergedRange(NamedTuple):
    """The inclusive bounds of merged cells: 1-based row numbers and 0-based column indexes."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Grid:
    """All cells of a file or a worksheet.

    Attributes:
        iter_chunks: Reads the grid from its start on each call.
        column_names: Set if the source is a single table with named columns, such as JSON Lines.
        percent_cell_counts: The number of cells with a percent format, by column index.
        sum_formula_rows: The rows with a formula that sums its own column.
        last_column_index: A worksheet's last non-empty column.
        row_count: Set if the source's metadata states it.
    """

    name: str
    iter_chunks: Callable[[], Iterator[Chunk]]
    path: Path | None = None
    sheet: str | None = None
    delimiter: str | None = None
    column_names: list[str] | None = None
    schema: Any = None
    merged_ranges: Sequence[MergedRange] = ()
    percent_cell_counts: dict[int, int] = field(default_factory=dict)
    sum_formula_rows: set[int] = field(default_factory=set)
    last_column_index: int = 0
    row_count: int | None = None
    evidence: list[str] = field(default_factory=list)

    def collect_evidence(self) -> list[str]:
        """Return one sentence for each assumption made while reading the grid."""
        return list(self.evidence)

    def iter_lines(self, start_row: int = 1) -> Iterator[Line]:
        """Yield the non-blank rows from the row number `start_row` on."""
        chunks = (chunk for chunk in self.iter_chunks() if chunk.row_numbers.stop > start_row)
        return iter_chunk_lines(chunks, start_row)


def iter_chunk_lines(chunks: Iterable[Chunk], start_row: int = 1) -> Iterator[Line]:
    """Yield the non-blank rows of `chunks` from the row number `start_row` on."""
    previous_row_number = start_row - 1
    for chunk in chunks:
        for row_number in range(max(start_row, chunk.first_row_number), chunk.row_numbers.stop):
            cells = chunk.rows[row_number - chunk.first_row_number]
            if filled_indexes := find_non_blank_indexes(cells):
                follows_blank_row = row_number > previous_row_number + 1
                yield Line(row_number, cells, filled_indexes, follows_blank_row)
                previous_row_number = row_number


def split_into_chunks(rows: Iterable[Row], first_row_number: int = 1) -> Iterator[Chunk]:
    """Yield `rows` in chunks of up to `CHUNK_ROWS`."""
    row_iterator = iter(rows)
    while chunk_rows := list(islice(row_iterator, CHUNK_ROWS)):
        yield Chunk(first_row_number, chunk_rows)
        first_row_number += len(chunk_rows)
