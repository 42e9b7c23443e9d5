"""The review call: when it happens, what it shows, and what each verdict may settle."""

import json

import pytest

from tests.support.review_model import (
    FakeReviewModel,
    build_review,
    list_candidate_values,
    list_resolutions,
)
from tests.support.table_files import write_file

MEAN_QUESTION = "What is the average fee?"
MEAN_DRAFTS = ("mean(r['fee'] for r in rows)", "SELECT avg(fee) FROM rows")
CLEAN_FEES = [{"fee": fee} for fee in (10, 12, 14, 16, 18, 20)]
OUTLIER_FEES = [{"fee": fee} for fee in (10, 12, 14, 16, 18, 7130)]
SPREAD_QUESTION = "What is the variance of the fee?"
POPULATION_SCRIPT = (
    "import statistics\ndef solution(rows):\n"
    "    return statistics.pvariance(r['fee'] for r in rows)"
)
SAMPLE_SCRIPT = POPULATION_SCRIPT.replace("pvariance", "variance")
SAMPLE_QUERY = "SELECT var_samp(fee) FROM rows"
REGIONS = [
    {"region": region, "fee": 10 + index}
    for index, region in enumerate(["southwest"] * 6 + ["northeast"] * 5 + ["SW"])
]
REGION_QUESTION = "What is the total fee in the southwest?"


def build_region_drafts(*region_lists):
    scripts = [f"sum(r['fee'] for r in rows if r['region'] in {names})" for names in region_lists]
    queries = [
        f"SELECT sum(fee) FROM rows WHERE region IN ({str(names)[1:-1]})" for names in region_lists
    ]
    return scripts, queries


def test_agreeing_drafts_on_clean_data_get_no_review():
    result = FakeReviewModel(*MEAN_DRAFTS).solve(MEAN_QUESTION, CLEAN_FEES)
    assert (result.status, result.answer, result.usage.calls) == ("confirmed", 15, 2)
    assert (result.findings, result.query) == ([], MEAN_DRAFTS[1])


def test_review_prompt_has_the_question_both_programs_and_both_values():
    model = FakeReviewModel(*MEAN_DRAFTS, build_review("accept"))
    model.solve(MEAN_QUESTION, OUTLIER_FEES)
    (prompt,) = model.review_prompts
    parts = ["Program 1", MEAN_DRAFTS[0], "1200", "Program 2", MEAN_DRAFTS[1], "7130", "is 14"]
    position = 0
    for part in parts:
        position = prompt.index(part, position)
    assert MEAN_QUESTION in prompt


def test_accept_dismisses_a_finding_and_its_reason_is_evidence(tmp_path):
    path = write_file(tmp_path, "fee\n10\n12\n14\n16\n18\n7130\n")
    model = FakeReviewModel(*MEAN_DRAFTS, build_review("accept", "One client is a wholesaler."))
    first, second = (model.solve(MEAN_QUESTION, path) for _ in range(2))
    assert (first.usage.calls, second.usage.calls) == (3, 0)
    for result in (first, second):
        assert (result.status, result.answer) == ("confirmed", 1200)
        assert list_resolutions(result) == [("data.outlier", "accepted")]
        assert " ".join(result.evidence).count("One client is a wholesaler.") == 1


def test_accepted_finding_does_not_cover_a_later_defect(tmp_path):
    path = write_file(tmp_path, "fee\n10\n12\n14\n16\n18\n7130\n")
    FakeReviewModel(*MEAN_DRAFTS, build_review("accept")).solve(MEAN_QUESTION, path)
    write_file(tmp_path, "fee\n10\n12\n14\n16\n18\n999000\n")
    result = FakeReviewModel(*MEAN_DRAFTS, build_review("ask")).solve(MEAN_QUESTION, path)
    assert (result.status, result.answer) == ("unsure", None)


@pytest.mark.parametrize("verdict", ["ask", "fix"])
def test_dropping_rows_is_the_users_decision(verdict):
    scripts = [MEAN_DRAFTS[0], "mean(r['fee'] for r in rows if r['fee'] < 1000)"]
    queries = [MEAN_DRAFTS[1], f"{MEAN_DRAFTS[1]} WHERE fee < 1000"]
    model = FakeReviewModel(scripts, queries, build_review(verdict, "Drop the fee of 7130."))
    result = model.solve(MEAN_QUESTION, OUTLIER_FEES)
    assert (result.status, result.answer, result.usage.calls) == ("unsure", None, 3)
    assert list_candidate_values(result) == [14, 1200]
    assert "7130" in result.candidates[0].description
    assert result.candidates[1].description
    assert [question.count("?") for question in result.needs] == [1]
    assert list_resolutions(result) == [("data.outlier", "open")]


@pytest.mark.parametrize("verdict", ["accept", "ask", "fix"])
def test_drafts_that_drop_rows_unasked_are_not_confirmed(verdict):
    model = FakeReviewModel(
        "mean(r['fee'] for r in rows if r['fee'] < 1000)",
        f"{MEAN_DRAFTS[1]} WHERE fee < 1000",
        build_review(verdict),
    )
    result = model.solve(MEAN_QUESTION, OUTLIER_FEES)
    assert (result.status, sorted(list_candidate_values(result))) == ("unsure", [14, 1200])


def test_fix_of_a_split_cannot_drop_repeated_rows():
    rows = [{"id": index, "fee": 10 + index} for index in (1, 2, 3, 4, 5, 5)]
    model = FakeReviewModel(
        ["sum(r['fee'] for r in rows)", "sum({r['id']: r['fee'] for r in rows}.values())"],
        "SELECT sum(fee) FROM (SELECT DISTINCT id, fee FROM rows)",
        build_review("fix", "Count the repeated row once.", program=2),
    )
    result = model.solve("What is the total fee?", rows)
    assert (result.status, sorted(list_candidate_values(result))) == ("unsure", [65, 80])


def test_fix_of_a_spelling_is_confirmed_by_new_drafts():
    drafts = build_region_drafts(["southwest"], ["southwest", "SW"])
    model = FakeReviewModel(*drafts, build_review("fix", "SW means southwest."))
    result = model.solve(REGION_QUESTION, REGIONS)
    assert (result.status, result.answer, result.usage.calls) == ("confirmed", 96, 5)
    assert list_resolutions(result) == [("data.spelling", "fixed")]
    assert all("SW means southwest" in prompt for prompt in model.prompts[3:])
    assert "SW means southwest." in " ".join(result.evidence)


def test_fix_that_the_new_drafts_ignore_goes_to_the_user():
    model = FakeReviewModel(*build_region_drafts(["southwest"]), build_review("fix"))
    result = model.solve(REGION_QUESTION, REGIONS)
    assert (result.status, list_candidate_values(result)) == ("unsure", [96, 75])
    assert len(model.review_prompts) == 1


@pytest.mark.parametrize("row_count", [6, 300])
def test_fix_of_a_number_with_a_unit_is_confirmed(row_count, tmp_path):
    weights = [10 + index % 7 for index in range(row_count - 1)]
    lines = [f"p{index},{weight}" for index, weight in enumerate([*weights, "12 kg"])]
    path = write_file(tmp_path, "\n".join(["parcel,weight", *lines]))
    model = FakeReviewModel(
        [
            "sum(float(r['weight']) for r in rows if str(r['weight']).isdigit())",
            "sum(float(str(r['weight']).removesuffix(' kg')) for r in rows)",
        ],
        [
            "SELECT sum(TRY_CAST(weight AS DOUBLE)) FROM rows",
            "SELECT sum(replace(weight::TEXT, ' kg', '')::DOUBLE) FROM rows",
        ],
        build_review("fix", "Read 12 kg as 12."),
    )
    for _ in range(2):
        result = model.solve("What is the total weight?", path)
        assert (result.status, result.answer) == ("confirmed", sum(weights) + 12)
        assert "12 kg" in " ".join(result.evidence)
    assert result.reused
    assert "counts as missing" not in " ".join(result.evidence)


def test_ask_on_two_readings_stops_sampling_and_recommends_one():
    readings = ["Of the population", "Of a sample"]
    review = build_review("ask", "Are the rows a sample?", program=2, readings=readings)
    model = FakeReviewModel(POPULATION_SCRIPT, SAMPLE_QUERY, review)
    result = model.solve(SPREAD_QUESTION, CLEAN_FEES)
    assert (result.status, result.needs) == ("unsure", ["Are the rows a sample?"])
    assert list_candidate_values(result) == pytest.approx([14, 35 / 3])
    assert [candidate.description for candidate in result.candidates] == readings[::-1]
    assert result.usage.calls == 3


def test_minimal_ask_reply_still_describes_each_candidate():
    model = FakeReviewModel(POPULATION_SCRIPT, SAMPLE_QUERY, build_review("ask", "Sample?"))
    result = model.solve(SPREAD_QUESTION, CLEAN_FEES)
    assert len({candidate.description for candidate in result.candidates} - {None}) == 2


def test_accept_settles_a_split_with_the_same_data():
    rows = [{"first": "Ann", "last": "Lee", "fee": 5}, {"first": "Bo", "last": "Yu", "fee": 7}]
    model = FakeReviewModel(
        "[{'name': r['last'] + ', ' + r['first'], 'fee': r['fee']} for r in rows]",
        'SELECT "first", "last", fee FROM rows',
        build_review("accept", program=2),
    )
    result = model.solve("Show each person's fee.", rows)
    assert (result.status, result.answer, result.usage.calls) == ("confirmed", rows, 3)


def test_accept_settles_a_split_if_a_further_draft_agrees():
    review = build_review("accept", program=2)
    model = FakeReviewModel([POPULATION_SCRIPT, SAMPLE_SCRIPT], SAMPLE_QUERY, review)
    result = model.solve(SPREAD_QUESTION, CLEAN_FEES)
    assert (result.status, result.answer, result.usage.calls) == ("confirmed", 14, 4)
    assert "It is plausible" not in model.prompts[-1]


@pytest.mark.parametrize("program", [1, 2])
def test_accept_alone_does_not_settle_a_split(program):
    review = build_review("accept", program=program)
    model = FakeReviewModel(POPULATION_SCRIPT, SAMPLE_QUERY, review)
    result = model.solve(SPREAD_QUESTION, CLEAN_FEES)
    assert (result.status, len(result.candidates), len(model.review_prompts)) == ("unsure", 2, 1)
    assert result.usage.calls <= 5


def test_accept_alone_does_not_settle_a_split_of_a_text_question():
    scripts = ["a - b", "b - a", "b - a + 0", "0 + b - a"]
    model = FakeReviewModel(scripts, review=build_review("accept"), parameters="a=9, b=4")
    result = model.solve("What is the difference of 9 and 4?")
    assert (result.status, sorted(list_candidate_values(result))) == ("unsure", [-5, 5])


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Both look fine, so I accept.",
        '{"verdict": "accept", "program": 1, "reason": "cut',
        '{"verdict": "approve", "program": 1}',
        '{"verdict": ["accept"]}',
        '{"verdict": null}',
        '{"a": ' * 3000,
    ],
    ids=lambda reply: reply[:30],
)
def test_unusable_review_leaves_the_finding_to_the_user(reply):
    model = FakeReviewModel(*MEAN_DRAFTS, reply)
    result = model.solve(MEAN_QUESTION, OUTLIER_FEES)
    assert (result.status, list_candidate_values(result)) == ("unsure", [14, 1200])
    assert result.usage.calls == 3


@pytest.mark.parametrize("program", [0, 3, None, "both"])
def test_accept_of_no_valid_program_does_not_settle_a_split(program):
    review = build_review("accept", program=program)
    model = FakeReviewModel(POPULATION_SCRIPT, SAMPLE_QUERY, review)
    result = model.solve(SPREAD_QUESTION, CLEAN_FEES)
    assert (result.status, len(model.review_prompts)) == ("unsure", 1)


@pytest.mark.parametrize(
    "template", ["```json\n%s\n```", "I checked {both}.\n%s\nDone.", "<think>ask?</think>%s"]
)
def test_verdict_is_parsed_within_other_text(template):
    model = FakeReviewModel(*MEAN_DRAFTS, template % json.dumps(build_review("accept"), indent=2))
    assert model.solve(MEAN_QUESTION, OUTLIER_FEES).answer == 1200


def test_split_after_a_fix_gets_no_second_review():
    model = FakeReviewModel(POPULATION_SCRIPT, SAMPLE_QUERY, build_review("fix"))
    result = model.solve(SPREAD_QUESTION, CLEAN_FEES)
    assert (result.status, len(model.review_prompts)) == ("unsure", 1)


def test_review_counts_against_max_calls():
    model = FakeReviewModel(*MEAN_DRAFTS, build_review("accept"))
    result = model.solve(MEAN_QUESTION, OUTLIER_FEES, max_calls=2)
    assert (result.status, len(model.prompts)) == ("unsure", 2)


@pytest.mark.parametrize("options", [{"profile": "compact"}, {"preview_rows": 0}], ids=str)
def test_finding_goes_straight_to_the_user_without_a_reviewer(options):
    model = FakeReviewModel(*MEAN_DRAFTS, build_review("accept"))
    result = model.solve(MEAN_QUESTION, OUTLIER_FEES, **options)
    assert (result.status, list_candidate_values(result)) == ("unsure", [14, 1200])
    assert (result.usage.calls, model.review_prompts) == (2, [])


@pytest.mark.parametrize("profile", ["general", "compact"])
@pytest.mark.parametrize(
    ("script", "query"),
    [
        MEAN_DRAFTS,
        ("max(rows, key=lambda r: r['fee'])['owner']", "SELECT arg_min(owner, fee) FROM rows"),
        ("sum(int(r['owner']) for r in rows)", "SELECT sum(owner::INT) FROM rows"),
        ("[{}[r['owner']] for r in rows]", "SELECT strptime(owner, '%Y') FROM rows"),
        (
            "sum(r['owner'] == 'zebulo' for r in rows)",
            "SELECT count(*) FROM rows WHERE owner = 'nobody'",
        ),
        ("sum(r['fee'] for r in rows)", "SELECT sum(fee) FROM rows"),
    ],
    ids=["outlier", "split", "cast error", "key error", "unmatched text", "currencies"],
)
def test_no_prompt_has_a_cell_without_preview_rows(script, query, profile):
    owners = ["Zebulon", "Quillon", "Zebulon", "Quillon", "ZEBULON", "Xanthe"]
    fees = [4111, 4222, 4333, 4444, 4555, 987654]
    rows = [
        {"owner": owner, "fee": fee, "currency": "NOK" if fee % 2 else "CHF"}
        for owner, fee in zip(owners, fees, strict=True)
    ]
    model = FakeReviewModel(script, query, build_review("accept"))
    model.solve("What is the figure for zebulo?", rows, preview_rows=0, profile=profile)
    prompts = "\n".join(model.prompts)
    assert [cell for cell in [*owners, *fees, "NOK", "CHF"] if str(cell) in prompts] == []
    assert model.review_prompts == []


def test_only_the_review_has_verdict_and_only_query_prompts_have_sql():
    review = build_review("fix", "My verdict: the SQL and the script both omit SW.")
    scripts, queries = build_region_drafts(["southwest"], ["southwest", "SW"])
    model = FakeReviewModel(scripts, queries, review)
    assert model.solve(REGION_QUESTION, REGIONS).answer == 96
    assert ["verdict" in prompt for prompt in model.prompts] == [False, False, True, False, False]
    for prompt in model.prompts[:2] + model.prompts[3:]:
        assert ("SQL" in prompt) == ("Python function" not in prompt)
        assert REGION_QUESTION in prompt
