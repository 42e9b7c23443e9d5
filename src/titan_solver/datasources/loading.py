"""Open the data sources of a question, name their tables, and cache the result."""

import os
import secrets
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from titan_solver._support.digest import compute_digest
from titan_solver.datasources.dataframe import DataFrameSource
from titan_solver.datasources.file import FileSource, is_workbook
from titan_solver.datasources.reader_source import ReaderSource
from titan_solver.errors import UsageError
from titan_solver.settings import FileOptions
from titan_solver.tables.source import DataSource
from titan_solver.tables.table import LoadedTable, Tables

MAX_TABLES = 50
MAX_CACHE_ENTRIES = 4


class SourceSpec(NamedTuple):
    """Specifies a data source. `content` is a file's path, a data frame or a list of rows.

    `name` is the table's name, and `options` replace the question's file options, if set.
    """

    content: Any
    name: str = ""
    options: FileOptions | None = None

    @property
    def path(self) -> Path | None:
        is_path = isinstance(self.content, str | os.PathLike)
        return Path(self.content).expanduser() if is_path else None


def parse_source_specs(data: Any) -> list[SourceSpec]:
    """Parse `data`: one table, a dict of tables by name, or a list of `Path`s or `SourceSpec`s."""
    if isinstance(data, Mapping):
        for name, content in data.items():
            is_sequence = isinstance(content, list | tuple)
            if is_sequence and content and not isinstance(content[0], Mapping):
                raise UsageError(
                    f"data[{name!r}] is a list of {type(content[0]).__name__}, not a table",
                    hint="pass a dict of tables, or a list of rows",
                    parameter="data",
                )
        return [SourceSpec(content, str(name)) for name, content in data.items()]
    if isinstance(data, list | tuple) and data and isinstance(data[0], os.PathLike | SourceSpec):
        return [item if isinstance(item, SourceSpec) else SourceSpec(item) for item in data]
    return [SourceSpec(data)]


def load_tables(data: Any, options: FileOptions) -> Tables:
    """Load the tables in `data`; see `parse_source_specs`. Return a `Tables` object unchanged."""
    if isinstance(data, Tables):
        return data
    sources = _create_sources(data, options)
    return _load_sources(sources, _compute_fingerprint(sources))


class TableCache:
    """Caches the tables of the most recently used files for as long as those are unchanged."""

    def __init__(self) -> None:
        self._cache: LRUCache[str, Tables] = LRUCache(MAX_CACHE_ENTRIES)
        # Separate locks, so that a cache hit does not wait for another thread's load.
        self._cache_lock = threading.Lock()
        self._load_lock = threading.Lock()

    def load(self, data: Any, options: FileOptions) -> Tables:
        """Return `load_tables(data, options)`, from the cache if possible."""
        if isinstance(data, Tables):
            return data
        sources = _create_sources(data, options)
        fingerprint = _compute_fingerprint(sources)
        if fingerprint is None:
            return _load_sources(sources, fingerprint)
        key = compute_digest([fingerprint, [str(source.path) for source in sources]])
        if (tables := self._get_cached(key)) is not None:
            return tables
        with self._load_lock:
            if (tables := self._get_cached(key)) is None:
                tables = _load_sources(sources, fingerprint)
                with self._cache_lock:
                    self._cache[key] = tables
            return tables

    def _get_cached(self, key: str) -> Tables | None:
        with self._cache_lock:
            return self._cache.get(key)


def _create_sources(data: Any, default_options: FileOptions) -> list[ReaderSource]:
    specs = parse_source_specs(data)
    if not specs:
        raise UsageError(
            "There is no table in `data`", hint="pass at least one, or omit it", parameter="data"
        )
    has_workbook = any(spec.path and is_workbook(spec.path) for spec in specs)
    sources: list[ReaderSource] = []
    for spec in specs:
        options = spec.options or default_options
        if spec.path:
            ignore_sheet = has_workbook and not is_workbook(spec.path)
            sources.append(FileSource(spec.path, spec.name, options, ignore_sheet))
        else:
            sources.append(DataFrameSource(spec.content, spec.name, options))
    return sources


def _compute_fingerprint(sources: Sequence[DataSource]) -> str | None:
    """Return a digest of the fingerprints of `sources`, or None if any source has none."""
    fingerprints = [source.get_fingerprint() for source in sources]  # It checks each file's size.
    return None if None in fingerprints else compute_digest(fingerprints)


def _load_sources(sources: Sequence[ReaderSource], fingerprint: str | None) -> Tables:
    """Load every table of `sources`. Without a `fingerprint`, the result gets a random one."""
    candidate_names = [names for source in sources for names in source.suggest_table_names()]
    if len(candidate_names) > MAX_TABLES:
        raise UsageError(
            f"`data` has {len(candidate_names)} tables, which is more than {MAX_TABLES}",
            hint="choose one with --sheet",
            parameter="sheet",
        )
    table_names = _choose_unique_names(candidate_names)
    schemas = [(schema, source) for source in sources for schema in source.list_tables()]
    tables = [
        LoadedTable(name, schema, source, aliases=frozenset(aliases))
        for name, aliases, (schema, source) in zip(
            table_names, candidate_names, schemas, strict=True
        )
    ]
    configs = [source.to_config() for source in sources]
    return Tables(tables, configs, fingerprint or secrets.token_hex(16))


def _choose_unique_names(candidate_names: list[list[str]]) -> list[str]:
    """Return, for each table, its most preferred candidate name that no other table has."""
    names = [candidates[0] for candidates in candidate_names]
    for rank in (1, 2):
        counts = Counter(names)
        names = [
            candidates[min(rank, len(candidates) - 1)] if counts[name] > 1 else name
            for name, candidates in zip(names, candidate_names, strict=True)
        ]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"Two tables are called {name}",
            hint=f"name them, as in --data old={name}.csv",
            parameter="data",
            client_hint="rename one of the files",
        )
    return names
