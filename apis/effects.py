"""The write-ahead log of live calls. It ensures that no call is sent twice, and that each can be rolled back."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from goldcall.dialogues import Call, Record, ToolResult, UserError, missing_secret

from .arguments import coerce_arguments
from .sandbox import Toolset
from .tool import ApiError

T = TypeVar("T")

_UNKNOWN = ToolResult(error="The call was cut short, and may or may not have been made.", origin="lost")


class Effect(Record, frozen=True):
    """A live call. It is logged before it is sent, and again whenever more is known about it."""

    number: int
    scope: str
    """The episode that made it."""
    key: str
    """See `CallPosition.key`."""
    call: Call
    result: ToolResult = _UNKNOWN
    state: Literal["standing", "undone", "stuck"] = "standing"
    """`standing`: not rolled back. `stuck`: rolling it back failed."""
    why: str = ""
    """Why it could not be rolled back."""
    forgotten: bool = False
    """Its step was undone, so the same call is sent anew, and not answered from the log."""


class CallPosition(NamedTuple):
    """Where a live call stands in its episode."""

    key: str
    """A hash of the call, and of all that was said and returned before it."""
    earlier: Sequence[str]
    """The keys of the earlier live calls on the same branch."""


LiveCaller = Callable[[Call, CallPosition], Awaitable[ToolResult]]


@dataclass
class Rollback:
    """What a rollback did, in words."""

    undone: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)
    """Each call whose effect may remain, with the cause."""


class WriteAheadLog:
    """The real world holds one branch's effects at a time: before a call, those of any other branch are rolled back."""

    def __init__(
        self,
        toolset: Toolset,
        stored: Iterable[Effect] = (),
        *,
        store: Callable[[Effect], None],
        redact: Callable[[str], str],
        on_rollback: Callable[[Rollback], None] = lambda _: None,
    ) -> None:
        """`store` makes an entry durable, and `redact` removes keys from an error's text.

        `on_rollback` is told of the rollbacks that precede a call. `roll_back` returns its own.
        """
        self._toolset, self._store, self._redact, self._on_rollback = toolset, store, redact, on_rollback
        self._effects = {effect.number: effect for effect in stored}
        self._latest = {(effect.scope, effect.key): effect.number for effect in self._effects.values()}
        self._call_lock, self._episode_lock = asyncio.Lock(), asyncio.Lock()
        self._under_way: set[asyncio.Task[Any]] = set()

    async def call(self, scope: str, call: Call, position: CallPosition) -> ToolResult:
        """The logged result, or else that of sending the call. It is logged even if the caller is cancelled."""
        return await self._run_to_end(self._call(scope, call, position))

    async def roll_back(self, scope: str = "", keys: Collection[str] | None = None, forget: bool = False) -> Rollback:
        """Undo, the latest first, every call outside `scope`. Given `keys`, undo those inside it too, but for these.

        With `forget`, an undone call may be sent again. Otherwise the log keeps answering for it.
        """
        return await self._run_to_end(self._roll_back(scope, keys, forget))

    async def reset(self) -> None:
        """Run the toolset's resets, if it has any. They undo every call so far."""
        await self._run_to_end(self._reset())

    async def _reset(self) -> None:
        resets = self._toolset.source.resets if self._toolset.source else ()
        for reset in resets:
            await reset()
        for effect in list(self._effects.values()) if resets else ():
            if effect.state != "undone" and self._wrote(effect):
                self._log(replace(effect, state="undone", why=""))

    @asynccontextmanager
    async def episode(self, exclusive: bool = True) -> AsyncIterator[None]:
        """Episodes share the real world, so they run one at a time, and each is rolled back however it ends."""
        async with self._episode_lock if exclusive else nullcontext():
            try:
                yield
            finally:
                await self.roll_back()

    async def wait_until_idle(self) -> None:
        """Wait for a call whose caller was cancelled."""
        if self._under_way:
            await asyncio.wait(self._under_way)

    def has_result(self, scope: str, key: str) -> bool:
        """Whether `call` would answer from the log."""
        return (effect := self._find(scope, key)) is not None and not effect.forgotten

    def is_undone(self, scope: str, keys: Iterable[str] | None = None) -> bool:
        """Whether any of these calls, by default all of the scope's, was rolled back while its episode still has it."""
        if keys is None:
            effects = (effect for effect in self._effects.values() if effect.scope == scope and not effect.forgotten)
            return any(effect.state == "undone" for effect in effects)
        return any((effect := self._find(scope, key)) and effect.state == "undone" for key in keys)

    def forget(self) -> None:
        """Let every call be sent anew, whether or not it could be rolled back."""
        for effect in list(self._effects.values()):
            if not effect.forgotten:
                self._log(replace(effect, forgotten=True))

    @property
    def remaining(self) -> list[str]:
        """In words, every call whose effect may remain."""
        effects = (effect for effect in self._effects.values() if effect.state != "undone" and self._wrote(effect))
        return [_describe_remaining(effect, effect.why or "it is not rolled back yet") for effect in effects]

    async def _run_to_end(self, work: Coroutine[Any, Any, T]) -> T:
        """Run the work under the lock, shielded from the caller's cancellation."""

        async def locked() -> T:
            async with self._call_lock:
                return await work

        task = asyncio.ensure_future(locked())
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return await asyncio.shield(task)

    async def _call(self, scope: str, call: Call, position: CallPosition) -> ToolResult:
        if (known := self._find(scope, position.key)) and not known.forgotten:
            return known.result
        remote = self._toolset.apis[call.name].remote
        assert remote
        rollback = await self._roll_back(scope, position.earlier, forget=True)
        if rollback.undone or rollback.remaining:
            self._on_rollback(rollback)
        if remote.ready:
            await remote.ready()
        after_rollback = self.is_undone(scope, position.earlier)
        effect = self._log(Effect(len(self._effects), scope, position.key, call))
        result = await remote.send(call.arguments)
        result = replace(result, error=result.error and self._redact(result.error))
        if after_rollback and result.origin == "live":
            result = replace(result, origin="after rollback")
        return self._log(replace(effect, result=result)).result

    async def _roll_back(self, scope: str, keys: Collection[str] | None, forget: bool) -> Rollback:
        rollback = Rollback()
        due = [
            effect
            for effect in self._effects.values()
            if effect.state == "standing" and self._wrote(effect)
            if effect.scope != scope or (keys is not None and effect.key not in keys) or effect.forgotten
        ]
        while due:
            effect = due.pop()
            if reversed_by_model := self._find_reversed(effect, due):
                due.remove(reversed_by_model)
                for cancelled in (effect, reversed_by_model):
                    self._log(replace(cancelled, state="undone", forgotten=cancelled.forgotten or forget))
            elif why := await self._undo(effect, forget):
                rollback.remaining.append(_describe_remaining(effect, why))
            else:
                rollback.undone.append(_describe_call(effect.call))
        return rollback

    async def _undo(self, effect: Effect, forget: bool) -> str | None:
        """Send the call's inverse, at most once. Returns why that failed, if it did."""
        remote = self._toolset.apis[effect.call.name].remote
        assert remote
        try:
            if remote.inverse is None:
                raise ApiError("it has no inverse")
            if effect.result.origin == "lost":
                raise ApiError("it gave no result, so whether it was made is unknown")
            arguments = remote.inverse.arguments(effect.call.arguments, effect.result.output)
            if name := missing_secret(arguments):
                raise UserError(f"{remote.inverse.name} needs the value that {name} had in the run")
            if remote.ready:
                await remote.ready()
            self._log(replace(effect, state="stuck", why=f"{remote.inverse.name} was cut short"))
            if error := (await remote.inverse.send(arguments)).error:
                raise ApiError(f"{remote.inverse.name} failed: {self._redact(error)}")
        except ApiError as error:
            return self._log(replace(effect, state="stuck", why=str(error))).why
        except UserError as error:  # nothing was sent, so a later rollback tries again
            return self._log(replace(effect, why=str(error))).why
        self._log(replace(effect, state="undone", why="", forgotten=effect.forgotten or forget))
        return None

    def _find_reversed(self, later: Effect, earlier: Sequence[Effect]) -> Effect | None:
        """The earlier call that the model has itself undone by the later one, so that neither needs rolling back."""
        remote = self._toolset.apis[later.call.name].remote
        if remote and remote.inverse and remote.inverse.name == later.call.name:
            # It restores a previous value. Undoing only the calls between a pair would restore one from mid-episode.
            earlier = earlier[-1:]
        return next((effect for effect in reversed(earlier) if self._reverses(later, effect)), None)

    def _reverses(self, later: Effect, earlier: Effect) -> bool:
        """Whether the later call is the earlier one's inverse."""
        remote = self._toolset.apis[earlier.call.name].remote
        if not remote or not remote.inverse or remote.inverse.name != later.call.name or later.result.error:
            return False
        try:
            arguments = remote.inverse.arguments(earlier.call.arguments, earlier.result.output)
            wanted = coerce_arguments(self._toolset.apis[later.call.name].tool, arguments)
        except ApiError:
            return False
        return earlier.result.error is None and all(later.call.arguments.get(key) == wanted[key] for key in wanted)

    def _wrote(self, effect: Effect) -> bool:
        """Whether the call may have changed anything. One that was refused is taken to have changed nothing."""
        api, result = self._toolset.apis.get(effect.call.name), effect.result
        return bool(api and api.remote and api.writes) and (result.error is None or result.origin == "lost")

    def _find(self, scope: str, key: str) -> Effect | None:
        return self._effects.get(self._latest.get((scope, key), -1))

    def _log(self, effect: Effect) -> Effect:
        self._store(effect)
        if effect.number not in self._effects:
            self._latest[effect.scope, effect.key] = effect.number
        self._effects[effect.number] = effect
        return effect


def _describe_call(call: Call) -> str:
    return f"{call.name}({', '.join(f'{name}={value!r}' for name, value in call.arguments.items())})"


def _describe_remaining(effect: Effect, why: str) -> str:
    return f"{_describe_call(effect.call)}: {why.removesuffix('.')}."
