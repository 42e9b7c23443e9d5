"""Export a stored script as a standalone Python file."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.execution.executor import apply_exact_arithmetic
from titan_solver.question.task import Task
from titan_solver.reuse.function_export import (
    FunctionSource,
    get_parameter_names,
    to_function_source,
    unparse_indented,
)
from titan_solver.reuse.records import StoredScript
from titan_solver.sandbox.build import GUEST_DIRECTORY
from titan_solver.script.syntax import collect_used_names, parse
from titan_solver.sql.program import is_query
lazy from titan_solver.reuse.query_export import to_query_source

_HELPER_FILES = ("titan_exact.py", "titan_rounding.py")
_MAIN_TEMPLATE_PATH = Path(__file__).with_name("exported_main.py")
# A program that mentions this variable is rewritten with the arithmetic rules for tables.
_TABLE_MARKER = "\n__rows__"


def export_script(script: StoredScript, sources: Sequence[dict[str, Any]] = ()) -> str:
    """Return the source of a standalone file for `script`.

    Its `solution` function takes the tables and then the slots. The table `sources` of the
    original question become the file's default inputs.
    """
    script.check_self_contained()
    program = next((program for program in script.programs if not is_query(program)), None)
    function = to_function_source(script, program) if program else _build_query_function(script)
    slot_values = [script.values[slot.value_index] for slot in script.slots]
    defaults = dict(zip(get_parameter_names(script), slot_values, strict=True))
    parameters = [*function.tables, *(f"{name}={value!r}" for name, value in defaults.items())]
    lines = [*function.imports, *function.helpers, f"def solution({', '.join(parameters)}):"]
    # Callers may pass floats in tables and inputs, so the function converts them to exact numbers.
    lines += [f"    {name} = as_exact_({name})" for name in (*function.tables, *defaults)]
    code = "\n".join([*lines, function.body])
    if function.tables:
        code += _TABLE_MARKER
    code = apply_exact_arithmetic(code, Task(script.pattern).output_format.ties_to_even)

    docstring = f"{script.pattern}\n\nWritten by {script.model}. It runs with no sandbox: read it."
    paths = [source["path"] for source in sources if source["path"]]
    options = sources[0]["options"] if sources else {}
    sections = [
        ast.unparse(ast.Module([ast.Expr(ast.Constant(docstring))], [])),
        f"# Exact arithmetic.\n{_render_helpers(code)}",
        code.removesuffix(_TABLE_MARKER),
        f"TABLES_ = {function.tables!r}, {paths!r}, {options!r}",
        _MAIN_TEMPLATE_PATH.read_text(encoding="utf-8").partition("\n\n")[2].strip(),
    ]
    return "\n\n\n".join(sections) + "\n"


def _build_query_function(script: StoredScript) -> FunctionSource:
    """Return a function for a `script` that has only SQL. It imports this package to run it."""
    query = to_query_source(script, script.programs[0])
    if not query:
        raise UsageError(
            f"The query of script {script.id} can't be exported as a standalone file",
            hint="copy it from `titan scripts show`",
            client_hint="ask the server's operator",
        )
    table_arguments = _format_dict_of_variables(query.tables)
    input_arguments = _format_dict_of_variables(get_parameter_names(script))
    return FunctionSource(
        imports=["from titan_solver.reuse.exported_tables import query as query_"],
        helpers=[],
        tables=query.tables,
        body=f"    return query_({query.sql!r}, {table_arguments}, {input_arguments})",
    )


def _format_dict_of_variables(names: Sequence[str]) -> str:
    return "{" + ", ".join(f"{name!r}: {name}" for name in names) + "}"


def _render_helpers(code: str) -> str:
    """Return the sandbox's exact arithmetic and rounding source, exporting what `code` uses.

    The source is wrapped in a function, so that its names do not collide with the script's.
    """
    statements = []
    for file_name in _HELPER_FILES:
        _docstring, *nodes = parse((GUEST_DIRECTORY / file_name).read_text(encoding="utf-8")).body
        statements += [
            ast.unparse(node) for node in nodes if getattr(node, "module", "") != "titan_exact"
        ]
    used_names = sorted(collect_used_names([parse(code)]) | {"__exact__"})
    statements.append(
        f"return {{k: v for k, v in (HELPERS | ROUNDING).items() if k in {used_names}}}"
    )
    body = unparse_indented(parse("\n".join(statements)).body)
    return f"def helpers_():\n{body}\n\n\nglobals().update(helpers_())"
