"""Convert code that parses to a program whose last expression is the answer."""

import ast
from collections.abc import Collection
from typing import Any

from titan_solver.script.entry import find_entry
from titan_solver.script.imports import UnusedImportRemover, find_missing_imports
from titan_solver.script.inputs import evaluate_inputs, find_input_nodes, find_single_call
from titan_solver.script.labels import PrintLabelRemover
from titan_solver.script.library_shims import LibraryShimTransformer
from titan_solver.script.rows import bind_tables
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    QuestionValues,
    collect_bound_names,
    collect_functions,
    collect_used_names,
    has_return_value,
    is_call_to,
    match_assignment,
    parse,
    parse_expression,
    walk_scope,
)

ANSWER_NAMES = ("answer", "ans", "final_answer")
LAST_PRINTED_CALL = "__printed__()"  # The sandbox's record of the last `print`.


def normalize_code(
    code: str, question: QuestionValues, tables: Collection[str] = ()
) -> tuple[str, str, dict[str, Any]]:
    """Return the display text, the executable program and the inputs of `code`."""
    tree = parse(code)
    _remove_prose_statements(tree)
    if has_return_value(tree.body):
        tree = _wrap_in_function(tree.body)
        code = ast.unparse(tree)
    imports = find_missing_imports(tree)
    sections = ["\n".join(imports), code.strip("\n").rstrip()]
    text = "\n\n".join(section for section in sections if section)
    tree = LibraryShimTransformer(tree).visit(tree)
    tree = UnusedImportRemover(tree).visit(tree)
    body = _inline_main_guard(tree.body)
    if tables:
        body = bind_tables(body, tables)
    if entry := find_entry(body, question):
        inputs = evaluate_inputs(find_input_nodes(entry.setup, entry.function, entry.call))
        body = [*entry.setup, *_build_entry_call(entry.function, entry.call)]
    else:
        inputs = evaluate_inputs(find_input_nodes(body, *find_single_call(body)))
        body = _append_result_expression(body)
    module = ast.Module(body, [])
    if "__printed__" in collect_used_names(body[-1:]):
        module = PrintLabelRemover(module).visit(module)
    return text, "\n".join([*imports, ast.unparse(ast.fix_missing_locations(module))]), inputs


def _wrap_in_function(body: list[ast.stmt]) -> ast.Module:
    """Wrap `body` in a function: `ast` parses a top-level `return`, but it does not compile."""
    end = max(index for index, node in enumerate(body) if has_return_value([node])) + 1
    tree = parse(f"def {ENTRY_FUNCTION}(): pass")
    collect_functions(tree.body)[ENTRY_FUNCTION].body = body[:end]
    return tree


def _inline_main_guard(body: list[ast.stmt]) -> list[ast.stmt]:
    statements: list[ast.stmt] = []
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            statements += node.body
        elif not isinstance(node, ast.Pass):
            statements.append(node)
    return statements


def _remove_prose_statements(tree: ast.Module) -> None:
    bound_names = collect_bound_names(ast.walk(tree))
    tree.body = [node for node in tree.body if not _is_prose_statement(node, bound_names)]
    for function in collect_functions(tree.body).values():
        first_statement, *other_statements = function.body
        if (
            other_statements
            and not ast.get_docstring(function)
            and _is_prose_statement(first_statement, bound_names)
        ):
            function.body = other_statements


def _is_prose_statement(node: ast.stmt, bound_names: set[str]) -> bool:
    """Return whether `node` is an undefined word or a stated result, such as "Answer: 41"."""
    match node:
        case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            return True
        case ast.Expr(ast.Name(word)):
            return word not in bound_names
    return False


def _build_entry_call(function: ast.FunctionDef, call: ast.Call) -> list[ast.stmt]:
    """Return statements that evaluate `call`, adding a `return` to `function` if it has none."""
    is_generator = any(
        isinstance(node, ast.Yield | ast.YieldFrom) for node in walk_scope(function.body)
    )
    if not (is_generator or has_return_value(function.body)):
        value = _find_result_expression(function.body)
        if value is None:
            return [ast.Expr(call), ast.Expr(parse_expression(LAST_PRINTED_CALL))]
        if isinstance(function.body[-1], ast.Expr) and function.body[-1].value is value:
            function.body.pop()
        function.body.append(ast.Return(value))
    return [ast.Expr(call)]


def _append_result_expression(body: list[ast.stmt]) -> list[ast.stmt]:
    value = _find_result_expression(body) or parse_expression(LAST_PRINTED_CALL)
    if body and isinstance(body[-1], ast.Expr) and body[-1].value is value:
        return body
    return [*body, ast.Expr(value)]


def _find_result_expression(body: list[ast.stmt]) -> ast.expr | None:
    """Return the expression for the result of `body`, or None if the result is printed."""
    if not body:
        return None
    last_statement = body[-1]
    if isinstance(last_statement, ast.Expr) and not _is_side_effect_call(
        last_statement.value, collect_functions(body)
    ):
        return last_statement.value
    print_calls = [node for node in walk_scope(body) if is_call_to(node, "print")]
    answer_names = [name for name in ANSWER_NAMES if name in collect_bound_names(walk_scope(body))]
    ends_with_print = (
        isinstance(last_statement, ast.Expr)
        and last_statement.value in print_calls
        and collect_used_names(print_calls[-1].args)
    )
    if answer_names and not ends_with_print:
        return ast.Name(answer_names[0], ast.Load())
    if "print" in collect_used_names(body):
        return None
    match last_statement:
        case ast.AugAssign(ast.Name(name)):
            return ast.Name(name, ast.Load())
    if assignment := match_assignment(last_statement):
        name, value = assignment
        if not isinstance(value, ast.Constant):
            return ast.Name(name, ast.Load())
    if "result" in collect_bound_names(walk_scope(body)):
        return ast.Name("result", ast.Load())
    return None


def _is_side_effect_call(value: ast.expr, functions: dict[str, ast.FunctionDef]) -> bool:
    match value:
        case ast.Call(ast.Name(name)):
            is_procedure = name in functions and not has_return_value(functions[name].body)
            return name == "print" or is_procedure
        case ast.Call(ast.Attribute(attr=method)):
            return method in ("append", "extend", "reverse", "sort", "write")
    return False
