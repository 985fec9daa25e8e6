"""A debugging session's state: the open episode and its branches, the job under way, and the agent and its settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from goldcall.agent import Model, ModelAgent, Working, is_finished, public_url
from goldcall.dialogues import Attempt, AuxiliaryCall, Dialogue, Episode, UserError, redact_data
from goldcall.options import Trait
from goldcall.own_agent import reload_agent
from goldcall.runs.agents import AGENT, identify_server, make_agent, make_client, make_format
from goldcall.runs.client import ModelClient
from goldcall.runs.header import new_run_name, open_journal
from goldcall.runs.live import live_toolset
from goldcall.selection import open_suite, stamp_suite_files
from goldcall.settings import ROLES, RunOptions, Settings, is_free, is_local, option_names
from goldcall.step import new_episode
from goldcall.store import CheckpointEntry, Journal
from goldcall.suite import Suite
from goldcall.suites.custom.toolsets import CHAT

from .branches import Branch, PendingStep, SessionWriter
from .edits import is_edited, rewind
from .frontend import Frontend
from .live_calls import LiveCalls

if TYPE_CHECKING:
    from goldcall.reports.causes import Cause
    from goldcall.runs.batch import Batch
    from goldcall.runs.stored import StoredRun

    from .browser import RunBrowser
    from .overview import Overview

BUSY = "The model is still at work. Esc or /stop ends that."


class Session:
    frontend: Frontend
    """Set by the frontend that shows this session."""

    def __init__(self, settings: Settings, suite: Suite, transport: str | None = None) -> None:
        self.settings, self.suite, self.transport = settings, suite, transport
        self.suite_files = stamp_suite_files(settings)
        """The suite's files as they were when it was opened."""
        self.data: str | None = None
        """The --data of the command line. It still applies after a stored run's settings are loaded."""
        self._headers = settings.headers
        self._header_server = _remote_server(settings)
        """The first server that the session uses. `--header` goes to no other, whatever /model or /runs chooses."""
        self._chosen_servers = list_servers(settings)
        """The addresses that the user gave. Any other comes from a journal, which may be anybody's."""
        self.client, self.agent = _make_client_and_agent(settings, suite, self.transport)
        self.browser: RunBrowser | None = None
        self.read_only_run: StoredRun | None = None
        """The run that gave the settings, if its suite was refused. They may then name anybody's files and code."""
        self.overviews: list[Overview] = []
        """The open run's causes, and the trial and the comparison that followed. The last is the one in use."""
        self.batch: Batch | None = None
        self.writer = self._new_writer()
        self.live_calls = self._new_live_calls()
        self.rollback_report = ""
        """What `close` rolled back, and what it could not."""

        self.branch = self.new_branch(suite.dialogues[0])
        self.branches = [self.branch]
        """Every branch of every dialogue opened so far, the most recently used last."""
        self.cursor: int | None = None
        """The index of the selected attempt. None follows the latest."""
        self.selected_block: tuple[Literal["user", "result"], int] | None = None
        """What /edit acts on in the TUI: a user turn by its index, or a tool result by its call's index."""
        self.show_gold = True
        self.breakpoints: list[str] = []
        """Names of tools and of error classes, and `search`."""
        self.checkpointed_replies: dict[str, CheckpointEntry] = {}
        """By key, the replies that the open session never ran. Their steps pause before they run."""

        self.requested_attempts: list[Attempt] = []
        """Every attempt that the model made in this session, undone ones too."""
        self.auxiliary_calls: list[AuxiliaryCall] = []
        """Every request that this session sent to a judge, a simulator or a simulated user."""
        self.loads_running = 0
        self.model_loaded = False
        self._job: asyncio.Task[Any] | None = None
        self._causes: dict[int, tuple[Attempt, Cause | None]] = {}

    # The open episode

    @property
    def episode(self) -> Episode:
        return self.branch.episode

    @property
    def pending(self) -> PendingStep | None:
        return self.branch.pending

    @property
    def selected_pending(self) -> PendingStep | None:
        """The pending step, which commands act on unless the user has selected an earlier one."""
        return self.pending if self.cursor is None else None

    @property
    def suite_dialogue(self) -> Dialogue:
        """The open dialogue as the suite has it, without edits. For a chat, the suite's first dialogue."""
        return self.suite.by_id.get(self.episode.dialogue.id, self.suite.dialogues[0])

    @property
    def chatting(self) -> bool:
        """Whether the open episode is a free chat. A suite of tools with no dialogues lists one empty chat."""
        listed = self.suite.by_id.get(self.episode.dialogue.id)
        return listed is None or (listed.id == CHAT and not listed.turns)

    @property
    def selected(self) -> int:
        """The index of the attempt that commands act on."""
        if not self.episode.attempts:
            raise UserError("No step has been taken yet. /step asks the model.")
        return len(self.episode.attempts) - 1 if self.cursor is None else self.cursor

    @property
    def selected_attempt(self) -> Attempt:
        return self.episode.attempts[self.selected]

    def episode_before_selected(self) -> Episode:
        """The episode as it was just before the selected step, or as it is if no step has been taken."""
        if self.episode.attempts:
            return rewind(self.episode, self.selected)
        if is_finished(self.episode):
            raise UserError("This dialogue has no step to ask for.")
        return self.episode

    def likely_cause(self, index: int) -> "Cause | None":
        """The open run's cause for one of its steps, or else the cause that the step shows by itself."""
        attempt = self.episode.attempts[index]
        if not attempt.verdict.counted_error:
            return None
        if self.browser and (cause := self.browser.cause_of(attempt)):
            return cause if cause.is_known else None
        if id(attempt) not in self._causes:  # every redraw needs it
            from goldcall.reports.causes import explain_step  # late, since the first frame does not need the reports

            self._causes[id(attempt)] = (attempt, explain_step(self.suite, self.episode, attempt))
        return self._causes[id(attempt)][1]

    # Branches

    @property
    def branches_by_age(self) -> list[Branch]:
        return sorted(self.branches, key=lambda branch: branch.created)

    @property
    def sibling_branches(self) -> list[Branch]:
        """The branches of the open dialogue in the open episode's mode, oldest first."""
        wanted = (self.episode.dialogue.id, self.episode.mode)
        return [branch for branch in self.branches_by_age if _dialogue_and_mode(branch) == wanted]

    def new_branch(self, dialogue: Dialogue) -> Branch:
        return Branch(new_episode(dialogue, self.settings, self.suite.info))

    def switch_to(self, branch: Branch, cursor: int | None = None) -> None:
        self.branches = [*(other for other in self.branches if other is not branch), branch]
        self.branch, self.cursor, self.selected_block = branch, cursor, None
        self.frontend.session_changed()

    def open_dialogue(self, dialogue: Dialogue) -> None:
        """Switch to the dialogue's most recently used branch in this mode, or to its beginning."""
        wanted = (dialogue.id, self.settings.mode)
        earlier = (branch for branch in reversed(self.branches) if _dialogue_and_mode(branch) == wanted)
        self.switch_to(next(earlier, None) or self.new_branch(dialogue))

    def show_stored_branch(self, branch: Branch, cursor: int | None = None) -> None:
        """A branch of its dialogue that has no step gives way to it, or it would be shown as the second of two."""
        dialogue = branch.episode.dialogue
        self.branches = [
            other for other in self.branches if other.episode.attempts or other.episode.dialogue is not dialogue
        ]
        self.switch_to(branch, cursor)

    def adjacent_dialogue(self, offset: int) -> Dialogue | None:
        """The suite's dialogue at `offset` from the one last visited. Chats do not count."""
        ids = list(self.suite.by_id)
        visited = (branch.episode.dialogue.id for branch in reversed(self.branches))
        index = next((ids.index(name) for name in visited if name in ids), 0) + offset
        return self.suite.dialogues[index] if 0 <= index < len(ids) else None

    def commit(self, episode: Episode, branch: Branch | None = None) -> None:
        """Put `episode` on `branch`, or on a new branch; switch to it, and store it."""
        branch = branch or Branch(episode)
        branch.episode = replace(episode, edited=is_edited(episode, self.suite))
        branch.pending, branch.undone = None, []
        self.switch_to(branch)
        if branch.id is not None or not (self.browser and self.browser.holds(branch.episode)):
            self.writer.write_branch(branch)  # looking through a stored run makes no new one

    # The job under way

    @property
    def busy(self) -> bool:
        return self._job is not None

    @asynccontextmanager
    async def exclusive_job(self) -> AsyncIterator[None]:
        """Make the current task the only one that may take steps. `stop` cancels it."""
        if self._job:
            raise UserError(BUSY)
        self._job = asyncio.current_task()
        self.frontend.session_changed()
        try:
            yield
        finally:
            self._job = None
            self.frontend.session_changed()

    async def stop(self) -> None:
        if (job := self._job) and job is not asyncio.current_task():
            job.cancel()
            await asyncio.wait([job])

    # Models and settings

    @property
    def model(self) -> Model:
        """The agent's model. It outlasts a change of settings that does not concern it, whereas the client does not."""
        return self.client.models[AGENT]

    async def load_model(self) -> None:
        """Load the model, off the event loop."""
        model = self.model
        self.loads_running += 1
        try:
            await self.agent.model.load(self.frontend.show_event)
        finally:
            self.loads_running -= 1
            self.frontend.session_changed()
        self.model_loaded = model is self.model

    async def configure(self, **changes: Any) -> None:
        """Change some settings. If the result is invalid, nothing changes."""
        settings = self.settings.replace(**changes)
        self._chosen_servers |= list_servers(Settings().replace(**changes))
        if "constrain" not in changes and not is_local(settings.model):
            settings = settings.replace(constrain=False)
        template = "" if "format" in changes else self.agent.format.source  # its file may have changed or gone
        suite = self.suite.dataset.build_suite(settings) if "judge" in changes else self.suite
        await self.set_agent(settings, suite, template, new_headers="headers" in changes)
        self.suite = suite
        if self.live_calls and "allow_live" in changes:
            self.live_calls.allowed = settings.allow_live
        self.frontend.session_changed()

    @property
    def has_server(self) -> bool:
        """Whether some of the suite's tools are an MCP server's, which stops when the suite is closed."""
        return any(toolset.source and toolset.source.close for toolset in self.suite.dataset.toolsets.values())

    def require_suite(self) -> None:
        """Refuse to load what the settings name, if they are those of a run whose suite was refused."""
        if self.read_only_run:
            raise self.read_only_run.missing_suite_error()

    async def open_suite(self, settings: Settings) -> str:
        """Open the suite that these settings name, in a new journal, and return a report of the rollback.

        If the suite cannot be opened with them, nothing changes.
        """
        if self.batch:
            raise UserError(f"The batch {self.batch.name} is using this suite. /stop ends it.")
        await self.stop()
        self._chosen_servers |= list_servers(settings) - list_servers(self.settings)
        async with self.exclusive_job():
            self.frontend.show_event(Working(f"Opening {settings.suite}"))
            settings = await asyncio.to_thread(reload_agent, settings)
            suite = await asyncio.to_thread(open_suite, settings)
            try:
                await asyncio.to_thread(suite.prepare)
                template = self.agent.format.source if settings.format == self.settings.format else ""
                await self.set_agent(settings, suite, template, settings.headers != self.settings.headers)
            except BaseException:
                await suite.dataset.close()
                raise
        dialogue = suite.by_id.get(self.episode.dialogue.id, suite.dialogues[0])
        report = await self.replace_suite(suite, None)
        self.open_dialogue(dialogue)
        return report

    async def replace_suite(self, suite: Suite, browser: "RunBrowser | None") -> str:
        """Roll back the old suite's live calls and close its journal. The caller opens a dialogue."""
        report = await self.roll_back_live_calls()
        self.writer.close()
        await self.suite.dataset.close()
        self.suite, self.browser, self.overviews, self.checkpointed_replies = suite, browser, [], {}
        self.read_only_run = browser.run if browser and browser.run.suite is None else None
        self.suite_files = stamp_suite_files(self.settings)
        self.writer = self._new_writer()
        self.live_calls = self._new_live_calls()
        self.branches = []
        return report

    async def roll_back_live_calls(self) -> str:
        """Roll back every live call, and return a report."""
        return await self.live_calls.roll_back_all() if self.live_calls else ""

    async def close(self) -> None:
        await self.stop()
        self.rollback_report = await self.roll_back_live_calls()
        self.writer.close()
        await self.suite.dataset.close()
        await self.client.close()

    async def set_agent(self, settings: Settings, suite: Suite, template: str, new_headers: bool = False) -> None:
        """`new_headers` says that the user gave the headers in `settings` for the server that those name."""
        headers = settings.headers if new_headers else self._headers
        header_server = (None if new_headers else self._header_server) or _remote_server(settings)
        settings = settings.replace(headers=headers if _remote_server(settings) == header_server else {})
        # An unchanged model stays loaded. The gold model writes in one format, so it is always replaced.
        unchanged = (settings.model, settings.api_base) == (self.model.name, self.settings.api_base)
        kept = self.model if unchanged and not new_headers and settings.model != "gold" else None
        # A journal's placeholders are read as the user's secrets, which its author must not be able to collect.
        if hides_secrets := not list_servers(settings) <= self._chosen_servers:
            names = {*option_names(Trait.ADDRESS), "model", *ROLES}
            settings = settings.replace(**{name: redact_data(settings.to_flat()[name]) for name in names})
        settings = settings.replace(system_text=settings.read_system())  # from here on, only /reload reads the file
        client, agent = _make_client_and_agent(settings, suite, self.transport, template, kept)
        client.hides_secrets = hides_secrets
        await self.stop()
        old_client = self.client
        self.settings, self.client, self.agent = settings, client, agent
        self._headers, self._header_server = headers, header_server
        if kept is None:
            self.model_loaded = False
        await old_client.close(keep=client.models.values())

    def _new_live_calls(self) -> LiveCalls | None:
        if (toolset := live_toolset(self.suite)) is None:
            return None
        return LiveCalls(toolset, self.writer.name, lambda: self.frontend, self.settings.allow_live)

    def _new_writer(self) -> SessionWriter:
        # A journal may come from anybody, so a run whose suite was refused must not make its settings trusted.
        trusted = self.read_only_run is None

        def create_journal(name: str) -> Journal:
            return open_journal(name, "session", self.settings, self.suite, self.agent.format, trusted)

        return SessionWriter(new_run_name("session", self.suite.name), self.suite, create_journal)


def _make_client_and_agent(
    settings: Settings, suite: Suite, transport: str | None, template: str = "", model: Model | None = None
) -> tuple[ModelClient, ModelAgent]:
    format = make_format(settings, suite, template)
    client = make_client(settings, suite, format, RunOptions.from_options({"transport": transport}), model)
    return client, make_agent(settings, suite, format, client.model(AGENT))


def list_servers(settings: Settings) -> set[str]:
    addresses = filter(None, map(settings.to_flat().get, option_names(Trait.ADDRESS)))
    return {public_url(address) for address in addresses}


def _remote_server(settings: Settings) -> str | None:
    has_none = is_free(settings.model) and not settings.api_base
    return None if has_none else identify_server(settings.model, settings.api_base)


def _dialogue_and_mode(branch: Branch) -> tuple[str, str]:
    return branch.episode.dialogue.id, branch.episode.mode
