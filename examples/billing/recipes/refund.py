"""What a customer gets back on cancelling a yearly plan.

Each unused month is refunded, less a fee of $15. No fee is taken in the first month.
"""

from typing import Annotated

from pydantic import Field

FORMAT = 1
QUESTION = "What is the refund on a yearly plan that cost ${paid} after {months_used} months?"
WORDINGS = ["Refund for ${paid}, cancelled after {months_used} months"]
FEE = 15


def solution(
    paid: Annotated[float, Field(gt=0, le=10_000)],
    months_used: Annotated[int, Field(ge=0, le=12, description="whole months")],
) -> float:
    unused = paid * (12 - months_used) / 12
    fee = FEE if months_used else 0
    return round(max(unused - fee, 0), 2)


CASES = [
    {"inputs": {"paid": 600, "months_used": 3}, "answer": 435},
    {"inputs": {"paid": 600, "months_used": 0}, "answer": 600},
    {"inputs": {"paid": 119.9, "months_used": 7}, "answer": 34.96},
    {"inputs": {"paid": 120, "months_used": 11}, "answer": 0},
]
