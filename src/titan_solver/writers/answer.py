"""Write an answer to a file, as a table or as a chart."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from titan_solver._support.files import open_atomic
from titan_solver._support.jsonio import parse_float_lossless, to_plain_text
from titan_solver.errors import UsageError
from titan_solver.values.tabular import to_table
from titan_solver.writers.contents import Columns, TableContents
from titan_solver.writers.output import TABLE_SUFFIXES, check_output_path, write_contents
lazy from titan_solver.writers.chart import draw_chart

CHART_SUFFIXES = (".png", ".svg")


def check_answer_path(path: Path, sources: Sequence[Path] = ()) -> None:
    """Raise `UsageError` if `path` is not a valid table or chart path, or is one of `sources`."""
    for source in (*sources, None):
        check_output_path(path, source, (*TABLE_SUFFIXES, *CHART_SUFFIXES))


def write_answer(path: Path, value: Any, title: str = "", source: Path | None = None) -> None:
    """Write `value` in the format that the extension of `path` selects.

    `title` applies to charts only. A new file gets no wider read permissions than `source`.
    """
    check_answer_path(path)
    suffix = path.suffix.lower()
    if suffix not in CHART_SUFFIXES:
        write_contents(path, build_answer_contents(value), source)
        return
    if not isinstance(value, list | dict):
        raise UsageError(
            f"Cannot draw a single value as a {suffix} chart",
            hint="ask for a breakdown, or save it as .csv",
        )
    with open_atomic(path, source=source) as temporary_path:
        draw_chart(to_table(value), title, temporary_path, suffix.removeprefix("."))


def build_answer_contents(value: Any) -> TableContents:
    """Return the answer `value` as a table with at most one block."""
    rows = to_table(value)
    keys = list(rows[0]) if rows else ["value"]
    columns: Columns = [[_to_cell(row[key]) for row in rows] for key in keys]
    blocks = [columns] if rows else []
    return TableContents(
        name="The answer",
        header=[to_plain_text(key) for key in keys],
        row_count=len(rows),
        iter_blocks=lambda: iter(blocks),
        source_column_count=0,
    )


def _to_cell(value: Any) -> Any:
    return parse_float_lossless(to_plain_text(value)) if isinstance(value, Fraction) else value
