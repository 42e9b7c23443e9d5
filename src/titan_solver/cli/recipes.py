"""The `titan recipes` commands."""

import sys
from contextlib import closing
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from titan_solver.cli import options
from titan_solver.cli.ask import parse_data_sources
from titan_solver.cli.output import print_diagnostic, print_escaped
from titan_solver.errors import UsageError
from titan_solver.settings import DEFAULT_TIMEOUT_SECONDS
lazy from titan_solver._support.jsonio import dumps
lazy from titan_solver._support.loop import run_sync
lazy from titan_solver.recipes import saving
lazy from titan_solver.recipes.matching.match_cache import MatchCache
lazy from titan_solver.recipes.recipe import Recipe
lazy from titan_solver.recipes.repository import Recipes
lazy from titan_solver.reuse.store import Store

app = Typer(rich_markup_mode=None, no_args_is_help=True, help="Save, list and check recipes.")


@app.command()
def save(
    id: Annotated[str, Argument(help="A result's script_id, or the start of it.")],
    name: Annotated[str, Argument(help="The recipe's name; its file is NAME.py.")],
    recipes: options.RecipeDirectory = None,
    data: options.Data = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace one of that name.")] = False,
) -> None:
    """Write a stored script as a recipe, for a person to review."""
    sources = parse_data_sources(data) if data else None
    with closing(Store()) as store:
        recipe = run_sync(
            saving.save_script_as_recipe(store, Recipes(recipes), id, name, sources, overwrite)
        )
    print(recipe.path)
    notes = ["Read its code, and set the range of each input."]
    if fixed_values := saving.list_fixed_values(recipe):
        notes.append(f"These values of its question are no inputs: {', '.join(fixed_values):.200}.")
    if recipe.tables:
        notes.append("It holds a few rows and the categories of your table.")
    print_diagnostic(" ".join(notes))


@app.command("list")
def list_recipes(recipes: options.RecipeDirectory = None, as_json: options.Json = False) -> None:
    """List the recipes, one per line."""
    repository = Recipes(recipes)
    loaded_recipes = list(repository.values())
    if as_json:
        print(dumps([recipe.to_summary_dict() for recipe in loaded_recipes]))
        return
    if not loaded_recipes:
        print(repository.make_no_recipes_error(), file=sys.stderr)
    for recipe in loaded_recipes:
        signature = f"{recipe.name}({', '.join([*recipe.tables, *recipe.definition.inputs])})"
        print_escaped(f"{signature}  {' '.join(recipe.question.split())}")


@app.command()
def check(
    targets: Annotated[
        list[str] | None,
        Argument(metavar="[RECIPE]...", help="Names, files or directories. Default: all."),
    ] = None,
    recipes: options.RecipeDirectory = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT_SECONDS,
) -> None:
    """Run every case of every recipe. The exit code is 1 if one fails."""
    repository = Recipes(recipes)
    if targets:
        paths = [path for target in targets for path in repository.find_paths(target)]
    else:
        paths = repository.find_paths(repository.directory)
    case_count = 0
    failing_count = 0
    for path in paths:
        try:
            recipe = Recipe(path, timeout)
            failures = recipe.check()
            case_count += len(recipe.definition.cases)
            if not recipe.definition.cases:
                print_diagnostic(f"{path} has no cases, so nothing checks it.")
        except UsageError as error:
            failures = [str(error)]
        if failures:
            failing_count += 1
        for failure in failures:
            print_escaped(failure)
    summary = f"{failing_count:,} failing" if failing_count else "all pass"
    print(f"Recipes: {len(paths):,}. Cases: {case_count:,}. Result: {summary}.", file=sys.stderr)
    if failing_count:
        raise Exit(1)


@app.command()
def forget(
    name: Annotated[str | None, Argument(help="A recipe. Default: all.")] = None,
) -> None:
    """Forget the wordings that a model has matched with a recipe. Its file stays."""
    with closing(MatchCache()) as match_cache:
        print(f"Wordings forgotten: {match_cache.delete_templates(name):,}.", file=sys.stderr)
