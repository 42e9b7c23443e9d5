"""Models that replay a large model's replies: in turn for dev rows, by prompt for reported sets."""

import asyncio
import gzip
import hashlib
import json
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.recorded import REPLY_DIRECTORY
from titan_solver import ProviderError, Reply, Request

LARGE_REPLY_PATH = REPLY_DIRECTORY / "large.json.gz"
UNUSABLE_REPLY = "No reply is recorded."
CONCURRENT_DRAFT_WAIT_SECONDS = 0.3


class MissingReplyError(ProviderError):
    """Stops a question whose prompt has no reply yet."""


def get_reply_language(request: Request) -> str:
    """Return "python" or "sql" if `request` asks for a program, and otherwise "other"."""
    for language in ("python", "sql"):
        if request.opening.startswith(f"```{language}"):
            return language
    return "other"


class SequentialReplayModel:
    """Cycles through the `replies` of a dev `row` for each language, whatever the prompt.

    A review gets the row's `review`. Without one, it gets an unusable reply and is counted.
    """

    name = "large"

    def __init__(self, row: dict[str, Any]) -> None:
        self.unrecorded_review_count = 0
        self._review = row.get("review")
        self._replies = {language: cycle(texts) for language, texts in row["replies"].items()}

    async def complete(self, request: Request) -> Reply:
        if replies := self._replies.get(get_reply_language(request)):
            return Reply(next(replies, UNUSABLE_REPLY))
        if request.opening == "Choice:":  # It asks whether the script's numbers are constants.
            return Reply("Choice: yes")
        if '"verdict"' in request.prompt:
            if self._review:
                return Reply(json.dumps(self._review))
            self.unrecorded_review_count += 1
        return Reply(UNUSABLE_REPLY)

    async def aclose(self) -> None:
        pass


class PromptReplayModel:
    """Looks up replies for the set `set_name` in `reply_path`, by a digest of the prompt.

    With `prompt_directory`, a prompt without a reply is written to LANGUAGE/SET-KEY.prompt there,
    and each SET-KEY.reply there is first imported. Its writer must see only that prompt.
    """

    name = "large"

    def __init__(
        self, set_name: str, prompt_directory: Path | None, reply_path: Path = LARGE_REPLY_PATH
    ) -> None:
        self.missing_keys: set[str] = set()
        self._set_name = set_name
        self._prompt_directory = prompt_directory
        self._reply_path = reply_path
        self._replies: dict[str, str] = {}
        if reply_path.exists():
            self._replies = json.loads(gzip.decompress(reply_path.read_bytes()))
        self._import_replies()

    async def complete(self, request: Request) -> Reply:
        sample = request.sample if request.temperature else ""
        digest = hashlib.sha256(f"{request.prompt}{sample}".encode()).hexdigest()[:12]
        key = f"{self._set_name}-{digest}"
        if key in self._replies:
            return Reply(self._replies[key])
        self.missing_keys.add(key)
        if self._prompt_directory:
            path = self._prompt_directory / get_reply_language(request) / f"{key}.prompt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(request.prompt, encoding="utf-8")
        await asyncio.sleep(CONCURRENT_DRAFT_WAIT_SECONDS)  # The error cancels the other drafts.
        raise MissingReplyError(f"No reply is recorded for the prompt {key}.")

    async def aclose(self) -> None:
        pass

    def delete_stale_prompts(self) -> None:
        """Delete the unanswered prompt files of this set that were not requested again."""
        for path in self._list_files("prompt"):
            if path.stem not in self.missing_keys and not path.with_suffix(".reply").exists():
                path.unlink()

    def _list_files(self, extension: str) -> list[Path]:
        directory = self._prompt_directory
        return list(directory.glob(f"*/{self._set_name}-*.{extension}")) if directory else []

    def _import_replies(self) -> None:
        texts = {path.stem: path.read_text(encoding="utf-8") for path in self._list_files("reply")}
        replies = self._replies | {key: text for key, text in texts.items() if text.strip()}
        if replies != self._replies:
            self._replies = replies
            content = json.dumps(replies, sort_keys=True).encode()
            self._reply_path.write_bytes(gzip.compress(content, mtime=0))
