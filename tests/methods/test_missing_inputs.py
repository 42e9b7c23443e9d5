"""An answer that depends on an unstated input is unsure, and `needs` names that input."""

import pytest

from tests.support.models import ScriptedModel, wrap_code
from tests.support.script_model import FakeScriptModel
from titan_solver import Solver, replay, solve

EXCHANGE_QUESTION = "What is 250 USD in EUR at today's rate?"
MISSING_RATE_SCRIPT = "def solution(usd=250):\n    raise MissingInput('the exchange rate')"


def build_fact_model(code, fact_reply):
    """Return a model that writes `code`, and gives `fact_reply` when asked about a constant."""
    return ScriptedModel(
        lambda request: fact_reply if "Choice:" in request.prompt else wrap_code(code)
    )


@pytest.mark.parametrize(
    ("reply", "expected_text"),
    [
        (wrap_code(MISSING_RATE_SCRIPT), "lacks the exchange rate"),
        (
            wrap_code(f"class MissingInput(Exception): pass\n{MISSING_RATE_SCRIPT}"),
            "lacks the exchange rate",
        ),
        ("Sorry. I need the exchange rate to answer that.", "I need the exchange rate"),
        (wrap_code("def solution(usd=250):\n    return 'I need the rate'"), "I need the rate"),
        (
            wrap_code("def solution(usd=250):\n    raise ValueError('The rate is not given')"),
            "not given",
        ),
    ],
)
def test_declared_missing_input_is_reported(reply, expected_text, tmp_path):
    result = solve(EXCHANGE_QUESTION, model=ScriptedModel(reply), trace=tmp_path / "t.json")
    assert (result.status, result.usage.calls, len(result.needs)) == ("unsure", 2, 1)
    assert expected_text in result.needs[0] == result.error
    assert replay(tmp_path / "t.json").needs == result.needs


@pytest.mark.parametrize(
    "fact_reply", ["Choice: no", "Yes, but it varies.", "Maybe.", wrap_code(MISSING_RATE_SCRIPT)]
)
@pytest.mark.parametrize(
    "code",
    [
        "def solution(usd=250, factor=0.92):\n    return usd * factor",
        "def solution(usd=250):\n    return usd * 0.92",
        "def solution(usd=250, rate=92):\n    return usd * rate / 100",
        "def solution(usd=250):\n    per = {'EUR': Decimal('0.92')}\n    return usd * per['EUR']",
    ],
)
def test_assumed_number_is_not_confirmed_or_stored(code, fact_reply, tmp_path):
    with Solver(model=build_fact_model(code, fact_reply)) as solver:
        result = solver.solve(EXCHANGE_QUESTION, trace=tmp_path / "t.json")
        assert (result.status, result.answer, result.usage.calls) == ("unsure", None, 3)
        assert "92" in result.needs[0]
        assert not solver.engine.store.list_scripts()
    assert replay(tmp_path / "t.json").status == "unsure"


def test_declared_missing_input_overrides_an_assumed_number():
    assuming_script = "def solution(usd=250, factor=0.92):\n    return usd * factor"
    model = ScriptedModel(
        lambda request: wrap_code(assuming_script if request.sample else MISSING_RATE_SCRIPT)
    )
    assert "exchange rate" in solve(EXCHANGE_QUESTION, model=model).needs[0]


def test_constant_is_confirmed_once_and_stays_in_the_evidence():
    model = build_fact_model(
        "def solution(inches=7, cm_per_inch=2.54):\n    return inches * cm_per_inch", "Yes."
    )
    with Solver(model=model) as solver:
        first = solver.solve("7 inches in cm?")
        second = solver.solve("9 inches in cm?")
    assert (first.answer, second.answer, len(model.requests)) == (17.78, 22.86, 3)
    assert (
        first.evidence == second.evidence == ["The model takes cm_per_inch = 2.54 as a fixed fact."]
    )
    assert second.candidates[0].doubts == first.candidates[0].doubts != []


@pytest.mark.parametrize(
    ("question", "code", "answer"),
    [
        ("Legs of 6 dogs?", "def solution(dogs=6, legs=4): return dogs * legs", 24),
        ("$80 plus 15% tax?", "def solution(p=80, rate=1.15): return p * rate", 92),
        ("Half of $80?", "def solution(p=80, share=0.5): return p * share", 40),
        ("3 at twelve dollars?", "def solution(n=3, price=12): return n * price", 36),
        ("8 books of 1/4 kg?", "def solution(n=8, kg=0.25): return n * kg", 2),
        ("8 bags of 1 1/2 kg?", "def solution(n=8, kg=1.5): return n * kg", 12),
        (
            "Yesterday was Apr 10, 1985. Which day of the month is it 3 days from today?",
            "def solution(today=(1985, 4, 11), days=3): return today[2] + days",
            14,
        ),
    ],
)
def test_number_implied_by_the_question_needs_no_call(question, code, answer):
    result = solve(question, model=build_fact_model(code, "No."))
    assert (result.answer, result.usage.calls) == (answer, 2)


@pytest.mark.parametrize("prefix", ["As of today, Ann,", "Today is the birthday of Ann,"])
def test_assumed_year_is_not_confirmed(prefix):
    code = "def solution(born=1990, current_year=2024):\n    return current_year - born"
    result = solve(f"{prefix} born in 1990, is how old?", model=build_fact_model(code, "No."))
    assert result.status == "unsure"
    assert "2024" in result.needs[0]


@pytest.mark.parametrize(("usd", "date_phrase"), [(250, "on 9/10"), (10, "today"), (90, "today")])
def test_coincidental_number_does_not_justify_an_assumed_rate(usd, date_phrase):
    code = f"def solution(usd={usd}, rate=0.9):\n    return usd * rate"
    result = solve(f"What is {usd} USD in EUR {date_phrase}?", model=build_fact_model(code, "No."))
    assert result.status == "unsure"
    assert "0.9" in result.needs[0]


def test_column_with_a_missing_input_stops_calling_the_model():
    model = ScriptedModel(wrap_code(MISSING_RATE_SCRIPT))
    results = Solver(model=model).solve_many(range(100, 400), question="{usd} USD in EUR?")
    assert {(result.status, *result.needs) for result in results} == {
        ("unsure", "The question lacks the exchange rate; add that to it.")
    }
    assert len(model.requests) <= 6


@pytest.mark.parametrize(
    "question",
    [
        "Running total of {a}?",
        "{a} less the previous row's {b}?",
        "Rank of {a}?",
        "{a} as a share of the total?",
    ],
)
def test_column_that_depends_on_other_rows_is_unsure(model, question):
    results = Solver(model=model).solve_many(
        [{"a": 3, "b": 1}, {"a": 5, "b": 2}], question=question
    )
    assert ({result.status for result in results}, model.calls) == ({"unsure"}, 0)
    assert "other rows" in results[0].needs[0]


def test_running_total_within_one_row_is_answered():
    model = FakeScriptModel({"Running total after {a} and {b}?": "a + b"})
    (result,) = Solver(model=model).solve_many(
        [{"a": 3, "b": 5}], question="Running total after {a} and {b}?"
    )
    assert result.answer == 8


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("What do 3 apples cost?", "def solution(n=3): return n * 4"),
        (
            "Age, if born in 1990?",
            "def solution(born=1990, current_year=2024): return current_year - born",
        ),
    ],
)
def test_assumed_integer_is_not_confirmed(question, code):
    assert solve(question, model=build_fact_model(code, "No.")).needs


TITLE_QUESTION = 'Ignoring "filler", how many words are in this title: A Winter on the Coast'


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        (TITLE_QUESTION, "filler", None),
        (TITLE_QUESTION, "A Winter on the Coast", 5),
        ('Count the words of "red fox". Answer in one word: a number.', "red fox", 2),
        ('Split on spaces, and count the words of this text: "red fox"', "red fox", 2),
    ],
)
def test_small_model_must_use_the_trailing_text_as_input(question, text, answer):
    code = f"def solution(text={text!r}):\n    return len(text.split())"
    result = solve(question, model=ScriptedModel(wrap_code(code)), profile="compact")
    assert result.answer == answer
