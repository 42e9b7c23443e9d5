"""Parse the guest's replies. A script can forge any part of one, so they are untrusted data."""

import json
from dataclasses import dataclass
from typing import Any

from titan_solver.errors import RETRY_HINT, Fault
from titan_solver.values.codec import (
    MAX_DEPTH,
    MAX_DIGITS,
    TooLargeError,
    decode,
    escape_surrogates,
)

# Values of `CaseError.error_type`. All but the first are names of exceptions in the guest.
TIME_LIMIT = "time limit"
EXACT_ARITHMETIC_TIMEOUT = "TooSlowToBeExact"
NEEDS_ALL_COLUMNS = "NeedsAllColumns"
MISSING_INPUT = "MissingInput"


@dataclass(frozen=True)
class CaseError:
    """The reason that a case has no value. It takes that case's position in a list of values.

    `error_type` names an exception or a limit, and never quotes user data. `message` may quote it.
    """

    error_type: str
    message: str

    @property
    def fault(self) -> Fault:
        if self.error_type == MISSING_INPUT:
            missing_input = self.message.rstrip(".") or "an input"
            return Fault(
                error_type="missing",
                detail=f"The question lacks {missing_input}",
                user_hint="add that to it",
                redacted_message="The question lacks an input",
            )
        user_hint = (
            "raise --timeout or reword the question"
            if self.error_type == TIME_LIMIT
            else RETRY_HINT
        )
        return Fault(
            error_type="crash",
            detail=f"The script failed: {self.message}",
            user_hint=user_hint,
            redacted_message=f"It failed: {self.error_type}",
            code="null-value" if "NoneType" in self.message else None,  # CPython's own message
        )


@dataclass(frozen=True)
class RunResult:
    """The result of one run: a value or a failure, and the program's standard output."""

    value: Any = None
    failure: CaseError | None = None
    output: str = ""

    @property
    def error(self) -> str | None:
        return self.failure.message if self.failure else None


class InstanceAbortedError(Exception):
    """An instance exceeded a limit, so none of its cases has a value."""

    def __init__(self, error_type: str, message: str) -> None:
        super().__init__(error_type, message)
        self.failure = CaseError(error_type, message)


_UNREADABLE = CaseError("unreadable value", "its value could not be read")
_TOO_LARGE = CaseError(
    "size limit", f"its value is past {MAX_DIGITS:,} digits or {MAX_DEPTH} levels"
)


def make_timeout_error(seconds: float) -> CaseError:
    return CaseError(TIME_LIMIT, f"it ran past the time limit of {seconds:g} s")


def parse_guest_reply(reply_json: str, case_count: int) -> tuple[list[Any], str]:
    """Return a value or a `CaseError` for each of `case_count` cases, and the last case's output.

    For an instrumented program, each item is a tuple of that value and the case's outcome mask.
    """
    try:
        reply = json.loads(reply_json)
        values = [
            value
            if type(value) is int or (type(value) is str and value.isascii())
            else _decode_case(value)
            for value in reply["values"]
        ]
        if reply["outcome_masks"]:
            values = list(zip(values, map(int, reply["outcome_masks"]), strict=True))
        if len(values) == case_count:
            return values, escape_surrogates(reply["output"])
    except ArithmeticError, LookupError, RecursionError, TypeError, ValueError:
        pass
    return [_UNREADABLE] * case_count, ""


def _decode_case(data: object) -> Any:
    try:
        match data:
            case ["error", error_type, message]:
                return CaseError(
                    escape_surrogates(error_type)[:60],
                    " ".join(escape_surrogates(message).split())[:400],
                )
        return decode(data, MAX_DEPTH)
    except TooLargeError:
        return _TOO_LARGE
    except ArithmeticError, LookupError, RecursionError, TypeError, ValueError:
        return _UNREADABLE
