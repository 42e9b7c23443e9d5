"""A lenient comparison, for two values that a review says differ only in form."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, combinations, islice, product
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.values.agreement import OutputFormat, are_equivalent
from titan_solver.values.compare import parse_value
from titan_solver.values.tabular import TableLayout, iter_layouts
from titan_solver.values.types import is_number

_SEPARATOR = re.compile(r"\s*[,;\n]\s*|\s+")
_MAX_PROJECTIONS = 130


def have_same_data(first: Any, second: Any, output_format: OutputFormat) -> bool:
    """Return whether the values have the same words and numbers in each row.

    One of them may have further columns. Two strings or lists that are no tables must have the
    same tokens in the same order.
    """
    if are_equivalent(first, second, output_format):
        return True
    dict_count = sum(isinstance(value, dict) for value in (first, second))
    if not output_format.is_table_question and not dict_count:
        return not output_format.requires_string and _tokenize(first) == _tokenize(second)
    layout_count = 1 if dict_count == 2 else None  # The keys of two dicts are part of their data.
    for pair in product(*(islice(iter_layouts(value), layout_count) for value in (first, second))):
        narrow, wide = sorted(pair, key=lambda layout: len(layout.column_names))
        if len(narrow.rows) != len(wide.rows) or not _have_same_named_columns(narrow, wide):
            continue
        expected_rows = _summarize_rows(narrow, output_format.requires_order)
        for projection in islice(_iter_projections(wide), _MAX_PROJECTIONS):
            if _summarize_rows(projection, output_format.requires_order) == expected_rows:
                return True
    return False


def _iter_projections(layout: TableLayout) -> Iterator[TableLayout]:
    """Yield `layout`, and its subsets of columns that keep a number if it has any."""
    yield layout
    if len(layout.rows) == 1 and not any(layout.column_names):
        return  # It may be a list of several answers.
    indexes = range(len(layout.column_names))
    numeric_indexes = set(layout.numeric_indexes)
    for subset in chain.from_iterable(combinations(indexes, size) for size in indexes[1:]):
        if not numeric_indexes or numeric_indexes.intersection(subset):
            yield layout.select_columns(list(subset))


def _have_same_named_columns(first: TableLayout, second: TableLayout) -> bool:
    """Return whether each column name that both layouts have holds the same numbers in both."""

    def count_numbers(layout: TableLayout, name: str | None) -> Counter[str]:
        column = layout.select_columns([layout.column_names.index(name)])
        return Counter(filter(_is_numeric_token, _tokenize(column.rows)))

    shared_names = set(first.column_names) & set(second.column_names) - {None}
    return all(count_numbers(first, name) == count_numbers(second, name) for name in shared_names)


def _summarize_rows(layout: TableLayout, is_ordered: bool) -> list[tuple[list[str], list[str]]]:
    """Return the words of each row in sorted order, and its numbers in their own order."""
    summaries = []
    for tokens in map(_tokenize, layout.rows):
        words = sorted(token for token in tokens if not _is_numeric_token(token))
        summaries.append((words, list(filter(_is_numeric_token, tokens))))
    return summaries if is_ordered else sorted(summaries)


def _is_numeric_token(token: str) -> bool:
    return token.removeprefix("-")[:1].isdigit()


def _tokenize(value: Any) -> list[str]:
    if isinstance(value, dict):
        return _tokenize(list(value.values()))
    if isinstance(value, list):
        return [token for item in value for token in _tokenize(item)]
    if isinstance(value, datetime.date):
        return [to_plain_text(value).removesuffix("T00:00:00")]
    value = parse_value(value)
    if is_number(value):
        return [str(int(value)) if value % 1 == 0 else f"{float(value):.12g}"]
    return list(filter(None, _SEPARATOR.split(to_plain_text(value))))
