"""The executor, which runs all programs of one question in the sandbox or the SQL worker."""

import asyncio
import functools
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from titan_solver._support.spans import start_span
from titan_solver.errors import NoAnswerError
from titan_solver.question.task import Task
from titan_solver.result import Attempt
from titan_solver.sandbox.host import Sandbox
from titan_solver.sandbox.multi_case import run_isolated_cases
from titan_solver.sandbox.wire import (
    EXACT_ARITHMETIC_TIMEOUT,
    NEEDS_ALL_COLUMNS,
    TIME_LIMIT,
    CaseError,
    InstanceAbortedError,
    RunResult,
    make_timeout_error,
)
from titan_solver.script.exact import (
    FLOAT_FALLBACK_HEADER,
    FLOAT_MODE_HEADER,
    enable_exact_arithmetic,
    may_treat_numbers_as_strings,
    restore_long_decimals,
)
from titan_solver.script.rounding import apply_half_up_rounding
from titan_solver.script.rows import ROWS_VARIABLE
from titan_solver.sql.program import QUERY_KEY, is_query
from titan_solver.values.compare import is_close_value
from titan_solver.values.formatted_number import FormattedNumber
from titan_solver.values.output_format import apply_output_format
from titan_solver.values.types import coerce_answer, may_have_float_error
lazy from titan_solver.script.table_usage import find_referenced_columns
lazy from titan_solver.sql.run import evaluate_query
lazy from titan_solver.sql.syntax import bind_parameters
lazy from titan_solver.tables.payload import build_payload
lazy from titan_solver.tables.table import Tables

PROBE_TIMEOUT_SECONDS = 1.0
_ROUND_CALL = re.compile(r"(?i)\bround\w*\(")
_SCALAR_TYPES = ("number", "int", "text", "date")
Cases = Sequence[Sequence[Any]]  # For each case, one value per variable
# (program, variable names, cases, table payload) -> a value or a `CaseError` for each case
BatchRunner = Callable[[str, Sequence[str], Cases, str], Awaitable[list[Any]]]


def get_literal_variable(literal_index: int) -> str:
    """Return the variable through which a program receives the literal at `literal_index`.

    Stored programs use these names, so they must not change.
    """
    return f"given_{literal_index}_"


@dataclass(frozen=True)
class Executor:
    """Runs programs for one question, with its tables, timeout, clock and exact arithmetic.

    `batch_runner` runs a stored program on other questions' values, locally or on a cluster.
    """

    task: Task
    sandbox: Sandbox
    timeout: float
    batch_runner: BatchRunner
    now: datetime = field(default_factory=lambda: datetime.now().astimezone())

    async def run(self, attempt: Attempt) -> tuple[Attempt, RunResult]:
        """Run the program of `attempt`.

        Return the attempt with its value or fault set, and the raw result of the run.
        """
        program = attempt.program or ""
        result = RunResult()
        try:
            if is_query(program):
                result = RunResult(await self.run_sql(await self.render_sql(program)))
            else:
                runner = self._run_exact if attempt.exact else self._run_unmodified
                with start_span("titan.run"):
                    result = await self._run_with_payload(
                        program, runner, lambda run: [run.failure]
                    )
            if result.failure:
                raise NoAnswerError(result.failure.fault)
            value = result.value
            if attempt.exact:
                value = self.apply_output_format(value, program)
            return replace(attempt, value=coerce_answer(value, self.task.type), fault=None), result
        except NoAnswerError as error:
            return replace(attempt, value=None, fault=error.fault), result

    def apply_output_format(self, value: Any, program: str) -> Any:
        """Convert the `value` of `program` to the format that a table question asks for."""
        if not self.task.data:
            return value
        return apply_output_format(
            value,
            self.task.output_format,
            has_rounded=bool(_ROUND_CALL.search(program)),
            requires_scalar=self.task.type in _SCALAR_TYPES,
        )

    async def render_sql(self, program: str) -> str:
        """Run the query wrapper `program` and return its SQL with the parameters bound."""
        result = await self.sandbox.run(self._prepare_program(program), self.timeout, self.now)
        return _extract_sql(result.failure or result.value)

    async def run_sql(self, sql: str) -> Any:
        """Return the value of `sql` on the task's tables. Raise `NoAnswerError` if it fails."""
        if not self.task.data:
            raise NoAnswerError("A query needs a table; give one with --data.")
        ties_to_even = self.task.output_format.ties_to_even
        with start_span("titan.query"):
            return await asyncio.to_thread(
                evaluate_query, sql, self.task.data, self.timeout, self.now, ties_to_even
            )

    def with_tables(self, tables: Tables) -> Executor:
        """Return an executor for the same question on `tables`."""
        return replace(self, task=replace(self.task, data=tables))

    def with_time(self, now: datetime) -> Executor:
        """Return an executor whose programs all see `now` as the current time."""

        async def run_batch(
            program: str, variable_names: Sequence[str], cases: Cases, payload: str
        ) -> list[Any]:
            return await run_isolated_cases(
                self.sandbox, program, variable_names, cases, self.timeout, payload, now
            )

        return replace(self, batch_runner=run_batch, now=now)

    async def probe_literals(
        self, program: str, cases: Cases, timeout_seconds: float = PROBE_TIMEOUT_SECONDS
    ) -> list[Any] | None:
        """Call `probe_variables` with `cases` that have a value for every question literal."""
        variable_names = [get_literal_variable(index) for index in range(len(self.task.literals))]
        return await self.probe_variables(program, variable_names, cases, timeout_seconds)

    async def probe_variables(
        self,
        program: str,
        variable_names: Sequence[str],
        cases: Cases,
        timeout_seconds: float = PROBE_TIMEOUT_SECONDS,
    ) -> list[Any] | None:
        """Run synthetic `cases` in one sandbox instance, on the first rows of the tables.

        Return a value or a `CaseError` for each case, or None if the instance is aborted, for
        example after `timeout_seconds`.
        """
        executor = self.with_tables(self.task.data.test_run_sample) if self.task.data else self
        timeout_seconds = min(self.timeout, timeout_seconds)
        cases = _preserve_number_formats(program, cases)

        async def run_cases(program: str, payload: str) -> list[Any]:
            code = self._prepare_program(program)
            result = await self.sandbox.run_cases(
                code, variable_names, cases, timeout_seconds, self.now, payload
            )
            return result[0]

        try:
            return await executor._run_cases(program, run_cases)
        except InstanceAbortedError:
            return None

    async def run_many(
        self, program: str, variable_names: Sequence[str], cases: Cases
    ) -> list[Any]:
        """Return a value or a `CaseError` for each of `cases`, using `batch_runner`.

        An instrumented program may yield a tuple of that and its branch outcome flags. A case
        that times out on exact arithmetic is rerun on floats.
        """
        cases = _preserve_number_formats(program, cases)

        async def run_cases(program: str, payload: str) -> list[Any]:
            code = self._prepare_program(program)
            values = await self.batch_runner(code, variable_names, cases, payload)
            for index, value in enumerate(values):
                if _is_exact_arithmetic_timeout(value):
                    float_code = self._prepare_program(program, uses_floats=True)
                    (values[index],) = await self.batch_runner(
                        float_code, variable_names, [cases[index]], payload
                    )
            return values

        return await self._run_cases(program, run_cases)

    async def can_run_without_table(self, program: str) -> bool:
        """Return whether `program` succeeds with a dummy value in place of the rows."""
        result = await self.sandbox.run(f"{ROWS_VARIABLE} = 1\n{program}", self.timeout)
        return not result.failure

    async def _run_cases(
        self, program: str, runner: Callable[[str, str], Awaitable[list[Any]]]
    ) -> list[Any]:
        """Call `runner(program, payload)`; for a query wrapper, also run each case's SQL."""
        if not is_query(program):
            return await self._run_with_payload(program, runner, list)
        values = []
        for wrapper_value in await runner(program, ""):
            try:
                values.append(await self.run_sql(_extract_sql(wrapper_value)))
            except NoAnswerError as error:
                values.append(CaseError("query", error.fault.detail))
        return values

    async def _run_with_payload[T](
        self,
        program: str,
        runner: Callable[[str, str], Awaitable[T]],
        get_outcomes: Callable[[T], list[Any]],
    ) -> T:
        """Call `runner(program, payload)` with only the columns that `program` references.

        Retry with all columns if any of `get_outcomes(result)` is a `NEEDS_ALL_COLUMNS` error.
        """
        tables = self.task.data
        if not tables:
            return await runner(program, "")
        for column_refs in (find_referenced_columns(program, tables), tables.column_refs):
            payload = await asyncio.to_thread(build_payload, tables, column_refs)
            result = await runner(program, payload)
            if not any(
                isinstance(outcome, CaseError) and outcome.error_type == NEEDS_ALL_COLUMNS
                for outcome in get_outcomes(result)
            ):
                break
        return result

    async def _run_exact(self, program: str, payload: str) -> RunResult:
        """Run `program` on exact arithmetic, and fall back to floats if that is too slow."""
        start_time = time.monotonic()
        code = self._prepare_program(program)
        result = await self.sandbox.run(code, self.timeout, self.now, payload)
        if not _is_exact_arithmetic_timeout(result.failure):
            return result
        remaining_seconds = max(self.timeout - (time.monotonic() - start_time), self.timeout / 4)
        float_code = self._prepare_program(program, uses_floats=True)
        result = await self.sandbox.run(float_code, remaining_seconds, self.now)
        if result.failure and result.failure.error_type == TIME_LIMIT:
            return RunResult(failure=make_timeout_error(self.timeout))
        return result

    async def _run_unmodified(self, program: str, payload: str) -> RunResult:
        """Run `program` on floats. Remove a rounding error only if an exact run confirms it."""
        result = await self.sandbox.run(program, self.timeout, self.now, payload)
        if not may_have_float_error(result.value):
            return result
        exact_code = enable_exact_arithmetic(program)
        exact_result = await self.sandbox.run(exact_code, min(self.timeout, 1), self.now, payload)
        with suppress(ArithmeticError, ValueError):  # The value contains NaN or infinity.
            if is_close_value(exact_result.value, result.value):
                return exact_result
        return result

    def _prepare_program(self, program: str, *, uses_floats: bool = False) -> str:
        long_digits = self.task.question_values.long_digits
        ties_to_even = self.task.output_format.ties_to_even
        return _prepare_program(program, long_digits, ties_to_even, uses_floats)


def apply_exact_arithmetic(program: str, ties_to_even: bool) -> str:
    """Rewrite `program` to use exact arithmetic, and to round half up unless `ties_to_even`."""
    return enable_exact_arithmetic(_apply_rounding_mode(program, ties_to_even))


def _apply_rounding_mode(program: str, ties_to_even: bool) -> str:
    return program if ties_to_even else apply_half_up_rounding(program)


@functools.lru_cache(maxsize=512)
def _prepare_program(
    program: str, long_digits: frozenset[str], ties_to_even: bool, uses_floats: bool
) -> str:
    """Return the code that the sandbox runs for `program`."""
    if uses_floats:
        return FLOAT_MODE_HEADER + _apply_rounding_mode(program, ties_to_even)
    program = restore_long_decimals(program, long_digits)
    return FLOAT_FALLBACK_HEADER + apply_exact_arithmetic(program, ties_to_even)


def _extract_sql(wrapper_value: Any) -> str:
    """Return the SQL in a query wrapper's return value, with its parameters bound."""
    if isinstance(wrapper_value, CaseError):
        raise NoAnswerError(wrapper_value.fault)
    if not isinstance(wrapper_value, dict) or not isinstance(wrapper_value.get(QUERY_KEY), str):
        raise NoAnswerError("The query can't be read; ask again.")
    return bind_parameters(wrapper_value[QUERY_KEY], wrapper_value)


def _preserve_number_formats(program: str, cases: Cases) -> Cases:
    """Convert numbers such as 3.10 to `Decimal` if `program` could observe the trailing zero.

    Decimals are slow to serialize, so other programs get `cases` unchanged.
    """
    if not may_treat_numbers_as_strings(program):
        return cases
    if not any(isinstance(value, FormattedNumber) for case in cases for value in case):
        return cases
    return [
        [Decimal(value.text) if isinstance(value, FormattedNumber) else value for value in case]
        for case in cases
    ]


def _is_exact_arithmetic_timeout(value: Any) -> bool:
    failure = value[0] if type(value) is tuple else value  # An instrumented program adds flags.
    return type(failure) is CaseError and failure.error_type == EXACT_ARITHMETIC_TIMEOUT
