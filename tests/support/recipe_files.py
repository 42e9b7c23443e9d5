"""Sample recipe sources, and a scripted model for recipe matching."""

import re

from tests.support.models import ScriptedModel

REFUND = '''\
"""The unused months of a yearly plan."""

from typing import Annotated

from pydantic import Field

FORMAT = 1
QUESTION = "What is the refund on a plan that cost ${paid} after {months_used} months?"


def solution(
    paid: Annotated[float, Field(gt=0, le=5000)],
    months_used: Annotated[int, Field(ge=0, le=12)],
):
    return round(paid * (12 - months_used) / 12, 2)


CASES = [
    {"inputs": {"paid": 600, "months_used": 3}, "answer": 450},
    {"inputs": {"paid": 99.9, "months_used": 12}, "answer": 0},
]
'''
SHIPPING = """\
FORMAT = 1
QUESTION = "What does it cost to ship {weight} kg to {zone}?"
RATES = {"Europe": 2, "Asia": 5}

def solution(weight: float, zone: Literal["Europe", "Asia"], express: bool = False):
    return weight * RATES[zone] + 10 * express

CASES = [{"inputs": {"weight": 2, "zone": "Asia"}, "answer": 10}]
"""
_REVENUE_METADATA = """\
FORMAT = 1
QUESTION = "What is the revenue in {region}?"
TABLES = {"rows": {"region": ["North", "South"], "amount": float}}
ROWS = [{"region": "North", "amount": 0.1}, {"region": "North", "amount": 0.2}]
CASES = [{"inputs": {"region": "North"}, "data": ROWS, "answer": 0.3}]
"""
REVENUE = f"""{_REVENUE_METADATA}
def solution(rows, region: str = "North"):
    return sum(row["amount"] for row in rows if row["region"] == region)
"""
REVENUE_QUERY = f"""{_REVENUE_METADATA}
def query(region: str = "North"):
    return "SELECT coalesce(sum(amount), 0) FROM rows WHERE region = $region"
"""
SALES = "region,item,amount\nNorth,lamp,10.5\nSouth,desk,200\nNorth,desk,30\nSouth,lamp,7\n"


def write_recipes(root, **sources):
    """Write each of `sources` to `root/recipes/<name>.py`, and return that directory."""
    recipe_directory = root / "recipes"
    recipe_directory.mkdir(exist_ok=True)
    for name, source in sources.items():
        (recipe_directory / f"{name}.py").write_text(source, encoding="utf-8")
    return recipe_directory


def make_recipe_source(question, parameters, expression, cases="[]"):
    """Return the source of a recipe whose function returns `expression`."""
    code = f"def solution({parameters}):\n    return {expression}\n"
    return f"FORMAT = 1\nQUESTION = {question!r}\n{code}CASES = {cases}\n"


def write_table_file(root, text=SALES, name="sales.csv"):
    (root / name).write_text(text, encoding="utf-8")
    return root / name


def make_matching_model(call, script_model=None):
    """Return a model that replies `call` to both matching prompts.

    `script_model`, if given, answers all other prompts.
    """

    def generate_reply(request):
        is_matching_prompt = re.search(r"[Rr]eply (with )?None", request.prompt)
        if is_matching_prompt or not script_model:
            return call
        return script_model.write(request.prompt)

    return ScriptedModel(generate_reply)
