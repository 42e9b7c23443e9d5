"""Find and replace a script's inputs: its arguments, and the literals that it assigns once."""

import ast
import datetime
import operator
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import NoAnswerError
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    collect_functions,
    collect_used_names,
    match_assignment,
    parse,
    walk_scope,
)
from titan_solver.values.types import coerce_answer

_CONSTRUCTORS = {"Decimal", "Fraction", "date", "datetime", "decimal", "fractions", "__exact__"}
_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def bind_arguments(function: ast.FunctionDef, call: ast.Call | None) -> dict[str, ast.expr | None]:
    """Map each parameter of `function` to its argument in `call`, else its default, else None."""
    signature = function.args
    names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    values: dict[str, ast.expr | None] = dict.fromkeys(names)
    values.update(zip(reversed(names), reversed(signature.defaults), strict=False))
    values.update(
        zip(
            (parameter.arg for parameter in signature.kwonlyargs),
            signature.kw_defaults,
            strict=True,
        )
    )
    if call:
        values.update(zip(names, call.args, strict=False))
        values.update((keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg)
    return values


def resolve_variables(
    values: dict[str, ast.expr | None], module: list[ast.stmt]
) -> dict[str, ast.expr]:
    """Return the non-null `values`, with each variable of `module` replaced by its value."""
    variables = dict(assignment for node in module if (assignment := match_assignment(node)))
    return {
        name: variables.get(value.id, value) if isinstance(value, ast.Name) else value
        for name, value in values.items()
        if value
    }


def find_input_nodes(
    module: list[ast.stmt],
    function: ast.FunctionDef | None,
    call: ast.Call | None,
    known_names: Collection[str] = (),
) -> dict[str, ast.expr]:
    """Return the syntax node of each input of `module`, by name.

    `known_names` are the names that an input may use and still count as a literal.
    """
    values = _find_single_assignments(module)
    if function:
        arguments = bind_arguments(function, call)
        passed_names = {value.id for value in arguments.values() if isinstance(value, ast.Name)}
        values = {name: value for name, value in values.items() if name not in passed_names}
        values |= resolve_variables(arguments, module) | _find_single_assignments(function.body)
    return {
        name: value for name, value in values.items() if _is_literal_expression(value, known_names)
    }


def find_program_inputs(
    program: ast.Module, known_names: Collection[str] = ()
) -> dict[str, ast.expr]:
    """Return the syntax node of each input of the normalized `program`, by name."""
    return find_input_nodes(program.body, *find_single_call(program.body), known_names)


def evaluate_inputs(nodes: dict[str, ast.expr]) -> dict[str, Any]:
    """Return the value of each of `nodes`, omitting those that cannot be evaluated statically."""
    inputs: dict[str, Any] = {}
    for name, node in nodes.items():
        with suppress(ArithmeticError, NoAnswerError, TypeError, ValueError):
            inputs[name] = _evaluate_input(node)
    return inputs


def _evaluate_input(node: ast.expr) -> Any:
    """Evaluate `node`, which may use only literals, constructors and `+`, `-`, `*` and `/`."""
    match node:
        case ast.Call(function, [_, _, _] as parts) if "date" in ast.unparse(function):
            return datetime.date(*map(_evaluate_input, parts))
        case ast.Call(_, [argument]):
            return _evaluate_input(argument)
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate_input(operand)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATIONS:
            operands = (Fraction(repr(_evaluate_input(side))) for side in (left, right))
            return coerce_answer(float(_OPERATIONS[type(operation)](*operands)))
        case ast.List(items):
            return [_evaluate_input(item) for item in items]
    return ast.literal_eval(node)


def find_single_call(body: list[ast.stmt]) -> tuple[ast.FunctionDef | None, ast.Call | None]:
    """Return the function and the call if `body` makes exactly one call to its own functions."""
    functions = collect_functions(body)
    calls = [
        (functions[node.func.id], node)
        for node in walk_scope(body)
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id in functions
    ]
    return calls[0] if len(calls) == 1 else (None, None)


def _is_literal_expression(value: ast.expr, known_names: Collection[str]) -> bool:
    """Return whether `value` uses no variables, like `15 / 100` or `date(2024, 3, 1)`."""
    return collect_used_names([value]) <= _CONSTRUCTORS.union(known_names)


def _find_single_assignments(body: list[ast.stmt]) -> dict[str, ast.expr]:
    """Return the variables that `body` assigns once. A reassigned variable is not an input."""
    stores = [
        node.id
        for statement in body
        if not isinstance(statement, ast.FunctionDef)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    assigned_once = {name for name, count in Counter(stores).items() if count == 1}
    assignments = (assignment for statement in body if (assignment := match_assignment(statement)))
    return {
        name: value for name, value in assignments if name in assigned_once and not _is_empty(value)
    }


def _is_empty(value: ast.expr) -> bool:
    match value:
        case ast.List([]) | ast.Dict([]):
            return True
    return False


class InputSpans:
    """The source ranges of a script's inputs, for replacing them without reformatting the code."""

    def __init__(self, code: str) -> None:
        tree = parse(code)
        function, call = find_single_call(tree.body)
        self.nodes = find_input_nodes(
            tree.body, function or collect_functions(tree.body).get(ENTRY_FUNCTION), call
        )
        self._code = code.encode(errors="surrogatepass")  # `col_offset` counts UTF-8 bytes.
        line_offsets = [0, *accumulate(map(len, self._code.splitlines(keepends=True)))]
        self._spans = {
            name: (
                line_offsets[node.lineno - 1] + node.col_offset,
                line_offsets[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0),
            )
            for name, node in self.nodes.items()
        }

    def substitute_sources(self, sources: dict[str, str]) -> str:
        """Return the code with each input that `sources` names replaced by that source text."""
        code = self._code
        replacements = {
            self._spans[name]: text for name, text in sources.items() if name in self._spans
        }
        for (start, end), text in sorted(replacements.items(), reverse=True):
            code = code[:start] + text.encode(errors="surrogatepass") + code[end:]
        return code.decode(errors="surrogatepass")


def replace_inputs(code: str, values: dict[str, Any]) -> str:
    """Return `code` with each input that `values` names set to its new value."""
    spans = InputSpans(code)
    sources = {
        name: _format_input(value, spans.nodes[name])
        for name, value in values.items()
        if name in spans.nodes
    }
    return spans.substitute_sources(sources)


def _format_input(value: Any, original: ast.expr) -> str:
    """Return source code for `value` in the same form as the `original` input."""
    if isinstance(original, ast.Call):
        parts = (
            value.timetuple()[:3] if isinstance(value, datetime.date) else [to_plain_text(value)]
        )
        return f"{ast.unparse(original.func)}({', '.join(map(repr, parts))})"
    if isinstance(original, ast.List) and isinstance(value, list) and original.elts:
        are_all_calls = all(isinstance(item, ast.Call) for item in original.elts)
        item_sources = (
            _format_input(item, original.elts[0]) if are_all_calls else _format_literal(item)
            for item in value
        )
        return f"[{', '.join(item_sources)}]"
    return _format_literal(value)


def _format_literal(value: Any) -> str:
    if isinstance(value, Fraction):
        return f"{value.numerator} / {value.denominator}"
    return to_plain_text(value) if isinstance(value, Decimal) else repr(value)


def find_quoted_number_inputs(program: str) -> set[str]:
    """Return the names of numeric inputs that are written as strings, like `Decimal("1.15")`."""
    return {
        name
        for name, node in InputSpans(program).nodes.items()
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("Decimal", "Fraction"))
    }
