"""Contract tests for the hosted providers, over HTTP on loopback."""

import asyncio
import json
import socket
import traceback
import warnings

import pytest

from tests.support.models import wrap_code
from tests.support.scripted_server import ADDS, Response, chat, failure
from titan_solver import ProviderError, Solver, UsageError, solve
from titan_solver.models import hosted
from titan_solver.settings import Settings

API_KEY = "secret-key-1234567890"


def build_anthropic_response(stop_reason="end_turn"):
    fields = {"id": "1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5"}
    usage = {"input_tokens": 100, "output_tokens": 20}
    content = [{"type": "text", "text": ADDS}]
    return Response({**fields, "content": content, "stop_reason": stop_reason, "usage": usage})


def build_gemini_response(stop_reason="STOP"):
    candidate = {
        "content": {"role": "model", "parts": [{"text": ADDS}]},
        "finishReason": stop_reason,
    }
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    return Response({"candidates": [candidate], "usageMetadata": usage})


def build_bedrock_response(stop_reason="end_turn"):
    output = {"message": {"role": "assistant", "content": [{"text": ADDS}]}}
    usage = {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}
    return Response({"output": output, "stopReason": stop_reason, "usage": usage})


# Maps a model to its response, a fragment of its request path, and its base URL variable.
PROVIDERS = {
    "openai:gpt-4o-mini": (chat(ADDS, model="gpt-4o-mini"), "/chat/", "OPENAI_BASE_URL"),
    "anthropic:claude-haiku-4-5": (
        build_anthropic_response(),
        "/v1/messages",
        "ANTHROPIC_BASE_URL",
    ),
    "gemini:gemini-3-flash-preview": (
        build_gemini_response(),
        ":generateContent",
        "GOOGLE_GEMINI_BASE_URL",
    ),
    "azure:mine": (chat(ADDS), "/deployments/mine/", "AZURE_OPENAI_ENDPOINT"),
    "bedrock:amazon.nova-lite-v1:0": (build_bedrock_response(), "/converse", "AWS_ENDPOINT_URL"),
    "openrouter:a/b": (chat(ADDS, model="a/b"), "/chat/", "OPENROUTER_BASE_URL"),
    "ollama:qwen3:4b": (chat(ADDS), "/chat/", "OLLAMA_BASE_URL"),
}


@pytest.fixture
def providers(server, monkeypatch):
    """Point every provider's base URL at the scripted server."""
    for _, _, variable in PROVIDERS.values():
        monkeypatch.setenv(variable, server.url)
    for name in ("OPENAI", "ANTHROPIC", "GEMINI", "AZURE_OPENAI", "OPENROUTER"):
        monkeypatch.setenv(f"{name}_API_KEY", API_KEY)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", API_KEY)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setattr(hosted, "RETRY_SECONDS", (0.01, 0.01))


def solve_question(**options):
    return solve("What is the lead?", **{"method": "pal-zs", **options})


@pytest.mark.parametrize("model", PROVIDERS)
def test_provider_uses_its_native_protocol(providers, server, model):
    server.reply, path, _ = PROVIDERS[model]
    result = solve_question(model=model)
    assert (result.answer, result.model) == (30, model)
    assert (result.usage.input_tokens, result.usage.output_tokens) == (100, 20)
    (request,) = server.seen
    assert path in request.path
    assert not {"n", "stop", "tools", "response_format"} & {
        key for key, value in request.body.items() if value
    }
    supports_temperature = not model.startswith(("gemini", "anthropic"))
    assert ("temperature" in json.dumps(request.body)) == supports_temperature


@pytest.mark.parametrize("model", PROVIDERS)
@pytest.mark.parametrize(("status", "request_count"), [(401, 1), (404, 1), (500, 3)])
def test_provider_has_one_retry_layer_and_redacts_the_key(
    providers, server, model, status, request_count
):
    server.reply = failure(status, f"No: {API_KEY}", code=status)
    with pytest.raises(ProviderError) as caught:
        solve_question(model=model)
    assert len(server.seen) == request_count
    assert API_KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("model", "reply", "expected_message"),
    [
        ("openai:x", chat(ADDS, "length"), "cut off"),
        ("openai:x", chat(ADDS, "content_filter"), "refused"),
        ("openai:x", chat(None, refusal="No."), "refused"),
        ("openai:x", chat(None), "no code"),
        ("openai:x", chat("It is 30.", reasoning=ADDS), "no code"),
        ("openai:x", chat("It is 30.", reasoning_content=ADDS), "no code"),
        ("openai:x", failure(400, "Too long", code="context_length_exceeded"), "too long"),
        ("openai:x", failure(400, "Too long", type="exceed_context_size_error"), "too long"),
        ("azure:x", failure(400, "Filtered", code="content_filter"), "refused"),
        ("anthropic:x", build_anthropic_response("max_tokens"), "cut off"),
        ("anthropic:x", build_anthropic_response("model_context_window_exceeded"), "cut off"),
        ("anthropic:x", build_anthropic_response("refusal"), "refused"),
        ("gemini:x", build_gemini_response("MAX_TOKENS"), "cut off"),
        ("gemini:x", build_gemini_response("SAFETY"), "refused"),
        ("bedrock:x", build_bedrock_response("max_tokens"), "cut off"),
    ],
)
def test_unusable_reply_fails_only_its_question(providers, server, model, reply, expected_message):
    server.reply = reply
    result = solve_question(model=model)
    assert (result.status, result.script) == ("failed", None)
    assert expected_message in result.error
    assert len(server.seen) == (2 if expected_message in ("cut off", "too long") else 1)


def test_truncated_reply_is_retried_with_a_higher_token_limit(server, served):
    server.reply = [chat(None, "length"), ADDS]
    result = solve_question(**served)
    assert (result.answer, result.usage.calls, result.usage.output_tokens) == (30, 2, 40)
    assert [request.body["max_tokens"] for request in server.seen] == [4096, 16384]


def test_thinking_tags_inside_a_script_are_preserved(server, served):
    server.reply = wrap_code("def solution():\n    return '<think>a</think>'")
    assert solve_question(**served).answer == "<think>a</think>"


@pytest.mark.parametrize("parameter", ["temperature", "max_tokens"])
def test_rejected_parameter_is_disabled_and_noted_in_the_trace(server, served, tmp_path, parameter):
    rejection = failure(400, f"Unsupported parameter: '{parameter}'", param=parameter)
    server.reply = lambda request: rejection if parameter in request.body else ADDS
    with Solver(**served, method="pal-zs") as solver:
        assert solver.solve("One?", trace=tmp_path / "t.json").answer == 30
        assert solver.solve("Two?").answer == 30
    assert len(server.seen) == 3
    assert ("max_completion_tokens" in server.seen[-1].body) == (parameter == "max_tokens")
    assert f"rejected `{parameter}`" in (tmp_path / "t.json").read_text()


def test_rate_limit_pauses_all_requests(server, served):
    server.reply = [failure(429, "Slow down", {"Retry-After": "1"}), ADDS]
    paused = asyncio.Event()

    async def solve_eight_questions():
        loop = asyncio.get_running_loop()

        def handle_event(event):
            if event.kind == "note":
                loop.call_soon_threadsafe(paused.set)

        async with Solver(**served, method="pal-zs", on_event=handle_event) as solver:
            first = asyncio.create_task(solver.asolve("First?"))
            await paused.wait()
            return await asyncio.gather(first, *(solver.asolve("Next?") for _ in range(7)))

    assert [result.answer for result in asyncio.run(solve_eight_questions())] == [30] * 8
    throttled_request, *later_requests = server.seen
    assert len(later_requests) == 8
    assert min(request.time for request in later_requests) >= throttled_request.time + 1


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("openai:x", failure(429, "Pay", type="insufficient_quota", code="insufficient_quota")),
        (
            "openai:x",
            failure(429, "Pay", type="insufficient_quota", code="credit_balance_exhausted"),
        ),
        ("openrouter:a/b", failure(402, "Pay", code=402)),
        ("openrouter:a/b", failure(200, "Pay", code=402)),
    ],
)
def test_quota_error_is_not_retried(providers, server, model, reply):
    server.reply = reply
    with pytest.raises(ProviderError, match="no credit"):
        solve_question(model=model)
    assert len(server.seen) == 1


def test_error_body_in_a_200_response_raises_for_a_custom_server(server, served):
    server.reply = failure(200, "Pay", code=402)
    with pytest.raises(ProviderError, match="no credit"):
        solve_question(**served)


@pytest.mark.parametrize(
    "reply",
    [failure(402, "Wait", {"Retry-After": "0"}, code=402), failure(200, "Upstream", code=502)],
)
def test_openrouter_transient_errors_are_retried(providers, server, reply):
    server.reply = [reply, chat(ADDS, model="a/b")]
    assert solve_question(model="openrouter:a/b").answer == 30


def test_refused_connection_raises_provider_error():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(ProviderError, match="Could not connect"):
            solve_question(model="x", base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")


def test_custom_server_gets_no_openai_credentials(server, served, monkeypatch, tmp_path):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai-only")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Mine: for-openai-only")
    solve_question(**served)
    monkeypatch.setenv("TITAN_API_KEY", API_KEY)
    solve_question(**served, trace=tmp_path / "t.json")
    assert "for-openai-only" not in str([request.headers for request in server.seen])
    assert server.seen[1].headers["authorization"] == f"Bearer {API_KEY}"
    assert API_KEY not in (tmp_path / "t.json").read_text()


def test_provider_key_in_the_environment_does_not_select_a_hosted_model(providers, monkeypatch):
    assert Settings.resolve({}) == Settings()
    monkeypatch.setenv("TITAN_BASE_URL", "http://127.0.0.1:1")
    assert Settings.resolve({"model": "local:tiny"}).base_url is None
    with pytest.raises(UsageError, match="no model"):
        Settings.resolve({})


@pytest.mark.parametrize("model", ["gpt-4o", "nobody:x", "openai:x", "anthropic:x", "azure:x"])
def test_unknown_or_unconfigured_model_is_a_usage_error(model):
    with pytest.raises(UsageError):
        solve_question(model=model)


def test_cost_uses_the_price_list_or_the_price_setting(providers, server, served):
    server.reply = chat(ADDS, model="gpt-4o-mini")
    assert solve_question(model="openai:gpt-4o-mini").usage.cost == pytest.approx((15 + 12) / 1e6)
    assert solve_question(**served).usage.cost is None
    assert solve_question(**served, price=(1, 10)).usage.cost == pytest.approx(300 / 1e6)


@pytest.mark.parametrize(
    "rejection",
    [
        failure(403, "Your input was flagged", code=403, metadata={"flagged_input": "Bad"}),
        failure(403, "Blocked by a firewall rule"),
        failure(413, "Entity too large"),
        failure(400, "Invalid character in the prompt"),
        failure(429, "Request too large for gpt-4o on tokens per min", code="rate_limit_exceeded"),
    ],
)
def test_rejected_row_does_not_stop_a_batch(server, served, rejection):
    server.reply = lambda request: rejection if "Bad" in request.prompt else ADDS
    results = Solver(**served, method="pal-zs").solve_many(["Bad?", "Good?"], concurrency=1)
    assert [(result.status, result.answer) for result in results] == [
        ("failed", None),
        ("answered", 30),
    ]


@pytest.mark.parametrize("status", [400, 403])
def test_server_that_rejects_every_prompt_stops_the_run(server, served, status):
    server.reply = failure(status, "No")
    with pytest.raises(ProviderError):
        solve_question(**served)


@pytest.mark.parametrize(
    "error_message",
    [
        "This model's maximum context length is 4096 tokens, but you requested 4096 output tokens",
        "You requested about 4200 tokens (104 of text input, 4096 in the output)",
        "The maximum tokens you requested exceeds the model limit",
    ],
)
def test_rejected_token_limit_is_omitted(server, served, error_message):
    server.reply = lambda request: (
        failure(400, error_message) if "max_" in "".join(request.body) else ADDS
    )
    with Solver(**served, method="pal-zs") as solver:
        assert [solver.solve(question).answer for question in ("One?", "Two?")] == [30, 30]
    assert len(server.seen) == 3


def build_response_with_usage(usage):
    reply = chat(ADDS)
    return Response({**reply.body, "usage": usage and {**reply.body["usage"], **usage}})


@pytest.mark.parametrize(
    ("reported_tokens", "is_truncated"), [(2050, True), (3000, True), (4096, True), (4700, False)]
)
def test_truncated_prompt_fails_its_question(server, served, reported_tokens, is_truncated):
    server.reply = build_response_with_usage({"prompt_tokens": reported_tokens})
    result = solve("some more " * 2200, method="pal-zs", **served)
    assert ("read only" in (result.error or ""), result.answer is None) == (
        is_truncated,
        is_truncated,
    )


def test_missing_usage_is_estimated(server, served):
    server.reply = build_response_with_usage(None)
    assert solve_question(**served, price=(1, 10)).usage.cost > 0


def test_bedrock_rejects_an_api_key(providers):
    with pytest.raises(UsageError, match="api_key"):
        solve_question(model="bedrock:x", api_key=API_KEY)


@pytest.mark.parametrize(
    ("model", "reply", "is_sent"),
    [
        ("gemini:gemini-flash-latest", build_gemini_response(), False),
        ("gemini:gemini-2.5-flash", build_gemini_response(), True),
        ("openai:o3-mini", chat(ADDS), False),
        ("anthropic:claude-haiku-4-5", build_anthropic_response(), False),
    ],
)
def test_unsupported_temperature_is_omitted_without_warnings(
    providers, server, model, reply, is_sent
):
    server.reply = reply
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        assert solve_question(model=model).answer == 30
        assert not [entry for entry in warnings.filters if "Sampling" in str(entry)]
    warning_messages = [
        str(warning.message) for warning in caught if "deprecated" not in str(warning.message)
    ]
    assert ("temperature" in json.dumps(server.seen[0].body), warning_messages) == (is_sent, [])


def test_chat_client_imports_no_sdk_and_follows_no_redirect(titan, server):
    arguments = ["ask", "Lead?", "--model", "m", "--base-url", server.url, "--method", "pal-zs"]
    process = titan(*arguments, PYTHONPROFILEIMPORTTIME=1)
    assert process.stdout == "30\n"
    assert "pydantic_ai" not in process.stderr
    assert "openai" not in process.stderr
    server.reply = Response({}, 307, {"Location": f"{server.url}/other"})
    server.seen.clear()
    assert titan(*arguments).returncode == 2
    assert [request.path for request in server.seen] == ["/chat/completions"]


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", {"choices": []}, [1]])
def test_malformed_chat_completion_raises_provider_error(server, served, body):
    server.reply = Response(body)
    with pytest.raises(ProviderError, match="not a chat completion"):
        solve_question(**served)
