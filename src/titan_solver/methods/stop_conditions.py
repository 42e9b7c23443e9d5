"""Decide when a cross-check stops without a confirmed value. Nothing here has side effects."""

from titan_solver.methods.draft_queue import MIN_AGREEING_DRAFTS
from titan_solver.methods.vote_state import VoteState
from titan_solver.methods.voting import compute_margin, get_missing_input_messages
from titan_solver.validation.rule import Finding, Severity

TWO_READINGS_MESSAGE = (
    "Two scripts pass the checks and give different values; compare the candidates, or say "
    "which rows and columns you mean."
)
SPLIT_MESSAGE = "The scripts keep giving two different values. Which of the candidates do you mean?"
MOSTLY_FAILED_MESSAGE = (
    "Most of the model's scripts failed; check the best candidate's script, reword the question, "
    "or try a stronger model."
)
EMPTY_RESULT_MESSAGE = "Some scripts find no such rows, and another does; say which rows count."


def decide_vote(state: VoteState, is_exhausted: bool, has_remedy: bool) -> list[str] | None:
    """Return None to continue, or else what the user must do, which may be an empty list.

    `is_exhausted` says that no calls remain, and `has_remedy` that a review or a repair is
    still to come.
    """
    if _is_deferred_by_review(state):
        assert state.review
        return [state.review.reason or SPLIT_MESSAGE]
    if need := _find_program_need(state, is_exhausted, has_remedy) or _find_input_need(state):
        return [need]
    # A tie is a reason for drafts to differ, so further drafts would not settle it.
    if any(
        not item.original_decision
        for item in state.list_open_findings(state.leading_group, Severity.DATA)
    ):
        return []
    if not state.groups and len(state.attempts) >= state.profile.max_failed_attempts:
        return []
    is_contested = compute_margin(state.groups[1:2]) >= MIN_AGREEING_DRAFTS
    if state.missing_vote_count and state.task.field_literals and is_contested:
        return []  # Two readings each have their scripts. A narrow vote must not decide a column.
    return None


def list_unconfirmed_assumptions(state: VoteState) -> list[Finding]:
    """Return the leading value's assumed numbers, once no further draft could avoid them."""
    if _is_deferred_by_review(state) or _is_input_declared_missing(state):
        return []
    is_unavoidable = all(
        state.list_open_findings(group, Severity.ASSUMPTION) for group in state.groups
    )
    if state.missing_vote_count and not is_unavoidable:
        return []
    return state.list_open_findings(state.leading_group, Severity.ASSUMPTION)


def _is_deferred_by_review(state: VoteState) -> bool:
    """Return whether the review asks the user, or demands a fix that only the user may make."""
    return bool(state.review and state.review.verdict != "accept" and not state.superseded_count)


def _find_program_need(state: VoteState, is_exhausted: bool, has_remedy: bool) -> str | None:
    group = state.leading_group
    findings = [state.list_open_findings([attempt], Severity.PROGRAM) for attempt in group]
    if findings and all(findings):
        is_final = len(state.attempts) > 2 or not any(item.is_fixable for item in findings[0])
        if is_exhausted or (is_final and not has_remedy):
            return findings[0][0].user_message
    voting_groups = state.voting_groups
    if state.overruled and any(
        len(group) > 1 and any(item.program == state.overruled.program for item in group)
        for group in state.groups
    ):
        return SPLIT_MESSAGE  # The further draft sides with the program that the review rejected.
    if not state.task.data or not voting_groups:
        return None
    is_settled = not state.missing_vote_count
    # Most mistakes in a filter leave no rows, so scripts that agree on that prove little.
    if is_settled and len(voting_groups) > 1 and _is_empty(group[0].value):
        return EMPTY_RESULT_MESSAGE
    if state.profile.requires_unanimity:
        if sum(not _is_empty(group[0].value) for group in voting_groups) > 1:
            return TWO_READINGS_MESSAGE
        if is_settled and 2 * len(voting_groups[0]) < len(state.attempts):
            return MOSTLY_FAILED_MESSAGE
    return None


def _find_input_need(state: VoteState) -> str | None:
    if _is_input_declared_missing(state):
        return get_missing_input_messages(state.attempts)[0]
    if findings := list_unconfirmed_assumptions(state):
        numbers = ", ".join(finding.message for finding in findings)
        return f"The script assumes {numbers}, which the question does not state; add that to it."
    return None


def _is_input_declared_missing(state: VoteState) -> bool:
    group = state.leading_group
    declaration_count = sum(bool(get_missing_input_messages([item])) for item in state.attempts)
    if declaration_count >= max(2, len(group)):
        return True
    # On tables, one draft may only be saying that its language lacks a function.
    if state.task.data or not declaration_count:
        return False
    invents_input = any("input.invented" in attempt.rule_ids for attempt in group)
    return invents_input or bool(state.list_open_findings(group, Severity.ASSUMPTION))


def _is_empty(value: object) -> bool:
    return value in (0, []) and value is not False
