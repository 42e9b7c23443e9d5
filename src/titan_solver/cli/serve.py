"""The `titan serve` and `titan mcp` commands."""

from pathlib import Path
from typing import Annotated

from typer import Option

from titan_solver._support.extras import require_extra
from titan_solver.cli import options
from titan_solver.settings import Options
lazy from titan_solver.server.mcp import build_mcp_server
lazy from titan_solver.server.run import run_server
lazy from titan_solver.solver import Solver


@options.with_solver_options
def serve(
    settings: Options,
    host: Annotated[
        str, Option(help="Any host but loopback needs TITAN_SERVER_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    allow_model: Annotated[
        list[str] | None, Option(help="Another model that requests may name. Repeat it.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(help="A web origin whose pages may call the server. Repeat it.")
    ] = None,
    max_queue: Annotated[
        int, Option(min=1, help="Concurrent requests allowed before HTTP 429.")
    ] = 512,
) -> None:
    """Serve an OpenAI-compatible API and a web page."""
    require_extra("server")
    run_server(settings, host, port, allow_model or [], allow_origin or [], max_queue)


@options.with_solver_options
def mcp(
    settings: Options,
    allow: Annotated[
        list[Path] | None, Option(help="A directory whose tables may be read. Repeat it.")
    ] = None,
) -> None:
    """Serve the Model Context Protocol on standard input and output."""
    require_extra("server")
    with Solver(**settings) as solver:
        build_mcp_server(solver, allow or []).run()
