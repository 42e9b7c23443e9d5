"""Check for the optional dependencies that a default install omits."""

from importlib.util import find_spec

from titan_solver.errors import UsageError

_MODULES_BY_EXTRA = {
    "eval": ("scipy", "jinja2"),
    "parquet": ("pyarrow",),
    "cluster": ("distributed",),
    "server": ("fastapi", "uvicorn", "prometheus_client", "mcp"),
}


def require_extra(extra: str) -> None:
    """Raise `UsageError` unless every module of the package extra `extra` is installed."""
    if not all(find_spec(module) for module in _MODULES_BY_EXTRA[extra]):
        raise UsageError(
            f"The extra `{extra}` is not installed; "
            f'in the project directory, run: pip install ".[{extra}]"'
        )
