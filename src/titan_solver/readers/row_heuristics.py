"""Compare a line with the lines below it, to decide whether it is a header or a record."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from titan_solver.readers.grid import Line
from titan_solver.tables.cells import (
    CellType,
    classify_cell,
    format_cell,
    get_cell,
    is_blank,
    is_number_or_date,
)

SAMPLE_ROWS = 30
NUMERIC_CELL_TYPES = ("number", "date")
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
_MAX_YEAR_STEP = 25


def infer_majority_types(lines: Sequence[Line]) -> dict[int, CellType]:
    """Return the most common type of each column's non-null cells, by column index."""
    type_counts: dict[int, Counter[CellType]] = {}
    for line in lines[:SAMPLE_ROWS]:
        for index in line.filled_indexes:
            cell_type = classify_cell(line.cells[index])
            if cell_type != "gap":
                type_counts.setdefault(index, Counter())[cell_type] += 1
    return {index: counts.most_common(1)[0][0] for index, counts in type_counts.items()}


def is_header_of_numeric_columns(line: Line, lines_below: Sequence[Line]) -> bool:
    """Return whether `line` has names or years where `lines_below` have numbers or dates."""
    has_match, has_mismatch = _compare_with_numeric_columns(line, lines_below)
    return (has_mismatch and not has_match) or _has_numeric_labels(line, lines_below)


def is_record(line: Line, lines_below: Sequence[Line]) -> bool:
    """Return whether `line` has numbers and dates in the same columns as `lines_below`."""
    if not lines_below:
        return all(map(is_number_or_date, line.filled_cells))
    has_match, has_mismatch = _compare_with_numeric_columns(line, lines_below)
    return has_match and not has_mismatch and not _has_numeric_labels(line, lines_below)


def take_first_section(lines: Sequence[Line]) -> Sequence[Line]:
    """Return up to `SAMPLE_ROWS` lines, ending at a blank row unless they are double-spaced."""
    sample = lines[:SAMPLE_ROWS]
    if not is_double_spaced(sample):
        for index, line in enumerate(sample[1:], 1):
            if line.follows_blank_row:
                return sample[:index]
    return sample


def is_double_spaced(lines: Sequence[Line]) -> bool:
    """Return whether a blank row separates more than 3/4 of the pairs of consecutive `lines`."""
    later_lines = lines[1:]
    return 4 * sum(line.follows_blank_row for line in later_lines) > 3 * len(later_lines)


def is_text_without_key(line: Line, lines_below: Sequence[Line]) -> bool:
    """Return whether `line` has only words, and is blank in the records' key (first) column."""
    key_index = lines_below[0].filled_indexes[0]
    if key_index in line.filled_indexes:
        return False
    if any(is_blank(get_cell(other.cells, key_index)) for other in lines_below):
        return False
    return all(classify_cell(cell) == "word" for cell in line.filled_cells)


def _compare_with_numeric_columns(line: Line, lines_below: Sequence[Line]) -> tuple[bool, bool]:
    """Compare the cells of `line` with the number and date columns of `lines_below`.

    Return whether any cell has its column's type, and whether any non-null cell does not.
    """
    column_types = infer_majority_types(take_first_section(lines_below))
    has_match = has_mismatch = False
    for index in line.filled_indexes:
        if column_types.get(index) in NUMERIC_CELL_TYPES:
            cell_type = classify_cell(line.cells[index])
            if cell_type == column_types[index]:
                has_match = True
            elif cell_type != "gap":
                has_mismatch = True
    return has_match, has_mismatch


def _has_numeric_labels(line: Line, lines_below: Sequence[Line]) -> bool:
    """Return whether the numbers in `line` are years or a counter, unlike most `lines_below`."""
    number_indexes = [
        index for index in line.filled_indexes if classify_cell(line.cells[index]) == "number"
    ]
    if not number_indexes or not lines_below:
        return False

    def classify_series(row: Line, is_strict: bool) -> Literal["years", "counter"] | None:
        texts = [format_cell(get_cell(row.cells, index)).strip() for index in number_indexes]
        if not all(text.isdecimal() and len(text) < 5 for text in texts):
            return None
        steps = {int(right) - int(left) for left, right in pairwise(texts)}
        if all(map(_YEAR.fullmatch, texts)):
            has_large_step = any(abs(step) > _MAX_YEAR_STEP for step in steps)
            return None if is_strict and has_large_step else "years"
        if steps != {1} or (is_strict and texts[0] not in ("0", "1")):
            return None
        return "counter" if len(texts) > 2 or line.filled_indexes[0] > 0 else None

    series_type = classify_series(line, is_strict=True)
    if series_type is None or any(classify_cell(cell) == "date" for cell in line.filled_cells):
        return False
    sample = lines_below[:SAMPLE_ROWS]
    same_type_count = sum(classify_series(row, is_strict=False) == series_type for row in sample)
    return 2 * same_type_count < len(sample)
