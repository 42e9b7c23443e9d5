"""Parse a recipe file. None of its code runs outside the sandbox."""

import ast
import datetime
import inspect
from pathlib import Path
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.question.literals import extract_question_values
from titan_solver.question.template import QuestionTemplate
from titan_solver.recipes.definition import (
    CHART_TYPES,
    COLUMN_TYPES,
    FORMAT,
    QUERY_FUNCTION_NAME,
    Case,
    ColumnSpec,
    Definition,
)
from titan_solver.recipes.inputs import INPUT_TYPES, Input, read_input
from titan_solver.recipes.literals import FormatError, get_unqualified_name, read_literal
from titan_solver.script.exact import restore_long_decimals
from titan_solver.script.imports import UnusedImportRemover
from titan_solver.script.inputs import bind_arguments
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    collect_functions,
    collect_used_names,
    match_assignment,
    parse,
    parse_expression,
)
from titan_solver.values.types import resolve_answer_type

MAX_FILE_BYTES = 2**20
_METADATA_NAMES = ("FORMAT", "QUESTION", "WORDINGS", "TABLES", "CHART", "CASES")
_COLUMN_TYPES_BY_NAME = {name: data_type for data_type, name in COLUMN_TYPES.items()}
_COLUMN_TYPES_BY_NAME |= {"int": "number", "Decimal": "number", "datetime": "date"}
_RETURN_TYPES = (float, int, str, bool, datetime.date, list)
_TABLES_EXAMPLE = '{"rows": {"column": float}}'


def read_recipe_file(path: Path) -> Definition:
    """Parse the recipe at `path`. Raise `UsageError` if it is unreadable or invalid."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UsageError(
                f"{path} exceeds the limit of 1 MiB; move the rows of its CASES to data files."
            )
        return parse_recipe_source(content.decode("utf-8-sig"), path)
    except OSError as error:
        raise UsageError(f"{path} can't be read ({error.strerror}); check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"The recipe {path} is not UTF-8; save it as UTF-8.") from None


def parse_recipe_source(source: str, path: Path) -> Definition:
    """Parse `source` as the recipe at `path`. Raise `UsageError` if it is invalid."""
    try:
        return _RecipeParser(source).parse_definition(path)
    except SyntaxError as error:
        raise UsageError(f"{path}, line {error.lineno or 1}: {error.msg}; fix it.") from None
    except FormatError as error:
        raise UsageError(f"{path}, line {error.line_number}: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to parse; simplify it.") from None


class _RecipeParser:
    """Extracts a `Definition` from the syntax tree of `source`."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._tree = parse(source)
        self._constants: dict[str, ast.expr] = {}
        for node in self._tree.body:
            name, value = match_assignment(node) or ("", None)
            is_reassigned_metadata = name in _METADATA_NAMES and name in self._constants
            if value and not is_reassigned_metadata:
                self._constants[name] = value
            elif modified_names := _get_modified_names(node).intersection(_METADATA_NAMES):
                raise FormatError(node, f"{min(modified_names)} is changed here; set it just once")

    def parse_definition(self, path: Path) -> Definition:
        self._check_format_version()
        function = self._find_function()
        tables = self._parse_tables()
        inputs = self._parse_inputs(function, tables)
        question = self._read_constant("QUESTION", str, "the question, with {name} for each input")
        alternatives = self._read_constant("WORDINGS", list, "a list of other ways to ask", [])
        chart = self._parse_chart_type()
        is_query = function.name == QUERY_FUNCTION_NAME
        query = self._parse_query(function, tables) if is_query else ""
        templates = [self._parse_template(question, "QUESTION", inputs)]
        templates += [self._parse_template(text, "WORDINGS", inputs) for text in alternatives]
        function_lines = self._source.splitlines()[function.lineno - 1 : function.end_lineno]
        return Definition(
            name=path.stem,
            path=path,
            source=self._source,
            notes=ast.get_docstring(self._tree) or ast.get_docstring(function) or "",
            question=question,
            templates=templates,
            inputs=inputs,
            tables=tables,
            is_query=is_query,
            display_code=query or "\n".join(function_lines),
            type=None if is_query else _read_answer_type(function),
            chart=chart,
            cases=self._parse_cases(),
            code=query or self._extract_code(),  # Last, because it modifies the tree.
        )

    def _read_constant(
        self, name: str, expected_type: type, description: str, default: Any = ...
    ) -> Any:
        """Return the value of the constant `name`, which is required unless it has a `default`.

        `description` describes a valid value in the error message.
        """
        node = self._constants.get(name)
        if node is None:
            if default is ...:
                raise FormatError(None, f"{name} is missing; give {description}")
            return default
        value = read_literal(node, self._constants)
        if type(value) is not expected_type:
            raise FormatError(node, f"{name} has type {type(value).__name__}; give {description}")
        return value

    def _check_format_version(self) -> None:
        description = f"a recipe `FORMAT = {FORMAT}`, or begin another file's name with _"
        version = self._read_constant("FORMAT", int, description)
        if version != FORMAT:
            cause = "from a newer titan-solver; upgrade" if version > FORMAT else "unknown; fix it"
            raise FormatError(self._constants["FORMAT"], f"the format {version} is {cause}")

    def _find_function(self) -> ast.FunctionDef:
        functions = collect_functions(self._tree.body)
        function = functions.get(ENTRY_FUNCTION) or functions.get(QUERY_FUNCTION_NAME)
        if not function:
            raise FormatError(
                None,
                f"there is no function `{ENTRY_FUNCTION}` or `{QUERY_FUNCTION_NAME}`; write one",
            )
        if function.args.vararg or function.args.kwarg or function.args.posonlyargs:
            raise FormatError(function, "the function must name each input; drop the * or /")
        return function

    def _parse_chart_type(self) -> str | None:
        description = f"one of {', '.join(CHART_TYPES)}"
        chart: str | None = self._read_constant("CHART", str, description, None)
        if chart is not None and chart not in CHART_TYPES:
            raise FormatError(
                self._constants["CHART"], f"CHART is {chart!r:.60}; give {description}"
            )
        return chart

    def _parse_inputs(self, function: ast.FunctionDef, tables: dict[str, Any]) -> dict[str, Input]:
        """Return an `Input` for each parameter of `function` that is not one of `tables`."""
        defaults = bind_arguments(function, None)
        signature = function.args
        unused_tables = tables.keys() - defaults.keys()
        if function.name == ENTRY_FUNCTION and unused_tables:
            raise FormatError(
                function,
                f"the table {min(unused_tables)} is not a parameter of the function; add it",
            )
        if "rows" in defaults and not tables and not signature.args[0].annotation:
            raise FormatError(function, f"TABLES is missing; write {_TABLES_EXAMPLE}")
        return {
            parameter.arg: read_input(parameter, defaults[parameter.arg], self._constants)
            for parameter in (*signature.args, *signature.kwonlyargs)
            if parameter.arg not in tables
        }

    def _parse_template(
        self, text: Any, constant_name: str, inputs: dict[str, Input]
    ) -> QuestionTemplate:
        node = self._constants[constant_name]
        if not isinstance(text, str) or not text.strip():
            raise FormatError(node, f"{constant_name} has {text!r:.60}; give a non-empty string")
        template = QuestionTemplate.parse(text)
        for field in template.fields:
            if field not in inputs:
                raise FormatError(
                    node, f"{{{field}}} is not a parameter of the function; check the name"
                )
        return template

    def _parse_tables(self) -> dict[str, dict[str, ColumnSpec]]:
        node = self._constants.get("TABLES")
        if node is None:
            return {}
        tables = {}
        for name, columns_node in self._read_table_entries(node).items():
            columns = self._read_table_entries(columns_node)
            tables[name] = {key: self._parse_column(value) for key, value in columns.items()}
        return tables

    def _read_table_entries(self, node: ast.expr) -> dict[str, ast.expr]:
        """Return the unevaluated values of a dict in `TABLES`, whose keys must be strings."""
        if isinstance(node, ast.Dict):
            names = [key and read_literal(key, self._constants) for key in node.keys]
            if all(isinstance(name, str) for name in names):
                return dict(zip(map(str, names), node.values, strict=True))
        raise FormatError(node, f"TABLES is malformed; write it as {_TABLES_EXAMPLE}")

    def _parse_column(self, node: ast.expr) -> ColumnSpec:
        name = get_unqualified_name(node)
        if name in _COLUMN_TYPES_BY_NAME:
            return ColumnSpec(_COLUMN_TYPES_BY_NAME[name])
        if isinstance(node, ast.List | ast.Tuple) or name in self._constants:
            categories = read_literal(node, self._constants)
            if isinstance(categories, list) and all(type(item) is str for item in categories):
                return ColumnSpec("text", tuple(categories))
        raise FormatError(
            node,
            f"`{ast.unparse(node):.60}` is not a column type; "
            f"use {', '.join(COLUMN_TYPES.values())} or a list of categories",
        )

    def _parse_cases(self) -> list[Case]:
        node = self._constants.get("CASES", ast.List([]))
        if not isinstance(node, ast.List | ast.Tuple):
            raise FormatError(node, "CASES is not a list; give a list")
        return list(map(self._parse_case, node.elts))

    def _parse_case(self, node: ast.expr) -> Case:
        fields = read_literal(node, self._constants)
        valid_keys = {"inputs", "answer", "data", "today"}
        if type(fields) is dict and "answer" in fields and fields.keys() <= valid_keys:
            case = Case(
                line_number=node.lineno,
                inputs=fields.get("inputs", {}),
                answer=fields["answer"],
                data=fields.get("data"),
                today=fields.get("today"),
            )
            if type(case.inputs) is dict and isinstance(case.today, datetime.date | None):
                return case
        raise FormatError(
            node, 'this entry of CASES is malformed; write it as {"inputs": {...}, "answer": ...}'
        )

    def _parse_query(self, function: ast.FunctionDef, tables: dict[str, Any]) -> str:
        """Return the SQL text that `function` returns."""
        if not tables:
            raise FormatError(function, "a query needs TABLES; name the columns that it uses")
        statements = function.body[1:] if ast.get_docstring(function) else function.body
        match statements:
            case [ast.Return(ast.Constant(str(text)))]:
                return inspect.cleandoc(text)
        raise FormatError(
            function,
            f"`{QUERY_FUNCTION_NAME}` must only return a string; write each input in it as $name",
        )

    def _extract_code(self) -> str:
        """Return the source without annotations and unused metadata. This modifies the tree."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.FunctionDef):
                node.returns = None
            elif isinstance(node, ast.AnnAssign) and _is_input_type(node.annotation):
                node.annotation = parse_expression("object")
            elif isinstance(node, ast.Assign) and _is_input_type(node.value):
                node.value = parse_expression("object")  # The sandbox has no pydantic.
        code_nodes = [node for node in self._tree.body if not _is_metadata(node)]
        used_names = collect_used_names(code_nodes) - {"CASES"}
        body = [
            node
            for node in self._tree.body
            if node in code_nodes or _get_modified_names(node) & used_names
        ]
        tree = ast.Module(body, [])
        code = ast.unparse(UnusedImportRemover(tree).visit(tree))
        return restore_long_decimals(code, extract_question_values(self._source, []).long_digits)


def _read_answer_type(function: ast.FunctionDef) -> str | None:
    """Return the answer type for the return annotation of `function`, if it is a supported one."""
    if not function.returns:
        return None
    return_type = INPUT_TYPES.get(get_unqualified_name(function.returns))
    return resolve_answer_type(return_type) if return_type in _RETURN_TYPES else None


def _get_modified_names(node: ast.stmt) -> set[str]:
    """Return the variable that `node` assigns or calls a method on, as a possibly empty set."""
    match node:
        case ast.AugAssign(ast.Name(name)) | ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return {name}
    assignment = match_assignment(node)
    return {assignment[0]} if assignment else set()


def _is_metadata(node: ast.stmt) -> bool:
    """Return whether `node` sets a metadata constant or is the `__main__` guard."""
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "__name__ == '__main__'"
    return bool(_get_modified_names(node).intersection(_METADATA_NAMES))


def _is_input_type(node: ast.AST) -> bool:
    """Return whether `node` is an `Annotated[...]` or `Literal[...]` type."""
    if not isinstance(node, ast.Subscript):
        return False
    return get_unqualified_name(node.value) in ("Annotated", "Literal")
