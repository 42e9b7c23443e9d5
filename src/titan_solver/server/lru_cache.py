"""A `cachetools` LRU cache with two limits and a removal callback."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cachetools


@dataclass(frozen=True)
class _Entry[T]:
    value: T
    size: int


class LruCache[T]:
    """Holds at most `max_entries` values, whose sizes sum to at most `max_total_size`.

    The newest value is never evicted, even if it exceeds `max_total_size` by itself. `on_remove`
    is called with each value that is evicted or removed.
    """

    def __init__(
        self, max_entries: int, max_total_size: int, on_remove: Callable[[T], None] | None = None
    ) -> None:
        self._max_entries = max_entries
        self._max_total_size = max_total_size
        self._on_remove = on_remove
        # `add` enforces the limits, since cachetools has only one and rejects oversized values.
        self._entries = cachetools.LRUCache[str, _Entry[T]](
            maxsize=math.inf, getsizeof=lambda entry: entry.size
        )

    def add(self, key: str, value: T, size: int) -> None:
        self._entries[key] = _Entry(value, size)
        while len(self._entries) > 1 and self._is_over_limit():
            _, entry = self._entries.popitem()
            self._notify_removal(entry)

    def get(self, key: str) -> T | None:
        entry = self._entries.get(key)
        return None if entry is None else entry.value

    def remove(self, key: str) -> None:
        if key in self._entries:
            self._notify_removal(self._entries.pop(key))

    def _is_over_limit(self) -> bool:
        entries = self._entries
        return len(entries) > self._max_entries or entries.currsize > self._max_total_size

    def _notify_removal(self, entry: _Entry[T]) -> None:
        if self._on_remove:
            self._on_remove(entry.value)
