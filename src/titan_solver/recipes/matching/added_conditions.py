"""Find words with which a question adds a condition that the recipe does not have."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from titan_solver.question.units import lookup_units, tokenize_unit_text
from titan_solver.tables.similarity import STOP_WORDS, is_same_word

MIN_RETAINED_WORD_RATIO = 0.75
# Words that phrase a request or connect clauses, without changing the calculation.
_FILLER_WORDS = STOP_WORDS | frozenset(
    """able actually am amount apply applies approximately around being check cheers curious d
    determine due estimate exact expect figure fine going happen happens hello help hey hi kindly
    let like ll m may might must needed ok okay owe owed precise precisely question quick quickly re
    really required say shall should suppose supposing thank thanks ve will wonder wondering work
    worked your""".split()
)
# A conditional clause that contains no number.
_CONDITION = re.compile(
    r"(?i)\b(?:if|after|before|including|incl|plus|with|while|when|once|but|because|although"
    r"|assuming|provided|only|during) ([^\d,;:.?!]*)(?=[,;:.?!]|$)"
)
# These may appear between a value and its unit without adding a condition.
_QUANTITY_ADJECTIVES = ("additional", "extra", "full", "further")


def find_added_words(
    masked_question: str, template_text: str, recipe_words: frozenset[str]
) -> list[str]:
    """Return the words of `masked_question` that add a condition to `template_text`.

    `masked_question` has zeros in place of its values, and `recipe_words` has every word of the
    recipe. A paraphrase substitutes words, which only a model can judge. A new word counts as an
    addition if it appears between a value and its unit, in a conditional clause of only new words,
    or in a question that otherwise retains the template's words.
    """

    def is_new(word: str) -> bool:
        if word in recipe_words or _contains_word(recipe_words, word):
            return False
        return word not in _FILLER_WORDS and not lookup_units(word)

    added_words = []
    for word, unit in re.findall(r"\b0+ ([^\W\d_]+) ([^\W\d_]+)", masked_question.lower()):
        if is_new(word) and lookup_units(unit) and word not in _QUANTITY_ADJECTIVES:
            added_words.append(word)
    for clause in _CONDITION.findall(masked_question):
        content_words = [word for word in tokenize_unit_text(clause) if word not in _FILLER_WORDS]
        if all(map(is_new, content_words)):
            added_words += content_words
    question_words = tokenize_unit_text(masked_question)
    template_words = [word for word in tokenize_unit_text(template_text) if word.isalpha()]
    has_all_content_words = all(
        word in _FILLER_WORDS or _contains_word(question_words, word) for word in template_words
    )
    retained_count = _count_words_in_order(template_words, question_words)
    if has_all_content_words and retained_count >= MIN_RETAINED_WORD_RATIO * len(template_words):
        added_words += filter(is_new, question_words)
    return added_words


def _contains_word(words: Iterable[str], word: str) -> bool:
    return any(is_same_word(word, other) for other in words)


def _count_words_in_order(template_words: list[str], question_words: list[str]) -> int:
    """Return how many of `template_words` appear in `question_words` in the same order."""
    matcher = SequenceMatcher(None, template_words, question_words, autojunk=False)
    return sum(block.size for block in matcher.get_matching_blocks())
