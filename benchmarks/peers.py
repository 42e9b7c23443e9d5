"""Compare speed and token use with smolagents and DSPy, on one scripted model on loopback.

The peers are not dependencies of this project. PEERS_PYTHON is the interpreter of a venv with
`smolagents[openai]` and `dspy==3.4.1`, and RLM_PYTHON that of a venv with `dspy==3.5.*`. A peer is
skipped if its variable is unset. This benchmark also requires `tokenizers`.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.measure import start_scripted_server, time_function
from titan_solver.models.presets import PRESETS

# Maps each peer to the environment variable that names its interpreter.
PEERS = {
    "smolagents": "PEERS_PYTHON",
    "DSPy ProgramOfThought": "PEERS_PYTHON",
    "DSPy RLM": "RLM_PYTHON",
}
TITAN_VARIANTS = ["titan, one call", "titan, auto", "titan, auto and reuse"]
OFFLINE_ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
QUESTION_TEMPLATE = "A tram has {} riders and 8 more get on. How many ride now?"
RIDER_COUNTS = range(10, 1010)


def run_solver(
    name: str, url: str, questions: list[str], working_directory: Path, worker_count: int = 1
) -> list[Any]:
    """Run the solver `name` in a subprocess, and return (answer, seconds) for each question."""
    python = os.environ[PEERS[name]] if name in PEERS else sys.executable
    command = [python, "-P", Path(__file__).with_name("peer.py"), name, url, str(worker_count)]
    environment = os.environ | OFFLINE_ENVIRONMENT | {"DSPY_CACHEDIR": str(working_directory)}
    output = subprocess.check_output(
        command, input=json.dumps(questions).encode(), cwd=working_directory, env=environment
    )
    return json.loads(output)


def build_ideal_reply(request: Any) -> str:
    """Return a correct reply in the requesting solver's format, to minimize its call count."""
    messages = request.body["messages"]
    prompt = json.dumps(messages)
    riders = int(re.findall(r"tram has (\d+)", prompt)[-1])
    if "<plan>" in prompt:
        return f"<plan>\nAdd.\n</plan>\n\n<code>\nSUBMIT(answer={riders} + 8)\n</code>"
    if "[[ ## " not in prompt:
        if "final_answer" in prompt:
            return f"Thought: Add.\n<code>\nfinal_answer({riders} + 8)\n</code>"
        return f"```python\ndef solution(riders={riders}, more=8):\n    return riders + more\n```"
    code = f"```python\nSUBMIT({{'answer': {riders} + 8}})\n```"
    fields = {"reasoning": "Add.", "generated_code": code, "answer": riders + 8}
    requested_fields = re.findall(r"`\[\[ ## (\w+) ## \]\]`", json.dumps(messages[-1]))
    return "\n\n".join(f"[[ ## {name} ## ]]\n{fields.get(name, '')}" for name in requested_fields)


def count_prompt_tokens(requests: list[Any], tokenizer: Any) -> int:
    contents = (message["content"] for request in requests for message in request.body["messages"])
    texts = Counter(
        content if isinstance(content, str) else content[0]["text"] for content in contents
    )
    return sum(len(tokenizer.encode(text).ids) * count for text, count in texts.items())


def measure_solver(name: str, temp_directory: Path, tokenizer: Any) -> None:
    questions = [QUESTION_TEMPLATE.format(riders) for riders in RIDER_COUNTS]
    startup_server = start_scripted_server(build_ideal_reply)
    time_function(
        f"{name}: start-up and one question",
        lambda _: run_solver(name, startup_server.url, questions[:1], temp_directory),
        3,
    )
    server = start_scripted_server(build_ideal_reply)
    start_time = time.perf_counter()
    results = run_solver(name, server.url, questions, temp_directory)
    total_seconds = time.perf_counter() - start_time
    correct_count = sum(
        answer == str(riders + 8) for riders, (answer, _) in zip(RIDER_COUNTS, results, strict=True)
    )
    token_count = count_prompt_tokens(server.seen, tokenizer)
    median_ms = 1000 * statistics.median(seconds for _, seconds in results)
    print(
        f"    1,000 questions: {correct_count} right, {len(server.seen):,} calls, "
        f"{token_count:,} prompt tokens, {total_seconds:.1f} s; median {median_ms:.1f} ms",
        flush=True,
    )


def main(temp_directory: Path) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(PRESETS["small"].repository).compile()
    time_function("bare subprocess", lambda _: subprocess.run([sys.executable, "-c", "pass"]), 30)
    installed_peers = [name for name, variable in PEERS.items() if variable in os.environ]
    for name in [*TITAN_VARIANTS, *installed_peers]:
        measure_solver(name, temp_directory, tokenizer)
