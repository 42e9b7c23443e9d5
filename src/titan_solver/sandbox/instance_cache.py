"""Cache idle sandbox instances, so that the next call of the same program skips instantiation."""

import threading
from dataclasses import dataclass

from cachetools import LRUCache
from wasmtime import Store
from wasmtime.component import Func

MAX_CACHED_INSTANCES = 16
MAX_CALLS_PER_INSTANCE = 1000
# A longer call gains little from reuse, and may have permanently grown the instance's memory.
MAX_CALL_SECONDS = 0.02


@dataclass
class Instance:
    """An instantiated guest: its store and its exported `run` function."""

    store: Store
    run: Func
    call_count: int = 0


class _ClosingLruCache(LRUCache[str, Instance]):
    """An LRU cache that closes the store of each instance that it evicts."""

    def popitem(self) -> tuple[str, Instance]:
        program, instance = super().popitem()
        instance.store.close()
        return program, instance


class InstanceCache:
    """Idle instances by program. An instance serves only one program, and one call at a time."""

    def __init__(self) -> None:
        self._instances = _ClosingLruCache(MAX_CACHED_INSTANCES)
        self._lock = threading.Lock()

    def acquire(self, program: str) -> Instance | None:
        """Remove and return the idle instance for `program`, or return None if there is none."""
        with self._lock:
            return self._instances.pop(program, None)

    def release(self, program: str, instance: Instance, call_seconds: float) -> bool:
        """Offer `instance` to the cache after a call that took `call_seconds`.

        Return whether it was cached. If it was not, the caller must close its store.
        """
        instance.call_count += 1
        if instance.call_count >= MAX_CALLS_PER_INSTANCE or call_seconds > MAX_CALL_SECONDS:
            return False
        with self._lock:
            if program in self._instances:
                return False
            self._instances[program] = instance
        return True
