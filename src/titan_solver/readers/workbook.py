"""Read a workbook's sheets as grids, with the values that a spreadsheet program displays."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from titan_solver.errors import UsageError
from titan_solver.readers.grid import Chunk, Grid, MergedRange, split_into_chunks
from titan_solver.readers.sheet_metadata import (
    SheetMetadata,
    scan_ods,
    scan_xlsx,
    strip_outlier_cells,
)
from titan_solver.readers.xlsx import Archive, check_unpacked_size
from titan_solver.tables.cells import Row, normalize_label
from titan_solver.tables.formatting import format_list, to_column_letters

MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_AREA = 30_000_000
MAX_SPARSE_AREA = 2_000_000  # The limit for sheets that are nearly empty
_MAX_OUTLIER_CELLS = 20
_MAX_CACHED_CELLS = 500_000
_MAX_EXACT_INTEGER = 10**15


class _WorkbookScan(NamedTuple):
    """The result of scanning a workbook's XML before calamine loads it.

    If any sheet has outlier cells, `outlier_references` lists them by sheet name, and
    `stripped_copy` is the workbook without them.
    """

    metadata_by_sheet: dict[str, SheetMetadata]
    outlier_references: dict[str, list[str]]
    stripped_copy: io.BytesIO | None = None


def read_sheets(
    path: Path, sheet_name: str | None = None, include_hidden: bool = False
) -> list[Grid]:
    """Return the sheet `sheet_name`, or else the visible sheets (all with `include_hidden`)."""
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise UsageError(f"{path} is past the limit of 256 MiB", hint="save it as .csv")
    with _translate_errors(path):
        ods_metadata = _check_archive(path)
        names, hidden_names = _select_sheets(path, sheet_name, include_hidden)
        if ods_metadata:
            scan = _WorkbookScan(ods_metadata, outlier_references={})
        else:
            scan = _scan_workbook(path, names)
        with CalamineWorkbook.from_object(scan.stripped_copy or path) as workbook:
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=not _is_ods(path))
                for name in names
            ]
    grids = []
    for sheet in sheets:
        evidence = [
            f"The hidden sheet {name} is left out; --sheet reads it." for name in hidden_names
        ]
        if sheet.name in scan.outlier_references:
            references = format_list(scan.outlier_references[sheet.name])
            evidence.append(f"What stands in {references}, far from all other cells, is left out.")
        grids.append(_build_grid(path, sheet, scan.metadata_by_sheet[sheet.name], evidence))
    return grids


def read_sheet_visibility(path: Path) -> dict[str, bool]:
    """Return whether each sheet is visible, by name, in workbook order."""
    with _translate_errors(path), CalamineWorkbook.from_path(path) as workbook:
        return {
            sheet.name: sheet.visible == SheetVisibleEnum.Visible
            for sheet in workbook.sheets_metadata
        }


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Convert the exceptions that a corrupt workbook causes to `UsageError`."""
    try:
        yield
    except (
        CalamineError,
        KeyError,
        ParseError,
        StopIteration,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise UsageError(
            f"{path} is not a readable workbook ({error})", hint="save it again"
        ) from None


def _select_sheets(
    path: Path, sheet_name: str | None, include_hidden: bool
) -> tuple[list[str], list[str]]:
    """Return the names of the worksheets to read, and of those skipped for being hidden."""
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = [
            sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        ]
    all_names = [sheet.name for sheet in sheets]
    if sheet_name is not None:
        names = [name for name in all_names if normalize_label(name) == normalize_label(sheet_name)]
        if not names:
            raise UsageError(
                f"{path} has no sheet {sheet_name}",
                hint=f"choose one of {', '.join(all_names)}",
                parameter="sheet",
            )
        return names, []
    names = [
        sheet.name
        for sheet in sheets
        if include_hidden or sheet.visible == SheetVisibleEnum.Visible
    ]
    return names, [name for name in all_names if name not in names]


def _scan_workbook(path: Path, sheet_names: list[str]) -> _WorkbookScan:
    """Scan the sheets of an XLSX file, and strip the outlier cells of oversized ones.

    calamine allocates every cell up to the last, so a single outlier can cost gigabytes. An XLS
    file is not scanned.
    """
    if not _is_zip_file(path):
        return _WorkbookScan({name: SheetMetadata() for name in sheet_names}, outlier_references={})
    with zipfile.ZipFile(path) as file:
        archive = Archive(file)
        metadata_by_sheet = {
            name: scan_xlsx(archive, archive.sheet_parts[name]) for name in sheet_names
        }
        outlier_references: dict[str, list[str]] = {}
        edits = {}
        for name, metadata in metadata_by_sheet.items():
            if _is_too_large(metadata, metadata.area):
                _check_outliers_removable(path, name, metadata)
                _drop_outlier_overrides(metadata)
                outlier_references[name] = []
                part = archive.sheet_parts[name]
                edits[part] = partial(
                    strip_outlier_cells, archive, part, metadata, outlier_references[name]
                )
        if not edits:
            return _WorkbookScan(metadata_by_sheet, outlier_references)
        stripped_copy = io.BytesIO()
        archive.copy(stripped_copy, edits)
    stripped_copy.seek(0)
    return _WorkbookScan(metadata_by_sheet, outlier_references, stripped_copy)


def _check_outliers_removable(path: Path, sheet_name: str, metadata: SheetMetadata) -> None:
    """Raise `UsageError` unless removing a few outlier cells makes the sheet small enough."""
    last_row, last_column = metadata.dense_bounds
    count_below = sum(count for row, count in metadata.row_cell_counts.items() if row > last_row)
    count_right = sum(
        count for column, count in metadata.column_cell_counts.items() if column > last_column
    )
    dense_area = last_row * (last_column + 1)
    # A cell can be in both counts, so the limit is doubled.
    if count_below + count_right > 2 * _MAX_OUTLIER_CELLS or _is_too_large(metadata, dense_area):
        raise _build_size_error(path, sheet_name, metadata)


def _drop_outlier_overrides(metadata: SheetMetadata) -> None:
    """Delete the overrides to the right of the dense bounds, which would widen every row."""
    _, last_column = metadata.dense_bounds
    for overrides in metadata.cell_overrides.values():
        for index in list(overrides):
            if index > last_column:
                del overrides[index]


def _check_archive(path: Path) -> dict[str, SheetMetadata]:
    """Enforce the size limits that apply before opening `path`, and return any ODS metadata.

    calamine loads all sheets of an ODS file on opening it, so they must be scanned first.
    """
    if not _is_zip_file(path):
        return {}
    with zipfile.ZipFile(path) as file:
        check_unpacked_size(file)
        if "content.xml" not in file.NameToInfo:
            return {}
        with file.open("content.xml") as content:
            metadata_by_sheet = scan_ods(content)
    for name, metadata in metadata_by_sheet.items():
        if _is_too_large(metadata, metadata.area):
            raise _build_size_error(path, name, metadata)
    return metadata_by_sheet


def _is_zip_file(path: Path) -> bool:
    """Check the signature. `zipfile.is_zipfile` accepts an XLS file that embeds an archive."""
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _is_ods(path: Path) -> bool:
    return path.suffix.lower() == ".ods"


def _is_too_large(metadata: SheetMetadata, area: int) -> bool:
    """Return whether `area` exceeds the limit for a sheet with this many non-empty cells."""
    return area > min(MAX_AREA, max(MAX_SPARSE_AREA, 20 * metadata.row_cell_counts.total()))


def _build_size_error(path: Path, sheet_name: str, metadata: SheetMetadata) -> UsageError:
    last_cell = (
        f"{to_column_letters(max(metadata.column_cell_counts))}{max(metadata.row_cell_counts)}"
    )
    return UsageError(
        f"The sheet {sheet_name} of {path} extends to {last_cell}, which is past the limit on a "
        "sheet's cells",
        hint="delete the cells that are far from the table, or save it as .csv",
    )


def _build_grid(
    path: Path, sheet: CalamineSheet, metadata: SheetMetadata, evidence: list[str]
) -> Grid:
    if _is_ods(path):
        merged_ranges = metadata.merged_ranges
    else:
        merged_ranges = [
            MergedRange(top=top + 1, bottom=bottom + 1, left=left, right=right)
            for (top, left), (bottom, right) in sheet.merged_cell_ranges
        ]

    def read_chunks() -> Iterator[Chunk]:
        return split_into_chunks(_iter_rows(sheet, metadata, merged_ranges))

    is_small = sheet.total_height * (sheet.total_width + 1) <= _MAX_CACHED_CELLS
    return Grid(
        name=str(path),
        iter_chunks=partial(iter, list(read_chunks())) if is_small else read_chunks,
        path=path,
        sheet=sheet.name,
        merged_ranges=merged_ranges,
        percent_cell_counts=metadata.percent_cell_counts,
        sum_formula_rows=metadata.sum_formula_rows,
        last_column_index=max(
            metadata.column_cell_counts, default=sheet.end[1] if sheet.end else 0
        ),
        evidence=evidence,
    )


def _iter_rows(
    sheet: CalamineSheet, metadata: SheetMetadata, merged_ranges: list[MergedRange]
) -> Iterator[Row]:
    """Yield the rows from cell A1 on, copying a vertically merged label into each of its rows."""
    if not sheet.start or not sheet.end:
        return
    overrides = metadata.cell_overrides
    override_indexes = (index for row_overrides in overrides.values() for index in row_overrides)
    width = max([sheet.end[1], *override_indexes]) + 1
    left_padding: list[Any] = [""] * sheet.start[1]
    right_padding = [""] * (width - sheet.end[1] - 1)
    ranges_by_top_row: dict[int, list[MergedRange]] = {}
    for merged in merged_ranges:
        if merged.bottom > merged.top and merged.left < width:
            ranges_by_top_row.setdefault(merged.top, []).append(merged)
    active_labels: list[tuple[MergedRange, Any]] = []
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        # A workbook stores every number as a float.
        row = [
            int(cell)
            if type(cell) is float and cell.is_integer() and abs(cell) < _MAX_EXACT_INTEGER
            else cell
            for cell in cells
        ]
        if left_padding or right_padding:
            row = [*left_padding, *row, *right_padding]
        if row_number in overrides:
            for index, value in overrides[row_number].items():
                row[index] = value
        if active_labels or row_number in ranges_by_top_row:
            active_labels = [
                (merged, label) for merged, label in active_labels if merged.bottom >= row_number
            ]
            for merged, label in active_labels:
                row[merged.left] = label
            for merged in ranges_by_top_row.get(row_number, ()):
                if _is_label(row, merged.left):
                    active_labels.append((merged, row[merged.left]))
        yield row


def _is_label(row: Row, index: int) -> bool:
    """Return whether a merged cell is a label, as opposed to an amount that must count once.

    An integer that is the row's first non-empty cell is a key, and so a label.
    """
    is_key = type(row[index]) is int and all(cell == "" for cell in row[:index])
    return is_key or not isinstance(row[index], int | float)
