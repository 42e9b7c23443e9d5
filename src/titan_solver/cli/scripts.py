"""The `titan scripts` commands."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from titan_solver.cli import options
from titan_solver.cli.output import print_escaped
from titan_solver.errors import UsageError
lazy from titan_solver._support.files import get_home_directory, write_text_atomic
lazy from titan_solver._support.jsonio import dumps
lazy from titan_solver.recipes.matching.match_cache import MatchCache
lazy from titan_solver.reuse.export import export_script
lazy from titan_solver.reuse.known_cases import list_matching_cases
lazy from titan_solver.reuse.store import FILE_NAME, Store

app = Typer(rich_markup_mode=None)
ScriptId = Annotated[str, Argument(help="A script's id, or the start of it.")]
MAX_PATTERN_LENGTH = 200


@app.callback(invoke_without_command=True)
def _run_default_command(context: Context) -> None:
    """List, show, export and forget stored scripts."""
    if context.invoked_subcommand is None:
        list_scripts()


@app.command("list")
def list_scripts(as_json: options.Json = False) -> None:
    """List the stored scripts, one per line, newest first."""
    with _open_store() as store:
        scripts = store.list_scripts()
    if as_json:
        print(dumps([script.to_summary() for script in scripts]))
        return
    for script in scripts:
        pattern = " ".join(script.pattern.split())[:MAX_PATTERN_LENGTH]
        print_escaped(f"{script.id}  {script.model}  {pattern}")


@app.command()
def show(id: ScriptId) -> None:
    """Show a script's question, the programs that must agree, and the cases they must pass."""
    with _open_store() as store:
        stored = store.get_script(id)
        cases = list_matching_cases(store, stored)
    slots = [
        f"{variable} is {{{slot.name}}}"
        for variable, slot in zip(stored.variables, stored.slots, strict=True)
    ]
    paragraphs = [stored.pattern, f"Written by {stored.model} at {stored.created}.", stored.script]
    paragraphs += [f"These run and must agree. {', '.join(slots)}", *stored.programs]
    paragraphs += [f"{dumps(case.values)} gives {dumps(case.answer)}" for case in cases]
    print_escaped("\n\n".join(paragraphs))


@app.command("export")
def export_stored_script(
    id: ScriptId, out: Annotated[Path | None, Option("--out", "-o", help="A file to write.")] = None
) -> None:
    """Print a script as a Python file that runs without this package."""
    with _open_store() as store:
        stored = store.get_script(id)
        cases = [case for case in list_matching_cases(store, stored) if case.script_id == stored.id]
    code = export_script(stored, cases[-1].sources if cases else ())
    if out:
        # The export contains a question's values, so it inherits the store's permissions.
        write_text_atomic(out, code, source=get_home_directory() / FILE_NAME)
    else:
        print(code, end="")


@app.command()
def forget(
    id: Annotated[str | None, Argument(help="A script's id, or the start of it.")] = None,
    delete_all: Annotated[bool, Option("--all", help="Forget every script.")] = False,
) -> None:
    """Delete a script and its cases, so that its questions go to the model again."""
    if (id is None) != delete_all:
        raise UsageError("Give either a script's id or --all.")
    with _open_store() as store:
        store.delete_scripts(id)
    if delete_all:  # The match cache also contains the user's questions.
        with closing(MatchCache()) as match_cache:
            match_cache.delete_templates(None)


def _open_store() -> closing[Store]:
    return closing(Store())
