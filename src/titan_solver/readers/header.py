"""Detect the header among a table's first rows by comparing it with the records below it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from titan_solver.readers.grid import Line, MergedRange
from titan_solver.readers.preamble import MAX_PREAMBLE_LINES, count_preamble_lines
from titan_solver.readers.row_heuristics import (
    NUMERIC_CELL_TYPES,
    SAMPLE_ROWS,
    infer_majority_types,
    is_double_spaced,
    is_header_of_numeric_columns,
    is_record,
    is_text_without_key,
    take_first_section,
)
from titan_solver.readers.subheader import SubheaderType, classify_subheader
from titan_solver.tables.cells import (
    classify_cell,
    format_cell,
    is_blank,
    is_number_or_date,
    normalize_label,
)
from titan_solver.tables.formatting import format_row_numbers, format_row_preview

HEAD_ROWS = 200
_MAX_HEADER_ROWS = 6
_MAX_SUBHEADERS = 2
_SUBHEADER_DESCRIPTIONS = {
    SubheaderType.UNITS: "holds units",
    SubheaderType.HORIZONTAL_RULE: "is a rule",
    SubheaderType.CONTINUATION: "belongs to the header",
}


@dataclass
class Header:
    """A table's column names.

    `lines` are the header and subheader lines, and are empty for a table without a header.
    `name_row` is the row in which to write a new column's name. `units` is keyed by column index.
    """

    names: list[str]
    lines: list[Line]
    first_record_row: int
    name_row: int = 0
    units: dict[int, str] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)

    @property
    def top_row(self) -> int:
        return self.lines[0].row_number if self.lines else self.first_record_row


def find_header(
    lines: list[Line],
    required_columns: Collection[str] = (),
    merged_ranges: Sequence[MergedRange] = (),
    header_row: int | None = None,
    no_header: bool = False,
) -> Header:
    """Return the header in `lines`, preferring one that has all `required_columns`.

    `lines` are a table's first lines including its preamble, or start at `header_row` if it is set.
    """
    if header_row and not no_header:  # With an explicit header row, all rows below it are records.
        return Header(
            names=_join_column_names(lines[:1], merged_ranges),
            lines=lines[:1],
            first_record_row=header_row + 1,
            name_row=header_row,
        )
    start = 0 if header_row else count_preamble_lines(lines)
    if no_header or is_record(lines[start], lines[start + 1 :]):
        header = _build_empty_header(lines[start:], is_explicit=no_header)
    else:
        while start and _is_group_header(lines[start - 1], lines[start], merged_ranges):
            start -= 1
        header = _parse_header(lines[start:], merged_ranges)
    if no_header or has_names(header.names, required_columns):
        return header
    for index, line in enumerate(lines[:MAX_PREAMBLE_LINES]):
        if has_names(line.cells, required_columns) and _is_plausible_header(
            lines, index, len(required_columns)
        ):
            return _parse_header(lines[index:], merged_ranges)
    return header


def has_names(names: Sequence[object], required_names: Collection[str]) -> bool:
    """Return whether `names` include all `required_names`, ignoring case and whitespace."""
    return set(map(normalize_label, required_names)) <= set(map(normalize_label, names))


def _is_plausible_header(lines: list[Line], index: int, required_count: int) -> bool:
    """Return whether `lines[index]`, which has the required names, is a header.

    It could also be a record with a value such as "name".
    """
    line = lines[index]
    if any(map(is_number_or_date, line.filled_cells)):
        return False
    if required_count > 1 or (line.follows_blank_row and not is_double_spaced(lines)):
        return True
    has_only_titles_above = all(
        other.filled_count == 1 and " " in format_cell(other.filled_cells[0])
        for other in lines[:index]
    )
    return index < 4 and has_only_titles_above


def _build_empty_header(lines: list[Line], is_explicit: bool) -> Header:
    """Return a header of blank names. `is_explicit` says that the user set `no_header`."""
    width = Counter(len(line.cells) for line in lines[:SAMPLE_ROWS]).most_common(1)[0][0]
    row_number = lines[0].row_number
    header = Header(names=[""] * width, lines=[], first_record_row=row_number)
    if not is_explicit:
        header.evidence.append(
            f"Row {row_number} looks like a record, so the columns are called column_1 and so on; "
            f"--header-row {row_number} makes it the header."
        )
    return header


def _is_group_header(upper: Line, lower: Line, merged_ranges: Sequence[MergedRange]) -> bool:
    """Return whether `upper` labels groups of the columns that `lower` names."""
    upper_indexes = upper.filled_indexes
    lower_indexes = lower.filled_indexes
    if lower.follows_blank_row or upper_indexes == [0] or len(upper.cells) < len(lower.cells) - 2:
        return False
    if _is_merged_vertically(upper, lower, merged_ranges):
        return True
    if len(upper_indexes) == 1 and upper_indexes[0] <= lower_indexes[0]:
        return False
    span_starts = [
        index
        for index in upper_indexes
        if index > 0 and index + 1 in lower_indexes and index + 1 not in upper_indexes
    ]
    labels = map(normalize_label, upper.filled_cells)
    if not span_starts and not any(left == right for left, right in pairwise(labels)):
        return False
    names = list(map(normalize_label, lower.filled_cells))
    has_duplicate_names = len(set(names)) < len(names)
    labels_unnamed_column = any(index not in lower_indexes for index in upper_indexes)
    has_merged_label = any(
        merged.top == upper.row_number and merged.left in span_starts for merged in merged_ranges
    )
    is_offset = upper_indexes[0] > lower_indexes[0] and len(span_starts) > 1
    return has_duplicate_names or labels_unnamed_column or has_merged_label or is_offset


def _is_merged_vertically(upper: Line, lower: Line, merged_ranges: Sequence[MergedRange]) -> bool:
    return any(
        merged.top <= upper.row_number and lower.row_number <= merged.bottom
        for merged in merged_ranges
    )


def _parse_header(lines: list[Line], merged_ranges: Sequence[MergedRange]) -> Header:
    """Return the header that starts at `lines[0]`, with its continuation lines and subheaders."""
    max_line_count = min(len(lines), _MAX_HEADER_ROWS)
    line_count = 1
    while line_count < max_line_count and _is_continuation(lines, line_count, merged_ranges):
        line_count += 1
    name_lines = lines[:line_count]
    name_row = name_lines[-1].row_number
    header = Header(
        names=_join_column_names(name_lines, merged_ranges),
        lines=name_lines,
        first_record_row=name_row + 1,
        name_row=name_row,
    )
    if line_count > 1:
        rows = format_row_numbers(line.row_number for line in name_lines)
        header.evidence.append(f"The header is {rows}.")
    elif any(map(is_number_or_date, lines[0].filled_cells)):
        header.evidence.append(
            f"The figures in row {name_row} are read as names of columns; "
            "--no-header makes it a record."
        )
    for index, line in enumerate(lines[line_count : line_count + _MAX_SUBHEADERS], line_count):
        subheader_type = classify_subheader(line, lines[index + 1 :])
        if subheader_type is None:
            break
        header.evidence.append(
            f"Row {line.row_number} ({format_row_preview(line.cells)}) "
            f"{_SUBHEADER_DESCRIPTIONS[subheader_type]}, and is left out."
        )
        header.lines.append(line)
        header.first_record_row = line.row_number + 1
        if subheader_type is SubheaderType.UNITS and not header.units:
            header.units = {
                column_index: format_cell(line.cells[column_index]).strip()
                for column_index in line.filled_indexes
            }
    return header


def _is_continuation(
    lines: list[Line], line_index: int, merged_ranges: Sequence[MergedRange]
) -> bool:
    """Return whether `lines[line_index]` continues the column names in the lines above it."""
    previous_line = lines[line_index - 1]
    line = lines[line_index]
    lines_below = lines[line_index + 1 :]
    if _is_merged_vertically(previous_line, line, merged_ranges):
        return True
    if not lines_below or line.follows_blank_row:
        return False
    if _is_group_header(previous_line, line, merged_ranges):
        return is_header_of_numeric_columns(line, lines_below) or is_text_without_key(
            line, lines_below
        )
    named_indexes = {index for other in lines[:line_index] for index in other.filled_indexes}
    if line_index > 1 and named_indexes.isdisjoint(line.filled_indexes):
        # pandas writes the name of the index in a separate row.
        return all(other.filled_count > line.filled_count for other in lines_below)
    column_types = infer_majority_types(take_first_section(lines_below))
    words_above_numbers = {
        line.cells[index]
        for index in line.filled_indexes
        if column_types.get(index) in NUMERIC_CELL_TYPES
        and classify_cell(line.cells[index]) == "word"
    }
    return (
        classify_subheader(line, lines_below) is not SubheaderType.UNITS
        and len(words_above_numbers) > 2
        and is_header_of_numeric_columns(line, lines_below)
    )


def _join_column_names(lines: list[Line], merged_ranges: Sequence[MergedRange]) -> list[str]:
    """Return one name per column. A group label also applies to the blank cells to its right."""
    if len(lines) == 1:
        return [format_cell(cell) if is_blank(cell) else str(cell) for cell in lines[0].cells]
    width = max(len(line.cells) for line in lines)
    labels_by_column: list[list[str]] = [[] for _ in range(width)]
    parent_starts: set[int] = set()  # A label ends where a label in a higher row starts.
    for line_index, line in enumerate(lines):
        merge_ends = {
            merged.left: merged.right
            for merged in merged_ranges
            if merged.top <= line.row_number <= merged.bottom
        }
        named_below = {index for other in lines[line_index + 1 :] for index in other.filled_indexes}
        label = ""
        label_end = 0
        for index, column_labels in enumerate(labels_by_column):
            if index in line.filled_indexes:
                label = " ".join(format_cell(line.cells[index]).split())
                if merge_ends:
                    label_end = merge_ends.get(index, index)
                else:
                    label_end = width if index in named_below else index
            elif (
                index > label_end
                or index in parent_starts
                or not (merge_ends or index in named_below)
            ):
                label = ""
            if label and (not column_labels or column_labels[-1] != label):
                column_labels.append(label)
        parent_starts.update(line.filled_indexes)
    return [" ".join(column_labels) for column_labels in labels_by_column]
