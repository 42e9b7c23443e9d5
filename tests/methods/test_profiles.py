"""Profile selection, and the drafts for small models."""

import datetime

import pytest

from tests.support.models import ScriptedModel, solve_with_reply, wrap_code
from titan_solver import Solver, UsageError, solve
from titan_solver.methods.named_inputs import extract_named_inputs
from titan_solver.methods.profiles import PROFILES, select_profile
from titan_solver.question.task import Task
from titan_solver.settings import Settings

STAFF_QUESTION = (
    "Staff:\n| name | pay |\n|---|---|\n| Ann | 1,200 |\n| Bo | 950.5 |\nWho earns most, then?"
)


@pytest.mark.parametrize(
    ("model", "profile"),
    [
        ("local:standard", "compact"),
        ("local:medium", "compact"),
        ("local:small", "weak"),
        ("local:tiny", "weakest"),
        ("/models/mine-70B.gguf", "compact"),
        ("ollama:qwen3:4b", "compact"),
        ("meta-llama/Llama-3.2-3B-Instruct", "compact"),
        ("ollama:llama3.3:70b", "general"),
        ("Qwen3-30B-A3B", "general"),
        ("openai:gpt-4o-mini", "general"),
    ],
)
def test_profile_defaults_by_model_and_can_be_overridden(model, profile):
    assert select_profile(model, Settings()) is PROFILES[profile]
    assert select_profile(model, Settings(profile="weak")) is PROFILES["weak"]


def test_unknown_profile_is_rejected():
    with pytest.raises(UsageError, match="general, compact"):
        Solver(profile="large")


@pytest.mark.parametrize(("profile", "call_count"), [("compact", 2), ("weak", 3), ("weakest", 4)])
@pytest.mark.parametrize(
    ("question", "code", "answer"),
    [
        (
            "A has 9, B 4 fewer. Both?",
            "def solution(a=9, less=4, b=a - less):\n    return a + b",
            14,
        ),
        (
            'Count "s" in "Mississippi".',
            "def solution(text, given_char):\n    return text.count(given_char)",
            4,
        ),
        ('Count "s" in "Mississippi".', "def solution(c, word):\n    return word.count(c)", 4),
        (
            "Top 2 of [4, 9, 5]?",
            "def solution(numbers, n=2):\n    return sorted(numbers)[-n:]",
            [5, 9],
        ),
        (
            "3 days after May 30, 2024?",
            "def solution(given_date, n=3): return given_date + timedelta(n)",
            datetime.date(2024, 6, 2),
        ),
        (
            STAFF_QUESTION,
            "def solution(table):\n    return max(table, key=lambda row: row['pay'])['name']",
            "Ann",
        ),
    ],
)
def test_small_profiles_bind_inputs_by_name(profile, call_count, question, code, answer):
    model = ScriptedModel(wrap_code(code))
    result = solve(question, model=model, profile=profile, reuse=False)
    assert (result.answer, result.usage.calls) == (answer, call_count)
    assert len({request.prompt for request in model.requests}) == min(call_count, 3)
    for request in model.requests:
        assert "def solution" in request.prompt[: request.fixed]
        assert request.prompt[request.fixed :].startswith(f"Question: {question}")


def test_compact_profile_samples_only_if_max_calls_is_set():
    def generate_reply(request):
        return wrap_code(
            f"def solution(a=9, b=4):\n    return a {'+' if request.sample else '-'} b"
        )

    options = {"model": ScriptedModel(generate_reply), "profile": "compact", "reuse": False}
    result = solve("9 and 4?", **options)
    assert (result.status, result.usage.calls, result.candidates[0].value) == ("unsure", 3, 13)
    assert solve("9 and 4?", **options, max_calls=6).answer == 13


def test_compact_profile_supports_reuse_columns_and_tables():
    model = ScriptedModel(wrap_code("def solution(text, n=2):\n    return text[:n]"))
    with Solver(model=model, profile="compact") as solver:
        solver.solve('First 2 of "harbour"?')
        assert solver.solve('First 3 of "lantern"?').answer == "lan"
        model.reply = wrap_code("def solution(count, price):\n    return count * price")
        rows = [{"count": count, "price": 2.5} for count in (3, 4)]
        results = solver.solve_many(rows, question="{count} at {price}?")
        assert [result.answer for result in results] == [7.5, 10]
        model.reply = wrap_code("def solution(rows):\n    return sum(row['count'] for row in rows)")
        assert (solver.solve("Total count?", data=rows).answer, len(model.requests)) == (7, 6)


@pytest.mark.parametrize(
    "question", ["Well, then.\nYes, so.\nNo, not.", "a, b\n1, 2", "It rose, to 3\nand fell, by 4"]
)
def test_prose_with_commas_is_not_parsed_as_a_table(question):
    assert extract_named_inputs(question, Task(question).literals) == {}


def test_default_that_references_a_parameter_is_normalized_for_baselines():
    code = "def solution(\n    a=9,\n    b=a - 4,\n):\n    # Add.\n    return a + b"
    result = solve_with_reply(wrap_code(code))
    assert result.script == "def solution(a=9):\n    b = a - 4\n    # Add.\n    return a + b"
    assert result.answer == 14
