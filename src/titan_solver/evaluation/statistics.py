"""Confidence intervals and significance tests for accuracies."""

import math
from dataclasses import dataclass
from typing import NamedTuple

lazy from scipy.stats import binomtest, norm

from titan_solver.evaluation.scoring import Score


class Accuracy(NamedTuple):
    """The percentage of correct rows, and the bounds of its 95% Wilson interval."""

    percent: float
    low: float
    high: float


@dataclass(frozen=True)
class PairedDifference:
    """The first method's accuracy minus the second's, on the rows that both have finished.

    `points` and its 95% interval, `low` to `high`, are in percentage points. `wins` counts the rows
    where only the first method is correct, and `losses` those where only the second is.
    """

    row_count: int
    wins: int
    losses: int
    points: float
    low: float
    high: float
    p_value: float


def compute_accuracy(score: Score) -> Accuracy:
    interval = binomtest(score.correct, len(score.rows)).proportion_ci(method="wilson")
    return Accuracy(
        percent=100 * score.correct / len(score.rows),
        low=100 * interval.low,
        high=100 * interval.high,
    )


def compute_paired_difference(first: Score, second: Score) -> PairedDifference | None:
    """Compare `first` with `second`, using McNemar's exact test and the Agresti-Min interval.

    Return None if they have no row in common.
    """
    is_second_correct = {row.row: row.correct for row in second.rows}
    differences = [
        row.correct - is_second_correct[row.row]
        for row in first.rows
        if row.row in is_second_correct
    ]
    if not differences:
        return None
    wins = differences.count(1)
    losses = differences.count(-1)
    # Agresti and Min add 0.5 to each cell of the 2x2 table, for better coverage in small samples.
    adjusted_count = len(differences) + 2
    centre = (wins - losses) / adjusted_count
    scaled_variance = wins + losses + 1 - (wins - losses) * centre
    margin = norm.ppf(0.975) * math.sqrt(scaled_variance) / adjusted_count
    return PairedDifference(
        row_count=len(differences),
        wins=wins,
        losses=losses,
        points=100 * (wins - losses) / len(differences),
        low=100 * max(-1, centre - margin),
        high=100 * min(1, centre + margin),
        p_value=binomtest(wins, wins + losses).pvalue if wins + losses else 1.0,
    )
