"""Time a warm sandbox run against a bare subprocess.

Each run includes its setup, its teardown and two thread switches.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.measure import time_function, time_process
from titan_solver._support.loop import run_sync
from titan_solver.sandbox.host import open_sandbox

PROGRAMS = {
    "word problem": "def solution(lead={n}, lost=8):\n    return lead + lost\nsolution()",
    "count in 10,000 letters": "sum(c in 'aeiou' for c in 'onomatopoe' * 1000) + {n}",
    "sympy solve": "import sympy\nsympy.solve(sympy.Symbol('x') * 3 - {n})",
}
BUILD_SCRIPT = "import os; os.environ['TITAN_CACHE'] = os.environ['TITAN_HOME']\n"
BUILD_SCRIPT += "from titan_solver.sandbox.host import open_sandbox; open_sandbox()"


def main(temp_directory: Path) -> None:
    sandbox = open_sandbox()

    def run_program(program: str) -> None:
        assert not run_sync(sandbox.run(program, 10)).error

    for name, program in PROGRAMS.items():
        time_function(
            name, lambda index, program=program: run_program(program.format(n=index)), 300
        )
    time_function("bare subprocess", lambda _: subprocess.run([sys.executable, "-c", "pass"]), 50)
    time_process("first use: building the sandbox", [sys.executable, "-c", BUILD_SCRIPT])
