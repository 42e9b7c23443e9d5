"""Translate a recipe into a program that the executor runs in the sandbox or the SQL worker."""

import ast
import datetime
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

lazy from sqlglot import exp

from titan_solver._support.jsonio import to_plain_text
from titan_solver.execution.executor import get_literal_variable
from titan_solver.recipes.definition import Definition
from titan_solver.recipes.inputs import Input
from titan_solver.script.exact import format_exact_literal
from titan_solver.script.rows import ROWS_VARIABLE
from titan_solver.script.syntax import ENTRY_FUNCTION, transform_program
from titan_solver.sql.program import build_query_program
lazy from titan_solver.recipes.table_binding import TableBinding
lazy from titan_solver.sql.reply import normalize_query
lazy from titan_solver.sql.syntax import (
    iter_source_tables,
    make_query_error,
    parse_query,
    render_sql,
)


class _Decoder(NamedTuple):
    """The generated code that converts a string back to its input type."""

    import_statement: str
    expression_template: str


# Inputs reach the sandbox as JSON, so these types are sent as strings.
_DECODERS = {
    Decimal: _Decoder("from decimal import Decimal as as_decimal_", "as_decimal_({})"),
    datetime.date: _Decoder("from datetime import date as as_date_", "as_date_.fromisoformat({})"),
    datetime.datetime: _Decoder(
        "from datetime import datetime as as_time_", "as_time_.fromisoformat({})"
    ),
}


class _RawExpression(str):
    """Source code whose `repr` is the code itself, without quotes."""

    __repr__ = str.__str__


def list_input_variables(recipe: Definition) -> list[str]:
    """Return the program variable for each input of `recipe`, in order."""
    return list(map(get_literal_variable, range(len(recipe.inputs))))


def build_program(recipe: Definition, binding: TableBinding | None) -> str:
    """Return a program that calls `recipe` with the variables of `list_input_variables`."""
    expressions = {
        input_spec.name: _RawExpression(_build_decode_expression(input_spec, variable))
        for input_spec, variable in zip(
            recipe.inputs.values(), list_input_variables(recipe), strict=True
        )
    }
    expression_text = " ".join(expressions.values())
    imports = [
        decoder.import_statement
        for decoder in _DECODERS.values()
        if decoder.import_statement.split()[-1] in expression_text
    ]
    if binding and recipe.is_query:
        sql = _bind_query_tables(recipe.code, binding)
        return "\n".join([*imports, build_query_program(sql, expressions, {})])
    code = recipe.code
    if binding:
        if binding.renamed_columns:
            code = _rename_columns(code, binding.renamed_columns)
        for declared_name, actual_name in binding.table_names.items():
            rows = f"{ROWS_VARIABLE}[{actual_name!r}]" if len(binding.tables) > 1 else ROWS_VARIABLE
            expressions[declared_name] = _RawExpression(rows)
    arguments = ", ".join(f"{name}={expression}" for name, expression in expressions.items())
    return "\n".join([*imports, code, f"{ENTRY_FUNCTION}({arguments})"])


def serialize_inputs(recipe: Definition, values: Mapping[str, Any]) -> list[Any]:
    """Return the validated `values` in JSON form, in the order of `list_input_variables`."""
    return [
        _serialize_value(input_spec, values[name]) for name, input_spec in recipe.inputs.items()
    ]


def bind_inputs(program: str, recipe: Definition, values: Mapping[str, Any]) -> str:
    """Return a self-contained `program`, with `values` assigned to its input variables."""
    pairs = zip(list_input_variables(recipe), serialize_inputs(recipe, values), strict=True)
    return "".join(f"{name} = {format_exact_literal(value)}\n" for name, value in pairs) + program


def _build_decode_expression(input_spec: Input, variable: str) -> str:
    """Return the expression that converts the JSON value in `variable` to the input's type."""
    expression = variable
    if decoder := _DECODERS.get(input_spec.value_type):
        expression = decoder.expression_template.format(variable)
    if input_spec.item:
        item_expression = _build_decode_expression(input_spec.item, "item_")
        if item_expression != "item_":
            expression = f"[{item_expression} for item_ in {variable}]"
    if input_spec.is_nullable and expression != variable:
        return f"None if {variable} is None else {expression}"
    return expression


def _serialize_value(input_spec: Input, value: Any) -> Any:
    if value is not None and input_spec.value_type in _DECODERS:
        return to_plain_text(value)
    if input_spec.item and value:
        return [_serialize_value(input_spec.item, item) for item in value]
    return value


def _rename_columns(code: str, new_keys: Mapping[str, str]) -> str:
    """Replace each string constant in `code` that is a key of `new_keys` by its value."""

    class ColumnRenamer(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.Constant:
            if isinstance(node.value, str) and node.value in new_keys:
                return ast.Constant(new_keys[node.value])
            return node

    return transform_program(code, lambda tree: ColumnRenamer())


def _bind_query_tables(sql: str, binding: TableBinding) -> str:
    """Return `sql` with the actual table names, aliased to the declared ones."""
    tree = parse_query(sql)
    table_names = binding.table_names
    for node in list(iter_source_tables(tree)):
        actual_name = table_names.get(node.name) or table_names.get(node.name.lower())
        if not actual_name:
            raise make_query_error(f"reads {node.name!r:.60}, which is not in TABLES")
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this.copy()))
        node.set("this", exp.to_identifier(actual_name))
    return render_sql(normalize_query(tree, binding.tables))
