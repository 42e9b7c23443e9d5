"""The `titan read` command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from titan_solver.cli import options
from titan_solver.cli.output import align_columns, print_diagnostic, print_escaped
from titan_solver.errors import UsageError
from titan_solver.settings import DEFAULT_PREVIEW_ROWS, Options, Settings
lazy from titan_solver.cli.anomaly_report import format_anomaly_lines
lazy from titan_solver.datasources.reader_source import wrap_typed_table
lazy from titan_solver.methods.table_prompt import TablePrompt, format_python_types
lazy from titan_solver.readers.read import open_table, open_tables
lazy from titan_solver.readers.type_inference import TypedTable
lazy from titan_solver.tables.cells import format_cell
lazy from titan_solver.tables.formatting import format_count
lazy from titan_solver.tables.table import Tables
lazy from titan_solver.validation.registry import validate_rule_ids
lazy from titan_solver.writers.output import check_output_path, write_typed_table

SAMPLE_VALUE_COUNT = 3
_MAX_CELL_LENGTH = 24


@options.with_file_options
def read(
    settings: Options,
    file: Annotated[Path, Argument(help="CSV, TSV, a workbook, JSONL or Parquet.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="Write the clean table: .csv, .tsv, .xlsx, .jsonl or .parquet."),
    ] = None,
    preview_rows: options.PreviewRows = DEFAULT_PREVIEW_ROWS,
    disable_rule: options.DisabledRules = None,
) -> None:
    """Show how a file is read, what a model is told, and suspicious data. No model is used."""
    if disable_rule:
        validate_rule_ids(disable_rule)
    settings["preview_rows"] = preview_rows
    validated_settings = Settings(**settings)
    file_options = validated_settings.file_options
    file = file.expanduser()
    if out:
        out = out.expanduser()
        check_output_path(out, file)
    tables = [open_table(file, file_options)] if out else open_tables(file, file_options)
    has_errors = False
    for table_number, table in enumerate(tables, file_options.get("table_number") or 1):
        title = f"Table {table_number}" if len(tables) > 1 else table.name
        if not table.grid.column_names:
            title += f", {table.location}"
        try:
            typed_table = TypedTable.from_table(table, file_options)
        except UsageError as error:
            print_diagnostic(str(error))
            has_errors = True
            continue
        lines = _iter_report_lines(title, typed_table, validated_settings.preview_rows)
        print_escaped("\n".join(lines))
        print(flush=True)  # The detectors scan every row, so show the report first.
        if out:
            write_typed_table(out, typed_table)
            print(f"Wrote {out}.", file=sys.stderr)
        else:
            print_escaped("\n".join(format_anomaly_lines(typed_table, disable_rule or ())))
            print()
    if has_errors:
        raise Exit(2)


def _iter_report_lines(title: str, typed_table: TypedTable, preview_rows: int) -> Iterator[str]:
    """Yield the schema, parsing evidence and model prompt of `typed_table`."""
    row_count = format_count(typed_table.table.row_count, "row")
    column_count = format_count(len(typed_table.columns), "column")
    yield f"{title}: {row_count}, {column_count}\n"
    loaded = wrap_typed_table("rows", typed_table)
    rows = [("Column", "Type", "To a script", "First values")]
    for column in typed_table.columns:
        sample = ", ".join(map(_format_value, loaded.get_values(column.name)[:SAMPLE_VALUE_COUNT]))
        rows.append((f"{column.name:.60}", column.data_type, format_python_types(column), sample))
    yield from align_columns(rows, indent="  ")
    yield "\nLeft out or assumed:" if typed_table.evidence else "\nLeft out or assumed: nothing"
    yield from (f"  {line}" for line in typed_table.evidence)
    yield "\nA model is told:"
    yield TablePrompt(Tables([loaded]), preview_rows).render_for_python()


def _format_value(value: object) -> str:
    if value is None:
        return "missing"
    text = repr(value) if isinstance(value, str) else format_cell(value)
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text:.{_MAX_CELL_LENGTH}}…"
