"""The tagged JSON encoding in which values leave the sandbox and are stored.

Null, booleans, numbers and strings are plain JSON, and every other value is `[tag, content]`, so
that decimals, fractions and dates round-trip. The tags are part of the stored formats.
"""

import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.values.formatted_number import FormattedNumber, preserve_trailing_zeros

MAX_DIGITS = 100_000
MAX_DEPTH = 50
_MAX_STORED_DEPTH = MAX_DEPTH + 10  # A stored value is nested in one or two records.
_MAX_SAFE_INTEGER = 2**53
_TEMPORAL_TYPES: dict[str, Any] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
}


class TooLargeError(ValueError):
    """A value has too many digits or is nested too deeply."""


def encode(value: Any) -> Any:
    """Return `value` as JSON-serializable data."""
    match value:
        case FormattedNumber():
            return ["written", value.text]
        case int() if abs(value) >= _MAX_SAFE_INTEGER:
            return ["int", hex(value)]
        case None | int() | float() | str():
            return value
        case Fraction():
            return ["fraction", [hex(value.numerator), hex(value.denominator)]]
        case Decimal():
            return ["decimal", str(value)]
        case datetime.date() | datetime.time():
            tag = next(
                tag
                for tag, temporal_type in _TEMPORAL_TYPES.items()
                if isinstance(value, temporal_type)
            )
            return [tag, value.isoformat()]
        case dict():
            return ["dict", [[encode(key), encode(item)] for key, item in value.items()]]
        case list() | tuple() | set():
            return ["list", [encode(item) for item in value]]
    return to_plain_text(value)


def decode(data: object, max_depth: int = _MAX_STORED_DEPTH) -> Any:
    """Return the value that `data` encodes.

    `data` is untrusted: malformed data raises a built-in exception, such as `ValueError`.
    """
    if max_depth < 0:
        raise TooLargeError
    match data:
        case None | int() | float():
            return data
        case str():
            return escape_surrogates(data)
        case ["int", str(digits)]:
            return _decode_integer(digits)
        case ["fraction", [str(numerator), str(denominator)]]:
            return Fraction(_decode_integer(numerator), _decode_integer(denominator))
        case ["decimal", str(digits)]:
            number = Decimal(digits)
            if max(len(digits), abs(number.adjusted())) > MAX_DIGITS:
                raise TooLargeError
            return number
        case ["written", str(digits)]:
            return preserve_trailing_zeros(float(digits), digits)
        case [str(tag), str(iso_text)]:
            return _TEMPORAL_TYPES[tag].fromisoformat(iso_text)
        case ["list", list(items)]:
            return [decode(item, max_depth - 1) for item in items]
        case ["dict", list(pairs)]:
            return {
                _to_hashable(decode(key, max_depth - 1)): decode(item, max_depth - 1)
                for key, item in pairs
            }
    raise ValueError("data is not a JSON scalar or a known [tag, content] pair")


def escape_surrogates(data: object) -> str:
    """Return the string `data` with each unpaired surrogate replaced by a backslash escape."""
    if not isinstance(data, str):
        raise TypeError(f"data must be a string, not {type(data).__name__}")
    return data.encode(errors="backslashreplace").decode()  # Lone surrogates can't be printed.


def _decode_integer(digits: str) -> int:
    number = int(digits, 16)
    if number.bit_length() > MAX_DIGITS * 3.3220:
        raise TooLargeError
    return number


def _to_hashable(value: Any) -> Any:
    return tuple(map(_to_hashable, value)) if isinstance(value, list) else value
