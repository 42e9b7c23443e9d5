"""English modifiers that change a question's meaning, such as negations and comparisons."""

import functools
import re
from collections.abc import Sequence

NEGATION = re.compile(
    r"(?i)\b(not|no|non|never|neither|nor|without|except|exclud\w+|excl|unless|outside|besides"
    r"|ignor\w+|omit\w*|cannot|(other|rather) than|(apart|aside) from|instead of|leav\w+ out"
    r"|(all|every\w*|any\w*) but|(do|does|did|is|are|was|were|has|have|had|wo|ca)nt)\b|n['’]t\b"
)
_MORE = "more|greater|higher|larger|bigger|longer|heavier|older|later"
_LESS = "less|fewer|lower|smaller|shorter|lighter|younger|earlier|cheaper"
_VALUE = r"(?= [$€£]?[\d{])"
# The modifiers of one category are mutually exclusive. The first matching pattern wins.
_MODIFIERS = {
    "comparison": {
        "at least": rf"at least|(no|not) ({_LESS}) than|or ({_MORE}|above|over)|and (up|above|over)"
        r"|>=|≥",
        "at most": rf"at most|(no|not) ({_MORE}) than|or ({_LESS}|below|under)|up to{_VALUE}|<=|≤",
        "above": rf"({_MORE}) than|above|exceed\w*|in excess of|over{_VALUE}|>",
        "below": rf"({_LESS}) than|below|under{_VALUE}|<",
        "exactly": rf"exactly{_VALUE}|equal to",
    },
    "statistic": {
        "average": "average|avg|mean",
        "median": "median",
        "highest": "highest|largest|biggest|greatest|maximum|max|most|top|best|longest",
        "lowest": "lowest|smallest|minimum|fewest|least|bottom|worst|cheapest|shortest",
        "distinct": "distinct|unique",
    },
    "multiple": {
        "half": "half|halved?",
        "twice": "twice|doubled?",
        "thrice": "thrice|tripled?",
        "a third": "a third",
        "a quarter": "a quarter",
    },
    "order": {"before": "before|prior to", "after": "after"},
    "position": {"first": "first|earliest|oldest", "last": "last|latest|newest"},
    "sorting": {"ascending": "ascending", "descending": "descending"},
    "change": {
        "increase": r"increas\w+|rais\w+|rise",
        "decrease": r"decreas\w+|reduc\w+|drop\w*",
    },
    "operation": {"add": r"add\w{0,3}|plus", "subtract": r"subtract\w*|minus|deduct\w*"},
    "part": {"used": "used|elapsed", "left": r"left|remain\w*|unused|to go"},
    "rounding": {
        "up": r"round\w* (\w+ )?up",
        "down": r"round\w* (\w+ )?down",
        "rounded": r"round(ed|ing)?(?! trip)|nearest|to the (cent|penny)",
    },
    "payment": {
        "a refund": r"refund\w*|reimburs\w+|rebates?|(get|gets|getting|money|paid|receive) back",
        "a fee": "fees?|penalty|penalties|surcharges?",
    },
    "base": {"gross": "gross", "net": "net"},
    "interest": {"simple": "simple", "compound": r"compound\w*"},
}
# In these categories, the question and the recipe must have the same modifiers.
_EXACT_CATEGORIES = ("statistic", "multiple", "comparison")
# A question may omit the recipe's modifiers in these categories, but may not add any.
_OMITTABLE_CATEGORIES = ("rounding", "sorting")
_PATTERNS = [
    (category, modifier, re.compile(rf"(?i)(?<![a-z])(?:{pattern})(?![a-z])"))
    for category, patterns in _MODIFIERS.items()
    for modifier, pattern in patterns.items()
]
# In "over 3 days", "over" introduces a duration and is not a comparison.
_OVER_DURATION = re.compile(r"(?i)\bover(?= \S+ (day|week|month|year))")


@functools.lru_cache(maxsize=4096)
def find_modifiers(text: str) -> dict[str, list[str]]:
    """Return the modifiers in `text` by category, in order. Negations have their own category."""
    text = _OVER_DURATION.sub("for", text)
    occurrences = []
    for category, modifier, pattern in _PATTERNS:
        occurrences += [(match.start(), category, modifier) for match in pattern.finditer(text)]
        text = pattern.sub(lambda match: " " * len(match[0]), text)
    occurrences += [(match.start(), "negation", "not") for match in NEGATION.finditer(text)]
    modifiers: dict[str, list[str]] = {}
    for _, category, modifier in sorted(occurrences):
        modifiers.setdefault(category, []).append(modifier)
    return modifiers


def find_modifier_conflict(question: str, template_text: str, context: Sequence[str]) -> str | None:
    """Return how the modifiers of `question` conflict with those of `template_text`, or None.

    `context` has the recipe's other texts, in order of precedence. They apply to a category of
    which the template has no modifier.
    """
    question_modifiers = find_modifiers(question)
    template_modifiers = find_modifiers(template_text)
    if len(question_modifiers.get("negation", ())) != len(template_modifiers.get("negation", ())):
        return "only one of the two has a negation"
    for category in _MODIFIERS:
        actual = set(question_modifiers.get(category, ()))
        expected = set(template_modifiers.get(category, ()))
        allowed = expected
        for text in context:
            allowed = allowed or set(find_modifiers(text).get(category, ()))
        forbids_additions = allowed or category in _EXACT_CATEGORIES + _OMITTABLE_CATEGORIES
        if actual - allowed and forbids_additions:
            return f'it does not ask for "{min(actual - allowed)}"'
        if expected - actual and category in _EXACT_CATEGORIES:
            return f'it asks for "{min(expected - actual)}"'
    return None
