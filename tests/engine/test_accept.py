"""Accepting a candidate of an `unsure` result, and the decisions that this stores."""

import asyncio

import pytest

from tests.support.review_model import (
    FakeReviewModel,
    build_review,
    list_candidate_values,
    list_resolutions,
)
from tests.support.table_files import write_file
from titan_solver import Solver, UsageError, replay

AGES = "name,age\nAnn,30\nBo,-1\nCy,40\nDi,50\nEd,20\nFlo,35\n"
MEAN_QUESTION = "What is the average age?"
DIFFERENCE_QUESTION = "What is the difference of 9 and 4?"


def build_aggregate_model(function="mean"):
    script = f"{function}(r['age'] for r in rows if r['age'] is not None)"
    return FakeReviewModel(script, f"SELECT {function}(age) FROM rows", build_review("ask"))


def build_difference_model():
    review = build_review("ask", "In which order?", readings=["First less second", "The reverse"])
    return FakeReviewModel(["a - b", "b - a"], review=review, parameters="a=9, b=4")


def accept_candidate(path, index):
    """Accept the candidate at `index` for the average age, and close the solver."""
    with Solver(model=build_aggregate_model()) as solver:
        return solver.accept(solver.solve(MEAN_QUESTION, data=path), index)


@pytest.fixture
def path(tmp_path):
    return write_file(tmp_path, AGES)


@pytest.fixture
def model():
    return build_aggregate_model()


@pytest.mark.parametrize(
    ("index", "expected", "resolution"), [(0, 35, "fixed"), (1, 29, "accepted")]
)
def test_accept_calls_no_model_and_survives_a_restart(model, path, index, expected, resolution):
    with Solver(model=model) as solver:
        unsure = solver.solve(MEAN_QUESTION, data=path)
        assert list_candidate_values(unsure) == [35, 29]
        accepted = solver.accept(unsure, index)
    assert list_resolutions(accepted) == [("data.sentinel", resolution)]
    reused = model.solve(MEAN_QUESTION, path)
    for result in (accepted, reused):
        assert (result.status, result.answer, result.needs) == ("confirmed", expected, [])
        assert "-1" in " ".join(result.evidence)
    assert (len(model.prompts), accepted.usage.calls, reused.reused) == (3, 0, True)
    assert path.read_text() == AGES


def test_aaccept_returns_the_requested_type(solver, path):
    unsure = solver.solve(MEAN_QUESTION, data=path, type=str)
    assert asyncio.run(solver.aaccept(unsure, 0)).answer == "35"


def test_accept_number_takes_a_stored_candidate_after_a_restart(model, path):
    model.solve(MEAN_QUESTION, path)
    result = model.solve(MEAN_QUESTION, path, accept=2)
    assert (result.answer, result.usage.calls, len(model.prompts)) == (29, 0, 3)


def test_accept_number_asks_first_and_can_be_repeated(model, path):
    results = [model.solve(MEAN_QUESTION, path, accept=1) for _ in range(2)]
    assert [(result.answer, result.usage.calls) for result in results] == [(35, 3), (35, 0)]


def test_accept_number_ignores_the_candidates_of_an_older_file(model, path):
    model.solve(MEAN_QUESTION, path)
    path.write_text(AGES.replace("Ann,30", "Ann,55"))
    assert model.solve(MEAN_QUESTION, path, accept=1).answer == 40


def test_accepting_another_candidate_replaces_the_choice(solver, path):
    unsure = solver.solve(MEAN_QUESTION, data=path)
    assert [solver.accept(unsure, index).answer for index in (0, 1)] == [35, 29]
    assert solver.solve(MEAN_QUESTION, data=path).answer == 29
    assert len(solver.list_decisions()) == 1


@pytest.mark.parametrize(("index", "expected"), [(0, 20), (1, -1)])
def test_column_decision_holds_for_other_questions(path, index, expected):
    accept_candidate(path, index)
    result = build_aggregate_model("min").solve("What is the lowest age?", path)
    assert (result.status, result.answer, result.usage.calls) == ("confirmed", expected, 2)


def test_sentinel_decision_holds_for_appended_rows(model, path):
    accept_candidate(path, 0)
    path.write_text(f"{AGES}Gus,-1\nHal,42\nIda,28\n")
    result = model.solve(MEAN_QUESTION, path)
    assert (result.answer, result.reused) == (35, True)


def test_column_decision_works_for_a_script_without_a_null_check(path):
    model = FakeReviewModel(
        "sum(r['age'] for r in rows) / len(rows)", "SELECT avg(age) FROM rows", build_review("ask")
    )
    results = [model.solve(MEAN_QUESTION, path, accept=1), model.solve(MEAN_QUESTION, path)]
    assert [(result.answer, result.usage.calls) for result in results] == [(35, 3), (35, 0)]


def test_stored_script_is_checked_against_a_new_defect(model, path):
    path.write_text(AGES.replace("-1", "35"))
    assert model.solve(MEAN_QUESTION, path).answer == 35
    path.write_text(AGES)
    assert model.solve(MEAN_QUESTION, path).status == "unsure"


def test_outlier_decision_does_not_hold_for_a_new_outlier(model, path):
    path.write_text(AGES.replace("-1", "4400"))
    assert accept_candidate(path, 0).answer == 35
    path.write_text(AGES.replace("-1", "5100"))
    assert model.solve(MEAN_QUESTION, path).status == "unsure"


@pytest.mark.parametrize("index", [0, 1])
def test_decision_does_not_hold_for_another_file(model, path, tmp_path, index):
    accept_candidate(path, index)
    (tmp_path / "other").mkdir()
    result = model.solve(MEAN_QUESTION, write_file(tmp_path / "other", AGES))
    assert (result.status, list_candidate_values(result)) == ("unsure", [35, 29])


def test_decision_on_rows_in_memory_holds_only_for_those_rows(solver):
    rows = [{"age": age} for age in (30, -1, 40, 50, 20, 35)]
    solver.accept(solver.solve(MEAN_QUESTION, data=rows), 0)
    assert solver.solve(MEAN_QUESTION, data=rows).answer == 35
    other_rows = [{"age": age} for age in (7, -1, 9, 12, 8, 11)]
    assert solver.solve(MEAN_QUESTION, data=other_rows).status == "unsure"


@pytest.mark.parametrize("index", [0, 1])
def test_undo_makes_the_question_unsure_again(solver, path, index):
    accept_candidate(path, index)
    (decision,) = solver.list_decisions()
    assert "age is -1" in decision.description
    assert solver.undo_decision(decision.id) == decision
    assert solver.list_decisions() == []
    assert solver.solve(MEAN_QUESTION, data=path).status == "unsure"
    with pytest.raises(UsageError, match=decision.id):
        solver.undo_decision(decision.id)


@pytest.mark.parametrize("is_reused", [False, True])
def test_trace_replays_with_its_decisions_after_they_are_undone(solver, path, tmp_path, is_reused):
    trace_path = tmp_path / "trace.json"
    if is_reused:
        accept_candidate(path, 0)
    solver.solve(MEAN_QUESTION, data=path, accept=None if is_reused else 1, trace=trace_path)
    solver.undo_decision(solver.list_decisions()[0].id)
    result = replay(trace_path)
    assert (result.status, result.answer) == ("confirmed", 35)


def test_trace_of_an_unsure_result_replays_as_unsure(solver, path, tmp_path):
    unsure = solver.solve(MEAN_QUESTION, data=path, trace=tmp_path / "trace.json")
    result = replay(tmp_path / "trace.json")
    assert (result.status, result.needs) == ("unsure", unsure.needs)


@pytest.mark.parametrize("index", [0, 1])
def test_either_side_of_a_tie_can_be_accepted(path, index):
    path.write_text("name,age\nAnn,50\nBo,41\nCy,50\n")
    model = FakeReviewModel(
        "max(rows, key=lambda r: r['age'])['name']",
        "SELECT name FROM rows ORDER BY age DESC LIMIT 1",
        build_review("ask"),
    )
    unsure = model.solve("Who is the oldest?", path)
    names = list_candidate_values(unsure)
    assert (unsure.status, sorted(names)) == ("unsure", ["Ann", "Cy"])
    assert model.solve("Who is the oldest?", path, accept=index + 1).answer == names[index]
    result = model.solve("Who is the oldest?", path)
    assert (result.answer, result.usage.calls) == (names[index], 0)

    path.write_text("name,age\nDi,60\nBo,41\nEd,60\n")
    assert model.solve("Who is the oldest?", path).status == "unsure"


@pytest.mark.parametrize(("index", "expected"), [(0, 5), (1, -5)])
def test_split_of_a_text_question_can_be_accepted_and_undone(index, expected):
    model = build_difference_model()
    with Solver(model=model) as solver:
        unsure = solver.solve(DIFFERENCE_QUESTION)
        assert solver.accept(unsure, index).answer == expected
    assert (model.solve(DIFFERENCE_QUESTION).answer, len(model.prompts)) == (expected, 3)

    with Solver(model=build_difference_model()) as solver:
        (decision,) = solver.list_decisions()
        assert unsure.candidates[index].description in decision.description
        solver.undo_decision(decision.id)
        assert solver.solve(DIFFERENCE_QUESTION).status == "unsure"


def test_accepting_another_reading_replaces_the_stored_script():
    with Solver(model=build_difference_model()) as solver:
        unsure = solver.solve(DIFFERENCE_QUESTION)
        assert [solver.accept(unsure, index).answer for index in (0, 1)] == [5, -5]
        result = solver.solve(DIFFERENCE_QUESTION)
    assert (result.answer, result.reused) == (-5, True)


def test_invalid_index_is_a_usage_error_and_stores_nothing(solver, path):
    unsure = solver.solve(MEAN_QUESTION, data=path)
    for index in (-1, 2, True, 0.0, "0", None):
        with pytest.raises(UsageError, match="0 to 1"):
            solver.accept(unsure, index)
    for number in (-1, 0, 3, True, "1"):
        with pytest.raises(UsageError, match="accept"):
            solver.solve(MEAN_QUESTION, data=path, accept=number)
    assert solver.list_decisions() == []
    assert solver.accept(unsure, 0).answer == 35


def test_confirmed_result_cannot_be_accepted(solver, path):
    with pytest.raises(UsageError, match="confirmed"):
        solver.accept(accept_candidate(path, 0), 0)


@pytest.mark.parametrize("index", [0, 1])
def test_script_that_needs_edited_data_is_not_saved_as_a_recipe(path, tmp_path, index):
    script_id = accept_candidate(path, index).script_id
    with Solver(model=build_aggregate_model(), recipes=tmp_path) as solver:
        if index == 0:
            with pytest.raises(UsageError, match="would read the data unchanged"):
                solver.save_recipe(script_id, "mean_age")
        else:
            assert solver.save_recipe(script_id, "mean_age")(data=path) == 29
