"""Collect the rows that may be totals, each with the prefix sums of the rows before it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from titan_solver.readers.table import Block, Table
from titan_solver.readers.totals.row_features import WEAK_SCORE, TotalRowScorer, is_bare_total_label
from titan_solver.readers.totals.sums import AmountColumn, ColumnSums
from titan_solver.tables.cells import Row

SAMPLE_ROWS = 120  # In a table of up to this many rows, every row is scored.
EDGE_ROWS = 4


@dataclass(frozen=True)
class CandidateRow:
    """A row that may be a total.

    `amounts` has its numbers, and `prefix_sums` the sums of all earlier rows. `score` and the
    flags come from `TotalRowScorer`.
    """

    row_number: int
    cells: Row
    amounts: ColumnSums
    prefix_sums: ColumnSums
    score: int
    has_total_label: bool
    has_record_key: bool
    has_longest_label: bool

    @property
    def has_bare_total_label(self) -> bool:
        """Whether a cell is only a keyword: true for "Total", and false for "Total Wine"."""
        return self.has_total_label and any(map(is_bare_total_label, self.cells))

    @property
    def is_first(self) -> bool:
        return self.prefix_sums.row_count == 0


@dataclass(frozen=True)
class CandidateRows:
    """A table's candidates in row order. `table_sums` covers all rows, not only the candidates."""

    rows: list[CandidateRow]
    table_sums: ColumnSums
    columns: Sequence[AmountColumn]
    is_reversed: bool = False

    @classmethod
    def collect(
        cls,
        table: Table,
        blocks: Iterable[Block],
        scorer: TotalRowScorer,
        columns: Sequence[AmountColumn],
        max_block_rows: int | None = None,
        only_edges: bool = False,
    ) -> CandidateRows:
        """Return the atypical rows, the rows with a sum formula, and the first and last rows.

        Only the first `max_block_rows` rows of each block are read. With `only_edges`, a large
        table is not searched for atypical rows.
        """
        candidates = []
        running_sums = ColumnSums.create_empty(len(columns))
        edge_positions = [*range(EDGE_ROWS), *range(table.row_count - EDGE_ROWS, table.row_count)]
        skipped_rows = table.skipped_rows
        for block in blocks:
            row_numbers = block.row_numbers[:max_block_rows]
            amount_values = [
                column.parse_cells(block.get_column(column.index)[:max_block_rows])
                for column in columns
            ]
            offset = running_sums.row_count
            indexes = {
                position - offset
                for position in edge_positions
                if 0 <= position - offset < len(row_numbers)
            }
            column_cells = []
            if indexes or not only_edges:
                column_cells = [cells[:max_block_rows] for cells in block.get_columns()]
            if table.row_count <= SAMPLE_ROWS:
                indexes |= scorer.find_atypical_rows(column_cells)
                indexes.update(
                    index for index, number in enumerate(row_numbers) if number - 1 in skipped_rows
                )
            elif not only_edges:
                indexes |= scorer.find_atypical_rows_fast(column_cells)
            if formula_rows := table.grid.sum_formula_rows:
                indexes.update(
                    index for index, number in enumerate(row_numbers) if number in formula_rows
                )
            start = 0
            for index in sorted(indexes):
                running_sums += _sum_rows(amount_values, start, index)
                start = index
                row_number = row_numbers[index]
                row = [cells[index] for cells in column_cells]
                score = scorer.score_row(row)
                # A blank row above is a signal, unless the table is double-spaced.
                if row_number - 1 in skipped_rows and row_number - 3 not in skipped_rows:
                    score += WEAK_SCORE
                candidates.append(
                    CandidateRow(
                        row_number=row_number,
                        cells=row,
                        amounts=ColumnSums.from_row([values[index] for values in amount_values]),
                        prefix_sums=running_sums,
                        score=score,
                        has_total_label=scorer.has_total_label(row),
                        has_record_key=scorer.has_record_key(row),
                        has_longest_label=scorer.has_longest_label(row),
                    )
                )
            running_sums += _sum_rows(amount_values, start, len(row_numbers))
        return cls(candidates, running_sums, columns)

    def to_reversed(self) -> CandidateRows:
        """Return the candidates in reverse order, to detect totals that precede their groups."""
        rows = [
            replace(row, prefix_sums=self.table_sums - row.prefix_sums - row.amounts)
            for row in reversed(self.rows)
        ]
        return replace(self, rows=rows, is_reversed=True)

    def count_rows_after(self, row: CandidateRow) -> int:
        return self.table_sums.row_count - row.prefix_sums.row_count - 1

    def is_first_or_last(self, row: CandidateRow) -> bool:
        return row.is_first or self.count_rows_after(row) == 0


def _sum_rows(amount_values: list[list[float]], start: int, stop: int) -> ColumnSums:
    return ColumnSums.from_columns([values[start:stop] for values in amount_values], stop - start)
