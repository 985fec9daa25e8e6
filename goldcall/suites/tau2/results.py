"""tau2-bench's results file, and the conversion between its messages and our turns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Call, ToolCalls, ToolResult, Turn, UserTurn

from .tasks import Task


class ToolCall(Struct, frozen=True):
    name: str
    arguments: dict[str, Any]
    id: str = ""


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "assistant", "user", "tool"]
    content: str | None = None
    tool_calls: list[ToolCall] | None = None
    id: str | None = None
    """On a tool's message, the id of its call."""
    error: bool = False


class AssertionCheck(Struct, frozen=True):
    nl_assertion: str
    met: bool
    justification: str = ""


class RewardInfo(Struct, frozen=True):
    reward: float | None = None
    reward_breakdown: dict[str, float] | None = None
    nl_assertions: list[AssertionCheck] | None = None


class Simulation(Struct, frozen=True):
    task_id: str
    termination_reason: Annotated[str, Meta(min_length=1)]
    messages: list[Message] | None
    trial: int | None = None
    reward_info: RewardInfo | None = None

    @property
    def assertions(self) -> list[AssertionCheck] | None:
        """The recorded verdicts. An empty list may also mean that the judge never ran, and must not pass then."""
        info = self.reward_info or RewardInfo()
        return info.nl_assertions if info.nl_assertions or "NL_ASSERTION" in (info.reward_breakdown or ()) else None


class EnvironmentInfo(Struct, frozen=True):
    domain_name: str


class AgentInfo(Struct, frozen=True):
    llm: str | None = None


class Info(Struct, frozen=True):
    environment_info: EnvironmentInfo
    agent_info: AgentInfo = AgentInfo()
    num_trials: int | None = None


class Results(Struct, frozen=True):
    """The fields that scoring needs."""

    info: Info
    tasks: list[Task]
    simulations: list[Simulation]

    def count_missing(self) -> int:
        """The trials of its tasks that have no simulation, as when a run was interrupted."""
        made = Counter(simulation.task_id for simulation in self.simulations)
        return sum(max(0, (self.info.num_trials or 1) - made[task.id]) for task in self.tasks)


def read_turns(messages: Sequence[Message]) -> list[Turn]:
    """Results follow their calls in order. A trial that was cut short may end with calls that have none."""
    turns: list[Turn] = []
    for message in messages:
        text = message.content or ""
        if message.role == "user":
            turns.append(UserTurn(text, by="model"))
        elif message.role == "assistant" and message.tool_calls:
            calls = tuple(Call(call.name, call.arguments, call.id) for call in message.tool_calls)
            turns.append(ToolCalls(calls, thought=text))
        elif message.role == "assistant":
            turns.append(AssistantMessage(text))
        elif message.role == "tool":
            last = turns[-1] if turns else None
            if not isinstance(last, ToolCalls) or len(last.results) == len(last.calls):
                raise ValueError("a tool's message answers no call")
            failure = ToolResult(error=text.removeprefix("Error: "), shown=text)
            result = failure if message.error else ToolResult(text, shown=text)
            turns[-1] = replace(last, results=(*last.results, result))
    return turns


def write_messages(turns: Iterable[Turn]) -> Iterator[Message]:
    for number, turn in enumerate(turns):
        if not isinstance(turn, ToolCalls):
            yield Message("user" if isinstance(turn, UserTurn) else "assistant", turn.text)
            continue
        calls = [ToolCall(call.name, call.arguments, call.id) for call in with_call_ids(turn, number).calls]
        yield Message("assistant", turn.thought or None, calls)
        for call, result in zip(calls, turn.results, strict=False):
            text = result.shown or (str(result.output) if result.error is None else f"Error: {result.error}")
            yield Message("tool", text, id=call.id, error=result.error is not None)


def with_call_ids(turn: ToolCalls, number: int) -> ToolCalls:
    """Give an id to each call of the conversation's nth turn that has none. Mistral takes only nine characters."""
    calls = (replace(call, id=call.id or f"c{number:04d}n{index:03d}") for index, call in enumerate(turn.calls))
    return replace(turn, calls=tuple(calls))
