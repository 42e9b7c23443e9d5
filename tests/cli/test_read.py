"""The `titan read` command."""

import datetime
import json

import pytest

from tests.support.sentinel_table import CHARGES_CSV
from tests.support.table_files import expand_lines, read_table, write_file
from titan_solver.datasources.loading import load_tables
from titan_solver.methods.table_prompt import TablePrompt
from titan_solver.readers.read import open_table
from titan_solver.readers.type_inference import TypedTable
from titan_solver.writers.output import write_typed_table

SALES = expand_lines(
    "Sales / day;item;sum;time / 25.01.2024;<b>&_x0041_;1.200,50;30:00:00 / 26.01.2024;007;tbd;"
    " / 27.01.2024;a\x1bb;3;0:01:30 / Total;;1.203,50;"
)


def test_read_prints_schema_evidence_and_prompt(titan, tmp_path):
    path = write_file(tmp_path, SALES)
    process = titan("read", "t.csv", "-o", "clean.jsonl")
    loaded = load_tables(path, {})
    assert process.returncode == 0
    assert "3 rows, 4 columns" in process.stdout
    assert "\x1b" not in process.stdout
    assert all(
        text in process.stdout
        for text in [TablePrompt(loaded, 3).render_for_python(), *loaded.collect_evidence()]
    )
    first_row = json.loads((tmp_path / "clean.jsonl").read_text().splitlines()[0])
    assert first_row == {
        "day": "2024-01-25",
        "item": "<b>&_x0041_",
        "sum": 1200.5,
        "time": "30:00:00",
    }


def test_read_lists_each_table_and_reports_ambiguity(titan, tmp_path):
    write_file(
        tmp_path, expand_lines("a,n / x,1 / y,2 / <blank> / b,day / z,1/2/2024 / w,3/4/2024")
    )
    process = titan("read", "t.csv", "--preview-rows", 0)
    assert process.returncode == 2
    assert "Table 1, A1:B3" in process.stdout
    assert "{'a'" not in process.stdout
    assert "--day-first" in process.stderr
    assert "Table 2, A5:B7" in titan("read", "t.csv", "--day-first").stdout


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet"])
def test_normalized_table_round_trips(tmp_path, extension):
    path = write_file(tmp_path, SALES)
    output_path = tmp_path / f"clean.{extension}"
    write_typed_table(output_path, TypedTable.from_table(open_table(path, {}), {}))
    assert read_table(output_path) == read_table(path)._replace(evidence="")
    assert read_table(output_path).get_column(3)[0] == datetime.timedelta(hours=30)


def test_read_lists_the_findings_of_each_table(titan, tmp_path):
    write_file(tmp_path, f"{CHARGES_CSV}\n\nitem,price\ntea,1\njam,2\n")
    first_report, second_report = titan("read", "t.csv").stdout.split("Table 2")
    assert "Findings:\n  data.sentinel  The column charges is -1 in 5 rows" in first_report
    assert "Findings: none" in second_report
    output = titan("read", "t.csv", "--disable-rule", "data.sentinel").stdout
    assert output.count("Findings: none") == 2


def test_read_skips_findings_when_it_writes_a_file(titan, tmp_path):
    write_file(tmp_path, CHARGES_CSV)
    process = titan("read", "t.csv", "-o", "clean.csv")
    assert (process.returncode, "Findings" in process.stdout) == (0, False)
