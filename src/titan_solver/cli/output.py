"""Print text that can contain untrusted control characters, such as cells and model output."""

import sys
from collections.abc import Sequence

from titan_solver._support.terminal import escape_control_characters


def print_escaped(text: str) -> None:
    """Print `text` to standard output, with control characters escaped."""
    print(escape_control_characters(text))


def print_diagnostic(text: str) -> None:
    """Print `text` to standard error, with control characters escaped."""
    print(escape_control_characters(text), file=sys.stderr, flush=True)


def align_columns(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Return a line for each of `rows`, with its cells left-aligned in columns."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
