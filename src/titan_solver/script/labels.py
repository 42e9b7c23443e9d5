"""Remove the label from a printed answer, so that `print(f"Total: {n} eggs")` yields `n`.

This works on the syntax tree, because label and value are indistinguishable in the output.
"""

import ast
import re
import string

from titan_solver.script.syntax import is_call_to, match_assignment, parse_expression
from titan_solver.values.types import parse_number_text

PrintSegment = str | ast.expr
_LABELLED_VALUE = re.compile(r"([A-Za-z][\w ]{0,200}?)(?: is:?|:| ?=) *(\S.{0,200}?)\.?\s*")
_ANSWER_LABEL = re.compile(r"(?i)(the )?(final )?(answer|result|target)")
_LABEL = re.compile(r"[A-Za-z].*[\s:=][$€£'\"]?$", re.DOTALL)
_LABEL_SEPARATOR = re.compile(r"(?:[:=]|\b(?:is|are))\s*[$€£'\"]?$")
_UNIT = re.compile(r"(?:['\"]?[.!]?|%?\s.*|%\.?)", re.DOTALL)
_PERCENT_FIELD = re.compile(r"%([.\d]*[dfs])")


class PrintLabelRemover(ast.NodeTransformer):
    """Rewrites each `print` so that it prints the value without its label."""

    def __init__(self, tree: ast.Module) -> None:
        assignments = [
            assignment for node in ast.walk(tree) if (assignment := match_assignment(node))
        ]
        updated = {
            ast.unparse(node.target) for node in ast.walk(tree) if isinstance(node, ast.AugAssign)
        }
        computed = {name for name, value in assignments if not isinstance(value, ast.Constant)}
        assigned = {name for name, _ in assignments}
        parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        self._input_names = ((assigned - updated) | parameters) - computed

    def visit_Call(self, node: ast.Call) -> ast.Call:
        if is_call_to(node, "print") and node.args and not node.keywords:
            segments = _split_segments(node.args[0])
            for argument in node.args[1:]:
                segments += [" ", *_split_segments(argument)]
            if value := self._extract_value(segments):
                node.args = [value]
        return node

    def _extract_value(self, segments: list[PrintSegment]) -> ast.expr | None:
        """Return the expression for the only result in `segments`, or None if it is ambiguous."""
        # `values[i]` is printed between the literals `texts[i]` and `texts[i + 1]`.
        texts = [""]
        values = []
        for segment in segments:
            if isinstance(segment, str):
                texts[-1] += segment
            else:
                values.append(segment)
                texts.append("")
        if not values:
            return _parse_labelled_literal(texts[0])
        result_indexes = [
            index
            for index, value in enumerate(values)
            if ast.unparse(value) not in self._input_names
        ]
        if len(values) == 1:
            result_indexes = [0]
        if len(result_indexes) != 1 or not _UNIT.fullmatch(texts[result_indexes[0] + 1]):
            return None
        before = " ".join(texts[: result_indexes[0] + 1])
        after = texts[result_indexes[0] + 1]
        value = values[result_indexes[0]]
        if isinstance(value, ast.Starred):
            return None
        if _LABEL.search(before) and _LABEL_SEPARATOR.search(before):
            return value
        has_words = re.search(r"[A-Za-z$€£]", before + after)
        if not has_words or not (_LABEL.search(before) or not before.strip("$€£ ")):
            return None
        # In a sentence, a number is the answer, but a string may be only a part of it.
        segment_sources = ", ".join(
            "_" if segment is value else _to_source(segment) for segment in segments
        )
        selector_source = (
            f"lambda _: ''.join(map(str, [{segment_sources}])) if isinstance(_, str) else _"
        )
        return parse_expression(f"({selector_source})({ast.unparse(value)})")


def _to_source(segment: PrintSegment) -> str:
    return repr(segment) if isinstance(segment, str) else ast.unparse(segment)


def _parse_labelled_literal(text: str) -> ast.expr | None:
    """Return the value in a literal `text` such as "target: 7", or None if it has none."""
    if not (match := _LABELLED_VALUE.fullmatch(text)):
        return None
    label, value = match.groups()
    if not re.match(r"0\d", value) and isinstance(number := parse_number_text(value), int | float):
        return parse_expression(repr(number))
    return ast.Constant(value) if _ANSWER_LABEL.fullmatch(label) else None


def _split_segments(node: ast.expr) -> list[PrintSegment]:
    """Split a printed argument into literal text and computed values."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(children):
            return [segment for child in children for segment in _split_segments(child)]
        case ast.FormattedValue(value, -1, None):
            return [value]
        case ast.FormattedValue(value, -1, ast.JoinedStr([ast.Constant(str(spec))])):
            return [_apply_format_spec(value, spec)]
        case ast.FormattedValue():
            return [ast.JoinedStr([node])]
        case ast.BinOp(left, ast.Add(), right):
            segments = _split_segments(left) + _split_segments(right)
            if any(isinstance(segment, str) for segment in segments):
                return [_unwrap_str_call(segment) for segment in segments]
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), value) if text.count("%") == 1:
            before, *field = _PERCENT_FIELD.split(text)
            if field and not isinstance(value, ast.Tuple):
                operand = (
                    parse_expression(f"int({ast.unparse(value)})") if field[0] == "d" else value
                )
                return [before, _apply_format_spec(operand, field[0].removesuffix("s")), field[1]]
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), [value], []):
            return _split_format_template(text, value) or [node]
    return [node]


def _split_format_template(template: str, value: ast.expr) -> list[PrintSegment]:
    if not re.fullmatch(r"[^{}]*\{0?(:[^{}]*)?\}[^{}]*", template):
        return []
    (before, _, spec, _), *trailing_fields = string.Formatter().parse(template)
    return [before, _apply_format_spec(value, spec or ""), *(field[0] for field in trailing_fields)]


def _unwrap_str_call(segment: PrintSegment) -> PrintSegment:
    if not isinstance(segment, str) and is_call_to(segment, "str") and len(segment.args) == 1:
        return segment.args[0]
    return segment


def _apply_format_spec(value: ast.expr, spec: str) -> ast.expr:
    """Return an expression for `value` formatted with `spec`. A rounded number stays a number."""
    if spec in ("", ",", "d", ",d"):
        return value
    if re.fullmatch(r",?(\.\d+)?[f%]", spec):
        return parse_expression(
            f"float(format({ast.unparse(value)}, {spec.lstrip(',')!r}).rstrip('%'))"
        )
    return parse_expression(f"format({ast.unparse(value)}, {spec!r})")
