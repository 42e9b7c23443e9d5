"""Detect rows with an aggregate label such as "World", each the sum of the rows in its group.

A group is the set of rows that have the same values in the other label columns.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from titan_solver.readers.table import Table
from titan_solver.readers.totals.sums import AmountColumn, ColumnSums, match_sums

MAX_ROWS = 50_000
_MAX_LABEL_COLUMNS = 12


def find_aggregate_label_rows(
    table: Table, label_indexes: Sequence[int], amount_columns: Sequence[AmountColumn]
) -> set[int]:
    """Return the numbers of the aggregate rows. `label_indexes` are the dimension columns."""
    if table.row_count > MAX_ROWS or table.is_typed:
        return set()
    if not 1 < len(label_indexes) <= _MAX_LABEL_COLUMNS:
        return set()
    blocks = list(table.iter_blocks())
    label_columns = [
        [cell for block in blocks for cell in block.get_column(index)] for index in label_indexes
    ]
    categorical_columns = [
        labels for labels in label_columns if 2 < len(set(labels)) <= len(labels) / 2
    ]
    if not categorical_columns:
        return set()
    if len(amount_columns) > 2:
        amount_columns = [amount_columns[0], amount_columns[-1]]
    for column in amount_columns:
        values = [
            value
            for block in blocks
            for value in column.parse_cells(block.get_column(column.index))
        ]
        for labels in categorical_columns:
            if row_indexes := _find_aggregate_indexes(column, values, labels, label_columns):
                row_numbers = [number for block in blocks for number in block.row_numbers]
                return {row_numbers[index] for index in row_indexes}
    return set()


def _find_aggregate_indexes(
    column: AmountColumn, values: list[float], labels: list[Any], label_columns: list[list[Any]]
) -> list[int]:
    """Return the indexes of the rows with the one of `labels` that aggregates all others, or []."""
    totals_by_label: dict[Any, float] = defaultdict(float)
    for label, value in zip(labels, values, strict=True):
        totals_by_label[label] += value
    largest_label = max(totals_by_label, key=lambda label: abs(totals_by_label[label]))
    if not isinstance(largest_label, str):
        return []
    grand_total = sum(values)
    if abs(2 * totals_by_label[largest_label] - grand_total) > abs(grand_total) / 50:
        return []  # An aggregate label accounts for half of the column's sum.
    row_indexes = [index for index, label in enumerate(labels) if label == largest_label]
    # A column that depends on the label, such as a country code, does not define groups.
    group_columns = [
        cells for cells in label_columns if len({cells[index] for index in row_indexes}) > 1
    ]
    if not group_columns:
        return []
    group_keys = list(zip(*group_columns, strict=True))
    values_by_group: dict[tuple[Any, ...], list[float]] = defaultdict(list)
    for key, value in zip(group_keys, values, strict=True):
        values_by_group[key].append(value)
    aggregates = [(values[index], values_by_group[group_keys[index]]) for index in row_indexes]
    nontrivial_count = sum(sum(map(bool, group_values)) > 2 for _, group_values in aggregates)
    if nontrivial_count > 1 and all(
        _is_group_total(column, value, group_values) for value, group_values in aggregates
    ):
        return row_indexes
    return []


def _is_group_total(column: AmountColumn, value: float, group_values: list[float]) -> bool:
    """Return whether `value`, which is one of `group_values`, is the sum of the others."""
    row = ColumnSums.from_row([value])
    addends = ColumnSums.from_columns([group_values], len(group_values)) - row
    return match_sums([column], row, addends) is not None or not any(group_values)
