"""Detect categorical slots, for which a confirmed value is no evidence about other values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from titan_solver.execution.executor import Executor
from titan_solver.reuse.records import Slot, StoredScript, Values
from titan_solver.sandbox.wire import CaseError
from titan_solver.script.inputs import bind_arguments
from titan_solver.script.syntax import ENTRY_FUNCTION, collect_constants, collect_functions, parse
from titan_solver.validation.probes import (
    MAX_PROBE_TEXT_LENGTH,
    are_different,
    build_text_probes,
    collect_strings,
)

MIN_DISTINCT_NUMBERS = 2
MIN_DISTINCT_STRINGS = 5
MAX_PROBED_CASES = 3
MIN_KEYWORD_LENGTH = 3
CONTEXT_WORD_COUNT = 3
_WORD = re.compile(r"[^\W\d_]+")
# The context of a number that is an identifier, such as the 6 in "Hive 6 has 8 bees".
_LABEL_PREFIX = re.compile(r"(?:\b[A-Z]\w+ |#|\b(?i:number|no\.) )$")
_LABEL_SUFFIX = re.compile(r" (?:(?:has|had|is|was)\b|\w+s \W?$)")
_STOP_STEMS = {"the", "and", "num", "numb"}


@dataclass(frozen=True)
class CategoricalSlot:
    """A slot for which each value is a separate branch outcome.

    Each of the `keywords`, which are the script's string constants, always needs its own case. All
    other values are covered once the script has passed on `min_distinct_values` of them.
    """

    slot: Slot
    min_distinct_values: int
    keywords: tuple[str, ...] = ()

    def find_keywords(self, value: Any) -> list[str]:
        """Return the keywords that equal `value` or, unless they are very short, occur in it."""
        text = self.normalize_value(value)
        return [
            keyword
            for keyword in self.keywords
            if keyword == text or (len(keyword) >= MIN_KEYWORD_LENGTH and keyword in text)
        ]

    @staticmethod
    def normalize_value(value: Any) -> str:
        return str(value).strip().lower()


async def find_categorical_slots(
    script: StoredScript, rows: Sequence[Values], executor: Executor
) -> list[CategoricalSlot]:
    """Return the categorical slots of `script`.

    `rows` are the values of questions on which the script is known to be correct.
    """
    task = executor.task
    categorical_slots = []
    for slot_index, slot in enumerate(script.slots):
        if not task.pattern.has_fields and task.pattern.literal_types[slot.value_index] == "number":
            if _may_be_coincidental(script, slot, task.pattern.segments):
                categorical_slots.append(CategoricalSlot(slot, MIN_DISTINCT_NUMBERS))
            continue
        if script.reads_table or not isinstance(script.values[slot.value_index], str):
            continue
        if task.literals[slot.literal_index].type == "date":
            continue
        if categorical_slot := await _probe_string_slot(script, slot_index, rows, executor):
            categorical_slots.append(categorical_slot)
    return categorical_slots


async def _probe_string_slot(
    script: StoredScript, slot_index: int, rows: Sequence[Values], executor: Executor
) -> CategoricalSlot | None:
    """Return the slot as categorical if all non-keyword strings give the same result, else None."""
    program = script.programs[0]
    keywords = tuple(
        CategoricalSlot.normalize_value(constant)
        for constant in collect_constants(parse(program))
        if isinstance(constant, str) and constant.strip()
    )
    categorical_slot = CategoricalSlot(script.slots[slot_index], MIN_DISTINCT_STRINGS, keywords)
    for row in script.select_slot_values(rows[:MAX_PROBED_CASES]):
        stages = build_text_probes(row[slot_index][:MAX_PROBE_TEXT_LENGTH], collect_strings(row))
        cases = [
            [*row[:slot_index], text, *row[slot_index + 1 :]]
            for stage in stages
            for text in stage
            if text and not categorical_slot.find_keywords(text)
        ]
        results = await executor.probe_variables(program, script.variables, cases) or []
        outcomes = [
            result.error_type if isinstance(result, CaseError) else result for result in results
        ]
        if any(are_different(outcome, outcomes[0]) for outcome in outcomes):
            return None
    return categorical_slot


def _may_be_coincidental(script: StoredScript, slot: Slot, segments: Sequence[str]) -> bool:
    """Return whether `slot` may be a script constant that equals a question number by chance.

    An example is `legs_per_dog=4` for "Mia is 4 and has 6 dogs": no word of the slot's name is near
    the 4. `segments` are those of the question's pattern.
    """
    before = segments[slot.value_index]
    after = segments[slot.value_index + 1]
    if before.endswith(tuple("$€£¥₹")) or after.startswith("%"):
        return False
    normalized_name = re.sub(r"_(in|of|each)_", "_per_", slot.name.lower())
    is_rate = "_per_" in normalized_name
    subject_stems = _extract_stems(normalized_name.partition("_per_")[0])
    context_words = [
        *_WORD.findall(before)[-CONTEXT_WORD_COUNT:],
        *_WORD.findall(after)[:CONTEXT_WORD_COUNT],
    ]
    if subject_stems & _extract_stems(" ".join(context_words)):
        return False
    if _LABEL_PREFIX.search(before) and _LABEL_SUFFIX.match(after):
        return True
    function = collect_functions(parse(script.programs[0]).body).get(ENTRY_FUNCTION)
    parameters = bind_arguments(function, None) if function else {}
    is_local_variable = bool(parameters) and not any(map(slot.name.startswith, parameters))
    return is_rate or is_local_variable or bool(subject_stems & _extract_stems(" ".join(segments)))


def _extract_stems(text: str) -> set[str]:
    """Return the first four letters of each word in `text`, except short words and stop words."""
    words = (word.removesuffix("s") for word in _WORD.findall(text.lower()))
    return {word[:4] for word in words if len(word) >= MIN_KEYWORD_LENGTH} - _STOP_STEMS
