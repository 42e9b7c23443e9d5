"""`run_rules`, the only entry point for checking an attempt."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, field, replace

from titan_solver._support.digest import compute_digest
from titan_solver.errors import RETRY_HINT, Fault
from titan_solver.execution.executor import Executor
from titan_solver.result import Attempt
from titan_solver.validation.context import RuleContext
from titan_solver.validation.probes import measure_input_sensitivity
from titan_solver.validation.registry import list_table_rules, list_text_rules
from titan_solver.validation.rule import Finding, ModelClass, Rule, Severity
lazy from titan_solver.execution.table_usage import analyze_table_usage
lazy from titan_solver.validation.evidence import describe_counted_rows


@dataclass(frozen=True)
class RuleSelection:
    """The rules that are on for `model_class`, without `disabled_ids`.

    `severities` and `rule_ids` restrict them further, unless they are empty.
    """

    model_class: ModelClass = "large"
    disabled_ids: Collection[str] = ()
    severities: Collection[Severity] = ()
    rule_ids: Collection[str] = ()

    def includes(self, rule: Rule) -> bool:
        if self.severities and rule.severity not in self.severities:
            return False
        if self.rule_ids and rule.id not in self.rule_ids:
            return False
        return self.model_class in rule.models and rule.id not in self.disabled_ids


@dataclass(frozen=True)
class CheckedAttempt:
    """An attempt with its findings, and the `evidence` on the rows that it used.

    A rejected attempt has a fault instead of a value.
    """

    attempt: Attempt
    findings: Sequence[Finding] = field(default_factory=tuple)
    evidence: Sequence[str] = field(default_factory=tuple)


async def run_rules(
    attempt: Attempt,
    executor: Executor,
    selection: RuleSelection,
    *,
    sample_executor: Executor | None = None,
    is_new: bool = True,
) -> CheckedAttempt:
    """Check `attempt`, and add its doubts. `RuleContext` explains the keywords.

    Findings that the user has already decided on are omitted. Raise `NoAnswerError` if the
    attempt is a query that cannot be analyzed.
    """
    if attempt.fault or attempt.program is None:
        return CheckedAttempt(attempt)
    context = RuleContext(attempt, executor, sample_executor, is_new)
    if executor.task.data:
        rules = list_table_rules()
        context.table_usage = await analyze_table_usage(attempt.program, executor)
    else:
        rules = list_text_rules()
        indexes = sorted(context.binding.uses.keys() - context.binding.shared)
        context.sensitivity = await measure_input_sensitivity(context.binding, indexes, executor)

    findings: list[Finding] = []
    doubts: dict[str, str] = {}
    for rule in filter(selection.includes, rules):
        if rule.reads_english and not context.question.is_english:
            continue
        for finding in await _run_rule(rule, context):
            if rule.severity is Severity.REJECT:
                return CheckedAttempt(reject_attempt(attempt, finding.message), [finding])
            if finding.key not in executor.task.decided_keys:
                findings.append(finding)
                if rule.severity not in (Severity.HINT, Severity.ASSUMPTION):
                    doubts[rule.id] = rule.doubt
    evidence = (
        await describe_counted_rows(context)
        if executor.task.data and not selection.rule_ids
        else []
    )
    checked = replace(
        attempt,
        doubts=list(doubts.values()),
        rule_ids=list(doubts),
    )
    return CheckedAttempt(checked, findings, evidence)


def reject_attempt(attempt: Attempt, message: str) -> Attempt:
    """Return `attempt` without a value or a vote, and with `message` as its fault."""
    return replace(attempt, value=None, fault=Fault("veto", message, RETRY_HINT), weight=0.0)


async def _run_rule(rule: Rule, context: RuleContext) -> list[Finding]:
    generator = rule.check(context)
    if isinstance(generator, AsyncIterator):
        findings = [finding async for finding in generator]
    elif context.task.data:  # It may query DuckDB, which must not block the event loop.
        findings = await asyncio.to_thread(list, generator)
    else:
        findings = list(generator)
    return [
        replace(
            finding,
            rule_id=rule.id,
            severity=rule.severity,
            key=finding.key or compute_digest([rule.id, finding.message]),
        )
        for finding in findings
    ]
