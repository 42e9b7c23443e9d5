"""Floats that carry their exact rational value, so that 0.1 + 0.2 is 0.3 and 1 / 3 * 3 is 1.

They behave as floats in `math`, formatting and comparisons. Arithmetic with a float that is not a
short decimal, such as a square root, returns an ordinary float.

`reuse/export.py` copies this module into exported scripts. Its class names appear in the error
messages that are sent to the model.
"""

import builtins
import math
import time
from collections.abc import Callable, Iterable
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from itertools import count
from typing import Any

MAX_RATIO_BITS = 4096  # Beyond this, as in a long iteration, continue with ordinary floats.
MAX_SAFE_INTEGER = 2**53
FLOAT_DIGITS = 15
MAX_SHORT_FLOAT_LENGTH = 12
OPERATIONS_PER_CHECK = 8192
_UNROUNDED = Context(prec=MAX_PREC)
_operation_counter = count(1)


class TooSlowToBeExact(BaseException):
    """Tells the host to rerun the program on ordinary floats. `except Exception` ignores it."""


class ExactArithmeticDeadline:
    """Aborts exact arithmetic at `deadline`, or a few checks after a number became inexact."""

    deadline: float | None = None
    checks_since_inexact: int | None = None

    @classmethod
    def check(cls) -> None:
        if cls.deadline is None:
            return
        if cls.checks_since_inexact is not None:
            cls.checks_since_inexact += 1
        if (cls.checks_since_inexact or 0) > 2 or time.monotonic() > cls.deadline:
            raise TooSlowToBeExact


def _from_ratio(numerator: int, denominator: int) -> Any:
    """Return the ratio as an `Exact`, or as an int, `Fraction` or float if it is too large."""
    if not denominator:
        raise ZeroDivisionError("division by zero")
    if not next(_operation_counter) % OPERATIONS_PER_CHECK:
        ExactArithmeticDeadline.check()
    divisor = (
        math.gcd(numerator, denominator) if denominator > 0 else -math.gcd(numerator, denominator)
    )
    numerator //= divisor
    denominator //= divisor
    if denominator == 1 and abs(numerator) > MAX_SAFE_INTEGER:
        return numerator
    try:
        nearest = numerator / denominator
    except OverflowError:
        return Fraction(numerator, denominator)
    if denominator.bit_length() > MAX_RATIO_BITS:
        if ExactArithmeticDeadline.checks_since_inexact is None:
            ExactArithmeticDeadline.checks_since_inexact = 0
        return nearest
    number = Exact(nearest)
    number.ratio = numerator, denominator
    return number


def get_rounding_scale(precision: int) -> tuple[int, int]:
    """Return `10 ** precision` as an integer multiplier and divisor."""
    return (10**precision, 1) if precision >= 0 else (1, 10**-precision)


def _raise_ratio(a: int, b: int, c: int, d: int) -> Any:
    """Return `(a / b) ** (c / d)`, which is exact for an integer exponent of moderate size."""
    if d != 1 or (b != 1 and abs(c) * b.bit_length() > MAX_RATIO_BITS):
        return (a / b) ** (c / d)
    return _from_ratio(a**c, b**c) if c >= 0 else _from_ratio(b**-c, a**-c)


def _promote_short_float(number: Any) -> Any:
    """Convert a float with a short repr, such as one from `total_seconds()`, to an `Exact`."""
    is_float = builtins.type(number) is float and math.isfinite(number)
    return Exact(number) if is_float and len(repr(number)) <= MAX_SHORT_FLOAT_LENGTH else number


def _make_operator_pair(
    name: str, ratio_operation: Callable[[int, int, int, int], Any]
) -> tuple[Any, Any]:
    """Return the forward and reflected methods of the binary operator `name`."""

    def apply_forward(self: Exact, other: Any) -> Any:
        if isinstance(other, _RATIONAL_TYPES) or isinstance(
            other := _promote_short_float(other), Exact
        ):
            return ratio_operation(*self.as_integer_ratio(), *other.as_integer_ratio())
        return getattr(float, f"__{name}__")(self, other)

    def apply_reflected(self: Exact, other: Any) -> Any:
        if isinstance(other, _RATIONAL_TYPES) or isinstance(
            other := _promote_short_float(other), Exact
        ):
            return ratio_operation(*other.as_integer_ratio(), *self.as_integer_ratio())
        return getattr(float, f"__r{name}__")(self, other)

    return apply_forward, apply_reflected


class Exact(float):
    """A float with an exact rational value.

    If `ratio` is unset, the exact value is the decimal that the float prints as.
    """

    __slots__ = ("ratio",)
    ratio: tuple[int, int]

    # The operands are the ratios a/b and c/d.
    __add__, __radd__ = _make_operator_pair(
        "add", lambda a, b, c, d: _from_ratio(a * d + c * b, b * d)
    )
    __sub__, __rsub__ = _make_operator_pair(
        "sub", lambda a, b, c, d: _from_ratio(a * d - c * b, b * d)
    )
    __mul__, __rmul__ = _make_operator_pair("mul", lambda a, b, c, d: _from_ratio(a * c, b * d))
    __truediv__, __rtruediv__ = _make_operator_pair(
        "truediv", lambda a, b, c, d: _from_ratio(a * d, b * c)
    )
    __floordiv__, __rfloordiv__ = _make_operator_pair(
        "floordiv", lambda a, b, c, d: _from_ratio(a * d // (b * c), 1)
    )
    __mod__, __rmod__ = _make_operator_pair(
        "mod", lambda a, b, c, d: _from_ratio(a * d % (b * c), b * d)
    )
    __pow__, __rpow__ = _make_operator_pair("pow", _raise_ratio)

    def as_integer_ratio(self) -> tuple[int, int]:
        return getattr(self, "ratio", None) or Decimal(repr(self)).as_integer_ratio()

    def is_integer(self) -> bool:
        return self.as_integer_ratio()[1] == 1

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __floor__(self) -> int:
        numerator, denominator = self.as_integer_ratio()
        return numerator // denominator

    def __ceil__(self) -> int:
        numerator, denominator = self.as_integer_ratio()
        return -(-numerator // denominator)

    def __trunc__(self) -> int:
        return self.__ceil__() if self < 0 else self.__floor__()

    __int__ = __trunc__

    def __round__(self, digits: Any = None) -> Any:
        numerator, denominator = self.as_integer_ratio()
        multiplier, divisor = get_rounding_scale(digits or 0)
        quotient, remainder = divmod(numerator * multiplier, denominator * divisor)
        if 2 * remainder + quotient % 2 > denominator * divisor:  # Ties to even, as in Python.
            quotient += 1
        return quotient if digits is None else _from_ratio(quotient * divisor, multiplier)


class Written(Exact):
    """An input such as 3.10, which keeps its trailing zeros when it is converted to a string."""

    __slots__ = ("text",)
    text: str

    def __repr__(self) -> str:
        return self.text


_RATIONAL_TYPES = (int, Exact, Fraction)


def to_exact(value: Any = 0) -> Any:
    """Convert `value` to an exact number. Replaces `float` and wraps decimal literals."""
    if isinstance(value, Exact):
        return value
    if isinstance(value, int | Fraction):
        return _from_ratio(*value.as_integer_ratio())
    nearest = float(value)
    if not isinstance(value, str | Decimal) or not math.isfinite(nearest):
        return nearest
    if not nearest or (len(str(value)) <= FLOAT_DIGITS and abs(nearest) < MAX_SAFE_INTEGER):
        return Exact(nearest)
    return _from_ratio(*Decimal(value).as_integer_ratio())


def parse_question_decimal(digits: str) -> Any:
    """Parse a decimal from the question, preserving the trailing zeros of `digits`."""
    number = to_exact(digits)
    if digits[-1] != "0" or "e" in digits or not isinstance(number, Exact):
        return number
    written = Written(number)
    written.text = digits
    return written


def divide(dividend: Any, divisor: Any) -> Any:
    if isinstance(dividend, int) and isinstance(divisor, int):
        return _from_ratio(dividend, divisor)
    return _promote_short_float(dividend) / divisor


def raise_to_power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and exponent < 0:
        return _from_ratio(1, base**-exponent)
    return base**exponent


def sum_exact(values: Iterable[Any], /, start: Any = 0) -> Any:
    """Replace `sum`, adding a long column of decimals without computing a ratio for each."""
    other_values: list[Any] = []
    decimal_sum = Decimal(0)
    for value in values:
        if builtins.type(value) is Exact and not hasattr(value, "ratio"):
            decimal_sum = _UNROUNDED.add(decimal_sum, Decimal(repr(value)))
        elif builtins.type(value) is int and builtins.type(start) is int:
            start += value
        else:
            other_values.append(value)
    return builtins.sum(
        [*other_values, to_exact(decimal_sum)] if decimal_sum else other_values, start
    )


class _TypeProxyMeta(builtins.type):
    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if cls is not Type:
            return super().__call__(*arguments, **keywords)
        result_type = builtins.type(*arguments, **keywords)
        return float if result_type is Exact or result_type is Written else result_type

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, builtins.type) if cls is Type else super().__instancecheck__(value)


class Type(builtins.type, metaclass=_TypeProxyMeta):
    """Replaces `type`, so that a script sees an exact number as a `float`."""


class MissingInput(Exception):
    """Raised by a script to name an input that the question does not provide."""


# The keys are part of the stored program format.
HELPERS = {
    "__exact__": to_exact,
    "__given__": parse_question_decimal,
    "__divide__": divide,
    "__power__": raise_to_power,
    "__total__": sum_exact,
    "type": Type,
    "MissingInput": MissingInput,
}
