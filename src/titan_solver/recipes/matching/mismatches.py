"""Detect, without a model, that a question asks for something that a recipe does not compute."""

import calendar
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from titan_solver.question.literals import QuestionLiteral
from titan_solver.question.units import (
    NON_DEFAULT_UNITS,
    PERCENT,
    Unit,
    find_unit_words,
    lookup_units,
)
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.matching.added_conditions import find_added_words
from titan_solver.recipes.matching.lexicon import find_modifier_conflict
from titan_solver.recipes.matching.stated_values import find_stated_values
from titan_solver.tables.similarity import STOP_WORDS, QuestionTokens, is_same_word, split_words
lazy from titan_solver.tables.table import Tables

MAX_CATEGORIES = 2000
_MONTH_OR_WEEKDAY = re.compile(
    rf"\b({'|'.join([*calendar.month_name[1:], *calendar.day_name])})s?\b(?! (?:I|we)\b)"
)
_PERIOD_WORDS = ("today", "yesterday", "quarter", "weekend", "weekends", "weekdays", "ytd")
_PROPER_NOUN = re.compile(r"(?<=[\w,] )[A-Z]\w+")


class RecipeTerms(NamedTuple):
    """The vocabulary of a recipe.

    `template_text` is its question without the field names. `context` has its names and input
    descriptions, and then its summary. `fixed_literals` are the values in the question, and
    `summary_literals` those in the summary.
    """

    template_text: str
    context: tuple[str, str]
    words: frozenset[str]
    units: set[Unit]
    fixed_literals: list[QuestionLiteral]
    summary_literals: list[QuestionLiteral]

    def has_word(self, word: str) -> bool:
        return word in self.words or any(is_same_word(word, other) for other in self.words)


@functools.lru_cache(maxsize=4096)
def extract_terms(recipe: Definition) -> RecipeTerms:
    inputs = recipe.inputs.values()
    template_text = "{}".join(recipe.templates[0].segments)
    names = [recipe.name]
    names += [f"{input_spec.name} {input_spec.description}" for input_spec in inputs]
    names += [key for columns in recipe.tables.values() for key in columns]
    context = (". ".join(names).replace("_", " "), recipe.summary)
    full_text = " ".join([template_text, *context])
    units = {unit for word in find_unit_words(full_text) for unit in lookup_units(word)}
    if any(input_spec.is_proportion for input_spec in inputs):
        units.add(PERCENT)
    return RecipeTerms(
        template_text=template_text,
        context=context,
        words=frozenset(split_words(full_text)),
        units=units,
        fixed_literals=find_stated_values(template_text),
        summary_literals=find_stated_values(recipe.summary),
    )


def find_mismatch(recipe: Definition, masked_question: str, tables: Tables | None) -> str | None:
    """Return the reason that `recipe` does not answer a question, or None if none is detected.

    `masked_question` has zeros in place of its values and choices.
    """
    terms = extract_terms(recipe)
    if conflict := find_modifier_conflict(masked_question, terms.template_text, terms.context):
        return conflict
    new_words = [
        word
        for word in split_words(masked_question)
        if word not in STOP_WORDS and not terms.has_word(word)
    ]
    conditions = [
        *_iter_unsupported_units(masked_question, terms, is_strict=bool(recipe.tables)),
        *find_added_words(masked_question, terms.template_text, terms.words),
        *(name for name in _MONTH_OR_WEEKDAY.findall(masked_question) if name.lower() in new_words),
        *(word for word in new_words if _has_antonym(word, terms.words)),
    ]
    if recipe.tables:
        conditions += [word for word in new_words if word in _PERIOD_WORDS]
        proper_nouns = _PROPER_NOUN.findall(masked_question)
        conditions += [name for name in proper_nouns if name.lower() in new_words]
        if tables:
            conditions += _iter_unsupported_table_terms(
                QuestionTokens(masked_question), terms, tables
            )
    return f'it says nothing of "{conditions[0]}"' if conditions else None


def _iter_unsupported_units(question: str, terms: RecipeTerms, is_strict: bool) -> Iterator[str]:
    """Yield the unit words in `question` that the recipe does not use.

    If the recipe names no unit of a dimension, the question may use any one unit consistently.
    `is_strict` disables that, for table recipes, where a unit implies a conversion or a filter.
    """
    allowed_units = set(terms.units)
    for word in find_unit_words(question):
        units = lookup_units(word)
        dimensions = {unit.dimension for unit in units}
        is_new_dimension = dimensions.isdisjoint(unit.dimension for unit in allowed_units)
        if is_new_dimension and not is_strict and NON_DEFAULT_UNITS.isdisjoint(units):
            allowed_units |= units
        elif units.isdisjoint(allowed_units):
            yield word


def _has_antonym(word: str, recipe_words: frozenset[str]) -> bool:
    """Return whether `word` and one of `recipe_words` differ by a negating prefix, like `un`."""
    return any(
        word == prefix + other or other == prefix + word
        for other in recipe_words
        for prefix in ("un", "non", "in", "dis")
        if len(other) > 3
    )


def _iter_unsupported_table_terms(
    tokens: QuestionTokens, terms: RecipeTerms, tables: Tables
) -> Iterator[str]:
    """Yield the column keys and categories that the question mentions and the recipe does not."""
    for table in tables.values():
        for key, column in table.columns.items():
            texts = [key]
            if column.data_type == "text":
                categories = table.get_text_counts(key)
                if len(categories) <= MAX_CATEGORIES:
                    texts += categories
            for text in texts:
                words = [word for word in split_words(text) if word not in STOP_WORDS]
                is_mentioned = all(
                    any(is_same_word(word, other) for other in tokens.content_words)
                    for word in words
                )
                if words and is_mentioned and not all(map(terms.has_word, words)):
                    yield text
