"""Property-based tests of reply parsing and code normalization."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import solve_with_reply, wrap_code
from titan_solver import NoAnswerError
from titan_solver.methods.prose_parsing import extract_prose_answer
from titan_solver.question.task import Task
from titan_solver.script import read_script

REPLY_FRAGMENTS = [
    *("```", "```python", "~~~", "\n", "\n", "\n    ", "\r\n", "\t", " ", '"""', "'", "#", "\0"),
    *("def solution():", "def solution(a, *b, c):", "def f(a=1):", "return ", "return 1", "x = "),
    *("print(", "print(f'a {x:.2f} {y!r}')", "print('%d' % x)", ")", "[", "solution()", "f()"),
    *("<think>", "</think>", "import numpy as np", "np.pi", "if x:", "1", "answer", "Answer: "),
    *("class A:", "yield", "é", "\\", "{[1]}", "x += 1", "print(*x)", "1/2", "9" * 400, "-" * 300),
]
replies = st.text() | st.lists(st.sampled_from(REPLY_FRAGMENTS), max_size=25).map("".join)
expressions = st.recursive(
    st.sampled_from(["a", "b", "len(text)"]) | st.integers(0, 99).map(str),
    lambda children: st.tuples(children, st.sampled_from("+-*"), children).map(
        lambda parts: f"({''.join(parts)})"
    ),
    max_leaves=5,
)
statements = st.one_of(
    st.just(""),
    st.just("# return 0"),
    expressions.map("a = {}".format),
    expressions.map("print('step:', {})".format),
    expressions.map("if {} > 50:\n        b += 1".format),
    expressions.map("for _ in range(3):\n\n        b -= {}".format),
)
string_fragments = st.lists(
    st.sampled_from(
        [fragment for fragment in REPLY_FRAGMENTS if not set(fragment) & set('"\\\0\r')]
    ),
    max_size=8,
)


@settings(max_examples=1000)
@given(replies)
def test_reply_parsers_raise_only_no_answer_error(reply):
    with suppress(NoAnswerError):
        assert read_script(reply, Task('Is "a" 1?').question_values).program
    with suppress(NoAnswerError):
        assert extract_prose_answer(reply, "") is not None


@settings(max_examples=200)
@given(
    st.lists(statements, max_size=5),
    string_fragments.map("".join),
    st.sampled_from([str, wrap_code]),
)
def test_normalization_preserves_result_of_valid_script(body, text, wrap):
    lines = [f'text = """{text}"""', *body, "return [a, b, text]"]
    code = "def solution(a=2, b=3):\n" + "\n".join(f"    {line}" for line in lines)
    scope = {}
    exec(code, scope)
    assert solve_with_reply(wrap(code)).answer == scope["solution"]()
