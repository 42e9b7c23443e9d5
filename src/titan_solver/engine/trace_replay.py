"""Recompute the answer in a trace, without calling the model."""

import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from titan_solver._support.files import compute_file_digest
from titan_solver._support.jsonio import dumps, loads
from titan_solver._support.loop import run_sync
from titan_solver.errors import Fault, UsageError
from titan_solver.events import Event, Listener, StderrListener
from titan_solver.execution.differential import run_differential
from titan_solver.execution.executor import Executor
from titan_solver.methods.prose_parsing import parse_prose_attempt
from titan_solver.methods.trace import Trace
from titan_solver.question.task import Task
from titan_solver.result import Attempt, Result, Usage
from titan_solver.reuse.lookup import CacheHit
from titan_solver.reuse.records import MIN_VOTES
from titan_solver.sandbox.batcher import CaseBatcher
from titan_solver.sandbox.host import open_sandbox
from titan_solver.settings import MAX_CALLS, FilePath, Settings
from titan_solver.validation.decisions import apply_decisions
from titan_solver.values.types import resolve_answer_type
lazy from titan_solver.datasources.loading import SourceSpec, load_tables
lazy from titan_solver.tables.payload import compute_content_digest
lazy from titan_solver.tables.table import Tables


def replay(path: FilePath, on_event: Listener | None = None) -> Result[Any]:
    """Rerun the programs of the trace at `path` in the sandbox, and let their values vote again.

    `on_event` receives a note if the answer differs from the recorded one.
    """
    on_event = on_event or StderrListener()
    trace = Trace.load(Path(path))
    if not trace.attempts:
        raise UsageError(f"{path} ends before the model answered", hint="ask the question again")
    # The file is untrusted, so validate its timeout like any other setting.
    Settings(timeout=trace.timeout)
    task = Task(trace.question, resolve_answer_type(trace.type), data=_load_trace_tables(trace))
    task = _apply_trace_decisions(task, trace, path)
    sandbox = open_sandbox(on_event)
    if len(trace.attempts) > MAX_CALLS:
        raise UsageError(
            f"{path} has {len(trace.attempts)} attempts, more than the limit of {MAX_CALLS}",
            hint="pass the path of a saved trace",
        )
    batcher = CaseBatcher(sandbox, trace.timeout)
    executor = Executor(task, sandbox, trace.timeout, batcher.run, trace.now)
    start_time = time.perf_counter()
    attempts = _rerun_attempts(trace.attempts, executor)
    usage = Usage(seconds=time.perf_counter() - start_time)
    result = trace.decide_result(attempts, task.output_format, usage)
    recorded_answer = (trace.result or {}).get("answer")
    if loads(dumps(result.answer)) != recorded_answer:
        message = f"The answer differs from the recorded one, {dumps(recorded_answer)}."
        on_event(Event("note", message))
    return replace(result, reused=trace.reused)


def build_cache_hit_trace(trace: Trace, hit: CacheHit, result: Result[Any]) -> Trace:
    """Return `trace` with a replayable attempt for each vote of the stored script in `hit`."""
    script = hit.source.script
    attempts = [
        Attempt(
            value=result.answer,
            inputs=result.inputs,
            steps=result.steps,
            script=result.script,
            program=program,
            exact=True,
        )
        for program in islice(cycle(script.bind_programs(hit.values)), script.votes)
    ]
    return replace(trace, lead=min(MIN_VOTES, script.votes), reused=True, attempts=attempts)


def _apply_trace_decisions(task: Task, trace: Trace, path: FilePath) -> Task:
    try:
        return apply_decisions(task, trace.decisions)
    except KeyError, TypeError, ValueError:
        raise UsageError(
            f"{path} has an invalid decision", hint="pass the path of a saved trace"
        ) from None


def _rerun_attempts(attempts: list[Attempt], executor: Executor) -> list[Attempt]:
    """Recompute the value of each attempt that had a vote. The others become failed attempts."""
    runnable = [attempt for attempt in attempts if attempt.weight and attempt.program is not None]
    execution_results = iter(run_sync(run_differential(runnable, executor)))
    replayed = []
    for attempt in attempts:
        if attempt.weight and attempt.program is not None:
            replayed.append(next(execution_results).attempt)
        elif attempt.weight and attempt.prose is not None:
            replayed.append(parse_prose_attempt(attempt, executor.task))
        else:
            fault = attempt.fault or Fault("reply", "The trace holds no script", "ask again")
            replayed.append(Attempt(fault=fault))
    return replayed


def _load_trace_tables(trace: Trace) -> Tables | None:
    """Reload the table files of `trace`. Raise `UsageError` if any of them has changed."""
    if trace.data is None:
        return None
    if not all(source["path"] for source in trace.data):
        raise UsageError(
            "The trace's table was not a file, so it can't be read again",
            hint="save the table to a file and ask again",
        )
    specs = [
        SourceSpec(source["path"], source["name"], Settings(**source["options"]).file_options)
        for source in trace.data
    ]
    tables = load_tables(specs, {})
    for source in trace.data:
        if "sha256" in source:
            is_unchanged = source["sha256"] == compute_file_digest(Path(source["path"]))
        else:  # Trace format 1 has the content digest of its single table.
            is_unchanged = [source["digest"]] == list(map(compute_content_digest, tables.values()))
        if not is_unchanged:
            raise UsageError(f"{source['path']} has changed since the trace", hint="ask again")
    return tables
