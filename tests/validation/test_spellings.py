"""Spelling variants, such as North and NORTH, in columns that are grouped, counted or joined."""

import pytest

import titan_solver
from tests.support.recipe_files import write_recipes, write_table_file
from tests.support.table_model import FakeTableModel, ask, build_sequence_model, collect_rule_ids

TOTALS_QUESTION = "What is the total amount by region?"


def build_sales(variant, row_count=6):
    regions = ["North", "South", "East"]
    rows = [{"region": regions[index % 3], "amount": index + 1} for index in range(row_count)]
    rows[row_count // 2]["region"] = variant
    return rows


def build_totals_programs(python_key="r['region']", sql_key="region"):
    script = (
        "totals = {}\n"
        f"    for r in rows: totals[{python_key}] = totals.get({python_key}, 0) + r['amount']\n"
        "    return totals"
    )
    return script, f"SELECT {sql_key}, sum(amount) FROM data GROUP BY 1"


@pytest.mark.parametrize(
    ("variant", "row_count"), [("NORTH", 6), ("North.", 6), ("Nörth", 6), ("north", 60_000)]
)
def test_group_split_by_spelling_is_unsure(variant, row_count):
    model = FakeTableModel(*build_totals_programs())
    result = ask(TOTALS_QUESTION, model, build_sales(variant, row_count))
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"data.spelling"})
    assert repr(variant) in result.needs[0]


def test_rewrite_after_review_may_merge_variants():
    merging_programs = build_totals_programs("r['region'].upper()", "upper(region)")
    model = build_sequence_model(build_totals_programs(), merging_programs, review_verdict="fix")
    result = ask(TOTALS_QUESTION, model, build_sales("NORTH"))
    assert result.status == "confirmed"
    assert dict(row.values() for row in result.answer) == {"NORTH": 5, "SOUTH": 7, "EAST": 9}


def test_variants_are_not_sent_with_zero_preview_rows():
    model = FakeTableModel(*build_totals_programs())
    assert ask(TOTALS_QUESTION, model, build_sales("NORTH"), preview_rows=0).status == "unsure"
    assert not any("NORTH" in prompt for prompt in model.prompts)


def test_distinct_count_offers_both_readings():
    model = FakeTableModel(
        "len({r['region'] for r in rows})", "SELECT count(DISTINCT region) FROM data"
    )
    result = ask("How many different regions are there?", model, build_sales("NORTH"))
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"data.spelling"})
    assert [candidate.value for candidate in result.candidates] == [3, 4]


def test_variants_that_do_not_affect_the_answer_are_ignored():
    model = FakeTableModel(
        "[r['region'] for r in rows if r['amount'] > 3]", "SELECT region FROM data WHERE amount > 3"
    )
    result = ask("List the region of each amount above 3.", model, build_sales("NORTH"))
    assert result.answer == ["NORTH", "South", "East"]


def test_stored_script_is_unsure_on_a_table_with_variants():
    solver = titan_solver.Solver(model=FakeTableModel(*build_totals_programs()))
    assert solver.solve(TOTALS_QUESTION, data=build_sales("North")).status == "confirmed"
    assert solver.solve(TOTALS_QUESTION, data=build_sales("NORTH")).status == "unsure"


def ask_with_join(third_client_id, amounts=(10, 11, 12, 13)):
    client_ids = ["k-a", "k-b", third_client_id, "k-a"]
    orders = [
        {"client id": client_id, "amount": amount}
        for client_id, amount in zip(client_ids, amounts, strict=True)
    ]
    clients = [{"client id": "k-a", "zone": "Alps"}, {"client id": "k-b", "zone": "Coast"}]
    model = FakeTableModel(
        "sum(o['amount'] for o in orders for c in clients "
        "if o['client id'] == c['client id'] and c['zone'] == 'Alps')",
        "SELECT sum(amount) FROM orders JOIN clients USING (client_id) WHERE zone = 'Alps'",
        parameters="orders, clients",
    )
    return ask("Total amount for the zone Alps?", model, {"orders": orders, "clients": clients})


def test_join_key_in_another_case_is_unsure():
    assert ask_with_join("k-a").answer == 35
    result = ask_with_join("K-A")
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"data.spelling"})
    assert [candidate.value for candidate in result.candidates] == [35, 23]


def test_repeated_foreign_key_and_amount_are_not_duplicate_rows():
    assert ask_with_join("k-a", amounts=[10] * 4).answer == 30


def test_unmatched_join_key_is_reported():
    result = ask_with_join("k-z")
    assert (result.status, collect_rule_ids(result)) == ("unsure", {"join.unmatched-key"})
    assert [candidate.value for candidate in result.candidates] == [23]


@pytest.mark.parametrize(
    ("known_cells", "status"), [("'North'", "unsure"), ("'North', 'NORTH'", "confirmed")]
)
def test_recipe_accepts_only_its_declared_variants(tmp_path, known_cells, status):
    source = f"""\
FORMAT = 1
QUESTION = "How many regions are there?"
TABLES = {{"rows": {{"region": [{known_cells}, "South"]}}}}
def query():
    return "SELECT count(DISTINCT region) FROM rows"
CASES = [{{"data": [{{"region": "North"}}], "answer": 1}}]
"""
    data = write_table_file(tmp_path, "region,amount\nNorth,1\nNORTH,2\nSouth,3\n")
    report = titan_solver.run(write_recipes(tmp_path, regions=source), data=data)
    assert report.results["regions"].status == status
