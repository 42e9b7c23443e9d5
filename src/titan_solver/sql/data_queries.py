"""Compute the statistics that validation rules require, on the database copy for large tables."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from titan_solver._support.duckdb_utils import quote_sql_string
from titan_solver.sql.database_copy import DatabaseCopy
from titan_solver.tables.names import quote_identifier
from titan_solver.tables.similarity import split_words
from titan_solver.tables.table import ColumnRef, Tables

MAX_FETCHED_TEXTS = 2000
_MAX_SEARCH_WORDS = 6


def fetch_closest_texts(tables: Tables, column_ref: ColumnRef, text: str) -> Counter[str]:
    """Return a column's string frequencies. If there are many, keep those closest to `text`."""
    table = tables[column_ref.table]
    if not table.is_large:
        return table.get_text_counts(column_ref.column)
    if len(counts := fetch_text_counts(tables, column_ref)) < MAX_FETCHED_TEXTS:
        return counts
    column = quote_column(tables, column_ref)
    search_text = quote_sql_string(text.strip("%").lower())
    score_terms = [
        f"9 * contains(lower({column}), {search_text})::INT",
        f"jaro_similarity(lower({column}), {search_text})",
    ]
    for word in split_words(text)[:_MAX_SEARCH_WORDS]:
        score_terms.append(f"contains(lower({column}), {quote_sql_string(word)})::INT")
    query = (
        f"FROM (SELECT {column}, count(*) FROM {quote_table(tables, column_ref.table)} GROUP BY 1) "
        f"WHERE {column} NOT NULL ORDER BY {' + '.join(score_terms)} DESC LIMIT {MAX_FETCHED_TEXTS}"
    )
    return Counter(dict(fetch_rows(tables, [column_ref], query)))


def count_nulls(tables: Tables, column_ref: ColumnRef, filters: dict[ColumnRef, list[str]]) -> int:
    """Count a column's nulls in the rows where each column of `filters` has one of its strings."""
    table = tables[column_ref.table]
    if not table.is_large:
        masks = [
            [value in texts for value in table.get_values(filter_ref.column)]
            for filter_ref, texts in filters.items()
        ]
        rows = zip(table.get_values(column_ref.column), *masks, strict=True)
        return sum(value is None and all(matches) for value, *matches in rows)
    conditions = [f"{quote_column(tables, column_ref)} IS NULL"]
    for filter_ref, texts in filters.items():
        literals = ", ".join(map(quote_sql_string, texts))
        conditions.append(f"{quote_column(tables, filter_ref)} IN ({literals})")
    query = (
        f"SELECT count(*) FROM {quote_table(tables, column_ref.table)} "
        f"WHERE {' AND '.join(conditions)}"
    )
    return int(fetch_rows(tables, [column_ref, *filters], query)[0][0])


def fetch_text_counts(tables: Tables, column_ref: ColumnRef) -> Counter[str]:
    """Return the frequencies of the `MAX_FETCHED_TEXTS` most frequent non-empty strings."""
    table = tables[column_ref.table]
    if not table.is_large:
        counts = table.get_text_counts(column_ref.column).items()
        rows = sorted((row for row in counts if row[0]), key=lambda row: (-row[1], row[0]))
        return Counter(dict(rows[:MAX_FETCHED_TEXTS]))
    column = quote_column(tables, column_ref)
    query = f"""SELECT {column}, count(*) FROM {quote_table(tables, column_ref.table)}
        WHERE {column} NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MAX_FETCHED_TEXTS}"""
    return Counter(dict(fetch_rows(tables, [column_ref], query)))


def fetch_variant_candidates(tables: Tables, column_ref: ColumnRef) -> Counter[str]:
    """Return string frequencies that include each string with the same letters as another."""
    counts = fetch_text_counts(tables, column_ref)
    if len(counts) < MAX_FETCHED_TEXTS:
        return counts
    column = quote_column(tables, column_ref)
    letters = rf"regexp_replace(strip_accents(lower({column})), '[^\pL\pN]', '', 'g')"
    query = f"""
        WITH texts AS MATERIALIZED (
            SELECT {column} AS cell, count(*) AS n, hash({letters}) AS letters
            FROM {quote_table(tables, column_ref.table)} GROUP BY 1
        )
        SELECT cell, n FROM texts WHERE letters IN (
            SELECT letters FROM texts GROUP BY 1 HAVING count(*) > 1
        ) AND cell NOT NULL ORDER BY letters LIMIT {MAX_FETCHED_TEXTS}"""
    return Counter(dict(fetch_rows(tables, [column_ref], query)))


def quote_column(tables: Tables, column_ref: ColumnRef) -> str:
    """Return the quoted name of a column in the database copy."""
    return quote_identifier(tables[column_ref.table].sql_names[column_ref.column])


def quote_table(tables: Tables, table_name: str) -> str:
    """Return the quoted name of a table in the database copy."""
    return quote_identifier(tables.get_query_name(table_name))


def fetch_rows(tables: Tables, required_columns: Collection[ColumnRef], query: str) -> list[Any]:
    """Run one of our own queries on the database copy. The rows are cached."""
    return tables.get_or_compute(DatabaseCopy, DatabaseCopy).fetch_rows(
        tables, required_columns, query
    )
