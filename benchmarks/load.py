"""Load-test the HTTP server. The clients run on the same machine."""

import asyncio
import json
import time
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.measure import start_scripted_server
from tests.support.script_model import SKILLS, FakeScriptModel
from tests.support.server_process import run_server

CLIENT_COUNT = 200
REQUEST_HEAD = "POST /v1/solve HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"


async def send_questions(
    port: int, cases: Iterable[tuple[str, object]], client_count: int
) -> tuple[int, int]:
    """Send the (question, expected answer) pairs in `cases` over `client_count` connections.

    Return the number of requests, and the number of missing or incorrect answers.
    """
    pending_cases = iter(cases)
    request_count = 0
    error_count = 0

    async def run_client() -> None:
        nonlocal request_count, error_count
        # Raw sockets, because an HTTP library would use more CPU time than the server.
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for question, expected_answer in pending_cases:
            body = json.dumps({"question": question})
            writer.write(f"{REQUEST_HEAD}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            content_length = int(headers.partition(b"content-length: ")[2].split()[0])
            result = json.loads(await reader.readexactly(content_length))
            request_count += 1
            if result.get("answer", "missing") != expected_answer:
                error_count += 1
        writer.close()

    await asyncio.gather(*(run_client() for _ in range(client_count)))
    return request_count, error_count


def generate_addition_cases(case_count: int) -> Iterable[tuple[str, int]]:
    return ((f"What is {number} plus 7?", number + 7) for number in range(10, case_count + 10))


async def run_scenarios(port: int, server: psutil.Process) -> None:
    async def measure_throughput(label: str, case_count: int, client_count: int) -> None:
        start_time = time.perf_counter()
        cases = generate_addition_cases(case_count)
        request_count, error_count = await send_questions(port, cases, client_count)
        rate = request_count / (time.perf_counter() - start_time)
        memory_mib = server.memory_info().rss / 2**20
        print(
            f"{label}: {request_count:,} requests, {error_count} wrong, {rate:,.0f} a second, "
            f"{memory_mib:.0f} MiB",
            flush=True,
        )

    await measure_throughput(f"{CLIENT_COUNT} clients, empty store", 5000, CLIENT_COUNT)
    for _ in range(3):
        await measure_throughput(f"{CLIENT_COUNT} clients, stored", 15_000, CLIENT_COUNT)
    infinite_loop_cases = ((f"{letter}: Spin 13.", None) for letter in "abcdefghij")
    infinite_loops = asyncio.ensure_future(send_questions(port, infinite_loop_cases, 10))
    await asyncio.sleep(1)
    await measure_throughput("during ten infinite loops", 100, 5)
    assert not infinite_loops.done()
    await infinite_loops


def main(temp_directory: Path) -> None:
    skills = SKILLS | {"Spin {n}.": "n + sum(0 for _ in iter(int, 1))"}
    start_scripted_server(FakeScriptModel(skills))
    with run_server("--max-calls", 2) as server:
        asyncio.run(run_scenarios(urlsplit(server.url).port or 0, psutil.Process(server.pid)))
