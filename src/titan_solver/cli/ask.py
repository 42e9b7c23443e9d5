"""The `titan ask` and `titan replay` commands."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from titan_solver.cli import options
from titan_solver.cli.candidate_prompt import prompt_for_candidate
from titan_solver.cli.output import print_diagnostic
from titan_solver.errors import UsageError
from titan_solver.settings import MAX_QUESTION_CHARACTERS, Options
lazy from titan_solver._support.jsonio import to_plain_text
lazy from titan_solver.cli.live_progress import open_progress_listener
lazy from titan_solver.cli.render import (
    format_finding_lines,
    format_table_lines,
    render_candidates,
    render_result,
)
lazy from titan_solver.datasources.loading import SourceSpec
lazy from titan_solver.engine import trace_replay
lazy from titan_solver.result import Result
lazy from titan_solver.solver import Solver
lazy from titan_solver.values.tabular import is_table
lazy from titan_solver.writers.answer import check_answer_path, write_answer


@options.with_solver_options
def ask(
    settings: Options,
    question: Annotated[str, Argument(help='The question; "-" reads standard input.')],
    data: options.Data = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="Save it as .csv .tsv .xlsx .jsonl .parquet, or .png or .svg."),
    ] = None,
    accept: Annotated[
        int | None,
        Option(metavar="N", help="Take candidate N of an unsure result, and remember that choice."),
    ] = None,
    answer_type: options.AnswerType = None,
    as_json: options.Json = False,
    trace: Annotated[Path | None, Option(help="Save every prompt, reply and run here.")] = None,
) -> None:
    """Answer one question."""
    if re.fullmatch(r"--?[A-Za-z][\w=-]*", question):
        raise UsageError(f"There is no option {question}", hint="see `titan ask --help`")
    if question == "-":
        question = _read_question_from_stdin()
    if accept is not None and accept < 1:
        raise UsageError(f"--accept is {accept}", hint="give 1 or more", parameter="accept")
    sources = parse_data_sources(data) if data else None
    paths = [source.path for source in sources or () if source.path]
    if out:
        out = out.expanduser()
        check_answer_path(out, paths)
    is_interactive = not as_json and sys.stdout.isatty() and sys.stdin and sys.stdin.isatty()
    with ExitStack() as stack:
        with open_progress_listener() as listener:
            settings["on_event"] = listener
            solver = stack.enter_context(Solver(**settings))
            result = solver.solve(
                question, type=answer_type, data=sources, trace=trace, accept=accept
            )
        _print_output(result, as_json)
        # An accepted candidate can expose a further finding, which needs a choice too.
        while is_interactive and result.pending:
            index = prompt_for_candidate(len(result.candidates))
            if index is None:
                break
            result = solver.accept(result, index)
            _print_output(result, as_json)
    if result.pending and not as_json:
        print_diagnostic("To take candidate N, run the same command with --accept N.")
    if result.error:
        raise Exit(1)
    if out:
        write_answer(out, result.answer, question, next(iter(paths), None))
        print(f"Wrote {out}.", file=sys.stderr)


def parse_data_sources(arguments: list[str]) -> list[SourceSpec]:
    """Parse `--data` arguments of the form [NAME=]PATH.

    An argument that names an existing file is a path, even if it contains an equals sign.
    """
    sources = []
    for argument in arguments:
        match = re.fullmatch(r"(?P<name>[\w -]+)=(?P<path>.+)", argument)
        if not Path(argument).expanduser().is_file() and match:
            sources.append(SourceSpec(Path(match["path"]), match["name"]))
        else:
            sources.append(SourceSpec(Path(argument)))
    return sources


def replay(
    trace: Annotated[Path, Argument(help="A file that --trace saved.")],
    as_json: options.Json = False,
) -> None:
    """Compute a trace's answer again, with no model."""
    with open_progress_listener() as listener:
        result = trace_replay.replay(trace, listener)
    print_result(result, as_json)


def _read_question_from_stdin() -> str:
    """Return the question from standard input.

    The read is bounded, but long enough to exceed the length limit at 4 bytes per character, so
    that an endless pipe is rejected.
    """
    content = sys.stdin.buffer.read(4 * MAX_QUESTION_CHARACTERS + 8)
    text = content.decode("utf-8-sig", errors="surrogateescape")
    return text if len(text) > MAX_QUESTION_CHARACTERS + 2 else text.strip()


def print_result(result: Result[Any], as_json: bool) -> None:
    """Print `result` as JSON, for a terminal or for a pipe. Exit with 1 if it has an error."""
    _print_output(result, as_json)
    if result.error:
        raise Exit(1)


def _print_output(result: Result[Any], as_json: bool) -> None:
    if as_json:
        print(result.to_json())
    elif sys.stdout.isatty():
        render_result(result)
        if result.status == "unsure" and sys.stderr.isatty():
            return  # The rendered result ends with `result.error`.
    else:
        if is_table(result.answer):
            print("\n".join(format_table_lines(result.answer)))
        elif result.answer is not None:
            print(to_plain_text(result.answer))
        for line in (*result.evidence, *format_finding_lines(result)):
            print_diagnostic(line)
        if result.error and result.candidates:
            render_candidates(result)
    if result.error:
        print_diagnostic(result.error)
