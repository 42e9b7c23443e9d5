"""Plan and run an evaluation. The solver gets only questions; targets are stored in the plan."""

import asyncio
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from titan_solver._support.extras import require_extra
from titan_solver._support.files import compute_file_digest
from titan_solver._support.loop import run_sync
from titan_solver.batch.cluster import open_cluster
from titan_solver.batch.journal import Journal, write_journal
from titan_solver.batch.runner import Job, Progress, Runner
from titan_solver.datasources.loading import load_tables
from titan_solver.engine.engine import Engine
from titan_solver.errors import BudgetSpentError, ProviderError, UsageError
from titan_solver.evaluation.datasets import Problem, load_datasets, sample_problems
from titan_solver.evaluation.fingerprint import compute_method_fingerprint
from titan_solver.evaluation.paper import SELF_CONSISTENCY, SELF_CONSISTENCY_SETS, TABLE_METHODS
from titan_solver.evaluation.report import Report, write_report
from titan_solver.methods.inquiry import MethodFunction
from titan_solver.methods.prompting import Prompts
from titan_solver.methods.registry import find_method
from titan_solver.protocol import Model
from titan_solver.question.task import Task
from titan_solver.result import make_failed_result
from titan_solver.reuse.store import Store
from titan_solver.settings import DEFAULT_CONCURRENCY, FilePath, Options, Settings, check_run_limits
from titan_solver.tables.table import Tables

# The approximate number of rows, over all datasets, that one method solves before the next starts.
BLOCK_ROWS = 55

type _TablePaths = tuple[str, ...]


@dataclass(frozen=True)
class _Experiment:
    """One method, identified by `method_label` and configured by `settings`, on one dataset."""

    set_name: str
    method_label: str
    settings: Settings
    problems: list[Problem]

    def build_row_key(self, problem: Problem) -> str:
        """Return the key that identifies `problem` across methods. It is stored in the journal."""
        table_digests = "".join(compute_file_digest(Path(path)) for path in problem.data)
        return f"{self.set_name} {problem.number} {_hash_text(problem.question + table_digests)}"

    def build_result_key(self, problem: Problem) -> str:
        """Return the journal key of this method's result for `problem`."""
        return f"{self.method_label} {self.build_row_key(problem)}"

    def to_plan(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the journal format."""
        rows = [
            {
                "key": self.build_result_key(problem),
                "row": self.build_row_key(problem),
                "number": problem.number,
                "question": problem.question,
                "target": problem.target,
                "data": problem.data,
            }
            for problem in self.problems
        ]
        return {"set": self.set_name, "method": self.method_label, "rows": rows}


def evaluate(
    sets: str | Sequence[FilePath],
    out: FilePath,
    *,
    methods: Sequence[str | MethodFunction] = (),
    limit: int | None = None,
    seed: int = 0,
    data_dir: FilePath | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_cost: float | None = None,
    rescore: bool = False,
    cluster: str | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    **options: Unpack[Options],
) -> Report:
    """Run `methods` on `sets`, write the report to the directory `out`, and return it.

    Repeating the call resumes the run. `on_progress` is first called before any model request.
    """
    require_extra("eval")
    settings = Settings.resolve({"reuse": False, **options})
    check_run_limits(limit, concurrency, max_cost, settings)
    set_names = [os.fspath(name) for name in ([sets] if isinstance(sets, str | Path) else sets)]
    full_datasets = load_datasets(set_names, Path(data_dir) if data_dir else None, settings)
    datasets = {
        name: sample_problems(name, problems, limit, seed)
        for name, problems in full_datasets.items()
    }
    if cluster and any(problem.data for problems in datasets.values() for problem in problems):
        raise UsageError(
            "Questions about tables can't run on a cluster",
            hint="drop --cluster",
            parameter="cluster",
        )
    if methods or "method" in options or "paper" not in set_names:
        experiments = _build_experiments(datasets, methods or [settings.method], settings)
    else:
        experiments = _build_paper_experiments(datasets, settings)
    output_directory = Path(out)
    try:
        with open_cluster(cluster, settings) as workers, write_journal(output_directory) as journal:
            evaluation = _Evaluation(experiments, settings, output_directory, on_progress)
            runner = Runner(journal, concurrency, max_cost, workers)
            run_sync(evaluation.run(journal, runner, rescore))
    except BudgetSpentError, ProviderError:
        with suppress(UsageError):  # Raised if no row has finished.
            write_report(output_directory)
        raise
    return write_report(output_directory)


def _build_experiments(
    datasets: dict[str, list[Problem]], methods: Sequence[str | MethodFunction], settings: Settings
) -> list[_Experiment]:
    """Return an experiment for each method and dataset. A method `NAME@N` uses N samples."""
    settings_by_label: dict[str, Settings] = {}
    for method in methods:
        method_settings = replace(settings, method=method)
        if isinstance(method, str):
            name, _, sample_count = method.partition("@")
            if sample_count.isdecimal():
                method_settings = replace(method_settings, method=name, samples=int(sample_count))
        definition = find_method(method_settings.method)
        method_settings = replace(method_settings, reuse=settings.reuse and definition.cross_checks)
        label = definition.name
        if method_settings.samples > 1:
            label += f"@{method_settings.samples}"
        if method_settings.reuse:
            label += "+reuse"
        if settings_by_label.setdefault(label, method_settings) != method_settings:
            raise UsageError(
                f"Two methods are named {label}",
                hint="rename one of the functions",
                parameter="methods",
            )
    return [
        _Experiment(set_name, label, method_settings, problems)
        for label, method_settings in settings_by_label.items()
        for set_name, problems in datasets.items()
    ]


def _build_paper_experiments(
    datasets: dict[str, list[Problem]], settings: Settings
) -> list[_Experiment]:
    """Return the experiments of the paper's Tables 3 to 6."""
    experiments = _build_experiments(datasets, TABLE_METHODS, settings)
    if settings.samples == 1:
        subset = {name: datasets[name] for name in SELF_CONSISTENCY_SETS}
        experiments += _build_experiments(subset, [SELF_CONSISTENCY], settings)
    return experiments


@dataclass(frozen=True)
class _Evaluation:
    """The experiments of one call to `evaluate`."""

    experiments: list[_Experiment]
    settings: Settings
    output_directory: Path
    on_progress: Callable[[Progress], None]

    async def run(self, journal: Journal, runner: Runner, rescore: bool) -> None:
        """Solve each planned row that has no result in `journal`, or every row if `rescore`."""
        # A separate store, so that the user's stored scripts never affect the results.
        store = Store(self.output_directory / "scripts.sqlite")
        engine = Engine(self.settings, store)
        try:
            model = await engine.get_model()
            self._record_configuration(journal, await model.open(), engine.prompts, rescore)
            self._record_plans(journal)
            engines = {
                experiment.method_label: engine.with_settings(experiment.settings)
                for experiment in self.experiments
            }
            if rescore and self.settings.reuse:
                store.delete_scripts(None)
            jobs = await self._create_jobs(model.name, engines, journal)
            await self._run_pending_jobs(model.name, jobs, runner)
        finally:
            await engine.aclose()

    def _iter_problems(self) -> Iterator[Problem]:
        for experiment in self.experiments:
            yield from experiment.problems

    def _record_configuration(
        self, journal: Journal, model: Model, prompts: Prompts, rescore: bool
    ) -> None:
        """Record the facts that the results depend on.

        Raise `UsageError` if `journal` has replies from another model, or, unless `rescore` is set,
        results from another solver configuration.
        """
        model_facts = self._collect_model_facts(model)
        solver_facts = self._collect_solver_facts(prompts)
        # A run without replies, such as one with a mistyped model name, can be overwritten.
        has_replies = next(journal.iter_items("replies"), None) is not None
        if has_replies and (changed_facts := journal.find_changed_facts(model_facts)):
            raise UsageError(
                f"{self.output_directory} contains a run with another {changed_facts[0]}",
                hint="use a new directory",
                parameter="out",
            )
        if rescore or not has_replies:
            journal.clear_except_replies()
        elif changed_facts := journal.find_changed_facts(solver_facts):
            raise UsageError(
                f"{self.output_directory} contains a run with another {changed_facts[0]}",
                hint="use a new directory, or --rescore to replace its results",
                parameter="out",
            )
        journal.put("facts", (model_facts | solver_facts).items())

    def _collect_model_facts(self, model: Model) -> dict[str, Any]:
        """Return what the replies depend on. The keys are part of the journal format."""
        facts = {"model": model.name, "server": _hash_text(self.settings.base_url or "")}
        if fingerprint := getattr(model, "fingerprint", None):
            facts["model file"] = fingerprint
        return facts

    def _collect_solver_facts(self, prompts: Prompts) -> dict[str, Any]:
        """Return what else the results depend on. The keys are part of the journal format."""
        settings = self.settings
        methods = {
            experiment.method_label: experiment.settings.method for experiment in self.experiments
        }
        facts: dict[str, Any] = {"time limit": settings.timeout}
        if any(find_method(method).cross_checks for method in methods.values()):
            facts["--max-calls"] = settings.max_calls
            facts["--profile"] = settings.profile
            facts["--disable-rule"] = sorted(settings.disabled_rule_ids)
        for name, template in prompts.templates.items():
            facts[f"prompt {name}.txt"] = _hash_text(template)
        for label, method in methods.items():
            facts[f"method {label}"] = compute_method_fingerprint(method)
        if any(problem.data for problem in self._iter_problems()):
            facts["way to read tables"] = [settings.preview_rows, dict(settings.file_options)]
        return facts

    def _record_plans(self, journal: Journal) -> None:
        """Merge this call's experiments into the plans in `journal`."""
        plans = dict(journal.iter_items("plan"))
        targets = {}
        for experiment in self.experiments:
            plan = experiment.to_plan()
            plans[f"{experiment.method_label} {experiment.set_name}"] = plan
            targets.update({row["row"]: row["target"] for row in plan["rows"]})
        # A corrected target also applies to the methods of earlier calls.
        for plan in plans.values():
            for row in plan["rows"]:
                row["target"] = targets.get(row["row"], row["target"])
        journal.put("plan", plans.items())

    def _create_tasks(self) -> tuple[dict[int, Task], dict[_TablePaths, UsageError]]:
        """Return the tasks, keyed by `id(problem)`, and the errors from loading their tables.

        Problems with the same files share one `Tables`. They have no task if it fails to load.
        """
        tasks = {}
        tables: dict[_TablePaths, Tables] = {}
        errors = {}
        for problem in self._iter_problems():
            paths = tuple(problem.data)
            if paths and paths not in tables and paths not in errors:
                try:
                    tables[paths] = load_tables([*map(Path, paths)], self.settings.file_options)
                except UsageError as error:
                    errors[paths] = error
            if paths not in errors:
                tasks[id(problem)] = Task(problem.question, data=tables.get(paths))
        return tasks, errors

    async def _create_jobs(
        self, model_name: str, engines: dict[str, Engine], journal: Journal
    ) -> list[Job]:
        """Return the jobs in execution order. Rows with unreadable tables are recorded as failed.

        Methods alternate in blocks of rows. A block keeps similar prompts adjacent for the prompt
        cache, and alternation leaves an interrupted run with paired results. Questions about
        tables are grouped by their files instead.
        """
        set_count = len({experiment.set_name for experiment in self.experiments})
        block_size = max(1, BLOCK_ROWS // set_count)
        tasks, load_errors = await asyncio.to_thread(self._create_tasks)
        keyed_jobs = []
        for experiment in self.experiments:
            label = experiment.method_label
            for index, problem in enumerate(experiment.problems):
                result_key = experiment.build_result_key(problem)
                if error := load_errors.get(tuple(problem.data)):
                    # As after an outage, the row is scored as wrong and is retried by the next run.
                    result = make_failed_result(str(error), model_name, label).as_dict()
                    journal.put("results", [(result_key, {**result, "outage": True})])
                    continue
                job = Job(
                    key=result_key,
                    row_key=experiment.build_row_key(problem),
                    task=tasks[id(problem)],
                    engine=engines[label],
                )
                block_index = 0 if problem.data else index // block_size
                keyed_jobs.append(((block_index, problem.data), job))
        keyed_jobs.sort(key=lambda pair: pair[0])
        return [job for _, job in keyed_jobs]

    async def _run_pending_jobs(self, model_name: str, jobs: list[Job], runner: Runner) -> None:
        pending_jobs = [job for job in jobs if not runner.load_result(job.key)]
        progress = Progress(
            model=model_name,
            done=len(jobs) - len(pending_jobs),
            total=len(jobs),
            calls=_compute_call_range(pending_jobs, model_name),
            spent=runner.total_usage,
        )
        # In a thread, because the callback may block on a confirmation prompt.
        await asyncio.to_thread(self.on_progress, progress)

        def on_done(job: Job, result: object) -> None:
            nonlocal progress
            progress = replace(progress, done=progress.done + 1, spent=runner.total_usage)
            self.on_progress(progress)

        await runner.run_jobs(pending_jobs, on_done)


def _compute_call_range(jobs: list[Job], model_name: str) -> tuple[int, int] | None:
    """Return the minimum and maximum number of model calls for `jobs`, or None if unknown."""
    min_total = 0
    max_total = 0
    for job in jobs:
        if job.engine.is_reuse_enabled:
            return None
        call_range = job.engine.method.get_call_range(job.engine.settings, model_name)
        if not call_range:
            return None
        min_calls, max_calls = call_range
        min_total += min_calls
        max_total += max_calls
    return min_total, max_total


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
