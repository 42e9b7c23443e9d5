"""Only invoices that are paid count as revenue."""

FORMAT = 1
QUESTION = "What is the revenue from paid invoices?"
TABLES = {"invoices": {"status": ["open", "paid", "refunded"], "net": float}}


def solution(invoices):
    return sum(row["net"] for row in invoices if row["status"] == "paid")


CASES = [
    {
        "data": [
            {"status": "paid", "net": 100.1},
            {"status": "open", "net": 50},
            {"status": "paid", "net": 0.2},
        ],
        "answer": 100.3,
    },
    {"data": "../january.csv", "answer": 3072.5},
]
