"""The task: a question with its answer type, tables and examples, and what is derived from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from titan_solver._support.digest import compute_digest
from titan_solver._support.jsonio import dumps
from titan_solver.errors import UsageError
from titan_solver.question.decisions import Decision
from titan_solver.question.literals import (
    QuestionLiteral,
    extract_question_values,
    find_literals,
    split_around_literals,
)
from titan_solver.question.output_format import detect_output_format, detect_table_output_format
from titan_solver.question.pattern import QuestionPattern
from titan_solver.script.syntax import QuestionValues
from titan_solver.settings import check_question
from titan_solver.values.agreement import OutputFormat
lazy from titan_solver.tables.table import Tables

# The alias is evaluated lazily. A dataclass field that names `Tables` would trigger its import.
type OptionalTables = Tables | None
History = Sequence[Mapping[str, str]]


class Example(NamedTuple):
    """A known `answer` for other `values` of the same question.

    `inputs` pairs those values with a script's parameter names, for display in a prompt.
    """

    values: tuple[Any, ...]
    answer: Any
    inputs: tuple[tuple[str, Any], ...] = ()

    @property
    def display_text(self) -> str:
        assignments = ", ".join(f"{name}={value!r:.200}" for name, value in self.inputs)
        return assignments or dumps(self.values)


@dataclass(frozen=True)
class Task:
    """One question to answer, with its answer type, its tables and any known examples.

    `question` is the text that the model reads; the user's last turn begins at `last_turn_start`.
    `field_literals` are the field values, if the question was built from a template. If there are
    any, or if `is_compiled` is set, only fields are variable.
    `examples` come from the user, and `earlier_cases` are confirmed questions of the same pattern.
    `literal_overrides` has (literal index, value) pairs that replace the parsed values.
    `decisions` are those that have been applied to `data`. `previous_turn` is the result of
    `prepend_history` for the question that this one follows.
    """

    question: str
    type: str | None = None
    last_turn_start: int = 0
    field_literals: tuple[QuestionLiteral, ...] = ()
    data: OptionalTables = None
    examples: tuple[Example, ...] = ()
    is_compiled: bool = False
    earlier_cases: tuple[Example, ...] = ()
    literal_overrides: tuple[tuple[int, Any], ...] = ()
    decisions: tuple[Decision, ...] = ()
    previous_turn: tuple[str, int] | None = None

    @cached_property
    def decided_keys(self) -> frozenset[str]:
        """The keys of the findings that `decisions` settle."""
        return frozenset(decision.key for decision in self.decisions)

    @cached_property
    def data_identity(self) -> str:
        """A digest that changes with the tables and with the decisions on them."""
        decisions = sorted((decision.key, bool(decision.edit)) for decision in self.decisions)
        return compute_digest([self.data.fingerprint, decisions]) if self.data else ""

    @cached_property
    def literals(self) -> list[QuestionLiteral]:
        """The parsed literals and the field values, in order of appearance."""
        literals = find_literals(self.question, 0, self.last_turn_start)
        position = self.last_turn_start
        field_names = set()
        for field_literal in self.field_literals:
            literals += find_literals(self.question, position, field_literal.start)
            # A field that occurs twice in a template is one input.
            if field_literal.name not in field_names:
                field_names.add(field_literal.name)
                literals.append(field_literal)
            position = field_literal.end
        literals += find_literals(self.question, position)
        for index, value in self.literal_overrides:
            literals[index] = literals[index]._replace(value=value)
        return literals

    @cached_property
    def output_format(self) -> OutputFormat:
        output_format = detect_output_format(self.question, self.literals)
        if self.data:
            return detect_table_output_format(self.last_turn, output_format)
        return output_format

    @property
    def last_turn(self) -> str:
        return self.question[self.last_turn_start :]

    @cached_property
    def question_values(self) -> QuestionValues:
        return extract_question_values(self.question, self.literals)

    @cached_property
    def variable_indexes(self) -> list[int]:
        """The indexes of the literals that may differ in another question of this pattern."""
        return [index for index, literal in enumerate(self.literals) if self._is_variable(literal)]

    @cached_property
    def values(self) -> tuple[Any, ...]:
        """The values of the variable literals."""
        return tuple(self.literals[index].value for index in self.variable_indexes)

    @cached_property
    def pattern(self) -> QuestionPattern:
        literals = self.field_literals or [self.literals[index] for index in self.variable_indexes]
        return QuestionPattern(
            segments=tuple(split_around_literals(self.question, literals)),
            literal_types=tuple(literal.type for literal in literals),
            field_names=tuple(literal.name for literal in literals),
            type=self.type,
            table=self.data.layout if self.data else "",
        )

    def merge_literal_values(self, variable_values: Sequence[Any]) -> list[Any]:
        """Return the value of every literal, with `variable_values` for the variable ones."""
        overrides = dict(zip(self.variable_indexes, variable_values, strict=True))
        return [overrides.get(index, literal.value) for index, literal in enumerate(self.literals)]

    def _is_variable(self, literal: QuestionLiteral) -> bool:
        if self.field_literals or self.is_compiled:
            return bool(literal.name)
        text = self.question[literal.start : literal.end]
        # The leading zeros in 007 or 3:05 carry information that the numeric value loses.
        is_zero_padded = literal.type == "number" and text[0] == "0" and text[1:2].isdigit()
        return literal.start >= self.last_turn_start and not is_zero_padded


def prepend_history(question: str, history: History) -> tuple[str, int]:
    """Return the text that the model reads, and the offset of `question` in it."""
    check_question(question)
    if not history:
        return question, 0
    try:
        turns = "".join(f"{message['role']}: {message['content']}\n" for message in history)
    except LookupError, TypeError:
        raise UsageError(
            "Each turn in `history` must be a dict with `role` and `content`."
        ) from None
    context = f"The conversation so far:\n{turns}\nThe user now asks: "
    check_question(context + question)
    return context + question, len(context)


def find_previous_turn(history: History) -> tuple[str, int] | None:
    """Return `prepend_history` for the user's last question in `history`, if there is one."""
    for index in reversed(range(len(history))):
        question = str(history[index]["content"])
        if history[index]["role"] == "user" and question.strip():
            return prepend_history(question, history[:index])
    return None
