"""Matching questions to recipes. The scripted model always returns the configured call."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.matching import measure_matching
from benchmarks.recorded import RecordedModel
from tests.support.files import read_csv_rows
from tests.support.models import ScriptedModel
from tests.support.recipe_files import (
    REFUND,
    REVENUE,
    SHIPPING,
    make_matching_model,
    make_recipe_source,
    write_recipes,
    write_table_file,
)
from titan_solver import Solver, UsageError, replay
from titan_solver.recipes.matching.stated_values import find_stated_values

PARAPHRASE = "A customer paid ${} and cancels after {} months. How much do they get back?"
CALL = "refund(paid=600, months_used=3)"


@pytest.fixture
def recipe_directory(tmp_path, sandbox):
    return write_recipes(tmp_path, refund=REFUND, shipping=SHIPPING, revenue=REVENUE)


def make_locked_solver(recipe_directory, call):
    return Solver(model=make_matching_model(call), recipes=recipe_directory, locked=True)


def test_declared_template_matches_without_a_model(titan, recipe_directory):
    question = "what is the refund on a plan that cost $1,200  after three months"
    process = titan(
        "ask", question, "--locked", "--model", "nobody:x", TITAN_RECIPES=recipe_directory
    )
    assert (process.stdout, process.stderr) == ("900\n", "")


def test_paraphrase_takes_two_calls_and_is_then_cached(recipe_directory, tmp_path):
    result = make_locked_solver(recipe_directory, CALL).solve(
        PARAPHRASE.format(600, 3), trace=tmp_path / "trace.json"
    )
    assert (result.answer, result.status, result.script_id) == (450, "confirmed", "refund")
    assert (result.usage.calls, result.inputs) == (2, {"paid": 600, "months_used": 3})
    assert result.evidence[0].endswith("a plan that cost $600 after 3 months?")
    assert replay(tmp_path / "trace.json").answer == 450
    cached_result = make_locked_solver(recipe_directory, "None").solve(
        PARAPHRASE.format(120, 11), type=str
    )
    assert (cached_result.answer, cached_result.usage.calls) == ("10", 0)


def test_cached_template_is_invalidated_by_forget_or_a_question_change(
    titan, recipe_directory, tmp_path
):
    question = PARAPHRASE.format(600, 3)
    for invalidate_cache in (
        lambda: titan("recipes", "forget", "refund"),
        lambda: write_recipes(tmp_path, refund=REFUND.replace("is the refund", "is the credit")),
    ):
        assert make_locked_solver(recipe_directory, CALL).solve(question).usage.calls == 2
        invalidate_cache()
        assert make_locked_solver(recipe_directory, "None").solve(question).status == "failed"


def test_duplicate_values_are_not_cached_as_fields(tmp_path):
    recipe_directory = write_recipes(
        tmp_path, difference=make_recipe_source("What is {a} less {b}?", "a: int, b: int", "a - b")
    )
    assert (
        make_locked_solver(recipe_directory, "difference(a=4, b=4)").solve("Take 4 off 4.").answer
        == 0
    )
    assert (
        make_locked_solver(recipe_directory, "difference(a=9, b=2)").solve("Take 2 off 9.").answer
        == 7
    )


def test_concurrent_questions_with_one_pattern_share_a_match(recipe_directory):
    solver = make_locked_solver(recipe_directory, CALL)

    async def solve_concurrently():
        return await asyncio.gather(*(solver.asolve(PARAPHRASE.format(600, 3)) for _ in range(5)))

    assert sum(result.usage.calls for result in asyncio.run(solve_concurrently())) == 2


@pytest.mark.parametrize(
    "reply",
    [
        f"```python\n{CALL}\n```",
        f"The first one fits (I think): `{CALL}`.",
        "refund(600, 3)",
        "refund(paid='$600', months_used=3.0)",
        f"<think>None</think>{CALL}",
    ],
)
def test_call_is_parsed_from_any_reply_format(recipe_directory, reply):
    assert (
        make_locked_solver(recipe_directory, reply).solve(PARAPHRASE.format(600, 3)).answer == 450
    )


@pytest.mark.parametrize(
    ("question", "call"),
    [
        (PARAPHRASE.format(600, 3), "None"),
        (PARAPHRASE.format(600, 3), f"{CALL} is near, but the answer is None."),
        (PARAPHRASE.format(600, 3), "```python\ndef solution():\n    return 1\n```"),
        (PARAPHRASE.format(600, 3), "refund(paid=600, months_used=3, fee=1)"),
        (PARAPHRASE.format(600, 3), "refund(paid=600, months_used=12 - 3)"),
        (PARAPHRASE.format(600, 3), "refund(paid=60, months_used=3)"),
        (PARAPHRASE.format(6, 3), "refund(paid=3, months_used=6)"),
        ("Refund on $600 after 3 months, less a fee of $25?", CALL),
        ("Refund on two plans of $600 after 3 months?", CALL),
        ("Half the refund on $600 after 3 months?", CALL),
        ("Refund on $600 after 3 weeks?", CALL),
        ("Refund on €600 after 3 months?", CALL),
        ("Refund in euros on $600 after 3 months?", CALL),
        ("Refund on 600 cents after 3 months?", CALL),
        ("Refund on $600 with 3 months left?", CALL),
        ("Refund on $600 after 3 months, if I am a student?", CALL),
        ("Refund on $600 after 3 months, in December?", CALL),
        ("How much of $600 isn't refunded after 3 months?", CALL),
        ("What is the refund on a family plan that cost $600 after 3 months?", CALL),
        ("What fee do we keep from $600 after 3 months?", CALL),
        ("Refund on $600M after 3 months?", CALL),
        ("Refund on $600 after 3 months, to the nearest dollar?", CALL),
        ("Refund on $600 after 3 months, as a percentage?", CALL),
        ("Refund on minus $600 after 3 months?", CALL),
        ("Refund on a plan of $600, after 3 months", f"# B adds a condition that A lacks.\n{CALL}"),
        ("Refund on a plan of $600, after 3 months", f"# B asks for the opposite.\n{CALL}"),
        (
            "Refund on a plan of $600, after 3 months",
            f"# B adds a permit, which is different. Yet it is the same.\n{CALL}",
        ),
        ("Refund on a plan of $600, after 3 months", f"# B is the sum. It will differ.\n{CALL}"),
        ("Revenue for North last month?", "revenue(region='North')"),
        ("Postage for 2 lb to Asia?", "shipping(weight=2, zone='Asia')"),
        ("Postage for 2 kg from Asia?", "shipping(weight=2, zone='Asia')"),
        ("Postage for 2 kg to Asia and Europe?", "shipping(weight=2, zone='Asia')"),
        ("Express postage for 2 kg to Asia?", "shipping(weight=2, zone='Asia')"),
        ("Postage for 2 kg to Asia, not express?", "shipping(2, 'Asia', express=True)"),
        ("Average revenue for North?", "revenue(region='North')"),
        ("Revenue from lamps for North?", "revenue(region='North')"),
        ("Revenue for North and south?", "revenue(region='North')"),
        ("Revenue for North by item?", "revenue(region='North')"),
        ("Revenue outside North?", "revenue(region='North')"),
    ],
)
def test_mismatched_question_is_rejected_despite_the_model_reply(
    recipe_directory, tmp_path, question, call
):
    data = write_table_file(tmp_path) if "revenue" in call else None
    result = make_locked_solver(recipe_directory, call).solve(question, data=data)
    assert (result.answer, result.status) == (None, "failed")
    assert result.error.startswith("No recipe answers")


@pytest.mark.parametrize(
    ("question", "call", "answer"),
    [
        ("Refund on $1.2k after six months?", "refund(paid=1200, months_used=6)", 600),
        ("I paid $120 and quit after a month. Refund?", "refund(paid=120, months_used=1)", 110),
        ("Express postage, 2 kilos, asia", "shipping(2, 'Asia', express=True)", 20),
        ("Postage for 2 kg to Asia, not express?", "shipping(2, 'Asia', express=False)", 10),
        ("How much did South bring in?", "revenue(region='South')", 207),
        ("How much did the south bring in?", "revenue(region='South')", 207),
    ],
)
def test_values_are_grounded_in_any_notation(recipe_directory, tmp_path, question, call, answer):
    data = write_table_file(tmp_path) if "revenue" in call else None
    assert make_locked_solver(recipe_directory, call).solve(question, data=data).answer == answer


@pytest.mark.parametrize(
    ("question", "call", "expected_message"),
    [
        ("What do I get back after 3 months?", "refund(months_used=3)", "needs paid"),
        ("What do I get back after 3 months?", "refund(paid=?, months_used=3)", "needs paid"),
        ("What do I get back after 3 months?", CALL, "needs paid"),
        (PARAPHRASE.format(600, 30), "refund(paid=600, months_used=30)", "30 as months_used"),
        ("Postage for 2 kg to Japan?", "shipping(weight=2, zone='Asia')", "needs zone"),
        ("What does it cost to ship 2 kg to Africa?", "None", "one of Europe, Asia"),
        ("What is the revenue in North?", "None", "give it with --data"),
    ],
)
def test_missing_or_invalid_input_is_unsure_when_unlocked(
    recipe_directory, question, call, expected_message
):
    result = Solver(model=make_matching_model(call), recipes=recipe_directory).solve(question)
    assert (result.status, len(result.needs)) == ("unsure", 1)
    assert expected_message in result.needs[0]


@pytest.mark.parametrize(
    ("template", "question"),
    [
        ("What is the fee on a deposit of {sum}?", "From 600 deposited, how much do I get back?"),
        ("What is the net pay on {sum}?", "Work out gross wages for 600"),
    ],
)
def test_opposite_quantity_is_rejected(tmp_path, sandbox, template, question):
    recipe_directory = write_recipes(
        tmp_path, part=make_recipe_source(template, "sum: float", "sum / 10")
    )
    assert make_locked_solver(recipe_directory, "part(sum=600)").solve(question).status == "failed"


def test_rate_with_another_period_is_rejected(tmp_path):
    question = "What is the monthly interest on {debt} at {rate}% a year?"
    recipe_directory = write_recipes(
        tmp_path, due=make_recipe_source(question, "debt=1, rate=1", "debt * rate / 1200")
    )
    solver = make_locked_solver(recipe_directory, "due(debt=600, rate=2)")
    assert solver.solve("Interest each month on 600, at 2% per annum").answer == 1
    assert solver.solve("Interest each month on 600, at 2% per month").answer is None


def test_recipes_with_the_same_question_report_a_conflict(tmp_path):
    recipe_directory = write_recipes(tmp_path, old=REFUND, new=REFUND)
    result = make_locked_solver(recipe_directory, "None").solve(
        "What is the refund on a plan that cost $6 after 3 months?"
    )
    assert "new and old have the same question" in result.needs[0]


def test_locked_solver_never_generates_or_reuses_a_script(recipe_directory, model):
    question = "What is 3 plus 4?"
    assert (
        Solver(model=make_matching_model("None", model), recipes=recipe_directory)
        .solve(question)
        .answer
        == 7
    )
    matching_model = make_matching_model("None", model)
    solver = Solver(model=matching_model, recipes=recipe_directory, locked=True)
    assert solver.solve(question).status == solver.solve_many([question])[0].status == "failed"
    assert not any("solution" in request.prompt for request in matching_model.requests)
    with pytest.raises(UsageError, match="locked"):
        solver.save_recipe("abc", "name")
    for invalid_directory in (None, recipe_directory / "typo"):
        with pytest.raises(UsageError, match="--recipes"):
            Solver(recipes=invalid_directory, locked=True)


def test_prompt_stays_short_with_500_recipes(recipe_directory, tmp_path):
    make_locked_solver(recipe_directory, CALL).solve("Refund for $600, 3 months in?")
    other_recipes = {
        f"fee_{n}": make_recipe_source(
            f"What is fee f{n} on ${{a}} after {{b}} months?", "a=1, b=1", "a"
        )
        for n in range(500)
    }
    model = make_matching_model(CALL)
    solver = Solver(model=model, recipes=write_recipes(tmp_path, **other_recipes), reuse=False)
    assert solver.solve("Refund for $600, 3 months in?").answer == 450
    assert max(len(request.prompt) - request.fixed for request in model.requests) < 700


def test_batch_matches_each_template_once(recipe_directory, tmp_path, model):
    matching_model = make_matching_model(CALL, model)
    rows = [
        PARAPHRASE.format(600, 3),
        "What is 3 plus 4?",
        *map(PARAPHRASE.format, (12, 12), (1, 40), strict=True),
    ]
    results = Solver(model=matching_model, recipes=recipe_directory).solve_many(rows)
    assert [(result.answer, result.status) for result in results] == [
        (450, "confirmed"),
        (7, "confirmed"),
        (11, "confirmed"),
        (None, "unsure"),
    ]
    assert sum("customer paid" in request.prompt for request in matching_model.requests) == 2


def test_locked_column_maps_its_fields_to_the_inputs(recipe_directory, tmp_path):
    data = write_table_file(tmp_path, "m,price,name\n4,4,Al\n3,600,Bo\n6,50,Cy\n")
    output_path = tmp_path / "out.csv"
    solver = make_locked_solver(recipe_directory, CALL)
    summary = solver.solve_file(
        data, output_path, question="After {m} months, what comes back of ${price}?"
    )
    assert ([row[3] for row in read_csv_rows(output_path)[1:]], summary.usage.calls) == (
        ["2.67", "450", "25"],
        2,
    )
    unused_field_summary = solver.solve_file(
        data, output_path, question="Refund {name} ${price} after {m} months?"
    )
    assert unused_field_summary.failed == 3
    declared_question = "What is the refund on a plan that cost ${price} after {m} months?"
    solver_without_model = Solver(model=ScriptedModel(None), recipes=recipe_directory, locked=True)
    assert solver_without_model.solve_many(data, question=declared_question)[1].answer == 450


def test_recorded_replies_meet_the_accuracy_thresholds(tmp_path, sandbox):
    counts = measure_matching(
        "measured", tmp_path, RecordedModel("medium", file_suffix="-matching")
    )
    assert not counts["replies lacking"], (
        "A prompt has changed: RECORD=1 python -m benchmarks matching"
    )
    assert counts["rewordings, right"] >= 40
    assert not any(count for key, count in counts.items() if key.endswith("wrong"))
    assert counts["most calls"] == 2


def spell_number(number):
    """Return `number` in English words."""
    below_twenty = """zero one two three four five six seven eight nine ten eleven twelve thirteen
        fourteen fifteen sixteen seventeen eighteen nineteen""".split()
    tens = "twenty thirty forty fifty sixty seventy eighty ninety".split()
    for scale, scale_word in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= scale:
            quotient, remainder = divmod(number, scale)
            text = f"{spell_number(quotient)} {scale_word}"
            if remainder:
                separator = " and " if scale == 100 else " "
                text += separator + spell_number(remainder)
            return text
    if number < 20:
        return below_twenty[number]
    text = tens[number // 10 - 2]
    return f"{text}-{below_twenty[number % 10]}" if number % 10 else text


@settings(max_examples=200)
@given(st.integers(0, 10**8), st.integers(0, 10**6))
def test_number_words_and_digits_parse_as_single_values(first, second):
    values = find_stated_values(f"We sold {spell_number(first)} lamps for ${second:,}.")
    assert [literal.value for literal in values] == [first, second]
