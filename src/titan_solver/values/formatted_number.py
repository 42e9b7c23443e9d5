"""Numbers that keep their source text, because version 3.10 is not version 3.1."""

import re
from typing import Any

_TRAILING_ZERO = re.compile(r"-?\d+\.\d*0")


class FormattedNumber:
    """A number whose `text` has trailing zeros. It otherwise behaves as its int or float value."""

    text: str


class _FormattedInt(FormattedNumber, int):
    pass


class _FormattedFloat(FormattedNumber, float):
    pass


def preserve_trailing_zeros(number: Any, text: str) -> Any:
    """Return `number`, as a `FormattedNumber` if `text` is a decimal that ends in a zero."""
    if type(number) not in (int, float) or not _TRAILING_ZERO.fullmatch(text):
        return number
    formatted = _FormattedInt(number) if number == int(number) else _FormattedFloat(number)
    formatted.text = text
    return formatted
