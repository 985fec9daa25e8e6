"""The agents: a model with a prompt format, the argument editor that wraps one, and a turn that is given."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from goldcall.apis import Toolset
from goldcall.dialogues import (
    SEARCH,
    ArgumentEdit,
    AssistantTurn,
    Attempt,
    Call,
    ParseError,
    Reply,
    Request,
    ToolCalls,
    Usage,
    UserTurn,
)

from .formats.base import Format, is_overlong
from .formats.chat import truncate_turn
from .formats.grammar import grammar_for
from .formats.jinja import to_json
from .formats.parse import OVERLONG
from .loop import Action, Agent
from .models.base import Emit, Model, Streamed, TooLong
from .observation import Observation

_OVERFLOW = "The episode outgrew the model's context, so there was no answer"
_EDITOR_PROMPT = (
    "You have chosen to call {name} with these arguments: {arguments}\n"
    "The call has not been made yet. Check each argument against what I said and against the API's parameters: "
    "copy paths, names and numbers exactly, add what is missing, and take out what I did not ask for. "
    "Then call {name} with all its arguments, corrected where need be."
)


@dataclass(frozen=True)
class ModelAgent:
    """A model behind a prompt format, which writes the request and parses the reply."""

    model: Model
    format: Format
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """`temperature`, `max_tokens` and the like."""
    constrain: bool = False
    """Each request carries a grammar, which only a local model obeys."""
    edit_arguments: bool = False
    """An `ArgumentEditor` is put around it for each step."""
    overflow_is_wrong: bool = False
    """A request that exceeds the context is the model's own failure, and gives an empty reply, not an error."""

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        return await self.send(self.request(observation), observation, emit)

    def request(self, observation: Observation) -> Request:
        request = self.format.request(observation)
        grammar = {"grammar": grammar_for(self.format, observation)} if self.constrain else {}
        seed = {} if observation.seed is None else {"seed": observation.seed}
        return replace(request, settings=request.settings | seed | dict(self.sampling) | grammar)

    async def send(self, request: Request, observation: Observation, emit: Emit | None) -> Action:
        began = time.perf_counter()
        try:
            request, reply = await self.model.complete(request, observation, emit)
        except TooLong:
            if not self.overflow_is_wrong:
                raise
            reply = Reply("", usage=Usage(cost=0.0), notes=(_OVERFLOW,))
        return self.action(request, reply, observation, round(time.perf_counter() - began, 3))

    def action(self, request: Request, reply: Reply, observation: Observation, seconds: float) -> Action:
        turn, name = parse_reply(self.format, reply, observation), self.model.name
        if isinstance(turn, ToolCalls) and reply.echo:
            turn = replace(turn, echo={name: reply.echo})
        return Action(turn=turn, model=name, format=self.format.name, request=request, reply=reply, seconds=seconds)


def parse_reply(format: Format, reply: Reply, observation: Observation) -> AssistantTurn:
    if _OVERFLOW in reply.notes:
        return ParseError("", f"{_OVERFLOW}.", "empty")
    if is_overlong(reply):
        return ParseError(reply.text, OVERLONG)
    if reply.rejected:  # its text is not parsed: the model's user would get no call, however well we could read it
        return ParseError(reply.text, f"The server rejected the call ({reply.rejected}).")
    return format.read(reply, observation)


@dataclass(frozen=True)
class FixedAgent:
    """Takes a turn that is already known: one that a person typed, or one from a prediction file."""

    turn: AssistantTurn
    reply: Reply
    model: str = ""
    format: str = ""

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        return Action(turn=self.turn, model=self.model, format=self.format, request=Request([]), reply=self.reply)


@dataclass(frozen=True)
class RepeatingAgent:
    """Takes an earlier attempt's turn, with its request and reply, so that its calls run without a new request."""

    attempt: Attempt

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        return Action(**{field: getattr(self.attempt, field) for field in Action.__struct_fields__})


@dataclass(frozen=True)
class ArgumentEditor:
    """MultiAPI's argument editor: in a second request, the model goes over the arguments of its first call."""

    agent: Agent
    editor: ModelAgent
    toolset: Toolset
    finish: str
    """The suite's tool for answering and giving up, which is not edited."""
    checkpoint: Callable[[Action], None]
    """Saves the first reply before the second request, which may fail."""

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        action = await self.agent.act(observation, emit)
        if not isinstance(action.turn, ToolCalls) or not self._is_editable(action.turn, observation):
            return action
        if action.edit is None:  # a resumed step may have it already
            action = await self._request_edit(action, action.turn.calls[0], observation, emit)
        return apply_edit(action, self.editor.format, observation, self.toolset)

    def _is_editable(self, turn: ToolCalls, observation: Observation) -> bool:
        """Whether the first call is worth a request: it is to a real tool with parameters, and a call may be due."""
        name = turn.calls[0].name
        if observation.wants == "reply" or name not in self.toolset.apis or name in (SEARCH, self.finish):
            return False
        too_long = truncate_turn(turn) is not turn
        return not too_long and bool(self.toolset.apis[name].tool.parameters.get("properties"))

    async def _request_edit(self, action: Action, call: Call, observation: Observation, emit: Emit | None) -> Action:
        self.checkpoint(action)
        if emit:
            emit(Streamed("", "restart"))
        began = time.perf_counter()
        request = self.editor.request(_editor_observation(observation, call, self.toolset))
        # The model gets the step's own observation, because the gold model finds its place by it.
        request, reply = await self.editor.model.complete(request, observation, emit)
        seconds = round(action.seconds + time.perf_counter() - began, 3)
        return replace(action, edit=ArgumentEdit(call, request, reply, used=False), seconds=seconds)


def apply_edit(action: Action, format: Format, observation: Observation, toolset: Toolset) -> Action:
    """Put the editor's arguments into the action's first call. The editor cannot change which tool is called."""
    turn, edit = action.turn, action.edit
    if edit is None:
        return action
    unused = replace(action, edit=replace(edit, used=False))
    if not isinstance(turn, ToolCalls) or (first := turn.calls[0]).name != edit.before.name:
        return unused
    parsed = parse_reply(format, edit.reply, _editor_observation(observation, first, toolset))
    if not isinstance(parsed, ToolCalls) or (second := parsed.calls[0]).name != first.name:
        return unused
    if first.arguments and not second.arguments:  # the tool's name alone corrects nothing
        return unused
    calls = (replace(first, arguments=second.arguments), *turn.calls[1:])
    return replace(action, turn=replace(turn, calls=calls), edit=replace(edit, used=True))


def _editor_observation(observation: Observation, call: Call, toolset: Toolset) -> Observation:
    """The editor's request is in the run's own format, with only the chosen tool available."""
    prompt = UserTurn(_EDITOR_PROMPT.format(name=call.name, arguments=to_json(call.arguments)))
    history, tools = (*observation.history, prompt), (toolset.apis[call.name].tool,)
    return replace(observation, history=history, tools=tools, found=(), wants="call", examples=(), guidance="")
