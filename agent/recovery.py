"""Crash recovery: a paid reply is saved before anything else in its step can fail, and reused on a retry."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import Call, Checkpoint, Episode, FileError, Request, ToolCalls, ToolResult

from .agents import ModelAgent
from .loop import Action, Agent, Environment, EnvironmentWrapper, runnable_turn
from .models.base import Emit
from .observation import Observation

_RESUMED = "Kept from a step that was cut short. Its request is stored as written, not as adapted to the model."

AfterSaving = Callable[[Action, Checkpoint], Awaitable[None]]
"""Sees a reply once it is saved and before its calls run. If it raises, the step ends there."""


def stable_key(*parts: object) -> str:
    """A hash that journals and write-ahead logs hold. If it changed, a resumed run would repeat its live calls."""
    return hashlib.sha256(json.dumps(msgspec.to_builtins(parts)).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of steps that have not finished, by key, and how a new one is made durable."""

    by_key: dict[str, Checkpoint] = field(default_factory=dict)
    store: Callable[[Checkpoint], None] = lambda _: None
    after_saving: AfterSaving | None = None

    def save(self, checkpoint: Checkpoint) -> None:
        self.by_key[checkpoint.key] = checkpoint
        self.store(checkpoint)


class RecoveringAgent:
    """A model agent for one step, which takes up that step's checkpoint in place of sending its request again."""

    def __init__(self, agent: ModelAgent, checkpoints: Checkpoints, step: int) -> None:
        self._agent, self._checkpoints, self._step = agent, checkpoints, step
        self._identity: tuple[str, Request, str, int] | None = None
        self._key = ""
        self.checkpoint: Checkpoint | None = None
        """The one that was last saved or taken up."""

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        request = self._agent.request(observation)
        self._identity = (self._agent.model.name, request, observation.dialogue, observation.dropped)
        saved = self._find_checkpoint() if self._checkpoints.by_key else None
        if saved is None:
            return await self._agent.send(request, observation, emit)
        self.checkpoint = saved
        reply = replace(saved.reply, notes=tuple(dict.fromkeys([*saved.reply.notes, _RESUMED])))
        return replace(self._agent.action(request, reply, observation, saved.seconds), edit=saved.edit)

    def save_reply(self, action: Action) -> None:
        results = self.checkpoint.results if self.checkpoint else ()
        self._save(Checkpoint(self._get_key(), action.reply, action.seconds, results, self._step, action.edit))

    async def report_saved(self, action: Action) -> None:
        if self._checkpoints.after_saving and self.checkpoint:
            await self._checkpoints.after_saving(action, self.checkpoint)

    def save_results(self, results: tuple[ToolResult, ...]) -> None:
        if self.checkpoint and results != self.checkpoint.results:
            self._save(replace(self.checkpoint, results=results))

    def discard(self) -> None:
        """Forget the checkpoint, once the step has finished."""
        self._checkpoints.by_key.pop(self._key, None)

    def _save(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._checkpoints.save(checkpoint)

    def _find_checkpoint(self) -> Checkpoint | None:
        """0.1.0 stored it under `stable_key`, which is slow on a long request."""
        assert self._identity
        by_key = self._checkpoints.by_key
        if self._get_key() not in by_key and (older := stable_key(*self._identity)) in by_key:
            self._key = older
        return by_key.get(self._key)

    def _get_key(self) -> str:
        assert self._identity
        if not self._key:
            try:
                self._key = hashlib.sha256(msgspec.json.encode(self._identity)).hexdigest()[:32]
            except UnicodeEncodeError:  # a lone surrogate
                self._key = stable_key(*self._identity)
        return self._key


@dataclass(frozen=True)
class CheckpointingAgent:
    """Saves a reply before its calls run and before it is scored."""

    agent: Agent
    recovery: RecoveringAgent
    episode: Episode
    calls_can_fail: bool

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        action = await self.agent.act(observation, emit)
        try:
            self.recovery.save_reply(action)
        except FileError:  # a full disk; a step that is safe to finish can still be shown, and reports it when stored
            if self.calls_can_fail and isinstance(runnable_turn(action, self.episode), ToolCalls):
                raise
        await self.recovery.report_saved(action)
        return action


class CheckpointingEnvironment(EnvironmentWrapper):
    """Saves a turn's results before each further call, and answers from the saved ones when the step is retried."""

    def __init__(self, environment: Environment, recovery: RecoveringAgent) -> None:
        super().__init__(environment)
        self._recovery = recovery
        self._results: tuple[ToolResult, ...] = ()

    async def call(self, call: Call) -> ToolResult:
        saved = self._recovery.checkpoint.results if self._recovery.checkpoint else ()
        if len(self._results) < len(saved):
            result = saved[len(self._results)]
        else:
            self._recovery.save_results(self._results)
            result = await super().call(call)
        self._results += (result,)
        return result
