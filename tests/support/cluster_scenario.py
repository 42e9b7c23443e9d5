"""Run a batch and an evaluation on a Dask cluster whose first worker is killed midway.

Dask determines its IP address by connecting a socket to a public address, so this script runs only
in a network namespace that has no interface but loopback. It prints its measurements as JSON.
"""

import csv
import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.script_model import SKILLS, FakeScriptModel
from tests.support.scripted_server import ScriptedServer
from titan_solver import Solver
from titan_solver.evaluation import evaluate

SIOCSIFFLAGS = 0x8914
IFF_UP = 1
SCHEDULER_FILE = Path("scheduler.json")
STARTUP_TIMEOUT_SECONDS = 120


def enable_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def start_dask(processes, *arguments):
    """Start a Dask command on loopback. It is killed when the exit stack `processes` closes."""
    network_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    command = [sys.executable, "-m", "dask", *arguments, *network_options]
    process = processes.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    processes.callback(process.kill)
    return process


def start_scheduler(processes):
    """Start a scheduler on a port that the system selects, and return its address."""
    start_dask(processes, "scheduler", "--port", "0", "--scheduler-file", SCHEDULER_FILE)
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            return json.loads(SCHEDULER_FILE.read_text())["address"]
        except FileNotFoundError, json.JSONDecodeError:
            time.sleep(0.1)
    raise TimeoutError(f"The scheduler wrote no {SCHEDULER_FILE} in {STARTUP_TIMEOUT_SECONDS} s")


def start_worker(processes, address):
    return start_dask(processes, "worker", address, "--no-nanny", "--nthreads", "4")


def main(processes):
    enable_loopback()
    address = start_scheduler(processes)
    first_worker = start_worker(processes, address)
    model = FakeScriptModel(SKILLS)
    server = ScriptedServer()
    kill_once = threading.Lock()

    def handle_request(request):
        # The first worker is the only one so far, so it is killed with this row in flight.
        if "times" in request.prompt and kill_once.acquire(blocking=False):
            first_worker.kill()
            start_worker(processes, address)
        return model(request)

    server.reply = handle_request
    options = {"model": "m", "base_url": server.url}
    questions = [f"What is {n} {word} 3?" for word in ("plus", "times") for n in range(10, 4010)]
    summary = Solver(**options).solve_file(questions, "out.csv", cluster=address)
    with Path("out.csv").open() as file:
        answers = [int(row["answer"]) for row in csv.DictReader(file)]
    rows = [{"input": f"What is {n} minus 3?", "target": n - 3} for n in range(10, 16)]
    Path("set.jsonl").write_text("\n".join(map(json.dumps, rows)))
    calls_before_evaluation = model.calls
    (scores,) = evaluate(["set.jsonl"], "run", cluster=address, **options).summary
    evaluate(["set.jsonl"], "run", cluster=address, rescore=True, **options)
    measurements = {
        "answers": answers,
        "batch_calls": summary.usage.calls,
        "worker_exit_code": first_worker.poll(),
        "correct_count": scores["correct"],
        "evaluation_and_rescore_calls": model.calls - calls_before_evaluation,
    }
    print(json.dumps(measurements))


if __name__ == "__main__":
    with ExitStack() as exit_stack:
        main(exit_stack)
