"""Test whether a row's numbers are the sums of other rows, and estimate the odds of coincidence."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from titan_solver.tables.value_parsers import GROUP_SEPARATORS, is_number, parse_number

SIGNIFICANT_ODDS = 200
CONCLUSIVE_ODDS = 20_000
_MAX_DECIMAL_PLACES = 6
_MAX_RELATIVE_ROUNDING_ERROR = 0.02
_MAX_MAGNITUDE = 1e100
_FORMATTING_CHARACTERS = dict.fromkeys(f".,$€£{GROUP_SEPARATORS}")
# By decimal mark, a `str.translate` table that makes a formatted amount parsable by `float`.
_TRANSLATION_TABLES = {
    ".": str.maketrans(_FORMATTING_CHARACTERS | {".": "."}),
    ",": str.maketrans(_FORMATTING_CHARACTERS | {",": "."}),
    None: str.maketrans(_FORMATTING_CHARACTERS),
}


@dataclass(frozen=True)
class AmountColumn:
    """A numeric column whose values are rounded to `precision` and are multiples of `step`."""

    index: int
    decimal_mark: str | None
    precision: float = 1
    step: float = 1

    @classmethod
    def from_sample(
        cls, index: int, sample: Sequence[Any], decimal_mark: str | None
    ) -> AmountColumn:
        """Infer the precision, the step and, if it is None, `decimal_mark` from `sample`."""
        if not decimal_mark:
            texts = [cell.strip() for cell in sample if isinstance(cell, str)]
            point_count = sum(is_number(text, ".") for text in texts)
            comma_count = sum(is_number(text, ",") for text in texts)
            if point_count == comma_count:
                decimal_mark = None
            else:
                decimal_mark = "." if point_count > comma_count else ","
        values = [value for value in cls(index, decimal_mark).parse_cells(sample) if value]
        exponents = (Decimal(repr(value)).normalize().as_tuple().exponent for value in values)
        scale = min(_MAX_DECIMAL_PLACES, max([0, *(-int(exponent) for exponent in exponents)]))
        divisor = math.gcd(*(round(value * 10**scale) for value in values))
        return cls(index, decimal_mark, precision=10**-scale, step=divisor * 10**-scale)

    def parse_cells(self, cells: Sequence[Any]) -> list[float]:
        """Return approximate values, with 0 for non-numbers. This runs before type inference."""
        if self.decimal_mark != ",":
            try:
                values = list(map(float, cells))
                if abs(sum(values)) < _MAX_MAGNITUDE and (
                    self.decimal_mark or all(map(float.is_integer, values))
                ):
                    return values
            except OverflowError, TypeError, ValueError:
                pass
        try:  # Strip the separators and currency symbols from all cells in one call.
            text = "\n".join(cells).translate(_TRANSLATION_TABLES[self.decimal_mark])
            values = list(map(float, text.replace("\n\n", "\n0\n").split("\n")))
            if len(values) == len(cells) and abs(sum(values)) < _MAX_MAGNITUDE:
                return values
        except TypeError, ValueError:
            pass
        return list(map(self._parse_cell, cells))

    def _parse_cell(self, cell: Any) -> float:
        if isinstance(cell, str):
            # With an unknown decimal mark, 12.500 and 12,500 are thousands. Sums match either way.
            cell = parse_number(cell.strip(), self.decimal_mark or ("," if "." in cell else "."))
        is_numeric = isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)
        if not is_numeric or cell != cell:  # NaN is unequal to itself.
            return 0.0
        return float(cell) if abs(cell) < _MAX_MAGNITUDE else 0.0


@dataclass(frozen=True, slots=True)
class ColumnSums:
    """For `row_count` rows, the total and the number of non-zero values of each amount column."""

    row_count: int
    totals: tuple[float, ...]
    nonzero_counts: tuple[int, ...]

    @classmethod
    def from_columns(cls, columns: Sequence[Sequence[float]], row_count: int) -> ColumnSums:
        nonzero_counts = (len(values) - values.count(0) for values in columns)
        return cls(row_count, tuple(map(sum, columns)), tuple(nonzero_counts))

    @classmethod
    def from_row(cls, values: Sequence[float]) -> ColumnSums:
        return cls.from_columns([[value] for value in values], row_count=1)

    @classmethod
    def create_empty(cls, column_count: int) -> ColumnSums:
        return cls(row_count=0, totals=(0,) * column_count, nonzero_counts=(0,) * column_count)

    @property
    def has_nonzero(self) -> bool:
        return any(self.nonzero_counts)

    def __add__(self, other: ColumnSums) -> ColumnSums:
        return self._combine(other, operator.add)

    def __sub__(self, other: ColumnSums) -> ColumnSums:
        return self._combine(other, operator.sub)

    def _combine(self, other: ColumnSums, operation: Callable[[Any, Any], Any]) -> ColumnSums:
        return ColumnSums(
            operation(self.row_count, other.row_count),
            tuple(map(operation, self.totals, other.totals, strict=True)),
            tuple(map(operation, self.nonzero_counts, other.nonzero_counts, strict=True)),
        )


class SumMatch(NamedTuple):
    """How well a row matches the sums of other rows.

    Attributes:
        matched_count: The number of columns that match.
        nonzero_count: The number of columns in which the row has a non-zero value.
        addend_count: The largest number of non-zero addends in a matching column.
        odds: The estimated odds against a coincidence.
        is_exact: Whether any column matches without a rounding tolerance.
    """

    matched_count: int
    nonzero_count: int
    addend_count: int
    odds: float
    is_exact: bool

    @property
    def covers_half_of_columns(self) -> bool:
        return 2 * self.matched_count >= self.nonzero_count


def match_sums(
    columns: Sequence[AmountColumn], row: ColumnSums, addends: ColumnSums
) -> SumMatch | None:
    """Compare `row` with `addends`, allowing for rounding. Return None if no column matches."""
    matched_count = 0
    addend_count = 0
    odds = 1.0
    is_exact = False
    for column, value, total, count in zip(
        columns, row.totals, addends.totals, addends.nonzero_counts, strict=True
    ):
        error = abs(value - total)
        tolerance = column.precision * min(count + 1, 3 * count**0.5) / 2
        is_equal = error <= column.precision / 100 + 1e-11 * abs(value)
        if value and (
            is_equal or error <= min(tolerance, _MAX_RELATIVE_ROUNDING_ERROR * abs(value))
        ):
            matched_count += 1
            addend_count = max(addend_count, count)
            is_exact = is_exact or is_equal
            if count > 1:  # Equality with a single other value is not evidence.
                resolution = max(column.step or column.precision, 0 if is_equal else 2 * tolerance)
                odds *= max(1, abs(value) / resolution)
    if not matched_count:
        return None
    return SumMatch(
        matched_count=matched_count,
        nonzero_count=sum(row.nonzero_counts),
        addend_count=addend_count,
        odds=odds,
        is_exact=is_exact,
    )
