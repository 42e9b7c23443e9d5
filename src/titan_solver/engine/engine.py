"""Answer a question from a recipe or a stored script, or else run a method and store scripts."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from titan_solver._support.loop import gather_or_cancel
from titan_solver._support.spans import start_span
from titan_solver.engine.corrections import (
    is_correction,
    retire_corrected_script,
)
from titan_solver.engine.single_flight import SingleFlight
from titan_solver.engine.trace_replay import build_cache_hit_trace
from titan_solver.engine.user_decisions import PendingQuestion, UserDecisions, list_edit_ids
from titan_solver.errors import UsageError
from titan_solver.events import Listener
from titan_solver.execution.executor import BatchRunner, Executor
from titan_solver.methods.choices import confirm_choice
from titan_solver.methods.inquiry import SAMPLING_TEMPERATURE, Inquiry, try_method
from titan_solver.methods.profiles import select_profile
from titan_solver.methods.prompting import Prompts
from titan_solver.methods.registry import find_method
from titan_solver.methods.trace import Trace
from titan_solver.methods.voting import Choice, VoteResult, tally_votes
from titan_solver.models import LazyModel
from titan_solver.protocol import Model
from titan_solver.question.pattern import QuestionPattern
from titan_solver.question.task import Example, Task
from titan_solver.result import Attempt, Result, Usage
from titan_solver.reuse.agreement_stats import AgreementStats
from titan_solver.reuse.generalize import build_case, generalize_attempts
from titan_solver.reuse.keys import PatternKeys, compute_pattern_keys
from titan_solver.reuse.lookup import CacheHit, CacheLookup
from titan_solver.reuse.records import Values
from titan_solver.reuse.store import Store
from titan_solver.sandbox.batcher import CaseBatcher
from titan_solver.sandbox.host import open_sandbox
from titan_solver.settings import Settings
from titan_solver.validation.registry import validate_rule_ids
from titan_solver.values.same_data import have_same_data
lazy from titan_solver.engine.recipe_solver import RecipeSolver
lazy from titan_solver.recipes.repository import Recipes
lazy from titan_solver.tables.payload import compute_content_digest

# A question stops waiting for others of its pattern once this many have failed to answer it.
MAX_SINGLE_FLIGHT_WAITS = 2


@dataclass(frozen=True)
class MethodResult:
    """The outcome of running a method on one question.

    `model_usage.seconds` is time spent in the model, whereas `result.usage.seconds` is wall time.
    """

    result: Result[Any]
    attempts: list[Attempt]
    model_usage: Usage
    vote: VoteResult | None = None


@dataclass(frozen=True)
class CallOptions:
    """Options for one call to the engine.

    `model` wraps the engine's model, for example to cache replies. `method_runner` replaces
    `Engine.run_method`, for example to run it on a cluster. `prior_steps` start the trace.
    `accept_number` takes that candidate, counted from 1, if the result is unsure. `choice` replaces
    the method by a candidate that the user has accepted.
    """

    listener: Listener | None = None
    trace_path: Path | None = None
    model: Model | None = None
    method_runner: Callable[[Task, float], Awaitable[MethodResult]] | None = None
    prior_steps: Sequence[dict[str, Any]] = ()
    accept_number: int | None = None
    choice: Choice | None = None


DEFAULT_CALL_OPTIONS = CallOptions()


class Engine:
    """Answers questions with one method and one model. Engines may share a store and a model."""

    def __init__(
        self,
        settings: Settings,
        store: Store | None = None,
        model: LazyModel | None = None,
        recipe_solver: RecipeSolver | None = None,
    ) -> None:
        self.settings = settings
        self.method = find_method(settings.method)
        self.is_reuse_enabled = settings.reuse and self.method.cross_checks
        select_profile("", settings)  # Report an unknown profile name at startup.
        validate_rule_ids(settings.disabled_rule_ids)
        self.prompts = Prompts(settings.prompts)
        self.store = store or Store()
        self.decisions = UserDecisions(self.store)
        self._model = model or LazyModel(settings)
        self._batcher: CaseBatcher | None = None
        self._stats_store = self.store if self.is_reuse_enabled else Store(":memory:")
        self._single_flight = SingleFlight()
        if settings.recipes and not recipe_solver:
            recipe_solver = RecipeSolver(settings, self.prompts)
        self.recipe_solver = recipe_solver
        self.recipes: Recipes | None = recipe_solver.matcher.recipes if recipe_solver else None

    async def answer(self, task: Task, options: CallOptions = DEFAULT_CALL_OPTIONS) -> Result[Any]:
        """Answer `task` from a recipe if one matches, and otherwise with scripts."""
        with start_span("titan.solve") as set_attributes:
            result = await self._answer_with_recipe_or_script(task, options)
            set_attributes(
                {
                    "titan.status": result.status,
                    "titan.script_id": result.script_id,
                    "titan.reused": result.reused,
                    "titan.model_calls": result.usage.calls,
                }
            )
            return result

    async def _answer_with_recipe_or_script(self, task: Task, options: CallOptions) -> Result[Any]:
        if not self.recipe_solver:
            return await self._answer_with_decisions(task, options)
        trace = self.recipe_solver.create_trace(task)
        listener = self._get_listener(options)
        await self.get_pool()
        if result := await self.recipe_solver.answer(task, self.get_model, trace, listener):
            if options.trace_path:
                trace.save(options.trace_path, result)
            return result
        result = await self._answer_with_decisions(task, replace(options, prior_steps=trace.steps))
        return replace(result, usage=result.usage + trace.usage)

    async def _answer_with_decisions(self, task: Task, options: CallOptions) -> Result[Any]:
        """Answer `task` with scripts, under the user's stored decisions."""
        self.check_unlocked()
        if options.accept_number is not None:
            return await self._accept_by_number(task, options)
        if not self.method.cross_checks:
            return await self.answer_with_script(task, options)
        task = await self.decisions.apply_to_tables(task)
        result = await self.answer_with_script(self.decisions.apply_to_question(task), options)
        if task.previous_turn and self.is_reuse_enabled and is_correction(task, result):
            question, last_turn_start = task.previous_turn
            previous_task = replace(task, question=question, last_turn_start=last_turn_start)
            corrected_task = self.decisions.apply_to_question(previous_task)
            lookup = await self.create_lookup(corrected_task, [corrected_task.values])
            await retire_corrected_script(lookup, previous_task, task, result)
        return result

    async def _accept_by_number(self, task: Task, options: CallOptions) -> Result[Any]:
        """Accept a candidate of the last `unsure` result for `task`. Without one, ask first."""
        number = options.accept_number
        if not self.method.cross_checks:
            raise UsageError(
                "--accept applies only to the method auto", hint="drop it", parameter="accept"
            )
        if type(number) is not int or number < 1:
            raise UsageError(f"--accept is {number!r}", hint="give 1 or more", parameter="accept")
        usage = Usage()
        pending = await self.decisions.load_pending(task, (await self.get_model()).identity)
        if not pending:
            result = await self._answer_with_decisions(task, replace(options, accept_number=None))
            if not result.pending:
                return result
            pending = result.pending
            usage = result.usage
        if number > len(pending.choices):
            raise UsageError(
                f"--accept is {number}",
                hint=f"give 1 to {len(pending.choices)}",
                parameter="accept",
            )
        result = await self.accept(pending, number - 1, options)
        return replace(result, usage=result.usage + usage)

    async def accept(
        self, pending: PendingQuestion, index: int, options: CallOptions = DEFAULT_CALL_OPTIONS
    ) -> Result[Any]:
        """Answer with the choice at `index`, and store it. This calls no model."""
        choice = pending.choices[index]
        model_identity = (await self.get_model()).identity
        self.decisions.delete_chosen_script(pending.task, model_identity)
        result = await self.solve_and_store(pending.task, replace(options, choice=choice))
        if result.script_id and not choice.decisions:
            self.decisions.add_chosen_script(pending.task, model_identity, choice, result)
        return result

    async def answer_with_script(
        self, task: Task, options: CallOptions = DEFAULT_CALL_OPTIONS
    ) -> Result[Any]:
        """Answer `task` from a stored script if one applies, and otherwise call the model.

        Concurrent questions with the same pattern wait for the first one's scripts.
        """
        self.check_unlocked()
        if not self.is_reuse_enabled:
            return await self.solve_and_store(task, options)
        start_time = time.perf_counter()
        lookup = await self.create_lookup(task, [task.values])
        pattern_key = lookup.keys.normalized
        for wait_count in range(MAX_SINGLE_FLIGHT_WAITS + 1):
            # Read this before the lookup, so that a script stored during the lookup is not missed.
            in_flight_call = self._single_flight.get(pattern_key)
            await lookup.run()
            hit = lookup.results[0] or await self._lookup_by_content_digest(lookup)
            if isinstance(hit, CacheHit):
                result = hit.to_result(time.perf_counter() - start_time)
                if options.trace_path:
                    trace = await self._create_trace(lookup.executor, options)
                    build_cache_hit_trace(trace, hit, result).save(options.trace_path, result)
                return result
            in_flight_call = in_flight_call or self._single_flight.get(pattern_key)
            if not in_flight_call or wait_count == MAX_SINGLE_FLIGHT_WAITS:
                break
            if not await in_flight_call.wait(self._get_listener(options)):
                break
        with self._single_flight.track_call(pattern_key):
            return await self.solve_and_store(task, options, lookup)

    def check_unlocked(self) -> None:
        """Raise `UsageError` if the `locked` setting forbids running unreviewed scripts."""
        if self.settings.locked:
            raise UsageError(
                "The solver is locked, so it runs only recipes",
                hint="use a recipe, or drop --locked",
                client_hint="use a recipe",
            )

    async def create_lookup(
        self, task: Task, rows: Sequence[Values], batch_runner: BatchRunner | None = None
    ) -> CacheLookup:
        """Create a store lookup for `rows` of values in the pattern of `task`. It is not run."""
        model = await self.get_model()
        executor = await self.create_executor(task, batch_runner)
        selection = select_profile(model.name, self.settings).select_rules(self.settings)
        return CacheLookup(
            self.store, self._compute_keys(task.pattern, model), rows, executor, selection
        )

    def _compute_keys(self, pattern: QuestionPattern, model: LazyModel) -> PatternKeys:
        """A script that was confirmed without some rules must not answer where they are on."""
        return compute_pattern_keys(
            pattern, " ".join([model.identity, *sorted(self.settings.disabled_rule_ids)])
        )

    async def solve_and_store(
        self, task: Task, options: CallOptions, lookup: CacheLookup | None = None
    ) -> Result[Any]:
        """Run the method on `task`, and store its scripts if they confirm an answer.

        `lookup` is the store lookup that failed to answer this question, if there was one.
        """
        model = await self.get_model()
        if lookup:
            task = lookup.with_earlier_cases(task)
        uses_stats = (
            self.method.cross_checks
            and not options.choice
            and not select_profile(model.name, self.settings).required_margin
        )
        stats = AgreementStats()
        if uses_stats:
            stats = self._stats_store.get_agreement_stats(model.identity)
        if options.method_runner:
            method_result = await options.method_runner(task, stats.required_margin)
        else:
            method_result = await self.run_method(task, stats.required_margin, options)

        keys = self._compute_keys(task.pattern, model)
        if uses_stats:
            self._record_agreement(task, method_result.attempts, model, keys)
        result = method_result.result
        if vote := method_result.vote:
            task = vote.task
            if vote.decisions:
                self.store.add_decisions(vote.decisions)
            if result.status == "unsure" and vote.choices:
                result = replace(result, pending=PendingQuestion(task, vote.choices))
                if self.is_reuse_enabled and not task.field_literals:
                    self.decisions.save_pending(result.pending, model.identity)
        if result.status == "unsure" and not result.needs:
            return replace(result, error=f"{result.error}{stats.margin_notice}")
        if self.is_reuse_enabled and result.status == "confirmed":
            with suppress(RecursionError):  # The answer is valid even if its script is not stored.
                script_id = await self._store_script(task, method_result, keys, lookup)
                result = replace(result, script_id=script_id)
        return result

    async def run_method(
        self, task: Task, required_margin: float, options: CallOptions
    ) -> MethodResult:
        """Run the method and let its attempts vote. This neither reads nor writes the store."""
        self.check_unlocked()
        model = await self.get_model()
        executor = await self.create_executor(task)
        method = self.method.run
        if choice := options.choice:
            selection = select_profile(model.name, self.settings).select_rules(self.settings)
            method = partial(confirm_choice, choice, selection)
        else:
            await model.open()
        trace = await self._create_trace(executor, options)
        inquiry = Inquiry(
            executor=executor,
            settings=self.settings,
            required_margin=required_margin,
            _trace=trace,
            _model=options.model or model,
            _prompts=self.prompts,
            _listener=self._get_listener(options),
        )
        sample_count = 1 if self.method.cross_checks else self.settings.samples
        temperature = SAMPLING_TEMPERATURE if sample_count > 1 else 0.0
        start_time = time.perf_counter()
        result = vote = None
        try:
            samples = (
                try_method(method, inquiry.with_sample(sample_index, temperature))
                for sample_index in range(sample_count)
            )
            for outcome in await gather_or_cancel(*samples):
                if isinstance(outcome, VoteResult):
                    trace.attempts += outcome.attempts
                    trace.lead = outcome.required_margin
                    trace.needs = outcome.needs
                    trace.decisions = list(outcome.task.decisions)
                    vote = outcome
                else:
                    trace.attempts.append(outcome)
            usage = replace(trace.usage, seconds=time.perf_counter() - start_time)
            result = trace.decide_result(trace.attempts, task.output_format, usage)
            if vote:
                result = vote.complete_result(result)
            if task.data and not (vote and vote.evidence):
                result = replace(result, evidence=[*task.data.collect_evidence(), *result.evidence])
        finally:
            if options.trace_path:
                trace.save(options.trace_path, result)
        return MethodResult(result, trace.attempts, trace.usage, vote)

    async def get_model(self) -> LazyModel:
        """Return the model with its identity resolved, which may download it."""
        if not self._model.identity:  # On first use, the sandbox is built during the download.
            await gather_or_cancel(self._model.resolve_identity(), self.get_pool())
        return self._model

    async def get_model_name(self, is_model_required: bool) -> str:
        """Return the model's name.

        An engine with recipes may never need the model, so it does not download the model to
        resolve the name unless `is_model_required`.
        """
        if self.recipe_solver and not is_model_required:
            return self._model.name or self.recipe_solver.NO_MODEL
        return (await self.get_model()).name

    async def create_executor(
        self, task: Task, batch_runner: BatchRunner | None = None
    ) -> Executor:
        """Create an executor for unreviewed scripts. Recipes have their own runner."""
        self.check_unlocked()
        batcher = await self.get_pool()
        return Executor(task, batcher.sandbox, self.settings.timeout, batch_runner or batcher.run)

    async def get_pool(self) -> CaseBatcher:
        """Return the sandbox's case batcher. The first call on a machine builds the sandbox."""
        if self._batcher is None:
            sandbox = await asyncio.to_thread(open_sandbox, self.settings.on_event)
            # A concurrent call may have set it during the await.
            self._batcher = self._batcher or CaseBatcher(sandbox, self.settings.timeout)
        return self._batcher

    def with_settings(self, settings: Settings, store: Store | None = None) -> Engine:
        """Return an engine with `settings` that shares the model, recipes and default `store`."""
        return Engine(settings, store or self.store, self._model, self.recipe_solver)

    async def aclose(self) -> None:
        await self._model.aclose()
        self.store.close()
        if self.recipe_solver:
            self.recipe_solver.matcher.cache.close()

    def _get_listener(self, options: CallOptions) -> Listener:
        return options.listener or self.settings.on_event

    async def _lookup_by_content_digest(self, failed_lookup: CacheLookup) -> CacheHit | None:
        """Retry a lookup under store format 1's key, which has a single table's content digest."""
        task = failed_lookup.executor.task
        if not task.data or len(task.data) > 1 or not self.store.has_content_keyed_scripts():
            return None
        digest = await asyncio.to_thread(compute_content_digest, *task.data.values())
        model = await self.get_model()
        keys = self._compute_keys(task.pattern._replace(table=digest), model)
        lookup = CacheLookup(
            self.store,
            keys,
            failed_lookup.rows,
            failed_lookup.executor,
            failed_lookup.rule_selection,
        )
        await lookup.run()
        hit = lookup.results[0]
        return hit if isinstance(hit, CacheHit) else None

    async def _create_trace(self, executor: Executor, options: CallOptions) -> Trace:
        task = executor.task
        model = await self.get_model()
        return Trace(
            question=task.question,
            type=task.type,
            model=model.name,
            method=self.method.name,
            samples=self.settings.samples,
            timeout=self.settings.timeout,
            data=list(task.data.sources) if task.data else None,
            decisions=list(task.decisions),
            now=executor.now,
            steps=list(options.prior_steps),
        )

    def _record_agreement(
        self, task: Task, attempts: list[Attempt], model: LazyModel, keys: PatternKeys
    ) -> None:
        """Record whether the first two `attempts` agree, if both have a value."""
        groups = tally_votes(attempts[:2], task.output_format)
        if sum(map(len, groups)) == 2:
            agreed = len(groups) == 1 or have_same_data(
                attempts[0].value, attempts[1].value, task.output_format
            )
            self._stats_store.record_comparison(model.identity, model.name, keys.normalized, agreed)

    async def _store_script(
        self, task: Task, method_result: MethodResult, keys: PatternKeys, lookup: CacheLookup | None
    ) -> str:
        """Store the agreeing scripts, with `task` and its examples as cases, and return the id."""
        executor = await self.create_executor(task)
        result = method_result.result
        agreeing_attempts = tally_votes(method_result.attempts, task.output_format)[0]
        if lookup and lookup.rejected_script_ids:
            self.store.delete_cases(lookup.rejected_script_ids)
        earlier_cases = self.store.list_cases(keys)[0] if task.field_literals else []
        script = await generalize_attempts(
            agreeing_attempts, executor, result.model, keys, earlier_cases
        )
        resolutions = method_result.vote.resolutions if method_result.vote else []
        script = replace(
            script,
            steps=result.steps,
            evidence=result.evidence,
            query=result.query,
            resolutions=resolutions,
            edit_ids=await list_edit_ids(agreeing_attempts[0], executor),
        )
        cases = [
            build_case(script, example.values, example.answer, executor)
            for example in (Example(task.values, result.answer), *task.examples)
            if script.matches_values(example.values)
        ]
        self.store.add_script(script, cases)
        return script.id
