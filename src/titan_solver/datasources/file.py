"""The data source for CSV files, workbooks, JSON Lines and Parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from titan_solver._support.files import compute_file_digest
from titan_solver.datasources.file_relations import build_file_relation
from titan_solver.datasources.reader_source import ReaderSource
from titan_solver.errors import UsageError
from titan_solver.readers.read import WORKBOOK_SUFFIXES, open_sheets
from titan_solver.readers.table import Table
from titan_solver.settings import FileOptions
from titan_solver.tables.source import SqlRelation

MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_FILE_BYTES = 32 * 2**30
_MAX_HASHED_BYTES = 2**24


class FileSource(ReaderSource):
    """The tables in the file at `path`.

    With `ignore_sheet`, the `sheet` option is not applied, because it is meant for another source.
    """

    path: Path

    def __init__(
        self, path: Path, name: str, options: FileOptions, ignore_sheet: bool = False
    ) -> None:
        super().__init__(name, options)
        self.path = path
        self._ignore_sheet = ignore_sheet
        self._signature_at_open: tuple[int, ...] = ()

    def get_sql_relation(self, table_name: str, column_names: Sequence[str]) -> SqlRelation | None:
        """Raise `UsageError` if the file has changed since its types were inferred."""
        typed_table = self._typed_tables[table_name]
        if _get_file_signature(self.path) != self._signature_at_open:
            raise UsageError(
                f"{typed_table.table.name} has changed since it was read",
                hint="ask again",
                parameter="data",
            )
        return build_file_relation(typed_table, column_names)

    def get_fingerprint(self) -> list[Any] | None:
        """Identify a small file by its content and a large one by its metadata.

        The digest of the returned list is stored with cases, so its structure must not change.
        Raise `UsageError` if the file exceeds the size limit.
        """
        if not self.path.is_file():
            return None
        size_bytes = self.path.stat().st_size
        max_bytes = MAX_WORKBOOK_BYTES if is_workbook(self.path) else MAX_FILE_BYTES
        if size_bytes > max_bytes:
            raise UsageError(
                f"{self.path} has {size_bytes:,} bytes, which is past the limit of "
                f"{max_bytes // 2**20:,} MiB",
                hint="split it into smaller files",
                parameter="data",
            )
        is_hashed = size_bytes <= _MAX_HASHED_BYTES
        version = compute_file_digest(self.path) if is_hashed else _get_file_signature(self.path)
        return [version, self.name, sorted(self.options.items())]

    def _open_tables(self) -> list[Table]:
        options: FileOptions = {**self.options}
        if self._ignore_sheet:
            options["sheet"] = None
        tables = open_sheets(self.path, options)
        self._signature_at_open = _get_file_signature(self.path)
        return tables


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _get_file_signature(path: Path) -> tuple[int, ...]:
    """Return file metadata that changes whenever the file at `path` does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
