"""Render a stored script for display, with another question's values as its inputs."""

import ast
import functools
from decimal import Decimal
from typing import Any, NamedTuple

from titan_solver._support.jsonio import to_plain_text
from titan_solver.question.literals import LiteralType
from titan_solver.reuse.records import StoredScript, Values
from titan_solver.script.inputs import InputSpans, evaluate_inputs, find_program_inputs
from titan_solver.script.syntax import parse, parse_expression
from titan_solver.sql.program import is_query, parse_query_program
from titan_solver.validation.literal_forms import DATE_PARTS_TEMPLATE, list_literal_forms
from titan_solver.values.types import coerce_answer
lazy from titan_solver.sql.syntax import bind_parameters

# The builtins that a conversion template may call.
_CONVERSION_NAMES = ("__import__", "float", "int", "map", "repr", "str", "tuple")


class _SlotUsage(NamedTuple):
    """An occurrence of a slot in the source of a script input.

    `template` is the conversion applied to the slot, with @ in its place, such as `@ / 100`.
    `source` is that template with the slot's variable.
    """

    slot_index: int
    template: str
    source: str


class ScriptRenderer:
    """Renders a script's inputs after its conversions: "overdrawn by $70" may be `balance=-70`."""

    def __init__(self, script: StoredScript, slot_types: tuple[LiteralType, ...]) -> None:
        self._script = script
        self._slot_types = slot_types
        self._input_spans = None if is_query(script.programs[0]) else InputSpans(script.script)
        # For each input that contains a slot: its source, and its slot usages.
        self._inputs: dict[str, tuple[str, list[_SlotUsage]]] = {}
        allowed_names = [*script.variables, *_CONVERSION_NAMES]
        for name, node in find_program_inputs(parse(script.programs[0]), allowed_names).items():
            source = ast.unparse(node)
            if usages := self._find_slot_usages(source):
                self._inputs[name] = source, usages

    def render(self, values: Values) -> tuple[dict[str, Any], str]:
        """Return the inputs by name and the script's text, both with `values` substituted."""
        inputs = dict(self._script.inputs)
        input_sources = {}
        for name, (source, usages) in self._inputs.items():
            is_single_slot = source == usages[0].source
            for usage in usages:
                value = self._convert_value(values, usage)
                source = _substitute_value(source, usage, value)
            input_sources[name] = source
            if is_single_slot:
                inputs[name] = coerce_answer(value) if isinstance(value, Decimal) else value
            else:
                inputs |= evaluate_inputs({name: parse_expression(source)})
        if self._input_spans:
            return inputs, self._input_spans.substitute_sources(input_sources)
        if inputs == self._script.inputs:
            return inputs, self._script.script
        sql, constants = parse_query_program(self._script.programs[0])
        return inputs, bind_parameters(sql, {**constants, **inputs}, pretty=True)

    def _find_slot_usages(self, input_source: str) -> list[_SlotUsage]:
        """Return each slot in `input_source`, with the longest conversion template that matches."""
        usages = []
        for slot_index, variable in enumerate(self._script.variables):
            original_value = self._script.values[self._script.slots[slot_index].value_index]
            templates = list_literal_forms(
                self._slot_types[slot_index], original_value, is_percent=True
            )
            for template in sorted(templates, key=len, reverse=True):
                source = ast.unparse(parse_expression(template.replace("@", variable)))
                if source in input_source:
                    usages.append(_SlotUsage(slot_index, template, source))
                    break
        return usages

    def _convert_value(self, values: Values, usage: _SlotUsage) -> Any:
        value = values[self._script.slots[usage.slot_index].value_index]
        if usage.template == "@":
            return value
        conversions = list_literal_forms(self._slot_types[usage.slot_index], value, is_percent=True)
        return conversions.get(usage.template, value)


def _substitute_value(input_source: str, usage: _SlotUsage, value: Any) -> str:
    """Replace `usage` in `input_source` with a literal for `value`."""
    if (
        usage.template == DATE_PARTS_TEMPLATE
    ):  # The starred (year, month, day) becomes three arguments.
        return input_source.replace(f"*{usage.source}", repr(value)[1:-1])
    literal = to_plain_text(value) if isinstance(value, Decimal) else repr(value)
    return input_source.replace(usage.source, literal)


get_script_renderer = functools.lru_cache(maxsize=256)(ScriptRenderer)
