"""Match the strings that a program filters by against the cells of its tables."""

import re
from collections import Counter

from titan_solver.sql.data_queries import fetch_closest_texts
from titan_solver.tables.categories import list_categories, tokenize_question
from titan_solver.tables.cells import is_null_marker, is_sentinel_text
from titan_solver.tables.formatting import format_list
from titan_solver.tables.similarity import (
    compute_similarity,
    find_similar_cells,
    is_code,
    split_words,
)
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import Comparison, TableUsage

_MIN_OTHER_COLUMN_SIMILARITY = 0.85


class TextFilters:
    """The `comparisons` of a program with text columns, and the cells that they match.

    `matched_cells` has the row count of each matching cell, by column. Comparisons that match
    nothing are in `misspelled`, with what the table has instead, or else in `absent`.
    """

    def __init__(self, usage: TableUsage, tables: Tables, question: str) -> None:
        self._tables = tables
        self.question_tokens = tokenize_question(question, tables)
        self.comparisons = [
            comparison
            for comparison in dict.fromkeys(usage.comparisons)
            if self._is_text_filter(comparison)
        ]
        self.matched_cells: dict[ColumnRef, Counter[str]] = {}
        self.misspelled: list[tuple[ColumnRef, str, str]] = []
        self.absent: list[tuple[ColumnRef, str]] = []
        unmatched_comparisons = []
        for comparison in self.comparisons:
            has_match = False
            for column_ref in self.list_text_columns(comparison):
                cells = self.match_cells(comparison, column_ref)
                self.matched_cells.setdefault(column_ref, Counter[str]())
                self.matched_cells[column_ref] |= cells
                has_match = has_match or bool(cells)
            if not has_match:
                unmatched_comparisons.append(comparison)
        for comparison in unmatched_comparisons:
            self._classify_unmatched(self.list_text_columns(comparison)[0], comparison.search_text)

    def list_text_columns(self, comparison: Comparison) -> list[ColumnRef]:
        return sorted(filter(self._is_text_column, comparison.column_refs))

    def match_cells(self, comparison: Comparison, column_ref: ColumnRef) -> Counter[str]:
        cells = fetch_closest_texts(self._tables, column_ref, comparison.search_text)
        return Counter({cell: count for cell, count in cells.items() if comparison.matches(cell)})

    def find_similar_unmatched_cells(self) -> set[str]:
        """Return the cells that resemble one of the program's strings, but that it excludes."""
        similar_cells = set()
        for comparison in self.comparisons:
            for column_ref in self.list_text_columns(comparison):
                cells = fetch_closest_texts(self._tables, column_ref, comparison.search_text)
                similar = find_similar_cells(comparison.search_text, cells)
                similar_cells |= set(similar) - self.matched_cells[column_ref].keys()
        return similar_cells

    def _is_text_column(self, column_ref: ColumnRef) -> bool:
        return self._tables.get_column(column_ref).data_type == "text"

    def _is_text_filter(self, comparison: Comparison) -> bool:
        if not isinstance(comparison.literal, str) or comparison.operator == "order":
            return False
        has_words = bool(split_words(comparison.literal)) or comparison.operator == "equal"
        return has_words and bool(self.list_text_columns(comparison))

    def _classify_unmatched(self, column_ref: ColumnRef, text: str) -> None:
        cells = fetch_closest_texts(self._tables, column_ref, text)
        is_in_question = bool(self.question_tokens.find_matching_words(text))
        if similar_cells := find_similar_cells(text, cells):
            # If the closest cell is matched, the program just tries several spellings.
            if similar_cells[0] not in self.matched_cells[column_ref]:
                detail = f"but it has {format_cell_list(similar_cells)}"
                self.misspelled.append((column_ref, text, detail))
        elif not is_in_question and (self.matched_cells[column_ref] or _is_marker(text)):
            return
        elif detail := self._search_other_columns(column_ref, text):
            self.misspelled.append((column_ref, text, detail))
        elif is_in_question and (is_code(text) or 2 * sum(map(is_code, cells)) <= len(cells)):
            self.absent.append((column_ref, text))
        else:
            categories = list_categories(self._tables[column_ref.table], column_ref.column)
            detail = f"and it has {', '.join(map(repr, categories)) or 'other texts'}"
            self.misspelled.append((column_ref, text, detail))

    def _search_other_columns(self, column_ref: ColumnRef, text: str) -> str:
        for other_ref in sorted(
            filter(self._is_text_column, self._tables.column_refs - {column_ref})
        ):
            cells = self._tables[other_ref.table].get_text_counts(other_ref.column)
            similar_cells = [
                cell
                for cell in find_similar_cells(text, cells)
                if compute_similarity(text, cell) > _MIN_OTHER_COLUMN_SIMILARITY
            ]
            if similar_cells:
                return f"but the column {other_ref.column} has {format_cell_list(similar_cells)}"
        return ""


def format_cell_list(cells: list[str]) -> str:
    return format_list([repr(cell[:80]) for cell in cells])


def collect_singular_words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in split_words(text)}


def _is_marker(text: str) -> bool:
    """Return whether scripts commonly exclude `text` as a precaution."""
    if is_null_marker(text) or is_sentinel_text(text):
        return True
    return not re.search(r"\w", text) or "total" in text.lower()
