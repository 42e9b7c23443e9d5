"""Measure the end-to-end latency of `titan ask` for new questions, on the real embedded model."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.everyday import generate_everyday_questions
from benchmarks.measure import TITAN_COMMAND
from benchmarks.table_accuracy import write_analyst_dataset
from titan_solver.evaluation import generate
from titan_solver.evaluation.generator import TASKS

SEED = 3


def main(temp_directory: Path) -> None:
    dataset_path = write_analyst_dataset(temp_directory)
    datasets = {
        "plain": [*generate_everyday_questions(SEED)[1::5], *generate(list(TASKS), 1, SEED)],
        "tables": [json.loads(line) for line in dataset_path.read_text().splitlines()[4::9]],
    }
    os.chdir(dataset_path.parent)
    for name in os.environ.get("SETS", "plain tables").split():
        durations = [time_question(row) for row in datasets[name]]
        print(f"{name}, median of {len(durations)}: {statistics.median(durations):.1f} s")


def time_question(row: dict) -> float:
    """Run `titan ask` on the dataset `row`, and return its duration in seconds."""
    data_options = [f"--data={file_name}" for file_name in row.get("data", [])]
    command = [*TITAN_COMMAND, "ask", row["input"], *data_options, "--no-reuse", "--json"]
    start_time = time.perf_counter()
    result = json.loads(subprocess.run(command, capture_output=True).stdout)
    seconds = time.perf_counter() - start_time
    print(f"{seconds:5.1f} s, {result['usage']['calls']} calls, {result['status']}", flush=True)
    return seconds
