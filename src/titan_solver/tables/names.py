"""Convert table and column names to identifiers that are valid in both Python and SQL."""

import keyword
import re
from collections.abc import Iterable

DEFAULT_TABLE_NAME = "rows"  # The name of a question's only table in scripts and stored queries


def to_snake_case(text: str) -> str:
    """Lowercase `text` and join its words with `_`: `Weight (kg)` becomes `weight_kg`."""
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")


def to_table_identifier(text: str) -> str:
    """Return `text` as a snake_case name that is valid as a Python parameter."""
    name = "".join(char for char in to_snake_case(text) if f"_{char}".isidentifier()) or "data"
    if not name.isidentifier():
        return f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


def to_unique_snake_case(texts: Iterable[str]) -> list[str]:
    """Convert `texts` to snake_case, appending its 1-based position to each duplicate."""
    names: dict[str, None] = {}
    for position, text in enumerate(texts, 1):
        name = to_snake_case(text) or f"column_{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def quote_identifier(name: str) -> str:
    """Return `name` as a quoted SQL identifier. Quotes within `name` are not escaped."""
    return f'"{name}"'
