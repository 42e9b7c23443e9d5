"""Statically analyze how a query uses its tables."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from titan_solver.sql.syntax import (
    DIALECT,
    find_referenced_columns,
    iter_source_tables,
    parse_query,
    render_sql,
)
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import (
    CellTransform,
    Comparison,
    Condition,
    Direction,
    Join,
    TableUsage,
    find_date_parts,
)

MAX_CONDITIONS = 12
_INEQUALITY_NODES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_EQUALITY_NODES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Is)
_OPERATORS: dict[type, Any] = {
    **dict.fromkeys(_INEQUALITY_NODES, "order"),
    **dict.fromkeys(_EQUALITY_NODES, "equal"),
    **dict.fromkeys((exp.Like, exp.ILike), "pattern"),
    exp.Contains: "part",
    exp.StartsWith: "start",
    exp.EndsWith: "end",
}
_TRANSFORMS: dict[type, CellTransform] = {exp.Lower: "lower", exp.Upper: "upper"}
_DATA_DEPENDENT_NODES = (exp.Column, exp.Star, exp.Count, exp.Sum, exp.Subquery, exp.Exists)
_TRANSPARENT_NODES = (exp.Column, exp.Identifier, exp.Paren, exp.Trim, exp.Coalesce, exp.Literal)


def analyze_query_usage(sql: str, tables: Tables) -> TableUsage:
    return _QueryAnalyzer(sql, tables).usage


class _QueryAnalyzer:
    """Resolves the column references of a query, and fills in `usage`."""

    def __init__(self, sql: str, tables: Tables) -> None:
        tree = parse_query(sql)
        # These map the names in SQL back to the original names.
        self._table_names = {tables.get_query_name(name): name for name in tables}
        self._column_names = {
            table_name: {sql_name: name for name, sql_name in table.sql_names.items()}
            for table_name, table in tables.items()
        }
        source_tables = {
            self._table_names[node.name]
            for node in iter_source_tables(tree)
            if node.name in self._table_names
        }
        self.usage = TableUsage(tables=source_tables, columns=find_referenced_columns(tree, tables))
        self._tree = self._qualify_columns(tree)
        self._scopes = traverse_scope(self._tree)
        self._refs_by_node_id: dict[int, frozenset[ColumnRef]] = {}
        for scope in self._scopes:  # Innermost scopes first
            for column in scope.find_all(exp.Column):
                self._refs_by_node_id[id(column)] = self._resolve_column(column, scope)
        self._analyze()

    def _qualify_columns(self, tree: exp.Query) -> exp.Query:
        """Return a copy of `tree` with qualified columns, or `tree` itself if that fails."""
        schema: dict[str, object] = {
            query_name: dict.fromkeys(self._column_names[table_name], "TEXT")
            for query_name, table_name in self._table_names.items()
        }
        try:
            return qualify(
                tree.copy(),
                dialect=DIALECT,
                schema=schema,
                allow_partial_qualification=True,
                validate_qualify_columns=False,
            )
        except SqlglotError:
            return tree

    def _analyze(self) -> None:
        usage = self.usage
        condition_column_ids = self._collect_conditions()
        for column in self._tree.find_all(exp.Column):
            if id(column) not in condition_column_ids:
                usage.value_columns |= self._get_column_refs(column)
            if isinstance(column.parent, (exp.Max, exp.Min, exp.Ordered, *_INEQUALITY_NODES)):
                usage.ranked_columns |= self._get_column_refs(column)
        for scope in self._scopes:
            usage.joins.extend(self._iter_joins(scope))
            usage.outer_joined_tables.update(self._iter_outer_joined_tables(scope))
        usage.tie_break_variants = list(self._iter_order_variants(is_sorted=True))
        usage.row_order_variants = list(self._iter_order_variants(is_sorted=False))
        usage.date_parts = set(_iter_date_parts(self._tree))
        usage.where_clause = self._extract_where_clause()
        usage.has_unordered_limit = any(map(_has_unordered_limit, self._scopes))
        reads_data = any(output.find(*_DATA_DEPENDENT_NODES) for output in self._tree.selects)
        usage.is_constant = not usage.tables or not reads_data

    def _collect_conditions(self) -> set[int]:
        """Record the comparisons and conditions. Return the ids of the conditions' column nodes."""
        column_ids: set[int] = set()
        for node_index, node in enumerate(self._tree.walk()):
            comparisons = list(self._iter_comparisons(node))
            value_comparisons = [item for item in comparisons if item.literal not in (None, "")]
            self.usage.comparisons += value_comparisons
            if comparisons:
                column_refs = comparisons[0].column_refs
            elif _is_boolean_column(node):
                column_refs = self._get_column_refs(node)
            else:
                continue
            if column_refs and not isinstance(node, exp.Case):
                column_ids.update(map(id, node.find_all(exp.Column)))
                literals = tuple(comparison.literal for comparison in value_comparisons)
                self._add_condition(node_index, node, column_refs, literals)
        return column_ids

    def _resolve_column(self, column: exp.Column, scope: Scope | None) -> frozenset[ColumnRef]:
        """Return the table columns that `column` may refer to; none if it is computed."""
        while scope and column.table not in scope.sources:
            scope = scope.parent
        source = scope.sources[column.table] if scope else None
        if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            for output in source.expression.selects:
                if output.alias_or_name == column.name:
                    is_computed = not isinstance(output.unalias(), exp.Column)
                    return frozenset() if is_computed else self._get_column_refs(output)
            return frozenset()
        candidate_tables = self.usage.tables
        if isinstance(source, exp.Table) and source.name in self._table_names:
            candidate_tables = {self._table_names[source.name]}
        return frozenset(
            ColumnRef(table_name, self._column_names[table_name][column.name])
            for table_name in candidate_tables
            if column.name in self._column_names[table_name]
        )

    def _get_column_refs(self, node: exp.Expr) -> frozenset[ColumnRef]:
        """Return the resolved table columns of all column nodes under `node`."""
        return frozenset(
            column_ref
            for column in node.find_all(exp.Column)
            for column_ref in self._refs_by_node_id.get(id(column), ())
        )

    def _iter_comparisons(self, node: exp.Expr) -> Iterator[Comparison]:
        """If `node` compares one column expression with literals, yield a comparison for each."""
        if isinstance(node, exp.Case) and node.this:
            operands = [node.this, *(branch.this for branch in node.args["ifs"])]
        elif type(node) in _OPERATORS and not node.find(exp.AggFunc, exp.Query):
            operands = list(node.iter_expressions())
        else:
            return
        column_operands = [operand for operand in operands if operand.find(exp.Column)]
        if len(column_operands) != 1:
            return
        (column_operand,) = column_operands
        column_refs = self._get_column_refs(column_operand)
        if not column_refs:
            return
        transform = _classify_transform(column_operand)
        if isinstance(node, exp.ILike) and transform != "other":
            transform = "any case"
        operator = _OPERATORS.get(type(node), "equal")
        for operand in operands:
            if operand is column_operand:
                continue
            literals = list(_iter_literals(operand))
            is_bound = operator == "order" and len(literals) == 1
            side: Direction = _get_boundary_side(node, operand) if is_bound else ""
            for literal in literals:
                yield Comparison(column_refs, literal, operator, transform, boundary_side=side)

    def _add_condition(
        self,
        node_index: int,
        node: exp.Expr,
        column_refs: frozenset[ColumnRef],
        literals: tuple[Any, ...],
    ) -> None:
        """Record `node`, which is at `node_index` in the tree's walk order, as a condition."""

        def replace_with_constant(value: bool) -> str:
            tree = self._tree.copy()
            list(tree.walk())[node_index].replace(exp.Boolean(this=value))
            return render_sql(tree)

        if len(self.usage.conditions) >= MAX_CONDITIONS:
            return
        condition = Condition(
            selects_nulls=isinstance(node, exp.Is)
            and not literals
            and not isinstance(node.parent, exp.Not)
            and not node.args.get("negate"),
            column_refs=column_refs,
            literals=literals,
            text=_format_condition(node.parent if isinstance(node.parent, exp.Not) else node),
            disabled_variants=(replace_with_constant(True), replace_with_constant(False)),
        )
        self.usage.conditions.append(condition)

    def _iter_joins(self, scope: Scope) -> Iterator[Join]:
        key_pairs_by_tables: dict[tuple[str, str], list[tuple[ColumnRef, ColumnRef]]] = {}
        aggregates = [
            aggregate
            for aggregate in scope.find_all(exp.Sum, exp.Avg, exp.Count)
            if not aggregate.find(exp.Distinct)
        ]
        for equality in scope.find_all(exp.EQ):
            operands = (equality.left, equality.right)
            columns = [operand for operand in operands if isinstance(operand, exp.Column)]
            column_refs = sorted(ref for column in columns for ref in self._get_column_refs(column))
            if len(column_refs) != 2 or column_refs[0].table == column_refs[1].table:
                continue
            left, right = column_refs
            key_pairs_by_tables.setdefault((left.table, right.table), []).append((left, right))
            sources = (scope.sources.get(column.table) for column in columns)
            if not all(isinstance(source, exp.Table) for source in sources):
                aggregates = []  # A subquery may already have made its join keys unique.
        aggregated_tables: set[str] = set()
        for aggregate in aggregates:
            table_names = {column_ref.table for column_ref in self._get_column_refs(aggregate)}
            if len(table_names) == 1 and not isinstance(aggregate, exp.Count):
                aggregated_tables |= table_names
        for key_pairs in key_pairs_by_tables.values():
            left_columns, right_columns = zip(*key_pairs, strict=True)
            yield Join(
                left=left_columns,
                right=right_columns,
                is_count_sensitive=bool(aggregates),
                aggregated_tables=frozenset(aggregated_tables),
            )

    def _iter_outer_joined_tables(self, scope: Scope) -> Iterator[str]:
        """Yield the right table of a LEFT JOIN, and every table for any other outer join."""
        for join in scope.expression.args.get("joins") or ():
            if not join.side:
                continue
            is_known_table = (
                isinstance(join.this, exp.Table) and join.this.name in self._table_names
            )
            if join.side == "LEFT" and is_known_table:
                yield self._table_names[join.this.name]
            else:
                yield from self.usage.tables

    def _iter_order_variants(self, is_sorted: bool) -> Iterator[str]:
        """Yield the query with a total order, ascending and then descending, before each LIMIT.

        `is_sorted` selects the SELECTs that already have an ORDER BY, or those that do not. Yield
        nothing if there are none.
        """
        for is_descending in (False, True):
            tree = self._tree.copy()
            limited_selects = [
                select
                for select in tree.find_all(exp.Select)
                if select.args.get("limit") and not select.is_star
                if bool(select.args.get("order")) == is_sorted
            ]
            for select in limited_selects:
                _set_total_order(select, is_descending)
            if limited_selects:
                yield render_sql(tree)

    def _extract_where_clause(self) -> tuple[str, str] | None:
        """Return a simple query's WHERE condition, and a query that counts the matching rows."""
        where_nodes = list(self._tree.find_all(exp.Where))
        select = where_nodes[0].parent if len(where_nodes) == 1 else None
        if not isinstance(select, exp.Select) or len(self._scopes) > 1:
            return None
        if len(self._scopes[0].sources) > len(self.usage.tables):  # A self-join
            return None
        count_query = select.select("count(*)", append=False)
        for clause in ("distinct", "group", "having", "qualify", "order", "limit", "offset"):
            count_query.set(clause, None)
        return _format_condition(where_nodes[0].this), render_sql(count_query)


def _is_boolean_column(node: exp.Expr) -> bool:
    """Return whether `node` is a column that is used as a condition by itself."""
    is_operand = isinstance(node.parent, exp.Where | exp.Connector | exp.Not)
    return isinstance(node, exp.Column) and is_operand


def _classify_transform(operand: exp.Expr) -> CellTransform:
    node_types = {type(node) for node in operand.walk()} - set(_TRANSPARENT_NODES)
    if not node_types:
        return ""
    return _TRANSFORMS.get(node_types.pop(), "other") if len(node_types) == 1 else "other"


def _set_total_order(select: exp.Select, is_descending: bool) -> None:
    """Append every output column of `select` to its sort keys."""
    order = select.args.get("order")
    sort_keys = order.expressions if order else []
    # A secondary sort by the first output column, the label, only hides a tie, so it is dropped.
    label = select.selects[0]
    label_names = (label.alias_or_name, label.unalias().name)
    secondary_keys = [
        key for key in sort_keys[1:] if not key.this.name or key.this.name not in label_names
    ]
    tie_breakers = [
        exp.Ordered(this=exp.Literal.number(position), desc=is_descending)
        for position in range(1, len(select.selects) + 1)
    ]
    select.set("order", exp.Order(expressions=[*sort_keys[:1], *secondary_keys, *tie_breakers]))


def _get_boundary_side(inequality: exp.Expr, bound: exp.Expr) -> Direction:
    """Return `Comparison.boundary_side` for the operand `bound` of `inequality`."""
    if isinstance(inequality, exp.Between):
        return "higher" if bound.arg_key == "low" else "lower"
    is_column_first = bound is not inequality.this
    return "higher" if isinstance(inequality, exp.GTE | exp.LT) == is_column_first else "lower"


def _iter_date_parts(tree: exp.Expr) -> Iterator[str]:
    for node in tree.walk():
        if isinstance(node, exp.Month | exp.Monthname):
            yield "month"
        elif isinstance(node, exp.Year | exp.DateTrunc | exp.TimestampTrunc):
            yield "year"
        elif isinstance(node, exp.Extract):
            yield node.name.lower()
        elif isinstance(node, exp.Literal) and node.is_string:
            yield from find_date_parts(node.name)


def _has_unordered_limit(scope: Scope) -> bool:
    """Return whether `scope` is a derived table or a CTE with LIMIT but no ORDER BY."""
    clauses = scope.expression.args
    is_inner = scope.is_derived_table or scope.is_cte
    return bool(is_inner and clauses.get("limit") and not clauses.get("order"))


def _format_condition(condition: exp.Expr) -> str:
    """Render `condition` for display, without table qualifiers and casts of literals."""

    def simplify_node(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Cast) and isinstance(node.this, exp.Literal):
            return node.this
        return exp.column(node.name) if isinstance(node, exp.Column) else node

    return condition.transform(simplify_node).sql(DIALECT)


def _iter_literals(operand: exp.Expr) -> Iterator[Any]:
    """Yield the Python value of each literal in `operand`."""
    if isinstance(operand, exp.Null):
        yield None
    for node in operand.find_all(exp.Literal, exp.Boolean):
        if isinstance(node, exp.Boolean):
            yield node.this
        elif not node.is_string:
            yield -float(node.name) if isinstance(node.parent, exp.Neg) else float(node.name)
        elif isinstance(node.parent, exp.Lower | exp.Upper):
            yield node.name.lower() if isinstance(node.parent, exp.Lower) else node.name.upper()
        elif isinstance(node.parent, exp.Cast) and node.parent.to.is_type("DATE"):
            with suppress(ValueError):
                yield datetime.date.fromisoformat(node.name)
        else:
            yield node.name
