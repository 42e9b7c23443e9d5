"""Score how much a row's appearance differs from a table's records, as a total's does."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from titan_solver.tables.cells import CellType, Row, classify_cell, format_cell, is_blank

# A keyword is one signal among several. It is never sufficient for a row whose sums don't match.
_TOTAL_PATTERN = (
    r"\b(?:(?:sub|sous|zwischen|gesamt|del|tussen)?-?(?:tota+l(?:s|e|es|t|en|i)?|totaux|sum|summe"
    r"|summa|somme|somma|suma|soma)|(?:ins)?gesamt\w*|zusammen|ergebnis|overall|ensemble|yhteensä"
    r"|razem|ogółem|celkem|spolu|összesen|toplam|ukupno|kokku|i alt|samlet|jumlah|tổng(?: cộng)?"
    r"|(?:carried|brought) forward|übertrag"
    r"|итого|всего|сумма|всього|разом|общо|σύνολο|المجموع|الإجمالي|סה.כ|कुल)\b"
    r"|[合小总總][计計]|总和|[합소총]계|รวม"
)
_TOTAL_WORD = re.compile(rf"(?im){_TOTAL_PATTERN}|^(?:all|alle|alles|tous|todos|tutti)\b")
MEAN_WORD = re.compile(r"(?i)\W*(average|avg|mean|durchschnitt|mittelwert|moyenne|promedio)\W*")
SUMMARY_WORD = re.compile(rf"{MEAN_WORD.pattern}|\W*(median|min(imum)?|max(imum)?|count)\W*")
_BARE_TOTAL_LABEL = re.compile(
    rf"(?i)\W*(?:(?:grand|gran|genel|sub) )?(?:{_TOTAL_PATTERN})(?: g[eé]n[eé]ral)?\W*"
)
_COLUMN_TYPES: tuple[CellType, ...] = ("word", "date", "number")  # In tie-breaking order
_MAX_LABEL_WORDS = 6
KEYWORD_SCORE = 3
STRONG_SCORE = 2
WEAK_SCORE = 1


def is_total_label(text: str) -> bool:
    """Return whether `text` contains a keyword for a total, and is too short to be a sentence."""
    word_count = len(text.split(maxsplit=_MAX_LABEL_WORDS))
    return word_count <= _MAX_LABEL_WORDS and bool(_TOTAL_WORD.search(text))


def is_bare_total_label(cell: Any) -> bool:
    """Return whether `cell` is only a keyword, such as "Total" or "Grand total"."""
    return isinstance(cell, str) and bool(_BARE_TOTAL_LABEL.fullmatch(cell))


class TotalRowScorer:
    """Compares rows with a table's typical record, as estimated from a sample of each column.

    `label_indexes` are the non-numeric columns, `year_indexes` the columns of years, and
    `amount_indexes` the numeric columns that are neither years nor counters.
    """

    def __init__(self, sample_columns: Sequence[Sequence[Any]]) -> None:
        row_count = len(sample_columns[0])
        type_counts = [Counter(map(classify_cell, cells)) for cells in sample_columns]
        self._column_types = [max(_COLUMN_TYPES, key=counts.__getitem__) for counts in type_counts]
        self._is_mostly_filled = [2 * counts["blank"] < row_count for counts in type_counts]

        self._number_indexes: list[int] = []
        self.label_indexes: list[int] = []
        for index, column_type in enumerate(self._column_types):
            if column_type == "number":
                self._number_indexes.append(index)
            else:
                self.label_indexes.append(index)
        self._counter_indexes = [
            index for index in self._number_indexes[:-1] if _is_counter(sample_columns[index])
        ]
        self.year_indexes = [
            index for index in self._number_indexes if _is_year_column(sample_columns[index])
        ]
        self.amount_indexes = [
            index
            for index in self._number_indexes
            if index not in self._counter_indexes and index not in self.year_indexes
        ]

        self._label_counts: dict[int, Counter[str]] = {}
        self._feature_counts: dict[int, Counter[str]] = {}
        self._two_longest_lengths: dict[int, list[int]] = {}
        # In these columns most records contain a keyword, so it is not a signal.
        self._keyword_heavy_indexes: set[int] = set()
        for index in self.label_indexes:
            labels = Counter(format_cell(cell).strip() for cell in sample_columns[index])
            self._label_counts[index] = labels
            self._feature_counts[index] = Counter(
                feature for label in labels if label for feature in _iter_text_features(label)
            )
            self._two_longest_lengths[index] = sorted(map(len, labels))[-2:]
            keyword_count = sum(count for label, count in labels.items() if is_total_label(label))
            if 3 * keyword_count > 2 * row_count:
                self._keyword_heavy_indexes.add(index)

        self._median_indents: dict[int, int] = {}  # Only the first label column has an outline.
        if self.label_indexes:
            index = self.label_indexes[0]
            indents = sorted(map(_measure_indent, sample_columns[index]))
            self._median_indents[index] = indents[len(indents) // 2]

    def score_row(self, row: Row) -> int:
        """Return 0 for a typical record, and more for each signal.

        A bare "Total" scores `KEYWORD_SCORE`.
        """
        score = max(self._score_cell(index, cell) for index, cell in enumerate(row))
        blank_indexes = {
            index
            for index, cell in enumerate(row)
            if self._is_mostly_filled[index] and is_blank(cell)
        }
        key_indexes = [
            index for index in self.label_indexes if self._is_mostly_filled[index]
        ] or self._counter_indexes
        if key_indexes and blank_indexes.issuperset(key_indexes):
            score += STRONG_SCORE
        elif blank_indexes:
            score += WEAK_SCORE
        if any(self._is_outdented(index, row[index]) for index in self._median_indents):
            score += STRONG_SCORE
        filled_label_indexes = [index for index in self.label_indexes if not is_blank(row[index])]
        if len(filled_label_indexes) == 1:
            (index,) = filled_label_indexes
            score += self._score_group_label(index, row[index], has_blanks=bool(blank_indexes))
        return score

    def has_longest_label(self, row: Row) -> bool:
        """Return whether the row's first label is the column's longest: the weakest signal."""
        if not self.label_indexes:
            return False
        index = self.label_indexes[0]
        length = len(format_cell(row[index]).strip())
        return length > 0 and sum(length <= other for other in self._two_longest_lengths[index]) < 2

    def has_total_label(self, row: Row) -> bool:
        return any(
            isinstance(cell, str)
            and index not in self._keyword_heavy_indexes
            and is_total_label(cell)
            for index, cell in enumerate(row)
        )

    def has_record_key(self, row: Row) -> bool:
        """Return whether `row` has a date or a sequence number, which totals rarely have."""
        return any(
            classify_cell(row[index]) == column_type
            for index, column_type in enumerate(self._column_types)
            if column_type == "date" or index in self._counter_indexes
        )

    def find_atypical_rows(self, columns: Sequence[Sequence[Any]]) -> set[int]:
        """Return the indexes of a small table's atypical rows, or all if any has a total label."""
        row_indexes: set[int] = set()
        for index, cells in enumerate(columns):
            texts = {cell for cell in cells if isinstance(cell, str) and not cell.isdigit()}
            if any(map(is_total_label, texts)):
                return set(range(len(cells)))
            atypical_texts = {
                text
                for text in texts
                if self._score_cell(index, text)
                or (index in self._label_counts and " " in text)
                or self._is_outdented(index, text)
            }
            is_mostly_filled = self._is_mostly_filled[index]
            row_indexes.update(
                row_index
                for row_index, cell in enumerate(cells)
                if (is_mostly_filled and is_blank(cell))
                or (isinstance(cell, str) and cell in atypical_texts)
            )
        return row_indexes

    def find_atypical_rows_fast(self, columns: Sequence[Sequence[Any]]) -> set[int]:
        """Return the indexes of a large block's atypical rows, using only the cheap signals."""
        row_indexes: set[int] = set()
        for index in [*self.label_indexes, *self._number_indexes[:1]]:
            cells = columns[index]
            if set(map(type, cells)) == {str}:
                texts = set(cells)
            else:
                texts = {cell for cell in cells if type(cell) is str}
            atypical_texts: set[str] = set()
            if self._is_mostly_filled[index]:
                atypical_texts = {text for text in texts if not text.strip()}
            if index not in self._keyword_heavy_indexes and _contains_total_word(texts):
                atypical_texts.update(filter(is_total_label, texts))
            if self._column_types[index] == "word" and 8 * len(texts) < len(cells):
                # A category's name plus one word, such as "East subtotal" in any language
                atypical_texts.update(
                    text for text in texts if " " in text and text.rpartition(" ")[0] in texts
                )
            if self._median_indents.get(index):
                atypical_texts.update(text for text in texts if self._is_outdented(index, text))
            if atypical_texts:
                row_indexes.update(
                    row_index
                    for row_index, cell in enumerate(cells)
                    if isinstance(cell, str) and cell in atypical_texts
                )
        return row_indexes

    def _is_outdented(self, index: int, cell: Any) -> bool:
        """Return whether `cell` is indented less than most, like a parent row in an outline."""
        return not is_blank(cell) and _measure_indent(cell) < self._median_indents.get(index, 0)

    def _score_cell(self, index: int, cell: Any) -> int:
        if not isinstance(cell, str) or classify_cell(cell) != "word":
            return 0
        text = cell.strip()
        has_wrong_type = self._column_types[index] != "word"
        if index not in self._keyword_heavy_indexes and is_total_label(text):
            return KEYWORD_SCORE if has_wrong_type or is_bare_total_label(text) else STRONG_SCORE
        if has_wrong_type:
            return STRONG_SCORE
        return WEAK_SCORE if self._is_atypical_label(index, text) else 0

    def _is_atypical_label(self, index: int, text: str) -> bool:
        """Return whether `text` differs in style or length from all other labels in its column."""
        labels = self._label_counts[index]
        if len(labels) <= 2:
            return False
        is_in_sample = text in labels
        second_length, max_length = self._two_longest_lengths[index]
        max_other_length = second_length if is_in_sample and len(text) == max_length else max_length
        self_count = 1 if is_in_sample else 0
        has_unique_feature = any(
            self._feature_counts[index][feature] <= self_count
            for feature in _iter_text_features(text)
        )
        return has_unique_feature or len(text) > 2 * max_other_length

    def _score_group_label(self, index: int, cell: Any, has_blanks: bool) -> int:
        """Score a row's only label for being a group's name, alone or with one extra word."""
        text = format_cell(cell).strip()
        labels = self._label_counts[index]
        if labels[text] > 2:
            return WEAK_SCORE if has_blanks and len(self.label_indexes) > 1 else 0
        group_names = (text.rpartition(" ")[0], text.partition(" ")[2])
        if labels[text] < 2 and any(name and labels[name] > 1 for name in group_names):
            return STRONG_SCORE
        return 0


def _contains_total_word(texts: set[str]) -> bool:
    """Return whether any of `texts` has a keyword. Digits are removed to deduplicate them first."""
    without_digits = "\n".join(texts).encode(errors="replace").translate(None, b"0123456789")
    distinct_lines = set(without_digits.split(b"\n"))
    return bool(_TOTAL_WORD.search(b"\n".join(distinct_lines).decode()))


def _measure_indent(cell: Any) -> int:
    return len(cell) - len(cell.lstrip()) if isinstance(cell, str) else 0


def _iter_text_features(text: str) -> Iterator[str]:
    yield "several words" if " " in text else "one word"
    yield "digits" if any(map(str.isdigit, text)) else "no digits"
    if text.isupper() and len(text) > 3:
        yield "uppercase"
    if not text[0].isalnum() or text.endswith(":"):
        yield "punctuation"


def _is_year_column(cells: Sequence[Any]) -> bool:
    texts = [format_cell(cell) for cell in cells if classify_cell(cell) == "number"]
    return all(len(text) == 4 and "1800" < text < "2200" and text.isdigit() for text in texts)


def _is_counter(cells: Sequence[Any]) -> bool:
    """Return whether the integers in `cells` are consecutive."""
    numbers = [int(text) for text in map(format_cell, cells) if text.isdecimal() and len(text) < 20]
    return len(numbers) > 2 and all(right - left == 1 for left, right in pairwise(numbers))
