"""Properties of `are_equivalent`."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from titan_solver.question.task import Task
from titan_solver.values.agreement import OutputFormat, are_equivalent

VALUES = st.recursive(
    st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.booleans()
    | st.dates()
    | st.sampled_from(["Yes", "no", "7", "007", "2024-01-02", "", "1e5"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.integers(0, 2), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(VALUES, VALUES, st.booleans())
def test_equivalence_is_reflexive_and_symmetric(first, second, is_strict):
    output_format = OutputFormat(requires_order=is_strict, requires_rounding=is_strict)
    assert are_equivalent(first, first, output_format)
    assert are_equivalent(first, second, output_format, [2]) == are_equivalent(
        second, first, output_format, [2]
    )


@given(st.decimals(-(10**12), 10**12, places=2), st.integers(1, 10**4), st.integers(0, 30))
def test_equivalence_distinguishes_close_decimals(number, cents, exponent):
    first = float(f"{number}e-{exponent}")
    second = float(f"{number + Decimal(cents) / 100}e-{exponent}")
    assert len(str(number)) > 12 or not are_equivalent(first, second, OutputFormat())


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [
        ("Which lineup does [3, 1, 2] turn into?", [1, 2, 3], [2, 1, 3]),
        ("Which is newer, 3.10 or 3.9?", "3.10", 3.1),
        ('Capitalise "yes".', "Yes", "yes"),
    ],
)
def test_equivalence_respects_the_format_of_question_literals(question, first, second):
    assert not are_equivalent(first, second, Task(question).output_format)
