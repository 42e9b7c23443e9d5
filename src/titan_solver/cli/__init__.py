"""The `titan` command. Subcommands import their dependencies lazily, for a fast startup."""

import gc
import io
import os
import sys
from typing import Annotated, NoReturn

import typer

from titan_solver import __version__
from titan_solver.cli import (
    ask,
    batch,
    decisions,
    experiments,
    models,
    read,
    recipes,
    rules,
    run,
    scripts,
    serve,
)
from titan_solver.cli.output import print_diagnostic
from titan_solver.errors import BudgetSpentError, TitanError
lazy from titan_solver._support.temp_directories import remove_temp_directories

_EXIT_CODE_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# A question may begin with a minus sign.
app.command(context_settings={"ignore_unknown_options": True})(ask.ask)
app.command()(batch.batch)
app.command()(run.run)
app.command()(read.read)
app.command("rules")(rules.print_rules)
app.command()(ask.replay)
app.command("eval")(experiments.evaluate)
app.command()(experiments.report)
app.command()(experiments.generate)
app.command()(serve.serve)
app.command()(serve.mcp)
app.add_typer(recipes.app, name="recipes")
app.add_typer(scripts.app, name="scripts")
app.add_typer(decisions.app, name="decisions")
app.add_typer(models.app, name="models")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"titan-solver {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Exact answers from any language model: it writes a script, and a sandbox runs it."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except SystemExit as system_exit:
        if system_exit.code == _EXIT_CODE_INTERRUPTED:
            _exit_immediately("Stopped.", _EXIT_CODE_INTERRUPTED)
        raise
    except Exception as error:
        if os.environ.get("TITAN_DEBUG"):
            raise
        _exit_immediately(_format_error(error), 1 if isinstance(error, BudgetSpentError) else 2)
    finally:
        gc.freeze()  # Skip garbage collection at exit, which is 10% of a short command's time.


def _format_error(error: Exception) -> str:
    if isinstance(error, TitanError):
        return str(error)
    if isinstance(error, OSError):
        path = error.filename or "A file"
        return (
            f"{path} can't be used ({error.strerror}); check the path, permissions and disk space."
        )
    return f"An unexpected {type(error).__name__} occurred; set TITAN_DEBUG=1 for a traceback."


def _exit_immediately(message: str, exit_code: int) -> NoReturn:
    """Print `message` and exit, without waiting for download or model threads."""
    remove_temp_directories()
    print_diagnostic(message)
    sys.stdout.flush()
    os._exit(exit_code)
