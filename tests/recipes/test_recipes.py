"""Parsing, checking and running recipes, without a model."""

import asyncio
import json
import subprocess
import sys
import zipfile
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import titan_solver
from tests.support.files import read_csv_rows
from tests.support.recipe_files import (
    REFUND,
    REVENUE,
    REVENUE_QUERY,
    SALES,
    SHIPPING,
    make_recipe_source,
    write_recipes,
    write_table_file,
)
from titan_solver import NoAnswerError, Recipe, Recipes, UsageError
from titan_solver.recipes.literals import format_literal, read_literal
from titan_solver.script.syntax import parse_expression

BOTH_LANGUAGES = pytest.mark.parametrize("source", [REVENUE, REVENUE_QUERY], ids=["python", "sql"])


@pytest.fixture
def load_recipe(tmp_path, sandbox):
    return lambda source: Recipe(write_recipes(tmp_path, subject=source) / "subject.py")


def test_recipe_is_callable(load_recipe):
    refund = load_recipe(REFUND)
    assert refund(600, 3) == refund(months_used="3", paid="$600.00") == 450
    result = asyncio.run(refund.arun({"paid": 0.3, "months_used": 5}))
    assert (result.answer, result.status, result.script_id) == (0.18, "confirmed", "subject")
    assert (result.usage.calls, result.inputs) == (0, {"paid": 0.3, "months_used": 5})


@pytest.mark.parametrize(
    ("inputs", "expected_message"),
    [
        (
            {"paid": 600, "months_used": 13},
            "13 as months_used; give a whole number that is at least",
        ),
        ({"paid": 600, "months_used": 2.5}, "2.5 as months_used"),
        ({"paid": 0, "months_used": 1}, "as paid; give a number that is above 0"),
        ({"paid": float("nan"), "months_used": 1}, "as paid"),
        ({"paid": True, "months_used": 1}, "true as paid"),
        ({"paid": "12,5", "months_used": 1}, "as paid"),
        ({"paid": 600}, "needs months_used"),
        ({"paid": 600, "months_used": 1, "fee": 2}, "no input fee; it takes paid, months_used"),
    ],
)
def test_invalid_input_error_names_the_input(load_recipe, inputs, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        load_recipe(REFUND).run(inputs)


@pytest.mark.parametrize(
    ("parameter", "expression", "argument", "expected_answer"),
    [
        ("x: date", "x.isoweekday()", "2024-03-01", 5),
        ("x: datetime", "x.hour", datetime(2024, 3, 1, 9), 9),
        ("x: Decimal", "str(x.quantize(x))", Decimal("2.50"), "2.50"),
        ("x: float", "x + 1", 10**20, 10**20 + 1),
        ("x: float", "x * 3", "0.1", 0.3),
        ("x: list[date]", "(x[1] - x[0]).days", '["2024-02-01", "2024-03-01"]', 29),
        ("x: date | None = None", "x is None", None, True),
        ("x: Literal[6, 12]", "x * 2", "12", 24),
        ("x: Literal['Pro']", "x", "pro", "Pro"),
        ("x: bool", "not x", "no", True),
        ("x: str", "x", "'); import os #\n007", "'); import os #\n007"),
        ("x=2", "x * 2", 1.25, 2.5),
    ],
)
def test_input_is_converted_to_its_declared_type(
    load_recipe, parameter, expression, argument, expected_answer
):
    assert (
        load_recipe(make_recipe_source("Of {x}?", parameter, expression))(argument)
        == expected_answer
    )


def test_type_alias_is_resolved_and_default_is_validated(load_recipe):
    preamble = "from pydantic import Field\nMoney = Annotated[float, Field(ge=0)]\nFEE: Money = 2\n"
    recipe = load_recipe(preamble + make_recipe_source("Of {x}?", "x: Money = -1", "x + FEE"))
    assert recipe(1) == 3
    with pytest.raises(UsageError, match="wrong default for x"):
        recipe()


def test_blank_cell_is_none_for_a_nullable_input(load_recipe, tmp_path):
    recipe = load_recipe(
        make_recipe_source("{a} and {b}?", "a: int, b: int | None = None", "a + (b or 0)")
    )
    report = titan_solver.run(recipe, data=write_table_file(tmp_path, "a,b\n1,\n2,2\n"))
    column = report.columns["subject"]
    assert [result.answer for result in column.results] == [1, 4]


def test_date_input_rejects_a_number(load_recipe):
    with pytest.raises(UsageError, match="as x; give a date"):
        load_recipe(make_recipe_source("Of {x}?", "x: date", "x"))(86400)


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("FORMAT = 1", "FORMAT = 2", "line 7: the format 2 is from a newer"),
        ("FORMAT = 1", "", "FORMAT is missing"),
        ("{paid}", "{price}", "line 8: {price} is not a parameter"),
        ("le=5000", "max=5000", "line 12: a Field can't have `max`"),
        ("le=5000", "le='5000'", "`le` is invalid for the type of paid"),
        ("Field(gt=0, le=5000)", "range(5000)", "is not a constraint"),
        ("Annotated[float, Field(gt=0, le=5000)]", "complex", "can't have the type `complex`"),
        ('"answer": 450', '"anwser": 450', "line 19: this entry of CASES is malformed"),
        ('"answer": 450', '"answer": open("x").read()', "is not a literal"),
        ("def solution(", "def solution((", "line 1\\d: .*; fix it"),
        ("\nCASES = [", "CASES = []\nCASES += [", "CASES is changed here"),
    ],
)
def test_invalid_file_error_has_the_line_number(load_recipe, old, new, expected_message):
    with pytest.raises(UsageError, match=f"subject.py.*{expected_message}".replace("{", r"\{")):
        load_recipe(REFUND.replace(old, new))


def test_recipe_code_runs_only_in_the_sandbox(load_recipe, tmp_path):
    canary = tmp_path / "canary"
    recipe = load_recipe(f"open({str(canary)!r}, 'w')\n{SHIPPING}")
    with pytest.raises(NoAnswerError, match="tried to reach a file"):
        recipe(1, "Asia")
    assert not canary.exists()


def test_calls_share_no_state(load_recipe):
    mutates_global = "import math\nSEEN = []\n" + make_recipe_source(
        "{x}?", "x=1", "SEEN.append(x) or len(SEEN)"
    )
    mutates_module = "import math\nmath.e += 1\n" + make_recipe_source("{x}?", "x=1", "int(math.e)")
    assert [
        list(map(load_recipe(source), range(3))) for source in (mutates_global, mutates_module)
    ] == [
        [1, 1, 1],
        [3, 3, 3],
    ]


def test_timeout_does_not_affect_the_next_call(tmp_path, sandbox):
    recipe_directory = write_recipes(
        tmp_path, subject=make_recipe_source("{x}?", "x: int", "sum(range(x))")
    )
    recipe = Recipe(recipe_directory / "subject.py", timeout=0.3)
    results = [recipe.run({"x": x}) for x in (4, 2 * 10**9, 4)]
    assert [result.answer for result in results] == [6, None, 6]
    assert "time limit" in results[1].error


def test_status_is_confirmed_only_if_all_cases_pass(load_recipe):
    edited = load_recipe(REFUND.replace("/ 12, 2)", "/ 12 - 10, 2)")).run(
        {"paid": 120, "months_used": 6}
    )
    assert (edited.answer, edited.status) == (50, "answered")
    assert "fails 2 of its 2 cases" in edited.evidence[0]
    assert load_recipe(make_recipe_source("One?", "", "1")).run().status == "answered"


def test_case_can_set_the_current_date(load_recipe):
    case = '[{"today": date(2020, 1, 1), "answer": 2020}]'
    assert not load_recipe(
        "import datetime\n" + make_recipe_source("Year?", "", "datetime.date.today().year", case)
    ).check()


def test_recipes_mapping_reflects_file_changes(tmp_path):
    recipes = Recipes(write_recipes(tmp_path, refund=REFUND, _helper="not Python at all"))
    assert recipes["refund"](120, 6) == 60
    write_recipes(
        tmp_path, refund=REFUND.replace("(12 - months_used)", "months_used * 2"), b=SHIPPING
    )
    assert (list(recipes), recipes["refund"](120, 6)) == (["b", "refund"], 120)
    assert "../recipes/b" not in recipes
    with pytest.raises(UsageError, match="did you mean refund"):
        recipes.get_recipe("refnd")


def test_check_command_reports_each_failing_file_and_case(titan, tmp_path):
    write_recipes(tmp_path, refund=REFUND, shipping=SHIPPING, revenue=REVENUE)
    assert titan("recipes", "check").returncode == 0
    write_recipes(tmp_path, refund=REFUND.replace("450", "451"), broken="def (")
    process = titan("recipes", "check")
    syntax_error_line, failing_case_line = process.stdout.splitlines()
    assert (process.returncode, "broken.py, line 1" in syntax_error_line) == (1, True)
    assert failing_case_line.endswith(
        "refund.py:19: Case 1, refund(paid=600, months_used=3), gives 450 and not 451."
    )
    assert titan("recipes", "check", "--recipes", "elsewhere").returncode == 2


def test_run_command_requires_no_model_or_store(titan, tmp_path):
    write_recipes(tmp_path, refund=REFUND)
    environment = {"TITAN_HOME": tmp_path / "home", "TITAN_MODEL": "nobody:nothing"}
    process = titan("run", "refund", "--set", "paid=600", "--set", "months_used=3", **environment)
    assert (process.stdout, process.stderr, (tmp_path / "home").exists()) == ("450\n", "", False)
    rejected_process = titan(
        "run", "recipes/refund.py", "--set", "paid=600", "--set", "months_used=30"
    )
    assert (
        rejected_process.returncode,
        rejected_process.stdout,
        "months_used" in rejected_process.stderr,
    ) == (2, "", True)
    assert titan("recipes", "list").stdout.startswith("refund(paid, months_used)  What is")


def test_run_without_tables_imports_no_heavy_library(tmp_path):
    code = "import sys, titan_solver\n"
    code += "titan_solver.run(sys.argv[1], inputs={'paid': 1, 'months_used': 1})"
    command = [
        sys.executable,
        "-c",
        f"{code}\nprint(*sys.modules)",
        write_recipes(tmp_path, a=REFUND),
    ]
    loaded_modules = subprocess.check_output(command, text=True).split()
    assert not {"duckdb", "sqlglot", "sqlite3", "pydantic_ai", "rich", "numpy"} & set(
        loaded_modules
    )


@BOTH_LANGUAGES
def test_table_must_have_the_declared_columns_and_types(load_recipe, tmp_path, source):
    csv_text = "Report\n\nAmount;Extra;Region\n1,5;a;North\n2,25;b;North\n4;c;South\n"
    result = load_recipe(source).run({}, write_table_file(tmp_path, csv_text))
    assert (result.answer, result.status) == (3.75, "confirmed")
    with pytest.raises(UsageError, match=r"uses the column amount, which .* lacks"):
        load_recipe(source).run({}, write_table_file(tmp_path, "region,total\nNorth,1\n"))
    with pytest.raises(UsageError, match="has no rows"):
        load_recipe(source).run({}, write_table_file(tmp_path, "region,amount\n"))
    with pytest.raises(UsageError, match="needs number cells in the column amount"):
        load_recipe(source).run(
            {}, write_table_file(tmp_path, "region,amount\nNorth,a lot\nSouth,some\n")
        )


@BOTH_LANGUAGES
@pytest.mark.parametrize(
    ("text", "region", "answer", "expected_message"),
    [
        (SALES + "West,lamp,1\n", "North", 40.5, "New in the column region: 'West' (1 row)."),
        (SALES + "West,lamp,1\n", "West", 1, "New in the column region"),
        (SALES.replace("North", "South"), "North", 0, "so that category has gone."),
        (SALES.replace("North", "Upland"), "North", None, "has gone, and 'Upland' is new"),
        (SALES + "NORTH.,lamp,1\n", "North", None, "'NORTH.' may be the same"),
        ("region,amount\n,1\n,2\n", "North", None, "The column region is empty"),
        (SALES, "Wset", None, "No row has 'Wset'"),
    ],
)
def test_category_changes_are_reported(
    load_recipe, tmp_path, source, text, region, answer, expected_message
):
    result = load_recipe(source).run({"region": region}, write_table_file(tmp_path, text))
    assert (result.answer, result.status) == (answer, "unsure" if answer is None else "confirmed")
    assert expected_message in " ".join(result.evidence if answer is not None else result.needs)


def test_query_is_parameterized_and_read_only(load_recipe, tmp_path):
    result = load_recipe(REVENUE_QUERY).run({"region": "x' OR '1'='1"}, write_table_file(tmp_path))
    assert (result.answer, result.candidates[0].value) == (None, 0)
    for query in ("DELETE FROM rows", f"SELECT * FROM read_csv('{write_table_file(tmp_path)}')"):
        source = REVENUE_QUERY.partition('    return "')[0] + f"    return {query!r}"
        assert load_recipe(source).run({}, write_table_file(tmp_path)).status == "failed"


def test_recipe_without_tables_computes_a_column(titan, tmp_path):
    write_recipes(tmp_path, refund=REFUND)
    write_table_file(tmp_path, "id,Paid,Months used\n007,600,3\n008,120,14\n009,,1\n", "plans.csv")
    process = titan("run", "refund", "--data", "plans.csv", "-o", "out.csv")
    header, *rows = read_csv_rows(tmp_path / "out.csv")
    assert (process.returncode, header[3:]) == (1, ["refund", "refund_status", "refund_error"])
    assert [row[3:5] for row in rows] == [["450", "confirmed"], ["", "unsure"], ["", "failed"]]
    assert "Row 3: The recipe refund can't take 14 as months_used" in process.stderr
    fixed_input_process = titan("run", "refund", "--data", "plans.csv", "--set", "months_used=6")
    assert fixed_input_process.stdout == "300\n60\n\n"


@pytest.mark.parametrize(
    ("question", "answer"), [("{net} at {rate}%", 1500), ("{net} at {rate}", 15)]
)
def test_percent_cell_is_scaled_by_the_unit_in_the_question(tmp_path, question, answer):
    recipe_directory = write_recipes(
        tmp_path, tax=make_recipe_source(question, "net: float, rate: float", "net * rate")
    )
    report = titan_solver.run(
        recipe_directory, data=write_table_file(tmp_path, "net,rate\n100,15%\n")
    )
    assert report.columns["tax"].results[0].answer == answer


def test_recipe_directory_produces_one_workbook(titan, tmp_path):
    by_item = """\
FORMAT = 1
QUESTION = "What is the revenue by item?"
TABLES = {"rows": {"item": str, "amount": float}}
def query():
    return "SELECT item, sum(amount) AS revenue FROM rows GROUP BY 1 ORDER BY 1"
"""
    tax = make_recipe_source("Tax on {amount}?", "amount: float", "amount / 10")
    write_recipes(tmp_path, revenue=REVENUE, by_item=by_item, tax=tax, refund=REFUND)
    write_table_file(tmp_path, SALES.replace("lamp", "=1+1"))
    for _ in range(2):  # The second run overwrites the first report.
        process = titan("run", "recipes", "--data", "sales.csv", "-o", "report.xlsx")
        assert (process.returncode, "Wrote report.xlsx" in process.stderr) == (1, True)
    workbook = CalamineWorkbook.from_path(tmp_path / "report.xlsx")
    sheets = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    }
    assert {row[0]: row[2:4] for row in sheets["Summary"][1:]} == {
        "by_item": ["2 rows in the sheet by_item", "answered"],
        "refund": ["", "unsure"],
        "revenue": [40.5, "confirmed"],
        "tax": ["A column in the sheet sales", "answered"],
    }
    assert sheets["by_item"] == [["item", "revenue"], ["=1+1", 17.5], ["desk", 230]]
    assert [row[3] for row in sheets["sales"]] == ["tax", 1.05, 20, 3, 0.7]
    with zipfile.ZipFile(tmp_path / "report.xlsx") as file:
        assert "by_item!$B$2:$B$3" in file.read("xl/charts/chart1.xml").decode()
    json_process = titan("run", "revenue", "tax", "--data", "sales.csv", "--json")
    assert json.loads(json_process.stdout)["revenue"]["answer"] == 40.5
    assert titan("run", "recipes", "--data", "sales.csv", "-o", "sales.csv").returncode == 2


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.dates()
    | st.datetimes()
    | st.timedeltas()
    | st.decimals(allow_nan=False, allow_infinity=False)
    | st.fractions(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@settings(max_examples=150)
@given(VALUES)
def test_format_literal_round_trips(value):
    assert read_literal(parse_expression(format_literal(value)), {}) == value


def test_large_column_preserves_row_order_and_imports_no_chart_library(tmp_path):
    recipe_directory = write_recipes(
        tmp_path, twice=make_recipe_source("Twice {n}?", "n: int", "2 * n")
    )
    rows = write_table_file(tmp_path, "n\n" + "".join(f"{n}\n" for n in range(17_000)))
    code = "import sys, titan_solver\n"
    code += "titan_solver.run(sys.argv[1], data=sys.argv[2], out=sys.argv[3])\nprint(*sys.modules)"
    output_path = tmp_path / "out.csv"
    loaded_modules = subprocess.check_output(
        [sys.executable, "-c", code, recipe_directory, rows, output_path], text=True
    )
    assert [row[:2] for row in read_csv_rows(output_path)[1:]] == [
        [str(n), str(2 * n)] for n in range(17_000)
    ]
    assert "matplotlib" not in loaded_modules.split()
