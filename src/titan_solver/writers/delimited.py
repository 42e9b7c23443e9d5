"""Write CSV and TSV, either as a new file or by appending cells to the input's lines."""

import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import repeat
from pathlib import Path
from typing import Any

from titan_solver.readers.delimited import TextGrid
from titan_solver.readers.records import TextChunk, read_chunks
from titan_solver.readers.table import Table
from titan_solver.readers.text_file import BYTE_ORDER_MARK
from titan_solver.readers.type_inference import detect_table_convention
from titan_solver.tables.cells import format_cell
from titan_solver.writers.contents import Columns, JsonNumbers, NewColumns, TableContents

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def write_delimited(
    path: Path, contents: TableContents, delimiter: str, has_byte_order_mark: bool
) -> None:
    """Write `contents` to `path` as UTF-8, with CRLF line endings."""

    def format_block(columns: Columns) -> str:
        quoted_columns = [
            _quote_fields(
                _format_column(cells, escape_formulas=index >= contents.source_column_count),
                delimiter,
            )
            for index, cells in enumerate(columns)
        ]
        lines: Iterable[str] = map(delimiter.join, zip(*quoted_columns, strict=True))
        if len(columns) == 1:  # Readers skip blank lines, so an empty cell needs quotes.
            lines = (line or '""' for line in lines)
        return "\r\n".join(lines) + "\r\n"

    encoding = "utf-8-sig" if has_byte_order_mark else "utf-8"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        file.write(format_block([[name] for name in contents.header]))
        file.writelines(map(format_block, contents.iter_blocks()))


def extend_delimited(
    path: Path,
    table: Table,
    new_columns: NewColumns,
    *,
    delimiter: str,
    decimal_mark: str | None,
    last_row_number: int | None,
) -> list[str]:
    """Copy the file of `table` to `path` with `new_columns` appended, and return any warnings.

    The copy ends at `last_row_number`, unless that is None. It keeps the input's encoding if that
    can encode the new cells, and otherwise uses UTF-8.
    """
    grid = table.grid
    assert isinstance(grid, TextGrid)
    if not decimal_mark:
        decimal_mark = "," if detect_table_convention(table, "number") is False else "."

    def write_copy(encoding: str, errors: str, has_byte_order_mark: bool) -> None:
        with (
            grid.file.open_lines(errors) as lines,
            path.open("w", encoding=encoding, errors=errors, newline="") as file,
        ):
            chunks = read_chunks(lines, grid.dialect, grid.simple_chunk_widths)
            if has_byte_order_mark:
                file.write(BYTE_ORDER_MARK)
            file.writelines(
                _extend_chunks(chunks, table, new_columns, delimiter, decimal_mark, last_row_number)
            )

    is_wide_encoding = grid.file.encoding.startswith(("utf-16", "utf-32"))
    error_handler = "surrogatepass" if is_wide_encoding else "surrogateescape"
    try:
        write_copy(grid.file.encoding, error_handler, grid.file.has_byte_order_mark)
    except UnicodeEncodeError:
        write_copy("utf-8", "replace", has_byte_order_mark=True)
        return [f"The output is UTF-8, as {grid.file.encoding} lacks a character of an answer."]
    return []


def _extend_chunks(
    chunks: Iterable[TextChunk],
    table: Table,
    new_columns: NewColumns,
    delimiter: str,
    decimal_mark: str,
    last_row_number: int | None,
) -> Iterator[str]:
    """Yield the text of each of `chunks`, with the new cells appended to the rows of `table`."""

    def format_suffixes(columns: Columns) -> list[str]:
        """Return the text to append to each row, which starts with a delimiter."""
        quoted_columns = (
            _quote_fields(
                _format_column(cells, escape_formulas=True, decimal_mark=decimal_mark), delimiter
            )
            for cells in columns
        )
        return list(map(delimiter.join, zip(repeat(""), *quoted_columns, strict=False)))

    align_cells = new_columns.create_aligner()
    width = table.grid_width
    (header_suffix,) = format_suffixes([[name] for name in new_columns.names])
    for chunk in chunks:
        row_numbers = chunk.row_numbers
        if last_row_number is not None and row_numbers.start > last_row_number:
            return
        suffixes = format_suffixes(align_cells(row_numbers))
        # The names go in the first header row. In a later one, they would inherit a group label.
        if table.header_rows and table.header_rows[0] in row_numbers:
            suffixes[table.header_rows[0] - chunk.first_row_number] = header_suffix
        records = list(map(str.rstrip, chunk.records, repeat("\r\n")))
        line_endings = list(map(str.removeprefix, chunk.records, records, strict=True))
        if not _is_regular_chunk(chunk, table, delimiter):
            for index, row_number in enumerate(row_numbers):
                is_table_row = row_number in table.row_range and (
                    row_number in table.total_rows or row_number not in table.skipped_rows
                )
                if is_table_row or row_number in table.header_rows:
                    records[index], suffixes[index] = _align_record(
                        chunk, index, records[index], suffixes[index], delimiter, width
                    )
                else:
                    suffixes[index] = ""
        if last_row_number is not None:
            del records[last_row_number + 1 - chunk.first_row_number :]
        yield "".join(map("".join, zip(records, suffixes, line_endings, strict=False)))


def _is_regular_chunk(chunk: TextChunk, table: Table, delimiter: str) -> bool:
    """Return whether `chunk` has only well-formed data rows, which need no alignment."""
    row_numbers = chunk.row_numbers
    return (
        row_numbers.start in table.row_range
        and row_numbers[-1] in table.row_range
        and delimiter == chunk.dialect.delimiter
        and not chunk.unbalanced_quote_indexes
        and chunk.width == table.grid_width
        and table.skipped_rows.isdisjoint(row_numbers)
    )


def _align_record(
    chunk: TextChunk, row_index: int, record: str, suffix: str, delimiter: str, width: int
) -> tuple[str, str]:
    """Return `record` and `suffix`, adjusted so that `suffix` starts after `width` cells."""
    cells = chunk.rows[row_index]
    if len(cells) > width:  # Surplus cells move after the new ones, so that none is lost.
        surplus_cells = _quote_fields([cell for cell in cells[width:] if cell.strip()], delimiter)
        record = delimiter.join(_quote_fields(cells[:width], delimiter))
        return record, delimiter.join([suffix, *surplus_cells])
    # An unbalanced quote could pair with a quote in `suffix`, and a cell of a single-column file
    # may contain the output's delimiter.
    if row_index in chunk.unbalanced_quote_indexes or delimiter != chunk.dialect.delimiter:
        record = delimiter.join(_quote_fields(cells, delimiter))
    return record + delimiter * (width - max(1, len(cells))), suffix


def _format_column(
    cells: Sequence[Any], *, escape_formulas: bool, decimal_mark: str = "."
) -> Sequence[str]:
    """Return the unquoted text of each of `cells`, with fast paths for uniform columns."""
    if isinstance(cells, JsonNumbers):
        return ",".join(cells).replace("null", "").split(",") if "null" in cells else cells
    types = set(map(type, cells))
    if types == {str} and not escape_formulas:
        return cells
    if types <= {str, datetime.date, type(None)}:
        text_by_cell = {
            cell: _format_field(cell, escape_formulas, decimal_mark) for cell in set(cells)
        }
        return list(map(text_by_cell.__getitem__, cells))
    if types <= {int, float} and decimal_mark == "." and max(map(abs, cells)) < 1e300:
        return list(map(repr, cells))
    return [_format_field(cell, escape_formulas, decimal_mark) for cell in cells]


def _format_field(cell: Any, escape_formulas: bool, decimal_mark: str) -> str:
    if isinstance(cell, str):
        return _escape_formula(cell) if escape_formulas else cell
    text = format_cell(cell)
    return text.replace(".", decimal_mark) if isinstance(cell, float | Decimal | Fraction) else text


def _escape_formula(text: str) -> str:
    """Prefix `text` with `'` if a spreadsheet would evaluate it, and escape lone surrogates."""
    if not text.isascii():
        text = _SURROGATE.sub(lambda match: ascii(match[0])[1:-1], text)
    return "'" + text if text.startswith(_FORMULA_PREFIXES) else text


def _quote_fields(fields: Sequence[str], delimiter: str) -> Sequence[str]:
    """Quote each of `fields` that contains `delimiter`, a quote or a line break."""
    special_characters = (delimiter, '"', "\n", "\r")
    if not any(map("".join(fields).__contains__, special_characters)):
        return fields
    find_special = re.compile("|".join(map(re.escape, special_characters))).search
    return ['"' + text.replace('"', '""') + '"' if find_special(text) else text for text in fields]
