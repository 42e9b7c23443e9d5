"""Two short questions to the model that no rule can answer.

They are whether it changed a string of the question on purpose, and whether a number that it
assumed is a constant.
"""

import asyncio
import re
from dataclasses import replace

from titan_solver._support.jsonio import dumps
from titan_solver.errors import NoAnswerError
from titan_solver.execution.executor import Executor
from titan_solver.methods.drafts import CallBudget, Draft
from titan_solver.methods.inquiry import Inquiry, try_method
from titan_solver.result import Attempt
from titan_solver.validation.copies import NearCopy, find_near_copies, restore_original_inputs
from titan_solver.values.compare import is_same_value

_MAX_PROMPT_VALUE_LENGTH = 2000
_MAX_EVIDENCE_VALUE_LENGTH = 200
_UNQUALIFIED_YES = re.compile(
    r"(?is)\W*(?:(?:choice|answer)\W+)?yes\b(?!.*\b(but|however|except|though)\b)"
)


async def confirm_constants(descriptions: str, inquiry: Inquiry, budget: CallBudget) -> bool:
    """Return whether the model says that the numbers in `descriptions` are all constants."""
    if not budget.try_spend():
        return False
    question = inquiry.question if inquiry.task.data else inquiry.format_question()
    prompt = inquiry.render_template("fact", question=question, values=descriptions)
    try:
        return bool(_UNQUALIFIED_YES.match(await inquiry.ask("facts", prompt, "verdict")))
    except NoAnswerError:
        return False


class CopyResolver:
    """Decides whether a script's inexact copy of a question literal is a slip or a cleanup."""

    def __init__(self, inquiry: Inquiry, budget: CallBudget) -> None:
        self._inquiry = inquiry
        self._budget = budget
        self._task = inquiry.task
        self._answers: dict[str, asyncio.Future[bool | None]] = {}

    async def resolve(self, attempt: Attempt) -> tuple[Attempt, Executor]:
        """Return the attempt to check, and an executor whose task has the literals that it uses."""
        executor = self._inquiry.executor
        copies = find_near_copies(attempt, self._task)
        if not copies:
            return attempt, executor
        restored = restore_original_inputs(attempt, copies, self._task)
        restored = await self._inquiry.run_attempt(restored)
        if attempt.fault or (not restored.fault and is_same_value(attempt.value, restored.value)):
            return restored, executor
        key = repr([(copy.value, copy.literal_index) for copy in copies])
        if key not in self._answers:
            self._answers[key] = asyncio.ensure_future(self._ask_if_intended(copies, attempt))
        is_intended = await self._answers[key]
        if is_intended is None:  # The rule `input.miscopied` will report it.
            return attempt, executor
        if not is_intended:
            return restored, executor
        overrides = tuple((copy.literal_index, copy.value) for copy in copies)
        task = replace(self._task, literal_overrides=overrides, earlier_cases=())
        evidence = [
            f"The model reads {original} as {copy}."
            for original, copy in self._format_pairs(copies, _MAX_EVIDENCE_VALUE_LENGTH)
        ]
        return replace(attempt, evidence=evidence), replace(executor, task=task)

    async def _ask_if_intended(self, copies: list[NearCopy], attempt: Attempt) -> bool | None:
        """Return whether the model keeps `copies` when it sees both, or None if that is unclear."""
        if not self._budget.try_spend():
            return None
        lines = [
            f"The question has {original}\nThe script has {copy}"
            for original, copy in self._format_pairs(copies, _MAX_PROMPT_VALUE_LENGTH)
        ]
        fields = {"script": attempt.script or "", "copies": "\n".join(lines)}
        draft = Draft("copy", phase="copy", fields=fields)
        inputs = list((await try_method(draft.generate_attempt, self._inquiry)).inputs.values())
        if all(copy.value in inputs for copy in copies):
            return True
        if all(self._task.literals[copy.literal_index].value in inputs for copy in copies):
            return False
        return None

    def _format_pairs(self, copies: list[NearCopy], max_length: int) -> list[tuple[str, str]]:
        return [
            (
                dumps(self._task.literals[copy.literal_index].value)[:max_length],
                dumps(copy.value)[:max_length],
            )
            for copy in copies
        ]
