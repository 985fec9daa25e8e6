"""What `--strategy` adds to a step: a tool for giving up, a hint on a retry, and a limit on requests.

Each class wraps one of the loop's protocols. tree.py decides which branch comes next.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from goldcall.dialogues import (
    AssistantMessage,
    AssistantTurn,
    Attempt,
    Call,
    Episode,
    ParseError,
    Reply,
    SampleScore,
    Tool,
    ToolCalls,
    ToolResult,
    UserTurn,
    Verdict,
)

from .formats.base import Format
from .formats.jinja import to_json
from .loop import Action, Agent, Environment, EnvironmentWrapper, Scorer
from .models.base import Emit
from .observation import Observation
from .tree import dropped_at, requests_left

GIVE_UP = Tool(
    "GiveUp",
    "Drops this line of work, so that another can be tried. Call it only if you see no way on from here.",
    {"type": "object", "properties": {}, "required": []},
)
"""Available under a plan, unless the suite has a tool of its own for giving up."""

_GIVEN_UP = ToolResult("This branch is dropped.", ends="give_up")
_UNREAD = "The search has reached its request limit, so this reply is not read."
_HINT = """\
You have been at this point before. These steps were tried from here, and led to no answer:
{steps}
They have been undone. Take a next step that differs from each of them."""
_LONGEST_QUOTE = 1200


@dataclass(frozen=True)
class BacktrackingAgent:
    """Applies ToolBench's rules on which replies count."""

    agent: Agent
    episode: Episode
    native: bool
    """Whether the agent makes native tool calls."""

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        action, plan = await self.agent.act(observation, emit), self.episode.plan
        if requests_left(self.episode) == 1:  # ToolBench stops at the limit without reading the last reply
            return replace(action, turn=ParseError(action.reply.text, _UNREAD))
        # The text formats have a label for the final answer. With native calls, text alone may be just a thought.
        if isinstance(action.turn, AssistantMessage) and self.native and plan and plan.finish:
            reason = f"It holds no call. Only a call to {plan.finish} ends the task."
            return replace(action, turn=ParseError(action.turn.text, reason))
        return action


class BacktrackingEnvironment(EnvironmentWrapper):
    """Adds the `GiveUp` tool and, on a depth-first retry, a message that lists the earlier tries."""

    def __init__(self, environment: Environment, episode: Episode) -> None:
        super().__init__(environment)
        self._episode = episode
        self._offers_give_up = episode.plan is not None and not episode.plan.finish

    def observe(self) -> Observation:
        observation = super().observe()
        return replace(
            observation,
            history=observation.history + _retry_hint(self._episode),
            tools=(*observation.tools, GIVE_UP) if self._offers_give_up else observation.tools,
            dropped=sum(map(len, self._episode.dropped)),
        )

    async def call(self, call: Call) -> ToolResult:
        return _GIVEN_UP if self._offers_give_up and call.name == GIVE_UP.name else await super().call(call)


@dataclass(frozen=True)
class BacktrackingScorer(Scorer):
    """Keeps `GiveUp` calls and unread replies from the suite's scorer: they are neither right nor wrong."""

    scorer: Scorer

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        if isinstance(turn, ParseError) and turn.reason == _UNREAD:
            return Verdict("unscored", _UNREAD)
        if isinstance(turn, ToolCalls) and _GIVEN_UP in turn.results:
            others = [pair for pair in zip(turn.calls, turn.results, strict=True) if pair[1] != _GIVEN_UP]
            if not others:
                return Verdict("unscored", "The model gave up on this branch.")
            turn = replace(turn, calls=tuple(call for call, _ in others), results=tuple(result for _, result in others))
        return self.scorer.verdict(episode, turn, reply)

    def conclude(self, episode: Episode) -> Verdict:
        return self.scorer.conclude(episode)

    def scores(self, episode: Episode, format: Format) -> Iterable[SampleScore]:
        return self.scorer.scores(episode, format)


def _retry_hint(episode: Episode) -> tuple[UserTurn, ...]:
    """A message with the first call of each earlier depth-first try from this state, if there were any."""
    level = len(episode.attempts)
    if not episode.plan or episode.plan.strategy != "dfs":
        return ()
    earlier = dropped_at(episode, level)
    firsts = (_first_calls(earlier[index:]) for index, attempt in enumerate(earlier) if attempt.step == level)
    steps = "\n".join(_describe_first_call(turn) for turn in firsts if turn)
    return (UserTurn(_HINT.format(steps=steps)),) if steps else ()


def _first_calls(subtree: Sequence[Attempt]) -> ToolCalls | None:
    """The first turn with calls, down the first branch of the subtree that these attempts begin with."""
    for depth, attempt in enumerate(subtree):
        if attempt.step != subtree[0].step + depth:
            break
        if isinstance(attempt.turn, ToolCalls):
            return attempt.turn
    return None


def _describe_first_call(turn: ToolCalls) -> str:
    call, result = turn.calls[0], turn.results[0]
    outcome = result.shown or to_json(result.value)
    name, arguments, outcome = (part[:_LONGEST_QUOTE] for part in (call.name, to_json(call.arguments), outcome))
    return f"- {name} with {arguments} gave {outcome}"
