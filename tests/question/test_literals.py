"""Find the literals in a question."""

from hypothesis import given
from hypothesis import strategies as st

from titan_solver.question.literals import find_literals


@given(st.text("ab \"'[],.-%019“”", max_size=40))
def test_literals_are_ordered_and_do_not_overlap(question):
    literals = find_literals(question)
    offsets = [offset for literal in literals for offset in (literal.start, literal.end)]
    assert offsets == sorted(offsets)


def test_literals_are_parsed_from_common_formats():
    question = "Ed's 1,250.50 and -3, 7 - 2, 'ab' on March 3, 2024 in \"[1, 2]\"?"
    values = [literal.value for literal in find_literals(question)]
    assert values == [1250.5, -3, 7, 2, "ab", "2024-03-03", [1, 2]]
