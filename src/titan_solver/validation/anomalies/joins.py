"""Detect join keys that are repeated in a lookup table, or that have no match in it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from titan_solver.sql.data_queries import fetch_rows, fetch_text_counts, quote_column, quote_table
from titan_solver.sql.edits import ReplaceValues
from titan_solver.tables.foreign_keys import find_foreign_keys_within
from titan_solver.tables.formatting import format_count, format_list, quote_cell
from titan_solver.tables.similarity import normalize_spelling
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import TableUsage
from titan_solver.validation.anomalies.anomaly import Anomaly
from titan_solver.validation.anomalies.duplicates import (
    build_repeated_key_anomaly,
    count_repeated_rows,
    count_repeats,
    detect_duplicate_rows,
)
from titan_solver.validation.anomalies.spellings import build_spelling_anomaly, is_typo

_MAX_REPEATED_KEY_SHARE = 0.25
_MAX_UNMATCHED_SHARE = 0.5  # With more, the lookup table is presumably a deliberate subset.
_MAX_UNMATCHED_KEYS = 1000
_PROBE_COUNT = 4


class KeyStats(NamedTuple):
    row_count: int
    repeat_count: int


def measure_key(tables: Tables, key: Sequence[ColumnRef]) -> KeyStats:
    return KeyStats(tables[key[0].table].row_count, count_repeats(tables, list(key)))


def is_lookup_key(stats: KeyStats, other_stats: KeyStats) -> bool:
    """Return whether a key is meant to be unique, given the key that it is joined with."""
    if not stats.repeat_count:
        return True
    repeat_share = stats.repeat_count / stats.row_count
    other_repeat_share = other_stats.repeat_count / max(1, other_stats.row_count)
    return repeat_share <= _MAX_REPEATED_KEY_SHARE and repeat_share < other_repeat_share


def detect_repeated_join_keys(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    for _, lookup_key in _iter_lookups(tables, usage):
        table_name = lookup_key[0].table
        repeat_count = measure_key(tables, lookup_key).repeat_count
        if repeat_count and any(detect_duplicate_rows(tables, table_name)):
            repeat_count -= count_repeated_rows(tables, table_name)  # These have a rule already.
        if repeat_count > 0:
            yield build_repeated_key_anomaly(tables, list(lookup_key))


def detect_unmatched_keys(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    for key, lookup_key in _iter_lookups(tables, usage):
        if len(key) == 1 and (counts := _count_unmatched_keys(tables, key[0], lookup_key[0])):
            yield from _describe_unmatched_keys(tables, key[0], lookup_key[0], counts)


def _iter_lookups(
    tables: Tables, usage: TableUsage
) -> Iterator[tuple[tuple[ColumnRef, ...], tuple[ColumnRef, ...]]]:
    """Yield the referencing and the referenced columns of each many-to-one join."""
    foreign_keys = {
        ((key.referencing,), (key.referenced,))
        for key in find_foreign_keys_within(usage.columns, tables)
    }
    yield from sorted(foreign_keys)
    for join in dict.fromkeys((join.left, join.right) for join in usage.joins):
        if join in foreign_keys or join[::-1] in foreign_keys:
            continue
        for key, lookup_key in (join, join[::-1]):
            stats = measure_key(tables, key)
            if stats.repeat_count and is_lookup_key(measure_key(tables, lookup_key), stats):
                yield key, lookup_key


def _count_unmatched_keys(
    tables: Tables, key_ref: ColumnRef, lookup_ref: ColumnRef
) -> Counter[str]:
    is_same_type = tables.get_column(key_ref).data_type == tables.get_column(lookup_ref).data_type
    keys, lookup_keys = (
        f"""(SELECT {quote_column(tables, ref)}{"" if is_same_type else "::TEXT"} AS key
            FROM {quote_table(tables, ref.table)})"""
        for ref in (key_ref, lookup_ref)
    )
    query = f"""SELECT key::TEXT, count(*) FROM {keys} ANTI JOIN {lookup_keys} USING (key)
        WHERE key NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_MAX_UNMATCHED_KEYS}"""
    counts = Counter[str](dict(fetch_rows(tables, [key_ref, lookup_ref], query)))
    is_subset = counts.total() > _MAX_UNMATCHED_SHARE * tables[key_ref.table].row_count
    return Counter() if is_subset else counts


def _describe_unmatched_keys(
    tables: Tables, key_ref: ColumnRef, lookup_ref: ColumnRef, counts: Counter[str]
) -> Iterator[Anomaly]:
    replacements = {}
    if tables.get_column(lookup_ref).data_type == "text":
        lookup_texts = fetch_text_counts(tables, lookup_ref)
        by_spelling = {normalize_spelling(text): text for text in lookup_texts}
        for key in list(counts)[:100]:
            typo_targets = (text for text in lookup_texts if is_typo(key, text))
            if target := by_spelling.get(normalize_spelling(key)) or next(typo_targets, None):
                replacements[key] = target
    if replacements:
        yield build_spelling_anomaly(key_ref, replacements, counts)
    keys = [key for key in counts if key not in replacements]
    if not keys:
        return
    lookup_column = quote_column(tables, lookup_ref)
    query = f"""SELECT {lookup_column}::TEXT FROM {quote_table(tables, lookup_ref.table)}
        WHERE {lookup_column} NOT NULL ORDER BY hash(rowid) LIMIT {_PROBE_COUNT}"""
    rows = format_count(sum(counts[key] for key in keys), "row")
    yield Anomaly(
        table=key_ref.table,
        message=(
            f"The table {key_ref.table} has {rows} whose {key_ref.column} is not in "
            f"{lookup_ref.table}: {format_list([quote_cell(key) for key in keys])}"
        ),
        question="Can they be left out? If not, correct them in the data.",
        original_description=f"Without the {rows} with no match in {lookup_ref.table}",
        probes=tuple(
            ReplaceValues(key_ref.column, tuple((key, target) for key in keys))
            for (target,) in fetch_rows(tables, [lookup_ref], query)
        ),
        is_fixable=True,
    )
