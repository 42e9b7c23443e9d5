"""Detect rows that are repeated in full, and ids that are repeated."""

from collections.abc import Iterator

from titan_solver.sql.data_queries import fetch_rows, quote_column, quote_table
from titan_solver.sql.edits import Deduplicate
from titan_solver.tables.foreign_keys import has_key_name, infer_foreign_keys
from titan_solver.tables.formatting import format_count, quote_cell
from titan_solver.tables.table import TEST_RUN_ROWS, ColumnRef, Tables
from titan_solver.validation.anomalies.anomaly import Anomaly

_MAX_CHANCE_SHARE = 0.1  # Of the repeated rows, the share that chance may explain
_MAX_CHANCE_SHARE_WITH_ID = 0.5
_MIN_UNIQUE_SHARE = 0.9
_MIN_ROW_COUNT = 4
_MIN_REVISED_COLUMN_COUNT = 4


def select_identifying_columns(
    tables: Tables, table_name: str, excluded_ref: ColumnRef | None = None
) -> list[ColumnRef]:
    """Return the one or two columns, other than `excluded_ref`, that best tell rows apart.

    Only these are read from all rows, unless they have repeats.
    """
    table = tables[table_name]
    row_count = min(table.row_count, TEST_RUN_ROWS)

    def count_distinct_values() -> dict[ColumnRef, int]:
        return {
            ColumnRef(table_name, name): len(set(map(repr, table.get_values(name)[:row_count])))
            for name in table.columns
        }

    counts = tables.get_or_compute((select_identifying_columns, table_name), count_distinct_values)
    column_refs = [ref for ref in counts if ref != excluded_ref]
    if has_key_name(column_refs[0]) and counts[column_refs[0]] >= _MIN_UNIQUE_SHARE * row_count:
        return column_refs[:1]
    return sorted(column_refs, key=lambda ref: -counts[ref])[:2]


def detect_duplicate_rows(tables: Tables, table_name: str) -> Iterator[Anomaly]:
    """Yield the rows that equal an earlier row, if they are too many to be coincidences."""
    table = tables[table_name]
    if table.row_count < _MIN_ROW_COUNT or len(table.columns) < 2:
        return
    identifying_refs = select_identifying_columns(tables, table_name)
    max_repeat_count = count_repeats(tables, identifying_refs)
    if not max_repeat_count:
        return
    max_chance_share = _MAX_CHANCE_SHARE
    column_refs = [ColumnRef(table_name, name) for name in table.columns]
    if len(identifying_refs) > 1 and not table.is_large and _may_be_row_id(tables, column_refs[0]):
        # The rows are presumably the lines of orders, which seldom repeat in full.
        identifying_refs = column_refs
        max_repeat_count = count_repeats(tables, column_refs)
        max_chance_share = _MAX_CHANCE_SHARE_WITH_ID
    chance_count = _estimate_chance_repeats(tables, identifying_refs, max_repeat_count)
    if chance_count > max_chance_share * max_repeat_count:
        return
    repeat_count = count_repeated_rows(tables, table_name)
    if repeat_count and chance_count <= max_chance_share * repeat_count:
        rows = format_count(repeat_count, "row")
        yield Anomaly(
            table=table_name,
            message=f"The table {table_name} has {rows} with the same cells as an earlier row",
            question="Should each count only once?",
            edit=Deduplicate(tuple(table.columns)),
            description=f"Without the {format_count(repeat_count, 'repeated row')}",
        )


def detect_duplicate_ids(tables: Tables, table_name: str) -> Iterator[Anomaly]:
    """Yield the rows that repeat a value of a nearly unique first column, with other cells."""
    table = tables[table_name]
    id_ref, *other_refs = select_identifying_columns(tables, table_name)
    if other_refs or not _may_be_row_id(tables, id_ref):
        return
    repeat_count = count_repeats(tables, [id_ref])
    if not 0 < repeat_count <= (1 - _MIN_UNIQUE_SHARE) * table.row_count:
        return
    if repeat_count > count_repeated_rows(tables, table_name):
        yield build_repeated_key_anomaly(tables, [id_ref])


def detect_revised_rows(tables: Tables, column_ref: ColumnRef) -> Iterator[Anomaly]:
    """Yield the few rows that repeat an earlier row in every column but `column_ref`."""
    table = tables[column_ref.table]
    if table.row_count < _MIN_ROW_COUNT or len(table.columns) < _MIN_REVISED_COLUMN_COUNT:
        return
    if column_ref.column == next(iter(table.columns)):  # It may be an index, such as a depth.
        return
    identifying_refs = select_identifying_columns(tables, column_ref.table, column_ref)
    if len(identifying_refs) == 1:  # `detect_duplicate_ids` covers a table with an id.
        return
    max_repeat_count = count_repeats(tables, identifying_refs)
    if not 0 < max_repeat_count <= (1 - _MIN_UNIQUE_SHARE) * table.row_count:
        return
    chance_count = _estimate_chance_repeats(tables, identifying_refs, max_repeat_count)
    if chance_count > _MAX_CHANCE_SHARE * max_repeat_count:
        return
    names = tuple(name for name in table.columns if name != column_ref.column)
    repeat_count = count_repeats(tables, [ColumnRef(column_ref.table, name) for name in names])
    revised_count = repeat_count - count_repeated_rows(tables, column_ref.table)
    if revised_count and chance_count <= _MAX_CHANCE_SHARE * revised_count:
        yield Anomaly(
            table=column_ref.table,
            message=(
                f"The table {column_ref.table} has {format_count(revised_count, 'row')} with the "
                f"same cells as an earlier row, except for {column_ref.column}"
            ),
            question="Should only the first of each count?",
            edit=Deduplicate(names),
            description=f"Without the {format_count(repeat_count, 'repeated row')}",
        )


def build_repeated_key_anomaly(tables: Tables, key: list[ColumnRef]) -> Anomaly:
    columns = ", ".join(quote_column(tables, column_ref) for column_ref in key)
    query = f"""SELECT {columns} FROM {quote_table(tables, key[0].table)}
        WHERE {quote_column(tables, key[0])} NOT NULL
        GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1"""
    example = fetch_rows(tables, key, query)[0][0]
    names = " and ".join(column_ref.column for column_ref in key)
    rows = format_count(count_repeats(tables, key), "row")
    return Anomaly(
        table=key[0].table,
        message=(
            f"The table {key[0].table} has {rows} with the same {names} as an earlier row, "
            f"such as {quote_cell(example)}"
        ),
        question=f"Should only the first row for each {names} count?",
        edit=Deduplicate(tuple(column_ref.column for column_ref in key)),
        description=f"With only the first row of {key[0].table} for each {names}",
    )


def count_repeats(tables: Tables, column_refs: list[ColumnRef]) -> int:
    """Count the rows that have the same values in `column_refs` as an earlier row."""
    if len(column_refs) == 1 and _is_increasing(tables, column_refs[0]):
        return 0
    columns = [quote_column(tables, column_ref) for column_ref in column_refs]
    has_value = " OR ".join(f"{column} NOT NULL" for column in columns)
    query = f"""SELECT coalesce(sum(row_count - 1), 0) FROM (
        SELECT count(*) AS row_count FROM {quote_table(tables, column_refs[0].table)}
        WHERE {has_value} GROUP BY {", ".join(columns)})"""
    return int(fetch_rows(tables, column_refs, query)[0][0])


def count_repeated_rows(tables: Tables, table_name: str) -> int:
    column_refs = [ColumnRef(table_name, name) for name in tables[table_name].columns]
    return count_repeats(tables, column_refs)


def _is_increasing(tables: Tables, column_ref: ColumnRef) -> bool:
    """This proves that most ids are unique, without a hash table that may not fit in memory."""
    column = quote_column(tables, column_ref)
    query = f"""SELECT 1 FROM {quote_table(tables, column_ref.table)} WHERE {column} NOT NULL
        QUALIFY {column} <= lag({column}) OVER () LIMIT 1"""
    return not fetch_rows(tables, [column_ref], query)


def _may_be_row_id(tables: Tables, column_ref: ColumnRef) -> bool:
    is_reference = any(key.referencing == column_ref for key in infer_foreign_keys(tables))
    return has_key_name(column_ref) and not is_reference


def _estimate_chance_repeats(
    tables: Tables, column_refs: list[ColumnRef], repeat_count: int
) -> float:
    """Estimate how many pairs of rows would agree in `column_refs` if those were independent."""
    table_name = column_refs[0].table
    if len(column_refs) == 1:  # An id is unique by design.
        return 0
    columns = ", ".join(quote_column(tables, column_ref) for column_ref in column_refs)
    row_count = tables[table_name].row_count
    distinct_count = row_count - repeat_count
    pair_count = max(1, distinct_count * (distinct_count - 1) / 2)
    chance_count = row_count * (row_count - 1) / 2
    for column_ref in column_refs:
        query = f"""SELECT sum(row_count * (row_count - 1) / 2) FROM (
            SELECT count(*) AS row_count
            FROM (SELECT DISTINCT {columns} FROM {quote_table(tables, table_name)})
            GROUP BY {quote_column(tables, column_ref)})"""
        equal_pair_count = fetch_rows(tables, column_refs, query)[0][0]
        if equal_pair_count == 0 and _may_be_row_id(tables, column_ref):
            return 0
        # Add half a pair, since a few distinct values don't prove that repeats are impossible.
        chance_count *= min(1, (equal_pair_count + 0.5) / pair_count)
    return chance_count
