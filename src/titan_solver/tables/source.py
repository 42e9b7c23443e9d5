"""The protocol through which tables access their data. `datasources/` implements it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from titan_solver.tables.schema import TableSchema

ColumnValues = Sequence[Any]
Batch = list[ColumnValues]  # Consecutive rows, as one sequence of values per column


class SqlRelation(NamedTuple):
    """A way for DuckDB to read a table: `SELECT <column_expressions> FROM <from_clause>`."""

    from_clause: str
    column_expressions: list[str]


class DataSource(Protocol):
    """A provider of typed tables, such as a file or a data frame.

    `table_name` is always the `name` of a schema from `list_tables`. Values are parsed: each has
    its column's type, or is None.
    """

    def list_tables(self) -> list[TableSchema]:
        """Return the schema of each table."""

    def iter_batches(self, table_name: str, column_names: Sequence[str]) -> Iterator[Batch]:
        """Yield all rows of `column_names` in order, without holding the table in memory."""

    def read_column(self, table_name: str, column_name: str) -> ColumnValues:
        """Return all values of a column. The source may keep the whole table in memory."""

    def preview_column(self, table_name: str, column_name: str) -> ColumnValues:
        """Return a column's values in the first rows and, if they are cheap to read, the last rows.

        Every column of a table returns the same rows.
        """

    def find_invalid_cells(self, table_name: str, column_name: str) -> list[tuple[int, str]]:
        """Return the row index and text of each cell that failed to parse, and so is None."""

    def get_sql_relation(self, table_name: str, column_names: Sequence[str]) -> SqlRelation | None:
        """Return a relation that reads `column_names` faster than `iter_batches`, if there is one.

        Once cast to the columns' types, it must produce the same values, fail, or return a
        different number of rows. In the last two cases the caller falls back to `iter_batches`.
        """

    def get_fingerprint(self) -> list[Any] | None:
        """Return JSON-serializable values that change whenever the tables do.

        Return None if a change cannot be detected. The tables are then never cached.
        """

    def to_config(self) -> dict[str, Any]:
        """Return the `path`, `name` and `options` that traces store. Never include credentials."""
