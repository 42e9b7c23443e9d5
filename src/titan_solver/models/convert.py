"""Convert a SmolLM checkpoint (bfloat16 safetensors) to a quantised GGUF file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

# Maps a checkpoint's `model_type` to llama.cpp's architecture and pre-tokenizer.
_MODEL_FAMILIES = {
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}


def convert_checkpoint(
    checkpoint_directory: Path,
    output_path: Path,
    quantisation: str,
    on_progress: Callable[[float], None],
) -> None:
    """Write the checkpoint to `output_path`, calling `on_progress` with the completed fraction."""
    config = _read_json(checkpoint_directory / "config.json")
    architecture, pre_tokenizer = _MODEL_FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(output_path, gguf.MODEL_ARCH_NAMES[architecture], use_temp_file=True)
    _add_architecture(writer, config)
    _add_tokenizer(writer, checkpoint_directory, config, pre_tokenizer)
    name_map = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    shard_paths = sorted(checkpoint_directory.glob("*.safetensors"))
    tensors = [item for path in shard_paths for item in gguf.SafetensorsLocal(path).tensors.items()]
    for completed_count, (name, tensor) in enumerate(tensors, 1):
        weights = _read_as_float32(name, tensor)
        if name.endswith("q_proj.weight"):
            weights = _interleave_rotary_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = _interleave_rotary_halves(weights, config["num_key_value_heads"])
        tensor_type = _select_tensor_type(name, weights, quantisation)
        gguf_name = name_map.get_name(name, try_suffixes=(".weight",)) or name
        writer.add_tensor(gguf_name, gguf.quantize(weights, tensor_type), raw_dtype=tensor_type)
        on_progress(completed_count / len(tensors))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _read_as_float32(name: str, tensor: gguf.utility.LocalTensor) -> NDArray[np.float32]:
    # numpy has no bfloat16 type, but a bfloat16 is the upper 16 bits of a float32.
    if tensor.dtype != "BF16":
        raise ValueError(f"{name} is {tensor.dtype}, not BF16")
    bits = tensor.mmap_bytes().view("<u2").astype(np.uint32) << 16
    return np.asarray(bits).view(np.float32).reshape(tensor.shape)


def _select_tensor_type(
    name: str, weights: NDArray[np.float32], quantisation: str
) -> gguf.GGMLQuantizationType:
    if weights.ndim == 1:
        return gguf.GGMLQuantizationType.F32
    if "embed" in name:
        # The embedding is tied to the output layer, which is the most sensitive to quantisation.
        return gguf.GGMLQuantizationType.Q8_0
    return gguf.GGMLQuantizationType[quantisation]


def _interleave_rotary_halves(weights: NDArray[np.float32], head_count: int) -> NDArray[np.float32]:
    # Hugging Face stores each head's rotary pairs in two halves; llama.cpp expects them adjacent.
    column_count = weights.shape[1]
    halves = weights.reshape(head_count, 2, -1, column_count)
    return halves.transpose(0, 2, 1, 3).reshape(weights.shape)


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, checkpoint_directory: Path, config: dict[str, Any], pre_tokenizer: str
) -> None:
    tokenizer = _read_json(checkpoint_directory / "tokenizer.json")
    token_ids = dict(tokenizer["model"]["vocab"])
    token_types = {}
    for added_token in tokenizer["added_tokens"]:
        content = added_token["content"]
        token_ids[content] = added_token["id"]
        if added_token["special"]:
            token_types[content] = gguf.TokenType.CONTROL
        else:
            token_types[content] = gguf.TokenType.USER_DEFINED
    tokens = sorted(token_ids, key=token_ids.__getitem__)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([token_types.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    tokenizer_config = _read_json(checkpoint_directory / "tokenizer_config.json")
    if chat_template := tokenizer_config.get("chat_template"):
        writer.add_chat_template(chat_template)
