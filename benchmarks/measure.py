"""Shared helpers: timing, peak memory, a scripted model on loopback, and a sample table."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.scripted_server import ScriptedServer

SHARED_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
TITAN_COMMAND = [sys.executable, "-m", "titan_solver"]


def start_scripted_server(reply: object) -> ScriptedServer:
    """Start a server that responds with `reply`, and select it through the environment.

    Each server has its own model identity, so no previously stored script applies to it.
    """
    server = ScriptedServer()
    server.reply = reply
    os.environ.update(TITAN_MODEL="scripted", TITAN_BASE_URL=server.url)
    return server


def time_function(label: str, function: Callable[[int], object], repeat_count: int) -> float:
    """Call `function` with each iteration index. Print the median time and return it in seconds."""
    durations = []
    for index in range(repeat_count):
        start_time = time.perf_counter()
        function(index)
        durations.append(time.perf_counter() - start_time)
    seconds = statistics.median(durations)
    print(f"{label:58}{1000 * seconds:11,.2f} ms", flush=True)
    return seconds


def time_process(label: str, command: list[object], repeat_count: int = 1) -> float:
    """Run `command`, print its median time and peak memory, and return that time in seconds.

    `{n}` in an argument is replaced by a different number in each iteration.
    """
    durations = []
    peak_bytes = 0
    for index in range(repeat_count):
        arguments = [str(argument).replace("{n}", str(index + 11)) for argument in command]
        start_time = time.perf_counter()
        child = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak_bytes = max(peak_bytes, _monitor_peak_memory(child))
        durations.append(time.perf_counter() - start_time)
        assert child.returncode == 0, arguments
    seconds = statistics.median(durations)
    print(f"{label:58}{1000 * seconds:11,.0f} ms{peak_bytes / 2**20:7,.0f} MiB", flush=True)
    return seconds


def _monitor_peak_memory(parent: psutil.Popen) -> int:
    """Wait for `parent` to exit, and return the peak RSS of it and its children, in bytes."""
    processes = [parent]
    peak_bytes = 0
    sample_count = 0
    while parent.poll() is None:
        with suppress(psutil.Error):
            if sample_count % 20 == 0:  # Listing child processes is slow.
                processes = [parent, *parent.children()]
            peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
        sample_count += 1
        time.sleep(0.004)
    return peak_bytes


def write_sales(path: Path, row_count: int, column_count: int = 4) -> Path:
    """Write a CSV with the columns word, a, b and price, padded to `column_count` columns."""
    extra_columns = range(column_count - 4)
    with path.open("w") as file:
        file.write("word,a,b,price" + "".join(f",c{column}" for column in extra_columns) + "\n")
        for row in range(row_count):
            cells = f"item{row * 7919:x},{row + 3},{row % 97 + 2},{row % 5000}.{row % 100:02}"
            extra_cells = "".join(
                f",{row * column % 977}" if column % 2 else f",k{row % 89}"
                for column in extra_columns
            )
            file.write(f"{cells}{extra_cells}\n")
    return path
