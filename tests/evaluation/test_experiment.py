"""Running, resuming and reporting on an evaluation."""

import json
import os
import re
import subprocess
import sys
import threading

import pytest

from tests.support.models import ScriptedModel, wrap_code
from tests.support.scripted_server import failure
from titan_solver import ProviderError, UsageError
from titan_solver.batch.journal import read_journal
from titan_solver.errors import BudgetSpentError
from titan_solver.evaluation import evaluate, write_report
from titan_solver.methods.registry import METHODS
from titan_solver.models import hosted


def write_dataset(path, targets):
    rows = [
        {"input": f"Double #{number}.", "target": target} for number, target in enumerate(targets)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def parse_operand(request):
    return int(re.search(r"Double #(\d+)", request.prompt)[1])


def build_doubling_reply(request):
    return wrap_code(f"def solution(n={parse_operand(request)}):\n    return 2 * n")


@pytest.fixture
def dataset_path(tmp_path):
    return write_dataset(tmp_path / "own.jsonl", [2 * number for number in range(20)])


@pytest.fixture
def run_evaluation(dataset_path, tmp_path):
    return lambda **options: evaluate(
        [dataset_path], tmp_path / "run", **{"methods": ["pal"], **options}
    )


def test_failures_are_scored_as_incorrect(run_evaluation, tmp_path):
    faulty_replies = {0: "No idea.", 1: wrap_code("1 / 0"), 2: wrap_code("while True: pass")}
    run_evaluation(
        model=ScriptedModel(
            lambda request: (
                faulty_replies.get(parse_operand(request)) or build_doubling_reply(request)
            )
        ),
        timeout=0.5,
    )
    (entry,) = json.loads((tmp_path / "run" / "summary.json").read_text())
    expected = {"set": "own", "method": "pal", "n": 20, "correct": 17, "confirmed": 0, "calls": 20}
    assert entry.items() >= expected.items()


def test_targets_do_not_affect_prompts_or_results(tmp_path):
    """Two runs whose targets differ in every row send the same prompts and get the same results."""
    observations = []
    for name, targets in {"a": [0, 2], "b": ["GOLD-1", "GOLD-2"]}.items():
        (tmp_path / name).mkdir()
        path = write_dataset(tmp_path / name / "own.jsonl", targets)
        model = ScriptedModel(
            lambda request: build_doubling_reply(request) if request.sample != 1 else "Answer: 5"
        )
        evaluate([path], tmp_path / name, methods=[*METHODS, "xot@3", "titan@3"], model=model)
        with read_journal(tmp_path / name) as journal:
            results = {
                key: {**result, "usage": None} for key, result in journal.iter_items("results")
            }
        observations.append((set(model.requests), results))
    assert observations[0] == observations[1]
    assert "GOLD" not in str(observations)


def test_replies_are_cached_across_runs(run_evaluation):
    model = ScriptedModel(build_doubling_reply)
    run_evaluation(model=model, limit=5)
    run_evaluation(model=model)
    assert run_evaluation(model=model, rescore=True).summary[0]["correct"] == 20
    assert len(model.requests) == 20


def test_corrected_target_is_rescored_for_every_method(run_evaluation, dataset_path):
    model = ScriptedModel(build_doubling_reply)
    run_evaluation(model=model)
    write_dataset(dataset_path, [1] + [2 * number for number in range(1, 20)])
    assert [
        entry["correct"] for entry in run_evaluation(model=model, methods=["pal-zs"]).summary
    ] == [19, 19]


def test_changed_model_prompt_or_method_is_rejected(run_evaluation, tmp_path):
    async def run_custom_method(inquiry):
        return await inquiry.run(await inquiry.ask("script", inquiry.question))

    model = ScriptedModel(build_doubling_reply)
    other_model = ScriptedModel(build_doubling_reply)
    other_model.name = "other"
    run_evaluation(model=model, methods=["pal", run_custom_method], limit=2)
    (tmp_path / "pal.txt").write_text("New: $question")

    async def run_custom_method(inquiry):
        return await inquiry.run("1 + 1")

    for changed_fact, overrides in {
        "model": {"model": other_model},
        "prompt pal.txt": {"prompts": tmp_path},
        "method run_custom_method": {"methods": [run_custom_method]},
        "time limit": {"timeout": 1},
    }.items():
        with pytest.raises(UsageError, match=f"another {changed_fact}"):
            run_evaluation(**{"model": model, **overrides})
    assert [entry["n"] for entry in write_report(tmp_path / "run").summary] == [2, 2]


def test_killed_run_resumes_with_pending_rows(titan, server, served, dataset_path, tmp_path):
    reached = threading.Event()
    release = threading.Event()

    def handle_request(request):
        if parse_operand(request) == 16 and not release.is_set():
            reached.set()
            release.wait(60)
        return build_doubling_reply(request)

    server.reply = handle_request
    command = [
        "eval",
        dataset_path,
        "-o",
        tmp_path / "run",
        "--method",
        "pal",
        "--concurrency",
        "1",
    ]
    command += ["--model", "scripted", "--base-url", served["base_url"]]
    with subprocess.Popen(
        [sys.executable, "-m", "titan_solver", *command], env=os.environ
    ) as first_process:
        assert reached.wait(120)
        assert "Another process" in titan(*command).stderr
        first_process.kill()
    release.set()
    server.seen.clear()
    resumed_process = titan(*command)
    assert "4 of 20 answers to get with scripted: 4 calls" in resumed_process.stderr
    assert [parse_operand(request) for request in server.seen] == [16, 17, 18, 19]
    assert "20/20" in resumed_process.stdout
    assert titan("report", tmp_path / "run").stdout == resumed_process.stdout


def test_quota_error_stops_the_run_and_preserves_finished_rows(
    run_evaluation, server, served, tmp_path
):
    quota_error = failure(429, "Pay", type="insufficient_quota")
    server.reply = lambda request: (
        quota_error if parse_operand(request) >= 7 else build_doubling_reply(request)
    )
    with pytest.raises(ProviderError, match="no credit"):
        run_evaluation(**served, concurrency=1)
    report = write_report(tmp_path / "run")
    assert (report.summary[0]["n"], len(server.seen)) == (7, 8)
    assert "Unfinished: 13" in report.notes[1]


def test_outage_row_is_incorrect_until_retried(run_evaluation, server, served, monkeypatch):
    monkeypatch.setattr(hosted, "RETRY_SECONDS", (0.01,))
    server.reply = lambda request: (
        failure(500, "Oops") if parse_operand(request) == 3 else build_doubling_reply(request)
    )
    assert [run_evaluation(**served).summary[0][key] for key in ("n", "correct")] == [20, 19]
    server.reply = build_doubling_reply
    server.seen.clear()
    assert (run_evaluation(**served).summary[0]["correct"], len(server.seen)) == (20, 1)


def test_max_cost_stops_the_run(run_evaluation, server, served):
    server.reply = build_doubling_reply
    options = {**served, "price": (1000, 0), "concurrency": 1}  # Ten cents a call.
    with pytest.raises(BudgetSpentError):
        run_evaluation(**options, max_cost=0.45)
    assert len(server.seen) == 5
    assert run_evaluation(**options, max_cost=9).summary[0]["cost"] == pytest.approx(2)
    assert len(server.seen) == 20


def test_max_cost_requires_a_price(run_evaluation, server, served):
    with pytest.raises(UsageError, match="--price"):
        run_evaluation(**served, max_cost=1)
    assert not server.seen


def test_reports_escape_model_output(tmp_path):
    markup = "<script>alert(1)</script>"
    path = write_dataset(
        tmp_path / "<b>$x|$.jsonl" if os.name != "nt" else tmp_path / "x.jsonl", [1]
    )
    model = ScriptedModel(wrap_code(f"def solution(a={markup!r}):\n    return a"))
    evaluate([path], tmp_path / "run", model=model)
    html = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in html
    assert not re.search("<script|<b>|<link|src=", html)
    assert html.count("<svg") == 2
    assert "<b>" not in (tmp_path / "run" / "report.md").read_text(encoding="utf-8")


def test_paper_runs_the_methods_of_its_tables(shared, tmp_path):
    progress_updates = []
    report = evaluate(
        "paper",
        tmp_path,
        limit=1,
        data_dir=shared / "sets",
        model=ScriptedModel(wrap_code("def solution():\n    return 1")),
        on_progress=progress_updates.append,
    )
    assert len(report.summary) == 11 * 7 + 3
    min_calls, max_calls = progress_updates[0].calls
    assert min_calls <= sum(entry["calls"] for entry in report.summary) <= max_calls
    assert "gsm-hard, no negative target" in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "95.3" in (tmp_path / "report.md").read_text(encoding="utf-8")
