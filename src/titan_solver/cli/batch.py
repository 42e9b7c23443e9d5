"""The `titan batch` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from titan_solver.cli import options
from titan_solver.errors import UsageError
from titan_solver.settings import DEFAULT_CONCURRENCY, Options
lazy from titan_solver.cli.live_progress import open_progress_listener
lazy from titan_solver.cli.render import format_usage
lazy from titan_solver.cli.run_progress import RunProgress
lazy from titan_solver.solver import Solver


@options.with_solver_options
def batch(
    settings: Options,
    file: Annotated[Path, Argument(help="CSV, TSV, XLSX, JSONL, Parquet or plain lines.")],
    out: Annotated[Path, Option("--out", "-o", help="A .csv, .tsv, .xlsx, .jsonl or .parquet.")],
    column: Annotated[
        str | None, Option(help="The column of questions. Default: question.")
    ] = None,
    question: Annotated[
        list[str] | None,
        Option(help="A question with {columns} to fill. Repeat it to add several columns."),
    ] = None,
    name: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The new column's name; one for each --question."),
    ] = None,
    answer_type: options.AnswerType = None,
    example: Annotated[
        list[str] | None,
        Option(metavar="VALUES=ANSWER", help="An answer that a script must reproduce. Repeat it."),
    ] = None,
    limit: Annotated[int | None, Option(help="Try it on just the first rows.")] = None,
    concurrency: options.Concurrency = DEFAULT_CONCURRENCY,
    max_cost: options.MaxCost = None,
    cluster: options.Cluster = None,
) -> None:
    """Answer a question for each row of a file. The same command resumes after a stop."""
    examples = [_parse_example(argument) for argument in example or []]
    with open_progress_listener(show_phases=False) as listener:
        settings["on_event"] = listener
        with Solver(**settings) as solver:
            summary = solver.solve_file(
                file,
                out,
                question=question,
                name=name,
                column=column,
                type=answer_type,
                examples=examples,
                limit=limit,
                concurrency=concurrency,
                max_cost=max_cost,
                cluster=cluster,
                on_progress=RunProgress(listener, may_prompt=False),
            )
    counts = f"{summary.rows:,} rows, {summary.reused:,} reused, {summary.unsure:,} unsure"
    print(
        f"Wrote {out}: {counts}, {summary.failed:,} failed; {format_usage(summary.usage)}",
        file=sys.stderr,
    )
    if summary.unsure or summary.failed:
        raise Exit(1)


def _parse_example(argument: str) -> tuple[str, str]:
    """Split an `--example` argument of the form VALUES=ANSWER at its last equals sign."""
    values, _, answer = argument.rpartition("=")
    if not values or not answer:
        raise UsageError(
            f"--example is {argument!r:.60}",
            hint="give VALUES=ANSWER, as in banana=3",
            parameter="example",
        )
    return values, answer
