"""Score results against their targets. No other module compares the two."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from titan_solver.batch.journal import Journal
from titan_solver.question.output_format import detect_table_output_format
from titan_solver.result import Usage
from titan_solver.tables.similarity import normalize_spelling
from titan_solver.values.agreement import OutputFormat
from titan_solver.values.compare import matches_target, parse_value, to_iso_date
from titan_solver.values.tabular import are_layouts_equivalent, iter_layouts


@dataclass(frozen=True)
class ScoredRow:
    """One question's result and target. `row` identifies the question across methods."""

    row: str
    number: int
    question: str
    target: Any
    result: dict[str, Any]
    correct: bool


@dataclass(frozen=True)
class Score:
    """One method's scored rows on one or more datasets. `planned` includes unfinished rows."""

    set: str
    method: str
    rows: list[ScoredRow]
    planned: int

    @property
    def correct(self) -> int:
        return sum(row.correct for row in self.rows)

    @property
    def usage(self) -> Usage:
        return sum((Usage.from_dict(row.result["usage"]) for row in self.rows), Usage())


def score_journal(journal: Journal) -> list[Score]:
    """Return a `Score` of the finished rows for each dataset and method that `journal` plans."""
    scores = []
    for _, plan in list(journal.iter_items("plan")):
        rows = []
        for planned_row in plan["rows"]:
            if result := journal.get("results", planned_row["key"]):
                rows.append(_score_row(planned_row, result))
        scores.append(Score(plan["set"], plan["method"], rows, planned=len(plan["rows"])))
    return scores


def _score_row(planned_row: dict[str, Any], result: dict[str, Any]) -> ScoredRow:
    """Score the top candidate of `result`, whether or not it was confirmed."""
    question = planned_row["question"]
    target = planned_row["target"]
    candidates = result["candidates"]
    if not candidates:
        is_correct = False
    elif planned_row.get("data"):
        is_correct = matches_table_target(candidates[0]["value"], target, question)
    else:
        is_correct = matches_target(candidates[0]["value"], target)
    return ScoredRow(
        row=planned_row["row"],
        number=planned_row["number"],
        question=question,
        target=target,
        result=result,
        correct=bool(is_correct),
    )


def matches_table_target(value: Any, target: Any, question: str) -> bool:
    """Return whether `value` matches `target` for a `question` about tables.

    Column names, case and accents are ignored. So is row order, unless `question` requires one.
    """
    value = _normalize_value(parse_value(value))
    target = _normalize_value(parse_value(target))
    if isinstance(value, dict) and isinstance(target, dict):
        return matches_target(value, target)
    is_ordered = detect_table_output_format(question, OutputFormat()).requires_order
    layout_pairs = product(iter_layouts(value), iter_layouts(target))
    return value == target or any(
        are_layouts_equivalent(value_layout, target_layout, is_ordered, matches_target)
        for value_layout, target_layout in layout_pairs
    )


def _normalize_value(value: Any) -> Any:
    """Return `value` with each nested string parsed, or else normalized as a date or as text."""
    if isinstance(value, list):
        return [_normalize_value(item) for item in value]
    if isinstance(value, dict):
        return {_normalize_value(key): _normalize_value(item) for key, item in value.items()}
    value = parse_value(value)
    if not isinstance(value, str):
        return value
    return to_iso_date(value) or normalize_spelling(value)
