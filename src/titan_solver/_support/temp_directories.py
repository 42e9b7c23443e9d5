"""Private temporary directories for copies of user data."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

_finalizers: weakref.WeakKeyDictionary[object, weakref.finalize[..., object]]
_finalizers = weakref.WeakKeyDictionary()


def create_temp_directory(owner: object) -> Path:
    """Create a directory that is removed when `owner` is garbage collected, or at exit."""
    directory = Path(tempfile.mkdtemp(prefix="titan-"))
    _finalizers[owner] = weakref.finalize(owner, _remove_directory, directory, os.getpid())
    return directory


def remove_temp_directories() -> None:
    """Remove all temporary directories now, for a process that exits without running finalizers."""
    for finalizer in list(_finalizers.values()):
        finalizer()


def _remove_directory(directory: Path, creator_pid: int) -> None:
    if os.getpid() == creator_pid:  # A forked child must not remove its parent's directories.
        shutil.rmtree(directory, ignore_errors=True)
