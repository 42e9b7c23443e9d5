"""Request ids, the request log and OpenTelemetry spans."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx2
import pytest
from opentelemetry import trace

from tests.support.http_api import upload_table, wait_until
from tests.support.models import ScriptedModel
from tests.support.scripted_server import ADDS, failure
from tests.support.server_process import run_server
from titan_solver import ProviderError, Solver
from titan_solver.engine import single_flight

SECRET = 'Reverse "confidential".'


def get_log_entry(process, response):
    request_id = response.headers["x-request-id"]
    wait_until(lambda: any(request_id in line for line in process.log))
    (line,) = (line for line in process.log if request_id in line)
    return json.loads(line)


def test_request_has_an_id_and_one_log_line_without_user_text(site):
    with httpx2.Client(base_url=site.url, trust_env=False, timeout=60) as http:
        solve_response = http.post("/v1/solve", json={"question": SECRET})
        valid_id_response = http.get(
            "/v1/tables/confidential", headers={"X-Request-Id": "order-17"}
        )
        invalid_id_response = http.get("/health", headers={"X-Request-Id": '"}, {"confidential'})
        upload_id = upload_table(http, "a,b\nconfidential,1\n9,4\n8,2\n", "a.csv")
        column_response = http.post(
            f"/v1/tables/{upload_id}/column", json={"question": "Gap of {a} and {b}?"}
        )
    line = get_log_entry(site, solve_response)
    assert [line[name] for name in ("route", "code", "status", "script", "calls")] == [
        "/v1/solve", 200, "confirmed", solve_response.json()["script_id"], 2
    ]  # fmt: skip
    assert (
        get_log_entry(site, valid_id_response)["id"],
        get_log_entry(site, valid_id_response)["code"],
    ) == ("order-17", 404)
    assert (
        get_log_entry(site, invalid_id_response)["id"][:4],
        get_log_entry(site, column_response)["rows"],
    ) == ("req_", 3)
    assert [line for line in site.log if "confidential" in line or "Gap" in line] == []


def test_question_logging_is_opt_in_and_stream_errors_have_a_status(server, sandbox):
    server.reply = failure(401, "No")
    with run_server(
        "--model", "m", "--base-url", server.url, TITAN_SERVER_LOG="questions"
    ) as process:
        body = {"question": SECRET, "stream": True}
        line = get_log_entry(
            process, httpx2.post(process.url + "/v1/solve", json=body, trust_env=False)
        )
    assert (line["question"], line["code"]) == (SECRET, 502)


def test_unread_log_pipe_blocks_no_request(server, sandbox):
    command = [sys.executable, "-m", "titan_solver", "serve", "--port", "0", "--model", "m"]
    command += ["--base-url", server.url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if "Serving" in line).split()[-1]
            with httpx2.Client(base_url=url, trust_env=False, timeout=20) as http:
                assert all(http.get("/health").is_success for _ in range(700))
            process.terminate()
            process.wait(20)
        finally:
            process.kill()


class RecordingSpan(trace.NonRecordingSpan):
    """A fake SDK span that records its name, parent and attributes."""

    def __init__(self, name):
        super().__init__(trace.INVALID_SPAN_CONTEXT)
        self.name = name
        self.parent = trace.get_current_span()
        self.attributes = {}

    def is_recording(self):
        return True

    def set_attributes(self, attributes):
        self.attributes |= attributes


@pytest.fixture
def spans(monkeypatch):
    recorded_spans = []

    @contextmanager
    def start_span(tracer, name, **options):
        span = RecordingSpan(name)
        recorded_spans.append(span)
        with trace.use_span(span, **options):
            yield span

    monkeypatch.setattr(trace.ProxyTracer, "start_as_current_span", start_span)
    return recorded_spans


def test_spans_nest_under_the_caller_and_contain_no_user_text(spans, server, served):
    outer_span = RecordingSpan("app")
    with Solver(**served) as solver, trace.use_span(outer_span):
        solver.solve("He led by 22 and lost 8, confidentially. Sum?")
        server.reply = failure(400, "confidential")
        with pytest.raises(ProviderError):
            solver.solve(SECRET)
    solve_span = spans[0]
    call_span = next(span for span in spans if span.name == "chat scripted")
    assert (solve_span.parent, call_span.parent) == (outer_span, solve_span)
    assert solve_span.attributes["titan.status"] == "confirmed"
    assert call_span.attributes["gen_ai.usage.input_tokens"] == 100
    attribute_text = str([span.attributes for span in spans])
    assert "ProviderError" in attribute_text
    assert "confidential" not in attribute_text


def test_blocked_call_does_not_block_questions_with_the_same_pattern(monkeypatch):
    class BlockingModel(ScriptedModel):
        async def complete(self, request):
            if "99" in request.prompt:
                call_started.set()
                await asyncio.Event().wait()
            return await super().complete(request)

    async def solve_concurrently():
        blocked_task = asyncio.ensure_future(solver.asolve("What is 99 plus 8?"))
        await asyncio.to_thread(call_started.wait, 60)
        result = await asyncio.wait_for(solver.asolve("What is 22 plus 8?"), 60)
        blocked_task.cancel()
        return result.answer

    monkeypatch.setattr(single_flight, "WAIT_TIMEOUT_SECONDS", 0.2)
    solver = Solver(model=BlockingModel(ADDS))
    call_started = threading.Event()
    assert asyncio.run(solve_concurrently()) == 30
