"""Describe an upload to a client: its tables, and how each was parsed."""

from typing import Any

from titan_solver.errors import UsageError
from titan_solver.readers.read import WORKBOOK_SUFFIXES, open_sheets
from titan_solver.readers.table import Table
from titan_solver.readers.type_inference import infer_columns
from titan_solver.readers.workbook import read_sheet_visibility
from titan_solver.server.client_messages import format_client_error, to_client_message
from titan_solver.server.columns import PREVIEW_ROWS
from titan_solver.server.uploads import Upload
from titan_solver.settings import FileOptions
from titan_solver.tables.cells import format_cell
from titan_solver.tables.schema import collect_column_evidence


def describe_upload(upload: Upload) -> dict[str, Any]:
    """Parse `upload`, and return its description.

    The first table's fields are repeated at the top level, since most files have only one table.
    """
    path = upload.path
    file_options = upload.file_options
    tables = [_describe_table(table, file_options) for table in open_sheets(path, file_options)]
    sheets = list(read_sheet_visibility(path)) if path.suffix.lower() in WORKBOOK_SUFFIXES else []
    return {"id": upload.id, "name": path.name, **tables[0], "sheets": sheets, "tables": tables}


def _describe_table(table: Table, file_options: FileOptions) -> dict[str, Any]:
    """Return the schema, first rows and parsing evidence of `table`.

    The errors in `unclear` prevent questions about the table, but not always a computed column.
    """
    preview_rows = [
        list(map(format_cell, block.get_row(row_index)))
        for block in table.limit_rows(PREVIEW_ROWS).iter_blocks()
        for row_index in range(len(block))
    ]
    error_messages = []
    if table.ambiguity_error:
        error_messages.append(to_client_message(table.ambiguity_error))
    if first_row_error := next(iter(table.row_errors.values()), None):
        error_messages.append(to_client_message(first_row_error))
    evidence = list(table.evidence)
    data_types = []
    try:
        columns = infer_columns(table, file_options)
        data_types = [column.data_type for column in columns]
        evidence += collect_column_evidence(columns)
        for column in columns:
            column.check_formulas_cached()
    except UsageError as error:
        error_messages.append(format_client_error(error))
    return {
        "sheet": table.grid.sheet,
        "columns": table.keys,
        "types": data_types,
        "rows": preview_rows,
        "count": table.row_count,
        "evidence": [*map(to_client_message, evidence), *error_messages],
        "unclear": error_messages,
    }
