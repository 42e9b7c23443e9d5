from datetime import date
from decimal import Decimal

import pytest

from benchmarks.problems import Problem
from benchmarks.scorers import matches_named_values, matches_rows, matches_text_target

TOTALS = [{"region": "north", "total": "10.50"}, {"region": "south", "total": "7.3333333333"}]
STATISTICS = {"mean_age": "29.70", "is_normal": "no"}
OPTIONS = "Which fruit is red?\nOptions:\n(A) kiwis\n(B) mangoes"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([{"n": 4, "sum": 22 / 3, "r": "south"}, {"n": 2, "sum": 10.5, "r": "north"}], True),
        ({"north": Decimal("10.5"), "south": 7.33}, True),
        ([["north", 10.5], ["south", 22 / 3]], True),
        ({"south": 10.5, "north": 22 / 3}, False),
        ({"north": 10.5, "south": 7.3}, False),
        ({"north": 10.5, "south": 22 / 3, "west": 0}, False),
        (["north", "south"], False),
        ([], False),
    ],
)
def test_rows_match_whatever_their_column_names_order_and_extra_columns(value, expected):
    assert matches_rows(value, TOTALS) is expected


@pytest.mark.parametrize(
    ("value", "cell", "expected"),
    [
        (date(2026, 7, 1), "2026-07-01 00:00:00+00", True),
        ("2026-07", "2026-07-01", True),
        ("2026-07", "2026-07-02", False),
        (False, "f", True),
        (True, "f", False),
        (None, "", True),
        (0, "", False),
    ],
)
def test_cells_match_their_postgresql_text(value, cell, expected):
    assert matches_rows([{"a": value}], [{"b": cell}]) is expected


def test_one_column_cannot_match_two_target_columns():
    assert not matches_rows([{"count": 1}], [{"users": "1", "orders": "1"}])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"mean_age": 29.699, "is_normal": False, "p_value": 0.01}, True),
        ([{"average": 29.7, "result": "No"}], True),
        ([29.7, "no"], True),
        ({"mean_age": 29.71, "is_normal": "no"}, False),
        ({"mean_age": 28.0, "median_age": 29.7, "is_normal": "no"}, False),
        (29.7, False),
    ],
)
def test_all_named_values_must_match_at_the_target_precision(value, expected):
    assert matches_named_values(value, STATISTICS) is expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [("(B)", True), ("B", True), ("(B) mango", True), ("Mangoes", True), ("(A) kiwis", False)],
)
def test_option_matches_by_letter_or_text(value, expected):
    assert matches_text_target(value, "(B)", OPTIONS) is expected


def test_dirty_problem_accepts_the_target_or_the_alternative():
    problem = Problem({"input": "What is the mean?", "target": 12.5, "alternative": 13.0}, "dirty")
    assert [problem.is_correct(value) for value in (12.5, 13, 12.6)] == [True, True, False]
