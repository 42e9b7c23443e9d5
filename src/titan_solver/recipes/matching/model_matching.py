"""Match with two model calls: one chooses a recipe and its inputs, the other verifies them."""

from collections.abc import Awaitable, Callable, Sequence

from titan_solver._support.jsonio import to_plain_text
from titan_solver.methods.prompting import Prompts
from titan_solver.protocol import Request
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.literals import format_literal
from titan_solver.recipes.matching.calls import (
    format_signature,
    get_function_name,
    has_reported_difference,
    parse_call,
)
from titan_solver.recipes.matching.grounding import (
    Match,
    RecipeMismatchError,
    can_match,
    ground_call,
)
from titan_solver.recipes.matching.search_index import RecipeIndex
lazy from titan_solver.tables.table import Tables

MAX_PROMPT_RECIPES = 5
MAX_SCREENED_RECIPES = 40
MIN_SCORE_RATIO = 0.5  # Relative to the best recipe's score.
CompleteRequest = Callable[[Request], Awaitable[str]]


def select_candidates(index: RecipeIndex, question: str, tables: Tables | None) -> list[Definition]:
    """Return the recipes to list in the prompt for `question`, the most relevant first."""
    ranking = index.rank_recipes(question)
    if tables and not any(map(str.isdigit, question)):
        # A question that has tables and states no number is about those tables.
        ranking = [(recipe, score) for recipe, score in ranking if recipe.tables]
    recipes = [recipe for recipe, _ in ranking]
    if len(ranking) > MAX_PROMPT_RECIPES:
        _, best_score = ranking[0]
        recipes = [recipe for recipe, score in ranking if score >= MIN_SCORE_RATIO * best_score]
        if not best_score and len(recipes) > MAX_SCREENED_RECIPES:
            return []  # No recipe shares a word with the question, so any subset is arbitrary.
        recipes = recipes[:MAX_SCREENED_RECIPES]
    return [recipe for recipe in recipes if can_match(recipe, question, tables)][
        :MAX_PROMPT_RECIPES
    ]


async def match_by_model(
    question: str,
    recipes: Sequence[Definition],
    tables: Tables | None,
    prompts: Prompts,
    complete: CompleteRequest,
) -> Match | None:
    """Return the model's match for `question` among `recipes`, or None if it chooses no recipe.

    Raise `RecipeMismatchError` if its choice fails grounding or verification.
    """

    async def request_reply(
        prompt_name: str, reply_prefix: str, stop_sequences: tuple[str, ...], **fields: str
    ) -> str:
        prompt = prompts.render(prompt_name, question=question, **fields)
        request = Request(
            prompt,
            opening=reply_prefix,
            closings=stop_sequences,
            brief=True,
            fixed=prompts.get_static_prefix_length(prompt),
        )
        return await complete(request)

    signatures = "\n".join(format_signature(recipe, question) for recipe in recipes)
    reply = await request_reply("match", "Call:", ("\n",), recipes=signatures)
    call = parse_call(reply, recipes)
    if call is None:
        return None
    recipe = call.recipe
    try:
        match = ground_call(call, question, tables)
        arguments = ", ".join(
            f"{name}={format_literal(value)}" for name, value in match.values.items()
        )
        # The recipe name or `None` decides the verification, so stop before the first argument.
        first_input_name = next(iter(match.values), "")
        reply = await request_reply(
            "match_again",
            "# B",
            (f"({first_input_name}=", "None\n", "\nA:"),
            known=format_interpretation(match),
            call=f"{get_function_name(recipe)}({arguments})",
        )
        second_call = parse_call(reply, recipes)
        if not second_call or second_call.recipe is not recipe or has_reported_difference(reply):
            raise RecipeMismatchError("the model finds that it asks something else")
        if second_call.values and ground_call(second_call, question, tables).values != match.values:
            raise RecipeMismatchError("the model gave its inputs in two ways")
    except RecipeMismatchError as error:
        raise RecipeMismatchError(f"The recipe {recipe.name} comes nearest, but {error}.") from None
    return match


def format_interpretation(match: Match) -> str:
    """Return the recipe's question with the values of `match`.

    Values that have no field in the question follow in parentheses.
    """
    texts = {name: to_plain_text(value) for name, value in match.values.items()}
    question = match.recipe.format_question(texts)
    placeholders = match.recipe.templates[0].placeholders
    extra_values = [f"{name}: {text}" for name, text in texts.items() if name not in placeholders]
    return f"{question} ({', '.join(extra_values)})" if extra_values else question
