"""Decide which of a question's literals can safely become slots of a script."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from titan_solver.execution.executor import Executor
from titan_solver.question.literals import QuestionLiteral
from titan_solver.question.number_words import find_implicit_numbers
from titan_solver.sandbox.wire import CaseError
from titan_solver.script.syntax import collect_used_names, parse
from titan_solver.validation.assumed_numbers import MAX_PERCENT_LITERALS, list_percent_forms
from titan_solver.validation.binding import Binding
from titan_solver.validation.probes import (
    are_different,
    build_longer_lists,
    measure_input_sensitivity,
)
from titan_solver.values.types import is_number

MAX_SLOTS = 200
_COMMON_CONSTANTS = {0, 1, 2, 100}
_MAX_MAGNITUDE = 1e300  # Keeps derived numbers within the range of a float.


async def find_slot_indexes(binding: Binding, executor: Executor) -> set[int]:
    """Return the indexes of the literals that are independent inputs and affect the result."""
    task = executor.task
    implicit_numbers = find_implicit_numbers(task.question)
    candidate_indexes = [
        index
        for index in task.variable_indexes[:MAX_SLOTS]
        if index in binding.inputs
        and index not in binding.shared
        and _is_independent_input(index, binding, task.literals, implicit_numbers)
    ]
    affects_result = await measure_input_sensitivity(binding, candidate_indexes, executor)
    slot_indexes = {index for index in candidate_indexes if affects_result[index]}
    if task.field_literals:
        # The user declared these as inputs, and a field may affect only rare values.
        used_names = collect_used_names([parse(binding.program)])
        slot_indexes |= {
            index for index in candidate_indexes if binding.inputs[index] in used_names
        }
    return slot_indexes


async def supports_longer_lists(binding: Binding, literal_index: int, executor: Executor) -> bool:
    """Return whether extending the list at `literal_index` changes the program's result.

    It does not for a program such as `items[0] + items[1]`.
    """
    values = [literal.value for literal in executor.task.literals]
    strings = [value for value in values if isinstance(value, str)]
    cases = [
        [*values[:literal_index], longer_list, *values[literal_index + 1 :]]
        for longer_list in build_longer_lists(values[literal_index], strings)
    ]
    results = await executor.probe_literals(binding.program, [values, *cases])
    if not results:
        return False
    baseline, *new_results = results
    return any(
        not isinstance(result, CaseError) and are_different(result, baseline)
        for result in new_results
    )


def _is_independent_input(
    literal_index: int,
    binding: Binding,
    literals: Sequence[QuestionLiteral],
    implicit_numbers: set[float],
) -> bool:
    """Return whether the literal is bound unambiguously and no constant may be derived from it."""
    literal = literals[literal_index]
    if binding.uses[literal_index] > 1:
        return False
    numbers = {abs(constant) for constant in binding.constants if is_number(constant)}
    numbers = numbers - _COMMON_CONSTANTS - implicit_numbers
    if literal.type == "number":
        is_coincidence = not literal.name and abs(literal.value) in implicit_numbers
        return not is_coincidence and numbers.isdisjoint(_derive_numbers(literal, literals))
    if literal.type == "truth":
        return True
    if literal.type == "date":
        return numbers.isdisjoint(int(part) for part in literal.value.split("-"))

    # The literal is a string or a list.
    length = len(literal.value)
    parts = literal.value if literal.type == "list" else [literal.value, literal.value[::-1]]
    if numbers & {length, length - 1, *(part for part in parts if is_number(part))}:
        return False
    strings = {constant.lower() for constant in binding.constants if isinstance(constant, str)}
    return not any(
        string == part.lower() or (len(part) > 2 and part.lower() in string)
        for part in parts
        if isinstance(part, str)
        for string in strings
    )


def _derive_numbers(literal: QuestionLiteral, literals: Sequence[QuestionLiteral]) -> set[Any]:
    """Return the numbers that a model is likely to precompute from `literal` and hard-code."""
    x = Fraction(str(literal.value)) if abs(literal.value) < _MAX_MAGNITUDE else Fraction(1)
    derived = {x + 1, x - 1, x * 2, x / 2, x * x}
    for other in literals[:MAX_PERCENT_LITERALS]:
        if other is literal or other.type != "number":
            continue
        if x and 0 < abs(other.value) < _MAX_MAGNITUDE:
            y = Fraction(str(other.value))
            derived |= {x + y, x - y, x * y, x / y, y / x}
    magnitudes = {abs(float(number)) for number in derived if abs(number) < _MAX_MAGNITUDE}
    return magnitudes | list_percent_forms(literal.value)
