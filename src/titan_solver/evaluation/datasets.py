"""Load and sample the paper's 11 datasets, and custom datasets from local files."""

import hashlib
import json
import os
import random
import urllib.request
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from typing import Any

from titan_solver._support.files import get_cache_directory, open_atomic
from titan_solver.errors import UsageError
from titan_solver.evaluation.custom_dataset import read_custom_dataset
from titan_solver.events import Event, Listener
from titan_solver.settings import Settings

DEFAULT_HOST = "https://raw.githubusercontent.com"
PAL_DIRECTORY = "reasoning-machines/pal/f81ca2a9777f002f98a6b4d0f10b61bd5c8feb02/datasets"
TITAN_DIRECTORY = (
    "Smart-System-testing-lab/TITAN-Task-oriented-Prompt-Improvement-with-Script-Generation/"
    "d979299be1cc9d80f5b62540bf9ebedb5123d233/dataset"
)
MAX_DOWNLOAD_BYTES = 2**24
DOWNLOAD_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class DatasetSource:
    """The location of a published dataset relative to `DEFAULT_HOST`, and its checksum."""

    directory: str
    file_name: str
    sha256: str


SOURCES = {
    "gsm8k": DatasetSource(
        PAL_DIRECTORY,
        "gsm.jsonl",
        "1ad9f97f4842ea06c1a06d5e4c4815da97d311ba94ec96f8c436def5d269927c",
    ),
    "gsm-hard": DatasetSource(
        PAL_DIRECTORY,
        "gsmhardv2.jsonl",
        "2032b0188a49ac0ec38cbe1e695e7d62d6dddc44bbb64f920728aca710e9ddef",
    ),
    "asdiv": DatasetSource(
        PAL_DIRECTORY,
        "asdiv.jsonl",
        "6fb7347f20b2393e5f877573b0adacb7ac8f4ea15e52e39ed60803ed6ecd3cb6",
    ),
    "svamp": DatasetSource(
        PAL_DIRECTORY,
        "svamp.jsonl",
        "1c4375bc0f1ac84af8ec2b9ff4c894d057836fee6633c4e73179dd680cb47c4e",
    ),
    "addsub": DatasetSource(
        PAL_DIRECTORY,
        "mawpsaddsub.jsonl",
        "2fae2c92530cdf1ac0487db9a90e68d6af84049d755c07c4486411c1d7f43e75",
    ),
    "multiarith": DatasetSource(
        PAL_DIRECTORY,
        "mawpsmultiarith.jsonl",
        "12e8295088364af21fb6591dbdbd1dda452aade57227f63d725677471ded2951",
    ),
    "penguins": DatasetSource(
        PAL_DIRECTORY,
        "penguins_in_a_table.json",
        "f743ab0bd8d500798fc0ab83fdd3547b924e9c1acb15ca11b65ac228c0ab557a",
    ),
    "finding": DatasetSource(
        TITAN_DIRECTORY,
        "Finding.txt",
        "23bbad94d55d6bd766894b5dd313aeb27f637f2c05357071548fda9fe5365ed8",
    ),
    "counting": DatasetSource(
        TITAN_DIRECTORY,
        "Counting.txt",
        "53b280ca6c22a3978cfdb2edc304a292e4c265ed3596e95460ebae280e6ba30c",
    ),
    "true-false": DatasetSource(
        TITAN_DIRECTORY,
        "True_False.txt",
        "207a1e9c9c7c5d399320c4d27252cef9e3c0445aceb64aec292c6b77294cc569",
    ),
    "generative": DatasetSource(
        TITAN_DIRECTORY,
        "Generative.txt",
        "ef9d028a6bf3b0113f2f5e323085449b7e7f271e2d72ba13a1526e1e4720ed4a",
    ),
}


@dataclass(frozen=True)
class Problem:
    """A question and its target. `number` is its 1-based position in the dataset."""

    number: int
    question: str
    target: Any
    data: list[str] = field(default_factory=list)  # The paths of the question's tables


def load_datasets(
    names: list[str], data_directory: Path | None, settings: Settings
) -> dict[str, list[Problem]]:
    """Return the problems of each dataset, keyed by its label.

    Each of `names` is a key of `SOURCES`, "paper" for all of those, or the path of a custom
    dataset, which is labelled with its stem. Published datasets are read from `data_directory`, or
    downloaded if that is None.
    """
    expanded_names: list[str] = []
    for name in names:
        if name == "paper":
            expanded_names.extend(SOURCES)
        else:
            expanded_names.append(name)
    datasets = {}
    for name in dict.fromkeys(expanded_names):
        if name in SOURCES:
            label = name
            content = _read_published_dataset(name, data_directory, settings.on_event)
            records = _parse_published_dataset(SOURCES[name].file_name, content)
        else:
            label, records = _load_custom_dataset(Path(name), settings)
        if label in datasets:
            raise UsageError(
                f"Two sets are named {label}", hint="rename one of the files", parameter="sets"
            )
        datasets[label] = [Problem(number, *record) for number, record in enumerate(records, 1)]
    return datasets


def sample_problems(
    name: str, problems: list[Problem], limit: int | None, seed: int
) -> list[Problem]:
    """Return `limit` random `problems`, determined by `name` and `seed`, or all if it is None.

    The sample for a smaller `limit` is a prefix of that for a larger one, so a run can be extended.
    """
    if limit is None:
        return problems
    # `random()` is the only method whose sequence is guaranteed stable across Python versions.
    rng = random.Random(f"{seed} {name}")
    return sorted(problems, key=lambda _: rng.random())[:limit]


def _load_custom_dataset(path: Path, settings: Settings) -> tuple[str, list[tuple[Any, ...]]]:
    """Return the label and the records of the custom dataset at `path`."""
    if not path.is_file():
        raise UsageError(
            f"{path} is neither a file nor a set",
            hint=f"the sets are paper, {', '.join(SOURCES)}",
            parameter="sets",
        )
    # A file named after a published dataset must not be compared with the paper's accuracies.
    label = path.name if path.stem in SOURCES else path.stem
    return label, read_custom_dataset(path, settings)


def _parse_published_dataset(file_name: str, content: bytes) -> list[tuple[Any, ...]]:
    """Return the (question, target) pairs in BIG-bench JSON, `question@target` lines or JSONL."""
    if file_name.endswith(".json"):
        task = json.loads(content)
        prefix = task["task_prefix"] + task["example_input_prefix"]
        return [(prefix + row["input"], row["target"]) for row in task["examples"]]
    lines = [line.decode() for line in content.splitlines() if line.strip()]
    if file_name.endswith(".txt"):
        partitions = (line.rpartition("@") for line in lines)
        return [(question, target) for question, _, target in partitions]
    return [(row["input"], row["target"]) for row in map(json.loads, lines)]


def _read_published_dataset(name: str, data_directory: Path | None, listener: Listener) -> bytes:
    """Return the checksum-verified content of a dataset, from `data_directory` or the cache.

    A missing or corrupt file in the cache is downloaded again.
    """
    source = SOURCES[name]
    path = (data_directory or get_cache_directory("sets")) / source.file_name
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() == source.sha256:
        return content
    if data_directory:
        reason = "is not the published file" if path.is_file() else "is missing"
        raise UsageError(
            f"{path} {reason}",
            hint="restore it, or omit --data-dir to download it",
            parameter="data_dir",
        )
    listener(Event("setup", f"Downloading {name}"))
    content = _download_dataset(name, source)
    with open_atomic(path) as partial_path:
        partial_path.write_bytes(content)
    listener(Event("setup", f"Downloading {name}", done=1.0))
    return content


def _download_dataset(name: str, source: DatasetSource) -> bytes:
    host = os.environ.get("TITAN_DATA_URL", DEFAULT_HOST).rstrip("/")
    url = f"{host}/{source.directory}/{source.file_name}"
    try:
        with urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(MAX_DOWNLOAD_BYTES)
    except (HTTPException, OSError, ValueError) as error:
        raise UsageError(
            f"The set {name} could not be downloaded ({getattr(error, 'reason', error)})",
            hint=f"check the network, or set --data-dir to a directory with {source.file_name}",
            parameter="data_dir",
        ) from None
    if hashlib.sha256(content).hexdigest() != source.sha256:
        raise UsageError(f"The download of {name} fails its SHA-256 check", hint="try again later")
    return content
