"""Answer a batch's rows with recipes. Each phrasing is matched once, for all its rows."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver._support.jsonio import to_plain_text
from titan_solver.batch.questions import RowGroup
from titan_solver.batch.runner import Runner
from titan_solver.engine.answer_types import coerce_result
from titan_solver.engine.engine import Engine
from titan_solver.engine.recipe_solver import RecipeSolver, describe_match
from titan_solver.protocol import Model
from titan_solver.question.task import Task
from titan_solver.recipes.matching.grounding import Match
from titan_solver.recipes.recipe import Recipe
from titan_solver.recipes.validation import InputError
from titan_solver.result import Result

# After this many rows of a pattern match no recipe, its other rows are matched without the model.
MAX_MATCH_MISSES = 3
REPRESENTATIVE_SEARCH_ROWS = 200
ResultsByIndex = dict[int, Result[Any]]


async def run_recipe_on_rows(
    recipe: Recipe, rows: Sequence[Mapping[str, Any]]
) -> list[Result[Any]]:
    """Return a result for each of `rows`. A row with invalid inputs gets an unanswered result."""
    results: ResultsByIndex = {}
    valid_rows = {}
    for index, row in enumerate(rows):
        try:
            valid_rows[index] = recipe.validator.validate_inputs(row)
        except InputError as error:
            results[index] = recipe.make_unanswered_result(error.needs, row)
    if valid_rows:
        valid_results = await recipe.compute_results(list(valid_rows.values()))
        results |= zip(valid_rows, valid_results, strict=True)
    return [results[index] for index in range(len(rows))]


class RecipeRowSolver:
    """Answers rows with an engine's recipes, before stored scripts and the model are tried."""

    def __init__(self, engine: Engine, recipe_solver: RecipeSolver, runner: Runner) -> None:
        self._engine = engine
        self._recipe_solver = recipe_solver
        self._runner = runner
        self._miss_reasons: dict[str, list[str]] = defaultdict(list)  # By pattern digest.
        self._lock = asyncio.Lock()
        recipe_solver.matcher.refresh()

    async def answer_group(self, group: RowGroup, answers: list[Any]) -> RowGroup:
        """Store recipe results in the block's `answers`, and return the group's remaining rows.

        With a locked engine no row remains: unmatched rows get a no-match result.
        """
        async with self._lock:
            if group.build_task(0).field_literals:
                results = await self._answer_template_rows(group)
            else:
                results = await self._answer_question_rows(group)
        remaining_indexes = []
        for index, row_index in enumerate(group.row_indexes):
            if index in results:
                answers[row_index] = coerce_result(results[index], group.pattern.type)
            elif self._engine.settings.locked:
                reasons = self._miss_reasons[compute_digest(group.pattern)]
                common_reason = reasons[0] if len(set(reasons)) == 1 else ""
                result = self._recipe_solver.build_no_match_result(common_reason)
                answers[row_index] = coerce_result(result, group.pattern.type)
            else:
                remaining_indexes.append(index)
        return replace(
            group,
            build_task=lambda index: group.build_task(remaining_indexes[index]),
            row_indexes=[group.row_indexes[index] for index in remaining_indexes],
            values=[group.values[index] for index in remaining_indexes],
        )

    async def _answer_question_rows(self, group: RowGroup) -> ResultsByIndex:
        """Match each row's question separately, then run each recipe on all its rows at once."""
        matches_by_recipe: dict[str, dict[int, Match]] = defaultdict(dict)
        for index in range(len(group.row_indexes)):
            if match := await self._match_task(group.build_task(index)):
                matches_by_recipe[match.recipe.name][index] = match
        results: ResultsByIndex = {}
        for matches in matches_by_recipe.values():
            results |= zip(matches, await self._run_matches(list(matches.values())), strict=True)
        return results

    async def _answer_template_rows(self, group: RowGroup) -> ResultsByIndex:
        """Match one representative row, and apply its mapping of fields to inputs to every row.

        Rows with more distinct values are tried first, because equal values make it ambiguous.
        """
        ranked_indexes = sorted(
            range(min(len(group.values), REPRESENTATIVE_SEARCH_ROWS)),
            key=lambda index: -_count_distinct_values(group.values[index]),
        )
        for representative_index in ranked_indexes[:MAX_MATCH_MISSES]:
            task = group.build_task(representative_index)
            match = await self._match_task(task)
            if not match:
                continue
            field_indexes = _map_inputs_to_fields(match, task)
            if field_indexes is None:
                continue
            matches = []
            for row in group.values:
                row_inputs = {name: row[index] for name, index in field_indexes.items()}
                matches.append(replace(match, values=match.values | row_inputs))
            return dict(enumerate(await self._run_matches(matches)))
        return {}

    async def _match_task(self, task: Task) -> Match | None:
        """Return the recipe match for `task`. No match, or a missing input, counts as a miss."""
        miss_reasons = self._miss_reasons[compute_digest(task.pattern)]
        if len(miss_reasons) >= MAX_MATCH_MISSES:
            return self._recipe_solver.matcher.match_by_template(task)

        async def get_model() -> Model:
            return await self._runner.get_caching_model(self._engine, f"match {task.question}")

        trace = self._recipe_solver.create_trace(task)
        on_event = self._engine.settings.on_event
        outcome = await self._recipe_solver.match_recipe(task, get_model, trace, on_event)
        if isinstance(outcome, str):
            miss_reasons.append(outcome)
            return None
        if outcome.missing_inputs:
            miss_reasons.append("")
        return outcome

    async def _run_matches(self, matches: Sequence[Match]) -> list[Result[Any]]:
        """Return a result for each of `matches`, which all refer to the same recipe."""
        recipe = self._recipe_solver.matcher.recipes.get_recipe(matches[0].recipe.name)
        if recipe.tables:
            message = f"The recipe {recipe.name} is about a whole table; use `titan run`."
            return [recipe.make_unanswered_result([message], match.values) for match in matches]
        results = await run_recipe_on_rows(recipe, [match.values for match in matches])
        for index, match in enumerate(matches):
            if needs := self._recipe_solver.list_unresolved_needs(match):
                results[index] = recipe.make_unanswered_result(needs, match.values)
            elif match.is_paraphrase:
                result = results[index]
                evidence = [*describe_match(match, result.inputs), *result.evidence]
                results[index] = replace(result, evidence=evidence)
        return results


def _map_inputs_to_fields(match: Match, task: Task) -> dict[str, int] | None:
    """Map each input name to its index in a row's values.

    Return None unless every field corresponds unambiguously to an input.
    """
    field_names = list(dict.fromkeys(literal.name for literal in task.field_literals))
    indexes_by_span = {
        (literal.start, literal.end): field_names.index(literal.name)
        for literal in task.field_literals
    }
    field_indexes = {
        name: indexes_by_span[span] for name, span in match.spans.items() if span in indexes_by_span
    }
    is_ambiguous = match.is_paraphrase and _count_distinct_values(task.values) < len(field_names)
    if is_ambiguous or len(set(field_indexes.values())) != len(field_names):
        return None
    return field_indexes


def _count_distinct_values(values: Sequence[Any]) -> int:
    return len(set(map(to_plain_text, values)))
