"""Normalize the parameter defaults of a script's entry function."""

import ast
import datetime
from collections.abc import Mapping
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.script.inputs import bind_arguments
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    collect_bound_names,
    collect_functions,
    collect_used_names,
    parse,
    walk_scope,
)


def normalize_defaults(code: str, named_values: Mapping[str, Any]) -> str:
    """Return `code` with missing defaults filled in from `named_values`.

    A default that refers to an earlier parameter moves into the function body. The rest of `code`
    is preserved. `named_values` are values that the prompt referred to by name.
    """
    tree = parse(code)
    function = collect_functions(tree.body).get(ENTRY_FUNCTION)
    if function is None or function.args.vararg or function.args.kwarg:
        return code
    defaults = bind_arguments(function, None)
    module_names = collect_bound_names(walk_scope(tree.body))
    filled_defaults = _match_named_values(defaults, named_values)
    dependent_defaults: dict[str, ast.expr] = {}
    for index, (name, value) in enumerate(defaults.items()):
        earlier_parameters = set(list(defaults)[:index]) - module_names - {"date", "time"}
        if value and collect_used_names([value]) & earlier_parameters:  # Such as `b=a - 4`.
            dependent_defaults[name] = value
    if not filled_defaults and not dependent_defaults:
        return code
    sources = {name: ast.unparse(value) for name, value in defaults.items() if value}
    sources |= {name: _format_default(value) for name, value in filled_defaults.items()}
    parameter_names = sorted(
        (name for name in defaults if name not in dependent_defaults), key=sources.__contains__
    )
    signature = ", ".join(
        f"{name}={sources[name]}" if name in sources else name for name in parameter_names
    )
    lines = code.split("\n")
    first_statement = function.body[0]
    if first_statement.lineno == function.lineno:
        return normalize_defaults(ast.unparse(tree), named_values)
    indent = lines[first_statement.lineno - 1][: first_statement.col_offset]
    lines_before_body = lines[function.lineno : first_statement.lineno - 1]
    lines[function.lineno - 1 : first_statement.lineno - 1] = [
        f"def {ENTRY_FUNCTION}({signature}):",
        *(f"{indent}{name} = {sources[name]}" for name in dependent_defaults),
        *(line for line in lines_before_body if line.lstrip().startswith("#")),
    ]
    has_date = any(isinstance(value, datetime.date) for value in filled_defaults.values())
    if has_date and "date" not in module_names:
        lines[:0] = ["from datetime import date", ""]
    return "\n".join(lines)


def _match_named_values(
    defaults: dict[str, ast.expr | None], named_values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a value from `named_values` for each parameter that has no default.

    Values are matched by name. The remaining ones are matched by position, if the counts are equal.
    """
    without_default = [name for name, value in defaults.items() if value is None and name != "rows"]
    unmatched_names = [name for name in without_default if name not in named_values]
    unmatched_values = [value for name, value in named_values.items() if name not in defaults]
    by_position = (
        dict(zip(unmatched_names, unmatched_values, strict=True))
        if len(unmatched_names) == len(unmatched_values)
        else {}
    )
    return {
        name: named_values[name] for name in without_default if name in named_values
    } | by_position


def _format_default(value: Any) -> str:
    if isinstance(value, datetime.date):
        return f"date({value.year}, {value.month}, {value.day})"
    return repr(value) if isinstance(value, str | list | bool) else to_plain_text(value)
