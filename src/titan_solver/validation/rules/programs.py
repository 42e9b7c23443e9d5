"""Rules on whether a script computes its answer, and computes it correctly for known cases."""

import ast
from collections.abc import AsyncIterator, Iterator

from titan_solver.script.syntax import collect_bound_names, collect_used_names, parse
from titan_solver.validation.context import RuleContext
from titan_solver.validation.examples import find_failing_example
from titan_solver.validation.rule import Finding, Severity, define_rule
from titan_solver.validation.rules.inputs import ignores_all_literals, uses_unquoted_words
from titan_solver.values.types import BOOLEAN_WORDS

_COMPUTATION_NODES = (ast.BinOp, ast.AugAssign, ast.Compare, ast.Subscript, ast.Attribute, ast.For)
_OUTPUT_FUNCTIONS = {"__printed__", "float", "print", "str"}
_RANDOM_MODULES = {"random", "secrets"}


@define_rule("program.hard-coded", Severity.REJECT, "it does not compute its value from its inputs")
def check_hard_coded_answer(context: RuleContext) -> Iterator[Finding]:
    tree = parse(context.program)
    binding = context.binding
    sensitivity = context.sensitivity
    if not _has_computation(tree) and not any(map(sensitivity.get, binding.inputs)):
        yield Finding("The script states its answer and does not compute it")
    elif not binding.invented and ignores_all_literals(context):
        yield Finding("The script uses none of the question's values")
    elif set(sensitivity.values()) == {False} and not binding.shared:
        # A boolean often stays the same for every probed input.
        is_boolean = str(context.attempt.value)[:9].lower() in BOOLEAN_WORDS
        reads_inputs = collect_used_names([tree]).issuperset(binding.inputs.values())
        if not uses_unquoted_words(context) and not (is_boolean and reads_inputs):
            yield Finding("The script gives the same value whatever its inputs are")


@define_rule("program.fails-example", Severity.REJECT, "it gets one of the given examples wrong")
async def check_examples(context: RuleContext) -> AsyncIterator[Finding]:
    examples = context.task.examples
    if failure := await find_failing_example(context.program, examples, context.executor):
        yield Finding(f"The script {failure}")


@define_rule(
    "program.fails-earlier-case",
    Severity.WARNING,
    "it gets an earlier question of this shape wrong",
)
async def check_earlier_cases(context: RuleContext) -> AsyncIterator[Finding]:
    cases = context.task.earlier_cases
    if failure := await find_failing_example(context.program, cases, context.executor):
        yield Finding(f"It is right for this question, but {failure}")


@define_rule(
    "program.random", Severity.BLOCK, "it draws random numbers, so its value is an estimate"
)
def check_random_numbers(context: RuleContext) -> Iterator[Finding]:
    tree = parse(context.program)
    aliases: list[ast.alias] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            aliases += [alias for alias in node.names if alias.name in _RANDOM_MODULES]
        elif isinstance(node, ast.ImportFrom) and node.module in _RANDOM_MODULES:
            aliases += node.names
    is_used = bool(collect_bound_names(aliases) & (collect_used_names([tree]) | {"*"}))
    if is_used and (context.task.data or "seed" not in context.task.question.lower()):
        yield Finding(
            "It draws random numbers, so its value is an estimate",
            repair_hint="Do not sample, but compute it exactly",
        )


def _has_computation(tree: ast.Module) -> bool:
    defined_names = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    trivial_calls = defined_names | _OUTPUT_FUNCTIONS
    return any(
        isinstance(node, _COMPUTATION_NODES)
        or (isinstance(node, ast.Call) and ast.unparse(node.func) not in trivial_calls)
        for node in ast.walk(tree)
    )
