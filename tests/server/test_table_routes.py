"""Uploads, their computed columns, and the examples of /docs, over HTTP."""
# ruff: noqa: F401, F811  Imported fixtures are redefined as test parameters.

import json

import httpx2
import pytest

from tests.support.browser import SALES, override_reply, recipe_site
from tests.support.http_api import add_column, parse_last_event, upload_table
from tests.support.table_model import FakeTableModel
from titan_solver.server.openapi import load_examples


@pytest.fixture
def http(recipe_site):
    with httpx2.Client(base_url=recipe_site.url, timeout=60, trust_env=False) as client:
        yield client


def test_tables_are_named_by_file_name_or_by_the_client(http, recipe_site):
    ids = [
        upload_table(http, SALES, "Old Sales.csv"),
        upload_table(http, "cost\n4\n5\n", "costs.csv"),
    ]
    body = "sum(r['price'] for r in {}) - sum(r['cost'] for r in {})"
    for tables, names in [(ids, ["old_sales", "costs"]), (dict(zip("xy", ids, strict=True)), "xy")]:
        with override_reply(
            recipe_site, FakeTableModel(body.format(*names), parameters=", ".join(names))
        ):
            request_body = {"question": "The total price less the total cost?", "tables": tables}
            assert http.post("/v1/solve", json=request_body).json()["answer"] == 120
    assert http.post("/v1/solve", json={**request_body, "table": ids[0]}).status_code == 400


@pytest.mark.parametrize(
    ("file_name", "expected_name"),
    [
        ("../../a.csv", "a.csv"),
        ("C:\\data\\b.CSV", "b.CSV"),
        ("é" * 300 + ".csv", "é" * 75 + ".csv"),
    ],
    ids=range(3),
)
def test_upload_file_name_is_sanitized(http, file_name, expected_name):
    assert (
        http.get(f"/v1/tables/{upload_table(http, SALES, file_name)}").json()["name"]
        == expected_name
    )


def test_replacing_a_column_removes_its_dependents(http):
    upload_id = upload_table(http, "a,b\n" + "".join(f"{n},{n % 7 + 2}\n" for n in range(10, 9010)))
    add_column(http, upload_id, "What is {a} plus {b}?", name="sum")
    add_column(http, upload_id, "What is {sum} times 3?")
    assert add_column(http, upload_id, "What is {a} plus 4?", name="other")["computed"] == [
        "sum", "answer_2", "other"
    ]  # fmt: skip
    rows = http.get(f"/v1/tables/{upload_id}/download?format=jsonl").text.splitlines()
    assert [json.loads(row)["answer_2"] for row in rows] == [
        3 * (n + n % 7 + 2) for n in range(10, 9010)
    ]
    assert add_column(http, upload_id, "What is {a} times {b}?", name="sum")["computed"] == [
        "sum",
        "other",
    ]
    assert http.get(f"/v1/tables/{upload_id}/download").text.splitlines()[1].startswith("10,5,50,")


def test_failed_column_leaves_existing_columns_unchanged(http):
    upload_id = upload_table(http, SALES)
    add_column(http, upload_id, "What is {price} plus 4?", name="more")
    message = add_column(http, upload_id, "What is {cost} plus 4?", name="more")["error"]["message"]
    assert message.startswith("t.csv has no header with cost")
    assert http.get(f"/v1/tables/{upload_id}").json()["computed"] == ["more"]


def get_field_names(document):
    """Return the keys of the JSON object `document`, or those of its first item."""
    return list(document[0] if isinstance(document, list) else document)


def test_openapi_examples_match_the_routes(http):
    # The examples run in order, and later ones use the ids that earlier responses returned.
    id_sources = {
        "/v1/tables": ("tables", "id"),
        "/v1/recompute": ("answers", "answer_id"),
        "/v1/solve": ("script_id", "script_id"),
    }
    ids = {}
    http.post("/v1/solve", json={"question": "Gap of 9 and 4?", "accept": 1})  # Stores a decision.
    for title, example in load_examples().items():
        method, path = title.split()
        resource = path.removeprefix("/v1/").partition("/")[0]
        if resource in ("scripts", "shapes") and method == "DELETE":
            ids[resource] = http.get("/v1/scripts").json()[0]["id"]
        if title == "DELETE /v1/decisions/{id}":
            ids[resource] = http.get("/v1/decisions").json()[0]["id"]
        body = example.get("body")
        if "script_id" in (body or ()):
            body = body | {"script_id": ids["script_id"]}
        path = path.format_map(
            {"id": ids.get(resource), "name": "titan" if "models" in path else "product"}
        )
        body_argument = {"content" if isinstance(body, str) else "json": body}
        response = http.request(method, path, params=example.get("query"), **body_argument)
        assert response.is_success, (title, response.text)
        expected = example.get("reply", "")
        media_type = example.get("media")
        if media_type == "text/event-stream":
            assert parse_last_event(response.text).keys() == parse_last_event(expected).keys()
        elif media_type or not expected:
            assert expected.split("{")[0] in response.text.replace("\r", ""), title
        else:
            assert get_field_names(response.json()) == get_field_names(expected), title
            if path in id_sources:
                key, field_name = id_sources[path]
                ids[key] = response.json()[field_name]
