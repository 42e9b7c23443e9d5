"""Compare the token throughput of `EmbeddedModel` with that of llama.cpp called directly."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from titan_solver._support.loop import gather_or_cancel, run_sync
from titan_solver.events import StderrListener
from titan_solver.models import download, embedded
from titan_solver.models.llama import SLOT_COUNT, Llama
from titan_solver.protocol import Request

REPLY_TOKENS = 48
CONTEXT_TOKENS = 8192


def build_prompts(round_number: int) -> list[str]:
    """Return one prompt per slot. Prompts differ between rounds, so that none is cached."""
    return [
        f"Tell a long story about the number {round_number}{slot}." for slot in range(SLOT_COUNT)
    ]


def measure_direct_throughput(model_path: Path) -> float:
    """Return the output tokens per second of llama.cpp's server, after a warm-up round."""
    server = Llama(model_path, model_path.parent, CONTEXT_TOKENS).server

    def count_output_tokens(prompt: str) -> int:
        body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0}
        response = server.handle_chat_completions({**body, "max_tokens": REPLY_TOKENS})
        return response["usage"]["completion_tokens"]

    with ThreadPoolExecutor(SLOT_COUNT) as pool:
        list(pool.map(count_output_tokens, build_prompts(1)))
        start_time = time.perf_counter()
        token_count = sum(pool.map(count_output_tokens, build_prompts(2)))
        return token_count / (time.perf_counter() - start_time)


def measure_adapter_throughput(model: embedded.EmbeddedModel, round_number: int) -> float:
    """Return the output tokens per second of `model`."""
    start_time = time.perf_counter()
    completions = [model.complete(Request(prompt)) for prompt in build_prompts(round_number)]
    replies = run_sync(gather_or_cancel(*completions))
    return sum(reply.usage.output_tokens for reply in replies) / (time.perf_counter() - start_time)


def main(temp_directory: Path) -> None:
    path = download.ensure_preset("", StderrListener()).path
    print(f"llama.cpp directly: {measure_direct_throughput(path):.1f} tokens written a second")
    model = embedded.EmbeddedModel(path.name, path, REPLY_TOKENS, CONTEXT_TOKENS)
    measure_adapter_throughput(model, 1)  # Warm-up
    print(f"through titan: {measure_adapter_throughput(model, 2):.1f}")
    busy_processes = []
    try:
        for round_number in (3, 4):
            busy_processes.append(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            throughput = measure_adapter_throughput(model, round_number)
            print(f"with {len(busy_processes)} busy processes: {throughput:.1f}", flush=True)
    finally:
        for process in busy_processes:
            process.kill()
