"""Escape untrusted text for terminal output."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def escape_control_characters(text: str) -> str:
    """Return `text` with each control character except tab and newline as a backslash escape."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)
