"""The public API: `Solver`, `Compiled`, `solve` and `asolve`."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict, TypeForm, Unpack, cast, overload

from titan_solver._support.jsonio import to_plain_text
from titan_solver._support.loop import run_on_background_loop, run_sync
from titan_solver.engine.answer_types import instantiate_answer
from titan_solver.engine.engine import CallOptions, Engine
from titan_solver.engine.user_decisions import get_pending_question
from titan_solver.errors import NoAnswerError, UsageError
from titan_solver.events import Listener
from titan_solver.question.decisions import Decision
from titan_solver.question.task import (
    History,
    OptionalTables,
    Task,
    find_previous_turn,
    prepend_history,
)
from titan_solver.question.template import QuestionTemplate, check_fields, to_field_value
from titan_solver.result import Result
from titan_solver.reuse.store import Store
from titan_solver.settings import FilePath, Options, Settings, check_question
from titan_solver.values.types import resolve_answer_type
lazy from titan_solver.batch.batch import Batch, BatchOptions, Summary, write_batch
lazy from titan_solver.datasources.loading import TableCache, load_tables
lazy from titan_solver.recipes.recipe import Recipe
lazy from titan_solver.recipes.repository import Recipes
lazy from titan_solver.recipes.saving import save_script_as_recipe
lazy from titan_solver.tables.table import Tables

TypeSpec = str | Mapping[str, Any] | None  # A type's name, or a JSON schema


class QuestionContext(TypedDict, total=False):
    """Per-question arguments: the tables, the conversation history and the trace path."""

    data: Any
    history: History
    trace: FilePath | None
    accept: int | None


class SolveOptions(QuestionContext, Options, total=False):
    """The keyword arguments of `solve`: the per-question ones and those of `Solver`."""


@dataclass(frozen=True)
class Compiled:
    """A question template, callable as a function of its fields.

    Pass the field values, and optionally `data=` for another table with the same columns. The model
    is called again only if the stored scripts disagree, fail or reach a new branch outcome.
    """

    _engine: Engine
    _template: QuestionTemplate
    _answer_type: str | None
    _data: OptionalTables

    def __call__(self, /, *args: Any, **values: Any) -> Any:
        """Return the answer, or raise `NoAnswerError` if there is none."""
        result = self.solve(*args, **values)
        if result.error:
            raise NoAnswerError(result.error)
        return result.answer

    def solve(self, /, *args: Any, **values: Any) -> Result[Any]:
        """Return the full result for the field values in `args` and `values`."""
        template = self._template
        fields = template.fields
        data = self._data
        if data and "data" in values and "data" not in fields:
            data = load_tables(values.pop("data"), self._engine.settings.file_options)
        if len(args) > len(fields):
            raise UsageError(
                f"The question has only the fields {', '.join(fields)}, but the call has "
                f"{len(args)} positional values; give one value for each field."
            )
        values.update(zip(fields, args, strict=False))
        check_fields(template, list(values))
        field_values = []
        for name in fields:
            value = to_field_value(values[name])
            if value is None:
                raise UsageError(f"The field {{{name}}} needs a value.")
            field_values.append(to_plain_text(value) if template.is_quoted(name) else value)
        task = template.build_task(field_values, self._answer_type, data=data)
        task = replace(task, is_compiled=True)
        check_question(task.question)
        return instantiate_answer(run_sync(self._engine.answer(task)), task.type)


class Solver:
    """Answers questions with one model and method. Threads and tasks may share an instance.

    A question that can't be answered returns a result with the reason in `error`. Invalid settings
    raise `UsageError`, and an unavailable model raises `ProviderError`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self.settings = Settings.resolve(options)
        self.engine = Engine(self.settings)
        self.recipes: Recipes | None = self.engine.recipes

    @overload
    def solve(
        self, question: str, *, type: TypeSpec = None, **context: Unpack[QuestionContext]
    ) -> Result[Any]: ...
    @overload
    def solve[T](
        self, question: str, *, type: TypeForm[T], **context: Unpack[QuestionContext]
    ) -> Result[T]: ...
    def solve(
        self, question: str, *, type: Any = None, **context: Unpack[QuestionContext]
    ) -> Result[Any]:
        """Answer `question` with a value of `type`."""
        task, call_options = self._prepare_task(question, type, context)
        return instantiate_answer(run_sync(self.engine.answer(task, call_options)), task.type)

    @overload
    async def asolve(
        self,
        question: str,
        *,
        type: TypeSpec = None,
        on_event: Listener | None = None,
        **context: Unpack[QuestionContext],
    ) -> Result[Any]: ...
    @overload
    async def asolve[T](
        self,
        question: str,
        *,
        type: TypeForm[T],
        on_event: Listener | None = None,
        **context: Unpack[QuestionContext],
    ) -> Result[T]: ...
    async def asolve(
        self,
        question: str,
        *,
        type: Any = None,
        on_event: Listener | None = None,
        **context: Unpack[QuestionContext],
    ) -> Result[Any]:
        """Async version of `solve`. `on_event` receives this question's phase and draft events."""
        if context.get("data") is None:
            task, call_options = self._prepare_task(question, type, context)
        else:
            task, call_options = await asyncio.to_thread(
                self._prepare_task, question, type, context
            )
        result = await run_on_background_loop(
            self.engine.answer(task, replace(call_options, listener=on_event))
        )
        return instantiate_answer(result, task.type)

    def solve_many(self, rows: Any, **options: Unpack[BatchOptions]) -> list[Result[Any]]:
        """Return one result per question or row, in order.

        `rows` is a list, a data frame or a file path.
        """
        return Batch(self.engine, rows, options).collect_results()

    async def asolve_many(self, rows: Any, **options: Unpack[BatchOptions]) -> list[Result[Any]]:
        """Async version of `solve_many`."""
        return await asyncio.to_thread(lambda: self.solve_many(rows, **options))

    def solve_file(self, rows: Any, out: FilePath, **options: Unpack[BatchOptions]) -> Summary:
        """Write `rows` with their answers to the file `out`, in constant memory.

        Repeating the call resumes an interrupted run.
        """
        return write_batch(self.engine, rows, Path(out).expanduser(), options)

    def compile(self, question: str, /, **example: Any) -> Compiled:
        """Return a function of the `{fields}` in `question`, generated for the `example` values.

        `type=` and `data=` have the same meaning as in `solve`, unless a field has that name.
        """
        if not self.engine.method.cross_checks:
            raise UsageError("Only the method `auto` confirms scripts; compile with it.")
        template = QuestionTemplate.parse(question)
        answer_type = None if "type" in template.fields else example.pop("type", None)
        data = None if "data" in template.fields else example.pop("data", None)
        engine = self.engine
        if not self.settings.reuse:
            engine = engine.with_settings(replace(self.settings, reuse=True), Store(":memory:"))
        compiled = Compiled(engine, template, resolve_answer_type(answer_type), self.load(data))
        compiled(**example)
        return compiled

    def accept(self, result: Result[Any], index: int) -> Result[Any]:
        """Take `result.candidates[index]` of an `unsure` result, and remember that choice.

        This calls no model. The same question is then answered from the store, and a decision on
        a column also holds for other questions about its table.
        """
        return run_sync(self.aaccept(result, index))

    async def aaccept(self, result: Result[Any], index: int) -> Result[Any]:
        """Like `accept`, for async callers."""
        pending = get_pending_question(result, index)
        accepted = await run_on_background_loop(self.engine.accept(pending, index))
        return instantiate_answer(accepted, pending.task.type)

    def list_decisions(self) -> list[Decision]:
        """Return the stored decisions, the oldest first."""
        return self.engine.store.list_decisions()

    def undo_decision(self, decision_id: str) -> Decision:
        """Delete the decision with `decision_id` and the script that it chose, and return it."""
        return self.engine.store.delete_decision(decision_id)

    def save_recipe(
        self, script_id: str | None, name: str, data: Any = None, overwrite: bool = False
    ) -> Recipe:
        """Save the stored script `script_id` as the recipe `name`, for review.

        Pass `data` if the script's tables are no longer in their original files. An existing recipe
        is replaced only if `overwrite` is true.
        """
        return run_sync(self.asave_recipe(script_id, name, data, overwrite))

    async def asave_recipe(
        self, script_id: str | None, name: str, data: Any = None, overwrite: bool = False
    ) -> Recipe:
        """Async version of `save_recipe`."""
        self.engine.check_unlocked()
        tables = await asyncio.to_thread(self.load, data)
        coroutine = save_script_as_recipe(
            self.engine.store, self.recipes, script_id, name, tables, overwrite
        )
        return await run_on_background_loop(coroutine)

    def load(self, data: Any) -> Tables | None:
        """Load the tables in `data` once, to pass as `data=` to several questions.

        Recently loaded files are cached in any case, until they are modified.
        """
        return None if data is None else self._table_cache.load(data, self.settings.file_options)

    def close(self) -> None:
        """Release the model's memory or connections. A later question reopens the model."""
        vars(self).pop("_table_cache", None)
        run_sync(self.engine.aclose())

    async def aclose(self) -> None:
        """Async version of `close`."""
        vars(self).pop("_table_cache", None)
        await run_on_background_loop(self.engine.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _prepare_task(
        self, question: str, answer_type: Any, context: QuestionContext
    ) -> tuple[Task, CallOptions]:
        if unknown_names := context.keys() - QuestionContext.__optional_keys__:
            raise UsageError(
                f"`{min(unknown_names)}` is not an option of one question; give it to Solver."
            )
        text, last_turn_start = prepend_history(question, context.get("history") or ())
        trace = context.get("trace")
        trace_path = None if trace is None else Path(trace)
        if trace_path and (trace_path.is_dir() or not trace_path.parent.is_dir()):
            raise UsageError(
                f"The trace can't be saved as {trace_path}; name a file in an existing directory."
            )
        task = Task(
            text,
            resolve_answer_type(answer_type),
            last_turn_start,
            data=self.load(context.get("data")),
            previous_turn=find_previous_turn(context.get("history") or ()),
        )
        if trace_path and task.data and task.data.is_read_from(trace_path):
            raise UsageError(
                f"{trace_path} is the table, which is never overwritten; name another file."
            )
        return task, CallOptions(trace_path=trace_path, accept_number=context.get("accept"))

    @cached_property
    def _table_cache(self) -> TableCache:
        return TableCache()


@overload
def solve(
    question: str, *, type: TypeSpec = None, **options: Unpack[SolveOptions]
) -> Result[Any]: ...
@overload
def solve[T](question: str, *, type: TypeForm[T], **options: Unpack[SolveOptions]) -> Result[T]: ...
def solve(question: str, *, type: Any = None, **options: Unpack[SolveOptions]) -> Result[Any]:
    """Answer one question. For several, use a `Solver`, which opens the model only once."""
    context, solver = _split_options(options)
    with solver:
        return solver.solve(question, type=type, **context)


@overload
async def asolve(
    question: str, *, type: TypeSpec = None, **options: Unpack[SolveOptions]
) -> Result[Any]: ...
@overload
async def asolve[T](
    question: str, *, type: TypeForm[T], **options: Unpack[SolveOptions]
) -> Result[T]: ...
async def asolve(
    question: str, *, type: Any = None, **options: Unpack[SolveOptions]
) -> Result[Any]:
    """Async version of `solve`."""
    context, solver = _split_options(options)
    async with solver:
        return await solver.asolve(question, type=type, **context)


def _split_options(options: SolveOptions) -> tuple[QuestionContext, Solver]:
    """Return the per-question arguments in `options`, and a `Solver` built from the others."""
    solver_options: dict[str, Any] = dict(options)
    context = {
        name: solver_options.pop(name)
        for name in QuestionContext.__annotations__
        if name in solver_options
    }
    return cast(QuestionContext, context), Solver(**solver_options)
