"""Building and extending the database copy, and reporting its errors."""

import duckdb
import pytest

from titan_solver import UsageError
from titan_solver._support import duckdb_utils
from titan_solver.datasources.loading import load_tables
from titan_solver.sql import database_copy
from titan_solver.sql.data_queries import fetch_rows


@pytest.mark.parametrize(
    ("error_type", "expected_message"),
    [
        (duckdb.IOException, "free disk space"),
        (duckdb.OutOfMemoryException, "memory limit"),
        (duckdb.BinderException, "cannot load the tables"),
    ],
)
def test_error_names_its_cause_without_quoting_cells(monkeypatch, error_type, expected_message):
    def raise_error(path):
        raise error_type("confidential cell")

    monkeypatch.setattr(database_copy, "connect_duckdb", raise_error)
    tables = load_tables([{"amount": 1}], {})
    with pytest.raises(UsageError, match=expected_message) as raised:
        database_copy.ensure_database_copy(tables, tables.column_refs)
    assert "confidential" not in str(raised.value)


def test_columns_added_later_keep_their_rows_and_order(monkeypatch):
    monkeypatch.setattr(database_copy, "MAX_FULL_COPY_CELLS", 0)
    rows = [{"id": index, "name": f"n{index}", "square": index**2} for index in range(5000)]
    tables = load_tables(rows, {})
    for column_ref in sorted(tables.column_refs, reverse=True):
        database_copy.ensure_database_copy(tables, [column_ref])
    assert fetch_rows(tables, [], "FROM rows") == [tuple(row.values()) for row in rows]


def test_rows_in_memory_are_copied_within_the_memory_limit(monkeypatch):
    monkeypatch.setattr(duckdb_utils, "MEMORY_LIMIT", "100MB")
    row_count = 400_000
    tables = load_tables([dict.fromkeys("abcd", index + 0.25) for index in range(row_count)], {})
    query = "SELECT count(*) FROM rows WHERE a = rowid + 0.25 AND d = a"
    assert fetch_rows(tables, tables.column_refs, query) == [(row_count,)]
