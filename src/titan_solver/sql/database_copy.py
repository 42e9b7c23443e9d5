"""Maintain a typed copy of a question's tables in a DuckDB file.

Queries run on the copy, and never open the user's files.
"""

import re
import threading
from collections.abc import Collection
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import duckdb
from cachetools import LRUCache

from titan_solver._support.duckdb_utils import MEMORY_LIMIT, connect_duckdb, quote_sql_string
from titan_solver._support.temp_directories import create_temp_directory
from titan_solver.errors import UsageError
from titan_solver.sql.relations import (
    NUMBER_OVERFLOW_MESSAGE,
    NUMBER_TYPES,
    build_checked_cast,
    infer_sql_type,
    iter_relations,
)
from titan_solver.tables.names import quote_identifier
from titan_solver.tables.source import SqlRelation
from titan_solver.tables.table import ColumnRef, LoadedTable, Tables

MAX_FULL_COPY_CELLS = 100_000  # Up to this size, all columns are copied at once.
_MAX_CACHED_QUERIES = 256
_NEW_COLUMNS_TABLE = "new columns"  # No table of a question has a space in its name.
# DuckDB's error() carries only a string, so the column index is parsed from the message.
_NUMBER_OVERFLOW = re.compile(rf"{NUMBER_OVERFLOW_MESSAGE} (\d+)")
_NEXT_WIDER_TYPE = dict(pairwise(NUMBER_TYPES))
# DuckDB wraps an I/O error in another exception type if it occurs in a commit or a checkpoint.
_STORAGE_ERRORS = (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException)


class DatabaseCopy:
    """A temporary database that holds the columns that queries have required so far."""

    def __init__(self) -> None:
        self._directory = create_temp_directory(self)
        self._version_numbers = count()
        self._column_refs: set[ColumnRef] = set()
        self._paths: list[Path] = []
        self._lock = threading.RLock()
        self._connection: Any = None
        self._cached_rows: LRUCache[str, list[Any]] = LRUCache(_MAX_CACHED_QUERIES)

    def fetch_rows(
        self, tables: Tables, required_columns: Collection[ColumnRef], query: str
    ) -> list[Any]:
        """Run a trusted `query`, or return its cached rows."""
        with self._lock:
            if query not in self._cached_rows:
                path = self.ensure_columns(tables, required_columns)
                self._connection = self._connection or connect_duckdb(path, read_only=True)
                try:
                    self._cached_rows[query] = self._connection.execute(query).fetchall()
                finally:
                    if tables.is_large:  # An open connection keeps its buffers in memory.
                        self._connection = None
            return self._cached_rows[query]

    def ensure_columns(self, tables: Tables, required_columns: Collection[ColumnRef]) -> Path:
        """Return the database's path, after rebuilding it if it lacks any `required_columns`."""
        with self._lock:
            if not self._paths or not self._column_refs.issuperset(required_columns):
                self._rebuild(tables, self._column_refs.union(required_columns))
            return self._paths[-1]

    def _rebuild(self, tables: Tables, column_refs: set[ColumnRef]) -> None:
        path = self._directory / f"copy_{next(self._version_numbers)}.duckdb"
        try:
            with connect_duckdb(path) as connection:
                for table_name, table in tables.items():
                    if table.row_count * len(table.columns) <= MAX_FULL_COPY_CELLS:
                        column_refs |= {ColumnRef(table_name, name) for name in table.columns}
                    names = [name for name in table.columns if (table_name, name) in column_refs]
                    self._extend_table(connection, tables.get_query_name(table_name), table, names)
        except duckdb.Error as error:
            raise _make_copy_error(error, self._directory.parent) from None
        self._column_refs = column_refs
        self._paths.append(path)
        self._connection = None
        for stale_path in self._paths[:-2]:  # A query may be about to open the previous version.
            stale_path.unlink(missing_ok=True)

    def _extend_table(
        self, connection: Any, query_name: str, table: LoadedTable, column_names: list[str]
    ) -> None:
        """Create the table `query_name`, and reuse the columns that the previous version has."""
        new_names = [name for name in column_names if (table.name, name) not in self._column_refs]
        if new_names == column_names:
            self._copy_table(connection, query_name, table, column_names)
            return
        previous_path = quote_sql_string(str(self._paths[-1]))
        from_clause = f"read_duckdb({previous_path}, table_name = {quote_sql_string(query_name)})"
        if new_names:
            self._copy_table(connection, _NEW_COLUMNS_TABLE, table, new_names)
            from_clause += f" POSITIONAL JOIN {quote_identifier(_NEW_COLUMNS_TABLE)}"
        select_list = ", ".join(quote_identifier(table.sql_names[name]) for name in column_names)
        connection.execute(
            f"CREATE TABLE {quote_identifier(query_name)} AS "
            f"SELECT {select_list} FROM {from_clause};"
            f"DROP TABLE IF EXISTS {quote_identifier(_NEW_COLUMNS_TABLE)}"
        )

    def _copy_table(
        self, connection: Any, query_name: str, table: LoadedTable, column_names: list[str]
    ) -> None:
        if not column_names or not table.row_count:
            _create_null_table(connection, query_name, table, column_names)
            return
        staging_path = self._directory / "values.jsonl"
        try:
            for relation in iter_relations(table, column_names, staging_path):
                if _try_create_table(connection, query_name, table, column_names, relation):
                    return
        finally:
            staging_path.unlink(missing_ok=True)
        raise UsageError(
            f"{table.source_name} has changed while it was read", hint="ask again", parameter="data"
        )


def ensure_database_copy(tables: Tables, required_columns: Collection[ColumnRef]) -> Path:
    """Return the path of a copy of `tables` that has at least `required_columns`."""
    database_copy = tables.get_or_compute(DatabaseCopy, DatabaseCopy)
    return database_copy.ensure_columns(tables, required_columns)


def _make_copy_error(error: duckdb.Error, temp_directory: Path) -> UsageError:
    """Describe `error` by its type only, because DuckDB's message can quote cell values."""
    error_type = type(error).__name__
    if isinstance(error, _STORAGE_ERRORS):
        return UsageError(
            f"Cannot write the copy of the tables to {temp_directory} ({error_type})",
            hint="free disk space there, or set TMPDIR to another directory",
        )
    if isinstance(error, duckdb.OutOfMemoryException):
        return UsageError(
            f"Copying the tables exceeded DuckDB's memory limit of {MEMORY_LIMIT} ({error_type})",
            hint="remove unused columns or very long cells",
            parameter="data",
        )
    return UsageError(
        f"DuckDB cannot load the tables ({error_type})",
        hint="save them in another format, such as CSV or Parquet",
        parameter="data",
    )


def _create_null_table(
    connection: Any, query_name: str, table: LoadedTable, column_names: list[str]
) -> None:
    """Create a table with the right types and row count, for the case of no rows or no columns."""
    select_items = [
        f"NULL::{infer_sql_type(table, name)} AS {quote_identifier(table.sql_names[name])}"
        for name in column_names
    ]
    select_list = ", ".join(select_items) or "NULL::BOOLEAN AS _"
    connection.execute(
        f"CREATE TABLE {quote_identifier(query_name)} AS "
        f"SELECT {select_list} FROM range({table.row_count})"
    )


def _try_create_table(
    connection: Any,
    query_name: str,
    table: LoadedTable,
    column_names: list[str],
    relation: SqlRelation,
) -> bool:
    """Create the table `query_name` from `relation`, widening number types until all values fit.

    Return False if `relation` cannot read the data, or has a different row count than `table`.
    """
    sql_types = [infer_sql_type(table, name) for name in column_names]
    sql_names = [quote_identifier(table.sql_names[name]) for name in column_names]
    while True:
        select_list = ", ".join(
            f"{build_checked_cast(relation, index, sql_types[index])} AS {sql_name}"
            for index, sql_name in enumerate(sql_names)
        )
        statement = (
            f"CREATE OR REPLACE TABLE {quote_identifier(query_name)} AS "
            f"SELECT {select_list} FROM {relation.from_clause}"
        )
        try:
            (row_count,) = connection.execute(statement).fetchone()
            return bool(row_count == table.row_count)
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            overflow_match = _NUMBER_OVERFLOW.search(str(error))
            if not overflow_match:
                return False
            index = int(overflow_match[1])
            sql_types[index] = _NEXT_WIDER_TYPE.get(sql_types[index], NUMBER_TYPES[-1])
