"""Run a batch end to end: stream the input rows, and emit their answers in the same order."""

import os
import shutil
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, TypedDict

from titan_solver._support.loop import iter_results_in_order, run_sync
from titan_solver.batch.answers import AnswerBuffer, build_new_columns
from titan_solver.batch.blocks import Answer, AnswerBlock, BlockSolver
from titan_solver.batch.cluster import open_cluster
from titan_solver.batch.journal import open_memory_journal, write_journal
from titan_solver.batch.plan import Plan, Step
from titan_solver.batch.questions import UserExample
from titan_solver.batch.runner import Progress, Runner
from titan_solver.engine.answer_types import instantiate_answer
from titan_solver.engine.engine import Engine
from titan_solver.errors import UsageError
from titan_solver.events import Event
from titan_solver.result import Result, Usage
from titan_solver.settings import DEFAULT_CONCURRENCY, FileOptions, check_run_limits
from titan_solver.values.types import resolve_answer_type
from titan_solver.writers.output import ColumnAppender, check_output_path

PREFETCH_BLOCK_COUNT = 3


class BatchOptions(TypedDict, total=False):
    """The keyword arguments of `solve_many` and `solve_file`. See docs/batches.md."""

    question: str | Sequence[str] | None
    name: str | Sequence[str] | None
    column: str | None
    type: Any
    examples: Sequence[UserExample]
    limit: int | None
    concurrency: int
    max_cost: float | None
    cluster: str | None
    on_progress: Callable[[Progress], None]


@dataclass(frozen=True)
class Summary:
    """The totals of a batch. `usage` covers this call only, and `usage.seconds` is wall time.

    `reused`, `unsure` and `failed` count answers; each row has one answer for each question.
    `evidence` lists what was excluded or assumed.
    """

    rows: int
    reused: int
    unsure: int
    failed: int
    usage: Usage
    evidence: list[str] = field(default_factory=list)


class Batch:
    """One batch. The constructor validates the entire input, before any model call.

    `file_options` overrides the engine's file options.
    """

    def __init__(
        self,
        engine: Engine,
        source: Any,
        options: BatchOptions,
        file_options: FileOptions | None = None,
    ) -> None:
        _check_options(options, engine)
        self._start_time = time.perf_counter()
        self._engine = engine
        self._options = options
        self._file_options = engine.settings.file_options if file_options is None else file_options
        if not _is_path(source):  # With in-memory data, the caller expects a result for every row.
            self._file_options = {**self._file_options, "keep_totals": True}
        self._answer_type = resolve_answer_type(options.get("type"))
        self._plan = Plan.create(
            source,
            self._file_options,
            questions=_to_sequence(options.get("question")),
            names=_to_sequence(options.get("name")),
            question_column=options.get("column"),
            answer_type=self._answer_type,
            examples=options.get("examples", ()),
        )
        limit = options.get("limit")
        self._table = self._plan.table.limit_rows(limit) if limit else self._plan.table
        self.evidence = self._plan.evidence
        self._counts: Counter[str] = Counter()
        self._emit_notes(self.evidence)

    def collect_results(self) -> list[Result[Any]]:
        """Answer every row, and return the results in row order."""
        steps = self._plan.steps
        if len(steps) > 1:
            raise UsageError(
                f"`question` has {len(steps)} questions, but solve_many returns one result per row",
                hint="use solve_file",
                parameter="question",
            )
        with (
            self._open_runner(journal_directory=None) as runner,
            closing(self._iter_answer_blocks(runner, steps[0], previous_buffers=[])) as blocks,
        ):
            results = [
                answer if isinstance(answer, Result) else answer.to_result()
                for _, answers in blocks
                for answer in answers
            ]
        results = [instantiate_answer(result, self._answer_type) for result in results]
        if not self.evidence:
            return results
        return [replace(result, evidence=[*self.evidence, *result.evidence]) for result in results]

    def write_output(self, output_path: Path) -> Summary:
        """Answer every row, and write the input with the new columns to `output_path`."""
        plan = self._plan
        with_details = output_path.suffix.lower() == ".jsonl"
        appender = ColumnAppender(
            output_path,
            self._table,
            decimal_mark=self._file_options.get("decimal_mark"),
            is_truncated=self._table is not plan.table,
        )
        appender.check_columns([name for step in plan.steps for name in step.column_names])
        journal_directory = output_path.with_name(f".{output_path.name}.titan")
        journal_directory.mkdir(mode=0o700, exist_ok=True)  # Private: it contains cell values.
        with self._open_runner(journal_directory) as runner, ExitStack() as files:
            initial_usage = runner.total_usage
            buffers: list[AnswerBuffer] = []
            for step in plan.steps:
                buffer = AnswerBuffer(
                    step.column_names,
                    is_named=step.is_named,
                    name_allocator=plan.name_allocator,
                    file=files.enter_context(tempfile.TemporaryFile(dir=journal_directory)),
                    detail_evidence=self.evidence if with_details else None,
                )
                with closing(self._iter_answer_blocks(runner, step, buffers)) as blocks:
                    for row_numbers, answers in blocks:
                        buffer.add_block(row_numbers, answers)
                buffers.append(buffer)
            new_columns = build_new_columns(buffers, with_details)
            warnings = appender.write_columns(new_columns, journal_directory)
        self._emit_notes(warnings)
        if not runner.had_outage:  # After an outage, a rerun needs the journal to skip other rows.
            shutil.rmtree(journal_directory, ignore_errors=True)
        elapsed_seconds = time.perf_counter() - self._start_time
        return Summary(
            rows=self._table.row_count,
            reused=self._counts["reused"],
            unsure=self._counts["unsure"],
            failed=self._counts["failed"],
            usage=replace(runner.total_usage - initial_usage, seconds=elapsed_seconds),
            evidence=[*self.evidence, *warnings],
        )

    def _emit_notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            self._engine.settings.on_event(Event("note", note))

    @contextmanager
    def _open_runner(self, journal_directory: Path | None) -> Iterator[Runner]:
        """Yield a runner with its journal in `journal_directory`, or in memory if that is None."""
        options = self._options
        journal_context = (
            write_journal(journal_directory) if journal_directory else open_memory_journal()
        )
        with (
            journal_context as journal,
            open_cluster(options.get("cluster"), self._engine.settings) as cluster,
        ):
            concurrency = options.get("concurrency", DEFAULT_CONCURRENCY)
            yield Runner(journal, concurrency, options.get("max_cost"), cluster)

    def _iter_answer_blocks(
        self, runner: Runner, step: Step, previous_buffers: Sequence[AnswerBuffer]
    ) -> Generator[tuple[Sequence[int], list[Answer]]]:
        """Yield each block's row numbers and its answers to the question of `step`."""
        model_name = run_sync(self._engine.get_model_name(is_model_required=False))
        on_progress = self._options.get("on_progress")
        done_count = self._counts["answers"]
        total_count = self._table.row_count * len(self._plan.steps)

        def report_progress(increment: int = 1) -> None:
            nonlocal done_count
            done_count += increment
            if on_progress:
                progress = Progress(
                    model_name, done_count, total_count, calls=None, spent=runner.total_usage
                )
                on_progress(progress)

        report_progress(0)
        solver = BlockSolver(self._engine, runner, report_progress)
        pending_row_numbers: deque[Sequence[int]] = deque()

        def start_blocks() -> Iterator[Coroutine[Any, Any, AnswerBlock]]:
            row_offset = 0
            for block_index, table_block in enumerate(self._table.iter_blocks()):
                previous_answers: dict[str, Sequence[Any]] = {}
                for buffer in previous_buffers:
                    previous_answers |= buffer.get_block_columns(block_index)
                pending_row_numbers.append(table_block.row_numbers)
                groups, errors = step.questions.group_rows(table_block, previous_answers)
                yield solver.start_block(row_offset, len(table_block), groups, errors)
                row_offset += len(table_block)

        with closing(iter_results_in_order(start_blocks(), PREFETCH_BLOCK_COUNT)) as blocks:
            for block in blocks:
                answers = run_sync(solver.finish_block(block))
                self._counts.update(map(attrgetter("status"), answers))
                self._counts["answers"] += len(answers)
                self._counts["reused"] += sum(map(attrgetter("reused"), answers))
                report_progress(self._counts["answers"] - done_count)
                yield pending_row_numbers.popleft(), answers


def write_batch(engine: Engine, source: Any, output_path: Path, options: BatchOptions) -> Summary:
    """Run a batch on `source` and write `output_path`, which is validated before any reading."""
    check_output_path(output_path, Path(source).expanduser() if _is_path(source) else None)
    return Batch(engine, source, options).write_output(output_path)


def _check_options(options: BatchOptions, engine: Engine) -> None:
    if unknown_names := options.keys() - BatchOptions.__optional_keys__:
        name = min(unknown_names)
        raise UsageError(
            f"`{name}` is not an option of a batch", hint="see docs/batches.md", parameter=name
        )
    concurrency = options.get("concurrency", DEFAULT_CONCURRENCY)
    check_run_limits(options.get("limit"), concurrency, options.get("max_cost"), engine.settings)
    if not options.get("examples"):
        return
    if not engine.method.cross_checks:
        raise UsageError(
            f"Examples require the method `auto`, not `{engine.method.name}`",
            hint="remove the examples or --method",
            parameter="examples",
            client_hint="remove `examples`",
        )
    if engine.settings.locked:
        raise UsageError(
            "Examples test new scripts, which a locked solver does not write",
            hint="put them in the recipe's CASES instead",
            parameter="examples",
        )


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _to_sequence(value: str | Sequence[str] | None) -> Sequence[str]:
    if isinstance(value, str):
        return [value]
    return value or []
