"""Program-aided language models (Gao et al.), with and without worked examples."""

from titan_solver.methods.inquiry import Inquiry
from titan_solver.result import Attempt


async def run_pal(inquiry: Inquiry) -> Attempt:
    return await run_single_script(inquiry, "pal")


async def run_pal_zero_shot(inquiry: Inquiry) -> Attempt:
    return await run_single_script(inquiry, "pal_zs")


async def run_single_script(inquiry: Inquiry, template_name: str) -> Attempt:
    """Request one script with the prompt template `template_name`, and run it."""
    reply = await inquiry.ask("script", inquiry.prompt(template_name), "complete function")
    return await inquiry.run(reply)
