"""The result records that all packages share, with their serializers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Literal

from titan_solver._support.jsonio import dumps
from titan_solver.errors import Fault, NoAnswerError, UsageError
from titan_solver.values.codec import decode, encode
from titan_solver.values.tabular import to_table

Status = Literal["confirmed", "answered", "unsure", "failed"]
FindingStatus = Literal["accepted", "fixed", "open"]
# A value with this weight is listed as a candidate, but no call budget lets it be confirmed.
NEGLIGIBLE_VOTE_WEIGHT = 0.005


@dataclass(frozen=True)
class Attempt:
    """The value or fault that one pass of a method produced, with its provenance.

    `program` is the code that ran in the sandbox, and `prose` the reply of a method that uses no
    script. `exact` is true if the program used exact arithmetic. `doubts` are indications that the
    script misinterprets the question; they reduce the `weight` of its vote. `rule_ids` identify
    the rules that raised them.
    """

    value: Any = None
    fault: Fault | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    script: str | None = None
    program: str | None = None
    prose: str | None = None
    exact: bool = False
    doubts: list[str] = field(default_factory=list)
    weight: float = 1.0
    evidence: list[str] = field(default_factory=list)
    rule_ids: list[str] = field(default_factory=list)

    @property
    def error(self) -> str | None:
        return None if self.fault is None else str(self.fault)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the trace format."""
        return {
            "value": encode(self.value),
            "fault": self.fault.to_dict() if self.fault else None,
            "inputs": encode(self.inputs),
            "steps": self.steps,
            "script": self.script,
            "program": self.program,
            "prose": self.prose,
            "exact": self.exact,
            "doubts": self.doubts,
            "weight": self.weight,
            "evidence": self.evidence,
            "rule_ids": self.rule_ids,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Attempt:
        return cls(
            value=decode(record["value"]),
            fault=Fault.from_dict(record["fault"]) if record["fault"] else None,
            inputs=decode(record["inputs"]),
            steps=record["steps"],
            script=record["script"],
            program=record["program"],
            prose=record["prose"],
            exact=record["exact"],
            doubts=record["doubts"],
            weight=record["weight"],
            evidence=record["evidence"],
            rule_ids=record["rule_ids"],
        )


@dataclass(frozen=True)
class ReportedFinding:
    """What the rule with the id `rule` found, and whether that is settled."""

    rule: str
    message: str
    resolution: FindingStatus

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the journal format and the HTTP API."""
        return {"rule": self.rule, "message": self.message, "resolution": self.resolution}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> ReportedFinding:
        return cls(rule=record["rule"], message=record["message"], resolution=record["resolution"])


@dataclass(frozen=True)
class Candidate:
    """A distinct value that the scripts returned, with its vote count and its best script.

    `description` states its reading in plain words, if the result is `unsure`.
    """

    value: Any
    votes: int
    script: str | None = None
    doubts: list[str] = field(default_factory=list)
    description: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the journal format and the HTTP API."""
        return {
            "value": self.value,
            "votes": self.votes,
            "script": self.script,
            "doubts": self.doubts,
            "description": self.description,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Candidate:
        return cls(
            value=record["value"],
            votes=record["votes"],
            script=record["script"],
            doubts=record.get("doubts", []),
            description=record.get("description"),
        )


@dataclass(frozen=True)
class Usage:
    """The totals of model calls. `cost` is in US dollars, or None if the price is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
            seconds=self.seconds + other.seconds,
        )

    def __sub__(self, other: Usage) -> Usage:
        return Usage(
            calls=self.calls - other.calls,
            input_tokens=self.input_tokens - other.input_tokens,
            output_tokens=self.output_tokens - other.output_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost - other.cost,
            seconds=self.seconds - other.seconds,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the trace and journal formats."""
        return {
            "calls": self.calls,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cost": self.cost,
            "seconds": self.seconds,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Usage:
        return cls(
            calls=record["calls"],
            input_tokens=record["input_tokens"],
            output_tokens=record["output_tokens"],
            cost=record["cost"],
            seconds=record["seconds"],
        )


@dataclass(frozen=True)
class Result[T]:
    """The result of one question. docs/asking.md describes each field.

    Unless `status` is `confirmed` or `answered`, `answer` is None and `error` has the reason.
    """

    answer: T | None
    status: Status
    candidates: list[Candidate]
    inputs: dict[str, Any]
    steps: list[str]
    script: str | None
    reused: bool
    usage: Usage
    model: str
    method: str
    error: str | None
    needs: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    script_id: str | None = None
    query: str | None = None
    findings: list[ReportedFinding] = field(default_factory=list)
    # What `Solver.accept` needs for an `unsure` result. It is not serialized.
    pending: Any = field(default=None, repr=False, compare=False)

    def to_pandas(self) -> Any:
        """Return the answer as a pandas data frame."""
        return _import_dataframe_library("pandas").DataFrame(self._get_answer_rows())

    def to_polars(self) -> Any:
        """Return the answer as a polars data frame."""
        return _import_dataframe_library("polars").DataFrame(
            self._get_answer_rows(), infer_schema_length=None, strict=False
        )

    def _get_answer_rows(self) -> list[dict[Any, Any]]:
        if self.error:
            raise NoAnswerError(self.error)
        return to_table(self.answer)

    def to_json(self) -> str:
        return dumps(self.as_dict())

    def as_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the journal format and the HTTP API."""
        return {
            "answer": self.answer,
            "status": self.status,
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "inputs": self.inputs,
            "steps": self.steps,
            "script": self.script,
            "reused": self.reused,
            "usage": self.usage.to_dict(),
            "model": self.model,
            "method": self.method,
            "error": self.error,
            "needs": self.needs,
            "evidence": self.evidence,
            "script_id": self.script_id,
            "query": self.query,
            "findings": [finding.to_dict() for finding in self.findings],
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Result[Any]:
        """Build a result from its stored form. Older formats lack the optional keys."""
        return cls(
            answer=record["answer"],
            status=record["status"],
            candidates=[Candidate.from_dict(candidate) for candidate in record["candidates"]],
            inputs=record["inputs"],
            steps=record["steps"],
            script=record["script"],
            reused=record["reused"],
            usage=Usage.from_dict(record["usage"]),
            model=record["model"],
            method=record["method"],
            error=record["error"],
            needs=record.get("needs", []),
            evidence=record.get("evidence", []),
            script_id=record.get("script_id"),
            query=record.get("query"),
            findings=[ReportedFinding.from_dict(item) for item in record.get("findings", [])],
        )


def collect_evidence(attempts: Sequence[Attempt]) -> list[str]:
    """Return the distinct evidence lines of `attempts`.

    Omit a line if another line repeats it and continues after a semicolon.
    """
    lines = dict.fromkeys(line for attempt in attempts for line in attempt.evidence)
    return [line for line in lines if not any(other.startswith(f"{line[:-1]};") for other in lines)]


def _import_dataframe_library(library: str) -> Any:
    try:
        return import_module(library)
    except ImportError:
        raise UsageError(f"to_{library}() needs {library}; run: pip install {library}") from None


def make_failed_result(error: str, model: str, method: str) -> Result[Any]:
    """Return a result with the status `failed`, the message `error` and no usage."""
    return Result(
        answer=None,
        status="failed",
        candidates=[],
        inputs={},
        steps=[],
        script=None,
        reused=False,
        usage=Usage(),
        model=model,
        method=method,
        error=error,
    )


def make_unsure_result(
    required_action: str, model: str, method: str, candidates: Sequence[Candidate] = ()
) -> Result[Any]:
    """Return an `unsure` result for a question that is blocked on the user's `required_action`."""
    result = make_failed_result(required_action, model, method)
    return replace(result, status="unsure", candidates=list(candidates), needs=[required_action])
