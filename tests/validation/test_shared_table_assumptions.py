"""Wrong assumptions that a script and a query share about a table must not be confirmed."""

import datetime

import pytest

from tests.support.table_model import FakeTableModel, ask, collect_rule_ids

START_DATE = datetime.date(2024, 5, 1)
CLIENTS = [{"Id": 100 + index, "Name": f"Client {index}x"} for index in range(8)]
ORDERS = [
    {
        "Id": 90 + index,
        "Client id": 100 + index % 5,
        "Country": ["DE", "GR", "ES"][index % 4 % 3],
        "Sent": START_DATE + datetime.timedelta(index),
        "Paid": START_DATE + datetime.timedelta(index + 3) if index % 6 else None,
    }
    for index in range(40)
]


def test_zero_is_not_confirmed_when_a_valid_script_disagrees():
    script_template = "sum(bool(r['Paid'] and r['Paid'] {} r['Sent']) for r in rows)"
    model = FakeTableModel(
        [script_template.format(">"), script_template.format("<")],
        "SELECT count(*) FROM data WHERE paid < sent",
    )
    result = ask("How many orders were paid after they were sent?", model, ORDERS)
    assert (result.status, [candidate.value for candidate in result.candidates]) == (
        "unsure",
        [0, 33],
    )


def test_compact_prompt_has_a_join_example():
    model = FakeTableModel(
        "len(orders)", "SELECT count(*) FROM orders", parameters="orders, clients"
    )
    ask("How many orders?", model, {"orders": ORDERS, "clients": CLIENTS}, profile="compact")
    assert ["by_key[r['Client id']]" in prompt for prompt in model.prompts].count(True) == 1


@pytest.mark.parametrize(("join", "answer"), [("JOIN", None), ("LEFT JOIN", 3)])
def test_inner_join_cannot_find_unmatched_rows(join, answer):
    query = f"SELECT count(*) FROM clients c {join} orders o ON c.id = o.client_id"
    model = FakeTableModel(None, f"{query} WHERE o.id IS NULL")
    result = ask("How many clients have no orders?", model, {"orders": ORDERS, "clients": CLIENTS})
    assert result.answer == answer
    assert ("join.inner-anti-join" in collect_rule_ids(result)) == (answer is None)


@pytest.mark.parametrize(
    ("question", "join_clause", "answer"),
    [
        ("have no orders", "LEFT JOIN orders o ON c.id = o.client_id WHERE c.id IS NULL", None),
        ("lack orders", "FULL JOIN orders o ON c.id = o.client_id WHERE o.id IS NULL", 3),
        ("have orders", "JOIN orders o ON c.id = o.client_id WHERE o.client_id IS NOT NULL", 5),
    ],
)
def test_null_filter_must_test_the_optional_side_of_a_join(question, join_clause, answer):
    model = FakeTableModel(None, f"SELECT count(DISTINCT c.id) FROM clients c {join_clause}")
    result = ask(f"How many clients {question}?", model, {"orders": ORDERS, "clients": CLIENTS})
    assert result.answer == answer
    assert ("join.inner-anti-join" in collect_rule_ids(result)) == (answer is None)


def test_compact_prompt_has_a_lookup_for_each_table():
    orders = [{**order, "Depot id": 1} for order in ORDERS]
    tables = {"orders": orders, "clients": CLIENTS, "depots": [{"Id": 1, "Town": "Hull"}]}
    model = FakeTableModel("len(orders)", "SELECT count(*) FROM orders", parameters="orders")
    ask("How many orders?", model, tables, profile="compact")
    for lookup in ("clients_by_key[r['Client id']]", "depots_by_key[r['Depot id']]"):
        assert lookup in "".join(model.prompts)
