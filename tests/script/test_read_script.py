"""Extraction and normalization of the code in a model's reply."""

import textwrap

import pytest

from tests.support.files import read_json_lines
from tests.support.models import solve_with_reply, wrap_code
from titan_solver.values.types import is_number

CODE = "def solution(lead=22, lost=8):\n    total = lead + lost\n\n    return total"
INCORRECT_DRAFT = wrap_code(CODE.replace("+", "-"))
QUESTION = "Ed leads by 22 marbles. Doug loses 8. What is the lead now?"


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        wrap_code(CODE),
        f"```py\n{CODE}\n```",
        f"```\n{CODE}\n```",
        f"~~~Python\n{CODE}\n~~~",
        wrap_code(CODE).replace("\n", "\r\n"),
        "1. Here:\n" + textwrap.indent(wrap_code(CODE), "   "),
        wrap_code(textwrap.indent(CODE, "    ")),
        f"```python\n{CODE}",
        f"```python\n{CODE}\n\nThat's all; it gives 41.",
        f"Like so: ```python\n{CODE}```",
        f"Here's how:\n\n{CODE}\n\nIt's 41, isn't it?\n\n41",
        f"{wrap_code(CODE)}\nOutput:\n```\n41\n```",
        f"{wrap_code(CODE)}\n```output\nprint(41)\n```\n```bash\npython x.py\n```",
        f"{wrap_code(CODE)}\nUse it so:\n{wrap_code('print(solution())')}",
        f"{INCORRECT_DRAFT}\nSorry, that is wrong:\n{wrap_code(CODE)}",
        f"{wrap_code('lead = 22')}\nThen:\n{wrap_code('lost = 8')}\n"
        f"So:\n{wrap_code('print(lead + lost)')}",
        f"{wrap_code(CODE)}\nQuestion: 3 and 4?\n{wrap_code('def solution(): return 3 + 4')}",
        "    lead = 22\n    return lead + 8\n```\nThe answer is 41.",
        "lead = 22\n    lost = 8\n    return lead + lost",
        " lead = 22\nreturn lead + 8",
        "def solution():\nlead = 22\nreturn lead + 8",
        "def solution():\n\tlead = 22\n    return lead + 8",
        "def solution():\n    lead = 22\n     lost = 8\n    return lead + lost",
        f"<think>\n{INCORRECT_DRAFT}\n</think>\n{wrap_code(CODE)}",
        f"I'll try\n{INCORRECT_DRAFT}\n</think>\n{CODE}",
        "def solution():\n    return 22 - 8\n</think>\n\n" + CODE,
        wrap_code("def solution(a, b):\n    return a + b\nprint(solution(22, 8))"),
        wrap_code("def solution(a=0, b=0):\n    return a + b\nprint(solution(22, 8))"),
        wrap_code("a = 22\nb = 8\ndef solution(a, b):\n    return a + b"),
        wrap_code(CODE + "\nprint(solution(1, 2))\nprint(solution(5, 6))"),
        wrap_code(CODE + "\nfor n in (1, 5):\n    print(solution(n))"),
        wrap_code(CODE + "\nassert solution() == 41"),
        wrap_code(CODE + "\nif __name__ == '__main__':\n    print('Lead:', solution())"),
        wrap_code("def new_lead():\n    return 22 + 8"),
        wrap_code("def solution():\n    print(22 + 8)"),
        wrap_code("def solution():\n    answer = 22 + 8"),
        wrap_code("22 + 8"),
        wrap_code("answer = 22 + 8\nother = 5"),
        "ans = 22 + 8",
        wrap_code("print('target: 30')"),
        wrap_code("n = 22 + 8\nprint('checking')\nprint(f'The lead is {n} marbles.')"),
        wrap_code("n = 22 + 8\nname = 'Ed'\nprint(f'{name} leads by {n}')"),
        wrap_code("print('Lead: ' + str(22 + 8))"),
        wrap_code("print('Lead: %d' % (22 + 8))"),
        wrap_code("print('Lead: ${:,.2f}'.format(22 + 8))"),
        wrap_code("import numpy as np\nimport pandas\nprint(math.lcm(6, 5))"),
        wrap_code("print(Fraction(60, 2))"),
        wrap_code("(date(2024, 5, 1) - date(2024, 4, 1)).days"),
        wrap_code("(datetime.date(2024, 5, 1) - datetime.date(2024, 4, 1)).days"),
        wrap_code("import numpy as np\nnp.sqrt(900)"),
        wrap_code("from scipy.stats import norm\n60 * norm.cdf(3, loc=3, scale=2)"),
    ],
)
def test_every_reply_format_yields_same_value_in_one_call(reply):
    result = solve_with_reply(reply, QUESTION)
    assert (result.answer, result.error, result.usage.calls) == (30, None, 1)


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is 41.",
        "41",
        "Answer: 41",
        "```\n41\n```",
        "We find that\nx = 41\nwhich is the answer.",
        "",
        f"<think>\n{INCORRECT_DRAFT}",
        f"<think>{INCORRECT_DRAFT}</think>The answer is 41.",
        wrap_code("def solution(a, b):\n    return a + b"),
        wrap_code("def solution():\n    total = 22\n    total = total +* 8\n    return total"),
        f"{INCORRECT_DRAFT}\nNo, rather:\n{wrap_code('def solution(:')}",
        wrap_code("def solution():\n    print('no luck')\n    return None"),
    ],
)
def test_reply_without_computed_value_fails(reply):
    result = solve_with_reply(reply, QUESTION)
    assert (result.status, result.answer) == ("failed", None)
    assert result.error


@pytest.mark.parametrize(
    "text",
    [
        "a\n```\nb\n```python\nc",
        "  \n\n\t x\n   ",
        "<think>a</think>",
        "a\n</think>\nb",
        "return 1",
    ],
)
@pytest.mark.parametrize("wrap", [wrap_code, str])
def test_string_literals_are_preserved(text, wrap):
    assert solve_with_reply(wrap(f'def solution():\n    return """{text}"""')).answer == text


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("print('007')", "007"),
        ("print('target: 007')", "007"),
        ("print('Total: $1,250.50')", 1250.5),
        ("print('The answer is: Bo')", "Bo"),
        ("print('It is even')", "It is even"),
        ("word = 'a: 7'\nprint(word[::1])", "a: 7"),
        ("h = 3 + 4\nm = 2 + 3\nprint(f'{h}:{m:02d}')", "7:05"),
        ("w = 'ca' + 't'\nprint(f'{w}s')", "cats"),
        ("w = 'Bo'.upper()\nprint(f'Hello {w}')", "Hello BO"),
        ("w = 'ab'[::-1]\nprint('Reversed:', w)", "ba"),
        ("for c in 'abc':\n    print(c.upper(), end='')", "ABC"),
        ("for n in range(3):\n    print(n)", [0, 1, 2]),
        ("def solution(n=4):\n    return n\nprint(solution() * 2)", 8),
    ],
)
def test_label_is_removed_from_printed_value(code, value):
    assert solve_with_reply(wrap_code(code)).answer == value


@pytest.mark.parametrize(
    "code",
    [
        CODE,
        "def solution(lead, lost):\n    return lead + lost\nsolution(22, lost=8)",
        "def solution():\n  lead = 22\n  lost = 8\n  n = 0\n  n += lead\n  return n + lost",
        "lead = 22\nlost = 8\nans = lead + lost",
    ],
)
def test_inputs_are_extracted_from_defaults_arguments_and_assignments(code):
    assert solve_with_reply(wrap_code(code), QUESTION).inputs == {"lead": 22, "lost": 8}


@pytest.mark.parametrize(
    ("question", "length"),
    [
        ('How long is "tide"?', 4),
        ("How many are in [7, 8]?", 2),
        ('How long is "tide" or "sea"?', None),
        ('How long are the first 3 of "tide"?', None),
        ("How many are in [a, b]?", None),
    ],
)
def test_single_parameter_is_bound_to_single_question_literal(question, length):
    assert (
        solve_with_reply(wrap_code("def solution(x):\n    return len(x)"), question).answer
        == length
    )


def test_recorded_replies_yield_recorded_values(shared):
    rows = read_json_lines(shared / "replies" / "replies.jsonl")
    answers = [
        solve_with_reply(row["reply"], row["question"] or "?", timeout=2).answer for row in rows
    ]
    is_preserved = [
        is_number(answer) and answer == pytest.approx(row["value"])
        for answer, row in zip(answers, rows, strict=True)
        if row["right"]
    ]
    answered_count = sum(answer is not None for answer in answers)
    print(f"preserved {sum(is_preserved)} of {len(is_preserved)}")
    print(f"a value for {answered_count} of {len(rows)}")
    assert sum(is_preserved) >= 0.97 * len(is_preserved)
    assert answered_count >= 0.92 * len(rows)
