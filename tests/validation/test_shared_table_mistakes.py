"""Mistakes that a script and a query share, because only the data reveals them."""

import pytest

from tests.support.recipe_files import write_table_file
from tests.support.table_model import ask, build_sequence_model, collect_rule_ids

TOTAL_QUESTION = "What is the total amount?"
SUM_PROGRAMS = "sum(r['amount'] for r in rows)", "SELECT sum(amount) FROM rows"
COUNT_PROGRAMS = "len(rows)", "SELECT count(*) FROM rows"
CURRENCY_CSV = "land,amount,currency\nUS,10,USD\nJP,2000,JPY\nUS,5,USD\n"
TIMESTAMP_CSV = "sent,amount\n2026-03-01 10:00,1\n2026-03-31 15:00,2\n2026-04-02 09:00,4\n"
ORDER_LINES_CSV = "order id,customer,amount\n1,Ann,10\n1,Ann,20\n2,Bob,20\n3,Ann,5\n"
TWO_YEARS_CSV = "day,amount\n2025-01-05,6\n2026-01-05,6\n2025-03-05,10\n"


@pytest.fixture
def ask_csv(tmp_path):
    """Each of `drafts` is a script and a query. Later ones are the replies to repair prompts."""

    def ask_csv(question, csv_text, *drafts, verdict=None, **options):
        model = build_sequence_model(*drafts, review_verdict=verdict)
        return ask(question, model, write_table_file(tmp_path, csv_text), **options)

    return ask_csv


def build_filtered_sum(python_condition, sql_condition):
    script = (
        f"import datetime as dt\n    return sum(r['amount'] for r in rows if {python_condition})"
    )
    return script, f"SELECT sum(amount) FROM rows WHERE {sql_condition}"


def build_grouped_sum(python_key, sql_key):
    script = (
        "totals = {}\n"
        f"    for r in rows: totals[{python_key}] = totals.get({python_key}, 0) + r['amount']\n"
        "    return totals"
    )
    return script, f"SELECT {sql_key}, sum(amount) FROM rows GROUP BY 1"


def get_group_totals(result):
    return dict(tuple(row.values()) for row in result.answer)


def assert_unsure(result, rule_id):
    assert (result.status, collect_rule_ids(result)) == ("unsure", {rule_id})


SUM_IN_US = build_filtered_sum("r['land'] == 'US'", "land = 'US'")
SUM_BY_MONTH = build_grouped_sum("r['day'].month", "month(day)")


@pytest.mark.parametrize(
    "csv_text",
    [
        pytest.param(CURRENCY_CSV, id="currency"),
        pytest.param("id,amount,unit\n1,10,kg\n2,2000,g\n", id="mass"),
        pytest.param(CURRENCY_CSV + "US,5,USD\n" * 50_000, id="large"),
    ],
)
def test_sum_over_different_units_is_unsure(ask_csv, csv_text):
    result = ask_csv(TOTAL_QUESTION, csv_text, SUM_PROGRAMS)
    assert result.status == "unsure"
    assert collect_rule_ids(result) - {"data.outlier"} == {"unit.mixed-rows"}


def test_repair_gives_one_total_per_currency(ask_csv):
    by_currency = build_grouped_sum("r['currency']", "currency")
    result = ask_csv(TOTAL_QUESTION, CURRENCY_CSV, SUM_PROGRAMS, by_currency)
    assert get_group_totals(result) == {"USD": 15, "JPY": 2000}


def test_filter_or_group_with_one_unit_is_confirmed(ask_csv):
    assert ask_csv("Total amount in US?", CURRENCY_CSV, SUM_IN_US).answer == 15
    by_land = build_grouped_sum("r['land']", "land")
    result = ask_csv("Total amount by land?", CURRENCY_CSV, by_land)
    assert get_group_totals(result) == {"US": 15, "JP": 2000}
    result = ask_csv("Total amount by land?", CURRENCY_CSV + "US,1500,JPY\n", by_land)
    assert_unsure(result, "unit.mixed-rows")


@pytest.mark.parametrize("rows", ["1,Sales\n2,Legal\n", "1,kg\n2,kilo\n"])
def test_unit_column_without_different_units_is_ignored(ask_csv, rows):
    assert ask_csv(TOTAL_QUESTION, f"amount,unit\n{rows}", SUM_PROGRAMS).answer == 3


def test_stripping_different_units_from_cells_is_unsure(ask_csv):
    programs = (
        "sum(float(r['weight'].split()[0]) for r in rows)",
        "SELECT sum(split_part(weight, ' ', 1)::DOUBLE) FROM rows",
    )
    result = ask_csv("Total weight?", "item,weight\na,10 kg\nb,500 g\n", programs)
    assert_unsure(result, "unit.mixed-cells")
    assert ask_csv("Total weight?", "item,weight\na,10 kg\nb,5 kg\n", programs).answer == 15


def test_sentinel_value_is_unsure_unless_declared(ask_csv):
    csv_text = "amount\n10\n-999\n12\n"
    assert_unsure(ask_csv(TOTAL_QUESTION, csv_text, SUM_PROGRAMS), "data.sentinel")
    assert ask_csv(TOTAL_QUESTION, csv_text, SUM_PROGRAMS, missing=["-999"]).answer == 22
    assert ask_csv(f"{TOTAL_QUESTION} The -999 counts.", csv_text, SUM_PROGRAMS).answer == -977
    assert ask_csv(TOTAL_QUESTION, csv_text + "-950\n", SUM_PROGRAMS).answer == -1927


@pytest.mark.parametrize(
    ("period", "python_operator", "sql_operator", "answer"),
    [
        ("up to 2026-03-31", "<=", "BETWEEN '2026-01-01' AND", 3),
        ("on 2026-03-31", "==", "=", 2),
        ("after 2026-03-31", ">", ">", 4),
    ],
)
def test_timestamp_compared_with_a_date_is_unsure_until_repaired(
    ask_csv, period, python_operator, sql_operator, answer
):
    question = f"What is the total amount sent {period}?"
    comparison = f"{sql_operator} DATE '2026-03-31'"
    by_timestamp = build_filtered_sum(
        f"r['sent'] {python_operator} dt.datetime(2026, 3, 31)", f"sent {comparison}"
    )
    by_date = build_filtered_sum(
        f"r['sent'].date() {python_operator} dt.date(2026, 3, 31)", f"sent::DATE {comparison}"
    )
    assert_unsure(ask_csv(question, TIMESTAMP_CSV, by_timestamp), "filter.midnight")
    assert ask_csv(question, TIMESTAMP_CSV, by_timestamp, by_date).answer == answer


def test_exclusive_upper_date_bound_is_confirmed(ask_csv):
    programs = build_filtered_sum("r['sent'] < dt.datetime(2026, 4, 2)", "sent < '2026-04-02'")
    assert ask_csv("Total amount sent before 2026-04-02?", TIMESTAMP_CSV, programs).answer == 3


def test_count_that_depends_on_repeated_values_is_confirmed(ask_csv):
    programs = (
        "from collections import Counter\n"
        "    return sum(n > 2 for n in Counter(r['customer'] for r in rows).values())",
        "SELECT count(*) FROM (SELECT customer FROM rows GROUP BY 1 HAVING count(*) > 2)",
    )
    question = "How many customers have more than 2 rows?"
    assert ask_csv(question, ORDER_LINES_CSV, programs).answer == 1


def test_substring_match_inside_another_word_needs_a_review(ask_csv):
    programs = build_filtered_sum("'male' in r['sex']", "sex LIKE '%male%'")
    csv_text = "sex,amount\nmale,1\nfemale,2\nnone,4\n"
    assert_unsure(ask_csv("Total amount for male?", csv_text, programs), "filter.partial-word")
    question = "Total amount where sex contains male?"
    assert ask_csv(question, csv_text, programs, verdict="accept").answer == 3
    plural_csv = csv_text.replace("female", "males")
    assert ask_csv("Total amount for male?", plural_csv, programs).answer == 3


def test_merging_months_of_different_years_needs_a_review(ask_csv):
    question = "Total amount by month?"
    assert_unsure(ask_csv(question, TWO_YEARS_CSV, SUM_BY_MONTH), "group.merged-years")
    by_year_and_month = build_grouped_sum("r['day'].strftime('%Y-%m')", "strftime(day, '%Y-%m')")
    result = ask_csv(question, TWO_YEARS_CSV, SUM_BY_MONTH, by_year_and_month)
    assert get_group_totals(result)["2026-01"] == 6
    question = "Total amount by calendar month?"
    result = ask_csv(question, TWO_YEARS_CSV, SUM_BY_MONTH, verdict="accept")
    assert get_group_totals(result) == {1: 12, 3: 10}


def test_duplicate_order_line_is_reported(ask_csv):
    result = ask_csv(TOTAL_QUESTION, ORDER_LINES_CSV + "2,Bob,20\n", SUM_PROGRAMS)
    assert_unsure(result, "data.duplicate-row")
    result = ask_csv(TOTAL_QUESTION, ORDER_LINES_CSV, SUM_PROGRAMS)
    assert (result.answer, result.evidence) == (55, ["The answer is from 4 rows."])


def build_large_csv(*inserted_rows):
    """Return 60,000 regular rows, with `inserted_rows` in the middle."""
    rows = [
        f"{index},shop {index % 3000},2026-0{index % 3 + 1}-05,"
        f"{'EC' if index % 2 else 'US'},USD,{index % 9 + 1}"
        for index in range(60_000)
    ]
    header = "order id,customer,day,land,currency,amount"
    return "\n".join([header, *rows[:31_007], *inserted_rows, *rows[31_007:], ""])


@pytest.mark.parametrize(
    ("question", "programs", "anomalous_row", "rule_id"),
    [
        (TOTAL_QUESTION, SUM_PROGRAMS, "60001,shop 1,2026-01-05,US,USD,-999", "data.sentinel"),
        (
            "How many orders are there?",
            COUNT_PROGRAMS,
            "30000,shop 1,2026-01-05,US,USD,1",
            "data.duplicate-id",
        ),
        (
            "Total amount by month?",
            SUM_BY_MONTH,
            "60001,shop 1,2025-01-05,US,USD,1",
            "group.merged-years",
        ),
        (
            "Total amount by customer?",
            build_grouped_sum("r['customer']", "customer"),
            "60001,SHOP 1777,2026-01-05,US,USD,1",
            "data.spelling",
        ),
        ("Total amount in US?", SUM_IN_US, "60001,shop 1,2026-01-05,US,JPY,1", "unit.mixed-rows"),
    ],
)
def test_one_anomalous_row_in_a_large_table_is_found(
    ask_csv, question, programs, anomalous_row, rule_id
):
    assert_unsure(ask_csv(question, build_large_csv(anomalous_row), programs), rule_id)
    assert ask_csv(question, build_large_csv(), programs).status == "confirmed"
