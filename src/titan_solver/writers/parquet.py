"""Write a table as Parquet. A column with mixed types or an integer beyond 64 bits is a string."""

import datetime
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

lazy import pyarrow
lazy from pyarrow import parquet

from titan_solver.tables.cells import format_cells
from titan_solver.writers.contents import Columns, TableContents

_ARROW_TYPES = {
    bool: "bool",
    float: "double",
    datetime.date: "date32",
    datetime.datetime: "timestamp[us]",
    datetime.time: "time64[us]",
    datetime.timedelta: "duration[us]",
}
_SAFE_INTEGER = "safe integer"  # A pseudo-type for integers that a double represents exactly.


def write_parquet(path: Path, contents: TableContents) -> None:
    observed_types: list[set[str]] = [set() for _ in contents.header]
    # The first block nearly always determines the schema. If it does not, the first pass has
    # observed every row's types, so the second pass succeeds.
    if not _try_write(path, contents, observed_types):
        _try_write(path, contents, observed_types)


def _try_write(path: Path, contents: TableContents, observed_types: list[set[str]]) -> bool:
    """Write `contents`, and add the types of each column's cells to `observed_types`.

    Return False, leaving the file incomplete, if a later block changes the inferred schema.
    """
    source_fields = list(contents.schema or [])
    first_inferred_index = len(source_fields)

    def infer_schema() -> Any:
        arrow_types = map(_select_common_type, observed_types)
        fields = list(map(pyarrow.field, contents.header, arrow_types, strict=True))
        return pyarrow.schema([*source_fields, *fields[first_inferred_index:]])

    def record_types(columns: Columns) -> Columns:
        for index in range(first_inferred_index, len(columns)):
            observed_types[index] |= _detect_types(columns[index])
        return columns

    blocks = map(record_types, contents.iter_blocks())
    first_blocks = list(islice(blocks, 1))
    schema = infer_schema()
    with parquet.ParquetWriter(path, schema) as writer:
        for columns in chain(first_blocks, blocks):
            if infer_schema() == schema:
                arrays = [
                    _convert_cells(cells, is_string_column=field.type == "string")
                    for field, cells in zip(schema, columns, strict=True)
                ]
                writer.write_batch(pyarrow.record_batch(arrays, schema=schema))
    return bool(infer_schema() == schema)


def _detect_types(cells: Sequence[Any]) -> set[str]:
    """Return the names of the Arrow types that the non-null `cells` require."""
    python_types = set(map(type, cells)) - {type(None)}
    arrow_types = {
        _ARROW_TYPES.get(python_type, "string") for python_type in python_types - {int, type}
    }
    if int in python_types:
        if len(python_types) == 1:
            max_magnitude = max(map(abs, filter(None, cells)), default=0)
        else:
            max_magnitude = max(abs(cell) for cell in cells if type(cell) is int)
        if max_magnitude <= 2**53:
            arrow_types.add(_SAFE_INTEGER)
        else:
            arrow_types.add("int64" if max_magnitude < 2**63 else "string")
    has_times = not python_types.isdisjoint({datetime.datetime, datetime.time})
    if has_times and any(getattr(cell, "tzinfo", None) for cell in cells):
        arrow_types.add("string")
    return arrow_types


def _select_common_type(types: set[str]) -> str:
    if types and types <= {_SAFE_INTEGER, "int64"}:
        return "int64"
    if types == {_SAFE_INTEGER, "double"}:
        return "double"
    return next(iter(types)) if len(types) == 1 else "string"


def _convert_cells(cells: Sequence[Any], is_string_column: bool) -> Sequence[Any]:
    types = set(map(type, cells))
    if is_string_column and not types <= {str, type(None)}:
        return format_cells(cells)
    if type in types:  # The marker classes for an absent cell and for an uncached formula.
        return [None if type(cell) is type else cell for cell in cells]
    return cells
