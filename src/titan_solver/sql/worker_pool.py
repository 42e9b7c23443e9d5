"""Run queries in a pool of worker processes, and kill a worker that exceeds its limits."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from titan_solver.errors import RETRY_HINT, Fault, NoAnswerError, SandboxError
from titan_solver.values.codec import MAX_DEPTH, decode

# DuckDB fills its memory limit with cached blocks, so the first attempt has a low limit.
INITIAL_MEMORY_BYTES = 384 * 2**20
RETRY_BASE_MEMORY_BYTES = 2**30
BYTES_PER_ROW = 200
PROCESS_OVERHEAD_BYTES = 768 * 2**20  # A worker's memory beyond DuckDB's limit
ROWS_PER_SECOND = 1_000_000
THREAD_COUNT = min(4, os.cpu_count() or 1)
MAX_WORKERS = 4
_MIN_ROWS_FOR_RETRY = 100_000
_GRACE_SECONDS = 1.0
_POLL_INTERVAL_SECONDS = 0.05
_INHERITED_ENV_VARIABLES = ("LD_LIBRARY_PATH", "SYSTEMROOT")
_BOOTSTRAP_CODE = (
    "import sys; sys.path[:] = sys.argv[1:]; from titan_solver.sql.worker import main; main()"
)
_OUT_OF_MEMORY_ERRORS = ("OutOfMemoryException", "MemoryError")
# The messages of these errors can quote the query and column names, but no cell values.
_DATA_FREE_ERRORS = ("BinderException", "CatalogException", "ParserException", "QueryRejectedError")


class QueryResult(NamedTuple):
    """A query's result."""

    column_names: list[str]
    rows: list[list[Any]]


class _Worker:
    """A subprocess that runs `sql/worker.py`."""

    def __init__(self) -> None:
        import_paths = [str(Path(__file__).parents[2]), *(entry for entry in sys.path if entry)]
        self._process = psutil.Popen(
            [sys.executable, "-I", "-S", "-B", "-c", _BOOTSTRAP_CODE, *import_paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _INHERITED_ENV_VARIABLES if name in os.environ},
            cwd=Path(sys.executable).parent,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_request(self, request: dict[str, Any], timeout_seconds: float) -> dict[str, Any]:
        """Return the reply to `request`. Kill the process if it exceeds its time or memory."""
        done = threading.Event()
        kill_reasons: list[str] = []

        def enforce_limits() -> None:
            deadline = time.monotonic() + timeout_seconds + _GRACE_SECONDS
            with suppress(psutil.Error):
                while not kill_reasons and not done.wait(_POLL_INTERVAL_SECONDS):
                    if self._process.memory_info().rss > request["process_bytes"]:
                        kill_reasons.append("MemoryError")
                    elif time.monotonic() > deadline:
                        kill_reasons.append("InterruptException")
                if kill_reasons:
                    self._process.kill()

        threading.Thread(target=enforce_limits, name="titan-query", daemon=True).start()
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            reply: dict[str, Any] = json.loads(self._process.stdout.readline())
        except OSError, ValueError:
            self.stop()
            reply = {"error": next(iter(kill_reasons), "Crash"), "text": "it crashed DuckDB"}
        finally:
            done.set()
        return reply

    def stop(self) -> None:
        with suppress(psutil.Error, OSError):
            self._process.kill()
            self._process.communicate()


_pooled_workers: dict[int, list[_Worker]] = {}  # By process id: forks must not share workers.
_worker_slots = threading.Semaphore(MAX_WORKERS)


def prestart_worker() -> None:
    """Start a worker if none is idle, so that it is ready when the model's query arrives."""
    available_workers = _pooled_workers.setdefault(os.getpid(), [])
    if not available_workers:
        available_workers.append(_start_worker())


def run_query(
    sql: str, database_path: Path, table_names: Collection[str], row_count: int, timeout: float
) -> QueryResult:
    """Run `sql`, which may read only `table_names`. Raise `NoAnswerError` if it fails.

    `row_count` is the size of the database. It extends `timeout`, and sets the memory limit for
    one retry after an out-of-memory error.
    """
    timeout_seconds = timeout + row_count // ROWS_PER_SECOND
    memory_limits = [INITIAL_MEMORY_BYTES]
    if row_count > _MIN_ROWS_FOR_RETRY:
        estimated_bytes = RETRY_BASE_MEMORY_BYTES + BYTES_PER_ROW * row_count
        memory_limits.append(min(estimated_bytes, psutil.virtual_memory().total // 2))
    for memory_bytes in memory_limits:
        request = {
            "sql": sql,
            "tables": list(table_names),
            "process_bytes": memory_bytes + PROCESS_OVERHEAD_BYTES,
            "database": {
                "path": str(database_path),
                "memory_bytes": memory_bytes,
                "threads": THREAD_COUNT,
                "timeout_seconds": timeout_seconds,
            },
        }
        reply = _dispatch_request(request, timeout_seconds)
        if reply.get("error") not in _OUT_OF_MEMORY_ERRORS:
            break
    if "error" in reply:
        raise NoAnswerError(_make_fault(reply["error"], reply["text"], timeout_seconds))
    try:
        rows = [[decode(cell, MAX_DEPTH) for cell in row] for row in reply["rows"]]
        return QueryResult(reply["names"], rows)
    except ArithmeticError, LookupError, TypeError, ValueError:
        raise NoAnswerError(Fault("crash", "The query's value can't be read", RETRY_HINT)) from None


def _dispatch_request(request: dict[str, Any], timeout_seconds: float) -> dict[str, Any]:
    """Send `request` to an idle or new worker, and return the worker to the pool if it survives."""
    with _worker_slots:
        available_workers = _pooled_workers.setdefault(os.getpid(), [])
        try:
            worker = available_workers.pop()
        except IndexError:
            worker = _start_worker()
        if not worker.is_alive:
            worker = _start_worker()
        reply = worker.send_request(request, timeout_seconds)
        if reply.get("error") in (*_OUT_OF_MEMORY_ERRORS, "FatalException", "InternalException"):
            worker.stop()
        if worker.is_alive:
            available_workers.append(worker)
        return reply


def _start_worker() -> _Worker:
    try:
        return _Worker()
    except OSError as error:
        raise SandboxError(
            f"Cannot start the SQL worker process ({error})", hint="try again"
        ) from None


def _make_fault(error_type: str, message: str, timeout_seconds: float) -> Fault:
    """Convert a worker's error, whose `message` is usually DuckDB's, to a `Fault`."""
    mentions_timeout = "max_execution_time" in message or "maximum execution" in message
    if error_type == "InterruptException" or mentions_timeout:
        detail = f"The query ran past the time limit of {timeout_seconds:g} s"
        return Fault("crash", detail, "raise --timeout or reword the question")
    if error_type in _OUT_OF_MEMORY_ERRORS:
        return Fault("crash", "The query went over the memory limit", RETRY_HINT)
    summary = " ".join(message.partition("\nLINE ")[0].partition("Candidate functions")[0].split())
    return Fault(
        error_type="crash",
        detail=f"The query failed: {summary[:300].rstrip('.')}",
        user_hint=RETRY_HINT,
        redacted_message=""
        if error_type in _DATA_FREE_ERRORS
        else f"The query failed: {error_type}",
    )


@atexit.register
def _stop_pooled_workers() -> None:
    for worker in _pooled_workers.pop(os.getpid(), []):
        worker.stop()
