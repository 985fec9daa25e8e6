"""What a step needs when its calls leave the sandbox, and so may wait, cost money or fail."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import Call, Checkpoint, Reply, Request, ToolResult, UserError

from .ledger import Caller, Place

Live = Callable[[Call, Callable[[str, Request], Awaitable[Reply]]], Awaitable[ToolResult]]


async def _nobody(role: str, request: Request, key: str) -> Reply:
    raise UserError(f"This call needs a {role}, and none was given.")


async def no_caller(call: Call, place: Place) -> ToolResult:
    raise UserError(f"{call.name} is live, and live calls are not allowed here.")


@dataclass(frozen=True)
class Outside:
    ask: Callable[[str, Request, str], Awaitable[Reply]] = _nobody
    """Puts a request to the model that has a role, such as the simulator. The key stands for the call."""
    pending: dict[str, Checkpoint] = field(default_factory=dict)
    """By key, the replies whose calls were cut short. `advance` takes one up in place of asking again."""
    store: Callable[[Checkpoint], None] = lambda _: None
    paid: Callable[[str], bool] = lambda _: False
    """Whether a step that was cut short has had a reply under this key. It says so once."""
    caller: Caller = no_caller
    """Makes a live call to a user's own API, through a ledger."""

    async def run(self, call: Call, live: Live) -> ToolResult:
        """A call that was simulated just before a kill is in the cache on resuming, but it was no hit."""
        key = pending_key(call.name, call.arguments)
        result = await live(call, lambda role, request: self.ask(role, request, key))
        return replace(result, origin="simulator") if result.origin == "cache" and self.paid(key) else result

    def hold(self, pending: Checkpoint) -> None:
        self.pending[pending.key] = pending
        self.store(pending)


def pending_key(*question: object) -> str:
    return hashlib.sha256(json.dumps(msgspec.to_builtins(question)).encode()).hexdigest()[:32]
