"""DuckDB connections and string quoting for internal queries.

Model-written queries do not use these connections: they run in `sql/worker.py`.
"""

import os
from pathlib import Path
from typing import Any

lazy import duckdb

MEMORY_LIMIT = "256MB"


def connect_duckdb(path: Path | None = None, read_only: bool = False) -> Any:
    """Open the database at `path`, or an in-memory database if `path` is None.

    Only a database with a `path` may spill to disk, into the directory `<path>.tmp`.
    """
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": MEMORY_LIMIT,
        "temp_directory": f"{path}.tmp" if path else "",
        "threads": min(4, os.cpu_count() or 1),
    }
    connection = duckdb.connect(path or ":memory:", read_only, config)
    return connection.execute("SET enable_progress_bar = false")


def quote_sql_string(text: str) -> str:
    """Return `text` as a SQL string literal. A bound parameter would make DuckDB import pandas."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
