"""A persistent cache of the templates that a model has matched, so each is matched once."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from titan_solver._support.database import open_database, translate_database_errors
from titan_solver._support.digest import compute_digest
from titan_solver._support.files import get_home_directory
from titan_solver._support.jsonio import dumps, loads
from titan_solver.question.template import QuestionTemplate
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.matching.templates import get_longest_word

FILE_NAME = "wordings.sqlite"
MIGRATIONS = (
    """
    CREATE TABLE wordings (
        recipe TEXT NOT NULL, meaning TEXT NOT NULL, word TEXT NOT NULL, body TEXT NOT NULL,
        UNIQUE (recipe, meaning, body)
    )
    """,
)
MAX_CACHED_TEMPLATES = 20_000


class CachedTemplate(NamedTuple):
    """A paraphrase of a recipe's question. `constants` are the inputs that its fixed text sets."""

    recipe_name: str
    recipe_digest: str
    template: QuestionTemplate
    constants: dict[str, Any]


def compute_recipe_digest(recipe: Definition) -> str:
    """Return the cache key of `recipe`.

    It covers the text that describes the recipe to a model, but not its code or constraints.
    """
    inputs = [
        [input_spec.name, input_spec.value_type.__name__, input_spec.description]
        for input_spec in recipe.inputs.values()
    ]
    return compute_digest([recipe.question, recipe.summary, inputs])


class MatchCache:
    """The template cache, shared by all models. `path` defaults to a file in the home directory."""

    def __init__(self, path: Path | str | None = None) -> None:
        self._path = path
        self._database: Connection | None = None
        self._lock = threading.Lock()

    def iter_candidates(self, question: str) -> Iterator[CachedTemplate]:
        """Yield the templates whose longest word occurs in `question`, the newest first."""
        query = (
            "SELECT recipe, meaning, body FROM wordings WHERE instr(?, word) ORDER BY rowid DESC"
        )
        for recipe_name, recipe_digest, body in self._execute(query, [question.lower()]):
            segments, placeholders, constants = loads(body)
            yield CachedTemplate(
                recipe_name, recipe_digest, QuestionTemplate(segments, placeholders), constants
            )

    def add_template(
        self, recipe: Definition, template: QuestionTemplate, constants: dict[str, Any]
    ) -> None:
        """Store `template` for `recipe`, and evict the oldest beyond `MAX_CACHED_TEMPLATES`."""
        body = dumps([template.segments, template.placeholders, constants])
        row = [recipe.name, compute_recipe_digest(recipe), get_longest_word(template), body]
        self._execute("INSERT OR REPLACE INTO wordings VALUES (?, ?, ?, ?)", row)
        newest_rowid = "(SELECT max(rowid) FROM wordings)"
        self._execute(
            f"DELETE FROM wordings WHERE rowid <= {newest_rowid} - {MAX_CACHED_TEMPLATES}"
        )

    def delete_templates(self, recipe_name: str | None) -> int:
        """Erase the templates of `recipe_name`, or all if it is None, and return their count.

        The deleted text is also overwritten in the database file.
        """
        self._execute("PRAGMA secure_delete = ON")
        deleted_rows = self._execute(
            "DELETE FROM wordings WHERE ?1 IS NULL OR recipe = ?1 RETURNING 1", [recipe_name]
        )
        self._execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return len(deleted_rows)

    def close(self) -> None:
        with self._lock:
            database = self._database
            self._database = None
        if database:
            database.close()

    def _execute(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            self._path = self._path or get_home_directory() / FILE_NAME
            self._database = self._database or open_database(self._path, MIGRATIONS)
            with translate_database_errors(self._path), self._database:
                return self._database.execute(query, parameters).fetchall()
