"""Votes group equivalent values, whatever their format."""

import datetime

import pytest

from tests.support.models import ScriptedModel, wrap_code
from titan_solver import Attempt, Solver, solve
from titan_solver.methods.voting import compute_margin, tally_votes
from titan_solver.values.agreement import OutputFormat


def solve_with_two_scripts(question, first, second, **options):
    def generate_reply(request):
        body = second if request.sample % 2 else first
        return wrap_code(f"def solution(a=21, b=29):\n    return {body}")

    return solve(
        f"With 21 and 29: {question}", model=ScriptedModel(generate_reply), reuse=False, **options
    )


@pytest.mark.parametrize(
    ("question", "first", "second", "answer"),
    [
        ("is a less?", "'Yes' if a < b else 'No'", "a < b", True),
        (
            "what day?",
            "f'{date(2024, 3, a) + timedelta(b):%B %d, %Y}'",
            "date(2024, 3, a) + timedelta(b)",
            datetime.date(2024, 4, 19),
        ),
        ("which is more?", "[max(a, b)]", "max(a, b)", 29),
        (
            "which are odd?",
            "[n for n in (a, b) if n % 2]",
            "[n for n in (b, a) if n % 2]",
            [21, 29],
        ),
        ("what percent?", "round(100 * a / b, 2)", "100 * a / b", 2100 / 29),
        ("what percent?", "f'{100 * a / b:.1f}'", "round(100 * a / b, 3)", 72.414),
        (
            "what are the doubles?",
            "[(a, 2 * a), (b, 2 * b)]",
            "{a: 2 * a, b: 2 * b}",
            {21: 42, 29: 58},
        ),
        ("what root?", "math.sqrt(a) * math.sqrt(b)", "math.sqrt(a * b)", pytest.approx(609**0.5)),
    ],
)
def test_equivalent_values_agree(question, first, second, answer):
    pairs = [(first, second)]
    if not isinstance(answer, list):  # A list keeps the order of the first draft.
        pairs.append((second, first))
    for pair in pairs:
        result = solve_with_two_scripts(question, *pair)
        assert (result.answer, result.usage.calls) == (answer, 2)
        assert isinstance(result.answer, bool) == isinstance(answer, bool)


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [
        ("what chance?", "a / b**9", "a / b**11"),
        ("what sum?", "a * 10**9 + b", "a * 10**9 + b + 0.85"),
        ("what chance?", "1 - 0.5 ** (a + b - 5)", "1 - 0.5 ** (a + b - 4)"),
        ("what percent, to the nearest hundredth?", "round(100 * a / b, 2)", "100 * a / b"),
        ("what share?", "round(a / b, 1)", "a / b"),
        ("what percent?", "round(100 * a / b, 2) + 0.01", "100 * a / b"),
        ("list them from largest to smallest.", "[a, b]", "[b, a]"),
        ("what are the quotient and the remainder?", "divmod(b, a)", "divmod(b, a)[::-1]"),
        ("what day?", "date(2024, a - 18, b - 25)", "f'0{a - 18}/0{b - 25}/2024'"),
        ("what code?", "f'00{a + b}'", "a + b"),
    ],
)
def test_different_values_do_not_agree(question, first, second):
    result = solve_with_two_scripts(question, first, second, max_calls=2)
    assert (result.status, len(result.candidates)) == ("unsure", 2)


def test_rounding_is_half_even_only_on_request():
    body = "round((a + b) / 20)"
    assert solve_with_two_scripts("a 20th, rounded?", body, body).answer == 3
    assert solve_with_two_scripts("a 20th, by banker's rounding?", body, body).answer == 2


def test_simulation_is_not_confirmed_and_is_repaired():
    simulation = "round(sum(random.random() < a / b for _ in range(999)) / 999, 1)"
    assert solve_with_two_scripts("what chance?", simulation, simulation).status == "unsure"

    def generate_reply(request):
        body = "a / b" if "compute it exactly" in request.prompt else simulation
        return wrap_code(f"import random\ndef solution(a=21, b=29):\n    return {body}")

    assert solve("What chance is 21 in 29?", model=ScriptedModel(generate_reply)).answer == 21 / 29


@pytest.mark.parametrize(("letter", "answer", "call_count"), [("p", ["Pear"], 7), ("z", [], 3)])
def test_empty_search_result_is_rechecked_once(letter, answer, call_count):
    def generate_reply(request):
        word = "w.lower()" if "found nothing" in request.prompt else "w"
        signature = f"def solution(words=['Pear', 'fig'], letter={letter!r}):"
        return wrap_code(f"{signature}\n    return [w for w in words if {word}.startswith(letter)]")

    result = Solver(model=ScriptedModel(generate_reply)).solve(
        f"Which of ['Pear', 'fig'] begin with \"{letter}\"?"
    )
    assert (result.answer, result.usage.calls) == (answer, call_count)


@pytest.mark.parametrize(("required_margin", "expected_margin"), [(2, 3), (3, 2), (4, 1)])
def test_dissent_weighs_more_at_a_higher_required_margin(required_margin, expected_margin):
    groups = tally_votes([Attempt(value) for value in (7, 7, 7, 7, 9)], OutputFormat())
    assert compute_margin(groups, required_margin) == expected_margin
