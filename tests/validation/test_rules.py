"""Every registered rule has a failing case, a similar passing case and a row in the docs."""

import asyncio
import re
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pytest

from tests.support.review_model import FakeReviewModel, format_script, list_resolutions
from tests.support.table_files import write_file
from titan_solver import Solver, UsageError
from titan_solver.question.task import Example, Task
from titan_solver.result import Attempt
from titan_solver.script import read_script
from titan_solver.sql.reply import read_query
from titan_solver.validation.registry import list_rules
from titan_solver.validation.runner import RuleSelection, run_rules

RULES = {rule.id: rule for rule in list_rules()}


@dataclass(frozen=True)
class Case:
    """A script or query for `question`. A string in `data` is the content of a CSV file."""

    question: str
    code: str
    data: Any = None
    examples: tuple = ()
    earlier_cases: tuple = ()


def build_pair(question, code, data=None, /, *, shared=None, **passing_changes):
    """Return a failing case, and the passing case that differs from it by `passing_changes`."""
    failing = Case(question, code, data, **shared or {})
    return failing, replace(failing, **passing_changes)


def build_rows(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def build_price_pair(anomalous_prices, ordinary_prices):
    anomalous_rows, ordinary_rows = (
        build_rows(price=[*PRICES, *prices]) for prices in (anomalous_prices, ordinary_prices)
    )
    return build_pair(
        "Mean price?", "SELECT avg(price) FROM rows", anomalous_rows, data=ordinary_rows
    )


def build_shop(customer_ids=(1, 2, 3, 4), order_customer_ids=(1, 1, 2, 2, 3, 3, 1, 2)):
    return {
        "customers": build_rows(
            id=customer_ids, city=["Oslo", "Rome", "Oslo", "Lima"], credit=[50, 70, 90, 60]
        ),
        "orders": build_rows(
            id=range(11, 19), customer_id=order_customer_ids, amount=[5, 8, 6, 9, 7, 4, 3, 10]
        ),
    }


PRICES = [40 + index * 0.75 for index in range(40)]
SALES = build_rows(
    region=["North", "South", "North", "West", "South", "North"],
    seller=["Ann", "Bo", "Cy", "Di", "Ed", "Flo"],
    year=[2021, 2021, 2022, 2022, 2023, 2023],
    amount=[10.5, 20.25, 31.0, 44.5, 52.0, 67.5],
)
COSTS = build_rows(item=list("abcde"), cost=[4, None, 6, 11, None])
EVENTS = build_rows(
    at=[datetime(2024, 3, 1, 9), datetime(2024, 3, 2, 14), datetime(2025, 3, 5, 8)], fee=[3, 5, 9]
)
INVOICES = build_rows(id=range(1, 7), amount=[12, 15, 11, 19, 14, 17])
LINES = [
    {"quantity": 2 + index % 5, "price": 3 + index, "total": (2 + index % 5) * (3 + index)}
    for index in range(20)
]
SUM = "def solution(a=12, b=30):\n    return a + b"
TOTAL = "SELECT sum(amount) FROM rows"
NORTH_TOTAL = f"{TOTAL} WHERE region = 'North'"
SHOP_JOIN = "FROM customers c JOIN orders o ON o.customer_id = c.id"
UNMATCHED_COUNT = f"SELECT count(*) {SHOP_JOIN} WHERE o.id IS NULL"
WEIGHT_TOTAL = "sum(float(r['weight'].split()[0]) for r in rows)"

TEXT_CASES = {
    "program.hard-coded": build_pair(
        "What is 12 plus 30?", "def solution(a=12, b=30):\n    return 42", code=SUM
    ),
    "program.fails-example": build_pair(
        "What is 12 plus 30?",
        SUM,
        shared={"examples": (Example((2, 3), 6),)},
        examples=(Example((2, 3), 5),),
    ),
    "program.fails-earlier-case": build_pair(
        "What is 12 plus 30?",
        SUM,
        shared={"earlier_cases": (Example((2, 3), 6),)},
        earlier_cases=(Example((2, 3), 5),),
    ),
    "program.random": build_pair(
        "What is the mean roll of a die with 6 sides?",
        "import random\ndef solution(sides=6):\n"
        "    return sum(random.randint(1, sides) for _ in range(99)) / 99",
        code="import random\ndef solution(sides=6):\n    return (sides + 1) / 2",
    ),
    "input.unrelated": build_pair(
        "What is 12 plus 30?", "def solution(a=77, b=58):\n    return a + b", code=SUM
    ),
    "input.miscopied": build_pair(
        'How many "s" are in "mississippi"?',
        "def solution(letter='s', word='missisippi'):\n    return word.count(letter)",
        code="def solution(letter='s', word='mississippi'):\n    return word.count(letter)",
    ),
    "input.ignored-subject": build_pair(
        'Count the letters, as in "abc", of this sentence: rain falls softly',
        "def solution(text='abc'):\n    return sum(c.isalpha() for c in text)",
        code="def solution(text='rain falls softly'):\n    return sum(c.isalpha() for c in text)",
    ),
    "input.unused-number": build_pair(
        "What is 12 plus 30 plus 7?", SUM, question="What is 12 plus 30?"
    ),
    "input.unused-text": build_pair(
        'Join "red" and "wine".',
        "def solution(first='red'):\n    return first + first",
        code="def solution(first='red', second='wine'):\n    return first + second",
    ),
    "input.invented": build_pair(
        "How many eggs are in 5 boxes?",
        "def solution(boxes=5, size=12):\n    return boxes * size",
        question="How many eggs are in 5 boxes of a dozen?",
    ),
    "input.assumed-number": build_pair(
        "Convert 90 euros to dollars.",
        "def solution(euros=90, rate=1.08):\n    return euros * rate",
        question="Convert 90 euros to dollars at 1.08.",
    ),
}
PROGRAM_CASES = {
    "program.constant": build_pair("Total amount?", "SELECT 225.75", SALES, code=TOTAL),
    "filter.type-mismatch": build_pair(
        "How many sales were in 2022?",
        "sum(r['year'] == '2022' for r in rows)",
        SALES,
        code="sum(r['year'] == 2022 for r in rows)",
    ),
    "order.numbers-as-text": build_pair(
        "Which plan is the longest?",
        "SELECT plan FROM rows ORDER BY term DESC LIMIT 1",
        build_rows(plan=list("abc"), term=["9 weeks or so", "12 weeks at most", "30 weeks flat"]),
        data=build_rows(plan=list("abc"), term=[9, 12, 30]),
    ),
    "filter.unmatched-text": build_pair(
        "Total amount in the north?", f"{TOTAL} WHERE region = 'north'", SALES, code=NORTH_TOTAL
    ),
    "filter.absent-text": build_pair(
        "How many sales were in Peru?",
        "SELECT count(*) FROM rows WHERE region = 'Peru'",
        SALES,
        data=[*SALES, {"region": "Peru", "seller": "Gus", "year": 2023, "amount": 40.0}],
    ),
    "filter.partial-word": build_pair(
        "How many are male?",
        "sum('male' in r['sex'] for r in rows)",
        build_rows(name=list("abcd"), sex=["male", "female", "female", "male"]),
        code="sum(r['sex'] == 'male' for r in rows)",
    ),
    "filter.percent-scale": build_pair(
        "How many discounts are above 12%?",
        "SELECT count(*) FROM rows WHERE discount > 12",
        "item,discount\na,10%\nb,15%\nc,20%\n",
        code="SELECT count(*) FROM rows WHERE discount > 0.12",
    ),
    "filter.midnight": build_pair(
        "Total fee up to and including 2024-03-02?",
        """SELECT sum(fee) FROM rows WHERE "at" <= '2024-03-02'""",
        EVENTS,
        code="""SELECT sum(fee) FROM rows WHERE "at" < '2024-03-03'""",
    ),
    "group.merged-years": build_pair(
        "Total fee by month?",
        'SELECT month("at"), sum(fee) FROM rows GROUP BY 1',
        EVENTS,
        data=EVENTS[:2],
    ),
    "filter.rare-category": build_pair(
        "How many orders were cancelled?",
        "SELECT count(*) FROM rows WHERE status = 'cancelled'",
        build_rows(status=["paid"] * 70 + ["cancelled"] * 29 + ["void"]),
        data=build_rows(status=["paid"] * 50 + ["cancelled"] * 29 + ["open"] * 21),
    ),
    "wording.omitted-category": build_pair(
        "What is the total amount in the North?", TOTAL, SALES, code=NORTH_TOTAL
    ),
    "wording.omitted-number": build_pair(
        "What is the total amount in 2022?", TOTAL, SALES, code=f"{TOTAL} WHERE year = 2022"
    ),
    "wording.unused-number": build_pair(
        "What is the total amount of the 500 club?",
        TOTAL,
        SALES,
        question="What is the total amount, to 3 decimals?",
    ),
    "wording.zero-for-missing": build_pair(
        "How many items have no cost?",
        "SELECT count(*) FROM rows WHERE cost = 0",
        COSTS,
        code="SELECT count(*) FROM rows WHERE cost IS NULL",
    ),
    "wording.unstated-filter": build_pair(
        "What is the total amount?",
        NORTH_TOTAL,
        SALES,
        question="What is the total amount in the North?",
    ),
    "answer.not-a-count": build_pair(
        "How many sales are there?", TOTAL, SALES, code="SELECT count(*) FROM rows"
    ),
    "answer.not-a-label": build_pair(
        "Which seller sold the most?",
        "SELECT max(amount) FROM rows",
        SALES,
        code="SELECT arg_max(seller, amount) FROM rows",
    ),
    "answer.not-an-option": build_pair(
        "Was the largest sale in the North or the South?",
        "SELECT max(amount) FROM rows",
        SALES,
        code="SELECT arg_max(region, amount) FROM rows",
    ),
    "order.row-position": build_pair(
        "What is the amount in the North?",
        "next(r['amount'] for r in rows if r['region'] == 'North')",
        SALES,
        question="What is the first amount in the North?",
    ),
    "order.tie": build_pair(
        "Who has the highest score?",
        "SELECT name FROM rows ORDER BY score DESC LIMIT 1",
        build_rows(name=["Ann", "Bo", "Cy"], score=[9, 9, 4]),
        data=build_rows(name=["Ann", "Bo", "Cy"], score=[9, 4, 4]),
    ),
    "null.counted-as-zero": build_pair(
        "Mean cost?",
        "SELECT sum(cost) / count(*) FROM rows",
        COSTS,
        code="SELECT sum(cost) / count(cost) FROM rows",
    ),
    "join.inner-anti-join": build_pair(
        "How many customers have no order?",
        UNMATCHED_COUNT,
        build_shop(),
        code=UNMATCHED_COUNT.replace("JOIN", "LEFT JOIN"),
    ),
    "join.fan-out": build_pair(
        "Total credit of customers with an order?",
        f"SELECT sum(c.credit) {SHOP_JOIN}",
        build_shop(),
        code="SELECT sum(credit) FROM customers WHERE id IN (SELECT customer_id FROM orders)",
    ),
    "table.ignored-sibling": build_pair(
        "Total amount?",
        "SELECT sum(amount) FROM january",
        {"january": SALES[:3], "february": SALES[3:]},
        question="Total amount in January?",
    ),
    "unit.mixed-rows": build_pair(
        "Total amount?",
        TOTAL,
        build_rows(amount=[10, 20, 35], currency=["EUR", "USD", "EUR"]),
        code="SELECT currency, sum(amount) FROM rows GROUP BY 1",
    ),
    "unit.mixed-cells": build_pair(
        "Total weight?",
        WEIGHT_TOTAL,
        build_rows(weight=["2 kg", "500 g", "3 kg", "750 g"]),
        code="sum(float(r['weight'].split()[0]) / (1 if 'kg' in r['weight'] else 1000) "
        "for r in rows)",
    ),
}
DATA_CASES = {
    "data.unparsed": build_price_pair(["52 each"], [52]),
    "data.sentinel": build_price_pair([-1, -1], [39, 39]),
    "data.outlier": build_price_pair([6100], [81]),
    "data.mixed-scale": build_price_pair(
        [price * 1000 for price in PRICES[:9]], [price * 1.5 for price in PRICES[:9]]
    ),
    "data.wrong-sign": build_price_pair([-55.5], [55.5]),
    "data.spelling": build_pair(
        "Total amount in the North?",
        NORTH_TOTAL,
        [*SALES, {**SALES[0], "region": "NORTH", "seller": "Gus"}],
        data=[*SALES, {**SALES[0], "region": "WEST", "seller": "Gus"}],
    ),
    "data.duplicate-row": build_pair(
        "Total amount?", TOTAL, [*INVOICES, INVOICES[2]], data=[*INVOICES, {"id": 7, "amount": 11}]
    ),
    "data.duplicate-id": build_pair(
        "Total amount?",
        TOTAL,
        build_rows(id=[*range(1, 20), 7], amount=range(30, 50)),
        data=build_rows(id=range(1, 21), amount=range(30, 50)),
    ),
    "data.contradiction": build_pair(
        "Sum of the totals?",
        "SELECT sum(total) FROM rows",
        [*LINES, {"quantity": 4, "price": 25, "total": 70}],
        data=[*LINES, {"quantity": 4, "price": 25, "total": 100}],
    ),
    "join.unmatched-key": build_pair(
        "Total amount by city?",
        f"SELECT city, sum(amount) {SHOP_JOIN} GROUP BY 1",
        build_shop(order_customer_ids=(1, 1, 2, 2, 3, 3, 1, 9)),
        data=build_shop(),
    ),
    "filter.suspect-values": build_pair(
        "Mean price?",
        "SELECT avg(price) FROM rows WHERE price < 1000",
        build_rows(price=[*PRICES, 6100]),
        question="Mean of the prices below 1000?",
    ),
}
CASES = TEXT_CASES | PROGRAM_CASES | DATA_CASES


def find_rule_ids(case, directory, selection):
    """Return the ids of the rules in `selection` that have a finding on `case`."""

    async def check_case(solver, task):
        if case.code.startswith("SELECT"):
            script = read_query(case.code, task.data, [item.value for item in task.literals])
        else:
            script = read_script(format_script(case.code), task.question_values, task.data or ())
        attempt = Attempt(
            inputs=script.inputs, script=script.text, program=script.program, exact=True
        )
        executor = await solver.engine.create_executor(task)
        attempt, _ = await executor.run(attempt)
        assert attempt.error is None
        return {item.rule_id for item in (await run_rules(attempt, executor, selection)).findings}

    with Solver(model=FakeReviewModel([])) as solver:
        data = write_file(directory, case.data) if isinstance(case.data, str) else case.data
        task = Task(
            case.question,
            data=solver.load(data),
            examples=case.examples,
            earlier_cases=case.earlier_cases,
        )
        return asyncio.run(check_case(solver, task))


def test_every_rule_has_a_failing_and_a_passing_case():
    assert sorted(CASES) == sorted(RULES)


def test_every_rule_has_one_row_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"(?m)^\| `([a-z]+\.[a-z-]+)` \|", page)) == sorted(RULES)


@pytest.mark.parametrize("rule_id", CASES)
def test_rule_reports_its_failing_case(rule_id, tmp_path):
    failing_case, _ = CASES[rule_id]
    selection = RuleSelection(RULES[rule_id].models[0], rule_ids=[rule_id])
    assert find_rule_ids(failing_case, tmp_path, selection) == {rule_id}


@pytest.mark.parametrize("rule_id", CASES)
def test_rule_does_not_report_its_passing_case(rule_id, tmp_path):
    _, passing_case = CASES[rule_id]
    selection = RuleSelection(RULES[rule_id].models[0], rule_ids=[rule_id])
    assert not find_rule_ids(passing_case, tmp_path, selection)


@pytest.mark.parametrize("rule_id", [rule_id for rule_id in CASES if rule_id.startswith("wording")])
def test_english_rule_is_off_for_large_models(rule_id, tmp_path):
    assert rule_id not in find_rule_ids(CASES[rule_id][0], tmp_path, RuleSelection("large"))


@pytest.mark.parametrize(
    "question",
    [
        "北部的总金额是多少？",
        "Wie hoch ist der Betrag im Norden?",
        "¿Cuál es el importe del norte?",
    ],
)
def test_translated_filter_has_no_finding_on_a_small_model(question, tmp_path):
    assert not find_rule_ids(Case(question, NORTH_TOTAL, SALES), tmp_path, RuleSelection("small"))


@pytest.fixture
def ask_mean_price(tmp_path):
    """Solve one question about a table with an outlier, with a new solver on the same store."""
    path = write_file(tmp_path, "price\n10\n12\n11\n13\n14\n9000\n")
    model = FakeReviewModel("mean(r['price'] for r in rows)", "SELECT avg(price) FROM rows")
    return lambda **options: model.solve("Mean price?", path, **options)


def test_script_confirmed_with_a_rule_off_is_not_reused_with_it_on(ask_mean_price):
    unchecked = ask_mean_price(disable_rule=["data.outlier"])
    assert (unchecked.answer, unchecked.findings, unchecked.usage.calls) == (1510, [], 2)
    assert ask_mean_price(disable_rule=["data.outlier"]).reused

    checked = ask_mean_price()
    assert (checked.status, checked.reused) == ("unsure", False)
    assert list_resolutions(checked) == [("data.outlier", "open")]


def test_disabling_a_rule_leaves_the_others_on(ask_mean_price):
    assert ask_mean_price(disable_rule=["data.spelling", "order.tie"]).status == "unsure"


def test_disabling_an_unknown_rule_is_a_usage_error(ask_mean_price):
    with pytest.raises(UsageError, match=r"'data\.outliers'.*titan rules"):
        ask_mean_price(disable_rule=["data.outliers"])
