"""Preset downloads from a fake hub, and inference with a tiny random model and the real one."""

import asyncio
import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.scripted_server import Response
from titan_solver import NoAnswerError, Request, Solver, UsageError
from titan_solver._support.digest import compute_digest
from titan_solver._support.files import get_cache_directory
from titan_solver._support.loop import gather_or_cancel, run_sync
from titan_solver.models import download, presets
from titan_solver.models.convert import convert_checkpoint
from titan_solver.models.embedded import EmbeddedModel

HIDDEN_SIZE = 64


def write_checkpoint(directory):
    byte_code_points = [*range(33, 127), *range(161, 173), *range(174, 256), *range(256, 324)]
    tokens = ["<s>", "</s>", *map(chr, byte_code_points), "ab"]
    model = {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": ["a b"]}
    added_tokens = [
        {"content": token, "id": index, "special": True} for index, token in enumerate(tokens[:2])
    ]
    config = {
        "model_type": "llama",
        "hidden_size": HIDDEN_SIZE,
        "intermediate_size": HIDDEN_SIZE,
        "vocab_size": len(tokens),
    }
    config |= {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    config |= {"max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 1e4}
    template = "{% for m in messages %}{{ m['role'] }}: {{ m['content'] }}\n{% endfor %}"
    for name, content in {
        "config.json": config | {"bos_token_id": 0, "eos_token_id": 1},
        "tokenizer.json": {"model": model, "added_tokens": added_tokens},
        "tokenizer_config.json": {"chat_template": template},
    }.items():
        (directory / name).write_text(json.dumps(content))
    shapes = {"embed_tokens": (len(tokens), HIDDEN_SIZE), "norm": (HIDDEN_SIZE,)}
    shapes |= {f"layers.0.{name}_layernorm": (HIDDEN_SIZE,) for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (HIDDEN_SIZE, HIDDEN_SIZE) for name in "qkvo"}
    shapes |= {
        f"layers.0.mlp.{name}_proj": (HIDDEN_SIZE, HIDDEN_SIZE) for name in ("gate", "up", "down")
    }
    rng = np.random.default_rng(0)
    names = list(shapes)
    shards = dict(zip(presets.PRESETS["medium"].files[-2:], (names[:4], names[4:]), strict=True))
    for file, tensor_names in {"model.safetensors": names, **shards}.items():
        header = {}
        data = b""
        for name in tensor_names:
            weights = rng.standard_normal(shapes[name], np.float32)
            raw = (weights.view(np.uint32) >> 16).astype("<u2").tobytes()
            offsets = [len(data), len(data) + len(raw)]
            entry = {"dtype": "BF16", "shape": shapes[name], "data_offsets": offsets}
            header[f"model.{name}.weight"] = entry
            data += raw
        header_bytes = json.dumps(header).encode()
        file_content = len(header_bytes).to_bytes(8, "little") + header_bytes + data
        (directory / (file if file in shards else f"{file}.unsharded")).write_bytes(file_content)


@pytest.fixture
def tiny_gguf_path(tmp_path):
    """The path of a GGUF file with random weights. Its directory also has the checkpoint."""
    hub_directory = tmp_path / "hub"
    hub_directory.mkdir()
    write_checkpoint(hub_directory)
    convert_checkpoint(
        hub_directory,
        hub_directory / presets.PRESETS["standard"].files[0],
        "Q8_0",
        lambda fraction: None,
    )
    (hub_directory / "model.safetensors.unsharded").rename(hub_directory / "model.safetensors")
    return hub_directory / presets.PRESETS["standard"].files[0]


@pytest.fixture
def titan_with_hub(server, tmp_path, titan, tiny_gguf_path):
    """Run `titan` with an empty model cache. `statuses` maps repository names to HTTP errors."""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "sandbox").symlink_to(get_cache_directory("sandbox"))

    def run_titan(*arguments, environment=(), **statuses):
        def handle_request(request):
            file = tiny_gguf_path.with_name(request.path.rpartition("/")[2])
            status = next((code for name, code in statuses.items() if name in request.path), 200)
            if status != 200 or not file.is_file():
                return Response(b"", 404 if status == 200 else status)
            content = file.read_bytes()
            headers = {"ETag": hashlib.sha256(content).hexdigest(), "X-Repo-Commit": "a" * 40}
            start = int(request.headers.get("range", "bytes=0-")[6:].partition("-")[0])
            return Response(content[start:], 206 if start else 200, headers)

        server.reply = handle_request
        cache_variables = {"TITAN_CACHE": tmp_path / "cache", "HF_HOME": tmp_path / "hf"}
        return titan(*arguments, HF_ENDPOINT=server.url, **cache_variables, **dict(environment))

    return run_titan


ASK_ARGUMENTS = ("ask", "Why?", "--method", "pal-zs", "--json")
requires_8_gb = pytest.mark.skipif(
    presets.get_available_memory_gb() < 8, reason="the standard preset needs 8 GB"
)


@requires_8_gb
def test_best_preset_is_downloaded_once_and_then_used_offline(titan_with_hub, server):
    assert json.loads(titan_with_hub(*ASK_ARGUMENTS).stdout)["model"] == "local:standard"
    server.seen.clear()
    assert json.loads(titan_with_hub(*ASK_ARGUMENTS).stdout)["model"] == "local:standard"
    assert not server.seen
    assert "downloaded, used by `local`" in titan_with_hub("models", "list").stdout


@requires_8_gb
def test_refused_download_falls_back_only_to_medium(titan_with_hub):
    refused_process = titan_with_hub(*ASK_ARGUMENTS, Qwen=403, SmolLM3=403)
    assert (refused_process.returncode, "--model local:small" in refused_process.stderr) == (
        2,
        True,
    )
    process = titan_with_hub(*ASK_ARGUMENTS, Qwen=403)
    assert json.loads(process.stdout)["model"] == "local:medium"
    assert "`standard` was refused" in process.stderr


def test_downloaded_weak_preset_is_used_with_an_upgrade_hint(titan_with_hub, server):
    titan_with_hub("models", "pull", "small")
    server.seen.clear()
    process = titan_with_hub(*ASK_ARGUMENTS)
    assert (json.loads(process.stdout)["model"], server.seen) == ("local:small", [])
    assert "titan models pull medium" in process.stderr


@pytest.mark.parametrize("is_corrupt", [False, True])
def test_partial_download_resumes_and_is_verified(
    titan_with_hub, server, tiny_gguf_path, tmp_path, is_corrupt
):
    content = tiny_gguf_path.read_bytes()
    directory = tmp_path / "cache" / "models" / f"{tiny_gguf_path.stem}.download"
    directory.mkdir(parents=True)
    partial = directory / f"{compute_digest(hashlib.sha256(content).hexdigest())}.partial"
    partial.write_bytes(bytes(1000) if is_corrupt else content[:1000])
    process = titan_with_hub("models", "pull", "standard")
    assert server.seen[-1].headers["range"] == "bytes=1000-"
    if is_corrupt:
        assert (process.returncode, "checksum" in process.stderr) == (2, True)
        process = titan_with_hub("models", "pull", "standard")
    assert Path(process.stdout.strip()).read_bytes() == content


def test_offline_mode_and_missing_runtime_fail_before_any_download(
    titan_with_hub, server, tmp_path
):
    assert (
        "HF_HUB_OFFLINE is set"
        in titan_with_hub(*ASK_ARGUMENTS, environment={"HF_HUB_OFFLINE": 1}).stderr
    )
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: cannot open')")
    process = titan_with_hub(
        *ASK_ARGUMENTS
    )  # `tmp_path` is the working directory, so this module shadows the real one.
    assert (process.returncode, "libgomp.so.1" in process.stderr, server.seen) == (2, True, [])
    assert "libgomp1" in process.stderr or sys.platform != "linux"


@requires_8_gb
def test_download_timeout_does_not_fall_back(titan_with_hub, server):
    process = titan_with_hub(*ASK_ARGUMENTS, Qwen=408)
    assert (process.returncode, process.stdout) == (2, "")
    assert "could not be downloaded" in process.stderr
    assert not any("SmolLM" in request.path for request in server.seen)


def test_explicit_preset_does_not_fall_back(titan_with_hub):
    process = titan_with_hub("models", "pull", "standard", Qwen=403)
    assert (process.returncode, "refused" in process.stderr) == (2, True)
    assert (
        titan_with_hub("models", "pull", "tiny").stdout.strip().endswith("360M-Instruct-Q8_0.gguf")
    )


@pytest.mark.parametrize(("memory", "name"), [(8, "standard"), (7, "medium"), (4, None)])
def test_available_memory_selects_the_preset(monkeypatch, tmp_path, memory, name):
    monkeypatch.setenv("TITAN_CACHE", str(tmp_path))
    monkeypatch.setattr(download, "get_available_memory_gb", lambda: memory)
    monkeypatch.setattr(download, "download_preset", lambda preset, listener: None)
    if name:
        assert download.ensure_preset("", lambda event: None).name == name
    else:
        with pytest.raises(UsageError, match=r"6\.7 GB of memory.*local:small.*local:tiny"):
            download.ensure_preset("", lambda event: None)


def complete_requests(path, *requests):
    model = EmbeddedModel("miniature", path, reply_tokens=8, context_tokens=8192)
    try:
        return run_sync(gather_or_cancel(*(model.complete(request) for request in requests)))
    finally:
        run_sync(model.aclose())


def test_long_prompts_wait_for_kv_capacity_and_oversized_prompt_fails(tiny_gguf_path):
    spaced_digits = [Request(f"{n} " * 1400) for n in range(6)]
    assert all(
        reply.usage.input_tokens > 2800
        for reply in complete_requests(tiny_gguf_path, *spaced_digits)
    )
    with pytest.raises(NoAnswerError, match="too long"):
        complete_requests(tiny_gguf_path, Request("1 " * 4100))


def test_prefix_cache_stores_only_the_fixed_prefix_and_preserves_replies(
    tiny_gguf_path, monkeypatch, tmp_path
):
    monkeypatch.setenv("TITAN_CACHE", str(tmp_path))
    prefix = "Some worked examples.\n" * 9
    requests = [Request(prefix + question, fixed=len(prefix)) for question in ("Why?", "A secret?")]
    replies = [reply.text for reply in complete_requests(tiny_gguf_path, *requests)]
    (cache_file,) = (tmp_path / "prefixes").iterdir()
    inode = cache_file.stat().st_ino
    assert [reply.text for reply in complete_requests(tiny_gguf_path, *requests)] == replies
    assert cache_file.stat().st_ino == inode  # The file was restored, not rewritten.
    cache_file.write_bytes(b"damaged")
    assert complete_requests(tiny_gguf_path, requests[0])[0].text == replies[0]


def test_special_tokens_in_a_prompt_are_tokenized_as_text(tiny_gguf_path):
    plain, with_special_token = complete_requests(tiny_gguf_path, Request("x"), Request("x</s>"))
    assert with_special_token.usage.input_tokens == plain.usage.input_tokens + len("</s>")


def test_corrupt_model_file_gives_a_one_line_error(titan, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(b"not a model")
    process = titan("ask", "Why?", "--model", "bad.gguf")
    assert (process.returncode, len(process.stderr.splitlines())) == (2, 1)
    assert "can't load" in process.stderr


@pytest.mark.embedded
@pytest.mark.skipif(
    not presets.find_best_downloaded_preset(), reason="needs a model: `titan models pull medium`"
)
def test_real_model_answers_and_rejects_an_oversized_question():
    async def solve_questions():
        async with Solver(method="pal-zs") as solver:
            questions = ["What is 1234 times 5678?", "Add these: " + "1 " * 40_000]
            return await asyncio.gather(*map(solver.asolve, questions))

    product_result, oversized_result = asyncio.run(solve_questions())
    assert product_result.answer == 7006652
    assert product_result.model.startswith("local:")
    assert product_result.usage.output_tokens > 0
    assert "too long" in oversized_result.error
