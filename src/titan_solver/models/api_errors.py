"""Classify provider errors, and translate them to `TitanError`s with secrets redacted."""

import os
import re
from collections.abc import Iterable
from typing import Any

from titan_solver.errors import NoAnswerError, OutageError, ProviderError, TitanError
from titan_solver.models.client import CallError

_MAX_DETAIL_LENGTH = 200
_MIN_SECRET_LENGTH = 8
_SECRET_VARIABLE_PATTERN = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# An OpenAI, Anthropic or Google key, a bearer token, or the credentials in a URL.
_CREDENTIAL_PATTERN = re.compile(r"\b(?:sk-|AIza)[\w*.-]{6,}|(?<=Bearer )\S+|(?<=://)[^/\s]+(?=@)")
_CONTEXT_OVERFLOW_PATTERN = re.compile(r"(?i)context.(length|size|window)|prompt is too long")
_NO_CREDIT_PATTERN = re.compile(r"insufficient_quota|credit_balance|spend_limit")
_CONTENT_FILTER_PATTERN = re.compile(
    r"content_filter|content_policy|invalid_prompt|requires moderation|flagged_input"
)
CHECK_MODEL_CLIENT_HINT = "the server's operator must check its name and address"


def get_status_code(error: CallError) -> int | None:
    """Return the HTTP status, or the error code inside a 200 response, as OpenRouter sends it."""
    match error.body:
        case {"error": {"code": int(status)}} if error.status in (None, 200):
            return status
    return error.status


def is_out_of_credit(error: CallError) -> bool:
    if get_status_code(error) == 402:
        # OpenRouter distinguishes a temporary 402 only by its Retry-After header.
        return error.retry_after is None
    return error.category == "quota" or bool(_NO_CREDIT_PATTERN.search(str(error.body)))


def is_rate_limited(error: CallError) -> bool:
    is_throttled = error.category == "rate_limit" or get_status_code(error) in (402, 429)
    return is_throttled and not is_out_of_credit(error) and not is_request_too_large(error)


def is_transient(error: CallError) -> bool:
    """Return whether the same request is likely to succeed after a short delay."""
    if status := get_status_code(error):
        return status >= 500 or status in (408, 409)
    return error.category not in ("connection_failed", "rejected", "timeout")


def is_request_too_large(error: CallError) -> bool:
    """Return whether the request exceeds a size limit, which OpenAI reports as a permanent 429."""
    return get_status_code(error) == 413 or "request too large" in str(error.body).lower()


def is_content_filtered(error: CallError) -> bool:
    return bool(_CONTENT_FILTER_PATTERN.search(str(error.body)))


def is_request_rejected(error: CallError) -> bool:
    """Return whether the request's prompt or token limit may have caused the rejection."""
    is_rejected = (
        get_status_code(error) in (400, 403, 422)
        or is_request_too_large(error)
        or is_context_overflow(error)
    )
    return is_rejected and not is_content_filtered(error) and not is_out_of_credit(error)


def is_context_overflow(error: CallError) -> bool:
    if error.category == "context_overflow":
        return True
    return bool(_CONTEXT_OVERFLOW_PATTERN.search(str(error.body)))


def translate_error(error: CallError, model_name: str, secrets: Iterable[str | None]) -> TitanError:
    """Return the exception to raise for `error`, with `secrets` redacted from its message.

    A `NoAnswerError` fails only the current question, and a `ProviderError` stops the run.
    """
    detail = _format_detail(error, secrets)
    status = get_status_code(error)
    if is_context_overflow(error) or is_request_too_large(error):
        return NoAnswerError(f"The question is too long for {model_name}; shorten it.")
    if is_content_filtered(error):
        return NoAnswerError("The provider's content filter refused the question; reword it.")
    if is_out_of_credit(error):
        return ProviderError(
            f"The account for {model_name} has no credit ({detail})", hint="add credit to it"
        )
    if error.category == "authentication" or status in (401, 403):
        # `detail` is omitted, because providers often quote part of the key.
        return ProviderError(
            f"The API key for {model_name} is missing, invalid or unauthorized", hint="check it"
        )
    if error.category == "not_found" or status == 404:
        return ProviderError(
            f"The model {model_name} was not found ({detail})",
            hint="check --model and the URL",
            parameter="model",
            client_hint=CHECK_MODEL_CLIENT_HINT,
        )
    if error.category == "connection_failed":
        return ProviderError(
            f"Could not connect to the server for {model_name}",
            hint="check that it is running, and that its URL is correct",
        )
    if is_rate_limited(error):
        return ProviderError(
            f"The rate limit for {model_name} is still exceeded ({detail})", hint="try again later"
        )
    if is_transient(error) or error.category == "timeout":
        return OutageError(
            f"The server for {model_name} keeps failing ({detail})", hint="try again later"
        )
    return ProviderError(
        f"The server for {model_name} rejected the request ({detail})",
        hint="check --model",
        parameter="model",
        client_hint=CHECK_MODEL_CLIENT_HINT,
    )


def build_question_rejected_error(
    error: CallError, model_name: str, secrets: Iterable[str | None]
) -> NoAnswerError:
    """Return the exception for a server that rejected this prompt but accepts others."""
    detail = _format_detail(error, secrets)
    return NoAnswerError(
        f"The server for {model_name} rejected this question ({detail}); reword it."
    )


def redact_secrets(text: str, secrets: Iterable[str | None]) -> str:
    """Return `text` as one truncated line, with credentials replaced by `***`.

    This covers `secrets`, secret environment variables, and substrings with the format of a key.
    """
    known_secrets = [secret for secret in secrets if secret]
    for name, value in os.environ.items():
        if _SECRET_VARIABLE_PATTERN.search(name) and len(value) >= _MIN_SECRET_LENGTH:
            known_secrets.append(value)
    for secret in sorted(known_secrets, key=len, reverse=True):
        text = text.replace(secret.strip(), "***")
    text = _CREDENTIAL_PATTERN.sub("***", text)
    return " ".join(text.split())[:_MAX_DETAIL_LENGTH].rstrip(".")


def _format_detail(error: CallError, secrets: Iterable[str | None]) -> str:
    return redact_secrets(_extract_message(error.body) or error.message, secrets)


def _extract_message(body: Any) -> str | None:
    """Return the error message in a response `body`, searching nested objects, or None."""
    if isinstance(body, str):
        return body
    if isinstance(body, dict):
        for key in ("message", "Message", "error", "Error"):
            if key in body:
                return _extract_message(body[key])
    return None
