"""Model Selection (Zhao et al.): run CoT and PAL, and let the model choose if they differ."""

import re

from titan_solver._support.jsonio import to_plain_text
from titan_solver._support.loop import gather_or_cancel
from titan_solver.methods.baselines.pal import run_pal
from titan_solver.methods.baselines.prose import run_chain_of_thought
from titan_solver.methods.inquiry import Inquiry, try_method
from titan_solver.result import Attempt
from titan_solver.values.compare import is_close_value

_CHOICE = re.compile(r"\(([AB])\)|(?i:answer|choice|solution)\W+([AB])\b|^\W*([AB])\W*$")


async def run_model_selection(inquiry: Inquiry) -> Attempt:
    prose, program = await gather_or_cancel(
        try_method(run_chain_of_thought, inquiry), try_method(run_pal, inquiry)
    )
    if prose.error or is_close_value(prose.value, program.value):
        return program
    if program.error:
        return prose
    prompt = inquiry.prompt(
        "select",
        prose=prose.prose or "",
        script=program.script or "",
        value=to_plain_text(program.value),
    )
    choice = _CHOICE.search(await inquiry.ask("choice", prompt, "verdict"))
    return prose if choice and "A" in choice.groups() else program
