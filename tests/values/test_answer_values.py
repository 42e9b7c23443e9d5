"""Normalization and type conversion of a script's value."""

import json
from datetime import date
from decimal import Decimal
from fractions import Fraction

import pytest

from tests.support.models import solve_with_reply, wrap_code


def solve_with_expression(expression, **options):
    return solve_with_reply(wrap_code(f"def solution():\n    return {expression}"), **options)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.1 + 0.2", 0.3),
        ("14.2 - 11.15", 3.05),
        ("100.1 - 100", 0.1),
        ("1 / 3", 1 / 3),
        ("1e12 + 0.5", 1000000000000.5),
        ("1e-20", 1e-20),
        ("10000 ** 5", 100000000000000000000),
        ("2.0 ** 70", 2.0**70),
        ("24 / 2", 12),
        ("'007'", "007"),
        ("1 > 2", False),
        ("Fraction(1, 3)", Fraction(1, 3)),
        ("Decimal('3.05')", 3.05),
        ("Decimal(1) / 7", Decimal(1) / 7),
        ("date(2024, 2, 29)", date(2024, 2, 29)),
        ("({3, 1}, {'a': 0.5 * 2})", [[1, 3], {"a": 1}]),
        ("solve(Symbol('x') ** 2 - 9)", [-3, 3]),
        ("sys.maxsize", 2**63 - 1),
    ],
)
def test_value_is_normalized(expression, expected):
    assert repr(solve_with_expression(expression).answer) == repr(expected)


@pytest.mark.parametrize(
    "expression",
    ["None", "float('nan')", "-math.inf", "[math.inf]", "object()", "10 ** 200000", "'a' * 10**7"],
)
def test_null_non_finite_or_oversized_value_fails(expression):
    result = solve_with_expression(expression)
    assert (result.status, result.answer, result.candidates) == ("failed", None, [])


@pytest.mark.parametrize(
    ("expression", "answer_type", "expected"),
    [
        ("12.0", "int", 12),
        ("12.5", int, None),
        ("'$1,250.50'", float, 1250.5),
        ("'twelve'", "number", None),
        ("[4]", int, 4),
        ("[4, 5]", int, None),
        ("12", str, "12"),
        ("'Yes'", bool, True),
        ("0", bool, False),
        ("2", bool, None),
        ("'2024-02-29'", date, date(2024, 2, 29)),
        ("'01/02/2024'", "date", None),
        ("(1, 2)", list, [1, 2]),
        ("'ab'", list, None),
    ],
)
def test_type_conversion_is_lossless_or_fails(expression, answer_type, expected):
    result = solve_with_expression(expression, type=answer_type)
    assert repr(result.answer) == repr(expected)
    assert (result.status == "failed") == (expected is None)


def test_json_preserves_every_digit():
    text = solve_with_expression("[10 ** 5000, date(2024, 1, 2)]").to_json()
    assert json.loads(text, parse_int=str)["answer"] == ["1" + "0" * 5000, "2024-01-02"]
