"""`solve_file` and `solve_many`: ordering, formats, validation and resumption."""

import os
import subprocess
import sys
import threading

import pandas
import polars
import pytest
from python_calamine import CalamineWorkbook

from tests.support.files import read_csv_rows, read_json_lines
from tests.support.scripted_server import failure
from titan_solver import ProviderError, Solver, UsageError

DIVISION_QUESTION = "What is {a} over {b}?"


def test_output_rows_keep_the_input_order(batch, model):
    questions = [f"What is {n + 10} {word} 3?" for n in range(50) for word in ("plus", "times")]
    summary, output = batch("\n".join([*questions, "Well, what?"]), "out.jsonl", "in.txt")
    *lines, last = read_json_lines(output)
    assert [line["question"] for line in lines] == questions
    assert [line["answer"] for line in lines] == [
        value for n in range(10, 60) for value in (n + 3, n * 3)
    ]
    assert (last["status"], summary.reused, lines[5]["inputs"]) == ("failed", 98, {"a": 12, "b": 3})


def test_formulas_are_escaped_and_input_columns_are_preserved(batch):
    content = "word,answer\n1+1=,=mine\nab,x\n"
    _, output = batch(content, "out.tsv", question='Reverse "{word}".')
    assert read_csv_rows(output, "\t")[:2] == [
        ["word", "answer", "titan_answer", "titan_status", "titan_error"],
        ["1+1=", "=mine", "'=1+1", "confirmed", ""],
    ]
    _, output = batch(content, "out.xlsx", question='Reverse "{word}".')
    sheet = (
        CalamineWorkbook.from_path(output)
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert sheet[1][:3] == ["1+1=", "=mine", "=1+1"]


def test_large_integers_keep_every_digit(batch):
    content = "a,b\n-3,4\n123456789012,1000000007\n"
    question = "What is {a} times {b}?"
    large_product = str(123456789012 * 1000000007)
    assert [row[2] for row in read_csv_rows(batch(content, question=question)[1])[1:]] == [
        "-12",
        large_product,
    ]
    workbook = CalamineWorkbook.from_path(batch(content, "out.xlsx", question=question)[1])
    assert [
        row[2] for row in workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:]
    ] == [-12, large_product]
    output = batch(content, "out.parquet", question=question)[1]
    assert polars.read_parquet(output)["answer"].to_list() == ["-12", large_product]


def test_typed_sources_keep_their_column_types(solver, tmp_path):
    frame = polars.DataFrame({"a": [6, None, 1], "b": [3.0, 1.0, 4.0], "tags": [[1], [], [2]]})
    frame.write_parquet(tmp_path / "in.parquet")
    solver.solve_file(tmp_path / "in.parquet", tmp_path / "out.parquet", question=DIVISION_QUESTION)
    output = polars.read_parquet(tmp_path / "out.parquet")
    assert (output.select(frame.columns).equals(frame), output["answer"].to_list()) == (
        True,
        [2, None, 0.25],
    )
    for source in (frame, pandas.DataFrame(frame.to_dicts()), frame.to_dicts()):
        assert [
            result.answer for result in solver.solve_many(source, question=DIVISION_QUESTION)
        ] == [2, None, 0.25]


def test_malformed_json_line_fails_only_its_row(batch):
    content = '{"question": "What is 5 plus 4?", "model": "T"}\n{oops\n{"id": 1.10}\n'
    first, second, third = read_json_lines(batch(content, "out.jsonl", "in.jsonl")[1])
    assert (first["answer"], first["model"], first["titan_model"]) == (9, "T", "programmer")
    assert ("{oops" in second["error"], "question" in third, third["id"]) == (True, False, 1.1)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"out": "in.csv"}, "never overwritten"),
        ({"out": "out.doc"}, "unsupported extension"),
        ({"question": "What is {c}?"}, "its columns are a, b"),
        ({"question": "What?"}, "no field"),
        ({}, "no header with question"),
    ],
)
def test_usage_error_is_raised_before_any_model_call(batch, model, options, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        batch("a,b\n1,2\n", **options)
    assert not model.calls


def test_provider_error_leaves_the_existing_output_unchanged(server, served, tmp_path):
    server.reply = failure(401, "No")
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(ProviderError):
        Solver(**served).solve_file(["Why?"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "old"


def test_killed_batch_resumes_without_repeating_model_calls(titan, server, served, model, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(f"What is {n} plus 200?" for n in range(100)))
    threshold_reached = threading.Event()
    killed = threading.Event()

    def handle_request(request):
        if len(server.seen) > 80 and not killed.is_set():
            threshold_reached.set()
            killed.wait(60)
        return model(request)

    server.reply = handle_request
    arguments = ["batch", "in.txt", "-o", "out.csv", "--method", "pal-zs", "--concurrency", "1"]
    environment = {"TITAN_MODEL": "m", "TITAN_BASE_URL": served["base_url"]}
    command = [sys.executable, "-m", "titan_solver", *arguments]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment) as process:
        assert threshold_reached.wait(120)
        process.kill()
    killed.set()
    assert not (tmp_path / "out.csv").exists()
    completed_process = titan(*arguments, **environment)
    assert (
        completed_process.returncode,
        len(server.seen),
        "100 rows" in completed_process.stderr,
    ) == (0, 101, True)
    assert [row[1] for row in read_csv_rows(tmp_path / "out.csv")[1:]] == [
        str(n + 200) for n in range(100)
    ]
