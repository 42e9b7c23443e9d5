"""Use a grand total to detect subtotals that have no label, as in a pivot table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from titan_solver.readers.table import Table
from titan_solver.readers.totals.sums import AmountColumn, ColumnSums, match_sums

_MAX_GROUP_ROWS = 200
_MAX_NESTING_DEPTH = 3


def find_unlabeled_subtotals(
    table: Table, columns: Sequence[AmountColumn], grand_total_row: int, known_totals: set[int]
) -> set[int]:
    """Return `grand_total_row` and the subtotals without which the other rows sum to it.

    Return an empty set if there are no such subtotals. Rows in `known_totals` are ignored.
    """
    sums_by_row: dict[int, ColumnSums] = {}
    for block in replace(table, skipped_rows=table.skipped_rows | known_totals).iter_blocks():
        column_values = [column.parse_cells(block.get_column(column.index)) for column in columns]
        rows = map(ColumnSums.from_row, zip(*column_values, strict=True))
        sums_by_row.update(zip(block.row_numbers, rows, strict=False))
    grand_total = sums_by_row.pop(grand_total_row, None)
    if grand_total is None or not sums_by_row:
        return set()
    # Subtotals can precede or follow their groups, and a group can have a single row.
    for direction, min_group_rows in product((1, -1), (2, 1)):
        record_rows = list(sums_by_row)[::direction]
        for _ in range(_MAX_NESTING_DEPTH):
            subtotal_indexes = _find_leading_subtotals(
                [sums_by_row[number] for number in record_rows], columns, min_group_rows
            )
            if not subtotal_indexes:
                break
            record_rows = [
                number for index, number in enumerate(record_rows) if index not in subtotal_indexes
            ]
            record_sums = sum(
                (sums_by_row[number] for number in record_rows),
                start=ColumnSums.create_empty(len(columns)),
            )
            if _is_exact_sum(grand_total, record_sums, columns):
                return {grand_total_row, *sums_by_row} - set(record_rows)
    return set()


def _find_leading_subtotals(
    rows: list[ColumnSums], columns: Sequence[AmountColumn], min_group_rows: int
) -> set[int]:
    """Return the indexes of the `rows` that sum the next `min_group_rows` or more rows."""
    subtotal_indexes = set()
    index = 0
    while index < len(rows):
        candidate = rows[index]
        group = ColumnSums.create_empty(len(columns))
        for row in rows[index + 1 : index + 1 + _MAX_GROUP_ROWS]:
            group += row
            if group.row_count >= min_group_rows and _is_exact_sum(candidate, group, columns):
                subtotal_indexes.add(index)
                index += group.row_count
                break
            totals = zip(group.totals, candidate.totals, strict=True)
            if all(abs(group_total) > abs(value) for group_total, value in totals):
                break
        index += 1
    return subtotal_indexes


def _is_exact_sum(row: ColumnSums, addends: ColumnSums, columns: Sequence[AmountColumn]) -> bool:
    match = match_sums(columns, row, addends)
    return match is not None and match.is_exact and match.covers_half_of_columns
