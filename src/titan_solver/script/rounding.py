"""Find where a program rounds, and make it round ties away from zero."""

import ast
import functools
import re

from titan_solver.script.syntax import (
    build_call,
    collect_bound_names,
    is_call_to,
    parse,
    transform_program,
)

_FORMAT_PRECISION = re.compile(r"\.(\d{1,2})f")
_SQL_ROUND_PRECISION = re.compile(r", (\d{1,2})\)")
_DECIMAL_METHODS = ("quantize", "to_integral", "to_integral_value")


def apply_half_up_rounding(program: str) -> str:
    """Return `program` with `round`, number formats and `Decimal` rounding ties away from zero."""
    return transform_program(program, _HalfUpTransformer)


@functools.lru_cache(maxsize=256)
def find_rounding_precisions(program: str) -> frozenset[int]:
    """Return each number of decimal places to which `program` rounds or formats a value."""
    precisions = set()
    for node in ast.walk(parse(program)):
        match node:
            case ast.Call(ast.Name("round"), [_, ast.Constant(int(precision))]):
                precisions.add(precision)
            case ast.Constant(str(text)):
                precisions.update(map(int, _FORMAT_PRECISION.findall(text)))
                if "ROUND(" in text:
                    precisions.update(map(int, _SQL_ROUND_PRECISION.findall(text)))
    return frozenset(precision for precision in precisions if 0 < precision < 100)


class _HalfUpTransformer(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self._bound_names = collect_bound_names(ast.walk(tree))
        self._sets_rounding_mode = any(
            isinstance(node, ast.Attribute) and node.attr == "rounding" for node in ast.walk(tree)
        )

    def visit_Name(self, node: ast.Name) -> ast.Name:
        is_builtin = node.id == "round" and node.id not in self._bound_names
        return ast.Name("__round__", ast.Load()) if is_builtin else node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.FormattedValue:
        self.generic_visit(node)
        if node.format_spec:
            node.value = _wrap_for_format(node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.BinOp:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Constant(str()), ast.Mod()):
                node.right = build_call("__shown_each__", node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        if method == "format" or (is_call_to(node, "format") and "format" not in self._bound_names):
            node.args = [_wrap_for_format(argument) for argument in node.args]
            for keyword in node.keywords:
                keyword.value = _wrap_for_format(keyword.value)
        required_count = 1 if method == "quantize" else 0
        uses_default_mode = not node.keywords and len(node.args) == required_count
        if method in _DECIMAL_METHODS and uses_default_mode and not self._sets_rounding_mode:
            node.keywords = [ast.keyword("rounding", ast.Constant("ROUND_HALF_UP"))]
        return node


def _wrap_for_format(value: ast.expr) -> ast.expr:
    if isinstance(value, ast.Starred):
        return ast.Starred(
            build_call("__shown_each__", build_call("tuple", value.value)), ast.Load()
        )
    return build_call("__shown__", value)
