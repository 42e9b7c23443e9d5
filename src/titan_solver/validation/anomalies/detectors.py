"""Apply each detector to the columns and tables that a program uses."""

from collections.abc import Callable, Iterator
from functools import partial

from titan_solver.tables.foreign_keys import has_key_name
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import TableUsage
from titan_solver.validation.anomalies.anomaly import Anomaly
from titan_solver.validation.anomalies.contradictions import detect_contradictions
from titan_solver.validation.anomalies.dates import detect_date_outliers
from titan_solver.validation.anomalies.duplicates import (
    detect_duplicate_ids,
    detect_duplicate_rows,
    detect_revised_rows,
)
from titan_solver.validation.anomalies.joins import detect_repeated_join_keys, detect_unmatched_keys
from titan_solver.validation.anomalies.numbers import NumberAnomalyType, detect_number_anomalies
from titan_solver.validation.anomalies.spellings import detect_spelling_variants
from titan_solver.validation.anomalies.unparsed import detect_unparsed_cells

Detector = Callable[[Tables, TableUsage], Iterator[Anomaly]]


def iter_number_anomalies(
    anomaly_type: NumberAnomalyType | None, tables: Tables, usage: TableUsage
) -> Iterator[Anomaly]:
    """Yield the anomalies of `anomaly_type`, or of every type if it is None."""
    for column_ref in _list_columns(tables, usage, "number"):
        if not has_key_name(column_ref):
            for detected_type, anomaly in detect_number_anomalies(tables, column_ref):
                if anomaly_type in (None, detected_type):
                    yield anomaly


def _iter_outliers(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    yield from iter_number_anomalies("outlier", tables, usage)
    for column_ref in _list_columns(tables, usage, "date"):
        yield from detect_date_outliers(tables, column_ref)


def _iter_unparsed_cells(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    for column_ref in sorted(usage.columns):
        yield from detect_unparsed_cells(tables, column_ref, usage)


def _iter_spelling_variants(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    for column_ref in _list_columns(tables, usage, "text"):
        yield from detect_spelling_variants(tables, column_ref, usage)


def _iter_contradictions(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    for column_ref in sorted(usage.columns):
        yield from detect_contradictions(tables, column_ref, usage)


def _iter_duplicate_rows(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    for table_name in sorted(usage.tables):
        yield from detect_duplicate_rows(tables, table_name)


def _iter_duplicate_ids(tables: Tables, usage: TableUsage) -> Iterator[Anomaly]:
    yield from detect_repeated_join_keys(tables, usage)
    for table_name in sorted(usage.tables):
        yield from detect_duplicate_ids(tables, table_name)
    for column_ref in _list_columns(tables, usage, "number"):
        if column_ref in usage.value_columns:
            yield from detect_revised_rows(tables, column_ref)


def _list_columns(tables: Tables, usage: TableUsage, data_type: str) -> list[ColumnRef]:
    return sorted(ref for ref in usage.columns if tables.get_column(ref).data_type == data_type)


# Each rule id has the rule's doubt and its detector.
DETECTORS: dict[str, tuple[str, Detector]] = {
    "data.unparsed": ("a cell is not a number or date, unlike the rest", _iter_unparsed_cells),
    "data.sentinel": (
        "a value such as -1 or 9999 may stand for a missing one",
        partial(iter_number_anomalies, "sentinel"),
    ),
    "data.outlier": ("a number or date is far from all others", _iter_outliers),
    "data.mixed-scale": (
        "some numbers seem to be in another unit",
        partial(iter_number_anomalies, "mixed-scale"),
    ),
    "data.wrong-sign": (
        "a few numbers are negative, unlike the rest",
        partial(iter_number_anomalies, "wrong-sign"),
    ),
    "data.spelling": ("one value is spelled in several ways", _iter_spelling_variants),
    "data.duplicate-row": ("some rows are repeated in full", _iter_duplicate_rows),
    "data.duplicate-id": ("an id, a lookup key or a record is repeated", _iter_duplicate_ids),
    "data.contradiction": ("a few rows break a relation between columns", _iter_contradictions),
    "join.unmatched-key": ("the join loses rows whose key has no match", detect_unmatched_keys),
}


def detect_all_anomalies(tables: Tables) -> list[tuple[str, Anomaly]]:
    """Return each anomaly in any column of `tables`, with its rule id."""
    columns = set(tables.column_refs)
    usage = TableUsage(tables=set(tables), columns=columns, value_columns=columns)
    anomalies = {
        anomaly.message: (rule_id, anomaly)
        for rule_id, (_, detect) in DETECTORS.items()
        for anomaly in detect(tables, usage)
    }
    return list(anomalies.values())
