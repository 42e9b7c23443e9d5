"""Solving, chat completions, access control and MCP, on a server subprocess."""

import asyncio
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from mcp import Client, StdioServerParameters

from tests.support.http_api import wait_until
from tests.support.scripted_server import ADDS, failure
from tests.support.server_process import run_server
from tests.support.table_model import FakeTableModel

QUESTION = "What is 22 plus 8?"


@pytest.fixture
def http(site):
    with httpx2.Client(base_url=site.url, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def chat(site):
    def create_completion(*turns, model="gpt-4o", **options):
        roles = ["user", "assistant"] * len(turns)
        messages = [
            {"role": role, "content": text} for role, text in zip(roles, turns, strict=False)
        ]
        return client.chat.completions.create(model=model, messages=messages, **options)

    with openai.OpenAI(base_url=site.url + "/v1", api_key="any", max_retries=0) as client:
        yield create_completion


def post_question(process, timeout=60, **options):
    return httpx2.post(
        process.url + "/v1/solve",
        json={"question": QUESTION},
        timeout=timeout,
        trust_env=False,
        **options,
    )


def test_solve_preserves_large_integers(http):
    result = http.post("/v1/solve", json={"question": f"What is {10**20} plus 1?"}).json()
    assert (result["answer"], result["status"]) == (10**20 + 1, "confirmed")
    assert 'titan_results_total{reused="false",status="confirmed"}' in http.get("/metrics").text


def test_openai_client_receives_only_the_answer(chat):
    response = chat('Reverse "stop".', temperature=0.2, max_tokens=5)
    assert (response.choices[0].message.content, response.usage.total_tokens) == ("pots", 240)
    assert (response.model, response.titan["status"]) == ("m", "confirmed")
    chunks = list(chat('Reverse "live".', stream=True, stream_options={"include_usage": True}))
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices) == "evil"
    )
    assert (chunks[-1].usage.total_tokens, chunks[-2].titan["reused"]) == (0, True)


def test_previous_turns_are_included_in_the_prompt(chat, site):
    chat("What is 30 minus 8?", "22", "And if he lost 10?")
    assert all(text in site.upstream.seen[-1].prompt for text in ("30 minus 8", "lost 10?"))


def test_missing_answer_is_reported_in_the_message(chat):
    response = chat("Gap of 9 and 4?")
    assert response.choices[0].message.content.startswith("No answer.")
    assert response.titan["status"] == "unsure"


@pytest.mark.parametrize(
    "options",
    [
        {"n": 2},
        {"tool_choice": "required"},
        {"response_format": {"type": "json_object"}},
        {"model": "openai:gpt-4o"},
        {"model": "/models/other.gguf"},
    ],
)
def test_unsupported_parameter_is_rejected_by_name(chat, options):
    with pytest.raises((openai.BadRequestError, openai.NotFoundError)) as error_info:
        chat(QUESTION, **options)
    assert [error_info.value.param] == list(options)


@pytest.mark.parametrize(
    ("fields", "headers", "status"),
    [
        ({"data": "sales.csv"}, {}, 400),
        ({"table": "../sales.csv"}, {}, 404),
        ({"base_url": "x"}, {}, 400),
        ({"model": "other"}, {}, 404),
        ({"question": " "}, {}, 400),
        ({"question": "x" * 2**20}, {}, 413),
        ({}, {"Origin": "https://elsewhere.example"}, 403),
        ({}, {"Origin": "null"}, 403),
        ({}, {"Host": "elsewhere.example"}, 403),
    ],
    ids=range(9),
)
def test_invalid_request_makes_no_model_call(http, site, fields, headers, status):
    call_count = len(site.upstream.seen)
    response = http.post("/v1/solve", json={"question": "New?", **fields}, headers=headers)
    assert (response.status_code, len(site.upstream.seen)) == (status, call_count)
    assert response.json()["error"]["message"]


def test_concurrent_requests_receive_matching_answers(http):
    def solve_product(factor):
        return http.post("/v1/solve", json={"question": f"What is {factor} times 3?"}).json()[
            "answer"
        ]

    with ThreadPoolExecutor(30) as pool:
        assert list(pool.map(solve_product, range(10, 130))) == list(range(30, 390, 3))


def test_upload_error_contains_no_server_path(http):
    response = http.post("/v1/tables?name=a.xlsx", content=b"not a workbook")
    assert (response.status_code, response.json()["error"]["message"][:7]) == (400, "a.xlsx ")


def test_upload_reports_parsing_evidence_and_retains_its_options(http):
    content = b"Stock\nitem,price\ntea,1.5\njam,-9\noil,2\nTotal,3.5\n"
    table = http.post("/v1/tables?name=a.csv&missing=-9&drop_totals=true", content=content).json()
    assert (table["count"], "total in row 6" in " ".join(table["evidence"])) == (3, True)
    column = {"question": "What is {price} times 2?", "name": "twice"}
    assert '"failed": 1' in http.post(f"/v1/tables/{table['id']}/column", json=column).text
    downloaded_lines = http.get(f"/v1/tables/{table['id']}/download").text.splitlines()
    assert downloaded_lines[1:3] == [
        "item,price,twice,twice_status,twice_error",
        "tea,1.5,3,confirmed,",
    ]
    assert http.post("/v1/tables?name=a.csv&header_row=0", content=content).status_code == 400


def test_non_loopback_host_requires_an_api_key(titan):
    process = titan("serve", "--host", "0.0.0.0", "--port", 0)
    assert (process.returncode, "TITAN_SERVER_KEY" in process.stderr) == (2, True)


def test_api_key_queue_limit_disconnect_provider_error_and_shutdown(server, sandbox):
    release = threading.Event()
    auth_headers = {"Authorization": "Bearer secret"}
    server.reply = lambda request: release.wait(60) and ADDS
    options = ["--model", "m", "--base-url", server.url, "--method", "titan", "--max-queue", 1]
    with run_server(*options, TITAN_SERVER_KEY="secret") as process, ThreadPoolExecutor() as pool:

        def has_request_in_flight():
            metrics = httpx2.get(
                process.url + "/metrics", headers=auth_headers, trust_env=False
            ).text
            return "titan_requests_in_flight 1" in metrics

        assert post_question(process).status_code == 401
        with pytest.raises(httpx2.ReadTimeout):
            post_question(process, timeout=1, headers=auth_headers)
        wait_until(lambda: not has_request_in_flight())
        release.set()
        server.reply = failure(401, "No")
        assert post_question(process, headers=auth_headers).status_code == 502
        assert all(
            "Do not solve" in request.prompt or "Step back" in request.prompt
            for request in server.seen
        )

        release.clear()
        server.reply = lambda request: release.wait(60) and ADDS
        pending_response = pool.submit(post_question, process, headers=auth_headers)
        wait_until(has_request_in_flight)
        rejected_response = post_question(process, headers=auth_headers)
        assert (rejected_response.status_code, rejected_response.headers["retry-after"]) == (
            429,
            "1",
        )
        process.terminate()
        time.sleep(0.3)
        release.set()
        assert pending_response.result().json()["answer"] == 30
        process.wait(60)


def test_mcp_tools_work_with_the_sdk_client(server, model, sandbox, tmp_path):
    server.reply = model
    allowed_directory = tmp_path / "allowed"
    allowed_directory.mkdir()
    for directory in (allowed_directory, tmp_path):
        (directory / "t.csv").write_text("old,names\nname,price\na,1.5\nb,2\n")
    (allowed_directory / "link.csv").symlink_to(tmp_path / "t.csv")
    arguments = ["-m", "titan_solver", "mcp", "--model", "m", "--base-url", server.url]
    command = StdioServerParameters(
        command=sys.executable,
        args=[*arguments, "--allow", str(allowed_directory)],
        env=dict(os.environ),
    )

    async def call_tools():
        async with Client(command) as client:
            assert all(tool.output_schema for tool in (await client.list_tools()).tools)
            call_count = [("solve", {"question": f"What is {10**20} plus 3?"})]
            paths = ["t.csv", "../t.csv", str(tmp_path / "t.csv"), "link.csv"]
            table_arguments = {"question": "Total price?", "header_row": 2}
            call_count += [("ask_table", {**table_arguments, "path": path}) for path in paths]
            single_table_results = [await client.call_tool(*call) for call in call_count]
            server.reply = FakeTableModel("sum(r['price'] for r in a + b)", parameters="a, b")
            two_tables = {"question": "And of both?", "path": {"a": "t.csv", "b": "t.csv"}}
            history = [{"role": "user", "content": "Total price?"}]
            return [
                await client.call_tool(
                    "ask_table", table_arguments | two_tables | {"history": history}
                ),
                *single_table_results,
            ]

    two_tables, large_integer, total, *disallowed_results = asyncio.run(call_tools())
    assert two_tables.structured_content["answer"] == 7
    assert "Total price?" in server.seen[-1].prompt
    assert (
        json.loads(large_integer.content[0].text)["answer"]
        == int(large_integer.structured_content["answer"])
        == 10**20 + 3
    )
    assert total.structured_content["answer"] == 3.5
    assert total.structured_content["status"] == "confirmed"
    assert [result.is_error for result in disallowed_results] == [True] * 3
