"""Which episode is open, who answers it, and asking them."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from goldcall.agent import Agent, Format, Outside, Place, Working, advance, finished, tries
from goldcall.agents import is_local, make_agent
from goldcall.assistants import Assistants
from goldcall.consulting import Consulting
from goldcall.dialogues import Act, Attempt, Call, Consultation, Dialogue, Episode, Result, UserError
from goldcall.live import live_world
from goldcall.runs import new_name, open_run
from goldcall.scoring.replies import rouge_l
from goldcall.settings import Settings
from goldcall.store import Journal
from goldcall.strategies import new_episode
from goldcall.suites import CHAT, ROLLED_BACK, Suite

from .front import Front
from .live import LiveCalls
from .session import Line, Session

if TYPE_CHECKING:
    from goldcall.batch.runner import Batch

    from .browser import Browser

PERSON = "you"
"""The model of an attempt that the user typed."""


class Workbench:
    front: Front

    def __init__(self, settings: Settings, suite: Suite) -> None:
        self.settings, self.suite = settings, suite
        self.agent: Agent = make_agent(settings, suite)
        self._assistants = Assistants(settings, self.agent.model)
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
        self.consulted: list[Consultation] = []
        """The same, of the judge and the simulator."""
        self._job: asyncio.Task[Any] | None = None
        self.loading = 0
        self._ready = False
        self._formats: dict[str, Format] = {self.agent.format.name: self.agent.format}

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

    def format_of(self, attempt: Attempt) -> Format:
        """The format that an attempt was made in or, if that is not to be had, the present one."""
        return self._formats.get(attempt.format, self.agent.format)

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
        line.episode = replace(episode, edited=self._is_edited(episode))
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
            await asyncio.to_thread(rouge_l, "", "")
        finally:
            self.loading -= 1
            self.front.changed()
        self._ready = model is self.agent.model

    async def ask(self, episode: Episode, live: bool = True) -> Episode:
        if not self._ready:
            await self.warm_up()
        if episode.mode == "free" and self.agent.format.name == "paper":
            raise UserError("The paper format has no prompt for a free-running step. Choose another with /format.")
        emit = self.front.live if live and self.front.streams else None
        after = await advance(episode, self.agent, self.suite, emit, self.outside(episode.dialogue.id))
        self.spent.append(after.attempts[-1])
        return after

    async def step(self) -> Attempt:
        """Ask the model once. The caller holds `working`."""
        line = self.line
        if self._unassessed(line.episode):  # the judge gave no answer last time
            await self._assess(line)
            return line.episode.attempts[-1]
        if finished(line.episode):
            over = "This dialogue is over. /next opens the next one."
            raise UserError("Type what to say next." if self.chatting else over)
        self.put(await self.ask(line.episode), line)
        self.front.stepped()
        if self._unassessed(line.episode):
            await self._assess(line)
        return line.episode.attempts[-1]

    def outside(self, dialogue: str) -> Outside:
        async def caller(call: Call, place: Place) -> Result:
            assert self.live_calls
            if self.batch and self.batch.settings.mode == "free":
                raise UserError("A batch is making live calls, and this one would change what it meets. /stop ends it.")
            return await self.live_calls.call(call, place)

        held = partial(self.session.held, dialogue)
        return Outside(self._consulting(dialogue), self.session.pending, held, caller=caller)

    def _consulting(self, dialogue: str, stored: Iterable[Consultation] = ()) -> Consulting:
        def keep(consultation: Consultation) -> None:
            self.consulted.append(consultation)
            self.session.consulted(dialogue, consultation)

        return Consulting(self._assistants.models.__getitem__, dialogue, stored, keep)

    async def judgements(self) -> list[Consultation]:
        """What the judge has said here, and of the open line in the open run."""
        stored = await asyncio.to_thread(self.browser.consultations, self.line) if self.browser else []
        return [each for each in (*stored, *self.consulted) if each.model == self.settings.judge]

    def _unassessed(self, episode: Episode) -> bool:
        due = episode.attempts and episode.findings is None and not episode.edited and finished(episode)
        return bool(due) and self.suite.assesses(episode)

    async def _assess(self, line: Line) -> None:
        for call in self.suite.live_probes(line.episode):
            if self.live_calls and not await self.live_calls.allows(call):
                raise UserError("The episode cannot be scored without that call. /step asks you again.")
        ROLLED_BACK.set(bool(self.live_calls and self.live_calls.is_undone(line.episode)))
        self.front.live(Working("Scoring the episode"))
        ask = self._consulting(line.episode.dialogue.id, await self.judgements())
        self.put(replace(line.episode, findings=await self.suite.assess(line.episode, ask)), line)
        self.front.assessed()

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
        await self._assistants.close()
        await self.agent.model.close()

    async def _become(self, settings: Settings, agent: Agent) -> None:
        await self.stop()
        old = self.agent.model
        # gold writes in one format, so it is made anew; any other model stays loaded
        if settings.model != "gold" and (settings.model, settings.api_base) == (old.name, self.settings.api_base):
            agent = dataclasses.replace(agent, model=old)
        self.settings, self.agent = settings, agent
        self._formats[agent.format.name] = agent.format
        await self._assistants.close()
        self._assistants = Assistants(settings, agent.model)
        if agent.model is not old:
            self._ready = False
            await old.close()

    def _is_edited(self, episode: Episode) -> bool:
        """Worked out afresh, since an undo or a fork may have left the edits behind."""
        acts = [attempt.turn for attempt in tries(episode) if isinstance(attempt.turn, Act)]
        return (
            episode.dialogue is not self.suite.by_id.get(episode.dialogue.id)
            or any(attempt.model == PERSON for attempt in tries(episode))
            or any(result.origin in ("edited", "declined") for act in acts for result in act.results)
        )

    def _new_live_calls(self) -> LiveCalls | None:
        world = live_world(self.suite)
        return LiveCalls(world, self.session.name, lambda: self.front, self.settings.allow_live) if world else None

    def _new_session(self) -> Session:
        def start(name: str) -> Journal:
            return open_run(name, "session", self.settings, self.suite, self.agent.format)

        return Session(new_name("session", self.suite.name), self.suite, start)


def first(episode: Episode, count: int) -> Episode:
    """The episode as it stood after `count` attempts."""
    kept = episode.attempts[:count]
    return replace(episode, attempts=kept, dropped=episode.dropped[: len(kept) + 1], findings=None)
