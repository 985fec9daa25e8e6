"""Building a Reply from a provider's response. Streamed and whole responses take one path, so they cannot differ."""

import json
import re
from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from goldcall.dialogues import MAX_REPLY, NativeCall, Reply, Request, Usage, sanitize_text

from ..tool_schemas import Json
from .base import Emit, Streamed, estimate_tokens
from .errors import BROKEN_CALL, TransportError, read_inline_error

_THINK = re.compile(r"<(?:think|thinking|budget:thinking)>(.*?)</(?:think|thinking|budget:thinking)>(.*)", re.S)
_THINK_OPENS = re.compile(r"\s*<think(?:ing)?>")
_THINK_CLOSES = re.compile(r"</think(?:ing)?>")
_BLOCK_LISTS = ("thinking_blocks", "reasoning_details", "reasoning_items")
_CALL_EXTRAS = ("extra_content", "provider_specific_fields")
# Finish reasons which say that the server gave up.
_ABORTED = re.compile(r"(?:\w+_)?error|abort(?:ed)?|cancell?ed|failed|timeout|insufficient_system_resource", re.I)
# Gateways pass on their providers' own finish reasons.
_FINISH_REASONS = {
    **dict.fromkeys(("max_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii"), "content_filter"),
    **dict.fromkeys(("sensitive", "content_filtered", "guardrail_intervened"), "content_filter"),
}
_MAX_COUNT = 10**12  # a sum of such counts still fits the 64 bits that a journal can hold
_SHORTEST_CHECKED_PROMPT = 1000  # no context window is smaller, and below it the estimate is poor


@dataclass
class _PartialCall:
    """A tool call whose name and arguments arrive in pieces."""

    id: str = ""
    name: str = ""
    arguments: str = ""
    extras: Json = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.id) + len(self.name) + len(self.arguments)

    def add(self, piece: Json) -> None:
        function = piece.get("function") or {}
        self.id = self.id or str(piece.get("id") or "")
        if (name := function.get("name") or "") != self.name:  # some servers repeat the name on every piece
            self.name += name
        arguments = function.get("arguments")  # some servers send the object itself
        self.arguments += (arguments or "") if isinstance(arguments, str | None) else json.dumps(arguments)
        self.extras |= {key: piece[key] for key in _CALL_EXTRAS if piece.get(key)}

    def is_followed_by(self, piece: Json) -> bool:
        """Whether a piece with this call's index belongs to another call."""
        if self.id and piece.get("id"):
            return str(piece["id"]) != self.id
        function = piece.get("function") or {}
        starts = function.get("name") and (function["name"] != self.name or function.get("arguments"))
        return bool(starts) and self.arguments.rstrip().endswith("}") and not _is_truncated(self.arguments)


class ReplyBuilder:
    """Collects one response, and passes its text to `emit` as it arrives."""

    def __init__(self, emit: Emit | None) -> None:
        self.usage = Usage()
        """What the provider billed. It is still valid after `read` has raised."""
        self.reasoning_tokens = 0
        self._emit = emit
        self._finish_reason = ""
        self._native_finish_reason = ""
        self._read_no_prompt = False
        self._size = 0
        """The characters so far that count against MAX_REPLY."""
        self._echo_size = 0
        """The same for the provider's own reasoning fields, which often repeat the reasoning and so count apart."""
        self._refusal = ""
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[_PartialCall] = []
        self._latest: dict[int, _PartialCall] = {}
        self._by_id: dict[tuple[int, str], _PartialCall] = {}
        self._echo: Json = {}

    async def read(self, chunks: AsyncIterable[Json], stream: bool) -> None:
        """Consume what a transport yields. Raises `TransportError` if it is not a complete reply."""
        try:
            async for chunk in chunks:
                self._add_chunk(chunk, stream)
                if stream and self._is_overlong():  # the step is wrong by now, and the stream might never end
                    return
        except TransportError as error:
            if error.usage and self.usage == Usage():
                self._set_usage(error.usage)
            raise
        self._check_ending(stream)

    def _add_chunk(self, chunk: Json, stream: bool) -> None:
        choices = chunk.get("choices")
        try:
            if usage := chunk.get("usage"):
                self._set_usage(usage)
            text, reasoning = self._add_choice(choices[0], stream) if choices else ("", "")
        except (TypeError, AttributeError, LookupError, RecursionError):
            raise TransportError("transient", "the answer is not a chat completion") from None
        if not choices and not stream:
            raise TransportError("transient", "the answer had no choices")
        if self._emit and reasoning:
            self._emit(Streamed(reasoning, "reasoning"))
        if self._emit and text:
            self._emit(Streamed(text))

    def _check_ending(self, stream: bool) -> None:
        for reason in (self._native_finish_reason, self._finish_reason):
            if BROKEN_CALL.search(reason):
                raise TransportError("refused", reason)
        if not self._finish_reason:
            raise TransportError("transient", f"the {'stream' if stream else 'answer'} ended without a finish reason")
        if self._finish_reason == "content_filter" and not self._refusal:
            raise TransportError("policy", "the answer was filtered")
        for reason in (self._native_finish_reason, self._finish_reason):
            if _ABORTED.fullmatch(reason):
                raise TransportError("transient", f"the answer broke off with the reason {reason}")
        if self._read_no_prompt and not self._size and not self.usage.output_tokens:
            raise TransportError("transient", "the answer was empty, and the server had read no prompt")

    def build(self, sent: Request) -> Reply:
        text, reasoning = _clean("".join(self._text)), _clean("".join(self._reasoning))
        calls = tuple(NativeCall(_clean(call.name), _clean(call.arguments), _clean(call.id)) for call in self._calls)
        if self._is_overlong():
            if self._size <= MAX_REPLY:  # the reasoning fields are what is too long, so the stored reply shows them
                reasoning = _clean(f"{reasoning}{self._build_echo('')}".ljust(MAX_REPLY + 1))
            return Reply(text or _clean(self._refusal), reasoning, calls, usage=self.usage)
        # litellm removes a leading <think> block from a whole response but not from a stream, so remove it here too.
        if not reasoning and (tagged := _THINK.match(text)):
            reasoning, text = tagged.groups()
        text = text or _clean(self._refusal)  # a refusal is a reply, and has been paid for
        limit = sent.settings.get("max_tokens") or sent.settings.get("max_completion_tokens")
        cut_off = self._finish_reason == "length" or (bool(calls) and self._is_call_cut_off(calls[-1], limit))
        notes = [_cut_off_note(limit)] if cut_off else []
        notes += _lost_prompt_notes(sent, self.usage.input_tokens)
        return Reply(text, reasoning, calls, cut_off, self.usage, self._build_echo(reasoning), tuple(notes))

    def _is_overlong(self) -> bool:
        return max(self._size, self._echo_size) > MAX_REPLY

    def _set_usage(self, usage: Json) -> None:
        read, written = read_count(usage.get("prompt_tokens")), read_count(usage.get("completion_tokens"))
        self.usage = Usage(read, written, usage.get("cost"))
        details = usage.get("completion_tokens_details")
        self.reasoning_tokens = read_count(details.get("reasoning_tokens")) if isinstance(details, dict) else 0
        self._read_no_prompt = usage.get("prompt_tokens") == 0

    def _add_choice(self, choice: Json, stream: bool) -> tuple[str, str]:
        """Returns the new text and the new reasoning."""
        if error := choice.get("error"):
            raise read_inline_error(error, sent_tools=False)
        # A whole answer has broken off if its reason is null. Some simple servers have no such field at all.
        reason = str(choice.get("finish_reason", None if stream else "stop") or self._finish_reason)
        self._finish_reason = _FINISH_REASONS.get(reason.lower(), reason)
        self._native_finish_reason = str(choice.get("native_finish_reason") or self._native_finish_reason)
        if not stream and self._finish_reason == "stop" and choice.get("message") is None:
            raise TransportError("transient", "the answer had no message")
        # A server that cannot stream may answer with the whole message.
        message = choice.get("delta" if stream and "delta" in choice else "message") or {}
        text, reasoning = read_content(message)
        self._text.append(text)
        self._reasoning.append(reasoning)
        self._size += len(text) + len(reasoning)
        older_call = [{"function": message["function_call"]}] if message.get("function_call") else []
        for position, piece in enumerate(message.get("tool_calls") or older_call):
            self._add_call(piece, piece.get("index", 0) if stream else position)
        # litellm puts provider-specific fields beside the text on some routes, and under this key on others.
        self._add_provider_fields((message.get("provider_specific_fields") or {}) | message, stream)
        return text, reasoning

    def _add_provider_fields(self, fields: Json, stream: bool) -> None:
        refusal = fields.get("refusal") or ""
        self._refusal += refusal
        self._size += len(refusal)
        for name in _BLOCK_LISTS:
            for block in fields.get(name) or ():
                self._echo_size += _add_block(self._echo.setdefault(name, []), block, stream)
        if signatures := fields.get("thought_signatures"):
            echoed = self._echo.setdefault("provider_specific_fields", {"thought_signatures": []})
            echoed["thought_signatures"] += signatures
            self._echo_size += len(str(signatures))
        if fields.get("extra_content"):
            self._echo["extra_content"] = fields["extra_content"]
            self._echo_size += len(str(fields["extra_content"]))

    def _add_call(self, piece: Json, index: int) -> None:
        """Calls are gathered by index, but some servers give all of them index 0."""
        call = self._by_id.get((index, piece.get("id") or ""))
        if call is None and ((call := self._latest.get(index)) is None or call.is_followed_by(piece)):
            call = self._latest[index] = _PartialCall()
            self._calls.append(call)
        self._size -= call.size
        call.add(piece)
        self._size += call.size
        self._echo_size += sum(len(str(piece[key])) for key in _CALL_EXTRAS if piece.get(key))
        if call.id:
            self._by_id[index, call.id] = call

    def _is_call_cut_off(self, last: NativeCall, limit: int | None) -> bool:
        """Some routers report a cut-off call as `tool_calls`, and some repair its JSON too."""
        if limit and self.usage.output_tokens:
            return self.usage.output_tokens >= limit
        return bool(last.arguments.strip()) and _is_truncated(last.arguments)

    def _build_echo(self, reasoning: str) -> Json:
        """The fields that the provider wants sent back with this message in later requests."""
        echo = dict(self._echo)
        if "thinking_blocks" in echo:  # only a stream numbers them
            echo["thinking_blocks"] = [
                {key: value for key, value in block.items() if key != "index"} for block in echo["thinking_blocks"]
            ]
        elif reasoning:
            echo["reasoning_content"] = reasoning
        if any(call.extras for call in self._calls):
            echo["tool_calls"] = [call.extras for call in self._calls]
        return echo


def read_content(message: Json) -> tuple[str, str]:
    """Return the text and the reasoning of a message or a delta, whose content may be a list of parts."""
    content = message.get("content") or ""
    reasoning = _join_parts(message.get("reasoning_content") or message.get("reasoning"))
    if not isinstance(content, list):
        return _join_parts(content), reasoning
    texts: list[Any] = []
    thoughts: list[Any] = []
    for part in content:
        is_thought = isinstance(part, dict) and (part.get("type") in ("thinking", "reasoning") or part.get("thought"))
        (thoughts if is_thought else texts).append(part)
    return _join_parts(texts), reasoning or _join_parts(thoughts)


def _join_parts(value: Any) -> str:
    """Parts may be nested, as Mistral's thinking is. Those without text, such as images, give none."""
    if isinstance(value, list):
        return "".join(map(_join_parts, value))
    if isinstance(value, dict):
        return _join_parts([value.get(key) for key in ("text", "thinking", "reasoning", "summary", "refusal")])
    return value if isinstance(value, str) else ""


def read_count(value: Any) -> int:
    """A count of tokens, which some servers write as a float or as text."""
    try:
        return min(max(0, round(float(value))), _MAX_COUNT)
    except (TypeError, ValueError, OverflowError):
        return 0


def has_reasoning(reply: Reply) -> bool:
    return bool(reply.reasoning.strip() or _THINK_OPENS.match(reply.text) or _THINK_CLOSES.search(reply.text))


def is_empty(reply: Reply) -> bool:
    """Whether there is neither a call nor any text outside the reasoning."""
    *thoughts, answer = _THINK_CLOSES.split(reply.text)
    return not reply.calls and (not answer.strip() or (not thoughts and bool(_THINK_OPENS.match(answer))))


def _clean(text: str) -> str:
    """Make the text valid, and keep one character past MAX_REPLY, which is enough to show that it was too long."""
    return sanitize_text(text)[: MAX_REPLY + 1]


def _add_block(blocks: list[Json], piece: Json, stream: bool) -> int:
    """A stream sends a block of reasoning in pieces, the signature last. The provider wants it back in one.

    Returns the characters that this adds.
    """
    last = blocks[-1] if blocks and stream else {}
    key = next((key for key in ("thinking", "text", "summary") if isinstance(last.get(key), str)), None)
    if key and not last.get("signature") and all(last.get(name) == piece.get(name) for name in ("type", "index")):
        added = sum(len(str(value or "")) for name, value in piece.items() if name == key or value != last.get(name))
        last |= piece | {key: last[key] + (piece.get(key) or "")}
        return added
    blocks.append(dict(piece))
    return len(str(piece))


def _is_truncated(arguments: str) -> bool:
    """Whether this is the start of a JSON value, as opposed to a whole one or to nonsense."""
    try:
        msgspec.json.decode(arguments.encode(errors="replace"))
    except (msgspec.DecodeError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def _cut_off_note(limit: int | None) -> str:
    if limit:
        return f"The answer was cut off at {limit} tokens: raise max_tokens."
    return "The answer was cut off at the provider's own limit: set a higher max_tokens."


def _lost_prompt_notes(sent: Request, read: int) -> list[str]:
    estimate = estimate_tokens(sent)
    if estimate < _SHORTEST_CHECKED_PROMPT or not 0 < read < estimate / 2:
        return []
    return [f"The server read {read} of about {estimate} prompt tokens and may have cut the rest: raise its context."]
