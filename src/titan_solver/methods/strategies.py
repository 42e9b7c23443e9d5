"""How drafts are executed and repaired, for questions with and without tables."""

import ast
import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from titan_solver._support.loop import gather_or_cancel
from titan_solver.errors import Fault, NoAnswerError
from titan_solver.execution.differential import ExecutionResult, run_differential
from titan_solver.execution.executor import Executor
from titan_solver.methods.confirmations import CopyResolver
from titan_solver.methods.drafts import CallBudget, Draft, build_recheck_draft, build_repair_draft
from titan_solver.methods.inquiry import Inquiry
from titan_solver.methods.missing_inputs import find_missing_input_in_script
from titan_solver.methods.profiles import Profile
from titan_solver.methods.vote_state import VoteState, is_written_in_sql
from titan_solver.result import Attempt
from titan_solver.script import TOO_COMPLEX_MESSAGE
from titan_solver.script.syntax import parse
from titan_solver.sql.program import is_query
from titan_solver.validation.rule import Finding, Severity
from titan_solver.validation.runner import CheckedAttempt, RuleSelection, run_rules
from titan_solver.values.agreement import are_equivalent
lazy from titan_solver.execution.null_handling import retry_without_null_rows
lazy from titan_solver.sql.worker_pool import prestart_worker
lazy from titan_solver.validation.preload import preload_columns


class Strategy(Protocol):
    async def check_attempts(self, attempts: Sequence[Attempt]) -> list[CheckedAttempt]:
        """Finish running the `attempts` that drafts returned, and apply the rules to them."""

    def build_repair(self, attempt: Attempt, problem: str) -> Draft:
        """Return a draft that shows the model `attempt` and its `problem`."""

    def build_second_look(self, state: VoteState) -> Draft | None:
        """Return a draft that tries again, if the leading value is that nothing was found."""


class TextStrategy:
    def __init__(self, inquiry: Inquiry, selection: RuleSelection, budget: CallBudget) -> None:
        self._inquiry = inquiry
        self._checker = _Checker(selection)
        self._copy_resolver = CopyResolver(inquiry, budget)
        self._resolves_copies = "input.miscopied" not in selection.disabled_ids

    async def check_attempts(self, attempts: Sequence[Attempt]) -> list[CheckedAttempt]:
        return await gather_or_cancel(*map(self._check_attempt, attempts))

    def build_repair(self, attempt: Attempt, problem: str) -> Draft:
        return build_repair_draft(attempt, problem)

    def build_second_look(self, state: VoteState) -> Draft | None:
        best = state.leading_group[0]
        return (
            build_recheck_draft(best) if _is_empty_search(best.value, best.program or "") else None
        )

    async def _check_attempt(self, attempt: Attempt) -> CheckedAttempt:
        executor = self._inquiry.executor
        try:
            if attempt.program and self._resolves_copies:
                attempt, executor = await self._copy_resolver.resolve(attempt)
        except RecursionError:
            return CheckedAttempt(Attempt(fault=Fault("reply", TOO_COMPLEX_MESSAGE)))
        return await self._checker.check(attempt, executor)


class TableStrategy:
    def __init__(self, inquiry: Inquiry, selection: RuleSelection, profile: Profile) -> None:
        assert inquiry.task.data
        self._inquiry = inquiry
        self._tables = inquiry.task.data
        self._profile = profile
        self._checker = _Checker(selection)
        self._queries: list[Attempt] = []
        self._unchanged_attempts: list[Attempt] = []
        self._null_skipping_attempts: list[Attempt] = []
        prestart_worker()

    async def check_attempts(self, attempts: Sequence[Attempt]) -> list[CheckedAttempt]:
        results = iter(await self._execute([attempt for attempt in attempts if attempt.program]))
        executed = [next(results) if item.program else ExecutionResult(item) for item in attempts]
        self._unchanged_attempts += [
            result.attempt for result in executed if not result.attempt.fault
        ]
        executed = [await self._skip_null_rows(result) for result in executed]
        checked_attempts = await gather_or_cancel(*map(self._check_result, executed))
        for checked in checked_attempts:
            self._inquiry.report_attempt(checked.attempt)
        return checked_attempts

    def build_repair(self, attempt: Attempt, problem: str) -> Draft:
        """The prompt extends the first one, so that an embedded model need not read it again."""
        script_draft, query_draft = self._profile.drafts
        suffix = self._inquiry.render_template(
            "table_repair", script=attempt.script or "", error=problem
        )
        draft = query_draft if is_written_in_sql(attempt) else script_draft
        return replace(draft, phase="repair", fields={"more": suffix})

    def build_second_look(self, state: VoteState) -> Draft | None:
        for attempt in state.leading_group:
            for finding in state.list_open_findings([attempt], Severity.HINT):
                if finding.repair_hint:
                    may_quote = bool(self._inquiry.settings.preview_rows)
                    return self.build_repair(attempt, describe_problems([finding], may_quote))
        return None

    async def _check_result(self, result: ExecutionResult) -> CheckedAttempt:
        """A script that took its value from a query also gets that query's findings."""
        executor = self._inquiry.executor
        checked = await self._checker.check(result.attempt, executor, result.sample_executor)
        if result.reference is None:
            return checked
        reference = await self._checker.check(result.reference, executor)
        severities = (Severity.PROGRAM, Severity.DATA)
        inherited = [item for item in reference.findings if item.severity in severities]
        return replace(checked, findings=[*checked.findings, *inherited])

    async def _execute(self, attempts: list[Attempt]) -> list[ExecutionResult]:
        """On large tables, an earlier query spares a new script its run on all rows."""
        has_script = not all(is_query(attempt.program) for attempt in attempts)
        earlier_queries = list(self._queries) if self._tables.is_large and has_script else []
        self._queries += [attempt for attempt in attempts if is_query(attempt.program)]
        await preload_columns(attempts, self._inquiry.executor)
        results = await run_differential([*attempts, *earlier_queries], self._inquiry.executor)
        return results[: len(attempts)]

    async def _skip_null_rows(self, result: ExecutionResult) -> ExecutionResult:
        """Run a script that fails on a missing cell without such rows, as a query would.

        That is a guess at its intent, so two such scripts alone must not confirm a value.
        """
        executor = result.sample_executor or self._inquiry.executor
        retried = await retry_without_null_rows(result.attempt, self._tables, executor)
        if retried is None:
            return result
        retry_result = ExecutionResult(retried)
        if self._tables.is_large:
            (retry_result,) = await self._execute([retried])

        def is_agreeing(other: Attempt) -> bool:
            output_format = self._inquiry.task.output_format
            return are_equivalent(retry_result.attempt.value, other.value, output_format)

        is_supported = any(map(is_agreeing, self._unchanged_attempts))
        if any(map(is_agreeing, self._null_skipping_attempts)) and not is_supported:
            return result
        self._null_skipping_attempts.append(retry_result.attempt)
        return retry_result


class _Checker:
    """Runs the rules once for each distinct program."""

    def __init__(self, selection: RuleSelection) -> None:
        self._selection = selection
        self._results: dict[str, asyncio.Future[CheckedAttempt]] = {}

    async def check(
        self, attempt: Attempt, executor: Executor, sample_executor: Executor | None = None
    ) -> CheckedAttempt:
        program = attempt.program
        if program is None:
            return CheckedAttempt(attempt)
        try:
            if not is_query(program) and (
                fault := find_missing_input_in_script(attempt, executor.task.question)
            ):
                return CheckedAttempt(replace(attempt, value=None, fault=fault, weight=0.0))
            if attempt.fault:
                return CheckedAttempt(attempt)
            if program not in self._results:
                work = run_rules(
                    attempt, executor, self._selection, sample_executor=sample_executor
                )
                self._results[program] = asyncio.ensure_future(work)
            checked = await self._results[program]
        except NoAnswerError, RecursionError:
            return CheckedAttempt(Attempt(fault=Fault("reply", TOO_COMPLEX_MESSAGE)))
        return replace(
            checked, attempt=replace(checked.attempt, script=attempt.script, steps=attempt.steps)
        )


def describe_problems(findings: Sequence[Finding], may_quote: bool) -> str:
    """Return the first few `findings` with their hints, as text for a repair prompt."""
    sentences = []
    for finding in findings[:3]:
        sentences.append(
            finding.message if may_quote else finding.redacted_message or finding.message
        )
        if finding.repair_hint:
            sentences.append(finding.repair_hint)
    return ". ".join(sentences)


def _is_empty_search(value: Any, program: str) -> bool:
    """Return whether a search found nothing, as it also does if it looks for the wrong thing."""
    if isinstance(value, bool) or value not in (0, "", [], {}):
        return False
    for node in ast.walk(parse(program)):
        match node:
            case ast.comprehension() | ast.For() | ast.While():
                return True
            case ast.Attribute(attr="count" | "findall") | ast.Name("filter"):
                return True
    return False
