"""Progress events and the default listener."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from titan_solver._support.terminal import escape_control_characters
lazy from titan_solver.result import Attempt

# The user-facing label of each phase.
PHASE_LABELS = {
    "wait": "Waiting for the scripts of an earlier question like this one",
    "match": "Choosing a recipe",
    "draft": "Writing scripts",
    "query": "Writing a query",
    "repair": "Repairing a script",
    "second look": "Looking once more",
    "copy": "Checking a copied text",
    "facts": "Checking an unstated number",
    "inputs": "Finding the inputs",
    "steps": "Planning the steps",
    "script": "Writing the script",
    "run": "Running the script",
    "reasoning": "Reasoning",
    "answer": "Answering",
    "choice": "Choosing a solution",
    "plan": "Choosing a way",
    "check": "Checking the value",
}


@dataclass(frozen=True)
class Event:
    """A progress notification.

    `kind` is `phase` when a phase of a question starts, `draft` when the script of `attempt` has
    run, `setup` when a setup task advances, `note` for an informational message, and `delay` when
    the provider delays model calls by `seconds`. `done` is the completed fraction of a setup task,
    if known.
    """

    kind: Literal["phase", "draft", "setup", "note", "delay"]
    text: str
    done: float | None = None
    attempt: Attempt | None = None
    seconds: float = 0.0


Listener = Callable[[Event], None]


class StderrListener:
    """The default listener. It prints notes, and setup progress in steps of 25%, once each."""

    def __init__(self) -> None:
        self._printed_lines: set[str] = set()

    def __call__(self, event: Event) -> None:
        line = escape_control_characters(event.text)
        if event.kind == "setup":
            quarter = int(4 * (event.done or 0))
            line += f": {25 * quarter}%" if quarter else "..."
        if event.kind in ("setup", "note") and line not in self._printed_lines:
            self._printed_lines.add(line)
            print(line, file=sys.stderr, flush=True)
