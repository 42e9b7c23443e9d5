"""The monthly price of a team's seats. Each seat after the twentieth is 20% off."""

from typing import Annotated, Literal

from pydantic import Field

FORMAT = 1
QUESTION = "What do {seats} seats on the {plan} plan cost a month?"
PRICES = {"starter": 8, "team": 14.5, "business": 24}


def solution(
    seats: Annotated[int, Field(ge=1, le=500)],
    plan: Literal["starter", "team", "business"],
) -> float:
    discounted = max(seats - 20, 0)
    return round(PRICES[plan] * (seats - 0.2 * discounted), 2)


CASES = [
    {"inputs": {"seats": 20, "plan": "team"}, "answer": 290},
    {"inputs": {"seats": 21, "plan": "team"}, "answer": 301.6},
    {"inputs": {"seats": 1, "plan": "starter"}, "answer": 8},
]
