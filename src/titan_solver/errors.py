"""Exception classes, and the `Fault` record of an attempt that produced no value."""

from dataclasses import dataclass
from typing import Any, Literal

RETRY_HINT = "ask again or reword the question"


@dataclass(frozen=True)
class Fault:
    """The reason that an attempt has no value.

    `detail` states the cause and `user_hint` the fix. If `detail` can quote the user's data,
    `redacted_message` states the cause without that data. Code branches on `error_type` and `code`,
    never on the text.
    """

    error_type: Literal["reply", "crash", "missing", "unfit value", "veto"]
    detail: str
    user_hint: str = ""
    redacted_message: str = ""
    code: Literal["null-value"] | None = None  # Not stored: a replay runs the program again.

    def __str__(self) -> str:
        return f"{self.detail}; {self.user_hint}." if self.user_hint else self.detail

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the trace format."""
        return {
            "kind": self.error_type,
            "detail": self.detail,
            "advice": self.user_hint,
            "discreet": self.redacted_message,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Fault:
        return cls(
            error_type=record["kind"],
            detail=record["detail"],
            user_hint=record["advice"],
            redacted_message=record["discreet"],
        )


class TitanError(Exception):
    """The base class of every error that this package raises deliberately.

    `message` states the problem and `hint` the fix; `str(error)` joins them. `parameter` names the
    setting or request field at fault. `client_hint` replaces `hint` for HTTP and MCP clients, which
    have no command line.
    """

    def __init__(
        self,
        message: object = "",
        *,
        hint: str = "",
        parameter: str | None = None,
        client_hint: str | None = None,
    ) -> None:
        super().__init__(f"{message}; {hint}." if hint else message)
        self.message = str(message)
        self.hint = hint
        self.parameter = parameter
        self.client_hint = hint if client_hint is None else client_hint


class UsageError(TitanError, ValueError):
    """A setting, a question or an input file is invalid."""


class ProviderError(TitanError):
    """The model is unavailable, so every other question would fail too."""


class OutageError(ProviderError):
    """The provider failed on every retry of one request; later requests may succeed."""


class BudgetSpentError(TitanError):
    """A run has reached its `max_cost`."""


class SandboxError(TitanError):
    """The sandbox itself failed, as opposed to a script that runs in it."""


class NoAnswerError(TitanError):
    """An attempt produced no value; `fault` has the reason.

    APIs that return a `Result` convert it to a failed result. APIs that return only the answer
    raise it.
    """

    def __init__(self, fault: Fault | str = "There is no answer.") -> None:
        super().__init__(fault)
        self.fault = fault if isinstance(fault, Fault) else Fault("reply", fault)
