"""Detect cells that are not numbers or dates, in a column that mostly is.

The reader turns such cells into missing values if they are few, and else leaves the whole column
as text, so there are two cases.
"""

import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

lazy from dateutil import parser

from titan_solver._support.jsonio import to_plain_text
from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.sql.edits import ReplaceValues, SetCells, TableEdit
from titan_solver.tables.cells import is_null_marker, is_sentinel_text
from titan_solver.tables.foreign_keys import has_key_name
from titan_solver.tables.formatting import format_count, format_list, quote_cell
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import TableUsage
from titan_solver.tables.value_parsers import parse_number
from titan_solver.validation.anomalies.anomaly import Anomaly

_MIN_PARSED_SHARE = 0.6
_MAX_DISTINCT_CELLS = 1000
_MAX_AFFIX_COUNT = 8
_DECORATED_NUMBER = re.compile(r"(?:[^\d\s.-]{1,3}\.? ?)?(-?\d[\d,. ]*?) ?([^\d\s,.][^\d]{0,30})?")
_MULTIPLIERS = {"k": 10**3, "K": 10**3, "M": 10**6, "千": 10**3, "万": 10**4, "만": 10**4}
BuildEdit = Callable[[dict[str, Any]], TableEdit]


def detect_unparsed_cells(
    tables: Tables, column_ref: ColumnRef, usage: TableUsage
) -> Iterator[Anomaly]:
    table = tables[column_ref.table]
    data_type = tables.get_column(column_ref).data_type
    column = quote_column(tables, column_ref)
    source = quote_table(tables, column_ref.table)
    if data_type in ("number", "date"):
        cells = table.find_invalid_cells(column_ref.column)
        counts = Counter(text for _, text in cells)
        value = f"{column}::{'DOUBLE' if data_type == 'number' else 'DATE'}"
        build_edit: BuildEdit = partial(_set_cells, column_ref.column, cells)
    elif cast := _select_cast(tables, column_ref):
        value = cast
        query = f"""SELECT {column}, count(*) FROM {source}
            WHERE {column} NOT NULL AND {value} IS NULL
            GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_MAX_DISTINCT_CELLS}"""
        counts = Counter(dict(fetch_rows(tables, [column_ref], query)))
        build_edit = partial(_replace_texts, column_ref.column)
    else:
        return
    literals = [item.literal for item in usage.comparisons if column_ref in item.column_refs]
    for text in list(counts):
        if is_null_marker(text) or is_sentinel_text(text):
            del counts[text]
    if not counts:
        return
    query = f"SELECT min({value}), max({value}) FROM {source}"
    [(low, high)] = fetch_rows(tables, [column_ref], query)
    if low is None:
        return
    is_text = data_type not in ("number", "date")
    noun = "date" if isinstance(low, datetime.date) else "number"
    readings = {
        text: reading
        for text in counts
        if (reading := _parse_leniently(text, low, high)) is not None
    }
    if is_text and len({re.sub(r"[\W\d]", "", text) for text in readings}) > _MAX_AFFIX_COUNT:
        readings = {}  # These are codes, such as ticket numbers, and not quantities with units.
    if readings:
        examples = [f"{quote_cell(text)} as {to_plain_text(new)}" for text, new in readings.items()]
        parsed_counts = Counter({text: counts[text] for text in readings})
        yield Anomaly(
            table=column_ref.table,
            message=_describe_cells(column_ref, parsed_counts, noun),
            question=f"Should they be read as {noun}s?",
            edit=build_edit(readings),
            description=f"Reading {format_list(examples)}",
            is_fixable=True,
            is_reparse=not is_text,
        )
    unreadable = Counter(
        {text: counts[text] for text in counts if text not in readings | dict.fromkeys(literals)}
    )
    if unreadable:
        # The cell may stand for any value: one that the program filters by, or an extreme one.
        values = [literal for literal in literals if _is_same_type(literal, low)][:2]
        probes = [dict.fromkeys(unreadable, probe) for probe in (*values, low, high)]
        if guesses := {text: guess for text in unreadable if (guess := _guess_value(text, low))}:
            probes.append(guesses)
        yield Anomaly(
            table=column_ref.table,
            message=_describe_cells(column_ref, unreadable, noun),
            question="Can they count as missing? If not, correct them in the data.",
            original_description=f"Without the {format_count(unreadable.total(), 'row')} "
            f"where {column_ref.column} is not a {noun}",
            probes=tuple(map(build_edit, probes)),
            removal=build_edit(dict.fromkeys(unreadable)) if is_text else None,
            is_fixable=is_text,
        )


def _select_cast(tables: Tables, column_ref: ColumnRef) -> str | None:
    """Return SQL that converts most cells of a text column to numbers or dates, if any does."""
    if tables.get_column(column_ref).data_type not in ("text", "mixed") or has_key_name(column_ref):
        return None
    first_cells = tables[column_ref.table].get_values(column_ref.column)[:200]
    first_texts = [to_plain_text(cell) for cell in first_cells if cell]
    if 2 * sum(any(map(str.isdigit, text[:3])) for text in first_texts) <= len(first_texts):
        return None
    if any(re.match(r"0\d+$", text) for text in first_texts):  # Postal codes and the like
        return None
    column = quote_column(tables, column_ref)
    casts = [
        f"TRY_CAST({column} AS DOUBLE)",
        f"TRY_CAST(regexp_replace({column}, '[$€£¥,]', '', 'g') AS DOUBLE)",
        f"TRY_CAST({column} AS DATE)",
    ]
    counts = ", ".join(f"count({expression})" for expression in (column, *casts))
    query = f"SELECT {counts} FROM {quote_table(tables, column_ref.table)}"
    [(cell_count, *parsed_counts)] = fetch_rows(tables, [column_ref], query)
    for cast, parsed_count in zip(casts, parsed_counts, strict=True):
        if parsed_count >= _MIN_PARSED_SHARE * cell_count:
            return cast
    return None


def _parse_leniently(text: str, low: Any, high: Any) -> Any:
    """Return the value that `text` evidently means, if it is near the range `low` to `high`.

    The range test rejects "500 g" in a column of kilograms.
    """
    if isinstance(low, datetime.date):
        return _parse_date(text, low, high)
    match = _DECORATED_NUMBER.fullmatch(text.strip())
    if not match:
        return None
    multiplier = _MULTIPLIERS.get(match[2], 1)
    for decimal_mark in ".,":
        number = parse_number(match[1].strip(), decimal_mark)
        if number is None:
            continue
        value = Decimal(str(number)) * multiplier
        if min(low / 3, low * 3) <= value <= max(high * 3, high / 3):
            return int(value) if value == int(value) else float(value)
    return None


def _parse_date(text: str, low: datetime.date, high: datetime.date) -> datetime.date | None:
    """Return the date only if `text` states a year, a month and a day in an unambiguous order."""
    try:
        first, second = (
            parser.parse(
                text, ignoretz=True, default=datetime.datetime(2000 + n, n, n), dayfirst=n > 1
            )
            for n in (1, 3)
        )
    except OverflowError, ValueError:
        return None
    return first.date() if first == second and low.year - 1 <= first.year <= high.year + 1 else None


def _guess_value(text: str, example: Any) -> Any:
    """Return a possible meaning of `text`, such as June 1 for "June 1771", or None."""
    if not isinstance(example, datetime.date):
        match = re.search(r"-?\d{1,15}", text)
        return int(match[0]) if match else None
    try:
        default = datetime.datetime(example.year, 1, 1)
        return parser.parse(text, fuzzy=True, ignoretz=True, default=default).date()
    except OverflowError, ValueError:
        return None


def _is_same_type(literal: Any, example: Any) -> bool:
    if isinstance(example, datetime.date):
        return isinstance(literal, datetime.date)
    return parse_number(to_plain_text(literal), ".") is not None


def _set_cells(column_name: str, cells: list[tuple[int, str]], values: dict[str, Any]) -> SetCells:
    pairs = tuple((index, _simplify(values[text])) for index, text in cells if text in values)
    return SetCells(column_name, pairs)


def _replace_texts(column_name: str, values: dict[str, Any]) -> ReplaceValues:
    pairs = tuple(
        (text, None if value is None else to_plain_text(_simplify(value)))
        for text, value in values.items()
    )
    return ReplaceValues(column_name, pairs)


def _simplify(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _describe_cells(column_ref: ColumnRef, counts: Counter[str], noun: str) -> str:
    examples = format_list([quote_cell(text) for text in counts])
    cells = format_count(counts.total(), "cell")
    return f"The column {column_ref.column} holds {noun}s, except for {cells}: {examples}"
