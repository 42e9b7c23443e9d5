"""Build SQL relations with which DuckDB reads a large CSV or Parquet file directly.

A relation is built only if it produces exactly the values that `readers/` would.
"""

from collections.abc import Sequence

from titan_solver._support.duckdb_utils import quote_sql_string
from titan_solver.readers import bulk_csv, bulk_parquet
from titan_solver.readers.columns import Column
from titan_solver.readers.type_inference import TypedTable
from titan_solver.tables.column_stats import MAX_DISTINCT_TEXTS
from titan_solver.tables.source import SqlRelation

_PADDING_PATTERN = r"^[\s\pZ]+|[\s\pZ]+$"
_ISO_WITHOUT_OFFSET_PATTERN = r"\d{4}-\d\d-\d\d([T ][\d:.]+Z?)?"
_UNSUPPORTED_CELL_ERROR = "error('A cell requires the Python reader')"


def build_file_relation(typed_table: TypedTable, column_names: Sequence[str]) -> SqlRelation | None:
    """Return a relation for `column_names`, or None if the file or a column is not supported."""
    table = typed_table.table
    indexes = [table.keys.index(name) for name in column_names]
    columns = [(typed_table.columns[index], table.column_indexes[index]) for index in indexes]
    if bulk_csv.supports_table(table):
        from_clause = bulk_csv.build_records_relation(table)
        expressions = [_build_csv_expression(column, f"c{index}") for column, index in columns]
    elif bulk_parquet.supports_table(table):
        from_clause = bulk_parquet.build_parquet_relation(table)
        expressions = [
            _build_parquet_expression(
                column,
                cell_sql=bulk_parquet.quote_column_name(table, index),
                arrow_type=str(table.grid.schema.types[index]),
            )
            for column, index in columns
        ]
    else:
        return None
    supported = [expression for expression in expressions if expression is not None]
    return SqlRelation(from_clause, supported) if len(supported) == len(columns) else None


def _build_csv_expression(column: Column, cell_sql: str) -> str | None:
    """Return SQL that parses the string `cell_sql` as `column` does, or None if unsupported."""
    if column.data_type == "text":
        return _build_text_expression(column, cell_sql)
    stats = column.stats
    mixes_conventions = any(cell_format.convention for cell_format in column.invalid_formats)
    if len(stats.text_counts) >= MAX_DISTINCT_TEXTS or mixes_conventions:
        return None
    null_texts = [text for text in stats.text_counts if column.parse_text(text) is None]
    value_sql = _replace_with_null(cell_sql, null_texts)
    if column.data_type == "number":
        is_plain = stats.affixes <= {("", ""), ("-", "")} and not stats.has_formatted_digits
        is_supported = is_plain and column.decimal_mark == "." and not stats.null_markers
        return value_sql if is_supported else None
    if column.data_type == "date":
        is_iso = f"regexp_full_match({value_sql}, {quote_sql_string(_ISO_WITHOUT_OFFSET_PATTERN)})"
        return (
            f"CASE WHEN {is_iso} THEN {value_sql} "
            f"WHEN {value_sql} IS NOT NULL THEN {_UNSUPPORTED_CELL_ERROR} END"
        )
    return value_sql if column.data_type == "truth" else None


def _build_text_expression(column: Column, cell_sql: str) -> str | None:
    if column.has_whitespace_variants:
        return None
    trimmed = f"regexp_replace({cell_sql}, {quote_sql_string(_PADDING_PATTERN)}, '', 'g')"
    is_trimmed_ascii = f"regexp_full_match({cell_sql}, '[!-~]([ -~]*[!-~])?')"
    normalized = (
        f"IF({is_trimmed_ascii}, {cell_sql}, nfc_normalize(replace({trimmed}, chr(160), ' ')))"
    )
    null_texts = [text for text in ("", *column.stats.text_counts) if column.is_missing(text)]
    return _replace_with_null(f"coalesce({normalized}, '')", null_texts)


def _build_parquet_expression(column: Column, cell_sql: str, arrow_type: str) -> str | None:
    """Return SQL for the values of `column`, stored as `arrow_type`, or None if unsupported."""
    if column.stats.null_markers or "tz=" in arrow_type:
        return None
    if arrow_type in ("float", "double"):
        number_sql = cell_sql
        if arrow_type == "float":  # Widening through a string keeps 19.99 from becoming 19.989999.
            number_sql = f"CAST(CAST({cell_sql} AS VARCHAR) AS DOUBLE)"
        return f"CASE WHEN isfinite({cell_sql}) THEN {number_sql} END"
    supported_types = ("text",) if "string" in arrow_type else ("number", "date", "truth")
    return cell_sql if column.data_type in supported_types else None


def _replace_with_null(cell_sql: str, null_texts: list[str]) -> str:
    if not null_texts:
        return cell_sql
    literals = ", ".join(map(quote_sql_string, null_texts))
    return f"CASE WHEN {cell_sql} NOT IN ({literals}) THEN {cell_sql} END"
