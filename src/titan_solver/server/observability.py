"""The outermost middleware: it assigns request ids, and records logs and metrics."""

import time

from opentelemetry.trace import get_current_span
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from titan_solver.server.metrics import Metrics
from titan_solver.server.request_log import log_request
from titan_solver.server.responses import (
    STATUS_CLIENT_DISCONNECTED,
    RequestError,
    build_error_response,
)

REQUEST_ID_HEADER = "x-request-id"


class ObservabilityMiddleware:
    """Logs and measures every request, including rejected and disconnected ones."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        with log_request(Headers(scope=scope).get(REQUEST_ID_HEADER, "")) as log_entry:
            start_time = time.perf_counter()
            request_id = log_entry["id"]
            log_entry.update(method=scope["method"], route=None, code=STATUS_CLIENT_DISCONNECTED)
            # FastAPI has already started the span.
            get_current_span().set_attribute("titan.request_id", request_id)

            async def send_with_id(message: Message) -> None:
                if message["type"] == "http.response.start":
                    log_entry["code"] = message["status"]
                    id_header = (REQUEST_ID_HEADER.encode(), request_id.encode())
                    message["headers"] = [*message["headers"], id_header]
                await send(message)

            try:
                await self._app(scope, receive, send_with_id)
            except Exception:
                has_response_started = log_entry["code"] != STATUS_CLIENT_DISCONNECTED
                log_entry["code"] = 500
                if not has_response_started:
                    error = RequestError(
                        500, f"Internal server error; see request {request_id} in the server's log."
                    )
                    await build_error_response(error)(scope, receive, send_with_id)
                raise
            finally:
                # Record the route pattern, not the path: an upload's id grants access to it.
                route = getattr(scope.get("route"), "path", "other")
                log_entry["route"] = route
                elapsed_seconds = time.perf_counter() - start_time
                self._metrics.record_request(route, log_entry["code"], elapsed_seconds)
