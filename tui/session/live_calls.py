"""A session's live calls: asking the user before each, and reporting their rollback."""

from collections.abc import Callable

from goldcall.agent import history
from goldcall.apis import CallPosition, Rollback, Toolset
from goldcall.dialogues import Call, Episode, ToolResult, UserError
from goldcall.environment import live_call_keys
from goldcall.runs.live import open_log

from ..views.text import format_call
from .frontend import Frontend

DECLINED = ToolResult(error="The user did not allow this call.", origin="declined")
# All episodes share one scope, since a chat may continue a dialogue. A call's key includes the history before it.
_LIVE_SCOPE = "session"


class LiveCalls:
    """What a session adds to the write-ahead log of live calls: asking the user first, and reporting rollbacks."""

    def __init__(self, toolset: Toolset, run: str, frontend: Callable[[], Frontend], allowed: bool) -> None:
        self._toolset, self._frontend = toolset, frontend
        self.allowed = allowed
        """Whether calls are made without asking."""
        self.log = open_log(
            toolset, run, on_rollback=lambda rollback: frontend().show_message(_describe_rollback(rollback))
        )

    async def call(self, call: Call, position: CallPosition) -> ToolResult:
        await self.log.wait_until_idle()
        if self.log.has_result(_LIVE_SCOPE, position.key):
            note = f"{call.name} was called here before, so that result is reused. /rollback starts over."
            self._frontend().show_message(note)
        elif not await self.ask_consent(call):
            return DECLINED
        elif not position.earlier:  # the dialogue's first live call
            await self._reset()
        return await self.log.call(_LIVE_SCOPE, call, position)

    async def _reset(self) -> None:
        if self._toolset.source and self._toolset.source.resets:
            self._frontend().show_message("Resetting the server before the dialogue's first call.")
            await self.log.roll_back(forget=True)
            await self.log.reset()
            self.log.forget()

    async def ask_consent(self, call: Call) -> bool:
        if self.allowed:
            return True
        api = self._toolset.apis[call.name]
        if not api.writes:
            warning = "It is declared to change nothing."
        elif api.remote and api.remote.inverse:
            warning = f"It can change real data. {api.remote.inverse.name} rolls it back on /undo or /quit."
        else:
            warning = "It can change real data, and cannot be rolled back."
        answer = await self._frontend().ask_consent("Make this live call?", f"{format_call(call)}\n\n{warning}")
        if answer is None:
            raise UserError("No call was made. The model's answer is kept, and /step asks you again.")
        self.allowed = answer == "all"
        return answer != "no"

    def was_rolled_back(self, episode: Episode) -> bool:
        return self.log.is_undone(_LIVE_SCOPE, live_call_keys(self._toolset, history(episode)))

    async def roll_back_to(self, episode: Episode) -> str:
        """Roll back every call that is not part of `episode`, and return a report."""
        keys = live_call_keys(self._toolset, history(episode)) if episode.mode == "free" else []
        return _describe_rollback(await self.log.roll_back(_LIVE_SCOPE, keys, forget=True))

    async def roll_back_all(self) -> str:
        """Roll back every call. The report also lists what earlier rollbacks could not undo."""
        rollback = await self.log.roll_back(forget=True)
        return _describe_rollback(Rollback(rollback.undone, self.log.remaining))


def _describe_rollback(rollback: Rollback) -> str:
    sentences = [f"Rolled back {', '.join(rollback.undone)}."] if rollback.undone else []
    return " ".join([*sentences, *(f"Not rolled back: {call}" for call in rollback.remaining)])
