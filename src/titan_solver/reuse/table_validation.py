"""Validate a stored script on new tables or values before its answer is used."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from titan_solver._support.loop import gather_or_cancel
from titan_solver.execution.differential import ExecutionResult
from titan_solver.execution.executor import Executor
from titan_solver.execution.table_usage import analyze_table_usage
from titan_solver.reuse.records import StoredScript
from titan_solver.sql.describe import describe_query
from titan_solver.sql.program import is_query
from titan_solver.validation.rule import Severity
from titan_solver.validation.runner import RuleSelection, run_rules
from titan_solver.validation.text_filters import TextFilters

_BLOCKING_SEVERITIES = (Severity.PROGRAM, Severity.DATA, Severity.HINT)


async def collect_similar_cells(programs: Sequence[str], executor: Executor) -> list[str]:
    """Return the cells that resemble a filter string in `programs` but do not match it."""
    task = executor.task
    assert task.data
    similar_cells: set[str] = set()
    for program in programs:
        usage = await analyze_table_usage(program, executor)
        filters = await asyncio.to_thread(TextFilters, usage, task.data, task.question)
        similar_cells |= await asyncio.to_thread(filters.find_similar_unmatched_cells)
    return sorted(similar_cells)


async def validate_stored_script(
    script: StoredScript,
    execution_results: Sequence[ExecutionResult],
    executor: Executor,
    selection: RuleSelection,
    has_original_values: bool,
) -> StoredScript | None:
    """Return `script` with the evidence, findings and query for the executor's task.

    Return None if it has a finding that was not settled for it, or if new cells resemble one of
    its filter strings.
    """
    selection = replace(selection, severities=_BLOCKING_SEVERITIES)
    checked_attempts = await gather_or_cancel(
        *(
            run_rules(
                result.attempt,
                executor,
                selection,
                sample_executor=result.sample_executor,
                is_new=False,
            )
            for result in execution_results
        )
    )
    keys = {finding.key for checked in checked_attempts for finding in checked.findings}
    programs = [checked.attempt.program or "" for checked in checked_attempts]
    if not keys <= {resolution.key for resolution in script.resolutions}:
        return None
    if not set(await collect_similar_cells(programs, executor)) <= set(script.similar_cells):
        return None
    # The other resolutions are about cells that these tables do not have.
    resolutions = [
        resolution
        for resolution in script.resolutions
        if resolution.key in keys
        or resolution.rule_id in ("input.assumed-number", "wording.unstated-filter")
    ]
    best = min(checked_attempts, key=lambda checked: not is_query(checked.attempt.program))
    evidence = [
        *best.evidence,
        *(line for checked in checked_attempts for line in checked.attempt.evidence),
        *(resolution.note for resolution in resolutions if resolution.note),
    ]
    script = replace(script, evidence=list(dict.fromkeys(evidence)), resolutions=resolutions)
    if is_query(best.attempt.program) and not (has_original_values and script.query):
        query = await executor.render_sql(best.attempt.program or "")
        return replace(script, query=query, steps=describe_query(query))
    return script
