"""The environments that a step's calls run in: the sandbox, a user's own tools, and the virtual API server."""

import asyncio
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

from msgspec.structs import replace

from goldcall.agent import (
    AuxiliaryModels,
    Checkpoints,
    Environment,
    EnvironmentWrapper,
    Observation,
    call_results,
    calls_in,
    exchanges,
    gold_dialogue,
    gold_turn_index,
    history,
    search_hits,
    stable_key,
)
from goldcall.apis import ApiError, CallPosition, LiveCaller, Sandbox, Toolset, coerce_arguments, replay_call
from goldcall.dialogues import (
    SEARCH,
    Call,
    Dialogue,
    Episode,
    Reply,
    Request,
    ToolCalls,
    ToolResult,
    Turn,
    UserError,
    UserTurn,
)

from .scoring.external import PLACEHOLDER, find_gold_call, recorded_result, with_actual_gold_ids

T = TypeVar("T")
_Checkpoint = Literal["nothing", "reply", "results"]
AdaptObservation = Callable[[Observation, Dialogue], Observation]


class _NoModels:
    async def complete(self, role: str, request: Request, key: str = "") -> Reply:
        raise UserError(f"This call needs a {role}, and none was given.")

    def take_stored(self, key: str) -> bool:
        return False


async def refuse_live_call(call: Call, position: CallPosition) -> ToolResult:
    raise UserError(f"{call.name} is live, and live calls are not allowed here.")


@dataclass(frozen=True, kw_only=True)
class Services:
    """What a batch or a debugging session provides for an episode's steps. The defaults suffice for the sandbox."""

    models: AuxiliaryModels = field(default_factory=_NoModels)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    call_live: LiveCaller = refuse_live_call
    """Sends a call to a user's live tool, through the write-ahead log."""
    threads: bool = True
    """Whether a user's code runs on a thread. Re-scoring runs it in place."""


def open_environment(episode: Episode, toolset: Toolset, services: Services, adapt: AdaptObservation) -> Environment:
    """The environment for the episode's next step."""
    environment: Environment
    if toolset.source:
        environment = CustomToolsEnvironment(episode, toolset, services, adapt)
    elif toolset.external_call:
        environment = VirtualServerEnvironment(episode, toolset, services, adapt)
    else:
        environment = SandboxEnvironment(episode, toolset, services, adapt)
    if any(call.scripted_error for call in episode.dialogue.calls):
        return ScriptedErrorEnvironment(environment, episode, toolset)
    return environment


class SandboxEnvironment:
    """Bundled tools. Their state is rebuilt for each step by replaying the history's calls, so undo needs no care."""

    checkpoint: _Checkpoint = "nothing"

    def __init__(self, episode: Episode, toolset: Toolset, services: Services, adapt: AdaptObservation) -> None:
        self._episode, self._toolset, self._services, self._adapt = episode, toolset, services, adapt
        self._history = history(episode)

    def observe(self) -> Observation:
        dialogue, apis, due = self._episode.dialogue, self._toolset.apis, gold_turn_index(self._episode)
        found = (name for name in _found_by_searches(self._history) if name in apis and name not in dialogue.tools)
        observation = Observation(
            history=self._history,
            tools=tuple(apis[name].tool for name in dialogue.tools),
            found=tuple(apis[name].tool for name in found),
            wants="either" if due is None else dialogue.wants(due),
            year=self._toolset.today.year,
            scripted_user=self._episode.user == "script",
            dialogue=dialogue.id,
            guidance=dialogue.system,
            now=None if self._toolset.hour is None else self._toolset.now,
        )
        return self._adapt(observation, dialogue)

    async def call(self, call: Call) -> ToolResult:
        return self._sandbox.run(call)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    @cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox(self._toolset, calls_in(self._history))


class VirtualServerEnvironment(SandboxEnvironment):
    """Web APIs that the virtual server answers from its cache or its simulator. Results are stored, never replayed."""

    checkpoint: _Checkpoint = "results"

    async def call(self, call: Call) -> ToolResult:
        assert self._toolset.external_call
        key, models = stable_key(call.name, call.arguments), self._services.models
        result = await self._toolset.external_call(call, lambda role, request: models.complete(role, request, key))
        # A call that was simulated just before a crash is in the cache on resuming, but it was not a cache hit.
        return replace(result, origin="simulator") if result.origin == "cache" and models.take_stored(key) else result


class CustomToolsEnvironment(VirtualServerEnvironment):
    """A user's tools. Python functions run in the sandbox; an external tool is one that is live or only described.

    Free-running, a call to an external tool gets gold's recorded result, the live tool's or the simulator's.
    Teacher-forced, no later step sees the result, so nothing is sent or simulated.
    """

    checkpoint: _Checkpoint = "reply"
    """Not the results: the write-ahead log and the cache have those, and know which still hold."""

    def __init__(self, episode: Episode, toolset: Toolset, services: Services, adapt: AdaptObservation) -> None:
        super().__init__(episode, toolset, services, adapt)
        self._turn = ToolCalls(())
        """This step's calls so far."""

    async def call(self, call: Call) -> ToolResult:
        if self._episode.mode == "teacher":
            result = await self._on_thread(lambda: self._call_offline(call))
        else:
            result = await self._call_free_running(call)
        self._turn = ToolCalls((*self._turn.calls, call), (*self._turn.results, result))
        return result

    async def offload(self, work: Callable[[], T]) -> T:
        # Scoring a reply with no call runs none of the user's code.
        return await self._on_thread(work) if self._turn.calls else work()

    async def _on_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work) if self._services.threads else work()

    def _call_offline(self, call: Call) -> ToolResult:
        result = self._sandbox.run(call)
        if not self._toolset.is_external(call.name):
            return result
        gold = recorded_result(self._episode.dialogue, self._toolset, self._history, call)
        if gold and gold != PLACEHOLDER:
            return gold
        return result if result.error is not None else PLACEHOLDER

    async def _call_free_running(self, call: Call) -> ToolResult:
        toolset, before = self._toolset, (*self._history, self._turn)
        api, gold = toolset.apis.get(call.name), recorded_result(gold_dialogue(self._episode), toolset, before, call)
        if gold and gold != PLACEHOLDER and api and not api.remote and api.recorded is None:
            return gold
        # For an external tool, the sandbox runs a stub that only checks the arguments.
        result = await self._on_thread(lambda: Sandbox(toolset, calls_in(before)).run(call))
        if not api or not api.external or result.error is not None:
            return result
        typed = Call(call.name, coerce_arguments(api.tool, call.arguments))
        if api.recorded is not None:
            return replay_call(toolset, self._episode.dialogue.id, before, typed)
        if api.remote:
            *earlier, key = live_call_keys(toolset, [*before, ToolCalls((call,), (result,))])
            return await self._services.call_live(typed, CallPosition(key, earlier))
        simulated = await super().call(typed)
        return gold if gold and simulated.error is not None else simulated  # a simulator must not fail a right call


class ScriptedErrorEnvironment(EnvironmentWrapper):
    """A call that matches a gold call with an `error:` gets that error, and is neither run nor sent."""

    def __init__(self, environment: Environment, episode: Episode, toolset: Toolset) -> None:
        super().__init__(environment)
        self._dialogue, self._toolset = gold_dialogue(with_actual_gold_ids(episode, toolset)), toolset
        self._before = list(history(episode))

    async def call(self, call: Call) -> ToolResult:
        found = find_gold_call(self._dialogue, self._toolset, self._before, call)
        self._before.append(ToolCalls((call,)))
        if found and found[0].scripted_error:
            return Sandbox(self._toolset).run(found[0])
        return await super().call(call)


def live_call_keys(toolset: Toolset, turns: Sequence[Turn]) -> list[str]:
    """A key for each live call of a history: a hash of the call, and of all that was said and returned before it."""
    keys, so_far = [], ""
    for turn in turns:
        if isinstance(turn, UserTurn):
            so_far = stable_key(so_far, turn.text)
        for call, result in call_results([turn]):
            api = toolset.apis.get(call.name)
            refused_by_stub = result.origin == "sandbox" and result.error is not None
            if api and api.remote and not refused_by_stub and not call.scripted_error:
                keys.append(stable_key(so_far, call.name, _canonical_arguments(toolset, call)))
                so_far = stable_key(keys[-1], replace(result, origin=""))
    return keys


def _canonical_arguments(toolset: Toolset, call: Call) -> str:
    """The same text for two formats' ways of writing one call."""
    try:
        return json.dumps(coerce_arguments(toolset.apis[call.name].tool, call.arguments), sort_keys=True)
    except ApiError:  # an invalid call whose result a person edited
        return repr(call.arguments)


def prepare_observation(observation: Observation, episode: Episode) -> Observation:
    """What holds for every suite's prompts: questions are invited only if they can help, and searches show no score."""
    history = tuple(map(_without_search_scores, observation.history))
    return replace(observation, history=history, can_ask=_can_ask(episode))


def _can_ask(episode: Episode) -> bool:
    """Whether a question can be answered, by a person or by the dialogue, or may itself be the right answer."""
    dialogue = episode.dialogue
    if not dialogue.has_gold or not dialogue.cued:
        return True
    if episode.mode == "teacher":
        return False
    has_answer = any(isinstance(turn, UserTurn) and turn.if_asked for turn in dialogue.turns)
    return has_answer or episode.user != "script" or len(exchanges(dialogue)) > 1


def _without_search_scores(turn: Turn) -> Turn:
    """A retriever's scores are for people. Models take them for data: one reported a score as a stock price."""
    if not isinstance(turn, ToolCalls) or all(call.name != SEARCH for call in turn.calls):
        return turn
    results = (
        replace(result, output=[{key: hit[key] for key in hit if key != "score"} for hit in result.output])
        if isinstance(result.output, list) and len(search_hits(call, result)) == len(result.output)
        else result
        for call, result in zip(turn.calls, turn.results, strict=True)
    )
    return replace(turn, results=tuple(results))


def _found_by_searches(turns: Iterable[Turn]) -> Iterable[str]:
    return dict.fromkeys(name for call, result in call_results(turns) for name in search_hits(call, result))
