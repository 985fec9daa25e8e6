"""How long to wait before another try, and how many requests to have in flight."""

import asyncio
import math
import random
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

_GROWTH = 0.125  # of the limit, with each answer: it doubles in six rounds of requests


@dataclass(frozen=True)
class RetryPolicy:
    """By default the waits add up to more than a minute, which is the span of most rate limits."""

    retries: int = 10
    first_wait: float = 0.5
    longest_wait: float = 30.0
    longest_retry_after: float = 600.0
    sleep: Callable[[float], Awaitable[object]] = asyncio.sleep

    def wait(self, failures: int, retry_after: float) -> float:
        """Seconds before the next try. The jitter keeps requests that failed together from returning together."""
        backoff = min(self.longest_wait, self.first_wait * 2.0 ** (failures - 1))
        earliest = max(backoff / 2, min(retry_after, self.longest_retry_after))
        return earliest + random.uniform(0, backoff / 2)


class Gate:
    """A limit on the requests in flight. There is none until the provider complains, and it rises with each answer."""

    def __init__(self) -> None:
        self.limit = math.inf
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def __aenter__(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # it was given a place just before
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._in_flight -= 1
        self._admit()

    def narrow(self) -> None:
        """Call inside the gate, on a rate limit. The others in flight are the most that the provider is taking."""
        # Few may be in flight by chance, so one complaint at most halves a limit.
        lowest = self.limit / 2 if math.isfinite(self.limit) else 1
        self.limit = max(1, lowest, min(self.limit, self._in_flight - 1))

    def widen(self) -> None:
        self.limit += _GROWTH

    def _admit(self) -> None:
        while self._waiting and self._in_flight + 1 <= self.limit:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(None)
