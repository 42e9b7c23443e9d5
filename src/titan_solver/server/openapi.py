"""FastAPI's OpenAPI document, extended with authentication, examples and recipe operations."""

import json
from copy import deepcopy
from importlib.resources import files
from typing import Any

from fastapi import FastAPI

from titan_solver.recipes.recipe import Recipe
from titan_solver.recipes.repository import Recipes
from titan_solver.server.guard import requires_api_key
from titan_solver.server.recipes import RUN_RECIPE_PATH, describe_recipe, load_valid_recipes

JSON_MEDIA_TYPE = "application/json"
_SECURITY_SCHEME = {
    "type": "http",
    "scheme": "bearer",
    "description": "The server's TITAN_SERVER_KEY",
}


def load_examples() -> dict[str, dict[str, Any]]:
    """Return each route's example (`query`, `body` and `reply`), keyed by "METHOD path"."""
    content = files(__package__).joinpath("examples.json").read_bytes()
    examples: dict[str, dict[str, Any]] = json.loads(content)
    return examples


def build_openapi_document(
    app: FastAPI, recipes: Recipes | None, has_api_key: bool
) -> dict[str, Any]:
    """Return the OpenAPI document of `app`, with an operation for each of `recipes`."""
    document = deepcopy(app.openapi())
    examples = load_examples()
    paths = document["paths"]
    document["components"]["securitySchemes"] = {"key": _SECURITY_SCHEME}
    for path, operations in paths.items():
        for method, operation in operations.items():
            if requires_api_key(path):
                operation["security"] = [{"key": []}]
                if not has_api_key:
                    operation["security"].append({})  # An empty requirement makes the key optional.
            _add_example(operation, examples[f"{method.upper()} {path}"])
    valid_recipes, _ = load_valid_recipes(recipes)
    for recipe in valid_recipes:
        operation = _build_recipe_operation(
            paths[RUN_RECIPE_PATH]["post"], recipe, document["components"]["schemas"]
        )
        paths[RUN_RECIPE_PATH.format(name=recipe.name)] = {"post": operation}
    return document


def _add_example(operation: dict[str, Any], example: dict[str, Any]) -> None:
    for parameter in operation.get("parameters", ()):
        if parameter["name"] in example.get("query", {}):
            parameter["example"] = example["query"][parameter["name"]]
    for content in operation.get("requestBody", {}).get("content", {}).values():
        content["example"] = example["body"]
    if "reply" in example:
        success_response = next(iter(operation["responses"].values()))
        contents = success_response.setdefault("content", {})
        contents.setdefault(example.get("media", JSON_MEDIA_TYPE), {})["example"] = example["reply"]


def _build_recipe_operation(
    generic_operation: dict[str, Any], recipe: Recipe, schemas: dict[str, Any]
) -> dict[str, Any]:
    """Return a copy of `generic_operation` typed for `recipe`. Add its `$defs` to `schemas`."""
    prefix = f"Recipe.{recipe.name}"
    input_schema = recipe.input_model.model_json_schema(
        ref_template=f"#/components/schemas/{prefix}.{{model}}"
    )
    for name, schema in input_schema.pop("$defs", {}).items():
        schemas[f"{prefix}.{name}"] = schema
    operation = deepcopy(generic_operation)
    operation["responses"]["200"]["content"][JSON_MEDIA_TYPE].pop("example")
    table_parameter = next(
        parameter for parameter in operation["parameters"] if parameter["name"] == "table"
    )
    return operation | {
        "operationId": f"recipe_{recipe.name}",
        "summary": recipe.name,
        "description": describe_recipe(recipe),
        "parameters": [table_parameter | {"required": True}] if recipe.tables else [],
        "requestBody": {"required": True, "content": {JSON_MEDIA_TYPE: {"schema": input_schema}}},
    }
