"""Answer questions of one pattern from stored scripts. Any unverified behaviour is a cache miss."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from titan_solver.execution.executor import Executor
from titan_solver.question.analysis import analyze_question
from titan_solver.question.literals import LiteralType
from titan_solver.question.task import Example, Task
from titan_solver.result import Candidate, Result, Usage
from titan_solver.reuse.coverage import get_coverage, is_time_dependent
from titan_solver.reuse.coverage_run import PROGRAMS_DIFFER, Coverage, CoverageRun
from titan_solver.reuse.generalize import build_case
from titan_solver.reuse.keys import PatternKeys, compute_script_key
from titan_solver.reuse.records import Case, StoredScript, Values, compute_values_key
from titan_solver.reuse.rendering import get_script_renderer
from titan_solver.reuse.store import Store
from titan_solver.sandbox.wire import CaseError
from titan_solver.validation.assumed_numbers import find_assumed_numbers
from titan_solver.validation.runner import RuleSelection
lazy from titan_solver.execution.differential import ExecutionResult
lazy from titan_solver.reuse.table_validation import validate_stored_script

MAX_PROMPT_CASES = 6
BranchOutcomes = frozenset[str]
CASES_FAILED = frozenset(["no script is right for all the rows that were checked"])


class CachedScript(NamedTuple):
    """A stored script with the literal type of each of its slots."""

    script: StoredScript
    slot_types: tuple[LiteralType, ...]


class CacheHit(NamedTuple):
    """A stored script's answer. It is lighter than a `Result`, as a batch creates millions."""

    answer: Any
    source: CachedScript
    values: Values
    status: str = "confirmed"
    error: None = None
    reused: bool = True

    def as_dict(self) -> dict[str, Any]:
        return self.to_result().as_dict()

    def to_result(self, seconds: float = 0.0) -> Result[Any]:
        """Return the full result, with the script rendered for this hit's values."""
        script = self.source.script
        inputs, text = get_script_renderer(*self.source).render(self.values)
        return Result(
            answer=self.answer,
            status="confirmed",
            candidates=[Candidate(self.answer, script.votes, text, list(script.doubts))],
            inputs=inputs,
            steps=list(script.steps),
            script=text,
            reused=True,
            usage=Usage(seconds=seconds),
            model=script.model,
            method="auto",
            error=None,
            evidence=list(script.evidence),
            script_id=script.id,
            query=script.query,
            findings=[item.to_report() for item in script.resolutions if item.message],
        )


@dataclass
class CacheLookup:
    """A store lookup for `rows` of values, all in the pattern of the executor's task.

    After `run`, `results` has one entry per row: a `CacheHit`, the `CaseError` of a script that
    fails on the row, the branch outcomes that no case covers, or None if no script matches.
    `pending_indexes` are the rows without a hit. `rejected_script_ids` are the scripts that fail
    one of the user's examples.
    """

    store: Store
    keys: PatternKeys
    rows: Sequence[Values]
    executor: Executor
    rule_selection: RuleSelection
    results: list[CacheHit | CaseError | BranchOutcomes | None] = field(init=False)
    rejected_script_ids: set[str] = field(default_factory=set)
    _matched_scripts: dict[str, StoredScript] = field(default_factory=dict)
    _cases: list[Case] = field(default_factory=list)
    _failed_case_keys: set[str] = field(default_factory=set)
    # (script id, coverage, number of cases that the script answered) of each completed run
    _completed_runs: set[tuple[str, Coverage, int]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.results = [None] * len(self.rows)
        self.pending_indexes = list(range(len(self.rows)))

    async def run(self) -> None:
        """Try the scripts and cases that changed in the store since the previous run.

        Older scripts run first, so that a newer script never changes an answer.
        """
        matches = self._find_scripts()
        self._matched_scripts |= {script.id: script for script, _ in matches}
        if matches:
            await self._load_cases()
        for script, row_indexes in matches:
            if script.id not in self.rejected_script_ids:
                await self._try_script(script, self._filter_pending(row_indexes))
        self.pending_indexes = self._filter_pending(self.pending_indexes)

    def with_earlier_cases(self, task: Task) -> Task:
        """Return `task` with the stored cases that a new, more general script must pass."""
        scripts = reversed(self._matched_scripts.values())
        script = next((script for script in scripts if script.matches_values(task.values)), None)
        # A table answer may disclose a cell to the model, and a time-dependent answer is stale.
        if script is None or task.data or is_time_dependent(script):
            return task
        task_key = compute_values_key(task.values)
        cases = [
            case
            for case in self._cases
            if script.matches_values(case.values) and case.key != task_key
        ]
        # Failed cases sort last, so that truncation keeps them.
        cases.sort(key=lambda case: case.key in self._failed_case_keys)
        earlier_cases = tuple(
            Example(
                values=tuple(case.values),
                answer=case.answer,
                inputs=tuple((slot.name, case.values[slot.value_index]) for slot in script.slots),
            )
            for case in cases[-MAX_PROMPT_CASES:]
        )
        return replace(task, earlier_cases=earlier_cases)

    def _filter_pending(self, row_indexes: list[int]) -> list[int]:
        return [index for index in row_indexes if type(self.results[index]) is not CacheHit]

    def _find_scripts(self) -> list[tuple[StoredScript, list[int]]]:
        """Return each matching script with the indexes of its pending rows, oldest script first."""
        if not self.pending_indexes:
            return []
        matches_by_rowid = {}
        for pattern_key in self.keys:
            for mask in self.store.list_masks(pattern_key):
                if len(mask) == len(self.rows[0]):  # Every value is a slot, so all rows match.
                    script_key = compute_script_key(pattern_key, mask, self.rows[0])
                    for rowid, script in self.store.find_scripts(script_key):
                        matches_by_rowid[rowid] = script, self.pending_indexes
                    continue
                indexes_by_key: dict[str, list[int]] = defaultdict(list)
                for index in self.pending_indexes:
                    script_key = compute_script_key(pattern_key, mask, self.rows[index])
                    indexes_by_key[script_key].append(index)
                for script_key, indexes in indexes_by_key.items():
                    for rowid, script in self.store.find_scripts(script_key):
                        matching_indexes = [
                            index for index in indexes if script.matches_values(self.rows[index])
                        ]
                        matches_by_rowid[rowid] = script, matching_indexes
        return [matches_by_rowid[rowid] for rowid in sorted(matches_by_rowid)]

    async def _load_cases(self) -> None:
        """Load the pattern's cases, except those of scripts that fail a user example."""
        cases, unmigrated_script_ids = self.store.list_cases(self.keys)
        for script_id in unmigrated_script_ids:
            cases += await self._backfill_case(self.store.get_script(script_id))
        if self.executor.task.examples:
            for script_id in {case.script_id for case in cases} - self.rejected_script_ids:
                if not await self._check_examples(self.store.get_script(script_id)):
                    self.rejected_script_ids.add(script_id)
        self._cases = [case for case in cases if case.script_id not in self.rejected_script_ids]

    async def _check_examples(self, script: StoredScript) -> bool:
        """Return whether `script` passes all user examples that it matches."""
        example_cases = self._build_example_cases(script)
        if not example_cases:
            return True
        coverage = await get_coverage(script, example_cases, self.executor)
        return not coverage.failed_case_keys

    async def _backfill_case(self, script: StoredScript) -> list[Case]:
        """Store the original question of a format 1 `script` as a case, and return it in a list.

        A script that fails, or that assumes an unstated value, gets no case.
        """
        coverage_run = await CoverageRun(script, [script.values], Coverage(), self.executor).run()
        answer = coverage_run.answers[0]
        assumes_value = analyze_question(script.pattern).mentions_variable_quantity and any(
            find_assumed_numbers(program, Task(script.pattern)) for program in script.programs
        )
        cases = []
        if not assumes_value and not isinstance(answer, CaseError):
            cases.append(build_case(script, script.values, answer, self.executor))
        self.store.add_script(script, cases)
        return cases

    async def _try_script(self, script: StoredScript, row_indexes: list[int]) -> None:
        """Test `script` against the pattern's cases, then run it on the rows it may answer."""
        confirmed_keys = {case.key for case in self._cases if case.script_id == script.id}
        if not row_indexes or not confirmed_keys:
            return
        table_identity = self.executor.task.data_identity
        cases = [
            case
            for case in self._cases
            if script.matches_values(case.values)
            and (case.table_identity == table_identity or case.script_id == script.id)
        ]
        cases += self._build_example_cases(script)
        coverage = await get_coverage(script, cases, self.executor)
        run_key = script.id, coverage, len(confirmed_keys)
        if run_key in self._completed_runs:
            return
        self._completed_runs.add(run_key)
        if coverage.failed_case_keys:
            self._failed_case_keys |= coverage.failed_case_keys
            for index in row_indexes:
                self.results[index] = self.results[index] or CASES_FAILED
            # The script remains valid for exactly the questions that it was confirmed on.
            row_indexes = [
                index
                for index in row_indexes
                if compute_values_key(self.rows[index]) in confirmed_keys
            ]
        if row_indexes:
            await self._run_script(script, row_indexes, coverage)

    async def _run_script(
        self, script: StoredScript, row_indexes: list[int], coverage: Coverage
    ) -> None:
        """Run `script` on the rows at `row_indexes`, and set their `results`."""
        rows = [self.rows[index] for index in row_indexes]
        coverage_run = CoverageRun(script, rows, coverage, self.executor)
        await coverage_run.record_input_outcomes().run()
        literals = self.executor.task.literals
        slot_types = tuple(literals[slot.literal_index].type for slot in script.slots)
        source = CachedScript(script, slot_types)
        for run_index, (row_index, row, answer) in enumerate(
            zip(row_indexes, rows, coverage_run.answers, strict=True)
        ):
            uncovered = coverage_run.uncovered_outcomes.get(run_index)
            if uncovered and PROGRAMS_DIFFER in uncovered:
                self.results[row_index] = frozenset([PROGRAMS_DIFFER])
            elif type(answer) is CaseError:
                self.results[row_index] = answer
            # With failed cases, only confirmed rows get here, and they need no coverage.
            elif uncovered and not coverage.failed_case_keys:
                self.results[row_index] = frozenset(uncovered)
            elif script.reads_table:
                self.results[row_index] = await self._validate_table_hit(
                    CacheHit(answer, source, row), coverage_run.table_results[run_index]
                )
            else:
                self.results[row_index] = CacheHit(answer, source, row)

    async def _validate_table_hit(
        self, hit: CacheHit, execution_results: list[ExecutionResult]
    ) -> CacheHit | BranchOutcomes:
        """Return `hit` with evidence for the current tables, or a miss if validation fails.

        Validation is skipped if the script was confirmed on the same values and the same tables.
        """
        script = hit.source.script
        values_key = compute_values_key(hit.values)
        identity = script.id, values_key, self.executor.task.data_identity
        is_confirmed = any(
            (case.script_id, case.key, case.table_identity) == identity for case in self._cases
        )
        has_original_values = values_key == compute_values_key(script.values)
        if is_confirmed and has_original_values:
            return hit
        validated = await validate_stored_script(
            script, execution_results, self.executor, self.rule_selection, has_original_values
        )
        if validated is None:
            return frozenset(["these tables call for another look"])
        return hit._replace(source=hit.source._replace(script=validated))

    def _build_example_cases(self, script: StoredScript) -> list[Case]:
        return [
            build_case(script, example.values, example.answer, self.executor)
            for example in self.executor.task.examples
            if script.matches_values(example.values)
        ]
