"""Routes that solve questions, recompute results and download answers."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from titan_solver._support.loop import run_on_background_loop
from titan_solver.engine.recompute import recompute_result
from titan_solver.events import PHASE_LABELS, Event
from titan_solver.question.task import Task, prepend_history
from titan_solver.server.request_log import log_question
from titan_solver.server.responses import (
    IMAGE_MEDIA_TYPES,
    Emit,
    build_file_response,
    build_json_response,
    stream_events,
)
from titan_solver.server.result_views import format_inputs
from titan_solver.server.schemas import (
    EVENT_STREAM_CONTENT,
    FILE_CONTENT,
    Answer,
    AnswerFormat,
    Question,
    Recomputation,
)
from titan_solver.server.service import Service
from titan_solver.values.types import resolve_answer_type
from titan_solver.writers.answer import write_answer

_FILE_OR_IMAGE_CONTENT = {
    "content": FILE_CONTENT["content"]
    | {media_type: dict[str, Any]() for media_type in IMAGE_MEDIA_TYPES.values()}
}


def build_question_router(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Solving"])

    @router.post("/solve", responses={200: {"model": Answer, **EVENT_STREAM_CONTENT}})
    async def solve(request: Question) -> Response:
        """Answer a question. If there is no answer, the result's `error` gives the cause."""
        solve_question = partial(
            service.solve,
            request.model,
            request.question,
            data=await service.load_tables(request.upload_ids),
            type=request.type,
            history=request.turns,
            accept=request.accept,
        )
        if not request.stream:
            result = await solve_question()
            return build_json_response(result.as_dict())

        async def solve_with_events(emit: Emit) -> dict[str, Any]:
            with service.subscribe_to_delays(request.model, emit):
                result = await solve_question(on_event=partial(_forward_event, emit))
                return service.result_views.build_view(result)

        return stream_events(solve_with_events)

    @router.post("/recompute")
    async def recompute_script(request: Recomputation) -> Response:
        """Run a result's script on other inputs, with no model call."""
        log_question(request.question)
        text, question_offset = prepend_history(request.question, request.turns)
        answer_type = resolve_answer_type(request.type)
        tables = await service.load_tables(request.upload_ids)
        task = Task(text, answer_type, question_offset, data=tables)
        engine = service.default_solver.engine
        result = await service.record_result(
            run_on_background_loop(recompute_result(engine, task, request.script, request.inputs))
        )
        view = service.result_views.build_view(result, has_new_inputs=bool(request.inputs))
        return build_json_response(view)

    @router.get(
        "/answers/{id}", response_class=FileResponse, responses={200: _FILE_OR_IMAGE_CONTENT}
    )
    async def download_answer(id: str, format: AnswerFormat = "csv") -> Response:
        """Download a table or chart. `id` is the `answer_id` from a stream or a recomputation."""
        write_file = partial(write_answer, value=service.result_views.get_answer(id))
        output_path = service.uploads.create_directory() / f"answer.{format}"
        return await build_file_response(output_path, write_file)

    return router


def _forward_event(emit: Emit, event: Event) -> None:
    """Send an attempt or phase `event` to the client. Other events are ignored."""
    if attempt := event.attempt:
        draft = {
            "inputs": format_inputs(attempt.inputs),
            "steps": attempt.steps,
            "script": attempt.script,
        }
        emit({"draft": draft})
    elif event.kind == "phase":
        emit({"phase": event.text, "about": PHASE_LABELS.get(event.text, PHASE_LABELS["script"])})
