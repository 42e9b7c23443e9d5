"""Recompute the embedded models' published accuracy from their recorded replies.

With RECORD=1, the real model generates any missing replies, for example after a prompt change.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.everyday import generate_everyday_questions
from benchmarks.measure import SHARED_DATA_DIRECTORY
from benchmarks.recorded import RecordedModel, open_recording_model
from titan_solver.evaluation import evaluate
from titan_solver.evaluation.report import Report

HOLDOUT_SEED = 2


class RunConfig(NamedTuple):
    """`limit` is the row count per dataset of the paper; None selects the everyday dataset."""

    preset: str
    methods: tuple[str, ...]
    limit: int | None


RUNS = [
    RunConfig("medium", ("auto", "pal", "cot", "titan"), 10),
    RunConfig("medium", ("auto",), None),
    RunConfig("small", ("auto",), None),
    RunConfig("tiny", ("auto",), None),
]


def measure_accuracy(run: RunConfig, model: RecordedModel, output_directory: Path) -> Report:
    options: dict[str, Any] = {"methods": run.methods, "model": model}
    if run.limit:
        if SHARED_DATA_DIRECTORY.is_dir():  # Otherwise the datasets are downloaded.
            options["data_dir"] = SHARED_DATA_DIRECTORY / "sets"
        return evaluate("paper", output_directory, limit=run.limit, **options)
    output_directory.mkdir(exist_ok=True)
    dataset_path = output_directory / "everyday.jsonl"
    dataset_path.write_text("\n".join(map(json.dumps, generate_everyday_questions(HOLDOUT_SEED))))
    return evaluate([dataset_path], output_directory, **options)


def main(temp_directory: Path) -> None:
    for index, run in enumerate(RUNS):
        model = RecordedModel(run.preset, open_recording_model(run.preset))
        report = measure_accuracy(run, model, temp_directory / str(index))
        print(f"\n{run}; {model.missing_count} replies are missing")
        print_report(report)


def print_report(report: Report) -> None:
    for table in report.tables[:4]:
        print(f"\n{table.title}")
        for row in [table.header, *table.rows]:
            print(f"{row[0]:30}" + "".join(f"{cell:>21}" for cell in row[1:]), flush=True)
