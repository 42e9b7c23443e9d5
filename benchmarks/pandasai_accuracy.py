"""Measure PandasAI's accuracy on a sample of the hard table dataset, on `local:medium`.

This requires PANDASAI_PYTHON, as `table_peers` does. With RECORD=1, the real model generates any
missing replies.
"""

import json
import os
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measure import start_scripted_server
from benchmarks.recorded import RecordedModel, open_recording_model
from benchmarks.table_accuracy import HARD_DATASET_PATH
from benchmarks.table_peers import PEER_SCRIPT, isolate_network
from tests.support.scripted_server import failure
from titan_solver import NoAnswerError, Reply, Request
from titan_solver._support.loop import run_sync
from titan_solver.evaluation.datasets import Problem, load_datasets, sample_problems
from titan_solver.evaluation.scoring import matches_table_target
from titan_solver.methods.prose_parsing import extract_prose_answer
from titan_solver.settings import Settings

ROW_COUNT = 30
CONCURRENCY = 6


class FirstCodeBlockModel(RecordedModel):
    """Stops each reply after its first code block, since PandasAI reads nothing else."""

    async def generate_reply(self, request: Request) -> Reply:
        return await super().generate_reply(replace(request, closings=("\n```\n",)))


def score_pandasai_answer(problem: Problem, url: str) -> str:
    """Run PandasAI on `problem` with the model at `url`; return "right", "wrong" or "no answer"."""
    python = os.environ["PANDASAI_PYTHON"]
    command = [python, "-P", PEER_SCRIPT, url, *problem.data, problem.question]
    value = json.loads(subprocess.run(command, capture_output=True).stdout or "null")
    if value is None:
        return "no answer"
    # PandasAI's prompt requests strings as sentences, so a sentence containing the target counts.
    if isinstance(value, str):
        targets = problem.target if isinstance(problem.target, list) else [problem.target]
        if all(isinstance(target, str) and target.lower() in value.lower() for target in targets):
            return "right"
        value = extract_prose_answer(f"Answer: {value}", problem.question)

    def is_match(candidate: Any) -> bool:
        return matches_table_target(candidate, problem.target, problem.question)

    # PandasAI often returns extra columns, such as the top item together with its total.
    is_in_each_row = (
        isinstance(value, list) and value and all(any(map(is_match, row)) for row in value)
    )
    return "right" if is_match(value) or is_in_each_row else "wrong"


def main(temp_directory: Path) -> None:
    isolate_network("pandasai_accuracy")
    os.chdir(temp_directory)
    model = FirstCodeBlockModel("medium", open_recording_model("medium"), file_suffix="-pandasai")

    def handle_request(request: Any) -> Any:
        try:
            return run_sync(model.complete(Request(request.prompt))).text
        except NoAnswerError as error:
            return failure(400, str(error))

    server = start_scripted_server(handle_request)
    [(name, all_problems)] = load_datasets([str(HARD_DATASET_PATH)], None, Settings()).items()
    problems = sample_problems(name, all_problems, ROW_COUNT, seed=0)
    counts = Counter[str]()
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        for outcome in pool.map(partial(score_pandasai_answer, url=server.url), problems):
            counts[outcome] += 1
            print(
                f"{dict(counts)}; {len(server.seen)} calls, {model.missing_count} replies missing",
                flush=True,
            )
