"""Options that several commands share, and decorators that add them to a command."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Option

from titan_solver.errors import UsageError
from titan_solver.settings import (
    DEFAULT_METHOD,
    DEFAULT_PREVIEW_ROWS,
    DEFAULT_TIMEOUT_SECONDS,
    Options,
)

METHOD_HELP = "auto, titan, pal, cot, or another that docs/methods.md lists."
Json = Annotated[bool, Option("--json", help="Print the whole result as JSON.")]
AnswerType = Annotated[str | None, Option("--type", help="number, int, text, bool, date or list.")]
Concurrency = Annotated[int, Option(help="Questions in flight at once.")]
MaxCost = Annotated[float | None, Option(help="Stop at this many dollars in all.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")]
RecipeDirectory = Annotated[
    Path | None, Option(metavar="DIR", help="The recipe directory. Or TITAN_RECIPES.")
]
Data = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]TABLE", help="A table to query. Repeat it for several."),
]
PreviewRows = Annotated[
    int, Option(help="Rows of a --data table that the model sees; 0 sends none.")
]
DisabledRules = Annotated[
    list[str] | None,
    Option(metavar="ID", help="A rule to switch off; see `titan rules`. Repeat it."),
]
Timeout = Annotated[float, Option(help="Seconds that one script may run.")]


def _declare_solver_options(
    model: Annotated[
        str | None,
        Option(help="local (default), local:PRESET, a GGUF path or PROVIDER:NAME. Or TITAN_MODEL."),
    ] = None,
    base_url: Annotated[
        str | None,
        Option(help="A Chat Completions server; its key is TITAN_API_KEY. Or TITAN_BASE_URL."),
    ] = None,
    method: Annotated[str, Option(help=METHOD_HELP)] = DEFAULT_METHOD,
    profile: Annotated[
        str | None,
        Option(help="How `auto` treats the model: general, compact, weak or weakest."),
    ] = None,
    samples: Annotated[int, Option(help="Start with this many samples, which vote.")] = 1,
    max_calls: Annotated[
        int | None, Option(help="The most calls that `auto` spends on a question.")
    ] = None,
    timeout: Timeout = DEFAULT_TIMEOUT_SECONDS,
    reuse: Annotated[bool, Option(help="Store confirmed scripts, and answer from them.")] = True,
    prompts: Annotated[
        Path | None, Option(help="A directory of prompt overrides. Or TITAN_PROMPTS.")
    ] = None,
    price: Annotated[
        str | None,
        Option(metavar="IN,OUT", help="Dollars for a million tokens, if the price is unknown."),
    ] = None,
    preview_rows: PreviewRows = DEFAULT_PREVIEW_ROWS,
    disable_rule: DisabledRules = None,
) -> None:
    """Declare options through this signature. The function is never called."""


def _declare_recipe_options(
    recipes: RecipeDirectory = None,
    locked: Annotated[
        bool, Option("--locked", help="Answer from recipes only; never write a script.")
    ] = False,
) -> None:
    """Declare options through this signature. The function is never called."""


def _declare_file_options(
    sheet: Annotated[str | None, Option(help="The sheet of a workbook to read.")] = None,
    encoding: Annotated[str | None, Option(help="The text encoding of your file.")] = None,
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="How to read a date such as 01/02/2024."),
    ] = None,
    decimal_mark: Annotated[
        str | None, Option(help="A point or a comma, where a file's numbers don't tell.")
    ] = None,
    latest_year: Annotated[
        int | None, Option(metavar="YEAR", help="The last year that two digits may stand for.")
    ] = None,
    table_number: Annotated[
        int | None, Option(metavar="N", help="Which of a file's tables, as `titan read` counts.")
    ] = None,
    header_row: Annotated[
        int | None, Option(metavar="N", help="The row that names the columns, counted from 1.")
    ] = None,
    no_header: Annotated[bool, Option("--no-header", help="The first row is a record.")] = False,
    delimiter: Annotated[
        str | None, Option(metavar="C", help="What separates cells: a character, tab or none.")
    ] = None,
    keep_totals: Annotated[
        bool, Option("--keep-totals", help="Take rows that add up others as records.")
    ] = False,
    drop_totals: Annotated[
        bool, Option("--drop-totals", help="Leave out rows that may be totals, too.")
    ] = False,
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A cell that means no value. Repeat it.")
    ] = None,
) -> None:
    """Declare options through this signature. The function is never called."""


def with_solver_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the solver, recipe and file options to `command`."""
    return _add_options(
        command, _declare_solver_options, _declare_recipe_options, _declare_file_options
    )


def with_evaluation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the solver and file options to `command`. Recipes would bypass the evaluated method."""
    return _add_options(command, _declare_solver_options, _declare_file_options)


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the file parsing options to `command`."""
    return _add_options(command, _declare_file_options)


def _add_options(
    command: Callable[..., None], *option_groups: Callable[..., None]
) -> Callable[..., None]:
    """Return a wrapper of `command` that also takes the parameters of `option_groups`.

    Their values reach `command` as one dictionary, `settings`. A parameter that `command` declares
    overrides the shared parameter of the same name.
    """
    command_parameters = dict(inspect.signature(command).parameters)
    del command_parameters["settings"]
    shared_parameters = {
        name: parameter
        for option_group in option_groups
        for name, parameter in inspect.signature(option_group).parameters.items()
        if name not in command_parameters
    }

    @functools.wraps(command)
    def run_with_settings(**arguments: Any) -> None:
        settings = {name: arguments.pop(name) for name in shared_parameters}
        settings["price"] = parse_price(settings.get("price"))
        command(settings=cast(Options, settings), **arguments)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in (command_parameters | shared_parameters).values()
    ]
    vars(run_with_settings)["__signature__"] = inspect.Signature(parameters)
    run_with_settings.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return run_with_settings


def parse_price(text: str | None) -> tuple[float, float] | None:
    """Parse `--price` into dollars per million input and output tokens."""
    if text is None:
        return None
    try:
        input_price, output_price = map(float, text.split(","))
    except ValueError:
        raise UsageError(
            f"--price is {text!r}", hint="give two numbers, such as 0.15,0.60", parameter="price"
        ) from None
    return input_price, output_price
