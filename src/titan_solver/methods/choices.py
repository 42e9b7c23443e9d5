"""Turn a finished cross-check into its result: one value, or the choices that the user has."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from titan_solver.execution.differential import run_differential
from titan_solver.execution.executor import Executor
from titan_solver.methods.inquiry import Inquiry
from titan_solver.methods.profiles import PROFILES
from titan_solver.methods.vote_state import NO_VOTE_WEIGHT, VoteState
from titan_solver.methods.voting import Choice, VoteGroup, VoteResult, tally_votes
from titan_solver.question.decisions import Resolution
from titan_solver.result import Attempt
from titan_solver.sql.program import is_query
from titan_solver.validation.decisions import apply_decisions
from titan_solver.validation.rule import Finding, Severity
from titan_solver.validation.runner import RuleSelection, run_rules
from titan_solver.values.tabular import is_table
lazy from titan_solver.execution.null_handling import retry_without_null_rows
lazy from titan_solver.sql.describe import describe_query
lazy from titan_solver.validation.anomalies.anomaly import Anomaly

MAX_SEPARATE_CHOICES = 3
ONE_LANGUAGE_DOUBT = "no draft in the other language bears it out"


async def finalize_vote(state: VoteState, needs: list[str], executor: Executor) -> VoteResult:
    """An open finding on the data replaces `needs`, unless the programs have findings too."""
    groups = list(state.groups)
    if state.review and not state.superseded_count and needs:
        preferred_program = state.review.preferred.program
        groups.sort(key=lambda group: all(item.program != preferred_program for item in group))
    best_group = [item for item in groups[0] if item.weight > NO_VOTE_WEIGHT] if groups else []
    best_group = best_group or (groups[0] if groups else [])
    data_findings = state.list_open_findings(best_group, Severity.DATA)
    choices = [_build_group_choice(group, state) for group in groups]
    if data_findings and not state.list_open_findings(best_group, Severity.PROGRAM):
        data_choices = await _build_data_choices(best_group, data_findings, state, executor)
        choices = _drop_repeated_values([*data_choices, *choices[1:]])
        needs = [_format_question(data_findings)]
    resolutions = _list_resolutions(best_group, state)
    if needs or state.missing_vote_count:
        open_findings = state.list_open_findings(best_group, Severity.PROGRAM, Severity.DATA)
        resolutions += [
            Resolution(item.key, item.rule_id, item.message, "open") for item in open_findings
        ]
    else:  # A hint that no review has seen must not prevent reuse.
        hints = state.list_open_findings(best_group, Severity.HINT)
        resolutions += [Resolution(item.key, item.rule_id, "", "accepted") for item in hints]
    # A query's evidence is the most precise, and the script's would mostly repeat it.
    source = min(best_group, key=lambda attempt: not is_query(attempt.program), default=None)
    return VoteResult(
        attempts=_require_both_languages(state),
        required_margin=state.required_margin,
        needs=needs,
        task=state.task,
        choices=choices,
        resolutions=resolutions,
        evidence=[*state.get_checked(source).evidence, *_describe_extra_columns(best_group)]
        if source
        else [],
    )


def select_reparse_choice(state: VoteState) -> Choice | None:
    """Return the choice that restores unparsed cells, if the review asks for just that.

    New drafts could not do it, since they see those cells as missing.
    """
    review = state.review
    if not review or review.verdict != "fix" or len(state.groups) > 1:
        return None
    findings = state.list_open_findings(state.leading_group, Severity.PROGRAM, Severity.DATA)
    if not findings or not all(item.is_reparse and item.alternative for item in findings):
        return None
    choice = _build_choice(state.leading_group, findings, findings, state)
    note = f"Fixed after review: {review.reason}"
    return replace(
        choice, resolutions=[replace(item, note=item.note or note) for item in choice.resolutions]
    )


async def confirm_choice(choice: Choice, selection: RuleSelection, inquiry: Inquiry) -> VoteResult:
    """Run the programs of `choice` on the data as decided. This calls no model.

    The result is unsure again if the decisions expose a further finding.
    """
    task = await asyncio.to_thread(apply_decisions, inquiry.task, choice.decisions)
    executor = replace(inquiry.executor, task=task)
    state = VoteState(task, PROFILES["general"], required_margin=1)
    selection = replace(selection, severities=[Severity.DATA, Severity.HINT])
    for result in await run_differential(choice.attempts, executor):
        attempt = await _skip_null_rows(result.attempt, result.sample_executor or executor)
        if attempt is not result.attempt and result.sample_executor:
            continue
        checked = await run_rules(
            attempt, executor, selection, sample_executor=result.sample_executor
        )
        state.resolutions |= {item.key: item for item in choice.resolutions if item.key}
        state.add_attempts([checked])
    vote = await finalize_vote(state, [], executor)
    settled = [item for item in choice.resolutions if item not in vote.resolutions]
    return replace(vote, resolutions=[*settled, *vote.resolutions], decisions=choice.decisions)


def _drop_repeated_values(choices: list[Choice]) -> list[Choice]:
    values = [choice.attempts[0].value for choice in choices]
    return [choice for index, choice in enumerate(choices) if values.index(values[index]) == index]


def _build_group_choice(group: VoteGroup, state: VoteState) -> Choice:
    description = " ".join(next((attempt.steps for attempt in group if attempt.steps), []))
    queries = [attempt.script for attempt in group if is_query(attempt.program)]
    if queries and not description:
        description = " ".join(describe_query(queries[0] or ""))
    if state.review:
        programs = {attempt.program for attempt in group}
        for attempt, reading in zip(state.review.attempts, state.review.readings, strict=False):
            if attempt.program in programs:
                description = reading
    description = description[:300] or "As its script computes it"
    return replace(_build_choice(group, [], [], state), description=description)


async def _build_data_choices(
    group: VoteGroup, findings: list[Finding], state: VoteState, executor: Executor
) -> list[Choice]:
    """Return the readings of `findings`: all corrected, none corrected, and each by itself."""
    original = _build_choice(group, findings, [], state)
    correctable = [finding for finding in findings if finding.alternative]
    choices = [
        _build_choice(group, findings, [item], state) for item in correctable[:MAX_SEPARATE_CHOICES]
    ]
    edits = [
        item for item in correctable if item.original_decision and not item.original_decision.edit
    ]
    # Two corrections of one column are usually different remedies for the same cells.
    if len({item.original_decision.column for item in edits if item.original_decision}) > 1:
        combined = _build_choice(group, findings, edits, state)
        task = await asyncio.to_thread(apply_decisions, state.task, combined.decisions)
        edited_executor = replace(executor, task=task)
        best = min(group, key=lambda attempt: not is_query(attempt.program))
        attempt = await _skip_null_rows((await edited_executor.run(best))[0], edited_executor)
        if not attempt.fault:
            choices.insert(0, replace(combined, attempts=[attempt]))
    is_fix_advised = state.review is not None and state.review.verdict == "fix"
    prefers_original = all(item.prefers_original for item in findings) and not is_fix_advised
    choices.insert(0 if prefers_original else 1, original)
    return choices


def _build_choice(
    group: VoteGroup, findings: Sequence[Finding], corrected: Sequence[Finding], state: VoteState
) -> Choice:
    """Return the choice that takes the alternative of each of `corrected`, among `findings`."""
    decisions = []
    descriptions = []
    resolutions = _list_resolutions(group, state)
    for finding in state.list_open_findings(group, Severity.PROGRAM, Severity.ASSUMPTION):
        note = f"{finding.message}. You accepted this."
        resolutions.append(
            Resolution(finding.key, finding.rule_id, finding.message, "accepted", note)
        )
    for finding in findings:
        alternative = finding.alternative if finding in corrected else None
        decision = alternative.decision if alternative else finding.original_decision
        if alternative or not corrected:
            descriptions.append(
                alternative.description if alternative else finding.original_description
            )
        # A decision is stored apart from the script, so that the user can undo it.
        key = "" if decision else finding.key
        note = "" if decision else f"{finding.message}. You chose this answer."
        is_fixed = decision is not None and decision.edit is not None
        resolutions.append(
            Resolution(
                key, finding.rule_id, finding.message, "fixed" if is_fixed else "accepted", note
            )
        )
        if decision:
            decisions.append(decision)
    attempts = list(group)
    if len(corrected) == 1:
        attempts = _list_alternative_attempts(group, corrected[0], state)
    # Edits to cells come first, since dropping rows changes the row indexes.
    decisions.sort(key=lambda decision: not decision.column)
    if not corrected and len(set(descriptions)) > 1:
        descriptions = [Anomaly.original_description]
    first, *others = list(dict.fromkeys(descriptions)) or [""]
    description = "; ".join([first, *(text[:1].lower() + text[1:] for text in others)])
    return Choice(description, attempts, decisions, resolutions)


def _list_alternative_attempts(group: VoteGroup, finding: Finding, state: VoteState) -> VoteGroup:
    """Return the alternative of `finding`, with those of the other programs that agree with it."""
    assert finding.alternative
    reference = finding.alternative.attempt
    attempts = {
        other.alternative.attempt.program: other.alternative.attempt
        for attempt in group
        for other in state.get_checked(attempt).findings
        if other.key == finding.key and other.alternative
    }
    groups = tally_votes(list(attempts.values()), state.task.output_format)
    return next(
        group for group in groups if any(item.program == reference.program for item in group)
    )


def _list_resolutions(group: VoteGroup, state: VoteState) -> list[Resolution]:
    """Return the settled findings of `group`, and those that a rewrite has removed."""
    keys = {finding.key for attempt in group for finding in state.get_checked(attempt).findings}
    resolutions = [item for key, item in state.resolutions.items() if key in keys]
    if state.review and state.superseded_count:
        note = f"Fixed after review: {state.review.reason}"
        earlier_findings = {
            finding.key: finding
            for checked in state.checked[: state.superseded_count]
            for finding in checked.findings
            if finding.severity in (Severity.PROGRAM, Severity.DATA)
        }
        for key, finding in earlier_findings.items():
            if key not in keys and key not in state.resolutions:
                resolutions.append(Resolution("", finding.rule_id, finding.message, "fixed", note))
    return resolutions


def _describe_extra_columns(group: VoteGroup) -> list[str]:
    """Say so if the answer has columns that only one of the agreeing programs computed."""
    widths = [len(attempt.value[0]) for attempt in group if is_table(attempt.value)]
    if len(widths) < 2 or widths.count(max(widths)) > 1:
        return []
    return [f"Only one script gave all {max(widths)} columns; the other agrees on {min(widths)}."]


def _format_question(findings: list[Finding]) -> str:
    facts = " ".join(f"{finding.message}." for finding in findings)
    return f"{facts} {findings[0].user_hint if len(findings) == 1 else 'Which reading is right?'}"


def _require_both_languages(state: VoteState) -> list[Attempt]:
    """Return the attempts. If the profile says so, those of one language share a single vote."""
    replacements = {}
    for group in state.groups:
        is_one_language = state.find_missing_language(group) is not None
        if state.profile.requires_both_languages and is_one_language and len(group) > 1:
            for attempt in group:
                doubts = [*attempt.doubts, ONE_LANGUAGE_DOUBT]
                replacements[id(attempt)] = replace(
                    attempt, weight=attempt.weight / len(group), doubts=doubts
                )
    return [replacements.get(id(attempt), attempt) for attempt in state.attempts]


async def _skip_null_rows(attempt: Attempt, executor: Executor) -> Attempt:
    tables = executor.task.data
    retried = await retry_without_null_rows(attempt, tables, executor) if tables else None
    return retried or attempt
