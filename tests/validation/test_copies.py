"""Inputs that a script copies inexactly from the question."""

import pytest

from tests.support.models import ScriptedModel, wrap_code
from titan_solver import Solver, solve


def build_reply(body, parameters="lead=22, lost=8"):
    return wrap_code(f"def solution({parameters}):\n    return {body}")


def build_copy_model(draft_reply, correction_reply):
    """Return a model that gives `correction_reply` when it is asked about a miscopied input."""
    return ScriptedModel(
        lambda request: correction_reply if "The script has" in request.prompt else draft_reply
    )


@pytest.mark.parametrize(
    ("question", "body", "parameters", "actual", "answer"),
    [
        ('Count "r" in "strawberrry".', "w.count(c)", "c='r', w='strawbery'", "strawberrry", 4),
        ("Add up [14, 92, 37, 88].", "sum(w)", "w=[14, 92, 73, 88]", [14, 92, 37, 88], 231),
    ],
)
def test_miscopied_input_is_corrected_with_one_call(question, body, parameters, actual, answer):
    corrected_parameters = f"{parameters.partition('w=')[0]}w={actual!r}"
    model = build_copy_model(build_reply(body, parameters), build_reply(body, corrected_parameters))
    result = solve(question, model=model)
    assert (result.answer, result.usage.calls, result.evidence) == (answer, 3, [])


@pytest.mark.parametrize(
    ("question", "body", "copy", "answer"),
    [
        ('How long is the word "Tennessee?"', "len(w)", "Tennessee", 9),
        ('Add the digits of "1-2-3-4-5".', "sum(map(int, w))", "12345", 15),
    ],
)
def test_copy_that_the_model_repeats_is_used_and_reported(question, body, copy, answer):
    with Solver(model=ScriptedModel(build_reply(body, f"w={copy!r}"))) as solver:
        first = solver.solve(question)
        second = solver.solve(question)
    assert (first.answer, first.usage.calls) == (answer, 3)
    assert (second.answer, second.reused) == (answer, True)
    assert first.evidence == second.evidence
    assert f'as "{copy}"' in first.evidence[0]


def test_unresolved_copy_is_unsure():
    model = build_copy_model(build_reply("len(w)", "w='Tenessee'"), "Hard to say.")
    assert solve('How long is "Tennessee"?', model=model).status == "unsure"


def test_copy_with_the_same_result_needs_no_call():
    result = solve('Length of "Lamp"?', model=ScriptedModel(build_reply("len(w)", "w='lamp'")))
    assert (result.answer, result.usage.calls, result.inputs) == (4, 2, {"w": "Lamp"})
