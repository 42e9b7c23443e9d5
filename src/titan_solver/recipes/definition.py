"""The parsed contents of a recipe file."""

import datetime
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from titan_solver.question.template import QuestionTemplate
from titan_solver.recipes.inputs import Input

FORMAT = 1
QUERY_FUNCTION_NAME = "query"  # A SQL recipe defines this function instead of `solution`.
CHART_TYPES = ("bar", "line", "pie", "none")
# The name that `TABLES` uses for each column type.
COLUMN_TYPES = {
    "number": "float",
    "text": "str",
    "date": "date",
    "truth": "bool",
    "time": "time",
    "duration": "timedelta",
}


class ColumnSpec(NamedTuple):
    """A column that a recipe uses: its type, and any categories that the recipe declares."""

    data_type: str
    categories: tuple[str, ...] = ()


class Case(NamedTuple):
    """One test case in `CASES`.

    `data` has the rows or paths of its tables, and `today` is the date that the script sees.
    """

    line_number: int
    inputs: dict[str, Any]
    answer: Any
    data: Any = None
    today: datetime.date | None = None


@dataclass(frozen=True, eq=False)
class Definition:
    """A parsed recipe.

    `code` is the source without its metadata, or the SQL text if `is_query`. `display_code` is the
    function or query as shown to users. `templates` has `QUESTION` followed by `WORDINGS`. `type`
    is the answer type, if the function declares one.
    """

    name: str
    path: Path
    source: str
    notes: str
    templates: list[QuestionTemplate]
    question: str
    inputs: dict[str, Input]
    tables: dict[str, dict[str, ColumnSpec]]
    code: str
    is_query: bool
    display_code: str
    type: str | None
    chart: str | None
    cases: list[Case]

    @cached_property
    def summary(self) -> str:
        """The first paragraph of `notes`, on one line."""
        return " ".join(self.notes.partition("\n\n")[0].split())

    @cached_property
    def categories(self) -> list[str]:
        """The non-empty categories of all declared columns."""
        column_specs = (spec for columns in self.tables.values() for spec in columns.values())
        return [category for spec in column_specs for category in spec.categories if category]

    def canonicalize_category(self, text: str) -> str:
        """Return the only category that equals `text` case-insensitively, or else `text`."""
        matches = {category for category in self.categories if category.lower() == text.lower()}
        return matches.pop() if len(matches) == 1 else text

    def format_question(self, field_texts: dict[str, str]) -> str:
        """Return the question with `field_texts` substituted. Other fields remain as `{name}`."""
        template = self.templates[0]
        parts = [template.segments[0]]
        for name, segment in zip(template.placeholders, template.segments[1:], strict=True):
            parts.append(field_texts.get(name, f"{{{name}}}"))
            parts.append(segment)
        return "".join(parts)
