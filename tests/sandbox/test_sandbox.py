"""Limits, isolation, libraries and the build cache of the sandbox."""

import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.files import read_json_lines
from tests.support.models import solve_with_reply, wrap_code
from titan_solver._support.loop import run_sync
from titan_solver.sandbox import build

DEEP_RECURSION = "import functools, sys\nsys.setrecursionlimit(10**6)\n@functools.cache\n"
DEEP_RECURSION += "def f(n): return n and f(n - 1) + 1\n"


@pytest.mark.parametrize(
    ("program", "expected_message"),
    [
        ("while True: pass", "time limit"),
        ("9 ** 9 ** 9", "time limit"),
        ("import re\nre.match('(a+)+$', 'a' * 60 + 'b')", "time limit"),
        ("'a' * 10**9", "memory limit"),
        ("[0] * 10**10", "memory limit"),
        ("def f(): return f()\nf()", "RecursionError"),
        (DEEP_RECURSION + "f(10**5)", "RecursionError"),
        ("while True:\n  try: print('x' * 999)\n  except Exception: pass", "output limit"),
        ("input()", "input()"),
        ("import sys\nsys.exit()", "exit()"),
        ("import os\nos._exit(1)", "exiting"),
        ("import select\nselect.select([], [], [], 3600)", "wait"),
        ("import pandas", "pandas"),
    ],
)
def test_limit_violation_reports_its_cause_and_leaves_sandbox_usable(
    sandbox, program, expected_message
):
    assert (
        expected_message
        in run_sync(sandbox.run(program, 0.3 if "time" in expected_message else 10)).error
    )
    assert run_sync(sandbox.run("1 + 1", 10)).value == 2


def test_timeout_is_enforced_from_worker_thread():
    with ThreadPoolExecutor() as pool:
        result = pool.submit(solve_with_reply, wrap_code("while True: pass"), timeout=0.2).result()
    assert "time limit of 0.2 s" in result.error


def test_files_and_environment_are_inaccessible(sandbox, tmp_path):
    secret_path = tmp_path / "secret.txt"
    secret_path.write_text("hidden")
    for program in (
        f"open({str(secret_path)!r}).read()",
        f"open({str(secret_path)!r}, 'w').write('x')",
    ):
        assert "file" in run_sync(sandbox.run(program, 10)).error
    assert secret_path.read_text() == "hidden"
    assert run_sync(sandbox.run("import os\ndict(os.environ)", 10)).value == {}
    assert run_sync(sandbox.run("import subprocess\nsubprocess.run(['true'])", 10)).error


def test_network_is_inaccessible(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program = f"import socket\nsocket.socket().connect({listener.getsockname()!r})"
        assert run_sync(sandbox.run(program, 10)).error
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_state_does_not_persist_between_runs(sandbox):
    run_sync(sandbox.run("import math\nmath.pi = 3\ndef solution(): return 1", 10))
    assert "NameError" in run_sync(sandbox.run("solution()", 10)).error
    assert run_sync(sandbox.run("import math\nmath.pi", 10)).value > 3.14


@pytest.mark.parametrize(
    ("program", "value"),
    [
        (DEEP_RECURSION + "f(900)", 900),
        ("import time\ntime.sleep(3600)\n1", 1),
        ("import sympy.stats as s\nfloat(s.E(s.Die('d')))", 3.5),
        ("'é'.encode('cp1252')[0]", 233),
        ("import codecs\ncodecs.encode('a', 'rot13')", "n"),
        ("from dateutil import parser\nparser.parse('3 May 2021').month", 5),
        (
            "import datetime, zoneinfo, dateutil.tz\n"
            "noon = datetime.datetime(2024, 7, 1, 12, tzinfo=zoneinfo.ZoneInfo('Asia/Tokyo'))\n"
            "noon.astimezone(dateutil.tz.gettz('Europe/Paris')).hour",
            5,
        ),
    ],
)
def test_supported_libraries_are_available(sandbox, program, value):
    run = run_sync(sandbox.run(program, 30))
    assert (run.value, run.error) == (value, None)


def test_current_date_uses_caller_time_zone(sandbox):
    now = datetime(2030, 1, 1, 0, 30, tzinfo=timezone(timedelta(hours=9)))
    program = "from datetime import *\n[date.today().day, datetime.now().astimezone(UTC).day]"
    assert run_sync(sandbox.run(program, 10, now)).value == [1, 31]


def test_snippets_match_cpython_output_or_fail(sandbox, shared):
    def round_decimals(text):
        return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.12g}", text)

    error_count = 0
    for snippet in read_json_lines(shared / "snippets.jsonl"):
        run = run_sync(sandbox.run(snippet["code"], 30))
        error_count += bool(run.error)
        assert run.error or round_decimals(run.output) == round_decimals(snippet["stdout"])
    assert error_count <= 4


def test_concurrent_processes_rebuild_corrupt_cache_once(sandbox, tmp_path):
    intact_path = next(
        build.get_cache_directory("sandbox").glob(f"{build._compute_build_id()}-*.cwasm")
    )
    damaged = bytearray(intact_path.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    (tmp_path / "sandbox").mkdir()
    (tmp_path / "sandbox" / intact_path.name).write_bytes(damaged)
    code = "from titan_solver.sandbox.host import *\nfrom titan_solver.sandbox import build\n"
    code += "real = build._build_guest\nbuild._build_guest = lambda: print('BUILT') or real()\n"
    code += "import asyncio; print(asyncio.run(open_sandbox(print).run('6 * 7', 10)).value)"
    environment = os.environ | {"TITAN_CACHE": str(tmp_path)}
    processes = [
        subprocess.Popen([sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    outputs = [process.communicate(timeout=600)[0] for process in processes]
    assert [output.split()[-1] for output in outputs] == [b"42", b"42"]
    assert b"".join(outputs).count(b"BUILT") == 1
    assert len(list((tmp_path / "sandbox").glob("*.cwasm"))) == 1


def test_library_version_changes_build_id(monkeypatch):
    original_id = build._compute_build_id()
    monkeypatch.setattr(build.importlib.metadata, "version", lambda name: "99")
    assert build._compute_build_id() != original_id
