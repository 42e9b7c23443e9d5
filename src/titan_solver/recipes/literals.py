"""Parse and format the literal values of a recipe file, without executing any code."""

import ast
import datetime
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from titan_solver._support.jsonio import to_plain_text

LINE_WIDTH = 100
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "date": datetime.date,
    "datetime": datetime.datetime,
    "time": datetime.time,
    "timedelta": datetime.timedelta,
    "Decimal": lambda digits: Decimal(str(digits)),
    "Fraction": lambda numerator, denominator: Fraction(numerator, denominator),
    "dict": dict,
}


class FormatError(Exception):
    """A recipe file is invalid at `node`. The message states the cause and the fix."""

    def __init__(self, node: ast.AST | None, message: str) -> None:
        super().__init__(message)
        self.line_number: int = getattr(node, "lineno", 1)


def get_unqualified_name(node: ast.AST) -> str:
    """Return the last component of a dotted name, or an empty string for any other `node`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def read_literal(node: ast.expr, constants: Mapping[str, ast.expr]) -> Any:
    """Evaluate `node`, which may refer to the module-level `constants` and call `_CONSTRUCTORS`."""

    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if name in constants:
                return evaluate(constants[name])
            case ast.List(items) | ast.Tuple(items):
                return list(map(evaluate, items))
            case ast.Dict(keys, values) if None not in keys:
                return {
                    evaluate(key): evaluate(value)
                    for key, value in zip(keys, values, strict=True)
                    if key
                }
            case ast.Call(function, arguments, keywords) if (
                get_unqualified_name(function) in _CONSTRUCTORS
            ):
                options = {keyword.arg or "": evaluate(keyword.value) for keyword in keywords}
                return _CONSTRUCTORS[get_unqualified_name(function)](
                    *map(evaluate, arguments), **options
                )
        return ast.literal_eval(node)

    try:
        return evaluate(node)
    except ArithmeticError, RecursionError, TypeError, ValueError:
        raise FormatError(
            node, f"`{ast.unparse(node):.60}` is not a literal; write the value itself"
        ) from None


def format_literal(value: Any, indent: int = 0, prefix_length: int = 0) -> str:
    """Return the source of `value`, with one item per line if it would exceed `LINE_WIDTH`.

    The current line already has `indent` spaces and `prefix_length` other characters.
    """
    line = _format_single_line(value)
    if not isinstance(value, list | dict) or indent + prefix_length + len(line) < LINE_WIDTH:
        return line
    if isinstance(value, dict):
        entries = [(f"{_format_single_line(key)}: ", item) for key, item in value.items()]
    else:
        entries = [("", item) for item in value]
    item_indent = indent + 4
    lines = [
        f"{' ' * item_indent}{label}{format_literal(item, item_indent, len(label))},"
        for label, item in entries
    ]
    return "\n".join([line[0], *lines, " " * indent + line[-1]])


def _format_single_line(value: Any) -> str:
    match value:
        case str():
            text = repr(str(value))
            return f'"{text[1:-1]}"' if '"' not in value else text
        case list() | tuple():
            return f"[{', '.join(map(_format_single_line, value))}]"
        case dict():
            pairs = (
                f"{_format_single_line(key)}: {_format_single_line(item)}"
                for key, item in value.items()
            )
            return "{" + ", ".join(pairs) + "}"
        case Decimal():
            return f'Decimal("{value}")'
        case datetime.datetime() | datetime.time() if value.tzinfo:
            return _format_single_line(to_plain_text(value))
        case datetime.date() | datetime.time() | datetime.timedelta():
            return repr(value).removeprefix("datetime.")
    return repr(value)
