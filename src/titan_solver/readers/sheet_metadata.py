"""Scan a worksheet's XML for what calamine omits: number formats, formulas and cell positions."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import IO, Any
from xml.etree import ElementTree

from titan_solver.readers.grid import MergedRange
from titan_solver.readers.xlsx import (
    CELL,
    CELL_REFERENCE,
    NAMESPACE_PREFIX,
    Archive,
    parse_column_letters,
)
from titan_solver.tables.cells import UncachedFormula
from titan_solver.tables.value_parsers import parse_duration

MAX_EMPTY_ROWS = 10_000
MAX_EMPTY_COLUMNS = 200
_MAX_REPEATED_ODS_CELLS = 10_000
FILLED_CELL = re.compile(rb'<%sc r="([A-Z]+)(\d+)"[^>]*+(?<!/)>(?!</)' % NAMESPACE_PREFIX)
# Groups: column letters, row number, attributes, formula, cached value
_FORMULA_CELL = re.compile(
    rb'<%sc r="([A-Z]+)(\d+)"([^>]*+)>\s*<%sf\b[^>]*?(?:/>|>([^<]*)</[^>]*>)\s*(?:<%sv>([^<]*))?'
    % (NAMESPACE_PREFIX, NAMESPACE_PREFIX, NAMESPACE_PREFIX)
)
_DIMENSION_ELEMENT = re.compile(rb"<%sdimension [^>]*/>" % NAMESPACE_PREFIX)
_SUM_FORMULA = re.compile(rb"(?:SUM\(|SUBTOTAL\((?:10)?9, ?)\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)")
_ODS_DURATION = re.compile(r"PT(\d+)H(\d+)M([\d.]+)S")
_ZERO_PADDING_FORMAT = re.compile(r'(?:0|\\.|"[^"]*"|[- ()/+])+')
# Groups: an escaped character, a quoted string, or a format symbol
_FORMAT_TOKEN = re.compile(r'\\(.)|"([^"]*)"|(.)')


@dataclass
class SheetMetadata:
    """The result of scanning one worksheet.

    `cell_overrides` replaces cell values, by row number and column index. `row_cell_counts` and
    `column_cell_counts` count non-empty cells. The other fields are as in `Grid`.
    """

    cell_overrides: dict[int, dict[int, Any]] = field(default_factory=dict)
    percent_cell_counts: Counter[int] = field(default_factory=Counter)
    sum_formula_rows: set[int] = field(default_factory=set)
    merged_ranges: list[MergedRange] = field(default_factory=list)
    row_cell_counts: Counter[int] = field(default_factory=Counter)
    column_cell_counts: Counter[int] = field(default_factory=Counter)

    @property
    def area(self) -> int:
        """The number of cells, including empty ones, that loading the sheet allocates."""
        return max(self.row_cell_counts, default=0) * (max(self.column_cell_counts, default=0) + 1)

    @property
    def dense_bounds(self) -> tuple[int, int]:
        """The last row number and column index before a long run of empty rows or columns."""
        return (
            _find_last_dense_index(self.row_cell_counts, MAX_EMPTY_ROWS),
            _find_last_dense_index(self.column_cell_counts, MAX_EMPTY_COLUMNS),
        )

    def override_cell(self, row_number: int, column_index: int, value: Any) -> None:
        self.cell_overrides.setdefault(row_number, {})[column_index] = value


def scan_xlsx(archive: Archive, part: str) -> SheetMetadata:
    """Return the metadata of the worksheet that is stored in `part` of `archive`."""
    metadata = SheetMetadata()
    formats_by_style = {
        b"%d" % style_index: format_code
        for style_index, format_code in enumerate(archive.number_formats)
        if _is_percent_or_zero_padded(format_code)
    }
    # Groups: column letters, row number, style index, value
    styled_number_cell = re.compile(
        rb'<%sc r="([A-Z]+)(\d+)"(?![^>]* t="[^n])[^>]*? s="(%s)"[^>]*+(?<!/)>\s*'
        rb"(?:<%sf\b(?:[^>]*/>|[^<]*<[^>]*>))?\s*<%sv>([^<]+)"
        % (NAMESPACE_PREFIX, b"|".join(formats_by_style), NAMESPACE_PREFIX, NAMESPACE_PREFIX)
    )
    zero_rows_by_column: dict[int, list[int]] = {}
    computed_columns: set[int] = set()
    for segment in archive.iter_sheet_segments(part):
        _count_filled_cells(metadata, segment)
        if formats_by_style:
            for letters, row, style, value in styled_number_cell.findall(segment):
                column_index = parse_column_letters(letters)
                if "%" in formats_by_style[style]:
                    metadata.percent_cell_counts[column_index] += 1
                elif value.isdigit():
                    text = _apply_zero_padding(value.decode(), formats_by_style[style])
                    metadata.override_cell(int(row), column_index, text)
        if b"<f" not in segment and b":f" not in segment:
            continue
        for letters, row, attributes, formula, value in _FORMULA_CELL.findall(segment):
            column_index = parse_column_letters(letters)
            sum_match = _SUM_FORMULA.fullmatch(formula)
            if sum_match and sum_match[1] == letters:
                metadata.sum_formula_rows.add(int(row))
            if not value and (b't="str"' not in attributes or archive.recalculates_on_load):
                metadata.override_cell(int(row), column_index, UncachedFormula)
            elif value == b"0":
                zero_rows_by_column.setdefault(column_index, []).append(int(row))
            else:
                computed_columns.add(column_index)
    # Some programs cache 0 for every formula, and request a recalculation on load.
    if archive.recalculates_on_load:
        for column_index in zero_rows_by_column.keys() - computed_columns:
            for row_number in zero_rows_by_column[column_index]:
                metadata.override_cell(row_number, column_index, UncachedFormula)
    return metadata


def strip_outlier_cells(
    archive: Archive, part: str, metadata: SheetMetadata, removed_references: list[str]
) -> Iterator[bytes]:
    """Yield the worksheet's XML without the cells beyond `metadata.dense_bounds`.

    Append the reference of each removed non-empty cell, such as "XFD9", to `removed_references`.
    """
    last_row, last_column = metadata.dense_bounds

    def strip_cell(cell: re.Match[bytes]) -> bytes:
        _, attributes, content = cell.groups()
        reference = CELL_REFERENCE.search(attributes)
        if not reference:
            return cell[0]
        letters, row = reference.groups()
        if int(row) <= last_row and parse_column_letters(letters) <= last_column:
            return cell[0]
        if content:
            removed_references.append((letters + row).decode())
        return b""

    for segment in archive.iter_sheet_segments(part):
        yield CELL.sub(strip_cell, _DIMENSION_ELEMENT.sub(b"", segment))


def scan_ods(content: IO[bytes]) -> dict[str, SheetMetadata]:
    """Return the metadata of each sheet in an ODS file's `content.xml`, by sheet name.

    A run of repeated rows or cells is counted at its last position.
    """
    metadata_by_sheet: dict[str, SheetMetadata] = {}
    metadata = SheetMetadata()
    row_number = 1
    for _, element in ElementTree.iterparse(content):
        if element.tag.endswith("}table"):
            metadata_by_sheet[_get_attributes(element).get("name", "")] = metadata
            metadata = SheetMetadata()
            row_number = 1
        elif element.tag.endswith("}table-row"):
            row_count = int(_get_attributes(element).get("number-rows-repeated", 1))
            row_range = range(row_number, row_number + row_count)
            column_index = 0
            for cell in element:
                attributes = _get_attributes(cell)
                column_count = int(attributes.get("number-columns-repeated", 1))
                if "value-type" in attributes or "formula" in attributes:
                    column_range = range(column_index, column_index + column_count)
                    text = "".join(cell.itertext())
                    _record_ods_cell(metadata, attributes, text, row_range, column_range)
                column_index += column_count
            row_number += row_count
            element.clear()
    return metadata_by_sheet


def _record_ods_cell(
    metadata: SheetMetadata,
    attributes: dict[str, str],
    text: str,
    row_range: range,
    column_range: range,
) -> None:
    """Add a non-empty cell, which is repeated over both ranges, to `metadata`."""
    cell_count = len(row_range) * len(column_range)
    metadata.row_cell_counts[row_range.stop - 1] += cell_count
    metadata.column_cell_counts[column_range.stop - 1] += cell_count
    row_span = int(attributes.get("number-rows-spanned", 1))
    column_span = int(attributes.get("number-columns-spanned", 1))
    if row_span > 1 or column_span > 1:
        metadata.merged_ranges.append(
            MergedRange(
                top=row_range.start,
                bottom=row_range.start + row_span - 1,
                left=column_range.start,
                right=column_range.start + column_span - 1,
            )
        )
    if cell_count > _MAX_REPEATED_ODS_CELLS:
        return
    if attributes.get("value-type") == "percentage":
        metadata.percent_cell_counts.update(dict.fromkeys(column_range, len(row_range)))
    if value := _parse_ods_override(attributes, text):
        for row_number in row_range:
            for column_index in column_range:
                metadata.override_cell(row_number, column_index, value)


def _parse_ods_override(attributes: dict[str, str], text: str) -> Any:
    """Return the value of an uncached formula, a zero-padded number or a long duration, or None."""
    if "value-type" not in attributes:
        return UncachedFormula
    if attributes["value-type"] == "float" and re.fullmatch(r"0\d[\d -]*", text):
        return text
    duration = _ODS_DURATION.fullmatch(attributes.get("time-value", ""))
    if duration and int(duration[1]) > 23:
        return parse_duration(":".join(duration.groups()))
    return None


def _get_attributes(element: ElementTree.Element) -> dict[str, str]:
    """Return the attributes of `element` by local name, without namespaces."""
    return {key.rpartition("}")[2]: value for key, value in element.items()}


def _count_filled_cells(metadata: SheetMetadata, segment: bytes) -> None:
    references = FILLED_CELL.findall(segment)
    if not references:
        return
    column_letters, rows = zip(*references, strict=True)
    for letters, count in Counter(column_letters).items():
        metadata.column_cell_counts[parse_column_letters(letters)] += count
    metadata.row_cell_counts.update({int(row): count for row, count in Counter(rows).items()})


def _is_percent_or_zero_padded(format_code: str) -> bool:
    """Return whether a number format shows a percentage, or pads with zeros as for a ZIP code."""
    positive_format = format_code.partition(";")[0]
    symbols = [symbol for _, _, symbol in _FORMAT_TOKEN.findall(positive_format)]
    if "%" in symbols:
        return True
    return symbols.count("0") > 2 and bool(_ZERO_PADDING_FORMAT.fullmatch(positive_format))


def _apply_zero_padding(digits: str, format_code: str) -> str:
    """Return `digits` as the zero-padding `format_code` displays them."""
    tokens = _FORMAT_TOKEN.findall(format_code.partition(";")[0])
    placeholder_count = sum(symbol == "0" for _, _, symbol in tokens)
    digits = digits.zfill(placeholder_count)
    first_length = len(digits) - placeholder_count + 1  # The first 0 takes any excess digits.
    digit_groups = iter([digits[:first_length], *digits[first_length:]])
    return "".join(
        next(digit_groups) if symbol == "0" else escaped + quoted + symbol
        for escaped, quoted, symbol in tokens
    )


def _find_last_dense_index(cell_counts: Counter[int], max_distance: int) -> int:
    """Return the first index that is more than `max_distance` before the next, or the last."""
    for index, next_index in pairwise(sorted(cell_counts)):
        if next_index - index > max_distance:
            return index
    return max(cell_counts, default=0)
