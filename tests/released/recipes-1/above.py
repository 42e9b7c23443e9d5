# Saved from the script deecd25c401e, written by bilingual.

FORMAT = 1
QUESTION = "What is the total of the amounts above 20?"
TABLES = {
    "rows": {
        "amount": float,
    },
}


def query():
    return """
        SELECT
          SUM(amount)
        FROM rows AS sales
        WHERE
          amount > 20
    """


CASES = [
    {
        "data": [{"amount": 10.5}, {"amount": 200}, {"amount": 30}, {"amount": 7}, {"amount": 4}],
        "answer": 230,
    },
]
