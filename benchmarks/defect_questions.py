"""Analysts' questions in a form from which a script, a query and the answer all follow."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple

from titan_solver.tables.names import to_snake_case

type Row = dict[str, str]


class Join(NamedTuple):
    """The table `name`, with its `key`, and the `foreign_key` that refers to it."""

    name: str
    key: str
    foreign_key: str


@dataclass(frozen=True)
class Question:
    """An `aggregate` of the column `measure`, over the rows whose cell equals `where`.

    A count with a `measure` counts the values above `threshold`. With `group`, the answer has a
    value for each group, or with `is_top` it is the group with the highest. With `join`, `where`
    and `group` name columns of the joined table.
    """

    text: str
    aggregate: Literal["sum", "mean", "count"]
    measure: str = ""
    where: tuple[str, str] | None = None
    group: str = ""
    is_top: bool = False
    threshold: float = 0
    join: Join | None = None

    @property
    def category_column(self) -> str:
        return self.where[0] if self.where else self.group


def compute_answer(question: Question, rows: list[Row], joined_rows: list[Row]) -> Any:
    """Return what a naive program gives, which skips cells that are not plain numbers.

    Return None if no row counts, or if groups tie for the top.
    """
    if join := question.join:
        rows = [
            row | other
            for row in rows
            for other in joined_rows
            if other[join.key] == row[join.foreign_key]
        ]
    groups = defaultdict(list)
    for row in rows:
        number = parse_number(row[question.measure]) if question.measure else 1.0
        if number is None or (question.aggregate == "count" and number <= question.threshold):
            continue
        if not question.where or row[question.where[0]] == question.where[1]:
            groups[row.get(question.group)].append(number)
    aggregate = {"sum": sum, "mean": fmean, "count": len}[question.aggregate]
    values = {key: round(aggregate(numbers), 6) for key, numbers in sorted(groups.items())}
    if not question.group or not values:
        return values.get(None)
    if not question.is_top:
        return values
    top_keys = [key for key, value in values.items() if value == max(values.values())]
    return top_keys[0] if len(top_keys) == 1 else None


def parse_number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def render_script(question: Question, table_name: str, is_measure_text: bool) -> str:
    """Return the naive Python script. With `is_measure_text`, it parses the measure's cells."""
    join = question.join
    parameters = [table_name, join.name] if join else ["rows"]
    loops = f"for row in {parameters[0]}"
    category = f"{'other' if join else 'row'}[{question.category_column!r}]"
    conditions = []
    if join:
        loops += f" for other in {join.name}"
        conditions.append(f"other[{join.key!r}] == row[{join.foreign_key!r}]")
    if question.where:
        conditions.append(f"{category} == {question.where[1]!r}")
    number = "row"
    if question.measure:
        number = f"row[{question.measure!r}]"
        conditions.append(f"{number} is not None")
        if is_measure_text:
            conditions.append(f"{number}.replace('.', '', 1).isdigit()")
            number = f"float({number})"
        if question.aggregate == "count":
            parameters.append(f"threshold={question.threshold}")
            conditions.append(f"{number} > threshold")
    if conditions:
        loops += f" if {' and '.join(conditions)}"
    aggregate = {"sum": "sum(values)", "mean": "sum(values) / len(values)", "count": "len(values)"}
    expression = aggregate[question.aggregate]
    body = [f"values = [{number} {loops}]", f"return {expression}"]
    if question.group:
        body = [
            "groups = {}",
            f"for key, value in [({category}, {number}) {loops}]:",
            "    groups.setdefault(key, []).append(value)",
            f"results = {{key: {expression} for key, values in groups.items()}}",
            "return max(results, key=results.get)" if question.is_top else "return results",
        ]
    return "\n    ".join([f"def solution({', '.join(parameters)}):", *body])


def render_query(question: Question, table_name: str, is_measure_text: bool) -> str:
    """Return the naive SQL query. With `is_measure_text`, it casts the measure's cells."""
    source = f"{table_name} t"
    if join := question.join:
        source += f" JOIN {join.name} j ON j.{_quote(join.key)} = t.{_quote(join.foreign_key)}"
    category = f"{'j' if join else 't'}.{_quote(question.category_column)}"
    number = f"t.{_quote(question.measure)}"
    if is_measure_text:
        number = f"TRY_CAST({number} AS DOUBLE)"
    conditions = [f"{category} = '{question.where[1]}'"] if question.where else []
    if question.aggregate == "count" and question.measure:
        conditions.append(f"{number} > {question.threshold}")
    if conditions:
        source += f" WHERE {' AND '.join(conditions)}"
    aggregate = {"sum": f"SUM({number})", "mean": f"AVG({number})", "count": "COUNT(*)"}
    expression = aggregate[question.aggregate]
    if not question.group:
        return f"SELECT {expression} FROM {source}"
    source += f" GROUP BY {category}"
    if question.is_top:
        return f"SELECT {category} FROM {source} ORDER BY {expression} DESC LIMIT 1"
    return f"SELECT {category}, {expression} AS {question.aggregate} FROM {source}"


def _quote(column: str) -> str:
    return f'"{to_snake_case(column)}"'
