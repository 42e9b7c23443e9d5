"""Tabular answers: equivalence, printing, saving, plotting and scoring."""

import datetime
import json
from fractions import Fraction
from xml.etree import ElementTree

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from tests.support.table_files import read_table
from tests.support.table_model import FakeTableModel
from titan_solver import Solver, UsageError
from titan_solver.datasources.loading import load_tables
from titan_solver.evaluation import evaluate
from titan_solver.question.output_format import detect_table_output_format
from titan_solver.values.agreement import OutputFormat, are_equivalent
from titan_solver.writers.answer import write_answer
from titan_solver.writers.chart import build_plot

TOTALS = st.dictionaries(st.text("abc", min_size=1), st.integers(2, 9), min_size=2, max_size=6)
TABLE = [
    {"item": "=A1 from $5 to $10", "day": datetime.date(2024, 1, 2), "share": Fraction(1, 4)},
    {"item": "<東京>", "day": None, "share": 3},
]


def is_equivalent(first, second, question="Totals by name?"):
    output_format = detect_table_output_format(question, OutputFormat())
    assert are_equivalent(first, second, output_format) == are_equivalent(
        second, first, output_format
    )
    return are_equivalent(first, second, output_format)


@given(TOTALS, st.randoms())
def test_table_is_equivalent_only_to_permutations_of_its_rows(totals, random):
    table = [{"sum": total, "name": name} for name, total in totals.items()]
    random.shuffle(table)
    assert is_equivalent(table, totals)
    assert is_equivalent(table, [list(pair) for pair in totals.items()])
    assert not is_equivalent(table[1:], totals)
    assert not is_equivalent(table, list(totals))
    table[0]["sum"] += 1
    assert not is_equivalent(table, totals)


@pytest.mark.parametrize(
    ("first", "second", "question", "expected"),
    [
        ([{"low": 1, "high": 9}], {"min": 1, "max": 9}, "Range?", True),
        ([{"north": 1, "south": 9}], {"South": 1, "North": 9}, "Totals?", False),
        ({"North": 5}, {"South": 5}, "Totals?", False),
        (
            [{"r": "N", "m": 1, "n": 5}, {"r": "N", "m": 2, "n": 6}],
            {"N": {1: 5, 2: 6}},
            "By?",
            True,
        ),
        ([{"r": "N", "n": 5}], 5, "What is the busiest region?", False),
        ([{"r": "N", "n": 5}], "N", "Which region leads, and by how much?", False),
        ([["a", 5], ["b", 5], ["c", 1]], {"b": 5, "a": 5, "c": 1}, "Rank them.", True),
        ([["a", 5], ["b", 4]], {"b": 4, "a": 5}, "Rank them.", False),
    ],
)
def test_equivalence_depends_on_layout_and_question(first, second, question, expected):
    assert is_equivalent(first, second, question) == expected


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_saved_table_does_not_turn_strings_into_formulas(tmp_path, extension):
    write_answer(path := tmp_path / f"out.{extension}", TABLE)
    saved = read_table(path)
    formula_escape = "'" if extension in ("csv", "tsv") else ""
    assert saved.get_column(0) == [formula_escape + TABLE[0]["item"], "<東京>"]
    assert (saved.get_column(1)[0], saved.get_column(2)) == (TABLE[0]["day"], [0.25, 3])


def test_svg_chart_contains_labels_verbatim(tmp_path):
    write_answer(
        path := tmp_path / "out.svg", [{"item": row["item"], "n": row["share"]} for row in TABLE]
    )
    assert {row["item"] for row in TABLE} <= set(ElementTree.parse(path).getroot().itertext())
    for value in (7, ["a", "b"], []):
        with pytest.raises(UsageError, match=r"\.csv"):
            write_answer(path, value)


def test_two_label_columns_produce_one_series_per_group():
    rows = [
        {"shop": shop, "year": year, "n": year - 2000} for shop in "AB" for year in (2023, 2024)
    ]
    plot = build_plot(rows)
    assert (plot.labels, plot.series) == ([2023, 2024], {"A": [23, 24], "B": [23, 24]})


def test_cli_joins_sheet_with_csv_and_saves_result(titan, server, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "shop.xlsx") as workbook:
        for name, rows in {
            "Order Lines": ["sku,n", "a,2", "b,3", "a,4"],
            "Staff": ["x,y", "a,1"],
        }.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(
                    row_index, 0, [int(cell) if cell.isdigit() else cell for cell in row.split(",")]
                )
    (tmp_path / "p.csv").write_text("sku,Unit price\na,0.1\nb,12.5\n")
    sql = "SELECT sku, sum(n * unit_price) AS worth FROM order_lines JOIN prices USING (sku) GROUP BY 1 ORDER BY 1"  # noqa: E501
    server.reply = FakeTableModel(None, sql)
    arguments = ["ask", "Worth by sku?", "--data", "shop.xlsx", "--data", "prices=p.csv"]
    arguments += ["--model", "m", "--base-url", server.url]
    run = titan(*arguments, "-o", "out.png")
    assert run.stdout == "sku  worth\na      0.6\nb     37.5\n", run.stderr
    assert (tmp_path / "out.png").read_bytes()[:4] == b"\x89PNG"
    assert "never overwritten" in titan(*arguments, "-o", "p.csv").stderr


def test_table_names_are_unique_identifiers(tmp_path):
    for directory in "ab":
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "2024 Sales.csv").write_text("n\n1\n")
    first, second = tmp_path.glob("*/*.csv")
    assert [*load_tables({"Class": first, "x": [{"n": 1}]}, {}), *load_tables([first], {})] == [
        "class_",
        "x",
        "_2024_sales",
    ]
    with pytest.raises(UsageError, match="Two tables are called"):
        load_tables([first, second], {})


def test_evaluation_loads_tables_per_row_and_scores_tabular_answers(tmp_path):
    (tmp_path / "t.csv").write_text("team,n\nÖst,1\nVäst,2\nÖst,4\n", encoding="utf-8")
    targets = [{"vast": 2, "ost": 5}, [["Öst", 5], ["Väst", 2]], {"Öst": 2, "Väst": 5}]
    rows = ({"input": "Sum by team?", "target": target, "data": ["t.csv"]} for target in targets)
    (tmp_path / "ambiguous.csv").write_text("day,n\n1/2/2024,1\n")
    ambiguous_row = {"input": "Sum?", "target": 1, "data": "ambiguous.csv"}
    (tmp_path / "custom.jsonl").write_text("\n".join(map(json.dumps, [*rows, ambiguous_row])))
    model = FakeTableModel(None, "SELECT team, sum(n) FROM t GROUP BY 1")
    (score,) = evaluate([tmp_path / "custom.jsonl"], tmp_path / "run", model=model).summary
    assert (score["correct"], score["failed"], score["n"]) == (2, 1, 4)


def test_equal_dict_is_scored_as_correct(tmp_path):
    (tmp_path / "custom.jsonl").write_text(json.dumps({"input": "Halves?", "target": {"1": 0.5}}))
    model = FakeTableModel("{n: n / 2 for n in [1]}", parameters="")
    report = evaluate([tmp_path / "custom.jsonl"], tmp_path / "run", model=model, method="pal")
    assert report.summary[0]["correct"] == 1


def test_answer_converts_to_dataframe():
    model = FakeTableModel("Counter(r['k'] for r in rows)")
    result = Solver(model=model).solve("Count by k?", data=[{"k": "x"}, {"k": "y"}, {"k": "x"}])
    assert result.to_polars().rows() == [("x", 2), ("y", 1)]
