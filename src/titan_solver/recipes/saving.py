"""Save a stored script as a recipe, with its confirmed cases as the recipe's tests."""

import asyncio
import datetime
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from titan_solver._support.files import write_text_atomic
from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import UsageError
from titan_solver.execution.executor import Executor
from titan_solver.question.literals import find_literals
from titan_solver.question.task import Task
from titan_solver.recipes.inputs import Input
from titan_solver.recipes.reading import parse_recipe_source
from titan_solver.recipes.recipe import Recipe
from titan_solver.recipes.repository import Recipes, validate_recipe_name
from titan_solver.recipes.writing import RecipeDraft
from titan_solver.result import Attempt
from titan_solver.reuse.function_export import (
    FunctionSource,
    get_parameter_names,
    to_function_source,
)
from titan_solver.reuse.known_cases import list_matching_cases
from titan_solver.reuse.records import Case, Slot, StoredScript
from titan_solver.reuse.store import Store
from titan_solver.sandbox.batcher import CaseBatcher
from titan_solver.sandbox.host import open_sandbox
from titan_solver.sandbox.wire import CaseError
from titan_solver.settings import DEFAULT_TIMEOUT_SECONDS
from titan_solver.sql.program import is_query
from titan_solver.values.compare import parse_value
from titan_solver.values.types import ANSWER_TYPES, coerce_answer
lazy from titan_solver.recipes.table_cases import TableCaseBuilder
lazy from titan_solver.reuse.query_export import to_query_source

MAX_SAVED_CASES = 40
_CLOCK_CALL = re.compile(r"(?i)\.(today|now)\(|current_(date|time)|\bnow\(")


async def save_script_as_recipe(
    store: Store,
    recipes: Recipes | None,
    script_id: str | None,
    name: str,
    data: Any = None,
    overwrite: bool = False,
) -> Recipe:
    """Write the script `script_id` as the recipe `name`, which is verified to pass its cases.

    `data` replaces the tables that the script was written for.
    """
    if recipes is None:
        raise UsageError(
            "No recipe directory is set", hint="name one with --recipes", parameter="recipes"
        )
    path = recipes.directory / f"{validate_recipe_name(name)}.py"
    if not isinstance(script_id, str):
        raise UsageError("Only a confirmed answer has a script_id to save; ask with reuse on.")
    script = store.get_script(script_id)
    script.check_self_contained()
    _check_overwrite(path, overwrite)
    sandbox = await asyncio.to_thread(open_sandbox)
    batcher = CaseBatcher(sandbox, DEFAULT_TIMEOUT_SECONDS)
    task = Task(script.pattern, script.type)
    executor = Executor(task, sandbox, DEFAULT_TIMEOUT_SECONDS, batcher.run)
    builder = _RecipeBuilder(script, executor, path)
    source = await builder.build_source(list_matching_cases(store, script), data)
    _check_overwrite(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text_atomic(path, source)
    return recipes[name]


def list_fixed_values(recipe: Recipe) -> list[str]:
    """Return the literals in the question of `recipe` that did not become inputs.

    A literal stays fixed if the script's answer did not change with it.
    """
    segments = recipe.definition.templates[0].segments
    return [
        to_plain_text(literal.value) for segment in segments for literal in find_literals(segment)
    ]


def _check_overwrite(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise UsageError(
            f"{path} exists",
            hint="give another name, or --overwrite to replace it",
            client_hint="give another name",
        )


class _RecipeBuilder:
    """Builds the source of the recipe file `path` from a stored script."""

    def __init__(self, script: StoredScript, executor: Executor, path: Path) -> None:
        self._script = script
        self._executor = executor
        self._path = path
        self._parameter_names = get_parameter_names(script)

    async def build_source(self, cases: list[Case], data: Any) -> str:
        """Return the source of the first draft that passes its own cases."""
        failure_reason = "its query can't be written out"
        async for draft in self._iter_drafts(cases, data):
            try:
                source = draft.to_source()
                failures = await Recipe(parse_recipe_source(source, self._path)).get_case_failures()
            except (SyntaxError, UsageError) as error:
                failures = [str(error)]
            if not failures:
                return source
            # Drop the location prefix, because the file has not been written.
            failure_reason = failures[0].partition(": ")[2].rstrip(".")
        raise UsageError(
            f"The script can't be made a recipe ({failure_reason:.300})",
            hint=f"write one from `titan scripts show {self._script.id}`",
            client_hint="ask the server's operator",
        )

    async def _iter_drafts(self, cases: list[Case], data: Any) -> AsyncIterator[RecipeDraft]:
        """Yield complete drafts for each of the script's programs, in order."""
        script = self._script
        inputs = [
            await self._infer_input(slot, name)
            for slot, name in zip(script.slots, self._parameter_names, strict=True)
        ]
        script_cases = [case for case in cases if case.script_id == script.id]
        latest_case = script_cases[-1] if script_cases else None
        values = latest_case.values if latest_case else script.values
        table_cases = None
        if script.reads_table:
            table_cases = await TableCaseBuilder.open(script, script_cases, data, self._executor)
        origin = f"Saved from the script {script.id}, written by {Path(script.model).name}."
        answer_type = script.type if script.type in ANSWER_TYPES else None
        bound_programs = script.bind_programs(values)
        for program, bound_program in zip(script.programs, bound_programs, strict=True):
            code = self._export_code(program, inputs)
            if not code:
                continue
            draft = RecipeDraft(
                question=self._build_question(),
                origin=origin,
                inputs=inputs,
                code=code,
                type=answer_type,
            )
            if table_cases is None:
                yield await self._add_cases(draft, program, cases)
                continue
            case = self._build_case(values, latest_case, answer=None)
            async for table_draft in table_cases.iter_drafts(draft, bound_program, values, case):
                yield table_draft

    async def _add_cases(self, draft: RecipeDraft, program: str, cases: list[Case]) -> RecipeDraft:
        """Return `draft` with the latest of `cases`.

        Cases of other scripts are included, so a script that fails one of them is not saved.
        """
        has_only_string_answers = all(isinstance(case.answer, str) for case in cases)
        recipe_cases = []
        for case in cases[-MAX_SAVED_CASES:]:
            answer = case.answer
            # The answer of an --example is stored as the user typed it, such as "600".
            if isinstance(answer, str) and not has_only_string_answers:
                answer = parse_value(answer)
            if self._script.type and not draft.type:
                answer = await self._unwrap_answer(case, program, answer)
            recipe_cases.append(self._build_case(case.values, case, answer))
        return replace(draft, cases=recipe_cases)

    async def _unwrap_answer(self, case: Case, program: str, answer: Any) -> Any:
        """Return the raw value of `program` if a custom answer type wrapped it as `answer`."""
        program_index = self._script.programs.index(program)
        bound_program = self._script.bind_programs(case.values)[program_index]
        attempt, run = await self._executor.run(Attempt(program=bound_program, exact=True))
        return coerce_answer(run.value) if attempt.value == answer else answer

    def _build_case(
        self, values: list[Any], stored_case: Case | None, answer: Any
    ) -> dict[str, Any]:
        """Return an entry of `CASES`. It has `today` only if the script reads the clock."""
        (slot_values,) = self._script.select_slot_values([values])
        arguments = zip(self._parameter_names, slot_values, strict=True)
        case: dict[str, Any] = {
            "inputs": {
                name: self._restore_date(slot_index, value)
                for slot_index, (name, value) in enumerate(arguments)
            }
        }
        if stored_case and any(map(_CLOCK_CALL.search, self._script.programs)):
            case["today"] = stored_case.reference_time.replace(tzinfo=None, microsecond=0)
        case["answer"] = answer
        return case

    def _restore_date(self, slot_index: int, value: Any) -> Any:
        """Return `value` as a `date` if its slot is an unquoted date; the store has ISO strings."""
        slot = self._script.slots[slot_index]
        example = self._script.values[slot.value_index]
        literals = find_literals(example) if isinstance(example, str) else []
        is_date = [(literal.type, literal.value) for literal in literals] == [("date", example)]
        is_quoted = re.search(rf"[\"'“‘`]\{{{re.escape(slot.name)}\}}", self._script.pattern)
        return datetime.date.fromisoformat(value) if is_date and not is_quoted else value

    async def _infer_input(self, slot: Slot, name: str) -> Input:
        """Return the input `name` for `slot`, with the type of the slot's stored value."""
        script = self._script
        slot_index = script.slots.index(slot)
        example = self._restore_date(slot_index, script.values[slot.value_index])
        value_type: type = float
        for candidate_type in (bool, str, list, datetime.date):
            if isinstance(example, candidate_type):
                value_type = candidate_type
                break
        is_integer = value_type is float and example == int(example)
        if is_integer and not script.reads_table and await self._requires_integer(slot_index):
            value_type = int
        constraints = {}
        if slot.length:
            constraints = {"min_length": slot.length, "max_length": slot.length}
        # A table recipe gets defaults: a report runs many at once, and their values rarely change.
        return Input(
            name,
            value_type,
            constraints=constraints,
            is_required=not script.reads_table,
            default=example,
        )

    async def _requires_integer(self, slot_index: int) -> bool:
        """Return whether the script raises `TypeError` for a fractional value in the slot."""
        script = self._script
        slot_values = list(script.select_slot_values([script.values])[0])
        slot_values[slot_index] += 0.5
        (output,) = await self._executor.run_many(
            script.programs[0], script.variables, [slot_values]
        )
        return isinstance(output, CaseError) and output.error_type == "TypeError"

    def _build_question(self) -> str:
        """Return the script's pattern with parameter names as fields and other braces escaped."""
        fields = {
            f"{{{slot.name}}}": f"{{{name}}}"
            for slot, name in zip(self._script.slots, self._parameter_names, strict=True)
        }
        field_or_brace = "|".join([*map(re.escape, fields), "[{}]"])
        return re.sub(
            field_or_brace, lambda match: fields.get(match[0], match[0] * 2), self._script.pattern
        )

    def _export_code(self, program: str, inputs: list[Input]) -> FunctionSource | str | None:
        """Return `program` as a function or as SQL text, or None if it can't be exported."""
        if is_query(program):
            query = to_query_source(self._script, program)
            return query.sql if query else None
        date_names = [
            input_spec.name for input_spec in inputs if input_spec.value_type is datetime.date
        ]
        return to_function_source(self._script, program, date_names)
