"""The interface that every rule implements."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from titan_solver.question.decisions import Decision
from titan_solver.result import Attempt
lazy from titan_solver.validation.context import RuleContext


class Severity(Enum):
    """The effect of a finding on the attempt that has it."""

    REJECT = "reject"  # It gets no vote.
    BLOCK = "block"  # Its value is listed, but confirms nothing.
    PROGRAM = "program"  # It confirms nothing until a review accepts it; it gets one repair.
    DATA = "data"  # No value is confirmed until a review or the user accepts it.
    HINT = "hint"  # It is shown in a review, and has no effect otherwise.
    ASSUMPTION = "assumption"  # The model is asked whether the number is a constant.
    WARNING = "warning"  # The profile may reduce the weight of its vote.


@dataclass(frozen=True)
class Alternative:
    """Another reading of the data, and the `attempt` with the value that it gives.

    `decision` changes the data. Without one, the reading differs in its program.
    """

    description: str
    attempt: Attempt
    decision: Decision | None = None


@dataclass(frozen=True)
class Finding:
    """A fact that a rule reports about an attempt. The runner sets `rule_id` and `severity`.

    `message` may quote cells, and `redacted_message` replaces it if the model may see none.
    `user_hint` is the user's next step, and `repair_hint` an instruction for a model that gets no
    review. `key` identifies the finding across programs and questions.

    Findings on data also have the `original_description` of the program's own value, the
    `original_decision` to keep it, and usually an `alternative`. `Anomaly` explains the flags.
    """

    message: str
    user_hint: str = "reword the question"
    repair_hint: str = ""
    redacted_message: str = ""
    key: str = ""
    alternative: Alternative | None = None
    original_description: str = ""
    original_decision: Decision | None = None
    prefers_original: bool = False
    is_fixable: bool = True
    is_reparse: bool = False
    rule_id: str = ""
    severity: Severity = Severity.WARNING

    @property
    def user_message(self) -> str:
        """The fact, followed by a question on data or by advice on a program."""
        if self.severity is Severity.DATA:
            return f"{self.message}. {self.user_hint}"
        return f"{self.message}; {self.user_hint}."


Check = Callable[["RuleContext"], Iterator[Finding] | AsyncIterator[Finding]]
ModelClass = Literal["small", "large"]


@dataclass(frozen=True)
class Rule:
    """A check with an `id`, for questions with or without tables.

    `doubt` describes an attempt that has a finding, and is what `titan rules` prints. The rule is
    on for the classes of `models`. One that `reads_english` is skipped in other languages.
    """

    id: str
    severity: Severity
    doubt: str
    check: Check = field(repr=False)
    models: tuple[ModelClass, ...] = ("small", "large")
    reads_english: bool = False


def define_rule(
    rule_id: str,
    severity: Severity,
    doubt: str,
    *,
    models: tuple[ModelClass, ...] = ("small", "large"),
    reads_english: bool = False,
) -> Callable[[Check], Rule]:
    """Return a decorator that turns a generator of findings into a `Rule`."""
    return lambda check: Rule(rule_id, severity, doubt, check, models, reads_english)
