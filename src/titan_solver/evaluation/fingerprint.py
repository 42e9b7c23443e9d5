"""Fingerprint a method's source code, so that an evaluation never mixes results of two versions."""

import functools
import inspect
from pathlib import Path

from titan_solver._support.digest import compute_digest
from titan_solver.methods.inquiry import MethodFunction

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The packages that can affect the result for a given reply. They are hashed because a manual
# version number is easily forgotten, and because a spurious change costs only a `--rescore`, which
# reuses the saved replies.
FINGERPRINTED_PACKAGES = (
    "datasources",
    "engine",
    "execution",
    "methods",
    "question",
    "readers",
    "reuse",
    "sandbox",
    "script",
    "sql",
    "tables",
    "validation",
    "values",
)


def compute_method_fingerprint(method: str | MethodFunction) -> str:
    """Return a digest of `FINGERPRINTED_PACKAGES`, and of the name or source of `method`."""
    method_source = _get_function_source(method) if callable(method) else method
    return compute_digest([_hash_package_sources(PACKAGE_DIRECTORY), method_source])


@functools.cache
def _hash_package_sources(root_directory: Path) -> str:
    """Return a digest of the Python files of `FINGERPRINTED_PACKAGES` in `root_directory`."""
    paths: list[Path] = []
    for package_name in FINGERPRINTED_PACKAGES:
        directory = root_directory / package_name
        if not directory.is_dir():
            raise FileNotFoundError(
                f"FINGERPRINTED_PACKAGES lists {package_name!r}, but {directory} is not a "
                "directory; update the list, or reinstall titan-solver."
            )
        paths.extend(directory.rglob("*.py"))
    return compute_digest([path.read_text(encoding="utf-8") for path in sorted(paths)])


def _get_function_source(function: MethodFunction) -> str:
    """Return the source of `function`, falling back to its bytecode and then its type name."""
    try:
        return inspect.getsource(function)
    except OSError, TypeError:  # Defined in a REPL, or a callable that is not a function.
        code = getattr(function, "__code__", None)
        return repr((code.co_code, code.co_names)) if code else type(function).__name__
