"""Lossless JSON. The standard `json` module rejects very long integers and decimals."""

import datetime
import json
from dataclasses import asdict, is_dataclass
from decimal import Context, Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

_encode_standard = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False
).encode


def dumps(value: Any) -> str:
    """Serialize `value` as JSON without rounding its integers or decimals."""
    try:
        return _encode_standard(value)
    except TypeError, ValueError:
        return _encode_extended(value)


def _encode_extended(value: Any) -> str:
    """Serialize a `value` that the standard encoder rejects."""
    match value:
        case int() | Decimal():
            return format(Decimal(value), "f")
        case float():
            return "null"  # NaN or infinite.
        case Fraction():
            integer_digits = Decimal(int(value)).adjusted() + 1
            # Double the precision while the digits end in zeros: 1 - 6 ** -25 must not print as 1.
            for digits in (max(16, integer_digits + 10) * 2**step for step in range(7)):
                context = Context(prec=digits)
                number = context.divide(value.numerator, value.denominator)
                if len(context.normalize(number).as_tuple().digits) > digits - 6:
                    break
            return dumps(context.normalize(number))
        case dict():
            pairs = (f"{dumps(to_plain_text(key))}: {dumps(item)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        case list() | tuple() | set():
            return "[" + ", ".join(map(dumps, value)) + "]"
        case Enum():
            return dumps(value.value)
    if hasattr(value, "__pydantic_serializer__") and not isinstance(value, type):
        return dumps(value.__pydantic_serializer__.to_python(value, by_alias=True))
    if is_dataclass(value) and not isinstance(value, type):
        return dumps(asdict(value))
    return dumps(to_plain_text(value))


def loads(text: str | bytes) -> Any:
    """Parse the JSON in `text` without losing digits."""
    return json.loads(
        text, parse_int=lambda digits: int(Decimal(digits)), parse_float=parse_float_lossless
    )


def parse_float_lossless(digits: str) -> float | Decimal:
    """Parse `digits` as a float, or as a `Decimal` if a float would lose precision."""
    number = float(digits)
    return number if len(digits) < 16 or repr(number) == digits else Decimal(digits)


def to_plain_text(value: Any) -> str:
    """Return `value` for display: strings unquoted, dates in ISO format, other values as JSON."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, int | float) and hasattr(value, "text"):  # A number with its source text.
        return str(value.text)
    is_json = isinstance(value, int | float | Decimal | Fraction | dict | list | tuple | set | None)
    return dumps(value) if is_json else str(value)
