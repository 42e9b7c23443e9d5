"""A stable hash of any value. Stored keys depend on it, so it must never change."""

import hashlib
from typing import Any

from titan_solver._support.jsonio import dumps


def compute_digest(value: Any) -> str:
    """Return the first 32 hex digits of the SHA-256 of the JSON form of `value`."""
    return hashlib.sha256(dumps(value).encode(errors="backslashreplace")).hexdigest()[:32]
