"""Concurrent access to the script store, and its migrations."""

import sqlite3
import subprocess
import sys

import pytest

from titan_solver import UsageError
from titan_solver._support.database import open_database
from titan_solver.reuse.store import MIGRATIONS, Store


def test_processes_share_a_new_store(tmp_path):
    code = "import sys; from titan_solver.reuse.store import Store\n"
    code += "for n in range(50): Store().record_comparison(sys.argv[1], 'm', str(n), True)"
    processes = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "abcd"]
    assert [process.wait() for process in processes] == [0] * 4
    for name in "abcd":
        assert round(Store().get_agreement_stats(name).comparison_count, 1) == 39.5


def test_migration_preserves_data_and_is_atomic(tmp_path):
    path = tmp_path / "s.sqlite"
    Store(path).record_comparison("m", "name", "shape", False)
    with pytest.raises(UsageError):
        open_database(path, [*MIGRATIONS, "DROP TABLE models; nonsense"])
    assert Store(path).get_agreement_stats("m").disagreement_count == 1
    newer = open_database(path, [*MIGRATIONS, "ALTER TABLE models ADD COLUMN note"])
    assert newer.execute("SELECT * FROM models").fetchall() == [("m", 1, 1, "name", None)]
    with pytest.raises(UsageError, match="newer"):
        Store(path).list_scripts()
    assert sqlite3.connect(path).execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS) + 1,)
