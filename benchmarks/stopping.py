"""Compare `auto`'s stopping rule with two simpler rules, on recorded samples of real models."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from benchmarks.measure import SHARED_DATA_DIRECTORY
from titan_solver import Inquiry, Reply, Request, Result, Solver
from titan_solver.values.compare import matches_target


class SampleReplayModel:
    """Returns `replies[request.sample]`, or an empty reply for an analysis or repair request."""

    name = "recorded"

    def __init__(self) -> None:
        self.replies: list[str] = []
        self.sample_count = 0

    async def complete(self, request: Request) -> Reply:
        if request.brief or request.sample >= len(self.replies):
            return Reply("")
        self.sample_count += 1
        return Reply(self.replies[request.sample])

    async def aclose(self) -> None:
        pass


async def run_single_sample(inquiry: Inquiry) -> Any:
    return await inquiry.run(await inquiry.ask("script", inquiry.question))


def count_outcomes(rows: list[dict[str, Any]]) -> Counter[str]:
    """Return how many of `rows` each rule gets right, confirms, and confirms incorrectly."""
    model = SampleReplayModel()
    auto_solver = Solver(model=model, reuse=False, timeout=2)
    pair_solver = Solver(model=model, method=run_single_sample, samples=2, timeout=2)
    vote_solver = Solver(model=model, method=run_single_sample, samples=3, timeout=2)
    counts = Counter[str]()

    def record_outcome(rule: str, result: Result, target: Any, is_confirmed: bool) -> None:
        is_correct = bool(result.candidates) and matches_target(result.candidates[0].value, target)
        counts[f"{rule} right"] += is_correct
        counts[f"{rule} confirmed"] += is_confirmed
        counts[f"{rule} confirmed wrong"] += is_confirmed and not is_correct

    for row in rows:
        model.replies = row["replies"]
        model.sample_count = 0
        result = auto_solver.solve(row["question"])
        counts["samples"] += model.sample_count
        record_outcome("auto", result, row["gold"], is_confirmed=not result.error)
        result = pair_solver.solve(row["question"])
        is_unanimous = bool(result.candidates) and result.candidates[0].votes == 2
        record_outcome("first two", result, row["gold"], is_confirmed=is_unanimous)
        result = vote_solver.solve(row["question"])
        record_outcome("vote of 3", result, row["gold"], is_confirmed=False)
    return counts


def main(temp_directory: Path) -> None:
    groups = defaultdict(list)
    for line in (SHARED_DATA_DIRECTORY / "replies" / "samples.jsonl").read_bytes().splitlines():
        row = json.loads(line)
        groups[f"{row['model']} on {row['dataset']}"].append(row)
    for label, rows in groups.items():
        nonzero_counts = {key: count for key, count in count_outcomes(rows).items() if count}
        print(f"{label}, {len(rows)} questions:", nonzero_counts)
