"""Describe a query in plain steps, for an answer whose programs have no comments."""

from collections.abc import Iterator

from sqlglot import exp

from titan_solver.errors import NoAnswerError
from titan_solver.sql.syntax import DIALECT, parse_query

_MAX_STEP_LENGTH = 200


def describe_query(sql: str) -> list[str]:
    """Return a sentence for each clause of `sql`, inner queries first."""
    try:
        tree = parse_query(sql)
    except NoAnswerError:
        return []
    selects = [*(cte.this for cte in tree.find_all(exp.CTE)), tree]
    return [
        step if len(step) <= _MAX_STEP_LENGTH else f"{step[:_MAX_STEP_LENGTH]}..."
        for select in selects
        for part in ([select] if isinstance(select, exp.Select) else select.find_all(exp.Select))
        for step in _describe_select(part)
    ]


def _describe_select(select: exp.Select) -> Iterator[str]:
    clauses = select.args
    for join in clauses.get("joins") or ():
        yield f"Match the rows with those of {join.this.name or 'a subquery'}."
    if clauses.get("where"):
        yield f"Keep the rows where {_render(clauses['where'].this)}."
    if clauses.get("group"):
        keys = [_resolve_position(key, select) for key in clauses["group"].expressions]
        yield f"Group the rows by {_render(*keys) or 'their labels'}."
    if not select.is_star:
        verb = "Compute" if any(item.find(exp.Func) for item in select.selects) else "Take"
        yield f"{verb} {_render(*(item.unalias() for item in select.selects))}."
    for name in ("having", "qualify"):
        if clauses.get(name):
            yield f"Keep the results where {_render(clauses[name].this)}."
    if clauses.get("order"):
        sort_keys = [
            _render(_resolve_position(key.this, select))
            + (" descending" if key.args.get("desc") else "")
            for key in clauses["order"].expressions
        ]
        yield f"Sort by {', '.join(sort_keys)}."
    if clauses.get("limit"):
        yield f"Keep the first {_render(clauses['limit'].expression or clauses['limit'])}."


def _resolve_position(key: exp.Expr, select: exp.Select) -> exp.Expr:
    """Return the selected expression that a `key` such as the 1 in ORDER BY 1 refers to."""
    if key.is_int and 1 <= int(key.name) <= len(select.selects):
        return select.selects[int(key.name) - 1].unalias()
    return key


def _render(*nodes: exp.Expr) -> str:
    return ", ".join(
        node.sql(DIALECT, comments=False, normalize_functions="lower") for node in nodes
    )
