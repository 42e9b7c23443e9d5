"""The request log: one JSON line per request, with no user text unless the operator opts in."""

import logging
import os
import queue
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from json import dumps
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.result import Result

LOG_LEVEL_VARIABLE = "TITAN_SERVER_LOG"
LOG_LEVELS = {"requests": logging.INFO, "questions": logging.DEBUG, "off": logging.WARNING}
MAX_QUEUED_LINES = 10_000
MAX_LOGGED_QUESTION_LENGTH = 2000
_FLUSH_TIMEOUT_SECONDS = 0.5
_VALID_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_logger = logging.getLogger("titan_solver.requests")
_current_entry: ContextVar[dict[str, Any] | None] = ContextVar("entry", default=None)


@contextmanager
def log_request(client_request_id: str = "") -> Iterator[dict[str, Any]]:
    """Yield the mutable log entry of a request, and write it on exit.

    Its `id` is `client_request_id` if that is valid, and a random id otherwise.
    """
    if _VALID_REQUEST_ID.fullmatch(client_request_id):
        request_id = client_request_id
    else:
        request_id = f"req_{secrets.token_hex(12)}"
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    start_time = time.perf_counter()
    entry: dict[str, Any] = {"time": timestamp, "id": request_id}
    token = _current_entry.set(entry)
    try:
        yield entry
    finally:
        _current_entry.reset(token)
        entry["seconds"] = round(time.perf_counter() - start_time, 4)
        _logger.info(dumps(entry))


def is_in_request() -> bool:
    return _current_entry.get() is not None


def add_log_fields(**fields: Any) -> None:
    """Add `fields` to the log entry of the current request, if there is one."""
    if (entry := _current_entry.get()) is not None:
        entry.update(fields)


def log_question(question: str) -> None:
    if _logger.isEnabledFor(logging.DEBUG):
        add_log_fields(question=question[:MAX_LOGGED_QUESTION_LENGTH])


def log_result(result: Result[Any]) -> None:
    add_log_fields(status=result.status, script=result.script_id, calls=result.usage.calls)


@contextmanager
def enable_request_log() -> Iterator[None]:
    """Write the request log to standard error, at the level that TITAN_SERVER_LOG selects."""
    level_name = os.environ.get(LOG_LEVEL_VARIABLE, "").strip().lower() or "requests"
    if level_name not in LOG_LEVELS:
        raise UsageError(
            f"{LOG_LEVEL_VARIABLE} is {level_name!r}; set it to one of {', '.join(LOG_LEVELS)}."
        )
    _logger.setLevel(LOG_LEVELS[level_name])
    _logger.propagate = False
    handler = _NonBlockingHandler()
    _logger.addHandler(handler)
    try:
        yield
    finally:
        _logger.removeHandler(handler)
        handler.close()


def flush_log() -> None:
    for handler in _logger.handlers:
        handler.flush()


class _NonBlockingHandler(logging.Handler):
    """Writes from a thread and drops lines on overflow, so an unread pipe blocks no request.

    The standard `QueueListener` would hold locks that the process needs in order to exit.
    """

    def __init__(self) -> None:
        super().__init__()
        self._queue: queue.Queue[str | threading.Event] = queue.Queue(MAX_QUEUED_LINES)
        threading.Thread(target=self._drain_queue, name="titan-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._queue.put_nowait(record.getMessage())

    def flush(self) -> None:
        with suppress(queue.Full):
            written = threading.Event()
            self._queue.put_nowait(written)
            written.wait(_FLUSH_TIMEOUT_SECONDS)

    def close(self) -> None:
        self.flush()
        super().close()

    def _drain_queue(self) -> None:
        while True:
            item = self._queue.get()
            if isinstance(item, threading.Event):  # A flush marker
                item.set()
                continue
            with suppress(OSError):
                os.write(2, f"{item}\n".encode())
