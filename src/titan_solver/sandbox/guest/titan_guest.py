"""The guest's entry point. Importing it prepares the snapshot that every run starts from."""

import ast
import builtins
import json
import sys
import time
from types import CodeType

import titan_clock
import titan_library  # Before anything that imports sympy.
import titan_snapshot
import wit_world
from titan_exact import HELPERS, ExactArithmeticDeadline, parse_question_decimal
from titan_output import CapturedOutput, OutputLimit
from titan_rounding import ROUNDING  # type: ignore[import-not-found]
from titan_table import raise_suppressed_error, read_tables
from titan_watch import INSTRUMENTATION, pop_outcome_mask  # type: ignore[import-not-found]
from titan_wire import encode

SCRIPT_FILENAME = "<script>"


class WitWorld(wit_world.WitWorld):  # type: ignore[misc]
    """The interface that `sandbox.wit` exports to the host."""

    def run(self, request: str, table: str) -> str:
        """Run the program once for each case of the JSON `request`, each time with new globals.

        Return the JSON reply, or an empty string if it exceeds the request's `reply_limit`.
        """
        fields = json.loads(request, parse_float=parse_question_decimal)
        if fields["float_mode"]:
            fields = json.loads(request)
        elif fields["exact_timeout"]:
            ExactArithmeticDeadline.deadline = time.monotonic() + float(fields["exact_timeout"])
        titan_clock.set_now(fields["now"])
        output = _capture_output(fields["output_limit"])
        values: list[object] = []
        outcome_masks: list[int] = []
        try:
            shared_globals = {"__name__": "__main__", **HELPERS, **ROUNDING, **INSTRUMENTATION}
            if table:
                shared_globals["__rows__"] = read_tables(table)
            body, result_expression = _compile(fields["program"])
            names = fields["names"]
            uses_print = "print" in fields["program"]
            # Each case copies its globals, so keep only those that the program mentions.
            shared_globals = {
                name: value
                for name, value in shared_globals.items()
                if name in fields["program"] or name == "__name__"
            }
            is_instrumented = not INSTRUMENTATION.keys().isdisjoint(shared_globals)
            for case in fields["cases"]:
                ExactArithmeticDeadline.checks_since_inexact = None
                if uses_print:
                    output = _capture_output(fields["output_limit"])
                scope = dict(zip(names, case, strict=True), **shared_globals)
                scope["__printed__"] = output.get_last_printed
                try:
                    try:
                        exec(body, scope)
                        value = encode(eval(result_expression, scope))
                    finally:
                        raise_suppressed_error()
                    values.append(value)
                except BaseException as error:
                    scope.clear()
                    values.append(_encode_error(error))
                if is_instrumented:
                    outcome_masks.append(pop_outcome_mask())
        except BaseException as error:
            values = [_encode_error(error)] * len(fields["cases"])
        reply = json.dumps(
            {"values": values, "outcome_masks": outcome_masks, "output": output.getvalue()}
        )
        return reply if len(reply) <= fields["reply_limit"] else ""


def _capture_output(limit: int) -> CapturedOutput:
    output = CapturedOutput(limit)
    sys.stdout = output
    sys.stderr = CapturedOutput(limit)
    builtins.print = output.print
    return output


def _compile(program: str) -> tuple[CodeType, CodeType]:
    """Compile the statements of `program`, and separately the final expression for its value."""
    tree = ast.parse(program, SCRIPT_FILENAME)
    last_statement = tree.body[-1] if tree.body else None
    if not isinstance(last_statement, ast.Expr):
        return compile(tree, SCRIPT_FILENAME, "exec"), compile("None", SCRIPT_FILENAME, "eval")
    tree.body.pop()
    return compile(tree, SCRIPT_FILENAME, "exec"), compile(
        ast.Expression(last_statement.value), SCRIPT_FILENAME, "eval"
    )


def _encode_error(error: BaseException) -> list[str]:
    """Return `["error", error_type, message]`. Only the message may quote user data."""
    error.__traceback__ = None  # Frees the script's frames, which may have filled the memory.
    error_type = type(error).__name__
    message = f"{error_type}: {str(error)[:300]}"
    match error:
        case OutputLimit():
            message = "it printed more than the output limit"
        case MemoryError() | OverflowError(args=["cannot fit 'int' into an index-sized integer"]):
            message = "it went over the memory limit"
        case _ if error_type == "MissingInput":
            message = str(error)[:300]
        case SystemExit():
            message = "it called exit() before it had a value"
        case ModuleNotFoundError():
            message = f"it imports {error.name}, which the sandbox lacks"
        case FileNotFoundError() | PermissionError():
            message = f"it tried to reach a file or the network ({error_type})"
    return ["error", error_type, message]


def _reject_input(prompt: object = "") -> str:
    raise EOFError("input() has nobody to ask")


titan_library.load_libraries()
titan_clock.patch_clock()
vars(builtins).update(input=_reject_input, exit=sys.exit, quit=sys.exit)
sys.set_int_max_str_digits(0)
sys.maxsize = 2**63 - 1  # The guest is 32-bit, but scripts use this as infinity.
_WARM_UP_REQUEST = {
    "program": "def solution(a=n, b=__exact__('2.5')):\n    return a + b\nsolution()",
    "names": ["n"],
    "cases": [[1]],
    "now": "2000-01-01T00:00:00+00:00",
    "output_limit": 1000,
    "reply_limit": 1000,
    "float_mode": False,
    "exact_timeout": None,
}
titan_snapshot.prepare_snapshot(lambda: WitWorld().run(json.dumps(_WARM_UP_REQUEST), ""))
