"""Run the test cases of a recipe."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from titan_solver._support.jsonio import dumps
from titan_solver.errors import Fault, UsageError
from titan_solver.question.task import Task
from titan_solver.recipes.definition import Case, Definition
from titan_solver.recipes.runner import RecipeRunner
from titan_solver.recipes.validation import InputValidator
from titan_solver.values.agreement import are_equivalent
lazy from titan_solver.datasources.loading import SourceSpec, load_tables
lazy from titan_solver.tables.table import Tables


async def find_failing_cases(
    recipe: Definition, validator: InputValidator, runner: RecipeRunner
) -> list[str]:
    """Return a message for each failing case of `recipe`, with its file, line and inputs."""
    messages = []
    for case_number, case in enumerate(recipe.cases, 1):
        try:
            failure = await _run_case(case, recipe, validator, runner)
        except UsageError as error:
            failure = f"can't be run. {error}"
        if failure:
            inputs = ", ".join(f"{name}={dumps(value):.60}" for name, value in case.inputs.items())
            location = f"{recipe.path}:{case.line_number}"
            messages.append(f"{location}: Case {case_number}, {recipe.name}({inputs}), {failure}")
    return messages


async def _run_case(
    case: Case, recipe: Definition, validator: InputValidator, runner: RecipeRunner
) -> str | None:
    """Run `case` and return a description of its failure, or None if it passes."""
    tables = None
    if case.data is not None:
        tables = await asyncio.to_thread(_load_case_tables, case.data, recipe.path.parent)
    values = validator.validate_inputs(case.inputs)
    (answer,) = await runner.run_rows([values], runner.bind_tables(tables), case.today)
    if isinstance(answer, Fault):
        return f"has no answer. {answer}"
    if are_equivalent(answer, case.answer, Task(recipe.question, data=tables).output_format):
        return None
    return f"gives {dumps(answer):.400} and not {dumps(case.answer):.400}."


def _load_case_tables(data: Any, recipe_directory: Path) -> Tables:
    """Load a case's `data`.

    Paths are relative to `recipe_directory`. Inline rows are never dropped as total rows.
    """
    data_by_name = data if isinstance(data, Mapping) else {"": data}
    sources = []
    for name, table_data in data_by_name.items():
        if type(table_data) is str:
            sources.append(SourceSpec(recipe_directory / table_data, name))
        else:
            sources.append(SourceSpec(table_data, name, {"keep_totals": True}))
    return load_tables(sources, {})
