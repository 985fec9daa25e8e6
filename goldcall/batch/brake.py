"""Telling everything that might send a request to send no more."""

import asyncio
from contextlib import suppress

from goldcall.agent import ModelError


class Stopped(ModelError):
    """A request was waiting for its turn, or its next try, when the run stopped."""


class StopSignal:
    def __init__(self) -> None:
        self.reason: str | None = None
        self._pulled = asyncio.Event()

    def pull(self, reason: str) -> None:
        """The first reason stands."""
        self.reason = self.reason or reason
        self._pulled.set()

    async def wait(self) -> None:
        await self._pulled.wait()

    async def sleep(self, seconds: float) -> None:
        """The wait before a retry. Nothing is on its way during it, so it can end the request at no loss."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._pulled.wait()
        if self.reason:
            raise Stopped(self.reason)
