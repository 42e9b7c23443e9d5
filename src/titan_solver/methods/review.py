"""The review call, which shows a large model two programs, their values and the findings."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from titan_solver._support.jsonio import dumps
from titan_solver.errors import NoAnswerError
from titan_solver.methods.inquiry import Inquiry
from titan_solver.result import Attempt
from titan_solver.sql.program import is_query
from titan_solver.validation.rule import Finding

MAX_VALUE_LENGTH = 1500
MAX_REASON_LENGTH = 600
Verdict = Literal["accept", "fix", "ask"]


@dataclass(frozen=True)
class Review:
    """The model's `verdict` on `attempts`, of which it prefers `preferred`.

    `readings` describe the attempts in order, if it gave any. `harmless_findings` are the
    findings that it dismissed.
    """

    verdict: Verdict
    reason: str
    attempts: Sequence[Attempt]
    preferred: Attempt
    readings: Sequence[str]
    harmless_findings: Sequence[Finding]


async def request_review(
    attempts: Sequence[Attempt], findings: Sequence[Finding], inquiry: Inquiry
) -> Review | None:
    """Return the model's review, or None if its reply has no verdict."""
    attempts = sorted(attempts, key=lambda attempt: is_query(attempt.program))
    programs = [_format_program(number, attempt) for number, attempt in enumerate(attempts, 1)]
    observations = [_format_finding(number, finding) for number, finding in enumerate(findings, 1)]
    prompt = inquiry.render_template(
        "review",
        question=inquiry.format_question(with_tables=False),
        tables=f"\n{inquiry.describe_tables()[0]}\n" if inquiry.task.data else "",
        programs="\n\n".join(programs),
        findings="\n".join(["Observations:", *observations, ""]) if findings else "",
    )
    try:
        record = _find_verdict_object(await inquiry.ask("review", prompt))
    except NoAnswerError:
        return None
    if record is None:
        return None
    program_numbers = [str(number) for number in range(1, len(attempts) + 1)]
    program_number = str(record.get("program"))
    is_split = attempts[0].value != attempts[-1].value
    if is_split and record["verdict"] == "accept" and program_number not in program_numbers:
        return None
    index = program_numbers.index(program_number) if program_number in program_numbers else 0
    harmless_numbers = list(map(str, _get_list(record, "harmless")))
    return Review(
        verdict=record["verdict"],
        reason=_to_line(record.get("reason") or ""),
        attempts=attempts,
        preferred=attempts[index],
        readings=list(map(_to_line, _get_list(record, "readings"))),
        harmless_findings=[
            finding
            for number, finding in enumerate(findings, 1)
            if record["verdict"] == "accept" or str(number) in harmless_numbers
        ],
    )


def _format_program(number: int, attempt: Attempt) -> str:
    language = "sql" if is_query(attempt.program) else "python"
    value = dumps(attempt.value)
    if len(value) > MAX_VALUE_LENGTH:
        value = f"{value[:MAX_VALUE_LENGTH]}... ({len(value):,} characters in all)"
    return f"Program {number}:\n```{language}\n{attempt.script}\n```\nIts value: {value}"


def _format_finding(number: int, finding: Finding) -> str:
    line = f"{number}. {finding.message}."
    if alternative := finding.alternative:
        line += f" {alternative.description}, the value is {dumps(alternative.attempt.value):.300}."
    return line


def _find_verdict_object(reply: str) -> dict[str, Any] | None:
    """Return the last JSON object in `reply` that has a valid verdict."""
    for match in reversed(list(re.finditer(r'\{\s*"', reply))[-20:]):
        try:
            record, _ = json.JSONDecoder(strict=False).raw_decode(reply, match.start())
        except RecursionError, ValueError:
            continue
        verdict = str(record.get("verdict")).strip().lower()
        if verdict in ("accept", "fix", "ask"):
            return {**record, "verdict": verdict}
    return None


def _get_list(record: dict[str, Any], key: str) -> list[Any]:
    value = record.get(key)
    return value if isinstance(value, list) else []


def _to_line(value: object) -> str:
    return " ".join(str(value).split())[:MAX_REASON_LENGTH]
