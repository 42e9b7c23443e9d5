"""Answer types, and the normalization and conversion of a script's value to one."""

import datetime
import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from titan_solver._support.jsonio import dumps, to_plain_text
from titan_solver.errors import RETRY_HINT, Fault, NoAnswerError, UsageError
from titan_solver.values.schema_description import describe_schema
lazy from titan_solver.values.schemas import coerce_to_schema, serialize_schema

ANSWER_TYPES = {
    "number": "a number",
    "int": "a whole number",
    "text": "a text",
    "bool": "True or False",
    "date": "a date",
    "list": "a list",
}
_PYTHON_TYPES = {
    float: "number",
    int: "int",
    str: "text",
    bool: "bool",
    datetime.date: "date",
    list: "list",
}
BOOLEAN_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBER_TEXT = re.compile(r"(-?)[$€£]?(-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?)")
_MAX_SAFE_INTEGER = 2**53
MAX_ERROR_ULPS = 4  # A float this close to a short decimal is replaced by that decimal.
_SHORT_DIGITS = 12


def resolve_answer_type(answer_type: Any) -> str | None:
    """Return `answer_type` as a key of `ANSWER_TYPES`, or else as a serialized JSON schema."""
    if answer_type is None or (isinstance(answer_type, str) and answer_type in ANSWER_TYPES):
        return answer_type
    if isinstance(answer_type, type) and answer_type in _PYTHON_TYPES:
        return _PYTHON_TYPES[answer_type]
    if isinstance(answer_type, str) and not answer_type.startswith("{"):
        raise UsageError(
            f"{answer_type!r} is not an answer type",
            hint=f"use one of {', '.join(ANSWER_TYPES)}, or a JSON schema",
            parameter="type",
        )
    return serialize_schema(answer_type)


def describe_answer_type(answer_type: str) -> str:
    """Return an English description of a resolved `answer_type`."""
    return ANSWER_TYPES.get(answer_type) or describe_schema(answer_type)


def coerce_answer(value: Any, answer_type: str | None = None) -> Any:
    """Normalize `value` and convert it to `answer_type`, or raise `NoAnswerError`."""
    if value is None:
        raise NoAnswerError(Fault("unfit value", "The script gave no value", RETRY_HINT))
    value = _normalize_value(value)
    if answer_type is None:
        return value
    if answer_type not in ANSWER_TYPES:
        try:
            return coerce_to_schema(value, answer_type)
        except ValueError as error:
            raise NoAnswerError(make_type_mismatch_fault(value, answer_type, str(error))) from None
    if (converted := _convert_to_type(value, answer_type)) is None:
        raise NoAnswerError(make_type_mismatch_fault(value, answer_type))
    return converted


def make_type_mismatch_fault(value: Any, answer_type: str, cause: str = "") -> Fault:
    """Return the fault for a `value` that is not of `answer_type`."""
    description = f"{describe_answer_type(answer_type):.500}"
    detail = f"The value {dumps(value)[:80]} is not {description}"
    if cause:
        detail += f" ({cause})"
    return Fault(
        error_type="unfit value",
        detail=detail,
        user_hint="ask for another type or reword the question",
        redacted_message=f"The value is not {description}",
    )


def parse_number_text(text: str) -> int | float | Decimal | None:
    """Return the number in `text`, such as `-$1,250.50`, or None if it is not a number."""
    match = _NUMBER_TEXT.fullmatch(text.strip())
    digits = match and (match[1] + match[2]).replace(",", "")
    if not digits or not digits[-1].isdigit() or digits.startswith("--"):
        return None
    number: int | float | Decimal = _normalize_value(Decimal(digits))
    return number


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal | Fraction)


def is_positive_fraction(value: Any) -> bool:
    """Return whether `value` is a number above 0 that cannot be a count."""
    return is_number(value) and not isinstance(value, int) and value > 0


def may_have_float_error(value: Any) -> bool:
    """Return whether a float in `value` has a long run of 0s or 9s, like 0.09999999999999432."""
    if isinstance(value, list | dict):
        return any(map(may_have_float_error, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and value != float(f"{value:.11g}") == float(f"{value:.8g}")


def _normalize_value(value: Any) -> Any:
    """Convert each number in `value` to its simplest exact type. Reject NaN and infinity."""
    match value:
        case int() | str():
            return value
        case float() if abs(value) < 1e7 and round(value, 4) == value:
            return int(value) if value.is_integer() else value
        case float() | Decimal() if not Decimal(value).is_finite():
            detail = "The script's value is NaN or infinite"
            raise NoAnswerError(Fault("unfit value", detail, "check the question"))
        case float():
            return _remove_float_error(value)
        case Fraction() | Decimal():
            exact = Fraction(value)
            if exact.denominator == 1:
                return exact.numerator
            fits_float = abs(exact) < _MAX_SAFE_INTEGER and Fraction(repr(float(exact))) == exact
            return float(exact) if fits_float else value
        case list():
            return [_normalize_value(item) for item in value]
        case dict():
            return {key: _normalize_value(item) for key, item in value.items()}
    return value


def _remove_float_error(number: float) -> int | float:
    short_decimal = Decimal(f"{number:.{_SHORT_DIGITS}g}")
    if abs(float(short_decimal) - number) <= min(MAX_ERROR_ULPS * math.ulp(number), 1e-4):
        is_integer = short_decimal == short_decimal.to_integral_value()
        return int(short_decimal) if is_integer else float(short_decimal)
    # Past 2**53 a float has lost digits, and must not be reported as an exact integer.
    return int(number) if number.is_integer() and abs(number) <= _MAX_SAFE_INTEGER else number


def _convert_to_type(value: Any, answer_type: str) -> Any:
    """Return `value` as `answer_type`, or None if the conversion would change it.

    As an exception, a datetime converts to its date.
    """
    match answer_type, value:
        case "list", _:
            return value if isinstance(value, list) else None
        case _, [item]:  # Equation solvers return a list of solutions.
            return _convert_to_type(item, answer_type)
        case "number" | "int", str():
            return _convert_to_type(parse_number_text(value), answer_type)
        case "number" | "int", bool():
            return int(value)
        case "number", _ if is_number(value):
            return value
        case "int", int():
            return value
        case "text", _ if not isinstance(value, list | dict | None):
            return to_plain_text(value)
        case "bool", bool() | int() | str():
            return BOOLEAN_WORDS.get(to_plain_text(value).strip().lower())
        case "date", datetime.datetime():
            return value.date()
        case "date", datetime.date():
            return value
        case "date", str():
            try:
                return datetime.datetime.fromisoformat(value.strip()).date()
            except ValueError:
                return None
    return None
