"""Rules that compare the type of a value with what an English question asks for."""

from collections.abc import Iterator

from titan_solver._support.jsonio import to_plain_text
from titan_solver.question.lexicon import NUMBERED_NOUNS
from titan_solver.tables.foreign_keys import has_key_name
from titan_solver.tables.similarity import QuestionTokens, is_same_word, split_words
from titan_solver.validation.context import RuleContext
from titan_solver.validation.rule import Finding, Severity, define_rule
from titan_solver.values.types import is_number, is_positive_fraction

_LABEL_COLUMN_WORDS = {"label", "name", "title"}
_DIGIT_NOUNS = NUMBERED_NOUNS | {"date", "period", "time"}


@define_rule(
    "answer.not-a-count",
    Severity.PROGRAM,
    "its value is no count",
    models=("small",),
    reads_english=True,
)
def check_count_type(context: RuleContext) -> Iterator[Finding]:
    """A list of orders, or their total amount, does not answer "how many orders"."""
    noun = context.last_turn.counted_noun
    value = context.attempt.value
    if not noun or context.task.output_format.row_part != "figure":
        return
    names_column = any(_share_word(noun, ref.column) for ref in context.tables.column_refs)
    is_fraction = is_positive_fraction(value)
    is_flat_list = isinstance(value, list) and not any(
        isinstance(item, list | dict) for item in value
    )
    if is_flat_list or (is_fraction and context.last_turn.asks_for_item_count and not names_column):
        yield Finding("The script's value is no count", repair_hint="Count the rows")


@define_rule(
    "answer.not-a-label",
    Severity.PROGRAM,
    "its value does not say which one it is",
    models=("small",),
    reads_english=True,
)
def check_label_type(context: RuleContext) -> Iterator[Finding]:
    """A number, a boolean or a cell of an unrelated column does not answer "which region"."""
    noun = context.last_turn.selected_noun
    value = context.attempt.value
    if isinstance(value, str):
        if noun is not None and (column_name := _find_unrelated_column(value, noun, context)):
            yield Finding(
                f"The script gives a cell of {column_name}, which does not say which one it is",
                repair_hint="Return its name",
            )
        return
    if isinstance(value, bool):
        is_mismatch = noun is not None or context.last_turn.offers_opposites
    else:
        is_mismatch = noun is not None and is_number(value) and not _may_be_label(noun, context)
    if is_mismatch and not context.task.type:
        yield Finding(
            "The script's value does not say which one it is", repair_hint="Return its name"
        )


@define_rule(
    "answer.not-an-option",
    Severity.PROGRAM,
    "its value is none of the answers that the question allows",
    models=("small",),
    reads_english=True,
)
def check_options(context: RuleContext) -> Iterator[Finding]:
    value = context.attempt.value
    if context.task.type or not (is_number(value) or isinstance(value, str)):
        return
    if context.last_turn.offers_options:
        tokens = QuestionTokens(context.task.last_turn.strip())
        text = to_plain_text(value)
        is_quoted = set(split_words(text)) <= {*tokens.words, "yes", "no"}
        if not is_quoted and not tokens.find_matching_words(text):
            yield Finding(
                "The script's value is none of the question's options",
                repair_hint="Return one of them",
            )
    elif context.last_turn.asks_yes_or_no and is_number(value) and value not in (0, 1):
        yield Finding("The script's value is no yes or no", repair_hint="Return a truth value")


def _may_be_label(noun: str, context: RuleContext) -> bool:
    """Return whether a number can identify a `noun`, as a year or a numeric id can."""
    tables = context.tables
    numeric_refs = [ref for ref in tables.column_refs if tables.get_column(ref).data_type != "text"]
    numbered_nouns = " ".join([*NUMBERED_NOUNS, *(ref.column for ref in numeric_refs)])
    may_be_key = isinstance(context.attempt.value, int) and any(map(has_key_name, numeric_refs))
    return may_be_key or _share_word(noun, numbered_nouns)


def _find_unrelated_column(value: str, noun: str, context: RuleContext) -> str | None:
    """Return the name of the column that `value` comes from, if it cannot identify a `noun`."""
    tables = context.tables
    text_refs = sorted(
        ref for ref in tables.column_refs if tables.get_column(ref).data_type == "text"
    )
    source_refs = [
        ref
        for ref in text_refs
        if ref in context.usage.columns and value in tables[ref.table].get_text_counts(ref.column)
    ]
    if not source_refs or any(
        _share_word(noun, ref.column)
        or has_key_name(ref)
        or _LABEL_COLUMN_WORDS.intersection(split_words(ref.column))
        for ref in source_refs
    ):
        return None
    has_named_column = any(
        ref.table == source_refs[0].table and split_words(ref.column) == split_words(noun)[:1]
        for ref in text_refs
    )
    may_be_label = any(map(str.isalpha, value)) or _share_word(noun, " ".join(_DIGIT_NOUNS))
    return source_refs[0].column if has_named_column or not may_be_label else None


def _share_word(first: str, second: str) -> bool:
    return any(
        is_same_word(first_word, second_word)
        for first_word in split_words(first)
        for second_word in split_words(second)
    )
