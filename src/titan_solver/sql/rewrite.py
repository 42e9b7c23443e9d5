"""Rewrite a query to follow a script's semantics for division, rounding, nulls and dates."""

import datetime
from collections.abc import Mapping
from decimal import Decimal

import sqlglot
from sqlglot import exp

from titan_solver.sql.syntax import DIALECT
from titan_solver.tables.names import to_snake_case

_EXACT_DIVIDEND = 10**6  # The reciprocal of each of its divisors is a short, exact decimal.
_MAX_ALIAS_LENGTH = 30


def apply_python_semantics(
    tree: exp.Query, now: datetime.datetime, column_types: Mapping[str, str], ties_to_even: bool
) -> exp.Query:
    """Rewrite `tree` in place, and name its unnamed output columns.

    `now` replaces the current date and time. `column_types` maps SQL column names to data types.
    `ties_to_even` selects banker's rounding.
    """
    for node in tree.selects:
        if not node.output_name or isinstance(node, exp.Cast | exp.Literal | exp.Subquery):
            node.replace(exp.alias_(node.copy(), _generate_alias(node)))
    for node in reversed(list(tree.walk(bfs=False))):  # Innermost nodes first
        replacement = (
            _rewrite_arithmetic(node, ties_to_even)
            or _rewrite_null_handling(node, column_types)
            or _rewrite_dates(node, now, column_types)
        )
        if replacement:
            node.replace(replacement)
    return tree


def widen_products(tree: exp.Query) -> exp.Query:
    """Give each product 38 digits. DuckDB's narrower default is faster, but can overflow."""
    for node in list(tree.find_all(exp.Mul)):
        node.set("this", _expand_template("(:x * CAST(1 AS DECIMAL(38, 0)))", x=node.this))
    return tree


def _generate_alias(node: exp.Expr) -> str:
    """Name the output column `node` after its first two aggregate functions or columns."""
    terms = node.find_all(exp.AggFunc, exp.Column, bfs=False)
    words = [term.name if isinstance(term, exp.Column) else term.key for term in terms]
    return to_snake_case(" ".join(words[:2]))[:_MAX_ALIAS_LENGTH] or "value"


def _rewrite_arithmetic(node: exp.Expr, ties_to_even: bool) -> exp.Expr | None:
    """Return a replacement for `node` with Python's arithmetic, or None. It may modify `node`."""
    match node:
        case exp.Div(right=exp.Literal(is_int=True) | exp.Literal(is_number=True) as divisor):
            divisor_value = Decimal(divisor.name)
            # A product of decimals is exact, whereas a quotient is a DOUBLE.
            if divisor_value and not _EXACT_DIVIDEND % divisor_value:
                return _expand_template(f"(:x * {1 / divisor_value:f})", x=node.left)
        case exp.Mod():
            return _expand_template("((:x % :y + :y) % :y)", x=node.left, y=node.right)
        case exp.IntDiv():
            return _expand_template("floor(:x / :y)", x=node.left, y=node.right)
        case exp.Median() if not node.find(exp.Distinct):
            # The mean of the two middle values may require one more decimal digit.
            node.set("this", _expand_template("(:x * 1.0)", x=node.this))
        case exp.Cast() if node.to.is_type(*exp.DataType.FLOAT_TYPES):
            node.set("to", exp.DataType.build("DOUBLE"))  # FLOAT and REAL have only 7 digits.
        case exp.Cast() if node.to.is_type("DECIMAL") and not node.to.expressions:
            node.set("to", exp.DataType.build("DECIMAL(38, 10)"))  # The default scale is only 3.
        case exp.Round():
            # Formatting to 15 digits restores 1.005 from the float 1.00499999999999989.
            decimal_sql = "CAST(printf('%.15g', CAST(:x AS DOUBLE)) AS DECIMAL(38, 15))"
            function = "round_even" if ties_to_even else "round"
            decimals = node.args.get("decimals") or exp.Literal.number(0)
            operand_sql = f"IF(typeof(:x) = 'DOUBLE', {decimal_sql}, CAST(:x AS DECIMAL(38, 15)))"
            return _expand_template(f"{function}({operand_sql}, :n)", x=node.this, n=decimals)
    return None


def _rewrite_null_handling(node: exp.Expr, column_types: Mapping[str, str]) -> exp.Expr | None:
    """Return a replacement in which an empty sum is 0 and NULL differs from any value, or None."""
    match node:
        case exp.Sum() if column_types.get(node.this.name) == "duration":
            total = _expand_template(
                "to_microseconds(CAST(coalesce(sum(epoch_us(:x)), 0) AS BIGINT))", x=node.this
            )
            return None if isinstance(node.parent, exp.Filter | exp.Window) else total
        case exp.Sum() if not isinstance(node.parent, exp.Filter | exp.Window | exp.Pivot):
            return _expand_template("coalesce(:x, 0)", x=node)
        case exp.Filter(this=exp.Sum()) if not isinstance(node.parent, exp.Window):
            return _expand_template("coalesce(:x, 0)", x=node)
        case exp.EQ(right=exp.Literal(name="")):  # The copy stores an empty string as NULL.
            return _expand_template("(coalesce(:x, '') = '')", x=node.left)
        case exp.NEQ(right=exp.Literal()) if node.right.name:
            return exp.NullSafeNEQ(this=node.left, expression=node.right)
        case exp.Not() if isinstance(node.this.unnest(), exp.In | exp.Like | exp.ILike | exp.EQ):
            return _expand_template("(NOT coalesce(:x, FALSE))", x=node.this)
        case exp.Like() | exp.ILike() if node.args.get("negate"):
            return _expand_template("coalesce(:x, TRUE)", x=node)
    return None


def _rewrite_dates(
    node: exp.Expr, now: datetime.datetime, column_types: Mapping[str, str]
) -> exp.Expr | None:
    """Return a replacement that uses `now`, or translates another dialect's dates, or None."""
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    match node:
        case exp.CurrentDate():
            return _expand_template(f"DATE '{now.date()}'")
        case exp.CurrentTimestamp() | exp.Anonymous() if name in ("", "now"):
            return _expand_template(f"TIMESTAMP '{now.replace(tzinfo=None)}'")
        case exp.Anonymous(expressions=[date]) if name == "julianday":
            return _expand_template("julian(CAST(:x AS TIMESTAMP))", x=date)
        case exp.Anonymous(expressions=[date, date_format]) if name == "date_format":
            return _expand_template("strftime(:x, :y)", x=date, y=date_format)
        case exp.Anonymous(expressions=[unit, count, date]) if name == "dateadd":
            if unit.name.lower() in ("day", "week", "month", "year"):
                return _expand_template(f"(:x + :n * INTERVAL 1 {unit.name})", x=date, n=count)
        case exp.Sub() if _is_used_as_interval(node):  # DATE - DATE is an integer in DuckDB.
            if column_types.get(node.left.name) == column_types.get(node.right.name) == "date":
                return _expand_template("(CAST(:x AS TIMESTAMP) - :y)", x=node.left, y=node.right)
        case exp.Column() if column_types.get(node.name) == "date" and node.arg_key == "this":
            if isinstance(node.parent, exp.Like | exp.ILike | exp.Substring | exp.Left):
                return _expand_template("CAST(:x AS TEXT)", x=node)
    return None


def _is_used_as_interval(node: exp.Expr) -> bool:
    consumer = node.parent
    while isinstance(consumer, exp.Paren):
        consumer = consumer.parent
    is_compared = isinstance(consumer, exp.Predicate) and any(
        isinstance(side, exp.Interval) for side in consumer.iter_expressions()
    )
    return is_compared or isinstance(consumer, exp.Extract)


def _expand_template(template: str, **operands: exp.Expr) -> exp.Expr:
    """Parse `template`, and replace each `:name` with `operands[name]` in parentheses."""

    def substitute_operand(node: exp.Expr) -> exp.Expr:
        return exp.paren(operands[node.name].copy()) if isinstance(node, exp.Placeholder) else node

    return sqlglot.parse_one(
        template.replace(":", "$") if operands else template, DIALECT
    ).transform(substitute_operand)
