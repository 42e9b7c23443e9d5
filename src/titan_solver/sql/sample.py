"""Sample large tables so that a difference between a script and a query is likely to appear.

A sample has rows from the whole table, from each category, with nulls and with each compared
literal. It also has the rows that those join with.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from titan_solver._support.duckdb_utils import connect_duckdb, quote_sql_string
from titan_solver._support.jsonio import to_plain_text
from titan_solver.sql.data_queries import quote_column, quote_table
from titan_solver.sql.database_copy import ensure_database_copy
from titan_solver.tables.source import ColumnValues
from titan_solver.tables.table import ColumnRef, LoadedTable, Tables
from titan_solver.tables.usage import Comparison, TableUsage
from titan_solver.values.types import coerce_answer

BASE_SAMPLE_ROWS = 10_000
MAX_ROWS_PER_LITERAL = 200
MAX_CATEGORIES = 1000
MAX_JOINED_ROWS = 30_000
MAX_LITERALS = 30
_LITERAL_SQL_TYPES = {"number": "DOUBLE", "date": "TIMESTAMP"}


def sample_tables(
    tables: Tables,
    usages: Sequence[TableUsage],
    column_refs: set[ColumnRef],
) -> Tables:
    """Return `tables` with each large table replaced by a sample of its `column_refs`.

    `usages` supply the literals and joins to cover.
    """
    comparisons = list(dict.fromkeys(item for usage in usages for item in usage.comparisons))
    join_pairs = {
        pair
        for usage in usages
        for join in usage.joins
        for pair in zip(join.left, join.right, strict=True)
    }
    sampled_columns = {
        name: [ColumnRef(name, column) for column in table.columns if (name, column) in column_refs]
        for name, table in tables.items()
        if table.is_large
    }
    # For each large table, a temporary table holds the row ids of its sample.
    id_tables = {name: f"sampled_ids_{index}" for index, name in enumerate(sampled_columns)}
    with connect_duckdb(ensure_database_copy(tables, column_refs), read_only=True) as connection:
        for name, columns in sampled_columns.items():
            id_query = " UNION ".join(_iter_row_id_queries(tables, name, columns, comparisons))
            connection.execute(f"CREATE TEMP TABLE {id_tables[name]} AS {id_query}")
        reversed_pairs = {(right, left) for left, right in join_pairs}
        for target, source in sorted(join_pairs | reversed_pairs):
            if target.table in id_tables and source.table in id_tables:
                id_query = _build_joined_rows_query(tables, target, source, id_tables[source.table])
                connection.execute(f"INSERT INTO {id_tables[target.table]} {id_query}")
        samples = {
            name: _fetch_sample(connection, tables, name, columns, id_tables[name])
            for name, columns in sampled_columns.items()
        }
    return Tables([samples.get(name, table) for name, table in tables.items()])


def _iter_row_id_queries(
    tables: Tables, table_name: str, column_refs: list[ColumnRef], comparisons: list[Comparison]
) -> Iterator[str]:
    """Yield queries that select the row ids of the sample of the table `table_name`."""
    table = tables[table_name]
    table_sql = quote_table(tables, table_name)
    step = max(1, table.row_count // BASE_SAMPLE_ROWS)
    # The offsets are irregular, because the data may be periodic.
    yield f"SELECT (range + hash(range) % {step})::BIGINT FROM range(0, {table.row_count}, {step})"
    yield f"FROM (VALUES (0), ({table.row_count - 1}))"
    for column_ref in column_refs:
        if tables.get_column(column_ref).data_type not in ("text", "truth"):
            continue
        if len(table.get_text_counts(column_ref.column)) < MAX_CATEGORIES:
            yield (
                f"(SELECT unnest([min(rowid), max(rowid)]) FROM {table_sql} "
                f"GROUP BY {quote_column(tables, column_ref)} LIMIT {2 * MAX_CATEGORIES})"
            )
    for condition in _build_conditions(tables, column_refs, comparisons):
        yield f"(SELECT rowid FROM {table_sql} WHERE {condition} LIMIT {MAX_ROWS_PER_LITERAL})"


def _build_conditions(
    tables: Tables, column_refs: list[ColumnRef], comparisons: list[Comparison]
) -> list[str]:
    """Return SQL conditions for nulls and for each compared literal.

    Null, number and date conditions are also combined with the conjunction of all text conditions.
    """
    value_conditions = []
    text_conditions = []
    for column_ref in column_refs:
        column = tables.get_column(column_ref)
        column_sql = quote_column(tables, column_ref)
        if column.has_nulls:
            value_conditions.append(f"{column_sql} IS NULL")
        for comparison in comparisons:
            if column_ref not in comparison.column_refs:
                continue
            literal = quote_sql_string(to_plain_text(comparison.literal).strip("%"))
            is_exact = comparison.operator == "equal" and not comparison.transform
            if sql_type := _LITERAL_SQL_TYPES.get(column.data_type):
                value_conditions.append(f"{column_sql} = TRY_CAST({literal} AS {sql_type})")
            elif column.data_type == "text" and is_exact:
                text_conditions.append(f"{column_sql} = {literal}")
            elif column.data_type == "text":
                text_conditions.append(f"contains(lower({column_sql}), lower({literal}))")
    conditions = [*text_conditions, *value_conditions]
    if text_conditions:
        conjunction = " AND ".join(dict.fromkeys(text_conditions[:MAX_LITERALS]))
        conditions += [f"{condition} AND {conjunction}" for condition in value_conditions]
        conditions.append(conjunction)
    return list(dict.fromkeys(conditions))[:MAX_LITERALS]


def _build_joined_rows_query(
    tables: Tables, target: ColumnRef, source: ColumnRef, source_id_table: str
) -> str:
    """Select the ids of the rows whose `target` value is a `source` value of a sampled row."""
    return f"""
        SELECT rowid FROM {quote_table(tables, target.table)}
        WHERE CAST({quote_column(tables, target)} AS TEXT) IN (
            SELECT CAST({quote_column(tables, source)} AS TEXT)
            FROM {quote_table(tables, source.table)} WHERE rowid IN (FROM {source_id_table})
        ) LIMIT {MAX_JOINED_ROWS}"""


def _fetch_sample(
    connection: Any, tables: Tables, table_name: str, column_refs: list[ColumnRef], id_table: str
) -> LoadedTable:
    table = tables[table_name]
    select_list = ", ".join(["rowid", *(quote_column(tables, ref) for ref in column_refs)])
    rows = connection.execute(
        f"SELECT {select_list} FROM {quote_table(tables, table_name)} "
        f"WHERE rowid IN (FROM {id_table}) ORDER BY rowid"
    ).fetchall()
    columns = list(zip(*rows, strict=True))[1:]
    values_by_name = {}
    for (_, name), values in zip(column_refs, columns, strict=True):
        null_value = "" if "" in table.get_text_counts(name) else None
        values_by_name[name] = _restore_source_values(values, null_value)
    return table.with_values(values_by_name, len(rows))


def _restore_source_values(values: Sequence[Any], null_value: str | None) -> ColumnValues:
    """Convert DuckDB's `values` to those that the data source returns.

    A decimal becomes a float if that loses no digits, and NULL becomes `null_value`.
    """
    numbers = {value: coerce_answer(value) for value in set(values) if type(value) is Decimal}
    return [null_value if value is None else numbers.get(value, value) for value in values]
