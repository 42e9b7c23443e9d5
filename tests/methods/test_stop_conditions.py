"""The stricter stop conditions for small models on tables."""

import pytest

from tests.support.table_model import FakeTableModel, ask

STOPS = [
    {"Stop": "Oslo", "Line": "red", "Open": "1998-2004", "Year": 2003},
    {"Stop": "Moss", "Line": "red", "Open": "2001-2002", "Year": 2004},
    {"Stop": "Hamar", "Line": "blue", "Open": "2005-2020", "Year": 2006},
]


def test_small_model_cannot_outvote_a_valid_script():
    def build_model():
        scripts = ["sum(r['Year'] for r in rows) / 2", "sum(r['Year'] for r in rows) / 3"]
        return FakeTableModel(scripts, "SELECT sum(year) / 3 FROM rows")

    result = ask("What is the typical year?", build_model(), STOPS, profile="compact")
    assert (result.status, result.usage.calls, len(result.candidates)) == ("unsure", 2, 2)
    assert ask("What is the typical year?", build_model(), STOPS).status == "confirmed"


@pytest.mark.parametrize(("failure_count", "status"), [(1, "confirmed"), (2, "unsure")])
def test_small_model_is_unsure_if_most_drafts_fail(failure_count, status):
    scripts = ["1 / 0"] * failure_count + ["sum(r['Year'] for r in rows)"]
    model = FakeTableModel(scripts, ["SELECT nothing FROM rows", "SELECT sum(year) FROM rows"])
    assert ask("What do the years add up to?", model, STOPS, profile="compact").status == status


@pytest.mark.parametrize(("profile", "answer"), [("compact", None), ("general", 3)])
def test_small_model_needs_both_languages(profile, answer):
    model = FakeTableModel("rows[0]['nothing']", "SELECT count(*) FROM data")
    result = ask("How many stops?", model, STOPS, profile=profile)
    assert (result.answer, result.candidates[0].value) == (answer, 3)
