"""Recognize different forms of the same data: periods, options, joined lists and extra columns."""

import calendar
import datetime
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.values.tabular import TableLayout

Options = Sequence[tuple[str, str]]  # The letter and the text of each multiple-choice option
MAX_HELPER_COLUMNS = 2
_MAX_PROJECTIONS = 30
_MONTH_NUMBERS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
_PERIOD_PATTERNS = [
    re.compile(r"(?P<year>\d{4})[-/](?P<month>0?[1-9]|1[0-2])"),
    re.compile(r"(?P<month>0?[1-9]|1[0-2])/(?P<year>\d{4})"),
    re.compile(r"(?P<name>[a-z]{3,9}),? (?P<year>\d{4})"),
    re.compile(r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])"),
    re.compile(r"q(?P<quarter>[1-4])[-/ ]?(?P<year>\d{4})"),
]
_LABELLED_OPTION = re.compile(r"(?s)\(?([A-Z])(?:\)|[.:]|$)[.:]?\s*(.*)")
_SEPARATORS = (", ", "; ", "\n", " ", ",")


def parse_period(text: str) -> datetime.date | None:
    """Return the first day of the month or quarter that the lower-case `text` names."""
    for pattern in _PERIOD_PATTERNS:
        if match := pattern.fullmatch(text):
            parts = match.groupdict()
            if "quarter" in parts:
                month = 3 * int(parts["quarter"]) - 2
            else:
                month = (
                    int(parts["month"])
                    if "month" in parts
                    else _MONTH_NUMBERS.get(parts["name"], 0)
                )
            if month and int(parts["year"]):
                return datetime.date(int(parts["year"]), month, 1)
    return None


def are_different_periods(first: str, second: str) -> bool:
    """Return whether one text names a month and the other a quarter."""
    texts = [first.strip().lower(), second.strip().lower()]
    return all(map(parse_period, texts)) and ("q" in texts[0]) != ("q" in texts[1])


def find_option_letter(value: Any, options: Options) -> str | None:
    """Return the letter of the option that `value` names by its letter, its text or both."""
    parts = value if isinstance(value, list) and len(value) == 2 else [value]
    text = " ".join(map(to_plain_text, parts)).strip()
    letters = [letter for letter, option_text in options if option_text.lower() == text.lower()]
    if letters:
        return letters[0] if len(letters) == 1 else None
    match = _LABELLED_OPTION.fullmatch(text)
    for letter, option_text in options:
        if match and match[1] == letter and _split_words(match[2]) <= _split_words(option_text):
            return letter
    return None


def is_joined_list(text: Any, items: Any) -> bool:
    """Return whether `text` is the several scalar `items` with a common separator between them."""
    if not isinstance(text, str) or not isinstance(items, list) or len(items) < 2:
        return False
    if any(isinstance(item, list | dict) for item in items):
        return False
    return any(
        text.strip() == separator.join(map(to_plain_text, items)) for separator in _SEPARATORS
    )


def iter_narrower_layouts(layout: TableLayout, target: TableLayout) -> Iterator[TableLayout]:
    """Yield `layout` with the width of `target`, by merging two columns or omitting helper ones.

    Agreement on labels alone says nothing about numbers, so `target` must keep a number if
    `layout` has any.
    """
    width = len(layout.column_names)
    target_width = len(target.column_names)
    if len(layout.rows) != len(target.rows) or not 0 < width - target_width <= MAX_HELPER_COLUMNS:
        return
    if width == target_width + 1:
        for index, months in product(range(width - 1), (1, 3)):
            rows = [
                [*row[:index], _merge_cells(row[index], row[index + 1], months), *row[index + 2 :]]
                for row in layout.rows
            ]
            yield TableLayout([None] * target_width, rows)
    if target_width > 1 and (target.numeric_indexes or not layout.numeric_indexes):
        for indexes in islice(combinations(range(width), target_width), _MAX_PROJECTIONS):
            yield layout.select_columns(list(indexes))


def count_scalars(value: Any) -> int:
    """Count the scalars in `value`, not including the keys of dicts."""
    if isinstance(value, dict):
        return sum(map(count_scalars, value.values()))
    return sum(map(count_scalars, value)) if isinstance(value, list) else 1


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"-?[\w.]*\w", text.lower()))


def _merge_cells(first: Any, second: Any, months_per_period: int) -> Any:
    """Merge a year and a period's number, or two strings such as a first and a last name."""
    if type(first) is int and type(second) is int and 1000 <= first <= 9999:
        month = months_per_period * (second - 1) + 1
        if 1 <= month <= 12:
            return datetime.date(first, month, 1)
    return f"{to_plain_text(first)} {to_plain_text(second)}"
