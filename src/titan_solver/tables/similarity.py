"""Fuzzy matching between cell values, column names and the words of a question."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from functools import lru_cache

from titan_solver.tables.countries import find_countries, load_country_names

MAX_SIMILAR_TEXTS = 5
_MIN_SIMILARITY = 0.8
_CODE = re.compile(r"[A-Z][A-Z.]{0,4}")
# Thai, Japanese, Chinese and Korean text cannot be split into words at spaces.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
# Accents and Hebrew and Arabic vowel points. In other scripts, a mark changes the word.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
_WORD = re.compile("(?:[^\\W_]|[\u0900-\u0963\u0966-\u0dff\u0e31-\u0e3a\u0e47-\u0e4e])+")
_CONNECTIVES = frozenset("a an and de for in of on the to".split())
# Words that describe the computation, and so refer to no cell value and no column.
STOP_WORDS = _CONNECTIVES | frozenset(
    """about above across add added after again all altogether among amongst answer any are as
    ascending ask asks assistant at average be been before below between biggest both bottom break
    breakdown broken but by calculate can chart column columns combined come compare compared
    compute conversation count counted could data decimal decimals descending did difference
    different distinct do does down during each entire entries entry every exactly far fewer fewest
    figure file find first from get give got grand greater greatest group grouped had has have he
    her here higher highest his how i if include included including into is it its just know larger
    largest last least less line lines list listed lower lowest many max maximum me mean median min
    minimum more most much my name nearest need no not now number numbers one only or order other
    our out over overall per percent percentage place places please plot record records result round
    rounded row rows s same share she sheet show smaller smallest so sort sorted sum table tell than
    that their them then there these they this those together top total totals two under unique up
    us user value values want was we were what whats when where which who whole whose why with would
    you""".split()
)


@lru_cache(maxsize=2**16)
def split_words(text: str) -> tuple[str, ...]:
    """Return the words of `text`, casefolded and without accents. camelCase is split too."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = unicodedata.normalize("NFC", _OPTIONAL_MARK.sub("", decomposed))
    text = re.sub(r"(?<=\b[A-Za-z])\.", "", text)  # U.S.A. is one word.
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text)
    return tuple(_WORD.findall(text.casefold()))


def normalize_spelling(text: str) -> str:
    """Remove case, accents, spaces and punctuation, except symbols with a meaning, as in `A+`."""
    symbols = re.findall(r"[+#%<>*$€£]|-$|^-|(?<=\d)\W(?=\d)", text)
    return "".join(split_words(text)) + "".join(symbols)


def is_code(text: str) -> bool:
    """Return whether `text` is a short uppercase code, such as `TX` or `U.S.`."""
    return bool(_CODE.fullmatch(text))


def is_same_word(first: str, second: str) -> bool:
    """Return whether two words differ at most in their suffixes, as `ship` and `shipments` do."""
    shorter, longer = sorted((first, second), key=len)
    if len(shorter) < 3 or not shorter.isalpha():
        return first == second
    stem = re.sub(r"(ies|ed|ing|[esy])$", "", shorter)
    if longer in (shorter, f"{shorter}s", f"{stem}ies"):
        return True
    return len(stem) > 3 and longer.startswith(stem)


def compute_similarity(text: str, cell: str) -> float:
    """Return a score from 0, if `text` and `cell` are unrelated, to 1 for spelling variants."""
    if normalize_spelling(text) == normalize_spelling(cell):
        return 1
    text_words = split_words(text)
    cell_words = split_words(cell)
    if not text_words or not cell_words:
        return 0
    text_numbers = _extract_numbers(text)
    cell_numbers = _extract_numbers(cell)
    if text_numbers and cell_numbers and not _is_nested(text_numbers, cell_numbers):
        return 0  # "Store 17" and "Store 1" are different entities.
    if _is_nested(set(text_words) - _CONNECTIVES, set(cell_words) - _CONNECTIVES):
        return 0.95 if set(text_words) == set(cell_words) else 0.85
    if _is_abbreviation(text, cell_words) or _is_abbreviation(cell, text_words):
        return 0.9
    has_same_length = len(text_words) == len(cell_words)
    if has_same_length and all(map(is_same_word, text_words, cell_words, strict=True)):
        return 0.9
    matcher = SequenceMatcher(None, "".join(text_words), "".join(cell_words))
    if matcher.real_quick_ratio() < _MIN_SIMILARITY or matcher.quick_ratio() < _MIN_SIMILARITY:
        return 0
    ratio = matcher.ratio()
    return ratio if ratio >= _MIN_SIMILARITY else 0


def find_similar_cells(text: str, cells: Iterable[str]) -> list[str]:
    """Return up to `MAX_SIMILAR_TEXTS` of the `cells` that resemble `text`, most similar first."""
    scores = {cell: score for cell in cells if (score := compute_similarity(text, cell))}
    return sorted(scores, key=lambda cell: -scores[cell])[:MAX_SIMILAR_TEXTS]


class QuestionTokens:
    """The words of a question, for matching against cell values and column names.

    A proper noun in `question` may match an abbreviation or its expansion, unless its normalized
    spelling is in `known_spellings`.
    """

    def __init__(self, question: str, known_spellings: Collection[str] = ()) -> None:
        self.words = split_words(question)
        self.content_words = [word for word in self.words if word not in STOP_WORDS]
        self._question = question
        self._content_prefixes = {word[:3] for word in self.content_words}
        self._padded_words = _join_padded(self.words)
        self._proper_nouns = [
            name
            for name in re.findall(r"\b[A-Z][\w.]*(?: (?:of |and )?[A-Z][\w.]*)*", question)
            if is_code(name) or name.lower() not in STOP_WORDS
            if normalize_spelling(name) not in known_spellings
        ]

    def contains_text(self, text: str) -> bool:
        """Return whether the words of `text` occur consecutively in the question.

        A single character, or a short code that is also a stop word, must match in case.
        """
        if _UNSPACED_SCRIPT.search(text):
            return text in self._question
        words = split_words(text)
        if len("".join(words)) > 3:
            return _join_padded(words) in self._padded_words and not STOP_WORDS.issuperset(words)
        if not words or (text.lower() in STOP_WORDS and not is_code(text)):
            return False
        if len(text) > 1 and f" {text.lower()} " in _join_padded(self.content_words):
            return True
        # The question's first character is skipped, because it is always capitalized.
        return bool(re.search(rf"(?<![\w'’]){re.escape(text)}(?!\w)", self._question[1:]))

    def find_matching_words(self, text: str) -> set[str]:
        """Return the words of the question that may refer to a part of `text`."""
        text_words = split_words(text)
        matches = {
            word
            for word in self.content_words
            for text_word in text_words
            if is_same_word(word, text_word) or _is_typo(word, text_word)
        }
        countries = find_countries(self._question) if is_code(text) else {}
        matches.update(split_words(countries.get(text, "")))
        for name in self._proper_nouns:
            if name in countries.values() and text in load_country_names():
                continue  # A country matches only its own ISO code, which was handled above.
            name_words = split_words(name)
            if _is_abbreviation(text, name_words) or _is_abbreviation(name, text_words):
                matches.update(name_words)
        if self.contains_text(text):
            matches.update(text_words)
        return matches

    def compute_match_score(self, text: str) -> float:
        """Return how much of `text` the question mentions, from 0 to 1."""
        words = [word for word in split_words(text) if word not in _CONNECTIVES]
        if not words or _UNSPACED_SCRIPT.search(text):
            return 1 if self.contains_text(text) else 0
        if not is_code(text) and self._content_prefixes.isdisjoint(word[:3] for word in words):
            all_words = split_words(text)
            is_abbreviated = any(_is_abbreviation(name, all_words) for name in self._proper_nouns)
            return 0.9 if is_abbreviated else 0
        if self.contains_text(text):
            return 1
        return 0.9 * min(1, len(self.find_matching_words(text)) / len(words))


def _join_padded(words: Iterable[str]) -> str:
    """Join `words` with surrounding spaces, so that a substring test matches only full words."""
    return f" {' '.join(words)} "


def _extract_numbers(text: str) -> set[str]:
    return {digits.lstrip("0") for digits in re.findall(r"\d+", text)}


def _is_nested(first: set[str], second: set[str]) -> bool:
    """Return whether both sets are non-empty and one contains the other."""
    return bool(first and second) and (first <= second or second <= first)


def _is_typo(first: str, second: str) -> bool:
    is_candidate = min(len(first), len(second)) > 4 and first[0] == second[0] and first.isalpha()
    return is_candidate and SequenceMatcher(None, first, second).ratio() > _MIN_SIMILARITY


def _is_abbreviation(text: str, full_words: tuple[str, ...]) -> bool:
    """Return whether `text` abbreviates `full_words`.

    It may be their initials with an optional extra letter (`USA` for United States), a code with
    letters of one word (`TX` for Texas, `US` for USA), or a three-letter prefix (`Mon`).
    """
    letters = "".join(split_words(text))
    if not full_words or not letters.isalpha() or not (is_code(text) or len(letters) == 3):
        return False
    initials = "".join(word[0] for word in full_words if word not in _CONNECTIVES)
    if len(initials) > 1:
        has_extra_letter = len(letters) == len(initials) + 1 and letters.startswith(initials)
        return is_code(text) and (letters == initials or has_extra_letter)
    pattern = ".*".join(letters) if is_code(text) else letters
    return len(full_words[0]) > len(letters) and bool(re.match(pattern, full_words[0]))
