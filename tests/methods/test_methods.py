"""The baseline methods, custom methods and prompts, and argument validation."""

import asyncio
from fractions import Fraction

import pytest

from tests.support.models import ScriptedModel, solve_with_reply, wrap_code
from tests.support.scripted_server import ADDS
from titan_solver import Reply, Solver, UsageError, asolve, solve
from titan_solver.methods.prose_parsing import extract_prose_answer
from titan_solver.methods.registry import METHODS

QUESTION = "Ed leads by 22 {marbles} worth $1. Doug loses 8. What is the lead now?"


def make_reply(value):
    return wrap_code(f"def solution():\n    return {value}")


def reply_by_phase(request):
    if "Step back" in request.prompt:
        return "lead: 22"
    return "1. Add them." if "Do not solve" in request.prompt else ADDS


@pytest.mark.parametrize(
    ("method", "calls", "has_inputs", "has_steps"),
    [
        ("titan", 3, True, True),
        ("titan-no-inputs", 2, False, True),
        ("titan-no-steps", 2, True, False),
        ("pal-zs", 1, False, False),
    ],
)
def test_script_prompt_includes_output_of_earlier_phases(method, calls, has_inputs, has_steps):
    model = ScriptedModel(reply_by_phase)
    result = solve(QUESTION, model=model, method=method)
    assert (result.answer, result.status, result.usage.calls) == (30, "answered", calls)
    assert all(
        QUESTION in request.prompt and request.temperature == 0 for request in model.requests
    )
    last_prompt = model.requests[-1].prompt
    assert ("lead: 22" in last_prompt, "1. Add them." in last_prompt) == (has_inputs, has_steps)
    assert result.steps == (["1. Add them."] if has_steps else [])


def test_inputs_and_steps_are_extracted_concurrently():
    class BarrierModel(ScriptedModel):
        barrier = asyncio.Barrier(2)

        async def complete(self, request):
            if request.brief:
                await asyncio.wait_for(self.barrier.wait(), 30)
            return await super().complete(request)

    assert solve(QUESTION, model=BarrierModel(ADDS), method="titan").answer == 30


@pytest.mark.parametrize("method", [name for name in METHODS if name != "auto"])
@pytest.mark.parametrize("reply", [ADDS, "Answer: 30", ""])
def test_call_count_is_within_declared_range(method, reply):
    min_calls, max_calls = METHODS[method].calls_per_sample
    assert min_calls <= solve_with_reply(reply, method=method).usage.calls <= max_calls


@pytest.mark.parametrize("method", METHODS)
def test_every_method_accepts_script_only_reply(method):
    assert solve_with_reply(ADDS, QUESTION, method=method).answer == 30


def test_majority_of_samples_wins():
    model = ScriptedModel(lambda request: make_reply([14, 30, "1 / 0", 30.0][request.sample]))
    result = solve(QUESTION, model=model, method="pal", samples=4)
    assert [(candidate.value, candidate.votes) for candidate in result.candidates] == [
        (30, 2),
        (14, 1),
    ]
    assert (result.answer, {request.temperature for request in model.requests}) == (30, {0.7})


def test_tied_vote_is_unsure():
    result = solve_with_reply(lambda request: make_reply(request.sample), samples=2)
    assert (result.status, result.answer, len(result.candidates)) == ("unsure", None, 2)


@pytest.mark.parametrize(
    ("prose", "choice", "answer", "calls"),
    [("Answer: 30", "", 30, 2), ("Answer: 14", "Choice: (A)", 14, 3), ("Answer: 14", "B", 30, 3)],
)
def test_model_selection_requests_choice_only_on_disagreement(prose, choice, answer, calls):
    def reply(request):
        if "They disagree" in request.prompt:
            return choice
        return prose if "without code" in request.prompt else ADDS

    result = solve_with_reply(reply, method="model-selection")
    assert (result.answer, result.usage.calls) == (answer, calls)


def test_xot_switches_strategy_when_verification_fails():
    def reply(request):
        if "best way" in request.prompt:
            return "Choice: equations"
        if "proposed answer" in request.prompt:
            return make_reply("answer is 30" in request.prompt)
        return make_reply(14) if "sympy" in request.prompt else ADDS

    result = solve_with_reply(reply, method="xot", type=int)
    assert (result.answer, result.usage.calls) == (30, 5)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("So 22 + 8 = 30.\nAnswer: 30", 30),
        ("**Answer:** $1,250.00", 1250),
        ("Answer: After losing 8, Ed leads by 30 marbles.", 30),
        ("Thus \\boxed{30}.", 30),
        ("First 22.\nThe lead is 22 + 8 = 30.", 30),
        ('The answer is "ba".', "ba"),
        ("Answer: 007", "007"),
        ("Answer: 1/3", Fraction(1, 3)),
        ("Answer: ['a', 'b']", ["a", "b"]),
        ("Answer: Yes, it does.", True),
        ("Answer: The oldest is Vincent.", "Vincent"),
    ],
)
def test_prose_answer_is_extracted(reply, value):
    assert extract_prose_answer(reply, QUESTION) == value


@pytest.mark.parametrize(
    ("reply", "expected_message"),
    [
        (Reply(ADDS, "cut off"), "cut off"),
        (Reply(ADDS, "refused"), "refused"),
        (ADDS + " " * 200_000, "limit"),
        (wrap_code("x = 1\n" * 3001 + "x"), "lines"),
    ],
    ids=["cut off", "refused", "long", "many lines"],
)
def test_incomplete_or_oversized_reply_is_not_executed(reply, expected_message):
    result = solve_with_reply(reply)
    assert (result.answer, result.script) == (None, None)
    assert expected_message in result.error


def test_custom_method_uses_custom_prompt(tmp_path):
    async def run_custom(inquiry):
        return await inquiry.run(await inquiry.ask("script", inquiry.prompt("custom")))

    (tmp_path / "custom.txt").write_text("Code for $$5: $question")
    model = ScriptedModel(ADDS)
    result = solve("Why?", model=model, method=run_custom, prompts=tmp_path)
    assert (result.answer, result.method) == (30, "run_custom")
    assert model.requests[0].prompt == "Code for $5: Why?"


@pytest.mark.parametrize("text", ["No field.", "$question costs $5", "$question $target"])
def test_invalid_prompt_template_is_rejected(tmp_path, text):
    (tmp_path / "pal.txt").write_text(text)
    with pytest.raises(UsageError, match=r"pal\.txt"):
        Solver(prompts=tmp_path)


@pytest.mark.parametrize(
    "options",
    [{"samples": 0}, {"timeout": float("nan")}, {"method": "x"}, {"modle": "x"}, {"type": "x"}],
)
def test_invalid_settings_raise_usage_error(options):
    with pytest.raises(UsageError):
        solve("Why?", model=ScriptedModel(ADDS), **options)


@pytest.mark.parametrize(
    "question", [" ", "x" * 100_001, "\ud800"], ids=["blank", "long", "surrogate"]
)
def test_invalid_question_is_rejected_before_any_call(question):
    model = ScriptedModel(ADDS)
    with pytest.raises(UsageError):
        solve(question, model=model)
    assert not model.requests


def test_solver_supports_sync_calls_and_multiple_event_loops(served):
    async def solve_async_and_sync(solver):
        return [(await solver.asolve("Why?")).answer, solver.solve("Why?").answer]

    with Solver(**served) as solver:
        assert (
            asyncio.run(solve_async_and_sync(solver))
            == asyncio.run(solve_async_and_sync(solver))
            == [30, 30]
        )
    assert asyncio.run(asolve("Why?", **served)).answer == 30
