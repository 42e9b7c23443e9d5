"""Track failed model calls for each question pattern, so that later rows do not repeat them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from titan_solver.batch.disagreements import Disagreement
from titan_solver.question.task import Task
from titan_solver.result import Result, make_failed_result, make_unsure_result
from titan_solver.reuse.lookup import CASES_FAILED, BranchOutcomes
from titan_solver.sandbox.wire import CaseError

MAX_TRIES_PER_MISS_REASON = 2
MAX_GENERALIZATION_TRIES = 4
MAX_UNCONFIRMED_ROWS = 7
NO_SCRIPT_MESSAGE = (
    f"No script was confirmed for this question on {MAX_UNCONFIRMED_ROWS} rows, so this row was "
    "not asked; reword the question, check any examples, or try a stronger model."
)
CROSS_ROW_MESSAGE = (
    "This question depends on other rows, and a column is computed from one row at a time; add a "
    "column with what it needs from them, or ask about the whole table."
)
_EXPLICIT_CROSS_ROW = re.compile(
    r"(?i)\b((previous|next|preceding|prior|other|all|earlier|later|following) (the )?(row|record)"
    r"|rows? (above|below|before|after)|(whole|entire) (column|table|sheet|file))s?\b"
)
_IMPLICIT_CROSS_ROW = re.compile(
    r"(?i)\b(running (total|sum|balance|average|count)|cumulative|rank(ing|ed)?|percentile|z-score"
    r"|(moving|rolling) (average|sum|mean)|(total|sum) (so far|to date)|(month|year)[- ]to[- ]date"
    r"|(share|percent(age)?|fraction) of (the )?(grand |overall )?total"
    r"|(above|below) (the )?average|(previous|prior) (value|entry|one))\b"
)
# Why no stored script answered a row: an error, unverified branch outcomes, or None for no script.
CacheMissReason = CaseError | BranchOutcomes | None


def is_cross_row_question(task: Task) -> bool:
    """Return whether `task` is a column's question that requires values from other rows.

    A term such as "running total" implies that only if the question has a single number. With
    more numbers or a list, the row may contain all the operands.
    """
    if not task.field_literals:
        return False
    text = " ".join(task.pattern.segments)
    if _EXPLICIT_CROSS_ROW.search(text):
        return True
    operand_types = [
        literal.type for literal in task.literals if literal.type in ("number", "list")
    ]
    return operand_types == ["number"] and bool(_IMPLICIT_CROSS_ROW.search(text))


@dataclass
class RetryState:
    """The history of the model calls for the rows of one question pattern."""

    model: str
    method: str
    model_row_count: int = 0
    has_script: bool = False
    disagreement: Disagreement | None = None
    _disagreement_count: int = 0
    _unconfirmed_count: int = 0
    _missing_input_messages: list[str] = field(default_factory=list)
    _try_counts: Counter[Any] = field(default_factory=Counter)

    def record_result(self, task: Task, miss_reason: CacheMissReason, result: Result[Any]) -> None:
        """Record the model's `result` for a row that missed the cache because of `miss_reason`."""
        is_script_error = isinstance(miss_reason, CaseError)
        self.model_row_count += 1
        if not result.error:
            self.has_script = True
        elif not is_script_error:
            self._unconfirmed_count += 1
        if result.needs:
            self._missing_input_messages.append(result.needs[0])
        if result.error or not is_script_error:
            self._try_counts[_get_miss_key(miss_reason)] += 1
        if not self.disagreement and (disagreement := Disagreement.from_result(task, result)):
            self._disagreement_count += 1
            if disagreement.is_significant or self._disagreement_count > 1:
                self.disagreement = disagreement

    def get_result_if_exhausted(self, miss_reason: CacheMissReason) -> Result[Any] | None:
        """Return a row's final result if no retry remains for `miss_reason`, else None."""
        try_count = self._try_counts[_get_miss_key(miss_reason)]
        if isinstance(miss_reason, CaseError):
            if try_count < MAX_TRIES_PER_MISS_REASON:
                return None
            error = f"The script failed on this row: {miss_reason.message}; check its values."
            return make_failed_result(error, self.model, self.method)
        if not self.has_script:
            if len(self._missing_input_messages) >= MAX_TRIES_PER_MISS_REASON:
                return make_unsure_result(self._missing_input_messages[0], self.model, self.method)
            if self._unconfirmed_count >= MAX_UNCONFIRMED_ROWS:
                return make_failed_result(NO_SCRIPT_MESSAGE, self.model, self.method)
        max_tries = (
            MAX_GENERALIZATION_TRIES if miss_reason == CASES_FAILED else MAX_TRIES_PER_MISS_REASON
        )
        if miss_reason is None or try_count < max_tries:
            return None
        message = (
            f"No script was confirmed for rows like this one ({', '.join(sorted(miss_reason))}); "
            "give the answer for one of them with --example, or reword the question."
        )
        return make_unsure_result(message, self.model, self.method)


def _get_miss_key(miss_reason: CacheMissReason) -> Any:
    """Return the key that retries are counted by. Errors of one type share a key."""
    return miss_reason.error_type if isinstance(miss_reason, CaseError) else miss_reason
