"""The data source for in-memory tables."""

from typing import Any

from titan_solver.datasources.reader_source import ReaderSource
from titan_solver.readers.read import open_sheets
from titan_solver.readers.table import Table
from titan_solver.settings import FileOptions


class DataFrameSource(ReaderSource):
    """A pandas or polars data frame, or an iterable of rows.

    It has no fingerprint, because the caller can mutate `frame` at any time.
    """

    def __init__(self, frame: Any, name: str, options: FileOptions) -> None:
        super().__init__(name, options)
        self._frame = frame

    def _open_tables(self) -> list[Table]:
        return open_sheets(self._frame, self.options)
