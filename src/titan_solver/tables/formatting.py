"""Format cells, lists and counts for the messages that describe how a table was read."""

from collections.abc import Iterable, Sequence

from titan_solver.tables.cells import Row, find_non_blank_indexes, format_cell

MAX_LISTED_ITEMS = 5
_MAX_QUOTED_LENGTH = 40


def quote_cell(cell: object) -> str:
    """Return `cell` in quotes, on one line, and truncated if it is long."""
    text = " ".join(format_cell(cell).split())
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[:_MAX_QUOTED_LENGTH] + "…")


def format_row_preview(row: Row) -> str:
    """Return the first non-blank cells of `row` as one quoted string."""
    indexes = find_non_blank_indexes(row)[:MAX_LISTED_ITEMS]
    return quote_cell(", ".join(format_cell(row[index]).strip() for index in indexes))


def format_list(items: Sequence[object], total_count: int = 0) -> str:
    """Format `items` as `1, 2 and 3`, or as `1, 2, 3, 4, 5 and 7 more` if there are many.

    `total_count` is the length of the full list, if `items` is only its beginning.
    """
    labels = [str(item) for item in items[:MAX_LISTED_ITEMS]]
    omitted_count = max(total_count, len(items)) - len(labels)
    if omitted_count > 0:
        labels.append(f"{omitted_count:,} more")
    head = ", ".join(labels[:-1])
    last = labels[-1]
    return f"{head} and {last}" if head and last else head or last


def format_row_numbers(row_numbers: Iterable[int]) -> str:
    """Format `row_numbers` as `row 4`, `rows 4 to 9` or `rows 4, 8 and 9`."""
    ordered = sorted(row_numbers)
    if len(ordered) == 1:
        return f"row {ordered[0]}"
    if len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1:
        return f"rows {ordered[0]} to {ordered[-1]}"
    return f"rows {format_list(ordered)}"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, which gets a plural `s` unless `count` is 1."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def to_column_letters(index: int) -> str:
    """Return the spreadsheet name of the column at `index`: A for 0, AA for 26."""
    quotient, remainder = divmod(index, 26)
    prefix = to_column_letters(quotient - 1) if quotient else ""
    return prefix + chr(ord("A") + remainder)
