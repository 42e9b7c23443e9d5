"""Convert a result's answer to the requested type."""

from dataclasses import replace
from typing import Any

from titan_solver.errors import NoAnswerError
from titan_solver.result import Result
from titan_solver.values.types import ANSWER_TYPES, coerce_answer, make_type_mismatch_fault
lazy from titan_solver.values.schemas import PythonType


def coerce_result(result: Result[Any], expected_type: str | None) -> Result[Any]:
    """Coerce an answer that was computed without a type, such as a recipe's, to `expected_type`.

    Return a failed result if that is impossible.
    """
    if expected_type is None or result.error:
        return result
    try:
        return replace(result, answer=coerce_answer(result.answer, expected_type))
    except NoAnswerError as error:
        return replace(result, answer=None, status="failed", error=str(error))


def instantiate_answer(result: Result[Any], expected_type: str | None) -> Result[Any]:
    """Convert the answer to an instance of `expected_type`, if that wraps a Python class.

    Voting and storage use plain data, so call this last. Return a failed result if validation
    fails.
    """
    if expected_type is None or expected_type in ANSWER_TYPES or result.answer is None:
        return result
    if not isinstance(expected_type, PythonType):
        return result
    try:
        return replace(result, answer=expected_type.validate_value(result.answer))
    except ValueError as error:
        message = str(make_type_mismatch_fault(result.answer, expected_type, str(error)))
        return replace(result, answer=None, status="failed", error=message)
