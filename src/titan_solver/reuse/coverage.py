"""Test a stored script against its pattern's cases, and measure which outcomes they cover."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from cachetools import LRUCache

from titan_solver.execution.executor import Executor
from titan_solver.question.task import Task
from titan_solver.reuse.categories import find_categorical_slots
from titan_solver.reuse.coverage_run import ANY_OTHER_VALUE, PROGRAMS_DIFFER, Coverage, CoverageRun
from titan_solver.reuse.records import Case, StoredScript
from titan_solver.script.syntax import collect_constants, parse
from titan_solver.validation.assumed_numbers import list_percent_forms
from titan_solver.validation.examples import matches_expected_answer
from titan_solver.values.codec import encode

MAX_CACHED_COVERAGES = 1024
MAX_THRESHOLDS = 8
_CURRENT_TIME_CALL = re.compile(r"\.(today|now)\(|CURRENT_(DATE|TIME)|NOW\(")
_coverage_cache = LRUCache[tuple[str, str], Coverage](maxsize=MAX_CACHED_COVERAGES)


async def get_coverage(script: StoredScript, cases: Sequence[Case], executor: Executor) -> Coverage:
    """Return the coverage of `script` by `cases`, from a process-wide cache if possible."""
    cache_key = script.id, repr([(case.key, encode(case.answer)) for case in cases])
    coverage = _coverage_cache.get(cache_key)
    if coverage is None:
        coverage = await _measure_coverage(script, cases, executor)
        _coverage_cache[cache_key] = coverage
    return coverage


def is_time_dependent(script: StoredScript) -> bool:
    """Return whether any program of `script` reads the current date or time."""
    return any(map(_CURRENT_TIME_CALL.search, script.programs))


async def _measure_coverage(
    script: StoredScript, cases: Sequence[Case], executor: Executor
) -> Coverage:
    covered: set[str] = set()
    for batch, batch_executor in _group_cases(script, cases, executor):
        batch_rows = [case.values for case in batch]
        batch_run = await CoverageRun(script, batch_rows, Coverage(), batch_executor).run()
        covered.update(*batch_run.uncovered_outcomes.values())
        failed_case_keys = frozenset(
            case.key
            for index, (answer, case) in enumerate(zip(batch_run.answers, batch, strict=True))
            if PROGRAMS_DIFFER in batch_run.uncovered_outcomes[index]
            or not matches_expected_answer(answer, case.answer, batch_executor.task)
        )
        if failed_case_keys:
            return Coverage(failed_case_keys=failed_case_keys)

    rows = [case.values for case in cases]
    empty_coverage = Coverage(
        categorical_slots=tuple(await find_categorical_slots(script, rows, executor)),
        thresholds=_find_unused_numbers(script, executor.task),
    )
    static_run = CoverageRun(script, rows, empty_coverage, executor).record_input_outcomes()
    static_run.record_answer_outcomes([case.answer for case in cases])
    covered.update(static_run.get_common_character_outcomes())
    covered.update(*static_run.uncovered_outcomes.values())
    for categorical_slot in empty_coverage.categorical_slots:
        values = (row[categorical_slot.slot.value_index] for row in rows)
        non_keyword_values = {
            categorical_slot.normalize_value(value)
            for value in values
            if not categorical_slot.find_keywords(value)
        }
        if len(non_keyword_values) >= categorical_slot.min_distinct_values:
            covered.add(f"{categorical_slot.slot.name} is {ANY_OTHER_VALUE}")
    return replace(empty_coverage, covered_outcomes=frozenset(covered))


def _group_cases(
    script: StoredScript, cases: Sequence[Case], executor: Executor
) -> list[tuple[Sequence[Case], Executor]]:
    """Return the batches of `cases` to rerun, each with the executor that has its clock."""
    if script.reads_table:
        # Table runs are expensive and not instrumented, so skip the script's own cases.
        cases = [case for case in cases if case.script_id != script.id]
    if not cases:
        return []
    if is_time_dependent(script):
        return [([case], executor.with_time(case.reference_time)) for case in cases]
    return [(cases, executor)]


def _find_unused_numbers(script: StoredScript, task: Task) -> tuple[Any, ...]:
    """Return the question's fixed numbers that do not affect the value of `script`."""
    slot_indexes = {slot.literal_index for slot in script.slots}
    constants = (
        []
        if "input.unused-number" in script.rule_ids
        else collect_constants(parse(script.programs[0]))
    )
    values = task.merge_literal_values(script.values)
    fixed_numbers = (
        value
        for index, (literal, value) in enumerate(zip(task.literals, values, strict=True))
        if literal.type == "number" and index not in slot_indexes
    )
    unused_numbers = (
        number
        for number in fixed_numbers
        if number not in (0, 1, *constants) and list_percent_forms(number).isdisjoint(constants)
    )
    return tuple(islice(dict.fromkeys(unused_numbers), MAX_THRESHOLDS))
