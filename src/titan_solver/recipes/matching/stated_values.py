"""Find the values in a question, including number words, scale suffixes and written dates."""

import re
from decimal import Decimal
from typing import Any

from titan_solver.question.literals import QuestionLiteral, find_literals
from titan_solver.question.number_words import find_number_words
from titan_solver.values.compare import to_iso_date
from titan_solver.values.types import coerce_answer

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_SCALE_WORD = "|".join(_SCALES)
_SUFFIX_SCALES = _SCALES | {"grand": 1000, "k": 1000, "K": 1000, "M": 10**6, "mn": 10**6}
_SUFFIX_SCALES |= {"bn": 10**9, "B": 10**9, "lakh": 10**5, "crore": 10**7}
_SCALE_SUFFIX = re.compile(rf" ?({'|'.join(_SUFFIX_SCALES)})\b|(?<=\d)(m)\b")
_NUMBER_WORD = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|forty"
    f"|(?:twen|thir|fif|six|seven|eigh|nine)ty|(?:thir|four|fif|six|seven|eigh|nine)teen|{_SCALE_WORD}"
)
_NUMBER_PHRASE = re.compile(
    rf"(?i)\b(?:{_NUMBER_WORD})\b(?:(?:[ -]|(?<=dred) and |(?<=sand) and )(?:{_NUMBER_WORD})\b)*"
)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(rf"(?i)\b(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY}),? \d{{4}}\b")


def find_stated_values(question: str) -> list[QuestionLiteral]:
    """Return the values in `question`, in order. `2k` and `two thousand` are each one number."""
    candidates = []
    for match in _DATE.finditer(question):
        if iso_date := to_iso_date(match[0]):
            candidates.append(QuestionLiteral("date", iso_date, match.start(), match.end()))
    candidates += [_apply_scale_suffix(literal, question) for literal in find_literals(question)]
    for match in _NUMBER_PHRASE.finditer(question):
        if (number := _parse_number_phrase(match[0])) is not None:
            candidates.append(QuestionLiteral("number", number, match.start(), match.end()))
    # Of overlapping candidates, keep the one that starts first, and then the longest.
    literals: list[QuestionLiteral] = []
    for literal in sorted(candidates, key=lambda literal: (literal.start, -literal.end)):
        if not literals or literal.start >= literals[-1].end:
            literals.append(literal)
    return literals


def is_pronoun(literal: QuestionLiteral, question: str) -> bool:
    """Return whether `literal` is the pronoun "one", as in "one of our agents"."""
    return bool(re.match(r"(?i)one( of\b|[,.?!]|$)", question[literal.start :]))


def _apply_scale_suffix(literal: QuestionLiteral, question: str) -> QuestionLiteral:
    """Return `literal` multiplied by the scale that follows it, such as `k` or `million`."""
    if literal.type != "number":
        return literal
    match = _SCALE_SUFFIX.match(question, literal.end)
    if not match:
        return literal
    is_money = question[: literal.start].endswith(tuple("$€£¥₹"))
    may_be_unit = match[2] or match[0].strip() == "B" or match[0] in (" K", " M")
    if may_be_unit and not is_money:  # Metres, bytes or kelvins.
        return literal
    value: Any = coerce_answer(Decimal(str(literal.value)) * _SUFFIX_SCALES[match[1] or "M"])
    return literal._replace(value=value, end=match.end())


def _parse_number_phrase(text: str) -> int | None:
    """Return the integer that the number words in `text` spell, or None if they spell several."""
    total = 0
    group = 0  # The value since the last "thousand", "million" or "billion".
    for word in re.split(r"[ -]", text.lower().replace(" and ", " ")):
        number = int(max(find_number_words(word), default=0))
        if word in _SCALES:
            group = (group or 1) * number
            if number > 100:
                total += group
                group = 0
        elif group % 100 and (group % 10 or group % 100 < 20 or number > 9):
            return None  # "Five twenty" is not a single number.
        else:
            group += number
    return total + group
