"""Skip to the end of a large CSV file, after verifying with DuckDB that its rows are regular."""

import codecs
import io
from collections.abc import Collection
from functools import partial

lazy import duckdb

from titan_solver._support.duckdb_utils import connect_duckdb, quote_sql_string
from titan_solver.readers.bulk_csv import build_csv_relation, is_large_standard_csv
from titan_solver.readers.delimited import TextGrid
from titan_solver.readers.grid import CHUNK_ROWS, Chunk, Grid
from titan_solver.readers.records import read_chunks

MIN_FILE_BYTES = 2**24
_BUFFER_BYTES = 2**23


def read_last_chunks(
    grid: Grid, width: int, key_index: int, irregular_keys: Collection[str]
) -> list[Chunk]:
    """Return the last two chunks if all rows between the first chunk and them are regular, or [].

    A regular row has `width` cells on one line, and its cell at `key_index` is neither blank nor
    in `irregular_keys`.
    """
    if not is_large_standard_csv(grid) or 1 not in grid.simple_chunk_widths:
        return []
    if grid.file.path.stat().st_size < MIN_FILE_BYTES:
        return []
    line_count, last_lines = _scan_lines(grid)
    first_tail_row = ((line_count - 1) // CHUNK_ROWS - 1) * CHUNK_ROWS + 1
    tail_length = line_count - first_tail_row + 1
    if first_tail_row <= 2 * CHUNK_ROWS or len(last_lines) <= tail_length:
        return []
    chunks = list(read_chunks(last_lines[-tail_length:], grid.dialect, {}, first_tail_row))
    tail_rows = [row for chunk in chunks for row in chunk.rows]
    if len(tail_rows) != tail_length or any(chunk.unbalanced_quote_indexes for chunk in chunks):
        return []
    regular_tail_count = sum(
        len(row) == width and bool(row[key_index].strip()) and row[key_index] not in irregular_keys
        for row in tail_rows
    )
    try:
        regular_count = _count_regular_rows(grid, width, key_index, irregular_keys)
    except duckdb.Error:
        return []
    middle_length = first_tail_row - 1 - CHUNK_ROWS
    return list(chunks) if regular_count - regular_tail_count == middle_length else []


def _count_regular_rows(
    grid: TextGrid, width: int, key_index: int, irregular_keys: Collection[str]
) -> int:
    """Return the number of regular rows after the first chunk."""
    key = f"c{key_index}"
    is_filled = f"(ascii({key}) BETWEEN 33 AND 126 OR regexp_matches({key}, '[^\\s\\pZ]'))"
    key_list = ", ".join(map(quote_sql_string, irregular_keys))
    relation = build_csv_relation(grid, CHUNK_ROWS + 1, width)
    query = f"SELECT count(*) FROM {relation} WHERE {is_filled} AND {key} NOT IN ({key_list})"
    with connect_duckdb() as database:
        row_count: int = database.execute(query).fetchone()[0]
    return row_count


def _scan_lines(grid: TextGrid) -> tuple[int, list[str]]:
    """Return the file's line count and its last lines, or (0, []) if it is not valid UTF-8."""
    line_count = 0
    last_buffers = [b"", b""]
    decoder = codecs.getincrementaldecoder("utf-8")()
    with grid.file.path.open("rb") as file:
        for buffer in iter(partial(file.read, _BUFFER_BYTES), b""):
            if not buffer.isascii():
                try:
                    decoder.decode(buffer)
                except UnicodeDecodeError:
                    return 0, []
            line_count += buffer.count(b"\n")
            last_buffers = [last_buffers[1], buffer]
    text = b"".join(last_buffers).decode(errors="replace")
    if not text.endswith("\n"):
        line_count += 1
    return line_count, list(io.StringIO(text, newline=""))
