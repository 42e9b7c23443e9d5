"""Compare two values with each other, or a value with an evaluation target."""

import ast
import math
import re
from collections.abc import Callable
from datetime import date, datetime, time
from fractions import Fraction
from typing import Any

lazy from dateutil import parser

from titan_solver._support.jsonio import to_plain_text
from titan_solver.values.types import is_number, parse_number_text

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZERO_PADDED_CODE = re.compile(r"0\d+")  # "007" is a string, not the number 7.


def is_same_value(first: Any, second: Any) -> bool:
    """Return whether `first` and `second` are equal, apart from floating-point error."""
    return first == second or _compare_recursively(first, second, _is_same_number)


def is_close_value(first: Any, second: Any) -> bool:
    """Apply the scorer's tolerance: integers must be equal, and other numbers within 1e-9."""
    return first == second or _compare_recursively(first, second, _is_close_number)


def _compare_recursively(
    first: Any, second: Any, compare_numbers: Callable[[Any, Any], bool]
) -> bool:
    if is_number(first) and is_number(second):
        return first == second or compare_numbers(first, second)
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        second = [second[key] for key in first]
        first = list(first.values())
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return all(
            _compare_recursively(a, b, compare_numbers) for a, b in zip(first, second, strict=True)
        )
    return bool(first == second)


def _is_same_number(first: Any, second: Any) -> bool:
    approximate, other = (first, second) if isinstance(first, float) else (second, first)
    if not isinstance(approximate, float):
        return False
    difference = abs(Fraction(approximate) - Fraction(other))
    if difference <= math.ulp(approximate):
        return True
    # Scale the tolerance to the trailing digits, so 1.0000000000003 and 1.0000000000006 differ.
    tail = abs(approximate - float(f"{approximate:.8g}"))
    is_long = all(
        isinstance(number, Fraction) or len(repr(float(number))) > 15
        for number in (approximate, other)
    )
    return difference <= min(1e-12 * abs(approximate), 1e-3 * tail) and is_long


def _is_close_number(first: Any, second: Any) -> bool:
    a = Fraction(first)
    b = Fraction(second)
    scale = max(abs(a), abs(b)) if a and b else 1
    return not a.denominator == b.denominator == 1 and abs(a - b) * 10**9 <= scale


def matches_target(value: Any, target: Any) -> bool:
    """Return whether the scorer accepts `value` for `target`, in any of its representations."""
    value, target = (
        operand.isoformat() if isinstance(operand, date) else operand for operand in (value, target)
    )
    if isinstance(value, bool) and isinstance(target, str) and target.lower() in ("yes", "no"):
        return value == (target.lower() == "yes")
    if isinstance(value, str) and isinstance(target, str) and _ISO_DATE.fullmatch(value):
        return value in (target.strip(), to_iso_date(target))
    value = parse_value(value)
    target = parse_value(target)
    if isinstance(value, dict) and isinstance(target, dict):  # JSON keys are always strings.
        value_items, target_items = (
            {to_plain_text(key): item for key, item in operand.items()}
            for operand in (value, target)
        )
        return value_items.keys() == target_items.keys() and all(
            matches_target(value_items[key], target_items[key]) for key in value_items
        )
    if isinstance(value, list) and isinstance(target, list) and len(value) == len(target):
        return all(map(matches_target, value, target, strict=True))
    if isinstance(value, list) and len(value) == 1 and not isinstance(target, list):
        return matches_target(value[0], target)  # Some questions ask for "word(s)".
    return is_close_value(value, target)


def to_iso_date(text: str, **options: bool) -> str | None:
    """Return the complete date in `text` in ISO format, or None. `options` go to dateutil."""
    try:
        # Parse with two defaults: the results differ if `text` omits a component.
        first, second = (
            parser.parse(
                text, ignoretz=True, default=datetime(2000 + offset, offset, offset), **options
            )
            for offset in (1, 3)
        )
    except OverflowError, ValueError:
        return None
    return first.date().isoformat() if first == second and first.time() == time.min else None


def parse_value(value: Any) -> Any:
    """Return `value` with strings parsed as numbers, booleans, lists or dicts where possible."""
    if isinstance(value, list | tuple):
        return [parse_value(item) for item in value]
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not _ZERO_PADDED_CODE.fullmatch(text) and (number := parse_number_text(text)) is not None:
        return number
    if text[:1] + text[-1:] in ("[]", "{}"):
        try:
            return parse_value(ast.literal_eval(text))
        except MemoryError, OverflowError, RecursionError, SyntaxError, TypeError, ValueError:
            pass
    return text
