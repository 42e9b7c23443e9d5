"""Render worksheet cells as XML. Text is always an inline string, so it is never a formula."""

import datetime
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.readers.xlsx import NAMESPACE_PREFIX, Archive
from titan_solver.tables.cells import format_cell
from titan_solver.tables.formatting import to_column_letters
from titan_solver.values.types import is_number

MAX_CHARACTERS = 32_767
MAX_DIGITS = 15
# Built-in number formats, which spreadsheet programs display in the user's locale.
_NUMBER_FORMAT_IDS = {
    datetime.date: 14,
    datetime.datetime: 22,
    datetime.time: 21,
    datetime.timedelta: 46,
}
_UNSAFE_CHARACTER = re.compile(
    r"[&<>\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_CELL_STYLES = re.compile(rb"<(%s)cellXfs\b[^>]*>(.*?)</\1cellXfs>" % NAMESPACE_PREFIX, re.DOTALL)
_STYLE_XML = b'<%sxf numFmtId="%d" fontId="0" fillId="0" borderId="0" applyNumberFormat="1"/>'
_MIN_DATE = datetime.datetime(1900, 3, 1)  # Excel wrongly counts 1900 as a leap year.
_DAY = datetime.timedelta(days=1)


class CellWriter:
    """Renders cells for one workbook, and adds a cell style for each date and time type."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._style_indexes: dict[type, int] = {}
        if existing_style_count := len(archive.number_formats):
            for index, value_type in enumerate(_NUMBER_FORMAT_IDS, existing_style_count):
                self._style_indexes[value_type] = index
        if archive.uses_1904_epoch:
            self._epoch = datetime.datetime(1904, 1, 1)
        else:
            self._epoch = datetime.datetime(1899, 12, 30)

    def render_styles(self) -> list[bytes]:
        """Return the workbook's styles part with the date and time styles appended."""

        def append_styles(match: re.Match[bytes]) -> bytes:
            prefix, styles = match.group(1, 2)
            for format_id in _NUMBER_FORMAT_IDS.values():
                styles += _STYLE_XML % (prefix, format_id)
            style_count = len(self._archive.number_formats) + len(_NUMBER_FORMAT_IDS)
            return b'<%scellXfs count="%d">%s</%scellXfs>' % (prefix, style_count, styles, prefix)

        styles_xml = self._archive.file.read(self._archive.styles_part or "")
        return [_CELL_STYLES.sub(append_styles, styles_xml)]

    def render_rows(
        self, row_numbers: Sequence[int], columns: Sequence[Sequence[Any]], first_column_index: int
    ) -> list[str]:
        """Return the cell elements of each row, with `columns` starting at `first_column_index`."""
        row_template = "".join(
            f'<c r="{to_column_letters(first_column_index + index)}{{0}}"{{{index + 1}}}'
            for index in range(len(columns))
        )
        rendered_columns = [self._render_column(cells, row_numbers) for cells in columns]
        return list(map(row_template.format, row_numbers, *rendered_columns, strict=True))

    def _render_column(self, cells: Sequence[Any], row_numbers: Sequence[int]) -> list[str]:
        """Return the XML that follows the `r` attribute of each of `cells`."""
        types = set(map(type, cells))
        if types == {int} and max(map(abs, cells)) < 10**MAX_DIGITS:
            return list(map("><v>{}</v></c>".format, cells))
        try:
            if types <= {str, type(None)}:
                xml_by_cell = {cell: _render_string(cell or "") for cell in set(cells)}
                return list(map(xml_by_cell.__getitem__, cells))
            return list(map(self._render_cell, cells))
        except OverflowError:
            lengths = list(map(len, map(format_cell, cells)))
            row_number = row_numbers[lengths.index(max(lengths))]
            raise UsageError(
                f"Row {row_number} has a cell of {max(lengths):,} characters, "
                f"but a sheet allows {MAX_CHARACTERS:,}",
                hint="write a .csv file",
            ) from None

    def _render_cell(self, cell: Any) -> str:
        if isinstance(cell, bool):
            return f' t="b"><v>{cell:d}</v></c>'
        if is_number(cell) and _is_representable(cell):
            return f"><v>{cell if type(cell) is int else float(cell)}</v></c>"
        if type(cell) in self._style_indexes and (days := self._to_serial_days(cell)) is not None:
            return f' s="{self._style_indexes[type(cell)]}"><v>{days}</v></c>'
        return _render_string(format_cell(cell))

    def _to_serial_days(self, cell: Any) -> float | None:
        """Return a date, time or duration as days since the workbook's epoch.

        Return None if `cell` has a time zone, is negative or is too early for a sheet.
        """
        if getattr(cell, "tzinfo", None):
            return None
        if isinstance(cell, datetime.time):
            duration = datetime.datetime.combine(self._epoch, cell) - self._epoch
        elif isinstance(cell, datetime.date):
            timestamp = datetime.datetime.fromisoformat(cell.isoformat())
            if timestamp < _MIN_DATE:
                return None
            duration = timestamp - self._epoch
        else:
            duration = cell
        days = duration / _DAY
        return days if days >= 0 else None


def escape_xml_text(text: str) -> str:
    """Escape `text` with XML entities, and with OOXML's `_xHHHH_` where XML has no escape."""
    return _UNSAFE_CHARACTER.sub(
        lambda match: _ENTITIES.get(match[0]) or f"_x{ord(match[0]):04X}_", text
    )


def _render_string(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise OverflowError
    if not text:
        return "/>"
    space_attribute = "" if text == text.strip() else ' xml:space="preserve"'
    return f' t="inlineStr"><is><t{space_attribute}>{escape_xml_text(text)}</t></is></c>'


def _is_representable(number: Any) -> bool:
    """Return whether `number` is finite and, unless it is a float, within `MAX_DIGITS` digits."""
    if isinstance(number, float):
        return math.isfinite(number)
    if isinstance(number, Decimal) and (
        not number.is_finite() or len(number.normalize().as_tuple().digits) > MAX_DIGITS
    ):
        return False
    return bool(abs(number) < 10**MAX_DIGITS)
