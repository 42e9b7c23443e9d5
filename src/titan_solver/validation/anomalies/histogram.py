"""A logarithmic histogram of a numeric column, which one scan of any table can compute."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.tables.table import ColumnRef, Tables

_BUCKETS_PER_DECADE = 40
_TAIL_LENGTH = 20


class Bucket(NamedTuple):
    """The values of one sign within 6% of each other. `distinct_count` is an estimate."""

    low: float
    high: float
    row_count: int
    distinct_count: int

    @property
    def magnitude(self) -> float:
        return max(abs(self.low), abs(self.high))


def fetch_histogram(tables: Tables, column_ref: ColumnRef) -> list[Bucket]:
    """Return the non-empty buckets in ascending order. Zero has a bucket of its own."""
    query = f"""
        SELECT min(value), max(value), count(*), approx_count_distinct(value)
        FROM (SELECT {quote_column(tables, column_ref)}::DOUBLE AS value
              FROM {quote_table(tables, column_ref.table)})
        WHERE isfinite(value)
        GROUP BY sign(value), floor({_BUCKETS_PER_DECADE} * log10(nullif(abs(value), 0)))
        ORDER BY 1"""
    return [Bucket(*row) for row in fetch_rows(tables, [column_ref], query)]


def count_rows(buckets: Sequence[Bucket]) -> int:
    return sum(bucket.row_count for bucket in buckets)


def count_distinct(buckets: Sequence[Bucket]) -> int:
    return sum(bucket.distinct_count for bucket in buckets)


def get_magnitude_at(buckets: Sequence[Bucket], rank: float) -> float:
    """Return the magnitude of the row at `rank`, counted from 1 in the order of `buckets`."""
    for bucket in buckets:
        rank -= bucket.row_count
        if rank <= 0:
            return bucket.magnitude
    return buckets[-1].magnitude


def estimate_tail_scale(buckets: Sequence[Bucket]) -> float:
    """Return the expected log ratio of the two most extreme values. `buckets` begin at that end.

    The log ratio of the values at ranks 1 and k is about this scale times ln(k), so a heavy tail
    makes a large gap unremarkable.
    """
    rank = max(2, min(_TAIL_LENGTH, count_rows(buckets) // 2))
    log_ratio = abs(math.log(buckets[0].magnitude / get_magnitude_at(buckets, rank)))
    return log_ratio / sum(1 / index for index in range(1, rank))
