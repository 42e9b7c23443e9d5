"""Extract the reasoning steps that a draft states."""

import re

_COMMENT = re.compile(r"(?m)^[ \t]*#+[ \t]*(\S.*)")
_LIST_ITEM = re.compile(r"(?m)^[ \t]*(?:\d+[.)]|[-*]|Steps:)[ \t]+(\S.*)")


def parse_steps(reply: str, script: str) -> list[str]:
    """Return the comments of `script`, or else the list items that precede the code in `reply`."""
    steps = _COMMENT.findall(script) or _LIST_ITEM.findall(reply.partition("```")[0])
    return [step.strip() for step in steps]


def parse_sql_steps(query: str) -> list[str]:
    """Return the comments that have a line of their own in `query`."""
    return [step.strip() for step in re.findall(r"(?m)^[ \t]*--+[ \t]*(\S.*)", query)]
