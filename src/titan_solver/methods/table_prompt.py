"""Describe tables to a model: their columns, and as few cell values as it needs to use them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from titan_solver._support.jsonio import to_plain_text
from titan_solver.tables.categories import (
    MAX_CELL_LENGTH,
    TOP_CATEGORY_COUNT,
    list_categories,
    tokenize_question,
)
from titan_solver.tables.foreign_keys import iter_lookup_dicts
from titan_solver.tables.names import quote_identifier
from titan_solver.tables.schema import ColumnSchema
from titan_solver.tables.similarity import QuestionTokens, is_code
from titan_solver.tables.table import ColumnRef, LoadedTable, Tables

MAX_DETAILED_COLUMNS = 30  # Per table, for up to two tables; more tables share twice this number.
MIN_DETAILED_COLUMNS = 8
MAX_NAME_LIST_LENGTH = 1500
MAX_SIMILAR_CELLS = 6
_MIN_MATCH_SCORE = 0.45
_PYTHON_TYPES = {"truth": "bool", "duration": "timedelta", "text": "str"}
_SQL_TYPES = {
    "int": "INTEGER",
    "float": "DECIMAL",
    "bool": "BOOLEAN",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "time": "TIME",
    "timedelta": "INTERVAL",
}
_SQL_KEYWORDS = frozenset(
    """all and any array as asc at both by case cast check column create default desc distinct do
    else end false for from full group having in into is join left like limit not null offset on
    only or order position right select show table then to true union unique user when where window
    with""".split()
)


@dataclass(frozen=True)
class TablePrompt:
    """Renders the part of a prompt that describes `tables`.

    If `preview_rows` is 0, the text contains no cell value, range or category.

    `is_brief` is for small models, which process prompts slowly. The text then has two example
    values per column instead of full rows. It omits which columns have nulls, because that leads
    a small model to filter on them.
    """

    tables: Tables
    preview_rows: int
    question: str = ""
    is_brief: bool = False

    def render_for_python(self) -> str:
        """Describe each table as a parameter that holds a list of dicts."""
        lines = []
        for table_name, table in self.tables.items():
            parameter = self.tables.get_query_name(table_name)
            if self.is_brief:
                lines.append(f"`{parameter}` is a list of dicts with these keys:")
            else:
                lines.append(
                    f"The function's parameter `{parameter}` is given a whole table as a list of "
                    "dicts; give it no default. Its keys:"
                )
            detailed_names, other_names = self._partition_columns(table)
            for name in detailed_names:
                type_names = format_python_types(table.columns[name])
                if self.is_brief:
                    type_names = type_names.removesuffix(" or None")
                details = self._iter_column_details(table, name, repr)
                lines.append(", ".join([f"{name!r}: {type_names}", *details]))
            if other_names:
                lines.append(_format_other_columns(other_names, repr))
            if rows := self._get_preview_rows(table, detailed_names):
                lines.append("Its first rows, only to show the format:")
            for row in rows:
                items = (f"{name!r}: {cell!r:.{MAX_CELL_LENGTH}}" for name, cell in row.items())
                lines.append("{" + ", ".join(items) + "}")
        if self.is_brief:
            lines.extend(self._iter_join_instructions())
        return "\n".join(lines)

    def render_for_sql(self) -> str:
        """Describe each table as a commented CREATE TABLE statement."""
        lines = []
        for table_name, table in self.tables.items():
            detailed_names, other_names = self._partition_columns(table)
            lines.append(f"CREATE TABLE {_format_sql_name(table_name)} (")
            for name in detailed_names:
                python_type = format_python_types(table.columns[name]).removesuffix(" or None")
                details = list(self._iter_column_details(table, name, _format_sql_literal))
                if re.search(r"[^\w\s]", name):
                    details.insert(0, name)
                comment = f" -- {', '.join(details)}" if details else ""
                sql_name = _format_sql_name(table.sql_names[name])
                lines.append(f"{sql_name} {_SQL_TYPES.get(python_type, 'TEXT')},{comment}")
            if other_names:
                sql_names = [table.sql_names[name] for name in other_names]
                lines.append(f"-- {_format_other_columns(sql_names, _format_sql_name)}")
            lines.append(");")
            for row in self._get_preview_rows(table, detailed_names):
                lines.append(f"-- A row: {', '.join(map(_format_sql_literal, row.values()))}")
        return "\n".join(lines)

    def describe_similar_cells(self, in_sql: bool) -> list[str]:
        """Return a sentence for each column with cell values that the question may refer to.

        Exact matches are omitted if the column's description already lists all of its values.
        """
        lines = []
        for (table_name, column_name), cells in self._similar_cells.items():
            label = self.tables[table_name].sql_names[column_name] if in_sql else repr(column_name)
            table_suffix = f" of {table_name}" if len(self.tables) > 1 else ""
            cell_list = ", ".join(map(_format_sql_literal if in_sql else repr, cells))
            lines.append(f"The column {label}{table_suffix} has {cell_list}.")
        return lines

    def _iter_join_instructions(self) -> Iterator[str]:
        """Show how to follow each foreign key. Otherwise a small model uses it as a list index."""
        for (referencing, referenced), dict_name, statement in iter_lookup_dicts(self.tables):
            yield (
                f"To join, make `{statement}`. For a row r of {referencing.table}, "
                f"`{dict_name}[r[{referencing.column!r}]]` is its row of {referenced.table}."
            )

    @cached_property
    def _tokens(self) -> QuestionTokens:
        return tokenize_question(self.question, self.tables)

    @cached_property
    def _similar_cells(self) -> dict[ColumnRef, list[str]]:
        if not self.preview_rows:
            return {}
        return self.tables.get_or_compute(f"cells like {self.question}", self._find_similar_cells)

    def _find_similar_cells(self) -> dict[ColumnRef, list[str]]:
        matches = [
            (score, ColumnRef(table_name, column_name), text)
            for table_name, table in self.tables.items()
            for column_name, column in table.columns.items()
            if column.data_type == "text"
            for score, text in self._find_best_matches(table, column_name)
        ]
        matches.sort(key=lambda match: -match[0])
        cells_by_column: dict[ColumnRef, list[str]] = {}
        for _, column_ref, text in matches[:MAX_SIMILAR_CELLS]:
            cells_by_column.setdefault(column_ref, []).append(text)
        return cells_by_column

    def _find_best_matches(self, table: LoadedTable, column_name: str) -> list[tuple[float, str]]:
        """Return `(score, text)` for the values of a text column that best match the question."""
        scores = {
            text: self._tokens.compute_match_score(text)
            for text in table.get_text_counts(column_name)
            if len(text) <= 2 * MAX_CELL_LENGTH
        }
        top_score = max(scores.values(), default=0)
        best_texts = [text for text, score in scores.items() if score == top_score]
        # A word that many values share identifies none of them.
        if top_score < _MIN_MATCH_SCORE or len(best_texts) > TOP_CATEGORY_COUNT:
            return []
        is_fully_listed = len(list_categories(table, column_name)) == len(scores)
        if top_score >= 1 and is_fully_listed:
            return []
        if (
            not self.is_brief
        ):  # A large model knows what codes stand for, and chance matches mislead.
            best_texts = [text for text in best_texts if top_score >= 1 or not is_code(text)]
        return [(top_score, text) for text in best_texts]

    def _partition_columns(self, table: LoadedTable) -> tuple[list[str], list[str]]:
        """Return the names of the columns to describe in detail, and of those only to name.

        The columns that are most relevant to the question are described in detail.
        """
        names = list(table.columns)
        limit = max(MIN_DETAILED_COLUMNS, MAX_DETAILED_COLUMNS * 2 // max(2, len(self.tables)))
        if len(names) <= limit:
            return names, []

        def score_relevance(name: str) -> float:
            has_similar_cells = ColumnRef(table.name, name) in self._similar_cells
            terms = [name, *list_categories(table, name)]
            is_mentioned = any(map(self._tokens.contains_text, terms))
            return (
                int(has_similar_cells) + int(is_mentioned) + self._tokens.compute_match_score(name)
            )

        ranked_names = sorted(names, key=score_relevance, reverse=True)
        return [name for name in names if name in ranked_names[:limit]], ranked_names[limit:]

    def _iter_column_details(
        self, table: LoadedTable, column_name: str, format_value: Callable[[Any], str]
    ) -> Iterator[str]:
        """Yield phrases for a column's format and unit, and its range, categories or examples."""
        column = table.columns[column_name]
        if hint := _describe_numeric_text(column):
            yield hint
        if column.is_percent:
            yield "a fraction, where 0.15 is 15%"
        if not self.preview_rows:
            return
        unit = table.schema.units.get(column_name)
        if unit and column.data_type == "number":
            yield f"unit: {' '.join(unit.split()):.20}"
        values = [value for value in table.get_values(column_name) if value is not None]
        if column.data_type in ("number", "date") and values:
            sort_key = to_plain_text if column.data_type == "date" else None
            minimum = to_plain_text(min(values, key=sort_key))
            maximum = to_plain_text(max(values, key=sort_key))
            prefix = "about " if table.is_large else ""
            yield f"{prefix}{minimum:.30} to {maximum:.30}"
        elif categories := list_categories(table, column_name):
            omitted_count = len(table.get_text_counts(column_name)) - len(categories)
            suffix = f" and {omitted_count} more" if omitted_count else ""
            # SQL queries see an empty string as NULL, so it is a category only in Python.
            categories = [text for text in categories if text or format_value is repr]
            yield f"one of {', '.join(map(format_value, categories))}{suffix}"
        elif self.is_brief and values and column.data_type != "truth":
            examples = list(dict.fromkeys(map(to_plain_text, values[: self.preview_rows])))[:2]
            yield f"such as {', '.join(format_value(text[:30]) for text in examples)}"

    def _get_preview_rows(
        self, table: LoadedTable, column_names: list[str]
    ) -> list[dict[str, Any]]:
        row_count = 0 if self.is_brief else min(self.preview_rows, table.row_count)
        return [
            {name: table.get_values(name)[row_index] for name in column_names}
            for row_index in range(row_count)
        ]


def format_python_types(column: ColumnSchema) -> str:
    """Return the Python types of the values of `column`, such as `int or None`."""
    stats = column.stats
    data_type = column.data_type
    names = {native_type.__name__ for native_type in stats.native_type_counts}
    if data_type == "text" and not stats.format_counts:
        names = set()
    elif data_type in _PYTHON_TYPES:
        names = {_PYTHON_TYPES[data_type]}
    elif data_type == "date":
        names = {"datetime" if column.has_time else "date"}
    elif data_type == "number" and stats.number_samples:
        names.update(type(column.parse_text(text)).__name__ for text in stats.number_samples)
        if stats.has_fraction and len(stats.number_samples) > 50:
            names.add("float")
    elif data_type == "mixed" and any(
        cell_format.data_type != "gap" for cell_format in stats.format_counts
    ):
        names.add("str")
    names = {"float" if name == "Decimal" else name for name in names} - {"NoneType"}
    if "float" in names:
        names.discard("int")
    sorted_names = sorted(names)
    if column.has_nulls or not names:
        sorted_names.append("None")
    return " or ".join(sorted_names)


def _format_other_columns(names: list[str], format_name: Callable[[str], str]) -> str:
    name_list = ", ".join(map(format_name, names))
    if len(name_list) > MAX_NAME_LIST_LENGTH:
        name_list = f"{name_list[:MAX_NAME_LIST_LENGTH].rpartition(', ')[0]} and more"
    return f"Its other columns: {name_list}"


def _format_sql_name(name: str) -> str:
    """Return `name`, quoted only if SQL requires it."""
    return quote_identifier(name) if name in _SQL_KEYWORDS or not name.isidentifier() else name


def _format_sql_literal(value: Any) -> str:
    """Return `value` as a truncated, single-line SQL literal for display."""
    if value is None or isinstance(value, int | float | Decimal):
        return to_plain_text(value)
    text = re.sub(r"[\r\n]", " ", to_plain_text(value)[: 2 * MAX_CELL_LENGTH])
    return "'" + text.replace("'", "''") + "'"


def _describe_numeric_text(column: ColumnSchema) -> str:
    """Return a hint if `column` is a text column that mostly holds numbers, else ""."""
    stats = column.stats
    word_count = stats.count_cells("word") + stats.count_cells("stand-in")
    if column.data_type != "text" or stats.count_cells("number") <= word_count:
        return ""
    if any(text.startswith("0") for text in stats.text_counts):  # Zero-padded identifiers
        return ""
    return "mostly numbers, but some cells are not" if word_count else "numbers as text"
