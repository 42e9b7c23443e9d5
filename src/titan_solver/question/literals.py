"""Find the literals in a question: numbers, dates, lists and quoted strings."""

import ast
import calendar
import datetime
import keyword
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from titan_solver.script.syntax import QuestionValues, parse
from titan_solver.values.formatted_number import preserve_trailing_zeros
from titan_solver.values.types import parse_number_text

LiteralType = Literal["number", "date", "list", "text", "truth"]
MAX_NUMBER_DIGITS = 4000  # Slightly below Python's limit for parsing an integer.
_MONTHS = "January February March April May June July August September October November December"
_MONTH_NUMBERS = {name: number for number, name in enumerate(_MONTHS.split(), 1)}
_MONTH = "|".join(_MONTH_NUMBERS)
_LIST = r"\[(?:[^][]|\[[^][]*\])*+\]"
_DIGITS = r"(?=[\d.])(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+|(?<!\w)(?=\.\d))(?:\.\d+)?"
_EXPONENT = r"[eE][-+]?\d\d?(?!\w)"
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])\d{1,12},\d\d?(?![\d]|,\d)", re.ASCII)
_LITERAL = re.compile(
    rf"""
      "(?P<list>{_LIST})" | (?P<list2>{_LIST})
    | (?<!\w)"(?P<text>[^"]*+)"(?!\w) | “(?P<text2>[^“”]*+)” | (?<!`)`(?P<text3>[^`]++)`(?!`)
    | (?<![\w'])'(?P<text4>[^'\n]++)'(?!\w) | ‘(?P<text5>[^‘’\n]++)’(?!\w)
    | (?<![\w-])(?P<date>\d{{4}}-\d\d-\d\d
        | (?:{_MONTH})\ \d\d?,\ \d{{4}} | \d\d?\ (?:{_MONTH})\ \d{{4}})(?![\w-])
    | (?<![\d.])(?P<number>(?:(?<![\w)%-])(?<![\d)%]\ )-)?{_DIGITS}(?:{_EXPONENT})?)
    """,
    re.VERBOSE | re.ASCII,
)
PERCENT_SUFFIX = re.compile(r" ?(%|per ?cent)")


class QuestionLiteral(NamedTuple):
    """A value in a question, with its character offsets `start` and `end`.

    A date's value is its ISO string. `name` is set if the value fills a template field.
    """

    type: LiteralType
    value: Any
    start: int
    end: int
    name: str = ""
    is_percent: bool = False

    @property
    def parameter_name(self) -> str:
        """`name` as an identifier: `class` becomes `class_`, and `unit price` `unit_price`."""
        name = "".join(char if f"_{char}".isidentifier() else "_" for char in self.name)
        if name and not name.isidentifier():
            name = f"_{name}"
        return f"{name}_" if keyword.iskeyword(name) else name


def find_literals(question: str, start: int = 0, end: int | None = None) -> list[QuestionLiteral]:
    """Return the literals in `question[start:end]`, with offsets relative to `question`."""
    literals = []
    for match in _LITERAL.finditer(question, start, len(question) if end is None else end):
        group_name = match.lastgroup or ""
        text = match[group_name]
        span = match.span(group_name)
        if group_name.startswith("text"):
            literals.append(QuestionLiteral("text", text, *span))
        elif group_name == "number":
            if len(text) <= MAX_NUMBER_DIGITS:
                is_percent = bool(PERCENT_SUFFIX.match(question, span[1]))
                digits = text.replace(",", "")
                value = parse_number_text(f"{Decimal(digits):f}")  # This expands an exponent.
                number = preserve_trailing_zeros(value, digits)
                literals.append(QuestionLiteral("number", number, *span, is_percent=is_percent))
        elif group_name == "date":
            if iso_date := _to_iso_date(text):
                literals.append(QuestionLiteral("date", iso_date, *span))
        elif (items := _parse_list(text)) is not None:
            literals.append(QuestionLiteral("list", items, *span))
        elif match[0].startswith('"'):
            literals.append(QuestionLiteral("text", text, *span))
        else:  # The brackets are not a list, so search between them.
            literals += find_literals(question, span[0] + 1, span[1] - 1)
    return literals


def split_around_literals(question: str, literals: Iterable[QuestionLiteral]) -> list[str]:
    """Return the segments of `question` before, between and after `literals`."""
    segments = []
    position = 0
    for literal in literals:
        segments.append(question[position : literal.start])
        position = literal.end
    segments.append(question[position:])
    return segments


def extract_question_values(question: str, literals: Sequence[QuestionLiteral]) -> QuestionValues:
    """Return the values that script normalization needs from `question`.

    The numbers include those inside lists, dates and strings.
    """
    other_forms = [
        *re.findall(rf"(?<![\d.])\d{{1,17}}(?:\.\d{{1,10}})?{_EXPONENT}", question, re.ASCII),
        *(text.replace(",", ".") for text in _DECIMAL_COMMA.findall(question)),
    ]
    number_texts = frozenset(
        text.replace(",", "")
        for text in (*re.findall(_DIGITS, question, re.ASCII), *other_forms)
        if len(text) <= MAX_NUMBER_DIGITS
    )
    has_single_sequence = len(literals) == 1 and literals[0].type in ("text", "list")
    return QuestionValues(
        question, number_texts, literals[0].value if has_single_sequence else None
    )


def get_literal_type(value: Any) -> LiteralType:
    """Return the type name of `value`. These names are inputs to stored keys."""
    if isinstance(value, bool):
        return "truth"
    if isinstance(value, int | float | Decimal):
        return "number"
    if isinstance(value, datetime.date):
        return "date"
    return "list" if isinstance(value, list) else "text"


def _to_iso_date(text: str) -> str | None:
    """Return the date in `text` as an ISO string, or None if there is no such date."""
    month = next((number for name, number in _MONTH_NUMBERS.items() if name in text), None)
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if month:
        day, year = numbers
    else:
        year, month, day = numbers
    if year and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]:
        return datetime.date(year, month, day).isoformat()
    return None


def _parse_list(text: str) -> list[Any] | None:
    """Parse `text` as a Python list of numbers and strings; None if it is invalid or ambiguous."""
    if re.search(r"\d,\d{3}\b|\d\.\d{16}", text) and re.search(r", |\d\.\d{16}", text):
        # [1,200, 35] has two items to a reader and three to Python. Long decimals lose digits.
        return None
    try:
        (statement,) = parse(text).body
        items = ast.literal_eval(statement.value) if isinstance(statement, ast.Expr) else None
    except OverflowError, RecursionError, SyntaxError, TypeError, ValueError:
        return None
    return items if isinstance(items, list) and _is_supported_item(items) else None


def _is_supported_item(item: object) -> bool:
    if isinstance(item, list):
        return all(map(_is_supported_item, item))
    return isinstance(item, int | str) or (isinstance(item, float) and abs(item) < 1e308)
