"""Convert a stored query wrapper back to readable SQL, with `$name` for each slot."""

import ast
import re
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from titan_solver.errors import NoAnswerError
from titan_solver.reuse.function_export import get_parameter_names
from titan_solver.reuse.records import StoredScript
from titan_solver.script.inputs import find_program_inputs
from titan_solver.script.syntax import collect_used_names, parse
from titan_solver.sql.program import parse_query_program
from titan_solver.sql.syntax import bind_parameters, iter_source_tables, parse_query, render_sql

# The SQL equivalent of each Python expression of a slot, with @ in place of the slot.
_SQL_EXPRESSIONS = {
    "@": "@",
    "@ / 100": "(@ / 100)",
    "str(@)": "CAST(@ AS TEXT)",
    "int(@)": "CAST(@ AS BIGINT)",
    "float(@)": "CAST(@ AS DOUBLE)",
}
_SLOT_MARKER = "\ue000"


class QuerySource(NamedTuple):
    """A SQL query and the names of the tables that it reads."""

    tables: list[str]
    sql: str


def to_query_source(script: StoredScript, program: str) -> QuerySource | None:
    """Return the SQL of `program`, or None if it uses a slot in a way that SQL can't express."""
    sql, bindings = parse_query_program(program)
    parameters = dict(zip(script.variables, get_parameter_names(script), strict=True))
    # Each slot is bound to a marker string, which is replaced by its expression after rendering.
    slot_expressions: list[str] = []
    inputs = find_program_inputs(parse(program), [*parameters, "str", "int", "float"])
    for name, node in inputs.items():
        variable = min(collect_used_names([node]) & parameters.keys(), default="")
        if not variable:
            bindings[name] = ast.literal_eval(node)
        elif template := _SQL_EXPRESSIONS.get(ast.unparse(node).replace(variable, "@")):
            bindings[name] = f"{_SLOT_MARKER}{len(slot_expressions)}"
            slot_expressions.append(template.replace("@", f"${parameters[variable]}"))
    if {node.name for node in parse_query(sql).find_all(exp.Placeholder)} - bindings.keys():
        return None
    readable_sql = re.sub(
        rf"'{_SLOT_MARKER}(\d+)'",
        lambda match: slot_expressions[int(match[1])],
        bind_parameters(_unquote_identifiers(sql), bindings, pretty=True),
    )
    table_names = (table.name for table in iter_source_tables(parse_query(sql)))
    return QuerySource(list(dict.fromkeys(table_names)), readable_sql)


def _unquote_identifiers(sql: str) -> str:
    """Remove the quotes from simple identifiers, unless that changes how `sql` is parsed."""
    tree = parse_query(sql)
    for identifier in tree.find_all(exp.Identifier):
        identifier.set("quoted", not re.fullmatch(r"[a-z_][a-z0-9_]*", identifier.name))
    unquoted_sql = render_sql(tree, pretty=True)
    with suppress(NoAnswerError):
        if render_sql(parse_query(unquoted_sql)) == render_sql(parse_query(sql)):
            return unquoted_sql
    return sql
