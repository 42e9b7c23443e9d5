"""Generate the source of a recipe file."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any

from titan_solver.recipes.definition import COLUMN_TYPES, FORMAT, QUERY_FUNCTION_NAME, ColumnSpec
from titan_solver.recipes.inputs import Input
from titan_solver.recipes.literals import LINE_WIDTH, format_literal
from titan_solver.reuse.function_export import FunctionSource
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    collect_bound_names,
    collect_used_names,
    parse,
)

_RETURN_ANNOTATIONS = {"number": "float", "text": "str"}
_IMPORTABLE_NAMES = {
    "datetime": ("date", "datetime", "time", "timedelta"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
    "typing": ("Annotated",),
    "pydantic": ("Field",),
}
_CONSTRAINT_COMMENT = (
    '# To limit an input, write Annotated[float, Field(ge=0, le=100)] or Literal["a", "b"].'
)


@dataclass
class RecipeDraft:
    """The parts of a recipe file.

    `code` is a Python function or SQL text, `origin` is the header comment, and `type` is the
    answer type.
    """

    question: str
    origin: str
    inputs: list[Input]
    code: FunctionSource | str
    type: str | None = None
    tables: dict[str, dict[str, ColumnSpec]] = field(default_factory=dict)
    cases: list[dict[str, Any]] = field(default_factory=list)

    def to_source(self) -> str:
        helpers: list[str] = []
        imports: list[str] = []
        if isinstance(self.code, FunctionSource):
            helpers = self.code.helpers
            imports = self.code.imports
        metadata = [f"FORMAT = {FORMAT}", f"QUESTION = {format_literal(self.question)}"]
        if self.tables:
            metadata.append(f"TABLES = {self._format_tables()}")
        cases = "".join(f"    {format_literal(case, 4)},\n" for case in self.cases)
        body = "\n\n\n".join(
            ["\n".join(metadata), *helpers, self._format_function(), f"CASES = [\n{cases}]"]
        )
        origin = "".join(char for char in self.origin if char.isprintable())
        sections = [f"# {origin}"]
        if import_block := "\n".join([*imports, *_find_missing_imports(body, imports)]):
            sections.append(import_block)
        sections.append(body)
        return "\n\n".join(sections) + "\n"

    def _format_tables(self) -> str:
        lines = []
        for name, columns in self.tables.items():
            lines.append(f"    {format_literal(name)}: {{")
            for key, column_spec in columns.items():
                label = f"{format_literal(key)}: "
                if column_spec.categories:
                    declaration = format_literal(list(column_spec.categories), 8, len(label))
                else:
                    declaration = COLUMN_TYPES[column_spec.data_type]
                lines.append(f"        {label}{declaration},")
            lines[-1] += "\n    }," if columns else "},"
        return "\n".join(["{", *lines, "}"])

    def _format_function(self) -> str:
        parameters = list(map(_format_parameter, self.inputs))
        returns = ""
        if isinstance(self.code, FunctionSource):
            name = ENTRY_FUNCTION
            parameters = [*self.code.tables, *parameters]
            body = self.code.body
            if self.type:
                returns = f" -> {_RETURN_ANNOTATIONS.get(self.type, self.type)}"
        else:
            name = QUERY_FUNCTION_NAME
            body = f"    return {_format_sql_literal(self.code)}"
        signature = f"def {name}({', '.join(parameters)}){returns}:"
        if len(signature) > LINE_WIDTH:
            parameter_lines = [f"    {parameter}," for parameter in parameters]
            signature = "\n".join([f"def {name}(", *parameter_lines, f"){returns}:"])
        source = f"{signature}\n{body}"
        return f"{_CONSTRAINT_COMMENT}\n{source}" if self.inputs else source


def _format_parameter(input_spec: Input) -> str:
    annotation = input_spec.annotation
    if input_spec.constraints:
        constraints = ", ".join(
            f"{name}={format_literal(bound)}" for name, bound in input_spec.constraints.items()
        )
        annotation = f"Annotated[{annotation}, Field({constraints})]"
    if input_spec.is_required:
        return f"{input_spec.name}: {annotation}"
    return f"{input_spec.name}: {annotation} = {format_literal(input_spec.default)}"


def _format_sql_literal(sql: str) -> str:
    """Return `sql` as an indented, triple-quoted Python string.

    Use a single-line string if indentation would alter a multi-line SQL string, or if `sql` has
    non-printable characters.
    """
    lines = sql.split("\n")
    if any(line.count("'") % 2 or not line.isprintable() for line in lines):
        return format_literal(sql)
    indented = "".join(f"        {line}\n" for line in lines)
    return '"""\n' + re.sub(r'\\|"(?="")', r"\\\g<0>", indented) + '    """'


def _find_missing_imports(body: str, imports: list[str]) -> list[str]:
    """Return the imports that `body` needs besides `imports` to satisfy a linter or an editor."""
    tree = parse("\n".join([*imports, body]))
    undefined_names = collect_used_names([tree]) - collect_bound_names(ast.walk(tree))
    statements = []
    for module, names in _IMPORTABLE_NAMES.items():
        if required_names := [name for name in names if name in undefined_names]:
            statements.append(f"from {module} import {', '.join(required_names)}")
    return statements
