"""A debugging session: the open episode and its branches, its agent, its live calls and the job under way."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from goldcall.agent import (
    Action,
    Agent,
    Checkpoints,
    Emit,
    Model,
    ModelAgent,
    OwnAgent,
    RepeatingAgent,
    Working,
    ask_user,
    awaits_user,
    backtrack,
    calls_in,
    is_finished,
    public_url,
)
from goldcall.apis import CallPosition
from goldcall.dialogues import (
    SEARCH,
    Attempt,
    AuxiliaryCall,
    Call,
    Checkpoint,
    Dialogue,
    Episode,
    ToolResult,
    UserError,
    redact_data,
)
from goldcall.environment import Services
from goldcall.options import Trait
from goldcall.own_agent import reload_agent
from goldcall.runs.agents import AGENT, identify_server, make_agent, make_client, make_format
from goldcall.runs.client import EpisodeModels, ModelClient
from goldcall.runs.header import new_run_name, open_journal
from goldcall.runs.live import live_toolset
from goldcall.selection import open_suite, stamp_suite_files
from goldcall.settings import ROLES, Settings, is_free, is_local, option_names
from goldcall.step import new_episode, open_user, take_step
from goldcall.store import CheckpointEntry, Journal
from goldcall.suite import Suite
from goldcall.suites.custom.toolsets import CHAT

from .branches import Branch, SessionWriter, share_messages
from .breakpoints import SEARCH_BREAKPOINT, PendingStep, StepPaused, check_breakpoints, read_unfinished_steps
from .edits import is_edited, rewind
from .frontend import Frontend
from .live_calls import LiveCalls
from .user_turns import YOUR_TURN, awaits_person

if TYPE_CHECKING:
    from goldcall.reports.causes import Cause
    from goldcall.runs.batch import Batch

    from .browser import RunBrowser
    from .overview import Overview

BUSY = "The model is still at work. Esc or /stop ends that."


class Session:
    frontend: Frontend
    """Set by the frontend that shows this session."""

    def __init__(self, settings: Settings, suite: Suite) -> None:
        self.settings, self.suite = settings, suite
        self.suite_files = stamp_suite_files(settings)
        """The suite's files as they were when it was opened."""
        self.data: str | None = None
        """The --data of the command line. It still applies after a stored run's settings are loaded."""
        self._headers = settings.headers
        self._header_server = _remote_server(settings)
        """The first server that the session uses. `--header` goes to no other, whatever /model or /runs chooses."""
        self._chosen_servers = _list_servers(settings)
        """The addresses that the user gave. Any other comes from a journal, which may be anybody's."""
        self.client, self.agent = _make_client_and_agent(settings, suite)
        self.browser: RunBrowser | None = None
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
        self.kept_replies: dict[str, CheckpointEntry] = {}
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

    def is_by_current_agent(self, attempt: Attempt) -> bool:
        return (attempt.model, attempt.format) == (self.agent.model.name, self.agent.format.name)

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

    def commit(self, episode: Episode, branch: Branch | None = None) -> None:
        """Put `episode` on `branch`, or on a new branch; switch to it, and store it."""
        branch = branch or Branch(episode)
        branch.episode = replace(episode, edited=is_edited(episode, self.suite))
        branch.pending, branch.undone = None, []
        self.switch_to(branch)
        if branch.id is not None or not (self.browser and self.browser.holds(branch.episode)):
            self.writer.write_branch(branch)  # looking through a stored run makes no new one

    # Taking steps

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

    async def step(self) -> Attempt | None:
        """Take one step on the open branch, and review the episode if that ends it. Call it in `exclusive_job`.

        Returns None if a breakpoint stopped it. The next call then runs the step that is pending.
        """
        branch, pending = self.branch, self.pending
        if self._needs_review(branch.episode):  # the judge failed after the last step
            await self._review(branch)
            return branch.episode.attempts[-1]
        if is_finished(branch.episode):
            over = "This dialogue is over. /next opens the next one."
            raise UserError("Type what to say next." if self.chatting else over)
        if awaits_user(branch.episode):
            return await self._ask_user(branch)
        try:
            if pending:
                after = await self.step_with(RepeatingAgent(pending.attempt), branch.episode)
            else:
                after = await self.request_step(branch.episode, may_pause=True)
        except StepPaused as paused:
            self.requested_attempts.append(paused.pending.attempt)
            self.pause(paused.pending, branch)
            return None
        try:
            self.commit(after, branch)
        finally:  # a reply that cannot be stored is still shown, and is stored with the next
            self.frontend.step_added()
        if self._needs_review(branch.episode):
            await self._review(branch)
        if awaits_person(branch.episode):
            self.frontend.show_message(YOUR_TURN)
        attempt = branch.episode.attempts[-1]
        names = (SEARCH_BREAKPOINT if call.name == SEARCH else call.name for call in calls_in([attempt.turn]))
        if isinstance(self.agent, OwnAgent) and (name := next(filter(self.breakpoints.__contains__, names), None)):
            self.frontend.show_message(f"Breakpoint on {name}: your agent made this call in step {attempt.step + 1}.")
            return None
        error_class = attempt.verdict.error_class
        if error_class in self.breakpoints and not (pending and error_class in pending.breakpoints):
            # Only a result or the judge could tell, so it was too late to pause.
            step = attempt.step + 1
            self.frontend.show_message(f"Breakpoint on {error_class}: step {step} has run. /undo takes it back.")
            return None
        return attempt

    async def _ask_user(self, branch: Branch) -> Attempt:
        """Let the simulated user answer a step that was taken while a person had its place."""
        episode = branch.episode
        if awaits_person(episode):
            raise UserError(YOUR_TURN)
        user = open_user(episode, self.suite, self._services(episode, may_pause=False))
        self.commit(await ask_user(episode, user, self.suite.scorer), branch)
        if is_finished(branch.episode):
            self.frontend.episode_reviewed()
        return branch.episode.attempts[-1]

    def pause(self, pending: PendingStep, branch: Branch) -> None:
        branch.pending, branch.undone = pending, []
        self.switch_to(branch)
        choices = "/step or /run goes on, /edit call changes it, /gold takes the gold step, and /drop drops it."
        self.frontend.show_message(f"{pending.describe()} {choices}")

    async def review_if_due(self) -> None:
        """Review the open branch, if it is finished and has not had the review that it needs."""
        if self._needs_review(self.episode):
            async with self.exclusive_job():
                await self._review(self.branch)

    async def request_step(self, episode: Episode, stream: bool = True, may_pause: bool = False) -> Episode:
        """Return `episode` with the model's next attempt. No branch changes.

        With `may_pause`, a breakpoint raises `StepPaused`.
        """
        await asyncio.to_thread(self.suite.prepare)  # a stored run's data may have gone
        if not self.model_loaded:
            await self.load_model()
        if episode.mode == "free" and self.agent.format.name == "paper":
            raise UserError("The paper format has no prompt for a free-running step. Choose another with /format.")
        emit = self.frontend.show_event if stream and self.frontend.streams else None
        after = await self.step_with(self.agent, episode, emit, may_pause)
        self.requested_attempts.append(after.attempts[-1])
        return after

    async def step_with(
        self, agent: Agent, episode: Episode, emit: Emit | None = None, may_pause: bool = False
    ) -> Episode:
        """Every step goes through here, whether the agent is the model or a call that the user typed."""
        after = await take_step(episode, agent, self.suite, self._services(episode, may_pause), emit)
        share_messages(after)
        return after

    async def judge_calls(self) -> list[AuxiliaryCall]:
        """The judge's calls in this session, and those that the open run has for the open branch."""
        stored = await asyncio.to_thread(self.browser.auxiliary_calls, self.branch) if self.browser else []
        calls = (*stored, *self.auxiliary_calls)
        return [call for call in calls if (call.role, call.model) == ("judge", self.settings.judge)]

    def _services(self, episode: Episode, may_pause: bool) -> Services:
        store_checkpoint = partial(self.writer.write_checkpoint, episode.dialogue.id)
        after_saving = partial(self._check_breakpoints, backtrack(episode)) if may_pause else None
        return Services(
            models=self._auxiliary_models(episode),
            checkpoints=Checkpoints(self.writer.checkpoints, store_checkpoint, after_saving),
            call_live=self._call_live,
        )

    async def _check_breakpoints(self, episode: Episode, action: Action, checkpoint: Checkpoint) -> None:
        try:
            await check_breakpoints(self.breakpoints, episode, self.suite, action, checkpoint.key in self.kept_replies)
        except StepPaused:
            # The branch holds the reply from here on. A retry, or a step after /drop, must ask the model again.
            self.writer.checkpoints.pop(checkpoint.key, None)
            self.kept_replies.pop(checkpoint.key, None)
            raise

    def _auxiliary_models(self, episode: Episode, stored: Iterable[AuxiliaryCall] = ()) -> EpisodeModels:
        def store(call: AuxiliaryCall) -> None:
            self.auxiliary_calls.append(call)
            self.writer.write_auxiliary_call(episode.dialogue.id, call)

        return EpisodeModels(self.client, episode.dialogue.id, stored=stored, store=store)

    async def _call_live(self, call: Call, position: CallPosition) -> ToolResult:
        assert self.live_calls
        if self.batch and self.batch.settings.mode == "free":
            raise UserError("A batch is making live calls, and this one could change its results. /stop ends it.")
        return await self.live_calls.call(call, position)

    def _needs_review(self, episode: Episode) -> bool:
        if not episode.attempts or episode.labels is not None or episode.edited:
            return False
        return is_finished(episode) and self.suite.scorer.needs_review(episode)

    async def _review(self, branch: Branch) -> None:
        episode = branch.episode
        for call in self.suite.scorer.review_calls(episode):
            if self.live_calls and not await self.live_calls.ask_consent(call):
                raise UserError("The episode cannot be scored without that call. /step asks you again.")
        rolled_back = self.live_calls is not None and self.live_calls.was_rolled_back(episode)
        self.frontend.show_event(Working("Scoring the episode"))
        models = self._auxiliary_models(episode, await self.judge_calls())
        labels = await self.suite.scorer.review(replace(episode, rolled_back=rolled_back), models)
        self.commit(self.suite.scorer.settle(replace(episode, labels=labels)), branch)
        self.frontend.episode_reviewed()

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
        self._chosen_servers |= _list_servers(Settings().replace(**changes))
        if "constrain" not in changes and not is_local(settings.model):
            settings = settings.replace(constrain=False)
        template = "" if "format" in changes else self.agent.format.source  # its file may have changed or gone
        suite = self.suite.dataset.build_suite(settings) if "judge" in changes else self.suite
        await self._set_agent(settings, suite, template, new_headers="headers" in changes)
        self.suite = suite
        if self.live_calls and "allow_live" in changes:
            self.live_calls.allowed = settings.allow_live
        self.frontend.session_changed()

    async def open_suite(self, settings: Settings) -> str:
        """Open the suite that these settings name, in a new journal, and return a report of the rollback.

        If the suite cannot be opened with them, nothing changes.
        """
        if self.batch:
            raise UserError(f"The batch {self.batch.name} is using this suite. /stop ends it.")
        await self.stop()
        self._chosen_servers |= _list_servers(settings) - _list_servers(self.settings)
        async with self.exclusive_job():
            self.frontend.show_event(Working(f"Opening {settings.suite}"))
            settings = await asyncio.to_thread(reload_agent, settings)
            suite = await asyncio.to_thread(open_suite, settings)
            try:
                await asyncio.to_thread(suite.prepare)
                template = self.agent.format.source if settings.format == self.settings.format else ""
                await self._set_agent(settings, suite, template, settings.headers != self.settings.headers)
            except BaseException:
                await suite.dataset.close()
                raise
        dialogue = suite.by_id.get(self.episode.dialogue.id, suite.dialogues[0])
        report = await self.replace_suite(suite, None)
        self.open_dialogue(dialogue)
        return report

    async def replace_suite(self, suite: Suite, browser: "RunBrowser | None") -> str:
        """Roll back the old suite's live calls and close its journal. The caller opens a dialogue."""
        report = await self.live_calls.roll_back_all() if self.live_calls else ""
        self.writer.close()
        await self.suite.dataset.close()
        self.suite, self.browser, self.overviews, self.kept_replies = suite, browser, [], {}
        self.suite_files = stamp_suite_files(self.settings)
        self.writer = self._new_writer()
        self.live_calls = self._new_live_calls()
        self.branches = []
        return report

    async def open_stored_run(self, name: str) -> "RunBrowser":
        """Browse a run, and adopt its settings for further steps. Its suite may differ, so a new journal begins."""
        from .browser import RunBrowser

        browser = await asyncio.to_thread(RunBrowser, name, self.data)
        if self.frontend.has_screens:  # later, they would share the interpreter with the scoring for the header
            await asyncio.to_thread(browser.find_causes)
        await self._set_agent(browser.run.settings, browser.suite, browser.run.header.template)
        if report := await self.replace_suite(browser.suite, browser):
            self.frontend.show_message(report)
        self.open_dialogue(self.suite.dialogues[0])
        await self.restore_kept_replies(browser)
        if warning := self.describe_servers():
            self.frontend.show_message(warning)
        return browser

    def describe_servers(self) -> str:
        servers = ", ".join(sorted(_list_servers(self.settings)))
        return servers and f"Further steps would go, with your keys, to the run's server: {servers}"

    async def restore_kept_replies(self, browser: "RunBrowser") -> None:
        """Let further steps take up the replies that a stored session paid for and never ran."""
        if browser.run.header.kind == "session":
            self.kept_replies = await asyncio.to_thread(read_unfinished_steps, browser.run.path)
            self.writer.checkpoints.update({key: entry.checkpoint for key, entry in self.kept_replies.items()})

    def describe_kept_replies(self) -> str:
        steps = ", ".join(f"{entry.dialogue}#{entry.checkpoint.step + 1}" for entry in self.kept_replies.values())
        return f"A reply was kept but never run at {steps}; a step there takes it up." if steps else ""

    async def roll_back_live_calls(self) -> None:
        if self.live_calls and (report := await self.live_calls.roll_back_all()):
            self.frontend.show_message(report)

    async def close(self) -> None:
        await self.stop()
        if self.live_calls:
            self.rollback_report = await self.live_calls.roll_back_all()
        self.writer.close()
        await self.suite.dataset.close()
        await self.client.close()

    async def _set_agent(self, settings: Settings, suite: Suite, template: str, new_headers: bool = False) -> None:
        """`new_headers` says that the user gave the headers in `settings` for the server that those name."""
        headers = settings.headers if new_headers else self._headers
        header_server = (None if new_headers else self._header_server) or _remote_server(settings)
        settings = settings.replace(headers=headers if _remote_server(settings) == header_server else {})
        # An unchanged model stays loaded. The gold model writes in one format, so it is always replaced.
        unchanged = (settings.model, settings.api_base) == (self.model.name, self.settings.api_base)
        kept = self.model if unchanged and not new_headers and settings.model != "gold" else None
        # A journal's placeholders are read as the user's secrets, which its author must not be able to collect.
        if hides_secrets := not _list_servers(settings) <= self._chosen_servers:
            names = {*option_names(Trait.ADDRESS), "model", *ROLES}
            settings = settings.replace(**{name: redact_data(settings.to_flat()[name]) for name in names})
        settings = settings.replace(system_text=settings.read_system())  # from here on, only /reload reads the file
        client, agent = _make_client_and_agent(settings, suite, template, kept)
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
        trusted = self.browser is None or self.browser.run.suite is not None

        def create_journal(name: str) -> Journal:
            return open_journal(name, "session", self.settings, self.suite, self.agent.format, trusted)

        return SessionWriter(new_run_name("session", self.suite.name), self.suite, create_journal)


def _make_client_and_agent(
    settings: Settings, suite: Suite, template: str = "", model: Model | None = None
) -> tuple[ModelClient, ModelAgent]:
    format = make_format(settings, suite, template)
    client = make_client(settings, suite, format, model=model)
    return client, make_agent(settings, suite, format, client.model(AGENT))


def _list_servers(settings: Settings) -> set[str]:
    addresses = filter(None, map(settings.to_flat().get, option_names(Trait.ADDRESS)))
    return {public_url(address) for address in addresses}


def _remote_server(settings: Settings) -> str | None:
    has_none = is_free(settings.model) and not settings.api_base
    return None if has_none else identify_server(settings.model, settings.api_base)


def _dialogue_and_mode(branch: Branch) -> tuple[str, str]:
    return branch.episode.dialogue.id, branch.episode.mode
