"""Parse and render queries, bind their parameters, and find the tables and columns they use."""

import datetime
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import RETRY_HINT, Fault, NoAnswerError
from titan_solver.tables.table import ColumnRef, Tables

DIALECT = "duckdb"
MAX_QUERY_LENGTH = 20_000
# sqlglot logs a warning for each unsupported statement, which `parse_query` already reports.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def make_query_error(problem: str) -> NoAnswerError:
    """Return an error whose message is "The query" followed by `problem`."""
    return NoAnswerError(Fault("crash", f"The query {problem}", RETRY_HINT))


def parse_query(sql: str) -> exp.Query:
    """Parse `sql`. Raise `NoAnswerError` unless it is exactly one valid query."""
    if len(sql) > MAX_QUERY_LENGTH:
        raise make_query_error(f"is past the limit of {MAX_QUERY_LENGTH:,} characters")
    if '"' not in sql:  # Accept MySQL's quoted identifiers.
        sql = sql.replace("`", '"')
    try:
        parsed_nodes = sqlglot.parse(sql, DIALECT)
    except (sqlglot.errors.SqlglotError, RecursionError, ValueError) as error:
        first_error, *_ = getattr(error, "errors", None) or [{}]
        raise make_query_error(
            f"has a syntax error near {first_error.get('highlight', 'its end')!r:.40}"
        ) from None
    statements = [node for node in parsed_nodes if node and not isinstance(node, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise make_query_error("must be one SELECT")
    return statements[0]


def render_sql(tree: exp.Expr, pretty: bool = False) -> str:
    return tree.sql(DIALECT, pretty=pretty, comments=False, identify=not pretty)


def bind_parameters(sql: str, parameters: Mapping[str, Any], pretty: bool = False) -> str:
    """Return `sql` with each `$name` replaced by the literal for `parameters[name]`."""

    def bind_placeholder(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Placeholder):
            return node
        if node.name not in parameters:
            raise make_query_error(f"has no value for ${node.name}")
        value = parameters[node.name]
        is_list = isinstance(value, list)
        return (
            exp.Array(expressions=[*map(_to_literal_node, value)])
            if is_list
            else _to_literal_node(value)
        )

    return render_sql(parse_query(sql).transform(bind_placeholder), pretty)


def iter_source_tables(tree: exp.Query) -> Iterator[exp.Table]:
    """Yield the table references in `tree`, excluding references to its CTEs."""
    try:
        scopes = traverse_scope(tree)
    except sqlglot.errors.SqlglotError:
        raise make_query_error("is too tangled to read") from None
    for scope in scopes:
        cte_names = {name.lower() for name in scope.cte_sources}
        yield from (
            table for table in scope.tables if table.name and table.name.lower() not in cte_names
        )


def find_referenced_columns(tree: exp.Query, tables: Tables) -> set[ColumnRef]:
    """Return every column of `tables` that the query `tree` may read."""
    source_names = {table.name for table in iter_source_tables(tree)}
    identifiers = {node.name.lower() for node in tree.find_all(exp.Identifier)}
    stars = (star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count))
    is_natural = any(join.method == "NATURAL" for join in tree.find_all(exp.Join))
    reads_all_columns = any(stars) or is_natural or bool(tree.find(exp.Columns, exp.Pivot))
    return {
        ColumnRef(name, column_name)
        for name, table in tables.items()
        for column_name in table.columns
        if tables.get_query_name(name) in source_names
        and (reads_all_columns or table.sql_names[column_name] in identifiers)
    }


def _to_literal_node(value: Any) -> exp.Expr:
    if isinstance(value, bool | None):
        return exp.convert(value)
    if isinstance(value, datetime.date):
        sql_type = "TIMESTAMP" if isinstance(value, datetime.datetime) else "DATE"
        return exp.cast(exp.Literal.string(value.isoformat()), sql_type)
    return (
        exp.Literal.string(value)
        if isinstance(value, str)
        else exp.Literal.number(to_plain_text(value))
    )
