"""The day by which an invoice must be paid: 30 days on, or the Monday after."""

from datetime import date, timedelta
from typing import Annotated

from pydantic import Field

FORMAT = 1
QUESTION = "When is an invoice issued on {issued} due?"


def solution(issued: Annotated[date, Field(ge=date(2020, 1, 1))]) -> date:
    due = issued + timedelta(days=30)
    while due.weekday() >= 5:
        due += timedelta(days=1)
    return due


CASES = [
    {"inputs": {"issued": date(2026, 1, 5)}, "answer": date(2026, 2, 4)},
    {"inputs": {"issued": date(2026, 1, 8)}, "answer": date(2026, 2, 9)},
]
