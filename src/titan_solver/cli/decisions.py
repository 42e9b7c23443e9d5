"""The `titan decisions` commands."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Context, Typer

from titan_solver.cli import options
from titan_solver.cli.output import print_diagnostic, print_escaped
lazy from titan_solver._support.jsonio import dumps
lazy from titan_solver.reuse.store import Store

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _run_default_command(context: Context) -> None:
    """List and undo the choices that you made between candidates."""
    if context.invoked_subcommand is None:
        list_decisions()


@app.command("list")
def list_decisions(as_json: options.Json = False) -> None:
    """List the stored decisions, one per line, oldest first."""
    with closing(Store()) as store:
        decisions = store.list_decisions()
    if as_json:
        summaries = [{"id": decision.id, "description": decision.summary} for decision in decisions]
        print(dumps(summaries))
        return
    if not decisions:
        print_diagnostic("No decisions are stored.")
    for decision in decisions:
        print_escaped(f"{decision.id}  {' '.join(decision.summary.split())}")


@app.command("undo")
def undo_decision(
    id: Annotated[str, Argument(help="An id from `titan decisions list`.")],
) -> None:
    """Delete a decision, so that you are asked again."""
    with closing(Store()) as store:
        decision = store.delete_decision(id)
    print_diagnostic(f"Undone: {decision.summary}")
