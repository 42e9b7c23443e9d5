"""The SQLite store of scripts, cases and agreement statistics."""

import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from titan_solver._support.database import open_database, translate_database_errors
from titan_solver._support.files import get_home_directory
from titan_solver._support.jsonio import dumps, loads
from titan_solver.errors import UsageError
from titan_solver.question.decisions import Decision
from titan_solver.reuse.agreement_stats import AgreementStats
from titan_solver.reuse.records import Case, StoredScript

FILE_NAME = "scripts.sqlite"
MIGRATIONS = (
    """
    CREATE TABLE scripts (
        id TEXT PRIMARY KEY, key TEXT NOT NULL, shape TEXT NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX scripts_by_key ON scripts (key);
    CREATE TABLE masks (shape TEXT, slots TEXT, PRIMARY KEY (shape, slots)) WITHOUT ROWID;
    CREATE TABLE models (identity TEXT PRIMARY KEY, compared REAL NOT NULL, split REAL NOT NULL)
    """,
    # Format 1 stored no answers, so each script gets a null case, which a lookup backfills.
    """
    CREATE TABLE cases (
        shape TEXT NOT NULL, key TEXT NOT NULL, script TEXT NOT NULL, body TEXT,
        PRIMARY KEY (shape, key)
    );
    INSERT INTO cases SELECT shape, id, id, NULL FROM scripts;
    ALTER TABLE models ADD COLUMN name TEXT;
    CREATE TABLE comparisons (model TEXT, shape TEXT, PRIMARY KEY (model, shape)) WITHOUT ROWID
    """,
    # `pending` has the choices of recent `unsure` results.
    """
    CREATE TABLE decisions (id TEXT PRIMARY KEY, scope TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX decisions_by_scope ON decisions (scope);
    CREATE TABLE pending (key TEXT PRIMARY KEY, body TEXT NOT NULL)
    """,
)
MAX_PENDING_QUESTIONS = 100
MAX_SCRIPTS_PER_KEY = 16
_parse_script = lru_cache(maxsize=1024)(StoredScript.from_json)
_parse_case = lru_cache(maxsize=4096)(Case.from_json)


class Store:
    """A thread-safe store that opens its database on first use. `path` defaults to the user's.

    A mask is a script's set of slot value indexes. A pattern has few masks, and each gives one
    exact key to look up. In the schema, the `shape` columns hold pattern keys.
    """

    def __init__(self, path: Path | str | None = None) -> None:
        self._path = path
        self._database: Connection | None = None
        self._lock = threading.Lock()

    def list_masks(self, pattern_key: str) -> list[list[int]]:
        rows = self._fetch_rows("SELECT slots FROM masks WHERE shape = ?", [pattern_key])
        return [json.loads(mask) for (mask,) in rows]

    def find_scripts(self, key: str) -> list[tuple[int, StoredScript]]:
        """Return (rowid, script) for the newest scripts with `key`. Newer rowids are higher."""
        query = "SELECT rowid, body FROM scripts WHERE key = ? ORDER BY 1 DESC LIMIT ?"
        rows = self._fetch_rows(query, [key, MAX_SCRIPTS_PER_KEY])
        return [(rowid, _parse_script(body)) for rowid, body in rows]

    def add_script(self, script: StoredScript, cases: Iterable[Case] = ()) -> None:
        """Store `script` and `cases`. A case replaces any existing one with the same values."""
        pattern_key = script.pattern_key
        script_row = [script.id, script.key, pattern_key, script.to_json()]
        mask = json.dumps([slot.value_index for slot in script.slots])
        case_rows = [(case.pattern_key, case.key, case.script_id, case.to_json()) for case in cases]
        with self._open_transaction() as database:
            database.execute(
                "INSERT INTO scripts VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET body = excluded.body",
                script_row,
            )
            database.execute("INSERT OR IGNORE INTO masks VALUES (?, ?)", [pattern_key, mask])
            # Remove the null case of a format 1 script, which has the script's id as its key.
            database.execute(
                "DELETE FROM cases WHERE shape = ? AND key = ?", [pattern_key, script.id]
            )
            database.executemany("INSERT OR REPLACE INTO cases VALUES (?, ?, ?, ?)", case_rows)

    def list_cases(self, pattern_keys: Sequence[str]) -> tuple[list[Case], list[str]]:
        """Return the cases under the two `pattern_keys`, oldest first.

        Also return the ids of the format 1 scripts whose case has not been backfilled.
        """
        query = "SELECT script, body FROM cases WHERE shape IN (?, ?) ORDER BY rowid"
        rows = self._fetch_rows(query, pattern_keys)
        cases = [_parse_case(body) for _, body in rows if body]
        return cases, [script_id for script_id, body in rows if not body]

    def has_content_keyed_scripts(self) -> bool:
        """Return whether there are format 1 table scripts, whose keys include a content digest."""
        query = "SELECT 1 FROM scripts WHERE instr(body, ?) AND instr(body, ?) LIMIT 1"
        return bool(self._fetch_rows(query, ['"guards": ', '"reads_table": true']))

    def delete_cases(self, script_ids: Iterable[str]) -> None:
        parameters = [(script_id,) for script_id in script_ids]
        with self._open_transaction() as database:
            database.executemany("DELETE FROM cases WHERE script = ?", parameters)

    def list_scripts(self, limit: int = -1, offset: int = 0) -> list[StoredScript]:
        """Return the scripts, newest first. A `limit` of -1 means no limit."""
        query = "SELECT body FROM scripts ORDER BY rowid DESC LIMIT ? OFFSET ?"
        rows = self._fetch_rows(query, [limit, offset])
        return [StoredScript.from_json(body) for (body,) in rows]

    def get_script(self, id_prefix: str) -> StoredScript:
        """Return the only script whose id starts with `id_prefix`, or raise `UsageError`."""
        # Ids are hexadecimal, so "g" sorts after every continuation of the prefix.
        query = "SELECT body FROM scripts WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2"
        is_valid = id_prefix.isascii() and id_prefix.isalnum()
        rows = self._fetch_rows(query, [id_prefix]) if is_valid else []
        if len(rows) != 1:
            quantifier = "Several" if rows else "No"
            raise UsageError(
                f"{quantifier} stored scripts have the id {id_prefix!r}",
                hint="see `titan scripts list`",
                client_hint="it may have been forgotten",
            )
        return StoredScript.from_json(rows[0][0])

    def delete_scripts(self, id_prefix: str | None) -> None:
        """Delete one script and its cases, or all of them if `id_prefix` is None.

        The deleted text is also erased from the database file and its write-ahead log.
        """
        script_id = None if id_prefix is None else self.get_script(id_prefix).id
        with self._open_transaction() as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("DELETE FROM scripts WHERE ?1 IS NULL OR id = ?1", [script_id])
            database.execute("DELETE FROM cases WHERE ?1 IS NULL OR script = ?1", [script_id])
            if script_id is None:
                database.execute("DELETE FROM pending")
            database.execute("DELETE FROM masks WHERE shape NOT IN (SELECT shape FROM scripts)")
        self._fetch_rows("PRAGMA wal_checkpoint(TRUNCATE)", [])

    def add_decisions(self, decisions: Iterable[Decision]) -> None:
        rows = [(item.id, item.scope, dumps(item.to_dict())) for item in decisions]
        with self._open_transaction() as database:
            database.executemany("INSERT OR REPLACE INTO decisions VALUES (?, ?, ?)", rows)

    def list_decisions(self, scopes: Sequence[str] | None = None) -> list[Decision]:
        """Return the decisions in `scopes`, by default all, the oldest first."""
        condition = "" if scopes is None else f"WHERE scope IN ({', '.join(['?'] * len(scopes))})"
        rows = self._fetch_rows(
            f"SELECT body FROM decisions {condition} ORDER BY rowid", scopes or []
        )
        return [Decision.from_dict(loads(body)) for (body,) in rows]

    def delete_decision(self, decision_id: str) -> Decision:
        """Delete the decision with `decision_id` and the script that it chose, and return it."""
        with self._open_transaction() as database:
            database.execute("PRAGMA secure_delete = ON")
            query = "DELETE FROM decisions WHERE id = ? RETURNING body"
            rows = database.execute(query, [decision_id]).fetchall()
        if not rows:
            raise UsageError(
                f"There is no decision with the id {decision_id!r}",
                hint="see `titan decisions list`",
                client_hint="it may have been undone already",
            )
        decision = Decision.from_dict(loads(rows[0][0]))
        if self._fetch_rows("SELECT 1 FROM scripts WHERE id = ?", [decision.script_id]):
            self.delete_scripts(decision.script_id)
        return decision

    def set_pending_choices(self, question_key: str, choices: list[dict[str, Any]]) -> None:
        """Replace the stored choices of a question. An empty list deletes them."""
        with self._open_transaction() as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("DELETE FROM pending WHERE key = ?", [question_key])
            if choices:
                database.execute(
                    "INSERT INTO pending VALUES (?, ?)", [question_key, dumps(choices)]
                )
                oldest = f"(SELECT max(rowid) - {MAX_PENDING_QUESTIONS} FROM pending)"
                database.execute(f"DELETE FROM pending WHERE rowid <= {oldest}")

    def get_pending_choices(self, question_key: str) -> list[dict[str, Any]]:
        rows = self._fetch_rows("SELECT body FROM pending WHERE key = ?", [question_key])
        return list(loads(rows[0][0])) if rows else []

    def get_agreement_stats(self, model_identity: str) -> AgreementStats:
        query = "SELECT compared, split FROM models WHERE identity = ?"
        rows = self._fetch_rows(query, [model_identity])
        return AgreementStats(*rows[0]) if rows else AgreementStats()

    def list_agreement_stats(self) -> list[tuple[str, AgreementStats]]:
        """Return (model name, statistics) pairs. Format 1 rows have the identity as their name."""
        rows = self._fetch_rows("SELECT coalesce(name, identity), compared, split FROM models", [])
        return [(model_name, AgreementStats(*counts)) for model_name, *counts in rows]

    def record_comparison(
        self, model_identity: str, model_name: str, pattern_key: str, agreed: bool
    ) -> None:
        """Add a comparison to a model's statistics. Each pattern counts only once per model."""
        stats = self.get_agreement_stats(model_identity).with_comparison(agreed)
        with self._open_transaction() as database:
            query = "INSERT OR IGNORE INTO comparisons VALUES (?, ?)"
            if database.execute(query, [model_identity, pattern_key]).rowcount:
                row = [model_identity, stats.comparison_count, stats.disagreement_count, model_name]
                database.execute("INSERT OR REPLACE INTO models VALUES (?, ?, ?, ?)", row)

    def reset_agreement_stats(self, model_name: str | None) -> int:
        """Delete the statistics for `model_name`, or all if it is None. Return the model count."""
        with self._open_transaction() as database:
            query = "DELETE FROM models WHERE ?1 IS NULL OR coalesce(name, identity) = ?1"
            model_count = database.execute(query, [model_name]).rowcount
            database.execute(
                "DELETE FROM comparisons WHERE model NOT IN (SELECT identity FROM models)"
            )
        return model_count

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def _fetch_rows(self, query: str, parameters: Sequence[Any]) -> list[Any]:
        with self._open_transaction() as database:
            return database.execute(query, parameters).fetchall()

    @contextmanager
    def _open_transaction(self) -> Iterator[Connection]:
        with self._lock:
            self._path = self._path or get_home_directory() / FILE_NAME
            self._database = self._database or open_database(self._path, MIGRATIONS)
            with translate_database_errors(self._path), self._database:
                yield self._database
