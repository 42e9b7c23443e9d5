"""Which rows of a computed column go to the model, and how many calls they take."""

import polars
import pytest

from tests.support.files import read_csv_rows
from tests.support.models import ScriptedModel, wrap_code
from tests.support.script_model import SKILLS, FakeScriptModel
from titan_solver import ProviderError, Solver

DIVISION_QUESTION = "What is {a} over {b}?"


def test_model_is_called_once_for_each_branch_outcome(batch, model):
    rows = [[f"{n:03}", str(n), "4"] for n in range(9000)]
    summary, output = batch("id,a,b\n" + "\n".join(map(",".join, rows)), question=DIVISION_QUESTION)
    header, *output_rows = read_csv_rows(output)
    assert header == ["id", "a", "b", "answer", "status", "error"]
    assert [row[:3] for row in output_rows] == rows
    assert [float(row[3]) for row in output_rows] == [n / 4 for n in range(9000)]
    assert (summary.rows, summary.reused, summary.usage.calls, model.calls) == (9000, 8998, 4, 4)
    assert sorted(path.name for path in output.parent.iterdir()) == ["in.csv", "out.csv"]


def test_invalid_rows_fail_individually_with_few_model_calls(batch, model):
    summary, output = batch(
        "a,b\n" + "".join(f"{n},2\n{n},0\n{n},\n" for n in range(500)) + "1,2,3\n",
        question=DIVISION_QUESTION,
    )
    output_rows = read_csv_rows(output)[1:]
    assert [row[3] for row in output_rows] == ["confirmed", "failed", "failed"] * 500 + ["failed"]
    assert ("division by zero" in output_rows[1][4], "empty" in output_rows[2][4]) == (True, True)
    assert (summary.failed, model.calls <= 12) == (1001, True)


def test_repeated_ambiguous_row_does_not_exhaust_retries():
    model = FakeScriptModel(
        {
            'Vowels of "{word}"?': tuple(
                f"sum(c in 'aeiou' for c in word{case})" for case in ("", ".lower()")
            )
        }
    )
    results = Solver(model=model, max_calls=2).solve_many(
        ["Idaho", "pear"] * 50, question='Vowels of "{word}"?'
    )
    assert ([result.answer for result in results], model.calls) == ([None, 2] * 50, 4)


def test_timeout_fails_only_its_row():
    model = FakeScriptModel({"Spin {n}.": "n if n != 13 else sum(iter(int, 1))"})
    results = Solver(model=model, timeout=0.2).solve_many(range(40), question="Spin {n}.")
    assert [result.answer for result in results] == [None if n == 13 else n for n in range(40)]
    assert "time limit" in results[13].error


@pytest.mark.parametrize(
    "code",
    [
        "seen = []\ndef solution(n={}):\n    seen.append(n)\n    return n + len(seen)",
        "import math\ndef solution(n={}):\n    math.tau += 1\n    return n + int(math.tau) - 6",
        "import decimal\ndef solution(n={}):\n    decimal.getcontext().prec += 1\n"
        "    return n + decimal.getcontext().prec - 28",
    ],
)
def test_rows_share_no_interpreter_state(code):
    model = ScriptedModel(lambda request: wrap_code(code.format(request.prompt.split()[2])))
    results = Solver(model=model).solve_many(range(100, 120), question="Next {n} ?")
    assert [result.answer for result in results] == list(range(101, 121))


def test_script_must_reproduce_the_examples(batch, model):
    content = "a,b\n" + "".join(f"{n},4\n" for n in range(8, 108))
    assert batch(content, question=DIVISION_QUESTION, examples=[("9,2", "4.5")])[0].failed == 0
    summary, _ = batch(content, question=DIVISION_QUESTION, examples=[({"a": 9, "b": 2}, 4)])
    assert (summary.failed, "where 4 is right" in model.prompts[-1]) == (100, True)
    assert model.calls < 40


def test_resumed_batch_keeps_exact_values(model, tmp_path):
    class OutOfCreditModel(FakeScriptModel):
        async def complete(self, request):
            if "Stop" in request.prompt:
                raise ProviderError("The account has no credit; top it up.")
            return await super().complete(request)

    questions = ["What is 1234567890123456789 over 100?", "Day 3?", "Stop: what?"]
    failing_model = OutOfCreditModel(SKILLS | {"Day {n}?": "date(2024, 1, 1) + timedelta(n)"})
    with pytest.raises(ProviderError):
        Solver(model=failing_model, reuse=False).solve_file(
            questions, tmp_path / "o.csv", concurrency=1
        )
    (tmp_path / ".o.csv.titan").rename(tmp_path / ".o.parquet.titan")
    Solver(model=model, reuse=False).solve_file(questions[:2], tmp_path / "o.parquet")
    answers = polars.read_parquet(tmp_path / "o.parquet")["answer"].to_list()
    assert (answers, model.calls) == (["12345678901234567.89", "2024-01-04"], 0)
