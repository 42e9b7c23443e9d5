"""Choose the SQL types of a table's columns, and the relations that DuckDB copies them from."""

import datetime
import json
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from titan_solver._support.duckdb_utils import quote_sql_string
from titan_solver._support.jsonio import to_plain_text
from titan_solver.tables.schema import ColumnSchema
from titan_solver.tables.source import ColumnValues, SqlRelation
from titan_solver.tables.table import LoadedTable

_SCALE_BY_TYPE = {"BIGINT": 0, "DECIMAL(18, 2)": 2, "DECIMAL(18, 4)": 4, "DECIMAL(38, 10)": 10}
NUMBER_TYPES = (*_SCALE_BY_TYPE, "DOUBLE")  # From narrowest to widest
NUMBER_OVERFLOW_MESSAGE = "A number does not fit column"
MAX_DECIMAL_PRECISION = 38
_MAX_STANDARD_SCALE = max(_SCALE_BY_TYPE.values())
_MAX_STANDARD_MAGNITUDE = 1e27
_STAGED_CELLS_PER_LINE = 256  # DuckDB holds 2,048 lines in memory at once, however long they are.
_SQL_TYPES = {"truth": "BOOLEAN", "date": "DATE", "time": "TIME", "duration": "INTERVAL"}


def infer_sql_type(table: LoadedTable, column_name: str) -> str:
    """Return a column's SQL type. For numbers, it is the narrowest that fits the loaded values."""
    column = table.columns[column_name]
    if column.data_type == "number":
        return _infer_number_type(set(table.get_values(column_name)) - {None})
    if column.data_type == "date" and column.has_time:
        return "TIMESTAMP"
    return _SQL_TYPES.get(column.data_type, "VARCHAR")


def build_checked_cast(relation: SqlRelation, column_index: int, sql_type: str) -> str:
    """Return SQL that casts a column of `relation` to `sql_type`.

    A plain cast rounds numbers silently. This one fails with `NUMBER_OVERFLOW_MESSAGE`, followed
    by `column_index`.
    """
    expression = relation.column_expressions[column_index]
    if sql_type == "VARCHAR":  # Queries test for an empty string with IS NULL.
        return f"nullif({expression}, '')"
    if not sql_type.startswith(("BIGINT", "DECIMAL")):
        return f"CAST({expression} AS {sql_type})"
    cast = f"TRY_CAST({expression} AS {sql_type})"
    return (
        f"CASE WHEN CAST({cast} AS DOUBLE) = CAST({expression} AS DOUBLE) THEN {cast} "
        f"WHEN {expression} IS NOT NULL THEN error('{NUMBER_OVERFLOW_MESSAGE} {column_index}') END"
    )


def iter_relations(
    table: LoadedTable, column_names: list[str], staging_path: Path
) -> Iterator[SqlRelation]:
    """Yield relations for `column_names`, fastest first.

    The last one reads the parsed values, which it first writes to the file `staging_path`.
    """
    if (direct_relation := table.get_sql_relation(column_names)) is not None:
        yield direct_relation
    yield _stage_values(table, column_names, staging_path)


def _infer_number_type(numbers: set[Any]) -> str:
    # A float would drop the last digits of these.
    long_numbers = [
        Decimal(number)
        for number in numbers
        if type(number) is Decimal
        or (type(number) is int and abs(number) > _MAX_STANDARD_MAGNITUDE)
    ]
    if long_numbers:
        scale = max(0, *(-int(number.as_tuple().exponent) for number in long_numbers))
        if scale > _MAX_STANDARD_SCALE or max(map(abs, long_numbers)) > _MAX_STANDARD_MAGNITUDE:
            upper_bound = Decimal(10) ** (MAX_DECIMAL_PRECISION - 1 - scale)
            if max(map(abs, numbers)) < upper_bound and scale < MAX_DECIMAL_PRECISION:
                return f"DECIMAL({MAX_DECIMAL_PRECISION}, {scale})"
            return "DOUBLE"
    non_integers = [number for number in numbers if type(number) is not int]
    for sql_type, scale in _SCALE_BY_TYPE.items():
        if all(abs(number) > 1e15 or round(number, scale) == number for number in non_integers):
            return sql_type
    return "DOUBLE"


def _stage_values(table: LoadedTable, column_names: list[str], staging_path: Path) -> SqlRelation:
    """Write the values to `staging_path` as JSON Lines, and return a relation for them."""
    columns = [table.columns[name] for name in column_names]
    fields = [f"c{index}" for index in range(len(columns))]
    rows_per_line = max(1, _STAGED_CELLS_PER_LINE // len(columns))
    encoder = json.JSONEncoder(ensure_ascii=False, default=to_plain_text)
    max_object_bytes = 2**20
    with staging_path.open("wb") as file:
        for batch in table.iter_batches(column_names):
            json_columns = list(map(_to_json_values, columns, batch, strict=True))
            for start in range(0, len(batch[0]), rows_per_line):
                record = {
                    field: values[start : start + rows_per_line]
                    for field, values in zip(fields, json_columns, strict=True)
                }
                line = f"{encoder.encode(record)}\n".encode(errors="replace")
                max_object_bytes = max(max_object_bytes, file.write(line))
    select_list = ", ".join(f"unnest({field}) AS {field}" for field in fields)
    field_types = ", ".join(f"{field}: 'VARCHAR[]'" for field in fields)
    from_clause = f"""(SELECT {select_list} FROM read_json(
        {quote_sql_string(str(staging_path))}, format = 'newline_delimited',
        columns = {{{field_types}}}, maximum_object_size = {max_object_bytes},
        hive_partitioning = false))"""
    return SqlRelation(from_clause, fields)


def _to_json_values(column: ColumnSchema, values: ColumnValues) -> ColumnValues:
    if column.data_type in ("mixed", "nested", "other"):
        return [None if value is None else to_plain_text(value) for value in values]
    if column.data_type == "duration":
        return [None if value is None else f"{value.total_seconds():f} seconds" for value in values]
    if column.data_type == "time" or column.has_time:  # Scripts also see the wall-clock time.
        return [_drop_time_zone(value) for value in values]
    return values


def _drop_time_zone(value: Any) -> Any:
    is_aware = isinstance(value, datetime.datetime | datetime.time) and value.tzinfo
    return value.replace(tzinfo=None) if is_aware else value
