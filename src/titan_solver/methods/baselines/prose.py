"""Baselines without a script: the answer is parsed from the model's prose."""

from titan_solver.methods.inquiry import Inquiry
from titan_solver.result import Attempt


async def run_chain_of_thought(inquiry: Inquiry) -> Attempt:
    return await inquiry.read(await inquiry.ask("reasoning", inquiry.prompt("cot")))


async def run_direct(inquiry: Inquiry) -> Attempt:
    return await inquiry.read(await inquiry.ask("answer", inquiry.prompt("direct"), "answer"))
