"""Which answers on tables are confirmed, with a scripted model."""

import pytest

from tests.support.sales_table import SALES, SUM_ALL, SUM_TEMPLATE, sum_amounts
from tests.support.table_model import FakeTableModel, ask, collect_rule_ids
from titan_solver import Solver


def test_evidence_reports_the_matching_rows():
    model = FakeTableModel(
        SUM_TEMPLATE.format("r['Country'] == 'UK'"),
        "SELECT sum(amount) FROM data WHERE country = 'UK'",
    )
    result = ask("What is the total amount for the UK?", model, SALES)
    uk_rows = [row for row in SALES if row["Country"] == "UK"]
    assert (result.status, result.answer) == ("confirmed", sum_amounts(uk_rows))
    assert sorted("SQL" in prompt for prompt in model.prompts) == [False, True]
    null_count = sum(row["Amount"] is None for row in uk_rows)
    null_suffix = f"; {null_count} have no Amount" if null_count else ""
    assert result.evidence == [f"{len(uk_rows)} of 200 rows have Country 'UK'{null_suffix}."]


UNMATCHED_TEXT_CASES = [
    ("r['Country'] == 'United States'", "country = 'United States'", "'USA'"),
    ("r['Country'] == 'South Korea'", "country IN ('South Korea')", "'Korea, South'"),
    ("r['Country'] not in ('UK', 'usa')", "country NOT IN ('UK', 'usa')", "'USA'"),
    ("r['Country'].lower() == 'UK'", "lower(country) = 'UK'", "'UK'"),
    ("r.get('Country', '').startswith('United K')", "country LIKE 'United Kingdom%'", "'UK'"),
    ("r['Status'] == 'Germany'", "status = 'Germany'", "Country has 'Germany'"),
    ("r['Status'] == 'complete'", "status = 'complete'", "'paid'"),
]


@pytest.mark.parametrize(("python_condition", "sql_condition", "suggestion"), UNMATCHED_TEXT_CASES)
def test_unmatched_text_is_unsure(python_condition, sql_condition, suggestion):
    query = f"SELECT sum(amount) FROM data WHERE {sql_condition}"
    model = FakeTableModel(SUM_TEMPLATE.format(python_condition), query)
    result = ask("Total amount in those lands, such as Germany?", model, SALES)
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"filter.unmatched-text"})
    assert suggestion in result.needs[0]
    repair_prompts = [prompt for prompt in model.prompts if "earlier answer" in prompt]
    assert len(repair_prompts) == 2
    assert all(suggestion in prompt.rpartition("earlier answer")[2] for prompt in repair_prompts)


@pytest.mark.parametrize(
    "body",
    [
        "counts = Counter(r['Country'] for r in rows)\n    return counts['United States']",
        "n, sought = 0, 'United States'\n    for r in rows:\n        land = r['Country'].strip()\n"
        "        n += land == sought\n    return n",
        "return [r['Country'] for r in rows].count('United States')",
        "return sum({'United States': 1}.get(r['Country'], 0) for r in rows)",
    ],
)
def test_unmatched_text_is_found_in_any_comparison(body):
    result = ask("How many from the United States?", FakeTableModel(body), SALES)
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"filter.unmatched-text"})


def test_repair_with_the_actual_cell_is_confirmed():
    model = FakeTableModel(
        [SUM_TEMPLATE.format(f"r['Country'] == {name!r}") for name in ("United States", "USA")],
        [
            f"SELECT sum(amount) FROM data WHERE country = '{name}'"
            for name in ("United States", "USA")
        ],
    )
    result = ask("Total amount for the United States?", model, SALES)
    expected = sum_amounts(row for row in SALES if row["Country"] == "USA")
    assert (result.answer, result.usage.calls) == (expected, 5)


def test_absent_text_is_reported_in_the_evidence():
    rows = [{**row, "Country": row["Country"].replace("UK", "Spain")} for row in SALES]
    model = FakeTableModel(
        "sum(r['Country'] == 'Peru' for r in rows)",
        "SELECT count(*) FROM data WHERE country = 'Peru'",
    )
    result = ask("How many orders came from Peru?", model, rows)
    assert (result.status, result.answer, result.usage.calls) == ("confirmed", 0, 4)
    assert "No row has Country 'Peru'" in result.evidence[0]


@pytest.mark.parametrize(
    ("question", "python", "sql"),
    [
        (
            "Total revenue?",
            "sum(r.get('Revenue', 0) for r in rows)",
            "SELECT sum(revenue) FROM data",
        ),
        ("Total revenue?", "sum(r['Revenue'] for r in rows if 'Revenue' in r)", None),
        (
            "Total revenue?",
            "try:\n        return rows[0]['x']\n    except:\n        return 0",
            None,
        ),
        ("How many orders?", "n = len(rows)\n    return 6", "SELECT 6 FROM data LIMIT 1"),
        ("How many orders?", "6 if rows else 0", "SELECT 6"),
        (
            "How many orders?",
            "len(random.sample(rows, 50)) * 4",
            "SELECT count(*) * 4 FROM data USING SAMPLE 50",
        ),
    ],
)
def test_invalid_program_gets_no_vote(question, python, sql):
    result = ask(question, FakeTableModel(python, sql), SALES)
    assert (result.status, result.candidates) == ("failed", [])


@pytest.mark.parametrize(
    ("question", "python", "sql", "rule_id"),
    [
        ("How many orders?", "len(rows[1:])", None, "order.row-position"),
        ("Total amount?", "sum(r['Amount'] for r in rows[:3])", None, "order.row-position"),
        ("Total amount?", "sum(rows[n]['Amount'] for n in range(3))", None, "order.row-position"),
        (
            "Total amount?",
            None,
            "SELECT sum(amount) FROM (SELECT amount FROM data LIMIT 3)",
            "order.row-position",
        ),
        (
            "How many orders?",
            "for r in rows:\n        pass\n    return 0",
            "SELECT count(*) FROM (FROM data LIMIT 3)",
            "order.row-position",
        ),
        (
            "Average amount?",
            f"{SUM_ALL} / len(rows)",
            "SELECT avg(coalesce(amount, 0)) FROM data",
            "null.counted-as-zero",
        ),
        (
            "How many on 2024-03-01?",
            "sum(r['Day'] == '2024-03-01' for r in rows)",
            None,
            "filter.type-mismatch",
        ),
    ],
)
def test_program_finding_is_unsure(question, python, sql, rule_id):
    result = ask(question, FakeTableModel(python, sql), SALES, profile="compact")
    assert (result.status, collect_rule_ids(result)) == ("unsure", {rule_id})


@pytest.mark.parametrize(
    ("question", "python", "sql", "rule_id"),
    [
        (
            "Total amount?",
            SUM_TEMPLATE.format("r['Status'] == 'paid'"),
            "SELECT sum(amount) FROM data WHERE status = 'paid'",
            "wording.unstated-filter",
        ),
        (
            "Total revenue?",
            SUM_TEMPLATE.format("r['Status'] == 'paid'"),
            None,
            "wording.unstated-filter",
        ),
        (
            "Total amount?",
            SUM_TEMPLATE.format("(r['Amount'] or 0) > 0"),
            "SELECT sum(amount) FROM data WHERE amount > 0",
            "wording.unstated-filter",
        ),
        (
            "How many orders?",
            "sum(1 for r in rows if r['Amount'] is not None)",
            "SELECT count(*) FROM data WHERE amount IS NOT NULL",
            "wording.unstated-filter",
        ),
        (
            "Total amount in 2025?",
            SUM_ALL,
            "SELECT sum(amount) FROM data",
            "wording.omitted-number",
        ),
        (
            "Total amount for Germany?",
            SUM_ALL,
            "SELECT sum(amount) FROM data",
            "wording.omitted-category",
        ),
        (
            "How many have no amount?",
            "sum(r['Amount'] == 0 for r in rows)",
            None,
            "wording.zero-for-missing",
        ),
        (
            "Which country has the largest amount?",
            None,
            "SELECT max(amount) FROM data",
            "answer.not-a-label",
        ),
        ("Is the total amount above or below 5?", f"{SUM_ALL} > 5", None, "answer.not-a-label"),
        ("How many sales?", SUM_ALL, "SELECT customer FROM data", "answer.not-a-count"),
    ],
)
def test_wording_finding_is_unsure_for_small_models(question, python, sql, rule_id):
    result = ask(question, FakeTableModel(python, sql), SALES, profile="compact")
    assert result.status == "unsure"
    assert rule_id in collect_rule_ids(result)


def test_percentage_compared_with_fractions_is_unsure(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("id,off\n1,5%\n2,20%\n3,12%\n4,0%\n")
    model = FakeTableModel(
        "sum(r['off'] > 10 for r in rows)", "SELECT count(*) FROM data WHERE off > 10"
    )
    result = ask("How many are over 10% off?", model, path)
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"filter.percent-scale"})


def test_sorting_numbers_as_strings_is_unsure():
    rows = [{"leg": "9 km"}, {"leg": "12 km"}, {"leg": "4 km"}]
    model = FakeTableModel("max(r['leg'] for r in rows)", "SELECT max(leg) FROM data")
    result = ask("The longest leg?", model, rows)
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"order.numbers-as-text"})


def test_cell_is_found_in_a_question_without_spaces():
    rows = [
        {"都市": city, "金額": amount} for city, amount in (("東京", 1), ("大阪", 2), ("東京", 4))
    ]
    model = FakeTableModel(None, "SELECT sum(金額) FROM data WHERE 都市 = '東京'")
    assert ask("東京の合計は", model, rows).answer == 5


def test_word_that_matches_a_cell_does_not_justify_a_code():
    rows = [
        {"plan": plan, "state": state} for plan in ("Mini", "Full") for state in ("MI", "MI", "OH")
    ]
    model = FakeTableModel(None, "SELECT count(*) FROM data WHERE plan = 'Mini' AND state = 'MI'")
    result = ask("How many are on Mini?", model, rows, profile="compact")
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"wording.unstated-filter"})
    assert "has 'MI'" not in model.prompts[0]


def test_filter_that_omits_a_spelling_variant_is_unsure():
    rows = [*SALES, {**SALES[0], "Order": 201, "Country": "U.S.A."}]
    model = FakeTableModel(SUM_TEMPLATE.format("r['Country'] == 'USA'"))
    result = ask("Total for the USA?", model, rows)
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"data.spelling"})


@pytest.mark.parametrize(("profile", "status"), [("general", "confirmed"), ("compact", "unsure")])
def test_implied_filter_is_confirmed_only_for_large_models(profile, status):
    model = FakeTableModel(
        SUM_TEMPLATE.format("r['Country'] in ('UK', 'Germany')"),
        "SELECT sum(amount) FROM data WHERE country IN ('UK', 'Germany')",
    )
    result = ask("What is the European total amount?", model, SALES, profile=profile)
    assert result.status == status


TIED_TEAMS = [
    {"team": team, "goals": goals} for team, goals in zip("ABCAB", (3, 1, 2, 1, 3), strict=True)
]
GOALS_SCRIPT_PREFIX = (
    "goals = Counter()\n    for r in rows:\n        goals[r['team']] += r['goals']\n    return "
)
RANKING_QUERY = "SELECT team FROM data GROUP BY team ORDER BY sum(goals) DESC"


@pytest.mark.parametrize(
    ("python", "sql"),
    [
        (GOALS_SCRIPT_PREFIX + "max(goals, key=goals.get)", f"{RANKING_QUERY} LIMIT 1"),
        (GOALS_SCRIPT_PREFIX + "goals.most_common(1)[0][0]", None),
        (
            GOALS_SCRIPT_PREFIX + "min((-n, t) for t, n in goals.items())[1]",
            f"{RANKING_QUERY}, team LIMIT 1",
        ),
    ],
)
def test_tie_for_the_maximum_is_unsure(python, sql):
    result = ask("Which team has the most goals?", FakeTableModel(python, sql), TIED_TEAMS)
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"order.tie"})
    assert {candidate.value for candidate in result.candidates} == {"A", "B"}


SHOP = {
    "Orders": [{"id": index, "client": index % 3, "total": 10 * index} for index in range(1, 8)],
    "clients": [
        {"client": index, "city": city, "credit": 100 + index} for index, city in enumerate("XYY")
    ],
}
JOIN_QUERY_TEMPLATE = "SELECT sum({}) FROM orders JOIN clients USING (client) WHERE city = 'Y'"
JOIN_SCRIPT = (
    "sum(o['total'] for o in orders for c in clients "
    "if o['client'] == c['client'] and c['city'] == 'Y')"
)


def test_follow_up_may_join_tables():
    model = FakeTableModel(
        JOIN_SCRIPT, JOIN_QUERY_TEMPLATE.format("total"), parameters="orders, clients"
    )
    history = [{"role": "user", "content": "Total in X?"}, {"role": "assistant", "content": "90"}]
    result = Solver(model=model).solve("And in Y?", data=SHOP, history=history)
    assert (result.status, result.answer, result.usage.calls) == ("confirmed", 190, 2)


@pytest.mark.parametrize(
    ("python", "column", "extra_clients", "rule_id"),
    [
        (JOIN_SCRIPT, "total", SHOP["clients"][1:2], "data.duplicate-id"),
        (None, "credit", [], "join.fan-out"),
    ],
)
def test_join_that_multiplies_rows_is_unsure(python, column, extra_clients, rule_id):
    tables = {**SHOP, "clients": SHOP["clients"] + extra_clients}
    model = FakeTableModel(python, JOIN_QUERY_TEMPLATE.format(column), parameters="orders, clients")
    result = ask("The total in Y?", model, tables)
    assert result.status == "unsure"
    assert rule_id in collect_rule_ids(result)


def test_ignoring_a_sibling_table_is_unsure():
    months = {"jan": SALES[:9], "feb": SALES[9:]}
    model = FakeTableModel("len(jan)", "SELECT count(*) FROM jan", parameters="jan, feb")
    result = ask("How many orders?", model, months)
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"table.ignored-sibling"})
    assert ask("How many orders in January?", model, months).answer == 9


def test_baseline_method_rejects_a_query():
    model = FakeTableModel(None, "SELECT count(*) FROM data")
    assert ask("How many?", model, SALES, method="pal-zs").status == "failed"


def test_table_of_zeros_is_not_taken_for_a_constant():
    model = FakeTableModel(
        "[{'year': str(year), 'n': sum(r['day'].year == year for r in rows)} "
        "for year in (1990, 1991)]",
        "SELECT y::TEXT AS year, count(day) AS n FROM (VALUES (1990), (1991)) t(y) "
        "LEFT JOIN rows ON year(day) = y GROUP BY y",
    )
    rows = [{"day": f"2024-03-{day}", "shop": "A"} for day in range(13, 19)]
    result = ask("Count the sales in each of 1990 and 1991.", model, rows)
    assert (result.status, result.usage.calls) == ("confirmed", 2)
    assert [row["n"] for row in result.answer] == [0, 0]
