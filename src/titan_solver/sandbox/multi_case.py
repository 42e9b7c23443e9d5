"""Run one program on many cases, so that no case can affect the result of another."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from titan_solver._support.loop import gather_or_cancel
from titan_solver.sandbox.isolation import may_share_instance
from titan_solver.sandbox.wire import InstanceAbortedError
lazy from titan_solver.sandbox.host import Sandbox

SHARED_INSTANCE_TIMEOUT_SECONDS = 2.0
RETRY_CHUNK_COUNT = 16
MAX_CONCURRENT_CHUNKS = 4


async def run_isolated_cases(
    sandbox: Sandbox,
    program: str,
    names: Sequence[str],
    cases: Sequence[Sequence[Any]],
    timeout: float,
    table: str = "",
    now: datetime | None = None,
    reuse_instance: bool = False,
) -> list[Any]:
    """Return a value or a `CaseError` for each of `cases`.

    If an instance with several cases exceeds a limit, they are split into chunks and run again, so
    only a case that ran alone gets a limit error. With `reuse_instance`, a single case may run in
    the instance that `program` last used.
    """
    reuse_instance = reuse_instance and len(cases) == 1

    async def run_chunk(chunk: Sequence[Sequence[Any]]) -> list[Any]:
        is_single_case = len(chunk) == 1
        chunk_timeout = timeout if is_single_case else min(timeout, SHARED_INSTANCE_TIMEOUT_SECONDS)
        try:
            values, _ = await sandbox.run_cases(
                program, names, chunk, chunk_timeout, now, table, reuse_instance
            )
            return values
        except InstanceAbortedError as error:
            if is_single_case:
                return [error.failure]
        return await run_in_chunks(chunk, math.ceil(len(chunk) / RETRY_CHUNK_COUNT))

    async def run_in_chunks(pending: Sequence[Sequence[Any]], chunk_size: int) -> list[Any]:
        values_by_start: dict[int, list[Any]] = {}
        starts = iter(range(0, len(pending), chunk_size))

        async def run_worker() -> None:
            for start in starts:
                values_by_start[start] = await run_chunk(pending[start : start + chunk_size])

        await gather_or_cancel(*(run_worker() for _ in range(MAX_CONCURRENT_CHUNKS)))
        return list(chain.from_iterable(values_by_start[key] for key in sorted(values_by_start)))

    if len(cases) == 1 or (not table and may_share_instance(program)):
        return await run_chunk(cases)
    return await run_in_chunks(cases, 1)
