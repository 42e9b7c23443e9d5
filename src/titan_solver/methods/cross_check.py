"""The default method, `auto`: draft programs until one value is confirmed or the user is needed."""

from dataclasses import replace

from titan_solver._support.loop import gather_or_cancel
from titan_solver.methods.choices import confirm_choice, finalize_vote, select_reparse_choice
from titan_solver.methods.confirmations import confirm_constants
from titan_solver.methods.draft_queue import MIN_AGREEING_DRAFTS, DraftQueue
from titan_solver.methods.drafts import CallBudget
from titan_solver.methods.inquiry import Inquiry, try_method
from titan_solver.methods.profiles import select_profile
from titan_solver.methods.review import Review, request_review
from titan_solver.methods.stop_conditions import decide_vote, list_unconfirmed_assumptions
from titan_solver.methods.strategies import Strategy, TableStrategy, TextStrategy
from titan_solver.methods.vote_state import VoteState
from titan_solver.methods.voting import VoteResult
from titan_solver.result import Attempt
from titan_solver.validation.rule import Severity
from titan_solver.values.agreement import are_equivalent

_REVIEWED_SEVERITIES = (Severity.PROGRAM, Severity.DATA, Severity.HINT)


async def run_cross_check(inquiry: Inquiry) -> VoteResult:
    settings = inquiry.settings
    profile = select_profile(inquiry.model_name, settings)
    selection = profile.select_rules(settings)
    budget = CallBudget(profile.get_max_calls(settings))
    strategy: Strategy
    if inquiry.task.data:
        inquiry = inquiry.with_cross_check(uses_named_inputs=False)
        profile = profile.with_table_drafts()
        strategy = TableStrategy(inquiry, selection, profile)
    else:
        inquiry = inquiry.with_cross_check(profile.uses_named_inputs)
        strategy = TextStrategy(inquiry, selection, budget)
    state = VoteState(inquiry.task, profile, profile.required_margin or inquiry.required_margin)
    queue = DraftQueue(state, strategy, budget, settings)
    # A review shows values and findings, both of which may quote cells.
    may_review = profile.uses_review and (not inquiry.task.data or bool(settings.preview_rows))

    needs: list[str] = []
    draft_count = max(MIN_AGREEING_DRAFTS, settings.samples)
    while drafts := queue.take_drafts(draft_count):
        first_index = len(state.attempts)
        attempts = await gather_or_cancel(
            *(
                try_method(draft.generate_attempt, inquiry.with_sample(index, draft.temperature))
                for index, draft in enumerate(drafts, first_index)
            )
        )
        state.add_attempts(await strategy.check_attempts(attempts))
        if may_review and (pair := _select_attempts_to_review(state)) and budget.try_spend():
            may_review = False
            await _review_attempts(pair, state, queue, inquiry)
            if choice := select_reparse_choice(state):
                return await confirm_choice(choice, selection, inquiry)
        if not state.review or first_index >= len(state.review.attempts) + state.superseded_count:
            for draft, attempt in zip(drafts, state.attempts[first_index:], strict=True):
                if draft.phase != "repair":
                    queue.queue_repair(attempt, awaits_review=may_review)
        await _confirm_assumptions(state, inquiry, budget)

        is_exhausted = not budget.remaining_calls
        if (
            decision := decide_vote(state, is_exhausted, may_review or bool(queue.repairs))
        ) is not None:
            needs = decision
            break
        draft_count = state.missing_vote_count or queue.queue_follow_ups()
    return await finalize_vote(state, needs, inquiry.executor)


def _select_attempts_to_review(state: VoteState) -> list[Attempt]:
    """Return two attempts if they differ or have a finding, and else an empty list."""
    groups = [
        group for group in state.groups if not state.list_open_findings(group[:1], Severity.BLOCK)
    ]
    if len(groups) > 1 and state.missing_vote_count:
        return [groups[0][0], groups[1][0]]
    if groups and len(groups[0]) > 1 and state.list_open_findings(groups[0], *_REVIEWED_SEVERITIES):
        return groups[0][:2]
    return []


async def _review_attempts(
    attempts: list[Attempt], state: VoteState, queue: DraftQueue, inquiry: Inquiry
) -> None:
    findings = state.list_open_findings([*attempts, *state.leading_group], *_REVIEWED_SEVERITIES)
    review = await request_review(attempts, findings, inquiry)
    if review is None:
        return
    review = _reserve_user_decisions(review, state)
    state.apply_review(review)
    queue.repairs = []
    queue.skip_multi_call_drafts()
    if review.verdict != "fix":
        return
    data_findings = state.list_open_findings(review.attempts, Severity.DATA)
    if all(item.is_fixable and not item.is_reparse for item in data_findings):
        state.supersede_attempts()
        queue.restart_with_reason(review)


def _reserve_user_decisions(review: Review, state: VoteState) -> Review:
    """Return `review`, or a question to the user if it approves of dropping or changing rows."""
    for attempt in review.attempts:
        for finding in state.list_open_findings([attempt], Severity.DATA):
            if finding.is_fixable or not finding.original_decision:
                continue
            if attempt is review.preferred:
                drops_rows = finding.original_decision.edit is not None
            else:
                drops_rows = finding.alternative is not None and are_equivalent(
                    finding.alternative.attempt.value,
                    review.preferred.value,
                    state.task.output_format,
                )
            if drops_rows:
                return replace(review, verdict="ask", preferred=attempt, harmless_findings=[])
    return review


async def _confirm_assumptions(state: VoteState, inquiry: Inquiry, budget: CallBudget) -> None:
    """Ask whether the leading value's assumed numbers are constants, once it depends on that."""
    findings = list_unconfirmed_assumptions(state)
    descriptions = ", ".join(finding.message for finding in findings)
    if findings and await confirm_constants(descriptions, inquiry, budget):
        for finding in findings:
            state.resolve_finding(finding, f"The model takes {finding.message} as a fixed fact.")
