"""Run a query on a question's tables, and convert the result to an answer value."""

import datetime
import math
from typing import Any

from sqlglot import exp

from titan_solver.errors import NoAnswerError
from titan_solver.sql.database_copy import ensure_database_copy
from titan_solver.sql.rewrite import apply_python_semantics, widen_products
from titan_solver.sql.syntax import find_referenced_columns, parse_query, render_sql
from titan_solver.sql.worker_pool import QueryResult, run_query
from titan_solver.tables.table import Tables


def evaluate_query(
    sql: str, tables: Tables, timeout: float, now: datetime.datetime, ties_to_even: bool = False
) -> Any:
    """Run `sql` with Python's semantics. Raise `NoAnswerError` if it fails.

    Return a scalar for one cell, a list for one column, and otherwise a list of dicts.
    """
    original_names = {}
    column_types = {}
    for table in tables.values():
        for name, column in table.columns.items():
            original_names[table.sql_names[name]] = name
            column_types[table.sql_names[name]] = column.data_type
    tree = apply_python_semantics(parse_query(sql), now, column_types, ties_to_even)
    try:
        result = fetch_query_rows(tree, tables, timeout)
    except NoAnswerError as error:
        if "overflow" not in error.fault.detail.lower():  # DuckDB's message, which has no code
            raise
        result = fetch_query_rows(widen_products(tree), tables, timeout)
    rows = [list(map(_remove_float_error, row)) for row in result.rows]
    if len(result.column_names) == 1:
        return rows[0][0] if len(rows) == 1 else [row[0] for row in rows]
    header: list[str] = []
    for position, sql_name in enumerate(result.column_names, 1):
        name = original_names.get(sql_name, sql_name)
        header.append(f"{name}_{position}" if name in header else name)
    return [dict(zip(header, row, strict=True)) for row in rows]


def fetch_query_rows(tree: exp.Query, tables: Tables, timeout: float) -> QueryResult:
    """Run the query `tree` unchanged in a worker, on the database copy of `tables`."""
    database_path = ensure_database_copy(tables, find_referenced_columns(tree, tables))
    table_names = [tables.get_query_name(name) for name in tables]
    row_count = sum(table.row_count for table in tables.values())
    return run_query(render_sql(tree), database_path, table_names, row_count, timeout)


def _remove_float_error(value: Any) -> Any:
    """Round off the error that accumulates in a sum of floats, as in 12345.670000000013."""
    if type(value) is float and math.isfinite(value):
        rounded = float(f"{value:.11g}")
        return rounded if math.isclose(rounded, value, rel_tol=1e-14) else value
    return value
