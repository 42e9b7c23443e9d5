"""Match a question to a recipe, and answer it by running that recipe."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver.engine.answer_types import coerce_result
from titan_solver.engine.single_flight import SingleFlight
from titan_solver.errors import NoAnswerError, UsageError
from titan_solver.events import Event, Listener
from titan_solver.methods.inquiry import extract_reply_text
from titan_solver.methods.prompting import Prompts
from titan_solver.methods.trace import Trace
from titan_solver.protocol import Model, Request
from titan_solver.question.task import Task
from titan_solver.recipes.matching.grounding import Match
from titan_solver.recipes.matching.match_cache import MatchCache
from titan_solver.recipes.matching.matcher import Matcher
from titan_solver.recipes.matching.model_matching import format_interpretation
from titan_solver.recipes.recipe import METHOD, NO_MODEL
from titan_solver.recipes.repository import Recipes
from titan_solver.recipes.validation import InputError
from titan_solver.result import Result, make_failed_result
from titan_solver.settings import Settings

ModelGetter = Callable[[], Awaitable[Model]]


class RecipeSolver:
    """Answers questions from recipes. The model is opened only to match a new phrasing."""

    NO_MODEL = NO_MODEL

    def __init__(self, settings: Settings, prompts: Prompts) -> None:
        recipes = Recipes(settings.recipes, settings.timeout)
        self.matcher = Matcher(recipes, MatchCache(None if settings.reuse else ":memory:"), prompts)
        self._recipes = recipes
        self._settings = settings
        self._single_flight = SingleFlight()
        if settings.locked and not recipes:
            raise recipes.make_no_recipes_error()
        if not recipes.directory.is_dir():
            message = f"The recipe directory {recipes.directory} does not exist yet."
            settings.on_event(Event("note", message))
        self.matcher.refresh()  # Report an invalid recipe file at startup.

    def create_trace(self, task: Task) -> Trace:
        return Trace(
            question=task.question,
            type=task.type,
            model=NO_MODEL,
            method=METHOD,
            samples=1,
            timeout=self._settings.timeout,
            data=list(task.data.sources) if task.data else None,
        )

    async def answer(
        self, task: Task, get_model: ModelGetter, trace: Trace, listener: Listener
    ) -> Result[Any] | None:
        """Answer `task` from a recipe.

        Return None if the engine should fall back to scripts. A locked engine never does.
        """
        start_time = time.perf_counter()
        self.matcher.refresh()
        match = await self.match_recipe(task, get_model, trace, listener)
        if isinstance(match, Match):
            result = await self._run_recipe(match, task, trace)
        else:
            result = self.build_no_match_result(match) if self._settings.locked else None
        if result is None:
            return None
        usage = replace(trace.usage, seconds=time.perf_counter() - start_time)
        return replace(result, usage=usage, model=trace.model)

    async def match_recipe(
        self, task: Task, get_model: ModelGetter, trace: Trace, listener: Listener
    ) -> Match | str:
        """Return the recipe match for `task`, or else the reason why none matches.

        Model calls are recorded in `trace`.
        """

        async def call_model(request: Request) -> str:
            listener(Event("phase", "match"))
            step = trace.add_step(
                0, "match", prompt=request.prompt, temperature=request.temperature
            )
            model = await get_model()
            reply = await model.complete(request)
            step["reply"] = reply.to_dict()
            trace.model = model.name
            trace.usage += reply.usage
            return extract_reply_text(reply, allow_truncated=True)

        if match := self.matcher.match_by_template(task):
            return match
        pattern_key = compute_digest(task.pattern)
        in_flight_call = self._single_flight.get(pattern_key)
        if in_flight_call and await in_flight_call.wait(listener):
            match = self.matcher.match_by_template(task)
            if match:
                return match
        try:
            with self._single_flight.track_call(pattern_key):
                return await self.matcher.match_by_model(task, call_model)
        except NoAnswerError as error:
            return str(error)

    def build_no_match_result(self, reason: str) -> Result[Any]:
        """Return the failed result for a question that matches no recipe, ending in `reason`."""
        message = "No recipe answers this question; reword it, or ask for one to be added."
        return make_failed_result(f"{message} {reason}".strip(), NO_MODEL, METHOD)

    def list_unresolved_needs(self, match: Match) -> list[str]:
        """Return a message for each missing input of `match`, and one for a recipe conflict."""
        if not match.missing_inputs and not match.conflicting_recipes:
            return []
        recipe = self._recipes.get_recipe(match.recipe.name)
        needs = [recipe.validator.describe_input_error(name, {}) for name in match.missing_inputs]
        if match.conflicting_recipes:
            names = f"{recipe.name} and {match.conflicting_recipes[0]}"
            needs.append(f"The recipes {names} have the same question; reword one of them.")
        return needs

    async def _run_recipe(self, match: Match, task: Task, trace: Trace) -> Result[Any] | None:
        """Run the recipe of `match`. Return None if the engine should fall back to scripts."""
        recipe = self._recipes.get_recipe(match.recipe.name)
        can_fall_back = not self._settings.locked
        try:
            table_binding = recipe.runner.bind_tables(task.data)
            if needs := self.list_unresolved_needs(match):
                raise InputError(needs)
            values = recipe.validator.validate_inputs(match.values)
        except InputError as error:
            # Earlier turns may contain the missing inputs, and a script's prompt includes them.
            if can_fall_back and task.last_turn_start and match.missing_inputs:
                return None
            return recipe.make_unanswered_result(error.needs, match.values)
        except UsageError as error:
            # The same phrasing may be used for an unrelated table.
            if can_fall_back and task.data:
                return None
            return recipe.make_unanswered_result([str(error)], match.values)
        result = coerce_result(await recipe.compute_result(values, task.data), task.type)
        if not result.error:
            trace.attempts = [recipe.runner.build_attempt(values, table_binding)]
            trace.reused = True
            trace.lead = 1 if result.status == "confirmed" else None
        return replace(result, evidence=[*describe_match(match, values), *result.evidence])


def describe_match(match: Match, values: dict[str, Any]) -> list[str]:
    """Return an evidence line with the interpretation of the question, given all input `values`.

    Return no line if the question uses the recipe's own phrasing and supplies every input.
    """
    if not match.is_paraphrase and match.values.keys() == values.keys():
        return []
    non_null_values = {name: value for name, value in values.items() if value is not None}
    interpretation = format_interpretation(replace(match, values=non_null_values))
    return [f"The recipe {match.recipe.name} takes it as: {interpretation}"]
