"""Recipes over HTTP and MCP, and a server that is locked to them."""

import asyncio
import os
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from tests.support.http_api import add_column, upload_table
from tests.support.scripted_server import ADDS, ScriptedServer
from tests.support.server_process import run_server

REFUND = """
FORMAT = 1
QUESTION = "What is the refund on {paid} after {months} months?"

def solution(paid: Annotated[float, Field(ge=0)], months: Annotated[int, Field(ge=0, le=12)]):
    return round(paid * (12 - months) / 12, 2)

CASES = [{"inputs": {"paid": 600, "months": 3}, "answer": 450}]
"""
TOTAL = """
FORMAT = 1
QUESTION = "What is the total price?"
TABLES = {"rows": {"price": float}}

def solution(rows):
    return sum(row["price"] for row in rows)
"""


@pytest.fixture(scope="module")
def recipe_directory(tmp_path_factory):
    recipe_directory = tmp_path_factory.mktemp("recipes")
    (recipe_directory / "refund.py").write_text(REFUND)
    (recipe_directory / "total.py").write_text(TOTAL)
    return recipe_directory


@pytest.fixture(scope="module")
def http(recipe_directory, sandbox, tmp_path_factory):
    """Yield a client of a locked server, whose fake model would return a script if called."""
    home = str(tmp_path_factory.mktemp("locked"))
    with ScriptedServer() as upstream:
        options = [
            "--model",
            "m",
            "--base-url",
            upstream.url,
            "--recipes",
            recipe_directory,
            "--locked",
        ]
        with (
            run_server(*options, TITAN_HOME=home, TITAN_SERVER_KEY="secret") as process,
            httpx2.Client(base_url=process.url, timeout=60, trust_env=False) as client,
        ):
            client.headers["Authorization"] = "Bearer secret"
            yield client
        upstream.shutdown()


def test_recipe_has_a_typed_route(http):
    route = http.get("/openapi.json").json()["paths"]["/v1/recipes/refund"]["post"]
    months = route["requestBody"]["content"]["application/json"]["schema"]["properties"]["months"]
    assert (months["type"], months["maximum"]) == ("integer", 12)
    assert "refund" not in http.get("/openapi.json", headers={"Authorization": ""}).text
    result = http.post("/v1/recipes/refund", json={"paid": 100, "months": 1}).json()
    assert (result["answer"], result["status"], result["usage"]["calls"]) == (91.67, "confirmed", 0)
    upload_id = upload_table(http, "price,note\n1.10,a\n2.20,b\n")
    assert http.post(f"/v1/recipes/total?table={upload_id}", json={}).json()["answer"] == 3.3


@pytest.mark.parametrize(
    ("name", "body", "status", "expected_message"),
    [
        ("refund", {"paid": 100, "months": 13}, 400, "months"),
        ("refund", {"paid": 100}, 400, "months"),
        ("refund", [100, 1], 400, "JSON object"),
        ("total", {}, 400, "`tables`"),
        ("other", {}, 404, "no such recipe"),
    ],
)
def test_invalid_recipe_input_is_rejected_by_name(http, name, body, status, expected_message):
    response = http.post(f"/v1/recipes/{name}", json=body)
    assert (response.status_code, expected_message in response.json()["error"]["message"]) == (
        status,
        True,
    )


def test_routes_track_the_directory_and_skip_invalid_files(http, recipe_directory):
    (recipe_directory / "broken.py").write_text("def (")
    (recipe_directory / "again.py").write_text(REFUND.replace("refund", "credit"))
    try:
        listing = http.get("/v1/recipes").json()
        paths = http.get("/openapi.json").json()["paths"]
    finally:
        (recipe_directory / "broken.py").unlink()
        (recipe_directory / "again.py").unlink()
    assert [recipe["name"] for recipe in listing["recipes"]] == ["again", "refund", "total"]
    assert ("/v1/recipes/again" in paths, listing["problems"][0][:9]) == (True, "broken.py")


def test_locked_server_runs_only_recipes(http, recipe_directory):
    question = "What is 22 plus 8?"
    solved = http.post("/v1/solve", json={"question": question}).json()
    chat = http.post(
        "/v1/chat/completions", json={"messages": [{"role": "user", "content": question}]}
    )
    script = {"question": question, "script": ADDS.strip("`").removeprefix("python"), "inputs": {}}
    assert (solved["status"], chat.json()["titan"]["status"]) == ("failed", "failed")
    assert "locked" in http.post("/v1/recompute", json=script).json()["error"]["message"]
    assert http.post("/v1/recipes", json={"name": "new", "script_id": "3fa9"}).status_code == 400
    for response in (http.get("/v1/decisions"), http.delete("/v1/decisions/0000")):
        assert (response.status_code, "locked" in response.text) == (400, True)
    upload_id = upload_table(http, "a,b\n22,8\n600,3\n")
    assert add_column(http, upload_id, "What is {a} plus {b}?")["summary"]["failed"] == 2
    column = add_column(http, upload_id, "What is the refund on {a} after {b} months?")
    assert [row[0] for row in column["preview"]] == ["7.33", "450"]
    assert sorted(path.name for path in recipe_directory.iterdir()) == ["refund.py", "total.py"]


def test_recipe_is_a_typed_mcp_tool_without_a_model(recipe_directory, sandbox, tmp_path):
    (tmp_path / "t.csv").write_text("price\n1.5\n2\n")
    arguments = ["mcp", "--recipes", str(recipe_directory), "--locked", "--allow", str(tmp_path)]
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "titan_solver", *arguments], env=dict(os.environ)
    )
    calls = [("refund", {"paid": 600, "months": months}) for months in (6, 13)]
    calls += [("total", {"data": path}) for path in ("t.csv", str(recipe_directory / "total.py"))]
    calls += [("list_decisions", {}), ("undo_decision", {"id": "0000"})]

    async def call_tools():
        async with Client(command) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return tools, [await client.call_tool(*call) for call in calls]

    tools, (refund, out_of_range, total, disallowed, *decision_results) = asyncio.run(call_tools())
    assert tools["refund"].input_schema["properties"]["months"]["maximum"] == 12
    assert [result.structured_content["answer"] for result in (refund, total)] == [300, 3.5]
    assert (out_of_range.is_error, "months" in out_of_range.content[0].text) == (True, True)
    assert "allowed folders" in disallowed.content[0].text
    for result in decision_results:
        assert (result.is_error, "locked" in result.content[0].text) == (True, True)
