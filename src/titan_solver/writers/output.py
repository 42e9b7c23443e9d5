"""Validate an output path, select the writer for its format, and write the file atomically."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from titan_solver._support.extras import require_extra
from titan_solver._support.files import open_atomic
from titan_solver.errors import UsageError
from titan_solver.readers.delimited import TextGrid
from titan_solver.readers.table import Table
from titan_solver.readers.type_inference import TypedTable
from titan_solver.tables import formatting
from titan_solver.writers import delimited, json_lines
from titan_solver.writers.contents import NewColumns, TableContents
from titan_solver.writers.parquet import write_parquet
lazy from titan_solver.readers.workbook import read_sheet_visibility, read_sheets
lazy from titan_solver.readers.xlsx import MAX_COLUMNS, MAX_ROWS
lazy from titan_solver.writers.existing_workbook import extend_workbook, find_first_free_column
lazy from titan_solver.writers.new_workbook import (
    DEFAULT_SHEET_NAME,
    build_grid_contents,
    sanitize_sheet_name,
    write_workbook,
)

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
_OOXML_SUFFIXES = (".xlsx", ".xlsm")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def check_output_path(
    path: Path, source: Path | None, allowed_suffixes: Sequence[str] = TABLE_SUFFIXES
) -> None:
    """Raise `UsageError` if `path` is not a valid output for `source`, which is not read.

    The extension .xlsm is allowed only if `source` has it too.
    """
    suffix = path.suffix.lower()
    is_macro_copy = source is not None and suffix == source.suffix.lower() == ".xlsm"
    if suffix not in allowed_suffixes and not is_macro_copy:
        raise UsageError(
            f"The output {path} has an unsupported extension",
            hint=f"use one of {', '.join(allowed_suffixes)}",
        )
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(
            f"Cannot write the output {path}", hint="name a file in a directory that exists"
        )
    if source and source.exists() and path.exists() and path.samefile(source):
        raise UsageError(
            f"{path} is the input, which is never overwritten", hint="name another file"
        )
    if suffix == ".parquet":
        require_extra("parquet")


def write_typed_table(path: Path, typed_table: TypedTable) -> None:
    """Write only the data rows of `typed_table` to `path`, with parsed values."""
    is_text_format = path.suffix.lower() in (".csv", ".tsv", ".jsonl")
    contents = TableContents.from_typed_table(typed_table, as_text=is_text_format)
    write_contents(path, contents, typed_table.table.grid.path)


def write_contents(path: Path, contents: TableContents, source: Path | None) -> None:
    """Write `contents` to `path`. A new file gets no wider read permissions than `source`."""
    _check_format_limits(
        path,
        contents.name,
        contents.header,
        row_count=contents.row_count + 1,
        column_count=len(contents.header),
    )
    _check_no_sheets_lost(path)
    with open_atomic(path, source=source) as temporary_path:
        _write_new_file(temporary_path, path.suffix.lower(), contents, has_byte_order_mark=False)


@dataclass(frozen=True)
class ColumnAppender:
    """Writes a copy of the file of `table` to `path`, with new columns appended.

    With `is_truncated`, a delimited output ends at the last row of `table`.
    """

    path: Path
    table: Table
    decimal_mark: str | None = None
    is_truncated: bool = False

    def check_columns(self, column_names: list[str]) -> None:
        """Raise `UsageError` if the output cannot hold `column_names`, or would lose sheets."""
        table = self.table
        if self._source_workbook:
            row_count = table.row_range.stop - 1
            source_column_count = self._first_free_column
        else:
            row_count = table.row_count + len(table.total_rows) + 1
            source_column_count = len(table.header)
        source_header = table.header if table.name_row else table.keys
        _check_format_limits(
            self.path,
            table.name,
            [*source_header, *(name for name in column_names if name)],
            row_count=row_count,
            column_count=source_column_count + len(column_names),
        )
        _check_no_sheets_lost(self.path, self._source_workbook)

    def write_columns(self, new_columns: NewColumns, temporary_directory: Path) -> list[str]:
        """Write the output, and return a warning for each feature of the input that was lost."""
        self.check_columns(new_columns.names)
        table = self.table
        with open_atomic(self.path, temporary_directory, table.grid.path) as temporary_path:
            if source := self._source_workbook:
                return self._write_workbook(temporary_path, source, new_columns)
            if delimiter := self._get_passthrough_delimiter():
                return delimited.extend_delimited(
                    temporary_path,
                    table,
                    new_columns,
                    delimiter=delimiter,
                    decimal_mark=self.decimal_mark,
                    last_row_number=table.row_range.stop - 1 if self.is_truncated else None,
                )
            contents = TableContents.from_extended_table(table, new_columns)
            _write_new_file(
                temporary_path, self.path.suffix.lower(), contents, self._is_from_spreadsheet
            )
        return []

    @property
    def _source_workbook(self) -> Path | None:
        """The input path if both the input and the output are workbooks, else None."""
        grid = self.table.grid
        return grid.path if grid.sheet and self.path.suffix.lower() in _OOXML_SUFFIXES else None

    @property
    def _is_from_spreadsheet(self) -> bool:
        """Whether the input suggests a spreadsheet program, which needs a BOM to detect UTF-8."""
        grid = self.table.grid
        if grid.sheet:
            return True
        return isinstance(grid, TextGrid) and (
            grid.file.encoding != "utf-8" or grid.file.has_byte_order_mark
        )

    def _get_passthrough_delimiter(self) -> str | None:
        """Return the output delimiter if the input lines can be copied and extended, else None."""
        grid = self.table.grid
        suffix = self.path.suffix.lower()
        if not isinstance(grid, TextGrid) or suffix not in _DELIMITERS:
            return None
        source_delimiter = grid.dialect.delimiter
        if not source_delimiter:
            return _DELIMITERS[suffix]
        has_same_suffix = suffix == grid.file.path.suffix.lower()
        matches_suffix = (source_delimiter == "\t") == (suffix == ".tsv")
        return source_delimiter if has_same_suffix or matches_suffix else None

    @cached_property
    def _first_free_column(self) -> int:
        source = self._source_workbook
        if source and source.suffix.lower() in _OOXML_SUFFIXES:
            return find_first_free_column(source, self.table)
        return max(self.table.grid_width, self.table.grid.last_column_index + 1)

    def _write_workbook(self, target: Path, source: Path, new_columns: NewColumns) -> list[str]:
        source_suffix = source.suffix.lower()
        sheet_name = self.table.grid.sheet or ""
        if source_suffix in _OOXML_SUFFIXES:
            keep_macros = self.path.suffix.lower() == ".xlsm"
            extend_workbook(
                target,
                source,
                sheet_name,
                table=self.table,
                new_columns=new_columns,
                first_column_index=self._first_free_column,
                keep_macros=keep_macros,
            )
            if source_suffix == ".xlsm" and not keep_macros:
                return ["The macros are not copied; an output that ends in .xlsm keeps them."]
            return []
        # Other workbook formats cannot be edited, so convert their cell values to XLSX first.
        with tempfile.TemporaryFile(dir=target.parent) as converted_file:
            grids = read_sheets(source, include_hidden=True)
            hidden_sheets = [
                name for name, is_visible in read_sheet_visibility(source).items() if not is_visible
            ]
            sheets = {grid.sheet or "": build_grid_contents(grid) for grid in grids}
            write_workbook(converted_file, sheets, hidden_sheets)
            extend_workbook(
                target,
                converted_file,
                sanitize_sheet_name(sheet_name),
                table=self.table,
                new_columns=new_columns,
                first_column_index=self._first_free_column,
                keep_macros=False,
            )
        return [
            f"Of a {source_suffix} file, each sheet's values are copied; "
            "save it as .xlsx first to keep its formulas and formats too."
        ]


def _write_new_file(
    path: Path, suffix: str, contents: TableContents, has_byte_order_mark: bool
) -> None:
    """Write `contents` in the format of `suffix`. Only CSV and TSV get a byte order mark."""
    if suffix == ".jsonl":
        json_lines.write_json_lines(path, contents)
    elif suffix == ".parquet":
        write_parquet(path, contents)
    elif suffix in _OOXML_SUFFIXES:
        write_workbook(path, {DEFAULT_SHEET_NAME: contents})
    else:
        delimiter = _DELIMITERS.get(suffix, ",")
        delimited.write_delimited(path, contents, delimiter, has_byte_order_mark)


def _check_format_limits(
    path: Path, table_name: str, header: list[str], *, row_count: int, column_count: int
) -> None:
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        json_lines.check_unique_keys(table_name, header)
    if suffix not in _OOXML_SUFFIXES:
        return
    limits = (("rows", row_count, MAX_ROWS), ("columns", column_count, MAX_COLUMNS))
    for unit, actual, maximum in limits:
        if actual > maximum:
            raise UsageError(
                f"A sheet holds at most {maximum:,} {unit}, not {actual:,}",
                hint="write a .csv file",
            )


def _check_no_sheets_lost(path: Path, source: Path | None = None) -> None:
    """Raise `UsageError` if `path` is an existing workbook with a sheet that the output lacks.

    The output has the sheets of the `source` workbook, or else only the default sheet.
    """
    if path.suffix.lower() not in _OOXML_SUFFIXES or not path.is_file() or not path.stat().st_size:
        return
    try:
        existing_sheets = read_sheet_visibility(path)
    except UsageError:
        raise UsageError(
            f"Cannot open the existing workbook {path}, so it is not replaced",
            hint="name another file",
        ) from None
    if source:
        output_sheets = set(map(sanitize_sheet_name, read_sheet_visibility(source)))
    else:
        output_sheets = {DEFAULT_SHEET_NAME}
    if lost_sheets := [name for name in existing_sheets if name not in output_sheets]:
        raise UsageError(
            f"{path} has sheets that the output won't have ({formatting.format_list(lost_sheets)})",
            hint="name another file",
        )
