"""Write a table as JSONL, with one object for each row."""

import datetime
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from json.encoder import encode_basestring
from pathlib import Path
from typing import Any

from titan_solver._support.jsonio import dumps
from titan_solver.errors import UsageError
from titan_solver.tables.cells import Absent, format_cell
from titan_solver.writers.contents import JSON_MEMBERS_COLUMN, Columns, JsonNumbers, TableContents

_SEPARATOR = "\0"
# `type` covers the marker classes for an absent cell and for a formula with no cached value.
_NON_JSON_TYPES = (datetime.timedelta, type)


def check_unique_keys(table_name: str, header: Sequence[str]) -> None:
    """Raise `UsageError` if `header` has a duplicate name."""
    for name, occurrence_count in Counter(header).items():
        if occurrence_count > 1:
            raise UsageError(
                f"{table_name} has more than one column named {name!r}, "
                "but JSON keys must be unique",
                hint="rename one",
            )


def write_json_lines(path: Path, contents: TableContents) -> None:
    header = contents.header
    has_members = len(header) > contents.source_column_count and header[-1] == JSON_MEMBERS_COLUMN
    column_names = header[:-1] if has_members else header
    keys = [f"{dumps(name)}: " for name in column_names]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for columns in contents.iter_blocks():
            encoded_columns = [encode_json_values(cells) for cells in columns[: len(keys)]]
            if has_members:
                line_ends = [f", {members}}}\n" if members else "}\n" for members in columns[-1]]
            else:
                line_ends = ["}\n"] * len(encoded_columns[0])
            if contents.has_absent_cells:
                file.writelines(_iter_sparse_lines(keys, columns, encoded_columns, line_ends))
            else:
                prefixes = ["{" + keys[0], *(f", {key}" for key in keys[1:])]
                parts = [*chain(*zip(prefixes, encoded_columns, strict=True)), line_ends]
                file.write(interleave_parts(parts, len(line_ends)))


def interleave_parts(parts: Sequence[str | Sequence[str]], row_count: int) -> str:
    """Return `row_count` rows of text, each the concatenation of `parts`.

    A string part repeats in every row. A sequence part has one string for each row.
    """
    segments = [part if isinstance(part, str) else "" for part in parts] * row_count
    for index, part in enumerate(parts):
        if not isinstance(part, str):
            segments[index :: len(parts)] = part
    return "".join(segments)


def encode_json_values(cells: Sequence[Any]) -> list[str]:
    """Return the JSON encoding of each of `cells`, avoiding one `dumps` call for each."""
    if isinstance(cells, JsonNumbers):
        return cells
    types = set(map(type, cells))
    if types == {str}:
        return list(map(encode_basestring, cells))
    if types <= {str, datetime.date, type(None)}:
        encoded_by_cell = {
            cell: "null" if cell is None else encode_basestring(format_cell(cell))
            for cell in set(cells)
        }
        return list(map(encoded_by_cell.__getitem__, cells))
    if not types.isdisjoint(_NON_JSON_TYPES):
        cells = [
            (format_cell(cell) or None) if type(cell) in _NON_JSON_TYPES else cell for cell in cells
        ]
    # Encode all cells as one array with separators between them, and split the result. If a cell
    # contains the separator, the count is wrong and each cell is encoded individually.
    separated_cells: list[Any] = [_SEPARATOR] * (2 * len(cells) - 1)
    separated_cells[::2] = cells
    encoded_cells = dumps(separated_cells)[1:-1].split(f", {dumps(_SEPARATOR)}, ")
    return encoded_cells if len(encoded_cells) == len(cells) else list(map(dumps, cells))


def _iter_sparse_lines(
    keys: list[str], columns: Columns, encoded_columns: list[list[str]], line_ends: list[str]
) -> Iterator[str]:
    """Yield each row's line, omitting the keys whose cell is `Absent`."""
    for row_index, line_end in enumerate(line_ends):
        members = ", ".join(
            key + encoded_cells[row_index]
            for key, cells, encoded_cells in zip(keys, columns, encoded_columns, strict=False)
            if cells[row_index] is not Absent
        )
        yield "{" + members + line_end
