"""A minimal HTTP client for the Chat Completions API.

Each request sends one message and reads one text, which does not justify the second that a
provider's SDK takes to import.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
lazy from genai_prices import extract_usage

from titan_solver.errors import ProviderError, UsageError
from titan_solver.models.client import REQUEST_TIMEOUT_SECONDS, CallError, Completion
from titan_solver.protocol import FinishReason

DEFAULT_BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://127.0.0.1:11434/v1",
}
CONNECT_TIMEOUT_SECONDS = 10
_OPENAI_HEADER_VARIABLES = {
    "OpenAI-Organization": "OPENAI_ORG_ID",
    "OpenAI-Project": "OPENAI_PROJECT_ID",
}
# OpenAI models that have reasoning enabled by default, and therefore reject `temperature`.
_REASONING_MODEL_PATTERN = re.compile(r"o\d|gpt-5(?![.\d]|-chat)")
_FINISH_REASONS: dict[str, FinishReason] = {
    "content_filter": "refused",
    "length": "cut off",
    "error": "cut off",
}


class ChatClient:
    """A `Client` for one model. `provider` is a key of `DEFAULT_BASE_URLS`, or "" if custom."""

    def __init__(
        self, provider: str, model_name: str, base_url: str, headers: dict[str, str]
    ) -> None:
        is_reasoning_model = provider == "openai" and _REASONING_MODEL_PATTERN.match(model_name)
        self.supports_temperature = not is_reasoning_model
        self._provider = provider
        self._model_name = model_name
        url = httpx2.URL(base_url)
        self._url = url.copy_with(path=url.path.rstrip("/") + "/chat/completions")
        if "Authorization" in headers:  # Credentials in the URL would override this header.
            self._url = self._url.copy_with(username=None, password=None)
        # Following a redirect would send the API key to a server that the user did not specify.
        self._http = httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(REQUEST_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
            follow_redirects=False,
        )

    async def post(self, prompt: str, parameters: Mapping[str, float]) -> Completion:
        messages = [{"role": "user", "content": prompt}]
        request = {"model": self._model_name, "messages": messages, "stream": False, **parameters}
        try:
            response = await self._http.post(self._url, json=request)
        except httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError:
            raise CallError(category="connection_failed") from None
        except httpx2.TimeoutException:
            raise CallError(message="the request timed out", category="timeout") from None
        except httpx2.HTTPError:
            raise CallError(
                message="the connection was dropped", category="connection_dropped"
            ) from None
        body: Any = response.text
        with suppress(ValueError):
            body = response.json()
        if not response.is_success or (isinstance(body, dict) and body.get("error")):
            raise _to_call_error(response, body)
        try:
            return self._parse_completion(body)
        except AttributeError, LookupError, TypeError, ValueError:
            raise ProviderError(
                f"The server's response for {self._model_name} is not a chat completion",
                hint="check its base URL",
            ) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    def _parse_completion(self, body: dict[str, Any]) -> Completion:
        choice = body["choices"][0]
        usage = body.get("usage") or {}
        content = choice["message"].get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        finish = _FINISH_REASONS.get(choice.get("finish_reason"), "complete")
        if choice["message"].get("refusal"):
            finish = "refused"
        return Completion(
            text=content,
            finish=finish,
            input_tokens=int(usage.get("prompt_tokens") or 0),
            output_tokens=int(usage.get("completion_tokens") or 0),
            cost=self._compute_cost(body),
        )

    def _compute_cost(self, body: dict[str, Any]) -> float | None:
        """Return the cost that `body` reports, else the list price, else None."""
        # A self-hosted model may have the same name as a model in the price list.
        if not self._provider:
            return None
        if self._provider == "ollama":
            return 0.0
        reported_cost = (body.get("usage") or {}).get("cost")
        if isinstance(reported_cost, int | float):
            return float(reported_cost)
        with suppress(LookupError, ValueError):
            usage = extract_usage(body, provider_id=self._provider, api_flavor="chat")
            return float(usage.calc_price().total_price)
        return None


def connect_server(model_name: str, base_url: str, api_key: str | None) -> ChatClient:
    """Return a client for a custom server. It sends `api_key`, and never a provider's variables."""
    _validate_base_url(base_url, "--base-url")
    return ChatClient("", model_name, base_url, _build_auth_headers(api_key))


def connect_provider(provider: str, model_name: str, api_key: str | None) -> ChatClient:
    """Return a client for `provider`, configured from `api_key` and its environment variables."""
    url_variable = f"{provider.upper()}_BASE_URL"
    key_variable = f"{provider.upper()}_API_KEY"
    url_override = os.environ.get(url_variable)
    api_key = api_key or os.environ.get(key_variable, "").strip()
    is_key_optional = provider == "ollama" or (provider == "openai" and url_override)
    if not api_key and not is_key_optional:
        raise UsageError(
            f"The model {provider}:{model_name} is not configured", hint=f"set {key_variable}"
        )
    headers = _build_auth_headers(api_key)
    if provider == "openai":
        for header, variable in _OPENAI_HEADER_VARIABLES.items():
            if value := os.environ.get(variable):
                headers[header] = value
    base_url = url_override or DEFAULT_BASE_URLS[provider]
    _validate_base_url(base_url, url_variable)
    return ChatClient(provider, model_name, base_url, headers)


def validate_api_key(api_key: str | None) -> None:
    """Raise `UsageError` if `api_key` contains anything but visible ASCII characters."""
    if api_key and not re.fullmatch(r"[!-~]+", api_key):
        raise UsageError(
            "The API key contains whitespace or a character that is not printable ASCII",
            hint="copy it again",
            parameter="api_key",
        )


def _build_auth_headers(api_key: str | None) -> dict[str, str]:
    validate_api_key(api_key)
    return {"Authorization": f"Bearer {api_key}"} if api_key else {}


def _validate_base_url(url: str, setting_name: str) -> None:
    """Raise `UsageError` unless `url` is HTTP(S). The message omits `url`: it may be secret."""
    with suppress(httpx2.InvalidURL, ValueError):
        parts = urlsplit(url)
        if httpx2.URL(url).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise UsageError(
        f"{setting_name} is not a valid HTTP or HTTPS URL",
        hint="use a URL such as http://localhost:8000/v1",
    )


def _to_call_error(response: httpx2.Response, body: Any) -> CallError:
    retry_after = None
    for header, seconds_per_unit in (("retry-after", 1), ("retry-after-ms", 1e-3)):
        with suppress(KeyError, ValueError):
            retry_after = max(0.0, float(response.headers[header]) * seconds_per_unit)
    return CallError(
        status=None if response.is_success else response.status_code,
        body=body,
        message=f"status {response.status_code}",
        retry_after=retry_after,
    )
