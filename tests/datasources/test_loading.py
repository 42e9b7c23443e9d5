"""Loading tables, and caching them and the values that are computed from them."""

import pytest

from titan_solver import UsageError
from titan_solver.datasources import file
from titan_solver.datasources.loading import MAX_CACHE_ENTRIES, TableCache, load_tables
from titan_solver.tables.table import MAX_CACHED_VALUES


def test_table_cache_evicts_the_least_recently_used_file(tmp_path):
    paths = [tmp_path / f"table_{index}.csv" for index in range(MAX_CACHE_ENTRIES + 1)]
    for path in paths:
        path.write_text("city,amount\nOslo,1\n")
    cache = TableCache()
    loaded = [cache.load(path, {}) for path in paths[:-1]]
    assert cache.load(paths[0], {}) is loaded[0]
    cache.load(paths[-1], {})
    assert cache.load(paths[0], {}) is loaded[0]
    assert cache.load(paths[1], {}) is not loaded[1]


def test_get_or_compute_evicts_only_string_keys():
    tables = load_tables([{"amount": 1}], {})
    permanent_value = tables.get_or_compute(("permanent",), object)
    evictable_value = tables.get_or_compute("evictable", object)
    assert tables.get_or_compute("evictable", object) is evictable_value
    for index in range(MAX_CACHED_VALUES):
        tables.get_or_compute(str(index), object)
    assert tables.get_or_compute(("permanent",), object) is permanent_value
    assert tables.get_or_compute("evictable", object) is not evictable_value


def test_file_size_limit_applies_after_rows_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_FILE_BYTES", 10)
    path = tmp_path / "cities.csv"
    path.write_text("city,amount\nOslo,1\n")
    with pytest.raises(UsageError, match="past the limit"):
        load_tables({"rates": [{"rate": 1}], "cities": path}, {})
