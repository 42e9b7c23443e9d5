"""Routes that implement OpenAI's Chat Completions protocol."""

import re
import secrets
import time
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from titan_solver.result import Result
from titan_solver.server.chat_output import (
    ChatOutputFormat,
    ResponseFormat,
    Tool,
    ToolCall,
    extract_typed_answer,
)
from titan_solver.server.responses import RequestError, build_json_response, encode_event
from titan_solver.server.schemas import EVENT_STREAM_CONTENT, AnswerType, CandidateNumber
from titan_solver.server.service import Service

# These parameters cannot affect a computed answer.
IGNORED_PARAMETERS = set(
    """frequency_penalty max_completion_tokens max_tokens metadata parallel_tool_calls
    presence_penalty prompt_cache_key prompt_cache_retention reasoning_effort safety_identifier
    seed service_tier stop store temperature top_k top_p user verbosity""".split()
)
SUPPORTED_PARAMETER_VALUES: dict[str, list[Any]] = {
    "n": [1],
    "modalities": [["text"]],
}
_MODEL_FIELDS = {"object": "model", "created": 0, "owned_by": "titan-solver"}
_MODEL_SPEC = re.compile(r"(?i)[:/\\]|\.gguf$|^local$")


class Part(BaseModel):
    type: Literal["text"]
    text: str


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        parts = self.content or extract_typed_answer(self.tool_calls or [])
        return parts if isinstance(parts, str) else "\n".join(part.text for part in parts)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Chat(BaseModel):
    """A Chat Completions request."""

    model_config = ConfigDict(extra="allow")

    model: str | None = None
    messages: list[Message] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    response_format: ResponseFormat | None = Field(None, description="A JSON schema for the answer")
    tools: list[Tool] | None = Field(None, description="Ignored, except pydantic-ai's final_result")
    tool_choice: str | dict[str, Any] | None = None
    type: AnswerType | None = Field(None, description="Extension: the answer's required type")
    accept: CandidateNumber = None


def build_chat_router(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"])

    @router.get("/models")
    async def list_models() -> Response:
        """List the models that a request may select."""
        models = [{"id": name, **_MODEL_FIELDS} for name in service.solvers]
        return build_json_response({"object": "list", "data": models})

    @router.get("/models/{name:path}")
    async def get_model(name: str) -> Response:
        """Describe one allowed model."""
        service.get_solver(name)  # Raises if the model is not allowed.
        return build_json_response({"id": name, **_MODEL_FIELDS})

    @router.post("/chat/completions", responses={200: EVENT_STREAM_CONTENT})
    async def complete_chat(chat: Chat) -> Response:
        """Answer the last user message. The reply is the answer; `titan` has the full result."""
        _reject_unsupported_parameters(chat)
        output_format = ChatOutputFormat.from_request(
            chat.response_format, chat.tools or [], chat.tool_choice
        )
        if output_format.schema is not None and chat.type:
            raise RequestError(
                400, "`type` and a JSON schema are mutually exclusive; send only one.", "type"
            )
        question, history = _split_conversation(chat.messages)
        result = await service.solve(
            _select_model(service, chat.model),
            question,
            type=chat.type or output_format.schema,
            history=history,
            accept=chat.accept,
        )
        return _build_completion(chat, result, output_format.build_message(result))

    return router


def _reject_unsupported_parameters(chat: Chat) -> None:
    for name, value in (chat.model_extra or {}).items():
        if not value or name in IGNORED_PARAMETERS:
            continue
        if value not in SUPPORTED_PARAMETER_VALUES.get(name, []):
            raise RequestError(400, f"`{name}` is not supported; omit it.", name)


def _split_conversation(messages: list[Message]) -> tuple[str, list[dict[str, str]]]:
    """Return the question, and all other non-empty `messages` as its history."""
    # Some clients append their instructions after the question.
    turns = [message for message in messages if message.role not in ("system", "developer")]
    if not turns or turns[-1].role != "user":
        raise RequestError(400, "The last message must be the user's question.", "messages")
    question_message = turns[-1]
    history = [
        {"role": message.role, "content": message.text}
        for message in messages
        if message.text and message is not question_message
    ]
    return question_message.text, history


def _select_model(service: Service, requested_model: str | None) -> str | None:
    """Return the model name to look up, or None for the default model.

    A client that changed only its `base_url` still sends its previous model's name, so an unknown
    bare name selects the default. A provider spec or a path is looked up, and may be rejected.
    """
    if requested_model in service.solvers or _MODEL_SPEC.search(requested_model or ""):
        return requested_model
    return None


def _build_completion(chat: Chat, result: Result[Any], message: dict[str, Any]) -> Response:
    """Return `message` as a chat completion, or as an event stream if `chat.stream` is set."""
    finish_reason = "tool_calls" if "tool_calls" in message else "stop"
    usage = {
        "prompt_tokens": result.usage.input_tokens,
        "completion_tokens": result.usage.output_tokens,
        "total_tokens": result.usage.input_tokens + result.usage.output_tokens,
    }
    common_fields = {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "created": int(time.time()),
        "model": result.model,
    }
    if not chat.stream:
        completion = {
            **common_fields,
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": usage,
            "titan": result.as_dict(),
        }
        return build_json_response(completion)
    # The stream is buffered: an answer has no partial form, and errors keep their HTTP status.
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {
            "choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}],
            "titan": result.as_dict(),
        },
    ]
    if chat.stream_options and chat.stream_options.include_usage:
        chunks.append({"choices": [], "usage": usage})
    common_fields["object"] = "chat.completion.chunk"
    events = b"".join(encode_event(common_fields | chunk) for chunk in chunks)
    return Response(events + b"data: [DONE]\n\n", media_type="text/event-stream")
