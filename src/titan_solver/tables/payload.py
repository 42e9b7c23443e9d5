"""Serialize tables for the sandbox, where `titan_table.py` deserializes them."""

import datetime
import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal

from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import Fault, NoAnswerError
from titan_solver.tables.schema import ColumnSchema
from titan_solver.tables.source import ColumnValues
from titan_solver.tables.table import ColumnRef, LoadedTable, Tables

MAX_CELLS = 12_000_000
MAX_ROWS = 5_000_000
MAX_UNPRUNED_CELLS = 20_000  # Up to this size, omitting unused columns saves no time.
_DIGEST_BATCH_ROWS = 4000
_MICROSECOND = datetime.timedelta(microseconds=1)


def build_payload(tables: Tables, required_columns: Collection[ColumnRef]) -> str:
    """Serialize at least the `required_columns` of `tables`.

    Raise `NoAnswerError` if they exceed `MAX_ROWS` or `MAX_CELLS`.
    """
    if sum(table.row_count * len(table.columns) for table in tables.values()) <= MAX_UNPRUNED_CELLS:
        required_columns = tables.column_refs
    column_names = {
        table_name: [name for name in table.columns if (table_name, name) in required_columns]
        for table_name, table in tables.items()
    }
    row_count = sum(table.row_count for table in tables.values())
    cell_count = sum(table.row_count * len(column_names[name]) for name, table in tables.items())
    if cell_count > MAX_CELLS or row_count > MAX_ROWS:
        detail = f"A script's limit is {MAX_ROWS:,} rows or {MAX_CELLS:,} cells"
        raise NoAnswerError(Fault("reply", detail, "use the method auto, whose query has none"))

    def serialize_tables() -> str:
        return "\n\n".join(
            "\n".join(_iter_lines(table, column_names[name], include_name=len(tables) > 1))
            for name, table in tables.items()
        )

    if tables.is_large:
        return serialize_tables()
    return tables.get_or_compute(repr(column_names), serialize_tables)


def compute_content_digest(table: LoadedTable) -> str:
    """Return the digest that identifies `table` in traces and script stores of format 1.

    The result for a given table must never change.
    """
    column_names = list(table.columns)
    hasher = hashlib.sha256(json.dumps(column_names).encode())
    buffers: list[list[object]] = [[] for _ in column_names]

    def hash_next_batch() -> None:
        batch = [buffer[:_DIGEST_BATCH_ROWS] for buffer in buffers]
        hasher.update(f"\n{_encode_batch(table, column_names, batch)}".encode())
        for buffer in buffers:
            del buffer[:_DIGEST_BATCH_ROWS]

    for batch in table.iter_batches(column_names):
        for buffer, values in zip(buffers, batch, strict=True):
            buffer.extend(values)
        while len(buffers[0]) >= _DIGEST_BATCH_ROWS:
            hash_next_batch()
    if buffers[0]:
        hash_next_batch()
    return hasher.hexdigest()


def _iter_lines(table: LoadedTable, column_names: list[str], include_name: bool) -> Iterator[str]:
    """Yield a JSON header line, then one JSON line per batch of rows."""
    header = {
        "name": table.name if include_name else None,
        "keys": column_names,
        "others": [name for name in table.schema.column_names if name not in column_names],
        "count": table.row_count,
    }
    yield json.dumps(header)
    if column_names:
        for batch in table.iter_batches(column_names):
            yield _encode_batch(table, column_names, batch)


def _encode_batch(
    table: LoadedTable, column_names: Sequence[str], batch: Sequence[ColumnValues]
) -> str:
    columns = [table.columns[name] for name in column_names]
    return f"[{','.join(map(_encode_column, columns, batch, strict=True))}]"


def _encode_column(column: ColumnSchema, values: ColumnValues) -> str:
    """Return the JSON array `[name of the sandbox's decoder, values]`."""
    decoder = ""
    if column.data_type in ("date", "time"):
        decoder = "datetime" if column.has_time else column.data_type
        values = [None if value is None else value.isoformat() for value in values]
    elif column.data_type == "duration":
        decoder = "duration"
        values = [None if value is None else str(value // _MICROSECOND) for value in values]
    elif column.data_type == "number" and Decimal in set(map(type, values)):
        decoder = "long decimal"
        values = [None if value is None else str(value) for value in values]
    return json.dumps([decoder, values], default=to_plain_text, separators=(",", ":"))
