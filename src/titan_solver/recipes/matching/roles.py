"""Check that each value in a question has the unit and role of the input it was assigned to."""

import re
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

from titan_solver.question.units import (
    PERCENT,
    Unit,
    find_adjacent_units,
    lookup_units,
    tokenize_unit_text,
)
from titan_solver.recipes.definition import Definition
from titan_solver.tables.similarity import is_same_word

Span = tuple[int, int]
_FILLER_WORDS = frozenset("a an the of is are was were at our my for and that it s".split())
_DESTINATION_WORDS = frozenset({"to", "into", "until", "till"})
_ORIGIN_WORDS = frozenset({"from", "since"})
_NON_NOUNS = _FILLER_WORDS | _DESTINATION_WORDS | _ORIGIN_WORDS
_RATE_DENOMINATOR = re.compile(
    r"(?: ?%| ?[a-z]+)??(?: (?:a|an|per|each|every) | ?/ ?| (?=\w+ly\b))(\w+)"
)
_CLAUSE_END = re.compile(r"[,;?!]|\.(?!\d)")


class ValueContext(NamedTuple):
    """The nearest content word `before` and `after` a value, and its possible units.

    `denominator_units` is set for a rate, such as the year in "2% per year".
    """

    before: str
    after: str
    units: set[Unit]
    denominator_units: set[Unit]

    @classmethod
    def from_surrounding_text(cls, text_before: str, text_after: str) -> ValueContext:
        """Return the context of a value between `text_before` and `text_after`, in its clause."""
        clause_before = _CLAUSE_END.split(text_before[-60:])[-1]
        clause_after = _CLAUSE_END.split(text_after[:60])[0]
        words_before = [
            word for word in _list_non_unit_words(clause_before) if word not in _FILLER_WORDS
        ]
        words_after = _list_non_unit_words(clause_after)
        is_followed_by_noun = words_after and words_after[0] not in _NON_NOUNS
        rate = _RATE_DENOMINATOR.match(clause_after)
        return cls(
            before=words_before[-1] if words_before else "",
            after=words_after[0] if is_followed_by_noun else "",
            units=find_adjacent_units(text_before, text_after),
            denominator_units=lookup_units(rate[1].lower()) if rate else set(),
        )

    def score_similarity(self, input_context: ValueContext, input_name: str) -> int:
        """Return 0 to 3: one point each for a unit, `before` and `after` that match the input."""
        input_words = [*input_name.lower().split("_"), input_context.before, input_context.after]
        score = 1 if self.units & input_context.units else 0
        for word in (self.before, self.after):
            if word and any(is_same_word(word, other) for other in input_words):
                score += 1
        return score


def get_input_context(recipe: Definition, name: str) -> ValueContext:
    """Return the context of the input `name` in the question of `recipe`.

    If the question gives it no unit, use the units in the input's name or description.
    """
    template = recipe.templates[0]
    context = ValueContext(before="", after="", units=set(), denominator_units=set())
    if name in template.placeholders:
        index = template.placeholders.index(name)
        context = ValueContext.from_surrounding_text(
            template.segments[index], template.segments[index + 1]
        )
    if context.units:
        return context
    words = tokenize_unit_text(f"{name} {recipe.inputs[name].description}".replace("_", " "))
    units = {unit for word in words if len(word) > 1 for unit in lookup_units(word)}
    return context._replace(units=units)


def find_role_mismatch(recipe: Definition, question: str, spans: Mapping[str, Span]) -> str | None:
    """Return a message if a value in `spans` has the wrong unit, sign, direction or input."""
    actual_contexts = {
        name: ValueContext.from_surrounding_text(question[:start], question[end:])
        for name, (start, end) in spans.items()
    }
    expected_contexts = {name: get_input_context(recipe, name) for name in recipe.inputs}
    # A value that has the unit of an unassigned input probably belongs to that input.
    unassigned_units = {
        unit
        for name, context in expected_contexts.items()
        if name not in spans
        for unit in context.units
    }
    for name, (start, end) in spans.items():
        actual = actual_contexts[name]
        expected = expected_contexts[name]
        text = question[start:end]
        is_unit_constrained = (
            expected.units or actual.units & unassigned_units or not recipe.inputs[name].is_number
        )
        if actual.units and actual.units.isdisjoint(expected.units) and is_unit_constrained:
            return f"{text} is not in the unit of {name}"
        are_both_rates = actual.denominator_units and expected.denominator_units
        if are_both_rates and actual.denominator_units.isdisjoint(expected.denominator_units):
            return f"{text} is a rate in another unit than {name}"
        if actual.before in ("minus", "negative") and actual.before != expected.before:
            return f"{text} may be negative"
        if PERCENT in expected.units and not actual.units and re.match(r"0?\.\d", text):
            return f"{text} may be a share or a percentage"
        prepositions = {actual.before, expected.before}
        if prepositions & _DESTINATION_WORDS and prepositions & _ORIGIN_WORDS:
            return f'it has "{expected.before}" where the question has "{actual.before}"'

    def score_assignment(value_name: str, input_name: str) -> int:
        input_context = expected_contexts[input_name]
        return actual_contexts[value_name].score_similarity(input_context, input_name)

    for first, second in combinations(spans, 2):
        current_score = score_assignment(first, first) + score_assignment(second, second)
        swapped_score = score_assignment(first, second) + score_assignment(second, first)
        if swapped_score > current_score and recipe.inputs[first].value_type is not bool:
            return f"{first} and {second} seem to be swapped"
    return None


def _list_non_unit_words(text: str) -> list[str]:
    return [word for word in tokenize_unit_text(text) if not lookup_units(word)]
