"""Rules that compare a script's inputs with the literals of its question."""

import ast
import re
from collections.abc import Iterator

from titan_solver.question.literals import QuestionLiteral
from titan_solver.question.number_words import find_implicit_numbers, find_number_words
from titan_solver.script.syntax import count_question_literals
from titan_solver.validation.assumed_numbers import find_assumed_numbers
from titan_solver.validation.context import RuleContext
from titan_solver.validation.copies import find_near_copies
from titan_solver.validation.rule import Finding, Severity, define_rule


@define_rule("input.unrelated", Severity.BLOCK, "it uses none of the question's values")
def check_unrelated_inputs(context: RuleContext) -> Iterator[Finding]:
    if ignores_all_literals(context):
        yield Finding("The script uses none of the question's values")


@define_rule(
    "input.miscopied",
    Severity.BLOCK,
    "its copy of a text or list gives another value than the question's own",
)
def check_miscopied_inputs(context: RuleContext) -> Iterator[Finding]:
    for copy in find_near_copies(context.attempt, context.task):
        yield Finding(f"The input {copy.name} differs from the question's value")


@define_rule(
    "input.ignored-subject",
    Severity.BLOCK,
    "it leaves out the text that the question ends with",
    models=("small",),
    reads_english=True,
)
def check_ignored_subject(context: RuleContext) -> Iterator[Finding]:
    """Find a script that processes an incidental quotation instead of the unquoted subject."""
    subject = context.question.trailing_subject
    literals = context.task.literals
    if not subject or any(literal.start >= subject.start() for literal in literals):
        return
    subject_words = set(re.findall(r"\w+", subject[1].lower()))
    script_text = " ".join(text for text in context.binding.constants if isinstance(text, str))
    uses_subject = not subject_words.isdisjoint(re.findall(r"\w+", script_text.lower()))
    if subject_words and not uses_subject and any(literal.type == "text" for literal in literals):
        yield Finding("The script does not use the text that the question ends with")


@define_rule("input.unused-number", Severity.WARNING, "it leaves out a number of the question")
def check_unused_numbers(context: RuleContext) -> Iterator[Finding]:
    for literal in _list_unused_literals(context):
        if literal.type == "number" and literal.value not in (0, 1):
            yield Finding("The script does not use a number of the question")
            return


@define_rule("input.unused-text", Severity.WARNING, "it leaves out a text or list of the question")
def check_unused_texts(context: RuleContext) -> Iterator[Finding]:
    if any(literal.type in ("text", "list") for literal in _list_unused_literals(context)):
        yield Finding("The script does not use a text or list of the question")


@define_rule("input.invented", Severity.WARNING, "it has an input that is not in the question")
def check_invented_inputs(context: RuleContext) -> Iterator[Finding]:
    question = context.task.question
    implied_numbers = find_implicit_numbers(question) | {0, 1}
    for value in context.binding.invented:
        if isinstance(value, str):
            is_stated = value.lower() in question.lower()
        else:
            is_stated = value in implied_numbers
        if not is_stated:
            yield Finding("The script has an input that is not in the question")
            return


@define_rule(
    "input.assumed-number",
    Severity.ASSUMPTION,
    "it assumes a number, such as a rate, that the question does not state",
)
def check_assumed_numbers(context: RuleContext) -> Iterator[Finding]:
    if context.is_new:
        for number, description in find_assumed_numbers(context.program, context.task).items():
            yield Finding(description, key=f"assumed {number}")


def ignores_all_literals(context: RuleContext) -> bool:
    """Return whether the question has literals, and the script uses none of them."""
    if not context.task.literals or context.binding.uses or uses_unquoted_words(context):
        return False
    # The script may have taken single numbers out of a list or a quoted text.
    constants = map(ast.Constant, context.binding.invented)
    return not count_question_literals(constants, context.task.question_values)


def uses_unquoted_words(context: RuleContext) -> bool:
    """Return whether the script has unquoted text of the question, or a number word's value."""
    number_words = find_number_words(context.task.question)
    question = " ".join(context.task.question.lower().split())
    for value in context.binding.constants:
        if isinstance(value, str):
            if len(value) > 1 and " ".join(value.lower().split()) in question:
                return True
        elif value in number_words and value in context.binding.invented:
            return True
    return False


def _list_unused_literals(context: RuleContext) -> list[QuestionLiteral]:
    return [
        literal
        for index, literal in enumerate(context.task.literals)
        if not context.binding.uses[index] or context.sensitivity.get(index) is False
    ]
