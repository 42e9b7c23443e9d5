"""Build a stored script and its cases from the attempts that confirmed an answer."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver.execution.executor import Executor
from titan_solver.question.task import Example, Task
from titan_solver.result import NEGLIGIBLE_VOTE_WEIGHT, Attempt
from titan_solver.reuse.categories import MIN_DISTINCT_STRINGS, CategoricalSlot
from titan_solver.reuse.keys import PatternKeys, compute_script_key
from titan_solver.reuse.records import (
    MIN_VOTES,
    Case,
    Slot,
    StoredScript,
    Values,
    compute_values_key,
    format_pattern,
)
from titan_solver.reuse.slots import find_slot_indexes, supports_longer_lists
from titan_solver.script.exact import restore_long_decimals
from titan_solver.sql.program import is_query
from titan_solver.validation.binding import Binding, bind_literals
from titan_solver.validation.examples import find_failing_example
lazy from titan_solver.reuse.table_validation import collect_similar_cells

MAX_COMPARED_ATTEMPTS = 6


async def generalize_attempts(
    agreeing_attempts: Sequence[Attempt],
    executor: Executor,
    model: str,
    keys: PatternKeys,
    cases: Sequence[Case] = (),
) -> StoredScript:
    """Return the script to store for the answer that `agreeing_attempts` confirmed.

    `cases` are the pattern's existing cases. A script without slots still answers the identical
    question.
    """
    task = executor.task
    candidates = _select_reliable_attempts(agreeing_attempts)
    bindings_by_program = {
        attempt.program: bind_literals(attempt.program, task.literals)
        for attempt in candidates
        if attempt.program
    }
    slot_indexes_by_program = {
        program: await find_slot_indexes(binding, executor)
        for program, binding in bindings_by_program.items()
    }
    attempts = _select_general_attempts(candidates, slot_indexes_by_program, task)
    programs = list(dict.fromkeys(attempt.program or "" for attempt in attempts))
    bindings = [bindings_by_program[program] for program in programs]
    slot_indexes = set.intersection(*(slot_indexes_by_program[program] for program in programs))
    slot_indexes |= await _find_irrelevant_fields(programs, bindings, slot_indexes, cases, executor)

    slots = [await _build_slot(index, bindings, executor) for index in sorted(slot_indexes)]
    parameterized_programs = [
        restore_long_decimals(
            bind_literals(program, task.literals, slot_indexes).program,
            task.question_values.long_digits,
        )
        for program in programs
    ]
    uses_question_text = any(_uses_question_text(binding, task) for binding in bindings)
    pattern_key = keys.verbatim if uses_question_text else keys.normalized
    key = compute_script_key(pattern_key, [slot.value_index for slot in slots], task.values)
    similar_cells = await collect_similar_cells(programs, executor) if task.data else []
    primary_attempt = attempts[0]
    return StoredScript(
        id=compute_digest([key, parameterized_programs, [slot.to_dict() for slot in slots]])[:12],
        key=key,
        pattern_key=pattern_key,
        model=model,
        pattern=format_pattern(task.pattern, task.values, slots),
        values=list(task.values),
        slots=slots,
        programs=parameterized_programs,
        script=primary_attempt.script or "",
        steps=primary_attempt.steps,
        inputs=primary_attempt.inputs,
        type=task.type,
        reads_table=task.data is not None,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        votes=len(attempts),
        doubts=primary_attempt.doubts,
        rule_ids=primary_attempt.rule_ids,
        similar_cells=similar_cells,
    )


def build_case(script: StoredScript, values: Values, answer: Any, executor: Executor) -> Case:
    """Return a case for `script`, with the clock and tables of `executor`."""
    tables = executor.task.data
    return Case(
        pattern_key=script.pattern_key,
        script_id=script.id,
        values=list(values),
        answer=answer,
        reference_time=executor.now,
        table_identity=executor.task.data_identity,
        sources=list(tables.sources) if tables else [],
    )


def _select_reliable_attempts(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Return the voting `attempts`: only those that pass the earlier cases, if `MIN_VOTES` do."""
    voting = [attempt for attempt in attempts if attempt.weight > NEGLIGIBLE_VOTE_WEIGHT]
    passing = [
        attempt for attempt in voting if "program.fails-earlier-case" not in attempt.rule_ids
    ]
    return (passing if len(passing) >= MIN_VOTES else voting)[:MAX_COMPARED_ATTEMPTS]


def _select_general_attempts(
    attempts: list[Attempt], slot_indexes_by_program: dict[str, set[int]], task: Task
) -> list[Attempt]:
    """Return the attempt with the most slots, followed by the attempts that cross-check it."""

    def get_slot_indexes(attempt: Attempt) -> set[int]:
        return slot_indexes_by_program[attempt.program or ""]

    primary, *others = sorted(attempts, key=lambda attempt: -len(get_slot_indexes(attempt)))
    # Every equally general script is stored, since one may handle a case that the others miss.
    equally_general = [
        attempt for attempt in others if get_slot_indexes(attempt) >= get_slot_indexes(primary)
    ]
    selected = [primary, *(equally_general or others[:1])]
    if task.data:
        # Store both a Python script and a SQL query if possible, so that they check each other.
        selected_languages = {is_query(attempt.program) for attempt in selected}
        for attempt in others:
            if is_query(attempt.program) not in selected_languages:
                selected.append(attempt)
                break
    return selected


async def _build_slot(literal_index: int, bindings: list[Binding], executor: Executor) -> Slot:
    """Return the slot for the literal at `literal_index`. The first binding provides its name."""
    task = executor.task
    literal = task.literals[literal_index]
    value_index = task.variable_indexes.index(literal_index)
    length = None
    if literal.type == "list":
        is_supported = [
            await supports_longer_lists(binding, literal_index, executor) for binding in bindings
        ]
        if not all(is_supported):
            length = len(literal.value)
    name = literal.name
    if not name:
        input_names = bindings[0].inputs
        name = input_names[literal_index]
        if list(input_names.values()).count(name) > 1:
            name += f"_{value_index + 1}"  # The slot is part of an input, such as a list item.
    return Slot(value_index=value_index, literal_index=literal_index, name=name, length=length)


async def _find_irrelevant_fields(
    programs: list[str],
    bindings: list[Binding],
    slot_indexes: set[int],
    cases: Sequence[Case],
    executor: Executor,
) -> set[int]:
    """Return the literal indexes of string fields that, according to `cases`, affect no answer.

    An example is a customer's name. `slot_indexes` are the literals that are already slots.
    """
    task = executor.task
    if not task.field_literals or task.data or any(binding.invented for binding in bindings):
        return set()
    candidates: dict[int, int] = {}  # Value index -> literal index
    fixed_value_indexes = []
    for value_index, literal_index in enumerate(task.variable_indexes):
        is_string = task.literals[literal_index].type == "text"
        is_slot = literal_index in slot_indexes
        if (
            is_string
            and not is_slot
            and all(_is_used_only_as_input(literal_index, binding) for binding in bindings)
            and _has_min_distinct_values(
                CategoricalSlot.normalize_value(case.values[value_index]) for case in cases
            )
        ):
            candidates[value_index] = literal_index
        elif is_string or not is_slot:
            fixed_value_indexes.append(value_index)
    if not candidates:
        return set()
    comparable_cases = [
        case
        for case in cases
        if all(case.values[index] == task.values[index] for index in fixed_value_indexes)
    ]
    if not _has_min_distinct_values(
        compute_values_key([case.values[index] for index in candidates])
        for case in comparable_cases
    ):
        return set()
    examples = [Example(tuple(case.values), case.answer) for case in comparable_cases]
    failures = [await find_failing_example(program, examples, executor) for program in programs]
    return set() if any(failures) else set(candidates.values())


def _is_used_only_as_input(literal_index: int, binding: Binding) -> bool:
    """Return whether the program uses the literal once as an input, or not at all."""
    max_uses = 1 if literal_index in binding.inputs else 0
    return binding.uses[literal_index] <= max_uses


def _has_min_distinct_values(case_values: Iterable[str]) -> bool:
    """Return whether `case_values`, plus one for the current question, reach the minimum."""
    return len(set(case_values)) + 1 >= MIN_DISTINCT_STRINGS


def _uses_question_text(binding: Binding, task: Task) -> bool:
    """Return whether the program uses unquoted question words as data ("Reverse this: red fox")."""
    question_text = re.sub(r"\W", "", "".join(task.pattern.segments).lower())
    strings = (
        re.sub(r"\W", "", constant.lower())
        for constant in binding.constants
        if isinstance(constant, str)
    )
    return any(len(string) > 1 and string in question_text for string in strings)
