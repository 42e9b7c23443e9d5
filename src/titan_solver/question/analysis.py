"""What the wording of a question says. Rules read a question only through this module."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from titan_solver.question import lexicon


@dataclass(frozen=True)
class QuestionAnalysis:
    """Facts about `text`, each computed on first use. Most hold only if `is_english`."""

    text: str

    @cached_property
    def is_english(self) -> bool:
        words = re.findall(r"[^\W\d_]+", self.text.lower())
        english_count = sum(word in lexicon.ENGLISH_FUNCTION_WORDS for word in words)
        foreign_count = sum(
            word in lexicon.FOREIGN_FUNCTION_WORDS or not word.isascii() for word in words
        )
        return english_count > foreign_count or foreign_count == 0

    @cached_property
    def counted_noun(self) -> str | None:
        """The word after "how many", unless the count may be a fraction, as an average may."""
        match = lexicon.HOW_MANY.search(self.text)
        return match[1] if match and not lexicon.NON_INTEGER_COUNT.search(self.text) else None

    @cached_property
    def asks_for_item_count(self) -> bool:
        return bool(lexicon.HOW_MANY_ITEMS.search(self.text))

    @cached_property
    def selected_noun(self) -> str | None:
        """The words after a leading "which" or "who"; None for other questions."""
        match = lexicon.WHICH.search(self.text)
        return (match[1] or "") if match else None

    @cached_property
    def offers_opposites(self) -> bool:
        """Whether it asks, for example, "above or below?"."""
        return bool(lexicon.OPPOSITES.search(self.text))

    @cached_property
    def is_closed(self) -> bool:
        """Whether it is a question without an interrogative word or an imperative."""
        return (
            self.text.rstrip().endswith("?")
            and bool(lexicon.AUXILIARY_VERB.search(self.text))
            and not lexicon.OPEN_QUESTION.search(self.text)
        )

    @cached_property
    def asks_yes_or_no(self) -> bool:
        starts_with_verb = bool(lexicon.AUXILIARY_VERB.match(self.text.strip()))
        return self.is_closed and starts_with_verb and not self.offers_options

    @cached_property
    def offers_options(self) -> bool:
        """Whether it names the possible answers, as in "Was it in 2003 or 2004?"."""
        if lexicon.TRAILING_ALTERNATIVES.search(self.text.strip()):
            return True
        return self.is_closed and bool(lexicon.ALTERNATIVES.search(self.text))

    @cached_property
    def has_negation(self) -> bool:
        return bool(lexicon.NEGATION.search(self.text))

    @cached_property
    def mentions_row_position(self) -> bool:
        return bool(lexicon.ROW_POSITION.search(self.text))

    @cached_property
    def mentions_tie_break(self) -> bool:
        return bool(lexicon.TIE_BREAK.search(self.text))

    @cached_property
    def mentions_column_names(self) -> bool:
        return bool(lexicon.COLUMN_NAMES.search(self.text))

    @cached_property
    def mentions_time_period(self) -> bool:
        return bool(lexicon.TIME_PERIOD.search(self.text))

    @cached_property
    def mentions_variable_quantity(self) -> bool:
        """Whether it is about something that varies with time or location, such as a price."""
        return bool(lexicon.VARIABLE_QUANTITY.search(self.text) or lexicon.MONEY.search(self.text))

    @cached_property
    def asks_for_unpriced_cost(self) -> bool:
        """Whether it asks for a cost and states no amount of money."""
        return bool(lexicon.COST.search(self.text)) and not lexicon.MONEY.search(self.text)

    @cached_property
    def stated_current_year(self) -> int | None:
        match = lexicon.STATED_TODAY.search(self.text)
        return int(match[1]) if match else None

    @cached_property
    def fractions(self) -> frozenset[float]:
        """The values of fractions such as 1/4 and 1 1/2."""
        values = set()
        for integer, numerator, denominator in lexicon.FRACTION.findall(self.text):
            fraction = int(numerator) / int(denominator)
            values |= {fraction, int(integer or 0) + fraction}
        return frozenset(values)

    @cached_property
    def trailing_subject(self) -> re.Match[str] | None:
        """The match for a phrase such as "this sentence:". Group 1 is the unquoted text."""
        match = lexicon.TRAILING_SUBJECT.search(self.text)
        return match if match and "?" not in match[1] else None

    @cached_property
    def rejects_previous_answer(self) -> bool:
        return bool(lexicon.REJECTION.match(self.text))


@lru_cache(maxsize=32)
def analyze_question(text: str) -> QuestionAnalysis:
    return QuestionAnalysis(text)
