"""`gold`: a scripted model that writes the gold turns, to check the harness. Its scores measure no model."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Call, Dialogue, Reply, Request, ToolCalls, Turn, Usage, UserTurn

from ..formats.base import Format, merge_assistant_turns
from ..formats.bracket import write_call
from ..gold_ids import LIVE_ORIGINS, with_actual_ids
from ..history import calls_in, exchanges
from ..observation import Observation
from .base import Emit, Streamed

_FINAL_MESSAGE = AssistantMessage("Done.")  # for a gold call that no reply follows


class GoldModel:
    """Its text goes through the same parser, sandbox and rules as any model's."""

    name = "gold"

    def __init__(self, dialogues: Iterable[Dialogue], format: Format) -> None:
        self._dialogues = {dialogue.id: dialogue for dialogue in dialogues}
        self._format = format

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        reply = self._format.write(self._next_turn(observation), observation)
        if emit:
            emit(Streamed(reply.text))
        return request, replace(reply, usage=Usage(cost=0.0))

    async def close(self) -> None:
        pass

    def _next_turn(self, observation: Observation) -> ToolCalls | AssistantMessage:
        dialogue = self._dialogues.get(observation.dialogue)
        if dialogue is None:
            return AssistantMessage("This conversation has no gold turns for me to write.")
        results = (result for turn in observation.history if isinstance(turn, ToolCalls) for result in turn.results)
        if any(result.origin in LIVE_ORIGINS for result in results):
            dialogue = with_actual_ids(dialogue, observation.history)
        if observation.wants != "either":
            turn = dialogue.turns[len(observation.history)]
        elif observation.scripted_user:
            turn = _next_free_running_turn(dialogue, observation)
        else:
            turn = _next_unscripted_turn(dialogue, observation)
        assert isinstance(turn, ToolCalls | AssistantMessage)
        return turn


def _next_free_running_turn(dialogue: Dialogue, observation: Observation) -> ToolCalls | AssistantMessage:
    """The first gold call of this exchange that is not in the history yet, or else the exchange's reply."""
    turns = enumerate(observation.history)
    user_turn_indexes = [index for index, turn in turns if isinstance(turn, UserTurn) and turn.by != "if_asked"]
    calls_made = calls_in(observation.history[user_turn_indexes[-1] :])
    gold_user_turns = 0
    for user_turns, gold in exchanges(dialogue):
        gold_user_turns += len(user_turns)
        if gold_user_turns < len(user_turn_indexes):
            continue
        return _first_missing_turn(gold, calls_made) or _FINAL_MESSAGE
    return _FINAL_MESSAGE


def _next_unscripted_turn(dialogue: Dialogue, observation: Observation) -> ToolCalls | AssistantMessage:
    """A user with no script may ask for things at any pace. So gold makes all its calls, then gives all its replies."""
    opening = next((gold for _, gold in exchanges(dialogue)), [])
    is_first_step = all(isinstance(turn, UserTurn) for turn in observation.history)
    if is_first_step and opening and isinstance(first := opening[0], AssistantMessage) and first.no_call:
        return first
    calls = [turn for turn in dialogue.turns if isinstance(turn, ToolCalls)]
    replies = "\n".join(turn.text for turn in dialogue.turns if isinstance(turn, AssistantMessage))
    due = _first_missing_turn(calls, calls_in(observation.history))
    return due or (AssistantMessage(replies) if replies.strip() else _FINAL_MESSAGE)


def _first_missing_turn(gold: Sequence[Turn], made: Iterable[Call]) -> ToolCalls | AssistantMessage | None:
    """The first of the gold turns that is a message, or that has a call which has not been made."""
    calls_made = [_call_key(call) for call in made]
    for turn in merge_assistant_turns(gold):
        if isinstance(turn, AssistantMessage):
            return turn
        if isinstance(turn, ToolCalls):
            expected = [_call_key(call) for call in turn.calls]
            if any(call not in calls_made for call in expected):
                return turn
            for call in expected:
                calls_made.remove(call)
    return None


def _call_key(call: Call) -> tuple[str, str]:
    """A key that is equal before and after a call is written and parsed, though a format may quote decimals."""
    return call.name, write_call(Call("_", call.arguments), quote_decimals=True)
