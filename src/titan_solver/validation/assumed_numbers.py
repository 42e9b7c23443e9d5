"""Find the numbers in a script that may be guesses at a price or a rate."""

import ast
import re
from fractions import Fraction
from typing import Any

from titan_solver.question import lexicon
from titan_solver.question.analysis import analyze_question
from titan_solver.question.number_words import find_implicit_numbers
from titan_solver.question.task import Task
from titan_solver.script.syntax import parse
from titan_solver.validation.binding import bind_literals
from titan_solver.values.types import is_number, parse_number_text

MAX_PERCENT_LITERALS = 40
_ALGORITHM_PARAMETER = re.compile(r"(?i)(?<![a-z])(eps|tol|step|precision|guess|low|high|delta)")
_CURRENT_DATE_PARAMETER = re.compile(r"(?i)today|(today|current)_?(date|day|month|year)")


def find_assumed_numbers(program: str, task: Task) -> dict[float, str]:
    """Return each number in `program` that `task` does not explain, with its description."""
    question = analyze_question(task.question)
    binding = bind_literals(program, task.literals)
    descriptions: dict[float, str] = {}
    if question.asks_for_unpriced_cost and not task.data:
        for factor in _list_integer_factors(binding.program):
            if factor > 2:
                descriptions[factor] = f"the number {factor}"
    if question.mentions_variable_quantity:
        for value in binding.constants:
            is_decimal = isinstance(value, float) and not value.is_integer()
            if is_decimal and value not in binding.invented:
                descriptions[value] = f"the number {value}"
    input_descriptions: dict[float, str] = {}
    for name, value in zip(binding.invented_input_names, binding.invented, strict=True):
        number: Any = parse_number_text(value) if isinstance(value, str) else value
        if is_number(number) and _may_be_guess(name, number, question.stated_current_year):
            input_descriptions.setdefault(float(number), f"{name} = {value}")
    descriptions |= input_descriptions
    explained = _collect_explained_numbers(task) if descriptions else set()
    return {number: text for number, text in descriptions.items() if abs(number) not in explained}


def list_percent_forms(percent: Any) -> set[float]:
    """Return the ways a script may write `percent`: 15 as 0.15, 1.15, 0.85 or 85."""
    exact = Fraction(str(percent)) if abs(percent) < 1e300 else Fraction(1)
    forms = (exact / 100, 1 + exact / 100, 1 - exact / 100, 100 - exact)
    return {abs(float(form)) for form in forms}


def _may_be_guess(name: str, number: Any, current_year: int | None) -> bool:
    if _ALGORITHM_PARAMETER.search(name):
        return False
    if current_year and _CURRENT_DATE_PARAMETER.fullmatch(name):
        is_date_part = number in range(1, 32) or abs(number - current_year) <= 1
        if is_date_part:
            return False
    return number != int(number) or bool(lexicon.VARIABLE_QUANTITY.search(name))


def _collect_explained_numbers(task: Task) -> set[float]:
    question = analyze_question(task.question)
    implied_numbers = find_implicit_numbers(task.question)
    explained = {0, 100, 0.01, *task.question_values.numbers, *implied_numbers}
    if not question.mentions_variable_quantity:  # The date 9/10 must not explain a rate of 0.9.
        explained |= question.fractions
    if 100 in implied_numbers or task.data:  # It may have percentages, percentiles or cents.
        explained |= {number / 100 for number in explained}
    for literal in task.literals[:MAX_PERCENT_LITERALS]:
        if literal.is_percent:
            explained |= list_percent_forms(literal.value)
    return explained


def _list_integer_factors(program: str) -> list[int]:
    return [
        operand.value
        for node in ast.walk(parse(program))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
        for operand in (node.left, node.right)
        if isinstance(operand, ast.Constant) and type(operand.value) is int
    ]
