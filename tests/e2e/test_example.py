"""Run each command in the billing example's README, with a scripted model server."""

import json
import re
import shlex
import shutil
from pathlib import Path
from urllib.request import Request, urlopen

from python_calamine import CalamineWorkbook

from tests.support.server_process import run_server

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "billing"
BASH_BLOCKS = re.findall(
    r"(?s)```bash\n(.*?)```", (EXAMPLE_DIRECTORY / "README.md").read_text(encoding="utf-8")
)
CHECK_COMMAND, REPORT_COMMAND, SERVE_COMMAND, ROUTE_REQUEST, QUESTION_REQUEST = (
    shlex.split(block.replace("\\\n", "")) for block in BASH_BLOCKS
)


def test_example_recipes_pass_and_produce_the_monthly_report(titan, tmp_path):
    shutil.copytree(EXAMPLE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    assert titan(*CHECK_COMMAND[1:]).returncode == titan(*REPORT_COMMAND[1:]).returncode == 0
    workbook = CalamineWorkbook.from_path(tmp_path / "february.xlsx")
    assert workbook.sheet_names == ["Summary", "large_open_invoices", "revenue_by_plan", "february"]
    rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    summary = {name: cells for name, *cells in rows[1:]}
    assert {status for _, _, status, _ in summary.values()} == {"confirmed"}
    assert summary["revenue"][1] == 2545.5
    assert "'enterprise' (2 rows)" in summary["revenue_by_plan"][3]


def test_locked_example_server_answers_only_from_recipes(server, sandbox, monkeypatch):
    monkeypatch.chdir(EXAMPLE_DIRECTORY)
    server.reply = "seat_price(seats=25, plan='team')"
    with run_server(
        *SERVE_COMMAND[2:-2], TITAN_MODEL="scripted", TITAN_BASE_URL=server.url
    ) as process:

        def send_request(curl_arguments, body=None):
            url = curl_arguments[1].replace("http://127.0.0.1:8000", process.url)
            content = (json.dumps(body) if body else curl_arguments[-1]).encode()
            with urlopen(Request(url, content, {"Content-Type": "application/json"})) as reply:
                return json.load(reply)

        assert send_request(ROUTE_REQUEST)["answer"] == 435
        assert send_request(QUESTION_REQUEST)["answer"] == 348
        assert (
            send_request(QUESTION_REQUEST, {"question": "What is 3 plus 4?"})["status"] == "failed"
        )
