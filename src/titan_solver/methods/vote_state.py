"""The attempts of a cross-check so far, with their findings and the weight of their votes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from titan_solver.methods.profiles import Profile
from titan_solver.methods.review import Review
from titan_solver.methods.voting import VoteGroup, compute_margin, tally_votes
from titan_solver.question.decisions import Resolution
from titan_solver.question.task import Task
from titan_solver.result import NEGLIGIBLE_VOTE_WEIGHT, Attempt
from titan_solver.sql.program import is_query
from titan_solver.validation.rule import Finding, Severity
from titan_solver.validation.runner import CheckedAttempt
from titan_solver.values.same_data import have_same_data

# The value of an attempt with this weight is listed, but does not even count as dissent.
NO_VOTE_WEIGHT = 1e-9


@dataclass
class VoteState:
    """`attempts` have their current weights, and `groups` is their tally.

    `resolutions` are the findings that are settled, by key. After a review, the first
    `superseded_count` attempts are to be written again, and `overruled` has lost a split.
    """

    task: Task
    profile: Profile
    required_margin: float
    checked: list[CheckedAttempt] = field(default_factory=list)
    resolutions: dict[str, Resolution] = field(default_factory=dict)
    review: Review | None = None
    superseded_count: int = 0
    overruled: Attempt | None = None
    attempts: list[Attempt] = field(default_factory=list)
    groups: list[VoteGroup] = field(default_factory=list)

    @property
    def leading_group(self) -> VoteGroup:
        return self.groups[0] if self.groups else []

    @property
    def voting_groups(self) -> list[VoteGroup]:
        """The groups without their attempts that have no vote."""
        groups = ([item for item in group if item.weight > NO_VOTE_WEIGHT] for group in self.groups)
        return [group for group in groups if group]

    @property
    def missing_vote_count(self) -> int:
        """The number of further votes that the leading value needs."""
        margin = compute_margin(self.groups, self.required_margin)
        return max(0, math.ceil(self.required_margin - margin))

    def add_attempts(self, checked_attempts: Iterable[CheckedAttempt]) -> None:
        self.checked += checked_attempts
        self._recount()

    def resolve_finding(self, finding: Finding, note: str) -> None:
        """Dismiss `finding`, with `note` as its line of evidence."""
        resolution = Resolution(finding.key, finding.rule_id, finding.message, "accepted", note)
        self.resolutions[finding.key] = resolution

    def apply_review(self, review: Review) -> None:
        """Dismiss the harmless findings, and settle a split as far as `review` alone may."""
        self.review = review
        for finding in review.harmless_findings:
            self.resolve_finding(
                finding, f"{finding.message}. The review accepted this: {review.reason}"
            )
        other = next((item for item in review.attempts if item is not review.preferred), None)
        is_split = other and len(tally_votes(review.attempts, self.task.output_format)) > 1
        if review.verdict == "accept" and other and is_split:
            if have_same_data(review.preferred.value, other.value, self.task.output_format):
                preferred = self.get_checked(review.preferred)
                self.checked = [
                    preferred if item.attempt.program == other.program else item
                    for item in self.checked
                ]
            else:
                self.overruled = other
        self._recount()

    def supersede_attempts(self) -> None:
        self.superseded_count = len(self.checked)
        self._recount()

    def get_checked(self, attempt: Attempt) -> CheckedAttempt:
        return next(
            item for item in reversed(self.checked) if item.attempt.program == attempt.program
        )

    def list_open_findings(
        self, attempts: Iterable[Attempt], *severities: Severity
    ) -> list[Finding]:
        """Return the distinct unsettled findings of `attempts`, those of a query first."""
        findings: dict[str, Finding] = {}
        for attempt in sorted(attempts, key=lambda attempt: not is_query(attempt.program)):
            for finding in self.get_checked(attempt).findings:
                if finding.severity in severities and finding.key not in self.resolutions:
                    findings.setdefault(finding.key, finding)
        return list(findings.values())

    def find_missing_language(self, group: VoteGroup) -> bool | None:
        """Return `is_query` for the language that was written but has no vote in `group`."""
        written = {is_written_in_sql(attempt) for attempt in self.attempts if attempt.script}
        voting = {
            is_written_in_sql(attempt) for attempt in group if attempt.weight > NO_VOTE_WEIGHT
        }
        missing = written - voting
        return missing.pop() if len(written) > len(missing) > 0 else None

    def _recount(self) -> None:
        self.attempts = [self._weigh(index, item) for index, item in enumerate(self.checked)]
        self.groups = tally_votes(self.attempts, self.task.output_format)

    def _weigh(self, index: int, checked: CheckedAttempt) -> Attempt:
        attempt = checked.attempt
        severities = {
            item.severity for item in checked.findings if item.key not in self.resolutions
        }
        is_overruled = (
            self.overruled is not None
            and self.overruled.program == attempt.program
            and index
            == min(
                i for i, item in enumerate(self.checked) if item.attempt.program == attempt.program
            )
        )
        if attempt.fault:
            return attempt
        if Severity.PROGRAM in severities or index < self.superseded_count or is_overruled:
            return replace(attempt, weight=NO_VOTE_WEIGHT)
        if Severity.BLOCK in severities:
            return replace(attempt, weight=NEGLIGIBLE_VOTE_WEIGHT)
        weights = (self.profile.rule_weights.get(rule_id, 1.0) for rule_id in attempt.rule_ids)
        return replace(attempt, weight=math.prod(weights))


def is_written_in_sql(attempt: Attempt) -> bool:
    """Like `is_query`, but also for an attempt whose script could not be parsed."""
    return is_query(attempt.program) if attempt.program else "def " not in (attempt.script or "")
