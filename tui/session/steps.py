"""Taking a step in a session: asking the model, pausing at a breakpoint, and reviewing the finished episode."""

import asyncio
import dataclasses
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from goldcall.agent import (
    Action,
    Agent,
    Checkpoints,
    Emit,
    Environment,
    EnvironmentWrapper,
    FixedAgent,
    OwnAgent,
    RepeatingAgent,
    Working,
    ask_user,
    awaits_user,
    backtrack,
    calls_in,
    is_finished,
    new_attempt,
    runnable_turn,
)
from goldcall.apis import CallPosition, Sandbox, Toolset
from goldcall.dialogues import (
    SEARCH,
    AssistantTurn,
    Attempt,
    AuxiliaryCall,
    Call,
    Checkpoint,
    Episode,
    ToolResult,
    UserError,
    Verdict,
)
from goldcall.environment import Services
from goldcall.runs.client import EpisodeModels
from goldcall.scoring.external import PLACEHOLDER
from goldcall.step import open_user, take_step
from goldcall.suite import Suite

from .branches import Branch, PendingStep, share_messages
from .edits import YOUR_TURN, awaits_person
from .session import Session

_NOT_RUN = Verdict("unscored", "The call has not been run.")
SEARCH_BREAKPOINT = "search"


async def step(session: Session) -> Attempt | None:
    """Take one step on the open branch, and review the episode if that ends it. Call it in `exclusive_job`.

    Returns None if a breakpoint stopped it. The next call then runs the step that is pending.
    """
    branch, pending = session.branch, session.pending
    if _needs_review(session, branch.episode):  # the judge failed after the last step
        await _review(session, branch)
        return branch.episode.attempts[-1]
    if is_finished(branch.episode):
        over = "This dialogue is over. /next opens the next one."
        raise UserError("Type what to say next." if session.chatting else over)
    if awaits_user(branch.episode):
        return await _ask_user(session, branch)
    try:
        if pending:
            after = await step_with(session, RepeatingAgent(pending.attempt), branch.episode)
        else:
            after = await request_step(session, branch.episode, may_pause=True)
    except _StepPaused as paused:
        session.requested_attempts.append(paused.pending.attempt)
        pause(session, paused.pending, branch)
        return None
    try:
        session.commit(after, branch)
    finally:  # a reply that cannot be stored is still shown, and is stored with the next
        session.frontend.step_added()
    if _needs_review(session, branch.episode):
        await _review(session, branch)
    if awaits_person(branch.episode):
        session.frontend.show_message(YOUR_TURN)
    attempt = branch.episode.attempts[-1]
    if message := _describe_late_breakpoint(session, attempt, pending):
        session.frontend.show_message(message)
        return None
    return attempt


async def _ask_user(session: Session, branch: Branch) -> Attempt:
    """Let the simulated user answer a step that was taken while a person had its place."""
    episode = branch.episode
    if awaits_person(episode):
        raise UserError(YOUR_TURN)
    user = open_user(episode, session.suite, _services(session, episode, may_pause=False))
    session.commit(await ask_user(episode, user, session.suite.scorer), branch)
    if is_finished(branch.episode):
        session.frontend.episode_reviewed()
    return branch.episode.attempts[-1]


async def request_step(session: Session, episode: Episode, stream: bool = True, may_pause: bool = False) -> Episode:
    """Return `episode` with the model's next attempt. No branch changes.

    With `may_pause`, a breakpoint raises `_StepPaused`.
    """
    await asyncio.to_thread(session.suite.prepare)  # a stored run's data may have gone
    if not session.model_loaded:
        await session.load_model()
    if episode.mode == "free" and session.agent.format.name == "paper":
        raise UserError("The paper format has no prompt for a free-running step. Choose another with /format.")
    emit = session.frontend.show_event if stream and session.frontend.has_screens else None
    after = await step_with(session, session.agent, episode, emit, may_pause)
    session.requested_attempts.append(after.attempts[-1])
    return after


async def step_with(
    session: Session, agent: Agent, episode: Episode, emit: Emit | None = None, may_pause: bool = False
) -> Episode:
    """Every step goes through here, whether the agent is the model or a call that the user typed."""
    after = await take_step(episode, agent, session.suite, _services(session, episode, may_pause), emit)
    share_messages(after)
    return after


def _services(session: Session, episode: Episode, may_pause: bool) -> Services:
    store_checkpoint = partial(session.writer.write_checkpoint, episode.dialogue.id)
    after_saving = partial(_check_breakpoints, session, backtrack(episode)) if may_pause else None
    return Services(
        models=_auxiliary_models(session, episode),
        checkpoints=Checkpoints(session.writer.checkpoints, store_checkpoint, after_saving),
        call_live=partial(_call_live, session),
    )


def _auxiliary_models(session: Session, episode: Episode, stored: Iterable[AuxiliaryCall] = ()) -> EpisodeModels:
    def store(call: AuxiliaryCall) -> None:
        session.auxiliary_calls.append(call)
        session.writer.write_auxiliary_call(episode.dialogue.id, call)

    return EpisodeModels(session.client, episode.dialogue.id, stored=stored, store=store)


async def _call_live(session: Session, call: Call, position: CallPosition) -> ToolResult:
    assert session.live_calls
    if session.batch and session.batch.settings.mode == "free":
        raise UserError("A batch is making live calls, and this one could change its results. /stop ends it.")
    return await session.live_calls.call(call, position)


# The review of a finished episode


async def review_if_due(session: Session) -> None:
    """Review the open branch, if it is finished and has not had the review that it needs."""
    if _needs_review(session, session.episode):
        async with session.exclusive_job():
            await _review(session, session.branch)


async def judge_calls(session: Session) -> list[AuxiliaryCall]:
    """The judge's calls in this session, and those that the open run has for the open branch."""
    stored = await asyncio.to_thread(session.browser.auxiliary_calls, session.branch) if session.browser else []
    calls = (*stored, *session.auxiliary_calls)
    return [call for call in calls if (call.role, call.model) == ("judge", session.settings.judge)]


def _needs_review(session: Session, episode: Episode) -> bool:
    if not episode.attempts or episode.labels is not None or episode.edited:
        return False
    return is_finished(episode) and session.suite.scorer.needs_review(episode)


async def _review(session: Session, branch: Branch) -> None:
    episode = branch.episode
    for call in session.suite.scorer.review_calls(episode):
        if session.live_calls and not await session.live_calls.ask_consent(call):
            raise UserError("The episode cannot be scored without that call. /step asks you again.")
    rolled_back = session.live_calls is not None and session.live_calls.was_rolled_back(episode)
    session.frontend.show_event(Working("Scoring the episode"))
    models = _auxiliary_models(session, episode, await judge_calls(session))
    labels = await session.suite.scorer.review(replace(episode, rolled_back=rolled_back), models)
    session.commit(session.suite.scorer.settle(replace(episode, labels=labels)), branch)
    session.frontend.episode_reviewed()


# Breakpoints: a step is paused once the model's reply is saved, and before any of its calls runs


class _StepPaused(Exception):
    """Ends a step before its calls run. The episode stays as it was."""

    def __init__(self, pending: PendingStep) -> None:
        self.pending = pending


def pause(session: Session, pending: PendingStep, branch: Branch) -> None:
    branch.pending, branch.undone = pending, []
    session.switch_to(branch)
    choices = "/step or /run goes on, /edit call changes it, /gold takes the gold step, and /drop drops it."
    session.frontend.show_message(f"{pending.describe()} {choices}")


async def _check_breakpoints(session: Session, episode: Episode, action: Action, checkpoint: Checkpoint) -> None:
    """Raise `_StepPaused` if the action reaches a breakpoint, or if it is from a stored session and so is unseen."""
    breakpoints, suite, restored = session.breakpoints, session.suite, checkpoint.key in session.checkpointed_replies
    turn, toolset = runnable_turn(action, episode), suite.toolset(episode.dialogue)
    reached = _breakpoints_on_calls(session, turn)
    if reached and toolset.source:  # a preview would run the user's function, which is what they asked to stop before
        verdict = _NOT_RUN
    elif reached or restored or any(name not in toolset.apis and name != SEARCH_BREAKPOINT for name in breakpoints):
        verdict = await _preview_verdict(episode, suite, FixedAgent(turn, action.reply))
    else:
        return
    if verdict.error_class and verdict.error_class in breakpoints:
        reached.append(verdict.error_class)
    if reached or restored:
        # The branch holds the reply from here on. A retry, or a step after /drop, must ask the model again.
        session.writer.checkpoints.pop(checkpoint.key, None)
        session.checkpointed_replies.pop(checkpoint.key, None)
        raise _StepPaused(PendingStep(new_attempt(episode, action, turn, verdict), tuple(reached)))


def _breakpoints_on_calls(session: Session, turn: AssistantTurn) -> list[str]:
    called = {call.name for call in calls_in([turn])}
    return [name for name in session.breakpoints if name in called or (name == SEARCH_BREAKPOINT and SEARCH in called)]


def _describe_late_breakpoint(session: Session, attempt: Attempt, pending: PendingStep | None) -> str:
    """A user's own agent runs its calls itself, and some errors show only in a result or to the judge."""
    number, error_class = attempt.step + 1, attempt.verdict.error_class
    if isinstance(session.agent, OwnAgent) and (reached := _breakpoints_on_calls(session, attempt.turn)):
        return f"Breakpoint on {reached[0]}: your agent made this call in step {number}."
    if error_class in session.breakpoints and not (pending and error_class in pending.breakpoints):
        return f"Breakpoint on {error_class}: step {number} has run. /undo takes it back."
    return ""


async def _preview_verdict(episode: Episode, suite: Suite, agent: FixedAgent) -> Verdict:
    """The verdict that a turn gets if each of its live, simulated or web calls succeeds. None of those is made."""
    toolset = suite.toolset(episode.dialogue)
    offline = dataclasses.replace(
        suite,
        environment=lambda episode, services: _OfflineEnvironment(suite.environment(episode, services), toolset),
    )
    if episode.user == "model":  # it would be paid to answer
        episode = replace(episode, user="person")
    return (await take_step(episode, agent, offline)).attempts[-1].verdict


class _OfflineEnvironment(EnvironmentWrapper):
    """Gives a placeholder for each valid call that would leave the sandbox."""

    def __init__(self, environment: Environment, toolset: Toolset) -> None:
        super().__init__(environment)
        self._toolset = toolset

    async def call(self, call: Call) -> ToolResult:
        if self._toolset.is_external(call.name):
            checked = Sandbox(self._toolset).run(call)  # by a stub, which looks only at the arguments
            return PLACEHOLDER if checked.error is None else checked
        is_web_api = self._toolset.external_call and not self._toolset.source
        return PLACEHOLDER if is_web_api else await super().call(call)
