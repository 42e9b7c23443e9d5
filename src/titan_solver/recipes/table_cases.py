"""Derive `TABLES` and a test case for a recipe that is saved from a table question.

The case embeds a few sample rows, so that the recipe can be checked without the user's table.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from titan_solver.datasources.loading import SourceSpec, TableCache
from titan_solver.errors import UsageError
from titan_solver.execution.executor import Executor
from titan_solver.execution.table_usage import analyze_table_usage
from titan_solver.recipes.definition import COLUMN_TYPES, ColumnSpec
from titan_solver.recipes.writing import RecipeDraft
from titan_solver.result import Attempt
from titan_solver.reuse.exported_tables import rows_of
from titan_solver.reuse.function_export import FunctionSource
from titan_solver.reuse.records import Case, StoredScript
from titan_solver.tables.table import ColumnRef, LoadedTable, Tables
from titan_solver.tables.usage import TableUsage
from titan_solver.values.agreement import are_equivalent
from titan_solver.values.types import ANSWER_TYPES

SAMPLE_ROW_COUNTS = (12, 60)
MAX_CATEGORIES = 40
MAX_FILTERED_CATEGORIES = 300
_EMPTY_ANSWERS: tuple[Any, ...] = (0, [], {}, "")


class TableCaseBuilder:
    """Adds column declarations and a case with sample rows to the drafts of one script."""

    def __init__(self, script: StoredScript, tables: Tables, executor: Executor) -> None:
        self._script = script
        self._tables = tables
        self._executor = executor

    @classmethod
    async def open(
        cls, script: StoredScript, cases: Sequence[Case], data: Any, executor: Executor
    ) -> Self:
        """Load the tables in `data`, or if that is None, the files of the latest of `cases`."""
        if data is None:
            sources = cases[-1].sources if cases else []
            paths = [source["path"] for source in sources]
            if not paths or not all(path and Path(path).is_file() for path in paths):
                raise UsageError(
                    "The script's table is no longer available",
                    hint="give it with --data",
                    parameter="data",
                )
            data = [
                SourceSpec(Path(source["path"]), source["name"], source["options"])
                for source in sources
            ]
        tables = await asyncio.to_thread(TableCache().load, data, {})
        if cases:
            executor = executor.with_time(cases[-1].reference_time)
        return cls(script, tables, executor)

    async def iter_drafts(
        self, draft: RecipeDraft, program: str, values: list[Any], case: dict[str, Any]
    ) -> AsyncIterator[RecipeDraft]:
        """Yield copies of `draft` whose `case` has sample rows, the smallest sample first."""
        tables = self._tables
        executor = self._executor.with_tables(tables)
        attempt, _ = await executor.run(Attempt(program=program, exact=True))
        if attempt.fault:
            raise UsageError(
                attempt.fault.detail,
                hint="give the script's original table as --data",
                parameter="data",
            )
        usage = await analyze_table_usage(program, executor)
        referenced = draft.code.tables if isinstance(draft.code, FunctionSource) else usage.tables
        table_names = [name for name in tables if name in referenced or len(tables) == 1]
        case_fields = {key: value for key, value in case.items() if value and key != "answer"}
        for row_count in SAMPLE_ROW_COUNTS:
            for column_refs in (usage.columns, tables.column_refs):
                sample = await asyncio.to_thread(
                    _sample_tables, tables, usage, column_refs, row_count
                )
                answer = await self._compute_unanimous_answer(values, sample)
                if answer is None:
                    continue
                is_informative = answer not in _EMPTY_ANSWERS or attempt.value in _EMPTY_ANSWERS
                if not is_informative and row_count != SAMPLE_ROW_COUNTS[-1]:
                    continue
                rows = {}
                column_specs = {}
                for name in table_names:
                    query_name = tables.get_query_name(name)
                    rows[query_name] = rows_of(sample, name)
                    column_specs[query_name] = _build_column_specs(tables[name], usage, column_refs)
                data = rows if len(tables) > 1 else rows[tables.get_query_name(table_names[0])]
                sample_case = {**case_fields, "data": data, "answer": answer}
                yield replace(draft, tables=column_specs, cases=[sample_case])

    async def _compute_unanimous_answer(self, values: list[Any], sample: Tables) -> Any:
        """Return the value that all of the script's programs return for `sample`, or None."""
        answer_type = self._script.type if self._script.type in ANSWER_TYPES else None
        executor = self._executor.with_tables(sample)
        executor = replace(executor, task=replace(executor.task, type=answer_type))
        answers = []
        for program in self._script.bind_programs(values):
            attempt, _ = await executor.run(Attempt(program=program, exact=True))
            answers.append(attempt.value)
        output_format = executor.task.output_format
        if all(are_equivalent(answers[0], answer, output_format) for answer in answers[1:]):
            return answers[0]
        return None


def _build_column_specs(
    table: LoadedTable, usage: TableUsage, column_refs: Set[ColumnRef]
) -> dict[str, ColumnSpec]:
    """Declare the columns of `table` in `column_refs`, with categories if there are few."""
    filtered_refs = {
        column_ref
        for comparison in usage.comparisons
        if comparison.operator == "equal"
        for column_ref in comparison.column_refs
    }
    column_specs = {}
    for key, column in table.columns.items():
        column_ref = ColumnRef(table.name, key)
        if column_ref not in column_refs or column.data_type not in COLUMN_TYPES:
            continue
        text_counts = table.get_text_counts(key) if column.data_type == "text" else {}
        max_categories = MAX_FILTERED_CATEGORIES if column_ref in filtered_refs else MAX_CATEGORIES
        categories = tuple(sorted(text_counts)) if len(text_counts) <= max_categories else ()
        column_specs[key] = ColumnSpec(column.data_type, categories)
    return column_specs


def _sample_tables(
    tables: Tables, usage: TableUsage, column_refs: Set[ColumnRef], row_count: int
) -> Tables:
    """Return about `row_count` rows of each table, with only the columns in `column_refs`.

    The sample has rows that pass and fail each filter, and the rows that join with them.
    """
    key_pairs = [pair for join in usage.joins for pair in zip(join.left, join.right, strict=True)]
    key_pairs += [(right, left) for left, right in key_pairs]
    selected_indexes: dict[str, list[int]] = {}
    for table in sorted(tables.values(), key=lambda table: -table.row_count):
        row_indexes = _select_row_indexes(table, usage, row_count)
        selected_indexes[table.name] = row_indexes
        for local_ref, foreign_ref in key_pairs:
            is_join_of_table = local_ref.table == table.name != foreign_ref.table
            if not is_join_of_table or foreign_ref.table not in selected_indexes:
                continue
            foreign_keys = tables[foreign_ref.table].get_values(foreign_ref.column)
            sampled_keys = {foreign_keys[index] for index in selected_indexes[foreign_ref.table]}
            joined_indexes = [
                index
                for index, key in enumerate(table.get_values(local_ref.column))
                if key in sampled_keys
            ]
            selected_indexes[table.name] = sorted({*joined_indexes[:row_count], *row_indexes[:2]})
    samples = []
    for name, table in tables.items():
        row_indexes = selected_indexes[name]
        keys = [key for key in table.columns if ColumnRef(name, key) in column_refs]
        if not keys:  # One column is needed to represent the rows.
            keys = list(table.columns)[:1]
        values = {key: [table.get_values(key)[index] for index in row_indexes] for key in keys}
        samples.append(table.with_values(values, len(row_indexes)))
    return Tables(samples)


def _select_row_indexes(table: LoadedTable, usage: TableUsage, row_count: int) -> list[int]:
    """Return up to `row_count` row indexes of `table`.

    Prefer rows that match all comparisons, then rows that match one, then evenly spaced rows.
    """
    match_sets = []
    for comparison in usage.comparisons:
        literal = comparison.literal
        is_string_filter = isinstance(literal, str) and comparison.operator != "order"
        for column_ref in comparison.column_refs:
            if column_ref.table != table.name:
                continue
            matching_indexes = {
                index
                for index, cell in enumerate(table.get_values(column_ref.column))
                if cell == literal
                or (is_string_filter and isinstance(cell, str) and comparison.matches(cell))
            }
            if matching_indexes:
                match_sets.append(matching_indexes)
    indexes = []
    if match_sets:
        indexes += sorted(set.intersection(*match_sets))[: row_count // 3]
    for matching_indexes in match_sets:
        indexes += sorted(matching_indexes)[:2]
    total_row_count = len(table.get_values(next(iter(table.columns))))
    indexes += range(0, total_row_count, max(1, total_row_count // row_count))
    return sorted(list(dict.fromkeys(indexes))[:row_count])
