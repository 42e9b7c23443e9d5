# Saved from the script f115eed2a6b0, written by bilingual.

FORMAT = 1
QUESTION = "What is the total amount in the South?"
TABLES = {
    "rows": {
        "region": ["North", "Northwest", "South"],
        "amount": float,
    },
}


def solution(rows):
    return sum(r['amount'] for r in rows if r['region'] == 'South')


CASES = [
    {
        "data": [
            {"region": "North", "amount": 10.5},
            {"region": "South", "amount": 200},
            {"region": "North", "amount": 30},
            {"region": "South", "amount": 7},
            {"region": "Northwest", "amount": 4},
        ],
        "answer": 207,
    },
]
