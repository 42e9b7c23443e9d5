"""Inference of column types, null markers, invalid cells and encodings."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.table_files import read_table, write_file
from titan_solver import UsageError
from titan_solver.datasources.loading import load_tables
from titan_solver.readers import bulk_csv
from titan_solver.tables.payload import compute_content_digest


@pytest.fixture
def parse_column(tmp_path):
    """Return a function that parses `|`-separated cells and stores its last `evidence`."""

    def parse(cells, name="v", **options):
        rows = "".join(f"r\t{cell}\n" for cell in cells.split("|"))
        result = read_table(write_file(tmp_path, f"k\t{name}\n{rows}", "t.tsv"), **options)
        parse.evidence = result.evidence
        return result.get_column(1)

    return parse


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("9.5|--|**|?|NA|7", [9.5, None, None, None, None, 7]),
        ("- $220.00|+ $15.00|($1.50)", [-220, 15, -1.5]),
        ("R$ 1.200,50|R$ 3,00", [1200.5, 3]),
        ("12 kr.|1 200,5 kr.", [12, 1200.5]),
        ("1,23,456.50|12.25", [123456.5, 12.25]),
        ("1.5|1.50|2.25", [1.5, 1.5, 2.25]),
        ("1.125|2.375|2", [1.125, 2.375, 2]),
        ("0.12345678901234567891|2", [Decimal("0.12345678901234567891"), 2]),
        ("１２．５|3", [12.5, 3]),
        ("3.9|3.10|3.11", ["3.9", "3.10", "3.11"]),
        ("1.2.24|3.11.12", ["1.2.24", "3.11.12"]),
        ("10001|02134|94105", ["10001", "02134", "94105"]),
        ("12|14|12A|16", ["12", "14", "12A", "16"]),
        ("0|1|3+|2|3+|0|1", ["0", "1", "3+", "2", "3+", "0", "1"]),
        ("2008|2009|2010-11|2012|2013|2014", ["2008", "2009", "2010-11", "2012", "2013", "2014"]),
        ("$5|€6", ["$5", "€6"]),
        ("male|NA|female", ["male", None, "female"]),
        ("M|NA|F", ["M", None, "F"]),
        ("YES|NA|NO", ["YES", None, "NO"]),
        ("DE|NA|FR|N/A", ["DE", "NA", "FR", None]),
        ("Mild|None|-", ["Mild", "None", "-"]),
        ("New York|New  York|a  b", ["New York", "New York", "a  b"]),
        ("7:30:00|30:00:00", [timedelta(hours=7.5), timedelta(hours=30)]),
        ("07:30:00|18:00:00", ["07:30:00", "18:00:00"]),
        (
            "2024-02-01|13/02/2024|3. März 2024",
            [date(2024, 2, 1), date(2024, 2, 13), date(2024, 3, 3)],
        ),
        ("2/13/2024 1:05 PM", [datetime(2024, 2, 13, 13, 5)]),
        ("3/25/67|7/14/72|1/30/90", [date(1967, 3, 25), date(1972, 7, 14), date(1990, 1, 30)]),
        ("3/25/24|7/14/29", [date(2024, 3, 25), date(2029, 7, 14)]),
    ],
)
def test_column_type_is_inferred(parse_column, cells, values):
    assert parse_column(cells) == values


@pytest.mark.parametrize(
    ("cells", "values", "quoted_cell"),
    [
        ("25/07/2024|unknown|04/08/2024", [date(2024, 7, 25), None, date(2024, 8, 4)], "'unknown'"),
        ("2024-02-28|2024-02-30", [date(2024, 2, 28), None], "'2024-02-30'"),
        ("1.250|ask Ann|12,50", [1250, None, 12.5], "'ask Ann'"),
        ("1.5|1O.5|2.5", [1.5, None, 2.5], "'1O.5'"),
        ("true|maybe|false", [True, None, False], "'maybe'"),
    ],
)
def test_invalid_cell_becomes_null_and_is_reported(parse_column, cells, values, quoted_cell):
    assert parse_column(cells) == values
    assert f"{quoted_cell} in row 3" in parse_column.evidence


@pytest.mark.parametrize(
    ("cells", "error_pattern", "options", "values"),
    [
        ("12.500|950", "--decimal-mark", {"decimal_mark": ","}, [12500, 950]),
        ("1.5|2,5", "mixes.*--decimal-mark", {"decimal_mark": "."}, [1.5, None]),
        ("1/2/2024|tbd", "--day-first", {"day_first": True}, [date(2024, 2, 1), None]),
        ("13/2/2024|2/14/2024", "--month-first", {"day_first": False}, [None, date(2024, 2, 14)]),
        ("3/25/65", "1965 or 2065.*--latest-year", {"latest_year": 2000}, [date(1965, 3, 25)]),
    ],
)
def test_option_named_in_the_error_resolves_the_ambiguity(
    parse_column, cells, error_pattern, options, values
):
    with pytest.raises(UsageError, match=error_pattern):
        parse_column(cells)
    assert parse_column(cells, **options) == values


def test_null_markers_are_configurable_and_birth_years_are_not_in_the_future(parse_column):
    assert parse_column("DE|NA|FR", missing="NA") == ["DE", None, "FR"]
    assert parse_column("Ann|NA|nobody", missing=["nobody"]) == ["Ann", "NA", None]
    assert parse_column("|".join(["4"] * 200 + ["-999"]), missing="-999")[-2:] == [4, None]
    assert parse_column("3/25/55", name="date_of_birth") == [date(1955, 3, 25)]


def test_convention_is_inferred_from_other_columns(tmp_path):
    result = read_table(write_file(tmp_path, "from;to;a;b\n01/02/2024;25/02/2024;1.250;3,5\n"))
    assert result.rows == [(date(2024, 2, 1), date(2024, 2, 25), 1250, 3.5)]
    assert "as in the other columns" in result.evidence


@given(
    st.lists(st.decimals(-(10**7), 10**7, places=2), min_size=1, max_size=150),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "{} €", "${}"]),
)
def test_numbers_round_trip_in_any_locale_format(tmp_path_factory, numbers, marks, template):
    translation = str.maketrans(",.", marks)
    cells = [template.format(f"{number:,}".translate(translation)) for number in numbers]
    path = write_file(
        tmp_path_factory.getbasetemp(), "k;n\n" + "".join(f"x;{cell}\n" for cell in cells)
    )
    assert read_table(path, keep_totals=True).get_column(1) == [float(number) for number in numbers]


def test_float32_values_keep_their_decimal_digits(tmp_path):
    frame = polars.DataFrame({"price": [19.99, None]}, schema={"price": polars.Float32})
    frame.write_parquet(tmp_path / "t.parquet")
    for source in (frame, tmp_path / "t.parquet", pandas.read_parquet(tmp_path / "t.parquet")):
        assert read_table(source).get_column(0) == [19.99, None]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "£5 tea"),
        ("cp1252", "Peña|España"),
        ("cp1252", "3 m²|5°C|½ cup"),
        ("cp1252", "Søren|Åse"),
        ("cp1252", "Hélène|crème"),
        ("cp1250", "Łódź|Gdańsk|Wrocław"),
        ("cp1250", "Győr|Pécs|Hódmezővásárhely"),
        ("cp1251", "Москва|Казань"),
        ("cp1253", "Αθήνα|Θεσσαλονίκη"),
        ("cp1254", "Eskişehir|Diyarbakır|Şanlıurfa|Kahramanmaraş"),
        ("cp932", "東京|さいたま"),
        ("cp949", "서울|부산"),
        ("cp950", "臺北|高雄|數量"),
        ("gb18030", "北京|上海|数量"),
        ("utf-16-be", "Oslo|Århus"),
    ],
)
def test_legacy_encodings_are_detected(tmp_path, encoding, words):
    text = "name,n\n" + "".join(f"{word},1\n" for word in words.split("|"))
    assert read_table(write_file(tmp_path, text.encode(encoding))).get_column(0) == words.split("|")


def test_invalid_byte_affects_only_one_character(tmp_path):
    path = write_file(tmp_path, "name,n\nJosé,1\n".encode() + b"Zo\xeb,2\n" + "Müller,4\n".encode())
    result = read_table(path)
    assert (result.get_column(0), "row 3" in result.evidence) == (
        ["José", "Zo\ufffd", "Müller"],
        True,
    )
    with pytest.raises(UsageError, match="can't be read as utf-8"):
        read_table(path, encoding="utf-8")


def test_encoding_is_detected_after_a_long_ascii_prefix(tmp_path):
    text = "name,n\n" + f"{'a' * 500},1\n" * 600 + "Hélène,2\n"
    assert read_table(write_file(tmp_path, text.encode("cp1252"))).rows[-1] == ("Hélène", 2)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_duckdb_and_python_statistics_agree(tmp_path, monkeypatch, newline):
    outliers = {4500: "w;1,5;tbd;2024-02-30;NA;", 4600: '"a;\nb";;3,25;2024-01-01 10:00;x;late'}
    rows = [
        outliers.get(
            index,
            f"w{index};{index};{index % 4 + 1}.{index % 900 + 100},5;"
            f"2024-01-{index % 28 + 1:02};k{index % 3};",
        )
        for index in range(5000)
    ]
    header = 'word;it\'s;"a""b";day;kind;note'
    path = write_file(tmp_path, newline.join(["Title", header, *rows, "", "Source: us"]))
    python_tables = load_tables(path, {})
    count_remaining_rows = bulk_csv.count_remaining_rows
    return_values = []

    def record_call(*args):
        return_values.append(count_remaining_rows(*args))
        return return_values[-1]

    monkeypatch.setattr(bulk_csv, "MIN_FILE_BYTES", 0)
    monkeypatch.setattr(bulk_csv, "count_remaining_rows", record_call)
    duckdb_tables = load_tables(path, {})
    assert return_values == [True]
    assert duckdb_tables.collect_evidence() == python_tables.collect_evidence()
    assert duckdb_tables.layout == python_tables.layout
    assert compute_content_digest(duckdb_tables["t"]) == compute_content_digest(python_tables["t"])
    assert "'tbd' in row 4503" in " ".join(python_tables.collect_evidence())


def test_content_digest_in_stored_keys_is_stable(tmp_path):
    rows = (
        f"n{index}é,{index - 9},{index % 7}.{index % 100:02},"
        f"2024-01-{index % 28 + 1:02},{index % 5 or ''}\n"
        for index in range(4100)
    )
    tables = load_tables(write_file(tmp_path, "a,b,c,d,e\n" + "".join(rows)), {})
    assert (compute_content_digest(tables["t"]), tables.collect_evidence()) == (
        "5515653867605519535a9c082e84e4ffab6c8a8e135bc25e82c392476f7cd281",
        [],
    )
