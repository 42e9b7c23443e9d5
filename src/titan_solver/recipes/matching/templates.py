"""Match a question against a known template, without a model."""

import datetime
import functools
import re
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.question.literals import QuestionLiteral
from titan_solver.question.template import QuestionTemplate
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.inputs import Input
from titan_solver.recipes.matching.grounding import Match
from titan_solver.recipes.matching.stated_values import find_stated_values

_NUMBER = r"-?(?:\d{1,3}(?:,\d{3})+|\d*)\.?\d*(?<=\d)[kK]?|[A-Za-z-]{3,20}"
# An unquoted string is one token or a capitalized name, so that it can't absorb a condition.
_UNQUOTED_STRING = r"[^\s,;?!]{1,200}?|[A-Z][\w.'-]*(?: [A-Z][\w.'-]*){1,5}?"
_PATTERNS_BY_TYPE: dict[type, str] = {
    bool: "(?i:true|false|yes|no)",
    list: r"\[.*?\]",
    datetime.date: r"\w[\w ,.-]{6,26}?\d\d",
    datetime.datetime: r"\d{4}-\d\d-\d\d[T ][\d:.]{5,15}",
}
_PLACEHOLDER_MARKER = "\0"


def get_longest_word(template: QuestionTemplate) -> str:
    """Return the longest word of `template`. Every match contains it, so it is an index key."""
    return max(" ".join(template.segments).lower().rstrip("?. ").split(), key=len, default="")


def match_template(template: QuestionTemplate, recipe: Definition, question: str) -> Match | None:
    """Return the field values if `question` is an instance of `template`, or else None."""
    value_patterns = tuple(
        _build_value_pattern(recipe.inputs[name], template, recipe)
        for name in template.placeholders
    )
    regex = _compile_template(
        tuple(template.segments), tuple(template.placeholders), value_patterns
    )
    regex_match = regex.fullmatch(question) if regex else None
    if regex_match is None:
        return None
    match = Match(recipe)
    for index, name in enumerate(template.fields):
        group_name = f"field_{index}"
        value = _parse_field_value(recipe.inputs[name], regex_match[group_name])
        if value is None:
            return None
        if isinstance(value, str) and not template.is_quoted(name):
            value = recipe.canonicalize_category(value)
        match.values[name] = value
        match.spans[name] = regex_match.span(group_name)
    return match


def match_marked_fields(
    template: QuestionTemplate,
    recipe: Definition,
    question: str,
    field_literals: tuple[QuestionLiteral, ...],
) -> Match | None:
    """Like `match_template`, for a question that was built from a template of the user's.

    `field_literals` locates its values, so they may contain any text.
    """
    segments = []
    offset = 0
    for literal in field_literals:
        segments.append(question[offset : literal.start])
        offset = literal.end
    segments.append(question[offset:])
    if _normalize_segments(segments) != _normalize_segments(template.segments):
        return None
    pairs = list(zip(template.placeholders, field_literals, strict=True))
    # A repeated placeholder must correspond to the same field of the question each time.
    if len({(name, literal.name) for name, literal in pairs}) != len(template.fields):
        return None
    return Match(
        recipe,
        values={name: literal.value for name, literal in pairs},
        spans={name: (literal.start, literal.end) for name, literal in pairs},
    )


def derive_template(match: Match, question: str) -> tuple[QuestionTemplate, dict[str, Any]]:
    """Return the template of the matched `question`, and the inputs that its fixed text sets.

    A value that occurs twice remains fixed text, because its input is ambiguous.
    """
    value_texts = [to_plain_text(literal.value) for literal in find_stated_values(question)]
    segments: list[str] = []
    placeholders: list[str] = []
    offset = 0
    for name, (start, end) in sorted(match.spans.items(), key=lambda item: item[1]):
        is_unique = value_texts.count(to_plain_text(match.values[name])) < 2
        is_separated = not placeholders or start > offset
        if is_unique and is_separated:
            segments.append(question[offset:start])
            placeholders.append(name)
            offset = end
    template = QuestionTemplate([*segments, question[offset:]], placeholders)
    if not match_template(template, match.recipe, question):
        template = QuestionTemplate([question], [])
    constants = {
        name: value for name, value in match.values.items() if name not in template.placeholders
    }
    return template, constants


def _normalize_segments(segments: list[str] | tuple[str, ...]) -> str:
    """Join `segments`, normalizing whitespace, the initial capital and the final punctuation."""
    text = " ".join(_PLACEHOLDER_MARKER.join(segments).split()).rstrip("?. ")
    return text[:1].lower() + text[1:]


@functools.lru_cache(maxsize=2048)
def _compile_template(
    segments: tuple[str, ...], placeholders: tuple[str, ...], value_patterns: tuple[str, ...]
) -> re.Pattern[str] | None:
    """Return a regex with a group `field_N` for each field, or None if two fields are adjacent."""
    first_segment, *later_segments = _normalize_segments(segments).split(_PLACEHOLDER_MARKER)
    if len(later_segments) != len(segments) - 1 or "" in later_segments[:-1]:
        return None
    fields = list(dict.fromkeys(placeholders))
    pattern = rf"\s*(?i:{re.escape(first_segment[:1])})" + _escape_segment(first_segment[1:])
    parts = zip(placeholders, value_patterns, later_segments, strict=True)
    for index, (name, value_pattern, segment) in enumerate(parts):
        group_name = f"field_{fields.index(name)}"
        if name in placeholders[:index]:
            pattern += f"(?P={group_name})"
        else:
            pattern += f"(?P<{group_name}>{value_pattern})"
        pattern += _escape_segment(segment)
    return re.compile(pattern + r"[?.\s]*")


def _escape_segment(segment: str) -> str:
    """Return a regex for `segment` in which each space matches any run of whitespace."""
    return r"\s+".join(map(re.escape, segment.split(" ")))


def _build_value_pattern(input_spec: Input, template: QuestionTemplate, recipe: Definition) -> str:
    if input_spec.value_type is not str:
        return _PATTERNS_BY_TYPE.get(input_spec.value_type, _NUMBER)
    if template.is_quoted(input_spec.name):
        next_segment = template.segments[template.placeholders.index(input_spec.name) + 1]
        closing_quote = next_segment[0]
        return f"[^{re.escape(closing_quote)}]*"
    known_values = input_spec.choices or recipe.categories
    alternatives = [f"(?i:{re.escape(text)})" for text in known_values if text]
    return "|".join([*alternatives, _UNQUOTED_STRING])


def _parse_field_value(input_spec: Input, text: str) -> Any:
    """Return the value of `text`, or None unless all of it is one literal of the input's type."""
    if input_spec.value_type in (str, bool, datetime.datetime):
        return text  # InputValidator converts it.
    if input_spec.is_number:
        expected_type = "number"
    elif input_spec.value_type is list:
        expected_type = "list"
    else:
        expected_type = "date"
    match find_stated_values(text):
        case [literal] if (literal.type, literal.start, literal.end) == (
            expected_type,
            0,
            len(text),
        ):
            return literal.value
    return None
