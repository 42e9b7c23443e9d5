"""Middleware for authorization, size and concurrency limits, and cancellation on disconnect."""

import asyncio
import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from titan_solver.server.metrics import Metrics
from titan_solver.server.responses import RequestError, build_error_response

MAX_BODY_BYTES = 2**20
MAX_UPLOAD_BYTES = 64 * 2**20
MAX_CONCURRENT_UPLOADS = 4
BODY_TIMEOUT_SECONDS = 120
UPLOAD_PATH = "/v1/tables"
_SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    # Force revalidation, so that an upgrade never mixes old and new static files.
    (b"cache-control", b"private, no-cache"),
]
_ERROR_HEADERS = {429: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}


@dataclass(frozen=True)
class AccessPolicy:
    """The API key, allowed origins and limit on concurrent POST requests of a server."""

    api_key: str | None = None
    allowed_origins: Collection[str] = ()
    max_queue: int = 512

    def is_authorized(self, headers: Headers) -> bool:
        """Return whether `headers` has the API key, or no key is configured."""
        if not self.api_key:
            return True
        token = headers.get("authorization", "").partition(" ")[2]
        return secrets.compare_digest(token.encode("latin-1"), self.api_key.encode())


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def requires_api_key(path: str) -> bool:
    """Return whether `path` is protected. The page has no data, and prompts for the key."""
    return path.startswith(("/v1/", "/metrics"))


class GuardMiddleware:
    """ASGI middleware that enforces an `AccessPolicy` and adds security headers."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy, metrics: Metrics) -> None:
        self._app = app
        self._policy = policy
        self._metrics = metrics
        self._active_request_count = 0
        self._active_upload_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        try:
            self._check_access(scope)
            if scope["method"] == "POST":
                await self._handle_post(scope, receive, send_with_headers)
            else:
                await self._app(scope, receive, send_with_headers)
        except RequestError as error:
            response = build_error_response(error, _ERROR_HEADERS.get(error.status))
            await response(scope, receive, send_with_headers)

    def _check_access(self, scope: Scope) -> None:
        """Raise `RequestError` unless the policy accepts the request's host, origin and API key."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        origin = headers.get("origin")
        policy = self._policy
        # Prevent DNS rebinding: another site could point its own host name at loopback.
        if not policy.api_key and not is_loopback(_parse_host_name(host)):
            raise RequestError(
                403, "This Host is not allowed; use localhost, or set TITAN_SERVER_KEY."
            )
        if origin and origin not in policy.allowed_origins and origin.partition("://")[2] != host:
            raise RequestError(
                403, "This Origin is not allowed; the operator can add --allow-origin."
            )
        is_protected = requires_api_key(scope["path"]) and scope["method"] != "OPTIONS"
        if is_protected and not policy.is_authorized(headers):
            raise RequestError(401, "The API key is missing or wrong; send it as a Bearer token.")

    async def _handle_post(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Run a POST request within the concurrency and body size limits."""
        is_upload = scope["path"] == UPLOAD_PATH
        is_queue_full = self._active_request_count >= self._policy.max_queue
        if is_queue_full or (is_upload and self._active_upload_count >= MAX_CONCURRENT_UPLOADS):
            raise RequestError(429, "The server's queue is full; try again in a moment.")
        self._active_request_count += 1
        if is_upload:
            self._active_upload_count += 1
        try:
            with self._metrics.in_flight.track_inprogress():
                max_bytes = MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES
                body = await _read_body(scope, receive, max_bytes)
                if body is not None:
                    await self._run_until_disconnect(scope, body, receive, send)
        finally:
            self._active_request_count -= 1
            if is_upload:
                self._active_upload_count -= 1

    async def _run_until_disconnect(
        self, scope: Scope, body: bytes, receive: Receive, send: Send
    ) -> None:
        """Run the application on the buffered `body`, and cancel it if the client disconnects."""
        # After the body, the only possible message is a disconnect.
        disconnect = asyncio.ensure_future(receive())
        messages = [{"type": "http.request", "body": body}]

        async def receive_buffered() -> Message:
            return messages.pop() if messages else await asyncio.shield(disconnect)

        app_task = asyncio.ensure_future(self._app(scope, receive_buffered, send))
        try:
            await asyncio.wait([app_task, disconnect], return_when=asyncio.FIRST_COMPLETED)
            if app_task.done():
                app_task.result()
        finally:
            app_task.cancel()
            disconnect.cancel()


async def _read_body(scope: Scope, receive: Receive, max_bytes: int) -> bytes | None:
    """Return the request's full body, or None if the client disconnected."""
    size_error = RequestError(
        413, f"The body exceeds the limit of {max_bytes // 2**20} MiB; send less data."
    )
    if int(Headers(scope=scope).get("content-length", 0)) > max_bytes:
        raise size_error
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                if len(body) > max_bytes:
                    raise size_error
                if not message.get("more_body"):
                    return bytes(body)
    except TimeoutError:
        raise RequestError(
            408, f"The body did not arrive within {BODY_TIMEOUT_SECONDS} seconds; send it again."
        ) from None
    return None


def _parse_host_name(host_header: str) -> str:
    """Return `host_header` without its port, or an empty string if it is malformed."""
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""
