"""A model's rate of split votes determines its required margin."""

import pytest

from tests.support.models import ScriptedModel, wrap_code
from tests.support.scripted_server import ADDS
from titan_solver import Solver

LEAD_QUESTION = "Ed leads by 22. Doug loses 8. What is the lead now?"


def build_reply(body, parameters="lead=22, lost=8"):
    return wrap_code(f"def solution({parameters}):\n    return {body}")


def build_sequence_model(*replies):
    return ScriptedModel(lambda request: replies[min(request.sample, len(replies) - 1)])


def test_required_margin_rises_with_split_votes_until_reset(titan):
    model = build_sequence_model(build_reply("lead - lost"), ADDS)
    with Solver(model=model, max_calls=2) as solver:
        for _ in range(5):
            assert "lead of" not in solver.solve(LEAD_QUESTION).error  # A template counts once.
        for name in ("Al", "Bo"):
            solver.solve(LEAD_QUESTION.replace("Ed", name))
        model.reply = ADDS
        assert "needs a lead of 3; `titan models reset`" in solver.solve(LEAD_QUESTION).error
        assert titan("models", "list").stdout.split()[-3:] == ["scripted", "100%", "3"]
        assert titan("models", "reset", "nobody").returncode == 2
        assert titan("models", "reset", "scripted").returncode == 0
        assert solver.solve(LEAD_QUESTION).answer == 30


@pytest.mark.parametrize(
    "first_reply", [build_reply("str(lead + lost)"), build_reply("lead + lots")]
)
def test_required_margin_ignores_format_differences_and_crashes(first_reply):
    with Solver(model=build_sequence_model(first_reply, ADDS), reuse=False) as solver:
        results = [solver.solve(LEAD_QUESTION.replace("Ed", name)) for name in "ABCDEFGH"]
    assert {(result.answer, result.candidates[0].votes) for result in results} == {(30, 2)}
