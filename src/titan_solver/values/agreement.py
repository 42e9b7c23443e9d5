"""Decide whether two scripts' values are equivalent, and which representation to return."""

import datetime
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from typing import Any, Literal

from titan_solver._support.jsonio import dumps
from titan_solver.values.compare import is_same_value, parse_value, to_iso_date
from titan_solver.values.forms import (
    Options,
    are_different_periods,
    count_scalars,
    find_option_letter,
    is_joined_list,
    iter_narrower_layouts,
    parse_period,
)
from titan_solver.values.tabular import (
    TableLayout,
    are_layouts_equivalent,
    is_table,
    iter_layouts,
    make_sort_key,
)
from titan_solver.values.types import is_number

RowPart = Literal["", "label", "figure"]
MIN_ROUNDED_DIGITS = 3
MAX_PARSED_STRING_LENGTH = 40
FLOAT_DIGITS = 17
_BOOLEAN_WORDS = {"yes": True, "no": False, "true": True, "false": False}
_HAS_YEAR = re.compile(r"\d{4}")


@dataclass(frozen=True)
class OutputFormat:
    """The format that a question requires of its answer. Other format differences are ignored.

    `question_strings` are the question's string literals in lower case: an answer that equals one
    is not parsed as a number or a boolean. `question_lists` has the `make_unordered_key` of each
    list in the question: for a permutation of one, the order is always significant.

    A table question may request only one `row_part` of a query's result: the label or the number
    of the selected row. `precision` is the requested number of decimal places. `options` are those
    of a multiple-choice question.
    """

    requires_order: bool = True
    requires_rounding: bool = True
    requires_string: bool = False
    requires_list: bool = False
    ties_to_even: bool = False
    question_strings: frozenset[str] = frozenset()
    question_lists: frozenset[str] = frozenset()
    is_table_question: bool = False
    row_part: RowPart = ""
    precision: int | None = None
    options: Options = ()


def are_equivalent(
    first: Any, second: Any, output_format: OutputFormat, precisions: Collection[int] = ()
) -> bool:
    """Return whether `first` and `second` are the same answer under `output_format`.

    `precisions` are the numbers of decimal places to which either script rounds.
    """
    if is_same_value(first, second):
        return True
    if output_format.options:
        letters = {find_option_letter(value, output_format.options) for value in (first, second)}
        if None not in letters:
            return len(letters) == 1
    if is_joined_list(first, second) or is_joined_list(second, first):
        return True
    are_strings = isinstance(first, str) and isinstance(second, str)
    if are_strings and (output_format.requires_string or are_different_periods(first, second)):
        return False
    first = _parse_scalar(first, output_format)
    second = _parse_scalar(second, output_format)
    if is_number(first) and is_number(second):
        if output_format.is_table_question and _is_within_float_error(first, second):
            return True
        allowed_precisions = () if output_format.requires_rounding else precisions
        return is_same_value(first, second) or any(
            _is_rounded_form(first, second, precision) for precision in allowed_precisions
        )
    has_collection = any(isinstance(value, list | dict) for value in (first, second))
    are_dicts = isinstance(first, dict) and isinstance(second, dict)
    if output_format.is_table_question and has_collection and not are_dicts:
        return _are_tables_equivalent(first, second, output_format, precisions)
    if isinstance(first, dict) or isinstance(second, dict):
        first_pairs = _to_pairs(first)
        second_pairs = _to_pairs(second)
        if first_pairs is None or second_pairs is None:
            return False
        if output_format.is_table_question:
            first_pairs, second_pairs = (
                [[_parse_scalar(key, output_format), item] for key, item in pairs]
                for pairs in (first_pairs, second_pairs)
            )
        is_ordered = output_format.requires_order and not are_dicts
        return _are_items_equivalent(
            first_pairs, second_pairs, is_ordered, output_format, precisions
        )
    if isinstance(first, list) and isinstance(second, list):
        is_ordered = (
            output_format.requires_order
            or make_unordered_key(first) in output_format.question_lists
        )
        return _are_items_equivalent(first, second, is_ordered, output_format, precisions)
    for wrapper, item in ((first, second), (second, first)):
        if isinstance(wrapper, list) and len(wrapper) == 1:
            return are_equivalent(wrapper[0], item, output_format, precisions)
    return bool(first == second)


def rank_representation(
    value: Any, output_format: OutputFormat
) -> tuple[int, int, bool, bool, bool, int]:
    """Return a sort key for equivalent values: requested form, then simplest, then most precise."""
    is_wrapped = isinstance(value, list) and len(value) == 1
    unwrapped = value[0] if is_wrapped else value
    is_string = isinstance(unwrapped, str)
    digit_count = len(re.sub(r"\D", "", dumps(unwrapped)))
    if output_format.is_table_question and digit_count > FLOAT_DIGITS:
        digit_count = 0  # The extra digits come from floating-point error in the cells.
    table_rank = _rank_table_form(value, output_format) if output_format.is_table_question else 0
    # A value that has more columns is preferred, unless the other is all that was requested.
    is_requested_part = table_rank == 0 and bool(output_format.row_part)
    size_rank = 0
    if output_format.is_table_question:
        size_rank = -sys.maxsize if is_requested_part else -count_scalars(value)
    return (
        size_rank,
        table_rank,
        is_wrapped != output_format.requires_list,
        is_string != output_format.requires_string,
        isinstance(unwrapped, list),
        -digit_count,
    )


def _rank_table_form(value: Any, output_format: OutputFormat) -> int:
    """Rank the form of `value`, lowest first.

    The order is: only the requested part, a table with several rows, a dict, a one-row table, and
    then anything else.
    """
    layout = next(iter_layouts(value), None)
    if layout is None or len(layout.column_names) == 1:
        is_nested = isinstance(value, list) and any(isinstance(item, list | dict) for item in value)
        is_list_of_parts = isinstance(value, list) and len(value) > 1 and not output_format.row_part
        return 4 if is_nested or is_list_of_parts else 0
    if is_table(value):
        return 1 if len(value) > 1 else 3
    return 2 if isinstance(value, dict) and len(value) > 1 else 4


def _are_tables_equivalent(
    first: Any, second: Any, output_format: OutputFormat, precisions: Collection[int]
) -> bool:
    item_format = replace(output_format, requires_order=True, row_part="")

    def iter_parsed_layouts(value: Any) -> Iterator[TableLayout]:
        for layout in iter_layouts(value):
            yield TableLayout(
                layout.column_names,
                [
                    [None if cell == "" else _parse_scalar(cell, item_format) for cell in row]
                    for row in layout.rows
                ],
            )

    def are_cells_equivalent(first_cell: Any, second_cell: Any) -> bool:
        return are_equivalent(first_cell, second_cell, item_format, precisions)

    for pair in product(iter_parsed_layouts(first), iter_parsed_layouts(second)):
        narrow, wide = sorted(pair, key=lambda layout: len(layout.column_names))
        if len(narrow.column_names) == 1 and len(wide.column_names) == 2:
            wide = wide.select_columns(select_requested_columns(wide, output_format) or [0, 1])
        elif (
            len(narrow.column_names) == len(narrow.rows) == len(wide.rows) == 1
            and output_format.row_part == "label"
        ):
            (label,) = narrow.rows[0]  # The other value may be the label's entire row.
            if (
                isinstance(label, str)
                and label in wide.rows[0]
                and _has_named_columns(first, second)
            ):
                return True
        for candidate in (wide, *iter_narrower_layouts(wide, narrow)):
            if are_layouts_equivalent(
                narrow, candidate, output_format.requires_order, are_cells_equivalent
            ):
                return True
    return False


def _has_named_columns(*values: Any) -> bool:
    return any(is_table(value) or is_table([value]) for value in values)


def select_requested_columns(layout: TableLayout, output_format: OutputFormat) -> list[int]:
    """Return the index of the requested column of a label-number `layout`, as a one-item list.

    Return an empty list if `output_format` requests neither column, or if the choice is ambiguous.
    """
    if len(layout.column_names) != 2 or not layout.numeric_indexes:
        return []
    number_index = layout.numeric_indexes[-1]
    if output_format.row_part == "figure":
        return [number_index] if len(layout.rows) == len(layout.numeric_indexes) == 1 else []
    is_labelled = len(layout.numeric_indexes) == 1 or all(layout.column_names)
    return [1 - number_index] if output_format.row_part == "label" and is_labelled else []


def make_unordered_key(items: list[Any]) -> str:
    """Return a key that is the same for every permutation of `items`."""
    return repr(sorted(map(dumps, items)))


def _parse_scalar(value: Any, output_format: OutputFormat) -> Any:
    """Parse a string `value` as a boolean, number or date, and convert a midnight to its date."""
    if isinstance(value, datetime.datetime) and value.timetz() == datetime.time.min:
        return value.date()
    if not isinstance(value, str) or len(value) > MAX_PARSED_STRING_LENGTH:
        return value
    text = value.strip().lower()
    if text in output_format.question_strings:
        return value
    if text.rstrip(".") in _BOOLEAN_WORDS:
        return _BOOLEAN_WORDS[text.rstrip(".")]
    if is_number(number := parse_value(text)):
        return number
    if not _HAS_YEAR.search(text):
        return value
    if output_format.is_table_question and (first_day := parse_period(text)):
        return first_day
    # An ambiguous date such as 03/04/2024 stays a string.
    iso_date = to_iso_date(value)
    is_unambiguous = iso_date and (
        text[:4].isdigit() or iso_date == to_iso_date(value, dayfirst=True)
    )
    return datetime.date.fromisoformat(iso_date) if iso_date and is_unambiguous else value


def _is_within_float_error(first: Any, second: Any) -> bool:
    """Return whether the numbers differ only by the error of a query's floating-point sum."""
    has_float = float in (type(first), type(second))
    return has_float and abs(Fraction(first) - Fraction(second)) * 10**13 <= abs(first)


def _is_rounded_form(first: Any, second: Any, precision: int) -> bool:
    """Return whether one number is the other rounded to `precision` decimal places."""
    scaled = [
        Fraction(repr(number) if type(number) is float else number) * 10**precision
        for number in (first, second)
    ]
    rounded, exact = sorted(scaled, key=lambda number: number.denominator)
    has_min_digits = abs(rounded) >= 10 ** (MIN_ROUNDED_DIGITS - 1)
    return bool(rounded.denominator == 1 and has_min_digits and 2 * abs(rounded - exact) <= 1)


def _to_pairs(value: Any) -> list[list[Any]] | None:
    if isinstance(value, dict):
        return [[list(key) if isinstance(key, tuple) else key, item] for key, item in value.items()]
    is_pairs = isinstance(value, list) and all(
        isinstance(pair, list) and len(pair) == 2 for pair in value
    )
    return value if is_pairs else None


def _are_items_equivalent(
    first: list[Any],
    second: list[Any],
    is_ordered: bool,
    output_format: OutputFormat,
    precisions: Collection[int],
) -> bool:
    if len(first) != len(second):
        return False
    if not is_ordered:
        first, second = (sorted(items, key=make_sort_key) for items in (first, second))
    item_format = OutputFormat(
        requires_order=True,
        requires_rounding=output_format.requires_rounding,
        requires_string=output_format.requires_string,
        question_strings=output_format.question_strings,
    )
    return all(
        are_equivalent(a, b, item_format, precisions) for a, b in zip(first, second, strict=True)
    )
