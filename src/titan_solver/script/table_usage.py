"""Statically analyze how a Python program uses its tables."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

from titan_solver.script.dataflow import DataflowAnalysis, Flow
from titan_solver.script.rows import ROWS_VARIABLE
from titan_solver.script.syntax import (
    collect_bound_names,
    collect_constants,
    collect_used_names,
    parse,
    parse_expression,
    transform_program,
)
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import (
    Comparison,
    Condition,
    Direction,
    Join,
    TableUsage,
    find_date_parts,
)

MAX_CONDITIONS = 12
_SEARCH_OPERATORS = {"startswith": "start", "endswith": "end", "count": "part", "find": "part"}
# `Comparison.boundary_side` for a cell on the operator's left, and for one on its right.
_BOUNDARY_SIDES: dict[type, tuple[Direction, Direction]] = {
    **dict.fromkeys((ast.GtE, ast.Lt), ("higher", "lower")),
    **dict.fromkeys((ast.LtE, ast.Gt), ("lower", "higher")),
}


def find_referenced_columns(program: str, tables: Tables) -> set[ColumnRef]:
    """Return the columns of `tables` whose names occur as string literals in `program`."""
    texts = {text for text in collect_constants(parse(program)) if isinstance(text, str)}
    return {column_ref for column_ref in tables.column_refs if column_ref.column in texts}


def analyze_script_usage(program: str, tables: Tables) -> TableUsage:
    """Return the columns, comparisons, joins and rankings that `program` applies to `tables`."""
    return _UsageAnalyzer(program, tables).usage


class _UsageAnalyzer:
    def __init__(self, program: str, tables: Tables) -> None:
        self._program = program
        self._tree = parse(program)
        self._get_flow = DataflowAnalysis(self._tree, tables).get_flow
        self._nodes = list(ast.walk(self._tree))
        self._record_keys = {column_ref.column for column_ref in tables.column_refs}
        self._record_keys.update(self._iter_script_keys())
        self._condition_nodes: set[ast.AST] = set()
        self.usage = TableUsage(tables=self._find_used_tables())
        self._analyze()

    def _find_used_tables(self) -> set[str]:
        """Return the tables that the script uses, ignoring the statements that only bind them."""
        statements = [
            node for node in self._tree.body if ROWS_VARIABLE not in collect_used_names([node])
        ]
        for node in self._nodes:
            if isinstance(node, ast.FunctionDef):
                statements += node.body
        return {
            table_name
            for statement in statements
            for node in ast.walk(statement)
            if isinstance(node, ast.Name)
            for table_name in self._get_flow(node).tables
        }

    def _analyze(self) -> None:
        tests = set(self._iter_boolean_tests())
        for node_index, node in enumerate(self._nodes):
            comparisons = list(self._iter_comparisons(node))
            non_empty = [
                comparison for comparison in comparisons if comparison.literal not in (None, "")
            ]
            self.usage.comparisons += non_empty
            if isinstance(node, ast.Subscript | ast.Call) and (flow := self._get_flow(node)).cells:
                self.usage.columns |= flow.column_refs
            is_test = isinstance(node, ast.Compare) or node in tests
            if comparisons and is_test:
                literals = tuple(comparison.literal for comparison in non_empty)
                self._add_condition(node_index, comparisons[0].column_refs, literals)
            elif (
                node in tests
                and not (flow := self._get_flow(node)).is_collection
                and len(flow.cells) == 1
            ):
                self._add_condition(node_index, flow.column_refs, ())
        assigned_values = {node.value for node in self._nodes if isinstance(node, ast.Assign)}
        for node in set(self._nodes) - self._condition_nodes - assigned_values:
            if isinstance(node, ast.Subscript | ast.Name) and isinstance(node.ctx, ast.Load):
                self.usage.value_columns |= self._get_flow(node).column_refs
        self.usage.ranked_columns = set(self._iter_ranked_columns())
        self.usage.date_parts = set(self._iter_date_parts())
        self.usage.joins = list(self._iter_joins())
        reversed_source = transform_program(self._program, lambda tree: _TieOrderReverser())
        if reversed_source != ast.unparse(self._tree):
            self.usage.tie_break_variants = [reversed_source]
        self.usage.is_constant = self._is_constant()
        self.usage.has_unordered_limit = self._has_unordered_limit()

    def _iter_ranked_columns(self) -> Iterator[ColumnRef]:
        for node in self._nodes:
            match node:
                case ast.Call(ast.Name("max" | "min"), [items], []) | ast.keyword(
                    "key", ast.Lambda(_, items)
                ):
                    cells = self._get_flow(items).cells
                    yield from (
                        column_ref
                        for column_ref, transform in cells
                        if not transform and len(cells) == 1
                    )

    def _iter_date_parts(self) -> Iterator[str]:
        for node in self._nodes:
            match node:
                case ast.Attribute(_, "month" | "year" as part):
                    yield part
                case ast.Constant(str(text)):
                    yield from find_date_parts(text)

    def _is_constant(self) -> bool:
        """Return whether the program always returns the same literal."""
        returns = [node for node in self._nodes if isinstance(node, ast.Return)]
        flows = [self._get_flow(node.value) for node in returns]
        returns_literals = all(flow.is_literal and not flow.is_collection for flow in flows)
        computed_targets: list[ast.expr] = [
            node.target for node in self._nodes if isinstance(node, ast.AugAssign)
        ]
        for node in self._nodes:
            if isinstance(node, ast.Assign) and not isinstance(node.value, ast.Constant):
                computed_targets += node.targets
        names = collect_bound_names(
            child for target in computed_targets for child in ast.walk(target)
        )
        returns_computed = bool(collect_used_names(returns) & names)
        return (
            returns_literals
            and len({literal for flow in flows for literal in flow.literals}) == 1
            and not returns_computed
        )

    def _has_unordered_limit(self) -> bool:
        """Return whether the program slices the rows of a table that it has not sorted."""
        if re.search(r"sort|nlargest|nsmallest", self._program):
            return False
        for node in self._nodes:
            match node:
                case ast.Subscript(ast.Name() as rows, ast.Slice(start, stop)) if start or stop:
                    if self._get_flow(rows).tables and not self._get_flow(rows).cells:
                        return True
        return False

    def _iter_script_keys(self) -> Iterator[Any]:
        """Yield the keys of the dicts that the script builds, which are not cell values."""
        for node in self._nodes:
            match node:
                case ast.Dict(keys):
                    yield from (key.value for key in keys if isinstance(key, ast.Constant))
                case ast.Subscript(_, ast.Constant(key), ast.Store()) | ast.keyword(key):
                    yield key

    def _iter_boolean_tests(self) -> Iterator[ast.expr]:
        """Yield each condition of an `if`, split at `and`, `or` and `not`."""
        pending: list[ast.expr] = []
        for node in self._nodes:
            if isinstance(node, ast.comprehension):
                pending += node.ifs
            elif isinstance(node, ast.If | ast.IfExp):
                pending.append(node.test)
        for test in pending:
            match test:
                case ast.BoolOp(_, parts):
                    pending += parts
                case ast.UnaryOp(ast.Not(), part):
                    pending.append(part)
                case _:
                    yield test

    def _iter_comparisons(self, node: ast.AST) -> Iterator[Comparison]:
        match node:
            case ast.Compare(left, operators, comparators):
                sides = pairwise(map(self._get_flow, [left, *comparators]))
                for operator, (first, second) in zip(operators, sides, strict=True):
                    is_in = isinstance(operator, ast.In | ast.NotIn)
                    is_equal = is_in or isinstance(
                        operator, ast.Eq | ast.NotEq | ast.Is | ast.IsNot
                    )
                    match_operator = "equal" if is_equal else "order"
                    forward, backward = _BOUNDARY_SIDES.get(type(operator), ("", ""))
                    yield from _iter_literal_comparisons(
                        second,
                        first,
                        "part" if is_in and not second.is_collection else match_operator,
                        backward,
                    )
                    if not is_in or second.is_collection:
                        yield from _iter_literal_comparisons(first, second, match_operator, forward)
            case ast.Call(ast.Attribute(receiver, method), [needle, *_]) if (
                method in _SEARCH_OPERATORS
            ):
                cells = self._get_flow(receiver)
                match_operator = "equal" if cells.is_collection else _SEARCH_OPERATORS[method]
                yield from _iter_literal_comparisons(cells, self._get_flow(needle), match_operator)
            case ast.Subscript(container, key, ast.Load()) | ast.Call(
                ast.Attribute(container, "get"), [key, *_]
            ):
                container_flow = self._get_flow(container)
                index = self._get_flow(key)
                texts = {text for text in index.literals if isinstance(text, str)}
                texts -= self._record_keys
                if index.is_literal and container_flow.is_collection:
                    yield from _iter_literal_comparisons(
                        container_flow, Flow(literals=frozenset(texts)), "equal"
                    )
                elif container_flow.is_collection and any(
                    isinstance(text, str) for text in container_flow.literals
                ):
                    yield from _iter_literal_comparisons(index, container_flow, "equal")

    def _add_condition(
        self, node_index: int, column_refs: frozenset[ColumnRef], literals: tuple[Any, ...]
    ) -> None:
        node = self._nodes[node_index]
        self._condition_nodes.update(ast.walk(node))
        if len(self.usage.conditions) < MAX_CONDITIONS:
            disabled_variants = tuple(
                self._replace_with_constant(node_index, constant) for constant in (True, False)
            )
            self.usage.conditions.append(
                Condition(column_refs, literals, ast.unparse(node), disabled_variants)
            )

    def _replace_with_constant(self, node_index: int, constant: bool) -> str:
        """Return the program with the node at `node_index` replaced by `constant`."""

        class ConstantReplacer(ast.NodeTransformer):
            def __init__(self, tree: ast.Module) -> None:
                self._target = list(ast.walk(tree))[node_index]

            def visit(self, node: ast.AST) -> Any:
                return ast.Constant(constant) if node is self._target else self.generic_visit(node)

        return transform_program(self._program, ConstantReplacer)

    def _iter_joins(self) -> Iterator[Join]:
        """Yield a `Join` for each pair of tables whose columns the program matches.

        A nested loop pairs every match, so it is count-sensitive. A lookup takes only one match.
        """
        first_match_nodes = {
            child
            for node in self._nodes
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("any", "next", "set")
            for child in ast.walk(node)
        }
        has_break = any(isinstance(node, ast.Break) for node in self._nodes)
        pairs: dict[tuple[str, str], dict[tuple[ColumnRef, ColumnRef], bool]] = {}
        for node in self._nodes:
            match node:
                case ast.Compare(left, [ast.Eq()], [right]):
                    is_count_sensitive = node not in first_match_nodes and not has_break
                case ast.Compare(left, [ast.In() | ast.NotIn()], [right]) | ast.Subscript(
                    left, right
                ):
                    is_count_sensitive = False
                case _:
                    continue
            sides = self._get_flow(left).column_refs, self._get_flow(right).column_refs
            for first, second in map(sorted, product(*sides)):
                is_unambiguous = len(sides[0] | sides[1]) == 2
                if first.table != second.table and (
                    is_unambiguous or first.column == second.column
                ):
                    pairs.setdefault((first.table, second.table), {})[first, second] = (
                        is_count_sensitive
                    )
        for keys in pairs.values():
            left_keys, right_keys = zip(*keys, strict=True)
            yield Join(left_keys, right_keys, is_count_sensitive=all(keys.values()))


def _iter_literal_comparisons(
    cells: Flow, literals: Flow, match_operator: Any, side: Direction = ""
) -> Iterator[Comparison]:
    if cells.cells and literals.is_literal:
        transforms = {transform for _, transform in cells.cells}
        transform = transforms.pop() if len(transforms) == 1 else "other"
        side = side if len(literals.literals) == 1 else ""
        for literal in sorted(literals.literals, key=repr):
            yield Comparison(
                column_refs=cells.column_refs,
                literal=literal,
                operator=match_operator,
                transform=transform,
                is_typed=not transform,
                boundary_side=side,
            )


class _TieOrderReverser(ast.NodeTransformer):
    """Reverses the input of each ranking, since Python resolves a tie to the first item."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        has_key = any(keyword.arg == "key" for keyword in node.keywords)
        match node:
            case ast.Call(ast.Name("max" | "min" | "sorted"), [items]) if has_key:
                node.args = [parse_expression(f"list({ast.unparse(items)})[::-1]")]
            case ast.Call(ast.Attribute(ast.Name(name), "sort")) if has_key:
                return parse_expression(f"{name}.reverse() or {ast.unparse(node)}")
            case ast.Call(ast.Attribute(counter, "most_common") as method):
                reversed_source = f"dict(reversed({ast.unparse(counter)}.items()))"
                method.value = parse_expression(
                    f"__import__('collections').Counter({reversed_source})"
                )
        return node
