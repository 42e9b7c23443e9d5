"""Execute a question's programs on tables of any size.

Python scripts are slow on large tables, so they are compared with the SQL queries on a sample. A
script that agrees with a query on the sample takes that query's value on the full tables.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from titan_solver._support.loop import gather_or_cancel
from titan_solver.execution.executor import Executor
from titan_solver.result import Attempt
from titan_solver.script.rounding import find_rounding_precisions
from titan_solver.sql.program import is_query
from titan_solver.values.agreement import are_equivalent
lazy from titan_solver.execution.table_usage import analyze_attempts
lazy from titan_solver.sql.sample import sample_tables
lazy from titan_solver.tables.table import Tables


class ExecutionResult(NamedTuple):
    """An attempt with its value on the full tables.

    `sample_executor` is set if the attempt's own program ran only on that executor's sample.
    `reference` is then the query whose value it took, if any.
    """

    attempt: Attempt
    sample_executor: Executor | None = None
    reference: Attempt | None = None


async def run_differential(
    attempts: Sequence[Attempt], executor: Executor
) -> list[ExecutionResult]:
    """Run `attempts` and return one result for each, in order.

    A sample is used only if the tables are large and at least one attempt is a query.
    """
    tables = executor.task.data
    queries = [attempt for attempt in attempts if is_query(attempt.program)]
    if not tables or not tables.is_large or not queries:
        return [ExecutionResult(attempt) for attempt in await _run_attempts(attempts, executor)]

    sample = await _build_sample(attempts, tables, executor)
    sample_executor = executor.with_tables(sample)
    full_runs, sample_runs = await gather_or_cancel(
        _run_attempts(queries, executor), _run_attempts(attempts, sample_executor)
    )
    full_runs_by_program = {run.program: run for run in full_runs}
    # (run on the sample, run on the full tables) of each query that succeeds on the full tables
    query_runs = [
        (run, full_runs_by_program[run.program])
        for run in sample_runs
        if run.program in full_runs_by_program and not full_runs_by_program[run.program].fault
    ]

    async def resolve_attempt(attempt: Attempt, sample_run: Attempt) -> ExecutionResult:
        if attempt.program in full_runs_by_program:
            return ExecutionResult(_copy_outcome(full_runs_by_program[attempt.program], attempt))
        if sample_run.fault and sample_run.fault.code == "null-value":
            return ExecutionResult(sample_run, sample_executor)
        reference = _find_reference_run(sample_run, query_runs, executor)
        if reference is None:
            full_run, _ = await executor.run(attempt)
            return ExecutionResult(full_run)
        evidence = (
            f"A script and a query agree on a sample of {_count_rows(sample):,} rows, and the "
            f"query then ran on all {_count_rows(tables):,}."
        )
        resolved = replace(attempt, value=reference.value, fault=None, evidence=[evidence])
        return ExecutionResult(resolved, sample_executor, reference)

    return await gather_or_cancel(*map(resolve_attempt, attempts, sample_runs, strict=True))


async def _build_sample(attempts: Sequence[Attempt], tables: Tables, executor: Executor) -> Tables:
    """Sample `tables`, guided by the columns and conditions that `attempts` use."""
    usages = await analyze_attempts(attempts, executor)
    column_refs = {column_ref for usage in usages for column_ref in usage.columns}
    return await asyncio.to_thread(sample_tables, tables, usages, column_refs)


def _find_reference_run(
    script_run: Attempt, query_runs: Sequence[tuple[Attempt, Attempt]], executor: Executor
) -> Attempt | None:
    """Return the full run of a query that agrees with `script_run` on the sample.

    Return None if the script has to run on the full tables itself.
    """
    full_runs = [
        full_run
        for sample_run, full_run in query_runs
        if _have_equivalent_values(sample_run, script_run, executor)
    ]
    if not full_runs:
        return None
    reference, *others = full_runs
    # An empty result on the sample is inconclusive, unless the full result is empty too.
    if not script_run.value and reference.value:
        return None
    if not all(_have_equivalent_values(reference, other, executor) for other in others):
        return None
    return reference


async def _run_attempts(attempts: Sequence[Attempt], executor: Executor) -> list[Attempt]:
    """Run `attempts` concurrently, each distinct program once."""
    attempts_by_program = {attempt.program: attempt for attempt in attempts}
    results = await gather_or_cancel(*map(executor.run, attempts_by_program.values()))
    runs_by_program = {run.program: run for run, _ in results}
    return [_copy_outcome(runs_by_program[attempt.program], attempt) for attempt in attempts]


def _copy_outcome(source: Attempt, target: Attempt) -> Attempt:
    return replace(target, value=source.value, fault=source.fault)


def _count_rows(tables: Tables) -> int:
    return sum(table.row_count for table in tables.values())


def _have_equivalent_values(first: Attempt, second: Attempt, executor: Executor) -> bool:
    if first.fault or second.fault:
        return False
    first_precisions = find_rounding_precisions(first.program or "")
    precisions = first_precisions | find_rounding_precisions(second.program or "")
    return are_equivalent(first.value, second.value, executor.task.output_format, precisions)
