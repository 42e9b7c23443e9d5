"""A script and a query with the same meaning give equivalent values."""

import datetime
from decimal import Decimal

import pytest

from tests.support.sales_table import SALES
from tests.support.table_model import FakeTableModel, ask


@pytest.mark.parametrize(
    "cells",
    [
        [10**30 + 1, 5],
        [Decimal("1234567.123456789012"), 5],
        [datetime.timedelta(hours=5), datetime.timedelta(hours=30)],
    ],
)
def test_query_sums_long_numbers_and_durations_exactly(cells):
    model = FakeTableModel(None, "SELECT sum(n) FROM data")
    result = ask("Total n?", model, [{"n": cell} for cell in cells])
    assert str(result.answer) == str(cells[0] + cells[1])


EQUIVALENT_EXPRESSIONS = [
    ("round(201 / 200 + 0 * len(rows), 2) * len(rows)", "round(201 / 200, 2) * count(*)"),
    ("sum(r['Amount'] * r['Weight kg'] / 100 for r in rows)", "sum(amount * weight_kg / 100)"),
    ("mean(r['Amount'] for r in rows)", "avg(amount)"),
    ("median(r['Amount'] for r in rows)", "median(amount)"),
    ("-len(rows) // 7 * 100 + -len(rows) % 7", "-count(*) // 7 * 100 + -count(*) % 7"),
    ("sum(r['Amount'] != 5 for r in rows)", "count(*) FILTER (amount <> 5)"),
    ("sum(r['Amount'] not in (5, 6) for r in rows)", "count(*) FILTER (amount NOT IN (5, 6))"),
    (
        "len(rows) + sum(r['Order'] for r in rows if r['Order'] < 0)",
        'count(*) + sum("Order") FILTER ("Order" < 0)',
    ),
    ("len(rows) * 50000 * 50000 * 50000 * 50000", "count(*) * 50000 * 50000 * 50000 * 50000"),
    ("max((date.today() - r['Day']).days for r in rows)", "max(current_date - day)"),
    ("sum(r['Day'].year == 2024 for r in rows)", "count(*) FILTER (day LIKE '2024%')"),
]


@pytest.mark.parametrize(("python", "select"), EQUIVALENT_EXPRESSIONS)
def test_both_languages_have_the_same_semantics(python, select):
    model = FakeTableModel(python, f"SELECT {select} FROM data")
    result = ask("The figure of order and amount, for 0, 5, 6 or 2024?", model, SALES, max_calls=2)
    assert [candidate.votes for candidate in result.candidates] == [2], result.error


STATUS_COUNTER = "Counter(r['Status'] for r in rows)"
STATUS_QUERY = "SELECT status, count(*) AS orders FROM data GROUP BY 1 ORDER BY 2"


@pytest.mark.parametrize(
    "python",
    [
        STATUS_COUNTER,
        f"{STATUS_COUNTER}.most_common()",
        f"[{{'n': n, 'state': s}} for s, n in sorted({STATUS_COUNTER}.items(), reverse=True)]",
    ],
)
def test_both_languages_agree_on_any_table_layout(python):
    result = ask("Orders by status?", FakeTableModel(python, STATUS_QUERY), SALES)
    paid_count = sum(row["Status"] == "paid" for row in SALES)
    assert (result.usage.calls, result.to_pandas().shape) == (2, (2, 2))
    assert {paid_count, "paid"} in [set(row.values()) for row in result.answer]


def test_both_languages_must_agree_on_a_requested_order():
    model = FakeTableModel(f"{STATUS_COUNTER}.most_common()", STATUS_QUERY)
    assert ask("Orders by status, sorted by count?", model, SALES, max_calls=2).status == "unsure"


def test_both_languages_agree_despite_an_extra_column_or_omitted_rounding():
    model = FakeTableModel(f"{STATUS_COUNTER}.most_common()[0][0]", f"{STATUS_QUERY} DESC LIMIT 1")
    assert ask("Which status is commonest?", model, SALES, max_calls=2).answer == "paid"
    model = FakeTableModel(
        "mean(r['Order'] for r in rows) / 7", 'SELECT round(avg("order") / 7, 1) FROM data'
    )
    assert ask("Mean order over 7, to one decimal?", model, SALES, max_calls=2).answer == 14.4
