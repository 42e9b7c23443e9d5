"""The SQLite journal of a run: its settings (`facts`), plan, results and model replies."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from titan_solver._support.database import open_database, translate_database_errors
from titan_solver._support.jsonio import dumps, loads
from titan_solver.errors import UsageError
from titan_solver.values.codec import decode, encode

JOURNAL_FILE_NAME = "journal.sqlite"
MIGRATIONS = (
    """
    CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE plan (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE results (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE replies (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    # From format 2 on, values use the tagged form of `values.codec`.
    """
    ALTER TABLE facts ADD COLUMN format NOT NULL DEFAULT 1;
    ALTER TABLE plan ADD COLUMN format NOT NULL DEFAULT 1;
    ALTER TABLE results ADD COLUMN format NOT NULL DEFAULT 1;
    ALTER TABLE replies ADD COLUMN format NOT NULL DEFAULT 1
    """,
)
JournalTable = Literal["facts", "plan", "results", "replies"]


class Journal:
    """Four key-value tables. Each write commits immediately, so it survives a killed process."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, table: JournalTable, key: str) -> Any:
        """Return the value of `key` in `table`, or None."""
        return next((value for _, value in self._select(table, "key = ?", key)), None)

    def iter_items(
        self, table: JournalTable, format_version: int | None = None
    ) -> Iterator[tuple[str, Any]]:
        """Yield the items of `table` in insertion order, optionally of one `format_version`."""
        return self._select(table, "?1 IS NULL OR format = ?1 ORDER BY rowid", format_version)

    def get_by_prefix(self, table: JournalTable, prefix: str) -> dict[str, Any]:
        """Return the items whose keys start with `prefix`, with `prefix` removed from the keys."""
        items = self._select(table, "key > ?1 AND key < ?1 || '~'", prefix)
        return {key.removeprefix(prefix): value for key, value in items}

    def put(self, table: JournalTable, items: Iterable[tuple[str, Any]]) -> None:
        """Insert or replace `items` in one transaction."""
        encoded_items = ((key, dumps(encode(value))) for key, value in items)
        with self._database:
            self._database.executemany(
                f"INSERT INTO {table} VALUES (?, ?, {len(MIGRATIONS)}) "
                "ON CONFLICT (key) DO UPDATE SET value = excluded.value, format = excluded.format",
                # SQLite rejects lone surrogates.
                ((key, text.encode(errors="replace").decode()) for key, text in encoded_items),
            )

    def clear_except_replies(self) -> None:
        with self._database:
            for table in ("facts", "plan", "results"):
                self._database.execute(f"DELETE FROM {table}")

    def find_changed_facts(self, facts: dict[str, Any]) -> list[str]:
        """Return the names in `facts` for which the journal has recorded a different value."""
        recorded_facts = dict(self.iter_items("facts"))
        return [name for name, value in facts.items() if recorded_facts.get(name, value) != value]

    def _select(
        self, table: JournalTable, condition: str, parameter: Any
    ) -> Iterator[tuple[str, Any]]:
        query = f"SELECT key, value, format FROM {table} WHERE {condition}"
        for key, text, format_version in self._database.execute(query, [parameter]):
            value = loads(text)
            yield key, value if format_version == 1 else decode(value)


@contextmanager
def read_journal(directory: Path) -> Iterator[Journal]:
    """Open the existing journal in `directory`, without locking it."""
    path = directory / JOURNAL_FILE_NAME
    if not path.is_file():
        raise UsageError(
            f"{directory} has no {JOURNAL_FILE_NAME}",
            hint="give the directory that `titan eval -o` wrote",
            client_hint="ask the server's operator",
        )
    with _open_journal(path) as journal:
        yield journal


@contextmanager
def write_journal(directory: Path) -> Iterator[Journal]:
    """Open or create the journal in `directory`, with an exclusive lock.

    The lock prevents two processes from making the same model calls.
    """
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / "journal.lock", timeout=0).acquire()
    except Timeout:
        raise UsageError(
            f"Another process is writing to {directory}", hint="wait for it to end"
        ) from None
    with lock, _open_journal(directory / JOURNAL_FILE_NAME) as journal:
        yield journal


@contextmanager
def open_memory_journal() -> Iterator[Journal]:
    """Open an in-memory journal, for a run that returns its results and cannot be resumed."""
    with _open_journal(":memory:") as journal:
        yield journal


@contextmanager
def _open_journal(path: Path | str) -> Iterator[Journal]:
    with closing(open_database(path, MIGRATIONS)) as database, translate_database_errors(path):
        yield Journal(database)
