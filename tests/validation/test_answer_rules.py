"""Values that both drafts agree on, but whose type does not match the question."""

import pytest

from tests.support.table_model import FakeTableModel, ask, build_sequence_model, collect_rule_ids

STOPS = [
    {"Stop": "Oslo", "Line": "red", "Open": "1998-2004", "Year": 2003},
    {"Stop": "Moss", "Line": "red", "Open": "2001-2002", "Year": 2004},
    {"Stop": "Hamar", "Line": "blue", "Open": "2005-2020", "Year": 2006},
]


def build_lookup_programs(stop, key):
    script = f"next(r[{key!r}] for r in rows if r['Stop'] == {stop!r})"
    return script, f"SELECT {key} FROM rows WHERE stop = {stop!r}"


def build_latest_programs(column):
    script = f"max(rows, key=lambda r: r['Year'])[{column!r}]"
    return script, f"SELECT {column} FROM rows ORDER BY year DESC LIMIT 1"


LATEST_STOP = build_latest_programs("Stop")
COUNT = (
    "sum(r['Stop'] == 'Moss' and r['Year'] in (2003, 2004) for r in rows)",
    "SELECT count(*) FROM rows WHERE stop = 'Moss' AND year IN (2003, 2004)",
)
YEAR_OF_MOSS = (
    "next(r['Year'] for r in rows if r['Stop'] == 'Moss' and r['Year'] > 2003)",
    "SELECT year FROM rows WHERE stop = 'Moss' AND year > 2003",
)
IS_LATE = (
    "any(r['Stop'] == 'Moss' and r['Year'] > 2003 for r in rows)",
    "SELECT year > 2003 FROM rows WHERE stop = 'Moss'",
)


@pytest.mark.parametrize(
    ("question", "wrong", "rule_id", "correct", "answer"),
    [
        (
            "Was Moss built in 2003 or 2004?",
            COUNT,
            "answer.not-an-option",
            build_lookup_programs("Moss", "Year"),
            2004,
        ),
        ("Is the year of Moss past 2003?", YEAR_OF_MOSS, "answer.not-an-option", IS_LATE, True),
        (
            "Which stop has the latest year?",
            build_latest_programs("Line"),
            "answer.not-a-label",
            LATEST_STOP,
            "Hamar",
        ),
        (
            "Which halt has the latest year?",
            build_latest_programs("Open"),
            "answer.not-a-label",
            LATEST_STOP,
            "Hamar",
        ),
    ],
)
def test_value_of_the_wrong_type_is_unsure_until_repaired(
    question, wrong, rule_id, correct, answer
):
    result = ask(question, FakeTableModel(*wrong), STOPS, profile="compact")
    assert (result.status, collect_rule_ids(result)) == ("unsure", {rule_id})
    model = build_sequence_model(wrong, correct)
    assert ask(question, model, STOPS, profile="compact").answer == answer


def test_options_in_a_filter_do_not_restrict_the_answer():
    question = "How many stops are called Moss and are from 2003 or 2004?"
    assert ask(question, FakeTableModel(*COUNT), STOPS, profile="compact").answer == 1


def test_sum_does_not_identify_a_period():
    model = FakeTableModel("sum(r['Year'] for r in rows)", "SELECT sum(year) FROM rows")
    result = ask("Which period was busiest?", model, STOPS, profile="compact")
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"answer.not-a-label"})
