"""Rerun a script that fails on a null cell without the affected rows, as SQL would skip them."""

from dataclasses import replace

from titan_solver.execution.executor import Executor
from titan_solver.result import Attempt
from titan_solver.script.rows import add_null_row_filter
from titan_solver.script.table_usage import find_referenced_columns
from titan_solver.sql.program import is_query
from titan_solver.tables.table import Tables

MAX_SINGLE_COLUMN_RETRIES = 3


async def retry_without_null_rows(
    attempt: Attempt, tables: Tables, executor: Executor
) -> Attempt | None:
    """Rerun `attempt` without the rows that have nulls in the columns it reads.

    Filter on single columns first, then on all of them. Return None if the error was not caused
    by a null value, or if every rerun fails. `executor` may hold only a sample of `tables`.
    """
    program = attempt.program or ""
    if is_query(program) or not attempt.fault or attempt.fault.code != "null-value":
        return None
    nullable_columns = sorted(
        column_ref
        for column_ref in find_referenced_columns(program, tables)
        if tables.get_column(column_ref).has_nulls
    )
    column_groups = [[column_ref] for column_ref in nullable_columns[:MAX_SINGLE_COLUMN_RETRIES]]
    if len(nullable_columns) > 1:
        column_groups.append(nullable_columns)
    for column_refs in column_groups:
        columns_by_table: dict[str | None, list[str]] = {}
        for table_name, column_name in column_refs:
            table_key = table_name if len(tables) > 1 else None
            columns_by_table.setdefault(table_key, []).append(column_name)
        filtered_program = add_null_row_filter(program, columns_by_table)
        retried, _ = await executor.run(replace(attempt, program=filtered_program))
        if not retried.fault:
            return retried
    return None
