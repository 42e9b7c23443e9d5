"""Parse the default for blank cells from a question's rule, such as "Blank means none"."""

import re
from typing import Any

from titan_solver.question.template import QuestionTemplate
from titan_solver.tables.cells import normalize_label
from titan_solver.tables.value_parsers import parse_number

_BLANK = r"(?:blanks?|empty|missing)"
_CELL = r"(?:cell|value|field|entry|entrie|one)s?"
_MEANS = r"(?:means?|counts? as|stands? for|(?:is|are)(?: \w+ed as| taken as| read as)?|as|=)"
_CONSEQUENT = (
    r"(?:then )?(?:use|assume|take|it is|it means|that means|there is|(?:treat|count) it as)"
)
_VALUE = r"(?:(?P<number>-?\d+(?:\.\d+)?)|(?P<zero>zero)|none|nothing|nil|no)\b"
# For a field that is a limit, "none" means unlimited, so it must not become 0.
_LIMIT = re.compile(r"\b(cap(ped)?|limit\w*|max(imum)?|at most|up to|ceiling|budget|quota)\b")
_CONTEXT_WORD_COUNT = 3


def infer_blank_default(template: QuestionTemplate, field: str, data_type: str) -> Any:
    """Return the value for blank cells of `field`, or None if `template` has no rule for it."""
    rule = _find_blank_rule(template, field)
    if not rule:
        return None
    if data_type == "number" and rule["number"]:
        return parse_number(rule["number"], ".")
    if data_type == "number" and (rule["zero"] or not _is_limit_field(template, field)):
        return 0
    if template.is_quoted(field):
        return ""
    return [] if data_type == "nested" else "none"


def _is_limit_field(template: QuestionTemplate, field: str) -> bool:
    preceding_text = template.segments[template.placeholders.index(field)]
    context = " ".join([*preceding_text.split()[-_CONTEXT_WORD_COUNT:], field])
    return bool(_LIMIT.search(_normalize_words(context)))


def _find_blank_rule(template: QuestionTemplate, field: str) -> re.Match[str] | None:
    """Return the first rule that names `field`, or else the first that names no field."""
    parts = zip(template.segments, [*template.placeholders, ""], strict=True)
    text = _normalize_words("".join(segment + placeholder for segment, placeholder in parts))
    any_name = "|".join(re.escape(_normalize_words(name)) for name in template.fields)
    name_list = rf"(?P<names>(?:{any_name})s?(?:(?:,| or| and) (?:{any_name})s?){{0,9}})"
    patterns = (
        rf"\b{_BLANK}(?: {name_list})?(?: {_CELL})? ?{_MEANS} ?{_VALUE}",
        rf"\b(?:if|when|where) (?:an? |the )?(?:{name_list}|{_CELL}|it) (?:is|are) {_BLANK},? "
        rf"{_CONSEQUENT} {_VALUE}",
    )
    rules = [rule for pattern in patterns for rule in re.finditer(pattern, text)]
    field_pattern = rf"(?:^| ){re.escape(_normalize_words(field))}s?(?:$|[ ,])"
    for rule in rules:
        if rule["names"] and re.search(field_pattern, rule["names"]):
            return rule
    return next((rule for rule in rules if not rule["names"]), None)


def _normalize_words(text: str) -> str:
    return normalize_label(text.replace("_", " "))
