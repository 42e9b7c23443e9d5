"""The typed tables that a question's scripts and queries run on."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from titan_solver._support.jsonio import dumps
from titan_solver.tables.names import DEFAULT_TABLE_NAME, to_unique_snake_case
from titan_solver.tables.schema import ColumnSchema, TableSchema, collect_column_evidence
from titan_solver.tables.source import Batch, DataSource, SqlRelation
from titan_solver.tables.source import ColumnValues as ColumnValues

# Up to this size, running a script on every row takes about as long as drawing a sample.
MAX_IN_MEMORY_ROWS = 50_000
TEST_RUN_ROWS = 500
MAX_CACHED_VALUES = 16
_BATCH_ROWS = 4000


class ColumnRef(NamedTuple):
    """Identifies a column by the name of its table and its own name."""

    table: str
    column: str


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """A table of `source`, under the `name` by which a question's programs refer to it.

    `aliases` are other names that a model may plausibly use for it. If `override_values` is set,
    as in a sample, the table has only those columns and values, and `override_row_count` rows.
    """

    name: str
    schema: TableSchema
    source: DataSource
    aliases: frozenset[str] = frozenset()
    override_values: Mapping[str, ColumnValues] | None = None
    override_row_count: int = 0
    _values: dict[str, ColumnValues] = field(default_factory=dict, init=False, repr=False)
    _text_counts: dict[str, Counter[str]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def columns(self) -> dict[str, ColumnSchema]:
        return {
            column.name: column
            for column in self.schema.columns
            if self.override_values is None or column.name in self.override_values
        }

    @property
    def source_name(self) -> str:
        """The name of the table's source in messages, such as a file's path."""
        return self.schema.source_name

    @property
    def location(self) -> str:
        """The path of the table's file and its position there, or empty if it has no file."""
        path = self.source.to_config()["path"]
        return f"{path}#{self.schema.name}" if path else ""

    @cached_property
    def sql_names(self) -> dict[str, str]:
        """Maps each column's name to its name in SQL."""
        column_names = self.schema.column_names
        return dict(zip(column_names, to_unique_snake_case(column_names), strict=True))

    @property
    def row_count(self) -> int:
        return self.schema.row_count if self.override_values is None else self.override_row_count

    @property
    def is_large(self) -> bool:
        """Whether the table is streamed from its source instead of being held in memory."""
        return self.override_values is None and self.row_count > MAX_IN_MEMORY_ROWS

    def get_values(self, column_name: str) -> ColumnValues:
        """Return a column's values. For a large table, return only the first and last rows."""
        if self.override_values is not None:
            return self.override_values[column_name]
        if column_name not in self._values:
            read_values = self.source.preview_column if self.is_large else self.source.read_column
            self._values[column_name] = read_values(self.schema.name, column_name)
        return self._values[column_name]

    def iter_batches(self, column_names: Sequence[str]) -> Iterator[Batch]:
        """Yield all rows of `column_names`, a few thousand at a time."""
        if self.is_large:
            yield from self.source.iter_batches(self.schema.name, column_names)
            return
        for start in range(0, self.row_count, _BATCH_ROWS):
            yield [self.get_values(name)[start : start + _BATCH_ROWS] for name in column_names]

    def get_sql_relation(self, column_names: Sequence[str]) -> SqlRelation | None:
        """Return a relation with which DuckDB reads a large table directly, if there is one."""
        if not self.is_large:
            return None
        return self.source.get_sql_relation(self.schema.name, column_names)

    def find_invalid_cells(self, column_name: str) -> list[tuple[int, str]]:
        """Return the row index and text of each cell that failed to parse, and so is None."""
        if self.override_values is not None:
            return []
        return self.source.find_invalid_cells(self.schema.name, column_name)

    def get_text_counts(self, column_name: str) -> Counter[str]:
        """Return the frequency of each string in a column. For a large table it may be partial."""
        if column_name not in self._text_counts:
            self._text_counts[column_name] = self._count_texts(column_name)
        return self._text_counts[column_name]

    def with_values(self, values: Mapping[str, ColumnValues], row_count: int) -> LoadedTable:
        """Return a copy whose only data is `values`, keyed by column name."""
        return replace(self, override_values=values, override_row_count=row_count)

    def map_columns(self, transform: Callable[[ColumnValues], ColumnValues]) -> LoadedTable:
        """Return a copy in which `transform` is applied to the values of each column."""
        values = {name: transform(self.get_values(name)) for name in self.columns}
        if values:
            row_count = len(next(iter(values.values())))
        else:
            row_count = len(transform(range(self.row_count)))
        return self.with_values(values, row_count)

    def _count_texts(self, column_name: str) -> Counter[str]:
        column = self.columns[column_name]
        counts = Counter(value for value in self.get_values(column_name) if isinstance(value, str))
        if self.is_large and not column.stats.is_free_text:
            raw_counts = column.stats.text_counts
            parsed_values = column.parse_cells(list(raw_counts))
            full_counts: Counter[str] = Counter()
            for value, count in zip(parsed_values, raw_counts.values(), strict=True):
                if isinstance(value, str):
                    full_counts[value] += count
            counts |= full_counts
        return counts


class Tables(Mapping[str, LoadedTable]):
    """A question's tables, by name.

    `sources` has the `DataSource.to_config()` of each source. `fingerprint` changes whenever the
    content of the tables does. Instances are compared by identity.
    """

    def __init__(
        self,
        tables: Sequence[LoadedTable],
        sources: Sequence[dict[str, Any]] = (),
        fingerprint: str = "",
    ) -> None:
        self._tables = {table.name: table for table in tables}
        self.sources = sources
        self.fingerprint = fingerprint
        self._permanent_cache: dict[Any, Any] = {}
        self._lru_cache: LRUCache[str, Any] = LRUCache(MAX_CACHED_VALUES)
        self._cache_lock = threading.RLock()

    def __getitem__(self, name: str) -> LoadedTable:
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def is_large(self) -> bool:
        return any(table.is_large for table in self.values())

    @cached_property
    def layout(self) -> str:
        """The column names and types as JSON. A stored script applies only to the same layout."""
        layouts = {
            name: [[column.name, column.data_type] for column in table.columns.values()]
            for name, table in sorted(self.items())
        }
        return dumps(layouts if len(self) > 1 else next(iter(layouts.values())))

    @cached_property
    def column_refs(self) -> frozenset[ColumnRef]:
        return frozenset(
            ColumnRef(table_name, column_name)
            for table_name, table in self.items()
            for column_name in table.columns
        )

    def collect_evidence(self, column_refs: Collection[ColumnRef] | None = None) -> list[str]:
        """Return what was skipped or assumed in reading `column_refs`, by default all columns."""
        evidence = []
        for name, table in self.items():
            columns = [
                column
                for column_name, column in table.columns.items()
                if column_refs is None or (name, column_name) in column_refs
            ]
            prefix = f"{name}: " if len(self) > 1 else ""
            if columns or len(self) == 1:
                sentences = [*table.schema.evidence, *collect_column_evidence(columns)]
                evidence += [prefix + sentence for sentence in sentences]
        return evidence

    @cached_property
    def test_run_sample(self) -> Tables:
        """The first `TEST_RUN_ROWS` rows of each table, for test runs of a script."""
        if all(table.row_count <= TEST_RUN_ROWS for table in self.values()):
            return self
        return self.map_columns(lambda values: values[:TEST_RUN_ROWS])

    def is_read_from(self, path: Path) -> bool:
        """Return whether `path` is one of the source files."""
        files = (Path(source["path"]) for source in self.sources if source["path"])
        return path.exists() and any(file.exists() and path.samefile(file) for file in files)

    def get_column(self, column_ref: ColumnRef) -> ColumnSchema:
        return self[column_ref.table].columns[column_ref.column]

    def get_query_name(self, table_name: str) -> str:
        """Return the name by which programs refer to the table `table_name`.

        A single table has a fixed name, so that a stored program does not depend on a file name.
        """
        return table_name if len(self) > 1 else DEFAULT_TABLE_NAME

    def map_columns(self, transform: Callable[[ColumnValues], ColumnValues]) -> Tables:
        """Return a copy in which `transform` is applied to each column of each table."""
        return Tables([table.map_columns(transform) for table in self.values()])

    def with_rows(self, table_name: str, row_indexes: Sequence[int]) -> Tables:
        """Return a copy in which the table `table_name` has only the rows at `row_indexes`."""
        subset = self[table_name].map_columns(lambda values: [values[i] for i in row_indexes])
        return Tables([subset if name == table_name else table for name, table in self.items()])

    def with_column_values(self, replacements: Mapping[ColumnRef, ColumnValues]) -> Tables:
        """Return a copy with the values in `replacements`. Their tables must not be large."""
        tables = dict(self._tables)
        for table_name in tables.keys() & {column_ref.table for column_ref in replacements}:
            table = tables[table_name]
            values = {
                name: replacements.get(ColumnRef(table_name, name)) or table.get_values(name)
                for name in table.columns
            }
            tables[table_name] = table.with_values(values, table.row_count)
        return Tables(list(tables.values()))

    def get_or_compute[T](self, key: Any, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`, calling `compute` if there is none.

        Entries with a string `key` are subject to LRU eviction. Others live as long as `self`.
        """
        cache: MutableMapping[Any, Any]
        cache = self._lru_cache if isinstance(key, str) else self._permanent_cache
        with self._cache_lock:
            if key not in cache:
                cache[key] = compute()
            value: T = cache[key]
            return value
