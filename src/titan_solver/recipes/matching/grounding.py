"""Ground a model's call in the question.

Every argument must appear in the question, and every value in the question must be used.
"""

import datetime
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.question.literals import QuestionLiteral
from titan_solver.question.units import PERCENT, lookup_units
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.inputs import Input
from titan_solver.recipes.matching.calls import RecipeCall
from titan_solver.recipes.matching.lexicon import NEGATION
from titan_solver.recipes.matching.mismatches import extract_terms, find_mismatch
from titan_solver.recipes.matching.roles import (
    Span,
    ValueContext,
    find_role_mismatch,
    get_input_context,
)
from titan_solver.recipes.matching.stated_values import find_stated_values, is_pronoun
from titan_solver.tables.similarity import STOP_WORDS, split_words
from titan_solver.values.compare import parse_value, to_iso_date
from titan_solver.values.types import BOOLEAN_WORDS, coerce_answer, is_number
lazy from titan_solver.tables.table import Tables

# An explicit boolean after an input's name, as in "express: no".
_BOOLEAN_SUFFIX = r"\W{1,3}(?:is )?(true|false|yes|no)\b"


class RecipeMismatchError(Exception):
    """A recipe does not answer a question. The message states why."""


@dataclass
class Match:
    """A recipe with the input `values` from a question.

    `spans` locates each value that appears verbatim in the question. `missing_inputs` are those
    that the question must state but does not. `conflicting_recipes` names other recipes with the
    same template.
    """

    recipe: Definition
    values: dict[str, Any] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    missing_inputs: list[str] = field(default_factory=list)
    conflicting_recipes: list[str] = field(default_factory=list)
    is_paraphrase: bool = False


def can_match(recipe: Definition, question: str, tables: Tables | None) -> bool:
    """Return False if no call of `recipe` could be grounded, so the prompt can omit the recipe."""
    inputs = recipe.inputs.values()
    if any(spec.value_type in (str, list, bool) and not spec.choices for spec in inputs):
        return True
    literals = find_stated_values(question)
    terms = extract_terms(recipe)
    value_count = sum(
        literal.type != "text" and not is_pronoun(literal, question) for literal in literals
    )
    max_value_count = sum(spec.value_type is not str for spec in inputs)
    max_value_count += len(terms.fixed_literals) + len(terms.summary_literals)
    if value_count > max_value_count:
        return False
    spans = list(map(_get_span, literals))
    for choice in _iter_choices(recipe):
        if span := _find_choice(choice, question):
            spans.append(span)
    return not find_mismatch(recipe, _mask_spans(question, spans), tables)


def ground_call(call: RecipeCall, question: str, tables: Tables | None) -> Match:
    """Return the match for `call`, with the values as `question` states them.

    Raise `RecipeMismatchError` if the question has a value or condition that the call does not.
    """
    return _CallGrounder(call, question).build_match(tables)


class _CallGrounder:
    """Locates the arguments of one call in a question, and tracks the spans that they consume."""

    def __init__(self, call: RecipeCall, question: str) -> None:
        self._recipe = call.recipe
        self._arguments = call.values
        self._question = question
        self._literals = find_stated_values(question)
        self._used_spans: list[Span] = []
        self._match = Match(call.recipe, is_paraphrase=True)

    def build_match(self, tables: Tables | None) -> Match:
        recipe = self._recipe
        match = self._match
        # Strings come first, so that a number inside one is not assigned to another input.
        inputs = sorted(recipe.inputs.values(), key=lambda spec: spec.value_type is not str)
        for input_spec in inputs:
            name = input_spec.name
            argument = self._arguments.get(name)
            value = self._ground_value(input_spec, argument)
            if value is not None:
                match.values[name] = value
                continue
            is_template_field = (
                input_spec.value_type is not bool and name in recipe.templates[0].placeholders
            )
            overrides_default = argument not in (None, input_spec.default)
            if input_spec.is_required or is_template_field or overrides_default:
                match.missing_inputs.append(name)
        self._check_all_values_used()
        value_spans = [*self._used_spans, *map(_get_span, self._literals)]
        reason = find_mismatch(recipe, _mask_spans(self._question, value_spans), tables)
        reason = reason or find_role_mismatch(recipe, self._question, match.spans)
        if reason:
            raise RecipeMismatchError(reason)
        return match

    def _ground_value(self, input_spec: Input, argument: Any) -> Any:
        """Return `argument` as the question states it, or None if the question does not."""
        value_type = input_spec.value_type
        if value_type is bool:
            return self._ground_boolean(input_spec, argument)
        if argument is None:
            return None
        if value_type is str or value_type is datetime.datetime:
            return self._ground_string(input_spec, to_plain_text(argument))
        if value_type is datetime.date:
            return self._consume_literal(input_spec, to_iso_date(to_plain_text(argument)), "date")
        if isinstance(argument, str):
            argument = parse_value(argument)
        if value_type is list:
            bracketed_list = self._consume_literal(input_spec, argument, "list")
            return bracketed_list or self._ground_list_items(argument)
        return self._ground_number(input_spec, argument) if is_number(argument) else None

    def _list_unused_literals(self, literal_type: str) -> list[QuestionLiteral]:
        return [
            literal
            for literal in self._literals
            if literal.type == literal_type and not self._is_used(literal)
        ]

    def _find_unused_literals(self, literal_type: str, value: Any) -> list[QuestionLiteral]:
        literals = self._list_unused_literals(literal_type)
        return [literal for literal in literals if _is_equal(literal.value, value)]

    def _is_used(self, literal: QuestionLiteral) -> bool:
        return any(start <= literal.start and literal.end <= end for start, end in self._used_spans)

    def _consume_literal(self, input_spec: Input, value: Any, literal_type: str) -> Any:
        """Assign an unused literal that equals `value` to the input, and return its value or None.

        If there are several, choose the one whose context is most similar to the input's.
        """
        literals = self._find_unused_literals(literal_type, value)
        if not literals:
            return None
        input_context = get_input_context(self._recipe, input_spec.name)

        def score_literal(literal: QuestionLiteral) -> int:
            context = ValueContext.from_surrounding_text(
                self._question[: literal.start], self._question[literal.end :]
            )
            return context.score_similarity(input_context, input_spec.name)

        best_literal = max(literals, key=score_literal)
        self._record_span(input_spec, _get_span(best_literal))
        return best_literal.value

    def _record_span(self, input_spec: Input, span: Span) -> None:
        self._used_spans.append(span)
        self._match.spans[input_spec.name] = span

    def _ground_number(self, input_spec: Input, argument: Any) -> Any:
        """Ground a number. A percentage is scaled if the input takes a proportion."""
        units = get_input_context(self._recipe, input_spec.name).units
        for literal in self._list_unused_literals("number"):
            if not literal.is_percent:
                continue
            proportion = coerce_answer(Fraction(str(literal.value)) / 100)
            if not _is_equal(argument, proportion) and not _is_equal(argument, literal.value):
                continue
            if PERCENT in units:
                argument = literal.value
                break
            if not input_spec.is_proportion:
                raise RecipeMismatchError(f"it does not say that {input_spec.name} is a percentage")
            self._used_spans.append(_get_span(literal))
            return proportion
        value = self._consume_literal(input_spec, argument, "number")
        if value is not None:
            return value
        # An article before the input's unit, as in "after a month", states the value 1.
        nouns = re.findall(r"(?i)\b(?:after|for|of|within|by) an? (\w+)", self._question)
        if argument == 1 and any(units & lookup_units(noun) for noun in nouns):
            return 1
        return None

    def _ground_list_items(self, argument: Any) -> list[Any] | None:
        """Ground a list that has no brackets in the question. The items must appear in order."""
        if not isinstance(argument, list) or not argument:
            return None
        offset = 0
        item_spans = []
        for item in argument:
            if isinstance(item, str):
                matches = re.finditer(_build_word_pattern(item), self._question)
                spans = [match.span() for match in matches]
            else:
                spans = list(map(_get_span, self._find_unused_literals("number", item)))
            span = next((span for span in spans if span[0] >= offset), None)
            if span is None:
                return None
            item_spans.append(span)
            offset = span[1]
        self._used_spans += item_spans
        return argument

    def _ground_string(self, input_spec: Input, argument: str) -> str | None:
        """Ground a string as one of the input's choices, a quoted text or unquoted words."""
        choices = [choice for choice in input_spec.choices if choice.lower() == argument.lower()]
        if choices:
            span = _find_choice(choices[0], _mask_spans(self._question, self._used_spans))
            if span is None:
                return None
            self._record_span(input_spec, span)
            return argument if argument in choices else str(choices[0])
        if not input_spec.choices:
            quoted_text = self._consume_literal(input_spec, argument, "text")
            if quoted_text is not None:
                return str(quoted_text)
        if not argument.strip():
            return None
        unused_text = _mask_spans(self._question, self._used_spans, " ")
        pattern = _build_word_pattern(argument)
        match = re.search(pattern, unused_text) or re.search(pattern, unused_text, re.IGNORECASE)
        if not match:
            return None
        self._record_span(input_spec, match.span())
        return self._recipe.canonicalize_category(match[0])

    def _ground_boolean(self, input_spec: Input, argument: Any) -> bool | None:
        """Ground a boolean by its name, which the question must contain.

        It is true unless a negation precedes the name, or an explicit value follows it.
        """
        question = self._question
        spans = []
        for word in split_words(input_spec.name):
            if word not in STOP_WORDS and (span := _find_choice(word, question)):
                spans.append(span)
        if not spans:
            return None
        start = min(spans)[0]
        end = max(spans)[1]
        preceding_words = re.search(r"(?:[\w'’]+[ -]){0,4}$", question[max(0, start - 60) : start])
        window_start = start - len(preceding_words[0]) if preceding_words else start
        negation = NEGATION.search(question, window_start, start)
        suffix = re.compile(_BOOLEAN_SUFFIX, re.IGNORECASE).match(question, end)
        value = BOOLEAN_WORDS[suffix[1].lower()] if suffix else not negation
        if value != (input_spec.default if argument is None else argument):
            raise RecipeMismatchError(f"the question and the call differ on {input_spec.name}")
        self._used_spans += spans
        if negation:
            self._used_spans.append(negation.span())
        if suffix:
            self._used_spans.append(suffix.span())
        return value

    def _check_all_values_used(self) -> None:
        """Raise `RecipeMismatchError` for an unused value, or an unstated fixed literal."""
        terms = extract_terms(self._recipe)
        question = self._question
        masked_question = _mask_spans(question, self._used_spans)
        unused_literals = [literal for literal in self._literals if not self._is_used(literal)]
        for fixed_literal in terms.fixed_literals:
            fixed_text = to_plain_text(fixed_literal.value)
            equal_literals = [
                literal
                for literal in unused_literals
                if _is_equal(literal.value, fixed_literal.value)
            ]
            if equal_literals:
                unused_literals.remove(equal_literals[0])
            elif is_pronoun(fixed_literal, terms.template_text):
                continue
            elif not _find_choice(fixed_text, masked_question):
                raise RecipeMismatchError(f"it is only for {fixed_text}")
        for literal in unused_literals:
            is_in_summary = any(
                _is_equal(literal.value, other.value) for other in terms.summary_literals
            )
            is_recipe_term = literal.type == "text" and all(
                map(terms.has_word, split_words(literal.value))
            )
            if not (is_in_summary or is_recipe_term or is_pronoun(literal, question)):
                text = question[literal.start : literal.end]
                raise RecipeMismatchError(f"it has no use for {text:.60}")
        for choice in _iter_choices(self._recipe):
            is_unused = _find_choice(choice, masked_question) is not None
            if is_unused and not _find_choice(choice, terms.template_text):
                raise RecipeMismatchError(f"it has no use for {choice}")


def _get_span(literal: QuestionLiteral) -> Span:
    return literal.start, literal.end


def _iter_choices(recipe: Definition) -> Iterator[str]:
    """Yield the choices of all the inputs of `recipe`, as text."""
    for input_spec in recipe.inputs.values():
        yield from map(to_plain_text, input_spec.choices)


def _is_equal(first: Any, second: Any) -> bool:
    """Compare two values. Numbers of different types are also equal if they print the same."""
    if is_number(first) and is_number(second):
        return to_plain_text(first) == to_plain_text(second) or bool(first == second)
    return bool(first == second)


def _build_word_pattern(text: str) -> str:
    """Return a regex that matches `text`, but not inside a longer word."""
    return rf"(?<!\w){re.escape(text)}(?!\w)"


def _find_choice(choice: str, text: str) -> Span | None:
    """Return the span of `choice` in `text`, in any letter case and optionally as a plural.

    A choice of up to two characters must match exactly, because it could be a common word.
    """
    if re.split("[ _-]", choice.lower())[0] not in text.lower():  # Avoids compiling a regex.
        return None
    if not choice.strip():
        return None
    if len(choice) > 2:
        words = "[ _-]".join(map(re.escape, re.split("[ _-]", choice)))
        pattern = rf"(?i)(?<!\w){words}(?:e?s)?(?!\w)"
    else:
        pattern = _build_word_pattern(choice)
    match = re.search(pattern, text)
    return match.span() if match else None


def _mask_spans(question: str, spans: Iterable[Span], fill_character: str = "0") -> str:
    """Overwrite `spans` with `fill_character`. Offsets are preserved, and zeros read as a value."""
    for start, end in spans:
        question = question[:start] + fill_character * (end - start) + question[end:]
    return question
