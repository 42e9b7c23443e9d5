"""Build the sandbox component on first use, and load it from the cache afterwards."""

import hashlib
import importlib.metadata
import importlib.util
import mmap
import platform
import shutil
import subprocess
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from wasmtime import Engine, WasmtimeError
from wasmtime.component import Component
lazy from filelock import FileLock

from titan_solver._support.files import get_cache_directory, open_atomic
from titan_solver.errors import SandboxError
from titan_solver.events import Event, Listener
from titan_solver.script.libraries import LIBRARIES

GUEST_DIRECTORY = Path(__file__).with_name("guest")
BUILD_MESSAGE = "Building the sandbox (first use only)"


def load_component(engine: Engine, listener: Listener) -> Component:
    """Return the cached component, building it first if it is missing, outdated or corrupt."""
    cache_directory = get_cache_directory("sandbox")
    build_id = _compute_build_id()
    if component := _load_cached(engine, cache_directory, build_id):
        return component
    listener(Event("setup", BUILD_MESSAGE))
    with FileLock(cache_directory / "build.lock"):
        # Another process may have built it while this one waited for the lock.
        component = _load_cached(engine, cache_directory, build_id)
        if component is None:
            for damaged_path in cache_directory.glob(f"{build_id}-*.cwasm"):
                with suppress(OSError):  # Windows cannot delete a file that is open.
                    damaged_path.unlink()
            compiled = Component(engine, _build_guest()).serialize()
            target_path = cache_directory / f"{build_id}-{zlib.crc32(compiled):08x}.cwasm"
            with open_atomic(target_path) as temporary_path:
                temporary_path.write_bytes(compiled)
            component = Component.deserialize_file(engine, str(target_path))
    listener(Event("setup", BUILD_MESSAGE, done=1.0))
    return component


def _compute_build_id() -> str:
    """Return a digest of the platform, the dependencies' versions and the guest's source."""
    digest = hashlib.sha256(f"{sys.platform} {platform.machine()}".encode())
    for distribution in ("wasmtime", "componentize-py", *LIBRARIES.values()):
        digest.update(importlib.metadata.version(distribution).encode() + b"\0")
    for path in sorted(GUEST_DIRECTORY.glob("*.*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _load_cached(engine: Engine, cache_directory: Path, build_id: str) -> Component | None:
    """Return the cached component for `build_id`, or None if no intact file has it."""
    for path in cache_directory.glob(f"{build_id}-*.cwasm"):
        # The file is machine code that wasmtime trusts, so verify its checksum before loading.
        try:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                is_intact = path.stem.endswith(f"{zlib.crc32(content):08x}")
            if is_intact:
                return Component.deserialize_file(engine, str(path))
        except OSError, ValueError, WasmtimeError:
            continue
    return None


def _build_guest() -> bytes:
    """Build the guest with componentize-py, and return its WebAssembly binary."""
    with tempfile.TemporaryDirectory(prefix="titan-sandbox-") as build_directory:
        # Copy the packages, so that the build sees no other installed package.
        app_directory = Path(build_directory, "app")
        ignore = shutil.ignore_patterns("__pycache__", "tests", "benchmarks")
        shutil.copytree(GUEST_DIRECTORY, app_directory, ignore=ignore)
        (app_directory / "titan_packages.py").write_text(f"PACKAGES = {list(LIBRARIES)}")
        for package in LIBRARIES:
            spec = importlib.util.find_spec(package)
            assert spec and spec.origin
            shutil.copytree(Path(spec.origin).parent, app_directory / package, ignore=ignore)
        # Use a subprocess, because the builder writes to the terminal and never frees its memory.
        process = subprocess.run(
            [sys.executable, "-P", "-c", _BUILD_COMMAND],
            cwd=build_directory,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if process.returncode:
            stderr = process.stderr.partition("Stack backtrace")[0].strip()
            cause = stderr.rpartition("\n")[2].strip() or "the build process was terminated"
            raise SandboxError(
                f"The sandbox could not be built ({cause}); check free memory and disk space, "
                "or reinstall titan-solver."
            )
        return Path(build_directory, "guest.wasm").read_bytes()


_BUILD_COMMAND = """
import componentize_py
componentize_py.componentize(
    wit_path=["app/sandbox.wit"], worlds=["sandbox"], features=[], all_features=False,
    world_module=None, python_path=["app"], module_worlds=[], app_name="titan_guest",
    output_path="guest.wasm", stub_wasi=False, import_interface_names=[],
    export_interface_names=[], full_names=False, intersect_world=None,
)
"""
