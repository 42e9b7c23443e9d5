"""Read a custom dataset: a table with the columns `input`, `target` and optionally `data`."""

from pathlib import Path
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.events import Event
from titan_solver.readers.columns import Column
from titan_solver.readers.header import has_names
from titan_solver.readers.read import open_table
from titan_solver.readers.table import Table
from titan_solver.settings import FileOptions, Settings
from titan_solver.tables.cells import UncachedFormula, is_blank
from titan_solver.tables.column_stats import ColumnStats
from titan_solver.values.compare import parse_value

REQUIRED_COLUMNS = ("input", "target")
MAX_FILE_BYTES = 256 * 2**20


def read_custom_dataset(path: Path, settings: Settings) -> list[tuple[Any, ...]]:
    """Return a (question, target, table paths) tuple for each row of the file at `path`."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path} exceeds the size limit of 256 MiB", hint="split it")
    # A target that equals the sum of the others does not make its row a total row.
    options = settings.file_options | {"keep_totals": True}
    table = open_table(path, options, REQUIRED_COLUMNS)
    table.check_readable()
    cells = _read_columns(table, REQUIRED_COLUMNS)
    questions = cells["input"]
    targets = cells["target"]
    if not questions:
        raise UsageError(f"{path} has no rows", hint="add a question and its target")
    for row_number in questions:
        for column_name in REQUIRED_COLUMNS:
            if _is_missing(cells[column_name][row_number]):
                raise UsageError(
                    f"Row {row_number} of {path} has no {column_name}",
                    hint="fill it in or remove it",
                )
    evidence = list(table.evidence)
    if not table.is_typed:
        parsed_targets, parsing_evidence = _parse_targets(table, targets, options)
        targets |= parsed_targets
        evidence += parsing_evidence
    for line in evidence:
        settings.on_event(Event("note", line))
    table_paths = _read_table_paths(table, path) if has_names(table.header, ["data"]) else {}
    return [
        (str(question).strip(), targets[row_number], table_paths.get(row_number, []))
        for row_number, question in questions.items()
    ]


def _read_columns(table: Table, column_names: tuple[str, ...]) -> dict[str, dict[int, Any]]:
    """Return the cells of `table`, keyed by column name and then by row number."""
    column_indexes = {name: table.get_column_index(name) for name in column_names}
    cells: dict[str, dict[int, Any]] = {name: {} for name in column_names}
    for block in table.iter_blocks():
        for name, index in column_indexes.items():
            cells[name].update(zip(block.row_numbers, block.get_column(index), strict=True))
    return cells


def _is_missing(cell: Any) -> bool:
    """Return whether `cell` is blank, a formula without a cached value, or NaN."""
    return is_blank(cell) or cell is UncachedFormula or cell != cell


def _parse_targets(
    table: Table, targets: dict[int, Any], options: FileOptions
) -> tuple[dict[int, Any], list[str]]:
    """Return the numbers and dates in `targets`, parsed and keyed by row number, and the evidence.

    The column mixes types, so its numbers are parsed as one column and its dates as another.
    """
    texts = {row_number: cell for row_number, cell in targets.items() if isinstance(cell, str)}
    data_types = {
        row_number: ColumnStats().classify_text(text.strip()).data_type
        for row_number, text in texts.items()
    }
    column_index = table.get_column_index("target")
    parsed_targets = {}
    evidence: list[str] = []
    for data_type in ("number", "date"):
        row_numbers = [row_number for row_number in texts if data_types[row_number] == data_type]
        cells = [texts[row_number] for row_number in row_numbers]
        stats = ColumnStats()
        stats.add_cells(cells, row_numbers)
        column = Column(table, column_index, stats, options, prefer_numbers=True)
        evidence += column.collect_evidence().values()
        if not cells:
            continue
        for row_number, value in zip(row_numbers, column.parse_cells(cells), strict=True):
            if value is not None:
                parsed_targets[row_number] = value
    return parsed_targets, evidence


def _read_table_paths(table: Table, dataset_path: Path) -> dict[int, list[str]]:
    """Return the absolute paths in the `data` column, keyed by row number.

    Each cell contains a path or a list of paths, relative to the directory of `dataset_path`.
    """
    table_paths = {}
    for row_number, cell in _read_columns(table, ("data",))["data"].items():
        paths = [(dataset_path.parent / name).absolute() for name in _parse_file_names(cell)]
        for path in paths:
            if not path.is_file():
                raise UsageError(
                    f"Row {row_number} of {dataset_path} names {path}, which is not a file",
                    hint="correct its `data` cell",
                )
        table_paths[row_number] = [str(path) for path in paths]
    return table_paths


def _parse_file_names(cell: Any) -> list[str]:
    value = parse_value(cell) if isinstance(cell, str) and cell.startswith("[") else cell
    if isinstance(value, list):
        return [str(name).strip() for name in value]
    if is_blank(cell):
        return []
    return [str(cell).strip()]
