"""From litellm's answer, whole or in pieces, to a Reply. Both go through one Draft, so they cannot differ."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from goldcall.dialogues import MAX_REPLY, NativeCall, Reply, Request, Usage

from .requests import estimate_tokens

Json = dict[str, Any]

_THINK = re.compile(r"<(?:think|thinking|budget:thinking)>(.*?)</(?:think|thinking|budget:thinking)>(.*)", re.S)
_THINK_OPENS = re.compile(r"\s*<think(?:ing)?>")
_THINK_CLOSES = re.compile(r"</think(?:ing)?>")
_BLOCK_LISTS = ("thinking_blocks", "reasoning_details", "reasoning_items")
_CALL_EXTRAS = ("extra_content", "provider_specific_fields")
_SHORTEST_CHECKED_PROMPT = 1000  # no context window is smaller, and below it the estimate is poor


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    extras: Json = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.id) + len(self.name) + len(self.arguments)

    def add(self, piece: Json) -> None:
        function = piece.get("function") or {}
        self.id = self.id or piece.get("id") or ""
        if (name := function.get("name") or "") != self.name:  # some servers repeat the name on every piece
            self.name += name
        self.arguments += function.get("arguments") or ""
        self.extras |= {key: piece[key] for key in _CALL_EXTRAS if piece.get(key)}

    def is_followed_by(self, piece: Json) -> bool:
        """Whether a piece with this call's index belongs to another call."""
        if self.id and piece.get("id"):
            return bool(piece["id"] != self.id)
        function = piece.get("function") or {}
        starts = function.get("name") and (function["name"] != self.name or function.get("arguments"))
        return bool(starts) and self.arguments.rstrip().endswith("}") and not _is_truncated(self.arguments)


class Draft:
    """An answer as it arrives."""

    def __init__(self) -> None:
        self.finish = ""
        """Why it ended, in OpenAI's words."""
        self.native_finish = ""
        self.refusal = ""
        self.reasoning_tokens = 0
        self.usage = Usage()
        self.size = 0
        """The characters so far that count against MAX_REPLY."""
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[_Call] = []
        self._latest: dict[int, _Call] = {}
        self._by_id: dict[tuple[int, str], _Call] = {}
        self._echo: Json = {}

    def add(self, piece: Json, whole: bool = False) -> None:
        """Take in a stream's delta, or a whole message."""
        self._text.append(piece.get("content") or "")
        self._reasoning.append(piece.get("reasoning_content") or "")
        self.size += len(self._text[-1]) + len(self._reasoning[-1])
        for position, part in enumerate(piece.get("tool_calls") or ()):
            self._add_call(part, position if whole else part.get("index", 0))
        # litellm puts a provider's own fields beside the text on some routes, and under this key on others.
        own = (piece.get("provider_specific_fields") or {}) | piece
        self.refusal += own.get("refusal") or ""
        self.size += len(own.get("refusal") or "")
        for name in _BLOCK_LISTS:
            for block in own.get(name) or ():
                _add_block(self._echo.setdefault(name, []), block, whole)
        if signatures := own.get("thought_signatures"):
            self._echo.setdefault("provider_specific_fields", {"thought_signatures": []})["thought_signatures"] += (
                signatures
            )
        if own.get("extra_content"):
            self._echo["extra_content"] = own["extra_content"]

    def count(self, usage: Any, cost: float | None, priced: bool) -> None:
        cost = getattr(usage, "cost", None) or cost
        counted = usage.prompt_tokens or usage.completion_tokens
        # litellm says 0 where it has no price, and where the server gave no counts.
        known = isinstance(cost, int | float) and ((priced and counted) or cost > 0)
        self.usage = Usage(usage.prompt_tokens or 0, usage.completion_tokens or 0, cost if known else None)
        self.reasoning_tokens = getattr(usage.completion_tokens_details, "reasoning_tokens", 0) or 0

    def reply(self, sent: Request) -> Reply:
        text, reasoning = _storable("".join(self._text)), _storable("".join(self._reasoning))
        calls = tuple(NativeCall(*map(_storable, (call.name, call.arguments, call.id))) for call in self._calls)
        if self.size > MAX_REPLY:
            return Reply(text or _storable(self.refusal), reasoning, calls, usage=self.usage)
        # litellm takes a leading <think> block out of a whole answer, beyond recall, but leaves it in a stream.
        if not reasoning and (tagged := _THINK.match(text)):
            reasoning, text = tagged.groups()
        text = text or _storable(self.refusal)  # a model that declines has answered, and been paid
        limit = sent.settings.get("max_tokens") or sent.settings.get("max_completion_tokens")
        cut_off = self.finish == "length" or (bool(calls) and self._hides_a_cut(calls[-1], limit))
        notes = [_cut_off_note(limit)] if cut_off else []
        notes += _lost_prompt_notes(sent, self.usage.input_tokens)
        return Reply(text, reasoning, calls, cut_off, self.usage, self._echo_with(reasoning), tuple(notes))

    def _add_call(self, piece: Json, index: int) -> None:
        """Calls are gathered by index, but some servers give all of them index 0."""
        call = self._by_id.get((index, piece.get("id") or ""))
        if call is None and ((call := self._latest.get(index)) is None or call.is_followed_by(piece)):
            call = self._latest[index] = _Call()
            self._calls.append(call)
        self.size -= call.size
        call.add(piece)
        self.size += call.size
        if call.id:
            self._by_id[index, call.id] = call

    def _hides_a_cut(self, last: NativeCall, limit: int | None) -> bool:
        """Some routers report a cut call as `tool_calls`, and some mend its JSON too."""
        if limit and self.usage.output_tokens:
            return self.usage.output_tokens >= limit
        return bool(last.arguments.strip()) and _is_truncated(last.arguments)

    def _echo_with(self, reasoning: str) -> Json:
        echo = dict(self._echo)
        if "thinking_blocks" in echo:  # only a stream numbers them
            echo["thinking_blocks"] = [{k: v for k, v in b.items() if k != "index"} for b in echo["thinking_blocks"]]
        elif reasoning:
            echo["reasoning_content"] = reasoning
        if any(call.extras for call in self._calls):
            echo["tool_calls"] = [call.extras for call in self._calls]
        return echo


def shows_reasoning(reply: Reply) -> bool:
    return bool(reply.reasoning.strip() or _THINK_OPENS.match(reply.text) or _THINK_CLOSES.search(reply.text))


def is_empty(reply: Reply) -> bool:
    """Whether there is neither a call nor any text outside the reasoning."""
    *thoughts, answer = _THINK_CLOSES.split(reply.text)
    return not reply.calls and (not answer.strip() or (not thoughts and bool(_THINK_OPENS.match(answer))))


def total(usages: list[Usage]) -> Usage:
    costs = [usage.cost for usage in usages if usage.cost is not None]
    read, written = sum(usage.input_tokens for usage in usages), sum(usage.output_tokens for usage in usages)
    return Usage(read, written, sum(costs) if costs else None)


def _storable(text: str) -> str:
    """A character may come as two halves, in two pieces. A half on its own could not be stored.

    One character past MAX_REPLY is kept, which is enough to tell that a reply was too long.
    """
    text = text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text[: MAX_REPLY + 1]


def _add_block(blocks: list[Json], piece: Json, whole: bool) -> None:
    """A stream sends a block of reasoning in pieces, the signature last. The provider wants it back in one."""
    last = blocks[-1] if blocks and not whole else {}
    key = next((key for key in ("thinking", "text", "summary") if isinstance(last.get(key), str)), None)
    if key and not last.get("signature") and all(last.get(each) == piece.get(each) for each in ("type", "index")):
        last |= piece | {key: last[key] + (piece.get(key) or "")}
    else:
        blocks.append(dict(piece))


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
