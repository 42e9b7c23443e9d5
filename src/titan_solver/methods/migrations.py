"""Convert traces in released formats to the current format."""

from typing import Any

from titan_solver.values.codec import encode


def migrate_trace(record: dict[str, Any]) -> dict[str, Any]:
    """Return the trace `record` in the current format version."""
    if record["version"] == 1:
        record = _migrate_trace_from_version_1(record)
    if record["version"] == 2:
        attempts = [{**attempt, "rule_ids": []} for attempt in record["attempts"]]
        record = {**record, "version": 3, "decisions": [], "attempts": attempts}
    return record


def _migrate_trace_from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has at most one table, and no `needs`."""
    source = record.get("data")
    return {
        "lead": None,
        "reused": False,
        "needs": [],
        **record,
        "version": 2,
        "data": [{"name": "", **source}] if source else None,
        "attempts": [_migrate_attempt_from_version_1(attempt) for attempt in record["attempts"]],
    }


def _migrate_attempt_from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has an error message instead of a fault, and values as untagged JSON."""
    fault = None
    if record["error"]:
        fault = {"kind": "reply", "detail": record["error"], "advice": "", "discreet": ""}
    return {
        "exact": False,
        "doubts": [],
        "weight": 1.0,
        "evidence": [],
        **record,
        "fault": fault,
        "value": encode(record["value"]),
        "inputs": encode(record["inputs"]),
    }
