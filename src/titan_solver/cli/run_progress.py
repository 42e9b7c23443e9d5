"""Report the size, progress, remaining time and cost of a batch or evaluation run."""

import sys
import time

from titan_solver.batch.blocks import LOW_REUSE_ROW_THRESHOLD
from titan_solver.batch.runner import Progress
from titan_solver.cli.live_progress import LiveProgress
from titan_solver.cli.output import print_diagnostic
from titan_solver.errors import UsageError
from titan_solver.events import Listener

MAX_UNCONFIRMED_CALLS = 1000
PLAIN_LINE_INTERVAL_SECONDS = 30


class RunProgress:
    """A progress callback that reports on standard error.

    With `may_prompt`, a run that can exceed `MAX_UNCONFIRMED_CALLS` needs confirmation on a
    terminal.
    """

    def __init__(self, listener: Listener, may_prompt: bool) -> None:
        self._live = listener if isinstance(listener, LiveProgress) else None
        self._may_prompt = may_prompt
        self._initial_progress: Progress | None = None
        self._start_time = 0.0
        self._last_line_time = 0.0

    def __call__(self, progress: Progress) -> None:
        if self._initial_progress is None:
            self._announce_run(progress)
            self._initial_progress = progress
            self._start_time = self._last_line_time = time.monotonic()
        cost = "price unknown" if progress.spent.cost is None else f"${progress.spent.cost:.4f}"
        text = f"{progress.done:,}/{progress.total:,} answers, {cost}"
        answered_count = progress.done - self._initial_progress.done
        # A batch's first rows call the model, and their scripts may then answer the remaining rows
        # almost instantly, so the initial rate predicts nothing.
        has_stable_rate = progress.calls or answered_count >= LOW_REUSE_ROW_THRESHOLD
        if self._live:
            completed_fraction = None
            if has_stable_rate or progress.done == progress.total:
                completed_fraction = progress.done / max(progress.total, 1)
            self._live.update_task("run", text, completed_fraction)
            return
        now = time.monotonic()
        if now - self._last_line_time < PLAIN_LINE_INTERVAL_SECONDS:
            return
        self._last_line_time = now
        if has_stable_rate:
            seconds_per_answer = (now - self._start_time) / max(answered_count, 1)
            remaining_minutes = seconds_per_answer * (progress.total - progress.done) / 60
            text += f", about {remaining_minutes:.0f} min left"
        print_diagnostic(text)

    def _announce_run(self, progress: Progress) -> None:
        remaining_count = progress.total - progress.done
        line = f"{remaining_count:,} of {progress.total:,} answers to get with {progress.model}"
        min_calls, max_calls = progress.calls or (0, 0)
        if max_calls:
            if min_calls == max_calls:
                line += f": {min_calls:,} calls"
            else:
                line += f": {min_calls:,} to {max_calls:,} calls"
            line += ", less any whose reply is already kept"
        print_diagnostic(line + ".")
        is_large_run = max_calls > MAX_UNCONFIRMED_CALLS
        if self._live and self._may_prompt and is_large_run and sys.stdin.isatty():
            _confirm_run(self._live)


def _confirm_run(live: LiveProgress) -> None:
    """Pause the `live` display, and raise `UsageError` unless the user confirms the run."""
    live.display.stop()
    response = live.display.console.input("Go on? (y/n) ")
    if response.strip().lower() not in ("y", "yes"):
        raise UsageError(
            "The run was cancelled before any model call", hint="--limit makes it smaller"
        )
    live.display.start()
