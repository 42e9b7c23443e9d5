"""Answers of a user-defined type."""

import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator
from typing_extensions import TypedDict

from tests.support.models import ScriptedModel, wrap_code
from titan_solver import Solver, UsageError, replay, solve


class Invoice(BaseModel):
    net: Decimal = Field(ge=0, description="before tax")
    due: date


class Cents(BaseModel):
    amount: int = 0

    @field_validator("amount")
    @classmethod
    def to_cents(cls, dollars):
        return dollars * 100


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    ends: tuple[int, int]


@dataclass
class Point:
    x: float
    y: float


class Split(TypedDict):
    each: int
    remainder: int


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


TOTAL = {"type": "object", "properties": {"total": {"type": "number", "maximum": 10}}}
INVOICE = "{'net': 0.1 + 0.2, 'due': date(2024, 3, 1)}"


def make_model_returning(expression):
    return ScriptedModel(wrap_code(f"def solution():\n    return {expression}"))


@pytest.mark.parametrize(
    ("answer_type", "expression", "answer"),
    [
        (Invoice, INVOICE, Invoice(net=Decimal("0.3"), due=date(2024, 3, 1))),
        (Invoice, "{'net': -1, 'due': '2024-03-01'}", None),
        (Cents, "7", Cents(amount=7)),
        (Cents, "{'total': 7}", None),
        (Strict, "{'ends': (1, 2)}", Strict(ends=(1, 2))),
        (Point, "{'x': 1 / 4, 'y': 2}", Point(0.25, 2.0)),
        (Split, "{'each': 3, 'remainder': 1}", {"each": 3, "remainder": 1}),
        (Split, "{'each': 3}", None),
        (dict, "{'a': 1}", {"a": 1}),
        (dict, "[1, 2]", None),
        (list[int], "(2.0, 3)", [2, 3]),
        (list[int], "[2.5]", None),
        (Decimal, "0.1 * 3", Decimal("0.3")),
        (Decimal, "Fraction(49382715604938269, 4)", Decimal("12345678901234567.25")),
        (Literal["odd", "even"], "['odd']", "odd"),
        (Literal["odd", "even"], "'prime'", None),
        (Size, "'large'", Size.LARGE),
        (TOTAL, "2.5", {"total": 2.5}),
        (TOTAL, "{'total': 25}", None),
        (TOTAL, "{'sum': 2}", None),
        ({"type": "string", "pattern": "^(a+)+$"}, "'a' * 60 + 'b'", None),
    ],
)
def test_answer_has_the_requested_type_or_fails(sandbox, answer_type, expression, answer):
    result = solve(
        "What is it?", model=make_model_returning(expression), type=answer_type, method="pal-zs"
    )
    assert repr(result.answer) == repr(answer)
    assert result.status == ("failed" if answer is None else "answered")


def test_typed_answer_is_described_stored_serialized_and_replayed(sandbox, tmp_path):
    model = make_model_returning(INVOICE)
    solver = Solver(model=model)
    first = solver.solve("The invoice?", type=Invoice, trace=tmp_path / "trace.json")
    keys = "the keys 'net' (a number, at least 0.0: before tax), 'due' (a date)."
    assert (first.status, keys in model.requests[0].prompt) == ("confirmed", True)
    (repeated,) = solver.solve_many(["The invoice?"], type=Invoice)
    assert (repeated.reused, repeated.answer) == (True, first.answer)
    assert json.loads(first.to_json())["answer"] == {"net": 0.3, "due": "2024-03-01"}
    assert replay(tmp_path / "trace.json").status == "confirmed"
    assert solver.compile("The invoice?", type=Invoice)() == first.answer


@pytest.mark.parametrize(
    "answer_type",
    ["integer", Solver, 3, {"type": "float"}, {"$ref": "other.json"}, {"enum": ["x" * 30_000]}],
)
def test_unsupported_type_is_rejected_before_any_model_call(answer_type):
    with pytest.raises(UsageError):
        solve("What is it?", model=ScriptedModel(lambda request: pytest.fail()), type=answer_type)


def test_mypy_infers_the_answer_type(tmp_path):
    expected_types = {
        "Point": "use.Point",
        "list[int]": "list[int]",
        "Literal['a']": "Literal['a']",
        "'number'": "Any",
        "{'type': 'object'}": "Any",
    }
    lines = ["from typing import Literal", "from titan_solver import Solver", "class Point: ..."]
    lines += [
        f"reveal_type(Solver().solve('?', type={annotation}).answer)"
        for annotation in expected_types
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    output_lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert [line.partition(" is ")[2] for line in output_lines[:-1]] == [
        f'"{name} | None"' for name in expected_types.values()
    ]
