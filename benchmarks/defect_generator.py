"""Generate seeded questions on samples of real tables, each with one defect and a clean control.

Recorded replies are keyed by prompt, so the order of the random draws must not change.
"""

import csv
import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.defect_injection import DEFECTS, Sample
from benchmarks.defect_questions import Question, Row, compute_answer
from benchmarks.defect_tables import SOURCE_TABLES, SourceTable
from benchmarks.problems import Problem
from benchmarks.scorers import matches_rows

TUNING_SEED = 1
FRESH_SEED = 7919  # For reporting only: its rows are never printed or tuned on.
SET_SIZE = 40
MIN_ROW_COUNT = 80
MAX_ROW_COUNT = 400
MAX_INJECTION_ATTEMPTS = 12
MIN_RELATIVE_CHANGE = 0.001


@dataclass(frozen=True)
class DefectCase:
    """A `dirty` sample and its `clean` control.

    `target` is the answer on the clean rows, `naive` on the dirty rows, and `alternative` without
    the defective rows. Where omitting those rows is itself the naive mistake, as with unparsable
    cells, `alternative` equals `target`.
    """

    defect: str
    detail: str
    clean: Sample
    dirty: Sample
    target: Any
    alternative: Any
    naive: Any

    def to_control(self) -> DefectCase:
        return replace(
            self,
            defect="",
            detail="",
            dirty=self.clean,
            alternative=self.target,
            naive=self.target,
        )

    def write_problem(self, output_directory: Path) -> Problem:
        """Write the tables to `output_directory`, whose name becomes the id of the problem."""
        sample = self.dirty
        tables = {f"{sample.source.name}.csv": sample.rows}
        if join := sample.question.join:
            tables[f"{join.name}.csv"] = sample.joined_rows
        output_directory.mkdir(parents=True)
        for file_name, rows in tables.items():
            _write_csv(output_directory / file_name, rows)
        row = {
            "id": output_directory.name,
            "input": sample.question.text,
            "data": list(tables),
            "defect": self.defect,
            "detail": self.detail,
            "target": self.target,
            "alternative": self.alternative,
            "naive": self.naive,
        }
        return Problem.from_row(row, "dirty", output_directory)


def generate_cases(seed: int, case_count: int = SET_SIZE) -> list[DefectCase]:
    """Return cases that cycle through `DEFECTS`. In each set of `SET_SIZE`, no question repeats."""
    cases = (case for set_index in count() for case in _generate_set(seed, set_index))
    return list(islice(cases, case_count))


def write_problems(cases: list[DefectCase], output_directory: Path) -> list[Problem]:
    return [
        case.write_problem(output_directory / f"{'dirty' if case.defect else 'clean'}-{index}")
        for index, case in enumerate(cases)
    ]


def _generate_set(seed: int, set_index: int) -> list[DefectCase]:
    rng = Random(f"{seed} {set_index}")
    names = list(DEFECTS)
    defects = [names[(set_index * SET_SIZE + index) % len(names)] for index in range(SET_SIZE)]
    cases: dict[int, DefectCase] = {}
    # Defects that apply to few questions get theirs first.
    for index in sorted(range(SET_SIZE), key=lambda index: len(_list_questions(defects[index]))):
        used_questions = [case.clean.question for case in cases.values()]
        candidates = [
            pair for pair in _list_questions(defects[index]) if pair[1] not in used_questions
        ]
        rng.shuffle(candidates)
        cases[index] = next(
            case
            for source, question in candidates
            for case in _iter_effective_cases(defects[index], source, question, rng)
        )
    return [cases[index] for index in range(SET_SIZE)]


def _list_questions(defect: str) -> list[tuple[SourceTable, Question]]:
    return [
        (source, question)
        for source in SOURCE_TABLES
        for question in source.questions
        if DEFECTS[defect].is_applicable(source, question)
    ]


def _iter_effective_cases(
    defect: str, source: SourceTable, question: Question, rng: Random
) -> Iterator[DefectCase]:
    """Yield those random injections of `defect` that change the naive answer to `question`."""
    clean = draw_sample(source, question, rng)
    target = compute_answer(question, clean.rows, clean.joined_rows)
    for _ in range(MAX_INJECTION_ATTEMPTS):
        dirty = replace(
            clean,
            rows=deepcopy(clean.rows),
            joined_rows=deepcopy(clean.joined_rows),
            defective_rows=[],
        )
        detail = DEFECTS[defect].inject(dirty)
        naive = compute_answer(question, dirty.rows, dirty.joined_rows)
        defective_ids = set(map(id, dirty.defective_rows))
        alternative = compute_answer(
            question,
            [row for row in dirty.rows if id(row) not in defective_ids],
            [row for row in dirty.joined_rows if id(row) not in defective_ids],
        )
        if DEFECTS[defect].is_recoverable and alternative == naive:
            alternative = target
        if None in (target, alternative, naive):
            continue
        if _is_different(naive, target) and _is_different(naive, alternative):
            detail = f"{defect}: {detail}, {len(dirty.defective_rows)} of {len(dirty.rows)} rows"
            yield DefectCase(defect, detail, clean, dirty, target, alternative, naive)


def draw_sample(source: SourceTable, question: Question, rng: Random) -> Sample:
    """Return a clean sample in file order. A table with fewer rows than drawn is used whole."""
    rows = source.read_rows()
    row_count = min(len(rows), rng.randint(MIN_ROW_COUNT, MAX_ROW_COUNT))
    rows = [rows[index] for index in sorted(rng.sample(range(len(rows)), row_count))]
    return Sample(source, question, rows, source.read_joined_rows() if question.join else [], rng)


def _is_different(first: Any, second: Any) -> bool:
    """Return whether two answers differ for the scorer, and by `MIN_RELATIVE_CHANGE` or more."""
    if isinstance(first, dict):
        return first.keys() != second.keys() or any(
            _is_different(first[key], second[key]) for key in first
        )
    if matches_rows(first, second):
        return False
    return isinstance(first, str) or not math.isclose(first, second, rel_tol=MIN_RELATIVE_CHANGE)


def _write_csv(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
