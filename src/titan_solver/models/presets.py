"""The embedded model presets, and the facts that decide which of them `local` selects."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

lazy import psutil

from titan_solver._support.files import get_cache_directory

_METADATA_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


@dataclass(frozen=True)
class Preset:
    """An embedded model's source repository, resource requirements and `auto` profile.

    `files` is either a single GGUF file or the files of a checkpoint that must be converted.
    `prompt_template`, if set, contains `{prompt}` and overrides the model's chat template.
    """

    name: str
    repository: str
    quantisation: str
    download_gb: float
    memory_gb: float
    profile: str = "compact"
    reply_tokens: int = 768
    context_tokens: int = 14336  # Fits one draft, including its few-shot examples, per slot.
    files: tuple[str, ...] = (*_METADATA_FILES, "model.safetensors")
    prompt_template: str = ""

    @property
    def is_recommended(self) -> bool:
        """Whether `local` may download this preset. The others are too inaccurate for a default."""
        return self.profile == "compact"

    @property
    def path(self) -> Path:
        """The path of the GGUF file in the cache directory, which may not exist yet."""
        model_name = self.repository.partition("/")[2].removesuffix("-GGUF")
        return get_cache_directory("models") / f"{model_name}-{self.quantisation}.gguf"


_CHATML_TEMPLATE = "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
# SmolLM3's chat template enables thinking by default. It also includes the current date, which
# would invalidate the prefix cache.
_NO_THINKING_TEMPLATE = (
    f"<|im_start|>system\nYou are a helpful assistant. /no_think<|im_end|>\n{_CHATML_TEMPLATE}"
    "<think>\n\n</think>\n"
)
PRESETS = {  # In order of preference.
    preset.name: preset
    for preset in (
        Preset(
            name="standard",
            repository="unsloth/Qwen3-4B-Instruct-2507-GGUF",
            quantisation="Q4_K_M",
            download_gb=2.5,
            memory_gb=5.5,
            files=("Qwen3-4B-Instruct-2507-Q4_K_M.gguf",),
            prompt_template=_CHATML_TEMPLATE,
        ),
        Preset(
            name="medium",
            repository="HuggingFaceTB/SmolLM3-3B",
            quantisation="Q8_0",
            download_gb=6.2,
            memory_gb=5,
            files=(
                *_METADATA_FILES,
                "model-00001-of-00002.safetensors",
                "model-00002-of-00002.safetensors",
            ),
            prompt_template=_NO_THINKING_TEMPLATE,
        ),
        Preset(
            name="small",
            repository="HuggingFaceTB/SmolLM2-1.7B-Instruct",
            quantisation="Q4_0",
            download_gb=3.4,
            memory_gb=4.5,
            profile="weak",
            reply_tokens=512,
            context_tokens=8192,
        ),
        Preset(
            name="tiny",
            repository="HuggingFaceTB/SmolLM2-360M-Instruct",
            quantisation="Q8_0",
            download_gb=0.7,
            memory_gb=1.5,
            profile="weakest",
            reply_tokens=512,
            context_tokens=8192,
        ),
    )
}


def find_best_downloaded_preset() -> Preset | None:
    """Return the first of `PRESETS` whose GGUF file is in the cache, or None."""
    return next((preset for preset in PRESETS.values() if preset.path.exists()), None)


def get_available_memory_gb() -> float:
    """Return the total physical memory in GB, or the container's cgroup limit if that is lower."""
    limits_bytes = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):
        limits_bytes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return float(min(limits_bytes)) / 1e9
