"""Rank recipes by the words that they share with a question, to keep the prompt short."""

import sqlite3
import weakref
from collections.abc import Sequence

from titan_solver.question.units import lookup_units, tokenize_unit_text
from titan_solver.recipes.definition import Definition
from titan_solver.tables.similarity import STOP_WORDS

MAX_QUERY_TERMS = 200


class RecipeIndex:
    """An in-memory SQLite FTS5 index of recipes, with Porter stemming and BM25 ranking."""

    def __init__(self, recipes: Sequence[Definition]) -> None:
        self.recipes = recipes
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize = porter)")
        texts = (
            (index, " ".join(_extract_search_terms(_build_document(recipe))))
            for index, recipe in enumerate(recipes)
        )
        self._database.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", texts)

    def rank_recipes(self, question: str) -> list[tuple[Definition, float]]:
        """Return every recipe with its score, the highest first. No shared word scores 0."""
        terms = list(dict.fromkeys(_extract_search_terms(question)))[:MAX_QUERY_TERMS]
        query = " OR ".join(f'"{term}"' for term in terms) or '""'
        cursor = self._database.execute("SELECT rowid, -rank FROM words(?)", [query])
        scores = dict(cursor.fetchall())
        pairs = [(recipe, scores.get(index, 0.0)) for index, recipe in enumerate(self.recipes)]
        return sorted(pairs, key=lambda pair: -pair[1])


def _build_document(recipe: Definition) -> str:
    """Return the text under which `recipe` is indexed."""
    texts = [recipe.name, recipe.notes]
    for template in recipe.templates:
        texts += template.segments
    for input_spec in recipe.inputs.values():
        texts += [input_spec.name, input_spec.description, *map(str, input_spec.choices)]
    for columns in recipe.tables.values():
        texts += columns.keys()
    return " ".join(texts)


def _extract_search_terms(text: str) -> list[str]:
    """Return the search terms of `text`. All spellings of a unit map to one term."""
    terms = []
    for word in tokenize_unit_text(text):
        if units := lookup_units(word):
            terms += [f"unit{unit.name.encode().hex()}" for unit in units]
        elif word not in STOP_WORDS:
            terms.append(word)
    return terms
