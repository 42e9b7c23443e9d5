"""Features of an input value, such as a negative sign or accents, that a script may not handle."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

_ACCENTS = re.compile("[\\u0300-\\u036f]+")
_NON_ASCII_LETTER = re.compile(r"[^\W\d_a-zA-Z]")
_ZERO_PADDED_NUMBER = re.compile(r"0\d+|-?\d+\.\d*0")


class TextNormalizer(NamedTuple):
    """A function that removes or folds one class of characters in a string.

    If `is_common` is set, any confirmed question that contains the class covers it.
    """

    character_class: str
    apply: Callable[[str], str]
    is_common: bool = False


def strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


def _make_pattern_remover(pattern: str) -> Callable[[str], str]:
    return partial(re.compile(pattern).sub, "")


TEXT_NORMALIZERS = (
    TextNormalizer("capitals", str.lower),
    TextNormalizer("small letters", str.upper, is_common=True),
    TextNormalizer("accents", strip_accents),
    TextNormalizer("spaces", lambda text: "".join(text.split())),
    TextNormalizer("odd spacing", lambda text: " ".join(text.split())),
    TextNormalizer("punctuation", _make_pattern_remover(r"[^\w\s\u0300-\u036f]|_")),
    TextNormalizer("digits", _make_pattern_remover(r"\d+"), is_common=True),
)
FeaturePredicates = dict[str, Callable[[Any], Any]]
_NUMBER_FEATURES: FeaturePredicates = {
    "is negative": lambda number: number < 0,
    "has a fraction": lambda number: isinstance(number, float | Decimal),
}
_STRING_FEATURES: FeaturePredicates = {
    "is empty": lambda text: not text,
    "has several characters": lambda text: len(text) > 1,
    "is a number with extra zeros": _ZERO_PADDED_NUMBER.fullmatch,
    "has letters beyond a to z": lambda text: (
        not text.isascii() and _NON_ASCII_LETTER.search(strip_accents(text))
    ),
}


def _make_item_predicate(item_type: Any, predicate: Callable[[Any], Any]) -> Callable[[Any], bool]:
    """Return a test for whether a nested list has an `item_type` item that fits `predicate`."""

    def has_matching_item(items: list[Any]) -> bool:
        return any(
            has_matching_item(item)
            if isinstance(item, list)
            else isinstance(item, item_type) and predicate(item)
            for item in items
        )

    return has_matching_item


_LIST_FEATURES: FeaturePredicates = {
    "is empty": lambda items: not items,
    "repeats an item": lambda items: len(set(map(repr, items))) < len(items),
    "holds a list": lambda items: any(isinstance(item, list) for item in items),
    "holds a text": _make_item_predicate(str, lambda text: True),
    "holds a number": _make_item_predicate(int | float | Decimal, lambda number: True),
    **{
        f"has an item that {feature}": _make_item_predicate(int | float | Decimal, predicate)
        for feature, predicate in _NUMBER_FEATURES.items()
    },
    **{
        f"has an item that {feature}": _make_item_predicate(str, predicate)
        for feature, predicate in _STRING_FEATURES.items()
    },
}
_BOOLEAN_FEATURES: FeaturePredicates = {"is true": bool, "is false": lambda value: not value}


def get_feature_predicates(value: Any) -> FeaturePredicates:
    """Return the predicates that apply to the type of `value`, by feature name."""
    if isinstance(value, bool):
        return _BOOLEAN_FEATURES
    if isinstance(value, str):
        return _STRING_FEATURES
    if isinstance(value, list):
        return _LIST_FEATURES
    return _NUMBER_FEATURES


def combine_normalizers(normalizers: Sequence[TextNormalizer]) -> TextNormalizer:
    """Return a normalizer that applies all `normalizers` in order."""
    functions = [normalizer.apply for normalizer in normalizers]

    def apply_all(text: str) -> str:
        for function in functions:
            text = function(text)
        return text

    return TextNormalizer("all of them", apply_all)


def apply_normalizer(value: Any, normalizer: TextNormalizer) -> Any:
    """Return `value` with `normalizer` applied to every string in it, at any depth."""
    if isinstance(value, str):
        return normalizer.apply(value)
    match value:
        case list():
            return [apply_normalizer(item, normalizer) for item in value]
        case dict():
            return {
                apply_normalizer(key, normalizer): apply_normalizer(item, normalizer)
                for key, item in value.items()
            }
    return value


def count_input_features(value: Any) -> int:
    """Count the features and character classes of `value`, except being negative or empty.

    A question whose inputs have more of them tests a script better.
    """
    feature_count = sum(
        1
        for feature, predicate in get_feature_predicates(value).items()
        if feature not in ("is negative", "is empty") and predicate(value)
    )
    character_class_count = sum(
        apply_normalizer(value, normalizer) != value for normalizer in TEXT_NORMALIZERS
    )
    return feature_count + character_class_count
