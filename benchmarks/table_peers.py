"""Compare end-to-end times on large tables with PandasAI's, on a scripted model.

PANDASAI_PYTHON is the interpreter of a venv with `pandasai==3.*`. That library sends telemetry on
import, so telemetry is disabled, and it runs in a network namespace with only loopback.
"""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.measure import TITAN_COMMAND, start_scripted_server, time_process
from tests.support.table_model import FakeTableModel
from titan_solver import Solver

PEER_SCRIPT = Path(__file__).with_name("pandasai_peer.py")
QUESTION = "What is the total amount for the UK?"
SCRIPT = "sum(r['amount'] for r in rows if r['country'] == 'UK')"
QUERY = "SELECT sum(amount) FROM sales WHERE country = 'UK'"
# Maps a label to a question, its Python expression and its SQL query.
SESSION_QUESTIONS = {
    "the first": (QUESTION, SCRIPT, QUERY),
    "the same columns": (
        "Most?",
        "max(r['amount'] for r in rows)",
        "SELECT max(amount) FROM sales",
    ),
    "another column": (
        "Quantity?",
        "sum(r['quantity'] for r in rows)",
        "SELECT sum(quantity) FROM sales",
    ),
}


def isolate_network(benchmark: str) -> None:
    """Disable telemetry, and rerun `benchmark` with only loopback if other interfaces exist."""
    os.environ.update(DO_NOT_TRACK="true", SCARF_NO_ANALYTICS="true", no_proxy="*")
    if any(name.startswith(("e", "w")) for _, name in socket.if_nameindex()):
        shell_command = f'ip link set lo up && exec "$0" -m benchmarks {benchmark}'
        command = ["unshare", "--map-root-user", "--net", "sh", "-c", shell_command, sys.executable]
        sys.exit(subprocess.run(command).returncode)


def write_sales(path: Path, row_count: int) -> Path:
    duckdb.execute(f"""
        SET enable_progress_bar = false;
        COPY (SELECT
            range AS id,
            ['USA', 'UK', 'Korea, South', 'DE', 'FR'][1 + (hash(range) % 5)::INT] AS country,
            'c' || hash(range * 3) % 50000 AS customer,
            DATE '2022-01-01' + (hash(range * 5) % 1000)::INT AS ordered,
            (hash(range * 7) % 100000 * 0.01)::DECIMAL(10, 2) AS amount,
            (1 + hash(range * 11) % 20)::INT AS quantity,
            ['paid', 'open'][1 + (hash(range * 13) % 2)::INT] AS status,
            'sku-' || hash(range * 17) % 900 AS product
        FROM range({row_count})) TO '{path}'
    """)
    return path


def build_pandasai_reply(request: Any) -> str:
    query = QUERY.replace("sales", re.search(r'table_name="(\w+)"', request.prompt)[1])
    value = f'float(execute_sql_query("{query}").iloc[0, 0])'
    return f"```python\nresult = {{'type': 'number', 'value': {value}}}\n```"


def time_titan(label: str, table_path: Path, *options: str, repeat_count: int = 1) -> None:
    start_scripted_server(FakeTableModel(SCRIPT, QUERY))
    command = [*TITAN_COMMAND, "ask", QUESTION, "--data", table_path, *options]
    time_process(f"titan, {label}", command, repeat_count)


def time_pandasai(label: str, table_path: Path) -> None:
    server = start_scripted_server(build_pandasai_reply)
    command = [os.environ["PANDASAI_PYTHON"], "-P", PEER_SCRIPT, server.url, table_path, QUESTION]
    time_process(f"PandasAI, {label}", command, repeat_count=3)


def time_session_questions(table_path: Path) -> None:
    """Time consecutive questions on one `Solver`, which caches the loaded table."""
    questions, scripts, queries = zip(*SESSION_QUESTIONS.values(), strict=True)
    solver = Solver(model=FakeTableModel(list(scripts), list(queries)), reuse=False)
    for label, question in zip(SESSION_QUESTIONS, questions, strict=True):
        start_time = time.perf_counter()
        assert solver.solve(question, data=table_path).status == "confirmed"
        print(f"    from Python, {label}: {time.perf_counter() - start_time:.2f} s", flush=True)


def main(temp_directory: Path) -> None:
    isolate_network("table_peers")
    os.chdir(temp_directory)
    for row_count in (10_000, 1_000_000, 10_000_000):
        table_path = write_sales(temp_directory / "sales.csv", row_count)
        time_titan(f"{row_count:,} CSV rows", table_path, "--no-reuse", repeat_count=3)
        time_pandasai(f"{row_count:,} CSV rows", table_path)
    os.environ.pop("TITAN_BASE_URL")
    time_session_questions(table_path)
    table_path = write_sales(temp_directory / "sales.parquet", 100_000_000)
    time_titan("100,000,000 Parquet rows", table_path)
