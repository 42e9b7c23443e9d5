"""Correct drafts are confirmed, whatever the question's language and the answer's form."""

import pytest

from tests.support.review_model import FakeReviewModel, build_review, list_candidate_values
from tests.support.table_files import write_file
from titan_solver import Solver

BOOKINGS = """day,country,channel,status,amount,note
2024-04-03,Japan,phone,completed,12.5,
2024-04-18,Brazil,counter,refunded,41.25,late
2024-05-06,Japan,counter,completed,63,
2024-05-21,Brazil,phone,completed,88.75,
2024-07-09,Japan,phone,cancelled,120.5,
"""
BOTH_PROFILES = pytest.mark.parametrize("profile", ["general", "compact"])


def build_total_drafts(python_condition, sql_condition):
    return (
        f"sum(r['amount'] for r in rows if {python_condition})",
        f"SELECT sum(amount) FROM rows WHERE {sql_condition}",
    )


def build_grouping_script(key_expression):
    return (
        f"totals = Counter()\nfor r in rows:\n    totals[{key_expression}] += r['amount']\n"
        "return [{'group': key, 'total': total} for key, total in totals.items()]"
    )


COUNTER_TOTAL = build_total_drafts("r['channel'] == 'counter'", "channel = 'counter'")
COMPLETED_TOTAL = build_total_drafts("r['status'] == 'completed'", "status = 'completed'")


@pytest.fixture
def path(tmp_path):
    return write_file(tmp_path, BOOKINGS)


@BOTH_PROFILES
@pytest.mark.parametrize(
    ("question", "drafts", "expected"),
    [
        (
            "2024年日本的总金额是多少？",
            build_total_drafts(
                "r['country'] == 'Japan' and r['day'].year == 2024",
                "country = 'Japan' AND year(day) = 2024",
            ),
            196,
        ),
        ("What is the total of counter bookings, not phone?", COUNTER_TOTAL, 104.25),
        ("Total of completed bookings, excluding refunded ones?", COMPLETED_TOTAL, 164.25),
        (
            "Wie hoch ist die Summe der Buchungen über 62,50 Euro?",
            build_total_drafts("r['amount'] > 62.5", "amount > 62.5"),
            272.25,
        ),
        (
            "What is the total in the year 2023/24, which ends in June?",
            build_total_drafts(
                "date(2023, 7, 1) <= r['day'] <= date(2024, 6, 30)",
                "day BETWEEN '2023-07-01' AND '2024-06-30'",
            ),
            205.5,
        ),
        (
            "What is the total in Q2 '24?",
            build_total_drafts(
                "r['day'].year == 2024 and r['day'].month in (4, 5, 6)",
                "year(day) = 2024 AND quarter(day) = 2",
            ),
            205.5,
        ),
        (
            "We are in the S&P 500. What is our total amount?",
            ("sum(r['amount'] for r in rows)", "SELECT sum(amount) FROM rows"),
            326,
        ),
        (
            "What is the 90th percentile of the amount?",
            (
                "import statistics\ndef solution(rows):\n"
                "    amounts = [r['amount'] for r in rows]\n"
                "    return statistics.quantiles(amounts, n=10, method='inclusive')[-1]",
                "SELECT quantile_cont(amount, 0.9) FROM rows",
            ),
            107.8,
        ),
        (
            "Which is the highest amount?",
            ("max(r['amount'] for r in rows)", "SELECT max(amount) FROM rows"),
            120.5,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_correct_drafts_are_confirmed_without_a_review(question, drafts, expected, profile, path):
    result = FakeReviewModel(*drafts).solve(question, path, profile=profile)
    # A small model's vote counts half if it leaves out a number, as the 500 of a name.
    expected_calls = 4 if "500" in question and profile == "compact" else 2
    assert (result.status, result.needs, result.usage.calls) == ("confirmed", [], expected_calls)
    assert result.answer == pytest.approx(expected)


@BOTH_PROFILES
def test_follow_up_that_names_the_rejected_category_is_confirmed(profile, path):
    history = [
        {"role": "user", "content": "What is the total of phone bookings?"},
        {"role": "assistant", "content": "221.75"},
    ]
    model = FakeReviewModel(*COUNTER_TOTAL)
    result = model.solve(
        "Sorry, I meant counter, not phone", path, history=history, profile=profile
    )
    assert (result.answer, result.usage.calls) == (104.25, 2)


def test_unstated_filter_is_confirmed_with_its_assumption(path):
    assumption = "Assume that only completed bookings are revenue"
    model = FakeReviewModel(f"# {assumption}\nreturn {COMPLETED_TOTAL[0]}", COMPLETED_TOTAL[1])
    result = model.solve("What was the revenue?", path)
    assert (result.answer, result.query) == (164.25, COMPLETED_TOTAL[1])
    assert assumption in " ".join(result.steps)


def test_small_model_is_not_told_to_remove_an_unstated_filter(path):
    model = FakeReviewModel(
        [COMPLETED_TOTAL[0], "sum(r['amount'] for r in rows)"],
        [COMPLETED_TOTAL[1], "SELECT sum(amount) FROM rows"],
    )
    result = model.solve("What was the revenue?", path, profile="compact")
    assert result.answer in (164.25, None)
    assert list_candidate_values(result)[0] == 164.25


@BOTH_PROFILES
@pytest.mark.parametrize(
    ("question", "key_expression", "columns", "expected_totals"),
    [
        (
            "Show the total by month.",
            "r['day'].strftime('%Y-%m')",
            "date_trunc('month', day)",
            [53.75, 120.5, 151.75],
        ),
        (
            "Show the total by quarter.",
            "str(r['day'].year) + '-Q' + str((r['day'].month + 2) // 3)",
            "date_trunc('quarter', day)",
            [120.5, 205.5],
        ),
        ("Show the total by country.", "r['country']", "country, count(*) AS n", [130, 196]),
        (
            "Show the total by country and channel.",
            "r['country'] + ' ' + r['channel']",
            "country, channel",
            [41.25, 63, 88.75, 133],
        ),
    ],
    ids=["month", "quarter", "helper column", "two parts"],
)
def test_different_forms_are_confirmed_in_two_calls(
    question, key_expression, columns, expected_totals, profile, path
):
    query = f"SELECT {columns}, sum(amount) AS total FROM rows GROUP BY ALL"
    model = FakeReviewModel(build_grouping_script(key_expression), query)
    result = model.solve(question, path, profile=profile)
    assert (result.status, result.usage.calls) == ("confirmed", 2)
    assert sorted(row["total"] for row in result.answer) == expected_totals


def test_splits_of_form_do_not_raise_the_required_margin(path):
    model = FakeReviewModel(
        build_grouping_script("r['channel'] + ', ' + r['country']"),
        "SELECT country, channel, sum(amount) AS total FROM rows GROUP BY ALL",
        build_review("accept", program=2),
    )
    verbs = ["Show", "Give", "List", "Report", "Compute", "Return", "Tabulate", "Print"]
    with Solver(model=model) as solver:
        results = [solver.solve(f"{verb} each outlet's total.", data=path) for verb in verbs]
    assert {(result.status, result.usage.calls) for result in results} == {("confirmed", 3)}


@BOTH_PROFILES
def test_number_in_scientific_notation_is_an_input(profile):
    model = FakeReviewModel("count * mass", parameters="count=4, mass=9.11e-31")
    result = model.solve("What is the mass of 4 electrons at 9.11e-31 kg each?", profile=profile)
    assert result.status == "confirmed"
    assert result.answer == pytest.approx(3.644e-30, abs=0)


@BOTH_PROFILES
def test_single_row_keeps_every_requested_column(profile):
    rows = [{"id": 7, "login": "kim", "posts": 12}, {"id": 8, "login": "lou", "posts": 3}]
    model = FakeReviewModel(
        "[{'id': r['id'], 'login': r['login']} for r in rows if r['posts'] > 10]",
        "SELECT id, login FROM rows WHERE posts > 10",
    )
    question = "Return members (id and login) who have more than 10 posts."
    assert model.solve(question, rows, profile=profile).answer == [{"id": 7, "login": "kim"}]


@BOTH_PROFILES
def test_request_to_unify_spellings_is_not_blocked_by_them(profile):
    countries = ["UK", "U.K.", "uk", "UK", "Peru"]
    rows = [{"id": index, "country": country} for index, country in enumerate(countries)]
    model = FakeReviewModel(
        "[{**r, 'country': 'UK' if r['country'] in ('U.K.', 'uk') else r['country']} "
        "for r in rows]",
        "SELECT id, CASE WHEN country IN ('U.K.', 'uk') THEN 'UK' ELSE country END AS country "
        "FROM rows",
    )
    result = model.solve("Write each country in one way.", rows, profile=profile)
    assert result.status == "confirmed"
    assert [row["country"] for row in result.answer] == ["UK", "UK", "UK", "UK", "Peru"]


def test_reply_that_sql_lacks_a_function_does_not_reject_the_script():
    rows = [{"gain": gain} for gain in (1, 2, 3)]
    script = (
        "import statistics\ndef solution(rows):\n    gains = [r['gain'] for r in rows]\n"
        "    t = statistics.mean(gains) / (statistics.stdev(gains) / len(gains) ** 0.5)\n"
        "    return 1 - abs(t) / (2 + t * t) ** 0.5"
    )
    model = FakeReviewModel(
        [script, script.replace("t * t", "t**2")],
        "DuckDB has no t distribution, so the p-value is missing.",
    )
    result = model.solve("What is the p-value of a t-test that the mean gain is zero?", rows)
    assert (result.status, result.answer) == ("confirmed", pytest.approx(0.0741799))


@BOTH_PROFILES
@pytest.mark.parametrize("row_count", [6, 60])
def test_partial_date_does_not_confirm_the_wrong_person(row_count, profile, tmp_path):
    lines = [
        f"Abbot {index},{1800 + 2 * index}-03-14,{1802 + 2 * index}-02-{1 + (index == 3):02}"
        for index in range(row_count - 1)
    ]
    content = "\n".join(["name,began,ended", "Odo,June 1771,1800-03-01", *lines])
    model = FakeReviewModel(
        "dated = [r for r in rows if str(r['began'])[:1].isdigit()]\n"
        "return max(dated, key=lambda r: r['ended'] - date.fromisoformat(str(r['began'])))['name']",
        "SELECT name FROM rows ORDER BY ended - TRY_CAST(began AS DATE) DESC NULLS LAST LIMIT 1",
        build_review("ask"),
    )
    result = model.solve("Who served longest?", write_file(tmp_path, content), profile=profile)
    assert result.status == "unsure"
    assert "June 1771" in result.needs[0]


def test_evidence_has_only_what_bears_on_the_answer_once(tmp_path):
    lines = [f"{'Japan' if index % 2 else 'Peru'},{20 + index},{index}" for index in range(60)]
    content = "\n".join(["country,amount,discount", *lines, "Japan,,unknown?"])
    model = FakeReviewModel(
        *build_total_drafts(
            "r['country'] == 'Japan' and r['amount'] is not None",
            "country = 'Japan' AND amount IS NOT NULL",
        )
    )
    result = model.solve("What is the total amount in Japan?", write_file(tmp_path, content))
    evidence = " ".join(result.evidence)
    assert (result.answer, evidence.count("Japan"), evidence.count("no amount")) == (1500, 1, 1)
    assert "discount" not in evidence
    assert "NULL" not in evidence


def test_prompt_has_no_hint_on_cells_that_the_question_does_not_name():
    states = ["DC", "WI", "IN", "OR", "ME", "IS"]
    rows = [{"state_abbr": state, "sales": 5 + index} for index, state in enumerate(states)]
    model = FakeReviewModel("sum(r['sales'] for r in rows)", "SELECT sum(sales) FROM rows")
    question = "Which is the total of sales in the data collection, with or without tax?"
    assert model.solve(question, rows).answer == 45
    assert [prompt.partition(question)[2].strip() for prompt in model.prompts] == ["", ""]
