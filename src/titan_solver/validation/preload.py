"""Copy the columns that programs and detectors read from large tables, in a single scan."""

import asyncio
from collections.abc import Sequence

from titan_solver.execution.executor import Executor
from titan_solver.execution.table_usage import analyze_attempts
from titan_solver.result import Attempt
from titan_solver.sql.database_copy import ensure_database_copy
from titan_solver.tables.table import Tables
from titan_solver.tables.usage import TableUsage
from titan_solver.validation.anomalies.duplicates import select_identifying_columns
from titan_solver.validation.anomalies.formulas import find_formula


async def preload_columns(attempts: Sequence[Attempt], executor: Executor) -> None:
    """This only saves time: a column that is missing from the copy is added on first use."""
    tables = executor.task.data
    if not tables or not tables.is_large:
        return
    usages = await analyze_attempts(attempts, executor)
    await asyncio.to_thread(_copy_columns, tables, usages)


def _copy_columns(tables: Tables, usages: list[TableUsage]) -> None:
    column_refs = {column_ref for usage in usages for column_ref in usage.columns}
    for column_ref in list(column_refs):
        column_refs.update(select_identifying_columns(tables, column_ref.table))
        if formula := find_formula(tables, column_ref):
            column_refs.update(formula.operands)
    ensure_database_copy(tables, column_refs)
