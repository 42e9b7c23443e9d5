"""Distinguish the footnotes below a table from its last records."""

import re
from collections.abc import Sequence

from titan_solver.readers.grid import Line
from titan_solver.readers.row_heuristics import infer_majority_types, is_double_spaced
from titan_solver.readers.totals.row_features import is_total_label
from titan_solver.tables.cells import (
    HORIZONTAL_RULE,
    classify_cell,
    format_cell,
    get_cell,
    is_number_or_date,
)

MAX_FOOTNOTE_LINES = 40
_FOOTNOTE_MARKER = re.compile(
    rf"[*†‡©¹²³]|# |{HORIZONTAL_RULE.pattern}$|"
    r"[(\[]?(?:\d\d?|[a-z])[)\]] |[^\W\d][\w ]{0,30}[:：](?!//)"
)


def count_footnotes(last_lines: Sequence[Line], first_lines: Sequence[Line], width: int) -> int:
    """Return how many of the `last_lines` of a table with `width` columns are footnotes.

    `first_lines` are the table's first records, which serve as a sample.
    """
    start = len(last_lines)
    while start > 1 and _is_sparse(last_lines[start - 1], width):
        start -= 1
    for index, line in enumerate(last_lines[start:], start):
        records = [record for record in first_lines if record.row_number < line.row_number]
        if records and _is_first_footnote(line, last_lines[:index], records, width):
            return len(last_lines) - index
    return 0


def _is_sparse(line: Line, width: int) -> bool:
    """Return whether `line` is only a sentence, or only a label and a value."""
    first_text, *other_texts = map(format_cell, line.filled_cells)
    if all(text.startswith(" ") and not is_number_or_date(text) for text in other_texts):
        return True  # A sentence, possibly split at its commas
    return len(other_texts) == 1 and (width > 2 or first_text.endswith(":"))


def _is_first_footnote(
    line: Line, lines_above: Sequence[Line], records: list[Line], width: int
) -> bool:
    """Return whether the sparse `line` differs enough from `records` to start the footnotes."""
    index = line.filled_indexes[0]
    text = format_cell(line.cells[index]).strip()
    column_texts = [
        format_cell(get_cell(other.cells, index)).strip() for other in [*records, *lines_above]
    ]
    column_types = infer_majority_types(records)
    is_separated = line.follows_blank_row and not is_double_spaced([*records, line])
    has_marker = bool(_FOOTNOTE_MARKER.match(text)) and not any(
        map(_FOOTNOTE_MARKER.match, column_texts)
    )
    has_wrong_type = column_types.get(index, "word") != "word" and classify_cell(text) == "word"
    if width == 1:  # In a single column, any text can be a record.
        return (has_marker and is_separated) or (has_wrong_type and (has_marker or is_separated))
    is_sentence = all(format_cell(cell).startswith(" ") for cell in line.filled_cells[1:])
    field_count = 1 if is_sentence else line.filled_count
    if 4 * sum(record.filled_count <= field_count for record in records) > len(records):
        return has_marker and is_separated  # Many records are equally sparse.
    if field_count > 1:
        value_index = line.filled_indexes[1]
        has_number = is_number_or_date(line.cells[value_index])
        if has_number and is_total_label(text) and column_types.get(value_index) == "number":
            return False  # A total row, which `totals` handles
        is_annotation = has_marker or (is_separated and has_wrong_type)
        return is_annotation and (is_separated or not has_number)
    if is_number_or_date(text):
        return False
    word_count = len(text.split())
    is_prose = word_count > 3 and len(text) > 1.5 * max(map(len, column_texts))
    follows_total = any(is_total_label(format_cell(cell)) for cell in lines_above[-1].cells)
    has_other_blank_rows = any(other.follows_blank_row for other in lines_above[1:])
    is_isolated = (
        is_separated and (word_count > 1 or not has_other_blank_rows) and text not in column_texts
    )
    is_unexpected_phrase = word_count > 1 and (has_wrong_type or follows_total)
    return has_marker or is_prose or is_isolated or is_unexpected_phrase
