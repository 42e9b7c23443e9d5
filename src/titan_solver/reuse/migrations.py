"""Convert stored scripts in released formats to the current format."""

import re
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver.script.exact import disable_exact_arithmetic
from titan_solver.values.codec import encode


def migrate_script(record: dict[str, Any]) -> dict[str, Any]:
    """Return the stored script `record` in the current format."""
    if "guards" in record:  # Only format 1 has this key.
        record = _migrate_script_from_format_1(record)
    if "resolutions" not in record:
        record = _migrate_script_from_format_2(record)
    return record


def _migrate_script_from_format_2(record: dict[str, Any]) -> dict[str, Any]:
    """Format 2 has only sentences for its doubts and for what the model has ruled on."""
    resolutions = []
    for line in record["evidence"]:
        if match := re.fullmatch(
            r"The model takes the question to imply the test (.*)\.", line, re.S
        ):
            rule_id = "wording.unstated-filter"
            message = f"The script tests {match[1]}, which the question does not ask for"
        elif match := re.fullmatch(r"The model takes (.*) as a fixed fact\.", line, re.S):
            rule_id = "input.assumed-number"
            message = match[1]
        else:
            continue
        key = compute_digest([rule_id, message])
        resolutions.append(
            {"key": key, "rule": rule_id, "message": message, "status": "accepted", "note": line}
        )
    has_unused_number = "it leaves out a number of the question" in record["doubts"]
    rule_ids = ["input.unused-number"] if has_unused_number else []
    return {
        **record,
        "query": None,
        "rule_ids": rule_ids,
        "resolutions": resolutions,
        "edit_ids": [],
    }


def _migrate_script_from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has untagged values, other slot keys, and programs rewritten for exact numbers."""
    slots = [
        {
            "value_index": slot["at"],
            "given_index": slot["place"],
            "name": slot["name"],
            "length": slot["length"],
        }
        for slot in record["slots"]
    ]
    return {
        "doubts": [],
        "evidence": [],
        "neighbours": [],
        **record,
        "values": encode(record["values"]),
        "inputs": encode(record["inputs"]),
        "slots": slots,
        "programs": [disable_exact_arithmetic(program) for program in record["programs"]],
        "votes": max(2, len(record["programs"])),
    }
