"""Values agree if they hold the same data in different forms, and only then."""

from datetime import date, datetime

import pytest

from titan_solver.question.output_format import detect_table_output_format
from titan_solver.question.task import Task
from titan_solver.values.agreement import are_equivalent, rank_representation
from titan_solver.values.same_data import have_same_data

CHOICE = "Which fruit is left?\nOptions:\n(A) apples\n(B) mangoes\n(C) red apples"
NUMERIC_CHOICE = "What is the change?\n(A) 5\n(B) -5\n(C) 5.5"
PRIMES = "Give the primes below 6."
BY_MONTH = "What is the total by month?"
BY_REGION = "What is the total by region?"
USERS = "Return the users with their totals."


def get_output_format(question):
    output_format = Task(question).output_format
    if question in (BY_MONTH, BY_REGION, USERS) or "table" in question:
        return detect_table_output_format(question, output_format)
    return output_format


def build_table(header, *rows):
    return [dict(zip(header.split(), row, strict=True)) for row in rows]


def build_totals(*labels, totals=(30.5, 12)):
    return build_table("label total", *zip(labels, totals, strict=True))


MONTHS = build_totals("2025-01", "2025-02")
QUARTERS = build_totals("2025-Q1", "2025-Q2")
REGIONS = build_totals("North", "South")
REGIONS_WITH_COUNTS = build_table("region count total", ("North", 3, 30.5), ("South", 2, 12))
FULL_NAMES = build_totals("Ann Lee", "Bo Yu")
SPLIT_NAMES = build_table("first last total", ("Ann", "Lee", 30.5), ("Bo", "Yu", 12))

SAME_DATA = [
    (BY_MONTH, MONTHS, build_totals(date(2025, 1, 1), date(2025, 2, 1))),
    (BY_MONTH, MONTHS, build_totals(datetime(2025, 1, 1), datetime(2025, 2, 1))),
    (BY_MONTH, MONTHS, build_totals("January 2025", "Feb 2025")),
    (BY_MONTH, MONTHS, build_totals("01/2025", "02/2025")),
    (BY_MONTH, MONTHS, build_table("year month total", (2025, 1, 30.5), (2025, 2, 12))),
    (BY_MONTH, {"2025-01": 30.5, "2025-02": 12}, build_totals(date(2025, 1, 1), date(2025, 2, 1))),
    (BY_MONTH, {"2025-01": 30.5, "2025-02": 12}, {"Jan 2025": 30.5, "Feb 2025": 12}),
    (BY_MONTH, QUARTERS, build_totals(date(2025, 1, 1), date(2025, 4, 1))),
    (BY_MONTH, QUARTERS, build_totals("Q1 2025", "2025Q2")),
    (BY_MONTH, QUARTERS, build_table("year quarter total", (2025, 1, 30.5), (2025, 2, 12))),
    ("Which month in the table is best?", "2025-03", date(2025, 3, 1)),
    (BY_REGION, REGIONS, REGIONS_WITH_COUNTS),
    (BY_REGION, {"South": 12, "North": 30.5}, REGIONS_WITH_COUNTS),
    (BY_REGION, REGIONS, REGIONS[::-1]),
    (BY_REGION, ["North 30.5", "South 12"], REGIONS),
    (USERS, FULL_NAMES, SPLIT_NAMES),
    ("Which regions are in the table?", ["North", "South"], "North, South"),
    (CHOICE, "(B)", "(B) mangoes"),
    (CHOICE, "B", "mangoes"),
    (CHOICE, "B) Mangoes", "(B)"),
    (NUMERIC_CHOICE, "(B)", -5),
    (PRIMES, [2, 3, 5], "2, 3, 5"),
    (PRIMES, [2, 3, 5], "2 3 5"),
    ("Sort these words: pear fig", ["fig", "pear"], "fig pear"),
]
DIFFERENT_DATA = [
    (BY_MONTH, MONTHS, build_totals(date(2024, 1, 1), date(2024, 2, 1))),
    (BY_MONTH, MONTHS, build_totals(date(2025, 2, 1), date(2025, 1, 1))),
    (BY_MONTH, MONTHS, build_totals(date(2025, 1, 15), date(2025, 2, 15))),
    (BY_MONTH, MONTHS, build_totals(date(2025, 1, 1), date(2025, 2, 1), totals=(30.5, 13))),
    (BY_MONTH, MONTHS, QUARTERS),
    ("Which period in the table is best?", "2025-01", "2025-Q1"),
    (BY_REGION, REGIONS, REGIONS[:1]),
    (BY_REGION, REGIONS, build_totals("North", "South", totals=(12, 30.5))),
    (BY_REGION, REGIONS, build_totals("North", "South", totals=(-30.5, -12))),
    (BY_REGION, REGIONS, build_totals("North East", "South East")),
    (BY_REGION, REGIONS, build_totals("North", "South", totals=(30.5, None))),
    (BY_REGION, ["North", "South"], build_totals("North", "West")),
    (BY_REGION, build_totals("North", "South", totals=(3, 2)), REGIONS),
    (BY_REGION, {"North": 3, "South": 2}, {"North": 2, "South": 3}),
    (
        BY_REGION,
        build_table("region paid due", ("North", 5, 9), ("South", 2, 4)),
        build_table("region paid due", ("North", 9, 5), ("South", 2, 4)),
    ),
    (
        BY_REGION,
        build_table("region paid due", ("North", 5, 9), ("South", 2, 4)),
        build_table("region paid due", ("North", 9, 5), ("South", 4, 2)),
    ),
    (USERS, FULL_NAMES, build_table("first last total", ("Ann", "Yu", 30.5), ("Bo", "Lee", 12))),
    ("Which city in the table is largest?", "York", "New York"),
    ("Which cities in the table are largest?", "Oslo", ["Oslo", "Rome"]),
    ("Sort the regions in the table by total.", REGIONS, REGIONS[::-1]),
    (CHOICE, "(A)", "(B)"),
    (CHOICE, "(A) mangoes", "(B) mangoes"),
    (CHOICE, "(A)", "(A) mangoes"),
    (CHOICE, "apples", "red apples"),
    (NUMERIC_CHOICE, "(A)", -5),
    (NUMERIC_CHOICE, "(A) -5", "(A)"),
    (PRIMES, [2, 3, 5], "2, 3"),
    (PRIMES, [2, 3, 5], 235),
    (PRIMES, [2, 3, 5], [2, 3, 5, 5]),
    ("What is the sum?", [1, 234], "1,235"),
    ("What is the sum?", 0.3333, 0.3334),
    ("What is the sum?", 10**20, 10**20 + 1),
    ("Sort these words: pear fig", ["fig", "pear"], "pear fig"),
]


@pytest.mark.parametrize(("question", "first", "second"), SAME_DATA)
def test_forms_of_the_same_data_agree(question, first, second):
    output_format = get_output_format(question)
    assert are_equivalent(first, second, output_format)
    assert are_equivalent(second, first, output_format)


@pytest.mark.parametrize("compare", [are_equivalent, have_same_data])
@pytest.mark.parametrize(("question", "first", "second"), DIFFERENT_DATA)
def test_different_data_does_not_agree(compare, question, first, second):
    output_format = get_output_format(question)
    assert not compare(first, second, output_format)
    assert not compare(second, first, output_format)


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [
        (USERS, build_totals("Lee, Ann", "Yu, Bo"), SPLIT_NAMES),
        (PRIMES, [[2, 3], [5]], "2; 3; 5"),
    ],
)
def test_unusual_forms_agree_only_after_a_review(question, first, second):
    output_format = get_output_format(question)
    assert not are_equivalent(first, second, output_format)
    assert have_same_data(first, second, output_format)


@pytest.mark.parametrize("value", [float("inf"), float("nan"), None, [], {}, "", [[]], 10**400])
@pytest.mark.parametrize("question", [PRIMES, CHOICE, BY_REGION])
def test_degenerate_value_differs_from_a_table(question, value):
    assert not have_same_data(value, REGIONS, get_output_format(question))


@pytest.mark.parametrize(
    ("narrow", "wide"), [(REGIONS, REGIONS_WITH_COUNTS), (FULL_NAMES, SPLIT_NAMES)]
)
def test_value_with_more_columns_represents_its_group(narrow, wide):
    output_format = get_output_format(USERS)
    assert rank_representation(wide, output_format) < rank_representation(narrow, output_format)
