"""Conversion of messages for HTTP and MCP clients."""

import json
import shlex
from dataclasses import replace

import pytest

from titan_solver.errors import UsageError
from titan_solver.result import Candidate, ReportedFinding, make_unsure_result
from titan_solver.server.client_messages import (
    format_client_error,
    to_client_message,
    to_client_result,
)
from titan_solver.server.responses import build_error_response


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Say which with --day-first or --month-first.", "Say which with `day_first`."),
        ("Use --keep-totals or --drop-totals.", "Use `keep_totals` or `drop_totals`."),
        (
            "Try a stronger model or a higher --max-calls.",
            "Try a stronger model or a higher max calls setting on the server.",
        ),
        (
            "It is wrong; give it with --price.",
            "It is wrong; give it with the server's price setting.",
        ),
        ("Give one with --example, or stop.", "Give one with `examples`, or stop."),
        ("See `titan recipes check`.", "See the operator's command “titan recipes check”."),
        ("The operator can add --allow-origin.", "The operator can add --allow-origin."),
        ("The cell '--sheet' is no number.", "The cell '--sheet' is no number."),
    ],
)
def test_flags_and_commands_are_translated(message, expected):
    assert to_client_message(message) == expected


@pytest.mark.parametrize("argument", ["3,10=7.5", "a b=c!", "it's=1", "line\nbreak=--name", "x="])
def test_example_flags_are_merged_without_their_arguments(argument):
    flag = f"--example {shlex.quote(argument)}"
    assert to_client_message(f"Choose with {flag} or {flag}.") == "Choose with `examples`."


@pytest.mark.parametrize(
    ("client_hint", "expected"),
    [
        (None, "a.py exists; change `name`."),
        ("choose another name", "a.py exists; choose another name."),
        ("", "a.py exists."),
    ],
)
def test_client_hint_replaces_the_hint(client_hint, expected):
    error = UsageError("a.py exists", hint="change --name", client_hint=client_hint)
    assert format_client_error(error) == expected


@pytest.mark.parametrize(
    ("parameter", "expected"), [("data", "tables"), ("sheet", "sheet"), ("timeout", None)]
)
def test_error_response_names_the_request_field(parameter, expected):
    response = build_error_response(UsageError("Invalid value.", parameter=parameter))
    assert json.loads(response.body)["error"]["param"] == expected


def test_findings_and_descriptions_are_translated():
    candidate = Candidate(value="--missing", votes=1, description="As with --missing")
    finding = ReportedFinding("data.unparsed", "A cell needs --missing", "open")
    result = replace(make_unsure_result("Which?", "m", "auto", [candidate]), findings=[finding])
    converted = to_client_result(result)
    assert converted.candidates == [replace(candidate, description="As with `missing`")]
    assert converted.findings == [replace(finding, message="A cell needs `missing`")]
