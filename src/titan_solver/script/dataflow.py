"""Flow-insensitive dataflow analysis of the tables, cells and literals in a program."""

import ast
import datetime
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from titan_solver.script.inputs import bind_arguments
from titan_solver.script.rows import ROWS_VARIABLE
from titan_solver.script.syntax import collect_functions
from titan_solver.tables.table import ColumnRef, Tables
from titan_solver.tables.usage import CellTransform

_PROPAGATION_PASSES = 4
_CASE_METHODS: dict[str, CellTransform] = {"lower": "lower", "casefold": "lower", "upper": "upper"}
_COLLECTION_FUNCTIONS = set(
    "Counter dict enumerate filter frozenset list reversed set sorted tuple".split()
)
_SELECTION_FUNCTIONS = {"max", "min", "next", "iter"}
_PRESERVING_METHODS = {"copy", "items", "keys", "most_common", "strip", "values"}
_EXACT_CONSTRUCTORS = {"Decimal", "__exact__", "__given__"}


@dataclass(frozen=True)
class Flow:
    """The tables, cells and literals that an expression may evaluate to.

    If `is_collection` is set, the expression is a collection of them.
    """

    tables: frozenset[str] = frozenset()
    cells: frozenset[tuple[ColumnRef, CellTransform]] = frozenset()
    literals: frozenset[Any] = frozenset()
    is_collection: bool = False

    def __or__(self, other: Flow) -> Flow:
        return Flow(
            self.tables | other.tables,
            self.cells | other.cells,
            self.literals | other.literals,
            self.is_collection or other.is_collection,
        )

    @property
    def column_refs(self) -> frozenset[ColumnRef]:
        return frozenset(column_ref for column_ref, _ in self.cells)

    @property
    def is_literal(self) -> bool:
        return bool(self.literals) and not self.cells and not self.tables

    def with_transform(self, transform: CellTransform = "other") -> Flow:
        """Return the flow after `transform`. Only a case change preserves string literals."""
        cells = (
            (column_ref, previous if previous == "other" else transform)
            for column_ref, previous in self.cells
        )
        texts = (text for text in self.literals if isinstance(text, str) and transform != "other")
        literals = (text.lower() if transform == "lower" else text.upper() for text in texts)
        return Flow(self.tables, frozenset(cells), frozenset(literals))


class DataflowAnalysis:
    """Computes the `Flow` of each expression in `tree`."""

    def __init__(self, tree: ast.Module, tables: Tables) -> None:
        self._tables = tables
        self._functions = collect_functions(list(ast.walk(tree)))  # type: ignore[arg-type]
        self._flows_by_name: dict[str, Flow] = defaultdict(
            Flow, {ROWS_VARIABLE: Flow(frozenset(tables))}
        )
        for _ in range(_PROPAGATION_PASSES):
            for node in ast.walk(tree):
                self._propagate(node)

    def get_flow(self, node: ast.AST | None) -> Flow:
        match node:
            case ast.Constant(value):
                return Flow(literals=frozenset([value]))
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return Flow(literals=frozenset([-number]))
            case ast.Name(name):
                return self._flows_by_name[name]
            case ast.Subscript(ast.Name("__rows__"), ast.Constant(str(name))):
                return Flow(frozenset([name]))
            case ast.Subscript(container, ast.Slice()):
                return (
                    flow
                    if (flow := self.get_flow(container)).is_collection
                    else flow.with_transform()
                )
            case ast.Subscript(container, key) | ast.Call(
                ast.Attribute(container, "get"), [key, *_]
            ):
                return self._get_item_flow(self.get_flow(container), self.get_flow(key))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return replace(self._merge_flows(items), is_collection=True)
            case ast.Dict(keys, values):
                value_flow = replace(self._merge_flows(values), literals=frozenset())
                return replace(self._merge_flows(keys) | value_flow, is_collection=True)
            case ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item):
                return replace(self.get_flow(item), is_collection=True)
            case ast.DictComp(key, value):
                return replace(self._merge_flows([key, value]), is_collection=True)
            case ast.BoolOp(_, values):
                return self._merge_flows(values)
            case ast.IfExp(_, first, second):
                return self._merge_flows([first, second])
            case ast.NamedExpr(_, value):
                return self.get_flow(value)
            case ast.Call():
                return self._get_call_flow(node)
            case ast.Lambda() | ast.Compare() | None:
                return Flow()
        return self._merge_flows(ast.iter_child_nodes(node)).with_transform()

    def _merge_flows(self, nodes: Iterable[ast.AST | None]) -> Flow:
        flow = Flow()
        for node in nodes:
            flow |= self.get_flow(node)
        return flow

    def _get_item_flow(self, container: Flow, key: Flow) -> Flow:
        """Return the flow of `container[key]`, which is a cell if `key` names a column."""
        candidates = [
            column_ref
            for column_ref in self._tables.column_refs
            if column_ref.column in key.literals
        ]
        column_refs = [
            column_ref for column_ref in candidates if column_ref.table in container.tables
        ] or candidates
        if column_refs and not key.cells:
            return Flow(cells=frozenset((column_ref, "") for column_ref in column_refs))
        return Flow(container.tables, container.cells)

    def _get_call_flow(self, node: ast.Call) -> Flow:
        argument_flow = self._merge_flows(node.args)
        match node.func:
            case ast.Name("date" | "datetime") | ast.Attribute(_, "date" | "datetime") if (
                len(node.args) == 3
            ):
                with suppress(TypeError, ValueError):
                    date = datetime.date(*(min(self.get_flow(part).literals) for part in node.args))
                    return Flow(literals=frozenset([date]))
            case ast.Attribute(_, "fromisoformat" | "strptime") if argument_flow.is_literal:
                with suppress(TypeError, ValueError):
                    date = datetime.date.fromisoformat(min(self.get_flow(node.args[0]).literals))
                    return Flow(literals=frozenset([date]))
            case ast.Name(name) if name in _EXACT_CONSTRUCTORS and argument_flow.is_literal:
                with suppress(TypeError, ValueError):
                    return Flow(literals=frozenset(map(float, argument_flow.literals)))
            case ast.Name(name) if name in _COLLECTION_FUNCTIONS | _SELECTION_FUNCTIONS:
                return replace(argument_flow, is_collection=name in _COLLECTION_FUNCTIONS)
            case ast.Name("str") if all(
                self._tables.get_column(column_ref).data_type == "text"
                for column_ref in argument_flow.column_refs
            ):
                return argument_flow
            case ast.Attribute(receiver, method) if method in _CASE_METHODS:
                return self.get_flow(receiver).with_transform(_CASE_METHODS[method])
            case ast.Attribute(receiver, method) if method in _PRESERVING_METHODS:
                return self.get_flow(receiver)
        return (argument_flow | self.get_flow(node.func)).with_transform()

    def _propagate(self, node: ast.AST) -> None:
        """Merge the values that `node` assigns, passes or returns into the flows of their names."""
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, value in zip(targets, values, strict=False):
                    self._assign(target, self.get_flow(value))
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, self.get_flow(value))
            case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
                self._assign(target, self.get_flow(value))
            case ast.AugAssign(target, _, value):
                self._assign(target, self.get_flow(value).with_transform())
            case ast.For(target, items) | ast.comprehension(target, items):
                self._assign(target, replace(self.get_flow(items), is_collection=False))
            case ast.Call(
                ast.Attribute(receiver, "append" | "add" | "setdefault" | "update"), items
            ):
                self._assign(
                    receiver,
                    replace(self._merge_flows(items), is_collection=True, literals=frozenset()),
                )
            case ast.Call(ast.Name(name)) if name in self._functions:
                for parameter, argument in bind_arguments(self._functions[name], node).items():
                    self._flows_by_name[parameter] |= self.get_flow(argument)
            case ast.FunctionDef(name):
                return_values = (
                    child.value for child in ast.walk(node) if isinstance(child, ast.Return)
                )
                self._flows_by_name[name] |= self._merge_flows(return_values)

    def _assign(self, target: ast.AST, flow: Flow) -> None:
        match target:
            case ast.Name(name):
                self._flows_by_name[name] |= flow
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._assign(part, replace(flow, is_collection=False))
            case ast.Subscript(container, key):
                self._assign(
                    container,
                    Flow(flow.tables, flow.cells | self.get_flow(key).cells, is_collection=True),
                )
