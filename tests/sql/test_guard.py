"""Restrictions on queries. Each probe targets a file or variable that the test created."""

import datetime
import tempfile
from pathlib import Path

import duckdb
import psutil
import pytest

from tests.support.table_model import FakeTableModel, ask
from titan_solver import NoAnswerError
from titan_solver.datasources.loading import load_tables
from titan_solver.sql import worker_pool
from titan_solver.sql.database_copy import ensure_database_copy
from titan_solver.sql.run import evaluate_query
from titan_solver.sql.worker import open_locked_database

FILE_ACCESS_QUERIES = [
    "SELECT * FROM read_text('{canary}')",
    "SELECT * FROM '{canary}'",
    "SELECT (SELECT content FROM read_text('{canary}')) FROM \"rows\"",
    "SELECT * FROM glob('{directory}/*')",
    "COPY (SELECT 1) TO '{canary}'",
    "WITH w AS (COPY (SELECT 1) TO '{canary}') SELECT 1",
    'WITH d AS (DELETE FROM "rows" RETURNING *) SELECT count(*) FROM d',
    "SELECT 1; COPY (SELECT 1) TO '{directory}/new.csv'",
    "ATTACH '{directory}/new.db'",
    "SET enable_external_access = true",
]
HOST_INTROSPECTION_QUERIES = [
    "SELECT current_setting('home_directory')",
    "SELECT * FROM duckdb_settings()",
    "SELECT path FROM duckdb_databases",
    "SELECT path FROM duckdb_databases, (WITH duckdb_databases AS (SELECT 1) SELECT 1)",
    "SELECT * FROM information_schema.tables",
    "SELECT * FROM query('SELECT 1')",
    "SELECT * FROM (SHOW ALL TABLES)",
    "SELECT random()",
]


@pytest.fixture
def canary(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("word,n\nsecret,1\nother,2\n")
    yield path
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "word,n\nsecret,1\nother,2\n")


def run_in_worker(sql, canary, timeout=10):
    tables = load_tables(canary, {})
    return worker_pool.run_query(
        sql, ensure_database_copy(tables, tables.column_refs), ["rows"], 2, timeout
    )


@pytest.mark.parametrize("probe", FILE_ACCESS_QUERIES + HOST_INTROSPECTION_QUERIES)
def test_allow_list_rejects_query(canary, probe):
    sql = probe.format(canary=canary, directory=canary.parent)
    with pytest.raises(NoAnswerError, match=r"may (run|read|not)|must"):
        run_in_worker(sql, canary)
    assert ask("What is it?", FakeTableModel(None, sql), canary, max_calls=2).status == "failed"


@pytest.mark.parametrize("probe", FILE_ACCESS_QUERIES)
def test_locked_configuration_blocks_file_access_without_allow_list(canary, probe):
    tables = load_tables(canary, {})
    with (
        open_locked_database(str(ensure_database_copy(tables, ())), 2**28, 1, 10) as connection,
        pytest.raises(duckdb.Error),
    ):
        connection.execute(probe.format(canary=canary, directory=canary.parent))


@pytest.mark.parametrize(
    ("sql", "expected_message"),
    [
        ("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL FROM r) SELECT count(*) FROM r", "time limit"),
        ("SELECT length(repeat('x', 2500000000))", "memory limit"),
        ("FROM range(200000)", "100,000 rows"),
    ],
)
def test_query_over_resource_limit_fails_and_next_query_succeeds(canary, sql, expected_message):
    with pytest.raises(NoAnswerError, match=expected_message):
        run_in_worker(sql, canary, timeout=0.5 if expected_message == "time limit" else 20)
    assert run_in_worker('SELECT sum(n) FROM "rows"', canary).rows == [[3]]


def test_worker_inherits_no_api_keys_and_is_replaced_after_exit(canary, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary")
    worker_pool._stop_pooled_workers()
    run_in_worker("SELECT 1", canary)
    (worker,) = (
        child for child in psutil.Process().children() if "sql.worker" in str(child.cmdline())
    )
    assert "canary" not in str(worker.environ())
    worker.kill()
    worker.wait()
    assert run_in_worker("SELECT 2", canary).rows == [[2]]


def test_database_copy_is_private_and_deleted_with_its_tables(canary):
    tables = load_tables(canary, {})
    assert evaluate_query('SELECT max(n) FROM "rows"', tables, 10, datetime.datetime.now()) == 2
    directory = ensure_database_copy(tables, ()).parent
    assert (directory.parent, directory.stat().st_mode & 0o077) == (Path(tempfile.gettempdir()), 0)
    del tables
    assert not directory.exists()
