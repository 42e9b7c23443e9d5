"""The cache and home directories, and atomic file writes."""

import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from titan_solver.errors import UsageError


def get_cache_directory(name: str) -> Path:
    """Create and return the cache subdirectory `name`, for files that can be regenerated."""
    root = os.environ.get("TITAN_CACHE") or platformdirs.user_cache_dir("titan-solver", False)
    directory = Path(root, name)
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def get_home_directory() -> Path:
    """Create and return the user's data directory. It is owner-only because it holds questions."""
    directory = Path(
        os.environ.get("TITAN_HOME") or platformdirs.user_data_dir("titan-solver", False)
    )
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Scripts can't be stored in {directory} ({error.strerror})",
            hint="set TITAN_HOME or --no-reuse",
            client_hint="ask the server's operator",
        ) from None
    return directory


@contextmanager
def open_atomic(
    target: Path, temp_directory: Path | None = None, source: Path | None = None
) -> Iterator[Path]:
    """Yield a temporary path, which replaces `target` only if the block succeeds.

    The temporary file is created next to `target`, or in `temp_directory`, whose owner removes what
    a killed process leaves behind. An existing `target` keeps its mode. A new one gets no more
    permissions than the file `source`.
    """
    temp_path = (temp_directory or target.parent) / f".{target.name}.{secrets.token_hex(4)}.partial"
    target_exists = target.is_file()
    reference = target if target_exists else source
    reference_stat = reference.stat() if reference else None
    try:
        initial_mode = (reference_stat.st_mode & 0o066) | 0o600 if reference_stat else 0o666
        temp_path.touch(initial_mode, exist_ok=False)
        mode = (
            reference_stat.st_mode if reference_stat and target_exists else temp_path.stat().st_mode
        )
        if reference_stat and not _try_set_group(temp_path, reference_stat.st_gid):
            # The group differs, so limit its permissions to those of other users.
            mode &= ~0o070 | (mode & 0o007) << 3
        temp_path.chmod(0o600)
        yield temp_path
        temp_path.chmod(stat.S_IMODE(mode))
        temp_path.replace(target)
    finally:
        temp_path.unlink(missing_ok=True)


def write_text_atomic(target: Path, text: str, source: Path | None = None) -> None:
    """Write `text` to `target` as UTF-8, using `open_atomic`."""
    with open_atomic(target, source=source) as temp_path:
        temp_path.write_text(text, encoding="utf-8", errors="backslashreplace")


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 hex digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _try_set_group(path: Path, group_id: int) -> bool:
    """Set the group of `path` to `group_id` if permitted, and return whether it has that group."""
    if path.stat().st_gid != group_id:
        with suppress(OSError):
            shutil.chown(path, group=group_id)
    return path.stat().st_gid == group_id
