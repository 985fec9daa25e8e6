"""One dialogue in the making: the writer's steps become turns, each checked as it is added."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from goldcall.agent import hits
from goldcall.apis import Sandbox
from goldcall.dialogues import SEARCH, AssistantMessage, Call, Tool, ToolCalls, ToolResult, Turn, UserTurn

from .checks import check_result, fitting
from .grounding import Known
from .order import Dropped
from .shapes import Script, Step
from .topics import Setting

Run = Callable[[Call], Awaitable[ToolResult]]

_PROSE = 4  # words, from which a value is compared as free text


class Draft:
    def __init__(self, request: str, level: int, tools: Sequence[Tool], setting: Setting) -> None:
        self.turns: list[Turn] = []
        self.send: Run | None = None
        """How a call reaches a live API."""
        self._level, self._setting = level, setting
        self._tools = {tool.name: tool for tool in tools}
        self._sandbox = Sandbox(setting.toolset)
        self._known = Known(setting.toolset.today.year)
        self._found: set[str] = set()
        self._speak(UserTurn(request))

    async def extend(self, script: Script) -> bool:
        """Whether the dialogue is now whole. A real call ends the reading: what follows it was written blind."""
        if not script.exchanges:
            raise Dropped("malformed", "There is no exchange.")
        for exchange in script.exchanges:
            if isinstance(self.turns[-1], AssistantMessage):
                raise Dropped("malformed", "The assistant goes on, though the user has said nothing.")
            for step in exchange.calls:
                await self._call(step)
                if self._setting.real:
                    return False
            reply, said = (exchange.reply or "").strip(), (exchange.user or "").strip()
            last = exchange is script.exchanges[-1]
            if not reply:
                if exchange.calls and not said and not last:  # the calls go on in the next
                    continue
                raise Dropped("malformed", "An exchange has no reply.")
            self._speak(AssistantMessage(reply))
            if said and not (last and exchange.calls):  # nothing is learnt from a closing "Thanks"
                self._speak(UserTurn(said))
        if isinstance(self.turns[-1], UserTurn):
            if self._setting.real:
                return False
            raise Dropped("malformed", "The user's last message has no answer.")
        return True

    def _speak(self, turn: UserTurn | AssistantMessage) -> None:
        self.turns.append(turn)
        self._known.add(turn.text)

    async def _call(self, step: Step) -> None:
        if not (tool := self._tools.get(step.api)):
            raise Dropped("unknown_api", f"It calls {step.api}, which was not picked.")
        call = fitting(step, tool, self._known)
        search = self._search(step) if self._level > 1 and tool.name not in self._found else None
        if self._setting.real:
            if isinstance(last := self.turns[-1], ToolCalls) and last.calls == (
                call,
            ):  # after another call, it may differ
                raise Dropped("malformed", f"It makes the same call to {tool.name} twice in a row.")
            result = await self._run(call)
        else:
            check_result(tool, call, step.result, self.turns)
            result = ToolResult(step.result, origin="recorded")
        self.turns += [*filter(None, [search]), ToolCalls((self._with_matching(call),), (result,))]
        self._found.add(tool.name)
        self._known.add(result.output)

    async def _run(self, call: Call) -> ToolResult:
        """The user's APIs have their results recorded, so that the output opens without them."""
        if self._setting.apis.apis[call.name].remote:
            assert self.send
            result = await self.send(call)
        else:  # the user's code may take its time
            result = await asyncio.to_thread(self._sandbox.run, call)
        if result.error is not None:
            raise Dropped("call_failed", f"{call.name}: {result.error}")
        return result if self._setting.borrowed else ToolResult(result.output, origin="recorded")

    def _search(self, step: Step) -> ToolCalls | None:
        if not (keywords := (step.search or "").strip()):
            shown = (hits(turn.calls[0], turn.results[0]) for turn in self.turns if isinstance(turn, ToolCalls))
            if any(step.api in names for names in shown):
                return None
            raise Dropped("off_level", f"It calls {step.api} without a search for it.")
        call = Call(SEARCH, {"keywords": keywords})
        result = self._sandbox.run(call)
        if step.api not in (names := hits(call, result)):
            raise Dropped("search_miss", f"{keywords!r} finds {', '.join(names) or 'nothing'}, not {step.api}.")
        return ToolCalls((call,), (result,))

    def _with_matching(self, call: Call) -> Call:
        """A schema does not say which values are free text, and nobody could guess one of those word for word."""
        if self._setting.real:
            return call
        declared = self._setting.apis.apis[call.name].matching
        long = (name for name, value in call.arguments.items() if isinstance(value, str) and value.count(" ") >= _PROSE)
        return replace(call, matching={name: "prose" for name in long if declared.get(name, "name") == "name"})
