"""Select the function call in a script that answers the question."""

import ast
from dataclasses import dataclass

from titan_solver.errors import NoAnswerError
from titan_solver.script.inputs import bind_arguments, resolve_variables
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    QuestionValues,
    collect_bound_names,
    collect_functions,
    collect_used_names,
    count_question_literals,
    is_call_to,
    match_assignment,
    parse_expression,
    walk_scope,
)


@dataclass(frozen=True)
class Entry:
    """The call that answers. `setup` is the module body without its example calls and prints."""

    setup: list[ast.stmt]
    function: ast.FunctionDef
    call: ast.Call


def find_entry(body: list[ast.stmt], question: QuestionValues) -> Entry | None:
    """Return the function in `body` that answers `question`, and its call.

    Return None if the module computes its result at the top level. Raise `NoAnswerError` if a
    parameter has no value.
    """
    function = _find_entry_function(body)
    if function is None:
        return None
    setup: list[ast.stmt] = []
    entries: list[Entry] = []
    result_names: set[str] = set()
    for node in body:
        is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
        if not is_definition and collect_used_names([node]) & {function.name, *result_names}:
            calls = _find_reporting_calls(node, function.name, result_names)
            if calls is None and not _is_example_loop(node, function, body, question):
                return None
            if calls and collect_functions(setup).get(function.name) is function:
                entries += [Entry(setup.copy(), function, call) for call in calls]
            result_names |= collect_bound_names(walk_scope([node]))
        elif is_definition or function not in setup or not _is_print_statement(node):
            setup.append(node)
    missing_names = [
        name for name, value in bind_arguments(function, None).items() if value is None
    ]
    values: dict[str, ast.expr] | None = None
    if set(missing_names) <= collect_bound_names(walk_scope(setup)):
        values = {name: ast.Name(name, ast.Load()) for name in missing_names}
    elif (
        not entries
        and len(bind_arguments(function, None)) == 1
        and question.single_value is not None
    ):
        values = {missing_names[0]: parse_expression(repr(question.single_value))}
    if values is not None:
        keywords = [ast.keyword(name, value) for name, value in values.items()]
        call = ast.Call(ast.Name(function.name, ast.Load()), [], keywords)
        entries.append(Entry(setup, function, call))
    if not entries:
        raise NoAnswerError(
            f"The model's function has no value for `{missing_names[0]}`; ask again."
        )
    # Models add calls with example arguments, or use placeholders as defaults.
    return max(entries, key=lambda entry: _count_argument_literals(entry, question))


def _find_entry_function(body: list[ast.stmt]) -> ast.FunctionDef | None:
    functions = collect_functions(body)
    if ENTRY_FUNCTION in functions:
        return functions[ENTRY_FUNCTION]
    statements = [node for node in body if not isinstance(node, ast.FunctionDef)]
    if collect_used_names(statements) & {*functions, "print"}:
        return None
    if collect_bound_names(walk_scope(statements)) & {"answer", "ans"}:
        return None
    helpers = {
        name
        for function in functions.values()
        for name in collect_used_names([function]) - {function.name}
    }
    return next(
        (function for function in reversed(functions.values()) if function.name not in helpers),
        None,
    )


def _is_example_loop(
    node: ast.stmt, function: ast.FunctionDef, body: list[ast.stmt], question: QuestionValues
) -> bool:
    """Return whether `node` loops over examples while the defaults hold the question's values."""
    if not isinstance(node, ast.For):
        return False
    defaults = [value for value in bind_arguments(function, None).values() if value]
    statements = [other for other in body if not isinstance(other, ast.FunctionDef)]
    default_count = count_question_literals(defaults, question)
    return default_count > count_question_literals(statements, question)


def _is_print_statement(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and is_call_to(node.value, "print")


def _find_reporting_calls(
    node: ast.stmt, name: str, result_names: set[str]
) -> list[ast.Call] | None:
    """Return the calls to `name` whose result `node` only assigns, prints or asserts.

    Return None if `node` computes further with such a result, or with one of `result_names`.
    """
    if isinstance(node, ast.Assert):
        return [child for child in ast.walk(node) if is_call_to(child, name)]
    assignment = match_assignment(node)
    if assignment:
        pending = [assignment[1]]
    elif isinstance(node, ast.Expr):
        pending = [node.value]
    else:
        return None
    calls = []
    for value in pending:
        if (
            is_call_to(value, name)
            and not collect_used_names([*value.args, *value.keywords]) & result_names
        ):
            calls.append(value)
        elif not assignment and (is_call_to(value, "print") or is_call_to(value, "str")):
            pending += value.args
        elif isinstance(value, ast.JoinedStr) and not assignment:
            pending += [part.value for part in value.values if isinstance(part, ast.FormattedValue)]
        elif not isinstance(value, ast.Name) and collect_used_names([value]) & {
            name,
            *result_names,
        }:
            return None
    return calls


def _count_argument_literals(entry: Entry, question: QuestionValues) -> int:
    values = resolve_variables(bind_arguments(entry.function, entry.call), entry.setup)
    return count_question_literals(values.values(), question)
