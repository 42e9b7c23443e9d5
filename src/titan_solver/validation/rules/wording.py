"""Rules that compare a program's conditions with the words of an English question.

They are on only for small models: a large model's unexpected conditions are mostly right.
"""

import asyncio
import datetime
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

from titan_solver.question import lexicon
from titan_solver.question.number_words import find_number_words
from titan_solver.script.syntax import collect_constants, parse
from titan_solver.sql.data_queries import fetch_rows, fetch_text_counts, quote_column, quote_table
from titan_solver.tables.foreign_keys import has_key_name
from titan_solver.tables.similarity import QuestionTokens, is_code, split_words
from titan_solver.tables.table import ColumnRef
from titan_solver.tables.usage import Condition
from titan_solver.validation.assumed_numbers import list_percent_forms
from titan_solver.validation.context import RuleContext
from titan_solver.validation.rule import Finding, Severity, define_rule
from titan_solver.validation.text_filters import collect_singular_words
from titan_solver.values.types import is_number

_MAX_CATEGORY_COUNT = 1000
_DATE_COLUMN_WORDS = {"date", "day", "month", "quarter", "year"}


@define_rule(
    "wording.omitted-category",
    Severity.PROGRAM,
    "it leaves out a category that the question names",
    models=("small",),
    reads_english=True,
)
def check_omitted_categories(context: RuleContext) -> Iterator[Finding]:
    tables = context.tables
    filters = context.text_filters
    if filters.misspelled:
        return
    used_texts = [*tables, *(ref.column for ref in tables.column_refs)]
    used_texts += [comparison.search_text for comparison in filters.comparisons]
    for cells in filters.matched_cells.values():
        used_texts += list(cells)[:20]
    used_words = set().union(*map(collect_singular_words, used_texts))
    tokens = QuestionTokens(context.task.last_turn)
    columns_by_cell: dict[str, list[ColumnRef]] = {}
    for column_ref in sorted(tables.column_refs):
        if tables.get_column(column_ref).data_type != "text":
            continue
        cells = tables[column_ref.table].get_text_counts(column_ref.column)
        # "Store, not web" names a category that the filter on its column already excludes.
        is_excluded = context.last_turn.has_negation and filters.matched_cells.get(column_ref)
        if len(cells) >= _MAX_CATEGORY_COUNT or is_excluded:
            continue
        for cell in cells:
            words = {word for word in collect_singular_words(cell) if not word.isdigit()}
            if not words <= used_words and tokens.contains_text(cell):
                columns_by_cell.setdefault(cell, []).append(column_ref)
    grouped_refs = context.usage.value_columns - filters.matched_cells.keys()
    for cell, column_refs in columns_by_cell.items():
        if grouped_refs.isdisjoint(column_refs):
            yield Finding(
                f"The script takes no account of {cell!r} in the column {column_refs[0].column}",
                redacted_message="The script leaves out a condition of the question",
            )


@define_rule(
    "wording.omitted-number",
    Severity.PROGRAM,
    "it leaves out a number that could select rows",
    models=("small",),
    reads_english=True,
)
def check_omitted_numbers(context: RuleContext) -> Iterator[Finding]:
    """A number outside the range of every column may just describe the table, as a year can."""
    for number in _iter_unused_numbers(context):
        if any(_can_select_rows(number, ref, context) for ref in context.tables.column_refs):
            yield Finding(
                f"The script takes no account of {number:g}",
                user_hint="leave it out if it is no condition",
                repair_hint="Use it",
            )
            return


@define_rule(
    "wording.unused-number",
    Severity.WARNING,
    "it leaves out a number of the question",
    models=("small",),
    reads_english=True,
)
def check_unused_question_numbers(context: RuleContext) -> Iterator[Finding]:
    if any(_iter_unused_numbers(context)):
        yield Finding("The script does not use a number of the question")


@define_rule(
    "wording.zero-for-missing",
    Severity.PROGRAM,
    "it looks for 0 where the cells are missing",
    models=("small",),
    reads_english=True,
)
def check_zero_for_missing(context: RuleContext) -> Iterator[Finding]:
    """In a column with nulls and no zeros, "no cost" means a missing cost."""
    tables = context.tables
    if not context.last_turn.has_negation:
        return
    for comparison in context.usage.comparisons:
        column_ref = min(comparison.column_refs)
        is_zero_test = comparison.operator == "equal" and comparison.literal == 0
        tests_for_null = any(
            column_ref in condition.column_refs and not condition.literals
            for condition in context.usage.conditions
        )
        if not is_zero_test or comparison.transform or tests_for_null:
            continue
        query = f"""SELECT 1 FROM {quote_table(tables, column_ref.table)}
            WHERE TRY_CAST({quote_column(tables, column_ref)} AS DOUBLE) = 0 LIMIT 1"""
        if tables.get_column(column_ref).has_nulls and not fetch_rows(tables, [column_ref], query):
            yield Finding(
                f"The script looks for 0 in {column_ref.column}, where such cells are missing",
                user_hint="ask for missing cells",
                repair_hint="Look for those",
            )
            return


@define_rule(
    "wording.unstated-filter",
    Severity.PROGRAM,
    "it has a condition that the question gives no reason for",
    models=("small",),
    reads_english=True,
)
async def check_unstated_filters(context: RuleContext) -> AsyncIterator[Finding]:
    """The finding has no repair hint: removing a correct condition would give a wrong answer."""
    value = context.attempt.value
    row_counts = [context.tables[name].row_count for name in context.usage.tables]
    if isinstance(value, list) and [len(value)] == row_counts:
        return  # The conditions only change cells.
    conditions = await asyncio.to_thread(lambda: list(_iter_unstated_conditions(context)))
    if not conditions or context.text_filters.misspelled:
        return
    sample = await context.restrict_to_sample()
    for condition in conditions:
        # If two conditions each exclude every row, neither changes the value by itself.
        is_empty = sample.attempt.value in (0, []) and bool(condition.literals)
        if is_empty or await _changes_value(condition, sample):
            yield Finding(
                f"The script tests {condition.text:.120}, which the question does not ask for",
                user_hint="say in the question which rows count, or accept this result",
                key=f"unstated filter on {sorted(map(tuple, condition.column_refs))}",
                is_fixable=False,
            )


def _iter_unused_numbers(context: RuleContext) -> Iterator[float]:
    """Yield the question's numbers and years that the program has in no form."""
    task = context.task
    constants = [*collect_constants(parse(context.program)), *context.tables]
    constants += [column_ref.column for column_ref in context.tables.column_refs]
    digit_groups = re.findall(r"\d+(?:\.\d+)?", " ".join(map(str, constants)))
    used_numbers = set(map(float, digit_groups))
    for literal in task.literals:
        if literal.start < task.last_turn_start or literal.type not in ("number", "date"):
            continue
        before = task.question[: literal.start]
        after = task.question[literal.end :]
        # It is part of a name, as in Q2 and 2023/24, or a number of decimal places.
        is_incidental = re.search(r"[^\W\d]$|\d/$|['’]$", before[-2:]) or re.match(
            r" ?(dec|d\.?p)", after
        )
        is_beside_or = before.endswith(" or ") or after.startswith(" or ")
        if is_incidental or (is_beside_or and context.last_turn.offers_options):
            continue
        value = literal.value[:4] if literal.type == "date" else min(literal.value, 1e300)
        number = abs(float(value))
        forms = {number, number + 1, number - 1, number * 1e3, number * 1e6}
        if number > 2 and used_numbers.isdisjoint(forms | list_percent_forms(number)):
            yield number


def _can_select_rows(number: float, column_ref: ColumnRef, context: RuleContext) -> bool:
    """Return whether `number` is within the values, years or words of a column."""
    data_type = context.tables.get_column(column_ref).data_type
    if data_type == "text":
        texts = fetch_text_counts(context.tables, column_ref)
        return 0 < sum(f"{number:g}" in split_words(text) for text in texts) < len(texts)
    if data_type not in ("date", "number"):
        return False
    column = quote_column(context.tables, column_ref)
    value = f"year({column})" if data_type == "date" else column
    query = (
        f"SELECT min({value}), max({value}) FROM {quote_table(context.tables, column_ref.table)}"
    )
    [(low, high)] = fetch_rows(context.tables, [column_ref], query)
    return bool(low != high and low <= number <= high)


def _iter_unstated_conditions(context: RuleContext) -> Iterator[Condition]:
    tables = context.tables
    usage = context.usage
    tokens = context.text_filters.question_tokens
    for condition in usage.conditions:
        column_refs = condition.column_refs
        literals = condition.literals
        is_measured = column_refs <= usage.value_columns
        is_date = any(
            tables.get_column(ref).data_type == "date"
            or not _DATE_COLUMN_WORDS.isdisjoint(split_words(ref.column))
            for ref in column_refs
        )
        if not literals:
            is_anti_join = usage.joins and context.question.has_negation
            is_stated = is_measured or (is_anti_join and all(map(has_key_name, column_refs)))
        else:
            is_stated = (
                any(_is_in_question(literal, context) for literal in literals)
                or (is_date and context.question.mentions_time_period)
                or _may_be_codes_for_name(literals, context)
            )
        is_column_named = any(
            tokens.find_matching_words(ref.column)
            or set(split_words(ref.column)) <= set(tokens.words)
            for ref in column_refs
        )
        if not is_stated and (is_measured or not is_column_named):
            yield condition


def _is_in_question(literal: Any, context: RuleContext) -> bool:
    if isinstance(literal, str):
        tokens = context.text_filters.question_tokens
        words = set(split_words(literal))
        return bool(tokens.find_matching_words(literal) or (words and words <= set(tokens.words)))
    numbers = context.task.question_values.numbers | find_number_words(context.task.question)
    if isinstance(literal, datetime.date):
        return not numbers.isdisjoint({literal.year - 1, literal.year, literal.year + 1})
    if not is_number(literal):
        return False
    magnitude = abs(float(literal))
    forms = {magnitude, magnitude / 1e3, magnitude / 1e6, round(magnitude * 100, 9)}
    if magnitude > 1:
        forms |= {magnitude - 1, magnitude + 1}
    return not numbers.isdisjoint(forms)


def _may_be_codes_for_name(literals: tuple[Any, ...], context: RuleContext) -> bool:
    """Return whether `literals` are codes, and the question has a name that nothing else uses."""
    if not all(isinstance(literal, str) and is_code(literal) for literal in literals):
        return False
    tokens = context.text_filters.question_tokens
    texts = [*context.tables, *(ref.column for ref in context.tables.column_refs)]
    texts += [comparison.search_text for comparison in context.text_filters.comparisons]
    used_words = set().union(*map(tokens.find_matching_words, texts))
    names = re.findall(r"(?<=[^.?!] )[A-Z]\w+", context.task.question)
    return any(
        name.lower() in set(tokens.content_words) - used_words
        and not lexicon.TIME_PERIOD.match(name)
        for name in names
    )


async def _changes_value(condition: Condition, context: RuleContext) -> bool:
    """A condition that only guards against a missing cell does not change the value."""
    for program in condition.disabled_variants:
        if context.has_same_value(await context.rerun(program=program)):
            return False
    return True
