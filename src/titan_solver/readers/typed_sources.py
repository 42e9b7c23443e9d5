"""Read sources that have named columns: JSON Lines, Parquet, data frames, lists and plain lines."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

lazy import pyarrow
lazy from pyarrow import parquet

from titan_solver._support.extras import require_extra
from titan_solver.errors import UsageError
from titan_solver.readers.grid import CHUNK_ROWS, Chunk, Grid, split_into_chunks
from titan_solver.readers.table import Table
from titan_solver.readers.text_file import TextFile
from titan_solver.tables.cells import Absent, Row
from titan_solver.tables.value_parsers import parse_lossless_float

_decode_json = json.JSONDecoder(parse_float=parse_lossless_float).decode


def read_lines(file: TextFile, column_name: str) -> Table:
    """Return the non-blank lines of `file` as one column, whose type is inferred as for CSV."""

    def iter_rows() -> Iterator[Row]:
        with file.open_lines() as lines:
            yield from ([line.strip()] for line in lines if line.strip())

    row_count = sum(1 for _ in iter_rows())
    return _build_table(
        [column_name], iter_rows, row_count, path=file.path, delimiter="", evidence=file.evidence
    )


def read_json_lines(file: TextFile) -> Table:
    """Return a table with one column per key. A line that is not an object is a row error."""
    row_errors: dict[int, str] = {}

    def iter_objects() -> Iterator[dict[str, Any]]:
        with file.open_lines() as lines:
            row_number = 0
            for line_number, line in enumerate(map(str.strip, lines), 1):
                if not line:
                    continue
                row_number += 1
                try:
                    record = _decode_json(line)
                except RecursionError, ValueError:
                    record = None
                if not isinstance(record, dict):
                    row_errors[row_number] = (
                        f"Line {line_number} of {file.path} is not a JSON object ({line}); fix it."
                    )
                    record = {}
                yield record

    def iter_rows() -> Iterator[Row]:
        return ([record.get(key, Absent) for key in keys] for record in iter_objects())

    keys: dict[str, Any] = {}  # Used as an ordered set
    row_count = 0
    for record in iter_objects():
        keys |= record
        row_count += 1
    if not keys and row_errors:
        raise UsageError(next(iter(row_errors.values())))
    if not keys:
        raise UsageError(f"{file.path} is empty", hint="give a table")
    table = _build_table(keys, iter_rows, row_count, path=file.path, evidence=file.evidence)
    return replace(table, row_errors=row_errors)


def read_parquet(path: Path) -> Table:
    require_extra("parquet")

    def iter_rows(start_index: int = 0) -> Iterator[Row]:
        with parquet.ParquetFile(path) as file:
            all_groups = range(file.num_row_groups)
            group_sizes = [file.metadata.row_group(group).num_rows for group in all_groups]
            group_starts = [0, *accumulate(group_sizes)]
            groups = [group for group in all_groups if group_starts[group + 1] > start_index]
            if not groups:
                return
            offset = start_index - group_starts[groups[0]]
            for batch in file.iter_batches(CHUNK_ROWS, groups):
                yield from zip(*map(_convert_arrow_array, batch.slice(offset).columns), strict=True)
                offset = max(0, offset - len(batch))

    try:
        schema = parquet.read_schema(path)
        row_count = parquet.read_metadata(path).num_rows
    except pyarrow.ArrowException as error:
        raise UsageError(
            f"{path} is not readable Parquet ({error})", hint="save it again"
        ) from None
    table = _build_table(schema.names, iter_rows, row_count, path=path, schema=schema)
    table.grid.row_count = row_count
    tail_index = (row_count // CHUNK_ROWS - 1) * CHUNK_ROWS
    if tail_index <= 0:
        return table
    last_chunks = list(split_into_chunks(iter_rows(tail_index), tail_index + 1))
    return replace(table, last_chunks=last_chunks)


def read_in_memory(source: Any, lines_column: str) -> Table:
    """Return the table in a Polars or pandas data frame, or in an iterable of rows.

    An element that is not a mapping becomes a cell of the column `lines_column`, or "value".
    """
    if hasattr(source, "iter_rows"):
        return _read_polars_frame(source)
    if hasattr(source, "itertuples"):
        return _read_pandas_frame(source)
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
        raise UsageError(
            f"Cannot read a table from a value of type {type(source).__name__}",
            hint="give a file's path, a data frame or a list of rows",
        )
    records = [
        item if isinstance(item, Mapping) else {lines_column or "value": item} for item in source
    ]
    keys = list(dict.fromkeys(key for record in records for key in record)) or [lines_column]

    def iter_rows() -> Iterator[Row]:
        return ([record.get(key, Absent) for key in keys] for record in records)

    return _build_table(keys, iter_rows, len(records))


def _convert_arrow_array(array: Any) -> Any:
    if array.type == pyarrow.float32():  # Widening through a string keeps 19.99 as 19.99.
        array = array.cast(pyarrow.string()).cast(pyarrow.float64())
    return array.to_pylist()


def _read_polars_frame(source: Any) -> Table:
    float32_names = [name for name, dtype in source.schema.items() if str(dtype) == "Float32"]
    frame = source.with_columns(source[name].cast(str).cast(float) for name in float32_names)
    return _build_table(frame.columns, frame.iter_rows, len(frame))


def _read_pandas_frame(source: Any) -> Table:
    frame = source.astype(object)
    for index, dtype in enumerate(source.dtypes):
        if str(dtype).lower() in ("float32", "float[pyarrow]"):
            numbers = source.iloc[:, index].to_numpy("float32", na_value=float("nan"))
            frame.isetitem(index, numbers.astype(str).astype(float).astype(object))
    frame = frame.astype(object).where(source.notna(), None)  # NaN, NaT and NA all become None.
    return _build_table(frame.columns, lambda: frame.itertuples(index=False, name=None), len(frame))


def _build_table(
    keys: Iterable[object],
    iter_rows: Callable[[], Iterable[Row]],
    row_count: int,
    *,
    path: Path | None = None,
    delimiter: str | None = None,
    schema: Any = None,
    evidence: Iterable[str] = (),
) -> Table:
    """Return a table that covers its entire grid. A table that fits in one chunk is cached."""
    name = str(path or "The table")
    column_names = list(map(str, keys))
    if not column_names:
        raise UsageError(f"{name} has no columns", hint="give a table")
    cached_chunks = list(split_into_chunks(iter_rows())) if row_count <= CHUNK_ROWS else None

    def iter_chunks() -> Iterator[Chunk]:
        return split_into_chunks(iter_rows()) if cached_chunks is None else iter(cached_chunks)

    grid = Grid(
        name=name,
        iter_chunks=iter_chunks,
        path=path,
        delimiter=delimiter,
        column_names=column_names,
        schema=schema,
        evidence=list(evidence),
    )
    return Table(
        grid=grid,
        header=column_names,
        column_indexes=range(len(column_names)),
        row_range=range(1, row_count + 1),
    )
