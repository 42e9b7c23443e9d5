"""Compute the column statistics of a large CSV file with DuckDB.

DuckDB reads every cell as a string, in the detected layout, with auto-detection off. It returns
only the cells whose format differs from the first rows', so the same Python code classifies the
cells of small and large files.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeGuard

lazy import duckdb

from titan_solver._support.duckdb_utils import connect_duckdb, quote_sql_string
from titan_solver.readers.delimited import TextGrid
from titan_solver.readers.grid import Grid
from titan_solver.readers.records import MAX_CELL_CHARACTERS, TextChunk
from titan_solver.readers.table import Block, Table
from titan_solver.tables.column_stats import NULL_FORMAT, CellFormat, ColumnStats
from titan_solver.tables.formatting import MAX_LISTED_ITEMS

MIN_FILE_BYTES = 2**23  # Below this size, importing DuckDB costs more than it saves.
_MAX_COLUMNS = 200
_MAX_TOTAL_ROWS = 10_000
_GLOB_CHARACTER = re.compile(r"[*?\[]")


class _TextGroup(NamedTuple):
    """The occurrences of one string in a column."""

    cell_count: int
    first_row_number: int


# The key None aggregates all cells that have the column's common format.
type _TextGroups = dict[str | None, _TextGroup]


def supports_table(table: Table) -> bool:
    """Return whether the file is large, and so regular that any CSV parser finds the same cells."""
    return (
        is_large_standard_csv(table.grid)
        and len(table.header) <= _MAX_COLUMNS
        and len(table.total_rows) <= _MAX_TOTAL_ROWS
        and not table.row_errors
        and table.skipped_rows <= table.total_rows
    )


def is_large_standard_csv(grid: Grid) -> TypeGuard[TextGrid]:
    """Return whether `grid` is a large, well-formed UTF-8 file that DuckDB can open."""
    if not isinstance(grid, TextGrid) or grid.file.path.stat().st_size < MIN_FILE_BYTES:
        return False
    return bool(
        grid.file.encoding == "utf-8"
        and grid.delimiter
        and not grid.dialect.is_padded
        and not grid.unbalanced_quote_rows
        and not grid.invalid_byte_rows
        and quote_grid_path(grid)
    )


def quote_grid_path(grid: Grid) -> str:
    """Return the grid's path as a SQL literal, or "" if DuckDB would expand it as a glob."""
    path = str(grid.path.absolute()) if grid.path else ""
    return quote_sql_string(path) if path and not _GLOB_CHARACTER.search(path) else ""


def build_csv_relation(grid: Grid, start_row: int, width: int) -> str:
    """Return a FROM expression for the rows from `start_row` on, as strings `c0`, `c1` and so on.

    DuckDB silently drops a row that it splits differently, so the caller must check the row count.
    """
    columns = ", ".join(f"'c{index}': 'VARCHAR'" for index in range(width))
    delimiter = quote_sql_string(grid.delimiter or "")
    return f"""read_csv(
        {quote_grid_path(grid)}, auto_detect = false, header = false, columns = {{{columns}}},
        delim = {delimiter}, quote = '"', escape = '"', skip = {start_row - 1},
        ignore_errors = true, compression = 'none', hive_partitioning = false,
        buffer_size = {MAX_CELL_CHARACTERS // 4})"""


def build_records_relation(table: Table, start_row: int = 0, with_row_numbers: bool = False) -> str:
    """Return a FROM expression for the records of `table`, optionally from `start_row` on.

    With `with_row_numbers`, the column `number` has each record's row number.
    """
    start_row = start_row or table.row_range.start
    width = max(table.row_length, max(table.column_indexes) + 1)
    relation = build_csv_relation(table.grid, start_row, width)
    ends_with_file = (
        table.last_chunks and table.last_chunks[-1].row_numbers.stop == table.row_range.stop
    )
    if ends_with_file and not table.total_rows and not with_row_numbers:
        return relation  # Row numbering would make the scan single-threaded.
    total_rows = ", ".join(map(str, [0, *table.total_rows]))
    offset = start_row - 1
    return f"""(
        SELECT * FROM (SELECT ordinality + {offset} AS number, * FROM {relation} WITH ORDINALITY)
        WHERE number < {table.row_range.stop} AND number NOT IN ({total_rows})
    )"""


def count_remaining_rows(
    table: Table, first_block: Block, stats_by_column: dict[int, ColumnStats]
) -> bool:
    """Add the records after `first_block` to `stats_by_column`.

    Return False, and change nothing, if DuckDB cannot reproduce the table's rows.
    """
    chunk = first_block.chunk
    row_range = range(chunk.row_numbers.stop, table.row_range.stop)
    if not row_range or not isinstance(chunk, TextChunk) or chunk.first_row_number > 1:
        return False

    def query_groups(with_row_numbers: bool) -> dict[int, _TextGroups]:
        groups_by_column: dict[int, _TextGroups] = {index: {} for index in stats_by_column}
        query = _build_query(table, row_range, stats_by_column, with_row_numbers)
        with connect_duckdb() as database:
            for index, text, cell_count, row_number in database.execute(query).fetchall():
                groups_by_column[index][text] = _TextGroup(cell_count, row_number)
        return groups_by_column

    try:
        groups_by_column = query_groups(with_row_numbers=False)
        if any(
            _requires_row_numbers(stats, groups_by_column[index])
            for index, stats in stats_by_column.items()
        ):
            groups_by_column = query_groups(with_row_numbers=True)
    except duckdb.Error:  # DuckDB cannot split the rows, or there are too many distinct cells.
        return False
    expected_count = len(row_range) - sum(number in row_range for number in table.total_rows)
    for groups in groups_by_column.values():
        if sum(group.cell_count for group in groups.values()) != expected_count:
            return False
    for index, groups in groups_by_column.items():
        text_counts = {text: group.cell_count for text, group in groups.items() if text is not None}
        first_rows = {text: group.first_row_number for text, group in groups.items()}
        common_count = groups[None].cell_count if None in groups else 0
        stats_by_column[index].add_text_counts(text_counts, first_rows.__getitem__, common_count)
    return True


def _requires_row_numbers(stats: ColumnStats, texts: Iterable[str | None]) -> bool:
    """Return whether any of `texts` has a new or rare format, so a message may cite its row."""
    if stats.is_free_text:
        return False
    classifier = ColumnStats(null_markers=stats.null_markers)  # Classifying mutates the instance.
    cell_formats = {classifier.classify_text(text.strip()) for text in texts if text is not None}
    return any(
        cell_format not in stats.format_counts or _is_rare_format(stats, cell_format)
        for cell_format in cell_formats - {NULL_FORMAT}
    )


def _is_rare_format(stats: ColumnStats, cell_format: CellFormat) -> bool:
    format_count = stats.format_counts[cell_format]
    max_count = max(other.count for other in stats.format_counts.values())
    return len(format_count.examples) < MAX_LISTED_ITEMS and format_count.count < max_count


def _build_query(
    table: Table, row_range: range, stats_by_column: dict[int, ColumnStats], with_row_numbers: bool
) -> str:
    """Return a query for (column index, text, count, first row number).

    The text is NULL for the group of all cells that have the column's common format.
    """
    key_expressions = []
    for index, stats in stats_by_column.items():
        cell = f"coalesce(c{table.column_indexes[index]}, '')"
        if stats.is_free_text:
            markers = ", ".join(map(quote_sql_string, sorted(stats.tracked_markers)))
            cell = f"CASE WHEN {cell} IN ({markers}) THEN {cell} END"
        elif common_pattern := stats.build_common_pattern():
            pattern = quote_sql_string(common_pattern)
            cell = f"CASE WHEN NOT regexp_full_match({cell}, {pattern}) THEN {cell} END"
        key_expressions.append(f"{cell} AS k{index}")
    row_number = "number" if with_row_numbers else f"{row_range.start} AS number"
    key_names = [f"k{index}" for index in stats_by_column]
    index_cases = " ".join(f"WHEN grouping(k{index}) = 0 THEN {index}" for index in stats_by_column)
    relation = build_records_relation(table, row_range.start, with_row_numbers)
    return f"""
        SELECT
            CASE {index_cases} END,
            coalesce({", ".join(key_names)}), count(*), min(number) AS first
        FROM (SELECT {row_number}, {", ".join(key_expressions)} FROM {relation})
        GROUP BY GROUPING SETS ({", ".join(f"({name})" for name in key_names)})
        ORDER BY first, 2
    """
