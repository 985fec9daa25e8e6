"""Live calls, made through the same record as a run's: none is sent twice, and each dialogue's are rolled back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from goldcall.apis import Toolset, coerce_arguments
from goldcall.dialogues import Call, ToolResult

from .. import agent
from .checks import LiveCaller
from .config import Dropped
from .output import GenerationJournal


class Live:
    def __init__(self, toolset: Toolset, journal: GenerationJournal) -> None:
        self._world = toolset
        self.record = agent.Ledger(toolset, journal.record_effect, lambda _: None, journal.effects)
        writes = any(api.remote and api.writes for api in toolset.apis.values())
        self._turns = asyncio.Lock() if writes else nullcontext()

    @asynccontextmanager
    async def turn(self, job: str) -> AsyncIterator[LiveCaller]:
        """Dialogues share the real world, so where calls can change it they take turns."""
        trail: list[str] = []

        async def run(call: Call) -> ToolResult:
            typed = Call(call.name, coerce_arguments(self._world.apis[call.name].tool, call.arguments))
            result = await self.record.call(job, typed, agent.Place(str(len(trail)), tuple(trail)))
            trail.append(str(len(trail)))
            if result.origin in ("lost", "after rollback"):
                raise Dropped(
                    "lost_call", f"The live call to {call.name} was cut short, or those before it were undone."
                )
            return result

        async with self._turns:
            try:
                yield run
            finally:
                await self.record.roll_back()
