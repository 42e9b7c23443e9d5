"""It names no table, so it is computed for each row, from the columns `net` and `country`."""

from typing import Annotated, Literal

from pydantic import Field

FORMAT = 1
QUESTION = "What is the VAT on ${net} for a customer in {country}?"
RATES = {"France": 20, "Germany": 19, "Ireland": 23}


def solution(
    net: Annotated[float, Field(ge=0)],
    country: Literal["France", "Germany", "Ireland"],
) -> float:
    return round(net * RATES[country] / 100, 2)


CASES = [
    {"inputs": {"net": 100, "country": "Ireland"}, "answer": 23},
    {"inputs": {"net": 43.5, "country": "Germany"}, "answer": 8.27},
]
