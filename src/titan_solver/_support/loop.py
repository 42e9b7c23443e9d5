"""The background event loop that runs all solver coroutines.

It lets the sync API work inside a running loop, as in Jupyter, and lets connections outlive the
caller's loop.
"""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Awaitable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from typing import Any

from titan_solver.errors import UsageError

THREAD_NAME = "titan-loop"
_startup_lock = threading.Lock()
_loops_by_pid: dict[int, asyncio.AbstractEventLoop] = {}  # A fork does not copy threads.


def _get_loop() -> asyncio.AbstractEventLoop:
    with _startup_lock:
        if os.getpid() not in _loops_by_pid:
            loop = _loops_by_pid[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=THREAD_NAME, daemon=True).start()
        return _loops_by_pid[os.getpid()]


def submit_coroutine[T](coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Schedule `coroutine` on the background loop and return its future."""
    return asyncio.run_coroutine_threadsafe(coroutine, _get_loop())


def run_sync[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on the background loop and block until it returns."""
    if threading.current_thread().name == THREAD_NAME:
        coroutine.close()
        raise UsageError("A method, model or listener can't make a sync call; await it instead.")
    future = submit_coroutine(coroutine)
    try:
        return future.result()
    finally:
        future.cancel()  # Ctrl-C also cancels the coroutine.


def iter_results_in_order[T](
    coroutines: Iterable[Coroutine[Any, Any, T]], prefetch_count: int
) -> Generator[T]:
    """Yield the results of `coroutines` in order, running up to `prefetch_count` in advance.

    Closing the generator cancels the pending coroutines.
    """
    pending: deque[Future[T]] = deque()
    try:
        for coroutine in coroutines:
            pending.append(submit_coroutine(coroutine))
            if len(pending) > prefetch_count:
                yield pending[0].result()
                pending.popleft()
        while pending:
            yield pending[0].result()
            pending.popleft()
    finally:
        for future in pending:
            future.cancel()


async def run_on_background_loop[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine` on the background loop, from any event loop."""
    if threading.current_thread().name == THREAD_NAME:
        return await coroutine
    return await asyncio.wrap_future(submit_coroutine(coroutine))


async def gather_or_cancel[T](*awaitables: Awaitable[T]) -> list[T]:
    """Like `asyncio.gather`, but a failure cancels the other tasks to avoid wasted model calls."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
