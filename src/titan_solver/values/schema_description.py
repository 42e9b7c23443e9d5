"""Describe a JSON schema in English, which a small model follows better than the schema."""

import json
from typing import Any

MAX_DEPTH = 6
_TYPE_DESCRIPTIONS = {
    "array": "a list",
    "boolean": "True or False",
    "integer": "a whole number",
    "null": "None",
    "number": "a number",
    "object": "a dict",
    "string": "a text",
}
_CONSTRAINT_TEMPLATES = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
}


def describe_schema(text: str) -> str:
    """Describe the schema `text`, as in "a dict with the keys 'net' (a number), 'due' (a date)"."""
    schema = json.loads(text)
    return _describe_node(schema, schema.get("$defs") or schema.get("definitions") or {}, ())


def _describe_node(schema: Any, definitions: dict[str, Any], path: tuple[int, ...]) -> str:
    """Describe `schema`. `path` holds the ids of its ancestors, to stop at recursive references."""
    if not isinstance(schema, dict) or id(schema) in path or len(path) > MAX_DEPTH:
        return "a value"

    def describe_child(child: Any) -> str:
        return _describe_node(child, definitions, (*path, id(schema)))

    match schema:
        case {"$ref": str(reference)}:
            description = describe_child(definitions.get(reference.rpartition("/")[2]))
        case {"const": constant}:
            description = repr(constant)
        case {"enum": choices}:
            description = f"one of {', '.join(map(repr, choices))}"
        case {"anyOf": [{"type": "number"} as number, {"type": "string"}]}:  # A `Decimal`.
            description = describe_child(number)
        case {"anyOf": children} | {"oneOf": children}:
            description = " or ".join(map(describe_child, children))
        case {"properties": dict(children)} if children:
            keys = (f"{key!r} ({describe_child(child)})" for key, child in children.items())
            noun = "keys" if len(children) > 1 else "key"
            description = f"a dict with the {noun} {', '.join(keys)}"
        case {"additionalProperties": dict(child)} if child:
            description = f"a dict whose values are each {describe_child(child)}"
        case {"prefixItems": children}:
            description = f"a list of {', then '.join(map(describe_child, children))}"
        case {"items": dict(child)} if child:
            description = f"a list whose items are each {describe_child(child)}"
        case {"format": "date" | "date-time" | "time" as type_name}:
            description = f"a {type_name.replace('-', '')}"
        case _:
            type_names = schema.get("type", [])
            type_names = type_names if isinstance(type_names, list) else [type_names]
            description = (
                " or ".join(
                    _TYPE_DESCRIPTIONS.get(type_name, "a value") for type_name in type_names
                )
                or "a value"
            )
    constraints = [
        template.format(schema[key])
        for key, template in _CONSTRAINT_TEMPLATES.items()
        if key in schema
    ]
    annotation = " ".join(str(schema.get("description", "")).split()).rstrip(".")
    return ", ".join([description, *constraints]) + (
        f": {annotation}" if annotation and path else ""
    )
