"""Let a follow-up that corrects an answer change how its question is answered from then on."""

from dataclasses import replace
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver._support.jsonio import to_plain_text
from titan_solver.methods.drafts import CORRECTION_STEP
from titan_solver.question.analysis import analyze_question
from titan_solver.question.decisions import Decision
from titan_solver.question.task import Task
from titan_solver.result import Result
from titan_solver.reuse.lookup import CacheHit, CacheLookup
from titan_solver.validation.decisions import compute_table_scope
lazy from titan_solver.execution.table_usage import analyze_table_usage

_MAX_CORRECTION_LENGTH = 500


def compute_question_scope(task: Task) -> str:
    """Identify the pattern of a question on tables, together with those tables."""
    assert task.data
    table_scopes = [compute_table_scope(task.data, name) for name in sorted(task.data)]
    return compute_digest([table_scopes, *task.pattern.normalize()])


def is_correction(task: Task, result: Result[Any]) -> bool:
    is_marked = any(step.lower().strip(".") == CORRECTION_STEP for step in result.steps)
    return is_marked or analyze_question(task.last_turn).rejects_previous_answer


def apply_corrections(task: Task, decisions: list[Decision]) -> Task:
    """Return `task` with the user's corrections before its question, which changes its pattern."""
    if not decisions:
        return task
    replies = "".join(f"{decision.correction}\n" for decision in decisions)
    prefix = (
        f"The user has corrected an earlier answer to this question:\n{replies}\nThe question: "
    )
    return replace(
        task, question=prefix + task.question, last_turn_start=len(prefix) + task.last_turn_start
    )


async def retire_corrected_script(
    lookup: CacheLookup, original_task: Task, follow_up: Task, result: Result[Any]
) -> None:
    """Delete the script that answers `lookup`, which `follow_up` corrects.

    On tables, also store the correction for `original_task`. That is skipped if the new script
    drops a filter of the old one, since the user then wanted another question answered.
    """
    await lookup.run()
    hit = lookup.results[0]
    if not isinstance(hit, CacheHit):
        return
    script = hit.source.script
    lookup.store.delete_scripts(script.id)
    if not original_task.data:
        return
    usage = await analyze_table_usage(script.bind_programs(hit.values)[0], lookup.executor)
    new_code = f"{result.script} {result.query}".lower()
    for comparison in usage.comparisons:
        text = to_plain_text(comparison.literal).lower().removesuffix(".0")
        if text in original_task.last_turn.lower() and text not in new_code:
            return
    correction = follow_up.last_turn[:_MAX_CORRECTION_LENGTH]
    decision = Decision(
        scope=compute_question_scope(original_task),
        key=correction,
        description=f'For "{original_task.last_turn:.200}": {correction}',
        correction=correction,
    )
    lookup.store.add_decisions([decision])
