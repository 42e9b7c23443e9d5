"""The trace of one question, which records every prompt, reply and run."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from titan_solver._support.files import compute_file_digest, write_text_atomic
from titan_solver._support.jsonio import dumps, loads
from titan_solver.errors import UsageError
from titan_solver.methods.migrations import migrate_trace
from titan_solver.methods.voting import decide_result
from titan_solver.question.decisions import Decision
from titan_solver.result import Attempt, Result, Usage
from titan_solver.values.agreement import OutputFormat

FORMAT = "titan-trace"
VERSION = 3
MAX_BYTES = 256 * 2**20


@dataclass
class Trace:
    """The settings, steps, attempts and result of one question.

    `now` is the time that scripts see, so that "today" means the same in a replay.
    `lead` is the vote margin required for confirmation. `data` has the source of each table.
    """

    question: str
    type: str | None
    model: str
    method: str
    samples: int
    timeout: float
    lead: float | None = None
    data: list[dict[str, Any]] | None = None
    reused: bool = False
    needs: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    now: datetime = field(default_factory=lambda: datetime.now().astimezone())
    steps: list[dict[str, Any]] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    result: dict[str, Any] | None = None

    def add_step(self, sample: int, phase: str, **details: Any) -> dict[str, Any]:
        """Append a step and return it, so that the caller can add the reply later."""
        self.steps.append({"sample": sample, "phase": phase, **details})
        return self.steps[-1]

    def decide_result(
        self, attempts: list[Attempt], output_format: OutputFormat, usage: Usage
    ) -> Result[Any]:
        """Let `attempts` vote, with this trace's model, method, required margin and needs."""
        return decide_result(
            attempts, output_format, usage, self.model, self.method, self.lead, self.needs
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are the trace format."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "question": self.question,
            "type": self.type,
            "model": self.model,
            "method": self.method,
            "samples": self.samples,
            "timeout": self.timeout,
            "lead": self.lead,
            "data": self.data,
            "reused": self.reused,
            "needs": self.needs,
            "decisions": [decision.to_dict() for decision in self.decisions],
            "now": self.now.isoformat(),
            "steps": self.steps,
            "attempts": [attempt.to_dict() for attempt in self.attempts],
            "usage": self.usage.to_dict(),
            "result": self.result,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Trace:
        """Build a trace from a `record` in the current format version."""
        return cls(
            question=record["question"],
            type=record["type"],
            model=record["model"],
            method=record["method"],
            samples=record["samples"],
            timeout=record["timeout"],
            lead=record["lead"],
            data=record["data"],
            reused=record["reused"],
            needs=record["needs"],
            decisions=list(map(Decision.from_dict, record["decisions"])),
            now=datetime.fromisoformat(record["now"]),
            steps=record["steps"],
            attempts=[Attempt.from_dict(attempt) for attempt in record["attempts"]],
            usage=Usage.from_dict(record["usage"]),
            result=record["result"],
        )

    def save(self, path: Path, result: Result[Any] | None) -> None:
        """Write the trace and `result` to `path`, with a SHA-256 digest of each table file.

        A trace may quote cells, so it takes the permissions of its most restricted table file.
        """
        self.result = result.as_dict() if result else None
        record = self.to_dict()
        table_paths = []
        if self.data is not None:
            record["data"] = [
                {**source, "sha256": source["path"] and compute_file_digest(Path(source["path"]))}
                for source in self.data
            ]
            table_paths = [Path(source["path"]) for source in self.data if source["path"]]
        permission_source = min(table_paths, key=_get_group_and_other_permissions, default=None)
        write_text_atomic(path, dumps(record) + "\n", source=permission_source)

    @classmethod
    def load(cls, path: Path) -> Trace:
        """Read a trace in any released format. Raise `UsageError` if the file is invalid."""
        try:
            if path.stat().st_size > MAX_BYTES:
                raise UsageError(
                    f"{path} exceeds the trace size limit of {MAX_BYTES // 2**20} MiB",
                    hint="pass the path of a saved trace",
                )
            record = loads(path.read_bytes())
            if record["format"] != FORMAT:
                raise ValueError(f"format is not {FORMAT!r}")
            if record["version"] > VERSION:
                raise UsageError(
                    f"{path} has trace version {record['version']}, from a newer titan-solver",
                    hint="upgrade to replay it",
                )
            return cls.from_dict(migrate_trace(record))
        except UsageError:
            raise
        except OSError as error:
            raise UsageError(
                f"{path} can't be read ({error.strerror})", hint="check the path"
            ) from None
        except ArithmeticError, AttributeError, KeyError, RecursionError, TypeError, ValueError:
            raise UsageError(f"{path} is not a whole trace", hint="save one with --trace") from None


def _get_group_and_other_permissions(path: Path) -> int:
    return path.stat().st_mode & 0o077
