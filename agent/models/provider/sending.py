"""One try: a request goes to litellm, and fills a Draft or raises a Fault."""

import asyncio
from collections.abc import Awaitable, Set
from typing import Any

from msgspec import to_builtins

from goldcall.dialogues import MAX_REPLY, Request

from ..base import Emit, Streamed
from .faults import Fault, classify
from .reading import Draft
from .route import Route

STREAMING = {"stream": True, "stream_options": {"include_usage": True}}
_BROKEN_OFF = ("error", "network_error", "abort", "insufficient_system_resource")  # litellm reports these as `stop`


class Sender:
    def __init__(self, litellm: Any, route: Route, timeout: float) -> None:
        from .bodies import bound_bodies  # here, since it imports httpx

        self.litellm = litellm
        self.route = route
        self._arguments = route.arguments | bound_bodies(litellm, route.provider)
        self._timeout = timeout

    async def send(self, request: Request, streaming: Set[str], emit: Emit | None, draft: Draft) -> None:
        """`streaming` names the parameters of STREAMING to send. After a fault, `draft` still has what was paid."""
        if request.tools and self.route.provider == "ollama":
            raise Fault("tools", "the ollama/ route does not pass them on; ollama_chat/ does")
        arguments = request.settings | self._arguments | {name: STREAMING[name] for name in streaming}
        # Copies, because some of litellm's routes rewrite these in place.
        arguments |= {"messages": to_builtins(request.messages), "tools": to_builtins(request.tools) or None}
        response = await self._await(self.litellm.acompletion(timeout=self._timeout, **arguments), request)
        if streaming:
            await self._read_stream(response, request, emit, draft)
        else:
            self._read_whole(response, emit, draft)
        if draft.finish == "content_filter" and not draft.refusal:
            raise Fault("policy", "the answer was filtered")
        if draft.native_finish.lower() in _BROKEN_OFF:
            raise Fault("passing", f"the answer broke off with the reason {draft.native_finish}")

    async def _await(self, step: Awaitable[Any], request: Request) -> Any:
        """Only litellm's own errors are faults of the provider, so nothing else runs in here."""
        try:
            async with asyncio.timeout(self._timeout):  # litellm's own starts anew with every byte of padding
                return await step
        except Exception as error:
            raise classify(error, bool(request.tools)) from None

    def _read_whole(self, response: Any, emit: Emit | None, draft: Draft) -> None:
        self._count(draft, response)
        if not response.choices:
            raise Fault("passing", "the answer had no choices")
        choice = response.choices[0]
        draft.finish = choice.finish_reason
        draft.native_finish = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason", "")
        _take(draft, choice.message, emit, whole=True)

    async def _read_stream(self, stream: Any, request: Request, emit: Emit | None, draft: Draft) -> None:
        try:
            while (chunk := await self._await(anext(stream, None), request)) is not None:
                for choice in chunk.choices[:1]:
                    draft.finish = choice.finish_reason or draft.finish
                    _take(draft, choice.delta, emit)
                self._count(draft, chunk)
                if draft.size > MAX_REPLY:  # it is a wrong step by now, and might never end
                    return
        finally:
            await stream.aclose()  # on cancellation too: the provider stops writing, and charging, when we hang up
        # Where the provider gave no finish reason, litellm's last chunk may still say `stop`.
        draft.native_finish = stream.received_finish_reason or stream.intermittent_finish_reason or ""
        if not draft.native_finish and not stream.received_any_finish_reason:
            raise Fault("passing", "the stream ended without a finish reason")

    def _count(self, draft: Draft, response: Any) -> None:
        if usage := getattr(response, "usage", None):
            # Despite its name, this is where litellm documents the cost.
            draft.count(usage, response._hidden_params.get("response_cost"), self.route.priced)


def _take(draft: Draft, message: Any, emit: Emit | None, whole: bool = False) -> None:
    piece = message.model_dump(exclude_none=True, warnings=False)
    draft.add(piece, whole)
    if emit and piece.get("reasoning_content"):
        emit(Streamed(piece["reasoning_content"], "reasoning"))
    if emit and piece.get("content"):
        emit(Streamed(piece["content"]))
