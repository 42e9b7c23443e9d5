"""The interface between methods and models."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from titan_solver.result import Usage

FinishReason = Literal["complete", "cut off", "refused"]


@dataclass(frozen=True)
class Request:
    """A prompt with its sampling parameters.

    `opening` is a reply prefix and `closings` are stop sequences; both are optional hints for
    models that support them. `brief` means that a truncated reply is still usable. The first
    `fixed` characters of `prompt` are the same for every question, so a model may cache their
    state.
    """

    prompt: str
    temperature: float = 0.0
    sample: int = 0
    opening: str = ""
    closings: tuple[str, ...] = ()
    brief: bool = False
    fixed: int = 0


@dataclass(frozen=True)
class Reply:
    """A model's completion and its usage. `notes` describe adjustments made to the request."""

    text: str
    finish: FinishReason = "complete"
    usage: Usage = Usage(calls=1, cost=None)  # noqa: RUF009  Usage is immutable.
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the trace and journal formats."""
        return {
            "text": self.text,
            "finish": self.finish,
            "usage": self.usage.to_dict(),
            "notes": list(self.notes),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Reply:
        return cls(
            text=record["text"],
            finish=record["finish"],
            usage=Usage.from_dict(record["usage"]),
            notes=tuple(record["notes"]),
        )


class Model(Protocol):
    """The protocol that a language model backend implements."""

    @property
    def name(self) -> str: ...

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply to `request`.

        Raise `NoAnswerError` if only this request fails, and `ProviderError` if every request would
        fail.
        """

    async def aclose(self) -> None: ...
