"""Matching answers with targets, and the statistics on scored rows."""

import pytest

from titan_solver.evaluation.scoring import Score, ScoredRow
from titan_solver.evaluation.statistics import compute_accuracy, compute_paired_difference
from titan_solver.values.compare import matches_target


@pytest.mark.parametrize(
    ("value", "target", "is_match"),
    [
        ("$1,250.00", 1250, True),
        (True, "1", True),
        ("False", 0, True),
        (["a", "b"], "['a', 'b']", True),
        (0.6666666667, 2 / 3, True),
        (3244047.0999999996, 3244047.1, True),
        (10**20 + 1, 10**20, False),
        (0.667, 2 / 3, False),
        ("Abc", "abc", False),
        (7, "007", False),
        (["b", "a"], "['a', 'b']", False),
        (["a"], "a", True),
        (["a", "a"], "a", False),
        (2.7e-14, 1.3e-10, False),
        (True, 2, False),
        ("2024-02-29", "29.02.2024", True),
        ("2024-02-29", "Feb 29, 2024", True),
        ("2024-01-01", "January 2024", False),
    ],
)
def test_matches_target(value, target, is_match):
    assert matches_target(value, target) == is_match


def build_score(outcomes):
    rows = [
        ScoredRow(row=str(index), number=index, question="", target=0, result={}, correct=outcome)
        for index, outcome in enumerate(outcomes)
    ]
    return Score("set", "method", rows, planned=0)


def test_statistics_match_reference_values():
    first = build_score([True] * 8 + [False] * 2)
    second = build_score([False] * 6 + [True] * 2 + [False] * 9)
    assert compute_accuracy(first) == pytest.approx((80, 49.02, 94.33), abs=0.01)
    difference = compute_paired_difference(first, second)
    assert (difference.row_count, difference.wins, difference.losses) == (10, 6, 0)
    assert difference.points == 60
    assert difference.p_value == pytest.approx(2 / 2**6)
