"""Detect sentinel values, outliers, mixed scales and wrong signs in a numeric column.

The detectors run in sequence, each on the buckets that the earlier ones left.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.sql.edits import ClearRange
from titan_solver.tables.formatting import format_count
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.validation.anomalies.anomaly import Anomaly
from titan_solver.validation.anomalies.histogram import (
    Bucket,
    count_distinct,
    count_rows,
    estimate_tail_scale,
    fetch_histogram,
    get_magnitude_at,
)

NumberAnomalyType = Literal["sentinel", "outlier", "mixed-scale", "wrong-sign"]
MAX_RARE_SHARE = 0.05
_MAX_SENTINEL_SHARE = 0.3
_MIN_LARGE_SAMPLE = 30  # In a smaller column, only a gap of `_MIN_RATIO` marks an outlier.
_MIN_RATIO = 8
_CONCLUSIVE_RATIO = 50
_MIN_TAIL_SCALES = 5  # A gap this large occurs by chance in about 1 column of 150.
_MAX_STATUS_COLUMNS = 8
_MAX_STATUS_VALUES = 12
_NINES = re.compile(r"-?9{2,}(\.9+)?|-9")


def detect_number_anomalies(
    tables: Tables, column_ref: ColumnRef
) -> Iterator[tuple[NumberAnomalyType, Anomaly]]:
    buckets = fetch_histogram(tables, column_ref)
    while suspect := _find_suspect_buckets(buckets, tables, column_ref):
        anomaly_type, suspects = suspect
        buckets = [bucket for bucket in buckets if bucket not in suspects]
        if anomaly_type == "outlier" and _is_repeated_value(suspects):
            anomaly_type = "sentinel"
        yield anomaly_type, _build_anomaly(anomaly_type, suspects, buckets, column_ref)


def _find_suspect_buckets(
    buckets: list[Bucket], tables: Tables, column_ref: ColumnRef
) -> tuple[NumberAnomalyType, list[Bucket]] | None:
    if len(buckets) < 2:
        return None
    if suspects := _find_conventional_sentinel(buckets):
        return "sentinel", suspects
    if suspects := _find_high_outliers(buckets) or _find_low_outliers(buckets):
        return "outlier", suspects
    suspects = _find_wrong_signs(buckets)
    if suspects and not _has_own_status(suspects, tables, column_ref):
        return "wrong-sign", suspects
    suspects = _find_zero_sentinel(buckets)
    if suspects and not _has_own_status(suspects, tables, column_ref):
        return "sentinel", suspects
    if suspects := _find_second_scale(buckets):
        return "mixed-scale", suspects
    return None


def _find_conventional_sentinel(buckets: list[Bucket]) -> list[Bucket]:
    """Find a value such as -1, -99 or 9999 at either end, apart from the others."""
    for candidate, others in ((buckets[0], buckets[1:]), (buckets[-1], buckets[:-1])):
        value = candidate.low
        if value != candidate.high or not (value == -1 or _NINES.fullmatch(f"{value:.15g}")):
            continue
        ratio = abs(value) / (max(bucket.magnitude for bucket in others) or math.inf)
        is_only_negative = value < 0 <= others[0].low
        if value == -1:
            # With a maximum below 3, the column may hold labels such as -1, 0 and 1.
            is_rare = candidate.row_count <= _MAX_SENTINEL_SHARE * count_rows(buckets)
            is_apart = (is_rare or others[0].low > 5) and others[-1].high >= 3
            is_sentinel = is_only_negative and is_apart
        elif value < 0:
            is_sentinel = is_only_negative or ratio >= 2
        else:
            is_price_ending = others[-1].high % 10 == 9 and others[0].low % 10 == 9
            is_apart = ratio >= 1.4 and count_distinct(others) >= 10 and not is_price_ending
            is_sentinel = candidate.row_count > 1 and (is_apart or ratio >= 5)
        if is_sentinel:
            return [candidate]
    return []


def _find_high_outliers(buckets: list[Bucket]) -> list[Bucket]:
    """Find a few values of one sign that are far beyond both the range and the tail of the rest."""
    row_count = count_rows(buckets)
    by_magnitude = sorted(buckets, key=lambda bucket: -bucket.magnitude)
    by_magnitude = [bucket for bucket in by_magnitude if bucket.magnitude]
    for split in _iter_rare_splits(by_magnitude, row_count):
        suspects = by_magnitude[:split]
        others = by_magnitude[split:]
        smallest = min(abs(suspects[-1].low), abs(suspects[-1].high))
        ratio = smallest / others[0].magnitude
        other_range = max(bucket.high for bucket in others) - min(bucket.low for bucket in others)
        if row_count < _MIN_LARGE_SAMPLE or count_distinct(others) < 5:
            is_apart = ratio >= _MIN_RATIO * (1 if count_distinct(others) >= 5 else 2.5)
        else:
            is_apart = ratio >= 1.5 and smallest - others[0].magnitude >= 2.5 * other_range
        is_beyond_tail = math.log(ratio) >= _MIN_TAIL_SCALES * estimate_tail_scale(others)
        if count_rows(others) >= 3 and (
            ratio >= _CONCLUSIVE_RATIO or (is_apart and is_beyond_tail)
        ):
            is_negative = suspects[0].low < 0
            return sorted(bucket for bucket in suspects if (bucket.low < 0) == is_negative)
    return []


def _find_low_outliers(buckets: list[Bucket]) -> list[Bucket]:
    """Find a few positive values that are far below all others."""
    positives = [bucket for bucket in buckets if bucket.low > 0]
    row_count = count_rows(positives)
    if buckets[0].low < 0 or row_count < 5:
        return []
    for split in _iter_rare_splits(positives, row_count):
        suspects = positives[:split]
        others = positives[split:]
        ratio = others[0].low / suspects[-1].high
        # Values near zero are often genuine, so they need a wider gap than high ones.
        min_ratio = _MIN_RATIO if _is_repeated_value(suspects) else 3 * _MIN_RATIO
        if row_count < 10:
            min_ratio = _CONCLUSIVE_RATIO
        if ratio >= min_ratio and math.log(ratio) >= _MIN_TAIL_SCALES * estimate_tail_scale(others):
            return suspects
    return []


def _iter_rare_splits(buckets: list[Bucket], row_count: int) -> Iterator[int]:
    """Yield, largest first, each count of leading buckets that hold only a few rows."""
    max_row_count = max(1, MAX_RARE_SHARE * row_count, 2 if row_count >= 10 else 0)
    for split in reversed(range(1, len(buckets))):
        if count_rows(buckets[:split]) <= max_row_count:
            yield split


def _find_wrong_signs(buckets: list[Bucket]) -> list[Bucket]:
    """Find a few negative values of ordinary magnitude, as opposed to a tail that crosses zero."""
    negatives = [bucket for bucket in buckets if bucket.low < 0]
    positives = [bucket for bucket in buckets if bucket.low > 0]
    negative_count = count_rows(negatives)
    positive_count = count_rows(positives)
    if not negatives or positive_count < 4:
        return []
    magnitude = get_magnitude_at(negatives, negative_count / 2)
    if negative_count > MAX_RARE_SHARE * count_rows(buckets):
        # One negative value among a few is suspicious only if it mirrors a narrow range.
        is_mirrored = positives[0].low <= magnitude <= positives[-1].high < 2 * positives[0].low
        return negatives if negative_count == 1 and is_mirrored else []
    min_rank = max(positive_count / 10, 5 * negative_count)
    is_ordinary = magnitude >= get_magnitude_at(positives, min_rank)
    return negatives if is_ordinary or _is_far_from(0, positives, factor=2) else []


def _find_zero_sentinel(buckets: list[Bucket]) -> list[Bucket]:
    """Find rare zeros among measurements, either apart from them or repeated unlike them."""
    zeros, *others = buckets
    if zeros.low != 0 or count_distinct(others) < 10:
        return []
    if zeros.row_count > 2 * MAX_RARE_SHARE * count_rows(buckets):
        return []
    smallest: list[Bucket] = []
    while count_distinct(smallest) < 10:
        smallest.append(others[len(smallest)])
    is_apart = others[0].low > (smallest[-1].high - others[0].low) * 10 / count_distinct(smallest)
    mean_repeat_count = count_rows(smallest) / count_distinct(smallest)
    is_spike = zeros.row_count >= max(3, 2.5 * mean_repeat_count)
    is_rare = zeros.row_count <= MAX_RARE_SHARE * count_rows(buckets)
    return [zeros] if is_apart or (is_spike and is_rare) else []


def _find_second_scale(buckets: list[Bucket]) -> list[Bucket]:
    """Find the smaller of two separate clusters that differ as grams and kilograms do."""
    positives = [bucket for bucket in buckets if bucket.low > 0]
    if len(positives) < 2 or count_rows(positives) < 8:
        return []
    split = max(range(1, len(positives)), key=lambda i: positives[i].low / positives[i - 1].high)
    lower = positives[:split]
    upper = positives[split:]
    gap = math.log(upper[0].low / lower[-1].high)
    spread = math.log(upper[-1].high / lower[0].low) - gap
    lower_median, upper_median = (
        get_magnitude_at(cluster, count_rows(cluster) / 2) for cluster in (lower, upper)
    )
    minority = min(lower, upper, key=count_rows)
    min_gap = math.log(2 if count_distinct(minority) >= 20 else 4)
    is_separate = gap >= max(min_gap, 10 * spread / count_distinct(positives))
    if minority is lower and gap < math.log(16) and not _is_far_from(lower[-1].high, upper):
        return []  # On a logarithmic scale, values that reach down to zero have wide gaps.
    is_other_scale = upper_median >= _CONCLUSIVE_RATIO * lower_median
    return minority if is_separate and is_other_scale and count_distinct(minority) > 1 else []


def _is_far_from(value: float, positives: list[Bucket], factor: float = 1) -> bool:
    """Return whether `value` is below `positives` by `factor` times the range of the first 10."""
    low = positives[0].low
    return low - value > factor * (get_magnitude_at(positives, 10) - low)


def _has_own_status(suspects: list[Bucket], tables: Tables, column_ref: ColumnRef) -> bool:
    """Return whether a category, such as the status "refund", occurs in exactly these rows."""
    table = tables[column_ref.table]
    max_value_count = min(_MAX_STATUS_VALUES, table.row_count / 2)
    status_refs = [
        ColumnRef(column_ref.table, name)
        for name, column in table.columns.items()
        if column.data_type == "text" and 1 < len(table.get_text_counts(name)) <= max_value_count
    ]
    is_suspect = (
        f"{quote_column(tables, column_ref)}::DOUBLE "
        f"BETWEEN '{suspects[0].low!r}' AND '{suspects[-1].high!r}'"
    )
    status_refs = status_refs[:_MAX_STATUS_COLUMNS]
    for status_ref in status_refs:
        query = f"""SELECT 1 FROM {quote_table(tables, column_ref.table)}
            GROUP BY {quote_column(tables, status_ref)}
            HAVING count_if({is_suspect}) BETWEEN 1 AND 0.9 * count({is_suspect})"""
        if not fetch_rows(tables, [column_ref, *status_refs], query):
            return True
    return False


def _is_repeated_value(buckets: Sequence[Bucket]) -> bool:
    return buckets[0].low == buckets[-1].high and count_rows(buckets) >= 3


def _build_anomaly(
    anomaly_type: NumberAnomalyType,
    suspects: list[Bucket],
    others: list[Bucket],
    column_ref: ColumnRef,
) -> Anomaly:
    low = suspects[0].low
    high = suspects[-1].high
    rows = format_count(count_rows(suspects), "row")
    values = _format_range(low, high)
    questions = {
        "sentinel": f"Does {values} mean that the value is missing?",
        "outlier": "Is that an error?",
        "mixed-scale": "Are those in another unit?",
        "wrong-sign": "Are the negative values errors?",
    }
    return Anomaly(
        table=column_ref.table,
        message=(
            f"The column {column_ref.column} is {values} in {rows}, and "
            f"{_format_range(others[0].low, others[-1].high)} in the other {count_rows(others):,}"
        ),
        question=questions[anomaly_type],
        edit=ClearRange(column_ref.column, low, high),
        description=f"Without the {rows} where {column_ref.column} is {values}",
        is_column_wide=anomaly_type == "sentinel",
        prefers_original=anomaly_type == "wrong-sign",
    )


def _format_range(low: float, high: float) -> str:
    return f"{low:.15g}" if low == high else f"{low:.15g} to {high:.15g}"
