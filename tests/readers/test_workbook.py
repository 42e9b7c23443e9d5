"""Reading workbooks: displayed values, sheet selection and resource limits."""

import datetime
import re
import subprocess
import sys

import pytest

from tests.support.models import ScriptedModel, wrap_code
from tests.support.table_files import create_workbook, edit_first_sheet, read_table, write_file
from titan_solver import UsageError, solve

STOCK_ROWS = [["item", "n"], ["tea", 2], ["jam", 3]]


def test_merged_cells(tmp_path):
    def merge_cells(workbook, sheet):
        sheet.merge_range("A1:D1", "Orders")
        sheet.merge_range("A2:A3", "area")
        sheet.merge_range("B2:C2", "Goods")
        sheet.merge_range("D2:D3", "freight")
        sheet.merge_range("A4:A5", "East")
        sheet.merge_range("D4:D5", "")
        sheet.write("D4", 9)

    rows = [[], [], ["", "item", "n"], ["", "tea", 2], ["", "jam", 3], ["West", "oil", 1, 4]]
    table = read_table(create_workbook(tmp_path, rows, merge_cells))
    assert table.names == ["area", "Goods item", "Goods n", "freight"]
    assert table.rows == [("East", "tea", 2, 9), ("East", "jam", 3, None), ("West", "oil", 1, 4)]


def test_hidden_sheet_is_read_only_by_name(tmp_path):
    def add_hidden_sheet(workbook, sheet):
        hidden_sheet = workbook.add_worksheet("Lists")
        hidden_sheet.write_column(0, 0, ["choice", "tea"])
        hidden_sheet.hide()

    path = create_workbook(tmp_path, STOCK_ROWS, add_hidden_sheet)
    assert (read_table(path).names, "hidden sheet Lists" in read_table(path).evidence) == (
        STOCK_ROWS[0],
        True,
    )
    assert read_table(path, sheet="lists").rows == [("tea",)]


def test_notes_sheet_is_not_selected_as_the_table(tmp_path):
    def add_notes_sheet(workbook, sheet):
        workbook.add_worksheet("About").write_column(0, 0, ["Read me", "Counted by hand in May."])

    table = read_table(create_workbook(tmp_path, STOCK_ROWS, add_notes_sheet))
    assert (table.names, "the sheet About" in table.evidence) == (STOCK_ROWS[0], True)


def test_cell_values_follow_their_number_format(tmp_path):
    def write_formatted_cells(workbook, sheet):
        for index, code in enumerate(["00000", r"00000\-0000", "0%"]):
            sheet.write_column(1, index, [501, 10001], workbook.add_format({"num_format": code}))

    header = ["zip", "long", "share", "part", "id", "count", "some"]
    rows = [header, [0, 0, 0, "1.10", "1001", "9", 4], [0, 0, 0, "2E3", "1002", "10", "5"]]
    assert read_table(create_workbook(tmp_path, rows, write_formatted_cells)).rows == [
        ("00501", "00000-0501", 501, "1.10", "1001", 9, 4),
        ("10001", "00001-0001", 10001, "2E3", "1002", 10, 5),
    ]


def test_durations_reach_a_script_as_timedeltas(tmp_path):
    def write_durations(workbook, sheet):
        sheet.write_column(1, 1, [0.3125, 1.25], workbook.add_format({"num_format": "[h]:mm"}))

    code = "def solution(rows):\n    return sum(r['n'].total_seconds() for r in rows) / 3600"
    path = create_workbook(tmp_path, STOCK_ROWS, write_durations)
    assert solve("Hours?", model=ScriptedModel(wrap_code(code)), data=path).answer == 37.5


@pytest.mark.parametrize("value", [b"<v>0</v>", b"<v></v>", b""])
def test_uncached_formula_is_rejected(tmp_path, value):
    path = create_workbook(tmp_path, [["n", "twice"], [2, "=A2*2"], [3, "=A3*2"]])
    with pytest.raises(UsageError, match=r"Row 2 of the column twice .* no saved value"):
        read_table(
            edit_first_sheet(
                path, lambda xml: xml.replace(b"<v>0</v></c></row>", value + b"</c></row>")
            )
        )


def test_cached_formulas_are_read_and_a_column_sum_is_a_total_row(tmp_path):
    def write_formulas(workbook, sheet):
        sheet.write_formula("B2", "=1-1", None, 0)
        sheet.write_formula("B3", "=1+2", None, 3)
        sheet.write_row("A4", ["lot", "=SUM(B2:B3)"])

    assert read_table(create_workbook(tmp_path, STOCK_ROWS, write_formulas)).get_column(1) == [0, 3]


def test_offset_table_and_missing_cell_references(tmp_path):
    offset_rows = [["", "", "day", "n"]] + [["", "", datetime.date(2024, 1, 2), 1]] * 300
    path = create_workbook(
        tmp_path, [[], [], *offset_rows, ["", "late", datetime.date(2024, 1, 3), 7]]
    )
    assert read_table(path).rows[-1] == ("late", datetime.date(2024, 1, 3), 7)
    path_without_references = edit_first_sheet(
        create_workbook(tmp_path, STOCK_ROWS), lambda xml: re.sub(rb' r="\w+"', b"", xml)
    )
    assert read_table(path_without_references).rows == [("tea", 2), ("jam", 3)]


@pytest.mark.parametrize(
    ("name", "expected_message"), [("t.xlsx", "not a readable"), ("t.csv", "workbook")]
)
def test_corrupt_or_misnamed_workbook_is_rejected(tmp_path, name, expected_message):
    content = create_workbook(tmp_path, STOCK_ROWS, name="whole.xlsx").read_bytes()
    with pytest.raises(UsageError, match=expected_message):
        read_table(write_file(tmp_path, content[:900], name))


RESOURCE_LIMITED_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from titan_solver.errors import UsageError
from titan_solver.readers.read import open_table
for path in sys.argv[1:]:
    try:
        print(open_table(path, {}).row_count)
    except UsageError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="requires Linux resource limits")
def test_pathological_files_are_read_within_resource_limits(tmp_path):
    def write_scattered_cells(workbook, sheet):
        for index in range(100):
            sheet.write(index * 9000, index * 150, "x")

    paths = [
        create_workbook(
            tmp_path, STOCK_ROWS, lambda workbook, sheet: sheet.write("CP1048576", "x"), "far.xlsx"
        ),
        create_workbook(
            tmp_path,
            STOCK_ROWS,
            lambda workbook, sheet: sheet.merge_range("A5:A900000", "x"),
            "m.xlsx",
        ),
        create_workbook(tmp_path, STOCK_ROWS, write_scattered_cells, "scattered.xlsx"),
        write_file(tmp_path, 'word\n"open\n' + "plain word\n" * 200_000, "open.csv"),
        write_file(tmp_path, "word\n" + '"open\n' * 50_000, "many.csv"),
        write_file(
            tmp_path, ",".join(["a"] * 20_000) + "\n" + ",".join(["1"] * 20_000), "wide.csv"
        ),
    ]
    process = subprocess.run(
        [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, *paths], capture_output=True, text=True
    )
    distant_cell, merged, scattered, unclosed, many_quotes, wide = process.stdout.splitlines()
    assert (distant_cell, merged, unclosed, wide) == ("2", "2", "200001", "1")
    assert ("past the limit" in scattered, int(many_quotes) >= 25_000) == (True, True)
