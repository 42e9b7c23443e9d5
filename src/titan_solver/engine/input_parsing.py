"""Format and parse a script input as a user types it. Its previous value determines its type."""

import ast
import datetime
import re
from fractions import Fraction
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import UsageError
from titan_solver.tables import value_parsers
from titan_solver.tables.value_parsers import DateText
from titan_solver.values.types import BOOLEAN_WORDS, coerce_answer, is_number

_DATE_FORMATS = ("{0:%Y-%m-%d}", "{0:%B} {0.day}, {0.year}", "{0.day} {0:%B} {0.year}")
_BOOLEAN_INPUTS = BOOLEAN_WORDS | {"y": True, "n": False, "on": True, "off": False}
_RATIO = re.compile(r"(-?\d{1,99}(?:\.\d{1,99})?) ?/ ?(\d{1,99}(?:\.\d{1,99})?)")
_LEADING_ZEROS = re.compile(r"^(-?)0+(?=\d)")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_GROUPED_NUMBER = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_COMMA_BETWEEN_DIGITS = re.compile(r"\d,\d")
_SPACED_COMMA = re.compile(r",\s|:")
_CURRENCY = re.compile(r"[$€£¥₹] ?(?=[-\d.])")
_JSON_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_PARSE_ERRORS = (ArithmeticError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError)


def format_input(value: Any) -> str:
    """Return `value` as a string that `parse_input` reads back."""
    match value:
        case list() | tuple() | set():
            return f"[{', '.join(map(_format_item, value))}]"
        case dict():
            entries = (f"{_format_item(key)}: {_format_item(item)}" for key, item in value.items())
            return "{" + ", ".join(entries) + "}"
    return repr(value) if isinstance(value, bool | None) else to_plain_text(value)


def parse_input(name: str, text: str, old_value: Any) -> Any:
    """Parse `text` for the input `name` as a value of the same type as `old_value`.

    Raise `UsageError` if `text` is not of that type, or is ambiguous.
    """
    try:
        return _convert_value(text if isinstance(old_value, str) else text.strip(), old_value)
    except UsageError as error:
        raise UsageError(f"{name} {error.message}", hint=error.hint) from None
    except _PARSE_ERRORS:
        raise UsageError(
            f"{name} must be {_describe_type(old_value)}",
            hint=f"write it like {format_input(old_value):.60}",
        ) from None


def _format_item(value: Any) -> str:
    if isinstance(value, str | datetime.date):
        return repr(to_plain_text(value))
    return format_input(value)


def _describe_type(value: Any) -> str:
    match value:
        case bool():
            return "yes or no"
        case datetime.date():
            return "a date"
        case str():
            return "a date" if _detect_date_format(value) else "a string"
        case list() | tuple() | set() if value and all(map(is_number, value)):
            return "a list of numbers"
        case list() | tuple() | set():
            return "a list of items of the same type"
        case dict():
            return "a mapping of names with values of the same type"
    return "a number" if is_number(value) else "a literal value"


def _convert_value(value: Any, old_value: Any) -> Any:
    """Convert a string, or an item parsed from one, to the type of `old_value`."""
    match old_value, value:
        case bool(), _:
            return _parse_boolean(to_plain_text(value))
        case datetime.date(), str():
            return _parse_date(value)
        case str(), str() if date_format := _detect_date_format(old_value):
            return date_format.format(_parse_date(value.strip()))
        case str(), str():
            return value
        case list() | tuple() | set(), str():
            is_string_list = all(isinstance(item, str) for item in old_value)
            return _convert_value(_parse_list(value, is_string_list), old_value)
        case list() | tuple() | set(), list() | tuple() | set():
            return type(old_value)(_convert_items(list(value), list(old_value)))
        case dict(), str():
            return _convert_value(_parse_literal(value), old_value)
        case dict(), dict():
            items = _convert_items(list(value.values()), list(old_value.values()))
            return dict(zip(value, items, strict=True))
        case None, str():
            return _parse_literal(value)
        case _, str() | int() | float() if is_number(old_value) and not isinstance(value, bool):
            return _parse_number(value, old_value) if isinstance(value, str) else value
    raise ValueError


def _convert_items(items: list[Any], old_items: list[Any]) -> list[Any]:
    """Convert `items` to the type of `old_items`, unless those are empty or of mixed types."""
    if len(set(map(_describe_type, old_items))) != 1:
        return items
    if isinstance(old_items[0], str):
        items = [to_plain_text(item) for item in items]
    return [_convert_value(item, old_items[0]) for item in items]


def _parse_boolean(text: str) -> bool:
    if text.lower() not in _BOOLEAN_INPUTS:
        raise ValueError
    return _BOOLEAN_INPUTS[text.lower()]


def _parse_number(text: str, old_value: Any) -> Any:
    if ratio := _RATIO.fullmatch(text):
        return coerce_answer(Fraction(ratio[1]) / Fraction(ratio[2]))
    text = _LEADING_ZEROS.sub(r"\1", value_parsers.to_half_width(text)).removesuffix(".")
    # "20%" is 20 if the old value was 15, and 0.2 if it was 0.15. For 0 or 1.15 it is ambiguous.
    if "%" in text and (not old_value or 1 <= abs(old_value) < 2):
        raise UsageError("could be a percentage or a fraction", hint="write it without the % sign")
    is_in_percent = abs(old_value) >= 1
    for decimal_separator in ".,":
        number = value_parsers.parse_number(text, decimal_separator, is_in_percent)
        if number is not None:
            return number
    raise ValueError


def _parse_date(text: str) -> datetime.date:
    date_text = DateText.match(text)
    if not date_text:
        raise ValueError
    candidates = {date_text.to_date(day_first) for day_first in (True, False)} - {None}
    if len(candidates) > 1:
        raise UsageError("could have its day or its month first", hint="write it like 2024-03-31")
    date = candidates.pop() if candidates else None
    if type(date) is not datetime.date:
        raise ValueError
    return date


def _detect_date_format(text: str) -> str | None:
    """Return the entry of `_DATE_FORMATS` in which `text` is written, or None."""
    date_text = DateText.match(text)
    date = date_text.to_date(day_first=True) if date_text else None
    if not date:
        return None
    for date_format in _DATE_FORMATS:
        if date_format.format(date) == text:
            return date_format
    return None


def _parse_list(text: str, is_string_list: bool) -> Any:
    """Parse a list. Its brackets are optional, and so are the quotes if `is_string_list`."""
    content = text[1:-1] if text[:1] + text[-1:] in ("[]", "()", "{}") else text
    if is_string_list and not _QUOTED.match(content.strip()):
        return [item.strip() for item in content.split(",") if item.strip()]
    return _parse_literal(f"[{content}]")


def _parse_literal(text: str) -> Any:
    """Parse a Python or JSON literal.

    Amounts such as $1,000 are accepted if the items are separated by a comma and a space.
    """
    segments = _QUOTED.split(text)  # Even indexes are outside quotes.
    unquoted = "\0".join(segments[::2])
    if _SPACED_COMMA.search(unquoted):
        unquoted = _GROUPED_NUMBER.sub(lambda match: match[0].replace(",", ""), unquoted)
        is_nested = re.search(r"[\])], *[\[(]", unquoted)
        is_ambiguous = bool(_COMMA_BETWEEN_DIGITS.search(unquoted)) and not is_nested
    else:
        is_ambiguous = bool(re.search(r"\d,\d{3}(?!\d)", unquoted))
    if is_ambiguous:
        raise UsageError(
            "has a comma that may or may not end an item",
            hint="put a space after each one that does, and write decimals with a point",
        )
    unquoted = re.sub(r"[A-Za-z]+", _translate_json_constant, _CURRENCY.sub("", unquoted))
    segments[::2] = unquoted.split("\0")
    value = ast.literal_eval("".join(segments))
    _check_finite(value)
    return value


def _translate_json_constant(match: re.Match[str]) -> str:
    word = match[0].lower()
    return repr(_JSON_CONSTANTS[word]) if word in _JSON_CONSTANTS else match[0]


def _check_finite(value: Any) -> None:
    """Raise `ValueError` if `value` contains infinity or an ellipsis at any depth."""
    if re.search(r"(?<![\w'])(inf|Ellipsis)\b", _QUOTED.sub("", repr(value))):
        raise ValueError
