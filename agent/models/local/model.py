"""The `local` model, as the loop sees it."""

import asyncio
import itertools
import os
from pathlib import Path

from goldcall.dialogues import Reply, Request, sanitize_data

from ...view import Observation
from ..base import Emit, ModelError, ModelUnusable, TooLong
from .child import Child
from .messages import Job
from .names import DEFAULT_REPOSITORY

_DEFAULTS = {"temperature": 0, "max_tokens": 256}


class LocalModel:
    """`name` is `local` or `local/X`. Downloads and converted files go in `cache`."""

    DEFAULT = DEFAULT_REPOSITORY

    def __init__(self, name: str, cache: Path) -> None:
        self.name = name
        self._cache = cache
        self._child: Child | None = None
        self._turn = asyncio.Lock()
        self._numbers = itertools.count(1)
        self._closings = 0

    @staticmethod
    def threads() -> int:
        return threads()

    @staticmethod
    def obstacle(folder: Path) -> str:
        """Why a model with this folder's configuration and tokenizer would not run; empty if it would."""
        from .convert import read_config
        from .vocabulary import read_vocabulary

        try:
            read_vocabulary(folder, read_config(folder).vocab_size)
        except ModelUnusable as error:
            return str(error)
        return ""

    async def load(self, emit: Emit | None = None) -> None:
        closings = self._closings
        async with self._turn:
            await self._loaded(closings, emit)

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        sent = _as_sent(request)
        body = sent.settings | {"messages": sent.messages} | ({"tools": sent.tools} if sent.tools else {})
        closings = self._closings
        async with self._turn:
            child, number = await self._loaded(closings, emit), next(self._numbers)
            child.send(Job(number, body))
            try:
                return sent, await self._outcome(child, number, emit)
            except BaseException:
                child.send(Job(next(self._numbers)))
                raise

    async def close(self) -> None:
        child, self._child = self._child, None
        self._closings += 1
        if child:
            await child.close()

    async def _loaded(self, closings: int, emit: Emit | None) -> Child:
        if closings != self._closings:  # a caller that was still queued must not bring it back
            raise ModelError(f"{self.name}: the model was closed.")
        if self._child and self._child.usable:
            return self._child
        if self._child:
            self._child.kill()
        child = self._child = Child(self.name, self._cache, threads())
        try:
            await self._outcome(child, 0, emit)
        except BaseException:
            self._child = None
            child.kill()
            raise
        return child

    async def _outcome(self, child: Child, number: int, emit: Emit | None) -> Reply:
        while report := await child.reports.get():
            if report.number != number:  # the tail of a request that was stopped
                continue
            if report.error:
                kind = ModelUnusable if report.unusable else TooLong if report.too_long else ModelError
                raise kind(f"{self.name}: {report.error}")
            if report.reply:
                return report.reply
            if emit and (event := report.streamed or report.working):
                emit(event)
        if child is not self._child:
            raise ModelError(f"{self.name}: the model was closed.")
        ended = f"{self.name}: the model's process ended with status {child.status}"
        if number:
            raise ModelError(f"{ended}. The next request starts it again.")
        raise ModelUnusable(f"{ended} while loading. Check that the file is whole and that it fits in memory.")


def threads() -> int:
    """Half the cores. Threads wait for each other at every layer, so one that lacks a core slows them all."""
    if asked := os.environ.get("GOLDCALL_THREADS", "").strip():
        if not (asked.isdecimal() and 1 <= int(asked) <= 512):
            raise ModelUnusable(f"GOLDCALL_THREADS must be a whole number from 1 to 512, not {asked!r}.")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores // 2, 8))


def _as_sent(request: Request) -> Request:
    messages = [{key: value for key, value in message.items() if key != "echo"} for message in request.messages]
    settings = _DEFAULTS | {key: value for key, value in request.settings.items() if value is not None}
    return Request(sanitize_data(messages), sanitize_data(request.tools), sanitize_data(settings))
