"""Run a stored script on rows of values, and record the branch outcomes that no case covers.

An outcome is identified by a label, such as "`hours - limit` is negative" or "capitals matter".
"""

import asyncio
import operator
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from titan_solver._support.loop import gather_or_cancel
from titan_solver.errors import NoAnswerError
from titan_solver.execution.executor import Executor
from titan_solver.question.analysis import analyze_question
from titan_solver.result import Attempt
from titan_solver.reuse.categories import CategoricalSlot
from titan_solver.reuse.input_features import (
    TEXT_NORMALIZERS,
    FeaturePredicates,
    TextNormalizer,
    apply_normalizer,
    combine_normalizers,
    get_feature_predicates,
)
from titan_solver.reuse.records import Slot, StoredScript, Values
from titan_solver.sandbox.wire import CaseError
from titan_solver.script.instrument import instrument_program
from titan_solver.script.rounding import find_rounding_precisions
from titan_solver.values.agreement import are_equivalent, rank_representation
from titan_solver.values.compare import is_same_value
from titan_solver.values.types import coerce_answer, is_number, is_positive_fraction
lazy from titan_solver.execution.differential import ExecutionResult, run_differential
lazy from titan_solver.validation.preload import preload_columns

ProgramValues = list[list[Any]]  # For each program, its value on each row
PROGRAMS_DIFFER = "the scripts differ"
ANY_OTHER_VALUE = "any other value"
_THRESHOLD_COMPARISONS = {"below": operator.lt, "just": operator.eq, "above": operator.gt}


@dataclass(frozen=True)
class Coverage:
    """The branch outcomes on which a script's cases have verified it.

    `thresholds` are question numbers that the script does not use. That is trusted only while the
    inputs stay on the same side of each threshold as in the cases. `failed_case_keys` identifies
    the cases that the script gets wrong; if there are any, no outcome is covered.
    """

    covered_outcomes: frozenset[str] = frozenset()
    categorical_slots: tuple[CategoricalSlot, ...] = ()
    thresholds: tuple[Any, ...] = ()
    failed_case_keys: frozenset[str] = frozenset()


class CoverageRun:
    """One run of `script` on `rows`, compared with its existing `coverage`.

    After `run`, `answers` has an answer or a `CaseError` for each row, and `uncovered_outcomes`
    maps a row index to that row's new outcomes. For a table script, `table_results` has the result
    of each program for each row.
    """

    def __init__(
        self, script: StoredScript, rows: Sequence[Values], coverage: Coverage, executor: Executor
    ) -> None:
        self.answers: list[Any] = []
        self.table_results: list[list[ExecutionResult]] = []
        self.uncovered_outcomes: dict[int, set[str]] = defaultdict(set)
        self._script = script
        self._rows = rows
        self._executor = executor
        self._coverage = coverage
        self._covered = coverage.covered_outcomes

    async def run(self) -> CoverageRun:
        """Run every program on every row, record the outcomes, and return `self`."""
        main_run = asyncio.ensure_future(self._run_programs())
        # The runs on normalized strings are concurrent with the main run.
        await gather_or_cancel(main_run, self._record_character_outcomes(main_run))
        first_values, *other_program_values = main_run.result()
        self.answers = self._coerce_answers(first_values)
        for values in other_program_values:
            if values != first_values:
                self._merge_answers(self._coerce_answers(values))
        self.record_answer_outcomes(self.answers)
        return self

    def record_input_outcomes(self) -> CoverageRun:
        """Record the outcomes that follow from the inputs without a run, and return `self`."""
        for slot in self._script.slots:
            self._record_slot_outcomes(slot)
        for categorical_slot in self._coverage.categorical_slots:
            self._record_category_outcomes(categorical_slot)
        if self._script.reads_table:
            # Table runs are too expensive to repeat, so every character class present counts.
            for normalizer in TEXT_NORMALIZERS:
                changed_rows = self._normalize_rows(normalizer, range(len(self._rows)))
                self._record_outcome(f"a text has {normalizer.character_class}", changed_rows)
        return self

    def record_answer_outcomes(self, answers: list[Any]) -> None:
        """Record unusual `answers`, such as negative or empty ones. There is one per row."""
        predicates: FeaturePredicates = {
            "the answer is negative": lambda answer: is_number(answer) and answer < 0,
            "the answer is empty": lambda answer: not answer and not is_number(answer),
        }
        if analyze_question(self._executor.task.question).asks_for_item_count:
            predicates["the count is not whole"] = is_positive_fraction
        if self._script.reads_table:
            predicates["the answer is zero"] = lambda answer: answer == 0
        for outcome, predicate in predicates.items():
            self._record_matching_rows(outcome, answers, predicate)

    def get_common_character_outcomes(self) -> set[str]:
        """Return the outcomes that the rows cover merely by containing a common character class."""
        return {
            _format_character_outcome(normalizer)
            for normalizer in TEXT_NORMALIZERS
            if normalizer.is_common and self._has_character_class(normalizer)
        }

    async def _run_programs(self) -> ProgramValues:
        if self._script.reads_table:
            return await self._run_on_tables()
        return await gather_or_cancel(*map(self._run_instrumented, self._script.programs))

    async def _run_on_tables(self) -> ProgramValues:
        for row in self._rows:
            programs = self._script.bind_programs(row)
            attempts = [Attempt(program=program, exact=True) for program in programs]
            await preload_columns(attempts, self._executor)
            self.table_results.append(await run_differential(attempts, self._executor))
        return [
            [
                CaseError("script", attempt.error) if attempt.error else attempt.value
                for attempt, *_ in program_results
            ]
            for program_results in zip(*self.table_results, strict=True)
        ]

    async def _run_instrumented(self, program: str) -> list[Any]:
        """Return the value of `program` for each row, and record its branch outcomes."""
        instrumented = instrument_program(program)
        variables = self._script.variables
        cases = self._script.select_slot_values(self._rows)
        if not instrumented.outcome_labels:
            return await self._executor.run_many(program, variables, cases)
        values = await self._executor.run_many(instrumented.program, variables, cases)
        indexes_by_flags = defaultdict(list)
        for index, value in enumerate(values):
            if type(value) is tuple:
                values[index], flags = value
                indexes_by_flags[flags].append(index)
        for flags, row_indexes in indexes_by_flags.items():
            for outcome in instrumented.decode_outcomes(flags):
                self._record_outcome(outcome, row_indexes)
        return values

    def _coerce_answers(self, values: list[Any]) -> list[Any]:
        answer_type = self._executor.task.type
        # An untyped integer needs no coercion, and is the common case in large batches.
        return [
            value
            if type(value) is int and answer_type is None
            else _coerce_value(value, answer_type)
            for value in values
        ]

    def _merge_answers(self, other_answers: list[Any]) -> None:
        """Record where another program disagrees; elsewhere keep the preferred representation."""
        output_format = self._executor.task.output_format
        precisions = frozenset[int]().union(*map(find_rounding_precisions, self._script.programs))
        for index, (answer, other) in enumerate(zip(self.answers, other_answers, strict=True)):
            is_error = type(answer) is CaseError
            is_other_error = type(other) is CaseError
            if (is_error and is_other_error) or answer == other:
                continue
            has_error = is_error or is_other_error
            if has_error or not are_equivalent(answer, other, output_format, precisions):
                self.uncovered_outcomes[index].add(PROGRAMS_DIFFER)
                continue
            other_rank = rank_representation(other, output_format)
            if other_rank < rank_representation(answer, output_format):
                self.answers[index] = other

    def _record_slot_outcomes(self, slot: Slot) -> None:
        values = [row[slot.value_index] for row in self._rows]
        for feature, predicate in get_feature_predicates(values[0]).items():
            self._record_matching_rows(f"{slot.name} {feature}", values, predicate)
        if is_number(values[0]):
            for threshold in self._coverage.thresholds:
                for relation, compare in _THRESHOLD_COMPARISONS.items():
                    outcome = f"{slot.name} is {relation} {threshold}"
                    row_indexes = (
                        index for index, value in enumerate(values) if compare(value, threshold)
                    )
                    self._record_outcome(outcome, row_indexes)
        if slot.length is not None:
            for index, items in enumerate(values):
                self._record_outcome(f"{slot.name} has {len(items)} items", [index])

    def _record_category_outcomes(self, categorical_slot: CategoricalSlot) -> None:
        slot = categorical_slot.slot
        is_any_value_covered = f"{slot.name} is {ANY_OTHER_VALUE}" in self._covered
        for index, row in enumerate(self._rows):
            value = row[slot.value_index]
            categories = categorical_slot.find_keywords(value)
            if not categories and not is_any_value_covered:
                categories = [categorical_slot.normalize_value(value)]
            for category in categories:
                self._record_outcome(f"{slot.name} is {category!r:.60}", [index])

    async def _record_character_outcomes(self, main_run: Awaitable[ProgramValues]) -> None:
        """Record the rows whose answer depends on a character class that no case covers."""
        if self._script.reads_table:
            return
        normalizers = [
            normalizer
            for normalizer in TEXT_NORMALIZERS
            if _format_character_outcome(normalizer) not in self._covered
            and self._has_character_class(normalizer)
        ]
        row_indexes: Sequence[int] = range(len(self._rows))
        if len(normalizers) > 1 and not any(normalizer.is_common for normalizer in normalizers):
            # One run with all normalizers combined rules out most rows.
            combined = combine_normalizers(normalizers)
            row_indexes = await self._find_sensitive_rows(combined, row_indexes, main_run)
        searches = (
            self._find_sensitive_rows(normalizer, row_indexes, main_run)
            for normalizer in normalizers
        )
        for normalizer, indexes in zip(normalizers, await gather_or_cancel(*searches), strict=True):
            self._record_outcome(_format_character_outcome(normalizer), indexes)

    async def _find_sensitive_rows(
        self,
        normalizer: TextNormalizer,
        row_indexes: Sequence[int],
        main_run: Awaitable[ProgramValues],
    ) -> list[int]:
        """Return those of `row_indexes` whose answer changes if `normalizer` is applied to inputs.

        A difference that disappears when both answers are normalized is ignored.
        """
        normalized_rows = self._normalize_rows(normalizer, row_indexes)
        if not normalized_rows:
            return []
        script = self._script
        cases = script.select_slot_values(list(normalized_rows.values()))
        new_values = await self._executor.run_many(script.programs[0], script.variables, cases)
        main_values = (await main_run)[0]
        old_answers = self._coerce_answers([main_values[index] for index in normalized_rows])
        new_answers = self._coerce_answers(new_values)
        sensitive_indexes = []
        for index, old, new in zip(normalized_rows, old_answers, new_answers, strict=True):
            if new == old:
                continue
            expected = apply_normalizer(old, normalizer)
            if new != expected and not is_same_value(apply_normalizer(new, normalizer), expected):
                sensitive_indexes.append(index)
        return sensitive_indexes

    def _has_character_class(self, normalizer: TextNormalizer) -> bool:
        """Return whether `normalizer` changes any slot value in any row."""
        for slot in self._list_string_slots():
            values = [row[slot.value_index] for row in self._rows]
            if isinstance(values[0], str):
                if any(map(operator.ne, map(normalizer.apply, values), values, strict=True)):
                    return True
            elif apply_normalizer(values, normalizer) != values:
                return True
        return False

    def _normalize_rows(
        self, normalizer: TextNormalizer, row_indexes: Sequence[int]
    ) -> dict[int, list[Any]]:
        """Return the rows that `normalizer` changes, by index. No value is reduced to empty."""
        normalized_rows: dict[int, list[Any]] = {}
        for slot in self._list_string_slots():
            value_index = slot.value_index
            for index in row_indexes:
                row = self._rows[index]
                normalized = apply_normalizer(row[value_index], normalizer)
                if normalized and normalized != row[value_index]:
                    normalized_rows.setdefault(index, list(row))[value_index] = normalized
        return normalized_rows

    def _list_string_slots(self) -> list[Slot]:
        """Return the slots that can contain strings, which includes lists."""
        literals = self._executor.task.literals
        return [
            slot
            for slot in self._script.slots
            if literals[slot.literal_index].type in ("text", "list")
        ]

    def _record_matching_rows(
        self, outcome: str, values: list[Any], predicate: Callable[[Any], Any]
    ) -> None:
        row_indexes = (index for index, value in enumerate(values) if predicate(value))
        self._record_outcome(outcome, row_indexes)

    def _record_outcome(self, outcome: str, row_indexes: Iterable[int]) -> None:
        """Add `outcome` to the given rows. If it is covered, `row_indexes` is not even iterated."""
        if outcome in self._covered:
            return
        for index in row_indexes:
            self.uncovered_outcomes[index].add(outcome)


def _format_character_outcome(normalizer: TextNormalizer) -> str:
    return f"{normalizer.character_class} matter"


def _coerce_value(value: Any, answer_type: str | None) -> Any:
    """Return `value` coerced to `answer_type`, or a `CaseError`."""
    if type(value) is CaseError:
        return value
    try:
        return coerce_answer(value, answer_type)
    except NoAnswerError as error:
        return CaseError(error.fault.error_type, error.fault.detail)
