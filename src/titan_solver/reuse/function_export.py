"""Convert a stored Python program to one readable function of its tables and slots."""

import ast
import io
import keyword
import tokenize
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from titan_solver.reuse.records import StoredScript
from titan_solver.script.exact import disable_exact_arithmetic
from titan_solver.script.inputs import bind_arguments
from titan_solver.script.rows import ROWS_VARIABLE
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    collect_bound_names,
    collect_functions,
    collect_used_names,
    match_assignment,
    parse,
    parse_expression,
)

_PRINT_CAPTURE_SOURCE = """printed = []
print = lambda *parts, **options: printed.extend(parts[-1:])
__printed__ = lambda: printed[-1]"""
_IMPORT_NODES = (ast.Import, ast.ImportFrom)


class FunctionSource(NamedTuple):
    """The source of a function without its `def` line, which takes `tables` and then the slots."""

    imports: list[str]
    helpers: list[str]
    tables: list[str]
    body: str


def get_parameter_names(script: StoredScript) -> list[str]:
    """Return the slot names of `script` as unique, valid parameter names."""
    names: list[str] = []
    for slot in script.slots:
        name = "".join(char if f"_{char}".isidentifier() else " " for char in slot.name)
        name = "_".join(name.split()) or "value"
        name = name if name.isidentifier() else f"_{name}"
        while keyword.iskeyword(name) or name in (*names, "rows", ENTRY_FUNCTION):
            name += "_"
        names.append(name)
    return names


def to_function_source(
    script: StoredScript, program: str, date_parameters: Collection[str] = ()
) -> FunctionSource:
    """Convert `program`, one of the programs of `script`, to a function.

    The parameters named in `date_parameters` take `date` objects instead of ISO strings.
    """
    parameters = dict(zip(script.variables, get_parameter_names(script), strict=True))
    date_variables = {variable for variable, name in parameters.items() if name in date_parameters}
    rewriter = _ParameterRewriter(date_variables)
    tree = rewriter.visit(parse(disable_exact_arithmetic(program)))
    imports = [node for node in tree.body if isinstance(node, _IMPORT_NODES)]
    statements = [node for node in tree.body if node not in imports and not _is_no_op(node)]

    inlined = _inline_final_call(statements, {*parameters, *rewriter.table_names})
    helpers, body = inlined or ([], _to_function_body(statements))
    if "__printed__" in collect_used_names([*helpers, *body]):
        helpers = []
        body = [*parse(_PRINT_CAPTURE_SOURCE).body, *_to_function_body(statements)]
    _rename_variables(body, parameters)
    body = [node for node in body if not _is_no_op(node)]

    used_names = collect_used_names([*helpers, *body])
    for node in imports:
        node.names = [
            alias for alias in node.names if collect_bound_names([alias]) & {*used_names, "*"}
        ]
    restorer = _SourceRestorer(script.script)
    body_source = unparse_indented(restorer.restore_statements(body))
    return FunctionSource(
        imports=[ast.unparse(node) for node in imports if node.names],
        helpers=[
            ast.unparse(ast.Module(restorer.restore_statements([node]), [])) for node in helpers
        ],
        tables=[name for name in rewriter.table_names if name in used_names],
        body=body_source,
    )


def unparse_indented(statements: list[ast.stmt]) -> str:
    """Return the source of `statements`, indented by one level."""
    return ast.unparse(ast.If(ast.Constant(1), statements, [])).partition("\n")[2]


class _ParameterRewriter(ast.NodeTransformer):
    """Replaces table lookups with parameters, and adapts `date_variables` to `date` objects.

    `table_names` collects the table parameters in order of first use.
    """

    def __init__(self, date_variables: set[str]) -> None:
        self._date_variables = date_variables
        self.table_names: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Subscript(ast.Name(name), ast.Constant(str(key))) if name == ROWS_VARIABLE:
                return self._add_table_parameter(key)
            case ast.Name(name) if name == ROWS_VARIABLE:
                return self._add_table_parameter("rows")
            case ast.Name(name) if name in self._date_variables:
                return parse_expression(f"{name}.isoformat()")
            case ast.Call(callee, [argument], []):
                if replacement := self._simplify_date_call(callee, argument):
                    return replacement
        return self.generic_visit(node)

    def _simplify_date_call(self, callee: ast.expr, argument: ast.expr) -> ast.expr | None:
        """Return a replacement for a call that parses a date variable's ISO string, or None."""
        variable = min(collect_used_names([argument]) & self._date_variables, default="")
        if not variable:
            return None
        callee_source = ast.unparse(callee)
        argument_source = ast.unparse(argument)
        unpacks_date = argument_source == f"*map(int, {variable}.split('-'))"
        returns_date = callee_source.endswith(("date", "date.fromisoformat"))
        if returns_date and (unpacks_date or argument_source == variable):
            return parse_expression(variable)
        if unpacks_date:
            return parse_expression(
                f"{callee_source}({variable}.year, {variable}.month, {variable}.day)"
            )
        return None

    def _add_table_parameter(self, name: str) -> ast.expr:
        if name not in self.table_names:
            self.table_names.append(name)
        return ast.Name(name, ast.Load())


def _is_no_op(node: ast.stmt) -> bool:
    """Return whether `node` is `pass` or assigns a variable to itself."""
    name, value = match_assignment(node) or ("", None)
    return isinstance(node, ast.Pass) or (isinstance(value, ast.Name) and value.id == name)


def _inline_final_call(
    statements: list[ast.stmt], parameters: set[str]
) -> tuple[list[ast.stmt], list[ast.stmt]] | None:
    """Inline the function that the last of `statements` calls.

    Return the remaining module-level statements and the inlined body, or None if inlining could
    change the behaviour.
    """
    *setup, last_statement = statements
    match last_statement:
        case ast.Expr(ast.Call(ast.Name(name)) as call) if name in collect_functions(setup):
            function = collect_functions(setup)[name]
        case _:
            return None
    helpers = [node for node in setup if node is not function]
    is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
    if is_generator or function.args.vararg or function.args.kwarg or function.decorator_list:
        return None
    if collect_used_names(helpers) & parameters:
        return None
    if {name, ENTRY_FUNCTION} & collect_used_names(setup):
        return None
    local_names = collect_bound_names(ast.walk(function))
    assignments = []
    for parameter, argument in bind_arguments(function, call).items():
        # An argument is evaluated outside the function, so no local may shadow its names.
        if argument is None or (collect_used_names([argument]) - parameters) & local_names:
            return None
        assignments += parse(f"{parameter} = {ast.unparse(argument)}").body
    insert_index = 1 if ast.get_docstring(function) else 0
    return helpers, [*function.body[:insert_index], *assignments, *function.body[insert_index:]]


def _to_function_body(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Convert module-level `statements` to a function body that returns the last expression."""
    *setup, last_statement = statements
    for statement in setup:
        for node in ast.walk(statement):
            if isinstance(node, ast.Global):
                node.__class__ = ast.Nonlocal  # type: ignore[assignment]
    assert isinstance(last_statement, ast.Expr)
    return [*setup, ast.Return(last_statement.value)]


def _rename_variables(body: list[ast.stmt], parameters: dict[str, str]) -> None:
    """Rename slot variables in `body` in place, as `parameters` maps them.

    A local with the name of a parameter gets the prefix `own_`, unless it only holds that slot.
    """
    nodes = [node for statement in body for node in ast.walk(statement)]
    first_assignments: dict[str, ast.expr] = {}
    for statement in body:
        if assignment := match_assignment(statement):
            first_assignments.setdefault(*assignment)
    name_counts = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    local_names = name_counts.keys() & collect_bound_names(nodes)
    new_names = dict(parameters)
    for variable, name in parameters.items():
        first_value = first_assignments.get(name)
        is_slot_alias = (
            first_value is not None
            and variable in collect_used_names([first_value])
            and name_counts[variable] == 1
        )
        if name in local_names and not is_slot_alias and not _is_date_copy(first_value, variable):
            new_names[name] = f"own_{name}"
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = new_names.get(node.id, node.id)
        elif isinstance(node, ast.arg | ast.keyword) and node.arg in new_names:
            node.arg = new_names[node.arg]


def _is_date_copy(value: ast.expr | None, variable: str) -> bool:
    """Return whether `value` builds a date from the year, month and day of `variable`."""
    return value is not None and f"({variable}.year, " in ast.unparse(value)


class _SourceRestorer:
    """Restores the comments and statement formatting of `script_text`, which a program lacks."""

    def __init__(self, script_text: str) -> None:
        # By statement key: the comments of each occurrence, and the original source.
        self._comments: dict[str, list[list[str]]] = defaultdict(list)
        self._sources: dict[str, str] = {}
        with suppress(SyntaxError, tokenize.TokenError):
            self._index_statements(script_text)

    def restore_statements(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """Return nodes that unparse to `statements` with their comments and formatting."""
        return [node for statement in statements for node in self._restore_statement(statement)]

    def _index_statements(self, script_text: str) -> None:
        tokens = tokenize.generate_tokens(io.StringIO(script_text).readline)
        comments = deque(token for token in tokens if token.type == tokenize.COMMENT)
        statements = [node for node in ast.walk(parse(script_text)) if isinstance(node, ast.stmt)]
        for statement in sorted(statements, key=lambda node: node.lineno):
            key = _get_statement_key(statement)
            is_simple = not hasattr(statement, "body") and not isinstance(statement, ast.Match)
            last_line = (statement.end_lineno or 0) if is_simple else statement.lineno
            statement_comments = []
            while comments and comments[0].start[0] <= last_line:
                statement_comments.append(comments.popleft().string)
            self._comments[key].append(statement_comments)
            if is_simple:
                self._sources[key] = ast.get_source_segment(script_text, statement) or ""

    def _restore_statement(self, statement: ast.stmt) -> Iterator[ast.stmt]:
        # `ast.unparse` emits a `Name` verbatim, so one can carry a comment or raw source.
        key = _get_statement_key(statement)
        if self._comments[key]:
            for comment in self._comments[key].pop(0):
                yield ast.Expr(ast.Name(comment))
        for attribute in ("body", "orelse"):
            block = getattr(statement, attribute, None)
            if isinstance(block, list):
                setattr(statement, attribute, self.restore_statements(block))
        source = self._sources.get(key)
        yield ast.Expr(ast.Name(source)) if source else statement


def _get_statement_key(statement: ast.stmt) -> str:
    """Return the normalized source of `statement`; for a compound one, only its first line."""
    source = ast.unparse(statement)
    return source.partition("\n")[0] if hasattr(statement, "body") else source
