"""Recompute the embedded model's accuracy on table questions from its recorded replies.

With RECORD=1, the real model generates any missing replies. SETS=dev selects the development split
of the hard dataset, which is the one to tune on. SETS=dirty selects the tables with seeded defects.
"""

import os
from collections import Counter
from pathlib import Path

from benchmarks.accuracy import print_report
from benchmarks.analysts import DOMAINS, HOLDOUT_DOMAINS, write_dataset
from benchmarks.defect_generator import FRESH_SEED, generate_cases, write_problems
from benchmarks.measure import SHARED_DATA_DIRECTORY
from benchmarks.problems import QUESTION_DIRECTORY, Outcome, print_table_row, solve_problem
from benchmarks.recorded import RecordedModel, open_recording_model
from titan_solver import Attempt, Inquiry, Model
from titan_solver.evaluation import evaluate
from titan_solver.methods.profiles import PROFILES

SEED = 8
ROW_COUNT = 60
DEV_ROW_COUNT = 48
DIRTY_ROW_COUNT = 20
HARD_DATASET_PATH = SHARED_DATA_DIRECTORY / "wikitables" / "test.jsonl"


async def run_unvalidated_draft(inquiry: Inquiry, draft_index: int) -> Attempt:
    """Run `auto`'s table draft at `draft_index`, without validation or cross-checking."""
    inquiry = inquiry.with_cross_check(uses_named_inputs=False).with_sample(draft_index, 0.0)
    draft = PROFILES["compact"].with_table_drafts().drafts[draft_index]
    attempt = await draft.generate_attempt(inquiry)
    return attempt if attempt.fault else await inquiry.run_attempt(attempt)


async def run_single_script(inquiry: Inquiry) -> Attempt:
    return await run_unvalidated_draft(inquiry, 0)


async def run_single_query(inquiry: Inquiry) -> Attempt:
    return await run_unvalidated_draft(inquiry, 1)


def write_analyst_dataset(parent_directory: Path) -> Path:
    return write_dataset(parent_directory / "set", DOMAINS[2:], SEED, ROW_COUNT // 3)


def write_holdout_dataset(parent_directory: Path) -> Path:
    return write_dataset(parent_directory / "unseen", HOLDOUT_DOMAINS, SEED, ROW_COUNT // 4)


def measure_dirty_set(recording_model: Model | None, temp_directory: Path) -> None:
    model = RecordedModel("medium", recording_model, file_suffix="-dirty")
    cases = generate_cases(FRESH_SEED, DIRTY_ROW_COUNT)
    counts = Counter(
        problem.classify_result(solve_problem(problem, model=model))
        for problem in write_problems(cases, temp_directory / "dirty")
    )
    print(f"\ndirty; {model.missing_count} replies are missing")
    print_table_row("method", list(Outcome))
    print_table_row("auto", [counts[outcome] for outcome in Outcome])


def main(temp_directory: Path) -> None:
    recording_model = open_recording_model("medium")
    if os.environ.get("SETS") == "dirty":
        measure_dirty_set(recording_model, temp_directory)
        return
    if os.environ.get("SETS") == "dev":
        model = RecordedModel("medium", recording_model, file_suffix="-tables-dev")
        path = HARD_DATASET_PATH.with_stem("dev")
        print_report(evaluate([path], temp_directory / "dev", model=model, limit=DEV_ROW_COUNT))
        print(f"{model.missing_count} replies are missing")
        return
    dataset_paths = {
        "analysts, unseen": write_holdout_dataset(temp_directory),
        "analysts, tuned on": write_analyst_dataset(temp_directory),
    }
    if HARD_DATASET_PATH.exists():
        dataset_paths["hard"] = HARD_DATASET_PATH
    for name, path in dataset_paths.items():
        model = RecordedModel("medium", recording_model, file_suffix="-tables")
        report = evaluate(
            [path],
            temp_directory / name,
            methods=["auto", run_single_script, run_single_query],
            model=model,
            limit=ROW_COUNT,
            concurrency=2,
        )
        print(f"\n{name}; {model.missing_count} replies are missing", flush=True)
        print_report(report)
    if QUESTION_DIRECTORY.is_dir():
        measure_dirty_set(recording_model, temp_directory)
