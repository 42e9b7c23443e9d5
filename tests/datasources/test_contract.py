"""The `DataSource` contract, checked against every implementation."""

import datetime
import json

import polars
import pytest

from titan_solver import UsageError
from titan_solver._support.duckdb_utils import connect_duckdb
from titan_solver.datasources.dataframe import DataFrameSource
from titan_solver.datasources.file import FileSource
from titan_solver.readers import bulk_csv, bulk_parquet

ROW_COUNT = 9000  # More than two batches
COLUMNS = {
    "city": [["Oslo", "Lima", "Pune"][index % 3] for index in range(ROW_COUNT)],
    "amount": [None if index == 8500 else index % 97 for index in range(ROW_COUNT)],
    "day": [datetime.date(2024, 1, 1 + index % 28) for index in range(ROW_COUNT)],
}


@pytest.fixture(params=["csv", "parquet", "polars", "rows"])
def source(request, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk_csv, "MIN_FILE_BYTES", 0)
    monkeypatch.setattr(bulk_parquet, "MIN_ROWS", 0)
    frame = polars.DataFrame(COLUMNS)
    if request.param == "polars":
        return DataFrameSource(frame, "sales", {})
    if request.param == "rows":
        return DataFrameSource(frame.to_dicts(), "sales", {})
    path = tmp_path / f"sales.{request.param}"
    getattr(frame, f"write_{request.param}")(path)
    return FileSource(path, "sales", {})


@pytest.fixture
def schema(source):
    (schema,) = source.list_tables()
    return schema


def test_list_tables_describes_columns_and_row_count(schema):
    assert schema.row_count == ROW_COUNT
    assert [(column.name, column.data_type, column.has_nulls) for column in schema.columns] == [
        ("city", "text", False),
        ("amount", "number", True),
        ("day", "date", False),
    ]


def test_iter_batches_yields_requested_columns_in_order_and_is_repeatable(source, schema):
    expected_rows = list(zip(COLUMNS["day"], COLUMNS["amount"], strict=True))
    for _ in range(2):
        batches = list(source.iter_batches(schema.name, ["day", "amount"]))
        assert len(batches) > 1
        assert [row for batch in batches for row in zip(*batch, strict=True)] == expected_rows


def test_read_column_returns_all_values(source, schema):
    assert {name: list(source.read_column(schema.name, name)) for name in COLUMNS} == COLUMNS


def test_preview_column_returns_the_same_subset_of_rows_for_each_column(source, schema):
    previews = [source.preview_column(schema.name, name) for name in COLUMNS]
    preview_rows = list(zip(*previews, strict=True))
    all_rows = list(zip(*COLUMNS.values(), strict=True))
    assert len(preview_rows) < ROW_COUNT
    assert preview_rows[:100] == all_rows[:100]
    assert set(preview_rows) <= set(all_rows)


def test_sql_relation_returns_the_same_values(source, schema):
    relation = source.get_sql_relation(schema.name, list(COLUMNS))
    if isinstance(source, DataFrameSource):
        assert relation is None
        return
    city, amount, day = relation.column_expressions
    query = f"SELECT {city}, ({amount})::INT, ({day})::DATE FROM {relation.from_clause}"
    with connect_duckdb() as connection:
        assert connection.execute(query).fetchall() == list(zip(*COLUMNS.values(), strict=True))


def test_fingerprint_is_none_or_detects_changes(source, schema):
    fingerprint = source.get_fingerprint()
    if isinstance(source, DataFrameSource):
        assert fingerprint is None
        return
    assert json.dumps(source.get_fingerprint()) == json.dumps(fingerprint)
    source.path.write_bytes(source.path.read_bytes() + b"\n")
    assert source.get_fingerprint() != fingerprint
    with pytest.raises(UsageError, match="has changed"):
        source.get_sql_relation(schema.name, ["city"])


def test_config_has_the_keys_that_traces_store(source):
    expected_path = str(source.path) if isinstance(source, FileSource) else None
    config = json.loads(json.dumps(source.to_config()))
    assert config == {"path": expected_path, "name": "sales", "options": {}}
