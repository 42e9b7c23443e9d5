"""Write a new .xlsx file: XlsxWriter creates an empty workbook, and rows are streamed into it."""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

lazy import xlsxwriter

from titan_solver.readers.grid import Grid
from titan_solver.readers.xlsx import Archive, PartEdit
from titan_solver.tables.formatting import to_column_letters
from titan_solver.writers.contents import Columns, TableContents
from titan_solver.writers.sheet_cells import CellWriter

DEFAULT_SHEET_NAME = "Sheet1"
COLUMN_WIDTH = 16  # Wide enough for a datetime.
_MAX_SHEET_NAME_LENGTH = 31


def write_workbook(
    target: Path | IO[bytes],
    sheets: Mapping[str, TableContents],
    hidden_sheets: Collection[str] = (),
    customize: Callable[[Any], None] | None = None,
) -> None:
    """Write `sheets`, keyed by name, to `target`. A non-empty header becomes the first row.

    `customize` receives the XlsxWriter workbook while its sheets are empty, and can add charts.
    """
    skeleton = io.BytesIO()
    first_visible_name = next((name for name in sheets if name not in hidden_sheets), None)
    with xlsxwriter.Workbook(skeleton, {"in_memory": True}) as workbook:
        for name in sheets:
            sheet = workbook.add_worksheet(sanitize_sheet_name(name))
            sheet.set_column("A:XFD", COLUMN_WIDTH)
            if name in hidden_sheets:
                sheet.hide()
            elif name == first_visible_name:
                sheet.activate()
        if customize:
            customize(workbook)
    with zipfile.ZipFile(skeleton) as zip_file:
        archive = Archive(zip_file)
        cell_writer = CellWriter(archive)
        edits: dict[str, PartEdit] = {archive.styles_part or "": cell_writer.render_styles}
        for part, contents in zip(archive.sheet_parts.values(), sheets.values(), strict=True):
            edits[part] = partial(_render_sheet, zip_file.read(part), contents, cell_writer)
        archive.copy(target, edits)


def sanitize_sheet_name(name: str) -> str:
    """Return `name` within XLSX's limits on the characters and length of a sheet name."""
    return re.sub(r"[][:*?/\\]", "_", name)[:_MAX_SHEET_NAME_LENGTH].strip("'")


def build_grid_contents(grid: Grid) -> TableContents:
    """Return all cells of `grid` at their original positions, with no header."""

    def iter_blocks() -> Iterator[Columns]:
        for chunk in grid.iter_chunks():
            yield [chunk.get_column(index) for index in range(chunk.width or 1)]

    return TableContents(
        name=grid.name, header=[], row_count=0, iter_blocks=iter_blocks, source_column_count=0
    )


def _render_sheet(
    empty_sheet_xml: bytes, contents: TableContents, cell_writer: CellWriter
) -> Iterator[bytes]:
    """Yield `empty_sheet_xml` in segments, with the rows of `contents` inserted."""
    head, _, tail = empty_sheet_xml.partition(b"<sheetData/>")
    dimension = ""
    header_blocks: list[Columns] = []
    if contents.header:
        last_column = to_column_letters(len(contents.header) - 1)
        dimension = f'<dimension ref="A1:{last_column}{contents.row_count + 1}"/>'
        header_blocks.append([[name] for name in contents.header])
    yield re.sub(rb"<dimension [^>]*/>", dimension.encode(), head) + b"<sheetData>"
    next_row_number = 1
    for columns in chain(header_blocks, contents.iter_blocks()):
        row_numbers = range(next_row_number, next_row_number + len(columns[0]))
        next_row_number = row_numbers.stop
        rows = cell_writer.render_rows(row_numbers, columns, first_column_index=0)
        yield "".join(map('<row r="{}">{}</row>'.format, row_numbers, rows, strict=True)).encode()
    yield b"</sheetData>" + tail
