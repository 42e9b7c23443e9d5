"""Run the documented examples on a fake model. A `print`'s comment is its expected output."""

import re
from pathlib import Path

import pytest

from tests.support.script_model import MANUAL, SKILLS, FakeScriptModel
from tests.support.table_model import FakeTableModel

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_prints_its_documented_output(
    code, server, site, served, monkeypatch, tmp_path, capsys
):
    server.reply = FakeScriptModel(SKILLS | MANUAL)
    if "average age" in code:
        server.reply = FakeTableModel(
            "sum(r['age'] for r in rows) / len(rows)", "SELECT avg(age) FROM rows"
        )
    code = code.replace("http://127.0.0.1:8000", site.url)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TITAN_MODEL", served["model"])
    monkeypatch.setenv("TITAN_BASE_URL", served["base_url"])
    exec(code, {"__name__": "__main__"})
    expected_lines = re.findall(r"(?m)^ *print\(.*?(?:  # (.*))?$", code)
    assert expected_lines
    assert capsys.readouterr().out.splitlines() == expected_lines


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
