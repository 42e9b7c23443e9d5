"""Those that somebody should follow up."""

from typing import Annotated

from pydantic import Field

FORMAT = 1
QUESTION = "Which invoices above ${least} are open, largest first?"
TABLES = {
    "invoices": {
        "invoice": str,
        "customer": str,
        "status": ["open", "paid", "refunded"],
        "net": float,
    }
}
CHART = "none"


def query(least: Annotated[float, Field(ge=0)] = 200):
    return """
        SELECT invoice, customer, net
        FROM invoices
        WHERE status = 'open' AND net > $least
        ORDER BY net DESC, invoice
    """


CASES = [
    {
        "data": [
            {"invoice": "A-1", "customer": "Ash", "status": "open", "net": 200},
            {"invoice": "A-2", "customer": "Elm", "status": "open", "net": 200.5},
            {"invoice": "A-3", "customer": "Fir", "status": "paid", "net": 900},
            {"invoice": "A-4", "customer": "Oak", "status": "open", "net": 480},
        ],
        "answer": [
            {"invoice": "A-4", "customer": "Oak", "net": 480},
            {"invoice": "A-2", "customer": "Elm", "net": 200.5},
        ],
    },
]
