"""Test a program on examples with known answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from titan_solver._support.jsonio import dumps
from titan_solver.errors import NoAnswerError
from titan_solver.execution.executor import Executor
from titan_solver.question.task import Example, Task
from titan_solver.sandbox.wire import CaseError
from titan_solver.validation.binding import bind_literals
from titan_solver.values.agreement import are_equivalent
from titan_solver.values.compare import parse_value
from titan_solver.values.types import coerce_answer

_TYPED_PRECISIONS = range(9, 17)  # A user types 2/3 as 0.6666666667.


async def find_failing_example(
    program: str, examples: Sequence[Example], executor: Executor
) -> str | None:
    """Describe the first of `examples` that `program` gets wrong, or return None."""
    if not examples:
        return None
    task = executor.task
    cases = [task.merge_literal_values(example.values) for example in examples]
    bound_program = bind_literals(program, task.literals).program
    values = await executor.probe_literals(bound_program, cases, executor.timeout * len(cases))
    for example, value in zip(examples, values or [None] * len(cases), strict=True):
        if not matches_expected_answer(value, example.answer, task):
            actual = value.message if isinstance(value, CaseError) else dumps(value)[:80]
            expected = dumps(example.answer)
            return (
                f"gives {actual} for the inputs {example.display_text}, where {expected} is right"
            )
    return None


def matches_expected_answer(value: Any, expected: Any, task: Task) -> bool:
    """Compare `value` with an answer that was confirmed before, or that the user typed."""
    try:
        value = coerce_answer(None if isinstance(value, CaseError) else value, task.type)
    except NoAnswerError:
        return False
    if isinstance(expected, str):
        if isinstance(value, str) and expected.strip() == value.strip():
            return True
        if not isinstance(value, str):
            expected = parse_value(expected)
    output_format = replace(task.output_format, requires_rounding=False)
    return are_equivalent(value, expected, output_format, _TYPED_PRECISIONS)
