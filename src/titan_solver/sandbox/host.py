"""Run each program in a new WebAssembly instance, with limits on time, memory and output."""

import asyncio
import functools
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import datetime
from typing import Any, NoReturn

from wasmtime import Config, Engine, Store, WasiConfig, WasmtimeError
from wasmtime.component import Linker

from titan_solver._support.jsonio import dumps
from titan_solver.errors import SandboxError
from titan_solver.events import Listener, StderrListener
from titan_solver.sandbox.build import load_component
from titan_solver.sandbox.instance_cache import Instance, InstanceCache
from titan_solver.sandbox.isolation import may_share_instance
from titan_solver.sandbox.wire import (
    TIME_LIMIT,
    CaseError,
    InstanceAbortedError,
    RunResult,
    make_timeout_error,
    parse_guest_reply,
)
from titan_solver.script.exact import FLOAT_FALLBACK_HEADER, FLOAT_MODE_HEADER

BASE_MEMORY_BYTES = 512 * 2**20
# A table raises the memory limit and the timeout in proportion to its size.
TABLE_MEMORY_FACTOR = 40
TABLE_CHARACTERS_PER_SECOND = 1_000_000
MAX_MEMORY_BYTES = 3584 * 2**20
MAX_OUTPUT_LENGTH = 100_000
MAX_REPLY_BYTES = 2 * 2**20
MAX_TABLE_REPLY_BYTES = 32 * 2**20
TICK_SECONDS = 0.05
GUEST_STACK_BYTES = 2 * 2**20
THREAD_STACK_BYTES = 16 * 2**20  # Overflowing the thread's own stack would kill the process.
MAX_WORKERS = 30 + (os.cpu_count() or 1)  # So that non-terminating scripts don't block the others.


class Sandbox:
    """The wasmtime engine and its worker threads. Runs are isolated, so one serves a process."""

    def __init__(self, listener: Listener) -> None:
        config = Config()
        config.epoch_interruption = True
        config.max_wasm_stack = GUEST_STACK_BYTES
        self._engine = Engine(config)
        self._component = load_component(self._engine, listener)
        self._run_export = self._component.get_export_index("run")
        self._linker = self._create_linker()
        self._jobs: queue.SimpleQueue[tuple[Future[str], Callable[[], str]]] = queue.SimpleQueue()
        self._idle_workers = threading.Semaphore(0)
        self._worker_count = 0
        self._instance_cache = InstanceCache()
        _start_thread(self._advance_epochs)

    async def run(
        self, program: str, timeout: float, now: datetime | None = None, table: str = ""
    ) -> RunResult:
        """Run `program` once. Its value is that of its last statement, if that is an expression."""
        try:
            (value,), output = await self.run_cases(program, [], [[]], timeout, now, table)
        except InstanceAbortedError as error:
            return RunResult(failure=error.failure)
        if isinstance(value, CaseError):
            return RunResult(failure=value, output=output)
        return RunResult(value, output=output)

    async def run_cases(
        self,
        program: str,
        names: Sequence[str],
        cases: Sequence[Sequence[Any]],
        timeout: float,
        now: datetime | None = None,
        table: str = "",
        reuse_instance: bool = False,
    ) -> tuple[list[Any], str]:
        """Run `program` once for each of `cases`, all in one instance.

        Return a value or a `CaseError` for each case, and the last case's output. A case's values
        are bound to the globals `names`. `table` is a payload from `tables.payload`. With
        `reuse_instance`, a program that mutates no interpreter state may run in a cached instance.
        Raise `InstanceAbortedError` if the instance exceeds a limit.
        """
        # Table cells stay exact in float mode, so falling back would not speed up a table program.
        may_fall_back = program.startswith(FLOAT_FALLBACK_HEADER) and not table
        request = {
            "program": program,
            "names": names,
            "cases": cases,
            "now": (now or datetime.now().astimezone()).isoformat(),
            "output_limit": MAX_OUTPUT_LENGTH,
            "reply_limit": _get_reply_limit(table),
            "float_mode": program.startswith(FLOAT_MODE_HEADER),
            "exact_timeout": timeout / 2 if may_fall_back else None,
        }
        request_json = dumps(request).encode(errors="backslashreplace").decode()
        cache_key = program if reuse_instance and not table and may_share_instance(program) else ""
        future: Future[str] = Future()
        self._jobs.put(
            (future, functools.partial(self._call_guest, request_json, table, timeout, cache_key))
        )
        if not self._idle_workers.acquire(blocking=False) and self._worker_count < MAX_WORKERS:
            self._worker_count += 1
            _start_thread(self._run_worker)
        return parse_guest_reply(await asyncio.wrap_future(future), len(cases))

    def _call_guest(self, request: str, table: str, timeout: float, cache_key: str) -> str:
        """Return the guest's JSON reply to `request`. An empty `cache_key` disables reuse."""
        timeout += len(table) // TABLE_CHARACTERS_PER_SECOND
        instance = self._instance_cache.acquire(cache_key) if cache_key else None
        store = instance.store if instance else self._create_store(table)
        start_time = time.thread_time()
        is_cached = False
        try:
            store.set_epoch_deadline(math.ceil(timeout / TICK_SECONDS) + 1)
            instance = instance or self._create_instance(store)
            reply: str = instance.run(store, request, table)
            if cache_key:
                instance.run.post_return(store)
                is_cached = self._instance_cache.release(
                    cache_key, instance, time.thread_time() - start_time
                )
        except WasmtimeError as trap:
            raise _classify_trap(str(trap), timeout) from None
        finally:
            if not is_cached:
                store.close()
        if not 0 < len(reply) <= _get_reply_limit(table):
            raise InstanceAbortedError("size limit", "its value is larger than the limit")
        return reply

    def _create_store(self, table: str) -> Store:
        store = Store(self._engine)
        store.set_wasi(WasiConfig())  # Empty: no files, network, environment or streams.
        memory_bytes = BASE_MEMORY_BYTES + TABLE_MEMORY_FACTOR * len(table)
        store.set_limits(memory_size=min(memory_bytes, MAX_MEMORY_BYTES))
        return store

    def _create_instance(self, store: Store) -> Instance:
        instance = self._linker.instantiate(store, self._component)
        run = self._run_export and instance.get_func(store, self._run_export)
        assert run
        return Instance(store, run)

    def _create_linker(self) -> Linker:
        linker = Linker(self._engine)
        linker.add_wasip2()
        # An epoch deadline can't interrupt a host call, so the guest gets no timer to wait on.
        linker.allow_shadowing = True
        imports = self._component.type.imports(self._engine)
        clock_name = next(name for name in imports if name.startswith("wasi:clocks/monotonic"))
        with linker.root() as root, root.add_instance(clock_name) as clock:
            clock.add_func("now", lambda store: time.monotonic_ns())
            clock.add_func("resolution", lambda store: 1)
            clock.add_func("subscribe-instant", _reject_wait)
            clock.add_func("subscribe-duration", _reject_wait)
        return linker

    def _run_worker(self) -> NoReturn:
        while True:
            future, job = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except InstanceAbortedError as error:
                    future.set_exception(error)
                except Exception as error:
                    message = f"The sandbox failed with an internal error ({error})"
                    future.set_exception(SandboxError(message, hint="try again"))
            del future, job  # An idle thread must not keep a table alive.
            self._idle_workers.release()

    def _advance_epochs(self) -> NoReturn:
        """Increment the engine's epoch every `TICK_SECONDS`, which enforces the timeouts."""
        start_time = time.monotonic()
        tick_count = 0
        while True:
            time.sleep(TICK_SECONDS)
            # Count ticks by the clock: sleeps overshoot, so a long timeout would drift.
            while tick_count < (time.monotonic() - start_time) // TICK_SECONDS:
                self._engine.increment_epoch()
                tick_count += 1


def _get_reply_limit(table: str) -> int:
    return MAX_TABLE_REPLY_BYTES if table else MAX_REPLY_BYTES


def _start_thread(target: Callable[[], NoReturn]) -> None:
    previous_size = threading.stack_size(THREAD_STACK_BYTES)
    try:
        threading.Thread(target=target, name="titan-sandbox", daemon=True).start()
    finally:
        threading.stack_size(previous_size)


_WAIT_MESSAGE = "it tried to wait"


def _reject_wait(store: object, when: object) -> NoReturn:
    raise WasmtimeError(_WAIT_MESSAGE)


def _classify_trap(trap: str, timeout: float) -> InstanceAbortedError:
    """Convert the wasmtime trap message `trap` to the error that is reported for the run."""
    if "wasm trap: interrupt" in trap:
        return InstanceAbortedError(TIME_LIMIT, make_timeout_error(timeout).message)
    if "stack exhausted" in trap or "out of bounds memory" in trap:
        return InstanceAbortedError("RecursionError", "RecursionError: it recursed too deeply")
    if _WAIT_MESSAGE in trap:
        return InstanceAbortedError("waiting", _WAIT_MESSAGE)
    return InstanceAbortedError(
        "crash", "it crashed its interpreter, by exiting or running out of memory"
    )


_open_lock = threading.Lock()
_sandboxes_by_pid: dict[int, Sandbox] = {}  # Threads don't survive a fork.


def open_sandbox(listener: Listener | None = None) -> Sandbox:
    """Return this process's sandbox. The first call on a machine builds it, which is slow."""
    with _open_lock:
        if os.getpid() not in _sandboxes_by_pid:
            _sandboxes_by_pid[os.getpid()] = Sandbox(listener or StderrListener())
        return _sandboxes_by_pid[os.getpid()]
