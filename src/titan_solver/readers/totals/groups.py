"""Detect rows that sum an adjacent group of rows.

A row scores for its appearance and for its sums, and a total requires both. A bare "Total" whose
sum matches reaches the threshold, as does an atypical label in a last row that sums three rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from titan_solver.readers.totals.candidates import EDGE_ROWS, CandidateRow, CandidateRows
from titan_solver.readers.totals.row_features import KEYWORD_SCORE, STRONG_SCORE
from titan_solver.readers.totals.sums import (
    CONCLUSIVE_ODDS,
    SIGNIFICANT_ODDS,
    AmountColumn,
    ColumnSums,
    SumMatch,
    match_sums,
)

MIN_TOTAL_SCORE = 3
_MIN_TENTATIVE_SCORE = MIN_TOTAL_SCORE - 1
_MAX_RECENT_STARTS = 30
_MAX_ITERATIONS = 4


class _TentativeTotal(NamedTuple):
    """A row that sums rows above it. `is_last` says that no record follows it."""

    row: CandidateRow
    score: int
    odds: float
    is_last: bool


def find_group_totals(candidates: CandidateRows, known_totals: set[int]) -> set[int]:
    """Return `known_totals` and the numbers of the rows that sum an adjacent group.

    Totals can follow or precede their groups, and each type can mask the other. The search
    therefore runs forward, backward and forward again.
    """
    totals = set(known_totals)
    for ordered in (candidates, candidates.to_reversed(), candidates):
        excluded_rows: set[int] = set()
        for _ in range(_MAX_ITERATIONS):  # Rejecting a row changes the sums of the rows after it.
            tentative_totals = list(_iter_trailing_totals(ordered, totals, excluded_rows))
            rejected_rows = _find_false_positives(tentative_totals, ordered, totals)
            if not rejected_rows:
                totals.update(total.row.row_number for total in tentative_totals)
                break
            excluded_rows |= rejected_rows
    return totals


def _find_false_positives(
    tentative_totals: list[_TentativeTotal], candidates: CandidateRows, known_totals: set[int]
) -> set[int]:
    """Return the numbers of the `tentative_totals` that the overall table does not support.

    A long table has coincidental sums, so a matching sum alone is insufficient.
    """
    total_rows = known_totals | {total.row.row_number for total in tentative_totals}
    record_scores = [
        row.score
        for row in candidates.rows
        if row.row_number not in total_rows and row.amounts.has_nonzero
    ]
    has_several = len(tentative_totals) > 1
    # Totals that end consecutive groups, up to the end of the table, corroborate each other.
    is_series = has_several and candidates.count_rows_after(tentative_totals[-1].row) < EDGE_ROWS
    ends_table = is_series or any(total.is_last for total in tentative_totals)
    rejected_rows = set()
    for row, score, odds, is_last in tentative_totals:
        outscores_records = all(row.score > record_score for record_score in record_scores)
        has_convincing_label = row.has_bare_total_label or (
            row.has_total_label and (is_last or (outscores_records and row.score > KEYWORD_SCORE))
        )
        if is_last or (row.has_total_label and outscores_records):
            has_convincing_sum = odds >= SIGNIFICANT_ODDS
        else:
            has_convincing_sum = odds >= CONCLUSIVE_ODDS
        # An atypical first row is far more likely to be a record than an atypical last row.
        is_plausible = not candidates.is_reversed or (row.score >= STRONG_SCORE and is_series)
        is_distinctive = outscores_records and ends_table and is_plausible
        is_corroborated = is_series or (has_convincing_label and has_several)
        min_score = _MIN_TENTATIVE_SCORE if is_corroborated else MIN_TOTAL_SCORE
        if score < min_score or not (has_convincing_label or has_convincing_sum or is_distinctive):
            rejected_rows.add(row.row_number)
    return rejected_rows


def _iter_trailing_totals(
    candidates: CandidateRows, known_totals: set[int], excluded_rows: set[int]
) -> Iterator[_TentativeTotal]:
    """Yield the candidates that sum the rows above them, back to the start of a group.

    A start is represented by the prefix sums of the records before it. It is anchored if it is at
    a total, a heading or the top of the table.
    """
    total_row_sums = ColumnSums.create_empty(len(candidates.columns))
    anchored_starts = [total_row_sums]
    unanchored_starts: list[ColumnSums] = []
    for index, row in enumerate(candidates.rows):
        next_rows = candidates.rows[index + 1 : index + EDGE_ROWS]
        is_last = len(next_rows) == candidates.count_rows_after(row) and all(
            other.has_total_label
            or other.row_number in known_totals
            or not other.amounts.has_nonzero
            for other in next_rows
        )
        record_sums = row.prefix_sums - total_row_sums
        is_total = row.row_number in known_totals
        if (
            (row.score or is_last)
            and row.amounts.has_nonzero
            and not is_total
            and row.row_number not in excluded_rows
        ):
            best = _match_best_group(
                row, is_last, candidates.columns, record_sums, anchored_starts, unanchored_starts
            )
            if best.score >= _MIN_TENTATIVE_SCORE:
                is_total = True
                yield best
        if is_total:
            total_row_sums += row.amounts
            anchored_starts.append(record_sums)
        elif not row.amounts.has_nonzero:  # The heading of a group
            anchored_starts.append(record_sums + row.amounts)
        else:
            unanchored_starts.append(record_sums)


def _match_best_group(
    row: CandidateRow,
    is_last: bool,
    columns: Sequence[AmountColumn],
    record_sums: ColumnSums,
    anchored_starts: list[ColumnSums],
    unanchored_starts: list[ColumnSums],
) -> _TentativeTotal:
    """Return the highest-scoring match of `row` with the records since a recent start."""
    starts = [
        (start, True) for start in [anchored_starts[0], *anchored_starts[-_MAX_RECENT_STARTS:]]
    ]
    if row.has_total_label:
        starts += [(start, False) for start in unanchored_starts[-_MAX_RECENT_STARTS:]]
    best = _TentativeTotal(row, score=0, odds=0, is_last=is_last)
    for start, is_anchored in starts:
        group = record_sums - start
        min_group_rows = 1 if is_anchored else 2
        if group.row_count < min_group_rows:
            continue
        if match := match_sums(columns, row.amounts, group):
            score = _score_match(row, match, is_last, is_anchored)
            if not is_anchored:
                score -= 1
            if score > best.score:
                best = _TentativeTotal(row, score, match.odds, is_last)
    return best


def _score_match(row: CandidateRow, match: SumMatch, is_last: bool, is_anchored: bool) -> int:
    """Return the combined score of the appearance of `row` and of its `match`."""
    is_significant = match.odds >= SIGNIFICANT_ODDS
    has_convincing_label = row.has_bare_total_label or (
        row.has_total_label and (row.score > KEYWORD_SCORE or is_significant)
    )
    if not (match.covers_half_of_columns and is_anchored) and not has_convincing_label:
        return 0
    if not row.has_total_label:
        if not (match.is_exact or is_significant) or match.addend_count < 2:
            return 0
        if row.has_record_key and row.score < STRONG_SCORE:
            return 0
    if not row.score:  # A row that resembles a record requires sums that rule out a coincidence.
        min_odds = SIGNIFICANT_ODDS if row.has_longest_label else CONCLUSIVE_ODDS
        return MIN_TOTAL_SCORE if match.addend_count > 2 and match.odds >= min_odds else 0
    if match.addend_count < 2:
        if match.matched_count != match.nonzero_count or not match.is_exact:
            return 0
        return min(row.score, MIN_TOTAL_SCORE if is_last else _MIN_TENTATIVE_SCORE)
    bonuses = [is_last, match.addend_count > 2, is_significant, match.odds >= CONCLUSIVE_ODDS]
    return row.score + bonuses.count(True)
