"""Detect placeholder dates and mistyped years."""

import datetime
from collections.abc import Iterator

from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.sql.edits import ClearRange
from titan_solver.tables.formatting import format_count
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.validation.anomalies.anomaly import Anomaly

_MIN_GAP_YEARS = 10
_MAX_SUSPECT_SHARE = 0.2
# The zero and the extreme dates of spreadsheets, databases and Unix
_PLACEHOLDER_DATES = frozenset(
    "1753-01-01 1899-12-30 1899-12-31 1900-01-01 1904-01-01 1970-01-01 2099-12-31".split()
)


def detect_date_outliers(tables: Tables, column_ref: ColumnRef) -> Iterator[Anomaly]:
    """Yield the dates at either end that are placeholders, or twice the range from the rest."""
    day = f"{quote_column(tables, column_ref)}::DATE"
    query = f"""SELECT min({day}), max({day}), count(*) FROM {quote_table(tables, column_ref.table)}
        WHERE {day} IS NOT NULL GROUP BY year({day}) ORDER BY 1"""
    years: list[tuple[datetime.date, datetime.date, int]] = fetch_rows(tables, [column_ref], query)
    total_count = sum(row_count for _, _, row_count in years)
    for split in range(1, len(years)):
        gap = years[split][0].year - years[split - 1][1].year
        for suspects, others in ((years[:split], years[split:]), (years[split:], years[:split])):
            row_count = sum(count for _, _, count in suspects)
            # Leave out the most extreme year, which may be an outlier at the other end.
            typical = others[1:-1] if len(others) > 2 else others
            other_range = typical[-1][1].year - typical[0][0].year + 2
            is_rare = row_count <= _MAX_SUSPECT_SHARE * total_count
            low = suspects[0][0]
            high = suspects[-1][1]
            is_placeholder = low == high and str(low) in _PLACEHOLDER_DATES
            if is_rare and gap >= max(_MIN_GAP_YEARS, 0 if is_placeholder else 2 * other_range):
                dates = str(low) if low == high else f"{low} to {high}"
                rows = format_count(row_count, "row")
                yield Anomaly(
                    table=column_ref.table,
                    message=(
                        f"The column {column_ref.column} is {dates} in {rows}, and "
                        f"{others[0][0]} to {others[-1][1]} in the others"
                    ),
                    question="Is that an error?",
                    edit=ClearRange(column_ref.column, low, high),
                    description=f"Without the {rows} where {column_ref.column} is {dates}",
                )
