"""A seeded table of 200 orders, and script bodies that sum its amounts."""

import datetime
import random
from decimal import Decimal

_RANDOM = random.Random(1)
_COUNTRIES = ["USA", "UK", "Korea, South", "Germany"]
SALES = [
    {
        "Order": order_id,
        "Customer": f"Client {order_id:03}x",
        "Country": _COUNTRIES[order_id**2 % 7 % 4] if order_id % 9 else "Germany",
        "Status": _RANDOM.choice(["paid", "paid", "returned"]),
        "Day": datetime.date(2024, 1, 1) + datetime.timedelta(_RANDOM.randrange(500)),
        "Amount": None if order_id in (5, 12) else _RANDOM.randrange(-500, 90_000) / 100,
        "Weight kg": _RANDOM.randrange(1, 40),
    }
    for order_id in range(1, 201)
]
SUM_TEMPLATE = "sum(r['Amount'] or 0 for r in rows if {})"
SUM_ALL = SUM_TEMPLATE.format("True")


def sum_amounts(rows):
    """Return the sum of `Amount` over `rows`, without floating-point error."""
    return float(sum(Decimal(str(row["Amount"] or 0)) for row in rows))
