"""Analyze how a Python script or a SQL query uses the question's tables."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from titan_solver.errors import NoAnswerError
from titan_solver.execution.executor import Executor
from titan_solver.result import Attempt
from titan_solver.script.table_usage import analyze_script_usage, find_referenced_columns
from titan_solver.sql.program import build_query_program, is_query
from titan_solver.tables.usage import TableUsage
lazy from titan_solver.sql.query_usage import analyze_query_usage


async def analyze_table_usage(program: str, executor: Executor) -> TableUsage:
    """Return the table usage of `program`, with SQL variants wrapped as runnable programs.

    Raise `NoAnswerError` if `program` is a query that can't be parsed.
    """
    tables = executor.task.data
    assert tables
    if not is_query(program):
        usage = analyze_script_usage(program, tables)
        return replace(usage, columns=usage.columns or find_referenced_columns(program, tables))
    sql = await executor.render_sql(program)
    usage = await asyncio.to_thread(analyze_query_usage, sql, tables)
    conditions = [
        replace(condition, disabled_variants=tuple(_wrap_queries(condition.disabled_variants)))
        for condition in usage.conditions
    ]
    return replace(
        usage,
        conditions=conditions,
        tie_break_variants=_wrap_queries(usage.tie_break_variants),
        row_order_variants=_wrap_queries(usage.row_order_variants),
    )


def _wrap_queries(queries: Iterable[str]) -> list[str]:
    return [build_query_program(sql, {}, {}) for sql in queries]


async def analyze_attempts(attempts: Iterable[Attempt], executor: Executor) -> list[TableUsage]:
    """Return the table usage of each of `attempts` whose program can be analyzed."""
    usages = []
    for attempt in attempts:
        with suppress(NoAnswerError):
            usages.append(await analyze_table_usage(attempt.program or "", executor))
    return usages
