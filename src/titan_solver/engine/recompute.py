"""Rerun a result's script on new inputs, without calling the model."""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from titan_solver._support.jsonio import dumps, to_plain_text
from titan_solver.engine.engine import Engine
from titan_solver.engine.input_parsing import format_input, parse_input
from titan_solver.errors import NoAnswerError, UsageError
from titan_solver.execution.executor import Executor
from titan_solver.methods.voting import decide_result
from titan_solver.question.task import Task
from titan_solver.result import Attempt, Result, Usage
from titan_solver.script import Script, read_script
from titan_solver.script.inputs import find_quoted_number_inputs, replace_inputs
from titan_solver.sql.program import is_query, is_sql, parse_query_program
from titan_solver.validation.rule import Severity
from titan_solver.validation.runner import RuleSelection, run_rules
lazy from titan_solver.execution.null_handling import retry_without_null_rows
lazy from titan_solver.sql.reply import read_query
lazy from titan_solver.sql.syntax import bind_parameters


async def recompute_result(
    engine: Engine, task: Task, code: str, inputs: Mapping[str, str]
) -> Result[Any]:
    """Run the script or query `code` for `task` with new `inputs`, given as user-typed strings.

    A single script is not a cross-check, so the status is at best `answered`. A script that
    validation rejects on its original inputs fails for all others too.
    """
    engine.check_unlocked()
    start_time = time.perf_counter()
    script = _parse_code(code, task)
    new_values = _parse_changed_inputs(script, inputs)
    # The rules for small models would report the value that the user has replaced as unused.
    selection = RuleSelection("large", engine.settings.disabled_rule_ids)
    executor = await engine.create_executor(await engine.decisions.apply_to_tables(task))
    attempt = _build_attempt(script, {})
    if engine.method.cross_checks:
        attempt = await _validate_original(attempt, executor, selection)
    if not attempt.fault or attempt.fault.error_type != "veto":
        executor = replace(executor, task=_restate_task(executor.task, script.inputs, new_values))
        attempt = await _run_attempt(_build_attempt(script, new_values), executor)
    if new_values and attempt.fault and attempt.fault.error_type in ("crash", "unfit value"):
        attempt = replace(attempt, fault=replace(attempt.fault, user_hint="check the inputs"))
    needs: list[str] = []
    if task.data and not attempt.fault:
        attempt, needs = await _validate_on_tables(attempt, executor, selection)
    usage = Usage(seconds=time.perf_counter() - start_time)
    model_name = await engine.get_model_name(is_model_required=False)
    return decide_result(
        [attempt], task.output_format, usage, model_name, engine.method.name, needs=needs
    )


def _parse_code(code: str, task: Task) -> Script:
    try:
        if task.data and is_sql(code):
            return read_query(code, task.data, [literal.value for literal in task.literals])
        return read_script(f"```python\n{code}\n```", task.question_values, task.data or ())
    except NoAnswerError as error:
        raise UsageError(str(error)) from None


def _parse_changed_inputs(script: Script, inputs: Mapping[str, str]) -> dict[str, Any]:
    """Parse the `inputs` that differ from the displayed values of `script`.

    Unchanged inputs keep their source, because 5/9 is more precise than its displayed decimal.
    """
    if unknown_names := inputs.keys() - script.inputs.keys():
        raise UsageError(
            f"The script has no input {min(unknown_names)}", hint="change the question instead"
        )
    quoted_number_names = find_quoted_number_inputs(script.program)
    new_values = {}
    for name, text in inputs.items():
        old_value = script.inputs[name]
        if text == format_input(old_value):
            continue
        if name in quoted_number_names:
            # The script has it as a string, as in Decimal("1.15"); 0.5 selects number parsing.
            old_value = parse_input(name, to_plain_text(old_value), 0.5)
        new_values[name] = parse_input(name, text, old_value)
    return new_values


def _restate_task(task: Task, old_values: dict[str, Any], new_values: dict[str, Any]) -> Task:
    """Return `task` with the replaced values removed from its question and `new_values` appended.

    Validation compares a script with its question, and a long decimal keeps all its digits only
    if the question contains it.
    """
    last_turn = task.last_turn
    for name in new_values:
        old_text = re.escape(to_plain_text(old_values[name]))
        last_turn = re.sub(rf"(?i)(?<![\w.]){old_text}(?!\w|\.\d)", "", last_turn)
    last_turn = " ".join([last_turn, *map(dumps, new_values.values())])
    return replace(task, question=task.question[: task.last_turn_start] + last_turn)


def _build_attempt(script: Script, new_values: dict[str, Any]) -> Attempt:
    """Return an attempt for `script` with `new_values` substituted, without running it."""
    inputs = script.inputs | new_values
    text = script.text
    if new_values and is_query(script.program):
        sql, constants = parse_query_program(script.program)
        text = bind_parameters(sql, constants | inputs, pretty=True)
    elif new_values:
        text = replace_inputs(text, new_values)
    program = replace_inputs(script.program, new_values)
    return Attempt(inputs=inputs, script=text, program=program, exact=True)


async def _run_attempt(attempt: Attempt, executor: Executor) -> Attempt:
    attempt, _ = await executor.run(attempt)
    if not (tables := executor.task.data):
        return attempt
    return await retry_without_null_rows(attempt, tables, executor) or attempt


async def _validate_original(
    attempt: Attempt, executor: Executor, selection: RuleSelection
) -> Attempt:
    """Run `attempt` on its original inputs, and reject it if its answer is hard-coded."""
    if tables := executor.task.data:
        executor = executor.with_tables(tables.test_run_sample)
    attempt = await _run_attempt(attempt, executor)
    selection = replace(selection, severities=[Severity.REJECT])
    return (await run_rules(attempt, executor, selection)).attempt


async def _validate_on_tables(
    attempt: Attempt, executor: Executor, selection: RuleSelection
) -> tuple[Attempt, list[str]]:
    """Return `attempt` with its evidence, and the first finding that the user must resolve."""
    selection = replace(selection, severities=[Severity.PROGRAM, Severity.DATA])
    checked = await run_rules(attempt, executor, selection, is_new=False)
    needs = [finding.user_message for finding in checked.findings]
    return replace(attempt, evidence=list(checked.evidence)), needs[:1]
