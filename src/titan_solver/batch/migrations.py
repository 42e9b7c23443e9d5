"""Read the finished rows of a batch that was interrupted with a format 1 journal.

Format 1 row keys include a digest of all prompts in directory order, so they cannot be recomputed.
A reply's key also includes a digest of its request alone, which can be recomputed.
"""

from string import Template
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver.batch.journal import Journal
from titan_solver.batch.replies import compute_request_key
from titan_solver.engine.engine import Engine
from titan_solver.methods.inquiry import append_hints
from titan_solver.protocol import Request
from titan_solver.question.task import Task

_FORMAT_1_DRAFT_PROMPT = (
    "Question: $question\n\nWrite a Python function `solution` that computes and returns the "
    "answer. Its parameters are the question's inputs, with the question's values, copied exactly, "
    "as defaults. It must be right for any other values too, so work nothing out in your head. Go "
    "forward from the inputs, with a short comment for each step. Reply with one code block."
)


class Format1Index:
    """Indexes the format 1 entries of a journal. `replies` maps request keys to replies.

    The replies suffice to resume a method whose prompts are unchanged. The prompts of `auto` have
    changed, so its results are indexed by the key of the first request that it used to send.
    """

    def __init__(self, journal: Journal) -> None:
        self.replies: dict[str, Any] = {}
        self._result_keys: dict[str, str] = {}
        if journal.get("facts", "model"):  # An evaluation's journal, whose keys are unchanged.
            return
        result_keys_by_digest = {
            compute_digest(key): key for key, _ in journal.iter_items("results", format_version=1)
        }
        for key, reply in journal.iter_items("replies", format_version=1):
            row_digest, request_key = key.split()
            self.replies[request_key] = reply
            if row_digest in result_keys_by_digest:
                self._result_keys[request_key] = result_keys_by_digest[row_digest]

    def find_result_key(self, task: Task, engine: Engine, model_name: str) -> str | None:
        """Return the journal key of the format 1 result for `task`, or None if there is none."""
        if not self._result_keys or not engine.method.cross_checks or task.examples:
            return None
        template = Template(engine.prompts.overrides.get("draft", _FORMAT_1_DRAFT_PROMPT))
        prompt = template.safe_substitute(question=append_hints(task))
        request = Request(prompt, opening="```python\ndef solution", closings=("```",))
        return self._result_keys.get(compute_request_key(model_name, request))
