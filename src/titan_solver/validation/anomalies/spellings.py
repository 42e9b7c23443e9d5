"""Detect different spellings of one text: case and punctuation, typos, and abbreviations."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from rapidfuzz.distance import OSA

from titan_solver.sql.data_queries import fetch_text_counts, fetch_variant_candidates
from titan_solver.sql.edits import ReplaceValues
from titan_solver.tables.countries import load_country_names
from titan_solver.tables.formatting import format_count, format_list, quote_cell
from titan_solver.tables.similarity import normalize_spelling, split_words
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import TableUsage
from titan_solver.validation.anomalies.anomaly import Anomaly

# A column with more distinct texts is checked only for case and punctuation.
MAX_CATEGORY_COUNT = 200
_MAX_TYPO_SHARE = 1 / 3
_MIN_TYPO_WORD_LENGTH = 4
_MAX_CODE_LENGTH = 5
_CONNECTING_WORDS = {"and", "de", "for", "of", "the"}


def detect_spelling_variants(
    tables: Tables, column_ref: ColumnRef, usage: TableUsage
) -> Iterator[Anomaly]:
    literals = {
        comparison.literal
        for comparison in usage.comparisons
        if column_ref in comparison.column_refs and isinstance(comparison.literal, str)
    }
    counts = fetch_text_counts(tables, column_ref)
    variant_counts = fetch_variant_candidates(tables, column_ref)
    canonical = _match_normalized_spellings(variant_counts)
    if len(counts) <= min(MAX_CATEGORY_COUNT, 0.75 * counts.total()):
        merged_counts = Counter[str]()
        for text, count in counts.items():
            merged_counts[canonical.get(text, text)] += count
        canonical |= _match_typos_and_abbreviations(merged_counts, literals)
    groups = defaultdict(list)
    for text in canonical:
        target = canonical[text]
        groups[canonical.get(target, target)].append(text)
    replacements: dict[str, str] = {}
    for target, variants in groups.items():
        spellings = [target, *variants]
        # Keep a spelling that the program filters by, so that it still finds its rows.
        kept = next((text for text in spellings if text in literals), target)
        is_filtered_out = (
            literals
            and column_ref not in usage.value_columns
            and not any(
                normalize_spelling(literal) in normalize_spelling(text)
                for literal in literals
                for text in spellings
            )
        )
        if not is_filtered_out:
            replacements |= {text: kept for text in spellings if text != kept}
    if replacements:
        yield build_spelling_anomaly(column_ref, replacements, counts | variant_counts)


def build_spelling_anomaly(
    column_ref: ColumnRef, replacements: dict[str, str], counts: Counter[str]
) -> Anomaly:
    pairs = sorted(replacements.items())
    examples = [
        f"{quote_cell(old)} ({format_count(counts[old], 'row')}) beside {quote_cell(new)}"
        for old, new in pairs
    ]
    readings = [f"{quote_cell(old)} as {quote_cell(new)}" for old, new in pairs]
    return Anomaly(
        table=column_ref.table,
        message=f"The column {column_ref.column} has {format_list(examples)}",
        question="Do they mean the same?",
        edit=ReplaceValues(column_ref.column, tuple(pairs)),
        description=f"Reading {format_list(readings)}",
        original_description="With each spelling as a value of its own",
        is_column_wide=True,
        is_fixable=True,
    )


def is_typo(text: str, target: str) -> bool:
    """Return whether one edit within a long word turns `text` into `target`."""
    letters, target_letters = ("".join(split_words(item)) for item in (text, target))
    if OSA.distance(letters, target_letters, score_cutoff=1) != 1:
        return False
    differing_words = set(split_words(text)) ^ set(split_words(target))
    is_word_edit = all(word.isalpha() for word in differing_words)
    is_long = max(map(len, differing_words), default=0) >= _MIN_TYPO_WORD_LENGTH
    is_substitution = len(letters) == len(target_letters) and sorted(letters) != sorted(
        target_letters
    )
    # Iran and Iraq, or Gambia and Zambia, are one substitution apart.
    may_be_other_word = is_substitution and (len(letters) < 5 or letters[0] != target_letters[0])
    is_country = all(item.lower() in _list_country_names() for item in (text, target))
    return is_word_edit and is_long and not may_be_other_word and not is_country


def _match_normalized_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each text to the most frequent one that differs only in case, accents or punctuation."""
    canonical = {}
    most_frequent: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        target = most_frequent.setdefault(normalize_spelling(text), text)
        if target != text and split_words(text):
            canonical[text] = target
    return canonical


def _match_typos_and_abbreviations(
    counts: Counter[str], literals: Collection[str]
) -> dict[str, str]:
    canonical: dict[str, str] = {}
    texts = sorted(counts, key=lambda text: (-counts[text], text))
    for index, text in enumerate(texts):
        scores = {}
        for target in texts[:index]:
            is_rare = counts[text] <= _MAX_TYPO_SHARE * counts[target]
            # A rare text that the program names by itself is presumably meant.
            is_named = text in literals and target not in literals
            if target in canonical:
                continue
            if is_rare and not is_named and is_typo(text, target):
                scores[target] = 0
            elif score := _score_abbreviation(text, target, is_rare) or _score_abbreviation(
                target, text, is_rare
            ):
                scores[target] = score
        if scores:
            canonical[text] = min(scores, key=scores.__getitem__)
    return canonical


def _score_abbreviation(short: str, long: str, allow_loose: bool) -> int | None:
    """Return a positive score, lower for a better match, if `short` abbreviates `long`.

    With `allow_loose`, it suffices that the letters of a code occur in order, as SW in southwest.
    """
    short_words = split_words(short)
    long_words = [word for word in split_words(long) if word not in _CONNECTING_WORDS]
    letters = "".join(short_words)
    long_letters = "".join(long_words)
    is_code = len(letters) <= _MAX_CODE_LENGTH and (short.isupper() or len(letters) == 1)
    is_same_style = long.isupper() and len(long_letters) <= _MAX_CODE_LENGTH and len(letters) > 1
    are_words = letters.isascii() and letters.isalpha() and long_letters.isalpha()
    if not are_words or len(letters) >= len(long_letters):
        return None
    if (
        is_code
        and (names := load_country_names().get(short))
        and long.lower() in _list_country_names()
    ):
        return 1 if long.lower() in map(str.lower, names) else None
    if is_same_style:
        return 2 if (letters, long_letters) == ("us", "usa") else None
    initials = "".join(word[0] for word in long_words)
    if (
        is_code
        and len(long_letters) > 2
        and initials in (letters, letters[:-1] if initials[1:] else "")
    ):
        return 2
    is_truncation = len(short_words) == len(long_words) and all(
        long_word.startswith(word) for word, long_word in zip(short_words, long_words, strict=True)
    )
    if is_truncation and (
        "." in short or (allow_loose and 3 <= len(letters) <= len(long_letters) - 2)
    ):
        return 2
    if is_code and allow_loose and (match := re.match(".*?".join(letters), long_letters)):
        return 2 + match.end()
    return None


@cache
def _list_country_names() -> set[str]:
    return {name.lower() for names in load_country_names().values() for name in names}
