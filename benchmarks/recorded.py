"""The real models' replies behind the published figures, keyed by a digest of each request."""

import gzip
import json
import os
from dataclasses import asdict
from pathlib import Path

from titan_solver import Model, NoAnswerError, Reply, Request, Usage
from titan_solver.batch.replies import compute_request_key
from titan_solver.models import open_model
from titan_solver.settings import Settings

REPLY_DIRECTORY = Path(__file__).with_name("replies")


def open_recording_model(preset: str) -> Model | None:
    """The embedded model, if RECORD asks for the replies that are lacking."""
    return open_model(Settings(f"local:{preset}")) if os.environ.get("RECORD") else None


class RecordedModel:
    """A preset's recorded replies as a model. `real` gives those that it lacks.

    A `part` has a file of its own.
    """

    def __init__(self, preset: str, real: Model | None = None, file_suffix: str = "") -> None:
        self.name, self.missing_count = f"local:{preset}", 0
        self._path = REPLY_DIRECTORY / f"{preset}{file_suffix}.json.gz"
        self.replies = (
            json.loads(gzip.decompress(self._path.read_bytes())) if self._path.exists() else {}
        )
        self._real = real

    async def complete(self, request: Request) -> Reply:
        key = compute_request_key(self.name, request)
        if key not in self.replies and self._real:
            self.replies[key] = asdict(await self.record(request))
            self.save()
        if key not in self.replies:
            self.missing_count += 1
            raise NoAnswerError("No reply is recorded for this prompt; record one.")
        kept = self.replies[key]
        return Reply(kept["text"], kept["finish"], Usage(**kept["usage"]))

    async def record(self, request: Request) -> Reply:
        assert self._real
        return await self._real.complete(request)

    async def aclose(self) -> None:
        pass

    def save(self) -> None:
        text = json.dumps(self.replies, sort_keys=True)
        self._path.write_bytes(gzip.compress(text.encode(), mtime=0))
