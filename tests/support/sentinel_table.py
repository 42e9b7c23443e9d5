"""A table in which -1 stands for a missing value, and a scripted model for questions about it."""

import json
from statistics import mean

CHARGES = [-1 if number % 12 == 0 else 100 + number * 7 % 53 for number in range(1, 61)]
CHARGES_CSV = "id,region,charges\n" + "".join(
    f"{number},{'south' if number % 2 else 'north'},{charge}\n"
    for number, charge in enumerate(CHARGES, 1)
)
VALID_CHARGES = [charge for charge in CHARGES if charge != -1]
TOTAL_QUESTION = "What is the total of charges?"
MEAN_QUESTION = "What is the mean of charges?"
TOTALS_BY_REGION_QUESTION = "What are the total charges by region?"
VARIANCE_QUESTION = "What is the variance of id?"
RAW_TOTAL = sum(CHARGES)
VALID_TOTAL = sum(VALID_CHARGES)
VALID_MEAN = mean(VALID_CHARGES)
VALID_DESCRIPTION = "Without the 5 rows where charges is -1"
RAW_DESCRIPTION = "With the data as it is"

# Each question has a Python expression and a query. Only the two for the variance disagree.
_PROGRAMS = {
    TOTAL_QUESTION: ("sum(r['charges'] for r in rows)", "SELECT sum(charges) FROM charges"),
    MEAN_QUESTION: (
        "statistics.mean(r['charges'] for r in rows if r['charges'] is not None)",
        "SELECT avg(charges) FROM charges",
    ),
    TOTALS_BY_REGION_QUESTION: (
        "[{'region': name, 'total': sum(r['charges'] for r in rows if r['region'] == name)}"
        " for name in sorted({r['region'] for r in rows})]",
        "SELECT region, sum(charges) AS total FROM charges GROUP BY region ORDER BY region",
    ),
    VARIANCE_QUESTION: (
        "statistics.variance(r['id'] for r in rows)",
        "SELECT var_pop(id) FROM charges",
    ),
}


def reply_to_charges_question(request):
    """Return a draft for the table `charges`, or a review that defers to the user."""
    prompt = request.prompt
    if "verdict" in prompt:
        return json.dumps({"verdict": "ask", "program": 1, "reason": "Which one do you mean?"})
    expression, query = next(_PROGRAMS[question] for question in _PROGRAMS if question in prompt)
    if "SQL" in prompt:
        return f"```sql\n{query}\n```"
    return f"```python\nimport statistics\n\ndef solution(rows):\n    return {expression}\n```"
