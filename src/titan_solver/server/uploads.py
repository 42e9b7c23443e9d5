"""Storage for uploaded files. Requests refer to them by id, never by path."""

import re
import secrets
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from titan_solver.datasources.loading import SourceSpec
from titan_solver.readers.read import SUPPORTED_SUFFIXES
from titan_solver.server.client_messages import redact_directory
from titan_solver.server.columns import ComputedColumns
from titan_solver.server.lru_cache import LruCache
from titan_solver.server.responses import RequestError
from titan_solver.settings import FileOptions

MAX_STORED_UPLOADS = 64
MAX_STORED_BYTES = 2**30
_MAX_STEM_BYTES = 150
_INVALID_NAME_CHARACTERS = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')


@dataclass
class Upload:
    """An uploaded file, with its parsing options, computed columns and cached description."""

    id: str
    path: Path
    file_options: FileOptions
    columns: ComputedColumns
    description: dict[str, Any] = field(default_factory=dict)


class UploadStore:
    """An LRU store of uploads, in a temporary directory that is deleted at shutdown."""

    def __init__(self) -> None:
        self._root = tempfile.TemporaryDirectory(prefix="titan-", ignore_cleanup_errors=True)
        redact_directory(Path(self._root.name), depth=1)
        self._uploads = LruCache[Upload](MAX_STORED_UPLOADS, MAX_STORED_BYTES, self.delete_files)

    def create_upload(self, name: str, file_options: FileOptions) -> Upload:
        """Allocate an upload. The caller writes its file, then calls `add` or `delete_files`."""
        name = _sanitize_file_name(name)
        path = self.create_directory() / name
        return Upload(path.parent.name, path, file_options, ComputedColumns(path, file_options))

    def create_directory(self) -> Path:
        """Create and return an empty directory with a random name."""
        directory = Path(self._root.name, secrets.token_hex(16))
        directory.mkdir()
        return directory

    def add(self, upload: Upload) -> None:
        self._uploads.add(upload.id, upload, upload.path.stat().st_size)

    def get(self, upload_id: str) -> Upload:
        upload = self._uploads.get(upload_id)
        if upload is None:
            raise RequestError(404, "This table is not on the server; upload it again.", "table")
        return upload

    def get_sources(self, upload_ids: Sequence[str] | Mapping[str, str]) -> list[SourceSpec]:
        """Return a source for each of `upload_ids`. The keys of a mapping are the table names."""
        if isinstance(upload_ids, Mapping):
            named_ids = list(upload_ids.items())
        else:
            named_ids = [("", upload_id) for upload_id in dict.fromkeys(upload_ids)]
        sources = []
        for table_name, upload_id in named_ids:
            upload = self.get(upload_id)
            sources.append(SourceSpec(upload.path, table_name, upload.file_options))
        return sources

    def remove(self, upload_id: str) -> None:
        self._uploads.remove(upload_id)

    def delete_files(self, upload: Upload) -> None:
        shutil.rmtree(upload.path.parent, ignore_errors=True)

    def close(self) -> None:
        self._root.cleanup()


def _sanitize_file_name(client_file_name: str) -> str:
    """Return a portable base name for `client_file_name`, which needs a supported extension."""
    path = PurePosixPath(_INVALID_NAME_CHARACTERS.sub("_", client_file_name).replace("\\", "/"))
    if path.suffix.lower() not in SUPPORTED_SUFFIXES:
        raise RequestError(
            400, f"The file must end in one of {', '.join(SUPPORTED_SUFFIXES)}.", "name"
        )
    stem = path.stem.encode(errors="replace")[:_MAX_STEM_BYTES].decode(errors="ignore")
    return stem + path.suffix
