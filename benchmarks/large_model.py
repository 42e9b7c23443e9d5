"""Measure `auto` on outside questions, by replaying replies that a large model wrote.

The dev sets are for tuning, and VERBOSE=1 lists their misses. The others are for reporting only;
with PROMPTS=DIRECTORY, their unanswered prompts are exchanged as files (see `PromptReplayModel`).
SETS=a,b selects sets by name, or by the group names `dev` and `reported`.
"""

import os
import sys
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.defect_generator import FRESH_SEED, generate_cases, write_problems
from benchmarks.large_replies import MissingReplyError, PromptReplayModel, SequentialReplayModel
from benchmarks.measure import SHARED_DATA_DIRECTORY
from benchmarks.problems import (
    Outcome,
    Problem,
    format_result,
    is_verbose,
    load_problems,
    map_problems,
    print_table_row,
    solve_problem,
)
from titan_solver import Result
from titan_solver.evaluation.datasets import load_datasets
from titan_solver.settings import Settings

DEV_SETS = ("business-dev", "statistics-dev", "wikitables-dev", "text-dev", "dirty-dev")
REPORTED_SETS = ("business", "statistics", "dirty", "text")
TEXT_SEED = 25
TEXT_ROW_COUNT = 30
COLUMNS = ("right", "wrong", "unsure", "(has target)", "failed", "mean calls")
CELL_WIDTH = 13


def select_set_names(selection: str) -> list[str]:
    groups = {"dev": DEV_SETS, "reported": REPORTED_SETS}
    names = [name for item in selection.split(",") for name in groups.get(item, [item])]
    if unknown_names := set(names) - {*DEV_SETS, *REPORTED_SETS}:
        valid_names = ", ".join([*groups, *DEV_SETS, *REPORTED_SETS])
        sys.exit(f"SETS has the unknown name {min(unknown_names)!r}; use {valid_names}.")
    return names


def sample_text_problems() -> list[Problem]:
    """Draw from each of the paper's datasets in turn, without the questions of the dev set."""
    dev_questions = {problem.question for problem in load_problems("text", "dev")}
    datasets = list(load_datasets(["paper"], SHARED_DATA_DIRECTORY / "sets", Settings()).values())
    rng = Random(TEXT_SEED)
    problems: dict[str, Problem] = {}
    while len(problems) < TEXT_ROW_COUNT:
        item = rng.choice(datasets[len(problems) % len(datasets)])
        if item.question not in dev_questions:
            problems[item.question] = Problem(
                {"input": item.question, "target": item.target}, "text"
            )
    return list(problems.values())


def load_reported_problems(name: str, temp_directory: Path) -> list[Problem]:
    if name == "dirty":
        return write_problems(generate_cases(FRESH_SEED), temp_directory / name)
    return sample_text_problems() if name == "text" else load_problems(name, "test")


def measure_dev_set(name: str) -> None:
    def solve(problem: Problem) -> tuple[Problem, Result, int]:
        model = SequentialReplayModel(problem.row)
        return problem, solve_problem(problem, model=model), model.unrecorded_review_count

    results = []
    unrecorded_count = 0
    problems = load_problems(name.removesuffix("-dev"), "dev")
    for problem, result, review_count in map_problems(solve, problems):
        results.append((problem, result))
        unrecorded_count += review_count
        if is_verbose() and (review_count or problem.classify_result(result) is not Outcome.RIGHT):
            print(format_result(problem, result))
            print(f"    calls: {result.usage.calls}, unrecorded reviews: {review_count}")
    print_results(name, results, f"{unrecorded_count} unrecorded reviews")


def measure_reported_set(name: str, temp_directory: Path) -> int:
    """Print the results of the set `name`, and return the number of its unanswered prompts."""
    prompt_directory = os.environ.get("PROMPTS")
    model = PromptReplayModel(name, Path(prompt_directory) if prompt_directory else None)

    def solve(problem: Problem) -> tuple[Problem, Result] | None:
        try:
            return problem, solve_problem(problem, model=model)
        except MissingReplyError:
            return None

    problems = load_reported_problems(name, temp_directory)
    results = [pair for pair in map_problems(solve, problems) if pair]
    model.delete_stale_prompts()
    print_results(name, results, f"{len(problems) - len(results)} questions await a reply")
    return len(model.missing_keys)


def print_results(name: str, results: list[tuple[Problem, Result]], note: str) -> None:
    counts = Counter(problem.classify_result(result) for problem, result in results)
    call_count = sum(result.usage.calls for _, result in results)
    cells = [
        counts[Outcome.RIGHT],
        counts[Outcome.WRONG],
        counts[Outcome.UNSURE] + counts[Outcome.UNSURE_WITH_TARGET],
        f"({counts[Outcome.UNSURE_WITH_TARGET]})",
        counts[Outcome.FAILED],
        f"{call_count / len(results):.2f}" if results else "-",
        f"   {note}",
    ]
    print_table_row(name, cells, CELL_WIDTH)


def main(temp_directory: Path) -> None:
    names = select_set_names(os.environ.get("SETS") or "dev,reported")
    print_table_row("set", COLUMNS, CELL_WIDTH)
    unanswered_count = 0
    for name in names:
        if name in DEV_SETS:
            measure_dev_set(name)
        else:
            unanswered_count += measure_reported_set(name, temp_directory)
    print(f"{unanswered_count} prompts are unanswered")
