"""Compute the column statistics of a large Parquet file with DuckDB."""

lazy import duckdb

from titan_solver._support.duckdb_utils import connect_duckdb
from titan_solver.readers.bulk_csv import quote_grid_path
from titan_solver.readers.table import Table
from titan_solver.tables.column_stats import ColumnStats
from titan_solver.tables.names import quote_identifier

MIN_ROWS = 50_000
MAX_DISTINCT_STRINGS = 200_000


def supports_table(table: Table) -> bool:
    """Return whether `table` is all of a large Parquet file that DuckDB reads unchanged."""
    # DuckDB renames columns whose names are empty or differ only in case.
    has_unique_names = len({*map(str.lower, table.header)} - {""}) == len(table.header)
    return bool(
        table.grid.schema
        and table.row_count > MIN_ROWS
        and table.row_count == table.grid.row_count
        and has_unique_names
        and quote_grid_path(table.grid)
    )


def build_parquet_relation(table: Table, with_row_numbers: bool = False) -> str:
    """Return a FROM expression for the file. `with_row_numbers` adds `file_row_number`."""
    options = f"hive_partitioning = false, file_row_number = {with_row_numbers}"
    return f"read_parquet({quote_grid_path(table.grid)}, {options})"


def quote_column_name(table: Table, column_index: int) -> str:
    return quote_identifier(table.header[column_index].replace('"', '""'))


def count_remaining_rows(
    table: Table, start_index: int, stats_by_column: dict[int, ColumnStats]
) -> bool:
    """Add the rows from the 0-based `start_index` on to `stats_by_column`.

    A Parquet column has one type, so only nulls and strings add information. Return False, and
    change nothing, if a query fails.
    """
    groups_by_column = {}
    try:
        with connect_duckdb() as database:
            for column_index, stats in stats_by_column.items():
                query = _build_query(table, column_index, start_index, stats)
                groups_by_column[column_index] = database.execute(query).fetchall()
    except duckdb.Error:
        return False
    for column_index, groups in groups_by_column.items():
        text_counts = {}
        first_rows = {}
        other_values = []
        other_rows = []
        for value, count, row_index in groups:
            if isinstance(value, str):
                text_counts[value] = count
                first_rows[value] = row_index + 1
            else:
                other_values.append(value)
                other_rows.append(row_index)
        stats = stats_by_column[column_index]
        stats.add_text_counts(text_counts, first_rows.__getitem__, 0)
        stats.add_cells(other_values, other_rows)
    return True


def _build_query(table: Table, column_index: int, start_index: int, stats: ColumnStats) -> str:
    """Return a query for (value, count, first row index) of the values that affect `stats`."""
    column = quote_column_name(table, column_index)
    arrow_type = str(table.grid.schema.types[column_index])
    relation = build_parquet_relation(table, with_row_numbers=True)
    from_clause = f"FROM {relation} WHERE file_row_number >= {start_index}"
    if "string" in arrow_type and not stats.is_free_text:
        return (
            f"SELECT {column}, count(*), min(file_row_number) {from_clause} GROUP BY 1 "
            f"ORDER BY 2 DESC, 3 LIMIT {MAX_DISTINCT_STRINGS}"
        )
    conditions = [f"{column} IS NULL"]
    if arrow_type in ("float", "double"):
        conditions.append(f"isnan({column})")
    if not stats.format_counts and stats.native_type_counts.keys() <= {type(None)}:
        conditions.append(f"{column} NOT NULL")  # All earlier values were null.
    return " UNION ALL ".join(
        f"(SELECT {column}, 1, file_row_number {from_clause} AND {condition} LIMIT 1)"
        for condition in conditions
    )
