"""A batch's output is its input file, unchanged except for the appended columns."""

import datetime
import os
import re
import sys
import zipfile
from pathlib import Path

import polars
import pytest
from python_calamine import CalamineWorkbook

from tests.support.files import read_json_lines
from tests.support.script_model import SKILLS, FakeScriptModel
from tests.support.table_files import (
    create_workbook,
    edit_first_sheet,
    expand_lines,
    read_table,
    read_zip_parts,
    write_file,
)
from titan_solver import Solver, UsageError

PRODUCT_QUESTION = "What is {a} times {b}?"
DIVISION_QUESTION = "What is {a} over {b}?"
OPERAND_ROWS = [["k", "a", "b"], ["x", 2, 3], ["y", 4, 5]]
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")


@pytest.fixture
def model():
    return FakeScriptModel(
        SKILLS
        | {
            "Divide {a} by {b}.": "{'whole': a // b, 'rest': a % b}",
            "Day {a} of 2024?": "__import__('datetime').date(2024, 1, a)",
            'Mark "{word}".': "word + '✓'",
        }
    )


@pytest.fixture
def append_answers(solver, tmp_path):
    def run_batch(source, output="out.csv", question=PRODUCT_QUESTION, **options):
        source = write_file(tmp_path, source) if isinstance(source, str | bytes) else source
        run_batch.summary = solver.solve_file(
            source, tmp_path / output, question=question, **options
        )
        return tmp_path / output

    return run_batch


def read_sheet(path, name="Data"):
    workbook = CalamineWorkbook.from_path(path)
    return workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
        skip_empty_area=False
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_csv_lines_are_preserved(append_answers, encoding):
    rows = {
        "Größen, März": "",
        "": "",
        "Ort;a;b": ";answer;status;error",
        '"Köln";1,5;3': ";4,5;confirmed;",
        ";;": "",
        '"Ost;\nWest";1.000;2': ";2000;confirmed;",
        "Summe;1.001,5;5": ";;;",
        "Quelle: Büro": "",
    }
    output = append_answers("\r\n".join(rows).encode(encoding))
    assert output.read_bytes() == "\r\n".join(map("".join, rows.items())).encode(encoding)
    assert (
        append_answers.summary.rows,
        "total in row 7" in " ".join(append_answers.summary.evidence),
    ) == (2, True)


def test_malformed_rows_are_aligned_without_data_loss(append_answers):
    content = 'é,a,b,c\n"Al,2,3\n'.encode() + b"\xff\xc3\xa9,1,2,z\nx,1,2,3,extra\n"
    _, unbalanced_quote_row, invalid_byte_row, overlong_row = (
        append_answers(content).read_bytes().splitlines()
    )
    assert (unbalanced_quote_row, invalid_byte_row) == (
        b'"""Al",2,3,,6,confirmed,',
        b"\xff\xc3\xa9,1,2,z,2,confirmed,",
    )
    assert re.fullmatch(rb"x,1,2,3,,failed,.*more cells.*,extra", overlong_row)


def test_single_column_and_headerless_files(append_answers):
    output = append_answers("word\na, b\n", question='Reverse "{word}".')
    assert output.read_text() == 'word,answer,status,error\n"a, b","b ,a",confirmed,\n'
    output = append_answers("2,3\n4,5\n", question="What is {column_1} times {column_2}?", limit=1)
    assert output.read_text() == "2,3,6,confirmed,\n"


def test_unencodable_answer_switches_the_output_to_utf_8(append_answers):
    output = append_answers("word,n\ncrème,1\n".encode("cp1252"), question='Mark "{word}".')
    assert "crème,1,crème✓" in output.read_text("utf-8-sig")
    assert "output is UTF-8" in append_answers.summary.evidence[-1]


def test_workbook_content_and_formatting_are_preserved(append_answers, tmp_path):
    def customize_workbook(workbook, sheet):
        sheet.write_formula("B5", "=1+3", workbook.add_format({"bold": True}), 4)
        sheet.write_formula("B6", "=SUM(B4:B5)", None, 6)
        sheet.write_url("A4", "internal:Other!A1", string="x")
        sheet.write_blank("E4", None, workbook.add_format({"italic": True}))
        sheet.set_row(4, options={"hidden": True})
        sheet.autofilter("A3:C5")
        workbook.add_worksheet("Other").write_formula("A1", "=Data!B4", None, 2)

    source = create_workbook(
        tmp_path, [["Title"], [], *OPERAND_ROWS, ["Total"]], customize_workbook
    )
    output = append_answers(source, "out.xlsx", name="area")
    assert [row[3:] for row in read_sheet(output)[2:]] == [
        ["area", "area_status", "area_error"],
        [6, "confirmed", ""],
        [20, "confirmed", ""],
        ["", "", ""],
    ]
    before = read_zip_parts(source)
    after = read_zip_parts(output)
    sheet_part = "xl/worksheets/sheet1.xml"
    assert {name for name in before if before[name] != after[name]} == {sheet_part, "xl/styles.xml"}
    preserved_fragments = re.findall(
        rb'<c r="[ABC]\d".*?</c>|hidden="1"|<hyperlinks>.*', before[sheet_part]
    )
    assert all(fragment in after[sheet_part] for fragment in preserved_fragments)
    assert (b'autoFilter ref="A3:F5"' in after[sheet_part], after[sheet_part].count(b'r="E4"')) == (
        True,
        1,
    )


def test_new_columns_align_with_an_offset_table_and_a_multirow_header(append_answers, tmp_path):
    rows = [[], [], *(["", *row] for row in OPERAND_ROWS), [], ["", "z", 1, 7]]
    output = append_answers(create_workbook(tmp_path, rows), "out.xlsx")
    assert [row[4] for row in read_sheet(output)] == ["", "", "answer", 6, 20, "", 7]
    output = append_answers(
        expand_lines("k,In,,Out, / ,a,b,a,b / x,1,2,3,4 / y,5,6,7,9"),
        question=PRODUCT_QUESTION.replace("{", "{Out "),
    )
    assert (read_table(output).names[4:6], read_table(output).get_column(5)) == (
        ["Out b", "answer"],
        [12, 63],
    )


def test_ods_input_keeps_the_values_of_all_sheets(append_answers, tmp_path):
    def render_cell(value_type, value, text):
        attributes = f'o:value-type="{value_type}"'
        if value:
            value_attribute = "time-value" if value_type == "time" else "value"
            attributes += f' o:{value_attribute}="{value}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    def render_row(*cells):
        elements = (xml if xml[0] == "<" else render_cell("string", "", xml) for xml in cells)
        return f"<table:table-row>{''.join(elements)}</table:table-row>".replace(" o:", " office:")

    data_xml = render_row("zip", "a", "b", "time") + render_row(
        render_cell("float", 501, "00501"),
        render_cell("float", 2, 2),
        render_cell("float", 3, 3),
        render_cell("time", "PT30H00M00S", "30:00"),
    )
    namespaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text"))
    rows_by_sheet = {"Data": data_xml, "About": render_row("Hello")}.items()
    sheets = "".join(
        f'<table:table table:name="{name}">{rows}</table:table>' for name, rows in rows_by_sheet
    )
    with zipfile.ZipFile(source := tmp_path / "t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f"<office:body {namespaces}>{sheets}</office:body>")
    output = append_answers(source, "out.xlsx")
    assert read_sheet(output)[1][:5] == ["00501", 2, 3, datetime.timedelta(hours=30), 6]
    assert read_sheet(output, "About") == [["Hello"]]


def test_defined_table_includes_the_new_columns(append_answers, tmp_path):
    def add_defined_table(workbook, sheet):
        sheet.add_table("A1:C3", {"columns": [{"header": name} for name in OPERAND_ROWS[0]]})

    output = append_answers(
        create_workbook(tmp_path, OPERAND_ROWS, add_defined_table), "out.xlsx", "Day {a} of 2024?"
    )
    table = CalamineWorkbook.from_path(output, load_tables=True).get_table_by_name("Table1")
    assert table.columns == ["k", "a", "b", "answer", "status", "error"]
    assert table.to_python()[1][3] == datetime.date(2024, 1, 4)


def test_sheet_with_namespace_prefixes_and_no_cell_references(append_answers, tmp_path):
    def add_namespace_prefix(xml):
        xml = re.sub(rb"<(/?)(?=[a-z])", rb"<\1x:", re.sub(rb' r="\w+"', b"", xml))
        return xml.replace(b"xmlns=", b"xmlns:x=")

    output = append_answers(
        edit_first_sheet(create_workbook(tmp_path, OPERAND_ROWS), add_namespace_prefix), "out.xlsx"
    )
    assert read_sheet(output)[2] == ["y", 4, 5, 20, "confirmed", ""]


def test_existing_workbook_with_other_sheets_is_not_replaced(append_answers, model, tmp_path):
    existing_output = create_workbook(
        tmp_path, OPERAND_ROWS, lambda workbook, _: workbook.add_worksheet("Budget"), "out.xlsx"
    )
    for source in (create_workbook(tmp_path, OPERAND_ROWS), "a,b\n1,2\n"):
        with pytest.raises(UsageError, match=r"sheets that the output won't have .*Budget"):
            append_answers(source, "out.xlsx")
    assert (model.calls, CalamineWorkbook.from_path(existing_output).sheet_names) == (
        0,
        ["Data", "Budget"],
    )
    for _ in range(2):
        assert read_sheet(append_answers(tmp_path / "t.xlsx", "again.xlsx"))[1][3] == 6


def test_output_beyond_the_column_limit_is_rejected(append_answers, model):
    names = ["a", "b", *(f"c{index}" for index in range(16_380))]
    with pytest.raises(UsageError, match="16,384 columns, not 16,385"):
        append_answers(",".join(names) + "\n2,3\n", "out.xlsx")
    assert not model.calls


@requires_posix
def test_output_permissions_are_no_wider_than_the_source(solver, tmp_path):
    source = write_file(tmp_path, "a,b\n2,3\n")
    output = tmp_path / "out.csv"
    modes = []

    def record_modes(progress):
        modes.extend(path.stat().st_mode & 0o077 for path in tmp_path.glob(".out*/**/*.sqlite*"))
        modes.extend(path.stat().st_mode & 0o077 for path in tmp_path.glob(".out*"))

    source.chmod(0o600)
    solver.solve_file(source, output, question=PRODUCT_QUESTION, on_progress=record_modes)
    store_stat = Path(os.environ["TITAN_HOME"], "scripts.sqlite").stat()
    assert (output.stat().st_mode & 0o777, set(modes), store_stat.st_mode & 0o077) == (
        0o600,
        {0},
        0,
    )
    output.chmod(0o640)
    solver.solve_file(source, output, question=PRODUCT_QUESTION)
    assert output.stat().st_mode & 0o777 == 0o640


@requires_posix
def test_trace_permissions_are_no_wider_than_the_table(solver, tmp_path):
    source = write_file(tmp_path, "a,b\n2,3\n")
    trace = tmp_path / "trace.json"
    source.chmod(0o600)
    solver.solve("How many rows?", data=source, trace=trace)
    assert trace.stat().st_mode & 0o777 == 0o600


def test_later_questions_use_previous_answers_and_their_parts(append_answers):
    questions = [
        "Divide {a} by {b}.",
        "What is {split_rest} plus {a}?",
        "What is {more} times {b}?",
    ]
    output = append_answers("a,b\n17,5\n9,\n", question=questions, name=["split", "more", "last"])
    table = read_table(output)
    assert table.names[2:7] == ["split_whole", "split_rest", "split_status", "split_error", "more"]
    assert [table.rows[0][index] for index in (2, 3, 6, 9)] == [3, 2, 19, 95]
    assert "split_rest has no answer" in table.rows[1][8]
    assert (append_answers.summary.rows, append_answers.summary.failed) == (2, 3)


def test_default_names_of_answer_and_part_columns(append_answers):
    questions = ["Divide {a} by {b}.", PRODUCT_QUESTION]
    names = read_table(append_answers("a,b,rest\n17,5,x\n", question=questions)).names[3:]
    assert names[:5] == ["whole", "titan_rest", "status", "error", "answer_2"]
    (line,) = read_json_lines(
        append_answers("a,b\n17,5\n", "out.jsonl", questions, name=["d", "p"])
    )
    assert (line["d"], line["d_rest"], line["p"]) == ({"whole": 3, "rest": 2}, 2, 85)
    assert line["p_inputs"] == {"a": 17, "b": 5}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"name": "A"}, "already a column A"),
        (
            {"question": [PRODUCT_QUESTION, DIVISION_QUESTION], "name": ["one"]},
            "each --question a --name",
        ),
        ({"question": [PRODUCT_QUESTION, "What is {c} plus 1?"]}, "no header with c"),
        (
            {"question": [PRODUCT_QUESTION, DIVISION_QUESTION], "examples": [("1,2", 2)]},
            "one --question at a time",
        ),
    ],
)
def test_invalid_names_are_rejected_before_any_model_call(
    append_answers, model, options, expected_message
):
    with pytest.raises(UsageError, match=expected_message):
        append_answers("a,b\n2,3\n", **options)
    assert not model.calls


def test_converted_formats_keep_total_rows_without_answers(append_answers, solver, tmp_path):
    content = expand_lines("k,a,b / x,2,3 / y,4,5 / Total,6,8")
    first, _, total = read_json_lines(append_answers(content, "out.jsonl"))
    assert (first["answer"], "total in row 4" in first["evidence"][0]) == (6, True)
    assert (total["k"], total["answer"], total["status"]) == ("Total", None, None)
    assert polars.read_parquet(append_answers(content, "out.parquet"))["answer"].to_list() == [
        6,
        20,
        None,
    ]
    assert [row[3] for row in read_sheet(append_answers(content, "out.xlsx"), "Sheet1")[1:]] == [
        6,
        20,
        "",
    ]
    results = solver.solve_many(tmp_path / "t.csv", question=PRODUCT_QUESTION)
    assert [(result.answer, result.evidence[0]) for result in results][1] == (
        20,
        first["evidence"][0],
    )


def test_solver_applies_its_file_options(model, tmp_path):
    path = write_file(tmp_path, expand_lines("k,a,b / x,2,3 / y,4,5 / Total,6,8"))
    results = Solver(model=model, keep_totals=True).solve_many(path, question=PRODUCT_QUESTION)
    assert [result.answer for result in results] == [6, 20, 48]
