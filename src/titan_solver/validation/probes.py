"""Run a program on changed inputs, to measure which of them its value depends on."""

import datetime
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice
from typing import Any

from titan_solver.errors import NoAnswerError
from titan_solver.execution.executor import Executor
from titan_solver.question.literals import QuestionLiteral
from titan_solver.sandbox.wire import CaseError
from titan_solver.validation.binding import Binding
from titan_solver.values.compare import is_same_value
from titan_solver.values.types import coerce_answer

MAX_PROBE_TEXT_LENGTH = 2000
_MAX_PROBED_LITERALS = 40
_MAX_PROBE_VALUES = 100_000
_STAGE_COUNT = 3
ProbeStages = list[list[Any]]  # Replacement values, in stages from the mildest to the most extreme


async def measure_input_sensitivity(
    binding: Binding, literal_indexes: Iterable[int], executor: Executor
) -> dict[int, bool | None]:
    """Return, by literal index, whether changing the literal changes the value; None if unknown."""
    literals = executor.task.literals
    values = [literal.value for literal in literals]
    constants = [*values, *binding.constants]
    strings = collect_strings(constants)
    numbers = [constant for constant in constants if isinstance(constant, int | float)][:8]
    sensitivity: dict[int, bool | None] = dict.fromkeys(literal_indexes)
    stages = {
        index: _build_probes(literals[index], strings, numbers)
        for index in list(sensitivity)[:_MAX_PROBED_LITERALS]
    }
    # Mild changes come first, since a large number can make a correct script time out.
    for stage in range(_STAGE_COUNT):
        probes = [
            (index, value)
            for index in stages
            if not sensitivity[index]
            for value in stages[index][stage]
        ]
        if not probes:
            continue
        results = None
        if len(probes) * len(values) <= _MAX_PROBE_VALUES:
            cases = [[*values[:index], value, *values[index + 1 :]] for index, value in probes]
            results = await executor.probe_literals(binding.program, [values, *cases])
        if results is None or isinstance(results[0], CaseError):
            return {index: is_sensitive or None for index, is_sensitive in sensitivity.items()}
        for (index, _), result in zip(probes, results[1:], strict=True):
            if not isinstance(result, CaseError):
                sensitivity[index] = sensitivity[index] or are_different(result, results[0])
    return sensitivity


def are_different(first: Any, second: Any) -> bool:
    """Compare two raw script results, which need not be valid answers."""
    try:
        return not is_same_value(coerce_answer(first), coerce_answer(second))
    except NoAnswerError:
        return first is not second


def collect_strings(values: Iterable[Any]) -> list[str]:
    """Return the first few strings among `values`, including those in lists."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return list(islice((item for item in items if isinstance(item, str)), 8))


def build_longer_lists(items: list[Any], strings: list[str]) -> list[list[Any]]:
    """Return copies of `items` with one further item each."""
    if items and isinstance(items[0], str):
        extras: list[Any] = ["", "zzzzzzzzzzzzzzzzzzzzzzzzz", "abcdefghijklmnop", *strings]
    else:
        extras = [10**6 + 1, -(10**6), 2, 7]
    return [[*items, extra] for extra in (*items[:8], *extras)]


def build_text_probes(text: str, strings: list[str]) -> ProbeStages:
    """Return replacements for `text`. `strings` are the program's other string constants."""
    if text.isdecimal():
        return [[text + "1"], [text[:-1] or "7", "1" + text, "2", "12"], []]
    letters = list(dict.fromkeys("".join(strings)[:200] + "ez"))
    edited = [text[1:], text[:-1], text.swapcase(), text + text[::-1], f"{text} {text}", "x", ""]
    joined = [new for other in strings for new in (other, text + other, other + text, other * 2)]
    mixed = [text.replace(" ", ""), "Ab 12, cd ef gh ij ij kl mn op qr st uvwxyz!", "abc", "123"]
    return [[f"e{text} 1"], edited + mixed + joined + letters, []]


def _build_probes(
    literal: QuestionLiteral, strings: list[str], numbers: list[float]
) -> ProbeStages:
    value = literal.value
    match literal.type:
        case "number":
            value = float(value) if isinstance(value, Decimal) else value
            nearby = [value + 2, value + 3, value - 1, value * 2, *range(2, 13)]
            boundaries = [number + step for number in numbers for step in (0, 1, -1)]
            return [[value + 1], nearby, [*boundaries, 1, 0, -value, 100, 121, value * 10 + 1000]]
        case "truth":
            return [[not value], [], []]
        case "date":
            ordinal = datetime.date.fromisoformat(value).toordinal()
            dates = [
                datetime.date.fromordinal(ordinal + step).isoformat()
                for step in (1, -1, 2, 5, 40, 366, 731, 1096, -4000)
                if 0 < ordinal + step < datetime.date.max.toordinal()
            ]
            return [dates[:1], dates[1:], []]
        case "list":
            edited = [
                [new if item is old else item for item in value]
                for old in value[:4]
                for new in ([old + 1, old * 9 + 99] if isinstance(old, int | float) else [old * 2])
            ]
            return [[value[::-1], value[1:]], [*edited, *build_longer_lists(value, strings)], []]
    return build_text_probes(value[:MAX_PROBE_TEXT_LENGTH], strings)
