"""Run a recipe on validated inputs, without a model or a script store."""

import asyncio
import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from titan_solver.errors import Fault, NoAnswerError
from titan_solver.execution.executor import Cases, Executor
from titan_solver.question.task import Task
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.programs import (
    bind_inputs,
    build_program,
    list_input_variables,
    serialize_inputs,
)
from titan_solver.result import Attempt
from titan_solver.sandbox.host import Sandbox, open_sandbox
from titan_solver.sandbox.multi_case import run_isolated_cases
from titan_solver.sandbox.wire import MISSING_INPUT, CaseError
from titan_solver.values.types import coerce_answer
lazy from titan_solver.execution.table_usage import analyze_table_usage
lazy from titan_solver.recipes.category_changes import CategoryChanges, detect_category_changes
lazy from titan_solver.recipes.table_binding import TableBinding, bind_tables
lazy from titan_solver.sql.edits import ReplaceValues, deserialize_edit
lazy from titan_solver.tables.table import Tables
lazy from titan_solver.validation.rule import Finding
lazy from titan_solver.validation.runner import RuleSelection, run_rules

InputValues = Mapping[str, Any]


class RecipeRunner:
    """Runs one recipe on any inputs and tables."""

    def __init__(self, recipe: Definition, timeout: float) -> None:
        self._recipe = recipe
        self._timeout = timeout
        self._task = Task(recipe.question)
        self._sandbox: Sandbox | None = None

    def bind_tables(self, tables: Tables | None) -> TableBinding | None:
        """Bind the recipe to `tables`, or return None if it declares no tables.

        Raise `UsageError` if `tables` do not satisfy the declaration.
        """
        if not self._recipe.tables:
            return None
        return bind_tables(self._recipe, tables)

    async def run_rows(
        self,
        rows: Sequence[InputValues],
        binding: TableBinding | None,
        today: datetime.date | None = None,
    ) -> list[Any]:
        """Return an answer or a `Fault` for each of `rows`. `today` overrides the current date."""
        recipe = self._recipe
        executor = await self._create_executor(binding)
        if today:
            executor = executor.with_time(
                datetime.datetime.fromisoformat(today.isoformat()).astimezone()
            )
        try:
            program = self._get_program(binding)
            cases = [serialize_inputs(recipe, values) for values in rows]
            outputs = await executor.run_many(program, list_input_variables(recipe), cases)
        except NoAnswerError as error:
            return [self._make_fault(error.fault.detail)] * len(rows)
        if binding:
            outputs = [executor.apply_output_format(output, program) for output in outputs]
        return list(map(self._to_answer_or_fault, outputs))

    async def check_categories(self, values: InputValues, binding: TableBinding) -> CategoryChanges:
        """Compare the categories in the bound tables with those that the recipe declares."""
        executor = await self._create_executor(binding)
        comparisons = []
        variant_finding = None
        with suppress(NoAnswerError):  # An unparsable query has no answer to invalidate.
            attempt = self.build_attempt(values, binding)
            usage = await analyze_table_usage(attempt.program or "", executor)
            declared = {cell for spec in binding.column_specs.values() for cell in spec.categories}
            variant_finding = await _find_undeclared_variants(attempt, executor, declared)
            comparisons = usage.comparisons
        input_strings: set[str] = set()
        for value in values.values():
            items = value if type(value) is list else [value]
            input_strings.update(item for item in items if isinstance(item, str))
        changes = await asyncio.to_thread(
            detect_category_changes, binding, comparisons, input_strings
        )
        if variant_finding and not changes.needs:
            changes.needs.append(
                f"{variant_finding.message}; make them alike, or list both in its TABLES."
            )
        return changes

    def build_attempt(self, values: InputValues, binding: TableBinding | None) -> Attempt:
        """Return a self-contained attempt for `values`, which a trace can store and replay."""
        program = bind_inputs(self._get_program(binding), self._recipe, values)
        return Attempt(
            inputs=dict(values), script=self._recipe.display_code, program=program, exact=True
        )

    def _get_program(self, binding: TableBinding | None) -> str:
        return build_program(self._recipe, binding) if binding else self._program_without_tables

    @cached_property
    def _program_without_tables(self) -> str:
        return build_program(self._recipe, None)

    async def _create_executor(self, binding: TableBinding | None) -> Executor:
        if self._sandbox is None:
            self._sandbox = await asyncio.to_thread(open_sandbox)
        sandbox = self._sandbox

        async def run_cases(
            program: str, names: Sequence[str], cases: Cases, table: str
        ) -> list[Any]:
            return await run_isolated_cases(
                sandbox, program, names, cases, self._timeout, table, reuse_instance=True
            )

        task = replace(self._task, data=binding.tables) if binding else self._task
        return Executor(task, sandbox, self._timeout, run_cases)

    def _to_answer_or_fault(self, value: Any) -> Any:
        if isinstance(value, CaseError):
            if value.error_type == MISSING_INPUT:
                return value.fault
            return self._make_fault(value.message)
        try:
            return coerce_answer(value, self._recipe.type)
        except NoAnswerError as error:
            return self._make_fault(error.fault.detail)

    def _make_fault(self, cause: str) -> Fault:
        cause = cause.rstrip(".")
        detail = f"The recipe {self._recipe.name} failed ({cause})"
        return Fault("crash", detail, "check its inputs and its code")


async def _find_undeclared_variants(
    attempt: Attempt, executor: Executor, declared: set[str]
) -> Finding | None:
    """Return a spelling finding, unless the recipe declares all of its spellings as categories."""
    attempt, _ = await executor.run(attempt)
    selection = RuleSelection(rule_ids=["data.spelling", "join.unmatched-key"])
    for finding in (await run_rules(attempt, executor, selection, is_new=False)).findings:
        decision = finding.alternative and finding.alternative.decision
        edit = decision and deserialize_edit(decision.edit)
        if isinstance(edit, ReplaceValues) and not all(
            declared.issuperset(pair) for pair in edit.replacements
        ):
            return finding
    return None
