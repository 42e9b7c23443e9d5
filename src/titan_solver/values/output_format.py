"""Convert the answer to a table question to the requested format, where that is unambiguous."""

import math
from fractions import Fraction
from typing import Any

from titan_solver.values.agreement import OutputFormat, select_requested_columns
from titan_solver.values.tabular import is_table, iter_layouts
from titan_solver.values.types import is_number


def apply_output_format(
    value: Any, output_format: OutputFormat, has_rounded: bool, requires_scalar: bool
) -> Any:
    """Round the numbers in `value` as requested, unless the program `has_rounded` already.

    Only if the answer type `requires_scalar` is a label-number pair reduced to the requested part.
    """
    if requires_scalar:
        value = _select_requested_cell(value, output_format)
    if output_format.precision is None or has_rounded:
        return value
    return _round_recursively(value, output_format.precision)


def _select_requested_cell(value: Any, output_format: OutputFormat) -> Any:
    if not isinstance(value, list | dict) or len(value) > 2:
        return value
    layout = next((layout for layout in iter_layouts(value) if len(layout.rows) == 1), None)
    if layout is None:
        return value
    indexes = select_requested_columns(layout, output_format)
    if indexes and _has_one_label(value, layout.numeric_indexes):
        return layout.rows[0][indexes[0]]
    return value


def _has_one_label(value: Any, numeric_indexes: list[int]) -> bool:
    """Return whether exactly one of the two cells in `value` is a label.

    Two numbers in a dict or a list may be two answers, but a query's row has its label first.
    """
    return len(numeric_indexes) == 1 or is_table(value)


def _round_recursively(value: Any, precision: int) -> Any:
    if isinstance(value, list):
        return [_round_recursively(item, precision) for item in value]
    if isinstance(value, dict):
        return {key: _round_recursively(item, precision) for key, item in value.items()}
    if not is_number(value) or isinstance(value, int) or not math.isfinite(value):
        return value
    scaled = Fraction(f"{value:.15g}" if isinstance(value, float) else value) * 10**precision
    magnitude = math.floor(abs(scaled) + Fraction(1, 2))
    return Fraction(-magnitude if scaled < 0 else magnitude, 10**precision)
