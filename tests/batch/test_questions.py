"""Converting a table's cells to the field values of a question template."""

from fractions import Fraction

import pytest

from tests.support.table_files import create_workbook, write_file
from titan_solver.batch.plan import Plan


def build_questions(source, question, examples=()):
    """Return each row's question or error message, and the row groups of `source`."""
    plan = Plan.create(source, {}, questions=[question], examples=examples)
    groups, texts = plan.steps[0].questions.group_rows(next(plan.table.iter_blocks()), {})
    for group in groups:
        texts |= {
            row_index: group.build_task(index).question
            for index, row_index in enumerate(group.row_indexes)
        }
    return [texts[row_index] for row_index in sorted(texts)], groups


def test_fraction_answer_is_a_number_in_a_later_question(tmp_path):
    plan = Plan.create(
        write_file(tmp_path, "a,b\n1,4\n"),
        {},
        questions=["What is {a} over {b}?", "Double {answer}."],
    )
    block = next(plan.table.iter_blocks())
    (group,), _ = plan.steps[1].questions.group_rows(block, {"answer": [Fraction(1, 4)]})
    assert group.values == [(0.25,)]


def test_invalid_cell_fails_only_its_row(tmp_path):
    path = write_file(tmp_path, "day,n\n04/08/2024,1\nunknown,2\n25/07/2024,x\n31/02/2024,4\n")
    first, second, _, last = build_questions(path, "Weekday of {day}?")[0]
    assert (first, "row 5, day is '31/02/2024'" in last) == ("Weekday of 2024-08-04?", True)
    assert second == "In row 3, day is 'unknown', which is no date; fix it."
    uncached_path = create_workbook(tmp_path, [["a", "b"], [2, "=A2*2"]])
    assert build_questions(uncached_path, "Double {a}.")[0] == ["Double 2."]
    assert "no saved value" in build_questions(uncached_path, "Double {b}.")[0][0]


@pytest.mark.parametrize("question", ["Take {off} off.", "Take {off}% off."])
def test_percent_cells_enter_the_question_as_percentages(tmp_path, question):
    def write_percentages(workbook, sheet):
        sheet.write_column(1, 1, [0.15, 0.075, 0.07], workbook.add_format({"num_format": "0.0%"}))

    text = write_file(tmp_path, "k,off\nx,15%\ny,7.5%\nz,7%\n")
    for source in (
        text,
        create_workbook(tmp_path, [["k", "off"], ["x"], ["y"], ["z"]], write_percentages),
    ):
        questions, (group,) = build_questions(source, question, [("20%", 1), ("30", 1)])
        assert questions == ["Take 15% off.", "Take 7.5% off.", "Take 7% off."]
        assert [example.values for example in group.examples] == [(20,), (30,)]


def test_trailing_zeros_are_preserved_and_booleans_are_grouped_separately(tmp_path):
    _, (group,) = build_questions(
        write_file(tmp_path, "k;n\nx;3,10\ny;2,500\nz;4,25\nw;7\n"), "Is {n} big?"
    )
    assert group.values == [(3.1,), (2.5,), (4.25,), (7,)]
    assert [getattr(n, "text", None) for (n,) in group.values] == ["3.10", "2.500", None, None]
    _, groups = build_questions([{"n": 1}, {"n": True}, {"n": 2.5}, {"n": False}], "Is {n} set?")
    assert [group.row_indexes for group in groups] == [[0, 2], [1, 3]]


@pytest.mark.parametrize(
    ("question", "second"),
    [
        ("{a} less {off}? Blank means none.", "4 less 0?"),
        ("{a} less {off}? Treat an empty off as zero.", "4 less 0?"),
        ("{a} times {off}? A blank cell counts as 1.", "4 times 1?"),
        ("{a}, capped at {off}? Blank means none.", "4, capped at none?"),
        ("{a} less {off}? If the off is blank, use 2.5.", "4 less 2.5?"),
        ("{a} less {off} (blank = 0)?", "4 less 0 "),
        ("{a} less {off}, if the missing part is 5?", "In row 3, off is empty"),
        ("{a} less {off}?", "In row 3, off is empty"),
        ("{a} less {off}, if the box is not empty?", "In row 3, off is empty"),
    ],
)
def test_question_can_define_a_blank_default(tmp_path, question, second):
    texts, _ = build_questions(write_file(tmp_path, "a,off\n2,1\n4,\n9,tbd\n8,3\n"), question)
    assert (texts[1].startswith(second), "'tbd'" in texts[2]) == (True, True)


def test_blank_default_applies_only_to_the_named_field(tmp_path):
    path = write_file(tmp_path, "price,tip\n5,\n,1\n")
    first, second = build_questions(path, "{price} plus {tip}? A blank tip means none.")[0]
    assert (first.startswith("5 plus 0?"), "price is empty" in second) == (True, True)
