"""Progress on standard error: a live display on a terminal, and plain lines otherwise."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

lazy from rich import progress
lazy from rich.console import Console
lazy from rich.progress import TaskID

from titan_solver._support.terminal import escape_control_characters
from titan_solver.events import PHASE_LABELS, Event, Listener, StderrListener

PROGRESS_BAR_STEPS = 1_000_000


class LiveProgress:
    """An event listener that displays a line for each active task, with a bar if it is measured."""

    def __init__(self, show_phases: bool = True) -> None:
        self._show_phases = show_phases
        self._task_ids: dict[str, TaskID] = {}
        self._measured_task_ids: set[TaskID] = set()
        self.display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=5,
            speed_estimate_period=600,
        )

    def __call__(self, event: Event) -> None:
        if event.kind == "note":
            self.display.console.print(
                escape_control_characters(event.text), style="yellow", markup=False
            )
        elif event.kind == "setup":
            self.update_task(event.text, event.text, event.done)
        elif self._show_phases and event.kind == "phase":
            # A phase ends all earlier tasks, except that "steps" runs concurrently with "inputs".
            is_concurrent = event.text == "steps" and "inputs" in self._task_ids
            if not is_concurrent:
                for key in list(self._task_ids):
                    self.update_task(key, "", completed_fraction=1.0)
            self.update_task(event.text, PHASE_LABELS.get(event.text, event.text), None)

    def update_task(self, key: str, description: str, completed_fraction: float | None) -> None:
        """Add or update the task `key`. A `completed_fraction` of 1 removes it; None is unknown."""
        if key not in self._task_ids:
            self._task_ids[key] = self.display.add_task(description, total=None)
        task_id = self._task_ids[key]
        self.display.update(task_id, description=description)
        if completed_fraction is None:
            return
        completed_steps = PROGRESS_BAR_STEPS * completed_fraction
        if completed_fraction == 1:
            self.display.remove_task(self._task_ids.pop(key))
        elif task_id in self._measured_task_ids:
            self.display.update(task_id, completed=completed_steps)
        else:
            # Reset the task, so that a resumed run's initial progress does not inflate its speed.
            self._measured_task_ids.add(task_id)
            self.display.reset(task_id, total=PROGRESS_BAR_STEPS, completed=int(completed_steps))


@contextmanager
def open_progress_listener(show_phases: bool = True) -> Iterator[Listener]:
    """Yield a command's event listener, which also receives Python warnings as note events."""
    listener: Listener = LiveProgress(show_phases) if sys.stderr.isatty() else StderrListener()
    display = listener.display if isinstance(listener, LiveProgress) else nullcontext()
    with display, warnings.catch_warnings():
        warnings.showwarning = lambda message, *location: listener(Event("note", str(message)))
        yield listener
