"""What a prompt reveals about a table."""

import pytest

from tests.support.sales_table import SALES, SUM_TEMPLATE
from tests.support.table_model import FakeTableModel, ask


def test_prompt_has_ranges_categories_and_similar_cells():
    model = FakeTableModel("len(rows)", "SELECT count(*) FROM data")
    ask("How many orders are there, like that of client 117x?", model, SALES)
    for prompt in model.prompts[:2]:
        assert all(text in prompt for text in ("'Korea, South'", "1 to 39", "'Client 117x'"))
        assert prompt.count("Client") == 4


@pytest.mark.parametrize("profile", ["general", "compact"])
@pytest.mark.parametrize(
    ("python", "sql"),
    [
        (
            SUM_TEMPLATE.format("r['Country'] == 'South Korea'"),
            "SELECT sum(country::INT) FROM data",
        ),
        ("int(rows[0]['Country'])", "SELECT count(*) FROM data WHERE country = 'South Korea'"),
    ],
)
def test_prompt_has_no_cell_with_zero_preview_rows(profile, python, sql):
    model = FakeTableModel(python, sql)
    result = ask("Total for South Korea?", model, SALES, preview_rows=0, profile=profile)
    prompt_text = " ".join(model.prompts)
    assert result.answer is None
    assert len(model.prompts) > 2
    assert not any(
        text in prompt_text for text in ("Korea, South", "USA", "UK", "Client", "2024", "39")
    )


def test_prompt_is_short_for_a_wide_table():
    rows = [
        {f"Reading {index} of sensor": index * cost for index in range(450)} | {"Cost": cost}
        for cost in (1, 2, 5)
    ]
    model = FakeTableModel("sum(r['Cost'] for r in rows)", "SELECT sum(cost) FROM data")
    assert ask("Total cost?", model, rows).answer == 8
    assert all(len(prompt) < 7000 and "1 to 5" in prompt for prompt in model.prompts)
