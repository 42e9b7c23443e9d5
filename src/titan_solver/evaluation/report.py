"""Score a run's journal, and write `summary.json`, `report.md` and `report.html` next to it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import jinja2

from titan_solver._support.extras import require_extra
from titan_solver._support.files import write_text_atomic
from titan_solver._support.jsonio import dumps, to_plain_text
from titan_solver.batch.journal import JOURNAL_FILE_NAME, read_journal
from titan_solver.batch.replies import compute_total_usage
from titan_solver.errors import UsageError
from titan_solver.evaluation.report_tables import ReportTable, ScoreGrid, build_tables
from titan_solver.evaluation.scoring import Score, score_journal
from titan_solver.evaluation.statistics import compute_accuracy
from titan_solver.result import Usage
from titan_solver.settings import FilePath
lazy from titan_solver.evaluation.plots import draw_plots

HTML_TEMPLATE_PATH = Path(__file__).with_name("report.html.jinja")


@dataclass(frozen=True)
class Report:
    """An evaluation's report. `summary` is the content of `summary.json`."""

    title: str
    notes: list[str]
    tables: list[ReportTable]
    summary: list[dict[str, Any]]


def write_report(folder: FilePath) -> Report:
    """Score the run in the directory `folder`, write its report files there, and return the report.

    This makes no model call, and may be called while the run is in progress.
    """
    require_extra("eval")
    run_directory = Path(folder)
    with read_journal(run_directory) as journal:
        scores = score_journal(journal)
        total_usage = compute_total_usage(journal)
        model_name = journal.get("facts", "model")
    nonempty_scores = [score for score in scores if score.rows]
    if not nonempty_scores:
        raise UsageError(f"No row in {run_directory} has finished", hint="run `titan eval` again")
    grid = ScoreGrid(nonempty_scores)
    report = Report(
        title=f"Evaluation of {model_name}",
        notes=_build_notes(scores, total_usage),
        tables=build_tables(grid),
        summary=[_summarize_score(score) for score in nonempty_scores],
    )
    journal_path = run_directory / JOURNAL_FILE_NAME
    summary_json = json.dumps(report.summary, indent=2) + "\n"
    write_text_atomic(run_directory / "summary.json", summary_json, journal_path)
    write_text_atomic(run_directory / "report.md", _render_markdown(report), journal_path)
    write_text_atomic(run_directory / "report.html", _render_html(report, grid), journal_path)
    return report


def _summarize_score(score: Score) -> dict[str, Any]:
    """Return the entry for `score` in `summary.json`, whose keys are documented."""
    confirmed_rows = [row for row in score.rows if row.result["status"] == "confirmed"]
    percent, low, high = (round(float(value), 2) for value in compute_accuracy(score))
    return {
        "set": score.set,
        "method": score.method,
        "n": len(score.rows),
        "planned": score.planned,
        "correct": score.correct,
        "confirmed": len(confirmed_rows),
        "confirmed_correct": sum(row.correct for row in confirmed_rows),
        "failed": sum(row.result["status"] == "failed" for row in score.rows),
        "accuracy": percent,
        "interval": [low, high],
        **score.usage.to_dict(),
    }


def _build_notes(scores: list[Score], usage: Usage) -> list[str]:
    """Return sentences on the run's total `usage`, its unfinished rows and provider outages."""
    cost = "at an unknown price" if usage.cost is None else f"for ${usage.cost:.4f}"
    token_count = usage.input_tokens + usage.output_tokens
    notes = [f"The run made {usage.calls:,} calls with {token_count:,} tokens, {cost}."]
    rows = [row for score in scores for row in score.rows]
    pending_count = sum(score.planned for score in scores) - len(rows)
    if pending_count:
        notes.append(
            f"Unfinished: {pending_count:,} answers are still to come, and are not counted."
        )
    outage_count = sum(row.result["outage"] for row in rows)
    if outage_count:
        notes.append(
            f"The provider failed on {outage_count:,} answers. They count as wrong until the same "
            "command asks for them again."
        )
    return notes


def _render_markdown(report: Report) -> str:
    blocks = [f"# {_escape_markdown(report.title)}", *report.notes]
    for table in report.tables:
        lines = [_format_markdown_row(table.header), "|---" * len(table.header) + "|"]
        lines += [_format_markdown_row(row) for row in table.rows]
        blocks += [f"## {_escape_markdown(table.title)}", "\n".join(lines), table.note]
    return "\n\n".join(blocks) + "\n"


def _format_markdown_row(cells: list[str]) -> str:
    return "| " + " | ".join(map(_escape_markdown, cells)) + " |"


def _escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown and HTML metacharacters escaped."""
    return re.sub(r"([\\`*_<>\[\]|])", r"\\\1", " ".join(text.split()))


def _render_html(report: Report, grid: ScoreGrid) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(json=dumps, plain=to_plain_text)
    template = environment.from_string(HTML_TEMPLATE_PATH.read_text(encoding="utf-8"))
    return template.render(report=report, grid=grid, plots=draw_plots(grid))
