"""Reuse of a stored program on another table."""

import pytest

from tests.support.sales_table import SALES, SUM_TEMPLATE, sum_amounts
from tests.support.table_model import FakeTableModel
from titan_solver import Solver, replay


@pytest.mark.parametrize("python", ["sum(r['Weight kg'] > kg for r in rows)", None])
def test_stored_query_accepts_other_literals_and_replays(python, tmp_path):
    path = tmp_path / "may.csv"
    path.write_text("Weight kg\n" + "".join(f"{row['Weight kg']}\n" for row in SALES))
    model = FakeTableModel(
        python, "SELECT count(*) FROM may WHERE weight_kg > 20", parameters="rows, kg=20"
    )
    solver = Solver(model=model)
    solver.solve("How many weigh over 20?", data=path)
    renamed_path = path.rename(tmp_path / "june.csv")
    result = solver.solve("How many weigh over 33?", data=renamed_path, trace=tmp_path / "t.json")
    expected = sum(row["Weight kg"] > 33 for row in SALES)
    assert (result.answer, result.reused) == (expected, True)
    assert "33" in result.script
    assert replay(tmp_path / "t.json").answer == expected


@pytest.mark.parametrize(
    ("countries", "is_reused"),
    [
        (["USA", "Peru"], True),
        (["United States", "UK"], False),
        (["USA", "US"], False),
        (["UK"], False),
    ],
)
def test_stored_script_is_reused_if_its_filters_match_the_table(countries, is_reused):
    sql = "SELECT sum(amount) FROM data WHERE country = 'USA'"
    solver = Solver(model=FakeTableModel(SUM_TEMPLATE.format("r['Country'] == 'USA'"), sql))
    solver.solve("Total amount for the USA?", data=SALES)
    rows = [{**row, "Country": countries[row["Order"] % len(countries)]} for row in SALES[:30]]
    result = solver.solve("Total amount for the USA?", data=rows)
    assert result.reused == is_reused
    if is_reused:
        assert (result.answer, result.evidence[0][:8]) == (sum_amounts(rows[1::2]), "15 of 30")
