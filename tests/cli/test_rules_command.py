"""The `titan rules` command and the `--disable-rule` option."""

import json
import re

import pytest

from titan_solver.validation.registry import list_rules


def test_rules_are_listed_as_text_and_as_json(titan):
    summaries = json.loads(titan("rules", "--json").stdout)
    assert [summary["id"] for summary in summaries] == [rule.id for rule in list_rules()]
    sentinel = next(summary for summary in summaries if summary["id"] == "data.sentinel")
    assert (sentinel["severity"], sentinel["models"]) == ("data", ["small", "large"])
    _header, *lines = titan("rules").stdout.splitlines()
    assert [re.split(" {2,}", line) for line in lines] == [
        [summary["id"], summary["severity"], ", ".join(summary["models"]), summary["description"]]
        for summary in summaries
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        ["ask", "Why?"],
        ["batch", "in.csv", "-o", "out.csv"],
        ["eval", "in.csv", "-o", "results"],
        ["serve", "--port", 0],
        ["mcp"],
        ["read", "in.csv"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_unknown_rule_is_rejected(titan, server, served, tmp_path, arguments):
    (tmp_path / "in.csv").write_text("question,input,target\nWhy?,Why?,30\n")
    environment = {"TITAN_MODEL": served["model"], "TITAN_BASE_URL": served["base_url"]}
    process = titan(*arguments, "--disable-rule", "data.typo", stdin="", **environment)
    assert (process.returncode, server.seen) == (2, [])
    assert "There is no rule 'data.typo'" in process.stderr
