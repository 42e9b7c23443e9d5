"""Broadcast a provider's delays, such as rate limits, to the clients that wait for it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from titan_solver.events import Event, Listener
from titan_solver.server.request_log import add_log_fields, is_in_request
from titan_solver.server.responses import Emit


class DelayBroadcaster:
    """The event listener of one solver.

    A rate limit affects all of the solver's questions, so delay events go to every subscriber.
    Other events go to `operator_listener`, unless they occur within a request.
    """

    def __init__(self, operator_listener: Listener) -> None:
        self._operator_listener = operator_listener
        self._subscribers: list[Emit] = []
        self._cause = ""
        self._end_time = 0.0

    def __call__(self, event: Event) -> None:
        if event.kind == "delay":
            self._cause = event.text
            self._end_time = time.monotonic() + event.seconds
            add_log_fields(delay=event.text)
            for emit in list(self._subscribers):
                self._send_delay(emit)
        elif not is_in_request():  # A request's events can quote its question or its cells.
            self._operator_listener(event)

    @contextmanager
    def subscribe(self, emit: Emit) -> Iterator[None]:
        """Send the current delay, if any, and later delays to `emit` until the context exits."""
        self._subscribers.append(emit)
        try:
            if self._end_time > time.monotonic():
                self._send_delay(emit)
            yield
        finally:
            self._subscribers.remove(emit)

    def _send_delay(self, emit: Emit) -> None:
        remaining_seconds = max(0.0, round(self._end_time - time.monotonic(), 1))
        emit({"delay": self._cause, "seconds": remaining_seconds})
