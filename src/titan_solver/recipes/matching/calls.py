"""Format recipes as function signatures for a prompt, and parse the call in the reply."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from titan_solver.recipes.definition import Definition
from titan_solver.recipes.inputs import Input
from titan_solver.recipes.literals import FormatError, read_literal
from titan_solver.script.syntax import parse

MAX_CHOICES = 12
MAX_TEXT_LENGTH = 300
_MAX_CALL_LENGTH = 4000
_UNKNOWN_ARGUMENT = re.compile(r"= ?(?:\?+|<[\w ]*>|…)(?=[,)])")
# A phrase in which the model says that two questions differ, or that they are equivalent.
_COMPARISON_PHRASE = re.compile(
    r"(?i)\b(?:(?P<difference>(?:may|might|could) (?!be (?:the )?same|not)|condition (?:that|not)"
    r"|(?:another|new|additional) (?:calculation|condition|price|quantity|question)"
    r"|different(?! (?:phras|word))|will differ|opposite|inverse)"
    r"|(?<!not )(?<!not the )same|(?:not|n't) (?:change|affect)|(?:only|just|is) background)"
)


class RecipeCall(NamedTuple):
    """A recipe with the input values that a model proposed."""

    recipe: Definition
    values: dict[str, Any]


def get_function_name(recipe: Definition) -> str:
    return recipe.name.replace("-", "_")


def format_signature(recipe: Definition, question: str) -> str:
    """Return a one-line description of `recipe` for the prompt about `question`."""
    inputs = recipe.inputs.values()
    parameters = ", ".join(_format_parameter(input_spec, question.lower()) for input_spec in inputs)
    notes = []
    if summary := recipe.summary.rstrip("."):
        notes.append(summary)
    for input_spec in inputs:
        if input_spec.description:
            notes.append(f"{input_spec.name}: {input_spec.description}")
    description = recipe.question[:MAX_TEXT_LENGTH]
    if notes:
        description += f" ({'; '.join(notes)[:MAX_TEXT_LENGTH]})"
    return f"{get_function_name(recipe)}({parameters}): {' '.join(description.split())}"


def parse_call(reply: str, recipes: Sequence[Definition]) -> RecipeCall | None:
    """Return the last call of one of `recipes` in `reply`.

    Return None if there is no valid call, or if the reply's last decision is `None`.
    """
    recipes_by_name = {get_function_name(recipe): recipe for recipe in recipes}
    names = "|".join(map(re.escape, recipes_by_name))
    text = re.sub(r"(?m)^\s*#.*", "", reply).strip()
    call_or_none = rf"(?m)(?<![\w.])({names})(?:\(|\Z)|(?:^|[:`]|\bis)\W*None\W*$|\ANone\b"
    decisions = list(re.finditer(call_or_none, text))
    if not decisions or not decisions[-1][1]:
        return None
    decision = decisions[-1]
    recipe = recipes_by_name[decision[1]]
    arguments = text[decision.end() :][:_MAX_CALL_LENGTH]
    if not arguments:  # A stop sequence ended the reply after the name.
        return RecipeCall(recipe, {})
    arguments = _UNKNOWN_ARGUMENT.sub("=None", arguments)
    for parenthesis in re.finditer(r"\)", arguments):
        try:
            match parse(f"call({arguments[: parenthesis.start()]})").body:
                case [ast.Expr(ast.Call() as call)]:
                    return _read_arguments(recipe, call)
        except SyntaxError:
            continue
    return None


def has_reported_difference(reply: str) -> bool:
    """Return whether the comments in `reply` say that the two questions differ.

    A small model often names the difference and then writes the call anyway.
    """
    comments = " ".join(re.findall(r"(?m)^\s*#.*", reply))
    phrases = list(_COMPARISON_PHRASE.finditer(re.sub(r'"[^"]*"', "", comments)))
    # The model is usually right when it retracts a difference in phrasing, and usually wrong
    # when it retracts an added condition.
    decisive_phrases = phrases if "B adds" in comments else phrases[-1:]
    return any(phrase["difference"] for phrase in decisive_phrases)


def _read_arguments(recipe: Definition, call: ast.Call) -> RecipeCall | None:
    """Return the literal arguments of `call`, or None if they don't fit the recipe's signature."""
    if len(call.args) > len(recipe.inputs):
        return None
    nodes: Mapping[Any, ast.expr] = {
        **dict(zip(recipe.inputs, call.args, strict=False)),
        **{keyword.arg: keyword.value for keyword in call.keywords},
    }
    values = {}
    for name, node in nodes.items():
        try:
            value = read_literal(node, {})
        except FormatError:  # An expression or a bare name: the question does not state the value.
            continue
        if value is not None and value is not ...:
            values[name] = value
    return RecipeCall(recipe, values) if values.keys() <= recipe.inputs.keys() else None


def _format_parameter(input_spec: Input, lowercase_question: str) -> str:
    """Format one parameter. Above `MAX_CHOICES`, list only the choices that the question has."""
    name = input_spec.name
    if not input_spec.choices:
        return name if input_spec.is_number else f"{name}: {input_spec.annotation}"
    choices = list(input_spec.choices)
    if len(choices) > MAX_CHOICES:
        choices = [choice for choice in choices if str(choice).lower() in lowercase_question]
    return f"{name}: {'|'.join(map(repr, choices[:MAX_CHOICES])) or 'str'}"
