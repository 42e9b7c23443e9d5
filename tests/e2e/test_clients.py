"""Compatibility with the OpenAI SDK and pydantic-ai."""

import asyncio
import re

import openai
import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.exceptions import ContentFilterError
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support.browser import override_reply

TOOLS = [{"type": "function", "function": {"name": "search"}}]
QUESTION = {"role": "user", "content": "What is 22 plus 8?"}


@pytest.fixture
def client(site):
    with openai.OpenAI(base_url=site.url + "/v1", api_key="any", max_retries=0) as openai_client:
        yield openai_client


@pytest.mark.parametrize(
    "request_fields",
    [
        {"tools": TOOLS, "tool_choice": "auto"},
        {"extra_body": {"top_k": 40}},
        {"messages": [{"role": "assistant", "content": None}, QUESTION]},
        {"messages": [QUESTION, {"role": "system", "content": "Be brief."}]},
    ],
)
def test_parameters_that_cannot_affect_the_answer_are_accepted(client, request_fields):
    completion = client.chat.completions.create(
        **{"model": "titan", "messages": [QUESTION], **request_fields}
    )
    assert completion.choices[0].message.content == "30"


def test_required_tool_choice_is_rejected(client):
    with pytest.raises(openai.BadRequestError, match="tool_choice"):
        client.chat.completions.create(
            model="titan", messages=[QUESTION], tools=TOOLS, tool_choice="required"
        )


def test_model_is_retrievable_by_name(client):
    assert client.models.retrieve("titan").id == "titan"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")


class Sum(BaseModel):
    total: int


class Packing(BaseModel):
    boxes: int
    remainder: int


def test_parse_returns_the_requested_type(client, site):
    messages = [{"role": "user", "content": "Pack 50 in boxes of 12."}]
    with override_reply(
        site, "def solution(n=50, k=12):\n    return {'boxes': n // k, 'remainder': n % k}"
    ):
        completion = client.chat.completions.parse(
            model="titan", messages=messages, response_format=Packing
        )
    assert completion.choices[0].message.parsed == Packing(boxes=4, remainder=2)
    with client.chat.completions.stream(
        model="titan", messages=[QUESTION], response_format=Sum
    ) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == Sum(total=30)


@pytest.mark.parametrize("question", ["Gap of 9 and 4?", "What is 9 over 4?"])
def test_missing_typed_answer_is_a_refusal(client, question):
    messages = [{"role": "user", "content": question}]
    completion = client.chat.completions.parse(
        model="titan", messages=messages, response_format=Sum
    )
    message = completion.choices[0].message
    assert (message.parsed, message.content, message.refusal[:10]) == (None, None, "No answer.")


@pytest.mark.parametrize(
    ("output", "answer"), [(Sum, Sum(total=30)), (NativeOutput(Sum), Sum(total=30)), (int, 30)]
)
def test_pydantic_ai_receives_its_output_type_or_an_error(site, output, answer):
    async def run_agent():
        async with openai.AsyncOpenAI(base_url=site.url + "/v1", api_key="any") as client:
            model = OpenAIChatModel("titan", provider=OpenAIProvider(openai_client=client))
            agent = Agent(model, output_type=output)
            first_run = await agent.run(QUESTION["content"])
            with pytest.raises(ContentFilterError, match="No answer"):
                await agent.run("And then?")
            await agent.run("What is 1 plus 2?", message_history=first_run.all_messages())
            return first_run.output

    assert asyncio.run(run_agent()) == answer
    assert re.search(r"assistant: \{.*30\}", site.upstream.seen[-1].prompt)


@pytest.mark.parametrize("schema", [{"type": "nonsense"}, {"$ref": "other.json"}])
def test_invalid_schema_is_a_bad_request(client, schema):
    response_format = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    with pytest.raises(openai.BadRequestError, match="schema"):
        client.chat.completions.create(
            model="titan", messages=[QUESTION], response_format=response_format
        )
