"""Breakpoints: a step is paused once the model's reply is saved, and before any of its calls runs."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from goldcall.agent import Action, Environment, EnvironmentWrapper, FixedAgent, new_attempt, runnable_turn
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import SEARCH, Attempt, Call, Episode, ToolCalls, ToolResult, Verdict
from goldcall.scoring.scorer import PLACEHOLDER
from goldcall.step import take_step
from goldcall.store import CheckpointEntry, StepEntry, read_entries
from goldcall.suite import Suite

SEARCH_BREAKPOINT = "search"
_NOT_RUN = Verdict("unscored", "The call has not been run.")


@dataclass(frozen=True)
class PendingStep:
    """A reply that is paid for and saved, but is no step of the episode yet."""

    attempt: Attempt
    """Its calls have no results. Its verdict is a preview, if one could be given without running the user's code."""
    breakpoints: tuple[str, ...]
    """Those that it reached. There are none for a reply that an earlier session left unfinished."""

    @property
    def has_preview(self) -> bool:
        return self.attempt.verdict is not _NOT_RUN

    def describe(self) -> str:
        step = self.attempt.step + 1
        if not self.breakpoints:
            return f"Breakpoint: step {step} has a reply from the stored session, which has not been run."
        return f"Breakpoint on {' and '.join(self.breakpoints)}: step {step} has not been run."


class StepPaused(Exception):
    """Ends a step before its calls run. The episode stays as it was."""

    def __init__(self, pending: PendingStep) -> None:
        self.pending = pending


async def check_breakpoints(
    breakpoints: Collection[str], episode: Episode, suite: Suite, action: Action, restored: bool = False
) -> None:
    """Raise `StepPaused` if the action reaches a breakpoint, or if it was `restored` and so has not been seen."""
    turn, toolset = runnable_turn(action, episode), suite.toolset(episode.dialogue)
    called = {call.name for call in turn.calls} if isinstance(turn, ToolCalls) else set()
    names = called | {SEARCH_BREAKPOINT} if SEARCH in called else called
    reached = [name for name in breakpoints if name in names]
    if reached and toolset.source:  # a preview would run the user's function, which is what they asked to stop before
        verdict = _NOT_RUN
    elif reached or restored or any(name not in toolset.apis and name != SEARCH_BREAKPOINT for name in breakpoints):
        verdict = await _preview_verdict(episode, suite, FixedAgent(turn, action.reply))
    else:
        return
    if verdict.error_class and verdict.error_class in breakpoints:
        reached.append(verdict.error_class)
    if reached or restored:
        raise StepPaused(PendingStep(new_attempt(episode, action, turn, verdict), tuple(reached)))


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


def read_unfinished_steps(journal: Path) -> dict[str, CheckpointEntry]:
    """By key, the checkpoints of a session's replies that never became steps, since it was paused, quit or killed."""
    unfinished: dict[str, CheckpointEntry] = {}
    for entry in read_entries(journal, step_requests=False):
        if isinstance(entry, CheckpointEntry):
            unfinished[entry.checkpoint.key] = entry
        elif isinstance(entry, StepEntry):
            unfinished = {key: saved for key, saved in unfinished.items() if not _became(saved, entry.attempt)}
    return unfinished


def _became(saved: CheckpointEntry, attempt: Attempt) -> bool:
    checkpoint = saved.checkpoint
    same_reply = replace(checkpoint.reply, notes=()) == replace(attempt.reply, notes=())
    return same_reply and (saved.dialogue, checkpoint.step) == (attempt.dialogue, attempt.step)
