"""The argument editor: a second request, in which the model goes over the arguments of the call that it chose."""

from msgspec.structs import replace

from goldcall.apis import Toolset
from goldcall.dialogues import SEARCH, ArgumentEdit, AssistantMessage, Call, Episode, ParseError, ToolCalls, UserTurn

from .formats.base import Format
from .formats.chat import truncate_turn
from .formats.template import to_json
from .view import Observation

_BRIEF = (
    "You have chosen to call {name} with these arguments: {arguments}\n"
    "The call has not been made yet. Check each argument against what I said and against the API's parameters: "
    "copy paths, names and numbers exactly, add what is missing, and take out what I did not ask for. "
    "Then call {name} with all its arguments, corrected where need be."
)


def editable(turn: ToolCalls, episode: Episode, observation: Observation, toolset: Toolset) -> bool:
    """Whether a turn's first call is worth a request: it is to a real API with parameters, where a call may be due."""
    name = turn.calls[0].name
    if (
        observation.wants == "reply"
        or name not in toolset.apis
        or name in (SEARCH, episode.plan and episode.plan.finish)
    ):
        return False
    runs_away = truncate_turn(turn) is not turn
    return not runs_away and bool(toolset.apis[name].tool.parameters.get("properties"))


def editor_view(observation: Observation, call: Call, toolset: Toolset) -> Observation:
    """It is asked in the run's own format, with the chosen API alone on offer."""
    brief = UserTurn(_BRIEF.format(name=call.name, arguments=to_json(call.arguments)))
    tools = (toolset.apis[call.name].tool,)
    return replace(
        observation, history=(*observation.history, brief), tools=tools, found=(), wants="call", samples=(), guidance=""
    )


def edited(
    turn: ToolCalls | AssistantMessage | ParseError,
    edit: ArgumentEdit | None,
    format: Format,
    observation: Observation,
    toolset: Toolset,
) -> tuple[ToolCalls | AssistantMessage | ParseError, ArgumentEdit | None]:
    """The turn with the editor's arguments, and the edit with whether it was of use. It cannot change the function."""
    if edit is None or not isinstance(turn, ToolCalls) or (first := turn.calls[0]).name != edit.before.name:
        return turn, edit and replace(edit, used=False)
    read = format.read(edit.reply, editor_view(observation, first, toolset))
    again = read.calls[0] if isinstance(read, ToolCalls) and read.calls[0].name == first.name else None
    if again is None or (first.arguments and not again.arguments):  # an API's name alone corrects nothing
        return turn, replace(edit, used=False)
    return replace(turn, calls=(replace(first, arguments=again.arguments), *turn.calls[1:])), replace(edit, used=True)
