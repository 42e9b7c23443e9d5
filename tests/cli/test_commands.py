"""The CLI's output, exit codes, traces and progress."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stdout
from types import SimpleNamespace

import pytest

from tests.support.models import solve_with_reply, wrap_code
from tests.support.scripted_server import failure
from titan_solver import Usage, UsageError, replay, solve
from titan_solver._support import extras
from titan_solver.batch.runner import Progress
from titan_solver.cli import run_progress
from titan_solver.cli.render import render_result


@pytest.fixture
def run_ask(titan, served):
    settings = {"TITAN_MODEL": served["model"], "TITAN_BASE_URL": served["base_url"]}
    return lambda *arguments, **options: titan("ask", *arguments, **settings, **options)


def test_piped_output_contains_only_the_answer(run_ask, server):
    process = run_ask("-", stdin="Wie groß?\n")
    assert (process.returncode, process.stdout, process.stderr) == (0, "30\n", "")
    assert "Wie groß?" in server.seen[0].prompt


def test_json_output_has_every_field(run_ask):
    result = json.loads(run_ask("-22 less 8, negated?", "--json", "--type", "int").stdout)
    fields = "answer status candidates inputs steps script reused usage model method error"
    assert list(result) == [*fields.split(), "needs", "evidence", "script_id", "query", "findings"]
    assert (result["answer"], result["usage"]["calls"], result["usage"]["cost"]) == (30, 2, None)


def test_missing_answer_exits_with_1(run_ask, server):
    server.reply = "The answer is 41."
    process = run_ask("Why?")
    assert (process.returncode, process.stdout, "no code" in process.stderr) == (1, "", True)


@pytest.mark.parametrize(
    "arguments", [["--jsno"], ["Why?", "--type", "x"], ["Why?", "--trace", "no/t.json"], ["-"]]
)
def test_usage_error_prints_one_line_and_exits_with_2(run_ask, server, arguments):
    process = run_ask(*arguments, stdin="x" * 1_000_000)
    assert (process.returncode, process.stdout, len(process.stderr.splitlines())) == (2, "", 1)
    assert not server.seen


def test_trace_is_saved_when_the_provider_fails(run_ask, server, tmp_path):
    server.reply = failure(401, "No")
    process = run_ask("Why?", "--trace", "t.json")
    assert (process.returncode, len(process.stderr.splitlines())) == (2, 1)
    assert "Why?" in json.loads((tmp_path / "t.json").read_text())["steps"][0]["prompt"]


def test_replay_recomputes_without_model_calls(titan, server, served, tmp_path):
    path = tmp_path / "t.json"
    solve("Why?", **served, method="titan", trace=path)
    trace = json.loads(path.read_text())
    assert trace["version"] == 3
    assert [step["phase"] for step in trace["steps"]] == ["inputs", "steps", "script", "run"]
    assert titan("replay", path).stdout == "30\n"
    path.write_text(path.read_text().replace("lead + lost", "lead - lost"))
    process = titan("replay", path)
    assert (process.stdout, "differs" in process.stderr, len(server.seen)) == ("14\n", True, 3)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("{", "not a whole"),
        ("[]", "not a whole"),
        ('{"format":"titan-trace","version":999}', "newer"),
    ],
)
def test_invalid_trace_is_rejected(tmp_path, text, expected_message):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(UsageError, match=expected_message):
        replay(tmp_path / "t.json")


def test_terminal_output_escapes_markup_and_control_characters():
    result = solve_with_reply(wrap_code("def solution(a='[red]x'):\n    return a + '\\x1b[2J'"))
    with redirect_stdout(io.StringIO()) as output:
        render_result(result)
    assert "[red]x\\x1b[2J" in output.getvalue()
    assert all(label in output.getvalue() for label in ("Inputs", "Script", "Answer", "Cost"))


def test_missing_extra_error_has_the_install_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    with pytest.raises(UsageError, match=r'pip install "\.\[eval\]"'):
        extras.require_extra("eval")


def test_cli_import_loads_no_heavy_library():
    code = "import sys, titan_solver.cli; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"wasmtime", "pydantic_ai", "xllamacpp", "numpy", "scipy"} & set(module_names)


def test_library_warning_is_printed_as_one_line(titan, server):
    settings = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused"}
    process = titan("ask", "Why?", "--model", "openai-responses:o3-mini", **settings)
    line, _refusal = process.stderr.splitlines()  # This server does not speak the Responses API.
    assert line.startswith("Model 'openai:o3-mini' is deprecated")


@pytest.mark.parametrize(
    ("call_range", "completed_count", "expected_suffix"),
    [(None, 2, "$0.0000"), (None, 30, "3 min left"), ((240, 240), 2, "59 min left")],
)
def test_time_estimate_waits_for_a_stable_rate(
    call_range, completed_count, expected_suffix, monkeypatch, capsys
):
    clock = SimpleNamespace(monotonic=iter([0, 0, 60]).__next__)
    monkeypatch.setattr(run_progress, "time", clock)
    report_progress = run_progress.RunProgress(lambda event: None, may_prompt=False)
    for count in (0, completed_count):
        report_progress(Progress("m", count, 120, call_range, Usage()))
    assert capsys.readouterr().err.strip().endswith(expected_suffix)
