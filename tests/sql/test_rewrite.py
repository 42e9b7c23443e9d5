"""Unambiguous errors in a model's table code are corrected without a call."""

import datetime

import pytest

from tests.support.table_model import FakeTableModel, ask

START_DATE = datetime.date(2026, 1, 20)
JOBS = [
    {"crew id": crew, "begun": START_DATE, "ended": START_DATE + datetime.timedelta(days)}
    for crew, days in [(1, 3), (2, 10), (2, 11), (1, 45), (2, 12)]
]
CREWS = [{"id": 1, "shift": "early"}, {"id": 2, "shift": "late"}]


@pytest.mark.parametrize(
    "condition",
    [
        "DATEDIFF(ended, begun) > 10",
        "DATEDIFF('day', begun, ended) > 10",
        "ended > DATEADD(DAY, 10, begun)",
        "(ended - begun) > INTERVAL '10 days'",
        "EXTRACT(DAY FROM ended - begun) > 10",
        "ended - begun > 10",
    ],
)
def test_date_difference_is_accepted_in_any_dialect(condition):
    script = "sum((r['ended'] - r['begun']).days > 10 for r in rows)"
    model = FakeTableModel(script, f"SELECT count(*) FROM rows WHERE {condition}")
    result = ask("How many jobs took more than 10 days from begun to ended?", model, JOBS)
    assert (result.answer, result.usage.calls) == (3, 2)


def test_unused_alias_and_undefined_lookup_are_normalized():
    model = FakeTableModel(
        "sum(by_key[r['crew id']]['shift'] == 'late' for r in jobs)",
        "SELECT count(jobs.begun) FROM jobs j JOIN crews c ON j.crew_id = c.id "
        "WHERE shift = 'late'",
        parameters="jobs, crews",
    )
    result = ask("How many jobs had the late shift?", model, {"jobs": JOBS, "crews": CREWS})
    assert (result.answer, result.usage.calls) == (3, 2)
    assert "by_key = {" in result.candidates[0].script


def test_quoted_column_name_and_aggregate_in_where_are_normalized():
    query = 'SELECT "Full Name" FROM data WHERE net_pay = MAX(net_pay)'
    rows = [{"Full Name": name, "Net pay (EUR)": pay} for name, pay in (("Al", 2), ("Bo", 3))]
    assert ask("Who gets most?", FakeTableModel(None, query), rows).answer == "Bo"
