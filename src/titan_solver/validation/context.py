"""Everything that a rule may read about one attempt."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from titan_solver.execution.executor import Executor
from titan_solver.question.analysis import QuestionAnalysis, analyze_question
from titan_solver.question.task import Task
from titan_solver.result import Attempt
from titan_solver.validation.binding import Binding, bind_literals
from titan_solver.values.agreement import are_equivalent
lazy from titan_solver.execution.null_handling import retry_without_null_rows
lazy from titan_solver.tables.table import Tables
lazy from titan_solver.tables.usage import TableUsage
lazy from titan_solver.validation.text_filters import TextFilters

type Usage = TableUsage | None  # An alias, so that the dataclass does not resolve the lazy import.


@dataclass
class RuleContext:
    """An `attempt` that has a value, and the `executor` that ran it.

    `sample_executor` is set if the attempt is a script that took its value on large tables from an
    agreeing query. `is_new` is false for a stored script or a recipe. `sensitivity` maps the index
    of a question literal to whether changing it changes the value, or to None if unknown.
    """

    attempt: Attempt
    executor: Executor
    sample_executor: Executor | None = None
    is_new: bool = True
    table_usage: Usage = None
    sensitivity: dict[int, bool | None] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return self.executor.task

    @property
    def program(self) -> str:
        return self.attempt.program or ""

    @property
    def question(self) -> QuestionAnalysis:
        """The analysis of the question with its earlier turns."""
        return analyze_question(self.task.question)

    @property
    def last_turn(self) -> QuestionAnalysis:
        return analyze_question(self.task.last_turn)

    @property
    def tables(self) -> Tables:
        assert self.task.data
        return self.task.data

    @property
    def usage(self) -> TableUsage:
        assert self.table_usage
        return self.table_usage

    @cached_property
    def binding(self) -> Binding:
        return bind_literals(self.program, self.task.literals)

    @cached_property
    def text_filters(self) -> TextFilters:
        return TextFilters(self.usage, self.tables, self.task.question)

    async def rerun(self, tables: Tables | None = None, program: str | None = None) -> Attempt:
        """Return the attempt with its value on other `tables`, or for another `program`.

        A script that fails on a missing cell skips such rows, as a query does.
        """
        executor = self.executor.with_tables(tables or self.tables)
        attempt, _ = await executor.run(replace(self.attempt, program=program or self.program))
        return await retry_without_null_rows(attempt, tables or self.tables, executor) or attempt

    async def restrict_to_sample(self) -> RuleContext:
        """Return the context on the rows that the attempt really ran on."""
        if not self.sample_executor:
            return self
        attempt, _ = await self.sample_executor.run(self.attempt)
        return replace(self, attempt=attempt, executor=self.sample_executor, sample_executor=None)

    def has_same_value(self, first: Attempt, second: Attempt | None = None) -> bool:
        """Compare two attempts, in any row order. `second` defaults to the context's attempt."""
        second = second or self.attempt
        output_format = replace(self.task.output_format, requires_order=False)
        if first.fault or second.fault:
            return False
        return are_equivalent(first.value, second.value, output_format)
