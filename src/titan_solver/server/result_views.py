"""Results formatted for the web page. Values are strings, since JavaScript rounds big numbers."""

import ast
import secrets
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.engine.input_parsing import format_input
from titan_solver.recipes.recipe import METHOD as RECIPE
from titan_solver.result import Result
from titan_solver.server.lru_cache import LruCache
from titan_solver.server.responses import RequestError
from titan_solver.tables.cells import format_cell
from titan_solver.values.tabular import to_table
from titan_solver.values.types import is_number

MAX_GRID_ROWS = 2000
MAX_INLINE_LIST_LENGTH = 60
MAX_CACHED_ANSWERS = 2000
MAX_CACHED_CHARACTERS = 2**24


class ResultViews:
    """Builds views of results, and caches recent answer values for downloads and charts."""

    def __init__(self) -> None:
        self._answers = LruCache[Any](MAX_CACHED_ANSWERS, MAX_CACHED_CHARACTERS)

    def build_view(self, result: Result[Any], has_new_inputs: bool = False) -> dict[str, Any]:
        """Return `result` with its display strings and the id of its cached answer."""
        script = result.script
        if script and (has_new_inputs or (result.reused and result.method != RECIPE)):
            script = _strip_comments(script)
        answer_text = None
        answer_id = None
        candidate_tables = []
        if result.error:
            candidate_tables = [_to_grid(candidate.value) for candidate in result.candidates]
        else:
            answer_text = to_plain_text(result.answer)
            answer_id = secrets.token_hex(16)
            self._answers.add(answer_id, result.answer, len(answer_text))
        text = {
            "answer": answer_text,
            "table": _to_grid(result.answer),
            "script": script,
            "inputs": format_inputs(result.inputs),
            "candidates": [to_plain_text(candidate.value) for candidate in result.candidates],
            "candidate_tables": candidate_tables,
        }
        return {"result": result.as_dict(), "text": text, "answer_id": answer_id}

    def get_answer(self, answer_id: str) -> Any:
        answer = self._answers.get(answer_id)
        if answer is None:
            raise RequestError(404, "This answer is no longer on the server; ask again.", "id")
        return answer


def format_inputs(inputs: dict[str, Any]) -> dict[str, str]:
    return {name: format_input(value) for name, value in inputs.items()}


def _strip_comments(script: str) -> str:
    """Return `script` without comments and docstrings, which can quote its original inputs."""
    try:
        tree = ast.parse(script)
    except RecursionError, SyntaxError, ValueError:
        return script  # A SQL query
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for function in filter(ast.get_docstring, functions):
        function.body = function.body[1:] or function.body
    return ast.unparse(tree)


def _to_grid(value: Any) -> dict[str, Any] | None:
    """Return `value` as the page's grid data, or None if it is displayed inline."""
    if not value or not isinstance(value, list | dict) or _is_short_list(value):
        return None
    table = to_table(value)
    rows = [[row[key] for key in table[0]] for row in table[:MAX_GRID_ROWS]]
    return {
        "columns": list(map(to_plain_text, table[0])),
        "numeric": [all(map(_is_number_or_null, cells)) for cells in zip(*rows, strict=True)],
        "rows": [list(map(format_cell, row)) for row in rows],
        "count": len(table),
    }


def _is_short_list(value: Any) -> bool:
    is_flat = isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)
    return is_flat and len(to_plain_text(value)) <= MAX_INLINE_LIST_LENGTH


def _is_number_or_null(cell: Any) -> bool:
    return cell is None or (is_number(cell) and not isinstance(cell, bool))
