"""The forms in which a script can write a literal of its question."""

import datetime
from decimal import Decimal
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.question.literals import LiteralType
from titan_solver.values.types import parse_number_text

DATE_PARTS_TEMPLATE = "map(int, @.split('-'))"
_DATE_FORMATS = (
    "{0:%B} {0.day}, {0.year}",
    "{0.day} {0:%B} {0.year}",
    "{0:%B %d, %Y}",
    "{0:%d %B %Y}",
)


def list_literal_forms(literal_type: LiteralType, value: Any, is_percent: bool) -> dict[str, Any]:
    """Return each constant that can stand for `value`, keyed by the expression that computes it.

    In an expression, `@` is the placeholder for `value`.
    """
    forms = {"@": value}
    match literal_type:
        case "number":
            forms["str(@)"] = to_plain_text(value)
            if is_percent:
                forms["@ / 100"] = Decimal(to_plain_text(value)) / 100
        case "truth":
            forms |= {"str(@)": str(value), "str(@).lower()": to_plain_text(value)}
        case "text" if (number := parse_number_text(value[:100])) is not None:
            forms["int(@)" if value.isdecimal() else "float(@)"] = number
        case "list":
            forms["repr(@)"] = repr(value)
        case "date":
            date = datetime.date.fromisoformat(value)
            forms[DATE_PARTS_TEMPLATE] = date.year, date.month, date.day
            parsed_date = "__import__('datetime').date.fromisoformat(@)"
            for date_format in _DATE_FORMATS:
                forms[f"{date_format!r}.format({parsed_date})"] = date_format.format(date)
    return forms
