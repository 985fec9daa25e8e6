"""What the two models are sent: the agent's environment and prompt, and the simulated user."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from goldcall.agent import Format, Observation, SimulatedUser, Template, ToolsKey, exchange_numbers, from_template
from goldcall.dialogues import (
    AssistantMessage,
    Call,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    Request,
    Tool,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
    sanitize_text,
    split_reasoning,
)

from .progress import HistoryCache, Progress, Tracker, has_stop_token
from .results import with_call_ids
from .tools import run_tool

T = TypeVar("T")
_Messages = tuple[dict[str, Any], ...]

GREETING = "Hi! How can I help you today?"
_INSTRUCTION = """\
You are a customer service agent. Help the user according to the <policy> below.
In each turn, either send a message to the user or make a tool call. You cannot do both at the same time.
Be helpful, always follow the policy, and write only valid JSON."""


def agent_prompt(policy: str) -> str:
    return "\n".join(["<instructions>", _INSTRUCTION, "</instructions>", "<policy>", policy, "</policy>"])


@cache
def trial_seed(repeat: int) -> int:
    """The seed that upstream sends both models in that trial."""
    generator = random.Random(300)
    return [generator.randint(0, 1_000_000) for _ in range(repeat + 1)][-1]


class DatabaseEnvironment:
    checkpoint: Literal["nothing", "reply", "results"] = "nothing"

    def __init__(self, episode: Episode, tracker: Tracker, tools: tuple[Tool, ...]) -> None:
        self._episode, self._tools, self._progress = episode, tools, tracker.follow(episode)
        self._domain, self._database = tracker.find_gold(episode.dialogue).domain, self._progress.database

    def observe(self) -> Observation:
        return Observation(
            history=self._progress.turns,
            tools=self._tools,
            can_ask=True,
            scripted_user=False,
            dialogue=self._episode.dialogue.id,
            guidance=agent_prompt(self._domain.policy),
            dropped=self._progress.restarts,
            seed=trial_seed(self._episode.repeat),
        )

    async def call(self, call: Call) -> ToolResult:
        self._database, result = run_tool(self._domain.name, self._database, call)
        return result

    async def offload(self, work: Callable[[], T]) -> T:
        return work()


def adapt_format(format: Format) -> Format:
    """Plain `native` is upstream's protocol. Any other format adds upstream's system message to its own."""
    return _UpstreamFormat(format) if format.name == "native" and not format.examples else format


class _UpstreamFormat(Format):
    """Native calling with nothing added to the prompt, in which text is a message even if it looks like a call."""

    syntax = "native"

    def __init__(self, native: Format) -> None:
        self.name, self.source = native.name, native.source
        self._plain = from_template(self.name, Template(self.source, self.name), examples=0, system="")
        self._messages = HistoryCache[_Messages]()
        self._cached_tools = lru_cache(4)(self._write_tools)

    def request(self, observation: Observation) -> Request:
        key = observation.dialogue, observation.seed, observation.guidance
        system = {"role": "system", "content": observation.guidance}
        messages = self._messages.reduce(key, observation.history, (system,), self._add_messages)
        return Request(list(messages), self._cached_tools(ToolsKey(observation.tools)), {"tool_choice": "auto"})

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        text = split_reasoning(reply.text)[1].strip()
        if text and not reply.calls:
            return AssistantMessage(text)
        turn = self._plain.read(replace(reply, text=""), observation)
        return replace(turn, thought=text) if isinstance(turn, ToolCalls) else turn

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return Reply(turn.text) if isinstance(turn, AssistantMessage) else self._plain.write(turn, observation)

    def _add_messages(self, messages: _Messages, turn: Turn) -> _Messages:
        if isinstance(turn, ToolCalls):
            turn = with_call_ids(turn, len(messages))
        return (*messages, *self._plain.request(Observation(history=(turn,))).messages)

    def _write_tools(self, key: ToolsKey) -> list[dict[str, Any]]:
        return self._plain.request(Observation(tools=tuple(key.tools))).tools


@dataclass(frozen=True, kw_only=True)
class Customer(SimulatedUser):
    """Upstream's simulated user. A blank message of its own restarts the trial, so it may say several things."""

    tracker: Tracker
    guidelines: str

    def instructions(self, dialogue: Dialogue) -> str:
        return f"{self.guidelines}\n\n<scenario>\n{dialogue.goal}\n</scenario>"

    def sampling(self, episode: Episode) -> dict[str, Any]:
        return {"temperature": 0.0, "seed": trial_seed(episode.repeat)}

    def leaves(self, text: str) -> bool:
        return has_stop_token(text)

    def is_over(self, episode: Episode) -> bool:
        return bool(self.tracker.follow(episode).termination)

    def request(self, episode: Episode) -> Request:
        return self._write_request(episode, self.tracker.follow(episode))

    async def speak(self, episode: Episode) -> Sequence[UserTurn]:
        said, progress, number = list[UserTurn](), self.tracker.follow(episode), exchange_numbers(episode)[-1]
        while not progress.termination and not (said and said[-1].text.strip()):
            key = f"turn {number}, try {progress.restarts + 1}"
            said.append(UserTurn(await self.complete(self._write_request(episode, progress), key), by="model"))
            progress = self.tracker.follow(episode, said)
        if said and (progress.termination or self.leaves(said[-1].text)):
            said[-1] = replace(said[-1], leaves=True)
        return said

    def _write_request(self, episode: Episode, progress: Progress) -> Request:
        spoken = (
            {"role": "assistant" if isinstance(turn, UserTurn) else "user", "content": sanitize_text(turn.text)}
            for turn in progress.turns
            if isinstance(turn, UserTurn | AssistantMessage)
        )
        system = {"role": "system", "content": self.instructions(episode.dialogue)}
        return Request([system, *spoken], settings=self.sampling(episode))


@dataclass(frozen=True)
class ScriptedCustomer:
    """The user of `gold`, which needs no answers. It reads out its scenario, and leaves after the reply."""

    tracker: Tracker

    async def speak(self, episode: Episode) -> Sequence[UserTurn]:
        if not episode.dialogue.goal or self.tracker.follow(episode).termination:
            return ()
        is_first = len(episode.attempts) == 1
        return [UserTurn(episode.dialogue.goal) if is_first else UserTurn("###STOP###", leaves=True)]
