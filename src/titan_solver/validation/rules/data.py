"""Rules on the data. An anomaly is a finding only if it changes the program's value."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Any

from titan_solver.result import Attempt
from titan_solver.sql.edited_tables import apply_edit
from titan_solver.sql.edits import ClearRange, ReplaceValues, TableEdit
from titan_solver.sql.program import is_query, parse_query_program
from titan_solver.tables.similarity import normalize_spelling
from titan_solver.validation.anomalies.anomaly import Anomaly
from titan_solver.validation.anomalies.detectors import DETECTORS, Detector, iter_number_anomalies
from titan_solver.validation.context import RuleContext
from titan_solver.validation.decisions import build_decisions
from titan_solver.validation.rule import Alternative, Finding, Rule, Severity, define_rule
from titan_solver.values.types import is_number


async def check_anomalies(detect: Detector, context: RuleContext) -> AsyncIterator[Finding]:
    if context.sample_executor:  # The query whose value the script took is checked instead.
        return
    anomalies = await asyncio.to_thread(lambda: list(detect(context.tables, context.usage)))
    for anomaly in anomalies:
        keep, correct = await asyncio.to_thread(build_decisions, anomaly, context.tables)
        if keep.key in context.task.decided_keys or _is_named_in_question(anomaly, context):
            continue
        if anomaly.fills_nulls and any(
            item.edit and item.column == keep.column for item in context.task.decisions
        ):
            continue  # The user has decided that these cells are missing.
        alternative = None
        if anomaly.edit:
            corrected = await _rerun_with_edit(anomaly.edit, anomaly, context)
            if _is_unchanged(corrected, anomaly.edit, context):
                continue
            if not corrected.fault:
                alternative = Alternative(anomaly.description, corrected, correct)
        elif not await _ignores_relevant_cells(anomaly, context):
            continue
        yield Finding(
            anomaly.message,
            user_hint=anomaly.question,
            key=keep.key,
            alternative=alternative,
            original_description=anomaly.original_description,
            original_decision=keep,
            prefers_original=anomaly.prefers_original,
            is_fixable=anomaly.is_fixable,
            is_reparse=anomaly.is_reparse,
        )


DATA_RULES = tuple(
    Rule(rule_id, Severity.DATA, doubt, partial(check_anomalies, detect))
    for rule_id, (doubt, detect) in DETECTORS.items()
)


@define_rule(
    "filter.suspect-values", Severity.DATA, "it drops suspicious values without being asked"
)
async def check_filtered_suspect_values(context: RuleContext) -> AsyncIterator[Finding]:
    """Find a condition whose only effect is to drop an anomaly, which is the user's decision."""
    conditions = [
        condition
        for condition in context.usage.conditions
        if condition.column_refs <= context.usage.value_columns
        and any(map(is_number, condition.literals))
        and not any(
            abs(literal) in context.task.question_values.numbers
            for literal in filter(is_number, condition.literals)
        )
    ]
    if context.sample_executor or not conditions:
        return
    anomalies = await asyncio.to_thread(
        lambda: list(iter_number_anomalies(None, context.tables, context.usage))
    )
    for anomaly in anomalies:
        assert anomaly.edit
        tables = await asyncio.to_thread(apply_edit, context.tables, anomaly.table, anomaly.edit)
        keep, correct = await asyncio.to_thread(build_decisions, anomaly, context.tables)
        for program in (variant for item in conditions for variant in item.disabled_variants):
            unfiltered = await context.rerun(program=program)
            if unfiltered.fault or context.has_same_value(unfiltered):
                continue
            if context.has_same_value(await context.rerun(tables, program)):
                script = parse_query_program(program)[0] if is_query(program) else program
                yield Finding(
                    f"{anomaly.message}, and the script leaves those rows out",
                    user_hint=anomaly.question,
                    alternative=Alternative(
                        anomaly.original_description, replace(unfiltered, script=script), keep
                    ),
                    original_description=anomaly.description,
                    original_decision=correct,
                    prefers_original=not anomaly.prefers_original,
                    is_fixable=False,
                )
                break


async def _rerun_with_edit(edit: TableEdit, anomaly: Anomaly, context: RuleContext) -> Attempt:
    tables = await asyncio.to_thread(apply_edit, context.tables, anomaly.table, edit)
    return await context.rerun(tables)


async def _ignores_relevant_cells(anomaly: Anomaly, context: RuleContext) -> bool:
    """Return whether the program treats the cells as missing, though their rows could matter."""
    if anomaly.removal:
        without_cells = await _rerun_with_edit(anomaly.removal, anomaly, context)
        if not context.has_same_value(without_cells):
            return False
    for probe in anomaly.probes:
        probed = await _rerun_with_edit(probe, anomaly, context)
        if not probed.fault and not context.has_same_value(probed):
            return True
    return False


def _is_named_in_question(anomaly: Anomaly, context: RuleContext) -> bool:
    """Return whether the question states the one suspicious value, or the program selects it."""
    edit = anomaly.edit
    if not isinstance(edit, ClearRange) or edit.low != edit.high:
        return False
    if any(literal.value == edit.low for literal in context.task.literals):
        return True
    return any(
        comparison.operator == "equal"
        and comparison.literal == edit.low
        and any(column_ref.column == edit.column for column_ref in comparison.column_refs)
        for comparison in context.usage.comparisons
    )


def _is_unchanged(corrected: Attempt, edit: TableEdit, context: RuleContext) -> bool:
    """Compare the values, ignoring which spelling of a text they show."""
    if context.has_same_value(corrected):
        return True
    if not isinstance(edit, ReplaceValues):
        return False
    spellings = {normalize_spelling(old): normalize_spelling(new) for old, new in edit.replacements}
    before, after = (
        replace(attempt, value=_respell(attempt.value, spellings))
        for attempt in (context.attempt, corrected)
    )
    return context.has_same_value(after, before)


def _respell(value: Any, spellings: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return [
            [_respell(key, spellings), _respell(item, spellings)] for key, item in value.items()
        ]
    if isinstance(value, list):
        return [_respell(item, spellings) for item in value]
    if isinstance(value, str):
        return spellings.get(normalize_spelling(value), normalize_spelling(value))
    return value
