"""Read a CSV or TSV file as a grid, and detect its delimiter by scoring each candidate."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from titan_solver.readers.grid import Grid, Line, iter_chunk_lines
from titan_solver.readers.header import HEAD_ROWS, find_header
from titan_solver.readers.records import Dialect, TextChunk, read_chunks
from titan_solver.readers.text_file import REPLACEMENT_CHARACTER, TextFile
from titan_solver.tables.cells import is_number_or_date, normalize_label
from titan_solver.tables.formatting import format_row_numbers

DELIMITERS = ",;\t|"
MAX_CACHED_BYTES = 2**21  # A file of up to this size is read once and stays in memory.
_SEP_DIRECTIVE = re.compile(r'"?sep=(.)"?\s*')
# A character that acts as a delimiter, as opposed to punctuation in a sentence or a number.
_LIKELY_DELIMITER = re.compile(r"\t|[;|](?! )|(?<!\d),(?! )|,(?![ \d])")


@dataclass
class TextGrid(Grid):
    """The grid of a delimited text file.

    `simple_chunk_widths` is the cache that `read_chunks` maintains. It, `unbalanced_quote_rows`
    and `invalid_byte_rows` are filled in as the chunks are read.
    """

    file: TextFile = field(kw_only=True)
    dialect: Dialect = field(kw_only=True)
    simple_chunk_widths: dict[int, int | None] = field(default_factory=dict)
    unbalanced_quote_rows: set[int] = field(default_factory=set)
    invalid_byte_rows: set[int] = field(default_factory=set)

    def collect_evidence(self) -> list[str]:
        evidence = super().collect_evidence()
        if self.unbalanced_quote_rows:
            rows = format_row_numbers(self.unbalanced_quote_rows)
            evidence.append(f"A stray quote in {rows} is read as text.")
        if self.invalid_byte_rows:
            rows = format_row_numbers(self.invalid_byte_rows)
            evidence.append(
                f"A byte in {rows} is not {self.file.encoding}, "
                f"and is read as {REPLACEMENT_CHARACTER}."
            )
        return evidence


class _DialectCandidate(NamedTuple):
    """A possible dialect. The fields are in sort order, and the maximum is the best."""

    score: float
    negated_header_index: int
    column_count: int
    delimiter: str
    is_padded: bool


def read_delimited(
    file: TextFile, required_columns: Collection[str], delimiter: str | None, header_row: int | None
) -> TextGrid:
    """Return the grid of `file`. If `delimiter` is None, detect it."""
    with file.open_lines() as lines:
        first_lines = list(islice(lines, (header_row or 0) + 2 * HEAD_ROWS))
    dialect = _detect_dialect(first_lines, required_columns, delimiter, header_row)
    cached_chunks: list[TextChunk] = []

    def read_file_chunks() -> Iterator[TextChunk]:
        with file.open_lines() as lines:
            for chunk in read_chunks(lines, dialect, grid.simple_chunk_widths):
                for index in chunk.unbalanced_quote_indexes:
                    grid.unbalanced_quote_rows.add(chunk.first_row_number + index)
                if REPLACEMENT_CHARACTER in chunk.text:
                    for row_number, record in zip(chunk.row_numbers, chunk.records, strict=True):
                        if REPLACEMENT_CHARACTER in record:
                            grid.invalid_byte_rows.add(row_number)
                yield chunk

    grid = TextGrid(
        name=str(file.path),
        iter_chunks=lambda: iter(cached_chunks) if cached_chunks else read_file_chunks(),
        path=file.path,
        delimiter=dialect.delimiter,
        evidence=file.evidence,
        file=file,
        dialect=dialect,
    )
    if file.path.stat().st_size <= MAX_CACHED_BYTES:
        cached_chunks.extend(read_file_chunks())
    return grid


def _detect_dialect(
    first_lines: list[str],
    required_columns: Collection[str],
    delimiter: str | None,
    header_row: int | None,
) -> Dialect:
    """Return the dialect that gives `first_lines` the most regular table."""
    if delimiter is None and first_lines:
        directive = _SEP_DIRECTIVE.fullmatch(first_lines[0])
        delimiter = directive[1] if directive else None
    first_text = next((line for line in first_lines if line.strip()), "").strip().strip('"')
    required_labels = list(map(normalize_label, required_columns))
    if delimiter is None and required_labels == [normalize_label(first_text)]:
        return Dialect("")
    text = "".join(first_lines)
    candidates = []
    for character in DELIMITERS if delimiter is None else delimiter:
        if character not in text:
            continue
        chunks = read_chunks(first_lines, Dialect(character), {})
        lines = list(islice(iter_chunk_lines(chunks, header_row or 1), HEAD_ROWS))
        if not lines:
            continue
        header = find_header(lines, required_columns, header_row=header_row)
        has_header = bool(header.lines)
        header_index = next(
            index for index, line in enumerate(lines) if line.row_number >= header.top_row
        )
        if not delimiter and _is_single_column(lines, header_index, has_header):
            continue
        cells = lines[header_index].cells
        candidates.append(
            _DialectCandidate(
                score=_score_regularity(lines[header_index:], has_header),
                negated_header_index=-header_index,
                column_count=len(cells),
                delimiter=character,
                is_padded=len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:]),
            )
        )
    if not candidates:
        return Dialect(delimiter or "")
    best = max(candidates)
    return Dialect(best.delimiter, best.is_padded)


def _is_single_column(lines: list[Line], header_index: int, has_header: bool) -> bool:
    """Return whether `lines` are one column that was split at commas in sentences or decimals."""
    cells = lines[header_index].cells
    lines_below = lines[header_index + 1 :]
    if len(cells) < 2:
        return True
    is_sentence = cells[1].startswith(" ")
    if is_sentence and 3 * sum(len(line.cells) > 1 for line in lines_below) < len(lines_below):
        return True
    if header_index == 0 or len(lines[header_index - 1].cells) > 1:
        return False
    if (
        has_header
        and lines_below
        and any(map(is_number_or_date, lines_below[0].cells))
        and not any(map(is_number_or_date, cells))
    ):
        return False
    splits_number = cells[0][-1:].isdigit() and cells[1][:1].isdigit()
    if lines[header_index].follows_blank_row:
        return splits_number and len(cells) == 2
    return is_sentence or splits_number or not lines_below


def _score_regularity(lines: list[Line], has_header: bool) -> float:
    """Return a score that is high if all rows have one width and no cell contains a delimiter."""
    width = len(lines[0].cells)
    full_count = sum(len(line.cells) == width for line in lines)
    short_count = sum(1 < len(line.cells) < width for line in lines)
    unsplit_count = sum(any(map(_LIKELY_DELIMITER.search, line.cells)) for line in lines)
    score = (full_count + 0.5 * short_count - 0.8 * unsplit_count) / len(lines)
    if has_header and (len(lines) == 1 or len(lines[1].cells) > 1):
        score += 0.5
    return round(score, 1)
