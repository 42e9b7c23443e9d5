"""Check a query against an allow-list, using the syntax tree from DuckDB's own parser.

Checking the statement type is not sufficient: `WITH d AS (DELETE …) SELECT` is a SELECT.
"""

import re
from collections.abc import Collection
from typing import Any

_QUERY_NODE_TYPES = {"SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE"}
_SOURCE_NODE_TYPES = {
    "BASE_TABLE",
    "EMPTY",
    "EXPRESSION_LIST",
    "JOIN",
    "PIVOT",
    "SUBQUERY",
    "TABLE_FUNCTION",
}
_TABLE_FUNCTIONS = {"generate_series", "range", "unnest"}
# These functions expose the host, have side effects, or return approximate or random values.
_DENIED_FUNCTIONS = re.compile(
    r"current_(?!date|time|local).*|(pg|duckdb|pragma|sqlite|json_(de)?serialize|approx)_.*"
    r"|get(env|variable|_block_size)|.*(random|uuid|sleep).*|reservoir_quantile|setseed|write_log"
    r"|nextval|currval|format_type|stats"
)
_SYSTEM_NAME = re.compile(r"(pg|duckdb|pragma|sqlite)_.*|.*[./\\:].*", re.DOTALL)


class QueryRejectedError(Exception):
    """The query contains a construct that is not allowed, or its result exceeds a limit."""


def validate_query(parsed: dict[str, Any], table_names: Collection[str]) -> None:
    """Raise `QueryRejectedError` unless the query is one SELECT that reads only `table_names`.

    `parsed` is the output of DuckDB's `json_serialize_sql`.
    """
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise QueryRejectedError("only one plain SELECT may run")
    _validate_node(parsed["statements"][0], set(table_names), is_source=False)


def _validate_node(node: Any, allowed_names: set[str], is_source: bool) -> None:
    """Check `node` recursively. `is_source` is whether it is the operand of a FROM or a JOIN."""
    if isinstance(node, list):
        for item in node:
            _validate_node(item, allowed_names, is_source)
    if not isinstance(node, dict):
        return
    node_type = node["type"] if isinstance(node.get("type"), str) else ""
    cte_names = [entry["key"].lower() for entry in (node.get("cte_map") or {}).get("map", ())]
    # Outside the scope of the CTE, such a name would refer to a system table or a file.
    if any(map(_SYSTEM_NAME.fullmatch, cte_names)):
        raise QueryRejectedError("a WITH query must have a plain name")
    allowed_names = allowed_names.union(cte_names)
    if (node_type.endswith("_NODE") and node_type not in _QUERY_NODE_TYPES) or (
        is_source and node_type not in _SOURCE_NODE_TYPES
    ):
        raise QueryRejectedError("only one plain SELECT may run")
    if node_type == "BASE_TABLE":
        path = [part.lower() for part in node["qualified_name"]["path"]]
        if path[-1] not in allowed_names or path[:-1] not in ([], ["main"]):
            raise QueryRejectedError("it may read only the question's tables")
    if (
        node_type == "TABLE_FUNCTION"
        and node["function"].get("function_name") not in _TABLE_FUNCTIONS
    ):
        raise QueryRejectedError("it may read only the question's tables")
    function_name = node.get("function_name", "").lower()
    if _DENIED_FUNCTIONS.fullmatch(function_name):
        raise QueryRejectedError(f"it may not call {function_name}")
    if node.get("sample"):
        raise QueryRejectedError("it must use all rows, and no sample")
    for key, child in node.items():
        is_operand = (node_type == "JOIN" and key in ("left", "right")) or key == "source"
        _validate_node(child, allowed_names, key == "from_table" or is_operand)
