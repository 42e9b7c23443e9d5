"""Table input through `solve`: the rows that a script receives and the cells in prompts."""

import datetime
from decimal import Decimal

import pandas
import polars
import pytest
import xlsxwriter

from tests.support.models import ScriptedModel, wrap_code
from tests.support.table_files import write_file
from titan_solver import Solver, UsageError, replay, solve
from titan_solver.tables import payload

CLEAN_CSV = "id,price,day,note\n007,1.5,2024-02-01,café\n008,1002.25,2024-02-29,#2\n"
ROWS = [
    {"id": "007", "price": 1.5, "day": datetime.date(2024, 2, 1), "note": "café"},
    {"id": "008", "price": 1002.25, "day": datetime.date(2024, 2, 29), "note": "#2"},
]
GERMAN_CSV = "id;price;day;note\n007;1,50;01.02.2024;café\n008;1.002,25;29.02.2024;#2\n"


def read_script_rows(source, **options):
    """Return the rows that a script receives for `source`."""
    model = ScriptedModel(wrap_code("def solution(rows):\n    return list(rows)"))
    return solve("All?", model=model, data=source, method="pal-zs", **options).answer


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        GERMAN_CSV,
        GERMAN_CSV.encode("cp1252"),
        ("sep=;\n" + GERMAN_CSV).encode("utf-8-sig"),
        CLEAN_CSV.replace(",", "\t").encode("utf-16"),
        "Sales, spring\nMade 2024\n\n" + CLEAN_CSV.replace("\n", "\r\n\r\n"),
        "Sales,,,\n" + CLEAN_CSV + ",,,\nTotal,1003.75,,\n",
        CLEAN_CSV.replace(",", ", "),
        CLEAN_CSV.replace("\n", ",\n"),
        CLEAN_CSV.replace("note\n", "note\n,EUR,,\n").replace("café", " cafe\u0301 "),
        f"```csv\n{CLEAN_CSV}```\n",
        CLEAN_CSV.replace("1002.25", '"$1,002.25"').replace("1.5", "$1.50"),
        CLEAN_CSV.replace("2024-02-01", "2/1/2024").replace("2024-02-29", "2/29/2024"),
        CLEAN_CSV.replace("2024-02-01", "1 Feb 2024").replace("2024-02-29", "29 February 2024"),
    ],
)
def test_csv_variants_give_the_same_rows(tmp_path, content):
    assert read_script_rows(write_file(tmp_path, content, "T.CSV")) == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a,b\n#1,2\nx\n", [{"a": "#1", "b": 2}, {"a": "x", "b": None}]),
        ('q\nA, b or c?\n"D, ""e"""\nF\n', [{"q": "A, b or c?"}, {"q": 'D, "e"'}, {"q": "F"}]),
        ("v,n\n3.11.12,1\n", [{"v": "3.11.12", "n": 1}]),
        ("n\n1,50\n2,25\n", [{"n": 1.5}, {"n": 2.25}]),
        (
            ",n,n\n0,NA,(5)\n1,2,15%\n",
            [{"column_1": 0, "n": None, "n_3": -5}, {"column_1": 1, "n": 2, "n_3": 0.15}],
        ),
        ("n,c\n0.12345678901234567891,NA\n", [{"n": Decimal("0.12345678901234567891"), "c": "NA"}]),
    ],
)
def test_edge_case_cells_are_parsed(tmp_path, content, rows):
    assert read_script_rows(write_file(tmp_path, content)) == rows


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        ("day,n\n01/02/2024,1\n03/04/2024,2\n", "column day.*--day-first"),
        ("day,n\n13/02/2024,1\n02/13/2024,2\n", "mixes"),
        ("a;n\nx;1,250\n", "--decimal-mark"),
        ("a,b\n1,2,3\n", "more cells"),
        ("", "empty"),
    ],
)
def test_ambiguous_or_malformed_file_raises_usage_error(tmp_path, content, error_pattern):
    with pytest.raises(UsageError, match=error_pattern):
        read_script_rows(write_file(tmp_path, content))


def test_options_resolve_ambiguous_formats(tmp_path):
    path = write_file(tmp_path, "day;n\n01/02/2024;1,250\n")
    assert read_script_rows(path, day_first=True, decimal_mark=",") == [
        {"day": ROWS[0]["day"], "n": 1.25}
    ]


def test_workbooks_parquet_and_frames_give_the_same_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
        workbook.add_worksheet("Notes").write_column(0, 0, ["About", "Nothing"])
        sheet = workbook.add_worksheet("Sales")
        for index, row in enumerate([["Title"], [], ROWS[0], *(row.values() for row in ROWS)]):
            sheet.write_row(index + 1, 1, list(row))
    model = ScriptedModel(
        wrap_code("def solution(notes, sales):\n    return len(sales) + len(notes)")
    )
    assert solve("Rows?", model=model, data=tmp_path / "t.xlsx").answer == 3
    assert read_script_rows(tmp_path / "t.xlsx", sheet="sales") == ROWS
    polars.DataFrame(ROWS).write_parquet(tmp_path / "t.parquet")
    for source in (tmp_path / "t.parquet", pandas.DataFrame(ROWS), polars.DataFrame(ROWS), ROWS):
        assert read_script_rows(source) == ROWS


def test_script_receives_all_rows_and_prompt_only_a_preview(solver, model, tmp_path):
    path = write_file(
        tmp_path, "name,price\n" + "".join(f"n{index}x,0.1\n" for index in range(50_000))
    )
    assert solver.solve("How many rows?", data=path).answer == 50_000
    assert solver.solve("Total price?", data=path, trace=tmp_path / "t.json").answer == 5000
    assert ("n2x" in model.prompts[0], "n3x" in model.prompts[0]) == (True, False)
    assert replay(tmp_path / "t.json").answer == 5000


@pytest.mark.parametrize("body", ["int(rows[0]['note'])", "rows[0]['note']"])
def test_errors_leak_no_cell_when_preview_rows_is_zero(tmp_path, body):
    model = ScriptedModel(wrap_code(f"def solution(rows):\n    return {body}"))
    solve("Note?", model=model, data=write_file(tmp_path, CLEAN_CSV), preview_rows=0, type=int)
    assert len(model.requests) == 4
    assert not any("café" in request.prompt for request in model.requests)


def test_prompt_has_no_cell_when_preview_rows_is_zero(model, tmp_path):
    solve("How many rows?", model=model, data=write_file(tmp_path, CLEAN_CSV), preview_rows=0)
    assert ("price" in model.prompts[0], "café" in "".join(model.prompts)) == (True, False)


@pytest.mark.parametrize(
    "code",
    [
        "def solution():\n    rows = [{'price': 1.5}]\n    return len(rows)",
        "def solution(rows):\n    return len(open('sales.csv').readlines())",
    ],
)
def test_script_that_ignores_the_table_is_repaired(tmp_path, code):
    repaired_code = "def solution(rows=[{'price': 1}]):\n    return len(rows)\nprint(solution([]))"
    model = ScriptedModel(
        lambda request: wrap_code(repaired_code if "corrected" in request.prompt else code)
    )
    result = solve("Rows?", model=model, data=write_file(tmp_path, CLEAN_CSV))
    assert [(candidate.value, candidate.votes) for candidate in result.candidates] == [(2, 2)]


def test_script_is_reused_for_different_table_content(solver, model, tmp_path):
    first_path = write_file(tmp_path, CLEAN_CSV)
    second_path = write_file(tmp_path, CLEAN_CSV.replace("1.5", "9.5"), "u.csv")
    assert solver.solve("How many prices are above 5?", data=first_path).answer == 1
    assert solver.solve("How many prices are above 1?", data=first_path).reused
    result = solver.solve("How many prices are above 5?", data=second_path)
    assert (result.answer, result.reused) == (2, True)
    compute_total = solver.compile("Total price?", data=first_path)
    call_count = model.calls
    assert (compute_total(data=second_path), model.calls) == (1011.75, call_count)


def test_payload_over_the_cell_limit_fails(monkeypatch, model, tmp_path):
    monkeypatch.setattr(payload, "MAX_CELLS", 7)
    result = Solver(model=model, method="pal").solve(
        "How many rows?", data=write_file(tmp_path, CLEAN_CSV)
    )
    assert (result.status, "limit" in result.error) == ("failed", True)


def test_prompt_explains_percentages_when_preview_rows_is_zero(tmp_path):
    model = ScriptedModel("def solution(rows):\n    return len(rows)")
    data = write_file(tmp_path, "item,discount\ntea,37%\njam,12%\n")
    solve("How many rows?", model=model, data=data, preview_rows=0)
    assert "0.15 is 15%" in model.requests[0].prompt
    assert "37" not in model.requests[0].prompt
