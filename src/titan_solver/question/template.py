"""Question templates, such as `Vowels in "{name}"?`, whose fields rows or callers fill in."""

import datetime
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import UsageError
from titan_solver.question.literals import PERCENT_SUFFIX, QuestionLiteral, get_literal_type
from titan_solver.question.task import Example, Task
from titan_solver.settings import check_question
from titan_solver.values.formatted_number import FormattedNumber
lazy from titan_solver.tables.table import Tables

_FIELD_OR_ESCAPED_BRACE = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_QUOTE_PAIRS = ('""', "''", "“”", "‘’", "``")


@dataclass(frozen=True)
class QuestionTemplate:
    """Text `segments` around `placeholders`, each of which is a field name. A name may repeat."""

    segments: list[str]
    placeholders: list[str]

    @classmethod
    def parse(cls, template: str) -> QuestionTemplate:
        """Parse `template`, in which `{name}` is a field and a doubled brace is a literal brace."""
        check_question(template)
        segments = [""]
        placeholders = []
        position = 0
        for match in _FIELD_OR_ESCAPED_BRACE.finditer(template):
            segments[-1] += template[position : match.start()]
            if field := match[1]:
                placeholders.append(field)
                segments.append("")
            else:
                segments[-1] += match[0][0]
            position = match.end()
        segments[-1] += template[position:]
        return cls(segments, placeholders)

    @property
    def fields(self) -> list[str]:
        """The distinct field names, in order of first appearance."""
        return list(dict.fromkeys(self.placeholders))

    def with_percent_signs(self, fields: Collection[str]) -> QuestionTemplate:
        """Return a template with a % after each of `fields`, unless it already has one."""
        segments = [self.segments[0]]
        for field, segment in zip(self.placeholders, self.segments[1:], strict=True):
            is_sign_missing = field in fields and not PERCENT_SUFFIX.match(segment)
            segments.append(f"%{segment}" if is_sign_missing else segment)
        return QuestionTemplate(segments, self.placeholders)

    def is_quoted(self, field: str) -> bool:
        """Return whether `field` is always in quotes, which makes its values strings."""
        return all(
            self.segments[index][-1:] + self.segments[index + 1][:1] in _QUOTE_PAIRS
            for index, placeholder in enumerate(self.placeholders)
            if placeholder == field
        )

    def build_task(
        self,
        values: Sequence[Any],
        answer_type: str | None,
        examples: tuple[Example, ...] = (),
        data: Tables | None = None,
    ) -> Task:
        """Return the task for this template with its fields filled in.

        `values` are results of `to_field_value`, in the order of `fields`.
        """
        values_by_field = dict(zip(self.fields, values, strict=True))
        question = self.segments[0]
        field_literals = []
        for field, segment in zip(self.placeholders, self.segments[1:], strict=True):
            value = values_by_field[field]
            literal_type = "date" if isinstance(value, IsoDate) else get_literal_type(value)
            text = repr(value) if literal_type == "list" else to_plain_text(value)
            literal = QuestionLiteral(
                type=literal_type,
                value=value,
                start=len(question),
                end=len(question) + len(text),
                name=field,
                is_percent=bool(PERCENT_SUFFIX.match(segment)),
            )
            field_literals.append(literal)
            question += text + segment
        return Task(
            question,
            type=answer_type,
            field_literals=tuple(field_literals),
            data=data,
            examples=examples,
        )


class IsoDate(str):
    """A date as an ISO 8601 string, the form in which the sandbox receives dates."""


def to_field_value(cell: Any) -> Any:
    """Convert a cell or argument to a number, boolean, string, `IsoDate` or list.

    Return None if `cell` is null, NaN or infinite.
    """
    match cell:
        case datetime.time():
            return to_plain_text(cell)
        case None | str() | int() | FormattedNumber():
            return cell
        case float() | Decimal() if not math.isfinite(cell):
            return None
        case float() | Decimal():
            if cell == int(cell) and abs(int(cell)) < 2**53:
                return int(cell)
            return float(cell) if isinstance(cell, float) else cell  # Drops a float subclass.
        case datetime.datetime() if cell.timetz() != datetime.time.min:
            return cell.isoformat()
        case datetime.date():
            return IsoDate(cell.isoformat()[:10])
        case list() | tuple():
            items = [to_field_value(item) for item in cell]
            return to_plain_text(cell) if None in items else items
    return to_field_value(cell.tolist()) if hasattr(cell, "tolist") else to_plain_text(cell)


def check_fields(template: QuestionTemplate, names: Sequence[str]) -> None:
    """Raise `UsageError` unless `names` are exactly the fields of `template`."""
    for field in template.fields:
        if field not in names:
            raise UsageError(f"The field {{{field}}} has no value", hint="pass it by name")
    for name in names:
        if name not in template.fields:
            raise UsageError(f"The question has no field {{{name}}}", hint="check the name")
