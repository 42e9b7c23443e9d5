"""Measure each interface's overhead, against a zero-latency scripted model on loopback."""

import asyncio
import os
import sys
import time
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters

from benchmarks.measure import (
    TITAN_COMMAND,
    start_scripted_server,
    time_function,
    time_process,
    write_sales,
)
from tests.support.script_model import SKILLS, FakeScriptModel
from tests.support.server_process import run_server
from titan_solver import Solver

SHORT_TEMPLATE = "What is {n} plus 8?"
LONG_TEMPLATE = 'How many vowels are in "{n} ' + "a tram has riders " * 5000 + '"?'
COLUMN_TEMPLATE = "What is {a} plus {b}?"
TABLE_QUESTION = "Total price?"
_DIGITS_TO_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def build_cached_question(index: int) -> str:
    """Return a question with a constant pattern, which a stored script can answer."""
    return SHORT_TEMPLATE.format(n=index + 11)


def build_uncached_question(index: int) -> str:
    """Return a question with a unique pattern. Its id has no digits, which would be literals."""
    unique_id = f"{index:x}{time.monotonic_ns():x}".translate(_DIGITS_TO_LETTERS)
    return f"Case {unique_id}: {build_cached_question(index)}"


def main(temp_directory: Path) -> None:
    start_scripted_server(FakeScriptModel(SKILLS))
    table_path = write_sales(temp_directory / "sales.csv", 10_000)
    measure_python_api(table_path)
    measure_cli(temp_directory, table_path)
    measure_http_api(table_path)
    asyncio.run(measure_mcp_api(table_path))


def measure_python_api(table_path: Path) -> None:
    with Solver() as solver, Solver(method="pal-zs") as single_call_solver:
        time_function(
            "Python: one-call question",
            lambda index: single_call_solver.solve(build_cached_question(index)),
            100,
        )
        time_function(
            "Python: new answer", lambda index: solver.solve(build_uncached_question(index)), 50
        )
        time_function(
            "Python: stored answer", lambda index: solver.solve(build_cached_question(index)), 200
        )
        time_function(
            "Python: new answer, 90,000 characters",
            lambda index: solver.solve(
                build_uncached_question(index)[:30] + LONG_TEMPLATE.format(n=index)
            ),
            3,
        )
        time_function(
            "Python: stored answer, 90,000 characters",
            lambda index: solver.solve(LONG_TEMPLATE.format(n=index)),
            9,
        )
        add = solver.compile(COLUMN_TEMPLATE, a=22, b=8)
        time_function("Python: compiled call", lambda index: add(index, 8), 200)
        time_function(
            "Python: table question, 10,000 rows",
            lambda _: solver.solve(TABLE_QUESTION, data=table_path),
            5,
        )
        time_function(
            "Python: solve_many, 10,000 questions",
            lambda _: solver.solve_many(map(build_cached_question, range(10_000))),
            3,
        )


def measure_cli(temp_directory: Path, table_path: Path) -> None:
    def time_titan(label: str, *arguments: object, repeat_count: int = 3) -> None:
        time_process(label, [*TITAN_COMMAND, *arguments], repeat_count)

    trace_path = temp_directory / "t.json"
    time_process("python -c 'import openai'", [sys.executable, "-c", "import openai"], 5)
    time_titan("titan --help", "--help", repeat_count=5)
    time_titan("titan ask, stored", "ask", SHORT_TEMPLATE, repeat_count=5)
    time_titan("titan ask, new", "ask", SHORT_TEMPLATE, "--no-reuse", "--trace", trace_path)
    time_titan("titan replay", "replay", trace_path)
    time_titan("titan ask --data, stored, 10,000 rows", "ask", TABLE_QUESTION, "--data", table_path)
    batch_options = ["--question", COLUMN_TEMPLATE, "-o", temp_directory / "out.csv"]
    time_titan("titan batch, stored, 10,000 rows", "batch", table_path, *batch_options)
    for row_count in (100, 1000):
        dataset_path = temp_directory / f"{row_count}.csv"
        run_directory = temp_directory / f"run{row_count}"
        lines = [f"{build_cached_question(index)},{index + 19}\n" for index in range(row_count)]
        dataset_path.write_text("input,target\n" + "".join(lines))
        eval_arguments = ["eval", dataset_path, "-o", run_directory]
        time_titan(f"titan eval, {row_count:,} rows", *eval_arguments, repeat_count=1)
        time_titan(f"titan report, {row_count:,} rows", "report", run_directory, repeat_count=1)


def measure_http_api(table_path: Path) -> None:
    with (
        run_server() as server,
        httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as client,
    ):

        def post_json(path: str, **fields: object) -> None:
            client.post(path, json=fields).raise_for_status()

        time_function(
            "HTTP: new answer",
            lambda index: post_json("/v1/solve", question=build_uncached_question(index)),
            50,
        )
        time_function(
            "HTTP: stored answer",
            lambda index: post_json("/v1/solve", question=build_cached_question(index)),
            200,
        )
        messages = [{"role": "user", "content": build_cached_question(5)}]
        time_function(
            "HTTP: stored chat completion",
            lambda _: post_json("/v1/chat/completions", messages=messages),
            200,
        )
        upload_response = client.post("/v1/tables?name=t.csv", content=table_path.read_bytes())
        table_id = upload_response.json()["id"]
        time_function(
            "HTTP: table question, 10,000 rows",
            lambda _: post_json("/v1/solve", question=TABLE_QUESTION, table=table_id),
            5,
        )
        time_function(
            "HTTP: column, 10,000 rows",
            lambda _: post_json(
                f"/v1/tables/{table_id}/column", question=COLUMN_TEMPLATE, name="c"
            ),
            3,
        )
        time_function(
            "HTTP: its download, 10,000 rows",
            lambda _: client.get(f"/v1/tables/{table_id}/download").raise_for_status(),
            3,
        )


async def measure_mcp_api(table_path: Path) -> None:
    executable, *arguments = [*TITAN_COMMAND, "mcp", "--allow", str(table_path.parent)]
    parameters = StdioServerParameters(command=executable, args=arguments, env=dict(os.environ))
    async with Client(parameters) as client:
        loop = asyncio.get_running_loop()

        def call_tool(name: str, **fields: object) -> None:
            future = asyncio.run_coroutine_threadsafe(client.call_tool(name, fields), loop)
            assert not future.result().is_error

        def measure_tools() -> None:
            time_function(
                "MCP: new answer",
                lambda index: call_tool("solve", question=build_uncached_question(index)),
                50,
            )
            time_function(
                "MCP: stored answer",
                lambda index: call_tool("solve", question=build_cached_question(index)),
                200,
            )
            time_function(
                "MCP: table question, 10,000 rows",
                lambda _: call_tool("ask_table", question=TABLE_QUESTION, path=table_path.name),
                5,
            )

        await asyncio.to_thread(measure_tools)
