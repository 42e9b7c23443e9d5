"""Exclude a table's total rows, and report the rows that could be either totals or records."""

from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import NamedTuple

from titan_solver.readers.grid import CHUNK_ROWS
from titan_solver.readers.table import Table
from titan_solver.readers.totals.aggregate_labels import find_aggregate_label_rows
from titan_solver.readers.totals.candidates import (
    EDGE_ROWS,
    SAMPLE_ROWS,
    CandidateRow,
    CandidateRows,
)
from titan_solver.readers.totals.groups import find_group_totals
from titan_solver.readers.totals.row_features import (
    KEYWORD_SCORE,
    MEAN_WORD,
    SUMMARY_WORD,
    TotalRowScorer,
)
from titan_solver.readers.totals.sums import SIGNIFICANT_ODDS, AmountColumn, ColumnSums, match_sums
from titan_solver.readers.totals.unlabeled import find_unlabeled_subtotals
from titan_solver.settings import FileOptions
from titan_solver.tables.cells import HORIZONTAL_RULE, format_cell
from titan_solver.tables.formatting import format_row_numbers, format_row_preview

_MAX_AMOUNT_COLUMNS = 12
_MAX_COINCIDENTAL_ADDENDS = 3  # A first row rarely equals the sum of more rows by coincidence.


class _SearchResult(NamedTuple):
    """The outcome of the search for totals.

    Attributes:
        total_rows: The numbers of the rows that are totals.
        unlabeled_sums: First or last rows that sum all other rows, but resemble records.
        mismatched_rows: The numbers of the rows that resemble totals, but whose sums don't match.
    """

    total_rows: set[int]
    unlabeled_sums: list[CandidateRow]
    mismatched_rows: set[int]


def exclude_totals(table: Table, options: FileOptions) -> Table:
    """Return `table` with its total rows skipped.

    Set `ambiguity_error` if a row could be a total or a record, unless `options` resolve that.
    """
    if options.get("keep_totals") or table.row_count < 2:
        return table
    total_rows, unlabeled_sums, mismatched_rows = _search_totals(table, options.get("decimal_mark"))
    if options.get("drop_totals"):
        total_rows |= {row.row_number for row in unlabeled_sums} | mismatched_rows
        unlabeled_sums.clear()
        mismatched_rows.clear()
    evidence = list(table.evidence)
    ambiguity_error = None
    if total_rows:
        noun, verb = ("total", "is") if len(total_rows) == 1 else ("totals", "are")
        preview = _format_preview(table, min(total_rows))
        evidence.append(
            f"The {noun} in {format_row_numbers(total_rows)} ({preview}) {verb} left out; "
            "--keep-totals keeps totals as records."
        )
    for row in unlabeled_sums:
        is_short_table = table.row_count - 1 <= _MAX_COINCIDENTAL_ADDENDS
        if not row.is_first or row.has_record_key or is_short_table:
            evidence.append(
                f"Row {row.row_number} is the sum of the other rows, but looks like them and is "
                "kept; --drop-totals leaves it out."
            )
        else:
            ambiguity_error = _describe_ambiguity(
                table, row.row_number, "is the sum of the rest but looks like a record"
            )
    if mismatched_rows:
        ambiguity_error = _describe_ambiguity(
            table, min(mismatched_rows), "looks like a total but is not the sum of the rest"
        )
    return replace(
        table,
        skipped_rows=table.skipped_rows | total_rows,
        total_rows=frozenset(total_rows),
        row_errors={
            number: error for number, error in table.row_errors.items() if number not in total_rows
        },
        evidence=tuple(evidence),
        ambiguity_error=ambiguity_error,
    )


def _describe_ambiguity(table: Table, row_number: int, problem: str) -> str:
    return (
        f"Row {row_number} of {table.name} ({_format_preview(table, row_number)}) {problem}; "
        "say which with --drop-totals or --keep-totals."
    )


def _format_preview(table: Table, row_number: int) -> str:
    (block,) = replace(table, row_range=range(row_number, row_number + 1)).iter_blocks()
    return format_row_preview(block.get_row(0))


def _search_totals(table: Table, decimal_mark: str | None) -> _SearchResult:
    sample_columns = [cells[:SAMPLE_ROWS] for cells in next(table.iter_blocks()).get_columns()]
    scorer = TotalRowScorer(sample_columns)
    indexes = scorer.amount_indexes
    if len(indexes) > _MAX_AMOUNT_COLUMNS:
        half = _MAX_AMOUNT_COLUMNS // 2
        indexes = indexes[:half] + indexes[-half:]
    columns = [
        AmountColumn.from_sample(index, sample_columns[index], decimal_mark) for index in indexes
    ]
    total_rows: set[int] = set()
    unlabeled_sums: list[CandidateRow] = []
    mismatched_rows: set[int] = set()
    if table.row_count <= SAMPLE_ROWS or _may_have_totals(table, scorer, columns):
        candidates = _collect_candidates(table, scorer, columns)
        formula_rows = {row.row_number for row in candidates.rows} & table.grid.sum_formula_rows
        total_rows = find_group_totals(candidates, formula_rows)
        summary_rows = _find_summary_rows(candidates, total_rows)
        total_rows |= summary_rows | _find_horizontal_rules(candidates, total_rows)
        if not total_rows:
            grand_totals = _find_grand_totals(candidates)
            total_rows = {row.row_number for row in grand_totals if row.has_bare_total_label}
            unlabeled_sums = list(filter(candidates.is_first_or_last, grand_totals))
        mismatched_rows = _find_apparent_totals(candidates, scorer, total_rows) - total_rows
        if len(mismatched_rows) == 1 and table.row_count <= CHUNK_ROWS:
            total_rows |= find_unlabeled_subtotals(table, columns, min(mismatched_rows), total_rows)
    total_rows |= find_aggregate_label_rows(
        replace(table, skipped_rows=table.skipped_rows | total_rows),
        [*scorer.label_indexes, *scorer.year_indexes],
        columns,
    )
    return _SearchResult(
        total_rows=total_rows,
        unlabeled_sums=[row for row in unlabeled_sums if row.row_number not in total_rows],
        mismatched_rows=mismatched_rows - total_rows,
    )


def _collect_candidates(
    table: Table, scorer: TotalRowScorer, columns: list[AmountColumn]
) -> CandidateRows:
    if table.row_count > CHUNK_ROWS and not table.grid.sum_formula_rows:
        # If a row at either end sums all other rows, none of those can be a total.
        edges = CandidateRows.collect(table, table.iter_blocks(), scorer, columns, only_edges=True)
        if _find_grand_totals(edges):
            return edges
    return CandidateRows.collect(table, table.iter_blocks(), scorer, columns)


def _may_have_totals(table: Table, scorer: TotalRowScorer, columns: list[AmountColumn]) -> bool:
    """Check both ends of a long table. If it has totals, one is near its start or at its end."""
    if table.grid.sum_formula_rows:
        return True
    first_block = next(table.iter_blocks())
    first_candidates = CandidateRows.collect(
        table, [first_block], scorer, columns, max_block_rows=5 * SAMPLE_ROWS
    )
    if find_group_totals(first_candidates, set()):
        return True
    first_rows = [first_block.get_row(index) for index in range(min(len(first_block), SAMPLE_ROWS))]
    last_blocks = replace(table, row_range=table.row_range[-SAMPLE_ROWS:]).iter_blocks()
    last_rows = [block.get_row(index) for block in last_blocks for index in range(len(block))]
    for rows in (first_rows, last_rows[::-1]):  # Each list starts at an end of the table.
        if any(map(scorer.has_total_label, rows[:EDGE_ROWS])):
            return True
        for column in columns:
            magnitudes = list(map(abs, column.parse_cells([row[column.index] for row in rows])))
            edge_maximum = max(magnitudes[:EDGE_ROWS], default=0)
            inner_maximum = max(magnitudes[EDGE_ROWS:], default=0)
            if edge_maximum > 5 * inner_maximum > 0:
                return True
    return False


def _find_grand_totals(candidates: CandidateRows) -> list[CandidateRow]:
    """Return the candidates that sum all other rows.

    A row with a total label can be anywhere, because sorting may have moved it among the records.
    """
    grand_totals = []
    for row in candidates.rows:
        if not (row.has_total_label or candidates.is_first_or_last(row)):
            continue
        match = match_sums(candidates.columns, row.amounts, candidates.table_sums - row.amounts)
        if not (
            match and match.addend_count > 1 and match.is_exact and match.covers_half_of_columns
        ):
            continue
        if match.addend_count > 2 or match.odds >= SIGNIFICANT_ODDS or row.score > 0:
            grand_totals.append(row)
    return grand_totals


def _find_footer(candidates: CandidateRows, total_rows: set[int]) -> list[CandidateRow]:
    """Return the trailing rows that are totals or have a label such as "Mean" or "Min"."""

    def is_footer_row(row: CandidateRow) -> bool:
        return row.row_number in total_rows or bool(_find_statistic_labels(row))

    return list(takewhile(is_footer_row, reversed(candidates.rows[-EDGE_ROWS:])))[::-1]


def _find_summary_rows(candidates: CandidateRows, total_rows: set[int]) -> set[int]:
    """Return all footer rows if their mean is correct, else those from the first total on."""
    footer = _find_footer(candidates, total_rows)
    footer_rows = {row.row_number for row in footer}
    record_sums = candidates.table_sums
    for row in candidates.rows:
        if row.row_number in total_rows or row.row_number in footer_rows:
            record_sums -= row.amounts
    record_count = record_sums.row_count
    if record_count > 1:
        means = ColumnSums.from_row([total / record_count for total in record_sums.totals])
        for row in filter(_has_mean_label, footer):
            is_precise = any(value % 1 or value > SIGNIFICANT_ODDS for value in row.amounts.totals)
            is_significant = row.score or is_precise or len(footer) > 1 or record_count > 2
            if is_significant and match_sums(candidates.columns, row.amounts, means):
                return footer_rows
    from_first_total = dropwhile(lambda row: row.row_number not in total_rows, footer)
    return {row.row_number for row in from_first_total}


def _find_horizontal_rules(candidates: CandidateRows, total_rows: set[int]) -> set[int]:
    """Return the numbers of the rows such as "-----" directly above or below a total."""
    return {
        row.row_number
        for row in candidates.rows
        if total_rows & {row.row_number - 1, row.row_number + 1}
        and HORIZONTAL_RULE.fullmatch("".join(format_cell(cell).strip() for cell in row.cells))
    }


def _has_mean_label(row: CandidateRow) -> bool:
    return any(MEAN_WORD.fullmatch(format_cell(cell)) for cell in row.cells)


def _find_statistic_labels(row: CandidateRow) -> list[str]:
    return [text for text in map(format_cell, row.cells) if SUMMARY_WORD.fullmatch(text)]


def _find_apparent_totals(
    candidates: CandidateRows, scorer: TotalRowScorer, total_rows: set[int]
) -> set[int]:
    """Return the numbers of the rows whose label, position or magnitude suggests a total."""

    def get_total_labels(row: CandidateRow) -> tuple[str, ...]:
        return tuple(cell for cell in row.cells if scorer.has_total_label([cell]))

    row_numbers = set()
    if candidates.rows:
        last_row = candidates.rows[-1]
        if last_row.score and _has_mean_label(last_row):
            row_numbers.add(last_row.row_number)
    footer = _find_footer(candidates, total_rows)
    statistic_labels = {label for row in footer for label in _find_statistic_labels(row)}
    # A single "Max" can be a name, but not below "Min". A table of statistics has few other rows.
    if 1 < len(statistic_labels) == len(footer) < footer[0].prefix_sums.row_count:
        row_numbers.update(row.row_number for row in footer)

    record_amounts = [row.amounts.totals for row in candidates.rows if not row.has_total_label]
    max_magnitudes = [max(map(abs, values)) for values in zip(*record_amounts, strict=True)]
    known_labels = {
        get_total_labels(row) for row in candidates.rows if row.row_number in total_rows
    }
    for row in candidates.rows:
        if not row.has_total_label or row.score < KEYWORD_SCORE:
            continue
        exceeds_records = any(
            abs(value) > max_magnitude
            for value, max_magnitude in zip(row.amounts.totals, max_magnitudes, strict=False)
        )
        is_last = candidates.count_rows_after(row) == 0
        if (
            (get_total_labels(row) in known_labels and row.amounts.has_nonzero)
            or (is_last and (exceeds_records or row.has_bare_total_label))
            or (exceeds_records and (row.is_first or row.score > KEYWORD_SCORE))
        ):
            row_numbers.add(row.row_number)
    return row_numbers
