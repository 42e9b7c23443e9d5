"""X-of-Thoughts (Liu et al.): plan a strategy, verify its result, and switch on failure."""

import re

from titan_solver._support.jsonio import to_plain_text
from titan_solver.methods.baselines.pal import run_pal, run_single_script
from titan_solver.methods.baselines.prose import run_chain_of_thought
from titan_solver.methods.inquiry import Inquiry, try_method
from titan_solver.result import Attempt
from titan_solver.values.compare import is_close_value


async def run_x_of_thoughts(inquiry: Inquiry) -> Attempt:
    plan = await inquiry.ask("plan", inquiry.prompt("xot_plan"), "verdict")
    match = re.search(r"(?i)program|equation|prose", plan)
    planned_name = match[0].lower() if match else "program"
    strategies = {"program": run_pal, "equation": run_equations, "prose": run_chain_of_thought}
    # Prose can't be executed, so it comes last unless the plan selects it.
    ordered_names = [planned_name, *(name for name in strategies if name != planned_name)]
    attempts = []
    for name in ordered_names:
        attempt = await try_method(strategies[name], inquiry)
        attempts.append(attempt)
        if attempt.error:
            continue
        if name == ordered_names[-1] or await _verify_attempt(inquiry, attempt):
            return attempt
    return next((attempt for attempt in attempts if not attempt.error), attempts[0])


async def run_equations(inquiry: Inquiry) -> Attempt:
    return await run_single_script(inquiry, "xot_equations")


async def _verify_attempt(inquiry: Inquiry, attempt: Attempt) -> bool:
    """Test the value of `attempt` against the question with a second script.

    The paper calls this active verification.
    """
    value = repr(attempt.value) if isinstance(attempt.value, str) else to_plain_text(attempt.value)

    async def run_verification(inquiry: Inquiry) -> Attempt:
        prompt = inquiry.prompt("xot_check", value=value)
        return await inquiry.run(await inquiry.ask("check", prompt, "complete function"))

    verification = await try_method(run_verification, inquiry.without_answer_type())
    if isinstance(verification.value, bool):
        return verification.value
    # A verification script that fails is inconclusive. One that recomputes the value must agree.
    return bool(verification.error) or is_close_value(verification.value, attempt.value)
