"""Measure how the rules on data handle seeded defects, with a model that writes naive programs.

The profile is `compact`, so there is no review and findings go straight to the user. SEED replaces
`TUNING_SEED`. VERBOSE=1 lists each miss and false alarm, and keeps the tables in a new directory.
"""

import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.defect_generator import (
    FRESH_SEED,
    SET_SIZE,
    TUNING_SEED,
    generate_cases,
    write_problems,
)
from benchmarks.defect_injection import DEFECTS
from benchmarks.defect_questions import Question, render_query, render_script
from benchmarks.defect_tables import SOURCE_TABLES
from benchmarks.problems import (
    Outcome,
    Problem,
    format_result,
    is_verbose,
    map_problems,
    print_table_row,
    solve_problem,
)
from titan_solver import Reply, Request, Result
from titan_solver.tables.names import to_snake_case

DIRTY_CASE_COUNT = 156
CLEAN_CASE_COUNT = 60
QUESTIONS_BY_TEXT = {
    question.text: question for source in SOURCE_TABLES for question in source.questions
}


class NaiveModel:
    """Writes programs that are right for the clean table, and repeats them if asked for a repair.

    If the prompt describes the measure as text, they skip its cells that are not plain numbers.
    """

    name = "naive"

    def __init__(self, question: Question, table_name: str) -> None:
        self._question = question
        self._table_name = table_name

    async def complete(self, request: Request) -> Reply:
        measure = self._question.measure
        if request.opening.startswith("```sql"):
            pattern = rf'(?m)^"?{to_snake_case(measure)}"? TEXT'
            is_text = bool(measure and re.search(pattern, request.prompt))
            return Reply(f"```sql\n{render_query(self._question, self._table_name, is_text)}\n```")
        is_text = f"\n{measure!r}: str" in request.prompt
        return Reply(f"```python\n{render_script(self._question, self._table_name, is_text)}\n```")

    async def aclose(self) -> None:
        pass


def solve_naively(problem: Problem) -> Result:
    model = NaiveModel(QUESTIONS_BY_TEXT[problem.question], problem.table_paths[0].stem)
    return solve_problem(problem, model=model, profile="compact")


def main(temp_directory: Path) -> None:
    seed = int(os.environ.get("SEED", TUNING_SEED))
    if is_verbose():
        if seed == FRESH_SEED:
            sys.exit(f"SEED={seed} is for reporting only; unset VERBOSE or use another seed.")
        temp_directory = Path(tempfile.mkdtemp(prefix="titan-defects-"))
    cases = generate_cases(seed, SET_SIZE if seed == FRESH_SEED else DIRTY_CASE_COUNT)
    controls = [case.to_control() for case in cases[:CLEAN_CASE_COUNT]]
    problems = write_problems(cases, temp_directory) + write_problems(controls, temp_directory)
    counts = {defect: Counter[Outcome]() for defect in [*DEFECTS, ""]}
    for problem, result in zip(problems, map_problems(solve_naively, problems), strict=True):
        defect = problem.row["defect"]
        outcome = problem.classify_result(result)
        counts[defect][outcome] += 1
        is_handled = outcome is Outcome.RIGHT or (defect and outcome is Outcome.UNSURE_WITH_TARGET)
        if is_verbose() and not is_handled:
            print(format_result(problem, result), flush=True)
    clean_counts = counts.pop("")
    counts["all dirty"] = sum(counts.values(), Counter())
    counts["clean"] = clean_counts
    print_table_row(f"seed {seed}", list(Outcome))
    for label, outcome_counts in counts.items():
        print_table_row(label, [outcome_counts[outcome] for outcome in Outcome])
    unsure_count = clean_counts[Outcome.UNSURE_WITH_TARGET] + clean_counts[Outcome.UNSURE]
    print(f"Needlessly unsure on {unsure_count} of {len(controls)} clean tables")
