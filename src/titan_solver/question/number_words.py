"""Find the numbers that a question states in words or implies through units."""

import re

_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen twenty""".split()
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_TENS = "thirty forty fifty sixty seventy eighty ninety".split()
_NUMBER_WORDS: dict[str, set[float]] = {
    **{word: {number} for number, word in enumerate(_CARDINALS)},
    **{word: {number, 1 / number} for number, word in enumerate(_ORDINALS, 1)},
    **{word: {10 * number} for number, word in enumerate(_TENS, 3)},
    **{word: {2} for word in "twice double doubled both pair couple squared".split()},
    **{word: {3} for word in "thrice triple tripled cubed".split()},
    "once": {1},
    "half": {2, 0.5},
    "quarter": {4, 0.25, 25},
    "dozen": {12},
    "hundred": {100},
    "thousand": {1000},
    "million": {10**6},
    "billion": {10**9},
}
_CONVERSION_FACTORS: dict[str, set[float]] = {
    **{word: {7, 52} for word in ("week", "weekly")},
    **{word: {12, 365, 52} for word in ("year", "yearly", "annual", "annually")},
    **{word: {12, 30, 31, 4} for word in ("month", "monthly")},
    **{word: {60, 24, 3600} for word in ("hour", "minute")},
    **{word: {12, 3} for word in ("foot", "feet", "inch", "inche", "yard")},
    **{word: {100} for word in ("%", "percent", "percentage", "cent")},
    **{word: {100, 1000} for word in ("km", "kg", "cm", "ml", "gram", "meter", "metre")},
    "weekday": {5},
    "weekend": {2},
}
_WORD = re.compile(r"[a-z]+|%")


def find_number_words(question: str) -> set[float]:
    """Return the numbers that `question` states in words, such as "twice" or "a dozen"."""
    return _lookup_numbers(question, _NUMBER_WORDS)


def find_implicit_numbers(question: str) -> set[float]:
    """Return the number words in `question` and its units' conversion factors: 7 for "week"."""
    return find_number_words(question) | _lookup_numbers(question, _CONVERSION_FACTORS)


def _lookup_numbers(question: str, numbers_by_word: dict[str, set[float]]) -> set[float]:
    words = set(_WORD.findall(question.lower()))
    words |= {word.removesuffix("s") for word in words}
    return {number for word in words & numbers_by_word.keys() for number in numbers_by_word[word]}
