"""The inputs of a recipe: their types and constraints, parsed from annotations."""

import ast
import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.recipes.literals import (
    FormatError,
    format_literal,
    get_unqualified_name,
    read_literal,
)

INPUT_TYPES: dict[str, type] = {
    "float": float,
    "int": int,
    "Decimal": Decimal,
    "str": str,
    "bool": bool,
    "date": datetime.date,
    "datetime": datetime.datetime,
    "list": list,
}
_RANGE_CONSTRAINTS = {"ge": "at least {}", "gt": "above {}", "le": "at most {}", "lt": "below {}"}
_LENGTH_CONSTRAINTS = {"min_length": "of length {} or more", "max_length": "of length {} or less"}
CONSTRAINT_DESCRIPTIONS = (
    _RANGE_CONSTRAINTS
    | _LENGTH_CONSTRAINTS
    | {"multiple_of": "a multiple of {}", "pattern": "like {}"}
)
_TYPE_DESCRIPTIONS = {
    float: "a number",
    int: "a whole number",
    Decimal: "a number",
    str: "a text",
    bool: "true or false",
    datetime.date: "a date such as 2024-03-01",
    datetime.datetime: "a time such as 2024-03-01T09:30",
    list: "a list in brackets",
}


@dataclass(frozen=True)
class Input:
    """One parameter of a recipe.

    `item` describes the items of a list. The keys of `constraints` are those of
    `CONSTRAINT_DESCRIPTIONS`.
    """

    name: str
    value_type: type
    choices: tuple[Any, ...] = ()
    item: Input | None = None
    constraints: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    is_nullable: bool = False
    is_required: bool = True
    default: Any = None

    @property
    def is_number(self) -> bool:
        return self.value_type in (float, int, Decimal)

    @property
    def is_proportion(self) -> bool:
        """Whether the upper bound is at most 1, so that 15% must be passed as 0.15."""
        upper_bound = self.constraints.get("le", self.constraints.get("lt"))
        return self.is_number and upper_bound is not None and bool(upper_bound <= 1)

    @property
    def allowed_values_text(self) -> str:
        """A description of the allowed values, for error messages."""
        if self.choices:
            return f"one of {', '.join(map(to_plain_text, self.choices)):.300}"
        constraints = " and ".join(
            CONSTRAINT_DESCRIPTIONS[key].format(to_plain_text(bound))
            for key, bound in self.constraints.items()
        )
        text = _TYPE_DESCRIPTIONS[self.value_type]
        if constraints:
            text += f" that is {constraints}"
        if self.item:
            text += f", each item {self.item.allowed_values_text}"
        return text

    @property
    def annotation(self) -> str:
        """The source of the type annotation, without constraints."""
        if self.choices:
            return f"Literal[{', '.join(map(format_literal, self.choices))}]"
        return self.value_type.__name__ + (f"[{self.item.annotation}]" if self.item else "")


def read_input(
    parameter: ast.arg, default: ast.expr | None, constants: Mapping[str, ast.expr]
) -> Input:
    """Build an `Input` from a function's `parameter` and its `default` expression.

    `constants` are the module-level assignments, which either one may refer to.
    """
    name = parameter.arg
    if isinstance(default, ast.Call) and get_unqualified_name(default.func) == "Field":
        raise FormatError(
            default, f"a Field can't be a default; write `{name}: Annotated[..., Field()]`"
        )
    value = read_literal(default, constants) if default else None
    if parameter.annotation:
        input_spec = _read_type(name, parameter.annotation, constants)
    elif type(value) in INPUT_TYPES.values():
        input_spec = Input(name, float if type(value) is int else type(value))
    else:
        raise FormatError(parameter, f"the input {name} has no type; write it as `{name}: float`")
    is_nullable = input_spec.is_nullable or (default is not None and value is None)
    return replace(input_spec, is_required=default is None, default=value, is_nullable=is_nullable)


def _read_type(name: str, node: ast.expr, constants: Mapping[str, ast.expr]) -> Input:
    def read_nested_type(node: ast.expr) -> Input:
        return _read_type(name, node, constants)

    match node:
        case ast.Name(alias) if alias in constants:
            return read_nested_type(constants[alias])
        case ast.Name() | ast.Attribute() if get_unqualified_name(node) in INPUT_TYPES:
            return Input(name, INPUT_TYPES[get_unqualified_name(node)])
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return replace(read_nested_type(inner), is_nullable=True)
        case ast.Subscript(outer, inner):
            arguments = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            match get_unqualified_name(outer):
                case "Optional":
                    return replace(read_nested_type(inner), is_nullable=True)
                case "list" | "List":
                    return Input(name, list, item=read_nested_type(inner))
                case "Annotated":
                    return _apply_metadata(read_nested_type(arguments[0]), arguments[1:], constants)
                case "Literal":
                    choices = tuple(read_literal(part, constants) for part in arguments)
                    if {type(choice) for choice in choices} in ({str}, {int}):
                        return Input(name, type(choices[0]), choices)
    raise FormatError(
        node,
        f"the input {name} can't have the type `{ast.unparse(node):.60}`; "
        f"use {', '.join(INPUT_TYPES)} or a Literal of strings or integers",
    )


def _apply_metadata(
    input_spec: Input, metadata: list[ast.expr], constants: Mapping[str, Any]
) -> Input:
    """Return `input_spec` with the constraints and description in the `Annotated` `metadata`.

    Raise `FormatError` for unknown metadata, so that no constraint is silently ignored.
    """
    constraints = dict(input_spec.constraints)
    description = input_spec.description
    for node in metadata:
        match node:
            case ast.Constant(str(text)):
                description = text
            case ast.Call(function, [], keywords) if get_unqualified_name(function) == "Field":
                for keyword in keywords:
                    constraints[keyword.arg or ""] = read_literal(keyword.value, constants)
                description = str(constraints.pop("description", description))
            case _:
                raise FormatError(
                    node,
                    f"`{ast.unparse(node):.60}` is not a constraint; "
                    "write one as `Field(ge=0, le=100)`",
                )
        if unknown_names := constraints.keys() - CONSTRAINT_DESCRIPTIONS.keys():
            valid_names = ", ".join([*CONSTRAINT_DESCRIPTIONS, "description"])
            raise FormatError(node, f"a Field can't have `{min(unknown_names)}`; use {valid_names}")
        if invalid_names := [
            key
            for key, bound in constraints.items()
            if not _is_valid_constraint(key, bound, input_spec)
        ]:
            raise FormatError(
                node,
                f"`{invalid_names[0]}` is invalid for the type of {input_spec.name}; "
                "correct or remove it",
            )
    return replace(input_spec, constraints=constraints, description=description)


def _is_valid_constraint(constraint: str, bound: Any, input_spec: Input) -> bool:
    if input_spec.choices:
        return False
    if constraint == "pattern":
        return input_spec.value_type is str and type(bound) is str
    if constraint in _LENGTH_CONSTRAINTS:
        return input_spec.value_type in (str, list) and type(bound) is int
    if input_spec.is_number:
        return type(bound) in (int, float, Decimal)
    return (
        constraint in _RANGE_CONSTRAINTS
        and issubclass(input_spec.value_type, datetime.date)
        and type(bound) is input_spec.value_type
    )
