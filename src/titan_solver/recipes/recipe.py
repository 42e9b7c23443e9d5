"""The public `Recipe` class."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

lazy from pydantic import BaseModel

from titan_solver._support.loop import run_on_background_loop, run_sync
from titan_solver.errors import Fault, NoAnswerError, UsageError
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.reading import read_recipe_file
from titan_solver.recipes.runner import InputValues, RecipeRunner
from titan_solver.result import Candidate, Result, Status, Usage
from titan_solver.settings import (
    DEFAULT_TIMEOUT_SECONDS,
    FileOptions,
    FilePath,
    Settings,
    validate_file_options,
)
lazy from titan_solver.datasources.loading import TableCache
lazy from titan_solver.recipes.cases import find_failing_cases
lazy from titan_solver.recipes.validation import InputValidator
lazy from titan_solver.tables.table import Tables

METHOD = "recipe"
NO_MODEL = "no model"
_NO_USAGE = Usage()


class Recipe:
    """A reviewed script in a file. It runs in the sandbox, without a model or a script store.

    Call it with its inputs, and with `data=` for its tables. Threads and tasks may share an
    instance.
    """

    def __init__(
        self, path: FilePath | Definition, timeout: float = DEFAULT_TIMEOUT_SECONDS
    ) -> None:
        if isinstance(path, Definition):
            definition = path
        else:
            definition = read_recipe_file(Path(path).expanduser())
        self.definition = definition
        # Settings validates the timeout.
        self.runner = RecipeRunner(definition, Settings(timeout=timeout).timeout)
        self.name = definition.name
        self.path = definition.path
        self.source = definition.source
        self.question = definition.question
        self.notes = definition.notes
        self.tables = definition.tables
        self._case_failures: list[str] | None = None

    def __repr__(self) -> str:
        return f"Recipe({str(self.path)!r})"

    def __call__(self, /, *args: Any, **inputs: Any) -> Any:
        """Return the answer, or raise `NoAnswerError` if there is none."""
        names = self.definition.inputs
        data = None if "data" in names else inputs.pop("data", None)
        if len(args) > len(names) or inputs.keys() & list(names)[: len(args)]:
            raise UsageError(f"The recipe {self.name} takes {', '.join(names)}; give each once.")
        result = self.run(dict(zip(names, args, strict=False), **inputs), data)
        if result.error:
            raise NoAnswerError(result.error)
        return result.answer

    def run(
        self, inputs: InputValues | None = None, data: Any = None, **options: Unpack[FileOptions]
    ) -> Result[Any]:
        """Return the full result. Raise `UsageError` if `inputs` or `data` is invalid."""
        values = self.validator.validate_inputs(inputs or {})
        return run_sync(self.compute_result(values, self._load_tables(data, options)))

    async def arun(
        self, inputs: InputValues | None = None, data: Any = None, **options: Unpack[FileOptions]
    ) -> Result[Any]:
        """Async version of `run`."""
        values = self.validator.validate_inputs(inputs or {})
        has_data = options or data is not None
        tables = await asyncio.to_thread(self._load_tables, data, options) if has_data else None
        return await run_on_background_loop(self.compute_result(values, tables))

    def check(self) -> list[str]:
        """Run the recipe's cases and return a message for each failure."""
        return run_sync(self.get_case_failures())

    def to_summary_dict(self) -> dict[str, Any]:
        """Return the description that the CLI and the HTTP API list."""
        return {
            "name": self.name,
            "question": self.question,
            "notes": self.notes,
            "inputs": self.input_model.model_json_schema(),
            "tables": {name: list(columns) for name, columns in self.tables.items()},
            "cases": len(self.definition.cases),
        }

    @property
    def input_model(self) -> type[BaseModel]:
        return self.validator.model

    @cached_property
    def validator(self) -> InputValidator:
        return InputValidator(self.name, list(self.definition.inputs.values()))

    async def get_case_failures(self) -> list[str]:
        """Return a message for each failing case. The cases run only on the first call."""
        if self._case_failures is None:
            self._case_failures = await find_failing_cases(
                self.definition, self.validator, self.runner
            )
        return self._case_failures

    async def compute_result(self, values: InputValues, tables: Tables | None) -> Result[Any]:
        """Return the timed result for `values`, which `validator` has already validated."""
        start_time = time.perf_counter()
        (result,) = await self.compute_results([values], tables)
        return replace(result, usage=Usage(seconds=time.perf_counter() - start_time))

    async def compute_results(
        self, rows: Sequence[InputValues], tables: Tables | None = None
    ) -> list[Result[Any]]:
        """Return a result for each of `rows`, which `validator` has already validated."""
        binding = self.runner.bind_tables(tables)
        warning = await self._get_verification_warning()
        outputs = await self.runner.run_rows(rows, binding)
        results = []
        for values, output in zip(rows, outputs, strict=True):
            evidence: list[str] = []
            needs: list[str] = []
            if binding:
                changes = await self.runner.check_categories(values, binding)
                evidence = [*binding.evidence, *changes.evidence]
                needs = changes.needs
            results.append(self._build_result(values, output, evidence, needs, warning))
        return results

    def make_unanswered_result(self, needs: list[str], values: Mapping[str, Any]) -> Result[Any]:
        """Return an `unsure` result for `values`, where `needs` lists what the user must fix."""
        return self._build_result(values, output=None, evidence=[], needs=needs, warning=None)

    async def _get_verification_warning(self) -> str | None:
        """Return the reason that answers can't be confirmed, or None if all cases pass."""
        if not self.definition.cases:
            return f"The recipe {self.name} has no cases, so nothing checks it."
        if failures := await self.get_case_failures():
            return (
                f"The recipe {self.name} fails {len(failures)} of its "
                f"{len(self.definition.cases)} cases; see `titan recipes check`."
            )
        return None

    def _build_result(
        self,
        values: InputValues,
        output: Any,
        evidence: list[str],
        needs: list[str],
        warning: str | None,
    ) -> Result[Any]:
        """Return the result for `output`: an answer, a `Fault`, or None if nothing ran."""
        fault = output if isinstance(output, Fault) else None
        script = self.definition.display_code
        if fault and fault.error_type == "missing":
            needs = [str(fault)]
        status: Status
        error = None
        if needs:
            status = "unsure"
            error = " ".join(needs)
        elif fault:
            status = "failed"
            error = str(fault)
        else:
            status = "answered" if warning else "confirmed"
        return Result(
            answer=None if error else output,
            status=status,
            candidates=[] if fault or output is None else [Candidate(output, 1, script)],
            inputs=dict(values),
            steps=[],
            script=script,
            reused=True,
            usage=_NO_USAGE,
            model=NO_MODEL,
            method=METHOD,
            error=error,
            needs=needs,
            evidence=[*evidence, warning] if warning else evidence,
            script_id=self.name,
        )

    def _load_tables(self, data: Any, options: FileOptions) -> Tables | None:
        if unknown_names := options.keys() - FileOptions.__optional_keys__:
            raise UsageError(
                f"`{min(unknown_names)}` is not an option; give the inputs as one dict."
            )
        if data is None:
            return None
        if not self.tables:
            raise UsageError(
                f"The recipe {self.name} declares no TABLES, so it takes no `data`; "
                "to compute a column, use titan_solver.run."
            )
        return TableCache().load(data, validate_file_options(options))
