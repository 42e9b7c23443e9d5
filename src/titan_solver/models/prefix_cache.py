"""An on-disk cache of llama.cpp's KV state for the fixed prefixes of prompts.

Processing a prompt's few-shot examples takes longer than generating the reply. The prefixes contain
no question text, so their state is safe to store in the cache directory and share between
processes.
"""

import secrets
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from titan_solver._support.digest import compute_digest
from titan_solver.models.llama import Llama

MIN_PREFIX_TOKENS = 32
MAX_CACHE_FILES = 12


class PrefixCache:
    """The cached prefixes of the model file that `fingerprint` identifies."""

    def __init__(self, llama: Llama, directory: Path, fingerprint: str) -> None:
        self._llama = llama
        self._directory = directory
        self._fingerprint = fingerprint
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def load(self, slot: int, tokens: list[int]) -> None:
        """Load the KV state for `tokens` into `slot`, computing and saving it on a cache miss."""
        if len(tokens) < MIN_PREFIX_TOKENS:
            return
        key = compute_digest([self._fingerprint, self._llama.build_info, tokens])
        path = self._directory / f"{key}.slot"
        # The cache is an optimization, so a full disk is not an error.
        with self._locks[key], suppress(OSError):
            if path.exists() and self._llama.restore_slot(slot, path.name):
                path.touch()
                return
            self._llama.generate({"prompt": tokens, "id_slot": slot, "max_tokens": 1})
            partial_path = path.with_name(f"{secrets.token_hex(8)}.partial")
            if self._llama.save_slot(slot, partial_path.name):
                partial_path.replace(path)
            self._evict_least_recently_used()

    def _evict_least_recently_used(self) -> None:
        paths = sorted(self._directory.iterdir(), key=lambda path: path.stat().st_mtime)
        for path in paths[:-MAX_CACHE_FILES]:
            path.unlink()
