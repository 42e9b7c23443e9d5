"""Convert a table's rows to questions, grouped by question pattern."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Protocol

from titan_solver.batch.row_fields import RowField
from titan_solver.errors import UsageError
from titan_solver.question.pattern import QuestionPattern
from titan_solver.question.task import Example, Task
from titan_solver.question.template import QuestionTemplate
from titan_solver.readers.delimited import TextGrid
from titan_solver.readers.table import Block, Table
from titan_solver.readers.type_inference import infer_columns
from titan_solver.settings import FileOptions, check_question
from titan_solver.tables.cells import format_cell
from titan_solver.tables.schema import collect_column_evidence

# A question, or the values of a template's fields, and the expected answer.
UserExample = tuple[str | Mapping[str, Any] | Sequence[Any], Any]
# One block's answers to the previous questions, by column name.
PreviousAnswers = Mapping[str, Sequence[Any]]
_MAX_COLUMN_LIST_LENGTH = 300


@dataclass
class RowGroup:
    """The rows of a block that share a question pattern.

    `row_indexes` has their indexes in the block, and `values` their literal values. `build_task`
    takes an index into those two lists.
    """

    pattern: QuestionPattern
    build_task: Callable[[int], Task]
    examples: tuple[Example, ...] = ()
    row_indexes: list[int] = field(default_factory=list)
    values: list[Sequence[Any]] = field(default_factory=list)


class QuestionSource(Protocol):
    """Provides a question for each row. `evidence` has notes on how its columns were read."""

    evidence: list[str]

    def group_rows(
        self, block: Block, previous_answers: PreviousAnswers
    ) -> tuple[list[RowGroup], dict[int, str]]:
        """Return the groups of valid rows, and each invalid row's error by index in `block`."""


class ColumnQuestions:
    """Reads each row's complete question from the column `column_name`."""

    def __init__(
        self,
        table: Table,
        column_name: str,
        answer_type: str | None,
        examples: Sequence[UserExample],
    ) -> None:
        self._column_index = table.get_column_index(column_name)
        self._answer_type = answer_type
        self.evidence: list[str] = []
        self._examples: dict[QuestionPattern, tuple[Example, ...]] = defaultdict(tuple)
        for question, answer in examples:
            check_question(question)  # type: ignore[arg-type]
            task = Task(str(question).strip(), answer_type)
            self._examples[task.pattern] += (Example(task.values, answer),)

    def group_rows(
        self, block: Block, previous_answers: PreviousAnswers
    ) -> tuple[list[RowGroup], dict[int, str]]:
        tasks_by_pattern: dict[QuestionPattern, dict[int, Task]] = defaultdict(dict)
        errors = block.get_row_errors()
        for row_index, cell in enumerate(block.get_column(self._column_index)):
            question = format_cell(cell)
            try:
                check_question(question)
            except UsageError as error:
                errors.setdefault(row_index, str(error))
            if row_index not in errors:
                task = Task(question.strip(), self._answer_type)
                tasks_by_pattern[task.pattern][row_index] = task
        groups = [self._build_group(pattern, tasks) for pattern, tasks in tasks_by_pattern.items()]
        return groups, errors

    def _build_group(self, pattern: QuestionPattern, tasks_by_row: dict[int, Task]) -> RowGroup:
        tasks = list(tasks_by_row.values())
        examples = self._examples.get(pattern, ())

        def build_task(index: int) -> Task:
            return Task(tasks[index].question, self._answer_type, examples=examples)

        return RowGroup(
            pattern=pattern,
            build_task=build_task,
            examples=examples,
            row_indexes=list(tasks_by_row),
            values=[task.values for task in tasks],
        )


class TemplateQuestions:
    """Fills the fields of `template` from each row, and `computed_fields` from previous answers."""

    def __init__(
        self,
        table: Table,
        template: QuestionTemplate,
        answer_type: str | None,
        examples: Sequence[UserExample],
        file_options: FileOptions,
        computed_fields: Collection[str] = (),
    ) -> None:
        if not template.fields:
            raise UsageError(
                "The question has no field",
                hint="name a column in braces, as in {name}",
                parameter="question",
            )
        self._answer_type = answer_type
        self._grid = table.grid
        self._column_indexes = {
            name: table.get_column_index(name)
            for name in template.fields
            if name not in computed_fields
        }
        unquoted_names = [name for name in self._column_indexes if not template.is_quoted(name)]
        unquoted_indexes = [self._column_indexes[name] for name in unquoted_names]
        # An unquoted field is parsed as a number even if the sheet stores it as text.
        columns = infer_columns(table, file_options, unquoted_indexes, prefer_numbers=True)
        columns_by_name = dict(zip(unquoted_names, columns, strict=True))
        self.fields = [
            RowField(name, template, columns_by_name.get(name)) for name in template.fields
        ]
        self._template = template.with_percent_signs(
            [row_field.name for row_field in self.fields if row_field.is_percent]
        )
        self._examples = tuple(
            Example(self._parse_example_inputs(inputs), answer) for inputs, answer in examples
        )
        self.evidence = list(collect_column_evidence(columns))
        for row_field in self.fields:
            default = row_field.blank_default
            if default is not None and row_field.column and row_field.column.has_nulls:
                self.evidence.append(
                    f"Where {row_field.name} is blank, it is taken as {default!r}, "
                    "as the question says."
                )

    def group_rows(
        self, block: Block, previous_answers: PreviousAnswers
    ) -> tuple[list[RowGroup], dict[int, str]]:
        errors = block.get_row_errors()
        has_invalid_bytes = isinstance(self._grid, TextGrid) and bool(self._grid.invalid_byte_rows)
        columns = []
        mixed_type_columns = []  # Each row's literal type, for the fields in which it varies.
        for row_field in self.fields:
            if row_field.name in self._column_indexes:
                cells = block.get_column(self._column_indexes[row_field.name])
            else:
                cells = _get_answer_column(row_field.name, previous_answers, errors)
            values, field_errors = row_field.read_values(
                cells, block.row_numbers, has_invalid_bytes
            )
            errors = field_errors | errors
            columns.append(values)
            literal_types = {
                value_type: _get_literal_type(value_type) for value_type in set(map(type, values))
            }
            if len(set(literal_types.values())) > 1:
                mixed_type_columns.append([literal_types[type(value)] for value in values])
        rows: list[Sequence[Any]] = list(zip(*columns, strict=True))
        if not errors and not mixed_type_columns:
            return [self._build_group(list(range(len(rows))), rows)], errors
        signatures = zip(*mixed_type_columns, strict=True) if mixed_type_columns else repeat(())
        indexes_by_signature: dict[Any, list[int]] = defaultdict(list)
        for row_index, signature in zip(range(len(rows)), signatures, strict=False):
            if row_index not in errors:
                indexes_by_signature[signature].append(row_index)
        groups = [
            self._build_group(row_indexes, [rows[index] for index in row_indexes])
            for row_indexes in indexes_by_signature.values()
        ]
        return groups, errors

    def _build_group(self, row_indexes: list[int], values: list[Sequence[Any]]) -> RowGroup:
        def build_task(index: int) -> Task:
            return self._template.build_task(values[index], self._answer_type, self._examples)

        return RowGroup(
            pattern=build_task(0).pattern,
            build_task=build_task,
            examples=self._examples,
            row_indexes=row_indexes,
            values=values,
        )

    def _parse_example_inputs(
        self, inputs: str | Mapping[str, Any] | Sequence[Any]
    ) -> tuple[Any, ...]:
        """Return a value for each field, from a mapping, a sequence or a comma-separated string."""
        names = self._template.fields
        if isinstance(inputs, Mapping):
            inputs = [inputs[name] for name in names if name in inputs]
        elif isinstance(inputs, str):
            inputs = [inputs] if len(names) == 1 else [cell.strip() for cell in inputs.split(",")]
        if len(inputs) != len(names):
            raise UsageError(
                f"An example has values for {len(inputs)} fields, not {len(names)}",
                hint=f"give a value for each of {', '.join(names)}, in order",
                parameter="examples",
            )
        return tuple(
            row_field.parse_example(cell)
            for row_field, cell in zip(self.fields, inputs, strict=True)
        )


def collect_table_evidence(table: Table) -> list[str]:
    """Return the notes on how `table` was read, for a question that is answered row by row.

    An ambiguous total row is only a note here, because it cannot affect other rows' answers.
    """
    lines = list(table.evidence)
    if table.ambiguity_error:
        lines.append(table.ambiguity_error)
    return lines


def _get_answer_column(
    name: str, previous_answers: PreviousAnswers, errors: dict[int, str]
) -> Sequence[Any]:
    """Return the previous answers called `name`, and add each unanswered row to `errors`.

    The question's default for blank cells does not apply to a missing answer.
    """
    if name not in previous_answers:
        available_names = ", ".join(previous_answers)[:_MAX_COLUMN_LIST_LENGTH]
        raise UsageError(
            f"No earlier answer is called {name}",
            hint=f"use one of {available_names}",
            parameter="question",
        )
    for row_index, answer in enumerate(previous_answers[name]):
        if answer is None:
            errors.setdefault(row_index, f"This row's {name} has no answer; settle that first.")
    return previous_answers[name]


def _get_literal_type(value_type: type) -> type:
    """Return the type to group rows by: `float` for all numeric types except `bool`."""
    return value_type if issubclass(value_type, str | list | bool | None) else float
