"""Answer questions with bounded concurrency, and journal each result as it completes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from titan_solver._support.digest import compute_digest
from titan_solver._support.loop import gather_or_cancel
from titan_solver.batch.journal import Journal
from titan_solver.batch.migrations import Format1Index
from titan_solver.batch.replies import ReplyCachingModel, compute_total_usage
from titan_solver.engine.engine import CallOptions, Engine, MethodResult
from titan_solver.errors import BudgetSpentError, OutageError, UsageError
from titan_solver.question.task import Task
from titan_solver.result import Result, Usage, make_failed_result
from titan_solver.reuse.lookup import CacheLookup
from titan_solver.settings import check_question
lazy from titan_solver.batch.cluster import Cluster

MAX_CONSECUTIVE_OUTAGES = 5


@dataclass(frozen=True)
class Job:
    """One question of a run.

    `key` identifies its result in the journal. `row_key` identifies its reply cache, which all
    methods run on one row share. `lookup` is the store lookup that has already missed, if any.
    """

    key: str
    row_key: str
    task: Task
    engine: Engine
    lookup: CacheLookup | None = None


@dataclass(frozen=True)
class Progress:
    """The progress of a run: `done` of `total` answers, and the usage `spent` so far.

    `calls` is the minimum and maximum number of remaining model calls, or None if unknown.
    """

    model: str
    done: int
    total: int
    calls: tuple[int, int] | None
    spent: Usage


class Runner:
    """Runs jobs against a journal. `total_usage` includes earlier runs on the same journal."""

    def __init__(
        self, journal: Journal, concurrency: int, max_cost: float | None, cluster: Cluster | None
    ) -> None:
        self.total_usage = compute_total_usage(journal)
        self.had_outage = False
        self.cluster = cluster
        self._journal = journal
        self._concurrency = concurrency
        self._max_cost = max_cost
        self._consecutive_outages = 0
        self._format_1_index = Format1Index(journal)
        self._caching_models: WeakValueDictionary[str, ReplyCachingModel] = WeakValueDictionary()

    def load_result(self, key: str) -> Result[Any] | None:
        """Return the journaled result for `key`, or None if it is missing or was an outage."""
        record = self._journal.get("results", key)
        if not record or record.pop("outage"):
            return None
        return Result.from_dict(record)

    def load_format_1_result(self, job: Job, model_name: str) -> Result[Any] | None:
        """Return the result of `job` from a batch that began with a format 1 journal, or None."""
        key = self._format_1_index.find_result_key(job.task, job.engine, model_name)
        return self.load_result(key) if key else None

    async def run_jobs(
        self, jobs: Iterable[Job], on_done: Callable[[Job, Result[Any]], None]
    ) -> None:
        """Run `jobs` concurrently, and call `on_done` after journaling each result.

        Raise `BudgetSpentError` at the cost limit, and `ProviderError` if the model is unusable.
        """
        queue = iter(jobs)
        budget_error: BudgetSpentError | None = None

        async def consume_queue() -> None:
            nonlocal budget_error
            for job in queue:
                try:
                    result, outage = await self._solve_job(job)
                except BudgetSpentError as error:
                    budget_error = error
                    return  # Let the other in-flight calls finish, because they are billed anyway.
                if outage:
                    self._consecutive_outages += 1
                    self.had_outage = True
                else:
                    self._consecutive_outages = 0
                record = {**result.as_dict(), "outage": bool(outage)}
                self._journal.put("results", [(job.key, record)])
                on_done(job, result)
                if outage and self._consecutive_outages >= MAX_CONSECUTIVE_OUTAGES:
                    raise outage

        await gather_or_cancel(*(consume_queue() for _ in range(self._concurrency)))
        if budget_error:
            raise budget_error

    async def get_caching_model(self, engine: Engine, row_key: str) -> ReplyCachingModel:
        """Return the model of `engine`, with the budget check and the reply cache of `row_key`."""
        key_prefix = _compute_reply_key_prefix(row_key)
        model = await engine.get_model()
        caching_model = self._caching_models.get(key_prefix)
        if caching_model is None:
            caching_model = ReplyCachingModel(
                model,
                self._load_replies(key_prefix),
                before_call=partial(self._check_budget, model.name),
                save_reply=partial(self._save_reply, key_prefix),
            )
            self._caching_models[key_prefix] = caching_model
        return caching_model

    async def _solve_job(self, job: Job) -> tuple[Result[Any], OutageError | None]:
        """Return the result of `job`, and the outage that made it fail, if any."""
        engine = job.engine
        model_name = (await engine.get_model()).name
        try:
            check_question(job.task.question)
        except UsageError as error:
            return make_failed_result(str(error), model_name, engine.method.name), None
        call_options = CallOptions(method_runner=partial(self._run_method, job))
        try:
            if job.lookup:
                return await engine.solve_and_store(job.task, call_options, job.lookup), None
            return await engine.answer_with_script(job.task, call_options), None
        except OutageError as error:
            return make_failed_result(str(error), model_name, engine.method.name), error

    async def _run_method(self, job: Job, task: Task, required_margin: float) -> MethodResult:
        engine = job.engine
        if self.cluster:
            key_prefix = _compute_reply_key_prefix(job.row_key)
            self._check_budget((await engine.get_model()).name)
            method_result = await self.cluster.run_method(
                engine,
                task,
                required_margin,
                cached_replies=self._load_replies(key_prefix),
                save_reply=partial(self._save_reply, key_prefix),
            )
        else:
            model = await self.get_caching_model(engine, job.row_key)
            method_result = await engine.run_method(task, required_margin, CallOptions(model=model))
        # Report the calls' recorded duration, because wall time would omit the cached replies.
        result = replace(method_result.result, usage=method_result.model_usage)
        return replace(method_result, result=result)

    def _load_replies(self, key_prefix: str) -> dict[str, Any]:
        return self._format_1_index.replies | self._journal.get_by_prefix("replies", key_prefix)

    def _save_reply(self, key_prefix: str, request_key: str, reply: Any) -> None:
        self._journal.put("replies", [(key_prefix + request_key, reply)])
        self.total_usage += Usage.from_dict(reply["usage"])

    def _check_budget(self, model_name: str) -> None:
        if self._max_cost is None:
            return
        cost = self.total_usage.cost
        if cost is None:
            raise UsageError(
                f"The price of {model_name} is unknown, so the cost limit cannot be enforced",
                hint="give --price and a new output, or drop --max-cost",
                parameter="max_cost",
            )
        if cost >= self._max_cost:
            raise BudgetSpentError(
                f"The run has cost ${cost:.4f}, which reaches the limit of ${self._max_cost:g}",
                hint="run the command again with a higher --max-cost to continue",
                parameter="max_cost",
            )


def _compute_reply_key_prefix(row_key: str) -> str:
    """Return the prefix of a row's reply keys. It is part of the journal format."""
    return compute_digest(row_key) + " "
