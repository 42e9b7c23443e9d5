"""Name a question's strings, lists, dates and inline tables, so the model need not copy them."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any

from titan_solver.question.literals import QuestionLiteral
from titan_solver.values.types import parse_number_text

MAX_PREVIEW_LENGTH = 120
MIN_TABLE_LINES = 3
MAX_CELL_LENGTH = 40
_CELL_SEPARATOR = re.compile(r"\s*[|\t;]\s*|,(?!\d{3}\b)\s*")
_HORIZONTAL_RULE = re.compile(r"[-|:+ ]+")


def extract_named_inputs(question: str, literals: Sequence[QuestionLiteral]) -> dict[str, Any]:
    """Map names to the template fields, non-numeric `literals` and inline tables of `question`.

    The generated names are unlikely to be reused as loop variables. Duplicates are numbered.
    """
    input_literals = [literal for literal in literals if literal.name or literal.type != "number"]
    inputs = [
        (_choose_base_name(literal, input_literals), _to_input_value(literal))
        for literal in input_literals
    ]
    inputs += [("table", table) for table in _iter_inline_tables(question)]
    total_counts = Counter(base_name for base_name, _ in inputs)
    running_counts = Counter[str]()
    named_inputs = {}
    for base_name, value in inputs:
        running_counts[base_name] += 1
        suffix = str(running_counts[base_name]) if total_counts[base_name] > 1 else ""
        named_inputs[base_name + suffix] = value
    return named_inputs


def describe_named_inputs(named_inputs: dict[str, Any]) -> str:
    """Return the prompt line that lists `named_inputs`, with long values truncated."""
    assignments = (f"{name}={_format_preview(value)}" for name, value in named_inputs.items())
    return "Given: " + ", ".join(assignments)


def _choose_base_name(literal: QuestionLiteral, input_literals: Sequence[QuestionLiteral]) -> str:
    if literal.name:
        return literal.parameter_name
    if literal.type == "date":
        return "given_date"
    if literal.type == "list":
        return "strings" if any(isinstance(item, str) for item in literal.value) else "numbers"
    length = len(literal.value)
    if length == 1:
        return "given_char"
    string_lengths = [len(other.value) for other in input_literals if other.type == "text"]
    has_list = any(other.type == "list" for other in input_literals)
    is_much_shorter = 2 * length < max(string_lengths)
    is_list_search_term = has_list and length == min(string_lengths)
    return "substring" if is_much_shorter or is_list_search_term else "text"


def _to_input_value(literal: QuestionLiteral) -> Any:
    return datetime.date.fromisoformat(literal.value) if literal.type == "date" else literal.value


def _format_preview(value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return f"[{value[0]!r}, ...]"
    text = repr(value).removeprefix("datetime.")
    return text if len(text) <= MAX_PREVIEW_LENGTH else f"{text[:MAX_PREVIEW_LENGTH]}...{text[-1]}"


def _iter_inline_tables(question: str) -> Iterator[list[dict[str, Any]]]:
    """Yield the rows of each table in `question`.

    A table is a sequence of lines with the same number of short cells, below a text header.
    """
    lines = (line for line in question.splitlines() if not _HORIZONTAL_RULE.fullmatch(line))
    split_lines = (_CELL_SEPARATOR.split(line.strip(" |")) for line in lines)
    for column_count, group in groupby(split_lines, _count_columns):
        header, *rows = ([_parse_cell(text) for text in cells] for cells in group)
        has_header = _has_only_strings(header) and len(set(header)) == column_count
        # A sentence below the table may have as many commas, but it has no numeric cell.
        rows = list(takewhile(lambda row: not _has_only_strings(row), rows))
        if column_count > 1 and has_header and len(rows) + 1 >= MIN_TABLE_LINES:
            yield [dict(zip(header, row, strict=True)) for row in rows]


def _count_columns(cells: list[str]) -> int:
    """Return the number of `cells`, or 0 if any is too long for a table."""
    return len(cells) if max(map(len, cells)) <= MAX_CELL_LENGTH else 0


def _has_only_strings(cells: list[Any]) -> bool:
    return all(isinstance(cell, str) for cell in cells)


def _parse_cell(text: str) -> Any:
    """Return `text` as a number, unless it is not numeric or has a leading zero."""
    number = None if re.match(r"0\d", text) else parse_number_text(text)
    return number if isinstance(number, int | float) else text
