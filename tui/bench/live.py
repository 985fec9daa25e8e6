"""Live calls made by hand: each is asked for first, recorded, and rolled back when its step is left."""

from collections.abc import Callable

from goldcall.agent import Ledger, Place, Rollback, history, trail_of
from goldcall.apis import Toolset
from goldcall.dialogues import Call, Episode, ToolResult, UserError
from goldcall.live import LedgerFile

from ..views.text import call_text
from .front import Front

DECLINED = ToolResult(error="The user did not allow this call.", origin="declined")
_SCOPE = "session"  # one for all, since a chat may carry on from a dialogue. What was said tells the calls apart.


class LiveCalls:
    def __init__(self, toolset: Toolset, session: str, front: Callable[[], Front], allowed: bool) -> None:
        self._world, self._front = toolset, front
        self.allowed = allowed
        """Whether calls go ahead unasked."""
        self.ledger = Ledger(toolset, LedgerFile(session).append, lambda done: front().tell(_told(done)))

    async def call(self, call: Call, place: Place) -> ToolResult:
        await self.ledger.settled()
        if self.ledger.has(_SCOPE, place.key):
            self._front().tell(f"{call.name} was called here before, so that result stands. /rollback starts afresh.")
        elif not await self.allows(call):
            return DECLINED
        return await self.ledger.call(_SCOPE, call, place)

    async def allows(self, call: Call) -> bool:
        if self.allowed:
            return True
        api = self._world.apis[call.name]
        inverse = api.remote and api.remote.inverse
        way_back = f"{inverse.name} takes it back on /undo or /quit." if inverse else "It cannot be taken back."
        warning = f"It can change the world. {way_back}" if api.writes else "It is declared to change nothing."
        answer = await self._front().consent("Make this live call?", f"{call_text(call)}\n\n{warning}")
        if answer is None:
            raise UserError("No call was made. The model's answer is kept, and /step asks you again.")
        self.allowed = answer == "all"
        return answer != "no"

    def is_undone(self, episode: Episode) -> bool:
        return self.ledger.is_undone(_SCOPE, trail_of(self._world, history(episode)))

    async def back_to(self, episode: Episode) -> str:
        """Roll back all that is no part of an episode. It says what came of that."""
        trail = trail_of(self._world, history(episode)) if episode.mode == "free" else []
        return _told(await self.ledger.roll_back(_SCOPE, trail, forget=True))

    async def clear(self) -> str:
        """Roll back everything, and say what remains from the whole session."""
        return _told(Rollback((await self.ledger.roll_back(forget=True)).undone, self.ledger.left))


def _told(done: Rollback) -> str:
    undone = [f"Rolled back {', '.join(done.undone)}."] * bool(done.undone)
    return " ".join([*undone, *(f"Not rolled back: {each}" for each in done.left)])
