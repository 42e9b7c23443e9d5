"""The `titan models` commands."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Context, Typer

from titan_solver._support.terminal import escape_control_characters
from titan_solver.errors import UsageError
lazy from titan_solver._support.files import get_cache_directory
lazy from titan_solver.cli.live_progress import open_progress_listener
lazy from titan_solver.models.download import ensure_preset
lazy from titan_solver.models.presets import PRESETS, find_best_downloaded_preset
lazy from titan_solver.reuse.store import Store

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _run_default_command(context: Context) -> None:
    """List and download the embedded models, and reset a model's track record."""
    if context.invoked_subcommand is None:
        list_presets()


@app.command("list")
def list_presets() -> None:
    """Show the presets, best first, and the lead that each other model has earned."""
    print(f"{'Preset':10}{'Model':38}{'Download':10}{'Memory':8}State")
    for preset in PRESETS.values():
        state = "downloaded" if preset.path.exists() else "-"
        if preset == find_best_downloaded_preset():
            state += ", used by `local`"
        sizes = f"{f'{preset.download_gb:g} GB':10}{f'{preset.memory_gb:g} GB':8}"
        print(f"{preset.name:10}{preset.repository:38}{sizes}{state}")
    print(f"\nThey are kept in {get_cache_directory('models')}")
    with closing(Store()) as store:
        stats_by_model = store.list_agreement_stats()
    if stats_by_model:
        print(f"\n{'Track record':48}{'Splits':8}Lead")
    for name, stats in stats_by_model:
        disagreement_rate = f"{stats.disagreement_count / stats.comparison_count:.0%}"
        print(f"{escape_control_characters(name):48}{disagreement_rate:8}{stats.required_margin}")


@app.command()
def reset(
    name: Annotated[str | None, Argument(help="A model, as `list` shows it. Default: all.")] = None,
) -> None:
    """Forget how often a model's scripts have split, so that its lead is 2 again."""
    with closing(Store()) as store:
        if not store.reset_agreement_stats(name) and name:
            raise UsageError(
                f"{name} has no track record", hint="see `titan models list`", parameter="name"
            )


@app.command()
def pull(name: Annotated[str, Argument(help="standard, medium, small or tiny.")]) -> None:
    """Download a preset, and print its path."""
    with open_progress_listener() as listener:
        preset = ensure_preset(name.removeprefix("local").removeprefix(":"), listener)
    print(preset.path)
