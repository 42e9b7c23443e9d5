"""Detection of a file's header, records, totals and footnotes."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.table_files import expand_lines, read_table, write_file
from titan_solver import UsageError
from titan_solver.readers.grid import iter_chunk_lines
from titan_solver.readers.read import open_table, open_tables
from titan_solver.readers.records import Dialect, read_chunks

FRUIT = "fruit,kg / Pear,12 / Plum,25 / Kiwi,7"
SHOPS = "area,shop,sold / East,A,4 / East,B,9 / {} / West,C,2 / West,D,6 / West,E,1 / {}"
LEDGER = "day,text,sum / 2024-03-01,Tea,-3.20 / 2024-03-02,Pay,90.00 / 2024-03-04,Bus,-2.10"


@pytest.fixture
def read_csv(tmp_path):
    """Return a function that reads a CSV file written in the notation of `expand_lines`."""
    return lambda text, **options: read_table(write_file(tmp_path, expand_lines(text)), **options)


@pytest.mark.parametrize(
    "footer",
    [
        "Total,44",
        ",44",
        "Yhteensä,44",
        "合計,44",
        "Whole harvest,44",
        "HARVEST,44",
        "<blank> / Total,44",
        "Total,44 / Average,14.7",
        "=====,==== / Total,44",
        "-----,----- / Total,44 / =====,=====",
        "Total,44 / Prepared by Ann",
        "Total,44 / <blank> / Source: a survey, of sorts",
        "<blank> / Provisional",
        "* Estimated,",
        "_______ / © Fruit Board",
        "Figures for the last week are not yet complete",
    ],
)
def test_trailing_totals_and_footnotes_are_excluded(read_csv, footer):
    result = read_csv(f"{FRUIT} / {footer}")
    assert result.rows == [("Pear", 12), ("Plum", 25), ("Kiwi", 7)]
    assert "left out" in result.evidence


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SHOPS.format("East total,,13", "West total,,9 / Total,,22"), [4, 9, 2, 6, 1]),
        (SHOPS.format("East yekun,,13", "West yekun,,9"), [4, 9, 2, 6, 1]),
        (SHOPS.format(",,13", ",,9 / ,,22"), [4, 9, 2, 6, 1]),
        (SHOPS.format("East,Total,13 / <blank>", "West,Total,9"), [4, 9, 2, 6, 1]),
        (SHOPS.format("East,Sum,13", "West,Sum,9 / South,F,5 / South,Sum,5"), [4, 9, 2, 6, 1, 5]),
        ("a,n / Total,44 / Pear,12 / Plum,25 / Kiwi,7", [12, 25, 7]),
        ("a,n / Pear,12 / Plum,25 / Total,44 / Ugli,7", [12, 25, 7]),
        ("a,b,n / East,,13 / East,A,4 / East,B,9 / West,,8 / West,C,2 / West,D,6", [4, 9, 2, 6]),
        ("a,n / Desk,40 / Lamp,20 / Subtotal,60 / Tax,6 / Total,66", [40, 20, 6]),
        ("a,n / Pear,1204.5 / Plum,377.25 / Kiwi,19.1 / Jami,1600.85", [1204.5, 377.25, 19.1]),
        ("a,n / Pear,137 / Plum,242 / Kiwi,58 / Hammasi,437", [137, 242, 58]),
        ("a,n / Pear,14% / Plum,43% / Kiwi,44% / Total,100%", [0.14, 0.43, 0.44]),
        ("a,n / East,13 / Ann,5 / Bob,8 / West,9 / Cy,9 / Grand Total,22", [5, 8, 9]),
        ("a,n / Ann,5 / Bob,8 / East,13 / Cy,3 / Di,6 / West,9 / Total,22", [5, 8, 3, 6]),
        ("a,n / Ann,4 / Max,9 / Total,13", [4, 9]),
        ("a,n / Ann,4 / Bob,9 / Min,4 / Mean,6.5", [4, 9]),
        ("a,n / Ann,90 / Bob,80 / Cy,70 / Mean,80 / Max,90", [90, 80, 70]),
        ("a,n / Ann,90 / Bob,80 / Cy,70 / Average,80", [90, 80, 70]),
        (
            "a,n / Rent,60 / Tea,31 / Carried forward,91 / Brought forward,91 / Gas,4 / Total,95",
            [60, 31, 4],
        ),
        ("a,n / Jan,4 / Feb,9 / Q1 total,13 / Apr,2 / May,6 / Q2 total,8", [4, 9, 2, 6]),
        (
            "a,n / Fees,40 / Tips,90 / Total in,130 / Rent,20 / Gas,60 / Total out,80 / Net,50",
            [40, 90, 20, 60, 50],
        ),
        ("year,n / 2021,5 / 2022,8 / Total,13", [5, 8]),
        ("a;n / Pear;1.200,5 / Plum;800 / Summe;2.000,5", [1200.5, 800]),
        ("no,price,n / 1,2.5,5 / 2,3.5,8 / 3,1.5,1 / ,,14", [5, 8, 1]),
        (
            "land,year,n / Peru,2021,3 / Peru,2022,4 / World,2021,8 / World,2022,11"
            " / Chad,2021,5 / Chad,2022,7",
            [3, 4, 5, 7],
        ),
    ],
)
def test_totals_are_excluded_at_any_position(read_csv, text, expected):
    assert read_csv(text).get_column(-1) == expected


@pytest.mark.parametrize(
    "text",
    [
        "name,n / Ada,1 / Bo,2 / Mary Ann,3",
        "name,n / Ada,10 / Bob,20 / Eve,30 / Ian,60",
        "name,n / Ada,1 / Bob,1 / Eve,2 / Ian,4 / Max,8 / Una,16",
        "firm,n / Shell,10 / Total,4 / Eni,20",
        "name,day,n / Ada,2024-01-02,4 / Bo,2024-01-03,5 / Cy,,9",
        "day,text,n / 2024-01-02,Bill,120.35 / 2024-01-03,Bill,80.11 / 2024-01-04,Bill,33.33"
        " / 2024-01-09,Paid in full,233.79",
        "size,stock / XS,none / 36,5 / 38,7 / 40,2",
        "day,n,note / Pending,, / 2024-01-15,5,a / 2024-01-16,7,b",
        "name,n / Ann,n/a / Bob,1 / Eve,2 / Ian,1",
        "name,n / Ann,in progress / Bob,1 / Eve,2 / Ian,1",
        "state,a,b / Utah,(D),(D) / Iowa,1,5 / Ohio,2,8 / Maine,7,1",
        "name,a,b / Ann,A,C / Bob,1,5 / Eve,2,8 / Ian,7,1",
        "rating,n / Great,10 / Awful,14 / Average,12",
        "q,n / One?,1 / Two?,2 / Six?,3 / What is the total of one and five?,6 / Ten?,10",
        "item,n / Soap,1 / Tea,2 / Jam,3 / Colgate Total,6 / Oil,2 / Total Wine,1",
        "name,n / Ann,4 /   Bob,9 /   Cy,2 / Di,7 /   Ed,1",
        "name,grade / Ann,A / Bob,1 / Eve,2 / Ian,1",
        "name,n / Ada,1 / Bo,2 / Mary Ann,",
        "q,expected / How many legs has a cat?, / Why?,3 / What is the longest of these words?,",
        "name,n / Ada,1 / <blank> / Bo,unknown / Cy,5 / Di,9",
        "name,town / Ada,Rome / Bo,Oslo / <blank> / Cy,Bern / Di,Riga / Ed,Graz",
        "name,n / <blank> / Ada,1 / <blank> / Bo,7 / <blank> / Cy,",
    ],
)
def test_records_are_never_excluded(read_csv, text):
    assert (
        len(read_csv(text).rows) == len([row for row in expand_lines(text).splitlines() if row]) - 1
    )


@pytest.mark.parametrize("group_size", [2, 3, 90])
@pytest.mark.parametrize("root_labels", [[], ["Island"]])
def test_outline_parent_rows_are_totals(tmp_path, root_labels, group_size):
    groups = {"North": range(7, 7 + group_size), "South": range(30, 30 + group_size)}
    units_sold = [number for group in groups.values() for number in group]
    rows = ["place,sold", *(f"{name},{sum(units_sold)}" for name in root_labels)]
    for name, group in groups.items():
        rows += [
            f"{'  ' * len(root_labels)}{name},{sum(group)}",
            *(f"    Town,{amount}" for amount in group),
        ]
    assert read_table(write_file(tmp_path, "\n".join(rows))).get_column(1) == units_sold


def test_trailing_min_and_max_rows_are_ambiguous(read_csv):
    text = f"{FRUIT} / Min,7 / Max,25"
    with pytest.raises(UsageError, match=r"Row 5 .*Min.* --drop-totals or --keep-totals"):
        read_csv(text)
    assert read_csv(text, drop_totals=True).get_column(1) == [12, 25, 7]
    assert len(read_csv("stat,n / std,3 / min,7 / max,25").rows) == 3


def test_options_override_total_detection(read_csv):
    with pytest.raises(UsageError, match=r"Row 5 .* --drop-totals or --keep-totals"):
        read_csv(f"{FRUIT} / Total,50")
    assert read_csv(f"{FRUIT} / Total,50", drop_totals=True).get_column(1) == [12, 25, 7]
    assert read_csv(f"{FRUIT} / Total,44", keep_totals=True).get_column(1) == [12, 25, 7, 44]
    assert "Row 5 is the sum" in read_csv(f"{FRUIT} / Lime,44").evidence
    assert read_csv(f"{FRUIT} / Lime,44", drop_totals=True).get_column(1) == [12, 25, 7]


def test_first_row_that_sums_the_other_rows_is_reported(read_csv):
    world = "area,n / World,100 / Asia,59 / Africa,18 / Europe,9 / Americas,13 / Oceania,1"
    with pytest.raises(UsageError, match=r"Row 2 .*World.* is the sum .* --drop-totals"):
        read_csv(world)
    assert read_csv(world, drop_totals=True).get_column(1) == [59, 18, 9, 13, 1]
    assert len(read_csv(world, keep_totals=True).rows) == 6
    assert "Row 2 is the sum" in read_csv("name,n / Ian,60 / Eve,30 / Bob,20 / Ada,10").evidence


@settings(max_examples=20)
@given(st.lists(st.lists(st.integers(1, 9999), min_size=2, max_size=90), min_size=1, max_size=5))
def test_subtotals_are_excluded_at_any_table_size(tmp_path_factory, groups):
    rows = ["area,shop,sold"]
    for group_index, group in enumerate(groups):
        rows += [
            f"Area{group_index},s{group_index}x{index},{units_sold}"
            for index, units_sold in enumerate(group)
        ]
        rows.append(f"Area{group_index} Total,,{sum(group)}")
    units_sold = [number for group in groups for number in group]
    path = write_file(
        tmp_path_factory.getbasetemp(), "\n".join([*rows, f"Total,,{sum(units_sold)}"])
    )
    assert read_table(path).get_column(2) == units_sold


@pytest.mark.parametrize(
    "preamble",
    [
        "Statement",
        "Statement, March",
        "Account,Giro / Balance,120.00 / <blank>",
        "Account:,Giro, / From:,2024-03-01, / ,,",
        "Account,Giro / Holder,Ann",
        "Account,Giro / Number,12345678 / Balance,120.00 / <blank>",
        "Account,Giro / Holder,Ann / Currency,EUR / <blank>",
        "Account,Holder,Balance / 1234,Ann,120.00 / <blank>",
        "# exported 2024-03-31, by hand, twice, again / # in euros",
        ",Statement, / ,,",
    ],
)
def test_preamble_is_excluded(read_csv, preamble):
    result = read_csv(f"{preamble} / {LEDGER}")
    assert (result.names, result.get_column(2)) == (["day", "text", "sum"], [-3.2, 90, -2.1])
    assert "above the table" in result.evidence


@pytest.mark.parametrize(
    ("text", "names", "row_count"),
    [
        ("a,In,,Out, / ,n,kg,n,kg / x,1,2,3,4 / y,5,6,7,9", "a|In n|In kg|Out n|Out kg", 2),
        (",In,In,Out,Out / a,n,kg,n,kg / x,1,2,3,4 / y,5,6,7,9", "a|In n|In kg|Out n|Out kg", 2),
        ("Title / a,Men,,All / ,2021,2022, / x,1,2,3 / y,5,6,7", "a|Men 2021|Men 2022|All", 2),
        ("id,P,,Age / ,Cat,Dog,Say / 1,Cat,,old / 2,,Dog,young", "id|P Cat|P Dog|Age Say", 2),
        ("id,Cycle?,Age / ,Response,Response / 7,Yes,old / 9,No,young", "id|Cycle?|Age", 2),
        ("site,depth,heat / ,(m),°C / A,5,7.5 / B,6,8.5", "site|depth|heat", 2),
        ("id,n,kg / ,$,- / 7,5,7.5 / 9,6,8.5", "id|n|kg", 2),
        ("id,depth / ,fathoms / a,5 / b,6", "id|depth", 2),
        (
            ",n,n,kg,kg / ,min,max,min,max / a,,,, / x,1,2,3,4 / y,5,6,7,9",
            "a|n min|n max|kg min|kg max",
            2,
        ),
        (" id | name / ----+----- /   1 | Ann /   2 | Bob / (2 rows)", "id|name", 2),
        ("a,b / ---,--- / x,1 / y,2", "a|b", 2),
        ("land,2019,2020 / Peru,31,32 / Chad,15,16", "land|2019|2020", 2),
        ("land,2024-01-31,2024-02-29 / Peru,31,32", "land|2024-01-31|2024-02-29", 1),
        ("Ann,2019,2021 / Bob,2015,2020", "column_1|column_2|column_3", 2),
        ("4.5 / 6.25 / 7", "column_1", 3),
        ("a,a_3,a / 1,2,3", "a|a_3|a_3_3", 1),
        (",value / x,1 / y,2", "column_1|value", 2),
        (",,a,b, / ,,1,2, / ,,3,5,", "a|b", 2),
        ('"mpg","cyl" / "1",21,6 / "2",22.8,4', "column_1|mpg|cyl", 2),
        ("Heights in cm / <blank> / height / 170 / 182", "height", 2),
        ("a,b / x,1 / a,b / y,2 / <blank> / Page 2 / a,b / z,4", "a|b", 3),
    ],
)
def test_header_is_detected(read_csv, text, names, row_count):
    result = read_csv(text)
    assert ("|".join(result.names), len(result.rows)) == (names, row_count)


def test_options_override_header_and_delimiter_detection(read_csv):
    assert read_csv("Ann,Rome / Bob,Oslo", no_header=True).get_column(0) == ["Ann", "Bob"]
    assert read_csv("10,20 / 3,4", header_row=1).names == ["10", "20"]
    assert read_csv("x,y / a,b / c,d", header_row=2).rows == [("c", "d")]
    assert read_csv("a,b / ,kg / x,1 / y,2", header_row=1).get_column(0) == ["", "x", "y"]
    assert "row 6" in read_csv(f"{FRUIT} / <blank> / a,b / x,1", header_row=1).evidence
    assert read_csv("a b / 1 2", delimiter=" ").rows == [(1, 2)]
    assert read_csv("Doe,Jane / Roe,Ann", delimiter="none").rows == [("Roe,Ann",)]
    with pytest.raises(UsageError, match=r"Row 9 .* is blank"):
        read_csv(FRUIT, header_row=9)


def test_record_containing_a_required_name_is_not_a_header(tmp_path):
    for text in ("field,kind / id,int / name,text / age,int", "word / id / name / age"):
        assert open_table(write_file(tmp_path, expand_lines(text)), {}, ["name"]).row_count == 3
    path_with_title = write_file(tmp_path, expand_lines("Our new pupils / name / Ann"))
    assert open_table(path_with_title, {}, ["name"]).header == ["name"]


def test_unnamed_column_with_values_only_in_a_later_chunk_is_included(tmp_path):
    result = read_table(write_file(tmp_path, ",a,\n" + ",1,\n" * 4500 + "x,2,y\n"))
    assert (result.rows[-1], len(result.rows)) == (("x", 2, "y"), 4501)


@pytest.mark.parametrize(
    ("text", "second_table_values"),
    [
        (f"{FRUIT} / <blank> / month,goal / Jan,50 / Feb,60", [50, 60]),
        (f"{FRUIT} / <blank> / Goals / month,low,high / Jan,1,50 / Feb,2,60", [50, 60]),
        (f"Sold / {FRUIT} / <blank> / Left / fruit,kg / Pear,50 / Plum,60", [50, 60]),
        (f"{FRUIT} / Total,44 / <blank> / who,town / Ann,Rome / Bob,Oslo", ["Rome", "Oslo"]),
        ("fruit,kg,,month,goal / Pear,12,,Jan,50 / Plum,25,,Feb,60 / Kiwi,7,,,", [50, 60]),
    ],
)
def test_separate_tables_are_not_merged(read_csv, tmp_path, text, second_table_values):
    with pytest.raises(UsageError, match=r"2 tables.*--table-number"):
        read_csv(text)
    assert read_csv(text, table_number=1).get_column(1) == [12, 25, 7]
    assert read_csv(text, table_number=2).get_column(-1) == second_table_values
    assert [table.row_count for table in open_tables(tmp_path / "t.csv", {})] == [3, 2]


@pytest.mark.parametrize("title", ["Sales, first quarter", "Sales,Q1", "Konto:;12 / <blank>"])
@pytest.mark.parametrize("row_count", [2, 60])
def test_comma_in_title_does_not_affect_delimiter_detection(read_csv, title, row_count):
    result = read_csv(f"{title} / Ort;Tag;Betrag, EUR" + " / Ost;Mo;1.633,89" * row_count)
    assert result.rows == [("Ost", "Mo", 1633.89)] * row_count


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('a,n / "Big" Al,1 / Cy,2', ['"Big" Al', "Cy"]),
        ('a,n / "open,1 / Bo,2 / "Cy",4', ['"open', "Bo", "Cy"]),
        ('a,n / "Al,1 / Bo,2 / 5 inch",4', ['"Al', "Bo", '5 inch"']),
        ('a,b,n / x,red,1 / y,",2 / z,",4', ["x", "y", "z"]),
        ('a,n / "Main St / Rome, Italy",1 / Bo,2', ["Main St\nRome, Italy", "Bo"]),
        ('n,a / 1,"Main St / Rome,Italy" / 2,x', [1, 2]),
        ('q / "Why, then? / How? / "Who?"', ['"Why, then?', "How?", "Who?"]),
        ("q / Is 1,000 big? / Is 2,000 big?", ["Is 1,000 big?", "Is 2,000 big?"]),
        ("name / Doe, Jane / Roe, Ann / Poe, Ed", ["Doe, Jane", "Roe, Ann", "Poe, Ed"]),
        ("id,tags / 1,a;b;c / 2,d;e;f", [1, 2]),
    ],
)
def test_quotes_and_delimiters_in_cells_preserve_cell_boundaries(read_csv, text, cells):
    assert read_csv(text).get_column(0) == cells


CELLS = st.text('ab ,"\n', max_size=6).map(lambda text: f"x{text}")


@given(st.lists(st.tuples(st.integers(0, 9).map(str), CELLS, CELLS), min_size=1, max_size=8))
def test_csv_module_output_round_trips(rows):
    file = io.StringIO(newline="")
    csv.writer(file).writerows(rows)
    file.seek(0)
    lines = iter_chunk_lines(read_chunks(file, Dialect(","), {}))
    assert [tuple(line.cells) for line in lines] == rows


def test_external_files_are_read_correctly_or_reported_as_ambiguous(shared):
    for case in map(json.loads, (shared / "files" / "expected.jsonl").read_text().splitlines()):
        try:
            result = read_table(shared / "files" / case["file"])
        except UsageError:
            assert case.get("may_ask"), case
            continue
        assert len(result.rows) == case["rows"], case
        if "sum" in case:
            assert sum(filter(None, result.get_column(-1))) == pytest.approx(case["sum"]), case
