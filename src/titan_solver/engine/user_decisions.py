"""Store the choices of an `unsure` result and the user's decisions, and apply them to tasks."""

import asyncio
from dataclasses import dataclass
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver._support.jsonio import dumps
from titan_solver.engine.corrections import apply_corrections, compute_question_scope
from titan_solver.errors import UsageError
from titan_solver.execution.executor import Executor
from titan_solver.methods.voting import Choice
from titan_solver.question.decisions import Decision
from titan_solver.question.task import Task
from titan_solver.result import Attempt, Result
from titan_solver.reuse.store import Store
from titan_solver.validation.decisions import (
    apply_decisions,
    compute_table_scope,
    list_relevant_decisions,
)
lazy from titan_solver.execution.table_usage import analyze_table_usage


@dataclass(frozen=True)
class PendingQuestion:
    """A question with an `unsure` result. `choices` are in the order of its candidates."""

    task: Task
    choices: list[Choice]


def get_pending_question(result: Result[Any], index: int) -> PendingQuestion:
    """Raise `UsageError` unless `result` has a candidate at `index` that can be accepted."""
    if not isinstance(result.pending, PendingQuestion):
        raise UsageError(
            f"The result is {result.status}, and has no candidates to accept",
            hint="pass an `unsure` result that `solve` returned with the method `auto`",
            parameter="result",
        )
    choice_count = len(result.pending.choices)
    if type(index) is not int or not 0 <= index < choice_count:
        raise UsageError(
            f"`index` is {index!r}", hint=f"give 0 to {choice_count - 1}", parameter="index"
        )
    return result.pending


async def list_edit_ids(attempt: Attempt, executor: Executor) -> list[str]:
    """Return the ids of the decisions that change the data that `attempt` reads."""
    if not any(decision.edit for decision in executor.task.decisions):
        return []
    usage = await analyze_table_usage(attempt.program or "", executor)
    return [item.id for item in list_relevant_decisions(executor.task, usage) if item.edit]


class UserDecisions:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def apply_to_tables(self, task: Task, skipped_ids: frozenset[str] = frozenset()) -> Task:
        """Return `task` with the stored decisions on its tables, except `skipped_ids`, applied."""
        if not task.data:
            return task
        scopes = [compute_table_scope(task.data, name) for name in task.data]
        decisions = [
            item for item in self._store.list_decisions(scopes) if item.id not in skipped_ids
        ]
        return await asyncio.to_thread(apply_decisions, task, decisions) if decisions else task

    def apply_to_question(self, task: Task) -> Task:
        """Return `task` with the corrections that earlier follow-ups made to its question."""
        if not task.data or task.field_literals:
            return task
        return apply_corrections(task, self._store.list_decisions([compute_question_scope(task)]))

    def save_pending(self, pending: PendingQuestion, model_identity: str) -> None:
        records = [choice.to_dict() for choice in pending.choices]
        self._store.set_pending_choices(
            _compute_question_key(pending.task, model_identity), records
        )

    async def load_pending(self, task: Task, model_identity: str) -> PendingQuestion | None:
        """Return the choices of the last `unsure` result for `task`, even if one was accepted."""
        task = self.apply_to_question(task)
        records = self._store.get_pending_choices(_compute_question_key(task, model_identity))
        if not records:
            return None
        choices = list(map(Choice.from_dict, records))
        own_ids = frozenset(decision.id for choice in choices for decision in choice.decisions)
        return PendingQuestion(await self.apply_to_tables(task, own_ids), choices)

    def delete_chosen_script(self, task: Task, model_identity: str) -> None:
        """Undo an earlier choice among the programs for `task`, which would outrank a new one."""
        for decision in self._store.list_decisions([_compute_question_key(task, model_identity)]):
            self._store.delete_decision(decision.id)

    def add_chosen_script(
        self, task: Task, model_identity: str, choice: Choice, result: Result[Any]
    ) -> None:
        reading = choice.description or dumps(result.answer)
        decision = Decision(
            scope=_compute_question_key(task, model_identity),
            key="answer",
            description=f'For "{task.last_turn:.200}": {reading:.200}',
            script_id=result.script_id or "",
        )
        self._store.add_decisions([decision])


def _compute_question_key(task: Task, model_identity: str) -> str:
    fingerprint = task.data.fingerprint if task.data else ""
    locations = [table.location for table in task.data.values()] if task.data else []
    return compute_digest([model_identity, task.question, task.type, fingerprint, locations])
