"""Wrap a query in a Python program, so that it is validated, stored and reused like a script.

The program evaluates to a dict of the query's text and its parameters. As in a script, its inputs
are the question's literals.
"""

import ast
import re
from collections.abc import Mapping
from typing import Any

from titan_solver.script.syntax import parse

QUERY_KEY = "__query__"
_QUERY_START = re.compile(
    r"(?is)\s*(?:--[^\n]*\s+)*\(?(?:select\s|with\s+(?:recursive\s+)?\S+[^\n]*?\sas\s*\()"
)
_CODE_BLOCK = re.compile(r"(?ims)```[ \t]*(sql\w*|duckdb|postgres\w*|)[ \t]*\r?\n(.*?)(?:```|\Z)")


def is_query(program: str | None) -> bool:
    """Return whether `program` was created by `build_query_program`."""
    return f"return {{{QUERY_KEY!r}: " in (program or "")


def is_sql(script: str | None) -> bool:
    """Return whether the text `script` is SQL rather than Python."""
    return bool(_QUERY_START.match(script or ""))


def build_query_program(sql: str, inputs: Mapping[str, Any], constants: Mapping[str, Any]) -> str:
    """Return the program for `sql`, which has a `$name` for each of `inputs` and `constants`."""
    parameters = ", ".join(f"{name}={value!r}" for name, value in inputs.items())
    items = [
        f"{QUERY_KEY!r}: {sql!r}",
        *(f"{name!r}: {name}" for name in inputs),
        *(f"{name!r}: {value!r}" for name, value in constants.items()),
    ]
    return f"def solution({parameters}):\n    return {{{', '.join(items)}}}\nsolution()"


def parse_query_program(program: str) -> tuple[str, dict[str, Any]]:
    """Return the SQL and the constants of a `program` from `build_query_program`."""
    (dict_node,) = (node for node in ast.walk(parse(program)) if isinstance(node, ast.Dict))
    pairs = zip(dict_node.keys, dict_node.values, strict=True)
    constants = {
        str(key.value): value.value
        for key, value in pairs
        if isinstance(key, ast.Constant) and isinstance(value, ast.Constant)
    }
    return str(constants.pop(QUERY_KEY)), constants


def find_query(reply: str) -> str | None:
    """Return the last SQL code block of `reply`, or `reply` itself if it is SQL, or else None."""
    queries = [code for language, code in _CODE_BLOCK.findall(reply) if language or is_sql(code)]
    if queries:
        return str(queries[-1]).strip()
    return reply.strip() if is_sql(reply) else None
