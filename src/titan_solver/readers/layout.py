"""Find the tables in a grid: their bounds, and which of their rows are records."""

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise, takewhile

from titan_solver.errors import UsageError
from titan_solver.readers import tail_scan
from titan_solver.readers.adjacent_tables import find_column_ranges, slice_grid
from titan_solver.readers.footnotes import MAX_FOOTNOTE_LINES, count_footnotes
from titan_solver.readers.grid import CHUNK_ROWS, Chunk, Grid, Line, iter_chunk_lines
from titan_solver.readers.header import HEAD_ROWS, Header, find_header
from titan_solver.readers.preamble import is_directive
from titan_solver.readers.row_heuristics import (
    SAMPLE_ROWS,
    infer_majority_types,
    is_double_spaced,
    is_header_of_numeric_columns,
    take_first_section,
)
from titan_solver.readers.table import Table
from titan_solver.settings import FileOptions
from titan_solver.tables.cells import (
    classify_cell,
    find_non_blank_indexes,
    format_cell,
    get_cell,
    is_blank,
    normalize_label,
)
from titan_solver.tables.formatting import format_row_numbers, format_row_preview, to_column_letters

MAX_TABLES = 100
_MAX_TITLE_LINES = 4
_PAGE_WORD = re.compile(r"(?i)\b(page|seite|página|pagina)\b")


def find_tables(
    grid: Grid, options: FileOptions, required_columns: Collection[str] = ()
) -> list[Table]:
    """Return the tables in `grid`, top to bottom and left to right, including their total rows."""
    header_row = options.get("header_row")
    no_header = bool(options.get("no_header"))
    first_lines = list(islice(grid.iter_lines(header_row or 1), HEAD_ROWS))
    if header_row and (not first_lines or first_lines[0].row_number != header_row):
        return []
    if column_ranges := find_column_ranges(first_lines):
        row_length = 0 if grid.sheet else max(len(line.cells) for line in first_lines)
        return [
            replace(
                table,
                grid=grid,
                column_indexes=[column_range.start + index for index in table.column_indexes],
                row_length=row_length,
                last_chunks=(),
            )
            for column_range in column_ranges
            for table in find_tables(slice_grid(grid, column_range), options, required_columns)
        ]
    null_markers = set(map(normalize_label, options.get("missing") or ()))
    tables: list[Table] = []
    while first_lines:
        if len(tables) == MAX_TABLES:
            raise UsageError(
                f"{grid.name} has more than {MAX_TABLES} tables",
                hint="choose one with --header-row",
                parameter="header_row",
            )
        merged_ranges = [
            merged
            for merged in grid.merged_ranges
            if first_lines[0].row_number <= merged.top <= first_lines[-1].row_number
        ]
        header = find_header(first_lines, required_columns, merged_ranges, header_row, no_header)
        scanner = _TableScanner(grid, header, first_lines, null_markers)
        table = scanner.scan_table()
        if scanner.next_table_row is None:
            return [*tables, table]
        if header_row or no_header:  # These options describe only the first table.
            message = f"Another table begins in row {scanner.next_table_row}, and is left out."
            return [replace(table, evidence=(*table.evidence, message))]
        tables.append(table)
        first_lines = list(islice(grid.iter_lines(scanner.next_table_row), HEAD_ROWS))
    return tables


class _TableScanner:
    """A single pass over the rows below a header, which inspects only the irregular ones.

    A row is irregular if it has the wrong width, follows a blank row, or has a key cell (the cell
    in the first named column) that is blank or repeats the header. After `scan_table`,
    `next_table_row` is the row number at which another table starts, or None.
    """

    def __init__(
        self, grid: Grid, header: Header, first_lines: list[Line], null_markers: set[str]
    ) -> None:
        self.next_table_row: int | None = None
        self._grid = grid
        self._header = header
        self._null_markers = null_markers
        self._blank_rows: set[int] = set()
        self._repeated_header_rows: set[int] = set()
        self._row_errors: dict[int, str] = {}

        self._preamble = [line for line in first_lines if line.row_number < header.top_row]
        body = [line for line in first_lines if line.row_number >= header.first_record_row]
        self._sample = take_first_section(body)
        self._column_types = infer_majority_types(self._sample)
        self._is_double_spaced = is_double_spaced(body[:SAMPLE_ROWS])
        self._names = header.names
        if _has_unnamed_index_column(header.names, body):
            self._names = ["", *header.names]
        self._used_indexes = set(find_non_blank_indexes(self._names))
        self._key_index = min(self._used_indexes or self._column_types, default=0)
        self._header_cells = [list(line.cells) for line in header.lines if len(line.cells) > 1]

    def scan_table(self) -> Table:
        header = self._header
        last_chunks = self._scan_rows()
        last_lines = self._collect_last_lines(last_chunks)
        record_count = len(last_lines) - count_footnotes(last_lines, self._sample, len(self._names))
        start = header.first_record_row
        stop = last_lines[record_count - 1].row_number + 1 if record_count else start
        row_range = range(start, stop)
        used_indexes = self._used_indexes or {0}
        column_indexes = range(min(used_indexes), max(used_indexes) + 1)
        skipped_rows = self._blank_rows | self._repeated_header_rows
        return Table(
            grid=self._grid,
            header=[get_cell(self._names, index) for index in column_indexes],
            column_indexes=column_indexes,
            row_range=row_range,
            header_rows=[line.row_number for line in header.lines],
            name_row=header.name_row,
            row_length=0 if self._grid.sheet else len(self._names),
            skipped_rows=frozenset(number for number in skipped_rows if number in row_range),
            row_errors={
                number: error for number, error in self._row_errors.items() if number in row_range
            },
            units={index - column_indexes.start: unit for index, unit in header.units.items()},
            evidence=tuple(self._iter_evidence(row_range, footnotes=last_lines[record_count:])),
            last_chunks=last_chunks,
        )

    def _iter_evidence(self, row_range: range, footnotes: Sequence[Line]) -> Iterator[str]:
        if message := _describe_excluded_text(self._preamble, "above"):
            yield message
        yield from self._header.evidence
        if message := _describe_excluded_text(footnotes, "below"):
            yield message
        for merged in self._grid.merged_ranges:
            if merged.top in row_range and merged.bottom > merged.top:
                reference = f"{to_column_letters(merged.left)}{merged.top}"
                yield (
                    f"A label that is merged over several rows, as in {reference}, holds for each "
                    "of them; a merged amount counts once."
                )
                break
        if self._repeated_header_rows:
            rows = format_row_numbers(self._repeated_header_rows)
            yield f"The header is repeated in {rows}, and left out there."

    def _scan_rows(self) -> list[Chunk]:
        """Scan to the end of the table, and return its last two chunks that are not blank."""
        start_row = self._header.first_record_row
        chunks = (chunk for chunk in self._iter_chunks() if chunk.row_numbers.stop > start_row)
        last_chunks: list[Chunk] = []
        for chunk, next_chunk in pairwise(chain(chunks, [None])):
            assert chunk
            previous_blank_count = len(self._blank_rows)
            self._scan_chunk(chunk, lookahead=[chunk, next_chunk] if next_chunk else [chunk])
            start = max(start_row - chunk.first_row_number, 0)
            stop = (self.next_table_row or chunk.row_numbers.stop) - chunk.first_row_number
            for index in set(range(len(self._names))) - self._used_indexes:
                cells = chunk.get_column(index)[start:stop]
                if not all(map(is_blank, cells if self._grid.sheet else set(cells))):
                    self._used_indexes.add(index)
            if len(self._blank_rows) - previous_blank_count < stop - start:
                last_chunks = [*last_chunks[-1:], chunk]
            if self.next_table_row:
                break
        return last_chunks

    def _iter_chunks(self) -> Iterator[Chunk]:
        """Yield the grid's chunks, except the middle of a large file with no irregular row."""
        width = len(self._names)
        if len(self._used_indexes) == width > 1 and self._header.first_record_row < CHUNK_ROWS:
            last_chunks = tail_scan.read_last_chunks(
                self._grid, width, self._key_index, self._build_irregular_keys()
            )
            if last_chunks:
                return chain(islice(self._grid.iter_chunks(), 2), last_chunks)
        return self._grid.iter_chunks()

    def _build_irregular_keys(self) -> set[str]:
        """Return the key cells that can indicate a blank row, a code fence or a repeated header."""
        return {"", "```", *(get_cell(cells, self._key_index) for cells in self._header_cells)}

    def _collect_last_lines(self, last_chunks: list[Chunk]) -> list[Line]:
        """Return the table's last non-blank rows, up to `MAX_FOOTNOTE_LINES`."""
        table_rows = range(self._header.first_record_row, self.next_table_row or sys.maxsize)
        descending_rows = (
            row_number
            for chunk in reversed(last_chunks)
            for row_number in reversed(chunk.row_numbers)
            if row_number in table_rows and row_number not in self._blank_rows
        )
        last_rows = set(islice(descending_rows, MAX_FOOTNOTE_LINES))
        if not last_rows:
            return []
        lines = iter_chunk_lines(last_chunks, min(last_rows))
        table_lines = takewhile(lambda line: line.row_number in table_rows, lines)
        return [line for line in table_lines if line.row_number in last_rows]

    def _scan_chunk(self, chunk: Chunk, lookahead: list[Chunk]) -> None:
        """Classify the irregular rows of `chunk`. `lookahead` is `chunk` and the next chunk."""
        width = len(self._names)
        first_row = chunk.first_row_number
        keys = chunk.get_column(self._key_index)
        irregular_keys = self._build_irregular_keys()
        irregular_keys.update(filter(str.isspace, map(str, keys) if self._grid.sheet else keys))
        is_rectangular = chunk.width == width
        if (
            is_rectangular
            and irregular_keys.isdisjoint(keys)
            and first_row - 1 not in self._blank_rows
        ):
            return
        start_row = max(first_row, self._header.first_record_row)
        for row_number in range(start_row, chunk.row_numbers.stop):
            index = row_number - first_row
            follows_blank_row = row_number - 1 in self._blank_rows and not self._is_double_spaced
            if (
                keys[index] not in irregular_keys
                and not follows_blank_row
                and (is_rectangular or len(chunk.rows[index]) == width)
            ):
                continue
            cells = list(chunk.rows[index])
            filled_indexes = find_non_blank_indexes(cells)
            if not filled_indexes or cells == ["```"]:
                self._blank_rows.add(row_number)
            elif cells in self._header_cells:
                self._repeated_header_rows.add(row_number)
            elif row_number in self._repeated_header_rows:
                continue
            elif follows_blank_row and self._detect_next_table(row_number, lookahead):
                self.next_table_row = row_number
                return
            elif filled_indexes[-1] >= width:
                self._row_errors[row_number] = (
                    f"Row {row_number} of {self._grid.name} has more cells than the header "
                    f"({cells[width:]!r:.200}); put quotes around text that holds the delimiter."
                )

    def _detect_next_table(self, row_number: int, lookahead: list[Chunk]) -> bool:
        """Return whether another table or its title starts at `row_number`, after a blank row.

        If a new page of this table starts there, mark its titles as part of the repeated header.
        """
        if not self._sample or row_number <= self._sample[0].row_number:
            return False
        lines = iter_chunk_lines(lookahead, row_number)
        titles: list[Line] = []
        for line in islice(lines, _MAX_TITLE_LINES + 1):
            if list(line.cells) in self._header_cells:
                if not all(map(self._is_page_title, titles)):
                    return True
                self._repeated_header_rows.update(title.row_number for title in titles)
                return False
            if line.filled_count > 1:
                return self._is_new_header(line, lines)
            titles.append(line)
        return False

    def _is_page_title(self, line: Line) -> bool:
        """Return whether `line` repeats this table's title or is a page number."""
        if any(line.cells == title.cells for title in self._preamble):
            return True
        return bool(_PAGE_WORD.search(format_cell(line.filled_cells[0])))

    def _is_new_header(self, line: Line, following_lines: Iterator[Line]) -> bool:
        cell_types = {index: classify_cell(line.cells[index]) for index in line.filled_indexes}
        matches_column_types = all(
            cell_type in ("gap", self._column_types.get(index))
            for index, cell_type in cell_types.items()
        )
        has_same_extent = line.filled_indexes[-1] == max(self._column_types, default=0)
        if matches_column_types and has_same_extent and "number" not in cell_types.values():
            return False
        if any(normalize_label(cell) in self._null_markers for cell in line.filled_cells):
            return False
        lines_below = take_first_section(list(islice(following_lines, SAMPLE_ROWS)))
        if not lines_below or lines_below[0].follows_blank_row:
            return False
        if is_header_of_numeric_columns(line, lines_below):
            return True
        is_rectangular = len(lines_below) > 1 and all(
            other.filled_indexes == line.filled_indexes for other in lines_below
        )
        differs_from_records = not matches_column_types or len(line.cells) != len(self._names)
        return set(cell_types.values()) == {"word"} and is_rectangular and differs_from_records


def _has_unnamed_index_column(names: list[str], body: list[Line]) -> bool:
    """Return whether each line starts with a row number that has no header cell, as R writes."""
    width = len(names) + 1
    if len(body) < 2 or width <= 2:
        return False
    is_numbered = all(
        len(line.cells) == width and line.cells[0] == str(number)
        for number, line in enumerate(body, 1)
    )
    return is_numbered and any(width - 1 in line.filled_indexes for line in body)


def _describe_excluded_text(lines: Sequence[Line], position: str) -> str | None:
    """Return the evidence for `lines` "above" or "below" the table, or None if there are none."""
    text_lines = [line for line in lines if not is_directive(line)]
    if not text_lines:
        return None
    rows = format_row_numbers(line.row_number for line in text_lines)
    preview = format_row_preview(text_lines[0].cells)
    return f"The text {position} the table, in {rows} ({preview}), is left out."
