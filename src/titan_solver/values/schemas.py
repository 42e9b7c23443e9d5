"""Validate answers against a user-defined type: a pydantic-compatible type or a JSON schema."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

from pydantic import (
    PydanticUndefinedAnnotation,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema
lazy import jsonschema  # type: ignore[import-untyped]
lazy from referencing import Registry
lazy from referencing.exceptions import Unresolvable

from titan_solver._support.jsonio import dumps
from titan_solver.errors import UsageError

MAX_SCHEMA_LENGTH = 20_000


class PythonType(str):
    """A type's serialized JSON schema, which is its stored form, with the type's validator."""

    adapter: TypeAdapter[Any]

    def __new__(cls, answer_type: Any) -> Self:
        try:
            adapter = TypeAdapter(answer_type)
            self = super().__new__(cls, dumps(adapter.json_schema()))
        except (PydanticUndefinedAnnotation, PydanticUserError, SchemaError, TypeError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
            raise UsageError(
                f"{answer_type!r} is not an answer type ({cause})",
                hint="use a type that pydantic validates",
                parameter="type",
            ) from None
        self.adapter = adapter
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # A cluster's workers don't have the user's classes.

    def validate_value(self, value: Any) -> Any:
        """Return `value` as an instance of the type, or raise `ValueError` with the cause."""
        # Reject unknown keys, so that a misspelled key does not leave a field at its default.
        extra: Any = None if '"additionalProperties": true' in self else "forbid"
        with suppress(ValidationError):
            return self.adapter.validate_python(_convert_fractions(value), extra=extra)
        try:  # A strict type takes a date or a tuple in its JSON form.
            return self.adapter.validate_json(dumps(value), extra=extra)
        except ValidationError as error:
            first_error = error.errors()[0]
            raise ValueError(_format_error(first_error["loc"], first_error["msg"])) from None


def serialize_schema(answer_type: Any) -> str:
    """Validate `answer_type`, a Python type or a JSON schema, and return its serialized schema."""
    if isinstance(answer_type, PythonType):
        return answer_type
    if not isinstance(answer_type, str | Mapping):
        return PythonType(answer_type)
    text = answer_type if isinstance(answer_type, str) else dumps(dict(answer_type))
    if len(text) > MAX_SCHEMA_LENGTH:
        raise UsageError(
            f"The JSON schema has {len(text):,} characters (limit: {MAX_SCHEMA_LENGTH:,})",
            hint="shorten it",
            parameter="type",
        )
    _build_validator(text)
    return text


def coerce_to_schema(value: Any, schema: str) -> Any:
    """Return `value`, or its first alternative form that is valid for `schema`.

    The result is plain data, so that it can be compared and stored. Raise `ValueError` with the
    cause if no form is valid.
    """
    validate = schema.validate_value if isinstance(schema, PythonType) else _build_validator(schema)
    try:
        validate(value)
    except ValueError:
        for alternative in _iter_alternatives(value, schema):
            with suppress(ValueError):
                validate(alternative)
                return alternative
        raise
    return value


def _convert_fractions(value: Any) -> Any:
    """Convert each `Fraction` to a `Decimal`, since pydantic would lose digits through a float."""
    if isinstance(value, dict):
        return {key: _convert_fractions(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_convert_fractions, value))
    return Decimal(dumps(value)) if isinstance(value, Fraction) else value


def _iter_alternatives(value: Any, schema: str) -> Iterator[Any]:
    """Yield the item of a one-item list, then each form wrapped as the schema's only property."""
    alternatives = [value, *value] if isinstance(value, list) and len(value) == 1 else [value]
    yield from alternatives[1:]
    properties = json.loads(schema).get("properties", ())
    if len(properties) == 1 and not (isinstance(value, dict) and value.keys() & properties):
        yield from (dict.fromkeys(properties, alternative) for alternative in alternatives)


@functools.lru_cache(maxsize=256)
def _build_validator(text: str) -> Callable[[Any], None]:
    """Return a function that raises `ValueError` for a value that violates the schema `text`."""
    try:
        schema = json.loads(text)
        validator_class = jsonschema.validators.validator_for(
            schema, jsonschema.Draft202012Validator
        )
        validator_class.check_schema(schema)
        external_references = [
            reference for reference in _iter_references(schema) if not reference.startswith("#")
        ]
    except (AttributeError, RecursionError, TypeError, ValueError, jsonschema.SchemaError) as error:
        cause = getattr(error, "message", "it cannot be parsed")
        raise UsageError(
            f"The JSON schema is invalid ({cause:.200})", hint="correct it", parameter="type"
        ) from None
    if external_references:
        raise UsageError(
            f"The JSON schema refers to {external_references[0]:.200}",
            hint="move that definition into its $defs",
            parameter="type",
        )
    if "properties" in schema and not schema.keys() & {"allOf", "anyOf", "oneOf", "$ref"}:
        schema = {"additionalProperties": False, **schema}

    def validate_pattern(
        validator: Any, pattern: str, value: Any, schema: Any
    ) -> Iterator[Exception]:
        if isinstance(value, str) and not _matches_pattern(pattern, value):
            yield jsonschema.ValidationError(f"it does not match {pattern}")

    validator = jsonschema.validators.extend(validator_class, {"pattern": validate_pattern})(
        schema, registry=Registry(), format_checker=validator_class.FORMAT_CHECKER
    )

    def validate(value: Any) -> None:
        try:
            errors = validator.iter_errors(json.loads(dumps(value)))
            error = jsonschema.exceptions.best_match(errors)
        except RecursionError, Unresolvable:
            raise ValueError("a $ref of the schema leads nowhere") from None
        if error:
            raise ValueError(_format_error(error.absolute_path, error.message))

    return validate


def _matches_pattern(pattern: str, text: str) -> bool:
    """Match with a regex engine that never backtracks, since an HTTP client supplies `pattern`."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(text)
    except SchemaError:
        return False


def _iter_references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _iter_references(child)


def _format_error(path: Any, message: str) -> str:
    parts = [".".join(map(str, path)), message[:200]]
    return ": ".join(part for part in parts if part)
