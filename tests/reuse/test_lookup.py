"""Answering questions from stored scripts."""

import asyncio
import datetime
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import ScriptedModel, wrap_code
from tests.support.script_model import SKILLS, FakeScriptModel
from titan_solver import NoAnswerError, Solver, UsageError, replay, solve
from titan_solver.sandbox.isolation import may_share_instance

STRAWBERRY = 'How many "r" are in "strawberry"?'
MISSISSIPPI = 'How many "s" are in "mississippi"?'


def solve_after_storing(first, code, second, **options):
    model = ScriptedModel(wrap_code(code))
    with Solver(model=model) as solver:
        assert solver.solve(first).status == "confirmed"
        model.reply = "No idea."
        return solver.solve(second, **options)


def test_known_pattern_is_answered_without_a_model_call(solver, model, tmp_path):
    assert not solver.solve(STRAWBERRY).reused
    result = solve(MISSISSIPPI, model=model, trace=tmp_path / "t.json")
    assert (result.answer, result.status, result.reused, model.calls) == (4, "confirmed", True, 2)
    assert result.inputs == {"letter": "s", "word": "mississippi"}
    assert replay(tmp_path / "t.json").answer == 4


@pytest.mark.parametrize(
    ("first", "code", "second", "answer"),
    [
        ("15% off $80?", "def solution(r=0.15, p=80): return p * (1 - r)", "7% off $1,000?", 930),
        ("Sum 3, 5.", "def solution(n=[3, 5]): return sum(n)", "Sum 40, 2.", 42),
        ("Top of [4, 9, 5]?", "n = [4, 9, 5]\nprint(max(n))", "Top of [1, 2, 3, 8]?", 8),
        ("Digits of 4096?", "def solution(n='4096'): return len(n)", "Digits of 17?", 2),
        ("Ten times 0.5?", "def solution(x=0.5): return int(x * 100)", "Ten times 0.29?", 29),
        (
            'Is "abc" mirrored?',
            "def solution(w='abc'): return w == w[::-1]",
            'Is "abba" mirrored?',
            True,
        ),
        (
            'Vowels in "ab"?',
            "def solution(w='ab'): return w.lower().count('a')",
            'Vowels in "A a"?',
            2,
        ),
        (
            "A week after March 3, 2024?",
            "def solution(d=date(2024, 3, 3)): return d + timedelta(7)",
            "A week after 2023-12-30?",
            datetime.date(2024, 1, 6),
        ),
    ],
)
def test_stored_script_accepts_new_inputs(first, code, second, answer):
    result = solve_after_storing(first, code, second)
    assert (result.answer, result.reused) == (answer, True)


@pytest.mark.parametrize(
    ("first", "code", "second"),
    [
        ('Over 3 in "a b"?', "def solution(t='a b'): return len(t) > 3", 'Over 1 in "a b"?'),
        ("5 rows of 5?", "def solution(a=5, b=5): return a * b", "5 rows of 7?"),
        ("5 rows of 5?", "def solution(a=5): return a * a", "6 rows of 7?"),
        ("4 and 9?", "def solution(a=4, b=9): return a * 2", "4 and 10?"),
        ("Input: red fox", "def solution(t='red fox'): return t.upper()", "Input: red fox then go"),
        (
            "7 cats. Days in 3 weeks?",
            "def solution(w=3, d=7): return w * d",
            "9 cats. Days in 3 weeks?",
        ),
        ("80 plus half?", "def solution(p=80): return p + 40", "60 plus half?"),
        ("Sum to 500.", "def solution(n=500): return sum(range(n)) + 500", "Sum to 10."),
        ('Ends of "lamps"?', "def solution(w='lamps'): return w[0] + w[4]", 'Ends of "lanterns"?'),
        ('"kg" of 5?', "def solution(u='kg', n=5): return n if u == 'kg' else 0", '"lb" of 5?'),
        ('"a" in "ab"?', "def solution(c='a', w='ab'): return list(w).count(c)", '"ab" in "ab"?'),
        ('Letters in "pear"?', "def solution(w='pear'): return len(w)", 'Letters in "a pear"?'),
        ("Sum [4, 9].", "def solution(n=[4, 9]): return n[0] + n[1]", "Sum [4, 9, 5]."),
        ("Share 12 by 4.", "def solution(a=12, b=4): return a // b", "Share 13 by 4."),
        ("Gap from 3 to 9?", "def solution(a=3, b=9): return b - a", "Gap from 3 to -9?"),
        ("How many of 9 less 3?", "def solution(a=9, b=3): return a - b", "How many of 4 less 8?"),
        ("Digits in 4096?", "def solution(n=4096): return len(str(n))", "Digits in 007?"),
        ("Share 12 by 4.", "def solution(a=12, b=4): return a / b", "Share 12 by 0."),
        ("Add 3 to 9.", "def solution(a=3, b=9): return a + b", "Add 3 to 9 twice."),
    ],
)
def test_unverified_inputs_are_a_cache_miss(first, code, second):
    result = solve_after_storing(first, code, second)
    assert (result.reused, result.answer) == (False, None)


def test_disagreeing_programs_are_a_cache_miss():
    model = FakeScriptModel({"Gap of {a} and {b}?": ("a - b", "abs(a - b)")})
    with Solver(model=model, max_calls=2) as solver:
        solver.solve("Gap of 9 and 4?")
        assert solver.solve("Gap of 8 and 5?").reused
        assert solver.solve("Gap of 3 and 7?").status == "unsure"


def test_key_includes_type_history_model_and_base_url(solver, model, server, served):
    solver.solve(STRAWBERRY)
    assert not solver.solve(MISSISSIPPI, type=str).reused
    assert not solver.solve(MISSISSIPPI, history=[{"role": "user", "content": "Hi"}]).reused
    assert not solve(MISSISSIPPI, model=model, reuse=False).reused
    assert not solve(MISSISSIPPI, model=model, method="titan").reused
    server.reply = model
    for url in (server.url, server.url + "/v1"):
        assert not solve(MISSISSIPPI, model=model.name, base_url=url).reused


def test_concurrent_questions_of_one_pattern_share_model_calls(solver, model):
    async def solve_concurrently():
        return await asyncio.gather(*(solver.asolve(f"What is {n} plus 4?") for n in range(5, 45)))

    assert [result.answer for result in asyncio.run(solve_concurrently())] == list(range(9, 49))
    assert model.calls == 2


WORDS = st.text("abAB 1,é", max_size=8)
NUMBERS = st.integers(-20, 20) | st.sampled_from([0.5, 2.25, 100])


@settings(max_examples=25)
@given(st.lists(st.tuples(NUMBERS, NUMBERS, WORDS), min_size=2, max_size=5))
def test_reused_answers_are_always_correct(rows):
    with Solver(model=FakeScriptModel(SKILLS)) as solver:
        solver.engine.store.delete_scripts(None)
        solver.solve("What is 50 minus 8?")
        assert solver.solve("What is 70 minus 9?").reused
        for a, b, word in rows:
            expected = {
                f"What is {a} minus {b}?": a - b,
                f'Reverse "{word}".': word[::-1],
                f'How many vowels are in "{word}"?': word.lower().count("a"),
            }
            for question, answer in expected.items():
                first = solver.solve(question)
                repeated = solver.solve(question)
                if first.error:  # Degenerate inputs, such as an empty string, can't be validated.
                    assert question.count('""') or a == b
                else:
                    assert (first.answer, repeated.answer, repeated.reused) == (
                        answer,
                        answer,
                        True,
                    )


def test_compile_returns_a_function(solver, model):
    vowels = solver.compile('How many vowels are in "{word}"?', word="banana")
    assert (vowels(word="queue"), vowels('A "quoted" {x}'), model.calls) == (4, 4, 2)
    over = solver.compile("What is {a} over {b}?", a=6, b=6, type=float)
    assert (over(a=1.5, b=-3), model.calls) == (-0.5, 6)
    with pytest.raises(NoAnswerError):
        over(a=1, b=0)
    with pytest.raises(UsageError, match="word"):
        vowels(text="queue")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import math\nfrom re import compile as c\nmath.floor(1)", True),
        ("seen = []\nseen.append(1)", True),
        ("import math\nmath.pi = 3", False),
        ("import math\nm = math", False),
        ("from decimal import getcontext", False),
        ("import calendar\ncalendar.mdays.append(1)", False),
        ("import random", False),
        ("__builtins__['len'] = 1", False),
    ],
)
def test_only_scripts_without_global_side_effects_share_an_instance(code, expected):
    assert may_share_instance(code) == expected


def test_compiled_script_calls_the_model_for_an_uncovered_outcome():
    model = ScriptedModel(wrap_code("def solution(word='banana'):\n    return word.count('a')"))
    count = Solver(model=model).compile(
        'How often is the first letter of the alphabet in "{word}"?', word="banana"
    )
    model.reply = wrap_code("def solution(word='Ada'):\n    return word.lower().count('a')")
    assert (count("Pear"), len(model.requests), count("Ada"), count("Anna")) == (1, 2, 2, 2)


def test_scripts_command_lists_shows_exports_and_deletes(titan, solver, tmp_path):
    solver.solve("What is 1.5 times 4?")
    (line,) = titan("scripts", "list").stdout.splitlines()
    script_id = line.split()[0]
    assert line.endswith("What is {a} times {b}?")
    assert "a * b" in titan("scripts", "show", script_id[:6]).stdout
    (tmp_path / "times.py").write_text(titan("scripts", "export", script_id).stdout)
    command = [sys.executable, "-S", tmp_path / "times.py", "0.1", "3"]
    assert subprocess.check_output(command, text=True) == "0.3\n"
    assert titan("scripts", "forget", script_id).returncode == 0
    assert not solver.solve("What is 2.5 times 4?").reused
    assert titan("scripts", "show", "nothing").returncode == 2


def test_cache_hit_imports_no_provider_library(server, served, model):
    server.reply = model
    solve(STRAWBERRY, **served)
    code = "import sys; from titan_solver import solve\n"
    code += f"print(solve({MISSISSIPPI!r}, **{served}).answer, *sys.modules)"
    answer, *loaded_modules = subprocess.check_output(
        [sys.executable, "-c", code], text=True
    ).split()
    unexpected_modules = {"pydantic_ai", "openai", "xllamacpp", "titan_solver.tables.table"}
    assert (answer, unexpected_modules & set(loaded_modules)) == ("4", set())
