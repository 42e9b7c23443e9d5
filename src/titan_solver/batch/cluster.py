"""Run model calls and scripts on Dask workers. The journal and script store stay on the client."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

lazy from distributed import Client, KilledWorker

from titan_solver._support.extras import require_extra
from titan_solver._support.loop import run_on_background_loop
from titan_solver.batch.replies import ReplyCachingModel
from titan_solver.engine.engine import CallOptions, Engine, MethodResult
from titan_solver.errors import ProviderError, TitanError, UsageError
from titan_solver.events import StderrListener
from titan_solver.execution.executor import Cases
from titan_solver.question.task import Task
from titan_solver.sandbox.host import open_sandbox
from titan_solver.sandbox.multi_case import run_isolated_cases
from titan_solver.settings import Options, Settings

CONNECT_TIMEOUT_SECONDS = 15
_worker_engines: dict[str, Engine] = {}  # Keeps a worker's models open between rows.


class Cluster:
    """Wraps a Dask client. Dask retries a dead worker's tasks, and delivers each result once."""

    def __init__(self, client: Any) -> None:
        self._client = client

    async def run_method(
        self,
        engine: Engine,
        task: Task,
        required_margin: float,
        cached_replies: dict[str, Any],
        save_reply: Callable[[str, Any], None],
    ) -> MethodResult:
        """Run the method of `engine` on a worker, which reuses `cached_replies`.

        `save_reply` receives the key and record of each new reply, even if the method fails.
        """
        model = await engine.get_model()
        settings = engine.settings
        # The API key is never sent: a worker reads it from its environment.
        client_only_settings: dict[str, Any] = dict.fromkeys(["api_key", "prompts", "recipes"])
        worker_settings = replace(
            settings,
            model=model.name if isinstance(settings.model, str | None) else settings.model,
            on_event=StderrListener(),
            **client_only_settings,
        )
        outcome, new_replies = await self._submit(
            _run_method_on_worker,
            settings=worker_settings,
            prompts=engine.prompts.templates,
            model_identity=model.identity,
            task=task,
            required_margin=required_margin,
            cached_replies=cached_replies,
        )
        for key, reply in new_replies.items():
            save_reply(key, reply)
        if isinstance(outcome, TitanError):
            raise outcome
        assert isinstance(outcome, MethodResult)
        return outcome

    async def run_many(
        self, timeout: float, program: str, names: Sequence[str], cases: Cases, table: str
    ) -> list[Any]:
        """Run `program` once for each of `cases` in a worker's sandbox, and return the values."""
        values: list[Any] = await self._submit(
            _run_cases_on_worker,
            program=program,
            names=names,
            cases=cases,
            timeout=timeout,
            table=table,
        )
        return values

    async def _submit(self, function: Callable[..., Any], **arguments: Any) -> Any:
        future = self._client.submit(_invoke_call, _OpaqueCall(function, arguments), pure=False)
        loop = asyncio.get_running_loop()
        finished = asyncio.Event()
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(finished.set))
        try:
            await finished.wait()
            return await asyncio.to_thread(future.result)
        except (CancelledError, KilledWorker, OSError) as error:
            raise ProviderError(
                f"The cluster failed ({type(error).__name__})",
                hint="check it and run the command again",
            ) from None
        finally:
            future.release()


@contextmanager
def open_cluster(address: str | None, settings: Settings) -> Iterator[Cluster | None]:
    """Connect to the Dask scheduler at `address`. Yield None if there is no `address`."""
    if not address:
        yield None
        return
    require_extra("cluster")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError, TypeError, ValueError:
        raise UsageError(
            f"Cannot connect to a Dask scheduler at {address}",
            hint="check --cluster",
            parameter="cluster",
        ) from None
    with client:
        yield Cluster(client)


class _OpaqueCall:
    """Hides `arguments` from Dask, which searches containers and dataclasses for nested tasks."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.function = function
        self.arguments = arguments


async def _invoke_call(call: _OpaqueCall) -> Any:
    return await run_on_background_loop(call.function(**call.arguments))


async def _run_method_on_worker(
    settings: Settings,
    prompts: dict[str, str],
    model_identity: str,
    task: Task,
    required_margin: float,
    cached_replies: dict[str, Any],
) -> tuple[MethodResult | TitanError, dict[str, Any]]:
    """Return the method's result or error, and the new replies.

    An error is returned rather than raised, so that the replies before it reach the journal.
    """
    engine_key = f"{settings!r} {model_identity} {hash(tuple(prompts.items()))}"
    new_replies: dict[str, Any] = {}
    try:
        if engine_key not in _worker_engines:
            resolved_settings = Settings.resolve(Options(**vars(settings)))  # type: ignore[typeddict-item]
            _worker_engines[engine_key] = Engine(resolved_settings)
            _worker_engines[engine_key].prompts.templates = prompts
        engine = _worker_engines[engine_key]
        model = await engine.get_model()
        if model.identity != model_identity:
            raise UsageError(
                f"The model {model.name} resolves to a different file or server on a worker",
                hint="configure the same model on every machine",
                parameter="model",
            )
        caching_model = ReplyCachingModel(model, cached_replies, save_reply=new_replies.__setitem__)
        result = await engine.run_method(task, required_margin, CallOptions(model=caching_model))
    except TitanError as error:
        return error, new_replies
    return result, new_replies


async def _run_cases_on_worker(
    program: str, names: Sequence[str], cases: Cases, timeout: float, table: str
) -> list[Any]:
    sandbox = await asyncio.to_thread(open_sandbox)
    return await run_isolated_cases(sandbox, program, names, cases, timeout, table)
