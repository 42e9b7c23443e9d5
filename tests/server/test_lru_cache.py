"""Eviction in `LruCache`."""

from titan_solver.server.lru_cache import LruCache


def test_least_recently_used_entries_are_evicted_first():
    removed = []
    cache = LruCache(max_entries=3, max_total_size=10, on_remove=removed.append)
    for key in "abc":
        cache.add(key, key, 2)
    cache.get("a")
    cache.add("d", "d", 7)
    assert removed == ["b", "c"]
    assert cache.get("a") == "a"


def test_newest_entry_is_retained_even_if_oversized():
    removed = []
    cache = LruCache(max_entries=3, max_total_size=10, on_remove=removed.append)
    cache.add("a", "a", 2)
    cache.add("b", "b", 11)
    assert (removed, cache.get("b")) == (["a"], "b")
    cache.remove("b")
    assert (removed, cache.get("b")) == (["a", "b"], None)
