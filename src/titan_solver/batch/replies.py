"""Cache model replies by request, so that a resumed run repeats no model call."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver.batch.journal import Journal
from titan_solver.protocol import Model, Reply, Request
from titan_solver.result import Usage


def compute_request_key(model_name: str, request: Request) -> str:
    """Return the cache key of `request`. Keys are stored, so its inputs must never change."""
    keyed_fields = {
        "prompt": request.prompt,
        "temperature": request.temperature,
        "sample": request.sample,
        "opening": request.opening,
        "closings": request.closings,
        "brief": request.brief,
    }
    return compute_digest([model_name, keyed_fields])


class ReplyCachingModel:
    """Wraps `model` with the reply cache of one row, which all methods run on that row share.

    `cached_replies` maps request keys to reply records. On a cache miss, `before_call` runs first
    and may raise to prevent the call. `save_reply` then receives the key and the new record.
    """

    def __init__(
        self,
        model: Model,
        cached_replies: dict[str, Any],
        before_call: Callable[[], None] = lambda: None,
        save_reply: Callable[[str, Any], None] = lambda key, reply: None,
    ) -> None:
        self.name = model.name
        self._model = model
        self._cached_replies = cached_replies
        self._before_call = before_call
        self._save_reply = save_reply
        self._request_locks: dict[str, asyncio.Lock] = {}

    async def complete(self, request: Request) -> Reply:
        key = compute_request_key(self.name, request)
        async with self._request_locks.setdefault(key, asyncio.Lock()):
            if key not in self._cached_replies:
                self._before_call()
                start_time = time.perf_counter()
                reply = await self._model.complete(request)
                seconds = reply.usage.seconds or time.perf_counter() - start_time
                record = replace(reply, usage=replace(reply.usage, seconds=seconds)).to_dict()
                self._cached_replies[key] = record
                self._save_reply(key, record)
        return Reply.from_dict(self._cached_replies[key])

    async def aclose(self) -> None:
        """Do nothing: the owner of the wrapped model closes it."""


def compute_total_usage(journal: Journal) -> Usage:
    """Return the summed usage of all replies in `journal`."""
    usages = (Usage.from_dict(reply["usage"]) for _, reply in journal.iter_items("replies"))
    return sum(usages, Usage())
