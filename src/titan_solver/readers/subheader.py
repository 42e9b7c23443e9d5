"""Detect non-record lines below a header: units, a horizontal rule, or a survey's second header."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from titan_solver.readers.grid import Line
from titan_solver.readers.row_heuristics import (
    NUMERIC_CELL_TYPES,
    infer_majority_types,
    is_text_without_key,
    take_first_section,
)
from titan_solver.tables.cells import (
    NULL_MARKERS,
    classify_cell,
    format_cell,
    get_cell,
    is_number_or_date,
    is_sentinel_text,
)
from titan_solver.tables.value_parsers import CURRENCY

_HORIZONTAL_RULE_CELL = re.compile(r"[-=:+ ]{3,}")
_UNIT = re.compile(
    rf"[(\[]?(?:in )?(?:\w*[%°²³µ‰]\w*|[a-zµ]{{1,4}}/[a-zA-Z]{{1,4}}\d?"
    rf"|(?:{CURRENCY.pattern}) ?[kmb]?n?"
    r"|[kmcdnuMG]?(?:m[23]?|g|[lL]|s|Wh?|V|A|J|N|Pa|Hz|B|bar|mol|cal)|[CFKht]|hPa"
    r"|(?i:deg ?[cf]?|min|sec|hrs?|lbs?|oz|ft|in|mi|mph|ppm|rpm|psi|pcs|percent|celsius"
    r"|(?:unit|met(?:er|re)|second|minute|hour|day|year|tonne|gram|euro|dollar|degree"
    r"|thousand|million)s?))[)\]]?"
)


class SubheaderType(Enum):
    """The role of a line between the column names and the first record."""

    UNITS = auto()
    HORIZONTAL_RULE = auto()
    CONTINUATION = auto()


def classify_subheader(line: Line, lines_below: Sequence[Line]) -> SubheaderType | None:
    """Return the type of subheader that `line` is, or None if it is a record."""
    texts = {index: format_cell(line.cells[index]).strip() for index in line.filled_indexes}
    if not lines_below or any(map(is_number_or_date, texts.values())):
        return None
    is_rule = all(map(_HORIZONTAL_RULE_CELL.fullmatch, texts.values()))
    if is_rule and len(texts) in (1, lines_below[0].filled_count):
        return SubheaderType.HORIZONTAL_RULE
    # A record's placeholder values recur in other records; a subheader's cells do not.
    recurring_count = sum(
        any(get_cell(other.cells, index) == line.cells[index] for other in lines_below)
        for index in texts
    )
    if len(line.cells) < 2 or 2 * recurring_count >= len(texts):
        return None
    texts_without_dashes = {index: text for index, text in texts.items() if text != "-"}
    if _is_unit_row(line, texts_without_dashes, lines_below):
        return SubheaderType.UNITS
    has_duplicates = len(set(texts.values())) < len(texts)
    if has_duplicates and is_text_without_key(line, lines_below):
        return SubheaderType.CONTINUATION
    return None


def _is_unit_row(line: Line, texts: dict[int, str], lines_below: Sequence[Line]) -> bool:
    """Return whether `texts`, by column index, are the units of the numeric columns."""
    column_types = infer_majority_types(take_first_section(lines_below))
    labels = [
        text for index, text in texts.items() if column_types.get(index) in NUMERIC_CELL_TYPES
    ]
    if not labels or any(text in NULL_MARKERS or is_sentinel_text(text) for text in labels):
        return False
    units = [text for text in labels if _UNIT.fullmatch(text)]
    key_index = lines_below[0].filled_indexes[0]
    if len(labels) == len(texts) and key_index not in texts:  # No cell identifies a record.
        are_words = all(classify_cell(text) == "word" for text in labels)
        return bool(units) or (len(lines_below) > 1 and are_words)
    # Next to a name, a single letter could also be a grade or a size.
    has_unambiguous_unit = any(len(unit) > 1 or not unit.isalpha() for unit in units)
    return has_unambiguous_unit and 2 * len(units) >= len(labels) and line.filled_count > 1
