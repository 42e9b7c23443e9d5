"""The `titan run` command."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Exit, Option

from titan_solver.cli import options
from titan_solver.cli.ask import parse_data_sources, print_result
from titan_solver.cli.output import print_diagnostic, print_escaped
from titan_solver.errors import UsageError
from titan_solver.settings import DEFAULT_TIMEOUT_SECONDS, FileOptions, Options
lazy from titan_solver._support.jsonio import dumps, to_plain_text
lazy from titan_solver.batch import report
lazy from titan_solver.batch.report import Report
lazy from titan_solver.cli.render import format_table_lines
lazy from titan_solver.values.tabular import is_table


@options.with_file_options
def run(
    settings: Options,
    targets: Annotated[
        list[str], Argument(metavar="RECIPE...", help="A recipe's name, its file, or a directory.")
    ],
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="An input. Repeat it.")
    ] = None,
    data: options.Data = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A file for the answer; .xlsx for a report.")
    ] = None,
    as_json: options.Json = False,
    recipes: options.RecipeDirectory = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT_SECONDS,
) -> None:
    """Run recipes, with no model."""
    file_options = {
        key: value for key, value in settings.items() if key in FileOptions.__annotations__
    }
    run_report = report.run(
        *targets,
        inputs=_parse_inputs(assignments or []),
        data=parse_data_sources(data) if data else None,
        out=out,
        recipes=recipes,
        timeout=timeout,
        **cast(FileOptions, file_options),
    )
    if run_report.is_written:
        print(f"Wrote {out}.", file=sys.stderr)
    if len(run_report.results) == 1 and not run_report.columns:
        print_result(next(iter(run_report.results.values())), as_json)
    elif as_json:
        _print_json(run_report)
    else:
        _print_text(run_report)
    if not run_report.is_complete:
        raise Exit(1)


def _parse_inputs(assignments: list[str]) -> dict[str, str]:
    """Parse `--set` arguments of the form NAME=VALUE."""
    inputs: dict[str, str] = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator or name.strip() in inputs:
            raise UsageError(
                f"--set {name:.60} is invalid",
                hint="give each input once, as NAME=VALUE",
                parameter="set",
            )
        inputs[name.strip()] = value
    return inputs


def _print_json(run_report: Report) -> None:
    output: dict[str, Any] = {name: result.as_dict() for name, result in run_report.results.items()}
    for name, column in run_report.columns.items():
        output[name] = {**vars(column), "results": [result.as_dict() for result in column.results]}
    print(dumps(output))


def _print_text(run_report: Report) -> None:
    """Print the answers, then each distinct diagnostic with the recipes that it applies to."""
    names_by_diagnostic: defaultdict[str, list[str]] = defaultdict(list)
    for name, result in run_report.results.items():
        if is_table(result.answer):
            print(f"{name}:", *format_table_lines(result.answer), sep="\n  ")
        else:
            answer_text = result.status if result.error else to_plain_text(result.answer)
            print_escaped(f"{name}: {answer_text}")
        for diagnostic in (*result.evidence, result.error):
            if diagnostic:
                names_by_diagnostic[diagnostic].append(name)
    is_single_column = len(run_report.columns) == 1 and not run_report.results
    for name, column in run_report.columns.items():
        if is_single_column:
            for result in column.results:
                print_escaped("" if result.error else to_plain_text(result.answer))
        else:
            print(f"{name}: a column of {column.statuses.total():,} rows")
        for diagnostic in column.notes:
            names_by_diagnostic[diagnostic].append(name)
    for diagnostic, names in names_by_diagnostic.items():
        print_diagnostic(f"{', '.join(names)}: {diagnostic}")
