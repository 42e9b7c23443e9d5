"""The findings that `titan read` lists for a whole table."""

from collections.abc import Collection
from pathlib import Path

from titan_solver.cli.output import align_columns
from titan_solver.datasources.reader_source import wrap_typed_table
from titan_solver.errors import UsageError
from titan_solver.readers.type_inference import TypedTable
from titan_solver.sql.database_copy import ensure_database_copy
from titan_solver.tables.names import to_table_identifier
from titan_solver.tables.table import Tables
from titan_solver.validation.anomalies.detectors import detect_all_anomalies


def format_anomaly_lines(typed_table: TypedTable, disabled_rule_ids: Collection[str]) -> list[str]:
    """Return a heading, and the rule id and message of each anomaly in `typed_table`."""
    table_name = to_table_identifier(Path(typed_table.table.name).stem)
    tables = Tables([wrap_typed_table(table_name, typed_table)])
    try:
        # Otherwise the copy is rebuilt for each column that a detector requests.
        ensure_database_copy(tables, tables.column_refs)
        anomalies = detect_all_anomalies(tables)
    except UsageError as error:
        return [f"Findings: not computed. {error}"]
    rows = [
        (rule_id, f"{anomaly.message}.")
        for rule_id, anomaly in anomalies
        if rule_id not in disabled_rule_ids
    ]
    return ["Findings:" if rows else "Findings: none", *align_columns(rows, indent="  ")]
