"""The computed columns of an uploaded table."""

import asyncio
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from titan_solver._support.loop import run_on_background_loop
from titan_solver.batch.answers import AnswerBuffer, ColumnNameAllocator, build_new_columns
from titan_solver.batch.blocks import Answer
from titan_solver.batch.questions import TemplateQuestions
from titan_solver.errors import UsageError
from titan_solver.question.template import QuestionTemplate
from titan_solver.readers.read import open_table
from titan_solver.readers.table import Table
from titan_solver.server.client_messages import to_client_message
from titan_solver.server.column_run import ColumnRun, QuestionBlock
from titan_solver.server.responses import RequestError
from titan_solver.server.schemas import NewColumn
from titan_solver.settings import FileOptions
from titan_solver.tables.cells import format_cell, normalize_label
from titan_solver.values.types import resolve_answer_type
from titan_solver.writers.output import ColumnAppender, check_output_path

PREVIEW_ROWS = 5
MAX_COLUMNS = 50


@dataclass(frozen=True)
class ComputedColumn:
    """The answers to one question template.

    `names` are the headers of the answer, status and error columns. `fields` are the column names
    that the template reads.
    """

    names: list[str]
    is_named: bool
    fields: list[str]
    answers: AnswerBuffer

    @property
    def output_fields(self) -> list[str]:
        """The names by which a later template can refer to this column's answers."""
        return [self.names[0], *self.answers.part_columns.values()]

    def depends_on(self, other: ComputedColumn) -> bool:
        return not set(self.fields).isdisjoint(other.output_fields)


@dataclass(frozen=True)
class _ColumnPlan:
    """A column that is about to be computed, and the existing columns that remain valid."""

    table: Table
    questions: TemplateQuestions
    column: ComputedColumn
    retained_columns: list[ComputedColumn]


class ComputedColumns:
    """An upload's computed columns, by name. The first column selects the table within the file."""

    def __init__(self, path: Path, file_options: FileOptions) -> None:
        self._path = path
        self._file_options = file_options
        self._table: Table | None = None
        self._columns: dict[str, ComputedColumn] = {}
        self._update_lock = asyncio.Lock()
        self._read_lock = threading.Lock()  # Readers share the offset of each answer file.
        self.format = "csv"

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    async def compute_column(self, request: NewColumn, run: ColumnRun) -> dict[str, Any]:
        """Compute a column, and return its description with a preview.

        The column replaces one of the same name. With `request.limit`, it is not stored.
        """
        async with self._update_lock:
            plan = await asyncio.to_thread(self._plan_column, request)
            preview: list[list[Any]] = []
            preview_row_count = request.limit or PREVIEW_ROWS

            def store_answers(row_numbers: Sequence[int], answers: list[Answer]) -> None:
                plan.column.answers.add_block(row_numbers, answers)
                for answer in answers[: preview_row_count - len(preview)]:
                    preview.append([format_cell(answer.answer), answer.status, answer.error])

            table = plan.table.limit_rows(request.limit) if request.limit else plan.table
            question_blocks = self._iter_question_blocks(table, plan)
            await run_on_background_loop(
                run.answer_rows(question_blocks, table.row_count, store_answers)
            )
            if not request.limit:
                self._commit_plan(plan)
                self.format = request.format
        evidence = list(plan.table.evidence)
        if plan.table.ambiguity_error:
            evidence.append(plan.table.ambiguity_error)
        evidence.extend(plan.questions.evidence)
        return {
            "name": plan.column.names[0],
            "fields": plan.column.output_fields,
            "preview": preview,
            "count": plan.table.row_count,
            "evidence": list(map(to_client_message, dict.fromkeys(evidence))),
        }

    async def remove_column(self, name: str) -> None:
        """Remove the column `name` and every column that depends on it."""
        async with self._update_lock:
            self._set_columns(self._list_independent_columns(self._get_column(name)))

    def list_problems(self, name: str, offset: int, limit: int) -> list[dict[str, Any]]:
        """Return a page of the rows that have no answer in the column `name`, with their inputs."""
        with self._read_lock:
            problems = self._iter_problems(self._get_column(name))
            return list(islice(problems, offset, offset + limit))

    def write_table(self, output_path: Path) -> None:
        """Write the uploaded table and all its computed columns to `output_path`."""
        if not self._table or not self._columns:
            raise RequestError(404, "This table has no computed column yet; add one first.")
        check_output_path(output_path, self._path)
        with self._read_lock:
            answer_buffers = [column.answers for column in self._columns.values()]
            new_columns = build_new_columns(answer_buffers, False)
            decimal_mark = self._file_options.get("decimal_mark")
            appender = ColumnAppender(output_path, self._table, decimal_mark)
            appender.write_columns(new_columns, output_path.parent)

    def _plan_column(self, request: NewColumn) -> _ColumnPlan:
        """Validate `request`, open the table, and allocate the column's names and answer file."""
        template = QuestionTemplate.parse(request.question)
        replaced_column = self._find_replaced_column(request.name)
        retained_columns = self._list_independent_columns(replaced_column)
        if len(retained_columns) >= MAX_COLUMNS:
            raise UsageError(f"A table can have at most {MAX_COLUMNS} new columns; remove one.")

        output_fields = _collect_output_fields(retained_columns)
        table = self._table if retained_columns else None
        if not table:
            source_fields = [name for name in template.fields if name not in output_fields]
            sole_field = source_fields[0] if len(source_fields) == 1 else ""
            table = open_table(self._path, self._file_options, source_fields, sole_field)
        answer_type = resolve_answer_type(request.type)
        examples = [(example.values, example.answer) for example in request.examples]
        computed_fields = output_fields.intersection(template.fields)
        questions = TemplateQuestions(
            table, template, answer_type, examples, self._file_options, computed_fields
        )

        reserved_names = [*table.header, *table.keys]
        for column in retained_columns:
            reserved_names += [*column.names, *column.output_fields]
        allocator = ColumnNameAllocator(reserved_names)
        if replaced_column:
            names = list(map(allocator.allocate_name, replaced_column.names))
            is_named = replaced_column.is_named
        else:
            names = allocator.allocate_result_names(request.name, len(retained_columns))
            is_named = bool(request.name or retained_columns)

        answer_file = tempfile.TemporaryFile(dir=self._path.parent)  # noqa: SIM115
        answers = AnswerBuffer(names, is_named, allocator, answer_file, None)
        weakref.finalize(answers, answer_file.close)  # A download can outlive its column.
        column = ComputedColumn(names, is_named, template.fields, answers)
        return _ColumnPlan(table, questions, column, retained_columns)

    def _iter_question_blocks(self, table: Table, plan: _ColumnPlan) -> Iterator[QuestionBlock]:
        dependencies = list(filter(plan.column.depends_on, plan.retained_columns))
        for block_index, block in enumerate(table.iter_blocks()):
            with self._read_lock:
                computed_cells = {
                    name: cells[: len(block)]
                    for column in dependencies
                    for name, cells in column.answers.get_block_columns(block_index).items()
                }
            yield block.row_numbers, *plan.questions.group_rows(block, computed_cells)

    def _iter_problems(self, column: ComputedColumn) -> Iterator[dict[str, Any]]:
        assert self._table
        output_fields = _collect_output_fields(self._columns.values())
        column_indexes = {
            name: self._table.get_column_index(name)
            for name in column.fields
            if name not in output_fields
        }
        block_pairs = zip(self._table.iter_blocks(), column.answers.iter_blocks(), strict=True)
        for block, answer_block in block_pairs:
            row_numbers, (*_, statuses, errors), _ = answer_block
            for row_index, error in enumerate(errors):
                if not error:
                    continue
                row = block.get_row(row_index)
                cells = {name: format_cell(row[index]) for name, index in column_indexes.items()}
                yield {
                    "row": row_numbers[row_index],
                    "cells": cells,
                    "status": statuses[row_index],
                    "error": error,
                }

    def _get_column(self, name: str) -> ComputedColumn:
        if name not in self._columns:
            message = f"This table has no computed column {name!r:.60}; compute it again."
            raise RequestError(404, message, "name")
        return self._columns[name]

    def _find_replaced_column(self, name: str | None) -> ComputedColumn | None:
        """Return the column whose name equals `name` after normalization, if any."""
        if name is None:
            return None
        for column_name, column in self._columns.items():
            if normalize_label(column_name) == normalize_label(name):
                return column
        return None

    def _list_independent_columns(self, excluded: ComputedColumn | None) -> list[ComputedColumn]:
        """Return all columns except `excluded` and those that depend on it, even indirectly."""
        remaining = list(self._columns.values())
        to_remove = [excluded] if excluded else []
        while to_remove:
            removed = to_remove.pop()
            remaining = [column for column in remaining if column is not removed]
            to_remove += [column for column in remaining if column.depends_on(removed)]
        return remaining

    def _commit_plan(self, plan: _ColumnPlan) -> None:
        """Store the column of `plan`, at the position of the column that it replaces or last."""
        positions = {name: index for index, name in enumerate(self._columns)}
        columns = [*plan.retained_columns, plan.column]
        columns.sort(key=lambda column: positions.get(column.names[0], len(positions)))
        self._set_columns(columns)
        self._table = plan.table

    def _set_columns(self, columns: list[ComputedColumn]) -> None:
        self._columns = {column.names[0]: column for column in columns}


def _collect_output_fields(columns: Iterable[ComputedColumn]) -> set[str]:
    return {name for column in columns for name in column.output_fields}
