"""HTTP responses: lossless JSON, errors in OpenAI's format, files and server-sent events."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response, StreamingResponse

from titan_solver._support.jsonio import dumps
from titan_solver.errors import TitanError, UsageError
from titan_solver.server.client_messages import format_client_error, get_request_field
from titan_solver.server.request_log import add_log_fields

Emit = Callable[[dict[str, Any]], None]
STATUS_CLIENT_DISCONNECTED = 499
_MAX_EXACT_INTEGER = 2**53
IMAGE_MEDIA_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class RequestError(Exception):
    """A rejected request, with its HTTP `status` and the name of the invalid field in `param`."""

    def __init__(self, status: int, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.param = param


@contextmanager
def translate_lookup_error() -> Iterator[None]:
    """Convert a `UsageError` from a lookup by id to HTTP 404."""
    try:
        yield
    except UsageError as error:
        raise RequestError(404, format_client_error(error), "id") from None


def build_json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(_encode_json(value), status, headers, "application/json")


def build_error_response(error: Exception, headers: Mapping[str, str] | None = None) -> Response:
    status, body = _describe_error(error)
    return build_json_response(body, status, headers)


def encode_event(value: Any) -> bytes:
    return b"data: " + _encode_json(value) + b"\n\n"


def stream_events(produce_events: Callable[[Emit], Awaitable[dict[str, Any]]]) -> Response:
    """Return a stream of the events that `produce_events` emits, from any thread.

    The last event is its return value, or its error. It is cancelled if the client disconnects.
    """

    async def iter_events() -> AsyncIterator[bytes]:
        loop = asyncio.get_running_loop()
        queue: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()

        def emit(value: dict[str, Any]) -> None:
            loop.call_soon_threadsafe(queue.put_nowait, value)

        task = asyncio.ensure_future(produce_events(emit))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while (value := await queue.get()) is not None:
                yield encode_event(value)
            yield encode_event(task.result())
        except (OSError, RequestError, TitanError) as error:
            status, body = _describe_error(error)
            add_log_fields(code=status)
            yield encode_event(body)
        finally:
            if task.cancel():
                add_log_fields(code=STATUS_CLIENT_DISCONNECTED)

    return StreamingResponse(iter_events(), media_type="text/event-stream")


async def build_file_response(path: Path, write_file: Callable[[Path], object]) -> Response:
    """Call `write_file(path)` and send the file. The parent directory of `path` is then deleted."""
    try:
        await asyncio.to_thread(write_file, path)
    except BaseException:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise
    media_type = IMAGE_MEDIA_TYPES.get(path.suffix, "application/octet-stream")
    cleanup = BackgroundTask(shutil.rmtree, path.parent, ignore_errors=True)
    return FileResponse(path, filename=path.name, media_type=media_type, background=cleanup)


def stringify_large_integers(value: Any) -> Any:
    """Return `value` with integers beyond 2**53 as strings, since many clients would round them."""
    if isinstance(value, dict):
        return {key: stringify_large_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(stringify_large_integers, value))
    if isinstance(value, int) and abs(value) > _MAX_EXACT_INTEGER:
        return dumps(value)
    return value


def _describe_error(error: Exception) -> tuple[int, dict[str, Any]]:
    """Return the HTTP status and the response body for `error`."""
    if isinstance(error, FileNotFoundError):
        error = RequestError(
            404, "An upload was deleted while it was in use; upload it again.", "table"
        )
    elif isinstance(error, OSError):
        error = RequestError(
            500, f"The server can't use a file ({error.strerror}); tell its operator."
        )
    status = getattr(error, "status", 400 if isinstance(error, UsageError) else 502)
    if isinstance(error, TitanError):
        param = get_request_field(error)
    else:
        param = getattr(error, "param", None)
    default_type = "invalid_request_error" if status < 500 else "api_error"
    details = {
        "message": format_client_error(error),
        "type": _ERROR_TYPES.get(status, default_type),
        "param": param,
        "code": None,
    }
    return status, {"error": details}


def _encode_json(value: Any) -> bytes:
    return dumps(value).encode(errors="backslashreplace")
