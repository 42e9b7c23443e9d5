"""Instrument a program so that the sandbox records its subtractions' and divisions' outcomes."""

import ast
import functools
from dataclasses import dataclass

from titan_solver.script.syntax import (
    build_call,
    collect_used_names,
    is_call_to,
    parse_expression,
    transform_program,
)

MAX_INSTRUMENTED_OPERATIONS = 1000
_SIGN_OUTCOMES = ("is negative", "is zero", "is positive")
_DIVISION_OUTCOMES = ("comes out even", "leaves a remainder", "")
_INTEGER_DIVISION_OPERATORS = {ast.FloorDiv: "//", ast.Mod: "%"}


@dataclass(frozen=True)
class InstrumentedProgram:
    """A program that records an outcome mask, with a label such as "a - b is negative" per bit."""

    program: str
    outcome_labels: list[str]

    def decode_outcomes(self, outcome_mask: int) -> frozenset[str]:
        """Return the labels of the bits that are set in `outcome_mask`."""
        return frozenset(
            label for bit, label in enumerate(self.outcome_labels) if outcome_mask >> bit & 1
        )


@functools.lru_cache(maxsize=256)
def instrument_program(program: str) -> InstrumentedProgram:
    instrumenter = _Instrumenter()
    return InstrumentedProgram(
        transform_program(program, lambda tree: instrumenter), instrumenter.outcome_labels
    )


class _Instrumenter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.outcome_labels: list[str] = []

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        source = ast.unparse(node)
        is_constant = not collect_used_names([node])
        self.generic_visit(node)
        if is_constant or len(self.outcome_labels) > 3 * MAX_INSTRUMENTED_OPERATIONS:
            return node
        match node:
            case ast.BinOp(ast.Name(), ast.Div(), ast.Constant(100)):
                return node  # Converts a percentage to a fraction.
            case ast.BinOp(op=ast.Sub()):
                return build_call("__sign__", node, self._allocate_bits(source, _SIGN_OUTCOMES))
            case ast.BinOp(op=ast.Div()):
                return build_call(
                    "__whole__", node, self._allocate_bits(source, _DIVISION_OUTCOMES)
                )
            case ast.BinOp(left, operator, right) if type(operator) in _INTEGER_DIVISION_OPERATORS:
                if not isinstance(left, ast.Constant) or not isinstance(left.value, str):
                    return self._build_division_call(
                        _INTEGER_DIVISION_OPERATORS[type(operator)], left, right, source
                    )
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        # The rewrite evaluates the target twice, so skip a target that contains a call. `-=`
        # mutates a set in place, so it is kept, and only its result is recorded.
        if any(isinstance(child, ast.Call) for child in ast.walk(node.target)):
            return self.generic_visit(node)
        if isinstance(node.op, ast.Div | ast.FloorDiv | ast.Mod):
            return ast.Assign(
                [node.target], self.visit(ast.BinOp(_build_target_load(node), node.op, node.value))
            )
        source = ast.unparse(node)
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):
            record_sign = ast.Expr(
                build_call(
                    "__sign__",
                    _build_target_load(node),
                    self._allocate_bits(source, _SIGN_OUTCOMES),
                )
            )
            return ast.If(ast.Constant(True), [node, record_sign], [])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        source = ast.unparse(node) if is_call_to(node, "divmod") and len(node.args) == 2 else ""
        self.generic_visit(node)
        return (
            self._build_division_call("divmod", node.args[0], node.args[1], source)
            if source
            else node
        )

    def _build_division_call(
        self, operator: str, left: ast.expr, right: ast.expr, source: str
    ) -> ast.expr:
        bit = self._allocate_bits(source, _DIVISION_OUTCOMES)
        return build_call("__divided__", ast.Constant(operator), left, right, bit)

    def _allocate_bits(self, source: str, outcomes: tuple[str, ...]) -> ast.expr:
        """Allocate a mask bit for each of the three `outcomes`, and return the lowest one."""
        # Identical source at another location is a separate outcome, so its label must differ.
        repeat_count = sum(label.startswith(f"`{source}`") for label in self.outcome_labels) // 3
        bit = 1 << len(self.outcome_labels)
        self.outcome_labels += [
            f"`{source}`{' again' * repeat_count} {outcome}" for outcome in outcomes
        ]
        return ast.Constant(bit)


def _build_target_load(node: ast.AugAssign) -> ast.expr:
    return parse_expression(ast.unparse(node.target))
