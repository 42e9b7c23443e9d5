"""Resolve the `model` setting to a `Model` instance."""

import asyncio
import hashlib
import os
import re
from pathlib import Path
from typing import Self

from titan_solver.errors import UsageError
from titan_solver.protocol import Model, Reply, Request
from titan_solver.settings import Settings, is_embedded
lazy from titan_solver.models.download import ensure_preset
lazy from titan_solver.models.embedded import EmbeddedModel
lazy from titan_solver.models.hosted import HostedModel

GGUF_REPLY_TOKENS = 2048
GGUF_CONTEXT_TOKENS = 8192
# Environment variables that redirect a provider to another server, and so to another model.
_BASE_URL_VARIABLE_FORMATS = ("{}_BASE_URL", "GOOGLE_{}_BASE_URL", "{}_OPENAI_ENDPOINT")


class LazyModel:
    """A proxy that opens its model on the first prompt, so a cache hit imports no provider SDK.

    `resolve_identity` sets `name` and `identity`. `identity` is a digest that also distinguishes
    models with the same name, by their server URL or their weights.
    """

    name = ""
    identity = ""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open_lock = asyncio.Lock()
        self._model: Model | None = None

    async def resolve_identity(self) -> Self:
        """Set `name` and `identity`, and return `self`. This may download a preset."""
        if self.identity:
            return self
        spec = self._settings.model
        base_url = self._settings.base_url
        if isinstance(spec, str | os.PathLike) and (base_url or not is_embedded(spec)):
            self.name = os.fspath(spec)
            source = base_url.rstrip("/") if base_url else _get_base_url_override(self.name)
        else:
            model = await self.open()
            self.name = model.name
            source = getattr(model, "fingerprint", "")
        self.identity = hashlib.sha256(f"{self.name}\0{source}".encode()).hexdigest()[:32]
        return self

    async def open(self) -> Model:
        """Return the underlying model, opening it on the first call."""
        async with self._open_lock:
            if self._model is None:
                self._model = await asyncio.to_thread(open_model, self._settings)
            return self._model

    async def complete(self, request: Request) -> Reply:
        model = self._model or await self.open()
        return await model.complete(request)

    async def aclose(self) -> None:
        """Close the underlying model, unless the caller supplied the instance."""
        model = self._model
        self._model = None
        self.identity = ""
        if model and model is not self._settings.model:
            await model.aclose()


def open_model(settings: Settings) -> Model:
    """Return the model that `settings.model` specifies.

    This may download a preset, but sends no prompt and loads no weights.
    """
    spec = "local" if settings.model is None else settings.model
    if not isinstance(spec, str | os.PathLike):
        if not hasattr(spec, "complete"):
            raise UsageError(
                f"`model` is {spec!r}, which has no `complete` method",
                hint="pass a model name, a GGUF path or a Model",
                parameter="model",
            )
        return spec
    if settings.base_url or not is_embedded(spec):
        return HostedModel(os.fspath(spec), settings)

    if isinstance(spec, str) and spec.partition(":")[0] == "local":
        preset = ensure_preset(spec.partition(":")[2], settings.on_event)
        return EmbeddedModel(
            name=f"local:{preset.name}",
            path=preset.path,
            reply_tokens=preset.reply_tokens,
            context_tokens=preset.context_tokens,
            prompt_template=preset.prompt_template,
        )
    path = Path(spec).expanduser().absolute()
    if not path.is_file():
        raise UsageError(f"There is no model file {path}", hint="check the path", parameter="model")
    return EmbeddedModel(str(path), path, GGUF_REPLY_TOKENS, GGUF_CONTEXT_TOKENS)


def _get_base_url_override(model_name: str) -> str:
    """Return the base URLs that the environment sets for `model_name`'s provider, concatenated."""
    provider = re.split("[:-]", model_name)[0].upper().replace("GOOGLE", "GEMINI")
    variables = [name_format.format(provider) for name_format in _BASE_URL_VARIABLE_FORMATS]
    return "".join(os.environ.get(variable, "") for variable in variables)
