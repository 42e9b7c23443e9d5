"""Routes for uploaded tables, and for the columns that are computed over them."""

import asyncio
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from titan_solver.server.column_run import ColumnRun
from titan_solver.server.request_log import add_log_fields, log_question
from titan_solver.server.responses import (
    Emit,
    build_file_response,
    build_json_response,
    stream_events,
)
from titan_solver.server.schemas import (
    EVENT_STREAM_CONTENT,
    FILE_CONTENT,
    Limit,
    NewColumn,
    NewTable,
    Offset,
    Reading,
    TableFormat,
    UploadedFile,
)
from titan_solver.server.service import Service
from titan_solver.server.upload_description import describe_upload
from titan_solver.server.uploads import Upload

ColumnName = Annotated[str, Query(description="The computed column's name")]
_UPLOAD_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"model": UploadedFile}}


def build_table_router(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1/tables", tags=["Tables"])
    uploads = service.uploads

    async def store_upload(
        file_name: str, overrides: Reading, write_file: Callable[[Path], object]
    ) -> Response:
        """Create an upload with `write_file`, parse it, and respond with its description."""
        settings = replace(service.default_solver.settings, **overrides.to_file_options())
        upload = uploads.create_upload(file_name, settings.file_options)
        try:
            await asyncio.to_thread(write_file, upload.path)
            upload.description = await asyncio.to_thread(describe_upload, upload)
        except BaseException:
            uploads.delete_files(upload)
            raise
        uploads.add(upload)
        return _build_upload_response(upload)

    @router.post("", openapi_extra={"requestBody": FILE_CONTENT}, responses=_UPLOAD_RESPONSES)
    async def upload_table(request: Request, query: Annotated[NewTable, Query()]) -> Response:
        """Store the body as a file. Return its id, its tables and how each was parsed."""
        content = await request.body()
        return await store_upload(query.name, query, partial(Path.write_bytes, data=content))

    @router.get("/{id}", responses=_UPLOAD_RESPONSES)
    async def get_table(id: str) -> Response:
        """Describe an upload, including the names of its computed columns."""
        return _build_upload_response(uploads.get(id))

    @router.delete("/{id}", status_code=204)
    async def delete_table(id: str) -> None:
        """Delete an upload and its computed columns."""
        uploads.remove(uploads.get(id).id)

    @router.post("/{id}/reading", responses=_UPLOAD_RESPONSES)
    async def read_again(id: str, overrides: Reading) -> Response:
        """Parse the same file with other options. This creates a new upload with a new id."""
        path = uploads.get(id).path
        return await store_upload(path.name, overrides, partial(shutil.copyfile, path))

    @router.post("/{id}/column", responses={200: EVENT_STREAM_CONTENT})
    async def add_column(id: str, column: NewColumn) -> Response:
        """Answer a question with `{columns}` for each row, with progress as server-sent events."""
        log_question(column.question)
        return stream_events(partial(_compute_column, service, uploads.get(id), column))

    @router.delete("/{id}/column", status_code=204)
    async def remove_column(id: str, name: ColumnName) -> None:
        """Remove a computed column, and those that were computed from it."""
        await uploads.get(id).columns.remove_column(name)

    @router.get("/{id}/problems")
    async def list_problems(
        id: str, name: ColumnName, limit: Limit = 50, offset: Offset = 0
    ) -> Response:
        """List the rows that have no answer in a computed column, with their errors."""
        columns = uploads.get(id).columns
        return build_json_response(
            await asyncio.to_thread(columns.list_problems, name, offset, limit)
        )

    @router.get("/{id}/download", response_class=FileResponse, responses={200: FILE_CONTENT})
    async def download(id: str, format: TableFormat | None = None) -> Response:
        """Download the table with all its computed columns."""
        columns = uploads.get(id).columns
        output_path = uploads.create_directory() / f"answers.{format or columns.format}"
        return await build_file_response(output_path, columns.write_table)

    return router


def _build_upload_response(upload: Upload) -> Response:
    return build_json_response({**upload.description, "computed": upload.columns.names})


async def _compute_column(
    service: Service, upload: Upload, request: NewColumn, emit: Emit
) -> dict[str, Any]:
    """Compute a column of `upload`, send progress to `emit`, and return the final event."""

    def emit_progress(completed_row_count: int, total_row_count: int) -> None:
        emit({"done": completed_row_count, "total": total_row_count})

    run = ColumnRun(service.default_solver.engine, emit_progress)
    try:
        with service.subscribe_to_delays(None, emit):
            column = await upload.columns.compute_column(request, run)
    finally:
        service.metrics.record_usage(run.usage)
        add_log_fields(calls=run.usage.calls, rows=run.counts["rows"])
    for name in ("script", "script_id", "method"):
        column[name] = getattr(run.sample_result, name, None)
    column["choice"] = run.choice
    add_log_fields(script=column["script_id"])
    if request.limit:
        return column
    counts = {name: run.counts[name] for name in ("rows", "reused", "unsure", "failed")}
    summary = {**counts, "usage": run.usage.to_dict(), "evidence": column.pop("evidence")}
    return {**column, "summary": summary, "computed": upload.columns.names}
