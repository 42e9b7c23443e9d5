"""Let one question per pattern call the model, while the others wait for its scripts."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from titan_solver.events import Event, Listener

WAIT_TIMEOUT_SECONDS = 30.0


@dataclass
class InFlightCall:
    """The model calls in progress for one pattern. `done` is set when any of them finishes."""

    done: asyncio.Event = field(default_factory=asyncio.Event)
    latest_start_time: float = field(default_factory=time.monotonic)

    async def wait(self, listener: Listener) -> bool:
        """Wait until the call is done and return True, or return False on timeout.

        One waiter times out every `WAIT_TIMEOUT_SECONDS` and should then call the model itself,
        so that a hung call does not block the other questions.
        """
        listener(Event("phase", "wait"))
        while not self.done.is_set():
            remaining_seconds = self.latest_start_time + WAIT_TIMEOUT_SECONDS - time.monotonic()
            if remaining_seconds <= 0:
                self.latest_start_time = time.monotonic()
                return False
            with suppress(TimeoutError):
                await asyncio.wait_for(self.done.wait(), remaining_seconds)
        return True


class SingleFlight(dict[str, InFlightCall]):
    """The calls in progress, by pattern key."""

    @contextmanager
    def track_call(self, pattern_key: str) -> Iterator[None]:
        """Register a call for `pattern_key`, and wake its waiters on exit."""
        call = self.setdefault(pattern_key, InFlightCall())
        try:
            yield
        finally:
            if self.get(pattern_key) is call:
                del self[pattern_key]
            call.done.set()
