"""Select a preset, and download it from Hugging Face into the cache directory."""

import hashlib
import io
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

lazy from filelock import FileLock
lazy from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
lazy from huggingface_hub.file_download import http_get
lazy from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
lazy from tqdm import tqdm

from titan_solver._support.digest import compute_digest
from titan_solver._support.files import open_atomic
from titan_solver.errors import ProviderError, UsageError
from titan_solver.events import Event, Listener
from titan_solver.models.llama import import_library
from titan_solver.models.presets import (
    PRESETS,
    Preset,
    find_best_downloaded_preset,
    get_available_memory_gb,
)
lazy from titan_solver.models.convert import convert_checkpoint

REFUSAL_STATUS_CODES = (401, 403, 404, 410, 451)
TIMEOUT_SECONDS = 30
USABLE_MEMORY_FRACTION = 0.75
MIN_PROGRESS_BYTES = 2**26  # No progress is reported for smaller files.
_CLIENT_HINT = "ask the server's operator"


class DownloadRefusedError(ProviderError):
    """The model hub responded with one of `REFUSAL_STATUS_CODES`."""


def ensure_preset(name: str, listener: Listener) -> Preset:
    """Return the preset called `name`, downloading it if necessary.

    If `name` is empty, return the best downloaded preset, or download the best one that is usable.
    """
    if name and name not in PRESETS:
        raise UsageError(
            f"There is no preset {name!r}",
            hint=f"use one of {', '.join(PRESETS)}",
            parameter="model",
        )
    preset = PRESETS[name] if name else find_best_downloaded_preset()
    if preset is None:
        return _download_best_preset(listener)
    if not preset.path.exists():
        download_preset(preset, listener)
    elif not name and not preset.is_recommended:
        hint = "`titan models pull medium` gets a better model"
        listener(Event("note", f"`{preset.name}` is often unsure or wrong; {hint}."))
    return preset


def _download_best_preset(listener: Listener) -> Preset:
    """Download the first recommended preset that fits in memory and that the hub serves."""
    usable_memory_gb = get_available_memory_gb() * USABLE_MEMORY_FRACTION
    skip_reasons: list[str] = []
    for preset in PRESETS.values():
        if not preset.is_recommended:
            continue
        if preset.memory_gb > usable_memory_gb:
            required_gb = preset.memory_gb / USABLE_MEMORY_FRACTION
            skip_reasons.append(
                f"`{preset.name}` needs a machine with {required_gb:.1f} GB of memory"
            )
            continue
        if skip_reasons:
            listener(Event("note", f"{skip_reasons[-1]}, so `{preset.name}` is used."))
        with suppress(DownloadRefusedError):
            return ensure_preset(preset.name, listener)
        skip_reasons.append(f"`{preset.name}` was refused by the model hub")
    raise UsageError(
        " and ".join(skip_reasons),
        hint="name a hosted model or a GGUF file with --model, or a weaker preset with "
        "--model local:small or --model local:tiny",
        parameter="model",
        client_hint=_CLIENT_HINT,
    )


def download_preset(preset: Preset, listener: Listener) -> None:
    """Download `preset` to `preset.path`, converting it to GGUF if it is a checkpoint."""
    import_library()  # Fail before a multi-gigabyte download if llama.cpp can't run.
    # This directory is left in place on failure, so that the download can resume.
    download_directory = preset.path.with_suffix(".download")
    with FileLock(preset.path.with_suffix(".lock")):
        if preset.path.exists():  # Another process downloaded it while this one was blocked.
            return
        download_directory.mkdir(exist_ok=True)
        for file_name in preset.files:
            if not (download_directory / file_name).exists():
                _download_file(preset, download_directory / file_name, listener)
        if preset.files[0].endswith(".gguf"):
            (download_directory / preset.files[0]).replace(preset.path)
        else:
            _convert_preset(preset, download_directory, listener)
        shutil.rmtree(download_directory)


def _download_file(preset: Preset, output_path: Path, listener: Listener) -> None:
    """Download one file of `preset`, translating any failure to a `ProviderError`."""
    if constants.is_offline_mode():
        raise ProviderError(
            f"{preset.repository} can't be downloaded while HF_HUB_OFFLINE is set",
            hint="unset it once, or name a GGUF file with --model",
            parameter="model",
            client_hint=_CLIENT_HINT,
        )
    try:
        _resume_download(preset, output_path, listener)
    except Exception as error:  # huggingface_hub propagates its HTTP library's exceptions.
        response = getattr(error, "response", None)
        status = getattr(response, "status_code", None)
        if status in REFUSAL_STATUS_CODES:
            raise DownloadRefusedError(
                f"The model hub refused {preset.repository} (HTTP {status})",
                hint="pull another preset, or name a GGUF file or a hosted model with --model",
                parameter="model",
                client_hint=_CLIENT_HINT,
            ) from None
        cause = getattr(error, "strerror", None) or type(error.__cause__ or error).__name__
        raise ProviderError(
            f"{preset.repository} could not be downloaded ({cause})",
            hint="check the network and free disk space, then run the command again to resume",
            client_hint=_CLIENT_HINT,
        ) from None


def _resume_download(preset: Preset, output_path: Path, listener: Listener) -> None:
    """Download to `output_path`, continuing a partial download that has the same ETag.

    This uses `http_get`, because `hf_hub_download` restarts after an interruption.
    """
    url = hf_hub_url(preset.repository, output_path.name)
    metadata = get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
    label = f"Downloading {preset.repository} ({preset.download_gb:g} GB, first use only)"
    completed_bytes = sum(path.stat().st_size for path in output_path.parent.glob("*.safetensors"))

    class ProgressReporter(tqdm):  # type: ignore[misc]
        """A progress bar that sends events to `listener` instead of printing."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            if (self.total or 0) > MIN_PROGRESS_BYTES:
                fraction = (completed_bytes + self.n) / (preset.download_gb * 1e9)
                listener(Event("setup", label, done=min(fraction, 0.99)))

    partial_path = output_path.with_name(f"{compute_digest(metadata.etag)}.partial")
    with partial_path.open("ab") as file:
        options: dict[str, Any] = {"expected_size": metadata.size, "tqdm_class": ProgressReporter}
        http_get(url, file, resume_size=file.tell(), headers=build_hf_headers(), **options)
    if _has_checksum_mismatch(partial_path, metadata.etag):
        partial_path.unlink()
        raise OSError(0, "checksum mismatch")
    partial_path.replace(output_path)
    if output_path.name == preset.files[-1]:
        listener(Event("setup", label, done=1.0))


def _has_checksum_mismatch(path: Path, etag: str | None) -> bool:
    """Return whether `etag` is a SHA-256 digest that differs from that of the file at `path`."""
    if not re.fullmatch(r"[0-9a-f]{64}", etag or ""):
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() != etag


def _convert_preset(preset: Preset, checkpoint_directory: Path, listener: Listener) -> None:
    def on_progress(fraction: float) -> None:
        listener(Event("setup", f"Converting `{preset.name}` for llama.cpp", done=fraction))

    try:
        with open_atomic(preset.path) as partial_path:
            convert_checkpoint(checkpoint_directory, partial_path, preset.quantisation, on_progress)
    except (KeyError, ValueError) as error:
        shutil.rmtree(checkpoint_directory)
        raise ProviderError(
            f"The download of {preset.repository} is corrupt ({error})",
            hint="run the command again",
            client_hint=_CLIENT_HINT,
        ) from None
