"""Render results and evaluation reports for a terminal."""

import sys
from fractions import Fraction
from itertools import starmap
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

from titan_solver._support.jsonio import dumps, to_plain_text
from titan_solver._support.terminal import escape_control_characters
from titan_solver.result import Candidate, Result, Usage
from titan_solver.sql.program import is_sql
from titan_solver.tables.formatting import format_count
from titan_solver.values.tabular import is_table, iter_layouts
lazy from titan_solver.evaluation.report import Report

PIPED_WIDTH = 200
MAX_DISPLAYED_ROWS = 60
MAX_CANDIDATE_ROWS = 10
MAX_CANDIDATE_LENGTH = 300
_COLUMN_PADDING = 3

_Section = tuple[str, RenderableType]  # A label and its content


def render_result(result: Result[Any]) -> None:
    """Print the inputs, script, evidence, answer and cost of `result`.

    An `unsure` result has no script of its own, and ends with its candidates and its question.
    """
    is_unsure = result.status == "unsure"
    sections = [] if is_unsure else _build_solution_sections(result)
    if result.evidence:
        sections.append(("Evidence", _build_text("\n".join(result.evidence))))
    if finding_lines := format_finding_lines(result):
        sections.append(("Findings", _build_text("\n".join(finding_lines))))
    sections.append(("Answer", _build_answer_text(result)))
    cost = f"{format_usage(result.usage)}; {result.method} on {result.model}"
    sections.append(("Cost", _build_text(cost, "dim")))
    if is_unsure:
        sections += _build_candidate_sections(result)
        sections.append(("Question" if result.needs else "Reason", _build_text(result.error or "")))
    Console().print(_build_grid(sections))


def render_candidates(result: Result[Any]) -> None:
    """Print the candidates of `result` to standard error."""
    console = Console(stderr=True, width=None if sys.stderr.isatty() else PIPED_WIDTH)
    with console.capture() as capture:
        console.print(_build_grid(_build_candidate_sections(result)))
    print(*map(str.rstrip, capture.get().splitlines()), sep="\n", file=sys.stderr)


def format_finding_lines(result: Result[Any]) -> list[str]:
    """Return a line for each finding of `result` that its evidence or error does not state."""
    displayed_text = "\n".join([*result.evidence, result.error or ""])
    return [
        f"{finding.message} ({finding.rule}, {finding.resolution})."
        for finding in result.findings
        if finding.message not in displayed_text
    ]


def render_report(report: Report) -> None:
    """Print the tables of an evaluation `report`."""
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    console.print(_build_text(report.title, "bold"), *map(_build_text, report.notes), sep="\n")
    for table in report.tables:
        console.print(_build_text(f"\n{table.title}", "bold"))
        for column_indexes in _split_columns([table.header, *table.rows], console.width):
            layout = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for index in column_indexes:
                header = _build_text(table.header[index])
                layout.add_column(header, justify="left" if index == 0 else "right")
            for row in table.rows:
                layout.add_row(*(_build_text(row[index]) for index in column_indexes))
            console.print(layout, "")
        console.print(_build_text(table.note, "dim"))


def format_table_lines(table: list[dict[Any, Any]]) -> list[str]:
    """Return `table` as lines of aligned columns, with numeric columns right-aligned."""
    layout = next(iter_layouts(table))
    rows = [list(map(_format_cell, row)) for row in [layout.column_names, *layout.rows]]
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    numeric_indexes = layout.numeric_indexes

    def pad_cell(column_index: int, text: str) -> str:
        padding = " " * (widths[column_index] - cell_len(text))
        return padding + text if column_index in numeric_indexes else text + padding

    return ["  ".join(starmap(pad_cell, enumerate(row))).rstrip() for row in rows]


def format_usage(usage: Usage) -> str:
    """Return the cost, call count, token counts and duration of `usage` on one line."""
    if usage.cost is None:
        price = "price unknown"
    elif usage.cost:
        price = f"${usage.cost:.4f}"
    else:
        price = "free"
    calls = "1 call" if usage.calls == 1 else f"{usage.calls} calls"
    tokens = f"{usage.input_tokens:,} + {usage.output_tokens:,} tokens"
    return f"{price}, {calls}, {tokens}, {usage.seconds:.1f} s"


def _build_solution_sections(result: Result[Any]) -> list[_Section]:
    sections: list[_Section] = []
    if result.inputs:
        inputs = (f"{name} = {dumps(value):.300}" for name, value in result.inputs.items())
        sections.append(("Inputs", _build_text("\n".join(inputs))))
    if result.steps:
        sections.append(("Steps", _build_text("\n".join(result.steps))))
    if result.script:
        sections.append(("Script", _highlight_script(result.script)))
    if len(result.candidates) > 1:
        votes = (
            f"{candidate.votes} × {dumps(candidate.value):.300}" for candidate in result.candidates
        )
        sections.append(("Votes", _build_text("\n".join(votes))))
    return sections


def _build_candidate_sections(result: Result[Any]) -> list[_Section]:
    """Return the numbered candidates, with their votes and scripts if the scripts differ."""
    # A single candidate has nothing to compare with, so its script is all there is to judge.
    shows_scripts = len(result.candidates) == 1 or _has_distinct_scripts(result)
    # Without a question, the candidates are only in the order of their votes.
    has_recommendation = bool(result.needs) and len(result.candidates) > 1
    sections: list[_Section] = []
    for number, candidate in enumerate(result.candidates, 1):
        annotations = []
        if number == 1 and has_recommendation and candidate.description:
            annotations.append("recommended")
        if shows_scripts:
            annotations.append("1 vote" if candidate.votes == 1 else f"{candidate.votes} votes")
            annotations += candidate.doubts
        parts: list[RenderableType] = [*_build_candidate_texts(candidate, annotations)]
        if shows_scripts and candidate.script:
            parts.append(_highlight_script(candidate.script))
        sections.append((f"Candidate {number}", Group(*parts)))
    return sections


def _has_distinct_scripts(result: Result[Any]) -> bool:
    """Return False if one script gives every candidate, so that only their data differs."""
    if result.pending:  # `Candidate.script` is only one of the scripts that agree on a value.
        script_sets = [
            {attempt.script for attempt in choice.attempts} for choice in result.pending.choices
        ]
    else:
        script_sets = [{candidate.script} for candidate in result.candidates]
    return len(script_sets) > 1 and not set.intersection(*script_sets)


def _build_candidate_texts(candidate: Candidate, annotations: list[str]) -> list[Text]:
    """Return the description and the value of `candidate`, with `annotations` on the first line."""
    texts = [_build_text(candidate.description)] if candidate.description else []
    if is_table(candidate.value):
        if not texts:
            texts.append(_build_text(format_count(len(candidate.value), "row")))
        value = _build_text(
            "\n".join(_format_table_head(candidate.value, MAX_CANDIDATE_ROWS)), "bold"
        )
        value.no_wrap = True
    else:
        # Quotes distinguish the string "1" from the number, and show an empty string.
        is_string = isinstance(candidate.value, str)
        text = dumps(candidate.value) if is_string else _format_answer(candidate.value)
        if len(text) > MAX_CANDIDATE_LENGTH:
            text = f"{text[:MAX_CANDIDATE_LENGTH]}…"
        value = _build_text(text, "bold")
    texts.append(value)
    if annotations:
        texts[0].append(escape_control_characters(f"  ({'; '.join(annotations)})"), "not bold dim")
    return texts


def _build_answer_text(result: Result[Any]) -> Text:
    """Return the answer of `result` and, if it is confirmed, what confirmed it."""
    if result.answer is None:
        return _build_text(f"none ({result.status})", "bold red")
    text = _build_text(_format_answer(result.answer), "bold green")
    text.no_wrap = is_table(result.answer)
    if result.status == "confirmed":
        if not result.reused:
            vote_count = result.candidates[0].votes
            source = f"{vote_count} scripts agree" if vote_count > 1 else "confirmed"
        elif result.method == "recipe":
            source = f"recipe {result.script_id}"
        else:
            source = "stored script"
        text.append(f"  ({source})", "not bold dim")
    return text


def _format_answer(value: Any) -> str:
    if is_table(value):
        lines = _format_table_head(value, MAX_DISPLAYED_ROWS)
        if len(value) > MAX_DISPLAYED_ROWS:
            lines[-1] += ", which -o saves"
        return "\n".join(lines) + "\n"
    if isinstance(value, Fraction):
        ratio = f"{to_plain_text(value.numerator)}/{to_plain_text(value.denominator)}"
        return f"{ratio} ≈ {to_plain_text(value)}"
    return to_plain_text(value)


def _format_table_head(table: list[dict[Any, Any]], max_rows: int) -> list[str]:
    """Return the lines of the first `max_rows` rows, and a line that counts any others."""
    lines = format_table_lines(table[:max_rows])
    if len(table) > max_rows:
        lines.append(f"… and {format_count(len(table) - max_rows, 'more row')}")
    return lines


def _format_cell(cell: Any) -> str:
    """Return `cell` on one line, with control characters escaped."""
    if cell is None:
        return ""
    return escape_control_characters(" ".join(to_plain_text(cell).split()))


def _split_columns(rows: list[list[str]], max_width: int) -> list[list[int]]:
    """Return groups of column indexes that each fit `max_width`, so that no number is truncated.

    Every group starts with column 0, which labels the rows.
    """
    widths = [max(map(len, column)) + _COLUMN_PADDING for column in zip(*rows, strict=True)]
    groups = [[0]]
    for column_index in range(1, len(widths)):
        width = sum(widths[index] for index in [*groups[-1], column_index]) - _COLUMN_PADDING
        if len(groups[-1]) > 1 and width > max_width:
            groups.append([0])
        groups[-1].append(column_index)
    return groups


def _highlight_script(script: str) -> Syntax:
    language = "sql" if is_sql(script) else "python"
    return Syntax(escape_control_characters(script), language, theme="ansi_dark", word_wrap=True)


def _build_grid(sections: list[_Section]) -> Table:
    grid = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(1, 2, 0, 0))
    for label, content in sections:
        grid.add_row(label, content)
    return grid


def _build_text(text: str, style: str = "") -> Text:
    return Text(escape_control_characters(text), style=style)
