"""The cross-check loop on questions without tables."""

import asyncio

import pytest

from tests.support.models import ScriptedModel, wrap_code
from tests.support.scripted_server import ADDS
from titan_solver import replay, solve

LEAD_QUESTION = "Ed leads by 22. Doug loses 8. What is the lead now?"


def build_reply(body, parameters="lead=22, lost=8"):
    return wrap_code(f"def solution({parameters}):\n    return {body}")


def build_sequence_model(*replies):
    return ScriptedModel(lambda request: replies[min(request.sample, len(replies) - 1)])


def test_two_different_drafts_are_requested_concurrently_and_confirm():
    class BarrierModel(ScriptedModel):
        barrier = asyncio.Barrier(2)

        async def complete(self, request):
            await asyncio.wait_for(self.barrier.wait(), 30)
            return await super().complete(request)

    model = BarrierModel(
        wrap_code("def solution(lead=22, lost=8):\n    # Add.\n    return lead + lost")
    )
    result = solve(LEAD_QUESTION, model=model)
    assert (result.answer, result.status, result.usage.calls) == (30, "confirmed", 2)
    assert (result.inputs, result.steps) == ({"lead": 22, "lost": 8}, ["Add."])
    assert (
        len({request.prompt for request in model.requests if LEAD_QUESTION in request.prompt}) == 2
    )


def test_split_vote_escalates_to_the_titan_draft():
    model = build_sequence_model(build_reply("lead - lost"), ADDS)
    result = solve(LEAD_QUESTION, model=model)
    votes = [(candidate.value, candidate.votes) for candidate in result.candidates]
    assert votes == [(30, 3), (14, 1)]
    assert (result.status, result.usage.calls) == ("confirmed", 7)
    assert sum("verdict" in request.prompt for request in model.requests) == 1
    assert any("Step back" in request.prompt for request in model.requests)


@pytest.mark.parametrize("max_calls", [2, 3, 5, 12])
def test_no_agreement_within_max_calls_is_unsure(max_calls):
    model = ScriptedModel(lambda request: build_reply(f"lead + lost * {request.sample + 1}"))
    result = solve(LEAD_QUESTION, model=model, max_calls=max_calls)
    assert (result.status, result.answer, result.usage.calls) == ("unsure", None, max_calls)
    assert all(candidate.script for candidate in result.candidates)


def test_repair_prompt_has_the_exception_message():
    model = build_sequence_model(build_reply("lead + lots"), ADDS)
    assert solve(LEAD_QUESTION, model=model).answer == 30
    assert "name 'lots' is not defined" in model.requests[2].prompt


@pytest.mark.parametrize(
    "reply",
    [
        build_reply("41", ""),
        build_reply("41"),
        build_reply("40 + 1"),
        build_reply("lead", "lead=41"),
        build_reply("(lead + lost) * 0 + 41"),
        wrap_code("answer = 41\nprint(answer)"),
    ],
)
def test_hard_coded_answer_gets_no_vote(reply):
    result = solve(LEAD_QUESTION, model=ScriptedModel(reply))
    assert (result.status, result.candidates) == ("failed", [])
    assert solve(LEAD_QUESTION, model=build_sequence_model(reply, reply, ADDS)).answer == 30


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        (LEAD_QUESTION, build_reply("22 + 8", ""), 30),
        ("Ed had 5 and lost 2. How many had he at first?", build_reply("had", "had=5"), 5),
        ('Is "abc" empty of "zq9"?', build_reply("b not in a", "a='abc', b='zq9'"), True),
        ("What is three times four?", build_reply("a * b", "a=3, b=4"), 12),
        ("Reverse this: red fox", build_reply("text[::-1]", "text='red fox'"), "xof der"),
        ("Take 15% off $80.", build_reply("cost * (1 - rate)", "cost=80, rate=0.15"), 68),
    ],
)
def test_valid_script_keeps_its_vote(question, reply, answer):
    assert solve(question, model=ScriptedModel(reply)).answer == answer


def test_script_with_unrelated_inputs_is_an_unconfirmed_candidate():
    result = solve(
        LEAD_QUESTION, model=ScriptedModel(build_reply("a + b", "a=40, b=1")), max_calls=200
    )
    assert (result.status, result.candidates[0].value) == ("unsure", 41)


def test_value_of_the_wrong_type_gets_no_vote():
    model = build_sequence_model(build_reply("lead / lost"), ADDS)
    result = solve(LEAD_QUESTION, model=model, type=int)
    assert [(candidate.value, candidate.votes) for candidate in result.candidates] == [(30, 2)]


def test_warnings_rank_candidates_without_rejecting_them():
    question = "Ed has 22 and loses 8. How many are left?"
    model = build_sequence_model(*map(build_reply, ["lead + 1", "lead - lost"]))
    result = solve(question, model=model, profile="compact", max_calls=2)
    assert [candidate.value for candidate in result.candidates] == [14, 23]
    assert solve(question, model=ScriptedModel(build_reply("lead + 1"))).answer == 23


def test_replay_preserves_rejections_and_the_margin(tmp_path):
    model = build_sequence_model(
        build_reply("41"), build_reply("41"), build_reply("int(lead * 0.1 * 10) + lost")
    )
    solve(LEAD_QUESTION, model=model, trace=tmp_path / "t.json")
    result = replay(tmp_path / "t.json")
    assert (result.answer, result.status, len(result.candidates)) == (30, "confirmed", 1)


def test_unsure_prints_the_candidates_and_exits_with_1(titan, server, served):
    server.reply = [ADDS, build_reply("lead - lost")]
    process = titan(
        "ask", LEAD_QUESTION, "--max-calls", 2, "--model", "m", "--base-url", served["base_url"]
    )
    assert (process.returncode, process.stdout) == (1, "")
    assert all(text in process.stderr for text in ("lead + lost", "lead - lost", "14", "30"))
