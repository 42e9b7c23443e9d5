"""Build a report's tables as plain strings, which each output format then renders."""

from dataclasses import dataclass, replace
from statistics import fmean

from titan_solver.evaluation.paper import CAVEAT, REPORTED_ACCURACY
from titan_solver.evaluation.scoring import Score
from titan_solver.evaluation.statistics import compute_accuracy, compute_paired_difference

POOLED_SET_NAME = "all rows"
MISSING_CELL = "–"


@dataclass(frozen=True)
class ReportTable:
    """One table of a report, as text cells."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str


class ScoreGrid:
    """Scores indexed by dataset and method.

    `cells` maps (set name, method) to a score. `pooled` maps a method to its score on all datasets.
    """

    def __init__(self, scores: list[Score]) -> None:
        self.sets = list(dict.fromkeys(score.set for score in scores))
        self.methods = list(dict.fromkeys(score.method for score in scores))
        self.cells = {(score.set, score.method): score for score in scores}
        self.pooled = {}
        for method in self.methods:
            method_scores = [score for score in scores if score.method == method]
            self.pooled[method] = Score(
                set=POOLED_SET_NAME,
                method=method,
                rows=[row for score in method_scores for row in score.rows],
                planned=sum(score.planned for score in method_scores),
            )

    def get_set_scores(self, set_name: str) -> dict[str, Score]:
        """Return the scores on `set_name`, keyed by method."""
        return {
            method: self.cells[set_name, method]
            for method in self.methods
            if (set_name, method) in self.cells
        }


def build_tables(grid: ScoreGrid) -> list[ReportTable]:
    """Return the report's non-empty tables, in display order."""
    tables = [
        _build_overview_table(grid),
        _build_confirmation_table(grid),
        _build_accuracy_table(grid),
        _build_pooled_difference_table(grid),
        _build_set_difference_table(grid),
        _build_paper_comparison_table(grid),
    ]
    return [table for table in tables if table.rows]


def _format_accuracy(score: Score) -> str:
    accuracy = compute_accuracy(score)
    return f"{accuracy.percent:.1f} ({accuracy.low:.0f}–{accuracy.high:.0f})"


def _build_overview_table(grid: ScoreGrid) -> ReportTable:
    rows = []
    for method, score in grid.pooled.items():
        usage = score.usage
        row_count = len(score.rows)
        rows.append(
            [
                method,
                f"{score.correct}/{row_count}",
                _format_accuracy(score),
                f"{usage.calls / row_count:.2f}",
                f"{usage.input_tokens / row_count:.0f}",
                f"{usage.output_tokens / row_count:.0f}",
                f"{usage.seconds / row_count:.1f}",
                "unknown" if usage.cost is None else f"${usage.cost:.4f}",
            ]
        )
    header = ["Method", "Right", "Accuracy %"]
    header += ["Calls", "Tokens in", "Tokens out", "Seconds", "Cost"]
    note = (
        "Brackets hold 95% Wilson intervals. Calls, tokens and seconds (spent in model calls) are "
        "means for a question; cost is the method's total. A reply that two methods share counts "
        "for both."
    )
    return ReportTable("Methods", header, rows, note)


def _build_confirmation_table(grid: ScoreGrid) -> ReportTable:
    rows = []
    for method, score in grid.pooled.items():
        confirmed = replace(
            score, rows=[row for row in score.rows if row.result["status"] == "confirmed"]
        )
        reused = replace(score, rows=[row for row in score.rows if row.result["reused"]])
        if not confirmed.rows and not method.startswith("auto"):
            continue
        counts = [score.correct, len(confirmed.rows), confirmed.correct]
        percentages = [f"{100 * (count / len(score.rows)):.1f}" for count in counts]
        precision = _format_accuracy(confirmed) if confirmed.rows else MISSING_CELL
        reuse_accuracy = f"{reused.correct}/{len(reused.rows)}" if reused.rows else MISSING_CELL
        rows.append([method, *percentages, precision, reuse_accuracy])
    header = ["Method", "Best candidate right", "Confirmed", "Confirmed and right"]
    header += ["Right if confirmed", "Reused and right"]
    note = "A user gets only confirmed answers; the rest are shown as candidates."
    return ReportTable("Confirmed answers, %", header, rows, note)


def _build_accuracy_table(grid: ScoreGrid) -> ReportTable:
    rows = []
    for set_name in grid.sets:
        scores = grid.get_set_scores(set_name)
        rows.append(_build_accuracy_row(set_name, scores, grid.methods))
        # gsm-hard substitutes large numbers into word problems, which makes some counts negative.
        if set_name == "gsm-hard" and (filtered_scores := _exclude_negative_targets(scores)):
            label = f"{set_name}, no negative target"
            rows.append(_build_accuracy_row(label, filtered_scores, grid.methods))
    if len(grid.sets) > 1:
        rows.append(_build_accuracy_row(POOLED_SET_NAME, grid.pooled, grid.methods))
    note = "A failure counts as wrong. With several samples, the best candidate is scored."
    return ReportTable("Accuracy by set, %", ["Set", "Rows", *grid.methods], rows, note)


def _build_accuracy_row(label: str, scores: dict[str, Score], methods: list[str]) -> list[str]:
    """Return `label`, the row count (a range if the methods differ) and each method's accuracy."""
    min_count = min(len(score.rows) for score in scores.values())
    max_count = max(len(score.rows) for score in scores.values())
    cells = [label, str(min_count) if min_count == max_count else f"{min_count}–{max_count}"]
    for method in methods:
        cells.append(_format_accuracy(scores[method]) if method in scores else MISSING_CELL)
    return cells


def _exclude_negative_targets(scores: dict[str, Score]) -> dict[str, Score]:
    """Return `scores` without rows that have a negative target, omitting any that become empty."""
    filtered_scores = {}
    for method, score in scores.items():
        if rows := [row for row in score.rows if row.target >= 0]:
            filtered_scores[method] = replace(score, rows=rows)
    return filtered_scores


def _select_reference_method(grid: ScoreGrid) -> tuple[str, list[str]]:
    """Return the method that the others are compared with, and those other methods."""
    reference = "titan" if "titan" in grid.methods else grid.methods[0]
    return reference, [method for method in grid.methods if method != reference]


def _build_pooled_difference_table(grid: ScoreGrid) -> ReportTable:
    reference, other_methods = _select_reference_method(grid)
    rows = []
    for method in other_methods:
        difference = compute_paired_difference(grid.pooled[method], grid.pooled[reference])
        if difference is None:
            continue
        rows.append(
            [
                method,
                str(difference.row_count),
                str(difference.wins),
                str(difference.losses),
                f"{difference.points:+.1f} ({difference.low:+.0f} to {difference.high:+.0f})",
                f"{difference.p_value:.2g}",
            ]
        )
    header = ["Method", "Shared rows", "Wins", "Losses", "Points", "p"]
    note = (
        "Brackets hold 95% intervals (Agresti and Min). p is from McNemar's exact test, and is "
        "not corrected for the number of comparisons."
    )
    return ReportTable(f"Paired differences from {reference}", header, rows, note)


def _build_set_difference_table(grid: ScoreGrid) -> ReportTable:
    reference, other_methods = _select_reference_method(grid)
    rows = []
    # With a single dataset, this table would repeat the pooled one.
    if other_methods and len(grid.sets) > 1:
        for set_name in grid.sets:
            scores = grid.get_set_scores(set_name)
            if reference in scores:
                cells = [
                    _format_difference(scores.get(method), scores[reference])
                    for method in other_methods
                ]
                rows.append([set_name, *cells])
    title = f"Paired differences from {reference}, by set"
    return ReportTable(title, ["Set", *other_methods], rows, "In points, with p in brackets.")


def _format_difference(score: Score | None, reference_score: Score) -> str:
    if score is None:
        return MISSING_CELL
    difference = compute_paired_difference(score, reference_score)
    if difference is None:
        return MISSING_CELL
    return f"{difference.points:+.1f} ({difference.p_value:.2g})"


def _build_paper_comparison_table(grid: ScoreGrid) -> ReportTable:
    models = list(dict.fromkeys(model for model, _ in REPORTED_ACCURACY))
    rows = []
    for method in grid.methods:
        # Each column maps set names to accuracies.
        paper_columns = [REPORTED_ACCURACY.get((model, method), {}) for model in models]
        run_column = {
            set_name: compute_accuracy(grid.cells[set_name, method]).percent
            for set_name in grid.sets
            if (set_name, method) in grid.cells
            and any(set_name in column for column in paper_columns)
        }
        columns = [run_column, *paper_columns]
        set_names = list(run_column)
        for set_name in set_names:
            cells = [_format_mean_accuracy(column, [set_name]) for column in columns]
            rows.append([method, set_name, *cells])
        if len(set_names) > 1:
            cells = [_format_mean_accuracy(column, set_names) for column in columns]
            rows.append([method, "mean of these sets", *cells])
    header = ["Method", "Set", "This run", *(f"Paper, {model}" for model in models)]
    return ReportTable("Beside the paper's figures, %", header, rows, CAVEAT)


def _format_mean_accuracy(accuracies: dict[str, float], set_names: list[str]) -> str:
    """Return the mean of `accuracies` over `set_names`, or `MISSING_CELL` if any is absent."""
    if any(set_name not in accuracies for set_name in set_names):
        return MISSING_CELL
    return f"{fmean(accuracies[set_name] for set_name in set_names):.1f}"
