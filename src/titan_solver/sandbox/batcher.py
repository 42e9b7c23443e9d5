"""Group concurrent single-case runs of one program, such as a batch's rows, into one instance."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from titan_solver.sandbox.isolation import may_share_instance
from titan_solver.sandbox.multi_case import run_isolated_cases
lazy from titan_solver.sandbox.host import Sandbox

MAX_WAIT_SECONDS = 0.02  # So that a non-terminating case does not block later batches.


@dataclass
class _Batch:
    """Cases that run together. It accepts more cases until it has started."""

    task: asyncio.Task[list[Any]] = field(init=False)
    cases: list[Sequence[Any]] = field(default_factory=list)
    has_started: bool = False


class CaseBatcher:
    """Runs the cases of stored programs, and groups single cases into batches.

    A case never waits for a batch to fill: a batch holds only the cases that arrive while the
    previous batch is running.
    """

    def __init__(self, sandbox: Sandbox, timeout: float) -> None:
        self.sandbox = sandbox
        self._timeout = timeout
        self._latest_batches: dict[tuple[str, ...], _Batch] = {}

    async def run(
        self,
        program: str,
        names: Sequence[str],
        cases: Sequence[Sequence[Any]],
        table: str,
    ) -> list[Any]:
        """Return a value or a `CaseError` for each of `cases`. See `Sandbox.run_cases`."""
        if table or len(cases) != 1 or not may_share_instance(program):
            return await run_isolated_cases(
                self.sandbox, program, names, cases, self._timeout, table
            )
        key = program, *names

        async def run_batch(
            batch: _Batch, previous_task: asyncio.Task[list[Any]] | None
        ) -> list[Any]:
            try:
                if previous_task:
                    await asyncio.wait([previous_task], timeout=MAX_WAIT_SECONDS)
                batch.has_started = True
                return await run_isolated_cases(
                    self.sandbox, program, names, batch.cases, self._timeout, reuse_instance=True
                )
            finally:
                if self._latest_batches.get(key) is batch:
                    del self._latest_batches[key]

        batch = self._latest_batches.get(key)
        if batch is None or batch.has_started:
            previous_task = batch.task if batch else None
            batch = self._latest_batches[key] = _Batch()
            batch.task = asyncio.ensure_future(run_batch(batch, previous_task))
        case_index = len(batch.cases)
        batch.cases += cases
        values = await asyncio.shield(batch.task)
        return [values[case_index]]
