"""The plain text of a result without an answer, for chat and MCP clients."""

from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.result import Candidate, Result

MAX_VALUE_LENGTH = 500


def format_missing_answer(result: Result[Any]) -> str:
    """Return the cause or question in `result.error`, and the numbered candidates if unsure."""
    paragraphs = [f"No answer. {result.error}"]
    if result.status == "unsure" and result.candidates:
        lines = (
            f"{number}. {_format_candidate(candidate)}"
            for number, candidate in enumerate(result.candidates, 1)
        )
        paragraphs.append("\n".join(lines))
    if result.pending:
        paragraphs.append(
            "To take the user's choice, repeat the request with `accept` set to its number."
        )
    return "\n\n".join(paragraphs)


def _format_candidate(candidate: Candidate) -> str:
    value = to_plain_text(candidate.value)
    if len(value) > MAX_VALUE_LENGTH:
        value = f"{value[:MAX_VALUE_LENGTH]}…"
    return f"{candidate.description.rstrip('.')}: {value}" if candidate.description else value
