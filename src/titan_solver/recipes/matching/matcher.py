"""Match a question to a recipe, by a known template or else by calling a model."""

from collections.abc import Iterator
from dataclasses import replace

from cachetools import LRUCache

from titan_solver._support.digest import compute_digest
from titan_solver.errors import UsageError
from titan_solver.methods.prompting import Prompts
from titan_solver.question.task import Task
from titan_solver.question.template import QuestionTemplate
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.matching.calls import RecipeCall
from titan_solver.recipes.matching.grounding import Match, RecipeMismatchError, ground_call
from titan_solver.recipes.matching.match_cache import MatchCache, compute_recipe_digest
from titan_solver.recipes.matching.model_matching import (
    CompleteRequest,
    match_by_model,
    select_candidates,
)
from titan_solver.recipes.matching.search_index import RecipeIndex
from titan_solver.recipes.matching.templates import (
    derive_template,
    get_longest_word,
    match_marked_fields,
    match_template,
)
from titan_solver.recipes.repository import Recipes

MAX_QUESTION_LENGTH = 2000  # A longer question is assumed to have conditions that no recipe covers.
MAX_CACHED_MISSES = 4096

_TemplatesByWord = dict[str, list[tuple[Definition, QuestionTemplate]]]


class Matcher:
    """Matches questions against `recipes`, as they were at the last `refresh`."""

    def __init__(self, recipes: Recipes, cache: MatchCache, prompts: Prompts) -> None:
        self.recipes = recipes
        self.cache = cache
        self._prompts = prompts
        self._definitions: dict[str, Definition] = {}
        self._templates_by_word: _TemplatesByWord = {}
        self._index: RecipeIndex | None = None
        self._misses: LRUCache[str, str] = LRUCache(MAX_CACHED_MISSES)

    def refresh(self) -> None:
        """Reload the recipes, and rebuild the indexes if any recipe has changed."""
        definitions = {name: recipe.definition for name, recipe in self.recipes.items()}
        if definitions != self._definitions:
            self._reset(definitions)

    def match_by_template(self, task: Task) -> Match | None:
        """Match `task` against the declared templates, or else the cached ones, without a model.

        Of several matches, prefer one whose recipe accepts the inputs and tables, and then the one
        with the least text in its fields.
        """
        matches = list(self._iter_declared_matches(task))
        if not matches:
            return next(self._iter_cached_matches(task), None)
        ranks = [
            (self._is_runnable(match, task), -_count_field_characters(match)) for match in matches
        ]
        best_rank = max(ranks)
        best_match, *tied_matches = [
            match for match, rank in zip(matches, ranks, strict=True) if rank == best_rank
        ]
        is_runnable, _ = best_rank
        if not is_runnable:
            return best_match
        conflicting_names = {match.recipe.name for match in tied_matches} - {best_match.recipe.name}
        return replace(best_match, conflicting_recipes=sorted(conflicting_names))

    async def match_by_model(self, task: Task, complete: CompleteRequest) -> Match | str:
        """Let the model behind `complete` choose a recipe for `task`, and cache the result.

        Return the match, or else the reason that there is none, which is empty if unknown.
        """
        question = task.last_turn
        pattern_key = compute_digest(task.pattern)
        question_key = compute_digest([pattern_key, question])
        for key in (question_key, pattern_key):
            if key in self._misses:
                return self._misses[key]
        if len(question) > MAX_QUESTION_LENGTH:
            return ""
        if self._index is None:
            self._index = RecipeIndex(list(self._definitions.values()))
        candidates = select_candidates(self._index, question, task.data)
        if not candidates:
            return ""
        try:
            match = await match_by_model(question, candidates, task.data, self._prompts, complete)
        except RecipeMismatchError as error:
            # The reason may depend on this question's values, so it does not cover the pattern.
            self._misses[question_key] = str(error)
            return str(error)
        if match is None:
            self._misses[pattern_key] = ""
            return ""
        if not match.missing_inputs:
            template, constants = derive_template(match, question)
            self.cache.add_template(match.recipe, template, constants)
        return match

    def _reset(self, definitions: dict[str, Definition]) -> None:
        """Index the templates of `definitions`, and discard the search index and cached misses."""
        templates_by_word: _TemplatesByWord = {}
        for recipe in definitions.values():
            for template in recipe.templates:
                word = get_longest_word(template)
                templates_by_word.setdefault(word, []).append((recipe, template))
        self._templates_by_word = templates_by_word
        self._definitions = definitions
        self._index = None
        self._misses = LRUCache(MAX_CACHED_MISSES)

    def _iter_declared_matches(self, task: Task) -> Iterator[Match]:
        """Yield the matches with the templates in `QUESTION` and `WORDINGS`."""
        question = task.last_turn
        lowercase_question = question.lower()
        for word, templates in self._templates_by_word.items():
            if word not in lowercase_question:
                continue
            for recipe, template in templates:
                match = None
                if task.field_literals:
                    match = match_marked_fields(template, recipe, question, task.field_literals)
                match = match or match_template(template, recipe, question)
                if match:
                    yield match

    def _iter_cached_matches(self, task: Task) -> Iterator[Match]:
        """Yield the matches with cached templates. New values are grounded like the first ones."""
        question = task.last_turn
        for cached in self.cache.iter_candidates(question):
            recipe = self._definitions.get(cached.recipe_name)
            if recipe is None or compute_recipe_digest(recipe) != cached.recipe_digest:
                continue
            match = match_template(cached.template, recipe, question)
            if match is None:
                continue
            call = RecipeCall(recipe, cached.constants | match.values)
            try:
                grounded_match = ground_call(call, question, task.data)
            except RecipeMismatchError:
                continue
            yield replace(grounded_match, spans=grounded_match.spans | match.spans)

    def _is_runnable(self, match: Match, task: Task) -> bool:
        """Return whether the recipe accepts the values of `match` and the tables of `task`."""
        recipe = self.recipes[match.recipe.name]
        try:
            recipe.validator.validate_inputs(match.values)
            recipe.runner.bind_tables(task.data)
        except UsageError:
            return False
        return True


def _count_field_characters(match: Match) -> int:
    return sum(end - start for start, end in match.spans.values())
