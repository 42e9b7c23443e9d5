"""Problems with their scorers, a solver with a fixed clock, and the outcomes of its results."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from benchmarks.measure import SHARED_DATA_DIRECTORY
from benchmarks.scorers import matches_named_values, matches_rows, matches_text_target
from titan_solver import Result, Solver, UsageError
from titan_solver.engine.engine import Engine
from titan_solver.evaluation.scoring import matches_table_target
from titan_solver.execution.executor import BatchRunner, Executor
from titan_solver.question.task import Task
from titan_solver.result import make_failed_result

QUESTION_DIRECTORY = SHARED_DATA_DIRECTORY / "questions"
# The targets of the business questions were computed on this date.
REFERENCE_TIME = datetime(2027, 1, 8, 12, tzinfo=UTC)
CONCURRENCY = 2


class Outcome(StrEnum):
    WRONG = "confirmed wrongly"
    RIGHT = "confirmed rightly"
    UNSURE_WITH_TARGET = "unsure, has target"
    UNSURE = "other unsure"
    FAILED = "failed"


@dataclass(frozen=True)
class Problem:
    """A dataset `row` with `input` and `target`. `scorer` is a directory name of `questions/`."""

    row: dict[str, Any]
    scorer: str
    table_paths: Sequence[Path] = field(default_factory=tuple)

    @classmethod
    def from_row(cls, row: dict[str, Any], scorer: str, base_directory: Path) -> Problem:
        """The paths in the `data` of `row` are relative to `base_directory`."""
        data = row.get("data") or []
        paths = [data] if isinstance(data, str) else data
        return cls(row, scorer, [base_directory / path for path in paths])

    @property
    def question(self) -> str:
        return self.row["input"]

    def is_correct(self, value: Any) -> bool:
        target = self.row["target"]
        match self.scorer:
            case "business":
                return matches_rows(value, target)
            case "dirty":
                return matches_rows(value, target) or matches_rows(value, self.row["alternative"])
            case "statistics":
                return matches_named_values(value, target)
            case "wikitables":
                return matches_table_target(value, target, self.question)
            case "text":
                return matches_text_target(value, target, self.question)
        raise ValueError(f"Unknown scorer {self.scorer!r}")

    def classify_result(self, result: Result) -> Outcome:
        if result.status == "failed":
            return Outcome.FAILED
        if result.status != "unsure":
            return Outcome.RIGHT if self.is_correct(result.answer) else Outcome.WRONG
        has_target = any(self.is_correct(candidate.value) for candidate in result.candidates)
        return Outcome.UNSURE_WITH_TARGET if has_target else Outcome.UNSURE


class FixedClockEngine(Engine):
    """An engine whose programs see `REFERENCE_TIME` as the current time."""

    async def create_executor(
        self, task: Task, batch_runner: BatchRunner | None = None
    ) -> Executor:
        return (await super().create_executor(task, batch_runner)).with_time(REFERENCE_TIME)


def load_problems(name: str, split: str) -> list[Problem]:
    """Return the problems of `questions/name/split.jsonl` in the shared data."""
    directory = QUESTION_DIRECTORY / name
    lines = (directory / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()
    return [Problem.from_row(json.loads(line), name, directory) for line in lines]


def solve_problem(problem: Problem, **options: Any) -> Result:
    """Solve `problem` with a new `Solver(**options)`, so that no other problem affects it."""
    with Solver(reuse=False, **options) as solver:
        solver.engine = FixedClockEngine(solver.settings, solver.engine.store)
        try:
            tables = solver.load(list(problem.table_paths) or None)
        except UsageError as error:  # The reader needs an option to read a file.
            return make_failed_result(str(error), model="", method="")
        return solver.solve(problem.question, data=tables)


def map_problems[T](function: Callable[[Problem], T], problems: Sequence[Problem]) -> Iterator[T]:
    """Like `map`, on `CONCURRENCY` threads."""
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        yield from pool.map(function, problems)


def is_verbose() -> bool:
    return os.environ.get("VERBOSE", "") not in ("", "0")


def print_table_row(label: str, cells: Sequence[object], cell_width: int = 20) -> None:
    print(f"{label:24}" + "".join(f"{cell!s:>{cell_width}}" for cell in cells), flush=True)


def format_result(problem: Problem, result: Result) -> str:
    """Return several lines with the question, data paths, target and `result` of `problem`."""
    details = {
        "data": " ".join(map(str, problem.table_paths)),
        "defect": problem.row.get("detail") or problem.row.get("defect"),
        "target": repr(problem.row["target"]),
        "alternative": problem.row.get("alternative"),
        "candidates": [candidate.value for candidate in result.candidates],
        "rules": [finding.rule for finding in result.findings],
        "error": result.error,
    }
    lines = [f"{problem.classify_result(result)}: {problem.row['id']}: {problem.question:.200}"]
    lines += [f"    {name}: {value!s:.400}" for name, value in details.items() if value]
    return "\n".join(lines)
