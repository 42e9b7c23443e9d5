"""Record the branch outcomes of a stored script's subtractions and divisions.

`script/instrument.py` inserts the calls. Each instrumented operation has three consecutive bits of
the outcome mask, one for each possible outcome. The parameter `bit` is the lowest of the three.
"""

from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

_NUMBER_TYPES = (int, float, Fraction, Decimal)
_outcome_mask = 0


def pop_outcome_mask() -> int:
    """Return the outcome mask of the case that has just run, and reset it."""
    global _outcome_mask
    mask = _outcome_mask
    _outcome_mask = 0
    return mask


def record_sign(difference: Any, bit: int) -> Any:
    """Record whether `difference` is negative, zero or positive, and return it."""
    global _outcome_mask
    if isinstance(difference, _NUMBER_TYPES):
        _outcome_mask |= bit << 2 if difference > 0 else bit << 1 if difference == 0 else bit
    elif isinstance(difference, timedelta):
        record_sign(difference / timedelta(seconds=1), bit)
    return difference


def record_integrality(quotient: Any, bit: int) -> Any:
    """Record whether `quotient` is an integer, and return it."""
    global _outcome_mask
    if isinstance(quotient, _NUMBER_TYPES):
        is_integer = quotient.is_integer() if isinstance(quotient, float) else not quotient % 1
        _outcome_mask |= bit if is_integer else bit << 1
    return quotient


def record_remainder(operator: str, dividend: Any, divisor: Any, bit: int) -> Any:
    """Record whether the division has a remainder, and apply `operator` ("//", "%" or "divmod")."""
    global _outcome_mask
    operand_types: Any = timedelta if isinstance(dividend, timedelta) else _NUMBER_TYPES
    if isinstance(dividend, operand_types) and isinstance(divisor, operand_types):
        _outcome_mask |= bit << 1 if dividend % divisor else bit
    if operator == "divmod":
        return divmod(dividend, divisor)
    return dividend // divisor if operator == "//" else dividend % divisor


INSTRUMENTATION = {
    "__sign__": record_sign,
    "__whole__": record_integrality,
    "__divided__": record_remainder,
}
