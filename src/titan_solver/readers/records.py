"""Split delimited text into records and cells. An unbalanced quote affects only its own cell."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat

from titan_solver.readers.grid import CHUNK_ROWS, Chunk
from titan_solver.tables.cells import Row, is_number_or_date

MAX_CELL_CHARACTERS = 2**24
_UNIT_SEPARATOR = "\x1f"
_QUOTED_CONTENT = r'(?:[^"]++|"")*+'
_QUOTED_CONTENT_REGEX = re.compile(_QUOTED_CONTENT)


@dataclass(frozen=True)
class Dialect:
    """The syntax of a delimited file.

    With an empty `delimiter`, each line is one cell. `is_padded` says that a space follows each
    delimiter.
    """

    delimiter: str
    is_padded: bool = False

    def split_record(self, record: str) -> list[str]:
        """Return the cells of `record`. A quote that does not enclose a full cell is literal."""
        record = record.rstrip("\r\n")
        if '"' not in record and not self.is_padded:
            return record.split(self.delimiter) if self.delimiter else [record]
        matches = self._cell_regex.findall(self.delimiter + record)
        if not self.delimiter:
            matches = matches[:1]
        return [quoted.replace('""', '"') or unquoted for quoted, unquoted in matches]

    def is_complete_record(self, record: str) -> bool:
        """Return whether every cell that starts with a quote also ends with one."""
        return bool(self._complete_record_regex.fullmatch(record))

    def has_open_quote(self, record: str) -> bool:
        """Return whether `record` ends inside a quoted cell."""
        return bool(self._open_record_regex.fullmatch(record))

    @cached_property
    def _token_patterns(self) -> tuple[str, str, str]:
        """The patterns for a delimiter, its padding, and one character of an unquoted cell."""
        padding = " *+" if self.is_padded else ""
        if not self.delimiter:
            return "(?!)", padding, "(?s:.)"
        delimiter = re.escape(self.delimiter)
        return delimiter, padding, f"[^{delimiter}]"

    @cached_property
    def _cell_regex(self) -> re.Pattern[str]:
        delimiter, padding, unquoted = self._token_patterns
        prefix = delimiter if self.delimiter else ""
        return re.compile(
            rf'{prefix}{padding}(?:"({_QUOTED_CONTENT})" *(?={delimiter}|\Z)|({unquoted}*))'
        )

    @cached_property
    def _closed_cell_pattern(self) -> str:
        _, padding, unquoted = self._token_patterns
        return rf'{padding}(?:"{_QUOTED_CONTENT}" *|(?!"){unquoted}*+)'

    @cached_property
    def _complete_record_regex(self) -> re.Pattern[str]:
        delimiter, _, _ = self._token_patterns
        cell = self._closed_cell_pattern
        return re.compile(rf"(?:{cell}{delimiter})*+{cell}[\r\n]*")

    @cached_property
    def _open_record_regex(self) -> re.Pattern[str]:
        delimiter, padding, _ = self._token_patterns
        cell = self._closed_cell_pattern
        return re.compile(rf'(?:{cell}{delimiter})*+{padding}"{_QUOTED_CONTENT}')


class TextChunk(Chunk):
    """Raw records of a text file, which are split into cells on first access.

    `unbalanced_quote_indexes` are the indexes of the `records` with an unbalanced quote.
    """

    def __init__(
        self,
        first_row_number: int,
        records: list[str],
        dialect: Dialect,
        unbalanced_quote_indexes: Sequence[int] = (),
    ) -> None:
        self.first_row_number = first_row_number
        self.row_count = len(records)
        self.records = records
        self.dialect = dialect
        self.unbalanced_quote_indexes = unbalanced_quote_indexes
        self.text = "".join(records)

    @property
    def rows(self) -> Sequence[Row]:
        return self._strict_rows or self._lenient_rows

    def has_one_record_per_line(self) -> bool:
        """Return whether standard CSV rules parse each element of `records` as exactly one row."""
        return '"' not in self.text or self._masked_text is not None or bool(self._strict_rows)

    @cached_property
    def width(self) -> int | None:
        if self._masked_text is None:
            return super().width
        lines = self.records
        if '"' in self.text:
            lines = self._masked_text.split("\n", self.row_count - 1)
        delimiter_counts = set(map(str.count, lines, repeat(self.dialect.delimiter)))
        return delimiter_counts.pop() + 1 if len(delimiter_counts) == 1 else None

    def get_column(self, index: int) -> Sequence[str]:
        if self.width is None or index >= self.width or self._masked_text is None:
            return super().get_column(index)
        if index == 0 and self.width > 1 and "_flat_cells" not in vars(self):
            # The first column is available without splitting the entire chunk.
            first_cells = [record.partition(self.dialect.delimiter)[0] for record in self.records]
            if '"' not in self.text or '"' not in "".join(first_cells):
                return first_cells
        return self._flat_cells[index : self.row_count * self.width : self.width]

    @cached_property
    def _strict_rows(self) -> Sequence[Row]:
        """The rows according to the `csv` module, or () if it fails or joins records."""
        if self.dialect.delimiter and not self.unbalanced_quote_indexes:
            reader = csv.reader(
                self.records,
                delimiter=self.dialect.delimiter,
                skipinitialspace=self.dialect.is_padded,
                strict=True,
            )
            with suppress(csv.Error):
                rows = list(reader)
                if len(rows) == self.row_count:
                    return rows
        return ()

    @cached_property
    def _lenient_rows(self) -> Sequence[Row]:
        return list(map(self.dialect.split_record, self.records))

    @cached_property
    def _segments(self) -> list[str]:
        """The text split at quotes: even indexes are unquoted, and odd indexes are quoted."""
        return self.text.split('"')

    @cached_property
    def _masked_text(self) -> str | None:
        """The text with each quoted cell replaced by a single quote character.

        It is None if a cell contains a quote or a line break. Otherwise the chunk can be split in
        one call, which is several times faster than splitting each row.
        """
        delimiter = self.dialect.delimiter
        segments = self._segments
        if not delimiter or self.dialect.is_padded:
            return None
        if len(segments) % 2 == 0 or _UNIT_SEPARATOR in self.text:
            return None
        masked_text = '"'.join(segments[::2])
        if "\r" in masked_text:
            masked_text = masked_text.replace("\r\n", "\n").replace("\r", "\n")
        if len(segments) == 1:
            return masked_text
        quoted_text = "".join(segments[1::2])
        if "\n" in quoted_text or "\r" in quoted_text:
            return None
        flat_text = delimiter + masked_text.replace("\n", delimiter) + delimiter
        opening_count = flat_text.count(f'{delimiter}"')
        closing_count = flat_text.count(f'"{delimiter}')
        return masked_text if opening_count == closing_count == len(segments) // 2 else None

    @cached_property
    def _flat_cells(self) -> list[str]:
        """All cells in row-major order. Requires `_masked_text`."""
        masked_text = self._masked_text or ""
        delimiter = self.dialect.delimiter
        if len(self._segments) == 1:
            return masked_text.replace("\n", delimiter).split(delimiter)
        separated = masked_text.replace("\n", _UNIT_SEPARATOR).replace(delimiter, _UNIT_SEPARATOR)
        segments = list(self._segments)
        segments[::2] = separated.split('"')
        return "".join(segments).split(_UNIT_SEPARATOR)


def read_chunks(
    lines: Iterable[str],
    dialect: Dialect,
    simple_chunk_widths: dict[int, int | None],
    first_row_number: int = 1,
) -> Iterator[TextChunk]:
    """Yield the records in `lines`, in chunks of up to `CHUNK_ROWS`.

    `simple_chunk_widths` caches the width of each chunk that has one record per line, by its first
    row number, so that a later pass skips the check.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    line_iterator = iter(lines)
    pending_lines: deque[str] = deque()
    while True:
        chunk_lines = [pending_lines.popleft() for _ in range(min(len(pending_lines), CHUNK_ROWS))]
        chunk_lines += islice(line_iterator, CHUNK_ROWS - len(chunk_lines))
        if not chunk_lines:
            return
        chunk = TextChunk(first_row_number, chunk_lines, dialect)
        if first_row_number in simple_chunk_widths:
            chunk.width = simple_chunk_widths[first_row_number]
        elif chunk.has_one_record_per_line():
            simple_chunk_widths[first_row_number] = chunk.width
        else:
            pending_lines.extendleft(reversed(chunk_lines))
            chunk = _read_multiline_chunk(first_row_number, pending_lines, line_iterator, dialect)
        yield chunk
        first_row_number += chunk.row_count


def _read_multiline_chunk(
    first_row_number: int, pending_lines: deque[str], line_iterator: Iterator[str], dialect: Dialect
) -> TextChunk:
    """Read one chunk line by line, joining the lines of each multi-line quoted cell.

    Lines come from `pending_lines` first, and unconsumed lookahead is pushed back onto it.
    """

    def read_line() -> str:
        return pending_lines.popleft() if pending_lines else next(line_iterator, "")

    records: list[str] = []
    unbalanced_quote_indexes = []
    while len(records) < CHUNK_ROWS and (record := read_line()):
        if '"' in record and not dialect.is_complete_record(record):
            record_lines = [record]
            character_count = 0
            is_open = dialect.has_open_quote(record)
            while is_open and character_count <= MAX_CELL_CHARACTERS and (line := read_line()):
                record_lines.append(line)
                character_count += len(line)
                if not _QUOTED_CONTENT_REGEX.fullmatch(line):
                    is_open = dialect.has_open_quote(f'"{line}')
            joined_record = "".join(record_lines)
            if dialect.is_complete_record(joined_record) and not _are_separate_records(
                record_lines, dialect
            ):
                record = joined_record
            else:
                pending_lines.extendleft(reversed(record_lines[1:]))
                unbalanced_quote_indexes.append(len(records))
        records.append(record)
    return TextChunk(first_row_number, records, dialect, unbalanced_quote_indexes)


def _are_separate_records(lines: list[str], dialect: Dialect) -> bool:
    """Return whether `lines`, which a pair of quotes would join, are each a valid record."""
    rows = [dialect.split_record(line) for line in lines if line.strip()]
    if len(rows[0]) < 2 or len(set(map(len, rows))) > 1:
        return False
    if all('"' in map(str.strip, row) for row in (rows[0], rows[-1])):
        return True  # The quotes are ditto marks.
    if any(cell.startswith(" ") for row in rows for cell in row):
        return False  # Prose that contains commas
    numeric_masks = {tuple(is_number_or_date(cell.strip('"')) for cell in row) for row in rows}
    return len(numeric_masks) == 1 and (any(numeric_masks.pop()) or len(rows) > 2)
