"""Write recipe results: one answer or one table in any format, and anything more as a workbook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from titan_solver._support.files import open_atomic
from titan_solver._support.jsonio import to_plain_text
from titan_solver.batch.answers import AnswerBuffer, build_new_columns
from titan_solver.batch.recipe_columns import RecipeColumn
from titan_solver.errors import UsageError
from titan_solver.readers.table import Table
from titan_solver.readers.workbook import read_sheet_visibility
from titan_solver.readers.xlsx import MAX_ROWS
from titan_solver.recipes.recipe import Recipe
from titan_solver.result import Result
from titan_solver.settings import FileOptions
from titan_solver.tables.formatting import format_count, format_list
from titan_solver.values.tabular import to_table
from titan_solver.writers.answer import build_answer_contents, check_answer_path, write_answer
from titan_solver.writers.contents import NewColumns, TableContents
from titan_solver.writers.new_workbook import sanitize_sheet_name, write_workbook
from titan_solver.writers.output import ColumnAppender, check_output_path
from titan_solver.writers.sheet_charts import add_chart

SUMMARY_SHEET_NAME = "Summary"
_SUMMARY_COLUMN_WIDTHS = {"recipe": 24, "question": 60, "answer": 28, "status": 12, "notes": 90}
_RESERVED_SHEET_NAME = "history"  # Excel reserves it for change tracking.
# The status and notes of each computed column, by recipe name.
ColumnNotes = Mapping[str, tuple[str, list[str]]]


class _ChartSpec(NamedTuple):
    sheet_name: str
    rows: list[dict[Any, Any]]
    title: str
    chart_type: str | None


def check_report_path(path: Path, sources: Sequence[Path], recipe_count: int) -> None:
    """Raise `UsageError` if `path` is not a valid output. A chart requires a single recipe."""
    if recipe_count == 1:
        check_answer_path(path, sources)
        return
    for source in (*sources, None):
        check_output_path(path, source)


@dataclass
class ReportWriter:
    """Writes one report. A new file gets no wider read permissions than `source`."""

    recipes: Sequence[Recipe]
    results: Mapping[str, Result[Any]]
    computed_columns: Mapping[str, tuple[RecipeColumn, AnswerBuffer]]
    source: Path | None
    _sheets: dict[str, TableContents] = field(default_factory=dict)
    _charts: list[_ChartSpec] = field(default_factory=list)

    def write(self, path: Path, column_notes: ColumnNotes, file_options: FileOptions) -> bool:
        """Write the report to `path`. Return False if the only recipe has no answer to write."""
        tables = {id(column.table): column.table for column, _ in self.computed_columns.values()}
        if len(tables) == 1 and not self.results:
            (table,) = tables.values()
            check_output_path(path, self.source)
            appender = ColumnAppender(path, table, file_options.get("decimal_mark"))
            appender.write_columns(self._build_new_columns(table), path.parent)
        elif len(self.recipes) == 1:
            (result,) = self.results.values()
            if result.error:
                return False
            title = _format_question(self.recipes[0], result)
            write_answer(path, result.answer, title, self.source)
        elif path.suffix.lower() == ".xlsx":
            self._write_workbook(path, list(tables.values()), column_notes)
        elif self.computed_columns or any(map(_is_tabular, self.results.values())):
            raise UsageError(f"{path} can hold only one table", hint="write the report as .xlsx")
        else:
            rows = [self._build_summary_row(recipe, {}, column_notes) for recipe in self.recipes]
            write_answer(path, rows, source=self.source)
        return True

    def _build_new_columns(self, table: Table) -> NewColumns:
        buffers = [
            buffer for column, buffer in self.computed_columns.values() if column.table is table
        ]
        return build_new_columns(buffers, with_details=False)

    def _write_workbook(self, path: Path, tables: list[Table], column_notes: ColumnNotes) -> None:
        # Reserve the name and the first position of the summary sheet.
        self._sheets[SUMMARY_SHEET_NAME] = build_answer_contents([])
        locations = {}
        for recipe in self.recipes:
            result = self.results.get(recipe.name)
            if result and result.answer and _is_tabular(result):
                sheet_name = self._add_sheet(recipe.name, build_answer_contents(result.answer))
                title = _format_question(recipe, result)
                rows = to_table(result.answer)
                self._charts.append(_ChartSpec(sheet_name, rows, title, recipe.definition.chart))
                row_count_text = format_count(len(rows), "row")
                locations[recipe.name] = f"{row_count_text} in the sheet {sheet_name}"
        for table in tables:
            contents = TableContents.from_extended_table(table, self._build_new_columns(table))
            file_stem = table.grid.path.stem if table.grid.path else "data"
            sheet_name = self._add_sheet(table.grid.sheet or file_stem, contents)
            for recipe_name, (column, _) in self.computed_columns.items():
                if column.table is table:
                    locations[recipe_name] = f"A column in the sheet {sheet_name}"
        self._sheets[SUMMARY_SHEET_NAME] = build_answer_contents(
            [self._build_summary_row(recipe, locations, column_notes) for recipe in self.recipes]
        )
        self._check_replaceable(path)
        with open_atomic(path, source=self.source) as temporary_path:
            write_workbook(temporary_path, self._sheets, customize=self._customize_workbook)

    def _add_sheet(self, preferred_name: str, contents: TableContents) -> str:
        """Add a sheet, and return its name: `preferred_name`, made valid and unique."""
        if contents.row_count >= MAX_ROWS:
            raise UsageError(
                f"A sheet holds at most {MAX_ROWS:,} rows, not {contents.row_count + 1:,}",
                hint=f"run {preferred_name} alone into a .csv file",
            )
        used_names = {_RESERVED_SHEET_NAME, *map(str.lower, self._sheets)}
        base_name = sanitize_sheet_name(preferred_name)
        name = base_name
        suffix_number = len(used_names)
        while name.lower() in used_names:
            name = f"{base_name[:26]} {suffix_number}"
            suffix_number += 1
        self._sheets[name] = contents
        return name

    def _build_summary_row(
        self, recipe: Recipe, locations: Mapping[str, str], column_notes: ColumnNotes
    ) -> dict[str, Any]:
        """Return the summary of `recipe`. Its entry in `locations`, if any, replaces its answer."""
        status: str
        if result := self.results.get(recipe.name):
            question = _format_question(recipe, result)
            answer = result.answer
            status = result.status
            notes = [result.error, *result.evidence] if result.error else result.evidence
        else:
            question = recipe.question
            answer = None
            status, notes = column_notes[recipe.name]
        return {
            "recipe": recipe.name,
            "question": question,
            "answer": locations.get(recipe.name, answer),
            "status": status,
            "notes": " ".join(notes),
        }

    def _check_replaceable(self, path: Path) -> None:
        """Raise `UsageError` if `path` has a sheet that is not from an earlier such report."""
        if not path.is_file() or not path.stat().st_size:
            return
        report_sheets = {*self._sheets}
        report_sheets.update(sanitize_sheet_name(recipe.name) for recipe in self.recipes)
        lost_sheets = [name for name in read_sheet_visibility(path) if name not in report_sheets]
        if lost_sheets:
            raise UsageError(
                f"{path} has sheets that the report won't have ({format_list(lost_sheets)})",
                hint="name another file",
            )

    def _customize_workbook(self, workbook: Any) -> None:
        for sheet in workbook.worksheets():
            sheet.freeze_panes(1, 0)
        summary_sheet = workbook.get_worksheet_by_name(SUMMARY_SHEET_NAME)
        for index, width in enumerate(_SUMMARY_COLUMN_WIDTHS.values()):
            summary_sheet.set_column(index, index, width)
        for chart in self._charts:
            add_chart(workbook, chart.sheet_name, chart.rows, chart.title, chart.chart_type)


def _is_tabular(result: Result[Any]) -> bool:
    return isinstance(result.answer, list | dict)


def _format_question(recipe: Recipe, result: Result[Any]) -> str:
    input_texts = {name: to_plain_text(value) for name, value in result.inputs.items()}
    return recipe.definition.format_question(input_texts)
