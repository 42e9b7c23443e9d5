"""A `Model` that calls a remote API. This is the only layer that retries requests."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from titan_solver._support.spans import start_span
from titan_solver.errors import NoAnswerError, ProviderError, TitanError, UsageError
from titan_solver.events import Event
from titan_solver.models import api_errors, chat
from titan_solver.models.client import (
    REQUEST_TIMEOUT_SECONDS,
    TOKEN_LIMIT_FIELDS,
    CallError,
    Client,
    Completion,
)
from titan_solver.models.token_count import estimate_token_count, is_prompt_truncated
from titan_solver.protocol import Reply, Request
from titan_solver.result import Usage
from titan_solver.settings import Settings
lazy from titan_solver.models.providers import PROVIDERS, ProviderClient

REPLY_TOKEN_LIMITS = (4096, 16384)  # The second is used if the first truncates the reply.
RETRY_SECONDS = (0.5, 2.0)  # The delay before each retry of a transient error
MAX_BACKOFF_SECONDS = 30
_MIN_RETRY_AFTER_SECONDS = 0.05
_PROBE_REQUEST = Request("Reply with the word ok.")
_PROBE_TOKEN_LIMIT = 64
# Gemini 3 and later may repeat themselves endlessly below their default temperature.
_DEFAULT_TEMPERATURE_MODEL_PATTERN = re.compile(r"gemini-(?![12](?!\d))")


class HostedModel:
    """A provider's or a custom server's model. It stops sending parameters that are rejected."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self._settings = settings
        self._client = _create_client(name, settings)
        self._secrets = [settings.api_key, urlsplit(settings.base_url or "").password]
        self._paused_until = 0.0
        # Maps each parameter that must not be sent to the note that the trace records for it.
        self._disabled_parameters: dict[str, str] = {}
        if _DEFAULT_TEMPERATURE_MODEL_PATTERN.search(name) or not self._client.supports_temperature:
            note = "`temperature` is left at this model's default"
            self._disabled_parameters["temperature"] = note
        provider = "" if settings.base_url else name.partition(":")[0]
        self._is_free = provider == "ollama"
        self._may_truncate_prompts = provider in ("", "ollama")
        # In order of preference. Older servers accept only `max_tokens`, and OpenAI's newer models
        # accept only `max_completion_tokens`.
        self._token_limit_fields = list(TOKEN_LIMIT_FIELDS)
        if provider in ("openai", "azure"):
            self._token_limit_fields.reverse()

    async def complete(self, request: Request) -> Reply:
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": self.name}
        with start_span(f"chat {self.name}", attributes) as set_attributes:
            reply = await self._generate_reply(request)
            set_attributes({"gen_ai.usage.input_tokens": reply.usage.input_tokens})
            set_attributes({"gen_ai.usage.output_tokens": reply.usage.output_tokens})
            return reply

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _generate_reply(self, request: Request) -> Reply:
        """Send `request`, and resend it with a higher token limit if the reply is truncated."""
        start_time = time.perf_counter()
        usage = Usage()
        notes = []
        for token_limit in REPLY_TOKEN_LIMITS:
            completion = await self._send_with_retries(request, token_limit)
            self._check_prompt_truncation(request.prompt, completion.input_tokens)
            if not completion.input_tokens:
                completion = completion._replace(
                    input_tokens=estimate_token_count(request.prompt),
                    output_tokens=estimate_token_count(completion.text),
                    cost=0.0 if self._is_free else None,
                )
                notes.append("the server gave no count of tokens, so they are estimated")
            usage += self._compute_usage(completion)
            if completion.finish != "cut off" or (request.brief and completion.text.strip()):
                break
            notes.append(f"the reply was cut off at {token_limit} tokens")
        parameter_notes = dict.fromkeys(self._disabled_parameters.values())
        return Reply(
            text=completion.text,
            finish=completion.finish,
            usage=replace(usage, seconds=time.perf_counter() - start_time),
            notes=(*parameter_notes, *notes),
        )

    def _check_prompt_truncation(self, prompt: str, input_tokens: int) -> None:
        if self._may_truncate_prompts and is_prompt_truncated(prompt, input_tokens):
            raise NoAnswerError(
                f"The server for {self.name} read only {input_tokens:,} tokens "
                "of the question; shorten it, or give the server a longer context."
            )

    async def _send_with_retries(self, request: Request, token_limit: int | None) -> Completion:
        """Send `request`, retrying after rate limits, rejected parameters and transient errors."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
        retry_delays = iter(RETRY_SECONDS)
        backoff_seconds = 1.0
        while True:
            await self._wait_until_resumed()
            parameters = self._build_parameters(request, token_limit)
            try:
                return await self._post(request.prompt, parameters)
            except CallError as call_error:
                # Handled outside this block, so that no `__context__` can expose an API key.
                error = call_error
            if api_errors.is_rate_limited(error):
                if error.retry_after is None:
                    delay = backoff_seconds
                else:
                    delay = max(error.retry_after, _MIN_RETRY_AFTER_SECONDS)
                backoff_seconds = min(2 * backoff_seconds, MAX_BACKOFF_SECONDS)
                if time.monotonic() + delay >= deadline:
                    raise await self._diagnose_error(error)
                self._pause_requests(delay)
            elif rejected_names := _find_rejected_parameters(error, parameters):
                for name in rejected_names:
                    note = f"the server rejected `{name}`, so it is no longer sent"
                    self._disabled_parameters[name] = note
            elif _may_be_token_limit_error(error, parameters):
                completion = await self._send_with_retries(request, token_limit=None)
                note = "the server has no room for a limit on the reply, so none is sent"
                self._disabled_parameters |= dict.fromkeys(TOKEN_LIMIT_FIELDS, note)
                return completion
            elif api_errors.is_transient(error) and (delay := next(retry_delays, 0)):
                delay = min(error.retry_after or delay, MAX_BACKOFF_SECONDS)
                message = "The model's provider failed on a call, which will be tried again"
                self._settings.on_event(Event("delay", message, seconds=delay))
                await asyncio.sleep(delay)
            else:
                raise await self._diagnose_error(error)

    async def _diagnose_error(self, error: CallError) -> TitanError:
        """Return the exception to raise for `error`.

        A rejection stops the run only if the server also rejects a trivial probe request.
        """
        translated_error = api_errors.translate_error(error, self.name, self._secrets)
        if isinstance(translated_error, ProviderError) and api_errors.is_request_rejected(error):
            with suppress(CallError):
                parameters = self._build_parameters(_PROBE_REQUEST, _PROBE_TOKEN_LIMIT)
                await self._post(_PROBE_REQUEST.prompt, parameters)
                return api_errors.build_question_rejected_error(error, self.name, self._secrets)
        return translated_error

    def _pause_requests(self, seconds: float) -> None:
        """Delay all requests to this model for `seconds`, including those of other questions."""
        now = time.monotonic()
        if self._paused_until <= now and seconds >= 1:
            self._settings.on_event(Event("note", f"Rate limited; pausing for {seconds:g} s."))
        self._paused_until = max(self._paused_until, now + seconds)
        message = "The model's provider says that its rate limit is reached, so calls must wait"
        self._settings.on_event(Event("delay", message, seconds=self._paused_until - now))

    async def _wait_until_resumed(self) -> None:
        # Another request may extend the pause during the sleep.
        while (remaining_seconds := self._paused_until - time.monotonic()) > 0:
            await asyncio.sleep(remaining_seconds)

    def _build_parameters(self, request: Request, token_limit: int | None) -> dict[str, float]:
        parameters: dict[str, float] = {}
        if "temperature" not in self._disabled_parameters:
            parameters["temperature"] = request.temperature
        if token_limit:
            for field in self._token_limit_fields:
                if field not in self._disabled_parameters:
                    parameters[field] = token_limit
                    break
        return parameters

    async def _post(self, prompt: str, parameters: dict[str, float]) -> Completion:
        """Send one request, converting an unexpected exception to a redacted `ProviderError`."""
        try:
            return await self._client.post(prompt, parameters)
        except CallError, TitanError:
            raise
        except Exception as error:  # Each SDK has its own exceptions, which may quote an API key.
            detail = api_errors.redact_secrets(f"{type(error).__name__}: {error}", self._secrets)
        raise ProviderError(f"{self.name} can't be used ({detail})", hint="check its settings")

    def _compute_usage(self, completion: Completion) -> Usage:
        """Return the usage of `completion`. The `price` setting overrides the provider's cost."""
        cost = completion.cost
        if self._settings.price:
            input_price, output_price = self._settings.price  # Per million tokens
            cost = (
                completion.input_tokens * input_price + completion.output_tokens * output_price
            ) / 1e6
        return Usage(
            calls=1,
            input_tokens=completion.input_tokens,
            output_tokens=completion.output_tokens,
            cost=cost,
        )


def _find_rejected_parameters(error: CallError, parameters: dict[str, float]) -> list[str]:
    """Return the names in `parameters` that the body of a 400 or 422 response mentions.

    They can't be predicted from the model name, which may be an arbitrary deployment name.
    """
    if api_errors.is_context_overflow(error) or api_errors.get_status_code(error) not in (400, 422):
        return []
    return [name for name in parameters if name in str(error.body)]


def _may_be_token_limit_error(error: CallError, parameters: dict[str, float]) -> bool:
    """Return whether the request might succeed without the token limit in `parameters`.

    Many servers count that limit against the context window, and their error messages all differ.
    """
    return (
        api_errors.is_request_rejected(error)
        and not parameters.keys().isdisjoint(TOKEN_LIMIT_FIELDS)
        and api_errors.get_status_code(error) != 403
    )


def _create_client(name: str, settings: Settings) -> Client:
    chat.validate_api_key(settings.api_key)
    if settings.base_url:
        return chat.connect_server(name, settings.base_url, settings.api_key)
    provider, _, model_name = name.partition(":")
    if model_name and provider in chat.DEFAULT_BASE_URLS:
        return chat.connect_provider(provider, model_name, settings.api_key)
    if not model_name or provider not in PROVIDERS:
        provider_names = ", ".join([*chat.DEFAULT_BASE_URLS, *PROVIDERS])
        raise UsageError(
            f"There is no model {name!r}",
            hint="use local, a GGUF path, a name with --base-url, or PROVIDER:NAME with one of "
            + provider_names,
            parameter="model",
            client_hint=api_errors.CHECK_MODEL_CLIENT_HINT,
        )
    return ProviderClient(provider, model_name, settings.api_key)
