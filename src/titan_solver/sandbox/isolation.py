"""Decide whether runs of a program can share an instance. The analysis is conservative."""

import ast
import functools
import importlib
from collections.abc import Iterator

from titan_solver.script.syntax import parse

_HELPER_NAMES = {
    f"__{name}__"
    for name in """divide divided exact given name power printed round shown shown_each sign total
    whole""".split()
}
_STATELESS_MODULES = set(
    """base64 bisect calendar cmath collections datetime decimal fractions functools hashlib heapq
    itertools json math operator re statistics string typing unicodedata zoneinfo
    dateutil.relativedelta""".split()
)
_SHARED_STATE_NAMES = set(
    """attrgetter breakpoint clear_cache compile delattr eval exec getattr getcontext globals help
    localcontext locals methodcaller open register reset_tzpath setattr setcontext setfirstweekday
    singledispatch total_ordering update_wrapper vars wraps Formatter Template
    ag_frame cr_frame gi_frame tb_frame""".split()
)
_READ_ONLY_MEMBERS = {"day_abbr", "day_name", "month_abbr", "month_name", "UTC"}


@functools.lru_cache(maxsize=256)
def may_share_instance(program: str) -> bool:
    """Return whether `program` is known not to mutate interpreter state that outlives a run."""
    nodes = list(ast.walk(parse(program)))
    modules: dict[str, str] = {}
    members: list[tuple[str, str]] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            members += [(node.module or "", alias.name) for alias in node.names]
    qualifier_nodes = set()
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(name) as qualifier, member) if name in modules:
                members.append((modules[name], member))
                qualifier_nodes.add(qualifier)
    if any("." in name for name in modules) or any(
        _iter_mutation_risks(nodes, set(modules), qualifier_nodes)
    ):
        return False
    return set(modules.values()) <= _STATELESS_MODULES and all(
        _is_immutable_member(*pair) for pair in members
    )


def _iter_mutation_risks(
    nodes: list[ast.AST], modules: set[str], qualifier_nodes: set[ast.Name]
) -> Iterator[bool]:
    """Yield, for each attribute and name in `nodes`, whether it could mutate shared state.

    `qualifier_nodes` are the uses of `modules` in the form `module.member`. Any other use of a
    module lets it escape the analysis.
    """
    for node in nodes:
        match node:
            case ast.Attribute(_, name, context):
                is_restricted = name.startswith("_") or name in _SHARED_STATE_NAMES - {"compile"}
                yield is_restricted or not isinstance(context, ast.Load)
            case ast.Name(name) if name not in _HELPER_NAMES:
                is_bare_module = name in modules and node not in qualifier_nodes
                yield is_bare_module or name.startswith("__") or name in _SHARED_STATE_NAMES


def _is_immutable_member(module: str, name: str) -> bool:
    """Return whether `module.name` is a function, class or constant, not a mutable object."""
    if module not in _STATELESS_MODULES or name in _SHARED_STATE_NAMES - {"compile"}:
        return False
    member = getattr(importlib.import_module(module), name, None)
    return callable(member) or isinstance(member, int | float | str) or name in _READ_ONLY_MEMBERS
