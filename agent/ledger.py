"""The record of live calls, by which none is made twice and each can be rolled back."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from goldcall.apis import ApiError, Toolset, coerce_arguments
from goldcall.dialogues import Call, Record, ToolResult, UserError

from .formats.bracket import write_call
from .models.secrets import redact_secrets

T = TypeVar("T")

_UNKNOWN = ToolResult(error="The call was cut short, and may or may not have been made.", origin="lost")


class Effect(Record, frozen=True):
    """A live call. It is written down before it is sent, and again whenever more is known."""

    number: int
    scope: str
    """The episode that made it."""
    key: str
    """Its place there: a hash of the call, and of what was said and came back before it."""
    call: Call
    result: ToolResult = _UNKNOWN
    state: Literal["standing", "undone", "stuck"] = "standing"
    why: str = ""
    """What kept a stuck call from being rolled back."""
    forgotten: bool = False
    """Its step was taken back, so the same call is a new one."""


class Place(NamedTuple):
    key: str
    trail: Sequence[str]
    """The keys of the branch's earlier live calls."""


Caller = Callable[[Call, Place], Awaitable[ToolResult]]


@dataclass
class Rollback:
    undone: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """Each call whose effect may remain, with the cause."""


class Ledger:
    """The real world holds one branch's effects at a time: those of any other are rolled back before a call."""

    def __init__(
        self,
        toolset: Toolset,
        keep: Callable[[Effect], None],
        report: Callable[[Rollback], None],
        stored: Iterable[Effect] = (),
    ) -> None:
        """`report` hears of the rollbacks that come before a call. Others are returned to whoever asks for them."""
        self._world, self._keep, self._report = toolset, keep, report
        self._effects = {each.number: each for each in stored}
        self._latest = {(each.scope, each.key): each.number for each in self._effects.values()}
        self._turns = asyncio.Lock()
        self._under_way: set[asyncio.Task[Any]] = set()

    async def settled(self) -> None:
        """Wait for a call whose caller was cancelled."""
        if self._under_way:
            await asyncio.wait(self._under_way)

    def has(self, scope: str, key: str) -> bool:
        """Whether `call` would answer from the record."""
        return (effect := self._find(scope, key)) is not None and not effect.forgotten

    def is_undone(self, scope: str, keys: Iterable[str] | None = None) -> bool:
        """Whether any of these calls, or of the scope's, has been rolled back under an episode that still has it."""
        if keys is None:
            effects = (each for each in self._effects.values() if each.scope == scope and not each.forgotten)
            return any(each.state == "undone" for each in effects)
        return any((each := self._find(scope, key)) and each.state == "undone" for key in keys)

    async def call(self, scope: str, call: Call, place: Place) -> ToolResult:
        """The recorded result, or else the call's. If the caller is cancelled, the result is still recorded."""
        return await self._whole(self._call(scope, call, place))

    async def roll_back(self, scope: str = "", keys: Collection[str] | None = None, forget: bool = False) -> Rollback:
        """Take back, the latest first, all but the calls of `scope`: or, of those, all but `keys`.

        With `forget`, a call that was taken back may be made again. Otherwise its result keeps answering for it.
        """
        return await self._whole(self._roll_back(scope, keys, forget))

    def forget(self) -> None:
        """Let every call be made anew, whether or not they could be rolled back."""
        for effect in list(self._effects.values()):
            if not effect.forgotten:
                self._write(replace(effect, forgotten=True))

    @property
    def left(self) -> list[str]:
        """In words, every call whose effect may remain."""
        effects = (each for each in self._effects.values() if each.state != "undone" and self._wrote(each))
        return [_in_words(each, each.why or "it is not rolled back yet") for each in effects]

    async def _whole(self, work: Coroutine[Any, Any, T]) -> T:
        async def in_turn() -> T:
            async with self._turns:
                return await work

        task = asyncio.ensure_future(in_turn())
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return await asyncio.shield(task)

    async def _call(self, scope: str, call: Call, place: Place) -> ToolResult:
        if (known := self._find(scope, place.key)) and not known.forgotten:
            return known.result
        remote = self._world.apis[call.name].remote
        assert remote
        if (done := await self._roll_back(scope, place.trail, forget=True)).undone or done.left:
            self._report(done)
        if remote.ready:
            await remote.ready()
        adrift = self.is_undone(scope, place.trail)
        effect = self._write(Effect(len(self._effects), scope, place.key, call))
        result = await remote.send(call.arguments)
        result = replace(result, error=result.error and redact_secrets(result.error))
        if adrift and result.origin == "live":
            result = replace(result, origin="after rollback")
        return self._write(replace(effect, result=result)).result

    async def _roll_back(self, scope: str, keys: Collection[str] | None, forget: bool) -> Rollback:
        done = Rollback()
        due = [
            each
            for each in self._effects.values()
            if each.state == "standing" and self._wrote(each)
            if each.scope != scope or (keys is not None and each.key not in keys) or each.forgotten
        ]
        while due:
            effect = due.pop()
            if pair := next((each for each in reversed(due) if self._reverses(effect, each)), None):
                due.remove(pair)  # the model took it back itself
                for each in (effect, pair):
                    self._write(replace(each, state="undone", forgotten=each.forgotten or forget))
            elif why := await self._undo(effect, forget):
                done.left.append(_in_words(effect, why))
            else:
                done.undone.append(_text(effect.call))
        return done

    async def _undo(self, effect: Effect, forget: bool) -> str | None:
        """Why it failed, if it did. An inverse, too, is sent only once."""
        remote = self._world.apis[effect.call.name].remote
        assert remote
        try:
            if remote.inverse is None:
                raise ApiError("it has no inverse")
            if effect.result.origin == "lost":
                raise ApiError("it gave no result, so whether it was made is unknown")
            arguments = remote.inverse.arguments(effect.call.arguments, effect.result.output)
            if remote.ready:
                await remote.ready()
            self._write(replace(effect, state="stuck", why=f"{remote.inverse.name} was cut short"))
            if error := (await remote.inverse.send(arguments)).error:
                raise ApiError(f"{remote.inverse.name} failed: {redact_secrets(error)}")
        except ApiError as error:
            return self._write(replace(effect, state="stuck", why=str(error))).why
        except UserError as error:  # nothing was sent, so a later rollback tries again
            return self._write(replace(effect, why=str(error))).why
        self._write(replace(effect, state="undone", why="", forgotten=effect.forgotten or forget))
        return None

    def _reverses(self, later: Effect, earlier: Effect) -> bool:
        remote = self._world.apis[earlier.call.name].remote
        if not remote or not remote.inverse or remote.inverse.name != later.call.name or later.result.error:
            return False
        try:
            arguments = remote.inverse.arguments(earlier.call.arguments, earlier.result.output)
            wanted = coerce_arguments(self._world.apis[later.call.name].tool, arguments)
        except ApiError:
            return False
        return earlier.result.error is None and all(later.call.arguments.get(key) == wanted[key] for key in wanted)

    def _wrote(self, effect: Effect) -> bool:
        """A call that was refused is taken to have changed nothing."""
        api, result = self._world.apis.get(effect.call.name), effect.result
        return bool(api and api.remote and api.writes) and (result.error is None or result.origin == "lost")

    def _find(self, scope: str, key: str) -> Effect | None:
        return self._effects.get(self._latest.get((scope, key), -1))

    def _write(self, effect: Effect) -> Effect:
        self._keep(effect)
        if effect.number not in self._effects:
            self._latest[effect.scope, effect.key] = effect.number
        self._effects[effect.number] = effect
        return effect


def _text(call: Call) -> str:
    return write_call(call).removeprefix("[").removesuffix("]")


def _in_words(effect: Effect, why: str) -> str:
    return f"{_text(effect.call)}: {why.removesuffix('.')}."
