"""Recipe routes. One route runs any recipe; the OpenAPI document has a typed copy per recipe."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from titan_solver._support.jsonio import loads
from titan_solver.errors import UsageError
from titan_solver.recipes.recipe import Recipe
from titan_solver.recipes.repository import Recipes
from titan_solver.server.client_messages import format_client_error
from titan_solver.server.responses import RequestError, build_json_response
from titan_solver.server.schemas import Answer, NewRecipe
from titan_solver.server.service import Service

RUN_RECIPE_PATH = "/v1/recipes/{name}"
_INPUTS_BODY = {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}
UploadIds = Annotated[
    list[str], Query(description="An upload's id, or NAME=id. Repeat it for several tables.")
]


def build_recipe_router(service: Service) -> APIRouter:
    router = APIRouter(tags=["Recipes"])

    @router.get("/v1/recipes")
    def list_recipes() -> Response:
        """List the recipes with their input schemas, and the errors of invalid files."""
        recipes, error_messages = load_valid_recipes(service.recipes)
        is_locked = service.default_solver.settings.locked
        summaries = [{**recipe.to_summary_dict(), "source": recipe.source} for recipe in recipes]
        return build_json_response(
            {
                "recipes": summaries,
                "problems": error_messages,
                "locked": is_locked,
                "can_save": service.recipes is not None and not is_locked,
            }
        )

    @router.post("/v1/recipes", status_code=201)
    async def save_recipe(request: NewRecipe) -> Response:
        """Save the script of a confirmed answer as a recipe. No recipe is ever replaced."""
        if service.recipes is None:
            raise RequestError(
                400, "This server has no recipe directory; its operator can configure one."
            )
        data = await service.load_tables(request.tables)
        recipe = await service.default_solver.asave_recipe(request.script_id, request.name, data)
        return build_json_response(recipe.to_summary_dict(), 201)

    @router.post(
        RUN_RECIPE_PATH,
        openapi_extra={"requestBody": _INPUTS_BODY},
        responses={200: {"model": Answer}},
    )
    async def run_recipe(
        name: str,
        request: Request,
        table: UploadIds = [],  # noqa: B006  FastAPI copies it.
        as_view: Annotated[
            bool, Query(alias="shown", description="Reply as /v1/recompute does")
        ] = False,
    ) -> Response:
        """Run a recipe, with no model. The body has its inputs by name."""
        recipe = await asyncio.to_thread(_get_recipe, service.recipes, name)
        # The page sends all its upload ids, even if the recipe reads no table.
        upload_ids = _parse_upload_ids(table) if recipe.tables or not as_view else []
        inputs = _parse_inputs(await request.body())
        data = await service.load_tables(upload_ids)
        result = await service.record_result(recipe.arun(inputs, data))
        if as_view:
            return build_json_response(service.result_views.build_view(result))
        return build_json_response(result.as_dict())

    return router


def load_valid_recipes(recipes: Recipes | None) -> tuple[list[Recipe], list[str]]:
    """Return the valid `recipes`, and an error message for each invalid file."""
    if recipes is None:
        return [], []
    valid_recipes: list[Recipe] = []
    error_messages: list[str] = []
    for name in recipes:
        try:
            recipe = recipes.get_recipe(name)
            _ = recipe.input_model  # Building the model validates the input constraints.
            valid_recipes.append(recipe)
        except UsageError as error:
            error_messages.append(format_client_error(error))
    return valid_recipes, error_messages


def describe_recipe(recipe: Recipe) -> str:
    """Return the question and notes of `recipe` as paragraphs, for OpenAPI and MCP."""
    return "\n\n".join(text for text in (recipe.question, recipe.notes) if text)


def _get_recipe(recipes: Recipes | None, name: str) -> Recipe:
    recipe = None if recipes is None else recipes.get(name)
    if recipe is None:
        raise RequestError(404, "There is no such recipe; see /v1/recipes.", "name")
    return recipe


def _parse_inputs(body: bytes) -> dict[str, Any]:
    """Parse `body` as a JSON object. FastAPI's parser would round high-precision decimals."""
    try:
        inputs = loads(body or "{}")
    except RecursionError, ValueError:
        inputs = None
    if not isinstance(inputs, dict):
        raise RequestError(400, "The body must be a JSON object of the inputs; see /docs.", "body")
    return inputs


def _parse_upload_ids(arguments: list[str]) -> list[str] | dict[str, str]:
    """Return `arguments` as a list of ids or, if they have the form NAME=id, as ids by name."""
    partitions = [argument.rpartition("=") for argument in arguments]
    ids_by_name = {name: upload_id for name, _, upload_id in partitions if name}
    if ids_by_name and len(ids_by_name) < len(arguments):
        raise RequestError(400, "Give every `table` a unique name, or name none of them.", "table")
    return ids_by_name or arguments
