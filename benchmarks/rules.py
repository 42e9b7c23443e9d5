"""Count each rule's hits on right and on wrong recorded drafts, with every rule switched on.

SETS=a,b selects columns. VERBOSE=1 lists the hits on the large model's right drafts.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import accuracy, table_accuracy
from benchmarks.everyday import generate_everyday_questions
from benchmarks.measure import SHARED_DATA_DIRECTORY
from benchmarks.problems import Problem, is_verbose, load_problems, map_problems, solve_problem
from benchmarks.recorded import RecordedModel
from titan_solver import Attempt, Inquiry, NoAnswerError
from titan_solver.evaluation.datasets import load_datasets, sample_problems
from titan_solver.execution.executor import Executor
from titan_solver.execution.null_handling import retry_without_null_rows
from titan_solver.methods.inquiry import try_method
from titan_solver.methods.profiles import PROFILES
from titan_solver.settings import Settings
from titan_solver.tables.foreign_keys import insert_lookup_dicts
from titan_solver.validation.registry import list_rules
from titan_solver.validation.rule import Rule, Severity
from titan_solver.validation.runner import RuleSelection, run_rules

PAPER_ROW_COUNT = 10
CELL_WIDTH = 17


class CheckedDraft(NamedTuple):
    is_correct: bool
    messages: dict[str, str]  # The first message of each rule with a finding, by rule id


@dataclass(frozen=True)
class UnconditionalSelection(RuleSelection):
    """Selects `rule_ids`, whichever models they are on for."""

    def includes(self, rule: Rule) -> bool:
        return rule.id in self.rule_ids


def parse_row_drafts(problem: Problem, inquiry: Inquiry) -> list[Attempt]:
    """Return the drafts in the `replies` of a dev row."""
    tables = inquiry.task.data
    return [
        inquiry.parse_reply(
            insert_lookup_dicts(reply, tables) if tables else reply, language == "sql"
        )
        for language, replies in problem.row["replies"].items()
        for reply in replies
    ]


async def request_embedded_drafts(inquiry: Inquiry) -> list[Attempt]:
    """Request each draft at every sample index, since the recorded index depended on the rules."""
    profile = PROFILES["compact"]
    if inquiry.task.data:
        profile = profile.with_table_drafts()
    return [
        await try_method(draft.generate_attempt, inquiry.with_sample(index, draft.temperature))
        for draft in (*profile.drafts, *profile.fallback_drafts)
        for index in range(profile.max_calls)
    ]


async def collect_messages(attempt: Attempt, executor: Executor) -> dict[str, str]:
    """Run each rejecting rule separately, since `run_rules` stops at the first rejection."""
    rules = list_rules()
    id_groups = [[rule.id] for rule in rules if rule.severity is Severity.REJECT]
    id_groups.append([rule.id for rule in rules if rule.severity is not Severity.REJECT])
    messages: dict[str, str] = {}
    for rule_ids in id_groups:
        checked = await run_rules(attempt, executor, UnconditionalSelection(rule_ids=rule_ids))
        for finding in checked.findings:
            messages.setdefault(finding.rule_id, finding.message)
    return messages


def check_drafts(model: RecordedModel, problem: Problem) -> list[CheckedDraft]:
    """Check each distinct draft with a value: those in the row, or else those of `model`."""
    checked_drafts = []

    async def run_drafts(inquiry: Inquiry) -> Attempt:
        tables = inquiry.task.data
        is_dev_row = "replies" in problem.row
        inquiry = inquiry.with_cross_check(uses_named_inputs=not is_dev_row and not tables)
        if is_dev_row:
            drafts = parse_row_drafts(problem, inquiry)
        else:
            drafts = await request_embedded_drafts(inquiry)
        for draft in {draft.program: draft for draft in drafts if draft.program}.values():
            attempt = await inquiry.run_attempt(draft)
            if tables:
                retried = await retry_without_null_rows(attempt, tables, inquiry.executor)
                attempt = retried or attempt
            if attempt.fault:
                continue
            try:
                messages = await collect_messages(attempt, inquiry.executor)
            except NoAnswerError:  # The cross-check also discards a query that it cannot analyze.
                continue
            except Exception as error:  # One faulty rule must not hide the other results.
                print(f"Skipped a draft for {problem.question!r:.200}: a rule raised {error!r}")
                continue
            checked_drafts.append(CheckedDraft(problem.is_correct(attempt.value), messages))
        return Attempt()

    solve_problem(problem, model=model, method=run_drafts)
    return checked_drafts


def sample_dataset(name: str | Path, row_count: int, scorer: str) -> list[Problem]:
    """Return the rows that `evaluate` samples from the dataset `name`."""
    datasets = load_datasets([str(name)], SHARED_DATA_DIRECTORY / "sets", Settings())
    return [
        Problem({"input": item.question, "target": item.target}, scorer, [*map(Path, item.data)])
        for label, items in datasets.items()
        for item in sample_problems(label, items, row_count, seed=0)
    ]


def iter_large_problems(*names: str) -> Iterator[tuple[str, list[Problem]]]:
    yield "", [problem for name in names for problem in load_problems(name, "dev")]


def iter_embedded_problems(temp_directory: Path) -> Iterator[tuple[str, list[Problem]]]:
    """Yield the file suffix of each set's recorded replies, with its problems."""
    for path in (
        table_accuracy.write_holdout_dataset(temp_directory),
        table_accuracy.write_analyst_dataset(temp_directory),
    ):
        yield "-tables", sample_dataset(path, table_accuracy.ROW_COUNT, "wikitables")
    dev_path = table_accuracy.HARD_DATASET_PATH.with_stem("dev")
    yield "-tables-dev", sample_dataset(dev_path, table_accuracy.DEV_ROW_COUNT, "wikitables")
    yield "", [Problem(row, "text") for row in generate_everyday_questions(accuracy.HOLDOUT_SEED)]
    yield "", sample_dataset("paper", PAPER_ROW_COUNT, "text")


def check_column(sets: Iterator[tuple[str, list[Problem]]]) -> list[CheckedDraft]:
    checked_drafts = []
    for file_suffix, problems in sets:
        check = partial(check_drafts, RecordedModel("medium", file_suffix=file_suffix))
        for problem, drafts in zip(problems, map_problems(check, problems), strict=True):
            checked_drafts += drafts
            if is_verbose() and "replies" in problem.row:
                _print_false_alarms(problem, drafts)
    return checked_drafts


def _print_false_alarms(problem: Problem, drafts: list[CheckedDraft]) -> None:
    for draft in drafts:
        if draft.is_correct:
            for rule_id, message in draft.messages.items():
                print(f"{problem.row['id']}: {rule_id}: {message}", flush=True)


def print_hits(columns: dict[str, list[CheckedDraft]]) -> None:
    def print_row(label: str, cells: list[str], note: str = "") -> None:
        print(f"{label:36}{''.join(f'{cell:>{CELL_WIDTH}}' for cell in cells)}   {note}".rstrip())

    def count_drafts(is_counted: Callable[[CheckedDraft], object]) -> dict[str, Counter[bool]]:
        return {
            name: Counter(draft.is_correct for draft in drafts if is_counted(draft))
            for name, drafts in columns.items()
        }

    def format_counts(counts: dict[str, Counter[bool]]) -> list[str]:
        return [f"{count[True]} / {count[False]}" for count in counts.values()]

    print_row("right / wrong drafts", list(columns))
    print_row("all drafts", format_counts(count_drafts(lambda _: True)))
    print_row("with any finding", format_counts(count_drafts(lambda draft: draft.messages)))
    for rule in list_rules():
        counts = count_drafts(lambda draft, rule_id=rule.id: rule_id in draft.messages)
        note = f"{rule.severity.value}; on for {' and '.join(rule.models)}"
        if rule.reads_english:
            note += "; reads English"
            if names := [name for name, count in counts.items() if count[True] > count[False]]:
                note += f"; MORE RIGHT THAN WRONG: {', '.join(names)}"
        print_row(rule.id, format_counts(counts), note)


def main(temp_directory: Path) -> None:
    sets = {
        "large": iter_large_problems("business", "statistics", "wikitables", "text"),
        "large-dirty": iter_large_problems("dirty"),
        "embedded": iter_embedded_problems(temp_directory),
    }
    names = os.environ.get("SETS", ",".join(sets)).split(",")
    print_hits({name: check_column(sets[name]) for name in names})
