"""Add a native spreadsheet chart, which updates when its cells are edited."""

from typing import Any

from titan_solver.errors import UsageError
from titan_solver.writers.chart import MAX_BARS, MAX_TITLE_LENGTH, build_plot, get_axis_positions

MAX_AUTO_CHART_SERIES = 3
_XLSXWRITER_CHART_TYPES = {"bar": "column", "line": "line", "pie": "pie"}


def add_chart(
    workbook: Any, sheet_name: str, rows: list[dict[Any, Any]], title: str, chart_type: str | None
) -> None:
    """Add a chart to the right of `rows`, which start at A1 of the sheet `sheet_name`.

    If `chart_type` is None, the type is inferred, and no chart is added if none is suitable.
    """
    try:
        plot = build_plot(rows)
    except UsageError:
        return
    header = list(map(str, rows[0]))
    row_count = len(rows)
    series_names = [plot.measure] if plot.measure else list(plot.series)
    value_indexes = [header.index(name) for name in series_names if name in header]
    label_indexes = [index for index in range(len(header)) if index not in value_indexes]
    is_chartable = label_indexes and row_count > 1 and len(value_indexes) <= MAX_AUTO_CHART_SERIES
    if chart_type is None and is_chartable:
        if not plot.measure and get_axis_positions(plot):
            chart_type = "line"
        elif row_count <= MAX_BARS:
            chart_type = "bar"
    if chart_type not in _XLSXWRITER_CHART_TYPES or not value_indexes:
        return
    if chart_type == "pie":
        value_indexes = value_indexes[:1]
    chart = workbook.add_chart({"type": _XLSXWRITER_CHART_TYPES[chart_type]})
    for index in value_indexes:
        series = {
            "name": [sheet_name, 0, index],
            "values": [sheet_name, 1, index, row_count, index],
        }
        if label_indexes:
            first_index = label_indexes[0]
            last_index = label_indexes[-1] if label_indexes[-1] < value_indexes[0] else first_index
            series["categories"] = [sheet_name, 1, first_index, row_count, last_index]
        chart.add_series(series)
    # XlsxWriter treats a title such as `=Summary!A1` as a formula. The leading space and the
    # lookalike of "!" prevent that.
    safe_title = f" {title[:MAX_TITLE_LENGTH]}".replace("!", "ǃ")
    chart.set_title({"name": safe_title, "name_font": {"size": 11}})
    chart.set_legend({"none": len(value_indexes) == 1 and chart_type != "pie"})
    chart.set_size({"width": 720, "height": 400})
    workbook.get_worksheet_by_name(sheet_name).insert_chart(1, len(header) + 1, chart)
