"""Rules that run a program again on changed rows, to see what its value depends on."""

import asyncio
import datetime
import random
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any

from titan_solver._support.jsonio import dumps
from titan_solver.sql.edited_tables import apply_edit
from titan_solver.sql.edits import DropNullRows
from titan_solver.sql.program import is_query, parse_query_program
from titan_solver.tables.table import ColumnValues, Tables
from titan_solver.validation.context import RuleContext
from titan_solver.validation.rule import Alternative, Finding, Severity, define_rule
from titan_solver.values.tabular import iter_layouts
from titan_solver.values.types import BOOLEAN_WORDS, is_number


@define_rule("program.constant", Severity.REJECT, "it does not compute its value from the rows")
async def check_constant_result(context: RuleContext) -> AsyncIterator[Finding]:
    if context.is_new and not await _depends_on_rows(await context.restrict_to_sample()):
        yield Finding("The script does not compute its value from the rows")


@define_rule("order.tie", Severity.DATA, "it picks one of several that tie")
async def check_ties(context: RuleContext) -> AsyncIterator[Finding]:
    # A tie within a sample means nothing. The query that ran on all rows is checked instead.
    if context.sample_executor or context.question.mentions_tie_break:
        return
    for program in context.usage.tie_break_variants:
        variant = await context.rerun(program=program)
        if variant.fault or context.has_same_value(variant):
            continue
        values = sorted(f"{dumps(attempt.value):.100}" for attempt in (context.attempt, variant))
        script = parse_query_program(program)[0] if is_query(program) else program
        yield Finding(
            f"There is a tie: {values[0]} or {values[1]}",
            user_hint="Which one do you mean? You can also ask for all of them.",
            alternative=Alternative(
                "With the tie broken the other way", replace(variant, script=script)
            ),
            original_description="With the tie broken one way",
            prefers_original=True,
        )
        return


@define_rule(
    "order.row-position",
    Severity.PROGRAM,
    "its value depends on the order of the rows",
    models=("small",),
    reads_english=True,
)
async def check_row_order(context: RuleContext) -> AsyncIterator[Finding]:
    question = context.question
    if context.sample_executor or question.mentions_row_position or question.mentions_tie_break:
        return
    if context.usage.has_unordered_limit or await _depends_on_row_order(context):
        yield Finding(
            "The script's value depends on the order of the rows, as with a tie or a part of them",
            user_hint="say which rows you mean",
            repair_hint="Use all rows, and return all that tie",
        )


@define_rule("null.counted-as-zero", Severity.PROGRAM, "its average counts rows that have no value")
async def check_nulls_as_zero(context: RuleContext) -> AsyncIterator[Finding]:
    """An average is recognized by staying the same when every row is doubled."""
    tables = context.tables
    numeric_refs = [
        ref for ref in context.usage.value_columns if tables.get_column(ref).data_type == "number"
    ]
    layout = next(iter_layouts(context.attempt.value), None)
    if (
        context.sample_executor
        or len(numeric_refs) != 1
        or not layout
        or len(layout.numeric_indexes) != 1
    ):
        return
    (column_ref,) = numeric_refs
    is_compared = any(column_ref in item.column_refs for item in context.usage.comparisons)
    if is_compared or not tables.get_column(column_ref).has_nulls:
        return
    edit = DropNullRows(column_ref.column)
    without_nulls = await context.rerun(
        await asyncio.to_thread(apply_edit, tables, column_ref.table, edit)
    )
    other_layout = next(iter_layouts(without_nulls.value), None)
    if without_nulls.fault or context.has_same_value(without_nulls):
        return
    if not other_layout or len(other_layout.rows) != len(layout.rows):
        return  # A group with only missing cells has disappeared.
    single = await context.rerun(tables.test_run_sample)
    doubled = await context.rerun(await _map_rows(tables.test_run_sample, _double_rows))
    if context.has_same_value(single, doubled):
        yield Finding(
            f"The script's average counts the rows that have no {column_ref.column}",
            user_hint="say how to treat them",
            repair_hint="Mind those",
        )


async def _depends_on_rows(context: RuleContext) -> bool:
    value = context.attempt.value
    if context.usage.is_constant:
        return False
    if is_query(context.program) or context.last_turn.mentions_column_names:
        return True
    # An empty result or a boolean may well be the same for all the rows that are tried.
    if _is_empty_result(value) or str(value)[:9].lower() in BOOLEAN_WORDS.keys() - {"1"}:
        return not await context.executor.can_run_without_table(context.program)
    for change in (_take_second_half, _double_rows, _alter_values):
        tables = await _map_rows(context.tables.test_run_sample, change)
        if not context.has_same_value(await context.rerun(tables)):
            return True
    return False


def _is_empty_result(value: Any) -> bool:
    """Return whether `value` is empty, or has only zeros as its numbers."""
    layout = next(iter_layouts(value), None)
    if not value or not layout or not layout.numeric_indexes:
        return not value
    return not any(map(any, layout.select_columns(layout.numeric_indexes).rows))


async def _depends_on_row_order(context: RuleContext) -> bool:
    if is_query(context.program):
        for program in context.usage.row_order_variants:
            if not context.has_same_value(await context.rerun(program=program)):
                return True
        return False
    tables = context.tables
    attempt = context.attempt
    if is_number(attempt.value) and not context.is_new:
        return False
    if tables.is_large:
        if not is_number(attempt.value):  # Within a few rows, labels tie by chance.
            return False
        tables = tables.test_run_sample
        attempt = await context.rerun(tables)
    for program in context.usage.tie_break_variants:  # The rule `order.tie` reports these.
        if not context.has_same_value(await context.rerun(tables, program), attempt):
            return False
    for change in (_reverse_rows, _shuffle_rows):
        if not context.has_same_value(
            await context.rerun(await _map_rows(tables, change)), attempt
        ):
            return True
    return False


async def _map_rows(tables: Tables, change: Callable[[ColumnValues], ColumnValues]) -> Tables:
    return await asyncio.to_thread(
        tables.get_or_compute, change, lambda: tables.map_columns(change)
    )


def _take_second_half(values: ColumnValues) -> ColumnValues:
    return values[len(values) // 2 :]


def _double_rows(values: ColumnValues) -> ColumnValues:
    return [*values, *values]


def _reverse_rows(values: ColumnValues) -> ColumnValues:
    return values[::-1]


def _shuffle_rows(values: ColumnValues) -> ColumnValues:
    """The fixed seed gives every column of one length the same permutation."""
    return random.Random(0).sample(values, len(values))


def _alter_values(values: ColumnValues) -> ColumnValues:
    """Change every value, and append one row."""
    return [*map(_alter_value, values), *values[:1]]


def _alter_value(value: Any) -> Any:
    if isinstance(value, datetime.date) and value.year < 9000:
        return value + datetime.timedelta(days=400, hours=5, minutes=7)
    if isinstance(value, datetime.timedelta):
        return 2 * value
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return f"z{value}"
    return 2 * value + 1 if is_number(value) else value
