"""Open a SQLite database that several processes may share, and migrate its schema."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from titan_solver.errors import UsageError

LOCK_TIMEOUT_SECONDS = 30


@contextmanager
def translate_database_errors(path: Path | str) -> Iterator[None]:
    """Convert a `sqlite3.DatabaseError` in the block to a `UsageError` that names `path`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise UsageError(f"{path} can't be used ({error}); check the file and the disk.") from None


def open_database(path: Path | str, migrations: Sequence[str]) -> sqlite3.Connection:
    """Open the database at `path` and apply any pending `migrations`.

    `migrations` has one SQL script per schema version. A released script must never change.
    """
    if path != ":memory:":
        # Owner-only: it holds questions and cells. SQLite's sidecar files inherit the mode.
        with suppress(OSError):
            Path(path).touch(0o600, exist_ok=False)
    with translate_database_errors(path):
        database = sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, check_same_thread=False)
        try:
            if _read_schema_version(database, path, migrations) < len(migrations):
                _enable_write_ahead_log(database)
                with database:
                    database.execute("BEGIN IMMEDIATE")  # Another process may be migrating too.
                    version = _read_schema_version(database, path, migrations)
                    for script in migrations[version:]:
                        for statement in script.split(";"):
                            database.execute(statement)
                    database.execute(f"PRAGMA user_version = {len(migrations)}")
            database.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            database.close()
            raise
    return database


def _read_schema_version(
    database: sqlite3.Connection, path: Path | str, migrations: Sequence[str]
) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise UsageError(f"{path} is from a newer titan-solver; upgrade to open it.")
    return version


def _enable_write_ahead_log(database: sqlite3.Connection) -> None:
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:  # This pragma ignores the busy timeout.
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
