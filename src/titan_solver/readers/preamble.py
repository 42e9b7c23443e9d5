"""Skip the titles, comments and key-value lines that precede a table's header."""

from titan_solver.readers.grid import Line
from titan_solver.readers.row_heuristics import (
    SAMPLE_ROWS,
    is_double_spaced,
    is_header_of_numeric_columns,
    is_record,
    take_first_section,
)
from titan_solver.tables.cells import classify_cell, format_cell, get_cell

MAX_PREAMBLE_LINES = 40
_MAX_KEY_VALUE_PAIRS = 12


def count_preamble_lines(lines: list[Line]) -> int:
    """Return how many of the first `lines` precede the table."""
    index = 0
    while index < len(lines) - 1:
        if _is_title(lines[index], lines[index + 1 :]):
            index += 1
        elif line_count := _count_metadata_lines(lines[index:]):
            index += line_count
        else:
            break
    return index


def is_directive(line: Line) -> bool:
    """Return whether `line` is Excel's `sep=` directive or a Markdown code fence."""
    return format_cell(line.cells[0]).startswith(("sep=", "```"))


def _is_title(line: Line, lines_below: list[Line]) -> bool:
    """Return whether `line` is a title, a comment or a directive."""
    if is_directive(line):
        return True
    next_line = lines_below[0]
    table_width = len(lines_below[-1].cells)
    if format_cell(line.cells[0]).startswith("# ") and len(line.cells) != table_width:
        return True
    if line.filled_count > 1:
        return False
    if wide_lines := [other for other in lines_below if other.filled_count > 1]:
        is_mostly_wide = 2 * len(wide_lines) >= len(lines_below) and (
            len(wide_lines) > 1 or wide_lines[0] is next_line
        )
        if is_mostly_wide or is_header_of_numeric_columns(wide_lines[0], wide_lines[1:]):
            # A single name above the last column is a header: pandas writes a Series that way.
            last_column_index = max(other.filled_indexes[-1] for other in wide_lines)
            is_above_last_column = line.filled_indexes[0] >= last_column_index
            return not is_above_last_column or not is_record(next_line, lines_below[1:])
        if next_line.filled_count > 1 and len(line.cells) == 1:
            starts_with_word = classify_cell(next_line.cells[0]) == "word"
            return starts_with_word and len(next_line.cells) == table_width
    has_several_words = " " in format_cell(line.filled_cells[0]).strip()
    if not (next_line.follows_blank_row or has_several_words):
        return False
    return is_header_of_numeric_columns(next_line, lines_below[1:])


def _count_metadata_lines(lines: list[Line]) -> int:
    """Return how many lines of metadata, such as an account number, precede the header."""
    for index, line in enumerate(lines[1:MAX_PREAMBLE_LINES], 1):
        lines_above = lines[:index]
        lines_below = lines[index + 1 :]
        max_filled_above = max(other.filled_count for other in lines_above)
        last_index_above = max(other.filled_indexes[-1] for other in lines_above)
        is_separated = line.follows_blank_row and (
            index == 1 or not is_double_spaced(lines[:SAMPLE_ROWS])
        )
        is_wider = (
            line.filled_count > max_filled_above and line.filled_indexes[-1] > last_index_above
        )
        if not lines_below or line.filled_count < 2 or not (is_wider or is_separated):
            continue
        is_longer = len(line.cells) > max(len(other.cells) for other in lines_above)
        is_text_header = (
            is_wider
            and all(classify_cell(cell) == "word" for cell in line.filled_cells)
            and len(line.cells) == len(lines_below[0].cells)
            and (is_separated or is_longer or line.filled_count >= 2 * max_filled_above)
        )
        if is_text_header or is_header_of_numeric_columns(line, lines_below):
            is_short_key_value_block = (
                is_wider
                and max_filled_above == 2
                and len(take_first_section(lines_below)) >= 5 * index
            )
            if _is_table(lines_above, is_narrower=is_wider) and not is_short_key_value_block:
                return 0
            return index
    return 0


def _is_table(lines: list[Line], is_narrower: bool) -> bool:
    """Return whether `lines` are a table rather than key-value pairs, whose values mix types.

    `is_narrower` says that they have fewer columns than the table below them.
    """
    header, *records = [line for line in lines if line.filled_count > 1] or lines
    if len(records) < 2 or format_cell(header.filled_cells[0]).strip().endswith(":"):
        return False
    columns = [
        [get_cell(record.cells, index) for record in records] for index in header.filled_indexes
    ]
    type_sets = [set(map(classify_cell, cells)) - {"blank", "gap"} for cells in columns]
    has_uniform_columns = all(len(cell_types) < 2 for cell_types in type_sets)
    may_be_pairs = is_narrower and header.filled_count == 2 and len(records) < _MAX_KEY_VALUE_PAIRS
    if not may_be_pairs:
        return has_uniform_columns or {"number"} in type_sets or {"date"} in type_sets
    # An account number and a balance are both numeric, but they do not form one column.
    integer_lengths = [len(text) for text in map(format_cell, columns[1]) if text.isdigit()]
    has_identifier = 0 < len(integer_lengths) < len(records) and max(integer_lengths) > 4
    return (
        is_header_of_numeric_columns(header, records) and has_uniform_columns and not has_identifier
    )
