"""Accepting candidates, and listing and undoing decisions, over HTTP and MCP."""

import asyncio
import json
import os
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from tests.support.browser import override_reply
from tests.support.http_api import parse_last_event, upload_table
from tests.support.sentinel_table import (
    CHARGES_CSV,
    RAW_DESCRIPTION,
    RAW_TOTAL,
    TOTAL_QUESTION,
    VALID_DESCRIPTION,
    VALID_TOTAL,
    reply_to_charges_question,
)


@pytest.fixture
def http(site):
    with httpx2.Client(base_url=site.url, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def post_total_question(http, site):
    body = {"question": TOTAL_QUESTION, "table": upload_table(http, CHARGES_CSV, "charges.csv")}
    with override_reply(site, reply_to_charges_question):
        yield lambda **fields: http.post("/v1/solve", json=body | fields)


def build_mcp_command(*arguments):
    return StdioServerParameters(
        command=sys.executable,
        args=["-m", "titan_solver", "mcp", *map(str, arguments)],
        env=dict(os.environ),
    )


def test_accepted_candidate_is_stored_until_it_is_undone(http, post_total_question):
    unsure = post_total_question().json()
    assert [(item["description"], item["value"]) for item in unsure["candidates"]] == [
        (VALID_DESCRIPTION, VALID_TOTAL),
        (RAW_DESCRIPTION, RAW_TOTAL),
    ]
    assert [(item["rule"], item["resolution"]) for item in unsure["findings"]] == [
        ("data.sentinel", "open")
    ]
    accepted = parse_last_event(post_total_question(accept=1, stream=True).text)["result"]
    assert (accepted["answer"], accepted["usage"]["calls"]) == (VALID_TOTAL, 0)
    assert accepted["query"] == "SELECT sum(charges) FROM charges"
    assert post_total_question().json()["answer"] == VALID_TOTAL

    (decision,) = http.get("/v1/decisions?limit=1").json()
    assert VALID_DESCRIPTION in decision["description"]
    assert decision not in http.get("/v1/decisions?offset=1").json()
    path = f"/v1/decisions/{decision['id']}"
    assert http.delete(path).status_code == 204
    assert post_total_question().json()["status"] == "unsure"
    response = http.delete(path)
    assert (response.status_code, "titan" in response.text) == (404, False)


@pytest.mark.parametrize("number", [0, 3, True, "1"])
def test_invalid_candidate_number_names_its_field(post_total_question, number):
    response = post_total_question(accept=number)
    error = response.json()["error"]
    assert (response.status_code, error["param"]) == (400, "accept")
    assert error["message"].startswith("`accept` is ")


def test_chat_message_lists_the_candidates_that_accept_takes(http):
    body = {"messages": [{"role": "user", "content": "Gap of 19 and 4?"}]}
    unsure = http.post("/v1/chat/completions", json=body).json()
    cause, candidates, instruction = unsure["choices"][0]["message"]["content"].split("\n\n")
    assert cause == f"No answer. {unsure['titan']['error']}"
    first, second = (item["value"] for item in unsure["titan"]["candidates"])
    assert (candidates, abs(first)) == (f"1. Compute it: {first}\n2. Compute it: {second}", 15)
    assert "`accept`" in instruction
    accepted = http.post("/v1/chat/completions", json=body | {"accept": 2}).json()
    assert accepted["choices"][0]["message"]["content"] == str(second)


def test_openapi_schema_has_the_fields_for_choices(http):
    schemas = http.get("/openapi.json").json()["components"]["schemas"]
    assert "accept" in schemas["Question"]["properties"]
    assert {"query", "findings"} <= schemas["Answer"]["properties"].keys()
    assert "pending" not in schemas["Answer"]["properties"]
    assert "description" in schemas["Candidate"]["properties"]
    assert schemas["ReportedFinding"]["required"] == ["rule", "message", "resolution"]


def test_mcp_tools_accept_list_and_undo(server, sandbox, tmp_path):
    server.reply = reply_to_charges_question
    (tmp_path / "charges.csv").write_text(CHARGES_CSV)
    command = build_mcp_command("--model", "m", "--base-url", server.url, "--allow", tmp_path)
    arguments = {"question": TOTAL_QUESTION, "path": "charges.csv"}

    async def check_tools():
        async with Client(command) as client:
            unsure = await client.call_tool("ask_table", arguments)
            result_json, text = (item.text for item in unsure.content)
            assert json.loads(result_json)["needs"][0] in text
            assert f"1. {VALID_DESCRIPTION}: {VALID_TOTAL}\n2. {RAW_DESCRIPTION}: " in text
            accepted = await client.call_tool("ask_table", arguments | {"accept": 2})
            assert (accepted.structured_content["answer"], len(accepted.content)) == (RAW_TOTAL, 1)

            decisions = await client.call_tool("list_decisions", {})
            (decision,) = decisions.structured_content["result"]
            undone = await client.call_tool("undo_decision", {"id": decision["id"]})
            assert undone.structured_content == decision
            assert (await client.call_tool("undo_decision", {"id": decision["id"]})).is_error
            repeated = await client.call_tool("ask_table", arguments)
            assert repeated.structured_content["status"] == "unsure"

    asyncio.run(check_tools())


def test_mcp_solve_tool_accepts_a_candidate(site, sandbox):
    command = build_mcp_command("--model", "m", "--base-url", site.upstream.url, "--max-calls", 2)

    async def call_tools():
        async with Client(command) as client:
            return [
                await client.call_tool("solve", {"question": "Gap of 9 and 4?", "accept": number})
                for number in (None, 2)
            ]

    unsure, accepted = (result.structured_content for result in asyncio.run(call_tools()))
    assert (accepted["answer"], accepted["usage"]["calls"]) == (unsure["candidates"][1]["value"], 0)
