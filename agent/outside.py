"""What a step needs when its calls leave the sandbox, and so may wait, cost money or fail."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import msgspec

from goldcall.dialogues import Pending, Reply, Request, UserError


async def _nobody(role: str, request: Request) -> Reply:
    raise UserError(f"This call needs a {role}, and none was given.")


@dataclass(frozen=True)
class Outside:
    ask: Callable[[str, Request], Awaitable[Reply]] = _nobody
    """Puts a request to the model that has a role, such as the simulator."""
    pending: dict[str, Pending] = field(default_factory=dict)
    """By key, the replies whose calls were cut short. `advance` takes one up in place of asking again."""
    store: Callable[[Pending], None] = lambda _: None

    def hold(self, pending: Pending) -> None:
        self.pending[pending.key] = pending
        self.store(pending)


def pending_key(*question: object) -> str:
    return hashlib.sha256(json.dumps(msgspec.to_builtins(question)).encode()).hexdigest()[:32]
