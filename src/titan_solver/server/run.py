"""Run the HTTP server under uvicorn, which finishes in-flight requests before it exits."""

import asyncio
import os
import socket
import sys

import uvicorn
from starlette.types import ASGIApp

from titan_solver.errors import UsageError
from titan_solver.server.app import build_app
from titan_solver.server.guard import AccessPolicy, is_loopback
from titan_solver.server.request_log import enable_request_log
from titan_solver.server.service import Service
from titan_solver.settings import Options

LISTEN_BACKLOG = 2048


def run_server(
    options: Options,
    host: str,
    port: int,
    allowed_models: list[str],
    allowed_origins: list[str],
    max_queue: int,
) -> None:
    """Serve until a signal arrives. A non-loopback `host` requires TITAN_SERVER_KEY."""
    api_key = os.environ.get("TITAN_SERVER_KEY", "").strip() or None
    if not api_key and not is_loopback(host):
        raise UsageError(f"Serving on {host} needs an API key; set TITAN_SERVER_KEY.")
    with enable_request_log():
        service = Service(options, allowed_models)
        asyncio.run(service.open())
        origins = [origin.rstrip("/") for origin in allowed_origins]
        _serve_app(build_app(service, AccessPolicy(api_key, origins, max_queue)), host, port)


def _serve_app(app: ASGIApp, host: str, port: int) -> None:
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=LISTEN_BACKLOG)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host} port {port} ({error.strerror})",
            hint="change --host or --port",
            parameter="port",
        ) from None
    url_host = f"[{host}]" if is_ipv6 else host
    print(f"Serving on http://{url_host}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    config = uvicorn.Config(app, log_level="warning", backlog=LISTEN_BACKLOG, timeout_keep_alive=75)
    uvicorn.Server(config).run([listener])
