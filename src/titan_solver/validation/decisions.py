"""Build the decisions that settle an anomaly, and apply decisions to a question's tables."""

from collections.abc import Iterable
from dataclasses import replace

from titan_solver._support.digest import compute_digest
from titan_solver.question.decisions import Decision
from titan_solver.question.task import Task
lazy from titan_solver.sql.edited_tables import apply_edit, compute_edit_signature
lazy from titan_solver.sql.edits import Deduplicate, deserialize_edit, serialize_edit
lazy from titan_solver.tables.table import Tables
lazy from titan_solver.tables.usage import TableUsage
lazy from titan_solver.validation.anomalies.anomaly import Anomaly


def compute_table_scope(tables: Tables, table_name: str) -> str:
    """Identify a table by its location and its columns' names and types."""
    table = tables[table_name]
    return compute_digest(
        [table.location, [[name, column.data_type] for name, column in table.columns.items()]]
    )


def build_decisions(anomaly: Anomaly, tables: Tables) -> tuple[Decision, Decision | None]:
    """Return the decision to keep the data as it is, and the one to correct it, if possible."""
    table = tables[anomaly.table]
    edit = anomaly.edit or anomaly.probes[0]
    keep = Decision(
        scope=compute_table_scope(tables, anomaly.table),
        key=compute_digest(anomaly.message),
        description=f"{anomaly.original_description}. {anomaly.message}",
        column="" if isinstance(edit, Deduplicate) else edit.column,
        table=table.source_name if table.location else table.name,
    )
    if not anomaly.edit:
        return keep, None
    # Data frames have no location, so two unrelated ones may share a scope.
    is_column_wide = anomaly.is_column_wide and bool(table.location)
    signature = "" if is_column_wide else compute_edit_signature(tables, anomaly.table, edit)
    record = serialize_edit(edit)
    keep = replace(keep, key=compute_digest([record, signature]))
    return keep, replace(keep, description=anomaly.description, edit=record, signature=signature)


def list_relevant_decisions(task: Task, usage: TableUsage) -> list[Decision]:
    """Return the decisions of `task` that concern the tables and columns in `usage`."""
    assert task.data
    table_names = {compute_table_scope(task.data, name): name for name in usage.tables}
    return [
        decision
        for decision in task.decisions
        if (table_name := table_names.get(decision.scope))
        and (not decision.column or (table_name, decision.column) in usage.columns)
    ]


def apply_decisions(task: Task, decisions: Iterable[Decision]) -> Task:
    """Return `task` with its tables edited by those of `decisions` that hold for them."""
    tables = task.data
    if not tables:
        return task
    table_names = {compute_table_scope(tables, name): name for name in tables}
    applied = list(task.decisions)
    for decision in decisions:
        table_name = table_names.get(decision.scope)
        if table_name is None:
            continue
        if decision.edit:
            edit = deserialize_edit(decision.edit)
            if decision.signature and decision.signature != compute_edit_signature(
                tables, table_name, edit
            ):
                continue
            tables = apply_edit(tables, table_name, edit)
        applied.append(decision)
    return replace(task, data=tables, decisions=tuple(applied))
