"""Convert a model's query to a program: normalize it and extract its literals as parameters."""

import re
from collections.abc import Collection
from typing import Any

from sqlglot import exp

from titan_solver.script import Script
from titan_solver.sql.program import build_query_program
from titan_solver.sql.syntax import iter_source_tables, make_query_error, parse_query, render_sql
from titan_solver.tables.names import DEFAULT_TABLE_NAME, to_snake_case, to_table_identifier
from titan_solver.tables.table import Tables
from titan_solver.tables.value_parsers import MAX_EXACT_FLOAT_LENGTH

_LITERAL_ONLY_CONTEXTS = (
    exp.DataType,
    exp.Interval,
    exp.WindowSpec,
    exp.Group,
    exp.Pivot,
    exp.TableSample,
)
# MySQL's DATEDIFF has no unit and takes the later date first. DuckDB's dialect cannot parse it.
_MYSQL_DATEDIFF = re.compile(r'(?i)\bdatediff\(\s*([\w."]+)\s*,\s*([\w."]+)\s*\)')


def read_query(text: str, tables: Tables, question_values: Collection[Any] = ()) -> Script:
    """Return the query `text` as a script whose inputs are the literals in `question_values`.

    Its other numbers become constants. Raise `NoAnswerError` unless `text` is one SELECT.
    """
    sql = _MYSQL_DATEDIFF.sub(r"date_diff('day', \2, \1)", text)
    tree = normalize_query(parse_query(sql), tables)
    inputs: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    for node in list(tree.find_all(exp.Literal, bfs=False)):
        value = _parse_literal(node)
        if value is None or _requires_literal(node):
            continue
        is_percentage = not node.is_string and round(100 * value, 9) in question_values
        is_input = value in question_values or is_percentage
        if node.is_string and not is_input:
            continue
        name = _suggest_parameter_name(node) if is_input else "number"
        while name in inputs | constants:
            name = f"{name}_{len(inputs | constants) + 1}"
        if is_input:
            inputs[name] = value
        else:
            constants[name] = value
        node.replace(exp.Placeholder(this=name))
    return Script(text, build_query_program(render_sql(tree), inputs, constants), inputs)


def normalize_query(tree: exp.Query, tables: Tables) -> exp.Query:
    """Rewrite `tree` in place to use the names in the database copy, and fix common errors."""
    _qualify_columns_with_aliases(tree)
    _resolve_table_names(tree, tables)
    _resolve_column_names(tree, tables)
    for aggregate in list(tree.find_all(exp.Max, exp.Min)):
        _wrap_aggregate_in_subquery(aggregate)
    return tree


def _qualify_columns_with_aliases(tree: exp.Query) -> None:
    """Rewrite `orders.amount` as `o.amount` after `FROM orders o`, where it would be an error."""
    table_nodes = list(tree.find_all(exp.Table))
    defined_aliases = {node.name.lower() for node in tree.find_all(exp.TableAlias)}
    for column in tree.find_all(exp.Column):
        qualifier = column.table.lower()
        if qualifier in defined_aliases:
            continue
        aliases = [node.alias for node in table_nodes if node.name.lower() == qualifier]
        if len(aliases) == 1 and aliases[0]:
            column.set("table", exp.to_identifier(aliases[0]))


def _resolve_table_names(tree: exp.Query, tables: Tables) -> None:
    """Rename each table reference. Raise `NoAnswerError` if one is unknown or ambiguous."""
    for node in list(iter_source_tables(tree)):
        identifier = to_table_identifier(node.name)
        if identifier in tables:
            candidates = [identifier]
        elif identifier == DEFAULT_TABLE_NAME:
            candidates = list(tables)
        else:
            candidates = [name for name, table in tables.items() if identifier in table.aliases]
        if len(candidates) != 1 or node.catalog or node.db not in ("", "main"):
            raise make_query_error(
                f"reads {node.name!r:.60}, but there is only {', '.join(tables)}"
            )
        if not node.alias:
            node.set("alias", exp.TableAlias(this=node.this.copy()))
        node.set("this", exp.to_identifier(tables.get_query_name(candidates[0])))


def _resolve_column_names(tree: exp.Query, tables: Tables) -> None:
    """Rename each column reference, and convert double-quoted strings to string literals."""
    name_pairs = [pair for table in tables.values() for pair in table.sql_names.items()]
    sql_names = dict(name_pairs) | {sql_name: sql_name for _, sql_name in name_pairs}
    aliases = {node.alias.lower() for node in tree.find_all(exp.Alias)}
    for column in list(tree.find_all(exp.Column)):
        if column.name.lower() in aliases or not isinstance(column.this, exp.Identifier):
            continue
        if sql_name := _find_sql_name(column.name, sql_names):
            column.set("this", exp.to_identifier(sql_name))
        elif _is_misquoted_string(column):
            column.replace(exp.Literal.string(column.name))


def _find_sql_name(name: str, sql_names: dict[str, str]) -> str | None:
    snake_case_name = to_snake_case(name)
    if sql_name := sql_names.get(name) or sql_names.get(snake_case_name):
        return sql_name
    if "_" not in snake_case_name:
        return None
    # Small models omit the end of a long name, such as its unit.
    completions = {full for full in sql_names.values() if full.startswith(f"{snake_case_name}_")}
    return completions.pop() if len(completions) == 1 else None


def _wrap_aggregate_in_subquery(aggregate: exp.Expr) -> None:
    """Rewrite the invalid `WHERE price = MAX(price)` to compare with a scalar subquery."""
    comparison = aggregate.parent
    if not isinstance(comparison, exp.EQ) or not isinstance(comparison.parent, exp.Where):
        return
    select = comparison.parent.parent
    if not isinstance(select, exp.Select) or select.args.get("joins"):
        return
    if from_clause := select.find(exp.From):
        aggregate.replace(exp.select(aggregate.copy()).from_(from_clause.copy()).subquery())


def _is_misquoted_string(column: exp.Column) -> bool:
    is_compared = isinstance(column.parent, exp.EQ | exp.NEQ | exp.In | exp.Like | exp.ILike)
    return is_compared and column.arg_key != "this" and column.this.quoted and not column.table


def _parse_literal(node: exp.Literal) -> Any:
    """Return the value of `node`, or None for a number that is long or has an exponent."""
    text = node.name
    if node.is_string:
        return text
    if len(text) > MAX_EXACT_FLOAT_LENGTH or not text.replace(".", "", 1).isdecimal():
        return None
    return int(text) if text.isdecimal() else float(text)


def _requires_literal(node: exp.Literal) -> bool:
    """Return whether SQL does not allow a parameter in place of `node`, as in `ORDER BY 2`."""
    if isinstance(node.parent, exp.Ordered) or node.arg_key in ("decimals", "format", "unit"):
        return True
    return bool(node.find_ancestor(*_LITERAL_ONLY_CONTEXTS))


def _suggest_parameter_name(node: exp.Literal) -> str:
    """Name the parameter for `node` after the column that it is compared with, if there is one."""
    predicate = node.find_ancestor(exp.Predicate)
    column = predicate.find(exp.Column) if predicate else None
    if column is None:
        return "limit" if node.find_ancestor(exp.Limit) else "value"
    name = to_table_identifier(column.name)
    return name if name.isascii() and name[0].isalpha() else "value"
