"""Property-based tests of value normalization and serialization."""

import json
import math

from hypothesis import given
from hypothesis import strategies as st

from titan_solver._support.jsonio import dumps, loads
from titan_solver.sandbox.wire import CaseError, parse_guest_reply
from titan_solver.values.codec import decode, encode
from titan_solver.values.compare import is_same_value
from titan_solver.values.types import coerce_answer

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda children: (
        st.lists(children | st.text(), max_size=3) | st.dictionaries(st.text(), children)
    ),
    max_leaves=8,
)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_float_normalization_stays_within_tolerance(number):
    assert math.isclose(coerce_answer(number), number, rel_tol=1e-11)


@given(st.integers(0, 10**7), st.integers(0, 10**7))
def test_currency_sums_have_no_float_error(first, second):
    assert coerce_answer(first / 100 + second / 100) == (first + second) / 100


@given(json_values)
def test_json_round_trips(value):
    assert loads(dumps(value)) == value
    assert is_same_value(value, value)


@given(
    json_values, st.sampled_from(["int", "fraction", "decimal", "date", "list", "dict", "pickle"])
)
def test_malformed_guest_reply_yields_data_or_case_error(content, tag):
    (value,), _ = parse_guest_reply(
        json.dumps({"values": [[tag, content]], "marks": [], "output": ""}), 1
    )
    assert isinstance(value, CaseError) or tag != "pickle"
    assert isinstance(parse_guest_reply(json.dumps(content), 1)[0][0], CaseError)


stored_values = st.recursive(
    st.one_of(
        json_values.filter(lambda value: not isinstance(value, list | dict)),
        st.integers(10**400, 10**401),
        st.fractions(),
        st.decimals(allow_nan=False, allow_infinity=False),
        st.dates(),
        st.datetimes().map(lambda value: value.replace(fold=0)),
        st.times().map(lambda value: value.replace(fold=0)),
    ),
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(st.integers() | st.dates(), children)
    ),
    max_leaves=6,
)


@given(stored_values)
def test_codec_round_trips(value):
    assert repr(decode(loads(dumps(encode(value))))) == repr(value)
