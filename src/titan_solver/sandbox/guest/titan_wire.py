"""Encode a script's value as JSON data, which `values/codec.py` decodes on the host."""

import datetime
import enum
import math
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import count, islice

import mpmath
import sympy
from titan_exact import FLOAT_DIGITS, MAX_SAFE_INTEGER, Exact

MAX_ITEMS = 100_000
MAX_DECIMAL_PLACES = 40


def encode(value: object) -> object:
    """Return `value` as a JSON null, boolean, number or string, or else as `[tag, content]`."""
    if type(value) is str or (type(value) is int and abs(value) < MAX_SAFE_INTEGER):
        return value
    match value:
        case Exact():
            return _encode_exact(value)
        case enum.Enum():
            return encode(value.value) if isinstance(value, int | str) else value.name
        case None | bool() | float() | str():
            return value
        case int():
            return ["int", hex(value)]
        case Fraction():
            return ["fraction", [hex(value.numerator), hex(value.denominator)]]
        case Decimal():
            return ["decimal", str(value)]
        case complex():
            return value.real if value.imag == 0 else str(value)
        case datetime.datetime():
            return ["datetime", value.isoformat()]
        case datetime.date():
            return ["date", value.isoformat()]
        case datetime.time():
            return ["time", value.isoformat()]
        case datetime.timedelta():
            return str(value)
        case bytes():
            return value.decode()
        case mpmath.mpf():
            return ["decimal", str(value)]
        case sympy.MatrixBase():
            return encode(value.tolist())
        case sympy.Basic():
            return encode(_from_sympy(value))
        case Mapping():
            return ["dict", [[encode(key), encode(item)] for key, item in value.items()]]
        case set() | frozenset():
            return encode(sorted(value, key=lambda item: (type(item) is str, item)))
        case Iterable():
            items = [encode(item) for item in islice(value, MAX_ITEMS + 1)]
            if len(items) > MAX_ITEMS:
                raise ValueError(f"the value has more than {MAX_ITEMS:,} items")
            return ["list", items]
    raise TypeError(f"the value is a {type(value).__name__}, which is not an answer")


def _encode_exact(value: Exact) -> object:
    """Encode `value` as a float, unless that would lose significant digits."""
    numerator, denominator = value.as_integer_ratio()
    if denominator == 1:
        return encode(numerator)
    if 10**MAX_DECIMAL_PLACES % denominator:
        # As a float, a value such as 1 - 6 ** -25 would be mistaken for a round number with
        # floating-point error.
        is_nearly_round = math.isclose(value, float(f"{value:.9g}"), rel_tol=1e-15)
        is_large = abs(value) >= 10 ** (FLOAT_DIGITS - 6)
        return encode(Fraction(numerator, denominator)) if is_nearly_round or is_large else value
    if 10_000 % denominator == 0 and abs(value) < 1e7:
        # With so few digits, the host's cleanup of floating-point error leaves it unchanged.
        return value
    precision = next(precision for precision in count() if 10**precision % denominator == 0)
    return ["decimal", f"{numerator * 10**precision // denominator}e-{precision}"]


def _from_sympy(value: sympy.Basic) -> object:
    if value in (sympy.true, sympy.false):
        return bool(value)
    if isinstance(value, sympy.FiniteSet | sympy.Tuple):
        return list(value)
    if value.is_Rational:
        return Fraction(value.p, value.q)
    if value in (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
        return float("nan")
    if value.is_Float and value._prec > sys.float_info.mant_dig:
        return Decimal(str(value))
    return float(value) if value.is_number and value.is_real else str(value)
