"""An MCP server that exposes the solver and its recipes as tools."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from anyio import to_thread
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations
from pydantic import TypeAdapter, ValidationError

from titan_solver import __version__
from titan_solver._support.jsonio import dumps, loads
from titan_solver.datasources.loading import SourceSpec
from titan_solver.errors import TitanError, UsageError
from titan_solver.recipes.recipe import Recipe
from titan_solver.result import Result
from titan_solver.server.client_messages import format_client_error, to_client_result
from titan_solver.server.recipes import describe_recipe, load_valid_recipes
from titan_solver.server.request_log import (
    enable_request_log,
    log_question,
    log_request,
    log_result,
)
from titan_solver.server.responses import stringify_large_integers
from titan_solver.server.schemas import Answer, AnswerType, CandidateNumber, StoredDecision, Turn
from titan_solver.server.unsure_text import format_missing_answer
from titan_solver.settings import FileOptions
from titan_solver.solver import Solver

StructuredResult = Annotated[CallToolResult, Answer]
Paths = str | list[str] | dict[str, str]
BUILTIN_TOOL_NAMES = ("solve", "ask_table", "list_decisions", "undo_decision")
_READ_ONLY = ToolAnnotations(read_only_hint=True)
_ADDITIVE = ToolAnnotations(read_only_hint=False, destructive_hint=False)
_DESTRUCTIVE = ToolAnnotations(read_only_hint=False, destructive_hint=True)
_PATHS_ADAPTER: TypeAdapter[Paths] = TypeAdapter(Paths)


class SolverServer(MCPServer):
    """Serves the registered tools, and one tool for each recipe in the recipe directory.

    Tools can read only files within `allowed_directories`.
    """

    def __init__(self, solver: Solver, allowed_directories: Sequence[Path]) -> None:
        super().__init__("titan-solver", version=__version__, log_level="WARNING")
        self._solver = solver
        self._allowed_directories = [path.expanduser().resolve() for path in allowed_directories]
        for directory in self._allowed_directories:
            if not directory.is_dir():
                raise UsageError(
                    f"{directory} is not a directory", hint="check --allow", parameter="allow"
                )

    async def run_stdio_async(self) -> None:
        with enable_request_log():
            await super().run_stdio_async()

    async def list_tools(self) -> list[Tool]:
        builtin_tools = await super().list_tools()
        output_schema = builtin_tools[0].output_schema
        recipes = await to_thread.run_sync(self._load_recipes)
        return builtin_tools + [
            _build_recipe_tool(name, recipe, output_schema) for name, recipe in recipes.items()
        ]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        if name not in BUILTIN_TOOL_NAMES:
            recipes = await to_thread.run_sync(self._load_recipes)
            if name in recipes:
                return await _run_tool(
                    name, partial(self._run_recipe, recipes[name], dict(arguments))
                )
        return await super().call_tool(name, arguments, context)

    async def solve_question(
        self,
        question: str,
        answer_type: str | None,
        history: list[Turn] | None,
        accept: int | None,
        paths: Paths | None = None,
        file_options: dict[str, Any] | None = None,
    ) -> Result[Any]:
        log_question(question)
        data = None if paths is None else self._resolve_sources(paths, file_options or {})
        turns = [dict(message) for message in history or ()]
        return await self._solver.asolve(
            question, type=answer_type, history=turns, data=data, accept=accept
        )

    def _load_recipes(self) -> dict[str, Recipe]:
        """Return the valid recipes by tool name."""
        recipes, _ = load_valid_recipes(self._solver.recipes)
        return {_get_tool_name(recipe): recipe for recipe in recipes}

    async def _run_recipe(self, recipe: Recipe, inputs: dict[str, Any]) -> Result[Any]:
        if not recipe.tables:
            return await recipe.arun(inputs, None)
        parameter = _get_files_parameter(recipe)
        try:
            paths = _PATHS_ADAPTER.validate_python(inputs.pop(parameter, None))
        except ValidationError:
            message = f"This recipe needs `{parameter}`; give the path of each file."
            raise ToolError(message) from None
        return await recipe.arun(inputs, self._resolve_sources(paths, {}))

    def _resolve_sources(self, paths: Paths, overrides: dict[str, Any]) -> list[SourceSpec]:
        """Return a source for each of `paths`, with `overrides` applied to the file options."""
        file_options = replace(self._solver.settings, **overrides).file_options
        if isinstance(paths, str):
            paths = [paths]
        named_paths = paths.items() if isinstance(paths, dict) else [("", path) for path in paths]
        if not named_paths:
            raise ToolError("No file is named; give at least one path.")
        return [
            SourceSpec(_resolve_allowed_path(path, self._allowed_directories), name, file_options)
            for name, path in named_paths
        ]


def build_mcp_server(solver: Solver, allowed_directories: Sequence[Path]) -> MCPServer:
    """Return a server with the built-in tools. Their docstrings are sent to the client's model."""
    server = SolverServer(solver, allowed_directories)

    @server.tool(annotations=_ADDITIVE)  # `accept` stores a decision.
    async def solve(
        question: str,
        type: AnswerType | None = None,
        history: list[Turn] | None = None,
        accept: CandidateNumber = None,
    ) -> StructuredResult:
        """Compute the exact answer to a question about counting, arithmetic, dates or text.

        Put every value in the question, with texts in double quotes. `answer` is null unless
        `status` is confirmed or answered; do not pass a candidate off as the answer.
        For a follow-up question, `history` has the earlier questions and their answers.
        If `status` is unsure, let the user choose a candidate, and repeat the call with `accept`.
        """
        return await _run_tool(
            "solve", partial(server.solve_question, question, type, history, accept)
        )

    @server.tool(annotations=_ADDITIVE)
    async def ask_table(
        question: str,
        path: Paths,
        type: AnswerType | None = None,
        history: list[Turn] | None = None,
        accept: CandidateNumber = None,
        sheet: str | None = None,
        encoding: str | None = None,
        day_first: bool | None = None,
        decimal_mark: Literal[".", ","] | None = None,
        latest_year: int | None = None,
        table_number: int | None = None,
        header_row: int | None = None,
        no_header: bool | None = None,
        delimiter: str | None = None,
        keep_totals: bool | None = None,
        drop_totals: bool | None = None,
        missing: list[str] | None = None,
    ) -> StructuredResult:
        """Compute an answer from all rows of CSV, TSV, XLSX, JSONL or Parquet files.

        `path` is one file, a list of files, or files by the names to call them. Each sheet of a
        workbook is a table. Files must be inside a folder that the user allowed, and a path may be
        relative to one. For a follow-up question, `history` has the earlier questions and their
        answers. The other options settle what an error calls unclear.
        If `status` is unsure, let the user choose a candidate, and repeat the call with `accept`.
        """
        arguments = {name: value for name, value in locals().items() if value is not None}
        file_options = {
            name: value for name, value in arguments.items() if name in FileOptions.__annotations__
        }
        return await _run_tool(
            "ask_table",
            partial(server.solve_question, question, type, history, accept, path, file_options),
        )

    @server.tool(annotations=_READ_ONLY)
    def list_decisions() -> list[StoredDecision]:
        """List the user's stored choices between candidates, which apply to later questions."""
        with _track_tool_call("list_decisions") as log_entry:
            solver.engine.check_unlocked()
            decisions = solver.list_decisions()
            log_entry["status"] = "ok"
        return list(map(StoredDecision.from_decision, decisions))

    @server.tool(annotations=_DESTRUCTIVE)
    def undo_decision(id: str) -> StoredDecision:
        """Delete the decision with this `id` from `list_decisions`, so the user is asked again."""
        with _track_tool_call("undo_decision") as log_entry:
            solver.engine.check_unlocked()
            decision = solver.undo_decision(id)
            log_entry["status"] = "ok"
        return StoredDecision.from_decision(decision)

    return server


@contextmanager
def _track_tool_call(tool_name: str) -> Iterator[dict[str, Any]]:
    """Yield the log entry of a call to `tool_name`, and convert its errors to `ToolError`."""
    with log_request() as log_entry:
        log_entry |= {"tool": tool_name, "status": "error"}
        try:
            yield log_entry
        except (OSError, TitanError) as error:
            raise ToolError(format_client_error(error)) from None


async def _run_tool(
    tool_name: str, compute_result: Callable[[], Awaitable[Result[Any]]]
) -> CallToolResult:
    """Await `compute_result`, log the call, and return the result as text and structured data."""
    with _track_tool_call(tool_name) as log_entry:
        result = await compute_result()
        log_result(result)
    result = to_client_result(result)
    text = result.to_json()
    texts = [text, format_missing_answer(result)] if result.status == "unsure" else [text]
    return CallToolResult(
        content=[TextContent(text=item) for item in texts],
        structured_content=loads(dumps(stringify_large_integers(loads(text)))),
        _meta={"request_id": log_entry["id"]},
    )


def _build_recipe_tool(name: str, recipe: Recipe, output_schema: dict[str, Any] | None) -> Tool:
    input_schema = recipe.input_model.model_json_schema()
    if recipe.tables:
        parameter = _get_files_parameter(recipe)
        tables = dumps(recipe.to_summary_dict()["tables"])
        input_schema["properties"][parameter] = {
            **_PATHS_ADAPTER.json_schema(),
            "description": f"The files with these tables and columns: {tables}",
        }
        input_schema["required"] = [*input_schema.get("required", ()), parameter]
    return Tool(
        name=name,
        description=describe_recipe(recipe),
        input_schema=input_schema,
        output_schema=output_schema,
        annotations=_READ_ONLY,
    )


def _get_tool_name(recipe: Recipe) -> str:
    """Return the name of `recipe`, with a prefix if it collides with a built-in tool."""
    return f"recipe_{recipe.name}" if recipe.name in BUILTIN_TOOL_NAMES else recipe.name


def _get_files_parameter(recipe: Recipe) -> str:
    """Return the name of the tool parameter for file paths, avoiding an input called `data`."""
    return "data_files" if "data" in recipe.definition.inputs else "data"


def _resolve_allowed_path(path: str, allowed_directories: list[Path]) -> Path:
    """Return the file that `path` names within `allowed_directories`, or raise `ToolError`.

    Symbolic links are resolved before the check. A file outside the directories raises the same
    error as a missing file, so its existence is not disclosed.
    """
    if "\0" not in path:
        for directory in allowed_directories:
            resolved_path = (directory / Path(path).expanduser()).resolve()
            is_allowed = any(map(resolved_path.is_relative_to, allowed_directories))
            if is_allowed and resolved_path.is_file():
                return resolved_path
    directory_list = ", ".join(map(str, allowed_directories))
    if not directory_list:
        directory_list = "none; start the server with --allow FOLDER"
    raise ToolError(f"There is no such file in the allowed folders ({directory_list}).")
