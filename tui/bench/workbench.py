"""Which episode is open, and who answers it."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from goldcall.agent import Agent, Cause, Format, diagnose, observe
from goldcall.agents import is_local, make_agent
from goldcall.assistants import Assistants
from goldcall.dialogues import Attempt, AuxiliaryCall, Dialogue, Episode, UserError
from goldcall.live import live_toolset
from goldcall.runs import new_name, open_run
from goldcall.scoring.text import rouge_l
from goldcall.settings import Settings
from goldcall.store import Journal
from goldcall.strategies import new_episode
from goldcall.suites import CHAT, Suite

from .editing import first, is_edited
from .front import Front
from .live import LiveCalls
from .session import Line, Session

if TYPE_CHECKING:
    from goldcall.batch.runner import Batch

    from .browser import Browser

_DIAGNOSED = 30_000  # characters


class Workbench:
    front: Front

    def __init__(self, settings: Settings, suite: Suite) -> None:
        self.settings, self.suite = settings, suite
        self.data: str | None = None
        """The --data that was given, which outlasts the settings of a run that is opened."""
        self.agent: Agent = make_agent(settings, suite)
        self.assistants = Assistants(settings, self.agent.model)
        self.session = self._new_session()
        self.live_calls = self._new_live_calls()
        self.last_words = ""
        """What closing rolled back, and what it could not."""
        self.line = Line(self.fresh(suite.dialogues[0]))
        self.lines = [self.line]
        """Every branch of every dialogue opened so far, the latest used last."""
        self.cursor: int | None = None
        """The selected attempt; None follows the latest."""
        self.block: tuple[Literal["user", "result"], int] | None = None
        """What the TUI's cursor is on, for editing: a user turn by its index, or a result by its call's."""
        self.show_gold = True
        self.browser: Browser | None = None
        self.batch: Batch | None = None
        self.spent: list[Attempt] = []
        """Every answer asked for here, undone ones too."""
        self.consulted: list[AuxiliaryCall] = []
        """The same, of the judge and the simulator."""
        self._job: asyncio.Task[Any] | None = None
        self.loading = 0
        self.ready = False
        self._formats: dict[str, Format] = {self.agent.format.name: self.agent.format}
        self._causes: dict[int, tuple[Attempt, list[Cause]]] = {}

    @property
    def episode(self) -> Episode:
        return self.line.episode

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def chatting(self) -> bool:
        """A suite of APIs with no dialogues yet has an empty chat in their place."""
        dialogue, listed = self.episode.dialogue, self.suite.by_id.get(self.episode.dialogue.id)
        return listed is None or (dialogue.id == CHAT and not listed.turns)

    @property
    def selected(self) -> int:
        """The index of the attempt that commands act on."""
        if not self.episode.attempts:
            raise UserError("No step has been taken yet. /step asks the model.")
        return len(self.episode.attempts) - 1 if self.cursor is None else self.cursor

    @property
    def branches(self) -> list[Line]:
        """The open dialogue's in this mode, in the order made."""
        here = (self.episode.dialogue.id, self.episode.mode)
        same = (each for each in self.lines if (each.episode.dialogue.id, each.episode.mode) == here)
        return sorted(same, key=lambda line: line.born)

    def causes(self, index: int) -> list[Cause]:
        """Why a step may have failed. Each redraw asks, so it is worked out once, and from a runaway reply's start."""
        attempt = self.episode.attempts[index]
        if id(attempt) not in self._causes:
            start = replace(attempt, reply=replace(attempt.reply, text=attempt.reply.text[:_DIAGNOSED]))
            format = self._formats.get(attempt.format, self.agent.format)
            self._causes[id(attempt)] = (
                attempt,
                diagnose(start, observe(first(self.episode, index), self.suite), format),
            )
        return self._causes[id(attempt)][1]

    def fresh(self, dialogue: Dialogue) -> Episode:
        return new_episode(dialogue, self.settings, self.suite)

    def go(self, line: Line, cursor: int | None = None) -> None:
        self.lines = [*(each for each in self.lines if each is not line), line]
        self.line, self.cursor, self.block = line, cursor, None
        self.front.changed()

    def open(self, dialogue: Dialogue) -> None:
        """Go to where a dialogue was left in this mode, or to its beginning."""
        wanted = (dialogue.id, self.settings.mode)
        left = (each for each in reversed(self.lines) if (each.episode.dialogue.id, each.episode.mode) == wanted)
        self.go(next(left, None) or Line(self.fresh(dialogue)))

    def put(self, episode: Episode, line: Line | None = None) -> None:
        """Make `episode` that of `line`, or of a new branch; go there, and store it."""
        line = line or Line(episode)
        line.episode = replace(episode, edited=is_edited(episode, self.suite))
        self.go(line)
        self.session.keep(line)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Marks the one job that may ask the model. `stop` cancels it."""
        if self._job:
            raise UserError("The model is still at work. Esc or /stop ends that.")
        self._job = asyncio.current_task()
        self.front.changed()
        try:
            yield
        finally:
            self._job = None
            self.front.changed()

    async def stop(self) -> None:
        if (job := self._job) and job is not asyncio.current_task():
            job.cancel()
            await asyncio.wait([job])

    async def warm_up(self) -> None:
        """Load the model and the scorer, off the event loop."""
        model = self.agent.model
        self.loading += 1
        try:
            await model.load(self.front.live)
            await asyncio.to_thread(rouge_l, "load", "load")  # texts with no word in common would load nothing
        finally:
            self.loading -= 1
            self.front.changed()
        self.ready = model is self.agent.model

    async def configure(self, **changes: Any) -> None:
        """Change settings. If they do not go together, nothing changes."""
        settings = replace(self.settings, **changes)
        if "constrain" not in changes and not is_local(settings.model):
            settings = replace(settings, constrain=False)
        template = "" if "format" in changes else self.agent.format.source  # its file may have changed or gone
        await self._become(settings, make_agent(settings, self.suite, template))
        self.front.changed()

    async def move_to(self, settings: Settings, suite: Suite, template: str) -> None:
        """Take over a stored run's settings. Its dialogues may be others, so a new session begins."""
        await self._become(settings, make_agent(settings, suite, template))
        if self.live_calls and (rolled := await self.live_calls.clear()):
            self.front.tell(rolled)
        self.session.close()
        await self.suite.close()
        self.suite = suite
        self.session = self._new_session()
        self.live_calls = self._new_live_calls()
        self.lines = []
        self.open(suite.dialogues[0])

    async def close(self) -> None:
        await self.stop()
        if self.live_calls:
            self.last_words = await self.live_calls.clear()
        self.session.close()
        await self.suite.close()
        await self.assistants.close()
        await self.agent.model.close()

    async def _become(self, settings: Settings, agent: Agent) -> None:
        await self.stop()
        old = self.agent.model
        # gold writes in one format, so it is made anew; any other model stays loaded
        if settings.model != "gold" and (settings.model, settings.api_base) == (old.name, self.settings.api_base):
            agent = dataclasses.replace(agent, model=old)
        self.settings, self.agent = settings, agent
        self._formats[agent.format.name] = agent.format
        await self.assistants.close()
        self.assistants = Assistants(settings, agent.model)
        if agent.model is not old:
            self.ready = False
            await old.close()

    def _new_live_calls(self) -> LiveCalls | None:
        toolset = live_toolset(self.suite)
        return LiveCalls(toolset, self.session.name, lambda: self.front, self.settings.allow_live) if toolset else None

    def _new_session(self) -> Session:
        def start(name: str) -> Journal:
            return open_run(name, "session", self.settings, self.suite, self.agent.format)

        return Session(new_name("session", self.suite.name), self.suite, start)
