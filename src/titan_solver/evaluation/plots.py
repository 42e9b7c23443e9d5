"""Draw the HTML report's two plots as SVG."""

import io

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from titan_solver.evaluation.report_tables import ScoreGrid
from titan_solver.evaluation.scoring import Score
from titan_solver.evaluation.statistics import compute_accuracy

MARKERS = "osD^vP<X>*"
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "titan",
    "text.parse_math": False,  # A dataset name may contain "$".
}


def draw_plots(grid: ScoreGrid) -> dict[str, str]:
    """Return the SVG markup of each plot, keyed by its title."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        return {
            "Accuracy by set": _plot_accuracy_by_set(grid),
            "Accuracy against tokens": _plot_accuracy_by_tokens(grid),
        }


def _plot_accuracy_by_set(grid: ScoreGrid) -> str:
    axes = _create_axes()
    method_spacing = 0.75 / len(grid.methods)
    for method_index, method in enumerate(grid.methods):
        offset = (method_index - (len(grid.methods) - 1) / 2) * method_spacing
        points = [
            (set_index + offset, grid.cells[set_name, method])
            for set_index, set_name in enumerate(grid.sets)
            if (set_name, method) in grid.cells
        ]
        _draw_series(axes, method_index, points)
    for set_index in range(1, len(grid.sets), 2):
        axes.axvspan(set_index - 0.5, set_index + 0.5, color="0.96", zorder=0)
    axes.set_xticks(range(len(grid.sets)), grid.sets, rotation=25, ha="right")
    axes.set_xlim(-0.5, len(grid.sets) - 0.5)
    return _render_svg(axes, grid.methods)


def _plot_accuracy_by_tokens(grid: ScoreGrid) -> str:
    axes = _create_axes()
    for method_index, score in enumerate(grid.pooled.values()):
        usage = score.usage
        mean_tokens = (usage.input_tokens + usage.output_tokens) / len(score.rows)
        _draw_series(axes, method_index, [(mean_tokens, score)])
    axes.set_xlabel("Tokens a question, in and out")
    axes.set_xlim(left=0)
    return _render_svg(axes, grid.methods)


def _create_axes() -> Axes:
    axes = Figure(figsize=(10, 4), layout="constrained").add_subplot()
    axes.set(ylabel="Accuracy, % (95% interval)", ylim=(-2, 102))
    axes.grid(axis="y", color="0.9")
    return axes


def _draw_series(axes: Axes, series_index: int, points: list[tuple[float, Score]]) -> None:
    """Draw the accuracy of each (x, score) pair in `points`, with its confidence interval."""
    accuracies = [compute_accuracy(score) for _, score in points]
    lower_errors = [max(0, accuracy.percent - accuracy.low) for accuracy in accuracies]
    upper_errors = [max(0, accuracy.high - accuracy.percent) for accuracy in accuracies]
    axes.errorbar(
        [x for x, _ in points],
        [accuracy.percent for accuracy in accuracies],
        [lower_errors, upper_errors],
        fmt=MARKERS[series_index % len(MARKERS)],
        color=f"C{series_index}",
        elinewidth=0.8,
        markersize=5,
    )


def _render_svg(axes: Axes, legend_labels: list[str]) -> str:
    """Return the figure of `axes` as an inline `<svg>` element, without metadata."""
    axes.legend(
        axes.containers, legend_labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    buffer = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(
        buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return "<svg" + buffer.getvalue().partition("<svg")[2]
