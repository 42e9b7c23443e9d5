"""Open a batch's table and validate its questions against it, before any model call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from titan_solver.batch.answers import ColumnNameAllocator
from titan_solver.batch.questions import (
    ColumnQuestions,
    QuestionSource,
    TemplateQuestions,
    UserExample,
    collect_table_evidence,
)
from titan_solver.errors import UsageError
from titan_solver.question.template import QuestionTemplate
from titan_solver.readers.header import has_names
from titan_solver.readers.read import open_table
from titan_solver.readers.table import Table
from titan_solver.settings import FileOptions


@dataclass(frozen=True)
class Step:
    """One question for every row. `column_names` names its answer, status and error columns.

    If `is_named`, the part columns of a dict answer are prefixed with the answer column's name.
    """

    questions: QuestionSource
    column_names: list[str]
    is_named: bool


@dataclass(frozen=True)
class Plan:
    """A table, and the steps to run on its rows in order."""

    table: Table
    steps: list[Step]
    name_allocator: ColumnNameAllocator

    @classmethod
    def create(
        cls,
        source: Any,
        file_options: FileOptions,
        *,
        questions: Sequence[str] = (),
        names: Sequence[str] = (),
        question_column: str | None = None,
        answer_type: str | None = None,
        examples: Sequence[UserExample] = (),
    ) -> Plan:
        """Plan one step for each template in `questions`, with output columns called `names`.

        Without `questions`, plan a single step that reads each row's `question_column`.
        """
        _check_arguments(questions, names, question_column, examples)
        templates = list(map(QuestionTemplate.parse, questions))
        question_column = question_column or "question"
        required_columns = templates[0].fields if templates else [question_column]
        default_column = required_columns[0] if len(required_columns) == 1 else ""
        table = open_table(source, file_options, required_columns, default_column)
        name_allocator = ColumnNameAllocator([*table.header, *table.keys])
        steps: list[Step] = []

        def add_step(question_source: QuestionSource) -> None:
            index = len(steps)
            name = names[index] if names else None
            column_names = name_allocator.allocate_result_names(name, index)
            steps.append(Step(question_source, column_names, is_named=bool(name) or index > 0))

        if not templates:
            add_step(ColumnQuestions(table, question_column, answer_type, examples))
        for template in templates:
            computed_fields = [
                field for field in template.fields if _is_computed_field(field, table, steps)
            ]
            add_step(
                TemplateQuestions(
                    table, template, answer_type, examples, file_options, computed_fields
                )
            )
        return cls(table, steps, name_allocator)

    @property
    def evidence(self) -> list[str]:
        """The distinct notes on how the table and its columns were read."""
        lines = collect_table_evidence(self.table)
        for step in self.steps:
            lines += step.questions.evidence
        return list(dict.fromkeys(lines))


def _check_arguments(
    questions: Sequence[str],
    names: Sequence[str],
    question_column: str | None,
    examples: Sequence[UserExample],
) -> None:
    if questions and question_column:
        raise UsageError(
            "A question and a question column are mutually exclusive",
            hint="give either --question or --column",
            parameter="column",
        )
    question_count = max(1, len(questions))
    if names and len(names) != question_count:
        raise UsageError(
            f"The number of names ({len(names)}) differs from that of questions ({question_count})",
            hint="give each --question a --name",
            parameter="name",
        )
    if examples and question_count > 1:
        raise UsageError(
            f"Examples apply to a single question, but there are {question_count}",
            hint="with --example, ask one --question at a time",
            parameter="examples",
        )


def _is_computed_field(field: str, table: Table, previous_steps: list[Step]) -> bool:
    """Return whether `field` names the answer of a previous step, or a possible part of it."""
    if has_names([*table.header, *table.keys], [field]):
        return False
    for step in previous_steps:
        answer_name = step.column_names[0]
        is_part_name = field.startswith(f"{answer_name}_") and field not in step.column_names
        if field == answer_name or (step.is_named and is_part_name):
            return True
    return False
