"""A model server on loopback that does what a test tells it, in OpenAI's wire format or Anthropic's.

    with Server(lambda body: "Hello") as server:
        model = ProviderModel(ProviderConfig("test", api_base=server.url))

The handler gets each request's JSON body, on a thread of its own, and returns the reply's text or an action.
"""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]
PIECE = 5  # characters in a streamed piece, unless that makes over 200 of them


@dataclass
class ToolCall:
    name: str
    arguments: Json | str = "{}"
    """Text goes out as it is, valid JSON or not."""
    id: str = ""
    extra: Json = field(default_factory=dict)

    @property
    def text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Answer:
    """A 200, streamed if the request asks for that."""

    text: str | None = None
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    finish: str = ""
    """In OpenAI's words; by default `stop` or `tool_calls`."""
    usage: tuple[int, int] | None = None
    """Tokens in and out; by default a quarter of the characters."""
    extra: Json = field(default_factory=dict)
    """Further fields of the message, in OpenAI's format only."""


@dataclass
class Fail:
    status: int
    message: str = "failed"
    headers: dict[str, str] = field(default_factory=dict)
    code: str | None = None


@dataclass
class Raw:
    """This body: JSON, or text as it is."""

    body: Json | str
    status: int = 200
    content_type: str = "application/json"


@dataclass
class Chunks:
    """A stream of exactly these events. See `chunk`."""

    events: Sequence[Json | str]


@dataclass
class Drop:
    """Close the connection without a word."""


@dataclass
class Cut:
    """Send half of the answer, then close. With `cleanly`, a stream ends as HTTP says it should, only too soon."""

    answer: "Action"
    cleanly: bool = False


@dataclass
class Stall:
    """Send half of the answer, then nothing until the client hangs up, which sets `hung_up`."""

    answer: "Action"
    hung_up: threading.Event = field(default_factory=threading.Event)


@dataclass
class Endless:
    """Send this text again and again until the client hangs up, which sets `hung_up`."""

    text: str
    content_type: str
    hung_up: threading.Event = field(default_factory=threading.Event)


@dataclass
class Delay:
    seconds: float
    then: "Action"


Action = str | Answer | Fail | Raw | Chunks | Drop | Cut | Stall | Endless | Delay
Handler = Callable[[Json], Action]


def in_turn(*actions: Action) -> Handler:
    """A handler that takes these actions in order, and then repeats the last."""
    remaining = iter(actions)
    return lambda body: next(remaining, actions[-1])


def chunk(delta: Json, finish: str | None = None) -> Json:
    """One event of an OpenAI stream."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "chat-1", "object": "chat.completion.chunk", "created": 1, "model": "test", "choices": [choice]}


class Server:
    def __init__(self, handler: Handler, port: int = 0) -> None:
        self.handler = handler
        self.models: Action = Raw({"data": [{"id": "test"}]})
        """The answer to GET /v1/models."""
        self.requests: list[Json] = []
        self.headers: list[dict[str, str]] = []
        """Of each request, with names in lower case."""
        self.paths: list[str] = []
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.connections: set[socket.socket] = set()
        self._http = _Http(("127.0.0.1", port), _Exchange)
        self._http.owner = self
        self.port = self._http.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Http(ThreadingHTTPServer):
    owner: Server
    request_queue_size = 256


@dataclass
class _Response:
    status: int
    headers: dict[str, str]
    parts: list[bytes]
    streamed: bool = False


class _Exchange(BaseHTTPRequestHandler):
    server: _Http
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        self.server.owner.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.owner.connections.discard(self.connection)

    def do_GET(self) -> None:
        self.body = {}
        self._act(self.server.owner.models if self.path == "/v1/models" else Fail(404))

    def do_POST(self) -> None:
        owner = self.server.owner
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/api/show"):  # litellm asks Ollama about a model; that is no request for an answer
            return self._act(Raw({}))
        with owner.lock:
            owner.requests.append(self.body)
            owner.headers.append({name.lower(): value for name, value in self.headers.items()})
            owner.paths.append(self.path)
        return self._act(owner.handler(self.body))

    def _act(self, action: Action) -> None:
        match action:
            case Delay(seconds, then):
                self.server.owner.closing.wait(seconds)
                self._act(then)
            case Drop():
                self.close_connection = True
            case Cut(answer, cleanly):
                response = self._render(answer)
                response.headers["Connection"] = "close"  # or a quick client sends its next try on this connection
                self._send(response, half=True, end=cleanly)
                self.close_connection = True
            case Stall(answer, hung_up):
                self._send(self._render(answer), half=True, end=False)
                with suppress(ConnectionError):
                    self.connection.recv(1)
                hung_up.set()
                self.close_connection = True
            case Endless(text, content_type, hung_up):
                self._send(_Response(200, {"Content-Type": content_type}, [], streamed=True), end=False)
                with suppress(OSError):
                    while True:
                        self.wfile.write(b"%x\r\n%b\r\n" % (len(text.encode()), text.encode()))
                hung_up.set()
                self.close_connection = True
            case _:
                self._send(self._render(action))

    def _render(self, action: Action) -> _Response:
        anthropic = self.path.endswith("/messages")
        match action:
            case str():
                return self._render(Answer(action))
            case Answer() if self.body.get("stream"):
                return _stream(list((_anthropic_events if anthropic else _openai_events)(action, self.body)))
            case Answer():
                return self._render(Raw((_anthropic_whole if anthropic else _openai_whole)(action, self.body)))
            case Chunks(events):
                return _stream(events)
            case Fail(status, message, headers, code):
                error = {"message": message, "type": code or "error"} | ({} if anthropic else {"code": code})
                response = self._render(Raw({"error": error} | ({"type": "error"} if anthropic else {}), status))
                response.headers |= headers
                return response
            case Raw(body, status, content_type):
                text = body if isinstance(body, str) else json.dumps(body)
                return _Response(status, {"Content-Type": content_type}, [text.encode()])
        raise TypeError(f"{action!r} has no body")

    def _send(self, response: _Response, half: bool = False, end: bool = True) -> None:
        whole = b"".join(response.parts)
        length = {"Transfer-Encoding": "chunked"} if response.streamed else {"Content-Length": str(len(whole))}
        self.send_response(response.status)
        for name, value in (response.headers | length).items():
            self.send_header(name, value)
        self.end_headers()
        if not response.streamed:
            self.wfile.write(whole[: len(whole) // 2] if half else whole)
            return
        parts = response.parts[: len(response.parts) // 2] if half else response.parts
        self.wfile.write(b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in parts + [b""] * end))


def _stream(events: Sequence[Json | str]) -> _Response:
    def frame(event: Json | str) -> str:
        if isinstance(event, str):
            return f"data: {event}\n\n"
        return (f"event: {event['type']}\n" if "type" in event else "") + frame(json.dumps(event))

    return _Response(200, {"Content-Type": "text/event-stream"}, [frame(event).encode() for event in events], True)


def _pieces(text: str | None) -> list[str]:
    size = max(PIECE, len(text or "") // 200)
    return [text[start : start + size] for start in range(0, len(text), size)] if text else []


def _tokens(answer: Answer, body: Json) -> tuple[int, int]:
    written = (answer.text or "") + answer.reasoning + "".join(call.text for call in answer.calls)
    return answer.usage or (len(json.dumps([body["messages"], body.get("tools")])) // 4, (len(written) + 3) // 4)


def _finish(answer: Answer) -> str:
    return answer.finish or ("tool_calls" if answer.calls else "stop")


def _id(call: ToolCall, index: int) -> str:
    return call.id or f"call_{index}"


def _openai_usage(answer: Answer, body: Json) -> Json:
    read, written = _tokens(answer, body)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _openai_call(call: ToolCall, index: int, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": _id(call, index), "type": "function", "function": function} | call.extra


def _openai_whole(answer: Answer, body: Json) -> Json:
    message: Json = {"role": "assistant", "content": answer.text} | answer.extra
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
    if answer.calls:
        message["tool_calls"] = [_openai_call(call, index, call.text) for index, call in enumerate(answer.calls)]
    choices = [{"index": 0, "message": message, "finish_reason": _finish(answer)}]
    head = {"id": "chat-1", "object": "chat.completion", "created": 1, "model": body["model"]}
    return head | {"choices": choices, "usage": _openai_usage(answer, body)}


def _openai_events(answer: Answer, body: Json) -> Iterator[Json | str]:
    deltas: list[Json] = [{"role": "assistant"} | answer.extra]
    deltas += [{"reasoning_content": piece} for piece in _pieces(answer.reasoning)]
    deltas += [{"content": piece} for piece in _pieces(answer.text)]
    for index, call in enumerate(answer.calls):
        parts = [_openai_call(call, index, ""), *({"function": {"arguments": piece}} for piece in _pieces(call.text))]
        deltas += [{"tool_calls": [{"index": index} | part]} for part in parts]
    model = {"model": body["model"]}
    yield from (chunk(delta) | model for delta in deltas)
    yield chunk({}, _finish(answer)) | model
    if body.get("stream_options", {}).get("include_usage"):
        yield chunk({}) | model | {"choices": [], "usage": _openai_usage(answer, body)}
    yield "[DONE]"


def _anthropic_whole(answer: Answer, body: Json) -> Json:
    blocks: list[Json] = []
    if answer.reasoning:
        blocks.append({"type": "thinking", "thinking": answer.reasoning, "signature": "signed"})
    if answer.text:
        blocks.append({"type": "text", "text": answer.text})
    for index, call in enumerate(answer.calls):
        blocks.append({"type": "tool_use", "id": _id(call, index), "name": call.name, "input": json.loads(call.text)})
    reasons = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
    read, written = _tokens(answer, body)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": blocks,
        "stop_reason": reasons[_finish(answer)],
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": written},
    }


def _anthropic_block(block: Json) -> tuple[Json, list[Json]]:
    """How a block starts in a stream, and the deltas that fill it."""
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(block["thinking"])]
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return block | {"thinking": "", "signature": ""}, [*deltas, signature]
    pieces = _pieces(json.dumps(block["input"])) if block["input"] else [""]
    return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]


def _anthropic_events(answer: Answer, body: Json) -> Iterator[Json | str]:
    whole = _anthropic_whole(answer, body)
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | opening}
    for index, block in enumerate(whole["content"]):
        start, deltas = _anthropic_block(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": whole["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}
