"""The entry points for reading tables from files, data frames and lists."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.readers import typed_sources
from titan_solver.readers.delimited import read_delimited
from titan_solver.readers.header import has_names
from titan_solver.readers.layout import find_tables
from titan_solver.readers.table import Table
from titan_solver.readers.text_file import TextFile
from titan_solver.readers.totals.search import exclude_totals
from titan_solver.settings import FileOptions
from titan_solver.tables.formatting import format_count, format_list
lazy from titan_solver.readers.workbook import read_sheets

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SUPPORTED_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, ".jsonl", ".ndjson", ".parquet")
_MAX_ANNOTATION_ROWS = 20


def open_table(
    source: Any,
    options: FileOptions,
    required_columns: Collection[str] = (),
    lines_column: str = "",
) -> Table:
    """Return the only table in `source`, or the only one that has all `required_columns`.

    If `lines_column` is set, a file of plain lines or a list of scalars becomes that column.
    """
    all_tables = _read_tables(source, options, required_columns, lines_column)
    tables = _apply_table_number(all_tables, options)
    matching_tables = [
        table for table in tables if has_names([*table.header, *table.keys], required_columns)
    ]
    return _require_single_table(_drop_annotations(matching_tables or tables), all_tables, options)


def open_sheets(source: Any, options: FileOptions) -> list[Table]:
    """Return the tables of a workbook with several sheets, or else the only table in `source`."""
    all_tables = _read_tables(source, options)
    tables = _drop_annotations(_apply_table_number(all_tables, options))
    if len({table.grid.sheet for table in tables}) == 1:
        return [_require_single_table(tables, all_tables, options)]
    return [_finalize_table(table, options) for table in tables]


def open_tables(source: Any, options: FileOptions) -> list[Table]:
    """Return every table on every visible sheet of `source`, unless `options` select one."""
    tables = _apply_table_number(_read_tables(source, options), options)
    return [_finalize_table(table, options) for table in tables]


def _read_tables(
    source: Any,
    options: FileOptions,
    required_columns: Collection[str] = (),
    lines_column: str = "",
) -> list[Table]:
    """Return the non-empty tables in `source`, or its first table if all are empty."""
    if not isinstance(source, str | os.PathLike):
        return [typed_sources.read_in_memory(source, lines_column)]
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UsageError(f"There is no file {path}", hint="check the path")
    if suffix not in (*SUPPORTED_SUFFIXES, ""):
        raise UsageError(
            f"{path} has the unsupported extension {suffix}",
            hint="save it as .csv, .xlsx, .jsonl or .parquet",
        )
    if suffix == ".parquet":
        return [typed_sources.read_parquet(path)]
    header_row = options.get("header_row")
    if suffix in WORKBOOK_SUFFIXES:
        grids = read_sheets(path, options.get("sheet"))
    else:
        file = TextFile.open(path, options.get("encoding"))
        if suffix in (".jsonl", ".ndjson"):
            return [typed_sources.read_json_lines(file)]
        if suffix in (".txt", "") and _is_plain_lines(file, options, lines_column):
            return [typed_sources.read_lines(file, lines_column)]
        grids = [read_delimited(file, required_columns, options.get("delimiter"), header_row)]
    tables = [table for grid in grids for table in find_tables(grid, options, required_columns)]
    if not tables and header_row:
        raise UsageError(
            f"Row {header_row} of {path} is blank",
            hint="give another --header-row",
            parameter="header_row",
        )
    if not tables:
        raise UsageError(f"{path} is empty", hint="give a table with a header")
    return [table for table in tables if table.row_count] or tables[:1]


def _is_plain_lines(file: TextFile, options: FileOptions, lines_column: str) -> bool:
    """Return whether `file` has one value per line, with no header that names `lines_column`."""
    if not lines_column or any(map(options.get, ("delimiter", "header_row", "no_header"))):
        return False
    with file.open_lines() as lines:
        first_line = next((line for line in lines if line.strip()), "")
    return not has_names(first_line.split("\t"), [lines_column])


def _apply_table_number(tables: list[Table], options: FileOptions) -> list[Table]:
    table_number = options.get("table_number")
    if not table_number:
        return tables
    if table_number > len(tables):
        raise UsageError(
            f"{tables[0].name} has only {format_count(len(tables), 'table')}",
            hint=f"give a lower --table-number than {table_number}",
            parameter="table_number",
        )
    return [tables[table_number - 1]]


def _drop_annotations(tables: list[Table]) -> list[Table]:
    """Return `tables` without annotations, provided that any table has several columns."""
    if len(tables) > 1 and any(len(table.header) > 1 for table in tables):
        return [table for table in tables if not _is_annotation(table)]
    return tables


def _is_annotation(table: Table) -> bool:
    """Return whether `table` is a single value or a few sentences, as on a "Read me" sheet."""
    if not table.grid.sheet or len(table.header) > 1 or table.row_count > _MAX_ANNOTATION_ROWS:
        return False
    cells = [cell for block in table.iter_blocks() for cell in block.get_column(0)]
    if len(cells) < 2 and not table.name_row:
        return True
    sentence_count = sum(len(str(cell).split()) > 2 for cell in cells)
    return 2 * sentence_count >= len(cells)


def _require_single_table(
    tables: list[Table], all_tables: list[Table], options: FileOptions
) -> Table:
    """Finalize and return the only element of `tables`; raise `UsageError` if there are several.

    `all_tables` is the list that `table_number` indexes.
    """
    if len(tables) > 1:
        message = f"{tables[0].name} has {len(tables)} tables"
        sheet_names = list(dict.fromkeys(str(table.grid.sheet) for table in tables))
        if len(sheet_names) == len(tables):
            hint = f"name one of {', '.join(sheet_names)} with --sheet"
            raise UsageError(message, hint=hint, parameter="sheet")
        choices = [f"{all_tables.index(table) + 1} ({table.location})" for table in tables]
        hint = f"choose among {format_list(choices)} with --table-number"
        raise UsageError(message, hint=hint, parameter="table_number")
    (table,) = tables
    if other_locations := [other.location for other in all_tables if other is not table]:
        message = f"Other tables are left out: {format_list(other_locations)}."
        table = replace(table, evidence=(*table.evidence, message))
    return _finalize_table(table, options)


def _finalize_table(table: Table, options: FileOptions) -> Table:
    """Return `table` without its total rows, and with its grid's evidence."""
    table = exclude_totals(table, options)
    return replace(table, evidence=(*table.grid.collect_evidence(), *table.evidence))
