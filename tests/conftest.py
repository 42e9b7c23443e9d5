import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support.files import SHARED_DATA
from tests.support.script_model import MANUAL, SKILLS, FakeScriptModel
from tests.support.scripted_server import ScriptedServer
from tests.support.server_process import run_server
from titan_solver import Solver
from titan_solver.sandbox.host import open_sandbox

PROVIDER_PREFIXES = ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "AZURE", "AWS", "OPENROUTER")
PROVIDER_PREFIXES += ("OLLAMA", "TITAN")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name.startswith(PROVIDER_PREFIXES) and name != "TITAN_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("TITAN_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def sandbox():
    return open_sandbox()


@pytest.fixture
def server():
    with ScriptedServer() as scripted_server:
        yield scripted_server
        scripted_server.shutdown()


@pytest.fixture
def served(server):
    """The options that point a solver at the scripted server."""
    return {"model": "scripted", "base_url": server.url + "/v1"}


@pytest.fixture
def shared():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the external test data in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def titan(tmp_path, sandbox):
    def run_titan(*arguments, stdin=None, **environment):
        return subprocess.run(
            [sys.executable, "-m", "titan_solver", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            timeout=600,
        )

    return run_titan


@pytest.fixture
def model():
    return FakeScriptModel(SKILLS)


@pytest.fixture
def solver(model):
    with Solver(model=model) as solver:
        yield solver


@pytest.fixture(scope="module")
def site(sandbox, tmp_path_factory):
    """A server in front of a scripted model, which is its `upstream`."""
    with ScriptedServer() as upstream:
        upstream.reply = FakeScriptModel(
            SKILLS | MANUAL | {"Gap of {a} and {b}?": ("a - b", "b - a")}
        )
        options = ["--model", "m", "--base-url", upstream.url, "--max-calls", 2, "--timeout", 2]
        with run_server(*options, TITAN_HOME=str(tmp_path_factory.mktemp("site"))) as process:
            process.upstream = upstream
            yield process
        upstream.shutdown()


@pytest.fixture
def batch(solver, tmp_path):
    def run_batch(content, out="out.csv", name="in.csv", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        summary = solver.solve_file(tmp_path / name, tmp_path / out, **options)
        return summary, tmp_path / out

    return run_batch
