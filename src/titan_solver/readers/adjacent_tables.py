"""Split a grid that has horizontally adjacent tables into one grid for each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from titan_solver.readers.grid import Chunk, Grid, Line
from titan_solver.readers.header import HEAD_ROWS
from titan_solver.readers.row_heuristics import (
    SAMPLE_ROWS,
    infer_majority_types,
    is_header_of_numeric_columns,
)


def find_column_ranges(first_lines: list[Line]) -> list[range]:
    """Return the column range of each adjacent table, or [] if the lines are a single table.

    Adjacent tables are separated by an empty column, and differ in their rows.
    """
    used_indexes = sorted({index for line in first_lines for index in line.filled_indexes})
    boundaries = [right for left, right in pairwise(used_indexes) if right > left + 1]
    if not boundaries:
        return []
    column_ranges = []
    row_extents = set()  # (first row number, last row number, line count) of each table
    for start, stop in pairwise([0, *boundaries, used_indexes[-1] + 1]):
        lines = []
        for line in first_lines:
            filled_indexes = [index for index in line.filled_indexes if start <= index < stop]
            if len(filled_indexes) > 1:
                lines.append(line._replace(filled_indexes=filled_indexes))
        if len(lines) < 2:
            return []
        if len(lines) == 2 and not is_header_of_numeric_columns(lines[0], lines[1:]):
            return []
        # After a mere spacer column, the next group of columns has no row labels.
        if start > 0 and infer_majority_types(lines[1:]).get(start) == "number":
            return []
        column_ranges.append(range(start, stop))
        row_extents.add((lines[0].row_number, lines[-1].row_number, len(lines)))
    is_truncated = len(first_lines) == HEAD_ROWS and all(
        last_row > first_lines[-SAMPLE_ROWS].row_number for _, last_row, _ in row_extents
    )
    has_blank_rows = any(
        last_row - first_row >= line_count + 2 for first_row, last_row, line_count in row_extents
    )
    if len(row_extents) == 1 or is_truncated or has_blank_rows:
        return []
    return column_ranges


def slice_grid(grid: Grid, column_range: range) -> Grid:
    """Return a view of `grid` that has only the columns in `column_range`."""
    start = column_range.start
    stop = column_range.stop

    def iter_chunks() -> Iterator[Chunk]:
        for chunk in grid.iter_chunks():
            yield Chunk(chunk.first_row_number, [row[start:stop] for row in chunk.rows])

    merged_ranges = [
        merged._replace(left=merged.left - start, right=merged.right - start)
        for merged in grid.merged_ranges
        if merged.left in column_range
    ]
    return replace(grid, iter_chunks=iter_chunks, merged_ranges=merged_ranges)
