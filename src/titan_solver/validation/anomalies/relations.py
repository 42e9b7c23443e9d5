"""The columns and rows from which a relation between columns is proposed, and its thresholds."""

from typing import Any

from titan_solver.tables.table import ColumnRef, Tables

MIN_SUPPORT = 8  # The number of rows that must keep a relation
MAX_VIOLATION_SHARE = 0.1
_SAMPLE_ROWS = 300
_MAX_PEER_COLUMNS = 16


def list_peer_columns(tables: Tables, column_ref: ColumnRef) -> list[ColumnRef]:
    """Return the nearest other columns of the same table and type, in the table's order."""
    columns = tables[column_ref.table].columns
    data_type = columns[column_ref.column].data_type
    names = [name for name in columns if columns[name].data_type == data_type]
    index = names.index(column_ref.column)
    _, *nearest = sorted(range(len(names)), key=lambda other: abs(other - index))
    peer_indexes = sorted(nearest[:_MAX_PEER_COLUMNS])
    return [ColumnRef(column_ref.table, names[other]) for other in peer_indexes]


def get_first_values(tables: Tables, column_ref: ColumnRef) -> list[Any]:
    return list(tables[column_ref.table].get_values(column_ref.column)[:_SAMPLE_ROWS])
