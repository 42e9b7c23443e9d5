"""A `Model` that runs a GGUF file in this process, batching concurrent prompts."""

import asyncio
import threading
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from titan_solver._support.files import get_cache_directory
from titan_solver.errors import NoAnswerError
from titan_solver.models.llama import SLOT_COUNT, Llama
from titan_solver.models.prefix_cache import PrefixCache
from titan_solver.protocol import Reply, Request
from titan_solver.result import Usage

MIN_REPLY_TOKENS = 128
RESERVED_TOKENS = 16  # Headroom for a slot's speculative tokens
_FINGERPRINT_BYTES = 2**20
_PROMPT_PLACEHOLDER = "{prompt}"
_OPENING_PLACEHOLDER = "{opening}"


class EmbeddedModel:
    """The GGUF file at `path`, which is loaded on the first request.

    `prompt_template` contains `{prompt}`. If it is empty, the file's chat template is used.
    """

    def __init__(
        self,
        name: str,
        path: Path,
        reply_tokens: int,
        context_tokens: int,
        prompt_template: str = "",
    ) -> None:
        self.name = name
        self._path = path
        self._reply_tokens = reply_tokens
        self._context_tokens = context_tokens
        self._prompt_template = prompt_template
        self._is_closed = False
        self._executor = ThreadPoolExecutor(SLOT_COUNT, "titan-model")
        self._condition = threading.Condition()  # Guards the three attributes below.
        self._runtime: tuple[Llama, PrefixCache] | None = None
        self._free_tokens = context_tokens
        # Maps each idle slot to its last prompt's tokens, least recently used first.
        self._idle_slots: dict[int, list[int]] = {slot: [] for slot in range(SLOT_COUNT)}

    @cached_property
    def fingerprint(self) -> str:
        """The file's size and the CRC-32 of its last MiB, to tell apart files of the same name."""
        size_bytes = self._path.stat().st_size
        with self._path.open("rb") as file:
            file.seek(max(0, size_bytes - _FINGERPRINT_BYTES))
            return f"{size_bytes} {zlib.crc32(file.read()):08x}"

    async def complete(self, request: Request) -> Reply:
        cancelled = threading.Event()
        try:
            future = self._executor.submit(self._generate_reply, request, cancelled)
            return await asyncio.wrap_future(future)
        finally:
            cancelled.set()

    async def aclose(self) -> None:
        self._is_closed = True
        await asyncio.to_thread(self._executor.shutdown, cancel_futures=True)
        self._runtime = None

    def _generate_reply(self, request: Request, cancelled: threading.Event) -> Reply:
        llama, prefix_cache = self._load_runtime()
        tokens, prefix_length = self._tokenize_request(llama, request)
        available_tokens = self._context_tokens - RESERVED_TOKENS - len(tokens)
        if available_tokens < MIN_REPLY_TOKENS:
            raise NoAnswerError(f"The question is too long for {self.name}; shorten it.")
        reply_tokens = self._reply_tokens // 2 if request.brief else self._reply_tokens
        token_limit = min(available_tokens, reply_tokens)
        required_tokens = len(tokens) + token_limit + RESERVED_TOKENS
        with self._acquire_slot(tokens, prefix_length, required_tokens) as (slot, cached_length):
            if cancelled.is_set():
                raise NoAnswerError("Nobody waits for this reply; ask again.")
            if cached_length <= prefix_length:
                prefix_cache.load(slot, tokens[:prefix_length])
            parameters = {
                "prompt": tokens,
                "id_slot": slot,
                "temperature": request.temperature,
                "seed": request.sample,
                "max_tokens": token_limit,
                "stop": list(request.closings),
            }
            chunks = llama.generate(parameters, lambda: cancelled.is_set() or self._is_closed)
        return _build_reply(self.name, request, chunks)

    def _load_runtime(self) -> tuple[Llama, PrefixCache]:
        with self._condition:
            if self._runtime is None:
                cache_directory = get_cache_directory("prefixes")
                llama = Llama(self._path, cache_directory, self._context_tokens)
                self._runtime = llama, PrefixCache(llama, cache_directory, self.fingerprint)
            return self._runtime

    def _tokenize_request(self, llama: Llama, request: Request) -> tuple[list[int], int]:
        """Return the templated prompt's tokens, and the length of their fixed prefix.

        The fixed prefix is the part that is identical for every question.
        """
        template = self._prompt_template or _render_chat_template(llama, request)
        header, _, footer = template.partition(_PROMPT_PLACEHOLDER)
        header_tokens = llama.tokenize(header, parse_special=True, add_special=True)
        prompt_tokens = llama.tokenize(request.prompt)
        fixed_tokens = llama.tokenize(request.prompt[: request.fixed])
        footer_tokens = llama.tokenize(footer, parse_special=True)
        opening_tokens = llama.tokenize(request.opening)
        prefix_length = len(header_tokens) + _count_common_prefix(prompt_tokens, fixed_tokens)
        return header_tokens + prompt_tokens + footer_tokens + opening_tokens, prefix_length

    @contextmanager
    def _acquire_slot(
        self, tokens: list[int], prefix_length: int, required_tokens: int
    ) -> Iterator[tuple[int, int]]:
        """Reserve an idle slot and `required_tokens` of the KV cache.

        Yield the slot, and the number of leading `tokens` that it has already cached.
        """
        with self._condition:
            # llama.cpp fails every slot if the shared KV cache overflows, so wait for capacity.
            self._condition.wait_for(lambda: self._free_tokens >= required_tokens)
            cached_lengths = {
                slot: _count_common_prefix(tokens, cached_tokens)
                for slot, cached_tokens in self._idle_slots.items()
            }
            slot = max(cached_lengths, key=cached_lengths.__getitem__)
            if cached_lengths[slot] < prefix_length:
                # This would evict another prefix that may be reused, so take the LRU slot instead.
                slot = next(iter(cached_lengths))
            del self._idle_slots[slot]
            self._free_tokens -= required_tokens
        try:
            yield slot, cached_lengths[slot]
        finally:
            with self._condition:
                self._idle_slots[slot] = tokens
                self._free_tokens += required_tokens
                self._condition.notify_all()


def _render_chat_template(llama: Llama, request: Request) -> str:
    """Return the file's chat template around `{prompt}`, up to the start of the reply."""
    messages = [{"role": "user", "content": _PROMPT_PLACEHOLDER}]
    if request.opening:
        messages.append({"role": "assistant", "content": _OPENING_PLACEHOLDER})
    return llama.apply_template(messages).partition(_OPENING_PLACEHOLDER)[0]


def _count_common_prefix(first: list[int], second: list[int]) -> int:
    """Return the length of the common prefix of `first` and `second`."""
    for index, (first_token, second_token) in enumerate(zip(first, second, strict=False)):
        if first_token != second_token:
            return index
    return min(len(first), len(second))


def _build_reply(model_name: str, request: Request, chunks: list[dict[str, Any]]) -> Reply:
    """Join the streamed `chunks`. Raise `NoAnswerError` if the stream ended prematurely."""
    last_chunk = chunks[-1] if chunks else {}
    if "usage" not in last_chunk:
        cause = last_chunk.get("error", last_chunk).get("message", "stopped")
        raise NoAnswerError(f"{model_name} failed ({cause}); try again.")
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    timings = last_chunk["timings"]
    return Reply(
        text=request.opening + "".join(choice["text"] for choice in choices),
        finish="cut off" if choices[-1]["finish_reason"] == "length" else "complete",
        usage=Usage(
            calls=1,
            input_tokens=last_chunk["usage"]["prompt_tokens"],
            output_tokens=last_chunk["usage"]["completion_tokens"],
            cost=0.0,
            seconds=(timings["prompt_ms"] + timings["predicted_ms"]) / 1000,
        ),
    )
