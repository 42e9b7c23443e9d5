"""Add a script's missing imports, and remove unused imports of unavailable modules."""

import ast
import sys

from titan_solver.script.libraries import LIBRARIES
from titan_solver.script.syntax import collect_bound_names, collect_used_names

_AVAILABLE_MODULES = {*sys.stdlib_module_names, *LIBRARIES}
_MODULE_IMPORTS = {
    name: f"import {name}"
    for name in """bisect calendar cmath collections copy datetime decimal fractions functools heapq
    itertools json math mpmath operator random re statistics string sympy sys textwrap unicodedata
    """.split()
} | {"sp": "import sympy as sp"}
_MEMBER_IMPORTS = {
    name: f"from {module} import {name}"
    for module, names in {
        "collections": "Counter OrderedDict defaultdict deque namedtuple",
        "datetime": "date datetime time timedelta timezone",
        "dateutil.relativedelta": "relativedelta",
        "decimal": "Decimal ROUND_DOWN ROUND_HALF_EVEN ROUND_HALF_UP ROUND_UP getcontext",
        "fractions": "Fraction",
        "functools": "cache lru_cache reduce",
        "itertools": "accumulate combinations groupby permutations product",
        "math": """ceil comb cos exp factorial floor gcd hypot isqrt lcm log log10 log2 perm pi prod
            radians sin sqrt tan""",
        "statistics": "NormalDist mean median mode stdev",
        "sympy": "Eq Rational Symbol isprime simplify solve symbols",
        "typing": "Any Dict List Optional Set Tuple Union",
        "zoneinfo": "ZoneInfo",
    }.items()
    for name in names.split()
}
_DATETIME_MEMBERS = {"date", "datetime", "time", "timedelta", "timezone", "UTC"}


def find_missing_imports(tree: ast.Module) -> list[str]:
    """Return an import statement for each well-known name that `tree` uses but never binds."""
    nodes = list(ast.walk(tree))
    attributes: dict[str, set[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            attributes.setdefault(node.value.id, set()).add(node.attr)
    statements = []
    for name in sorted(collect_used_names([tree]) - collect_bound_names(nodes)):
        used_attributes = attributes.get(name, set())
        module_attributes = (
            used_attributes & _DATETIME_MEMBERS if name == "datetime" else used_attributes
        )
        if module_attributes and name in _MODULE_IMPORTS:
            statements.append(_MODULE_IMPORTS[name])
        elif name in _MEMBER_IMPORTS:
            statements.append(_MEMBER_IMPORTS[name])
    return statements


class UnusedImportRemover(ast.NodeTransformer):
    """Removes each import that is unused and is not available in the sandbox."""

    def __init__(self, tree: ast.Module) -> None:
        self._used_names = collect_used_names([tree]) | {"*"}

    def visit_Import(self, node: ast.Import) -> ast.stmt:
        node.names = [alias for alias in node.names if self._should_keep(alias.name, alias)]
        return node if node.names else ast.Pass()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        node.names = [alias for alias in node.names if self._should_keep(node.module or "", alias)]
        # Missing imports are prepended, and a `__future__` import may not follow them.
        return node if node.names and node.module != "__future__" else ast.Pass()

    def _should_keep(self, module: str, alias: ast.alias) -> bool:
        return module.partition(".")[0] in _AVAILABLE_MODULES or bool(
            collect_bound_names([alias]) & self._used_names
        )
