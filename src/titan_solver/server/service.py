"""The state that all routes share."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from titan_solver._support.loop import run_on_background_loop
from titan_solver.events import StderrListener
from titan_solver.recipes.repository import Recipes
from titan_solver.result import Result
from titan_solver.server.client_messages import redact_directory, to_client_result
from titan_solver.server.delays import DelayBroadcaster
from titan_solver.server.metrics import Metrics
from titan_solver.server.request_log import log_question, log_result
from titan_solver.server.responses import Emit, RequestError
from titan_solver.server.result_views import ResultViews
from titan_solver.server.uploads import UploadStore
from titan_solver.settings import Options, is_embedded
from titan_solver.solver import Solver
from titan_solver.tables.table import Tables

DEFAULT_MODEL_ALIAS = "titan"


class Service:
    """A server's solvers (one per allowed model), uploads, cached answers and metrics."""

    def __init__(self, options: Options, other_models: Sequence[str] = ()) -> None:
        self._delay_broadcasters: dict[Solver, DelayBroadcaster] = {}
        self.default_solver = self._create_solver(options)
        self.solvers = {DEFAULT_MODEL_ALIAS: self.default_solver}
        for model in other_models:
            self.solvers[model] = self._create_solver(options | Options(model=model))
        self.metrics = Metrics()
        self.uploads = UploadStore()
        self.result_views = ResultViews()

    @property
    def recipes(self) -> Recipes | None:
        return self.default_solver.recipes

    async def open(self) -> None:
        """Open the sandbox and models, so that errors and downloads precede the first request."""
        await run_on_background_loop(self.default_solver.engine.get_pool())
        if self.default_solver.settings.locked and self.default_solver.settings.model is None:
            return  # Clients might use only the recipe routes, which need no model.
        for solver in self.solvers.values():
            model = await run_on_background_loop(solver.engine.get_model())
            await run_on_background_loop(model.open())
            await run_on_background_loop(solver.engine.get_pool())
        default_model = await run_on_background_loop(self.default_solver.engine.get_model())
        self.solvers.setdefault(default_model.name, self.default_solver)

    async def close(self) -> None:
        for solver in self.solvers.values():
            await solver.aclose()
        self.uploads.close()

    def get_solver(self, model: str | None) -> Solver:
        if (model or DEFAULT_MODEL_ALIAS) not in self.solvers:
            raise RequestError(404, "This model is not allowed here; see /v1/models.", "model")
        return self.solvers[model or DEFAULT_MODEL_ALIAS]

    def subscribe_to_delays(self, model: str | None, emit: Emit) -> AbstractContextManager[None]:
        return self._delay_broadcasters[self.get_solver(model)].subscribe(emit)

    async def load_tables(self, upload_ids: Sequence[str] | Mapping[str, str]) -> Tables | None:
        sources = self.uploads.get_sources(upload_ids)
        return await asyncio.to_thread(self.default_solver.load, sources) if sources else None

    async def solve(self, model: str | None, question: str, **context: Any) -> Result[Any]:
        log_question(question)
        return await self.record_result(self.get_solver(model).asolve(question, **context))

    async def record_result(self, pending_result: Awaitable[Result[Any]]) -> Result[Any]:
        """Await `pending_result`, record it in metrics and the log, and convert it for a client."""
        result = await pending_result
        self.metrics.record_result(result)
        log_result(result)
        return to_client_result(result)

    def _create_solver(self, options: Options) -> Solver:
        broadcaster = DelayBroadcaster(options.get("on_event") or StderrListener())
        solver = Solver(**(options | Options(on_event=broadcaster)))
        self._delay_broadcasters[solver] = broadcaster
        settings = solver.settings
        if solver.recipes is not None:
            redact_directory(solver.recipes.directory)
        if isinstance(settings.model, str) and is_embedded(settings.model):
            redact_directory(Path(settings.model).expanduser().absolute().parent)
        return solver
