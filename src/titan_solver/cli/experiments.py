"""The `titan eval`, `titan report` and `titan generate` commands."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from titan_solver.cli import options
from titan_solver.errors import UsageError
from titan_solver.settings import DEFAULT_CONCURRENCY, Options
lazy from titan_solver._support.files import open_atomic
lazy from titan_solver._support.jsonio import dumps
lazy from titan_solver.cli.live_progress import open_progress_listener
lazy from titan_solver.cli.render import render_report
lazy from titan_solver.cli.run_progress import RunProgress
lazy from titan_solver.evaluation import evaluate as run_evaluation
lazy from titan_solver.evaluation import generator, write_report


@options.with_evaluation_options
def evaluate(
    settings: Options,
    sets: Annotated[
        list[str],
        Argument(help="A set's name, `paper` for all 11, or a file with `input` and `target`."),
    ],
    out: Annotated[Path, Option("--out", "-o", help="The run's directory; reuse it to resume.")],
    method: Annotated[
        list[str] | None,
        Option(help=f"{options.METHOD_HELP} Repeat it to compare; NAME@3 takes 3 samples."),
    ] = None,
    limit: Annotated[int | None, Option(help="Sample this many rows from each set.")] = None,
    seed: Annotated[int, Option(help="Chooses the sampled rows.")] = 0,
    data_dir: Annotated[Path | None, Option(help="Read the paper's sets from here.")] = None,
    reuse: Annotated[bool, Option(help="Let `auto` reuse scripts within this run.")] = False,
    concurrency: options.Concurrency = DEFAULT_CONCURRENCY,
    max_cost: options.MaxCost = None,
    cluster: options.Cluster = None,
    rescore: Annotated[
        bool, Option("--rescore", help="Recompute the run's results from its stored replies.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Don't ask before a long run.")] = False,
) -> None:
    """Measure methods on data sets. `paper` with no --method runs the paper's Tables 3 to 6."""
    with open_progress_listener(show_phases=False) as listener:
        settings.update({"reuse": reuse, "on_event": listener})
        report = run_evaluation(
            sets,
            out,
            methods=method or (),
            limit=limit,
            seed=seed,
            data_dir=data_dir,
            concurrency=concurrency,
            max_cost=max_cost,
            rescore=rescore,
            cluster=cluster,
            on_progress=RunProgress(listener, may_prompt=not yes),
            **settings,
        )
    render_report(report)
    _print_report_location(out)


def report(
    run_directory: Annotated[
        Path, Argument(metavar="FOLDER", help="The directory of a `titan eval` run.")
    ],
) -> None:
    """Score a run again and write its reports, with no model call."""
    render_report(write_report(run_directory))
    _print_report_location(run_directory)


def generate(
    sets: Annotated[
        list[str] | None,
        Argument(help="finding, counting, true-false or generative. Default: all four."),
    ] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A .jsonl file to write.")] = None,
    count: Annotated[int, Option("--count", "-n", help="Questions for each set.")] = 100,
    seed: Annotated[int, Option(help="The same seed gives the same questions.")] = 0,
) -> None:
    """Write fresh questions with computed answers, as JSON lines."""
    rows = generator.generate(sets or list(generator.TASKS), count, seed)
    lines = (dumps(row) + "\n" for row in rows)
    if out is None:
        sys.stdout.writelines(lines)
    elif out.suffix.lower() != ".jsonl" or not out.parent.is_dir():
        raise UsageError(
            f"{out} can't be written",
            hint="give --out a .jsonl file in an existing directory",
            parameter="out",
        )
    else:
        with open_atomic(out) as temp_path, temp_path.open("w", encoding="utf-8") as file:
            file.writelines(lines)


def _print_report_location(run_directory: Path) -> None:
    print(f"\nWrote summary.json, report.md and report.html in {run_directory}", file=sys.stderr)
