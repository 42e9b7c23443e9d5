"""Decode the host's table payload into the lists of rows that a script receives."""

import gc
import json
from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from itertools import repeat
from typing import Any, NoReturn

from titan_exact import Exact, to_exact

_CELL_PARSERS: dict[str, Any] = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "duration": lambda microseconds: timedelta(microseconds=int(microseconds)),
    "long decimal": to_exact,
}
_FULL_ROW_METHODS = """__eq__ __iter__ __len__ __ne__ __or__ __repr__ __reversed__ __ror__ copy
    items keys pop popitem setdefault values""".split()
_raised_errors: list[BaseException] = []


class NeedsAllColumns(BaseException):
    """Tells the host to rerun the program with the columns that the payload omitted."""


class Row(dict[str, Any]):
    """A row for which any access to an unknown column raises, even `get` and `in`."""

    __slots__ = ()
    omitted_columns: Collection[str] = ()

    def __missing__(self, key: Any) -> NoReturn:
        _record_and_raise(NeedsAllColumns() if key in self.omitted_columns else KeyError(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key]

    def __contains__(self, key: Any) -> bool:
        return self[key] is None or True


def _record_and_raise(error: BaseException) -> NoReturn:
    _raised_errors.append(error)
    raise error


def raise_suppressed_error() -> None:
    """Re-raise the first missing-column error, so that a script's handler cannot hide it."""
    if _raised_errors:
        error = _raised_errors[0]
        _raised_errors.clear()
        raise error


def read_tables(payload: str) -> Any:
    """Return the rows of a single table, or a dict of several tables' rows by name.

    In `payload`, an empty line separates the tables.
    """
    gc.disable()  # Collections would traverse all the rows repeatedly.
    tables = dict(map(_read_table, payload.split("\n\n")))
    gc.freeze()
    gc.enable()
    return tables.get(None, tables)


def _read_table(text: str) -> tuple[str | None, list[Row]]:
    """Return a table's name and rows.

    The first line of `text` is a JSON header. Each later line is a column-major block of rows.
    """
    header_line, *blocks = text.split("\n")
    header = json.loads(header_line)
    row_class: type = Row
    if header["others"]:
        overrides = dict.fromkeys(
            _FULL_ROW_METHODS, lambda *_: _record_and_raise(NeedsAllColumns())
        )
        row_class = type(
            "dict", (Row,), {"__slots__": (), "omitted_columns": header["others"], **overrides}
        )
    rows = [] if header["keys"] else [row_class() for _ in range(header["count"])]
    while blocks:
        columns = []
        for data_type, cells in json.loads(blocks.pop(0), parse_float=Exact):
            if parse_cell := _CELL_PARSERS.get(data_type):
                parsed_cells = {cell: cell and parse_cell(cell) for cell in set(cells)}
                cells = map(parsed_cells.get, cells)
            columns.append(cells)
        rows += map(row_class, map(zip, repeat(header["keys"]), zip(*columns, strict=True)))
    return header["name"], rows
