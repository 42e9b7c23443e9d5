"""Convert and compare tabular answers, which are lists with one dict for each row."""

from collections.abc import Callable, Iterator
from itertools import islice, permutations
from typing import Any, NamedTuple, TypeGuard

from titan_solver._support.jsonio import to_plain_text
from titan_solver.values.types import is_number

MAX_PERMUTATIONS = 24
CellComparator = Callable[[Any, Any], bool]


class TableLayout(NamedTuple):
    """A value arranged as rows. An unnamed column has None in `column_names`."""

    column_names: list[str | None]
    rows: list[list[Any]]

    def select_columns(self, indexes: list[int]) -> TableLayout:
        rows = [[row[index] for index in indexes] for row in self.rows]
        return TableLayout([self.column_names[index] for index in indexes], rows)

    @property
    def numeric_indexes(self) -> list[int]:
        """The indexes of the columns that hold numbers, and otherwise only nulls."""
        return [
            index
            for index in range(len(self.column_names))
            if _is_numeric_column([row[index] for row in self.rows])
        ]


def is_table(value: Any) -> TypeGuard[list[dict[Any, Any]]]:
    """Return whether `value` is a non-empty list of dicts that all have the same keys."""
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return False
    keys = value[0].keys()
    return bool(keys) and all(isinstance(row, dict) and row.keys() == keys for row in value)


def iter_layouts(value: Any) -> Iterator[TableLayout]:
    """Yield each way to arrange `value` as rows, the most natural first."""
    if is_table(value):
        yield TableLayout(
            [*map(to_plain_text, value[0])], [[row[key] for key in value[0]] for row in value]
        )
    elif isinstance(value, dict) and value:
        items = [[*(key if isinstance(key, tuple) else [key]), item] for key, item in value.items()]
        if is_table(list(value.values())):
            nested = next(iter_layouts(list(value.values())))
            rows = [[*item[:-1], *row] for item, row in zip(items, nested.rows, strict=True)]
            yield TableLayout([*[None] * (len(items[0]) - 1), *nested.column_names], rows)
        if all(isinstance(item, dict) for item in value.values()):
            yield from _iter_unnamed_layout(
                [[*item[:-1], *pair] for item in items for pair in item[-1].items()]
            )
        elif all(isinstance(item, list) for item in value.values()):
            yield from _iter_unnamed_layout([[*item[:-1], *item[-1]] for item in items])
        else:
            yield from _iter_unnamed_layout(items)
            yield TableLayout([*map(to_plain_text, value)], [list(value.values())])
    elif isinstance(value, list) and value and all(isinstance(row, list) for row in value):
        yield from _iter_unnamed_layout(value)
    elif isinstance(value, list) and value:
        yield from (
            TableLayout([None], [[item] for item in value]),
            TableLayout([None] * len(value), [value]),
        )
    elif not isinstance(value, list | dict):
        yield TableLayout([None], [[value]])


def to_table(value: Any) -> list[dict[Any, Any]]:
    """Convert any answer `value` to a list of row dicts. Unnamed columns get default names."""
    if is_table(value):
        return value
    layout = next(iter_layouts(value), None)
    if layout is None:
        return [{"value": value}] if value else []
    column_count = len(layout.column_names)
    default_names = ["value"] if column_count == 1 else ["name", "value"]
    default_names += [f"value_{number}" for number in range(2, column_count)]
    names = [
        name or default_name
        for name, default_name in zip(layout.column_names, default_names, strict=True)
    ]
    return [dict(zip(names, row, strict=True)) for row in layout.rows]


def are_layouts_equivalent(
    first: TableLayout, second: TableLayout, is_ordered: bool, compare_cells: CellComparator
) -> bool:
    """Return whether `first` and `second` have equivalent cells, whatever their column names.

    With `is_ordered`, the row order must match too, except among rows that tie.
    """
    if len(first.rows) != len(second.rows) or len(first.column_names) != len(second.column_names):
        return False

    def are_rows_equivalent(first_rows: list[list[Any]], second_rows: list[list[Any]]) -> bool:
        pairs = zip(first_rows, second_rows, strict=True)
        return all(a == b or all(map(compare_cells, a, b, strict=True)) for a, b in pairs)

    for indexes in islice(_iter_column_mappings(first, second), MAX_PERMUTATIONS):
        aligned = second.select_columns(indexes)
        if are_rows_equivalent(first.rows, aligned.rows):
            return True
        numeric_columns = (
            [first.select_columns([index]).rows, aligned.select_columns([index]).rows]
            for index in first.numeric_indexes
        )
        if not is_ordered or any(
            _is_sorted(first_rows) and are_rows_equivalent(first_rows, second_rows)
            for first_rows, second_rows in numeric_columns
        ):
            labels_first = sorted(range(len(indexes)), key=first.numeric_indexes.__contains__)
            first_rows, second_rows = (
                sorted(layout.select_columns(labels_first).rows, key=make_sort_key)
                for layout in (first, aligned)
            )
            if are_rows_equivalent(first_rows, second_rows):
                return True
    return False


def make_sort_key(item: Any) -> tuple[Any, ...]:
    """Return a key that orders values of mixed types: numbers, other scalars, then lists."""
    if isinstance(item, list):
        return 2, [make_sort_key(part) for part in item]
    return (0, item) if is_number(item) else (1, to_plain_text(item))


def _iter_column_mappings(first: TableLayout, second: TableLayout) -> Iterator[list[int]]:
    """Yield lists that give an index into `second` for each column of `first`.

    Columns with the same name always map to each other.
    """
    names = [name and name.lower() for name in second.column_names]
    matched_indexes = {
        index: names.index(name.lower())
        for index, name in enumerate(first.column_names)
        if name and name.lower() in names
    }
    unmatched_indexes = [
        index for index in range(len(names)) if index not in matched_indexes.values()
    ]
    for order in map(iter, permutations(unmatched_indexes)):
        yield [
            matched_indexes[index] if index in matched_indexes else next(order)
            for index in range(len(names))
        ]
        if len(first.rows) == 1 and len(set(first.numeric_indexes) - matched_indexes.keys()) > 1:
            return  # In a single row, only their order distinguishes two numeric columns.


def _iter_unnamed_layout(rows: list[list[Any]]) -> Iterator[TableLayout]:
    """Yield `rows` as a layout, if they are non-empty and of equal length."""
    if len(set(map(len, rows))) == 1 and rows[0]:
        yield TableLayout([None] * len(rows[0]), rows)


def _is_numeric_column(cells: list[Any]) -> bool:
    return any(map(is_number, cells)) and all(cell is None or is_number(cell) for cell in cells)


def _is_sorted(rows: list[list[Any]]) -> bool:
    cells = [cell for (cell,) in rows if cell is not None]
    return cells in (sorted(cells), sorted(cells, reverse=True))
