"""The argument editor: a second request, in which the model goes over the arguments of the call that it chose."""

from msgspec.structs import replace

from goldcall.apis import World
from goldcall.dialogues import SEARCH, Act, Call, Edit, Episode, Garbled, Say, User

from .formats.format import Format
from .formats.jinja import to_json
from .formats.shortening import shortened
from .view import View

_BRIEF = (
    "You have chosen to call {name} with these arguments: {arguments}\n"
    "The call has not been made yet. Check each argument against what I said and against the API's parameters: "
    "copy paths, names and numbers exactly, add what is missing, and take out what I did not ask for. "
    "Then call {name} with all its arguments, corrected where need be."
)


def editable(turn: Act, episode: Episode, view: View, world: World) -> bool:
    """Whether a turn's first call is worth a request: it is to a real API with parameters, where a call may be due."""
    name = turn.calls[0].name
    if view.wants == "reply" or name not in world.apis or name in (SEARCH, episode.plan and episode.plan.finish):
        return False
    runs_away = shortened(turn) is not turn
    return not runs_away and bool(world.apis[name].tool.parameters.get("properties"))


def editor_view(view: View, call: Call, world: World) -> View:
    """It is asked in the run's own format, with the chosen API alone on offer."""
    brief = User(_BRIEF.format(name=call.name, arguments=to_json(call.arguments)))
    tools = (world.apis[call.name].tool,)
    return replace(view, history=(*view.history, brief), tools=tools, found=(), wants="call", samples=(), guidance="")


def edited(
    turn: Act | Say | Garbled, edit: Edit | None, format: Format, view: View, world: World
) -> tuple[Act | Say | Garbled, Edit | None]:
    """The turn with the editor's arguments, and the edit with whether it was of use. It cannot change the function."""
    if edit is None or not isinstance(turn, Act) or (first := turn.calls[0]).name != edit.before.name:
        return turn, edit and replace(edit, used=False)
    read = format.read(edit.reply, editor_view(view, first, world))
    again = read.calls[0] if isinstance(read, Act) and read.calls[0].name == first.name else None
    if again is None or (first.arguments and not again.arguments):  # an API's name alone corrects nothing
        return turn, replace(edit, used=False)
    return replace(turn, calls=(replace(first, arguments=again.arguments), *turn.calls[1:])), replace(edit, used=True)
