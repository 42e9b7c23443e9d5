"""The registry of built-in methods, by name."""

from dataclasses import dataclass

from titan_solver.errors import UsageError
from titan_solver.methods import cross_check, profiles, titan
from titan_solver.methods.baselines import model_selection, pal, prose, xot
from titan_solver.methods.inquiry import MethodFunction
from titan_solver.settings import Settings


@dataclass(frozen=True)
class Method:
    """A named function from an `Inquiry` to an `Attempt` or a `VoteResult`.

    `calls_per_sample` is the minimum and maximum number of model calls, excluding truncated
    replies. A method with `cross_checks` does its own sampling, and its confirmed scripts can be
    stored.
    """

    name: str
    run: MethodFunction
    calls_per_sample: tuple[int, int] | None = None
    cross_checks: bool = False

    def get_call_range(self, settings: Settings, model: str) -> tuple[int, int] | None:
        """Return the minimum and maximum model calls per question, or None for a custom method."""
        if self.cross_checks:
            return 2, profiles.select_profile(model, settings).get_max_calls(settings)
        if self.calls_per_sample is None:
            return None
        min_calls, max_calls = self.calls_per_sample
        return min_calls * settings.samples, max_calls * settings.samples


METHODS = {
    method.name: method
    for method in (
        Method("auto", cross_check.run_cross_check, cross_checks=True),
        Method("titan", titan.run_titan, (3, 3)),
        Method("titan-no-inputs", titan.run_titan_no_inputs, (2, 2)),
        Method("titan-no-steps", titan.run_titan_no_steps, (2, 2)),
        Method("pal-zs", pal.run_pal_zero_shot, (1, 1)),
        Method("pal", pal.run_pal, (1, 1)),
        Method("cot", prose.run_chain_of_thought, (1, 1)),
        Method("direct", prose.run_direct, (1, 1)),
        Method("model-selection", model_selection.run_model_selection, (2, 3)),
        Method("xot", xot.run_x_of_thoughts, (3, 6)),
    )
}


def find_method(method: str | MethodFunction) -> Method:
    """Return the built-in method named `method`, or wrap a custom function as a `Method`."""
    if callable(method):
        return Method(getattr(method, "__name__", type(method).__name__), method)
    if method not in METHODS:
        raise UsageError(
            f"There is no method {method!r}",
            hint=f"use one of {', '.join(METHODS)}",
            parameter="method",
        )
    return METHODS[method]
