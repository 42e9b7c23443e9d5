FORMAT = 1
QUESTION = "What is the revenue from paid invoices by plan, highest first?"
TABLES = {
    "invoices": {
        "plan": ["business", "starter", "team"],
        "status": ["open", "paid", "refunded"],
        "net": float,
    }
}
CHART = "bar"


def query():
    return """
        SELECT plan, sum(net) AS revenue
        FROM invoices
        WHERE status = 'paid'
        GROUP BY plan
        ORDER BY revenue DESC
    """


CASES = [
    {
        "data": [
            {"plan": "starter", "status": "paid", "net": 16},
            {"plan": "team", "status": "paid", "net": 29},
            {"plan": "team", "status": "refunded", "net": 145},
            {"plan": "starter", "status": "paid", "net": 8},
        ],
        "answer": [{"plan": "team", "revenue": 29}, {"plan": "starter", "revenue": 24}],
    },
]
