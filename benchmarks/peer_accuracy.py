"""Measure the peers' accuracy on the real embedded model, on `titan eval paper --limit 1`."""

from pathlib import Path
from typing import Any

from benchmarks.measure import SHARED_DATA_DIRECTORY, start_scripted_server
from benchmarks.peers import PEERS, run_solver
from tests.support.scripted_server import Response
from titan_solver.evaluation.datasets import Problem, load_datasets, sample_problems
from titan_solver.events import StderrListener
from titan_solver.methods.prose_parsing import extract_prose_answer
from titan_solver.models import download
from titan_solver.models.llama import SLOT_COUNT, Llama
from titan_solver.settings import Settings
from titan_solver.values.compare import matches_target

ROWS_PER_SET = 1


def is_correct(answer: str | None, problem: Problem) -> bool:
    """Return whether `answer` matches the target. A sentence is parsed as for the `cot` method."""
    if not answer:
        return False
    extracted_answer = extract_prose_answer(f"Answer: {answer}", problem.question)
    return any(matches_target(value, problem.target) for value in (answer, extracted_answer))


def main(temp_directory: Path) -> None:
    datasets = load_datasets(["paper"], SHARED_DATA_DIRECTORY / "sets", Settings())
    problems = [
        problem
        for name, all_problems in datasets.items()
        for problem in sample_problems(name, all_problems, ROWS_PER_SET, seed=0)
    ]
    questions = [problem.question for problem in problems]
    preset = download.ensure_preset("", StderrListener())
    llama_server = Llama(preset.path, temp_directory, preset.context_tokens).server

    def handle_request(request: Any) -> Response:
        body = {**request.body, "max_tokens": preset.reply_tokens}
        return Response(llama_server.handle_chat_completions(body))

    for name in PEERS:
        server = start_scripted_server(handle_request)
        results = run_solver(name, server.url, questions, temp_directory, SLOT_COUNT // 3)
        correct_count = sum(
            is_correct(answer, problem)
            for problem, (answer, _) in zip(problems, results, strict=True)
        )
        print(
            f"{name}: {correct_count} of {len(problems)} right, {len(server.seen)} calls",
            flush=True,
        )
