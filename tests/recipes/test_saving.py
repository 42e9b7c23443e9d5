"""Saving a confirmed script as a recipe, and exporting it as a standalone file."""

import json
import subprocess
import sys
from datetime import date

import pytest

from tests.support.files import read_json_lines
from tests.support.models import ScriptedModel, wrap_code
from tests.support.recipe_files import SALES, write_table_file
from tests.support.table_model import FakeTableModel
from titan_solver import Solver, UsageError

NORTH_PYTHON = "sum(row['amount'] for row in rows if row['region'] == 'North')"
NORTH_SQL = "SELECT sum(amount) FROM sales WHERE region = 'North'"
FEBRUARY_CSV = "amount,region\n0.1,North\n0.2,North\n5,South\n"


def solve_and_save(root, model, question, name="subject", **context):
    with Solver(model=model, recipes=root / "recipes") as solver:
        result = solver.solve(question, **context)
        assert result.status == "confirmed", result.error
        recipe = solver.save_recipe(result.script_id, name)
    assert recipe.definition.cases and not recipe.check()
    return recipe


def test_saved_recipe_preserves_code_and_comments(tmp_path):
    code = """import math
def solution(price=80, rate=0.15, per_box=6):
    # Take the discount off.
    cost = price * (1 - rate)  # in dollars
    return math.floor(cost / per_box * per_box)"""
    question = "What is $80 less 15% {rounded down} in boxes of 6?"
    recipe = solve_and_save(
        tmp_path, ScriptedModel(wrap_code(code.replace(" * per_box)", ")"))), question
    )
    assert (
        recipe.question == "What is ${price} less {rate}% {{rounded down}} in boxes of {per_box}?"
    )
    assert recipe.definition.display_code == (
        "def solution(price: float, rate: float, per_box: float):\n"
        "    rate = rate / 100\n"
        "    # Take the discount off.\n"
        "    # in dollars\n"
        "    cost = price * (1 - rate)\n"
        "    return math.floor(cost / per_box)"
    )
    assert recipe(price=200, rate=50, per_box=8) == 12


@pytest.mark.parametrize(
    ("question", "code", "inputs", "answer"),
    [
        ("Sum up to 14?", "def solution(n=14):\n    return sum(range(n + 1))", [4], 10),
        ("Twice 14 and 5?", "a = 14\nb = 5\nprint('It is', a * 2 + b)", [1, 1], 3),
        ("Twice 14 and 5?", "a = 14\ndef solution(b=5):\n    return a * 2 + b", [1, 1], 3),
        (
            "Factorial of 14?",
            "def solution(n=14):\n    return n * solution(n - 1) if n else 1",
            [4],
            24,
        ),
        (
            'Reverse "red {fox}".',
            "def solution(text='red {fox}'):\n    return text[::-1]",
            ["ab"],
            "ba",
        ),
        ("Add [4, 7, 9].", "def solution(items=[4, 7, 9]):\n    return sum(items)", [[1.5]], 1.5),
        (
            "Which weekday is 2024-03-05?",
            "def solution(day=date(2024, 3, 5)):\n    return day.strftime('%A')",
            [date(2025, 1, 1)],
            "Wednesday",
        ),
        (
            "Which weekday is March 5, 2024?",
            "def solution(day='March 5, 2024'):\n"
            "    return datetime.strptime(day, '%B %d, %Y').strftime('%A')",
            ["2025-01-01"],
            "Wednesday",
        ),
        (
            "Which weekday is 2024-03-05?",
            "def solution(day=datetime(2024, 3, 5)):\n    return day.strftime('%A')",
            ["2025-01-01"],
            "Wednesday",
        ),
    ],
)
def test_scripts_of_any_structure_are_saved_and_exported(
    titan, tmp_path, question, code, inputs, answer
):
    recipe = solve_and_save(tmp_path, ScriptedModel(wrap_code(code)), question)
    assert recipe(*inputs) == answer
    script_id = titan("scripts", "list").stdout.split()[0]
    (tmp_path / "exported.py").write_text(titan("scripts", "export", script_id).stdout)
    command = [sys.executable, "-S", tmp_path / "exported.py", *map(str, inputs)]
    assert subprocess.check_output(command, text=True) == f"{answer}\n"


def test_computed_column_script_is_saved_and_not_overwritten(titan, model, tmp_path):
    text = "Item count,unit price\n3,2.5\n7,4\n"
    with Solver(model=model) as solver:
        question = "What is {Item count} times {unit price}?"
        solver.solve_file(
            write_table_file(tmp_path, text), tmp_path / "out.jsonl", question=question
        )
    script_id = read_json_lines(tmp_path / "out.jsonl")[0]["script_id"]
    assert titan("recipes", "save", script_id[:6], "cost").stdout.strip().endswith("cost.py")
    assert titan("run", "cost", "--data", "sales.csv").stdout == "7.5\n28\n"
    (tmp_path / "recipes" / "cost.py").write_text("# Edited.")
    second_save = titan("recipes", "save", script_id, "cost")
    assert (second_save.returncode, (tmp_path / "recipes" / "cost.py").read_text()) == (
        2,
        "# Edited.",
    )
    assert titan("recipes", "save", script_id, "../cost").returncode == 2


def test_numeric_string_example_is_saved_as_a_number(tmp_path, model):
    with Solver(model=model, recipes=tmp_path) as solver:
        examples = [({"a": 30, "b": 20}, "600")]
        rows = [{"a": 3, "b": 7}]
        [result] = solver.solve_many(rows, question="What is {a} times {b}?", examples=examples)
        solver.save_recipe(result.script_id, "product")
    assert '"answer": 600}' in (tmp_path / "product.py").read_text()


@pytest.mark.parametrize(
    "languages", [(NORTH_PYTHON, NORTH_SQL), (NORTH_PYTHON, None), (None, NORTH_SQL)]
)
def test_table_recipe_and_export_run_on_another_file(titan, tmp_path, languages):
    rows = "".join(f"South,secret {n},{n}\n" for n in range(200))
    data = write_table_file(tmp_path, SALES + rows)
    recipe = solve_and_save(
        tmp_path, FakeTableModel(*languages), "What is the total amount in North?", data=data
    )
    assert recipe.tables["rows"]["region"].categories == ("North", "South")
    assert "secret" not in recipe.source and len(recipe.definition.cases[0].data) <= 12
    assert recipe(data=write_table_file(tmp_path, FEBRUARY_CSV, "february.csv")) == 0.3

    script_id = json.loads(titan("scripts", "list", "--json").stdout)[0]["id"]
    titan("scripts", "export", script_id, "-o", "exported.py")
    command = [sys.executable, tmp_path / "exported.py"]
    assert subprocess.check_output(command, text=True) == "40.5\n"
    if languages[0]:  # An exported Python script runs without site-packages.
        command[1:1] = ["-S", "-I"]
    assert subprocess.check_output([*command, tmp_path / "february.csv"], text=True) == "0.3\n"
    data.unlink()
    assert titan("recipes", "check").returncode == 0
    assert "--data" in titan("recipes", "save", script_id, "other").stderr


@pytest.mark.parametrize("use_python", [True, False])
def test_join_case_has_rows_with_matching_keys(tmp_path, use_python):
    orders = "customer,amount\n" + "".join(f"c{n * 7 % 90},{n}\n" for n in range(300))
    people = "id,country\n" + "".join(f"c{n},{'UK' if n % 2 else 'FR'}\n" for n in range(90))
    data = {
        "orders": write_table_file(tmp_path, orders, "o.csv"),
        "people": write_table_file(tmp_path, people, "p.csv"),
    }
    python = (
        "uk = {p['id'] for p in people if p['country'] == 'UK'}\n"
        "    return sum(o['amount'] for o in orders if o['customer'] in uk and o['amount'] > 100)"
    )
    sql = "SELECT sum(amount) FROM orders JOIN people ON customer = id"
    sql += " WHERE country = 'UK' AND amount > 100"
    model = FakeTableModel(
        python if use_python else None, None if use_python else sql, parameters="orders, people"
    )
    recipe = solve_and_save(tmp_path, model, "Total amount of UK orders above 100?", data=data)
    assert recipe.definition.cases[0].answer > 0
    assert recipe(data=[data["people"], data["orders"]]) == sum(range(101, 300, 2))


def test_saving_requires_a_recipe_directory_and_a_script_id(tmp_path, model):
    with pytest.raises(UsageError, match="No recipe directory"):
        Solver(model=model).save_recipe("abc", "name")
    with pytest.raises(UsageError, match="Only a confirmed answer"):
        Solver(model=model, recipes=tmp_path).save_recipe(None, "name")
