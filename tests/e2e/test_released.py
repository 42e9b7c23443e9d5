"""Files that a released version wrote load without loss in every later version."""

import csv
import json
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.models import ScriptedModel
from tests.support.table_model import FakeTableModel
from titan_solver import Solver, replay
from titan_solver._support.jsonio import dumps, loads
from titan_solver.evaluation import write_report
from titan_solver.methods.trace import Trace

STOCK = [{"item": "tea", "price": 1.5}, {"item": "jam", "price": 2.25}]


@pytest.fixture(autouse=True)
def released_directory(tmp_path, monkeypatch):
    directory = shutil.copytree(Path(__file__).parents[1] / "released", tmp_path / "released")
    monkeypatch.setenv("TITAN_HOME", str(directory / "store-1"))
    return directory


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ('How many "s" are in "mississippi"?', 4),
        ("What is 2.5 times 6?", 15),
        ("Add up [1, 2, 3, 4].", 10),
        ("Pay for 50 hours at 20?", 1100),
        ("Share 20 by 5.", 4),
        ("Take 25% off 60.", 45),
        ("what is it?  What is 12 minus 5? ", 7),
    ],
)
def test_store_1_answers_with_no_call(solver, model, question, answer):
    result = solver.solve(question)
    assert (result.answer, result.reused, model.calls) == (answer, True, 0)


def test_store_1_keeps_compiled_and_table_questions(solver, model):
    assert solver.compile("What is {a} over {b}?", a=9, b=4)(a=7, b=2) == 3.5
    assert solver.solve("Total price?", data=STOCK).answer == 3.75
    count_above = solver.compile("How many prices are above {limit}?", limit=2, data=STOCK)
    assert (count_above(limit=1, data=STOCK * 2), model.calls) == (4, 0)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is 250 USD in EUR?", None),
        ("9 inches in cm?", 22.86),
        ("Pay for 50 hours, with 30 for each past 40?", 1100),
        ("Pay for 35 hours, with 30 for each past 40?", None),
    ],
)
def test_store_1_answers_only_validated_cases(released_directory, monkeypatch, question, answer):
    monkeypatch.setenv("TITAN_HOME", str(released_directory / "store-1-guesses"))
    assert Solver(model=ScriptedModel("No idea.")).solve(question).answer == answer


def test_store_1_lists_every_script(titan):
    assert len(titan("scripts", "list").stdout.splitlines()) == 10


@pytest.mark.parametrize(
    ("name", "answer"),
    [("trace-1.json", Decimal("12345678901234567.89")), ("trace-1-reused.json", 15)],
)
def test_trace_1_replays(released_directory, name, answer):
    events = []
    result = replay(released_directory / name, events.append)
    assert (result.answer, result.status) == (answer, "confirmed")
    assert [event.text for event in events if event.kind == "note"] == []


@pytest.mark.parametrize(("directory", "unfinished_count"), [("batch-1", 3), ("batch-2", 2)])
@pytest.mark.parametrize("method", ["auto", "pal"])
def test_batch_resumes_without_asking_its_finished_rows(
    released_directory, model, method, directory, unfinished_count
):
    output_path = released_directory / directory / f"{method}.csv"
    Solver(model=model, method=method, reuse=False).solve_file(
        output_path.with_name("questions.txt"), output_path
    )
    answers = [row["answer"] for row in csv.DictReader(output_path.read_text().splitlines())]
    quotient = "12345678901234567.89" if method == "auto" else "1.2345678901234568e+16"
    assert answers == ["30", quotient, "pots", "3.25", "42"]
    assert model.calls == unfinished_count * (2 if method == "auto" else 1)
    assert not any("22 plus" in prompt or "over 100" in prompt for prompt in model.prompts)


@pytest.mark.parametrize("directory", ["evaluation-1", "evaluation-2"])
def test_evaluation_reports_its_original_summary(released_directory, directory):
    original_summary = json.loads((released_directory / directory / "summary.json").read_text())
    summary = write_report(released_directory / directory).summary
    for original_row, row in zip(original_summary, summary, strict=True):
        assert row.items() >= original_row.items()


@pytest.fixture
def use_store_2(released_directory, monkeypatch):
    monkeypatch.setenv("TITAN_HOME", str(released_directory / "store-2"))


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ('How many "s" are in "assassins"?', 5),
        ("What is 13 over 4?", 3.25),
        ("Add up [4, 5, 6, 7].", 22),
        ("What does a $200 coat cost at 10% off?", 180),
        ("Pay for 50 hours at 20?", 1100),
        ("Add 5 and 6 in room 17.", 11),
    ],
)
def test_store_2_answers_with_no_call(use_store_2, solver, model, question, answer):
    result = solver.solve(question)
    assert (result.answer, result.reused, model.calls) == (answer, True, 0)


def test_store_2_keeps_typed_and_compiled_questions(use_store_2, solver, model):
    assert solver.solve("How many pallets of 40 do 1010 boxes need?", type=int).answer == 26
    assert solver.compile("What is {a} minus {b}?", a=9, b=4)(a=8, b=2) == 6
    assert model.calls == 0


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is the total amount in the South?", 207),
        ("What is the total of the amounts above 20?", 230),
        ("What is our domestic amount?", 40.5),
    ],
)
def test_store_2_answers_table_questions_with_no_call(
    use_store_2, released_directory, question, answer
):
    model = FakeTableModel("0")
    result = Solver(model=model).solve(question, data=released_directory / "sales.csv")
    assert (result.answer, result.reused, model.prompts) == (answer, True, [])


def test_store_2_lists_every_script(use_store_2, titan):
    assert len(titan("scripts", "list").stdout.splitlines()) == 11


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("trace-2.json", Decimal("12345678901234567.89")),
        ("trace-2-reused.json", 2.25),
        ("trace-2-table.json", 207),
        ("trace-2-faults.json", 42),
        ("trace-2-recipe.json", 90),
    ],
)
def test_trace_2_replays(released_directory, name, answer):
    record = loads((released_directory / name).read_text())
    for source in record["data"] or ():
        source["path"] = str(released_directory / "sales.csv")
    (released_directory / name).write_text(dumps(record))
    events = []
    result = replay(released_directory / name, events.append)
    assert (result.answer, result.status) == (answer, "confirmed")
    assert [event.text for event in events if event.kind == "note"] == []


@pytest.mark.parametrize("name", ["trace-2.json", "trace-2-table.json", "trace-2-faults.json"])
def test_trace_2_loads_without_loss(released_directory, name):
    original = json.loads((released_directory / name).read_text())
    migrated = json.loads(dumps(Trace.load(released_directory / name).to_dict()))
    assert migrated.pop("version") >= original.pop("version")
    assert drop_added_keys(migrated, original) == original


def drop_added_keys(value, original):
    """Return `value` without the dict keys, at any depth, that `original` does not have."""
    if isinstance(value, dict) and isinstance(original, dict):
        return {key: drop_added_keys(value[key], original[key]) for key in value if key in original}
    if isinstance(value, list) and isinstance(original, list):
        return [drop_added_keys(*pair) for pair in zip(value, original, strict=True)]
    return value


def test_recipes_1_pass_their_cases_and_run(released_directory):
    recipes = Solver(recipes=released_directory / "recipes-1", locked=True).recipes
    assert [recipes[name].check() for name in ("above", "coat", "south")] == [[], [], []]
    assert recipes["coat"](price=50, off=10) == 45
    assert recipes["south"](data=released_directory / "sales.csv") == 207


def test_matched_wording_1_reaches_its_recipe_with_no_call(use_store_2, released_directory):
    solver = Solver(
        model=ScriptedModel("None"), recipes=released_directory / "recipes-1", locked=True
    )
    result = solver.solve("A $200 coat is 30% off. What does it cost?")
    assert (result.answer, result.script_id, result.usage.calls) == (140, "coat", 0)
