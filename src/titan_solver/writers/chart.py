"""Choose a chart type for a table and render it with matplotlib. No model is involved."""

import datetime
import math
import re
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

lazy import matplotlib
lazy from matplotlib.axes import Axes
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import FuncFormatter, MaxNLocator

from titan_solver._support.jsonio import to_plain_text
from titan_solver.errors import UsageError
from titan_solver.values.tabular import iter_layouts

MAX_BARS = 40
MAX_SERIES = 10
MAX_MARKERS = 40
MAX_TITLE_LENGTH = 240
_MAX_LABEL_LENGTH = 36
_MAX_PANELS = 4
_MAX_SHARED_SCALE_RATIO = 20
_TIME_COLUMN_NAME = re.compile(r"(?i)year|month|week|day|hour|quarter|date")
_STYLE: Any = {
    "text.parse_math": False,  # Otherwise "$5 to $10" is parsed as mathtext.
    "svg.fonttype": "none",  # Emit labels as text, so that any writing system renders.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
}


class Plot(NamedTuple):
    """The data of a chart. Each of `series` has one value for each of `labels`.

    `measure` names the value column if the series were pivoted from a single column.
    """

    label_name: str
    labels: list[Any]
    series: dict[str, list[float]]
    measure: str = ""


def draw_chart(rows: list[dict[Any, Any]], title: str, path: Path, image_format: str) -> None:
    """Render `rows` to `path` as a line chart if the labels are continuous, else as bars."""
    plot = build_plot(rows)
    positions = get_axis_positions(plot)
    if positions is None and len(plot.labels) > MAX_BARS:
        title += f" (the largest {MAX_BARS} of {len(plot.labels):,})"
        plot = _select_largest_bars(plot)
    panels = _group_series_into_panels(plot)
    if positions:
        size_inches = (8, 1.5 + 3 * len(panels))
        grid_shape = (len(panels), 1)
    else:
        bars_height = len(plot.labels) * (0.2 + 0.12 * len(panels[0]))
        size_inches = (4 + 4 * len(panels), max(2.6, 1.4 + bars_height))
        grid_shape = (1, len(panels))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        canvas = Figure(figsize=size_inches, dpi=150, layout="constrained")
        axes_grid = canvas.subplots(
            *grid_shape, squeeze=False, sharex=bool(positions), sharey=not positions
        )
        for axes, series_names in zip(axes_grid.flat, panels, strict=True):
            panel_plot = plot._replace(series={name: plot.series[name] for name in series_names})
            if positions:
                _draw_lines(axes, panel_plot, positions)
            else:
                _draw_bars(axes, panel_plot)
            if len(series_names) > 1:
                _draw_legend(axes, series_names)
        if title:
            wrapped_title = textwrap.fill(_replace_unprintable(title)[:MAX_TITLE_LENGTH], 80)
            canvas.suptitle(wrapped_title, x=0.01, ha="left")
        canvas.savefig(path, format=image_format)


def build_plot(rows: list[dict[Any, Any]]) -> Plot:
    """Split the columns of `rows` into labels and series. Raise `UsageError` if none is numeric."""
    layout = next(iter_layouts(rows), None)
    if not layout or not layout.numeric_indexes:
        raise UsageError(
            "The answer has no numeric column to draw", hint="save it as .csv or .xlsx"
        )
    names = [name or "" for name in layout.column_names]
    columns = list(zip(*layout.rows, strict=True))
    value_indexes = [
        index
        for index in layout.numeric_indexes[:-1]
        if not _is_label_column(names[index], columns[index], index)
    ]
    value_indexes.append(layout.numeric_indexes[-1])
    key_indexes = [index for index in range(len(names)) if index not in value_indexes]
    series = {
        names[index]: [math.nan if cell is None else float(cell) for cell in columns[index]]
        for index in value_indexes
    }
    if not key_indexes and len(rows) == 1:
        return Plot("", names, {"value": [value for (value,) in series.values()]})
    if len(key_indexes) == 2 and len(value_indexes) == 1:
        if _parse_times(columns[key_indexes[1]]) and not _parse_times(columns[key_indexes[0]]):
            key_indexes.reverse()  # Time belongs on the axis.
        label_index, group_index = key_indexes
        measure = names[value_indexes[0]]
        if pivot := _pivot_series(columns[label_index], columns[group_index], series[measure]):
            return Plot(names[label_index], *pivot, measure=measure)
    labels: list[Any]
    if not key_indexes:
        labels = list(range(1, len(rows) + 1))
    elif len(key_indexes) == 1:
        labels = list(columns[key_indexes[0]])
    else:
        labels = [
            ", ".join(to_plain_text(row[index]) for index in key_indexes) for row in layout.rows
        ]
    label_name = ", ".join(names[index] for index in key_indexes)
    return Plot(label_name, labels, dict(list(series.items())[:MAX_SERIES]))


def get_axis_positions(plot: Plot) -> list[Any] | None:
    """Return each label's position on a continuous axis, or None if `plot` should use bars."""
    if len(plot.labels) <= 3:
        return None
    if times := _parse_times(plot.labels):
        return times
    is_numeric = all(type(label) in (int, float) for label in plot.labels)
    is_continuous = len(plot.labels) > MAX_BARS or _TIME_COLUMN_NAME.search(plot.label_name)
    return plot.labels if is_numeric and is_continuous else None


def _pivot_series(
    label_cells: Sequence[Any], group_cells: Sequence[Any], values: list[float]
) -> tuple[list[Any], dict[str, list[float]]] | None:
    """Return the distinct labels and one series for each group.

    Return None if there are too many groups, no label repeats, or a (label, group) pair repeats.
    """
    pairs = list(zip(label_cells, map(to_plain_text, group_cells), strict=True))
    labels = list(dict.fromkeys(label for label, _ in pairs))
    groups = list(dict.fromkeys(group for _, group in pairs))
    if len(groups) > MAX_SERIES or len(labels) == len(pairs) or len(set(pairs)) < len(pairs):
        return None
    value_by_pair = dict(zip(pairs, values, strict=True))
    return labels, {
        group: [value_by_pair.get((label, group), math.nan) for label in labels] for group in groups
    }


def _is_label_column(name: str, cells: tuple[Any, ...], column_index: int) -> bool:
    """Return whether a numeric column identifies the rows, as a column of years does."""
    if _TIME_COLUMN_NAME.fullmatch(name) and all(isinstance(cell, int) for cell in cells):
        return True
    return column_index == 0 and len(cells) > 1


def _parse_times(labels: Sequence[Any]) -> list[Any] | None:
    """Return `labels` as years or naive datetimes, or None if any label is neither."""
    if all(type(label) is int and 1800 < label < 2200 for label in labels):
        return list(labels)
    try:
        return [_parse_iso_time(to_plain_text(label)) for label in labels]
    except ValueError:
        return None


def _parse_iso_time(text: str) -> datetime.datetime:
    """Parse an ISO 8601 month, date or datetime in extended format, and drop its time zone."""
    if text[4:5] != "-":
        raise ValueError(f"{text!r} is not in the extended ISO 8601 format")
    if len(text) == len("YYYY-MM"):
        text += "-01"
    return datetime.datetime.fromisoformat(text).replace(tzinfo=None)


def _select_largest_bars(plot: Plot) -> Plot:
    """Return `plot` limited to the `MAX_BARS` labels with the largest first-series magnitude."""
    first_series = next(iter(plot.series.values()))
    magnitudes = [0 if math.isnan(value) else abs(value) for value in first_series]
    indexes = sorted(range(len(magnitudes)), key=lambda index: -magnitudes[index])[:MAX_BARS]
    series = {name: [values[index] for index in indexes] for name, values in plot.series.items()}
    return plot._replace(labels=[plot.labels[index] for index in indexes], series=series)


def _group_series_into_panels(plot: Plot) -> list[list[str]]:
    """Return each panel's series names. Series of very different magnitudes get separate panels."""
    magnitudes = [
        max((abs(value) for value in values if not math.isnan(value)), default=0)
        for values in plot.series.values()
    ]
    scales_differ = max(magnitudes) > _MAX_SHARED_SCALE_RATIO * min(magnitudes)
    if scales_differ and not plot.measure and len(magnitudes) <= _MAX_PANELS:
        return [[name] for name in plot.series]
    return [list(plot.series)]


def _draw_bars(axes: Axes, plot: Plot) -> None:
    height = 0.8 / len(plot.series)
    for series_index, values in enumerate(plot.series.values()):
        positions = [index - 0.4 + height * (series_index + 0.5) for index in range(len(values))]
        bars = axes.barh(positions, values, height, label=str(series_index))
        axes.bar_label(bars, [_format_number(value) for value in values], padding=3, fontsize=8)
    axes.set_yticks(range(len(plot.labels)), list(map(_format_label, plot.labels)))
    axes.set(ylim=(len(plot.labels) - 0.5, -0.5), xlabel=_format_value_axis_title(plot))
    axes.margins(x=0.15)
    axes.grid(axis="x")
    axes.xaxis.set(major_locator=MaxNLocator(5), major_formatter=FuncFormatter(_format_number))


def _draw_lines(axes: Axes, plot: Plot, positions: list[Any]) -> None:
    if len(set(positions)) < len(positions):
        line_format = "o"  # Repeated positions make a scatter plot.
    elif len(positions) <= MAX_MARKERS:
        line_format = "o-"
    else:
        line_format = "-"
    for series_index, values in enumerate(plot.series.values()):
        x_values, y_values = zip(*sorted(zip(positions, values, strict=True)), strict=True)
        axes.plot(x_values, y_values, line_format, markersize=4, label=str(series_index))
    x_title = "" if plot.label_name == "name" else _format_label(plot.label_name)
    axes.set(xlabel=x_title, ylabel=_format_value_axis_title(plot))
    axes.grid(axis="y")
    axes.yaxis.set_major_formatter(FuncFormatter(_format_number))
    if isinstance(positions[0], datetime.datetime):
        locator = AutoDateLocator(minticks=3)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_legend(axes: Axes, series_names: list[str]) -> None:
    handles, _ = axes.get_legend_handles_labels()
    labels = map(_format_label, series_names)
    axes.legend(handles, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _format_value_axis_title(plot: Plot) -> str:
    name = plot.measure
    if not name and len(plot.series) == 1:
        (name,) = plot.series
    return "" if name == "value" else _format_label(name.replace("_", " "))


def _format_number(number: float, tick_position: object = None) -> str:
    """Format a bar or tick label. `FuncFormatter` passes `tick_position`, which is unused."""
    if math.isnan(number):
        return ""
    return f"{number:,.2f}".rstrip("0").rstrip(".") if abs(number) >= 1 else f"{number:.3g}"


def _format_label(value: Any) -> str:
    text = "(missing)" if value is None else _replace_unprintable(to_plain_text(value))
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:_MAX_LABEL_LENGTH]}…"


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
