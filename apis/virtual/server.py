"""The virtual API server: the cache, then a real server if one is named, then a simulator."""

import asyncio
import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from goldcall.dialogues import FileError, UserError

from .answers import Answer, Origin, failure
from .cache import Cache
from .keys import BadInput, Input, read_input, unordered
from .manuals import Manuals
from .pages import Pages
from .places import BadName, Place, locate
from .real import RealServer, usable
from .simulator import Ask, simulate
from .webapi import WebApi

MEMORY = 16 << 20
"""The bytes of cache files that are held in memory."""

# ToolBench's clients tell these by their exact text.
_BAD_INPUT = "Tool input parse error...\n"
_NOT_WORKING = "API not working error..."
_NOT_SIMULATED = "Failed to generate fake response"

_MISS = "The cache has no reply for this call, and the server has no simulator to make one."

_log = logging.getLogger(__name__)


class _Job(NamedTuple):
    place: Place
    asked: str
    """The API's name as it was called."""
    given: Input
    down: bool

    @property
    def file(self) -> str:
        """What is simulated for an API that is down is kept apart, so that an experiment leaves the cache as it was."""
        return f".down/{self.place.file}" if self.down else self.place.file


class VirtualServer:
    """Answers calls to web APIs repeatably. Making one reads only the cache's version.

    Args:
        cache: a `tool_response_cache/` folder. It is made when the first reply is saved.
        tools: a `tools/` folder, whose documentation guides the simulator.
        apis: documentation from queries' `api_list`, for APIs that `tools` lacks.
        ask: the simulator model. Without it, a miss is an error result.
        real: a real server to ask before the simulator.
        save_to: a second cache folder that takes the new replies, so that `cache` is only read.
        down: the share of APIs, from 0 to 1, for which neither the cache nor the real server answers.
        seed: chooses those APIs. Under one seed, a larger share includes a smaller.
    """

    def __init__(
        self,
        cache: Path,
        tools: Path | None = None,
        *,
        apis: Iterable[WebApi] = (),
        ask: Ask | None = None,
        real: RealServer | None = None,
        save_to: Path | None = None,
        down: float = 0.0,
        seed: int = 0,
        memory: int = MEMORY,
    ) -> None:
        if not 0 <= down <= 1:
            raise UserError("The share of APIs that are down must be between 0 and 1.")
        if tools and not tools.is_dir():
            raise FileError(tools, "there is no such folder of tool definitions")
        for folder in (cache, save_to):
            if folder and folder.exists() and not folder.is_dir():
                raise FileError(folder, "a cache must be a folder")
        pages = Pages(memory)
        self._caches = [Cache(folder, pages) for folder in (cache, save_to) if folder]
        self._manuals = Manuals(tools, apis)
        self._ask, self._real, self._down, self._seed = ask, real, down, seed
        self._flights: dict[tuple[object, str, str], asyncio.Future[Answer | Exception | None]] = {}
        self._unsaved: dict[tuple[str, str], str] = {}
        self.counts: Counter[Origin] = Counter()
        """The answers so far, by origin."""

    async def call(self, category: str, tool: str, api: str, tool_input: Any) -> Answer:
        """The reply to a call. Names may be raw or standardised; `tool_input` is JSON text or a parsed object.

        A bad call gets an error reply. What is no fault of the call is raised, and must not be scored: whatever `ask`
        raises, and FileError for a damaged tool definition or a cache that cannot be read or take a reply.
        """
        try:
            answer = await self._answer(locate(category, tool, api), api, tool_input)
        except BadName as error:
            answer = failure(str(error), "server")
        except BadInput:
            answer = failure(_BAD_INPUT, "server")
        self.counts[answer.origin] += 1
        return answer

    def is_down(self, place: Place) -> bool:
        digest = hashlib.sha256(f"{self._seed}/{place.file}".encode()).digest()
        return int.from_bytes(digest[:6]) < self._down * (1 << 48)

    async def close(self) -> None:
        if self._real:
            await self._real.close()

    async def _answer(self, place: Place, asked: str, tool_input: Any) -> Answer:
        if place.api == "chat_with_user":
            return Answer({"error": "", "response": "Chat with user."}, "server")
        job = _Job(place, asked, read_input(tool_input), self.is_down(place))
        if job.down and not self._ask:
            return failure(_NOT_WORKING, "down")
        if cached := await self._cached(job):
            return cached
        return await self._fetch_once(job) if self._ask or self._real else failure(_MISS, "miss")

    async def _cached(self, job: _Job) -> Answer | None:
        for cache in self._caches:
            if text := (await cache.page(job.file)).find(job.given):
                return Answer(json.loads(text), "cache")
        text = self._unsaved.get((job.file, job.given.unordered))
        return Answer(json.loads(text), "cache") if text else None

    async def _fetch_once(self, job: _Job) -> Answer:
        """The first caller fetches, and the others share its outcome. If it is cancelled, the next takes over."""
        loop = asyncio.get_running_loop()
        name = (loop, job.file, job.given.unordered)
        while flight := self._flights.get(name):
            shared = await asyncio.shield(flight)
            if isinstance(shared, Exception):
                raise shared
            if shared:  # a hit, as it would have been had the calls come in turn
                return await self._cached(job) or deepcopy(shared)
        flight = self._flights[name] = loop.create_future()
        outcome: Answer | Exception | None = None
        try:
            async with self._caches[-1].claim(job.file, job.given):
                outcome = await self._cached(job) or await self._fetch(job)
            return outcome
        except Exception as error:
            outcome = error
            raise
        finally:
            del self._flights[name]
            flight.set_result(outcome)

    async def _fetch(self, job: _Job) -> Answer:
        real = await self._real.call(job.place, job.given.value) if self._real and not job.down else None
        if real and usable(real):
            return await self._saved(job, Answer(real, "real"))
        if not self._ask:
            return Answer(real, "real") if real else failure(_NOT_WORKING, "failed")
        api = self._manuals.find(job.place, job.asked)
        reply = await simulate(self._ask, api, job.given.value, await self._examples(job))
        if reply is None:
            return failure(_NOT_SIMULATED, "failed")
        return Answer(reply, "simulator") if reply["error"] else await self._saved(job, Answer(reply, "simulator"))

    async def _examples(self, job: _Job) -> Iterable[tuple[str, str]]:
        """The API's cached calls. One that is down must not be shown the very reply that it is to do without."""
        pages = [await cache.page(job.place.file) for cache in self._caches]
        return (
            (key, text)
            for page in pages
            for key, text in page.replies.items()
            if key != job.given.key and unordered(key) != job.given.unordered
        )

    async def _saved(self, job: _Job, answer: Answer) -> Answer:
        try:
            await self._caches[-1].add(job.file, job.given, answer.reply)
        except (OSError, FileError) as error:
            self._unsaved[job.file, job.given.unordered] = json.dumps(answer.reply)
            cause = error.cause if isinstance(error, FileError) else error.strerror
            _log.warning("Cannot save a reply in %s (%s). It is kept until this process ends.", job.file, cause)
        return answer
