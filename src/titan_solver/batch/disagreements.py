"""Describe a disagreement between two scripts to the user, and find the rows it affects."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import NoAnswerError
from titan_solver.execution.executor import Executor, get_literal_variable
from titan_solver.question.task import Task
from titan_solver.result import Candidate, Result
from titan_solver.reuse.records import Values
from titan_solver.sandbox.wire import CaseError
from titan_solver.script import read_script
from titan_solver.validation.binding import bind_literals
from titan_solver.values.agreement import are_equivalent
from titan_solver.values.types import coerce_answer


@dataclass(frozen=True)
class Disagreement:
    """Two scripts that gave different values for `task`, such as by including an end date or not.

    `programs` has the parameterized program of each of the two `candidates`.
    """

    task: Task
    candidates: tuple[Candidate, ...]
    programs: tuple[str, ...]

    @classmethod
    def from_result(cls, task: Task, result: Result[Any]) -> Disagreement | None:
        """Return the disagreement between the top two candidates of an unsure `result`.

        Return None if there are no two candidates whose scripts can run on other rows.
        """
        if result.status != "unsure" or result.needs or len(result.candidates) < 2:
            return None
        candidates = tuple(result.candidates[:2])
        try:
            scripts = [
                read_script(f"```python\n{candidate.script}\n```", task.question_values)
                for candidate in candidates
            ]
        except NoAnswerError:
            return None
        bindings = [bind_literals(script.program, task.literals) for script in scripts]
        if not task.field_literals and not all(
            binding.uses[index] for binding in bindings for index in task.variable_indexes
        ):
            return None
        return cls(task, candidates, tuple(binding.program for binding in bindings))

    @property
    def is_significant(self) -> bool:
        """False if the second value is an outlier: a single vote against several."""
        first, second = self.candidates
        return second.votes > 1 or first.votes == 1

    @property
    def clarification_request(self) -> str:
        """The message that asks the user to choose between the two values with `--example`."""
        task = self.task
        first, second = (to_plain_text(candidate.value) for candidate in self.candidates)
        inputs = ",".join(map(to_plain_text, task.values)) if task.field_literals else task.question
        options = " or ".join(
            f"--example {shlex.quote(f'{inputs}={answer}')}" for answer in (first, second)
        )
        return (
            f"For the question {task.question!r} one script gives {first} and another {second}; "
            f"say which is right with {options}."
        )

    async def find_differing_rows(
        self, rows: Sequence[Values], executor: Executor
    ) -> dict[int, list[Candidate]]:
        """Run both programs on `rows`. Return both candidates, by row index, where they differ."""
        task = self.task
        variable_names = [get_literal_variable(index) for index in range(len(task.literals))]
        cases = [task.merge_literal_values(row) for row in rows]
        outputs = [
            await executor.run_many(program, variable_names, cases) for program in self.programs
        ]
        candidates_by_row = {}
        for index, pair in enumerate(zip(*outputs, strict=True)):
            if pair[0] == pair[1] or any(isinstance(value, CaseError | None) for value in pair):
                continue
            try:
                first, second = (coerce_answer(value, task.type) for value in pair)
            except NoAnswerError:
                continue
            if not are_equivalent(first, second, task.output_format):
                candidates_by_row[index] = [
                    replace(candidate, value=value)
                    for candidate, value in zip(self.candidates, (first, second), strict=True)
                ]
        return candidates_by_row
