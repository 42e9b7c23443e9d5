"""Rewrite a program so that its decimals and divisions use the sandbox's exact numbers."""

import ast
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.script.syntax import (
    MAX_FLOAT_LITERAL_LENGTH,
    build_call,
    collect_bound_names,
    collect_used_names,
    is_call_to,
    transform_program,
)
from titan_solver.values.formatted_number import FormattedNumber

# A program's first line tells the sandbox how to treat its numbers.
FLOAT_FALLBACK_HEADER = "# On exact numbers, unless they prove too slow.\n"
FLOAT_MODE_HEADER = "# On ordinary floats.\n"
_STRING_CONVERSION = re.compile(r"""\b(?:str|repr|format)\b|\bf['"]|['"]-?\d+\.\d""")
_OPERATOR_HELPERS = {ast.Div: "__divide__", ast.Pow: "__power__"}


def enable_exact_arithmetic(program: str) -> str:
    """Return `program` with decimal literals, `/`, `**` and `float` routed to exact helpers."""
    return transform_program(program, _ExactArithmeticTransformer)


def restore_long_decimals(program: str, digits: Iterable[str]) -> str:
    """Restore the literals of `program` that parsing cut to 17 digits, from the full `digits`."""
    digits_by_value = {float(text): text for text in digits}

    class LongDecimalRestorer(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            if type(node.value) is float and node.value in digits_by_value:
                return build_call("__exact__", ast.Constant(digits_by_value[node.value]))
            return node

    return (
        transform_program(program, lambda tree: LongDecimalRestorer())
        if digits_by_value
        else program
    )


def disable_exact_arithmetic(program: str) -> str:
    """Undo `enable_exact_arithmetic`, which version 1 of the script store applied on saving."""
    return transform_program(program, lambda tree: _PlainArithmeticTransformer())


def may_treat_numbers_as_strings(program: str) -> bool:
    """Return whether `program` may convert a number to a string, where 3.10 and 3.1 differ."""
    return bool(_STRING_CONVERSION.search(program))


def format_exact_literal(value: Any) -> str:
    """Return source code that evaluates to `value` as the sandbox would receive it."""
    if isinstance(value, list):
        return f"[{', '.join(map(format_exact_literal, value))}]"
    is_decimal = isinstance(value, float | Decimal | FormattedNumber)
    return f"__given__({to_plain_text(value)!r})" if is_decimal else repr(value)


class _ExactArithmeticTransformer(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        bound_names = collect_bound_names(ast.walk(tree))
        replacements = {"float": "__exact__"}
        if "__rows__" in collect_used_names([tree]):
            replacements["sum"] = "__total__"
        self._replacements = {
            name: helper for name, helper in replacements.items() if name not in bound_names
        }

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if type(node.value) is not float or not math.isfinite(node.value):
            return node
        return build_call("__exact__", ast.Constant(repr(node.value)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        helper = _OPERATOR_HELPERS.get(type(node.op))
        return build_call(helper, node.left, node.right) if helper else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        # The rewrite evaluates the target twice, so skip a target that contains a call.
        is_simple_target = not any(isinstance(child, ast.Call) for child in ast.walk(node.target))
        if is_simple_target and (helper := _OPERATOR_HELPERS.get(type(node.op))):
            return ast.Assign([node.target], build_call(helper, node.target, node.value))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = self._replace_builtin(node.func)
        if isinstance(node.func, ast.Name) and node.func.id == "map" and node.args:
            node.args[0] = self._replace_builtin(node.args[0])
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.MatchValue:
        return node  # A pattern must stay a literal.

    def _replace_builtin(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name) and node.id in self._replacements:
            return ast.Name(self._replacements[node.id], ast.Load())
        return node


class _PlainArithmeticTransformer(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("__exact__"), [ast.Constant(str(digits))]):
                is_short = len(digits) <= MAX_FLOAT_LITERAL_LENGTH and digits[-1:].isdigit()
                return ast.Constant(float(digits)) if is_short else node
        self.generic_visit(node)
        for operator, helper in _OPERATOR_HELPERS.items():
            if is_call_to(node, helper):
                return ast.BinOp(node.args[0], operator(), node.args[1])
        return node

    def visit_Name(self, node: ast.Name) -> ast.Name:
        return ast.Name({"__exact__": "float", "__total__": "sum"}.get(node.id, node.id), node.ctx)
