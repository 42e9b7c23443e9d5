"""Assembly of the FastAPI application: routers, middleware and exception handlers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from titan_solver import __version__
from titan_solver.errors import TitanError
from titan_solver.server.chat import build_chat_router
from titan_solver.server.decisions import build_decision_router
from titan_solver.server.guard import AccessPolicy, GuardMiddleware
from titan_solver.server.observability import REQUEST_ID_HEADER, ObservabilityMiddleware
from titan_solver.server.openapi import build_openapi_document
from titan_solver.server.questions import build_question_router
from titan_solver.server.recipes import build_recipe_router
from titan_solver.server.request_log import flush_log
from titan_solver.server.responses import RequestError, build_error_response, build_json_response
from titan_solver.server.schemas import Error
from titan_solver.server.scripts import build_script_router
from titan_solver.server.service import Service
from titan_solver.server.tables import build_table_router

STATIC_DIRECTORY = Path(__file__).with_name("static")


def build_app(service: Service, policy: AccessPolicy) -> FastAPI:
    """Return the application that serves `service` under the access `policy`."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await service.close()
        flush_log()  # After a SIGTERM, uvicorn re-raises the signal, so exit handlers do not run.

    app = FastAPI(
        title="titan-solver",
        version=__version__,
        lifespan=lifespan,
        # Our document includes the current recipes, and FastAPI's docs pages load from a CDN.
        openapi_url=None,
        responses={"4XX": {"model": Error}, "5XX": {"model": Error}},
    )
    for build_router in (
        build_question_router,
        build_chat_router,
        build_table_router,
        build_recipe_router,
        build_script_router,
        build_decision_router,
    ):
        app.include_router(build_router(service))

    @app.get("/health", tags=["Operation"])
    async def health() -> dict[str, str]:
        """Liveness check."""
        return {"status": "ok"}

    @app.get("/metrics", tags=["Operation"], response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json", include_in_schema=False)
    def get_openapi_document(request: Request) -> Response:
        # Recipes are listed only for authorized clients.
        recipes = service.recipes if policy.is_authorized(request.headers) else None
        document = build_openapi_document(app, recipes, has_api_key=bool(policy.api_key))
        return build_json_response(document)

    @app.get("/", include_in_schema=False)
    async def get_index_page() -> Response:
        return FileResponse(STATIC_DIRECTORY / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def get_api_page() -> Response:
        return FileResponse(STATIC_DIRECTORY / "api.html")

    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    for error_type in (OSError, TitanError, RequestError, HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, _handle_error)
    app.add_middleware(GuardMiddleware, policy=policy, metrics=service.metrics)
    if policy.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=policy.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[REQUEST_ID_HEADER],
        )
    app.add_middleware(ObservabilityMiddleware, metrics=service.metrics)
    return app


async def _handle_error(request: Request, error: Exception) -> Response:
    """Convert `error` to a response in OpenAI's error format."""
    if isinstance(error, HTTPException):
        request_error = RequestError(error.status_code, f"{error.detail}; see /docs.")
        return build_error_response(request_error, error.headers)
    if isinstance(error, RequestValidationError):
        deepest_error = max(error.errors(), key=lambda details: len(details["loc"]))
        field_name = ".".join(map(str, deepest_error["loc"][1:])) or "body"
        cause = deepest_error["msg"].removeprefix("Value error, ")
        error = RequestError(400, f"`{field_name}` is invalid ({cause}); see /docs.", field_name)
    return build_error_response(error)
