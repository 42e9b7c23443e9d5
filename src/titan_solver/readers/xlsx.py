"""Access the parts of an XLSX archive, for what calamine neither exposes nor preserves.

Worksheet XML is processed as a byte stream, so everything except the added cells is unchanged.
"""

import posixpath
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from titan_solver.errors import UsageError
from titan_solver.tables.formatting import to_column_letters

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_UNPACKED_BYTES = 2**30
_BUFFER_BYTES = 2**20
NAMESPACE_PREFIX = rb"(?:\w+:)?"  # Some programs write <x:row> for <row>.
# Groups of ROW and CELL: tag name, attributes, content (None for a self-closing element)
ROW = re.compile(rb"<(%srow)\b([^>]*?)(?:/>|>(.*?)</\1>)" % NAMESPACE_PREFIX, re.DOTALL)
CELL = re.compile(rb"<(%sc)\b([^>]*?)(?:/>|>(.*?)</\1>)" % NAMESPACE_PREFIX, re.DOTALL)
# Groups: column letters (empty for a row), row number
CELL_REFERENCE = re.compile(rb"""\br=["']([A-Z]*)(\d+)""")
_TAG_WITHOUT_REFERENCE = re.compile(rb"""<%s(?:c|row)(?=[\s/>])(?! r=")""" % NAMESPACE_PREFIX)
_THROUGH_LAST_ROW = re.compile(rb"(?s:.*)</%srow>" % NAMESPACE_PREFIX)
PartEdit = Callable[[], Iterable[bytes]]  # Returns the new content of a part.


class Archive:
    """An open XLSX file. `sheet_parts` maps each sheet's name to its path in the archive."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self.file = file
        self.workbook_part = next(iter(self.find_related_parts("", "officeDocument").values()))
        workbook = ElementTree.fromstring(file.read(self.workbook_part))
        parts_by_id = self.find_related_parts(self.workbook_part)
        self.sheet_parts = {
            sheet.get("name", ""): parts_by_id[value]
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in parts_by_id
        }
        flags = {
            key: value in ("1", "true") for element in workbook for key, value in element.items()
        }
        self.recalculates_on_load = flags.get("fullCalcOnLoad", False)
        self.uses_1904_epoch = flags.get("date1904", False)
        styles_parts = self.find_related_parts(self.workbook_part, "styles")
        self.styles_part = next(iter(styles_parts.values()), None)

    def find_related_parts(self, part: str, relationship_type: str = "") -> dict[str, str]:
        """Return the parts that `part` refers to, by relationship id, optionally of one type."""
        directory, file_name = posixpath.split(part)
        relationships_part = posixpath.join(directory, "_rels", f"{file_name}.rels")
        if relationships_part not in self.file.NameToInfo:
            return {}
        parts_by_id = {}
        for relationship in ElementTree.fromstring(self.file.read(relationships_part)):
            type_uri = relationship.get("Type", "")
            if not relationship_type or type_uri.endswith(f"/{relationship_type}"):
                target = posixpath.join("/", directory, relationship.get("Target", ""))
                parts_by_id[relationship.get("Id", "")] = posixpath.normpath(target)[1:]
        return parts_by_id

    @cached_property
    def number_formats(self) -> list[str]:
        """The format code of each cell style, or "" for a built-in format other than percent."""
        if not self.styles_part:
            return []
        styles = ElementTree.fromstring(self.file.read(self.styles_part))
        codes_by_id = {"9": "0%", "10": "0.00%"}
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes_by_id[number_format.get("numFmtId", "")] = number_format.get("formatCode", "")
        return [
            codes_by_id.get(style.get("numFmtId", ""), "")
            for style in styles.iterfind("{*}cellXfs/{*}xf")
        ]

    def iter_sheet_segments(self, part: str) -> Iterator[bytes]:
        """Yield a worksheet's XML in segments that end at row boundaries.

        Each row and cell is normalized to have its reference, `r`, as its first attribute.
        """
        row_number = 0
        column_index = -1

        def normalize_cell(cell: re.Match[bytes]) -> bytes:
            nonlocal column_index
            reference = CELL_REFERENCE.search(cell[2])
            column_index = parse_column_letters(reference[1]) if reference else column_index + 1
            letters = to_column_letters(column_index).encode()
            return _rebuild_element(cell, b"%s%d" % (letters, row_number), cell[3])

        def normalize_row(row: re.Match[bytes]) -> bytes:
            nonlocal row_number, column_index
            reference = CELL_REFERENCE.search(row[2])
            row_number = int(reference[2]) if reference else row_number + 1
            column_index = -1
            content = row[3] and CELL.sub(normalize_cell, row[3])
            return _rebuild_element(row, b"%d" % row_number, content)

        remainder = b""
        with self.file.open(part) as sheet:
            for buffer in iter(partial(sheet.read, _BUFFER_BYTES), b""):
                complete_rows = _THROUGH_LAST_ROW.match(buffer)
                if not complete_rows:
                    remainder += buffer
                    continue
                segment = remainder + complete_rows[0]
                remainder = buffer[complete_rows.end() :]
                yield segment if _is_normalized(segment) else ROW.sub(normalize_row, segment)
        yield remainder

    def copy(self, target: Path | IO[bytes], edits: Mapping[str, PartEdit | None]) -> None:
        """Write the archive to `target`, replacing the parts in `edits`. None deletes a part."""
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as output:
            for part in dict.fromkeys(self.file.namelist()):
                if part not in edits:
                    with self.file.open(part) as source, output.open(part, "w") as destination:
                        shutil.copyfileobj(source, destination)
                elif edit := edits[part]:
                    with output.open(part, "w") as destination:
                        destination.writelines(edit())


def check_unpacked_size(file: zipfile.ZipFile) -> None:
    """Raise `UsageError` if the parts of `file` exceed `MAX_UNPACKED_BYTES` in total."""
    if sum(part.file_size for part in file.infolist()) > MAX_UNPACKED_BYTES:
        raise UsageError(
            f"{file.filename} is past the limit of 1 GiB unpacked", hint="save it as .csv"
        )


def parse_column_letters(letters: bytes) -> int:
    """Return the 0-based index of a column: 0 for A, and 26 for AA."""
    column_number = 0
    for letter in letters:
        column_number = 26 * column_number + letter - ord("A") + 1
    return column_number - 1


def _is_normalized(segment: bytes) -> bool:
    """Return whether each row and cell in `segment` has `r` as its first attribute."""
    # Counting is faster than a regex search, and nearly always conclusive.
    if b"<c>" not in segment and 0 < segment.count(b"<c ") == segment.count(b'<c r="'):
        return True
    return not _TAG_WITHOUT_REFERENCE.search(segment)


def _rebuild_element(element: re.Match[bytes], reference: bytes, content: bytes | None) -> bytes:
    """Return a `ROW` or `CELL` match with `reference` as its first attribute, and `content`."""
    tag, attributes, _ = element.groups()
    other_attributes = re.sub(rb"""\s+r=["'][^"']*["']""", b"", attributes)
    start_tag = b'<%s r="%s"%s' % (tag, reference, other_attributes)
    if content is None:
        return start_tag + b"/>"
    return b"%s>%s</%s>" % (start_tag, content, tag)
