"""Replace common uses of numpy and scipy, which the sandbox lacks, with stdlib equivalents.

The replacements take scalars. For a list they raise an error, and never return a different value.
"""

import ast

from titan_solver.script.syntax import collect_bound_names, parse_expression

_MATH_MEMBERS = {"cos", "e", "exp", "inf", "log", "log10", "log2", "pi", "sin", "sqrt", "tan"}
_NUMPY_NAMES = ("np", "numpy")
_NORMAL_DISTRIBUTION_NAMES = ("norm", "stats.norm", "scipy.stats.norm")
_NORMAL_METHODS = {"cdf": "cdf", "pdf": "pdf", "ppf": "inv_cdf"}
_NORMAL_KEYWORDS = {"loc": "mu", "scale": "sigma"}


class LibraryShimTransformer(ast.NodeTransformer):
    """Rewrites scalar uses of numpy and scipy to use the standard library."""

    def __init__(self, tree: ast.Module) -> None:
        # An `np` or `norm` that the script defines does not refer to the library.
        self._bound_names = collect_bound_names(
            node for node in ast.walk(tree) if not isinstance(node, ast.alias)
        )

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in _MATH_MEMBERS and self._is_library(node.value, _NUMPY_NAMES):
            return parse_expression(f"__import__('math').{node.attr}")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(receiver, method), [point, *parameters], keywords) if (
                method in _NORMAL_METHODS
                and self._is_library(receiver, _NORMAL_DISTRIBUTION_NAMES)
                and all(keyword.arg in _NORMAL_KEYWORDS for keyword in keywords)
            ):
                renamed_keywords = [
                    ast.keyword(_NORMAL_KEYWORDS[keyword.arg or ""], keyword.value)
                    for keyword in keywords
                ]
                distribution = ast.Call(
                    parse_expression("__import__('statistics').NormalDist"),
                    parameters,
                    renamed_keywords,
                )
                function = ast.Attribute(distribution, _NORMAL_METHODS[method], ast.Load())
                return ast.Call(function, [point], [])
        return node

    def _is_library(self, node: ast.expr, names: tuple[str, ...]) -> bool:
        name = ast.unparse(node)
        return name in names and name.partition(".")[0] not in self._bound_names
