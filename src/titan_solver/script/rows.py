"""Bind a script to the question's tables, replacing any sample data that it passes itself."""

import ast
from collections.abc import Collection

from titan_solver.script.inputs import bind_arguments
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    collect_functions,
    is_call_to,
    parse,
    parse_expression,
    walk_scope,
)
from titan_solver.tables.names import to_table_identifier

ROWS_VARIABLE = "__rows__"  # The guest's global for a single table, or a dict of tables by name.


def bind_tables(body: list[ast.stmt], table_names: Collection[str]) -> list[ast.stmt]:
    """Return `body` with its table variables and parameters bound to the question's tables."""
    if len(table_names) > 1:
        sources = {name: f"{ROWS_VARIABLE}[{name!r}]" for name in table_names}
    else:
        sources = {"rows": ROWS_VARIABLE}
    functions = collect_functions(body)
    function = functions.get(ENTRY_FUNCTION)
    if function is None and len(functions) == 1:
        (function,) = functions.values()
    if function is not None:
        for name, source in _match_table_parameters(function, sources, table_names).items():
            _bind_parameter(body, function, name, source)
    assignments = "\n".join(f"{name} = {source}" for name, source in sources.items())
    return [*parse(assignments).body, *body]


def _match_table_parameters(
    function: ast.FunctionDef, sources: dict[str, str], table_names: Collection[str]
) -> dict[str, str]:
    """Return the source expression for each parameter of `function` that takes a table."""
    defaults = bind_arguments(function, None)
    matches = {
        name: sources[to_table_identifier(name)]
        for name in defaults
        if to_table_identifier(name) in sources
    }
    if not matches and defaults and len(table_names) == 1 and function.name == ENTRY_FUNCTION:
        first_name = next(iter(defaults))
        if defaults[first_name] is None or first_name in table_names:
            return {first_name: ROWS_VARIABLE}
    return matches


def _bind_parameter(
    body: list[ast.stmt], function: ast.FunctionDef, name: str, source: str
) -> None:
    """Make `source` the value of the parameter `name`, by default and in each call in `body`."""
    _set_default(function, name, source)
    index = list(bind_arguments(function, None)).index(name)
    for call in [node for node in walk_scope(body) if is_call_to(node, function.name)]:
        if index < len(call.args):
            call.args[index] = parse_expression(source)
        call.keywords = [keyword for keyword in call.keywords if keyword.arg != name]


def add_null_row_filter(program: str, keys_by_table: dict[str | None, list[str]]) -> str:
    """Return `program` restricted to rows with no null in the columns of `keys_by_table`.

    The table name is None if the question has a single table.
    """
    lines = []
    for name, keys in keys_by_table.items():
        rows = ROWS_VARIABLE if name is None else f"{ROWS_VARIABLE}[{name!r}]"
        condition = " and ".join(f"row[{key!r}] is not None" for key in keys)
        lines.append(f"{rows} = [row for row in {rows} if {condition}]")
    return "\n".join([*lines, program])


def _set_default(function: ast.FunctionDef, name: str, source: str) -> None:
    signature = function.args
    names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    if name not in names:
        index = [parameter.arg for parameter in signature.kwonlyargs].index(name)
        signature.kw_defaults[index] = parse_expression(source)
        return
    offset_from_end = len(names) - names.index(name)
    # Python requires a default for every later parameter. The call supplies their values.
    signature.defaults[:0] = [
        ast.Constant(None) for _ in range(offset_from_end - len(signature.defaults))
    ]
    signature.defaults[-offset_from_end] = parse_expression(source)
