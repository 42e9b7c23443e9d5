"""A stored script is reused only for inputs that its cases have verified."""

import datetime
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import ScriptedModel, wrap_code
from tests.support.script_model import FakeScriptModel
from titan_solver import Solver, replay
from titan_solver._support.loop import run_sync
from titan_solver.engine.recompute import recompute_result
from titan_solver.question.task import Task
from titan_solver.script.instrument import instrument_program

PAY_QUESTION = "Pay for {hours} hours at $20, and half as much again past 40 hours?"
OVERTIME_SCRIPT = "def solution(hours={}, limit=40):\n    return 20 * limit + (hours - limit) * 30"
REGULAR_SCRIPT = "def solution(hours={}, limit=40):\n    return 20 * hours"
GENERAL_SCRIPT = (
    "def solution(hours={}, limit=40):\n    return 20 * hours + max(0, hours - limit) * 10"
)


def create_payroll_model(generalization_cue):
    """Return a model that handles one branch, or both if its prompt has `generalization_cue`."""

    def create_reply(request):
        hours = int(re.search(r"Pay for (\d+)", request.prompt)[1])
        is_general = generalization_cue and generalization_cue in request.prompt
        single_branch_script = OVERTIME_SCRIPT if hours > 40 else REGULAR_SCRIPT
        return wrap_code((GENERAL_SCRIPT if is_general else single_branch_script).format(hours))

    return ScriptedModel(create_reply)


def solve_pay(solver, hours):
    result = solver.solve(PAY_QUESTION.format(hours=hours))
    return result.answer, result.reused


@pytest.mark.parametrize(
    "generalization_cue", ["hours=45, limit=40 gives 950", "where 950 is right"]
)
def test_new_branch_outcome_goes_to_the_model_with_the_stored_cases(generalization_cue):
    solver = Solver(model=create_payroll_model(generalization_cue))
    assert [solve_pay(solver, hours) for hours in (45, 50, 33, 25, 60, 45)] == [
        (950, False), (1100, True), (660, False), (500, True), (1400, True), (950, True)
    ]  # fmt: skip


def test_script_that_fails_a_case_answers_only_its_question_until_deleted():
    solver = Solver(model=create_payroll_model(None))
    assert solve_pay(solver, 45) == (950, False)
    regular_result = solver.solve(PAY_QUESTION.format(hours=30))
    assert [solve_pay(solver, hours) for hours in (45, 30)] == [(950, True), (600, True)]
    assert solve_pay(solver, 50) == (1100, False)
    solver.engine.store.delete_scripts(regular_result.script_id)
    assert solve_pay(solver, 55) == (1250, True)


def test_column_takes_a_bounded_number_of_model_calls():
    rows = [{"hours": 20 + n % 37} for n in range(2000)]
    expected = [20 * row["hours"] + 10 * max(0, row["hours"] - 40) for row in rows]
    model = create_payroll_model("gives")
    assert [
        result.answer for result in Solver(model=model).solve_many(rows, question=PAY_QUESTION)
    ] == expected
    assert len(model.requests) <= 10
    single_branch_model = create_payroll_model(None)
    single_branch_model.name = "stubborn"
    results = Solver(model=single_branch_model).solve_many(rows, question=PAY_QUESTION)
    assert all(
        result.answer == answer or "--example" in result.needs[0]
        for result, answer in zip(results, expected, strict=True)
    )
    assert len(single_branch_model.requests) <= 30


DAYS_QUESTION = "Days from day {a} to day {b}?"
DAY_RANGES = [{"a": n, "b": 2 * n + 7} for n in range(3, 410)]


def test_disagreement_yields_one_request_that_an_example_resolves():
    model = FakeScriptModel({DAYS_QUESTION: ("b - a", "b - a + 1")})
    results = Solver(model=model, max_calls=2).solve_many(DAY_RANGES, question=DAYS_QUESTION)
    (clarification_request,) = {result.needs[0] for result in results}
    assert (model.calls, "--example 3,13=10 or --example 3,13=11" in clarification_request) == (
        2,
        True,
    )
    assert [candidate.value for candidate in results[-1].candidates] == [416, 417]
    resolved_results = Solver(model=model).solve_many(
        DAY_RANGES, question=DAYS_QUESTION, examples=[("3,13", "10")]
    )
    assert [result.answer for result in resolved_results] == [
        row["b"] - row["a"] for row in DAY_RANGES
    ]


def test_example_permanently_overrides_a_wrong_case():
    Solver(model=FakeScriptModel({DAYS_QUESTION: "b - a"})).solve_many(
        DAY_RANGES[:9], question=DAYS_QUESTION
    )
    model = FakeScriptModel({DAYS_QUESTION: "b - a + 1"})
    for examples in ([("1,2", "2")], []):
        results = Solver(model=model).solve_many(
            DAY_RANGES, question=DAYS_QUESTION, examples=examples
        )
        assert [result.answer for result in results] == [
            row["b"] - row["a"] + 1 for row in DAY_RANGES
        ]
    assert model.calls == 2


def test_categories_and_names_take_a_bounded_number_of_model_calls():
    def create_reply(request):
        runner, n, unit = re.search(r"(\w+) ran (\d+) (\w+)", request.prompt).groups()
        body = "n * 1000 if unit == 'km' else n"
        body = "n * {'km': 1000, 'm': 1, 'laps': 400}[unit]" if "laps" in request.prompt else body
        return wrap_code(f"def solution(who={runner!r}, n={n}, unit={unit!r}):\n    return {body}")

    model = ScriptedModel(create_reply)
    metres_per_unit = {"m": 1, "km": 1000, "laps": 400}
    rows = [
        {"who": f"A{'bcdefghi'[n % 8] * (n + 1)}", "n": n + 2, "unit": [*metres_per_unit][n % 3]}
        for n in range(300)
    ]
    results = Solver(model=model).solve_many(rows, question="{who} ran {n} {unit}. Metres?")
    assert [result.answer for result in results] == [
        row["n"] * metres_per_unit[row["unit"]] for row in rows
    ]
    assert len(model.requests) <= 50


def test_non_identifier_field_names_are_supported():
    def create_reply(request):
        parameters = re.findall(r"(\w+) \((\d+)\)", request.prompt)
        signature = ", ".join(f"{name}={value}" for name, value in parameters)
        return wrap_code(f"def solution({signature}):\n    return {' * '.join(dict(parameters))}")

    rows = [{"class": n, "2nd price": 7} for n in (3, 4, 5)]
    results = Solver(model=ScriptedModel(create_reply)).solve_many(
        rows, question="{class} by {2nd price}?"
    )
    assert [(result.answer, result.reused) for result in results] == [
        (21, False),
        (28, True),
        (35, True),
    ]


def test_false_input_is_passed_as_false():
    model = ScriptedModel(wrap_code("def solution(n=8, vip=True):\n    return n * 2 if vip else n"))
    compute_points = Solver(model=model).compile("Points for {n}, doubled if {vip}?", n=8, vip=True)
    model.reply = model.reply.replace("True", "False")
    assert [
        compute_points(8, False),
        compute_points(5, False),
        compute_points(5, True),
        len(model.requests),
    ] == [
        8,
        5,
        10,
        4,
    ]


def test_ambiguous_literal_is_confirmed_by_a_second_question():
    solver = Solver(model=FakeScriptModel({"{price} less {off} is what price?": "price - off"}))
    results = [solver.solve(f"{n} less 3 is what price?") for n in (20, 30, 40)]
    assert [(result.answer, result.reused) for result in results] == [
        (17, False),
        (27, False),
        (37, True),
    ]


@pytest.mark.parametrize(
    ("first", "code", "second", "answer"),
    [
        ("What is 7 + 12?", "def solution(a=7, b=12): return a + b", " what  is 5+6 ", 11),
        ('Add "!" to "hi".', "def solution(a='!', b='hi'): return b + a", 'add "?" to "yo"', "yo?"),
        (
            "Newer: 3.9 or 3.11?",
            "def solution(a='3.9', b='3.11'): return max(a, b, key=len)",
            "Newer: 3.8 or 3.10?",
            "3.10",
        ),
        ("Places of 3.14?", "def solution(x=3.14): return len(str(x)) - 2", "Places of 2.500?", 3),
        ("Twice 3.14?", "def solution(x=3.14): return 2 * x", "Twice 2.50?", 5),
        ('Flip "ab".', "def solution(w='ab'): return w[::-1]", 'Flip "Né à".', "à éN"),
    ],
)
def test_equivalent_question_reuses_the_script(first, code, second, answer, tmp_path):
    solver = Solver(model=ScriptedModel(wrap_code(code)))
    solver.solve(first)
    result = solver.solve(second, trace=tmp_path / "t.json")
    assert (result.answer, result.reused) == (answer, True)
    assert replay(tmp_path / "t.json").answer == answer


@pytest.mark.parametrize(
    ("first", "code", "second"),
    [
        ("What is 5!", "def solution(n=5): return math.factorial(n)", "What is 6?"),
        (
            "Length of: hi there!",
            "def solution(t='hi there!'): return len(t)",
            "Length of: hi there",
        ),
        (
            "$2 each for 6, less past 9?",
            "def solution(p=2, n=6): return p * n",
            "$2 each for 12, less past 9?",
        ),
        (
            "Hive 6 has 8 bees. Legs?",
            "def solution(n=8, k=6): return n * k",
            "Hive 7 has 8 bees. Legs?",
        ),
        (
            "2nd of [3, 9, 4]?",
            "def solution(xs=[3, 9, 4]): return sorted(xs)[-2]",
            "2nd of [9, 9, 4]?",
        ),
        ("9 less 3?", "def solution(a=9, b=3): return a + -1 * b", "4 less 8?"),
        ('Lines of "ab"?', "def solution(t='ab'): return len(t) + 1", 'Lines of ""?'),
        ("Sum 1, 5.", "def solution(a=1, b=5): return a + b", "Sum 2,7."),
        ("Places of 3.1?", "def solution(): return len('3.1'.split('.')[1])", "Places of 3.10?"),
        (
            "9 less 4, in 3s?",
            "def solution(a=9, b=4, c=3):\n  a -= b\n  return abs(a) * c",
            "2 less 4, in 3s?",
        ),
        (
            'Vowels of "pear"?',
            "def solution(w='pear'): return sum(c in 'aeiou' for c in w)",
            'Vowels of "søren"?',
        ),
        (
            '5 "mi" in m?',
            "def solution(n=5, u='mi'): return n * (1000 if u == 'km' else 1609)",
            '5 "ft" in m?',
        ),
        (
            '5 "mi" in m?',
            "def solution(n=5, u='mi'): return n * (1000 if u == 'km' else 1609)",
            '5 "km" in m?',
        ),
    ],
)
def test_possibly_different_question_is_not_reused(first, code, second):
    solver = Solver(model=ScriptedModel(wrap_code(code)))
    assert solver.solve(first).status == "confirmed"
    assert not solver.solve(second).reused


def test_date_dependent_case_runs_at_its_reference_time():
    code = "def solution(day=date(2090, 1, 5)):\n    return (day - date.today()).days"
    solver = Solver(model=ScriptedModel(wrap_code(code)))
    store = solver.engine.store
    first = solver.solve("Days until 2090-01-05?")
    script = store.get_script(first.script_id)
    (case,) = store.list_cases([script.pattern_key] * 2)[0]
    backdated_fields = {
        "reference_time": case.reference_time - datetime.timedelta(3),
        "answer": case.answer + 3,
    }
    store.add_script(script, [replace(case, **backdated_fields)])
    later = solver.solve("Days until 2090-01-07?")
    assert (later.answer, later.reused) == (first.answer + 2, True)


def test_reused_result_reports_current_inputs_script_and_votes():
    code = "def solution(balance=-50, paid=[110, 20], share=15 / 100):\n"
    code += "    # Add what stays.\n    return balance + sum(paid) * (1 - share)"
    solver = Solver(model=ScriptedModel(wrap_code(code)), samples=3)
    first = solver.solve("Overdrawn by $50, I pay in $110 and $20, less 15%. Balance?")
    question = "Overdrawn by $70, I pay in $310 and $90, less 25%. Balance?"
    later = solver.solve(question)
    assert later.inputs == {"balance": -70, "paid": [310, 90], "share": 0.25}
    assert "(balance=-70, paid=[310, 90], share=0.25):\n    # Add" in later.script
    assert (later.answer, later.candidates[0].votes) == (230, 3)
    assert later.script_id == first.script_id == solver.engine.store.list_scripts()[0].id
    edited = recompute_result(solver.engine, Task(question), later.script, {"share": "0.5"})
    assert run_sync(edited).answer == 130


ARITHMETIC_EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "7"]),
    lambda inner: st.tuples(inner, st.sampled_from(["-", "/", "//", "%", "+"]), inner).map(
        lambda parts: f"({' '.join(parts)})"
    ),
    max_leaves=5,
)


@settings(max_examples=60)
@given(
    ARITHMETIC_EXPRESSIONS,
    st.sampled_from(["-", "/", "//", "%"]),
    st.integers(-9, 9),
    st.integers(1, 9),
)
def test_instrumentation_does_not_change_a_program_value(sandbox, formula, operator, a, b):
    program = f"x = {formula}\nx {operator}= b\n[x, divmod(a, b), {{a}} - {{b}}]"
    (uninstrumented_value,), _ = run_sync(sandbox.run_cases(program, ["a", "b"], [[a, b]], 10))
    ((value, outcome_markers),), _ = run_sync(
        sandbox.run_cases(instrument_program(program).program, ["a", "b"], [[a, b]], 10)
    )
    assert value == uninstrumented_value
    expected = f"`divmod(a, b)` {'leaves a remainder' if a % b else 'comes out even'}"
    assert not isinstance(value, list) or expected in instrument_program(program).decode_outcomes(
        outcome_markers
    )


def test_unused_string_field_takes_a_bounded_number_of_model_calls():
    model = FakeScriptModel({'"{word}" buys {n} at 3 each. Cost?': "n * 3"})
    rows = [{"word": f"Al{'aeiou'[n % 5]}{'x' * n}", "n": n + 5} for n in range(200)]
    results = Solver(model=model).solve_many(rows, question='"{word}" buys {n} at 3 each. Cost?')
    assert ([result.answer for result in results], model.calls <= 12) == (
        [3 * row["n"] for row in rows],
        True,
    )


def test_repeated_disagreement_stops_the_vote_early():
    def create_reply(request):
        a, b = re.search(r"day (\d+) to day (\d+)", request.prompt).groups()
        return wrap_code(
            f"def solution(a={a}, b={b}):\n    return b - a + {int(request.sample in (1, 3))}"
        )

    model = ScriptedModel(create_reply)
    results = Solver(model=model).solve_many(DAY_RANGES, question=DAYS_QUESTION)
    assert ({result.status for result in results}, len(model.requests)) == ({"unsure"}, 7)
    assert all("--example" in result.error for result in results)


def test_newer_script_does_not_override_an_older_one():
    model = ScriptedModel(wrap_code("def solution(n=12):\n    return n * 2"))
    solver = Solver(model=model)
    solver.solve("Twice 12?")
    model.reply = wrap_code("def solution(n=-3):\n    return n * 2 if n < 20 else 0")
    assert [solver.solve(f"Twice {n}?").answer for n in (-3, 25)] == [-6, 50]


def test_reused_answer_prefers_the_unrounded_script():
    solver = Solver(model=FakeScriptModel({"Share {a} by {b}.": ("round(a / b, 2)", "a / b")}))
    solver.solve("Share 101 by 4.")
    result = solver.solve("Share 100 by 7.")
    assert (result.answer, result.reused) == (100 / 7, True)


def test_stored_script_falls_back_to_floats_if_exact_arithmetic_times_out():
    solver = Solver(
        model=FakeScriptModel({"Harmonic {n}?": "round(sum(1 / k for k in range(1, n)), 6)"})
    )
    solver.solve("Harmonic 9?")
    result = solver.solve("Harmonic 100001?")
    assert (result.answer, result.reused) == (12.090146, True)


def test_questions_that_differ_in_punctuation_share_a_script():
    model = FakeScriptModel({"hat is {a} plus {b}": "a + b"})
    questions = ["What is 5 plus 4?", "what is 6 plus 4", "What is 7 plus 4."]
    results = Solver(model=model).solve_many(questions)
    assert ([result.answer for result in results], model.calls) == ([9, 10, 11], 2)


def test_number_in_the_history_is_not_a_slot():
    solver = Solver(model=ScriptedModel(wrap_code("def solution(a=30, b=8):\n    return a - b")))
    results = [
        solver.solve("Less 8?", history=[{"role": "user", "content": f"I have {n}."}])
        for n in (30, 50)
    ]
    assert [result.reused for result in results] == [False, False]


def test_previous_table_answer_is_never_sent_to_the_model():
    model = FakeScriptModel({"Name in row {n}?": "rows[n]['name']"})
    solver = Solver(model=model, preview_rows=0)
    rows = [{"name": "Al"}, {"name": "Secret"}, {"name": "Bo"}]
    assert [solver.solve(f"Name in row {n}?", data=rows).answer for n in (1, -1)] == [
        "Secret",
        "Bo",
    ]
    assert (model.calls, "Secret" in "".join(model.prompts)) == (4, False)
