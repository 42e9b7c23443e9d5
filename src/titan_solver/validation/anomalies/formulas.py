"""Detect cells that are missing or differ, in a column that is otherwise computed from others."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations, permutations
from typing import NamedTuple

from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.sql.edits import SetCells
from titan_solver.tables.foreign_keys import has_key_name
from titan_solver.tables.formatting import format_count
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.validation.anomalies.anomaly import Anomaly
from titan_solver.validation.anomalies.relations import (
    MAX_VIOLATION_SHARE,
    MIN_SUPPORT,
    get_first_values,
    list_peer_columns,
)

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_MAX_DECIMAL_PLACES = 9
_TOLERANCE = 0.002  # The operands may be rounded, as percentages are.
_MAX_LEADING_VIOLATIONS = 4  # Most formulas are dismissed after this many rows.
Samples = dict[ColumnRef, list[float | None]]


class Formula(NamedTuple):
    """`operands` joined by the operator `symbol`, times `scale`."""

    symbol: str
    operands: tuple[ColumnRef, ...]
    scale: float = 1

    def render(self, format_operand: Callable[[ColumnRef], str]) -> str:
        text = f" {self.symbol} ".join(map(format_operand, self.operands))
        return text if self.scale == 1 else f"{text} * {self.scale}"


def find_formula(tables: Tables, column_ref: ColumnRef) -> Formula | None:
    """Return a formula for `column_ref` that the first rows keep. The result is cached."""
    if tables.get_column(column_ref).data_type != "number" or has_key_name(column_ref):
        return None
    key = (find_formula, column_ref)
    return tables.get_or_compute(key, lambda: _propose_formula(tables, column_ref))


def detect_formula_violations(tables: Tables, column_ref: ColumnRef) -> Iterator[Anomaly]:
    formula = find_formula(tables, column_ref)
    if not formula:
        return
    result = quote_column(tables, column_ref)
    expected = formula.render(lambda ref: f"{quote_column(tables, ref)}::DOUBLE")
    decimal_places = _count_decimal_places(tables, column_ref)
    result_error = _get_result_error(decimal_places) if decimal_places else 0.5
    tolerance = f"{result_error} + {_build_operand_error(formula, expected, tables)}"
    query = f"""SELECT rowid, round({expected}, {decimal_places}), {result}
        FROM {quote_table(tables, column_ref.table)}
        WHERE isfinite({expected})
            AND ({result} IS NULL OR abs({result} - ({expected})) > {tolerance})
        ORDER BY 1"""
    rows = fetch_rows(tables, [column_ref, *formula.operands], query)
    if not 0 < len(rows) <= max(1, MAX_VIOLATION_SHARE * tables[column_ref.table].row_count):
        return
    text = formula.render(lambda ref: ref.column)
    _, first_expected, first_value = rows[0]
    actual = "missing" if first_value is None else f"{float(first_value):.15g}"
    cells = tuple((index, int(value) if value.is_integer() else value) for index, value, _ in rows)
    row_count = format_count(len(rows), "row")
    yield Anomaly(
        table=column_ref.table,
        message=(
            f"The column {column_ref.column} equals {text}, except in {row_count}; "
            f"in the first, it is {actual} instead of {first_expected:.15g}"
        ),
        question=f"Should {column_ref.column} be computed from those columns?",
        edit=SetCells(column_ref.column, cells, tuple(ref.column for ref in formula.operands)),
        description=f"With {column_ref.column} computed as {text} in {row_count}",
        fills_nulls=all(value is None for _, _, value in rows),
    )


def _propose_formula(tables: Tables, column_ref: ColumnRef) -> Formula | None:
    peer_refs = [ref for ref in list_peer_columns(tables, column_ref) if not has_key_name(ref)]
    samples: Samples = {
        ref: [None if value is None else float(value) for value in get_first_values(tables, ref)]
        for ref in (column_ref, *peer_refs)
    }
    error = _get_result_error(_count_decimal_places(tables, column_ref))
    formulas = _iter_formulas(peer_refs)
    return next(
        (item for item in formulas if _is_supported(item, column_ref, samples, error)), None
    )


def _iter_formulas(column_refs: list[ColumnRef]) -> Iterator[Formula]:
    for pair in combinations(column_refs, 2):
        yield from (Formula("*", pair), Formula("*", pair, 0.01), Formula("+", pair))
    for pair in permutations(column_refs, 2):
        yield from (Formula("-", pair), Formula("/", pair), Formula("/", pair, 100))
    for start, end in combinations(range(len(column_refs) + 1), 2):
        if end - start > 2:
            yield Formula("+", tuple(column_refs[start:end]))


def _is_supported(formula: Formula, column_ref: ColumnRef, samples: Samples, error: float) -> bool:
    """Return whether most rows keep `formula`, within `error` plus the relative `_TOLERANCE`."""
    results = samples[column_ref]
    max_violation_count = max(1, MAX_VIOLATION_SHARE * len(results))
    support = violation_count = 0
    operand_columns = (samples[ref] for ref in formula.operands)
    for result, *cells in zip(results, *operand_columns, strict=True):
        operands = [cell for cell in cells if cell is not None]
        if result is None or len(operands) < len(cells) or not operands[-1]:
            continue
        expected = reduce(_OPERATORS[formula.symbol], operands) * formula.scale
        if abs(result - expected) > error + _TOLERANCE * abs(expected):
            violation_count += 1
        # A row with a neutral operand or a tiny result supports any formula.
        elif abs(expected) > 50 * error and all(
            abs(result - operand) > error + _TOLERANCE * abs(expected) for operand in operands
        ):
            support += 1
        if violation_count > min(max_violation_count, _MAX_LEADING_VIOLATIONS + support):
            return False
    return support >= max(MIN_SUPPORT, 4 * violation_count)


def _count_decimal_places(tables: Tables, column_ref: ColumnRef) -> int:
    values = {value for value in get_first_values(tables, column_ref) if value is not None}
    for places in range(_MAX_DECIMAL_PLACES):
        if all(round(float(value), places) == float(value) for value in values):
            return places
    return _MAX_DECIMAL_PLACES


def _get_result_error(decimal_places: int) -> float:
    """A result may be rounded either way. An integer counts as exact, like an amount in cents."""
    return 1.1 / 10.0 ** (decimal_places or 2)


def _build_operand_error(formula: Formula, expected: str, tables: Tables) -> str:
    """Return SQL for a generous bound on the error that rounded operands can cause."""
    terms = [f"{_TOLERANCE} * abs({expected})"]
    for column_ref in formula.operands:
        decimal_places = _count_decimal_places(tables, column_ref)
        if not decimal_places:  # A count is exact.
            continue
        unit = 10.0**-decimal_places
        if formula.symbol in "+-":
            terms.append(str(unit))
        else:
            terms.append(f"abs({expected} * {unit} / {quote_column(tables, column_ref)}::DOUBLE)")
    return " + ".join(terms)
