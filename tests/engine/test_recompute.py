"""Recomputing a result's script on user-input_text inputs."""

import datetime

import pytest

from tests.support.models import ScriptedModel, wrap_code
from tests.support.table_model import FakeTableModel
from titan_solver import Solver, UsageError
from titan_solver._support.loop import run_sync
from titan_solver.engine.input_parsing import format_input, parse_input
from titan_solver.engine.recompute import recompute_result
from titan_solver.question.task import Task

DATE = datetime.date(2024, 3, 5)
ROWS = [
    {"country": "UK", "amount": 5},
    {"country": "UK", "amount": 20},
    {"country": "France", "amount": 30},
]


def recompute(question, script, data=None, **inputs):
    solver = Solver(model=ScriptedModel("Unexpected model call."))
    task = Task(question, data=data and solver.load(data))
    return run_sync(recompute_result(solver.engine, task, script, inputs))


@pytest.mark.parametrize(
    ("old_value", "text", "value"),
    [
        (5, "1,200.50", 1200.5),
        (5, " $20 ", 20),
        (5, "1.200,50 €", 1200.5),
        (5, "2,5", 2.5),
        (5, "-007", -7),
        (5, "3/4", 0.75),
        (5, "1e3", 1000),
        (15, "20%", 20),
        (0.15, "20%", 0.2),
        (True, "no", False),
        (False, "Yes", True),
        ("a", " 1,000 ", " 1,000 "),
        (DATE, "31.1.2025", datetime.date(2025, 1, 31)),
        ("March 5, 2024", "2025-01-31", "January 31, 2025"),
        ("2024-03-05", "7 April 2023", "2023-04-07"),
        ([1, 2], "[1,000, 2,000]", [1000, 2000]),
        ([1, 2], "$1,000.50, $3", [1000.5, 3]),
        ([1, 2], "[1,2,3]", [1, 2, 3]),
        ([1, 2], "7", [7]),
        (["a"], "tea, jam", ["tea", "jam"]),
        (["a"], '["1,000, true", "b"]', ["1,000, true", "b"]),
        ([[1, 2]], "[[1,2], [3,4]]", [[1, 2], [3, 4]]),
        ([DATE], "['2025-01-31']", [datetime.date(2025, 1, 31)]),
        ({"a": 1}, '{"a": 1,500, "b": 2}', {"a": 1500, "b": 2}),
    ],
)
def test_input_is_parsed_as_the_type_of_its_old_value(old_value, text, value):
    assert parse_input("x", text, old_value) == value
    assert parse_input("x", format_input(value), value) == value


@pytest.mark.parametrize(
    ("old_value", "text", "expected_message"),
    [
        *[(5, text, "must be a number") for text in ("abc", "", "no", "nan", "inf", "1/0", "1 2")],
        (1.15, "20%", "without the % sign"),
        (True, "perhaps", "must be yes or no"),
        (DATE, "01/02/2024", "its day or its month first"),
        (DATE, "2024-02-30", "must be a date"),
        ([1, 2], "[1,000,2,000]", "may or may not end an item"),
        ([1, 2], "[1,5, 2,5]", "may or may not end an item"),
        *[([1, 2], text, "list of numbers") for text in ("[1, x]", "['a']", "[1e999]", "[1, 2")],
        ({"a": 1}, "[1]", "names with values"),
    ],
)
def test_invalid_or_ambiguous_input_raises_usage_error(old_value, text, expected_message):
    with pytest.raises(UsageError, match=f"^x .*{expected_message}"):
        parse_input("x", text, old_value)


@pytest.mark.parametrize(
    ("first", "second", "code", "input_text", "answer"),
    [
        ("Sum [6, 7].", "Sum [5, 9].", "x=[6, 7]): return sum(x)", "5, 9, 10", 24),
        ("Tea 31, jam 47?", "Tea 52, jam 64?", "x={'t': 31, 'j': 47}): return sum(x.values())",
         "{'t': 1, 'j': 2}", 3),
        ("15% of 80?", "25% of 60?", "x=15/100, n=80): return x * n", "50%", 30),
        ("3/7 of 84?", "5/9 of 63?", "x=3/7, n=84): return x * n", "2/7", 18),
        ("3/7 of 84?", "5/9 of 63?", "share=3/7, x=84): return share * x", "18", 10),
        ("1.15 by 80?", "2.25 by 60?", "x=Decimal('1.15'), n=80): return x * n", "$1,000", 60000),
        ("Day of March 5, 2024?", "Day of April 7, 2023?", "x=date(2024, 3, 5)): return x.day",
         "May 9, 2020", 9),
    ],
)  # fmt: skip
def test_reused_answer_is_recomputed(first, second, code, input_text, answer):
    solver = Solver(model=ScriptedModel(wrap_code(f"def solution({code}")))
    solver.solve(first)
    reused = solver.solve(second)
    displayed_inputs = {name: format_input(value) for name, value in reused.inputs.items()}
    assert reused.reused
    assert recompute(second, reused.script, **displayed_inputs | {"x": input_text}).answer == answer


@pytest.mark.parametrize("data", [None, ROWS])
def test_rejected_script_fails_for_new_inputs(data):
    table_parameter = "rows, " if data else ""
    script = f"def solution({table_parameter}a=6, b=7):\n    return 42"
    result = recompute("What do 6 rows of 7 make?", script, data, a="5")
    assert (result.status, result.answer) == ("failed", None)


def test_failure_on_new_inputs_suggests_checking_them():
    result = recompute("6 over 3?", "def solution(a=6, b=3):\n    return a / b", b="0")
    assert result.error.endswith("; check the inputs.")


def test_query_is_recomputed_and_rendered_with_its_new_value():
    question = "Total amount above 10?"
    sql = "SELECT sum(amount) FROM data WHERE amount > 10"
    first = Solver(model=FakeTableModel(None, sql)).solve(question, data=ROWS)
    result = recompute(question, first.script, ROWS, amount="25")
    assert (first.answer, result.answer, "> 25" in result.script) == (50, 30, True)


def test_recompute_skips_rows_with_nulls():
    script = "def solution(rows, x=10):\n    return sum(r['amount'] > x for r in rows)"
    rows = [*ROWS, {"country": "UK", "amount": None}]
    assert recompute("How many amounts are above 10?", script, rows, x="25").answer == 1


def test_new_filter_value_gets_evidence_and_a_misspelled_one_is_unsure():
    script = "def solution(rows, c='UK'):\n    return sum(r['country'] == c for r in rows)"
    question = "How many rows have the country UK?"
    result = recompute(question, script, ROWS, c="France")
    assert (result.answer, "1 of 3 rows" in " ".join(result.evidence)) == (1, True)
    result = recompute(question, script, ROWS, c="france")
    assert (result.status, "France" in result.error) == ("unsure", True)
