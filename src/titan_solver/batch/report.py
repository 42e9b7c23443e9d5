"""Run several recipes on one set of tables, and collect or write their results."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Unpack

from titan_solver._support.loop import run_sync
from titan_solver.errors import UsageError
from titan_solver.recipes.recipe import Recipe
from titan_solver.recipes.repository import Recipes
from titan_solver.recipes.validation import InputError
from titan_solver.result import Result
from titan_solver.settings import DEFAULT_TIMEOUT_SECONDS, FileOptions, FilePath, Settings
lazy from titan_solver.batch.answers import (
    AnswerBuffer,
    ColumnNameAllocator,
    get_result_column_names,
)
lazy from titan_solver.batch.recipe_columns import RecipeColumn
lazy from titan_solver.batch.report_file import ReportWriter, check_report_path
lazy from titan_solver.datasources.loading import SourceSpec, TableCache, parse_source_specs
lazy from titan_solver.datasources.reader_source import get_reader_table
lazy from titan_solver.readers.read import open_sheets
lazy from titan_solver.readers.table import Table
lazy from titan_solver.recipes.table_binding import TableError
lazy from titan_solver.tables.table import Tables

_MAX_REPORTED_ERRORS = 3


@dataclass
class ColumnReport:
    """The summary of a computed column: its row count by status, and its first errors.

    `results` has each row's result, and is empty if the results were written to a file.
    """

    statuses: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    results: list[Result[Any]] = field(default_factory=list)

    @property
    def unanswered_count(self) -> int:
        return self.statuses["unsure"] + self.statuses["failed"]

    @property
    def status(self) -> str:
        """The worst status of any row."""
        for status in ("failed", "unsure", "answered"):
            if self.statuses[status]:
                return status
        return "confirmed"

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.unanswered_count:
            row_count = self.statuses.total()
            notes.append(f"Rows with no answer: {self.unanswered_count:,} of {row_count:,}.")
        return [*notes, *self.errors, *self.evidence]


@dataclass
class Report:
    """Results by recipe name: values and tables in `results`, computed columns in `columns`."""

    results: dict[str, Result[Any]] = field(default_factory=dict)
    columns: dict[str, ColumnReport] = field(default_factory=dict)
    is_written: bool = False

    @property
    def is_complete(self) -> bool:
        """Whether every recipe, and every row of each computed column, has an answer."""
        if any(result.error for result in self.results.values()):
            return False
        return not any(column.unanswered_count for column in self.columns.values())


def run(
    *targets: FilePath | Recipe,
    inputs: Mapping[str, Any] | None = None,
    data: Any = None,
    out: FilePath | None = None,
    recipes: FilePath | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    **options: Unpack[FileOptions],
) -> Report:
    """Run recipes on `inputs` and `data` as `titan run` does, and write the results to `out`.

    Each of `targets` is a `Recipe`, a file, a directory, or a recipe name in the directory
    `recipes`. With no `targets`, all recipes in that directory run.
    """
    if unknown_names := options.keys() - FileOptions.__optional_keys__:
        name = min(unknown_names)
        raise UsageError(
            f"`{name}` is not an option", hint="give the inputs as `inputs=`", parameter=name
        )
    selected_recipes = _resolve_recipes(targets, Recipes(recipes, timeout))
    builder = _ReportBuilder(
        selected_recipes,
        inputs=inputs or {},
        data=data,
        file_options=Settings(timeout=timeout, **options).file_options,
        output_path=None if out is None else Path(out).expanduser(),
    )
    return builder.build_report()


class _ReportBuilder:
    """The state of one call to `run`."""

    def __init__(
        self,
        recipes: list[Recipe],
        inputs: Mapping[str, Any],
        data: Any,
        file_options: FileOptions,
        output_path: Path | None,
    ) -> None:
        self._recipes = recipes
        self._data = data
        self._file_options = file_options
        self._output_path = output_path
        self._inputs_by_recipe = _distribute_inputs(recipes, inputs)
        self._report = Report()
        self._computed_columns: dict[str, tuple[RecipeColumn, AnswerBuffer]] = {}

    def build_report(self) -> Report:
        if self._output_path:
            check_report_path(self._output_path, self._source_paths, len(self._recipes))
        with ExitStack() as files:
            for recipe in self._recipes:
                try:
                    self._run_recipe(recipe, files)
                except UsageError as error:
                    # An error that concerns only one of several recipes must not abort the others.
                    if len(self._recipes) == 1 or not isinstance(error, InputError | TableError):
                        raise
                    inputs = self._inputs_by_recipe[recipe.name]
                    result = recipe.make_unanswered_result([str(error)], inputs)
                    self._report.results[recipe.name] = result
            if self._output_path:
                self._report.is_written = self._write_output(self._output_path)
        return self._report

    def _write_output(self, path: Path) -> bool:
        source = next(iter(self._source_paths), None)
        writer = ReportWriter(self._recipes, self._report.results, self._computed_columns, source)
        column_notes = {
            name: (column.status, column.notes) for name, column in self._report.columns.items()
        }
        return writer.write(path, column_notes, self._file_options)

    def _run_recipe(self, recipe: Recipe, files: ExitStack) -> None:
        """Run `recipe` for each row if its inputs match columns of the data, and otherwise once."""
        inputs = self._inputs_by_recipe[recipe.name]
        if self._data is not None and not recipe.tables:
            column = RecipeColumn.from_tables(recipe, inputs, self._row_tables, self._file_options)
            if column:
                self._compute_column(column, files.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
                return
        values = recipe.validator.validate_inputs(inputs)
        tables = self._tables if recipe.tables else None
        self._report.results[recipe.name] = run_sync(recipe.compute_result(values, tables))

    def _compute_column(self, column: RecipeColumn, buffer_file: IO[bytes]) -> None:
        name = column.recipe.name
        buffer = self._create_buffer(column, buffer_file)
        summary = ColumnReport(evidence=column.evidence)
        self._report.columns[name] = summary
        for row_numbers, results, errors in column.iter_blocks():
            summary.statuses.update(result.status for result in results)
            summary.errors += errors
            del summary.errors[_MAX_REPORTED_ERRORS:]
            if results:
                summary.evidence = list(dict.fromkeys([*summary.evidence, *results[0].evidence]))
            if self._output_path:
                buffer.add_block(row_numbers, results)
            else:
                summary.results += results
        self._computed_columns[name] = (column, buffer)

    def _create_buffer(self, column: RecipeColumn, file: IO[bytes]) -> AnswerBuffer:
        """Return a buffer whose column names are unique in the table of `column`."""
        used_names = [*column.table.header, *column.table.keys]
        for other_column, other_buffer in self._computed_columns.values():
            if other_column.table is column.table:
                used_names += other_buffer.column_names
        allocator = ColumnNameAllocator(used_names)
        names = list(map(allocator.allocate_name, get_result_column_names(column.recipe.name)))
        return AnswerBuffer(
            names, is_named=True, name_allocator=allocator, file=file, detail_evidence=None
        )

    @cached_property
    def _sources(self) -> list[SourceSpec]:
        return [] if self._data is None else parse_source_specs(self._data)

    @property
    def _source_paths(self) -> list[Path]:
        return [source.path for source in self._sources if source.path]

    @cached_property
    def _tables(self) -> Tables | None:
        return None if self._data is None else TableCache().load(self._data, self._file_options)

    @cached_property
    def _row_tables(self) -> list[Table]:
        """The tables for computed columns.

        They are loaded in full only if another recipe requires it. Otherwise an invalid row fails
        alone, because a computed column does not aggregate rows.
        """
        if any(recipe.tables for recipe in self._recipes) and self._tables:
            return [get_reader_table(loaded_table) for loaded_table in self._tables.values()]
        # With in-memory data, the caller expects a result for every row.
        in_memory_options: FileOptions = {**self._file_options, "keep_totals": True}
        tables: list[Table] = []
        for source in self._sources:
            options = self._file_options if source.path else in_memory_options
            tables += open_sheets(source.content, options)
        return tables


def _resolve_recipes(targets: Sequence[FilePath | Recipe], repository: Recipes) -> list[Recipe]:
    """Return the distinct recipes that `targets` refer to, or all in `repository` for none."""
    recipes_by_name: dict[str, Recipe] = {}
    for target in targets or [repository.directory]:
        recipes = [target] if isinstance(target, Recipe) else repository.find_recipes(target)
        for recipe in recipes:
            first_recipe = recipes_by_name.setdefault(recipe.name, recipe)
            if not first_recipe.path.samefile(recipe.path):
                raise UsageError(f"Two of the recipes are called {recipe.name}", hint="rename one")
    return list(recipes_by_name.values())


def _distribute_inputs(
    recipes: Sequence[Recipe], inputs: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return each recipe's inputs, by recipe name.

    The key `NAME` applies to every recipe with that input, and `RECIPE.NAME` overrides it for one.
    """
    inputs_by_recipe: dict[str, dict[str, Any]] = {recipe.name: {} for recipe in recipes}
    for key in sorted(inputs, key=lambda key: "." in key):
        recipe_name, _, input_name = key.rpartition(".")
        matching_recipes = [
            recipe
            for recipe in recipes
            if input_name in recipe.definition.inputs and recipe_name in ("", recipe.name)
        ]
        if not matching_recipes and len(recipes) == 1:
            raise InputError([recipes[0].validator.describe_input_error(key, inputs)])
        if not matching_recipes:
            raise InputError([f"None of the recipes has the input {key}; check the name."])
        for recipe in matching_recipes:
            recipe.validator.validate_partial_inputs({input_name: inputs[key]})
            inputs_by_recipe[recipe.name][input_name] = inputs[key]
    return inputs_by_recipe
