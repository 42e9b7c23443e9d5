"""Validate the input values of a recipe with pydantic, accepting common text forms."""

import ast
import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WrapValidator,
    create_model,
)
from pydantic_core import SchemaError

from titan_solver._support.jsonio import dumps, loads, to_plain_text
from titan_solver.errors import UsageError
from titan_solver.recipes.inputs import Input
from titan_solver.values.types import parse_number_text

_NOT_A_MAPPING_MESSAGE = "A recipe's inputs are a dict; give each value by its name."


class InputError(UsageError):
    """Some inputs are missing or invalid. `needs` has one message for each."""

    def __init__(self, needs: list[str]) -> None:
        super().__init__(" ".join(needs))
        self.needs = needs


class InputValidator:
    """Validates values for the `inputs` of the recipe `recipe_name`.

    The pydantic `model` has generated field names with the input names as aliases, so that an
    input name can't collide with an attribute of `BaseModel`.
    """

    def __init__(self, recipe_name: str, inputs: Sequence[Input]) -> None:
        self._recipe_name = recipe_name
        self._inputs = {input_spec.name: input_spec for input_spec in inputs}
        self._inputs_by_field = {
            f"input {index}": input_spec for index, input_spec in enumerate(inputs)
        }
        fields: dict[str, Any] = {
            field_name: (_build_annotation(input_spec), _build_field(input_spec))
            for field_name, input_spec in self._inputs_by_field.items()
        }
        config = ConfigDict(extra="forbid", validate_default=True)
        try:
            self.model: type[BaseModel] = create_model(recipe_name, __config__=config, **fields)
        except SchemaError:
            raise UsageError(
                f"The recipe {recipe_name} has an invalid Field constraint; fix it."
            ) from None

    def validate_inputs(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the value of every input, in order. Raise `InputError` if any is invalid."""
        try:
            validated = self.model.model_validate(values)
        except ValidationError as error:
            names = dict.fromkeys(
                str(detail["loc"][0]) for detail in error.errors() if detail["loc"]
            )
            messages = [self.describe_input_error(name, values) for name in names]
            raise InputError(messages or [_NOT_A_MAPPING_MESSAGE]) from None
        return dict(zip(self._inputs, vars(validated).values(), strict=True))

    def validate_partial_inputs(self, values: Mapping[str, Any]) -> None:
        """Raise `InputError` if any of `values` is invalid. Missing inputs are allowed."""
        try:
            self.model.model_validate(values)
        except ValidationError as error:
            invalid_names = {detail["loc"][0] for detail in error.errors() if detail["loc"]}
            messages = [
                self.describe_input_error(name, values) for name in values if name in invalid_names
            ]
            if messages:
                raise InputError(messages) from None

    def describe_input_error(self, name: str, values: Mapping[str, Any]) -> str:
        """Return the message for the input `name`, which is missing from `values` or invalid."""
        subject = f"The recipe {self._recipe_name}"
        # Pydantic reports an invalid default under the field name instead of the alias.
        if name not in values and name in self._inputs_by_field:
            input_spec = self._inputs_by_field[name]
            problem = f"has a wrong default for {input_spec.name}"
        elif name not in self._inputs:
            valid_names = ", ".join(self._inputs) or "none"
            return f"{subject} has no input {name}; it takes {valid_names}."
        else:
            input_spec = self._inputs[name]
            if name in values:
                problem = f"can't take {dumps(values[name]):.80} as {name}"
            else:
                problem = f"needs {name}"
            if input_spec.description:
                problem += f" ({input_spec.description.rstrip('.')})"
        return f"{subject} {problem}; give {input_spec.allowed_values_text}."


def _build_field(input_spec: Input) -> Any:
    return Field(
        ... if input_spec.is_required else input_spec.default,
        alias=input_spec.name,
        title=input_spec.name,
        description=input_spec.description or None,
    )


def _build_annotation(input_spec: Input) -> Any:
    annotation: Any = Literal[input_spec.choices] if input_spec.choices else input_spec.value_type
    if input_spec.item:
        annotation = list[_build_annotation(input_spec.item)]  # type: ignore[misc]
    if input_spec.value_type is float:
        annotation = Annotated[
            annotation,
            Field(**input_spec.constraints, allow_inf_nan=False),
            WrapValidator(_validate_float_losslessly),
            PlainSerializer(lambda value: value),
        ]
    else:
        annotation = Annotated[annotation, Field(**input_spec.constraints)]
    annotation = Annotated[annotation, BeforeValidator(partial(_parse_raw_value, input_spec))]
    return annotation | None if input_spec.is_nullable else annotation


def _validate_float_losslessly(value: Any, validate: Any) -> Any:
    """Validate `value` as a float, but preserve integers and decimals exactly."""
    number = validate(value)
    if isinstance(value, int | Decimal):
        return value
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _parse_raw_value(input_spec: Input, value: Any) -> Any:
    """Parse text forms such as `$1,200`, and reject coercions that pydantic would allow."""
    if isinstance(value, bool) and input_spec.value_type is not bool:
        raise ValueError(f"{input_spec.name} does not take a boolean")
    if issubclass(input_spec.value_type, datetime.date) and not isinstance(value, datetime.date):
        # Pydantic would interpret a number as a Unix timestamp.
        return datetime.datetime.fromisoformat(to_plain_text(value).strip())
    if not isinstance(value, str):
        return value
    text = value.strip()
    if input_spec.choices and value not in input_spec.choices:
        matches = [
            choice for choice in input_spec.choices if to_plain_text(choice).lower() == text.lower()
        ]
        return matches[0] if len(matches) == 1 else value
    if input_spec.is_number and (number := parse_number_text(text)) is not None:
        return number
    if input_spec.value_type is list and text.startswith("["):
        for parse_list in (loads, ast.literal_eval):
            with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
                return parse_list(text)
    return value
