"""Scripts compute with exact numbers and round half up."""

from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import ScriptedModel, wrap_code
from titan_solver import solve
from titan_solver._support.loop import run_sync
from titan_solver.script.exact import enable_exact_arithmetic
from titan_solver.values.compare import is_close_value
from titan_solver.values.types import coerce_answer


def build_reply(body, parameters="lead=22, lost=8"):
    return wrap_code(f"def solution({parameters}):\n    return {body}")


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ("int(0.29 * 100)", 29),
        ("1 // 0.1", 10),
        ("(10**20 + 2) / 2", 50000000000000000001),
        ("0.1 + 0.2 == 0.3", True),
        ("round(2.675, 2)", 2.68),
        ("[round(247.50 * 19 / 100, 2), round(-2.5), round(250, -2)]", [47.03, -3, 300]),
        (
            "[round(Fraction(5, 2)), round(Decimal('0.125'), 2), round(math.sqrt(6.25))]",
            [3, 0.13, 3],
        ),
        ("Decimal('0.125').quantize(Decimal('0.01'))", 0.13),
        ("Decimal('0.125').quantize(Decimal('0.01'), ROUND_HALF_EVEN)", 0.12),
        ("f'{47.025:.2f} {1234.5:,.0f} {0.125:.0%} {2.5:>4.0f}' + '|'", "47.03 1,235 13%    3|"),
        ("'%.1f %s %d' % (0.25, 0.1, 2.5) + '{:.1f} {}'.format(0.25, 0.1)", "0.3 0.1 20.3 0.1"),
        ("format(statistics.mean([2, 3]), '.0f') + f' {125.0:.1e} {0.1:f}'", "3 1.3e+02 0.100000"),
        ("[type(x) is float for x in (0.5, 1 / 3, 2)] + [type(0.5).__name__]", [1, 1, 0, "float"]),
        ("[isinstance(int, type), list(map(type, [0.5])) == [float]]", [True, True]),
        ("1 - 0.5**45", 0.9999999999999716),
        ("1 - (1 / 6) ** 25", 1 - Fraction(1, 6**25)),
        ("timedelta(minutes=6).total_seconds() / 3600 * 3 == 0.3", True),
        ("math.ceil(1.1 * 100)", 110),
        ("f'{1 / 3:.2f}'", "0.33"),
        ("math.sqrt(6.25) + 2**0.5 * 0", 2.5),
        ("1 / 3", 1 / 3),
        ("1234567890123456789 / 100", Decimal("12345678901234567.89")),
        ("1 + 1e-13", 1.0000000000001),
        ("sum(map(float, ['0.1'] * 10))", 1),
        ("str(timedelta(days=1.5))", "1 day, 12:00:00"),
        ("statistics.mean([0.5, 1.5, 4])", 2),
        ("10**-2 * 7", 0.07),
        ("round(sum(1 / n for n in range(1, 5000)), 3)", 9.094),
        ("sympy.solve(sympy.Symbol('x') * 0.5 - 3 / 2)[0]", 3),
    ],
)
def test_arithmetic_is_exact(body, answer):
    assert solve("What is it?", model=ScriptedModel(build_reply(body, ""))).answer == answer


NUMBERS = st.integers(-(10**20), 10**20) | st.decimals(-1000, 1000, places=3)
EXPRESSIONS = st.recursive(
    NUMBERS.map(lambda number: f"(<{number}>)"),
    lambda inner: st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "//", "%"]), inner).map(
        lambda parts: f"({' '.join(parts)})"
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(EXPRESSIONS)
def test_exact_arithmetic_matches_fractions(sandbox, text):
    run = run_sync(sandbox.run(enable_exact_arithmetic(text.replace("<", "").replace(">", "")), 10))
    try:
        expected = eval(text.replace("<", "F('").replace(">", "')"), {"F": Fraction})
    except ZeroDivisionError:
        assert "ZeroDivisionError" in run.error
    else:
        assert is_close_value(coerce_answer(run.value), Fraction(expected))
