"""Detect the few rows that break a relation between columns that all other rows keep.

A relation is proposed from the first rows, and then tested on all rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.sql.edits import SetCells
from titan_solver.tables.formatting import format_count, quote_cell
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import TableUsage
from titan_solver.validation.anomalies.anomaly import Anomaly
from titan_solver.validation.anomalies.formulas import detect_formula_violations
from titan_solver.validation.anomalies.relations import (
    MAX_VIOLATION_SHARE,
    MIN_SUPPORT,
    get_first_values,
    list_peer_columns,
)


def detect_contradictions(
    tables: Tables, column_ref: ColumnRef, usage: TableUsage
) -> Iterator[Anomaly]:
    data_type = tables.get_column(column_ref).data_type
    if data_type == "number":
        yield from detect_formula_violations(tables, column_ref)
    elif data_type == "text":
        yield from _detect_dependency_violations(tables, column_ref)
    elif data_type == "date":
        for other_ref in list_peer_columns(tables, column_ref):
            if other_ref in usage.columns:
                yield from _detect_reversed_dates(tables, other_ref, column_ref)


def _detect_dependency_violations(tables: Tables, column_ref: ColumnRef) -> Iterator[Anomaly]:
    """Find rows in which, for example, a city has another country than it has everywhere else."""
    values = get_first_values(tables, column_ref)
    for source_ref in list_peer_columns(tables, column_ref):
        if not _determines(get_first_values(tables, source_ref), values):
            continue
        column, source = (quote_column(tables, ref) for ref in (column_ref, source_ref))
        table = quote_table(tables, column_ref.table)
        # Cells that only resemble the usual one are left to the spelling detector.
        query = f"""WITH pairs AS (
                SELECT {source} AS source, {column} AS value, count(*) AS n FROM {table}
                WHERE {column} NOT NULL GROUP BY ALL
            ), usual AS (
                SELECT source, arg_max(value, n) AS value FROM pairs GROUP BY 1
                HAVING max(n) >= greatest(4, 0.8 * sum(n))
            )
            SELECT t.rowid, usual.value, t.{column}, usual.source
            FROM {table} t JOIN usual ON t.{source} = usual.source
            WHERE t.{column} <> usual.value AND t.{column} IN (SELECT value FROM usual)
            ORDER BY 1"""
        rows = fetch_rows(tables, [column_ref, source_ref], query)
        if 0 < len(rows) <= max(1, MAX_VIOLATION_SHARE * tables[column_ref.table].row_count / 2):
            _, expected, actual, source_value = rows[0]
            row_count = format_count(len(rows), "row")
            yield Anomaly(
                table=column_ref.table,
                message=(
                    f"The column {source_ref.column} determines {column_ref.column}, except in "
                    f"{row_count}; in the first, {quote_cell(source_value)} has "
                    f"{quote_cell(actual)} instead of {quote_cell(expected)}"
                ),
                question=f"Should {column_ref.column} follow {source_ref.column} there too?",
                edit=SetCells(
                    column_ref.column, tuple(row[:2] for row in rows), (source_ref.column,)
                ),
                description=f"With {column_ref.column} as {source_ref.column} implies",
            )
            return


def _determines(sources: list[Any], values: list[Any]) -> bool:
    """Return whether repeated `sources` nearly always have one value, and not by its frequency."""
    groups: dict[Any, Counter[Any]] = defaultdict(Counter)
    for source, value in zip(sources, values, strict=True):
        if source and value:
            groups[source][value] += 1
    repeated_groups = [counts for counts in groups.values() if counts.total() > 1]
    all_counts = sum(repeated_groups, Counter[Any]())
    repeat_count = all_counts.total() - len(repeated_groups)
    violation_count = sum(counts.total() - max(counts.values()) for counts in repeated_groups)
    if repeat_count < 2 * MIN_SUPPORT or max(all_counts.values()) > 0.7 * all_counts.total():
        return False
    return violation_count <= max(1, MAX_VIOLATION_SHARE * repeat_count / 2)


def _detect_reversed_dates(
    tables: Tables, start_ref: ColumnRef, end_ref: ColumnRef
) -> Iterator[Anomaly]:
    start, end = (quote_column(tables, ref) for ref in (start_ref, end_ref))
    table = quote_table(tables, end_ref.table)
    query = f"SELECT count_if({end} > {start}), count_if({end} < {start}) FROM {table}"
    [(ordered_count, reversed_count)] = fetch_rows(tables, [start_ref, end_ref], query)
    if not reversed_count or ordered_count < max(MIN_SUPPORT, 20 * reversed_count - 12):
        return
    query = f"SELECT rowid, NULL FROM {table} WHERE {end} < {start} ORDER BY 1"
    cells = tuple(fetch_rows(tables, [start_ref, end_ref], query))
    rows = format_count(reversed_count, "row")
    yield Anomaly(
        table=end_ref.table,
        message=(
            f"The column {end_ref.column} is before {start_ref.column} in {rows}, "
            f"and after it in {ordered_count:,}"
        ),
        question="Are those dates errors?",
        edit=SetCells(end_ref.column, cells, (start_ref.column,)),
        description=f"Without the {rows} where {end_ref.column} is before {start_ref.column}",
    )
