"""An edit gives scripts and queries the same rows, and has a stored form."""

import json
from datetime import date, datetime

import polars
import pytest

from tests.support.table_files import write_file
from titan_solver.datasources.loading import load_tables
from titan_solver.settings import Settings
from titan_solver.sql.edited_tables import apply_edit, compute_edit_signature
from titan_solver.sql.edits import (
    ClearRange,
    Deduplicate,
    DropNullRows,
    KeepRows,
    ReplaceValues,
    SetCells,
    deserialize_edit,
    serialize_edit,
)
from titan_solver.sql.run import evaluate_query
from titan_solver.values.codec import encode

COLUMNS = ("id", "city", "net price", "day")
ROWS = [
    (1, "Köln", 10.5, date(2025, 1, 5)),
    (2, "koeln", -1, date(2025, 2, 6)),
    (2, "koeln", -1, date(2025, 2, 6)),
    (3, "Bonn", None, date(1900, 1, 1)),
    (1, "O'Fallon", 12.25, None),
    (4, "北京", 9999, date(2025, 3, 7)),
]
LARGE_ROW_COUNT = 50_001
SPECIAL_TEXTS = ["O'Neil", 'say "hi"', "x'); SELECT 1; --", "a\\b", "NULL", "a, [b]", "$1 ? {c}"]


def replace_cells(column_name, values_by_index):
    column_index = COLUMNS.index(column_name)
    return [
        (*row[:column_index], values_by_index[index], *row[column_index + 1 :])
        if index in values_by_index
        else row
        for index, row in enumerate(ROWS)
    ]


def select_rows(*indexes):
    return [ROWS[index] for index in indexes]


STORED_EDITS = [
    (
        ReplaceValues("city", (("koeln", "Köln"), ("北京", None))),
        replace_cells("city", {1: "Köln", 2: "Köln", 5: None}),
    ),
    (
        ReplaceValues("city", (("Köln", "O'Fallon"), ("O'Fallon", "Köln"))),
        replace_cells("city", {0: "O'Fallon", 4: "Köln"}),
    ),
    (ClearRange("net price", -1, -1), replace_cells("net price", {1: None, 2: None})),
    (ClearRange("net price", 12.25, 9999.0), replace_cells("net price", {4: None, 5: None})),
    (ClearRange("day", date(1900, 1, 1), date(1900, 1, 1)), replace_cells("day", {3: None})),
    (
        SetCells("net price", ((0, None), (3, 7.75)), ("id",)),
        replace_cells("net price", {0: None, 3: 7.75}),
    ),
    (SetCells("net price", ((3, 7.125),)), replace_cells("net price", {3: 7.125})),
    (SetCells("id", ((4, 2.5),)), replace_cells("id", {4: 2.5})),
    (SetCells("day", ((4, date(2025, 4, 8)),)), replace_cells("day", {4: date(2025, 4, 8)})),
    (Deduplicate(COLUMNS), select_rows(0, 1, 3, 4, 5)),
    (Deduplicate(("id",)), select_rows(0, 1, 3, 5)),
]
TEMPORARY_EDITS = [
    (KeepRows("city", "O'Fallon"), select_rows(4)),
    (DropNullRows("net price"), select_rows(0, 1, 2, 4, 5)),
]


def load_table(source):
    return load_tables({"t": source}, Settings().file_options)


def read_script_rows(tables, row_count):
    table = tables["t"]
    rows = []
    for batch in table.iter_batches(list(table.columns)):
        rows += zip(*batch, strict=True)
    assert len(rows) == table.row_count
    return rows[:row_count]


def read_query_rows(tables, row_count):
    sql = f"SELECT * FROM {tables.get_query_name('t')} ORDER BY rowid LIMIT {row_count}"
    return [tuple(row.values()) for row in run_query(sql, tables)]


def run_query(sql, tables):
    return evaluate_query(sql, tables, 20, datetime.now().astimezone())


@pytest.fixture(scope="module", params=["small frame", "large csv"])
def tables(request, tmp_path_factory):
    """`ROWS`, followed in a large table by rows that only `KeepRows` affects."""
    rows = list(ROWS)
    if request.param == "large csv":
        rows += [(index, "Oslo", 5.5, date(2025, 6, 1)) for index in range(6, LARGE_ROW_COUNT)]
    frame = polars.DataFrame(rows, schema=COLUMNS, orient="row")
    if request.param == "small frame":
        return load_table(frame)
    return load_table(write_file(tmp_path_factory.mktemp("edits"), frame.write_csv()))


@pytest.mark.parametrize(("edit", "expected_rows"), STORED_EDITS + TEMPORARY_EDITS)
def test_scripts_and_queries_get_the_edited_rows(tables, edit, expected_rows):
    edited = apply_edit(tables, "t", edit)
    filler_count = 0 if isinstance(edit, KeepRows) else tables["t"].row_count - len(ROWS)
    expected_count = len(expected_rows) + filler_count

    assert read_script_rows(edited, len(expected_rows)) == expected_rows
    assert read_query_rows(edited, len(expected_rows)) == expected_rows
    assert edited["t"].row_count == expected_count
    assert run_query(f"SELECT count(*) FROM {edited.get_query_name('t')}", edited) == expected_count
    assert read_query_rows(tables, len(ROWS)) == ROWS


def test_edits_compose_with_the_row_indexes_of_the_previous_result(tables):
    for edit in (Deduplicate(COLUMNS), SetCells("city", ((2, "Lima"),)), ClearRange("id", 4, 4)):
        tables = apply_edit(tables, "t", edit)
    expected_rows = [*ROWS[:2], (3, "Lima", *ROWS[3][2:]), ROWS[4], (None, *ROWS[5][1:])]
    assert read_script_rows(tables, 5) == read_query_rows(tables, 5) == expected_rows


@pytest.mark.parametrize("edit", [edit for edit, _ in STORED_EDITS])
def test_serialization_round_trips_through_json(edit):
    assert deserialize_edit(json.loads(json.dumps(serialize_edit(edit)))) == edit


@pytest.mark.parametrize("edit", [edit for edit, _ in TEMPORARY_EDITS])
def test_temporary_edit_has_no_stored_form(edit):
    with pytest.raises(ValueError, match="no stored form"):
        serialize_edit(edit)


@pytest.mark.parametrize("record", [None, "clear", ["drop", "id"], ["clear", "id", 1]])
def test_invalid_record_is_rejected(record):
    with pytest.raises(ValueError, match="not a table edit"):
        deserialize_edit(encode(record))


@pytest.mark.parametrize("text", SPECIAL_TEXTS)
def test_text_with_quotes_stays_text(text):
    column_name = """it's "name\""""
    tables = load_table(polars.DataFrame({"id": [1, 2, 3], column_name: [f"{text}!", "b", "c"]}))
    tables = apply_edit(tables, "t", ReplaceValues(column_name, ((f"{text}!", "a"), ("b", text))))
    tables = apply_edit(tables, "t", SetCells(column_name, ((2, text),)))
    expected_rows = [(1, "a"), (2, text), (3, text)]
    assert read_script_rows(tables, 3) == read_query_rows(tables, 3) == expected_rows


def test_edit_leaves_the_file_and_other_tables_unchanged(tmp_path):
    content = "id,score\n1,-1\n2,5\n"
    paths = {name: write_file(tmp_path, content, f"{name}.csv") for name in ("t", "other")}
    tables = load_tables(paths, Settings().file_options)
    edited = apply_edit(tables, "t", ClearRange("score", -1, -1))
    assert run_query("SELECT sum(score) FROM t", edited) == 5
    assert run_query("SELECT sum(score) FROM other", edited) == 4
    assert paths["t"].read_text() == content


def test_signature_of_a_file_changes_only_with_the_affected_rows(tmp_path):
    def compute_signature(scores):
        polars.DataFrame({"score": scores}).write_csv(tmp_path / "t.csv")
        tables = load_table(tmp_path / "t.csv")
        return compute_edit_signature(tables, "t", ClearRange("score", 900, 999))

    signature = compute_signature([5, 950, 7])
    assert compute_signature([6, 950, 7, 8]) == signature
    assert compute_signature([5, 951, 7]) != signature
    assert compute_signature([5, 950, 7, 950]) != signature
