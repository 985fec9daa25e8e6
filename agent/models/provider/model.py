"""The Model for any litellm name: it keeps asking until there is an answer, or a reason why there can be none."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakSet

from msgspec.structs import replace

from goldcall.dialogues import Reply, Request, Usage

from ...formats.base import is_overlong
from ...view import Observation
from ..base import Emit, ModelError, OutOfRetries, Streamed, Working
from .advice import describe, final_error
from .faults import Fault
from .library import import_litellm, release, warm_up_streaming
from .pacing import Gate, RetryPolicy
from .reading import Draft, is_empty, shows_reasoning, total
from .requests import REASONS, SYSTEM, adapt, remedy, window_for
from .route import OLLAMA, find_route
from .sending import STREAMING, Sender

_ASKS_AFTER_EMPTY = 3
_MOST_WAITS_IN_LINE = 50
_RESTART = Streamed("", "restart")
_open: "WeakSet[ProviderModel]" = WeakSet()  # litellm's connections are shared, so the last model closes them


@dataclass
class _Job:
    """The state of one call of `answer`."""

    request: Request
    sender: Sender
    emit: Emit | None
    answers_seen: int
    guesses: set[str] = field(default_factory=set)
    """Changes that complaints seemed to ask for. The model keeps them only if they lead to an answer."""
    usages: list[Usage] = field(default_factory=list)
    """Of every try that the provider counted, answered or not."""
    reasoned: bool = False
    """Whether the latest reply came with reasoning, shown or only counted."""
    failures: int = 0
    waits_in_line: int = 0

    def announce(self, what: str) -> None:
        if self.emit:
            self.emit(_RESTART)
            self.emit(Working(what))


class ProviderModel:
    def __init__(
        self, name: str, api_base: str | None = None, timeout: float = 600.0, *, patience: RetryPolicy | None = None
    ) -> None:
        """`timeout` is the seconds to wait for an answer, or for a stream's next piece."""
        self.name = name
        self._api_base = api_base
        self._timeout = timeout
        self._patience = patience or RetryPolicy()
        self._sender: Sender | None = None
        self._loading = asyncio.Lock()
        self._gate = Gate()
        self._changes: set[str] = set()
        self._window = 0
        self._answers = 0
        self._reached = False

    async def load(self, emit: Emit | None = None) -> None:
        await self._loaded(emit)

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        job = _Job(request, self._sender or await self._loaded(emit), emit, self._answers)
        job.announce(f"Waiting for {self.name}")
        try:
            sent, reply = await self._get_answer(job)
        except ModelError as error:
            error.usage = total(job.usages) if job.usages else None
            raise
        return sent, replace(reply, usage=total(job.usages))

    async def close(self) -> None:
        sender, self._sender = self._sender, None
        _open.discard(self)
        if sender and not _open:
            await release(sender.litellm)

    async def _get_answer(self, job: _Job) -> tuple[Request, Reply]:
        """Ask again while the reply is empty, or may have been ended by `stop`."""
        notes: list[str] = []
        empties = 0
        while True:
            sent, reply = await self._get_reply(job)
            if is_overlong(reply):
                break
            if self._stopped_in_reasoning(job, sent, reply):
                notes.append("Asked again, because stop may have ended the reasoning.")
                job.announce("Asking again without stop")
            elif is_empty(reply) and not reply.cut_off and empties < _ASKS_AFTER_EMPTY:
                empties += 1
                job.announce("The answer was empty; asking again")
            else:
                break
        if empties:
            notes.append(f"Asked again {('once', 'twice', '3 times')[empties - 1]} after an empty answer.")
        return sent, replace(reply, notes=(*reply.notes, *notes))

    async def _loaded(self, emit: Emit | None) -> Sender:
        async with self._loading:
            if self._sender is None:
                if emit:
                    emit(Working(f"Loading {self.name}"))
                self._sender = await asyncio.to_thread(self._set_up, streams=emit is not None)
                self._changes |= {REASONS} if self._sender.route.reasons else set()
                _open.add(self)
            return self._sender

    def _set_up(self, streams: bool) -> Sender:
        litellm = import_litellm()
        if streams:
            warm_up_streaming(litellm)
        return Sender(litellm, find_route(litellm, self.name, self._api_base), self._timeout)

    async def _get_reply(self, job: _Job) -> tuple[Request, Reply]:
        """Try until the provider gives a whole reply, be it empty."""
        while True:
            async with self._gate:
                # Decided inside the gate, to profit from what others learnt while this one waited.
                changes = self._changes | job.guesses
                sent, notes = adapt(self._sized(job), self.name, changes)
                streaming = STREAMING.keys() - changes if job.emit and "stream" not in changes else set()
                draft = Draft()
                try:
                    await job.sender.send(sent, streaming, job.emit, draft)
                except Fault as caught:
                    fault = caught
                    if fault.kind == "limited":
                        self._gate.narrow()
                else:
                    return sent, self._accept(job, sent, draft, notes)
                finally:
                    job.usages += [draft.usage] if draft.usage != Usage() else []
            change = remedy(fault.complaint, sent, streaming)
            # Some servers report a chat template's refusal of the system role as their own failure.
            if change and (fault.kind == "refused" or (fault.kind == "passing" and change == SYSTEM)):
                job.guesses.add(change)
            else:
                await self._wait_or_give_up(job, fault)

    def _sized(self, job: _Job) -> Request:
        """Ollama drops the start of a prompt that exceeds its small default context, and says nothing."""
        if job.sender.route.provider not in OLLAMA:
            return job.request
        self._window = max(self._window, window_for(job.request))
        return replace(job.request, settings={"num_ctx": self._window} | job.request.settings)

    def _accept(self, job: _Job, sent: Request, draft: Draft, notes: list[str]) -> Reply:
        reply = draft.reply(sent)
        self._answers += 1
        self._reached = True
        self._gate.widen()
        self._changes |= job.guesses
        job.reasoned = draft.reasoning_tokens > 0 or shows_reasoning(reply)
        if job.reasoned:
            self._changes.add(REASONS)
        return replace(reply, notes=(*notes, *reply.notes))

    def _stopped_in_reasoning(self, job: _Job, sent: Request, reply: Reply) -> bool:
        if "stop" not in sent.settings or REASONS not in self._changes or reply.cut_off or reply.calls:
            return False
        # Where the template writes the opening tag, reasoning that `stop` ended looks like an answer.
        return is_empty(reply) or not job.reasoned

    async def _wait_or_give_up(self, job: _Job, fault: Fault) -> None:
        self._reached |= fault.status > 0
        if not self._may_pass(fault, job):
            raise final_error(fault, self.name, job.sender.route.provider, self._api_base)
        # While others get answers, a rate limit is a queue to wait in, and no sign that this request will fail.
        if fault.kind == "limited" and self._answers > job.answers_seen and job.waits_in_line < _MOST_WAITS_IN_LINE:
            job.waits_in_line += 1
        else:
            job.failures += 1
        job.answers_seen = self._answers
        said = describe(fault, self._api_base)
        if job.failures > self._patience.retries:
            raise OutOfRetries(f"{self.name} gave no answer in {job.failures + job.waits_in_line} tries ({said}).")
        seconds = self._patience.wait(max(1, job.failures), fault.retry_after)
        job.announce(f"Trying again in {seconds:.1f} s ({said})")
        await self._patience.sleep(seconds)

    def _may_pass(self, fault: Fault, job: _Job) -> bool:
        match fault.kind:
            case "unreachable":
                return self._reached or not job.failures
            case "name" | "forbidden":  # after an answer the name is proven, so the server is probably restarting
                return self._answers > 0
            case kind:
                return kind in ("passing", "limited")
