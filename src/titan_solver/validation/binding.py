"""Find where a program uses each literal of its question, and turn those uses into variables."""

import ast
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, cast

from titan_solver.execution.executor import get_literal_variable
from titan_solver.question.literals import QuestionLiteral
from titan_solver.script.inputs import find_program_inputs
from titan_solver.script.syntax import parse, parse_expression
from titan_solver.validation.literal_forms import list_literal_forms

_Key = tuple[str, Any]


@dataclass
class Binding:
    """The uses of the question's literals in a program, keyed by literal index.

    Attributes:
        program: The program with a variable in place of each use.
        uses: The number of constants that could stand for each literal.
        inputs: The name of the script input that holds each literal.
        shared: The literals that cannot be told apart, because one constant fits several.
        constants: The constants that stand for no literal.
        invented: Those of `constants` that are in script inputs.
        invented_input_names: The input name for each of `invented`.
    """

    program: str = ""
    uses: Counter[int] = field(default_factory=Counter)
    inputs: dict[int, str] = field(default_factory=dict)
    shared: set[int] = field(default_factory=set)
    constants: list[Any] = field(default_factory=list)
    invented: list[Any] = field(default_factory=list)
    invented_input_names: list[str] = field(default_factory=list)


def bind_literals(
    program: str,
    literals: Sequence[QuestionLiteral],
    variable_indexes: Collection[int] | None = None,
) -> Binding:
    """Return the uses of `literals`. If given, only `variable_indexes` become variables."""
    tree = parse(program)
    binder = _Binder(tree, literals, variable_indexes)
    binder.binding.program = ast.unparse(binder.visit(tree))
    return binder.binding


class _Binder(ast.NodeTransformer):
    def __init__(
        self,
        tree: ast.Module,
        literals: Sequence[QuestionLiteral],
        variable_indexes: Collection[int] | None,
    ):
        self.binding = Binding()
        self._givens = literals
        self._variable_indexes = variable_indexes
        self._input_names = {
            inner: name
            for name, node in find_program_inputs(tree).items()
            for inner in ast.walk(node)
        }
        self._templates_by_key: dict[_Key, dict[int, str]] = {}
        for index, question_literal in enumerate(literals):
            for template, constant in list_literal_forms(
                question_literal.type, question_literal.value, question_literal.is_percent
            ).items():
                self._templates_by_key.setdefault(_compute_key(constant), {}).setdefault(
                    index, template
                )

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Expr(ast.Constant()):
                return node  # A docstring.
            case ast.JoinedStr(parts):
                self.binding.constants += [
                    part.value for part in parts if isinstance(part, ast.Constant)
                ]
                for part in parts:
                    if isinstance(part, ast.FormattedValue):
                        part.value = self.visit(part.value)
                return node
            case ast.Constant(bool(boolean)) if node in self._input_names:
                return self._replace_constant(node, _compute_key(boolean)) or node
            case ast.MatchValue(value):
                self.binding.constants.append(_evaluate_constant(value))
                return node
            case ast.Call(function, [_, _, _] as parts, []) if ast.unparse(function).endswith(
                ("date", "datetime")
            ):
                if replacement := self._replace_constant(
                    node, ("day", tuple(map(_evaluate_constant, parts)))
                ):
                    node.args = [ast.Starred(replacement, ast.Load())]
                    return node
        constant = _evaluate_constant(node)
        if constant is None:
            return self.generic_visit(node)
        if replacement := self._replace_constant(node, _compute_key(constant)):
            is_tuple = isinstance(node, ast.Tuple) and replacement is not node
            return (
                ast.Call(ast.Name("tuple", ast.Load()), [replacement], [])
                if is_tuple
                else replacement
            )
        if isinstance(constant, list) or isinstance(node, ast.UnaryOp):  # "Lost 8" may be -8.
            return self.generic_visit(node)
        self.binding.constants.append(constant)
        if node in self._input_names:
            self.binding.invented.append(constant)
            self.binding.invented_input_names.append(self._input_names[node])
        return node

    def _replace_constant(self, node: ast.AST, key: _Key) -> ast.expr | None:
        templates = self._templates_by_key.get(key)
        if not templates:
            return None
        name = self._input_names.get(node)
        indexes = [
            candidate for candidate in templates if self._givens[candidate].parameter_name == name
        ] or list(templates)
        self.binding.uses.update(indexes)
        if len(indexes) > 1:
            self.binding.shared.update(indexes)
        index = indexes[0]
        if name:
            self.binding.inputs[index] = name
        if self._variable_indexes is not None and index not in self._variable_indexes:
            return parse_expression(repr(key[1])) if key[0] == "day" else cast(ast.expr, node)
        return parse_expression(templates[index].replace("@", get_literal_variable(index)))


def _evaluate_constant(node: ast.AST) -> Any:
    """Return the value of a number, a string or a list of those, and None for other nodes."""
    match node:
        case ast.Constant(int() | float() | str() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
        case ast.List(parts, ast.Load()) | ast.Tuple(parts, ast.Load()):
            items = [_evaluate_constant(part) for part in parts]
            return None if None in items else items
    return None


def _compute_key(constant: Any) -> _Key:
    match constant:
        case bool():
            return "truth", constant
        case tuple():
            return "day", constant
        case list():
            return "list", tuple(map(_compute_key, constant))
        case Decimal():
            return "number", float(constant)
    return "text" if isinstance(constant, str) else "number", constant
