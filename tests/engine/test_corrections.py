"""A follow-up that corrects an answer retires the script that gave it."""

import pytest

from tests.support.review_model import FakeReviewModel
from tests.support.table_files import write_file
from titan_solver import Solver

QUESTION = "What is the revenue?"
ALL_ORDERS = ("sum(r['amount'] for r in rows)", "SELECT sum(amount) FROM rows")
PAID_ORDERS = (
    "sum(r['amount'] for r in rows if r['status'] == 'paid')",
    "SELECT sum(amount) FROM rows WHERE status = 'paid'",
)
CORRECTION = "No, revenue counts only paid orders."


def build_history(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": str(answer)}]


def ask_follow_up(question, path, drafts=PAID_ORDERS):
    return FakeReviewModel(*drafts).solve(question, path, history=build_history(QUESTION, 100))


@pytest.fixture
def path(tmp_path):
    """A table for which the store has a script that adds up all orders."""
    path = write_file(tmp_path, "status,amount\npaid,10\nrefunded,20\npaid,30\nopen,40\n")
    assert FakeReviewModel(*ALL_ORDERS).solve(QUESTION, path).answer == 100
    return path


@pytest.mark.parametrize(
    ("follow_up", "comment"),
    [
        (CORRECTION, ""),
        ("That's wrong: only paid orders count.", ""),
        ("不对，只算已付款的订单。", ""),
        ("Seules les commandes payées comptent.", "# correction\n"),
    ],
)
def test_correction_retires_the_script_and_reaches_later_prompts(path, follow_up, comment):
    drafts = (f"{comment}return {PAID_ORDERS[0]}", PAID_ORDERS[1])
    assert ask_follow_up(follow_up, path, drafts).answer == 40

    model = FakeReviewModel(*PAID_ORDERS)
    assert [model.solve(QUESTION, path).answer for _ in range(2)] == [40, 40]
    assert len(model.prompts) <= 2
    assert all(follow_up in prompt and QUESTION in prompt for prompt in model.prompts)


@pytest.mark.parametrize(
    "follow_up",
    [
        "And only the paid orders?",
        "No refunds or open orders this time, please.",
        "No. of euros from paid orders?",
        "Actually, can you also give me the paid total?",
        "Und nur die bezahlten?",
    ],
)
def test_ordinary_follow_up_keeps_the_script(path, follow_up):
    assert ask_follow_up(follow_up, path).answer == 40
    with Solver(model=FakeReviewModel(*PAID_ORDERS)) as solver:
        result = solver.solve(QUESTION, data=path)
        assert (result.answer, result.reused, solver.list_decisions()) == (100, True, [])


def test_correction_can_be_listed_and_undone(path):
    ask_follow_up(CORRECTION, path)
    assert FakeReviewModel(*PAID_ORDERS).solve(QUESTION, path).answer == 40
    model = FakeReviewModel(*ALL_ORDERS)
    with Solver(model=model) as solver:
        (decision,) = solver.list_decisions()
        assert CORRECTION in decision.description
        solver.undo_decision(decision.id)
        assert solver.solve(QUESTION, data=path).answer == 100
    assert CORRECTION not in "".join(model.prompts)


def test_correction_reaches_no_other_question_or_file(path, tmp_path):
    ask_follow_up(CORRECTION, path)
    model = FakeReviewModel(*ALL_ORDERS)
    model.solve("What is the sum of all amounts?", path)
    model.solve(QUESTION, write_file(tmp_path, "status,amount\npaid,1\nopen,2\n", "other.csv"))
    assert model.prompts
    assert CORRECTION not in "".join(model.prompts)


def test_changed_question_is_not_stored_as_a_correction(path):
    question = "What is the total of paid orders?"
    open_orders = [draft.replace("paid", "open") for draft in PAID_ORDERS]
    FakeReviewModel(*PAID_ORDERS).solve(question, path)
    FakeReviewModel(*open_orders).solve(
        "No, I meant open orders.", path, history=build_history(question, 40)
    )
    model = FakeReviewModel(*PAID_ORDERS)
    assert model.solve(question, path).answer == 40
    assert "I meant open" not in "".join(model.prompts)


def test_correction_retires_the_script_of_a_text_question():
    question = "How many days are from day 3 to day 10?"
    parameters = "start=3, end=10"
    assert FakeReviewModel("end - start", parameters=parameters).solve(question).answer == 7
    model = FakeReviewModel("end - start + 1", parameters=parameters)
    assert model.solve("No, count both ends.", history=build_history(question, 7)).answer == 8
    assert model.solve(question).answer == 8
