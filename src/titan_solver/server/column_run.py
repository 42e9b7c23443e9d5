"""Answer one question template for each row of an upload.

`Batch` reads and writes files on its own thread. A `ColumnRun` can instead be cancelled at any
time, and passes its answers to the caller, which can add more columns or write any format.
"""

import asyncio
import re
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.batch import blocks
from titan_solver.batch.batch import PREFETCH_BLOCK_COUNT
from titan_solver.batch.blocks import Answer, BlockSolver
from titan_solver.batch.disagreements import Disagreement
from titan_solver.batch.journal import open_memory_journal
from titan_solver.batch.questions import RowGroup
from titan_solver.batch.runner import Runner
from titan_solver.engine.engine import Engine
from titan_solver.result import Result, Usage
from titan_solver.server.client_messages import to_client_message
from titan_solver.server.responses import stringify_large_integers
from titan_solver.settings import DEFAULT_CONCURRENCY

# A block's row numbers, its question groups, and an error for each row that yields no question
QuestionBlock = tuple[Sequence[int], list[RowGroup], dict[int, str]]
_PendingBlocks = deque[tuple[Sequence[int], asyncio.Future[blocks.AnswerBlock]]]
_BLAMES_THE_QUESTION = re.compile(r";[^;]*(reword|check) the question[^;]*\.$")


@dataclass
class ColumnRun:
    """The computation of one column.

    `on_progress` receives the numbers of completed and total rows. `sample_result` is the result
    of the first row that has an answer. `choice` holds both candidates of the first row on which
    the scripts disagree.
    """

    engine: Engine
    on_progress: Callable[[int, int], None]
    counts: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    sample_result: Result[Any] | None = None
    choice: dict[str, Any] | None = None
    _block_progress: int = 0  # Rows of the current block that have been solved individually
    _total_row_count: int = 0

    async def answer_rows(
        self,
        question_blocks: Iterator[QuestionBlock],
        total_row_count: int,
        on_answers: Callable[[Sequence[int], list[Answer]], None],
    ) -> None:
        """Solve `question_blocks`, and call `on_answers` for each, in order, in a worker thread."""
        start_time = time.perf_counter()
        self._total_row_count = total_row_count
        self.on_progress(0, total_row_count)
        with open_memory_journal() as journal:
            runner = Runner(journal, DEFAULT_CONCURRENCY, None, None)
            solver = BlockSolver(self.engine, runner, self._advance_progress)
            pending: _PendingBlocks = deque()
            try:
                async for row_numbers, block in _prefetch_blocks(solver, question_blocks, pending):
                    answers = await solver.finish_block(block)
                    self._record_block(block, answers)
                    answers = [
                        self._convert_error(answer) if answer.error else answer
                        for answer in answers
                    ]
                    await asyncio.to_thread(on_answers, row_numbers, answers)
                    self.on_progress(self.counts["rows"], total_row_count)
            finally:
                for _, future in pending:
                    future.cancel()
                self.usage = replace(runner.total_usage, seconds=time.perf_counter() - start_time)

    def _advance_progress(self) -> None:
        self._block_progress += 1
        self.on_progress(self.counts["rows"] + self._block_progress, self._total_row_count)

    def _record_block(self, block: blocks.AnswerBlock, answers: list[Answer]) -> None:
        """Update `counts`, `sample_result` and `choice` from a finished block."""
        self._block_progress = 0
        self.counts.update(map(attrgetter("status"), answers))
        self.counts.update(rows=len(answers), reused=sum(map(attrgetter("reused"), answers)))
        if not self.sample_result:
            sample = next((answer for answer in answers if not answer.error), None)
            if sample:
                self.sample_result = sample if isinstance(sample, Result) else sample.to_result()
        if self.counts["unsure"] and not self.choice:
            self.choice = next(_iter_choices(block), None)

    def _convert_error(self, result: Result[Any]) -> Result[Any]:
        """Return `result` with its error message converted for a client.

        If another row has an answer, the question is valid, so the hint refers to the row's values.
        """
        error = to_client_message(result.error or "")
        if self.sample_result and result.status == "failed":
            error = _BLAMES_THE_QUESTION.sub("; check this row's values.", error)
        return result if error == result.error else replace(result, error=error)


async def _prefetch_blocks(
    solver: BlockSolver, question_blocks: Iterator[QuestionBlock], pending: _PendingBlocks
) -> AsyncIterator[tuple[Sequence[int], blocks.AnswerBlock]]:
    """Yield each block's row numbers, and the block with the answers from stored scripts.

    Up to `PREFETCH_BLOCK_COUNT` later blocks run in `pending`, which the caller must cancel.
    """
    start_index = 0
    while True:
        question_block = await asyncio.to_thread(next, question_blocks, None)
        if question_block:
            row_numbers, groups, errors = question_block
            coroutine = solver.start_block(start_index, len(row_numbers), groups, errors)
            pending.append((row_numbers, asyncio.ensure_future(coroutine)))
            start_index += len(row_numbers)
        if not pending:
            return
        if not question_block or len(pending) > PREFETCH_BLOCK_COUNT:
            row_numbers, future = pending.popleft()
            yield row_numbers, await future


def _iter_choices(block: blocks.AnswerBlock) -> Iterator[dict[str, Any]]:
    """Yield a choice for each row of `block` on which two scripts disagree.

    A choice has both scripts, each with the example that a client sends to select it.
    """
    for group in block.groups:
        for index_in_group, row_index in enumerate(group.row_indexes):
            result = block.answers[row_index]
            if result.status != "unsure" or not result.usage.calls:
                continue
            task = group.build_task(index_in_group)
            disagreement = Disagreement.from_result(task, replace(result, needs=[]))
            if not disagreement or result.needs not in ([], [disagreement.clarification_request]):
                continue
            values = stringify_large_integers(list(group.values[index_in_group]))
            options = [
                {
                    "example": {"values": values, "answer": to_plain_text(candidate.value)},
                    "script": candidate.script,
                }
                for candidate in disagreement.candidates
            ]
            yield {"question": disagreement.task.question, "options": options}
