"""Pure functions that convert a model's reply to a program that the sandbox can run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from titan_solver.errors import NoAnswerError
from titan_solver.script.defaults import normalize_defaults
from titan_solver.script.extract import extract_code
from titan_solver.script.normalize import normalize_code
from titan_solver.script.syntax import QuestionValues

TOO_COMPLEX_MESSAGE = "The model's code is too tangled to read; ask again."


@dataclass(frozen=True)
class Script:
    """The code of a reply: `text` for display, and a `program` whose last expression answers."""

    text: str
    program: str
    inputs: dict[str, Any]


def read_script(
    reply: str,
    question: QuestionValues,
    tables: Collection[str] = (),
    named_values: Mapping[str, Any] | None = None,
) -> Script:
    """Extract the code from `reply` and normalize it.

    `tables` are the names of the question's tables. `named_values` are values that the prompt
    referred to by name, so the model need not copy them. Raise `NoAnswerError` if `reply` has no
    usable code.
    """
    try:
        code = normalize_defaults(extract_code(reply, question), named_values or {})
        return Script(*normalize_code(code, question, tables))
    except (RecursionError, SyntaxError, ValueError) as error:  # The code exceeds `ast`'s limits.
        raise NoAnswerError(TOO_COMPLEX_MESSAGE) from error
