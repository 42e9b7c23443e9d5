"""Detect differences between a table's categories and those that a recipe declares."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from titan_solver.recipes.table_binding import TableBinding
from titan_solver.tables.formatting import format_count, format_list, quote_cell
from titan_solver.tables.similarity import compute_similarity
from titan_solver.tables.table import ColumnRef
from titan_solver.tables.usage import Comparison

# "U.K." and "UK" reach this similarity; "North East" and "North" do not.
MIN_VARIANT_SIMILARITY = 0.9
_UPDATE_HINT = "correct the file, or else bring the recipe's TABLES up to date"


class CategoryChanges(NamedTuple):
    """Messages about changed categories.

    `needs` has the changes that may invalidate the answer, and `evidence` the others.
    """

    evidence: list[str]
    needs: list[str]


def detect_category_changes(
    binding: TableBinding, comparisons: Sequence[Comparison], input_strings: Collection[str]
) -> CategoryChanges:
    """Check every string column that the recipe declares or filters on.

    `comparisons` are those in the recipe's code, and `input_strings` are its string inputs.
    """
    changes = CategoryChanges(evidence=[], needs=[])
    string_filters = [
        comparison
        for comparison in comparisons
        if isinstance(comparison.literal, str) and comparison.operator != "order"
    ]
    column_refs = set(binding.column_specs)
    for comparison in string_filters:
        column_refs.update(comparison.column_refs)
    for column_ref in sorted(column_refs):
        if binding.tables.get_column(column_ref).data_type == "text":
            filters = [
                comparison
                for comparison in string_filters
                if comparison.column_refs == {column_ref}
            ]
            _check_column(changes, binding, column_ref, filters, input_strings)
    return CategoryChanges(
        evidence=list(dict.fromkeys(changes.evidence)), needs=list(dict.fromkeys(changes.needs))
    )


def _check_column(
    changes: CategoryChanges,
    binding: TableBinding,
    column_ref: ColumnRef,
    filters: list[Comparison],
    input_strings: Collection[str],
) -> None:
    """Append the messages about the column `column_ref` and its `filters` to `changes`."""
    column_spec = binding.column_specs.get(column_ref)
    declared = column_spec.categories if column_spec else ()
    if not declared and not filters:
        return
    column_name = column_ref.column
    cell_counts = binding.tables[column_ref.table].get_text_counts(column_name)
    if declared and not any(cell_counts):
        changes.needs.append(f"The column {column_name} is empty; fill it in.")
        return
    new_cells = [cell for cell, _ in cell_counts.most_common() if cell not in declared]
    if declared and new_cells:
        labels = [_format_cell_count(cell, cell_counts) for cell in new_cells]
        changes.evidence.append(f"New in the column {column_name}: {format_list(labels)}.")

    def matches_any_filter(cell: str) -> bool:
        return any(comparison.matches(cell) for comparison in filters)

    unmatched_new_cells = [cell for cell in new_cells if not matches_any_filter(cell)]
    has_matching_cell = any(map(matches_any_filter, cell_counts))
    for comparison in filters:
        text = str(comparison.literal)
        is_equality = comparison.operator == "equal"
        is_absent = not any(map(comparison.matches, cell_counts))
        is_declared = any(map(comparison.matches, declared))
        variant = None
        if is_equality and (declared or is_absent):
            variant = _find_spelling_variant(text, unmatched_new_cells)
        may_be_typo = text in input_strings or not (declared or has_matching_cell)

        if not is_absent:
            message = f"The recipe looks for {quote_cell(text)} in {column_name}"
        else:
            message = f"No row has {quote_cell(text)} in the column {column_name}"
            if is_declared:
                message += ", so that category has gone"

        if variant is not None:
            changes.needs.append(
                f"{message}, and {quote_cell(variant)} may be the same; {_UPDATE_HINT}."
            )
        elif is_absent and is_declared and unmatched_new_cells:
            new_cell = quote_cell(unmatched_new_cells[0])
            changes.needs.append(f"{message}, and {new_cell} is new; {_UPDATE_HINT}.")
        elif is_absent and is_equality and not is_declared and may_be_typo:
            present_cells = format_list(list(map(quote_cell, cell_counts))) or "no text"
            changes.needs.append(f"{message}, which has {present_cells}; check the spelling.")
        elif is_absent and (is_declared or not declared):
            changes.evidence.append(f"{message}.")


def _find_spelling_variant(text: str, cells: list[str]) -> str | None:
    for cell in cells:
        if compute_similarity(text, cell) >= MIN_VARIANT_SIMILARITY:
            return cell
    return None


def _format_cell_count(cell: str, cell_counts: Counter[str]) -> str:
    return f"{quote_cell(cell)} ({format_count(cell_counts[cell], 'row')})"
