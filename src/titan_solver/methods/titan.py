"""TITAN (Wang, DaghighFarsoodeh and Pham), and its two ablations."""

from dataclasses import replace

from titan_solver._support.loop import gather_or_cancel
from titan_solver.methods.inquiry import Inquiry, split_nonblank_lines
from titan_solver.result import Attempt


async def run_titan(inquiry: Inquiry) -> Attempt:
    inputs, steps = await gather_or_cancel(extract_inputs(inquiry), extract_steps(inquiry))
    return await generate_and_run_script(inquiry, inputs, steps)


async def run_titan_no_inputs(inquiry: Inquiry) -> Attempt:
    return await generate_and_run_script(inquiry, steps=await extract_steps(inquiry))


async def run_titan_no_steps(inquiry: Inquiry) -> Attempt:
    return await generate_and_run_script(inquiry, inputs=await extract_inputs(inquiry))


async def extract_inputs(inquiry: Inquiry) -> str:
    """Ask the model to list the question's inputs and their meanings (step-back prompting)."""
    return await inquiry.ask("inputs", inquiry.prompt("inputs"), "list")


async def extract_steps(inquiry: Inquiry) -> str:
    """Ask the model for the goal and the solution steps, but no answer (zero-shot CoT)."""
    return await inquiry.ask("steps", inquiry.prompt("steps"), "notes")


async def generate_and_run_script(inquiry: Inquiry, inputs: str = "", steps: str = "") -> Attempt:
    """Request a script, with the extracted `inputs` and `steps` in the prompt, and run it."""
    sections = {"Inputs": inputs.removeprefix("Inputs:").strip(), "Plan": steps.strip()}
    analysis = "".join(f"{title}:\n{text}\n\n" for title, text in sections.items() if text)
    reply = await inquiry.ask("script", inquiry.prompt("script", analysis=analysis), "function")
    return replace(await inquiry.run(reply), steps=split_nonblank_lines(steps))
