"""Recognize a model's statement, in its own words, that the question is missing an input."""

import re

from titan_solver.errors import Fault
from titan_solver.result import Attempt
from titan_solver.script.syntax import collect_constants, parse

_MISSING_INPUT_PHRASE = re.compile(
    r"(?i)\b(I need|I would need|need to know|needs? (more|additional) (information|data)"
    r"|please (provide|specify|tell)|(is|are) (missing|unknown|required|needed)|missing \w"
    r"|not (given|provided|specified|stated)|(not enough|insufficient) (information|data)"
    r"|(cannot|can't) be (determined|calculated|computed))"
)


def find_missing_input_in_text(text: str) -> Fault | None:
    """Return a fault that quotes the sentence of `text` that reports a missing input."""
    for sentence in re.split(r"(?<=[.!?])\s+|\n", text[:2000]):
        if _MISSING_INPUT_PHRASE.search(sentence):
            message = f'The model says "{sentence.strip()[:200]}"'
            return Fault("missing", message, "add that to the question")
    return None


def find_missing_input_in_script(attempt: Attempt, question: str) -> Fault | None:
    """Return the same fault if the script of `attempt` returns or raises such a sentence."""
    output = attempt.value if isinstance(attempt.value, str) else attempt.error or ""
    own_texts = (
        text
        for text in collect_constants(parse(attempt.program or ""))
        if isinstance(text, str) and text in output and text.lower() not in question.lower()
    )
    return next(filter(None, map(find_missing_input_in_text, own_texts)), None)
