"""Group attempts by value, and convert the vote to a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from titan_solver.question.decisions import Decision, Resolution
from titan_solver.question.task import Task
from titan_solver.result import (
    NEGLIGIBLE_VOTE_WEIGHT,
    Attempt,
    Candidate,
    ReportedFinding,
    Result,
    Status,
    Usage,
    collect_evidence,
)
from titan_solver.script.rounding import find_rounding_precisions
from titan_solver.sql.program import is_query
from titan_solver.values.agreement import OutputFormat, are_equivalent, rank_representation
from titan_solver.values.codec import encode
lazy from titan_solver.sql.describe import describe_query

VoteGroup = list[Attempt]


@dataclass(frozen=True)
class Choice:
    """A candidate that the user may accept: the value of `attempts`, once `decisions` apply."""

    description: str
    attempts: VoteGroup
    decisions: list[Decision]
    resolutions: list[Resolution]

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the script store format."""
        return {
            "description": self.description,
            "attempts": [attempt.to_dict() for attempt in self.attempts],
            "decisions": [decision.to_dict() for decision in self.decisions],
            "resolutions": [resolution.to_dict() for resolution in self.resolutions],
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Choice:
        return cls(
            description=record["description"],
            attempts=list(map(Attempt.from_dict, record["attempts"])),
            decisions=list(map(Decision.from_dict, record["decisions"])),
            resolutions=list(map(Resolution.from_dict, record["resolutions"])),
        )


@dataclass(frozen=True)
class VoteResult:
    """The attempts of a cross-check, and the vote margin that confirms a value.

    No value is confirmed while `needs` lists something that the user must supply. `decisions` are
    new, and `task` has them applied. `evidence` describes the rows that the best value used.
    """

    attempts: list[Attempt]
    required_margin: float
    needs: list[str]
    task: Task
    choices: list[Choice]
    resolutions: list[Resolution]
    evidence: list[str]
    decisions: list[Decision] = field(default_factory=list)

    def complete_result(self, result: Result[Any]) -> Result[Any]:
        """Return `result` with the findings and the evidence, and if unsure with the choices."""
        notes = [resolution.note for resolution in self.resolutions if resolution.note]
        result = replace(
            result,
            evidence=list(dict.fromkeys([*self.evidence, *result.evidence, *notes])),
            findings=report_findings(self.resolutions),
        )
        if result.status != "unsure":
            return result
        candidates = [
            replace(_to_candidate(choice.attempts), description=choice.description or None)
            for choice in self.choices
        ]
        return replace(result, candidates=candidates)


def report_findings(resolutions: Iterable[Resolution]) -> list[ReportedFinding]:
    """Return the distinct findings to show. A hint that nobody has reviewed is not shown."""
    reports = (item.to_report() for item in resolutions if item.message)
    return list(dict.fromkeys(reports))


def tally_votes(attempts: Iterable[Attempt], output_format: OutputFormat) -> list[VoteGroup]:
    """Group the successful `attempts` by values that are equivalent under `output_format`.

    The groups are sorted by descending weight. Each starts with the attempt that represents it.
    """
    groups: list[VoteGroup] = []
    for attempt in attempts:
        if attempt.fault:
            continue
        for group in groups:
            if _matches_group(attempt, group, output_format):
                group.append(attempt)
                break
        else:
            groups.append([attempt])
    for group in groups:
        _sort_group(group, output_format)
    return sorted(groups, key=lambda group: (-_sum_weights(group), len(group[0].doubts)))


def compute_margin(groups: list[VoteGroup], required_margin: float = 2) -> float:
    """Return the weight of the first of `groups`, minus a penalty for the second.

    The penalty grows with `required_margin`, so disagreement counts more for a less reliable model.
    """
    first_weight = _sum_weights(groups[0]) if groups else 0.0
    second_weight = _sum_weights(groups[1]) if len(groups) > 1 else 0.0
    return round(first_weight - (required_margin - 1) * second_weight, 6)


def get_missing_input_messages(attempts: Iterable[Attempt]) -> list[str]:
    """Return the first missing-input message in `attempts`, if any. Later ones paraphrase it."""
    for attempt in attempts:
        if attempt.fault and attempt.fault.error_type == "missing":
            return [str(attempt.fault)]
    return []


def decide_result(
    attempts: Sequence[Attempt],
    output_format: OutputFormat,
    usage: Usage,
    model: str,
    method: str,
    required_margin: float | None = None,
    needs: Sequence[str] = (),
) -> Result[Any]:
    """Let `attempts` vote and return the result.

    A value that reaches `required_margin` is `confirmed`. If that is None, a plurality is
    `answered`. A tie, an insufficient margin or any `needs` make the result `unsure`.
    """
    groups = tally_votes(attempts, output_format)
    if groups:
        best_attempt = groups[0][0]
    else:
        best_attempt = next((attempt for attempt in attempts if attempt.script), attempts[0])
    if required_margin is None:
        has_winner = compute_margin(groups) > 0
    else:
        has_winner = compute_margin(groups, required_margin) >= required_margin
    if not needs and not has_winner:
        needs = get_missing_input_messages(attempts)

    status: Status = "unsure"
    error = None
    if needs:
        error = " ".join(needs)
    elif not groups:
        status = "failed"
        error = best_attempt.error
    elif has_winner:
        status = "answered" if required_margin is None else "confirmed"
    elif required_margin is None:
        error = "No value has the most votes; compare the candidates or take more samples."
    else:
        error = (
            "Too few scripts agree to confirm a value; compare the candidates, reword the "
            "question, or try a stronger model or a higher --max-calls."
        )
    best_group = groups[0] if groups else [best_attempt]
    query = next((attempt.script for attempt in best_group if is_query(attempt.program)), None)
    steps = next((attempt.steps for attempt in best_group if attempt.steps), [])
    return Result(
        answer=None if error else best_attempt.value,
        status=status,
        candidates=[_to_candidate(group) for group in groups],
        inputs=best_attempt.inputs,
        steps=steps or (describe_query(query) if query else []),
        script=best_attempt.script,
        reused=False,
        usage=usage,
        model=model,
        method=method,
        error=error,
        needs=list(needs),
        query=query,
        evidence=collect_evidence(groups[0]) if groups else [],
    )


def _matches_group(attempt: Attempt, group: VoteGroup, output_format: OutputFormat) -> bool:
    """Compare `attempt` with every member, because equivalence after rounding is not transitive."""
    precisions = find_rounding_precisions(attempt.program or "")
    return all(
        are_equivalent(
            attempt.value,
            member.value,
            output_format,
            precisions | find_rounding_precisions(member.program or ""),
        )
        for member in group
    )


def _sort_group(group: VoteGroup, output_format: OutputFormat) -> None:
    """Sort `group` in place by weight, or by preferred representation if its values differ."""
    group.sort(key=lambda attempt: (-attempt.weight, len(attempt.doubts)))
    if any(encode(attempt.value) != encode(group[0].value) for attempt in group):
        group.sort(
            key=lambda attempt: (
                attempt.weight <= NEGLIGIBLE_VOTE_WEIGHT,
                rank_representation(attempt.value, output_format),
            )
        )


def _sum_weights(group: VoteGroup) -> float:
    return round(sum(attempt.weight for attempt in group), 6)


def _to_candidate(group: VoteGroup) -> Candidate:
    first = group[0]
    return Candidate(value=first.value, votes=len(group), script=first.script, doubts=first.doubts)
