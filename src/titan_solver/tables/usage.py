"""A language-independent description of how a script or a query uses its tables."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from titan_solver.tables.table import ColumnRef

# The transformation that is applied to a cell before it is compared.
CellTransform = Literal["", "lower", "upper", "any case", "other"]
Direction = Literal["", "higher", "lower"]


@dataclass(frozen=True)
class Comparison:
    """A comparison of `literal` with a column, which is one of `column_refs`.

    Attributes:
        operator: `part`, `start` and `end` are substring tests, `pattern` is SQL's LIKE, and
            `order` is any inequality.
        is_typed: Whether a string never equals a number or a date, as in Python.
        boundary_side: The values with which an inequality groups a cell that equals `literal`:
            the higher ones for `>=` and `<`, and the lower ones for `<=` and `>`.
    """

    column_refs: frozenset[ColumnRef]
    literal: Any
    operator: Literal["equal", "part", "start", "end", "pattern", "order"]
    transform: CellTransform = ""
    is_typed: bool = False
    boundary_side: Direction = ""

    @property
    def search_text(self) -> str:
        """The literal as text, without the wildcards of a pattern."""
        text = str(self.literal)
        return text.replace("%", " ").strip() if self.operator == "pattern" else text

    def matches(self, cell: str) -> bool:
        """Return whether the string `cell` satisfies the comparison, which must not be `order`."""
        text = str(self.literal)
        if self.transform in ("any case", "other"):
            text = text.lower()
            cell = cell.lower()
        elif self.transform:
            cell = cell.lower() if self.transform == "lower" else cell.upper()
        if self.operator == "pattern":
            return _matches_like_pattern(cell, text)
        if self.operator == "part" or self.transform == "other":
            return text in cell
        if self.operator == "equal":
            return text == cell
        return cell.startswith(text) if self.operator == "start" else cell.endswith(text)


@dataclass(frozen=True)
class Condition:
    """A filter condition on a column, with its source code in `text`.

    With no `literals`, it tests only whether the cell is non-null or true. `disabled_variants` are
    copies of the program in which the condition is replaced by each boolean constant.
    `selects_nulls` is set for a query's IS NULL.
    """

    column_refs: frozenset[ColumnRef]
    literals: tuple[Any, ...]
    text: str
    disabled_variants: tuple[str, ...]
    selects_nulls: bool = False


@dataclass(frozen=True)
class Join:
    """An equi-join of two tables on the columns `left` and `right`.

    `is_count_sensitive` is whether the result depends on the number of joined rows.
    `aggregated_tables` are the tables whose values are summed or averaged after the join.
    """

    left: tuple[ColumnRef, ...]
    right: tuple[ColumnRef, ...]
    is_count_sensitive: bool = False
    aggregated_tables: frozenset[str] = frozenset()


@dataclass
class TableUsage:
    """The result of statically analyzing a script or a query.

    Attributes:
        tables: The names of the tables that it reads.
        columns: Every column that it references.
        value_columns: The columns that it uses outside its conditions.
        ranked_columns: The columns whose untransformed values it sorts or takes an extreme of.
        date_parts: The parts, such as month and year, that it extracts from dates.
        outer_joined_tables: The tables whose side of a join may be null, such as the right table
            of a LEFT JOIN.
        tie_break_variants: Copies of the program that break ties differently.
        row_order_variants: Copies of the program that order its unsorted rows differently.
        where_clause: A query's only WHERE condition, and a query that counts the matching rows.
        is_constant: Whether its result does not depend on the data.
        has_unordered_limit: Whether it continues with a subset of rows chosen in no defined order.
    """

    tables: set[str] = field(default_factory=set)
    columns: set[ColumnRef] = field(default_factory=set)
    value_columns: set[ColumnRef] = field(default_factory=set)
    ranked_columns: set[ColumnRef] = field(default_factory=set)
    date_parts: set[str] = field(default_factory=set)
    outer_joined_tables: set[str] = field(default_factory=set)
    comparisons: list[Comparison] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    joins: list[Join] = field(default_factory=list)
    tie_break_variants: list[str] = field(default_factory=list)
    row_order_variants: list[str] = field(default_factory=list)
    where_clause: tuple[str, str] | None = None
    is_constant: bool = False
    has_unordered_limit: bool = False


def find_date_parts(date_format: str) -> set[str]:
    """Return which of month and year the strftime codes in `date_format` show."""
    patterns = {"month": "%-?[bBm]", "year": "%[yYG]"}
    return {part for part, pattern in patterns.items() if re.search(pattern, date_format)}


def _matches_like_pattern(text: str, pattern: str) -> bool:
    """Return whether `text` matches the SQL LIKE `pattern`."""
    first, *remaining = (re.escape(segment).replace("_", ".") for segment in pattern.split("%"))
    # Atomic groups prevent catastrophic backtracking.
    middle = "".join(f"(?>.*?{segment})" for segment in remaining[:-1])
    last = f".*{remaining[-1]}" if remaining else ""
    return bool(re.fullmatch(first + middle + last, text, re.DOTALL))
