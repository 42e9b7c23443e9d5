"""The worker process that runs queries. It reads requests and writes replies as JSON Lines.

It has no API keys, and opens only the database copy, read-only and with a locked configuration.
"""

import json
import signal
import sys
from contextlib import suppress
from typing import Any

import duckdb

from titan_solver.sql.guard import QueryRejectedError, validate_query
from titan_solver.values.codec import encode

MAX_ROWS = 100_000
MAX_REPLY_CHARACTERS = 32 * 2**20
_CONNECTION_CONFIG: dict[str, Any] = {
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "ieee_floating_point_ops": False,  # Division by zero must not return infinity.
    "temp_directory": "",
}
_LOCKDOWN_SQL = """
    SET TimeZone = 'UTC'; SET max_execution_time = {milliseconds};
    SET enable_external_access = false; SET disabled_filesystems = 'LocalFileSystem';
    SET lock_configuration = true
"""


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for line in sys.stdin:
        request = json.loads(line)
        _set_resource_limits(request["process_bytes"])
        try:
            reply = json.dumps(_execute_request(request))
            if len(reply) > MAX_REPLY_CHARACTERS:
                raise QueryRejectedError("its value is larger than the limit")
        except (
            ArithmeticError,
            duckdb.Error,
            MemoryError,
            RecursionError,
            QueryRejectedError,
        ) as error:
            reply = json.dumps({"error": type(error).__name__, "text": str(error)[:1000]})
        print(reply, flush=True)


def open_locked_database(path: str, memory_bytes: int, threads: int, timeout_seconds: float) -> Any:
    """Open the database at `path` read-only, with resource limits and no external access."""
    limits: dict[str, Any] = {"memory_limit": f"{memory_bytes}B", "threads": threads}
    connection = duckdb.connect(path, read_only=True, config={**_CONNECTION_CONFIG, **limits})
    connection.execute(_LOCKDOWN_SQL.format(milliseconds=int(1000 * timeout_seconds) + 1))
    return connection


def _execute_request(request: dict[str, Any]) -> dict[str, Any]:
    with open_locked_database(**request["database"]) as connection:
        # Pass the query as a literal, because a bound parameter would make DuckDB import pandas.
        escaped_sql = request["sql"].replace("'", "''")
        (parsed,) = connection.execute(f"SELECT json_serialize_sql('{escaped_sql}')").fetchone()
        validate_query(json.loads(parsed), request["tables"])
        rows = connection.execute(request["sql"]).fetchmany(MAX_ROWS + 1)
        column_names = [column[0] for column in connection.description]
    if len(rows) > MAX_ROWS:
        raise QueryRejectedError(f"its value has more than {MAX_ROWS:,} rows")
    return {"names": column_names, "rows": [list(map(encode, row)) for row in rows]}


def _set_resource_limits(max_bytes: int) -> None:
    """Limit this process to `max_bytes`, because some queries exceed DuckDB's memory limit.

    This is best effort. On every platform, the parent process also monitors memory use.
    """
    with suppress(ImportError, OSError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, hard_limit))
