"""Answer a block of rows with few model calls.

For each question pattern, a representative row goes to the model, and the others reuse its script.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from titan_solver._support.digest import compute_digest
from titan_solver._support.loop import gather_or_cancel
from titan_solver.batch.disagreements import Disagreement
from titan_solver.batch.questions import RowGroup
from titan_solver.batch.retry_state import CROSS_ROW_MESSAGE, RetryState, is_cross_row_question
from titan_solver.batch.runner import Job, Runner
from titan_solver.engine.engine import Engine
from titan_solver.events import Event
from titan_solver.result import Result, Usage, make_failed_result, make_unsure_result
from titan_solver.reuse.input_features import count_input_features
from titan_solver.reuse.lookup import CacheHit, CacheLookup
from titan_solver.reuse.records import compute_values_key
from titan_solver.sandbox.wire import CaseError
lazy from titan_solver.batch.recipe_rows import RecipeRowSolver

Answer = Result[Any] | CacheHit
REPRESENTATIVE_SEARCH_ROWS = 200
# Once this many rows of one pattern have gone to the model, its scripts count as not reusable.
LOW_REUSE_ROW_THRESHOLD = 21


@dataclass
class AnswerBlock:
    """A block of rows and their answers, which are None while pending.

    `row_offset` is the number of rows before the block. `lookups` is parallel to `groups`.
    """

    row_offset: int
    groups: list[RowGroup]
    answers: list[Any]
    lookups: list[CacheLookup] = field(default_factory=list)


class _JobRow(NamedTuple):
    """A row that waits for a job, by its index in the block and in its group."""

    row_index: int
    group_row_index: int


class BlockSolver:
    """Answers the blocks of one batch, and keeps the retry state of each question pattern.

    `on_job_done` is called after each question that goes to the model.
    """

    def __init__(self, engine: Engine, runner: Runner, on_job_done: Callable[[], None]) -> None:
        self._engine = engine
        self._runner = runner
        self._on_job_done = on_job_done
        self._model_name = ""
        self._settings_digest = ""
        self._retry_states: dict[str, RetryState] = {}
        self._recorded_job_keys: set[str] = set()  # A duplicate row must not count as a retry.
        self._recipe_row_solver = None
        if engine.recipe_solver:
            self._recipe_row_solver = RecipeRowSolver(engine, engine.recipe_solver, runner)

    async def start_block(
        self, row_offset: int, row_count: int, groups: list[RowGroup], errors: dict[int, str]
    ) -> AnswerBlock:
        """Answer the rows that recipes and stored scripts cover. Calls may run concurrently.

        `errors` maps the index of each invalid row to its error message.
        """
        engine = self._engine
        answers: list[Any] = [None] * row_count
        if self._recipe_row_solver:
            groups = [
                await self._recipe_row_solver.answer_group(group, answers) for group in groups
            ]
            groups = [group for group in groups if group.row_indexes]
        block = AnswerBlock(row_offset, groups, answers)
        self._model_name = await engine.get_model_name(is_model_required=bool(groups))
        for row_index, error in errors.items():
            answers[row_index] = make_failed_result(error, self._model_name, engine.method.name)
        if not groups:
            return block
        model = await engine.get_model()
        if not self._settings_digest:
            self._settings_digest = _compute_settings_digest(engine, model.identity)
        cluster = self._runner.cluster
        run_many = partial(cluster.run_many, engine.settings.timeout) if cluster else None
        for group in groups:
            lookup = await engine.create_lookup(group.build_task(0), group.values, run_many)
            block.lookups.append(lookup)
            if is_cross_row_question(lookup.executor.task):
                lookup.pending_indexes = []
                for row_index in group.row_indexes:
                    answers[row_index] = make_unsure_result(
                        CROSS_ROW_MESSAGE, model.name, engine.method.name
                    )
        await self._run_lookups(block)
        return block

    async def finish_block(self, block: AnswerBlock) -> list[Answer]:
        """Answer the remaining rows of `block` with the model, and return all its answers.

        Call it for one block at a time, so that each pattern's script is generated only once.
        """
        initial_count = 1 if self._engine.is_reuse_enabled else len(block.answers)
        representative_counts = [initial_count] * len(block.groups)
        await self._run_lookups(block)
        while any(lookup.pending_indexes for lookup in block.lookups):
            await self._solve_representatives(block, representative_counts)
            pending_counts = [len(lookup.pending_indexes) for lookup in block.lookups]
            await self._run_lookups(block)
            for index, lookup in enumerate(block.lookups):
                # If the new scripts answered no other row, the pattern may not be reusable.
                pending_count = pending_counts[index]
                if len(lookup.pending_indexes) == pending_count and self._can_scale_up(lookup):
                    doubled_count = 2 * representative_counts[index]
                    representative_counts[index] = min(doubled_count, pending_count + 1)
                else:
                    representative_counts[index] = 1
        for group, lookup in zip(block.groups, block.lookups, strict=True):
            for row_index, result in zip(group.row_indexes, lookup.results, strict=True):
                if type(result) is CacheHit and block.answers[row_index] is None:
                    block.answers[row_index] = result
        return block.answers

    async def _run_lookups(self, block: AnswerBlock) -> None:
        """Run the stored scripts on the pending rows of `block`, two groups at a time."""
        if not self._engine.is_reuse_enabled:
            return
        queue = iter(block.lookups)

        async def consume_queue() -> None:
            for lookup in queue:
                await lookup.run()

        await gather_or_cancel(consume_queue(), consume_queue())
        for group, lookup in zip(block.groups, block.lookups, strict=True):
            await self._apply_retry_state(block, group, lookup)

    async def _apply_retry_state(
        self, block: AnswerBlock, group: RowGroup, lookup: CacheLookup
    ) -> None:
        """Give a final result to each row of `group` that more model calls cannot resolve."""
        state = self._retry_states.get(lookup.keys.normalized)
        if state is None:
            return
        answers = block.answers
        state.has_script |= any(type(result) is CacheHit for result in lookup.results)
        if state.disagreement:
            await self._mark_ambiguous_rows(block, group, lookup, state.disagreement)
        if lookup.executor.task.field_literals:
            for index in lookup.pending_indexes:
                miss_reason = lookup.results[index]
                assert not isinstance(miss_reason, CacheHit)
                row_index = group.row_indexes[index]
                if answers[row_index] is None:
                    answers[row_index] = state.get_result_if_exhausted(miss_reason)
        lookup.pending_indexes = [
            index for index in lookup.pending_indexes if answers[group.row_indexes[index]] is None
        ]

    async def _mark_ambiguous_rows(
        self, block: AnswerBlock, group: RowGroup, lookup: CacheLookup, disagreement: Disagreement
    ) -> None:
        """Give an unsure result to each row on which the scripts of `disagreement` differ.

        This includes cache hits, because a stored script may implement either interpretation.
        """
        row_indexes = []
        rows = []
        for row_index, values in zip(group.row_indexes, lookup.rows, strict=True):
            if block.answers[row_index] is None:
                row_indexes.append(row_index)
                rows.append(values)
        if not rows:
            return
        differing_rows = await disagreement.find_differing_rows(rows, lookup.executor)
        for index, candidates in differing_rows.items():
            block.answers[row_indexes[index]] = make_unsure_result(
                disagreement.clarification_request,
                self._model_name,
                self._engine.method.name,
                candidates,
            )

    async def _solve_representatives(
        self, block: AnswerBlock, representative_counts: list[int]
    ) -> None:
        """Answer each group's representative rows from the journal, or else with the model."""
        jobs, rows_by_job_key = self._create_jobs(block, representative_counts)

        def store_result(job: Job, result: Result[Any]) -> None:
            first_row, *duplicate_rows = rows_by_job_key[job.key]
            if job.lookup and job.key not in self._recorded_job_keys:
                self._recorded_job_keys.add(job.key)
                result = self._update_retry_state(job, first_row.group_row_index, result)
            block.answers[first_row.row_index] = result
            for row in duplicate_rows:
                duplicate_result = replace(result, usage=Usage(), reused=not result.error)
                block.answers[row.row_index] = duplicate_result
            self._on_job_done()

        unfinished_jobs = []
        for job in jobs:
            saved_result = self._runner.load_result(job.key)
            saved_result = saved_result or self._runner.load_format_1_result(job, self._model_name)
            if saved_result:
                store_result(job, saved_result)
            else:
                unfinished_jobs.append(job)
        await self._runner.run_jobs(unfinished_jobs, store_result)

    def _create_jobs(
        self, block: AnswerBlock, representative_counts: list[int]
    ) -> tuple[list[Job], dict[str, list[_JobRow]]]:
        """Dequeue the representative rows. Return their jobs, and the rows for each job key."""
        is_reuse_enabled = self._engine.is_reuse_enabled
        jobs = []
        rows_by_job_key: dict[str, list[_JobRow]] = {}
        scheduled_patterns = set()
        for group, lookup, representative_count in zip(
            block.groups, block.lookups, representative_counts, strict=True
        ):
            selected_indexes = lookup.pending_indexes
            if is_reuse_enabled:
                # Patterns that differ only in spacing or punctuation share their scripts.
                if not lookup.pending_indexes or lookup.keys.normalized in scheduled_patterns:
                    continue
                scheduled_patterns.add(lookup.keys.normalized)
                selected_indexes = _select_representatives(lookup, representative_count)
            lookup.pending_indexes = sorted(set(lookup.pending_indexes) - set(selected_indexes))
            for index in selected_indexes:
                task = group.build_task(index)
                row_index = group.row_indexes[index]
                # Identical questions share a job, unless reuse is disabled.
                row_id = None if is_reuse_enabled else block.row_offset + row_index
                key = compute_digest(
                    [self._settings_digest, task.question, task.type, task.examples, row_id]
                )
                if key not in rows_by_job_key:
                    rows_by_job_key[key] = []
                    job_lookup = lookup if is_reuse_enabled else None
                    jobs.append(
                        Job(key=key, row_key=key, task=task, engine=self._engine, lookup=job_lookup)
                    )
                rows_by_job_key[key].append(_JobRow(row_index, index))
        return jobs, rows_by_job_key

    def _update_retry_state(
        self, job: Job, group_row_index: int, result: Result[Any]
    ) -> Result[Any]:
        """Record `result` in the retry state of its pattern, and return it.

        If it establishes a disagreement, its error is replaced by the clarification request.
        """
        assert job.lookup
        on_event = self._engine.settings.on_event
        state = self._retry_states.setdefault(
            job.lookup.keys.normalized, RetryState(self._model_name, self._engine.method.name)
        )
        had_disagreement = state.disagreement is not None
        lookup_result = job.lookup.results[group_row_index]
        miss_reason = None if isinstance(lookup_result, CacheHit) else lookup_result
        state.record_result(job.task, miss_reason, result)
        if job.task.field_literals and state.model_row_count == LOW_REUSE_ROW_THRESHOLD:
            note = "The scripts don't carry over to all rows, so many rows go to the model."
            on_event(Event("note", note))
        if had_disagreement or not state.disagreement:
            return result
        request = state.disagreement.clarification_request
        on_event(Event("note", request))
        return replace(result, error=request, needs=[request])

    def _can_scale_up(self, lookup: CacheLookup) -> bool:
        """Return whether several rows of `lookup` may go to the model in one round.

        A template's first rows go one at a time, because a few scripts may cover all other rows.
        """
        if not lookup.executor.task.field_literals:
            return True
        state = self._retry_states.get(lookup.keys.normalized)
        return state is not None and state.model_row_count >= LOW_REUSE_ROW_THRESHOLD


def _compute_settings_digest(engine: Engine, model_identity: str) -> str:
    """Return the settings' part of each job key in the journal.

    It excludes the built-in prompts, so that a batch can resume after an upgrade.
    """
    settings = engine.settings
    limits = (settings.samples, settings.max_calls, settings.timeout)
    prompt_overrides = sorted(engine.prompts.overrides.items())
    return compute_digest([model_identity, engine.method.name, limits, prompt_overrides])


def _select_representatives(lookup: CacheLookup, max_count: int) -> list[int]:
    """Return the indexes of the pending rows whose scripts are most likely to generalize.

    Rows with distinct and varied values rank first. Duplicate rows count once toward `max_count`.
    """

    def score_row(index: int) -> tuple[bool, int, int, int]:
        values = lookup.rows[index]
        miss_reason = lookup.results[index]
        distinctive_values = {repr(value) for value in values if value not in (0, 1, "")}
        new_outcome_count = len(miss_reason) if isinstance(miss_reason, frozenset) else 0
        return (
            not isinstance(miss_reason, CaseError),
            len(distinctive_values),
            new_outcome_count,
            sum(map(count_input_features, values)),
        )

    candidate_indexes = lookup.pending_indexes[: max(REPRESENTATIVE_SEARCH_ROWS, max_count)]
    indexes_by_values: dict[str, list[int]] = {}
    for index in sorted(candidate_indexes, key=score_row, reverse=True):
        indexes_by_values.setdefault(compute_values_key(lookup.rows[index]), []).append(index)
    ranked = list(indexes_by_values.values())
    if lookup.executor.task.field_literals:
        # A row with a miss reason is sent alone: its script may cover the other rows, or its
        # values may simply be invalid.
        plain_misses = [indexes for indexes in ranked if lookup.results[indexes[0]] is None]
        ranked = plain_misses or ranked[:1]
    return [index for indexes in ranked[:max_count] for index in indexes]
