"""Choose the next drafts of a cross-check, within its call budget."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice

from titan_solver.methods.drafts import CallBudget, Draft
from titan_solver.methods.inquiry import SAMPLING_TEMPERATURE
from titan_solver.methods.review import Review
from titan_solver.methods.strategies import Strategy, describe_problems
from titan_solver.methods.vote_state import VoteState, is_written_in_sql
from titan_solver.result import Attempt
from titan_solver.settings import Settings
from titan_solver.validation.rule import Severity

MIN_AGREEING_DRAFTS = 2


class DraftQueue:
    """`repairs` come first, and then the profile's drafts in order."""

    def __init__(
        self, state: VoteState, strategy: Strategy, budget: CallBudget, settings: Settings
    ) -> None:
        self._state = state
        self._strategy = strategy
        self._budget = budget
        self._may_quote = not state.task.data or bool(settings.preview_rows)
        self._drafts: Iterator[Draft] = state.profile.iter_drafts(settings)
        self.repairs: list[Draft] = []
        self._has_second_look = False
        self._has_generalized = False

    def take_drafts(self, count: int) -> list[Draft]:
        """Return up to `count` drafts, and deduct their calls from the budget."""
        drafts: list[Draft] = []
        while len(drafts) < count and self._budget.remaining_calls:
            draft = self.repairs.pop(0) if self.repairs else self._take_regular_draft()
            if draft is None:
                break
            if self._budget.try_spend(draft.call_count):
                drafts.append(draft)
        return drafts

    def queue_repair(self, attempt: Attempt, awaits_review: bool) -> None:
        """Queue a repair if one could save `attempt`. A review takes precedence for findings."""
        profile = self._state.profile
        problem = ""
        if attempt.fault:
            if profile.repairs_errors and attempt.script and attempt.fault.error_type != "missing":
                redacted_message = "" if self._may_quote else attempt.fault.redacted_message
                problem = redacted_message or attempt.fault.detail
        elif profile.repairs_errors or self._state.task.data:
            severities = [Severity.BLOCK] if awaits_review else [Severity.BLOCK, Severity.PROGRAM]
            findings = [
                finding
                for finding in self._state.list_open_findings([attempt], *severities)
                if finding.repair_hint
                or (finding.severity is Severity.PROGRAM and finding.is_fixable)
            ]
            problem = describe_problems(findings, self._may_quote)
        if problem:
            self.repairs.append(self._strategy.build_repair(attempt, problem))

    def restart_with_reason(self, review: Review) -> None:
        """Make every further draft a rewrite of a reviewed program, with the review's reason."""
        # Other prompts must not have the words that mark a query prompt or a review prompt.
        reason = re.sub("(?i)verdict", "decision", review.reason).replace("SQL", "query")
        problem = f"A review found this: {reason.rstrip('.')}"
        self.repairs = [
            self._strategy.build_repair(attempt, problem) for attempt in review.attempts
        ]
        self._resample(self.repairs)
        self._has_second_look = True

    def skip_multi_call_drafts(self) -> None:
        self._drafts = (draft for draft in self._drafts if draft.call_count == 1)

    def queue_follow_ups(self) -> int:
        """Return how many drafts a value that has its margin still needs, and queue them."""
        state = self._state
        self.repairs = []
        if not self._has_second_look and (draft := self._strategy.build_second_look(state)):
            self._has_second_look = True
            self.repairs = [draft]
            if not state.task.data:  # The first prompts would only repeat their mistake.
                self._resample([draft])
        elif state.task.data:
            return int(
                self._select_language() is not None and state.profile.requires_both_languages
            )
        elif not self._has_generalized:
            self._queue_generalizations()
        return len(self.repairs)

    def _queue_generalizations(self) -> None:
        """Ask for scripts that also pass the earlier cases, so that the result can be reused."""
        failures = [
            (attempt, finding)
            for attempt in self._state.leading_group
            for finding in self._state.list_open_findings([attempt], Severity.WARNING)
            if finding.rule_id == "program.fails-earlier-case"
        ]
        missing_count = MIN_AGREEING_DRAFTS - (len(self._state.leading_group) - len(failures))
        for attempt, finding in failures[: max(0, missing_count)]:
            self._has_generalized = True
            self.repairs.append(self._strategy.build_repair(attempt, finding.message))

    def _resample(self, drafts: Sequence[Draft]) -> None:
        self._drafts = cycle([replace(draft, temperature=SAMPLING_TEMPERATURE) for draft in drafts])

    def _take_regular_draft(self) -> Draft | None:
        needs_query = self._select_language()
        if needs_query is None:
            return next(self._drafts, None)
        upcoming = list(islice(self._drafts, len(self._state.profile.fallback_drafts)))
        draft = next((item for item in upcoming if (item.style == "query") == needs_query), None)
        self._drafts = chain([item for item in upcoming if item is not draft], self._drafts)
        return draft

    def _select_language(self) -> bool | None:
        """Return whether the next draft must be a query, or None if either language will do."""
        state = self._state
        if not state.task.data or not state.groups:
            return None
        if state.profile.requires_both_languages or state.overruled:
            return state.find_missing_language(state.leading_group)
        # The model has said that one language cannot do it.
        if any(item.fault and item.fault.error_type == "missing" for item in state.attempts):
            return is_written_in_sql(state.leading_group[0])
        return None
