"""Create small table files, and read them with the product's readers."""

import zipfile
from typing import NamedTuple

import xlsxwriter

from titan_solver.datasources.reader_source import wrap_typed_table
from titan_solver.readers.read import open_table
from titan_solver.readers.type_inference import TypedTable
from titan_solver.settings import Settings


class ReadResult(NamedTuple):
    """A table's column names, its parsed rows, and its evidence as one string."""

    names: list[str]
    rows: list[tuple]
    evidence: str

    def get_column(self, index):
        return [row[index] for row in self.rows]


def write_file(directory, content, name="t.csv"):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


def read_table(source, **options):
    file_options = Settings(**options).file_options
    typed_table = TypedTable.from_table(open_table(source, file_options), file_options)
    table = wrap_typed_table("t", typed_table)
    rows = list(zip(*map(table.get_values, typed_table.table.keys), strict=True))
    return ReadResult(typed_table.table.keys, rows, " ".join(typed_table.evidence))


def expand_lines(text):
    """Return `text` with each ` / ` as a line break and each `<blank>` as an empty line."""
    return text.replace(" / ", "\n").replace("<blank>", "") + "\n"


def create_workbook(
    directory, rows, customize=lambda workbook, sheet: None, name="t.xlsx", **options
):
    with xlsxwriter.Workbook(
        directory / name, {"default_date_format": "dd/mm/yy", **options}
    ) as workbook:
        sheet = workbook.add_worksheet("Data")
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
        customize(workbook, sheet)
    return directory / name


def read_zip_parts(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def edit_first_sheet(path, edit):
    """Apply `edit` to the first worksheet's XML, to imitate another program's output."""
    content = read_zip_parts(path)
    content["xl/worksheets/sheet1.xml"] = edit(content["xl/worksheets/sheet1.xml"])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, part in content.items():
            file.writestr(name, part)
    return path
