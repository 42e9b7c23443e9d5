"""The output format of a chat completion: plain text, or JSON that matches a schema."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from titan_solver._support.jsonio import dumps, to_plain_text
from titan_solver.result import Result
from titan_solver.server.responses import RequestError
from titan_solver.server.unsure_text import format_missing_answer

OUTPUT_TOOL_NAME = "final_result"  # pydantic-ai requests its `output_type` through this tool.


class NamedSchema(BaseModel):
    definition: dict[str, Any] = Field(alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_schema", "json_object"]
    json_schema: NamedSchema | None = None


class Function(BaseModel):
    name: str = ""
    parameters: dict[str, Any] | None = None
    arguments: str = ""


class Tool(BaseModel):
    function: Function = Function()


ToolCall = Tool


@dataclass(frozen=True)
class ChatOutputFormat:
    """How to encode an answer in the assistant message.

    The answer is plain text if `schema` is None, and JSON otherwise. With `is_tool_call`, the JSON
    is sent as the arguments of the output tool.
    """

    schema: dict[str, Any] | None = None
    is_tool_call: bool = False

    @classmethod
    def from_request(
        cls,
        response_format: ResponseFormat | None,
        tools: Sequence[Tool],
        tool_choice: str | dict[str, Any] | None,
    ) -> ChatOutputFormat:
        """Return the format that a request selects.

        Only the output tool is ever called, because other `tools` have side effects in the client.
        """
        output_tool = next(
            (tool.function for tool in tools if tool.function.name == OUTPUT_TOOL_NAME), None
        )
        explicit_choice = {"type": "function", "function": {"name": OUTPUT_TOOL_NAME}}
        allows_output_tool = tool_choice in (None, "auto", "required", explicit_choice)
        if output_tool and output_tool.parameters and allows_output_tool:
            return cls(output_tool.parameters, is_tool_call=True)
        if tool_choice not in (None, "auto", "none"):
            message = (
                "`tool_choice` cannot require a tool; omit it, and send a typed answer's JSON "
                "schema in `response_format`."
            )
            raise RequestError(400, message, "tool_choice")
        if response_format is None or response_format.type == "text":
            return cls()
        if response_format.type == "json_object" or not response_format.json_schema:
            message = "`response_format` needs a schema; use the type json_schema."
            raise RequestError(400, message, "response_format")
        return cls(response_format.json_schema.definition)

    def build_message(self, result: Result[Any]) -> dict[str, Any]:
        """Return the assistant message for `result`.

        If JSON is expected, an error goes in `refusal`, so that no client parses it as a value.
        """
        message: dict[str, Any] = {"role": "assistant", "content": None}
        if result.error:
            field_name = "content" if self.schema is None else "refusal"
            message[field_name] = format_missing_answer(result)
        elif self.is_tool_call:
            tool_call = {
                "index": 0,
                "id": f"call_{secrets.token_hex(12)}",
                "type": "function",
                "function": {"name": OUTPUT_TOOL_NAME, "arguments": dumps(result.answer)},
            }
            message["tool_calls"] = [tool_call]
        elif self.schema is None:
            message["content"] = to_plain_text(result.answer)
        else:
            message["content"] = dumps(result.answer)
        return message


def extract_typed_answer(tool_calls: Sequence[ToolCall]) -> str:
    """Return the answer that an earlier turn sent through the output tool, or an empty string."""
    return "".join(
        call.function.arguments for call in tool_calls if call.function.name == OUTPUT_TOOL_NAME
    )
