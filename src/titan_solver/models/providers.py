"""A pydantic-ai client, with retries disabled, for the providers that `chat.py` does not cover."""

import os
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any, NamedTuple, cast

from pydantic_ai import exceptions as api
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
from pydantic_ai.models import infer_model
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
lazy import boto3
lazy from botocore.config import Config
lazy from botocore.exceptions import BotoCoreError

from titan_solver.errors import UsageError
from titan_solver.models.client import (
    REQUEST_TIMEOUT_SECONDS,
    TOKEN_LIMIT_FIELDS,
    CallError,
    Completion,
    ErrorCategory,
)
from titan_solver.protocol import FinishReason


class ProviderSpec(NamedTuple):
    """A provider's name in pydantic-ai, and the configuration that the user must supply."""

    library_name: str
    required_configuration: str


PROVIDERS = {
    "openai-responses": ProviderSpec("openai-responses", "OPENAI_API_KEY"),
    "anthropic": ProviderSpec("anthropic", "ANTHROPIC_API_KEY"),
    "gemini": ProviderSpec("google", "GEMINI_API_KEY"),
    "google": ProviderSpec("google", "GEMINI_API_KEY"),
    "azure": ProviderSpec(
        "azure", "AZURE_OPENAI_ENDPOINT, AZURE_OPENAI_API_KEY and OPENAI_API_VERSION"
    ),
    "bedrock": ProviderSpec("bedrock", "AWS_DEFAULT_REGION and your AWS credentials"),
}
# The first matching exception type decides the category.
_ERROR_CATEGORIES: dict[type, ErrorCategory] = {
    api.ModelRequestTimeout: "timeout",
    api.ModelConnectionError: "connection_dropped",
    api.ModelQuotaExceededError: "quota",
    api.ModelRateLimitError: "rate_limit",
    api.ModelContextWindowExceededError: "context_overflow",
    api.ModelAuthenticationError: "authentication",
    api.ModelNotFoundError: "not_found",
    api.ModelRequestRejectedError: "rejected",
}


class ProviderClient:
    """A `Client` for one model. `provider` is a key of `PROVIDERS`."""

    def __init__(self, provider: str, model_name: str, api_key: str | None) -> None:
        spec = PROVIDERS[provider]
        try:
            self._model = infer_model(
                f"{spec.library_name}:{model_name}",
                lambda _: _create_provider(spec.library_name, api_key),
            )
        except api.UserError:
            raise UsageError(
                f"The model {provider}:{model_name} is not configured",
                hint=f"set {spec.required_configuration}",
            ) from None
        self._uses_chat_completions = provider == "azure"
        self._exit_stack: AsyncExitStack | None = None
        # Disable pydantic-ai's removal of thinking tags, which would also remove them from a
        # script's string literals. They are stripped later, when the script is extracted.
        self._model.profile["thinking_tags"] = ("\0<", "\0>")

    @property
    def supports_temperature(self) -> bool:
        """False if pydantic-ai would drop `temperature` and warn in the user's process."""
        profile = cast(Any, self._model.profile)
        is_reasoning_model = profile.get("openai_supports_reasoning") and profile.get(
            "thinking_enabled_by_default"
        )
        disallows_sampling = any(
            profile.get(f"{vendor}_disallows_sampling_settings")
            for vendor in ("anthropic", "bedrock")
        )
        return not (self._model.system == "anthropic" or is_reasoning_model or disallows_sampling)

    async def post(self, prompt: str, parameters: Mapping[str, float]) -> Completion:
        if self._exit_stack is None:
            self._exit_stack = AsyncExitStack()
            await self._exit_stack.enter_async_context(self._model)
        messages = [ModelRequest.user_text_prompt(prompt)]
        settings = self._build_settings(parameters)
        try:
            response = await model_request(
                self._model, messages, model_settings=settings, instrument=False
            )
        except api.ContentFilterError:
            return Completion("", "refused")
        except api.ModelAPIError as error:
            call_error = _to_call_error(error)
        else:
            return _to_completion(response)
        # Raised outside the handler, so that its `__context__` cannot expose an API key.
        raise call_error

    async def aclose(self) -> None:
        if self._exit_stack:
            await self._exit_stack.aclose()

    def _build_settings(self, parameters: Mapping[str, float]) -> ModelSettings:
        settings = ModelSettings(request_timeout=REQUEST_TIMEOUT_SECONDS)
        if self._model.system != "bedrock":  # `_create_bedrock_client` disables Bedrock's retries.
            settings["max_retries"] = 0
        if "temperature" in parameters:
            settings["temperature"] = parameters["temperature"]
        for field in parameters.keys() & TOKEN_LIMIT_FIELDS:
            if self._uses_chat_completions:  # With `max_tokens`, pydantic-ai picks the field name.
                settings["extra_body"] = {field: parameters[field]}
            else:
                settings["max_tokens"] = int(parameters[field])
        return settings


def _to_call_error(error: api.ModelAPIError) -> CallError:
    return CallError(
        status=getattr(error, "status_code", None),
        body=error.body,
        message=error.message,
        retry_after=error.retry_after,
        category=_classify_error(error),
    )


def _classify_error(error: api.ModelAPIError) -> ErrorCategory:
    if isinstance(error, api.ModelConnectionError) and error.phase == "connect":
        return "connection_failed"
    for error_type, category in _ERROR_CATEGORIES.items():
        if isinstance(error, error_type):
            return category
    return "unknown"


def _to_completion(response: ModelResponse) -> Completion:
    return Completion(
        text="".join(part.content for part in response.parts if isinstance(part, TextPart)),
        finish=_get_finish_reason(response),
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cost=_compute_cost(response),
    )


def _get_finish_reason(response: ModelResponse) -> FinishReason:
    if response.finish_reason == "content_filter":
        return "refused"
    raw_reason = (response.provider_details or {}).get("finish_reason")
    stopped_early = response.finish_reason in ("length", "error")
    if stopped_early or raw_reason == "model_context_window_exceeded":
        return "cut off"
    return "complete"


def _compute_cost(response: ModelResponse) -> float | None:
    """Return the cost that the provider reports, else the list price, else None."""
    reported_cost = response.usage.cost
    try:
        return float(response.cost().total_price if reported_cost is None else reported_cost)
    except AssertionError, LookupError, ValueError:
        return None


def _create_provider(library_name: str, api_key: str | None) -> Provider[Any]:
    options: dict[str, Any] = {}
    if library_name == "bedrock":
        if api_key:
            raise UsageError(
                "Bedrock does not accept `api_key`",
                hint="remove it, and set your AWS credentials",
                parameter="api_key",
            )
        options["bedrock_client"] = _create_bedrock_client()
    elif api_key:
        options["api_key"] = api_key
    return infer_provider_class(library_name)(**options)


def _create_bedrock_client() -> Any:
    config = Config(retries={"total_max_attempts": 1}, read_timeout=REQUEST_TIMEOUT_SECONDS)
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        return session.client("bedrock-runtime", config=config)
    except BotoCoreError as error:
        raise api.UserError(str(error)) from None
