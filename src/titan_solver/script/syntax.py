"""Helpers that parse, query and transform Python syntax trees."""

import ast
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeGuard

ENTRY_FUNCTION = "solution"
MAX_FLOAT_LITERAL_LENGTH = 16
# Warning filters belong to the whole process, so only one thread may swap them at a time.
_parse_lock = threading.RLock()
_SCOPE_TYPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


@dataclass(frozen=True)
class QuestionValues:
    """A question's text and literals.

    `digits` has the source text of each number. `single_value` is set if the question's only
    literal is a string or a list.
    """

    text: str = ""
    digits: frozenset[str] = frozenset()
    single_value: Any = None

    @cached_property
    def numbers(self) -> set[float]:
        return set(map(float, self.digits))

    @cached_property
    def long_digits(self) -> frozenset[str]:
        """The decimals in `digits` that are too long for a float."""
        return frozenset(
            text for text in self.digits if "." in text and len(text) > MAX_FLOAT_LITERAL_LENGTH
        )


def parse(code: str) -> ast.Module:
    """Parse `code` without warnings. Raise `SyntaxError` for every failure."""
    with _parse_lock, warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(code)
        except (MemoryError, RecursionError, ValueError) as error:
            raise SyntaxError("it can't be parsed") from error


def parse_expression(code: str) -> ast.expr:
    with _parse_lock:
        return ast.parse(code, mode="eval").body


def build_call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def transform_program(
    program: str, make_transformer: Callable[[ast.Module], ast.NodeTransformer]
) -> str:
    """Return `program` as rewritten by `make_transformer(tree)`, or unchanged if it is too deep."""
    tree = parse(program)
    try:
        return ast.unparse(ast.fix_missing_locations(make_transformer(tree).visit(tree)))
    except RecursionError:
        return program


def collect_constants(tree: ast.AST) -> list[Any]:
    """Return the literals in `tree`, except docstrings and other bare constants."""
    expression_statements = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    return [
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node not in expression_statements
    ]


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield `nodes` and their descendants, without entering nested functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, _SCOPE_TYPES):
            yield from walk_scope(ast.iter_child_nodes(node))


def is_call_to(node: ast.AST, name: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def collect_functions(body: list[ast.stmt]) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def has_return_value(body: list[ast.stmt]) -> bool:
    """Return whether the scope of `body` has a `return` statement with a value."""
    return any(isinstance(node, ast.Return) and node.value for node in walk_scope(body))


def collect_used_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the names that `nodes` or their descendants read or delete."""
    descendants = (child for node in nodes for child in ast.walk(node))
    return {
        child.id
        for child in descendants
        if isinstance(child, ast.Name) and not isinstance(child.ctx, ast.Store)
    }


def collect_bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the names that `nodes` bind directly. Pass a tree walk to include descendants."""
    names = set()
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
    return names


def match_assignment(node: ast.AST) -> tuple[str, ast.expr] | None:
    """Return the name and value if `node` is a simple `name = value`, else None."""
    match node:
        case ast.Assign([ast.Name(name)], value):
            return name, value
        case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return name, value
    return None


def count_question_literals(nodes: Iterable[ast.AST], question: QuestionValues) -> int:
    """Return how many distinct numbers and strings of `question` occur as literals in `nodes`."""
    literals = {
        child.value for node in nodes for child in ast.walk(node) if isinstance(child, ast.Constant)
    }
    return sum(
        literal in question.numbers
        or (isinstance(literal, str) and literal != "" and literal in question.text)
        for literal in literals
    )
