"""Round ties away from zero, as spreadsheets do. Python rounds them to even."""

import builtins
import math
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from typing import Any

from titan_exact import FLOAT_DIGITS, Exact, get_rounding_scale, to_exact

_PRECISION = re.compile(r"\.(\d+)")


def _to_ratio(number: Any) -> tuple[int, int] | None:
    """Return a finite rational `number` as an integer ratio, else None.

    An ordinary float is treated as the decimal that it prints as.
    """
    if builtins.type(number) is float:
        number = Decimal(repr(number))
    if isinstance(number, Decimal) and not number.is_finite():
        return None
    is_rational = isinstance(number, int | Exact | Fraction | Decimal)
    return number.as_integer_ratio() if is_rational else None


def round_half_up(number: Any, ndigits: Any = None) -> Any:
    """Replace `round`, rounding ties away from zero."""
    if not (ratio := _to_ratio(number)):
        return builtins.round(number, ndigits)
    numerator, denominator = ratio
    precision = ndigits or 0
    multiplier, divisor = get_rounding_scale(precision)
    rounded = (2 * abs(numerator) * multiplier + denominator * divisor) // (
        2 * denominator * divisor
    )
    if numerator < 0:
        rounded = -rounded
    if ndigits is None:
        return rounded
    if isinstance(number, int):
        return rounded * divisor // multiplier
    if isinstance(number, Decimal):
        return Decimal(f"{rounded}e{-precision}")
    if isinstance(number, Fraction):
        return Fraction(rounded * divisor, multiplier)
    return to_exact(rounded * divisor) / multiplier


class _HalfUpFormatter:
    """Wraps a number so that string formatting rounds its ties away from zero."""

    def __init__(self, number: Any) -> None:
        self._number = number

    def __format__(self, spec: str) -> str:
        precision_match = _PRECISION.search(spec)
        if spec[-1:] in ("f", "F", "%") and (ratio := _to_ratio(self._number)):
            precision = int(precision_match[1]) if precision_match else 6
            digit_count = ratio[0].bit_length() + ratio[1].bit_length() + precision + FLOAT_DIGITS
            with localcontext(prec=digit_count, rounding=ROUND_HALF_UP):
                full_spec = spec if precision_match else f"{spec[:-1]}.{precision}{spec[-1]}"
                return format(Decimal(ratio[0]) / ratio[1], full_spec)
        is_short = precision_match and int(precision_match[1]) < FLOAT_DIGITS
        return format(float(self) if is_short else self._number, spec)

    def __float__(self) -> float:
        # `%` and the other formats work on floats, so a tie is moved just past its midpoint.
        number = float(self._number)
        return math.nextafter(number, number * 2)

    def __int__(self) -> int:
        return int(self._number)

    def __str__(self) -> str:
        return str(self._number)

    def __repr__(self) -> str:
        return repr(self._number)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._number, name)


def wrap_for_format(value: Any) -> Any:
    return _HalfUpFormatter(value) if isinstance(value, float | Fraction | Decimal) else value


def wrap_each_for_format(values: Any) -> Any:
    """Wrap each number in `values`, the right operand of `template % values`."""
    if isinstance(values, dict):
        return {name: wrap_for_format(value) for name, value in values.items()}
    return (
        tuple(map(wrap_for_format, values))
        if isinstance(values, tuple)
        else wrap_for_format(values)
    )


# The keys are the names that `script/rounding.py` inserts into programs.
ROUNDING = {
    "__round__": round_half_up,
    "__shown__": wrap_for_format,
    "__shown_each__": wrap_each_for_format,
}
