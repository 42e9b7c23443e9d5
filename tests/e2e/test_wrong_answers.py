"""External cases of a wrong `confirmed`, each with a model that writes the case's script."""

import csv
import json
import re
from operator import itemgetter

import pytest

from tests.support.files import SHARED_DATA, read_json_lines
from tests.support.models import ScriptedModel, wrap_code
from titan_solver import Solver

CASES_PATH = SHARED_DATA / "scripts.jsonl"
ALL_CASES = read_json_lines(CASES_PATH) if CASES_PATH.exists() else []
CASES = [case for case in ALL_CASES if not case.get("beyond_checks")]


def build_reply_function(*scripts):
    """Return a reply function that cycles through `scripts` by sample index."""
    return lambda request: wrap_code(scripts[request.sample % len(scripts)])


def fill_placeholders(script, prompt):
    """Replace each `<field>` in `script` with the value that `prompt` gives for it."""
    values = dict(re.findall(r"(\w+) \((.*?)\)[,.]", prompt.partition("a parameter:")[2]))
    return re.sub(r"<(\w+)>", lambda field: values[field[1]], script)


def build_table(row, directory):
    """Return a table with the one `row`: a list if it has a list cell, and else a CSV path."""
    if "xs" in row:
        return [{"xs": json.loads(row["xs"])}]
    path = directory / "row.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([[*row, "id"], [*row.values(), "a"]])
    return path


def prepare_solver(case):
    """Return a solver that has answered the earlier question of `case`, if any, and its model."""
    model = ScriptedModel(None)
    solver = Solver(model=model)
    if earlier := case.get("earlier"):
        model.reply = build_reply_function(*earlier["scripts"])
        assert solver.solve(earlier["question"]).answer == earlier["answer"]
    scripts = [case[key] for key in ("script", "second_script") if key in case]
    model.reply = build_reply_function(*scripts)
    return solver, model


def iter_results(case, solver, model, directory):
    """Yield the result for the first input of `case`, and then that for its second input."""
    follow_up = case["then"]
    if follow_up.startswith("--question"):
        question, second_row = follow_up.removeprefix("--question ").split(" row=")
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*)", re.escape(question))
        cells = re.fullmatch(pattern, case["first"]).groupdict()
        first_row = {name: "15%" if cell == "0.15" else cell for name, cell in cells.items()}
        model.reply = lambda request: wrap_code(fill_placeholders(case["script"], request.prompt))
        for row in (first_row, json.loads(second_row)):
            yield solver.solve_many(build_table(row, directory), question=question)[0]
    elif follow_up.startswith("price="):
        function = solver.compile("10% off {price} if member: {member}?", price=200, member=True)
        yield function.solve(price=200, member=True)
        yield function.solve(price=80, member=False)
    else:
        yield solver.solve(case["first"])
        yield solver.solve(follow_up)


@pytest.mark.parametrize(
    "case", [case for case in CASES if not case.get("then")], ids=itemgetter("kind")
)
def test_single_answer_is_correct_or_unsure(case):
    solver, _ = prepare_solver(case)
    result = solver.solve(case["first"])
    if "second_script" in case:
        assert (result.status, len(result.candidates)) == ("unsure", 2)
    else:
        assert result.answer == case["right"]


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.get("then")], ids=itemgetter("kind")
)
def test_second_answer_is_correct_or_calls_the_model(case, tmp_path):
    solver, model = prepare_solver(case)
    results = iter_results(case, solver, model, tmp_path)
    first = next(results)
    if "first_answer" in case:
        assert first.answer == case["first_answer"]
    assert first.status == ("unsure" if case["kind"] == "batch knowledge" else "confirmed")
    model.reply = "No idea."
    model.requests.clear()
    second = next(results)
    if second.reused:
        assert second.answer == case["right"]
    else:
        assert model.requests
        assert "earlier" not in case
