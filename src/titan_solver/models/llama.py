"""A wrapper for an in-process llama.cpp server: load a GGUF file, tokenize and generate."""

import http.client
import json
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

lazy import psutil

from titan_solver.errors import ProviderError

SLOT_COUNT = 8
_MISSING_RUNTIME_HINTS = {
    "linux": "install libgomp, as with `apt-get install libgomp1` or `dnf install libgomp`",
    "win32": "install Microsoft's Visual C++ Redistributable",
}


def import_library() -> Any:
    """Return the `xllamacpp` module. Raise `ProviderError` if a system library is missing."""
    # By default, idle OpenMP threads busy-wait, which starves the others on a loaded machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    try:
        import xllamacpp
    except ImportError as error:
        hint = _MISSING_RUNTIME_HINTS.get(sys.platform, "reinstall titan-solver")
        raise ProviderError(f"llama.cpp can't start ({error})", hint=hint) from None
    return xllamacpp


class Llama:
    """A loaded model with `SLOT_COUNT` slots, each of which processes one prompt at a time.

    `save_slot` and `restore_slot` store a slot's KV state in `slot_directory`.
    """

    def __init__(self, path: Path, slot_directory: Path, context_tokens: int) -> None:
        library = import_library()
        self.build_info = str(library.BUILD_INFO)
        # The server always listens on a loopback port. A random key keeps other processes out.
        self._api_key = secrets.token_urlsafe(32)
        thread_count = _count_usable_cores()
        params = library.CommonParams()
        params.model.path = str(path)
        params.n_parallel = SLOT_COUNT
        params.n_ctx = context_tokens
        params.kv_unified = True  # Slots share the KV cache, so a long prompt can use most of it.
        params.cache_ram_mib = 0
        params.cache_idle_slots = False  # An idle slot retains its prefix for the next prompt.
        params.slot_save_path = f"{slot_directory}{os.sep}"
        params.cpuparams.n_threads = thread_count
        params.cpuparams_batch.n_threads = thread_count
        params.warmup = False
        params.verbosity = -1
        params.api_keys = [self._api_key]
        params.ui = False
        params.endpoint_slots = False
        # N-gram speculative decoding stays off: on a CPU, rejected tokens cost more than it saves.
        try:
            self.server = library.Server(params)
        except RuntimeError as error:
            raise ProviderError(
                f"llama.cpp can't load {path}",
                hint="check that it is a complete GGUF file that fits in memory",
            ) from error

    def tokenize(
        self, text: str, *, parse_special: bool = False, add_special: bool = False
    ) -> list[int]:
        """Return the token ids of `text`.

        With `parse_special`, text such as `<|im_end|>` becomes a control token, so it must be false
        for user input. With `add_special`, the model's BOS token is added if it uses one.
        """
        body = {"content": text, "parse_special": parse_special, "add_special": add_special}
        tokens: list[int] = self._post("/tokenize", body)["tokens"]
        return tokens

    def apply_template(self, messages: list[dict[str, str]]) -> str:
        """Return `messages` rendered with the GGUF file's chat template."""
        body = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
        response = self._post("/apply-template", body)
        if "prompt" not in response:
            raise ProviderError(
                "The model file's chat template can't be rendered", hint="use another GGUF file"
            )
        return str(response["prompt"])

    def save_slot(self, slot: int, file_name: str) -> bool:
        """Write the KV state of `slot` to `file_name`, and return whether that succeeded."""
        return "error" not in self._post(f"/slots/{slot}?action=save", {"filename": file_name})

    def restore_slot(self, slot: int, file_name: str) -> bool:
        """Read the KV state of `slot` from `file_name`, and return whether that succeeded."""
        return "error" not in self._post(f"/slots/{slot}?action=restore", {"filename": file_name})

    def generate(
        self, parameters: dict[str, Any], is_cancelled: Callable[[], bool] = lambda: False
    ) -> list[dict[str, Any]]:
        """Run a completion and return its chunks, stopping early once `is_cancelled` is true.

        The completion is streamed, because only a streamed one can be cancelled.
        """
        chunks: list[dict[str, Any]] = []

        def on_chunk(chunk: Any) -> bool:
            chunks.extend(chunk if isinstance(chunk, list) else [chunk])
            return is_cancelled()

        self.server.handle_completions({**parameters, "stream": True}, on_chunk)
        return chunks

    def _post(self, route: str, body: dict[str, Any]) -> Any:
        """Call `route` over HTTP, for the routes that the bindings don't expose as methods."""
        address = urlsplit(self.server.listening_address).netloc
        with closing(http.client.HTTPConnection(address)) as connection:
            headers = {"Authorization": f"Bearer {self._api_key}"}
            connection.request("POST", route, json.dumps(body), headers)
            return json.load(connection.getresponse())


def _count_usable_cores() -> int:
    """Return the number of physical cores, limited by this process's CPU affinity."""
    physical_core_count = psutil.cpu_count(logical=False) or 1
    get_cpu_affinity = getattr(psutil.Process(), "cpu_affinity", None)  # Not available on macOS
    if get_cpu_affinity is None:
        return physical_core_count
    return min(physical_core_count, len(get_cpu_affinity()))
