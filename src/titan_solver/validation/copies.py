"""Find script inputs that nearly equal a string or list of the question: slips or cleanups."""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from titan_solver.question.task import Task
from titan_solver.result import Attempt
from titan_solver.script.inputs import replace_inputs
from titan_solver.script.syntax import collect_constants, parse

_MIN_SIMILARITY = 0.8
_MIN_TEXT_LENGTH = 4
_MAX_COMPARED_LENGTH = 2000
_MIN_COMMON_PREFIX_LENGTH = 100


class NearCopy(NamedTuple):
    """The script input `name`, whose `value` resembles the literal at `literal_index`."""

    name: str
    value: Any
    literal_index: int


def find_near_copies(attempt: Attempt, task: Task) -> list[NearCopy]:
    script_values = [*collect_constants(parse(attempt.program or "")), *attempt.inputs.values()]
    unused_literals = {
        index: literal.value
        for index, literal in enumerate(task.literals)
        if literal.type in ("text", "list") and literal.value not in script_values
    }
    copies = []
    for name, value in attempt.inputs.items():
        if any(value == literal.value for literal in task.literals):
            continue
        similar_indexes = [
            index
            for index, original in unused_literals.items()
            if _is_near_copy(value, original, task.question)
        ]
        if len(similar_indexes) == 1:
            copies.append(NearCopy(name, value, similar_indexes[0]))
            del unused_literals[similar_indexes[0]]
    return copies


def restore_original_inputs(attempt: Attempt, copies: list[NearCopy], task: Task) -> Attempt:
    """Return `attempt`, without running it, with the question's literals instead of `copies`."""
    originals = {copy.name: task.literals[copy.literal_index].value for copy in copies}
    return replace(
        attempt,
        inputs=attempt.inputs | originals,
        script=replace_inputs(attempt.script or "", originals),
        program=replace_inputs(attempt.program or "", originals),
    )


def _is_near_copy(value: Any, original: Any, question: str) -> bool:
    if type(value) is not type(original) or len(str(original)) < _MIN_TEXT_LENGTH:
        return False
    if str(value) in question.replace(str(original), ""):
        return False  # It is an exact copy of another part of the question.
    text = str(value).lower()
    original_text = str(original).lower()
    # A long text is often truncated, and comparing all of it would be slow.
    if len(text) > _MIN_COMMON_PREFIX_LENGTH and original_text.startswith(
        text[:_MIN_COMMON_PREFIX_LENGTH]
    ):
        return True
    if re.sub(r"[\W_]", "", text) == re.sub(r"[\W_]", "", original_text) != "":
        return True  # It differs only in spaces and punctuation.
    matcher = SequenceMatcher(
        None, text[:_MAX_COMPARED_LENGTH], original_text[:_MAX_COMPARED_LENGTH], autojunk=False
    )
    return matcher.ratio() >= _MIN_SIMILARITY
