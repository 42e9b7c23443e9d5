"""The provider-independent interface for a single request to a hosted model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from titan_solver.protocol import FinishReason

REQUEST_TIMEOUT_SECONDS = 600
TOKEN_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
# The client's classification of an error, which supplements the status code and the response body.
ErrorCategory = Literal[
    "unknown",
    "connection_failed",
    "connection_dropped",
    "timeout",
    "authentication",
    "not_found",
    "quota",
    "rate_limit",
    "context_overflow",
    "rejected",
]


class Completion(NamedTuple):
    """A provider's response. `cost` is in US dollars, or None if the price is unknown."""

    text: str
    finish: FinishReason
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


@dataclass(eq=False, repr=False)
class CallError(Exception):
    """A failed request. `str` omits `body` and `message`, which may contain an API key."""

    status: int | None = None
    body: Any = None
    message: str = ""
    retry_after: float | None = None  # In seconds
    category: ErrorCategory = "unknown"

    def __str__(self) -> str:
        return f"status {self.status}"


class Client(Protocol):
    """A client for a provider's API. Implementations must not retry."""

    @property
    def supports_temperature(self) -> bool: ...

    async def post(self, prompt: str, parameters: Mapping[str, float]) -> Completion:
        """Send `prompt` with `parameters`. Raise `CallError` on a provider or network error."""

    async def aclose(self) -> None: ...
