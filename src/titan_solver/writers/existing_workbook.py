"""Append columns to a sheet of an existing workbook, copying unrelated parts unchanged."""

import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO
from xml.sax.saxutils import quoteattr

from titan_solver.readers.sheet_metadata import FILLED_CELL
from titan_solver.readers.table import Table
from titan_solver.readers.xlsx import (
    CELL,
    NAMESPACE_PREFIX,
    ROW,
    Archive,
    PartEdit,
    parse_column_letters,
)
from titan_solver.tables.formatting import to_column_letters
from titan_solver.writers.contents import NewColumns
from titan_solver.writers.new_workbook import COLUMN_WIDTH
from titan_solver.writers.sheet_cells import CellWriter

_CONTENT_TYPES_PART = "[Content_Types].xml"
_XLSM_CONTENT_TYPE = b"application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_XLSX_CONTENT_TYPE = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_ROW_NUMBER = re.compile(rb' r="(\d+)"')
_COLUMN_LETTERS = re.compile(rb' r="([A-Z]+)')
_SPANS = re.compile(rb' spans="[^"]*"')
_TABLE_COLUMNS = re.compile(
    rb"<(%s)tableColumns\b[^>]*>(.*?)</\1tableColumns>" % NAMESPACE_PREFIX, re.DOTALL
)
_DIMENSION = re.compile(rb'(<%sdimension ref="[A-Z]+\d+:)([A-Z]+)' % NAMESPACE_PREFIX)
_SHEET_DATA_START = re.compile(
    rb"(</%scols>\s*)?<(%s)sheetData\b" % (NAMESPACE_PREFIX, NAMESPACE_PREFIX)
)
_COLUMN_RANGE_END = re.compile(rb'<%scol [^>]*?max="(\d+)"' % NAMESPACE_PREFIX)


def find_first_free_column(source: Path, table: Table) -> int:
    """Return the index of the column after the last filled or merged cell in `table`'s rows."""
    row_numbers = range(table.name_row or table.row_range.start, table.row_range.stop)
    used_indexes = [table.grid_width - 1]
    used_indexes += [
        merged_range.right
        for merged_range in table.grid.merged_ranges
        if merged_range.top < row_numbers.stop and merged_range.bottom >= row_numbers.start
    ]
    if table.grid.last_column_index > max(used_indexes):
        with zipfile.ZipFile(source) as zip_file:
            archive = Archive(zip_file)
            for segment in archive.iter_sheet_segments(archive.sheet_parts[table.grid.sheet or ""]):
                filled_columns = {
                    letters
                    for letters, row_number in FILLED_CELL.findall(segment)
                    if int(row_number) in row_numbers
                }
                used_indexes += map(parse_column_letters, filled_columns)
    return max(used_indexes) + 1


def extend_workbook(
    target: Path,
    source: Path | IO[bytes],
    sheet_name: str,
    *,
    table: Table,
    new_columns: NewColumns,
    first_column_index: int,
    keep_macros: bool,
) -> None:
    """Copy `source` to `target`, adding `new_columns` to `table` from `first_column_index` on."""
    with zipfile.ZipFile(source) as zip_file:
        archive = Archive(zip_file)
        cell_writer = CellWriter(archive)
        sheet_part = archive.sheet_parts[sheet_name]
        editor = _SheetEditor(table, new_columns, first_column_index, cell_writer)
        edits: dict[str, PartEdit | None] = {
            sheet_part: partial(editor.extend_sheet, archive.iter_sheet_segments(sheet_part))
        }
        if archive.styles_part:
            edits[archive.styles_part] = cell_writer.render_styles
        for part in archive.find_related_parts(sheet_part, "table").values():
            edits[part] = partial(_transform_part, zip_file, part, editor.extend_defined_table)
        if not keep_macros and _XLSM_CONTENT_TYPE in zip_file.read(_CONTENT_TYPES_PART):
            for part in zip_file.namelist():
                if "vbaProject" in part:
                    edits[part] = None
                elif part.endswith((".rels", _CONTENT_TYPES_PART)):
                    edits[part] = partial(_transform_part, zip_file, part, _remove_macro_references)
        archive.copy(target, edits)


class _SheetEditor:
    """Inserts new cells into a sheet's XML, and widens the ranges that must include them."""

    def __init__(
        self,
        table: Table,
        new_columns: NewColumns,
        first_column_index: int,
        cell_writer: CellWriter,
    ) -> None:
        self._header_row_number = table.name_row
        self._new_columns = new_columns
        self._cell_writer = cell_writer
        self._start_index = first_column_index
        self._end_index = first_column_index + len(new_columns.names)  # Exclusive.
        self._old_last_letters = to_column_letters(self._start_index - 1).encode()
        self._new_last_letters = to_column_letters(self._end_index - 1).encode()

    def extend_sheet(self, segments: Iterator[bytes]) -> Iterator[bytes]:
        """Yield each of the sheet's XML `segments` with the new cells inserted."""
        new_rows = self._iter_new_rows()
        # The next row that gets new cells. Its number is 0 when no row remains.
        pending_number, pending_cells = next(new_rows, (0, b""))

        def extend_row(row_match: re.Match[bytes]) -> bytes:
            nonlocal pending_number, pending_cells
            tag, attributes, old_cells = row_match.group(1, 2, 3)
            number_match = _ROW_NUMBER.match(attributes)
            row_number = int(number_match[1]) if number_match else 0
            rows = []
            # A row that only merged cells cover may have no element, so one is created.
            while 0 < pending_number < row_number:
                new_attributes = b' r="%d"' % pending_number
                rows.append(
                    self._render_row(tag, new_attributes, b"", pending_cells, pending_number)
                )
                pending_number, pending_cells = next(new_rows, (0, b""))
            if 0 < pending_number == row_number:
                rows.append(
                    self._render_row(tag, attributes, old_cells or b"", pending_cells, row_number)
                )
                pending_number, pending_cells = next(new_rows, (0, b""))
            else:
                rows.append(row_match[0])
            return b"".join(rows)

        for index, segment in enumerate(segments):
            if index == 0:
                segment = self._set_column_widths(self._extend_dimension(segment))
            if pending_number:
                segment = ROW.sub(extend_row, segment)
            yield self._extend_auto_filter(segment)

    def extend_defined_table(self, xml: bytes) -> bytes:
        """Add the new columns to a defined table's `xml`, so that sorting keeps rows intact."""
        range_pattern = re.compile(
            rb'( ref="[A-Z]+%d:)%s(\d+")' % (self._header_row_number, self._old_last_letters)
        )
        columns_match = _TABLE_COLUMNS.search(xml)
        if not columns_match or not range_pattern.search(xml):
            return xml
        prefix, columns_xml = columns_match.group(1, 2)
        id_pattern = rb'<%stableColumn\b[^>]*? id="(\d+)"' % prefix
        column_ids = list(map(int, re.findall(id_pattern, columns_xml)))
        for column_id, name in enumerate(self._new_columns.names, max(column_ids) + 1):
            quoted_name = quoteattr(name).encode()
            columns_xml += b'<%stableColumn id="%d" name=%s/>' % (prefix, column_id, quoted_name)
        column_count = len(column_ids) + len(self._new_columns.names)
        start_tag = b'<%stableColumns count="%d">' % (prefix, column_count)
        xml = xml.replace(columns_match[0], start_tag + columns_xml + b"</%stableColumns>" % prefix)
        return range_pattern.sub(rb"\g<1>%s\2" % self._new_last_letters, xml)

    def _iter_new_rows(self) -> Iterator[tuple[int, bytes]]:
        """Yield each row's number and the XML of its new cells, starting with the header row."""
        render_rows = self._cell_writer.render_rows
        if self._header_row_number:
            header_columns = [[name] for name in self._new_columns.names]
            (header,) = render_rows([self._header_row_number], header_columns, self._start_index)
            yield self._header_row_number, header.encode()
        for row_numbers, columns in self._new_columns.iter_blocks():
            rows = render_rows(row_numbers, columns, self._start_index)
            yield from zip(row_numbers, map(str.encode, rows), strict=True)

    def _render_row(
        self, tag: bytes, attributes: bytes, old_cells: bytes, new_cells: bytes, row_number: int
    ) -> bytes:
        """Return a row element in which `new_cells` replace any empty, styled `old_cells`."""
        prefix = tag.removesuffix(b"row")
        last_cell_offset = max(0, old_cells.rfind(b"<%sc " % prefix))
        last_column = _COLUMN_LETTERS.search(old_cells, last_cell_offset)
        boundary = self._old_last_letters
        trailing_cells = b""
        # Column letters sort by length first.
        if last_column and (len(last_column[1]), last_column[1]) > (len(boundary), boundary):
            cells = [(_parse_column_index(cell[2]), cell[0]) for cell in CELL.finditer(old_cells)]
            old_cells = b"".join(xml for index, xml in cells if index < self._start_index)
            trailing_cells = b"".join(xml for index, xml in cells if index >= self._end_index)
        # New header cells take the style of the last styled header cell.
        if row_number == self._header_row_number and (
            styles := re.findall(rb' s="\d+"', old_cells)
        ):
            string_start = b' t="inlineStr"><is>'
            new_cells = new_cells.replace(string_start, styles[-1] + string_start)
        if prefix:
            new_cells = re.sub(rb"(</?)", rb"\1" + prefix, new_cells)
        content = old_cells + new_cells + trailing_cells
        return b"<%s%s>%s</%s>" % (tag, _SPANS.sub(b"", attributes), content, tag)

    def _extend_dimension(self, first_segment: bytes) -> bytes:
        def extend_range(match: re.Match[bytes]) -> bytes:
            return match[1] + max(match[2], self._new_last_letters, key=parse_column_letters)

        return _DIMENSION.sub(extend_range, first_segment, count=1)

    def _set_column_widths(self, first_segment: bytes) -> bytes:
        """Add a width for the new columns, unless the sheet sets one that far to the right."""
        data_start = _SHEET_DATA_START.search(first_segment)
        last_sized_column = max(map(int, _COLUMN_RANGE_END.findall(first_segment)), default=0)
        if not data_start or last_sized_column > self._start_index:
            return first_segment
        cols_end_tag, prefix = data_start.group(1, 2)
        width_xml = b'<%scol min="%d" max="%d" width="%d" customWidth="1"/>' % (
            prefix,
            self._start_index + 1,
            self._end_index,
            COLUMN_WIDTH,
        )
        if not cols_end_tag:
            width_xml = b"<%scols>%s</%scols>" % (prefix, width_xml, prefix)
        offset = data_start.start()
        return first_segment[:offset] + width_xml + first_segment[offset:]

    def _extend_auto_filter(self, segment: bytes) -> bytes:
        if b"autoFilter " not in segment:
            return segment
        range_pattern = rb'(<%sautoFilter ref="[A-Z]+%d:)%s(\d+")' % (
            NAMESPACE_PREFIX,
            self._header_row_number,
            self._old_last_letters,
        )
        return re.sub(range_pattern, rb"\g<1>%s\2" % self._new_last_letters, segment)


def _parse_column_index(cell_attributes: bytes) -> int:
    letters = _COLUMN_LETTERS.match(cell_attributes)
    return parse_column_letters(letters[1]) if letters else 0


def _transform_part(
    zip_file: zipfile.ZipFile, part: str, transform: Callable[[bytes], bytes]
) -> list[bytes]:
    return [transform(zip_file.read(part))]


def _remove_macro_references(xml: bytes) -> bytes:
    xml = re.sub(rb"<[^<>]*vbaProject[^<>]*/>", b"", xml)
    return xml.replace(_XLSM_CONTENT_TYPE, _XLSX_CONTENT_TYPE)
