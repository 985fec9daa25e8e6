"""The reader of traces: spans in OpenTelemetry's GenAI conventions, OpenInference's, or openai-agents' own.

A container gives spans, a convention gives the messages of each model call, and the calls are joined into
conversations. Any convention can come in any container.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from ..document import Document, Location, Row, locate_items
from .conversation import NOT_RECORDED, Conversation, add_conversations, decode_json
from .messages import CallPart, MessageError, ResultPart, TextPart, parse_message

_REDACTED = "__REDACTED__"
_GENAI_TOOL_KEYS = ("name", "call.arguments", "call.result")
_SESSION_KEYS = ("gen_ai.conversation.id", "session.id")
_MAX_KEY_PARTS = 12
_NO_CONTENT = (
    "these traces hold no messages. Record them with content: include_content=True in pydantic-ai, "
    "trace_include_sensitive_data=True in openai-agents, no OPENINFERENCE_HIDE_* in OpenInference, or else "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
)
_ONLY_CALLS = (
    f"these traces hold calls but no messages, so each user turn and reply is read as {NOT_RECORDED}. Traces with no "
    "group or session id are read as one conversation. OpenInference's instrumentation records the messages"
)


def is_trace(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    value = _with_camel_case_keys(value)
    has_trace_id = "traceId" in value or isinstance(value.get("context"), dict)
    is_native = value.get("object") in ("trace", "trace.span")
    return is_native or "resourceSpans" in value or (has_trace_id and "attributes" in value)


# Containers


class _Span(NamedTuple):
    location: Location
    trace: str
    id: str
    parent: str
    start: float
    attributes: dict[str, Any]


def _read_spans(document: Document, rows: Sequence[Row]) -> Iterator[_Span]:
    for location, row in rows:
        if not is_trace(row):
            document.note(location, "this is no span, and is left out")
        elif "resourceSpans" in _with_camel_case_keys(row):
            for resource in _children((location, row), "resourceSpans"):
                for scope in _children(resource, "scopeSpans"):
                    yield from (_read_span(*span) for span in _children(scope, "spans"))
        else:
            yield _read_span(location, row)


def _children(parent: Row, key: str) -> list[Row]:
    location, value = parent
    items = _with_camel_case_keys(value).get(key)
    rows = locate_items(items, (*location, key.lower())) if isinstance(items, list) else []
    return [row for row in rows if isinstance(row[1], dict)]


def _with_camel_case_keys(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """OTLP is written in camel case, or with its protobuf names, which the SDK's own JSON has too."""
    split = ((key.split("_"), value) for key, value in mapping.items())
    return {first + "".join(map(str.title, rest)): value for (first, *rest), value in split}


def _read_span(location: Location, written: dict[str, Any]) -> _Span:
    span = _with_camel_case_keys(written | _as_mapping(written.get("context")))
    if span.get("object") == "trace":
        return _Span(location, str(span.get("id")), "", "", 0.0, {"session.id": span.get("groupId")})
    attributes = _read_attributes(span.get("attributes"))
    for _, event in _children((location, span), "events"):  # the GenAI conventions allow the messages there too
        attributes = _read_attributes(event.get("attributes")) | attributes
    if "spanData" in span:
        attributes = {"span_data": span["spanData"], "error": span.get("error")}
    return _Span(
        location=location,
        trace=str(span.get("traceId")),
        id=str(span.get("spanId") or span.get("id") or location),
        parent=str(span.get("parentSpanId") or span.get("parentId") or ""),
        start=_read_time(span.get("startTimeUnixNano") or span.get("startTime") or span.get("startedAt")),
        attributes=attributes,
    )


def _read_attributes(given: Any) -> dict[str, Any]:
    if not isinstance(given, list):
        return _as_mapping(given)
    return {str(pair.get("key")): _read_otlp_value(pair.get("value")) for pair in map(_as_mapping, given)}


def _read_otlp_value(typed: Any) -> Any:
    match _with_camel_case_keys(_as_mapping(typed)):
        case {"arrayValue": array}:
            return [_read_otlp_value(item) for item in _as_list(_as_mapping(array).get("values"))]
        case {"kvlistValue": pairs}:
            return _read_attributes(_as_mapping(pairs).get("values"))
        case {"intValue": str(digits)}:
            return decode_json(digits)
        case scalar:
            return next(iter(scalar.values()), None)


def _read_time(given: Any) -> float:
    """In seconds. Spans with no time keep the file's order."""
    with suppress(TypeError, ValueError, OverflowError):
        return int(given) / 1e9
    with suppress(TypeError, ValueError, OverflowError):
        return datetime.fromisoformat(given).timestamp()
    return 0.0


def _as_mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


# Conventions


class _Operation(NamedTuple):
    """What a span records. A tool's `input` is its call, and its `output` is its result."""

    kind: Literal["model", "tool"]
    input: list[Any]
    output: list[Any]
    tools: Sequence[Any] = ()


def _read_genai(attributes: dict[str, Any]) -> _Operation | None:
    def read(key: str) -> list[Any]:
        return _as_list(decode_json(attributes.get(f"gen_ai.{key}")))

    name = attributes.get("gen_ai.operation.name")
    if name == "execute_tool":
        return _tool_operation(*(attributes.get(f"gen_ai.tool.{key}") for key in _GENAI_TOOL_KEYS))
    has_model = "gen_ai.request.model" in attributes or "gen_ai.input.messages" in attributes
    if name not in ("chat", "generate_content", "text_completion") and (name or not has_model):
        return None
    system = [{"role": "system", "content": parts}] if (parts := read("system_instructions")) else []
    return _Operation(
        "model",
        [*system, *(read("input.messages") or _collect(attributes, "gen_ai.prompt"))],
        (read("output.messages") or _collect(attributes, "gen_ai.completion"))[:1],  # the rest are other choices
        read("tool.definitions") or _collect(attributes, "llm.request.functions"),
    )


def _read_openinference(attributes: dict[str, Any]) -> _Operation | None:
    kind = attributes.get("openinference.span.kind")
    if kind == "TOOL":
        return _tool_operation(*map(attributes.get, ("tool.name", "input.value", "output.value")))
    if kind != "LLM":
        return None
    sent, received = (_collect(attributes, f"llm.{side}_messages") for side in ("input", "output"))
    tools = [decode_json(tool.get("json_schema")) for tool in _unwrap(_collect(attributes, "llm.tools"), "tool")]
    return _Operation("model", _from_openinference(sent), _from_openinference(received), tools)


def _from_openinference(items: list[Any]) -> list[Any]:
    messages = _unwrap(items, "message")
    for message in messages:
        # Where both are given, they are the same text.
        message["content"] = message.get("content") or _unwrap(message.get("contents"), "message_content") or None
        message["tool_calls"] = _unwrap(message.get("tool_calls"), "tool_call")
        if name := message.pop("function_call_name", None):
            message["tool_calls"].append({"name": name, "arguments": message.pop("function_call_arguments_json", None)})
    return list(messages)


def _unwrap(items: Any, key: str) -> list[dict[str, Any]]:
    return [_as_mapping(_as_mapping(item).get(key)) for item in _as_list(items)]


def _read_openai_agents(attributes: dict[str, Any]) -> _Operation | None:
    """With the Responses API, its export has only each response's id."""
    data = _as_mapping(attributes.get("span_data"))
    if data.get("type") == "function":
        operation = _tool_operation(*map(data.get, ("name", "input", "output")))
        operation.output[0]["is_error"] = bool(attributes.get("error"))
        return operation
    if data.get("type") not in ("generation", "response"):
        return None
    # A streamed generation has one whole response in place of its messages.
    responses = _as_list(data.get("output"))
    output = [item for value in responses for item in _as_list(_as_mapping(value).get("output", value))]
    return _Operation("model", _as_list(data.get("input")), output)


def _tool_operation(name: Any, arguments: Any, result: Any) -> _Operation:
    call = {"role": "assistant", "tool_calls": [{"name": name, "arguments": arguments}]}
    has_content = arguments not in (None, _REDACTED)
    return _Operation("tool", [call] if has_content else [], [{"role": "tool", "name": name, "content": result}])


def _collect(attributes: dict[str, Any], prefix: str) -> list[Any]:
    """The list that is flattened into attributes such as `prefix.0.role`."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            *path, last = key.removeprefix(f"{prefix}.").split(".", _MAX_KEY_PARTS)
            node = tree
            for part in path:
                node[part] = node = _as_mapping(node.get(part))
            node[last] = value
    return _as_list(_with_lists(tree) if tree else decode_json(attributes.get(prefix)))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}


_CONVENTIONS = (_read_openinference, _read_genai, _read_openai_agents)


# Conversations


class _Step(NamedTuple):
    span: _Span
    operation: _Operation
    session: str


def read_traces(document: Document, rows: Sequence[Row]) -> None:
    """Read each conversation as a dialogue, in the order in which they began."""
    steps = _read_steps(document, list(_read_spans(document, rows)))
    calls = [step for step in steps if step.operation.kind == "model" and _has_content(step.operation.input)]
    with_messages = {step.span.trace for step in calls}
    others = [step for step in steps if step.span.trace not in with_messages]
    from_tools = list(_join_tool_spans(others))
    if not (conversations := [*_join_model_calls(calls), *from_tools]):
        cause = _NO_CONTENT if steps else "no span is a model's call in the GenAI or OpenInference conventions"
        raise document.error(rows[0][0], cause)
    if from_tools:
        document.note(from_tools[0].location, _ONLY_CALLS)
    elif others:
        count = len({step.span.trace for step in others})
        document.note(others[0].span.location, f"traces that hold no messages are left out ({count:,} in all)")
    add_conversations(document, conversations)


def _read_steps(document: Document, spans: Sequence[_Span]) -> list[_Step]:
    """The model's and the tools' spans, by time. What a tool does inside is not the agent's conversation."""
    by_id = {(span.trace, span.id): span for span in spans}  # an exporter that retries writes a span twice
    sessions = {span.trace: str(id_) for span in spans for key in _SESSION_KEYS if (id_ := span.attributes.get(key))}
    operations: dict[tuple[str, str], _Operation] = {}
    for key, span in by_id.items():
        if found := [operation for read in _CONVENTIONS if (operation := read(span.attributes))]:
            operations[key] = max(found, key=lambda operation: bool(operation.input))

    def is_nested(span: _Span) -> bool:
        seen = set()
        while (key := (span.trace, span.parent)) in by_id and key not in seen:
            if (outer := operations.get(key)) and (outer.kind == "tool" or _has_content(outer.input)):
                return True
            seen.add(key)
            span = by_id[key]
        return False

    steps = []
    for key, operation in operations.items():
        span = by_id[key]
        if is_nested(span):
            continue
        if operation.kind == "model" and _has_lost_attributes(span):
            cause = "the span has lost some of its messages; raise OTEL_ATTRIBUTE_COUNT_LIMIT, which is 128 by default"
            raise document.error(span.location, cause)
        own_session = next(filter(None, map(span.attributes.get, _SESSION_KEYS)), None)
        steps.append(_Step(span, operation, str(own_session or sessions.get(span.trace, ""))))
    return sorted(steps, key=lambda step: step.span.start)


def _has_lost_attributes(span: _Span) -> bool:
    numbers = {key.split(".")[2] for key in span.attributes if key.startswith("llm.input_messages.")}
    return numbers != set(map(str, range(len(numbers))))


def _part_keys(message: Any) -> list[tuple[str, ...]]:
    """What identifies a message's parts, whether it is a call's output or in a later call's input."""
    try:
        role, parts, _ = parse_message(message)
    except MessageError:  # reading the conversation reports it
        return [("unread", repr(message))]
    keys: list[tuple[str, ...]] = []
    for part in parts if role not in ("system", "developer") else ():
        if isinstance(part, TextPart) and part.text.strip() not in ("", _REDACTED):
            keys.append((role, part.text.strip()))
        elif isinstance(part, CallPart):
            keys.append(("call", part.id, str(part.name)))
        elif isinstance(part, ResultPart):
            keys.append(("result", part.call_id, "" if part.content in (None, _REDACTED) else "with content"))
    return keys


def _has_content(messages: Sequence[Any]) -> bool:
    keys = (key for message in messages for key in _part_keys(message))
    return any(key[0] in ("user", "unread") or key[-1] == "with content" for key in keys)


@dataclass(eq=False)
class _Thread:
    """A conversation so far."""

    last: _Step
    messages: list[Row] = field(default_factory=list)
    tools: list[Any] = field(default_factory=list)
    end: int = 0
    """The hash of its last call's input and output, with which a call that continues it begins."""


def _join_model_calls(calls: Sequence[_Step]) -> Iterator[Conversation]:
    """A call continues the conversation that its input repeats, or else that of its session or its trace."""
    threads: list[_Thread] = []
    by_end: defaultdict[int, list[_Thread]] = defaultdict(list)
    latest: dict[tuple[str, str], _Thread] = {}
    for step in calls:
        sent, received = step.operation.input, step.operation.output
        hashes = list(accumulate(map(_part_keys, [*sent, *received]), _hash_keys, initial=0))
        thread, known = _find_repeated(step, hashes[: len(sent) + 1], by_end)
        session, trace = (step.session, repr(_system_messages(sent))), (step.span.trace, "")
        if thread is None:  # the history was trimmed, or the server keeps it
            roles = [{key[0] for key in _part_keys(message)} for message in sent]
            has_user = any("user" in role for role in roles)
            thread = (latest.get(session) if step.session else None) if has_user else latest.get(trace)
            known = max((index for index, role in enumerate(roles, 1) if role & {"assistant", "call"}), default=0)
        if thread is None:
            threads.append(thread := _Thread(step))
            new = sent
        else:
            by_end[thread.end].remove(thread)
            new = [message for message in sent[known:] if _part_keys(message)]
        thread.messages += [(step.span.location, message) for message in (*new, *received)]
        thread.tools += [tool for tool in step.operation.tools if tool not in thread.tools]
        thread.last, thread.end = step, hashes[-1]
        by_end[thread.end].append(thread)
        latest[session] = latest[trace] = thread
    # A session may also hold side calls, such as a guardrail's. Its longest conversation has its id.
    longest = {thread.last.session: thread for thread in sorted(threads, key=lambda thread: len(thread.messages))}
    for thread in threads:
        id_ = thread.last.session if longest[thread.last.session] is thread else ""
        yield Conversation(thread.messages[0][0], thread.messages, id_, thread.tools)


def _hash_keys(before: int, keys: list[tuple[str, ...]]) -> int:
    for key in keys:
        before = hash((before, key))
    return before


def _find_repeated(step: _Step, hashes: list[int], by_end: Mapping[int, list[_Thread]]) -> tuple[_Thread | None, int]:
    """The conversation that the longest start of a call's input repeats, and the number of messages in that start."""
    for count in range(len(hashes) - 1, 0, -1):
        threads = by_end.get(hashes[count], ())
        same_trace = [thread for thread in threads if thread.last.span.trace == step.span.trace]
        same_session = [thread for thread in threads if thread.last.session == step.session]
        # A framework may make up a new conversation id for each turn. A call's id shows what is the same history.
        with_call_ids = [thread for thread in threads if _has_call_id(thread)]
        if found := same_trace or same_session or with_call_ids:
            return found[-1], count
    return None, 0


def _has_call_id(thread: _Thread) -> bool:
    return any(key[0] == "call" and key[1] for _, message in thread.messages for key in _part_keys(message))


def _system_messages(messages: Sequence[Any]) -> list[Any]:
    return [message for message in messages if _as_mapping(message).get("role") in ("system", "developer")]


def _join_tool_spans(steps: Sequence[_Step]) -> Iterator[Conversation]:
    """For traces that record the tools' arguments and no messages. Each trace is one user turn."""
    sessions: defaultdict[str, defaultdict[str, list[_Step]]] = defaultdict(lambda: defaultdict(list))
    for step in steps:
        sessions[step.session][step.span.trace].append(step)
    for session, traces in sessions.items():
        tools = [step for trace in traces.values() for step in trace if step.operation.kind == "tool"]
        if tools and all(step.operation.input for step in tools):
            messages = [message for trace in traces.values() for message in _write_turn(trace)]
            yield Conversation(messages[0][0], messages, session)


def _write_turn(steps: Sequence[_Step]) -> Iterator[Row]:
    """The tools that ran between two of the model's calls ran in parallel, so their results come after them all."""
    yield steps[0].span.location, {"role": "user", "content": NOT_RECORDED}
    results: list[Row] = []
    for span, operation, _ in steps:
        if operation.kind == "tool":
            yield span.location, operation.input[0]
            results.append((span.location, operation.output[0]))
        else:
            yield from results
            results = []
    yield from results
    if steps[-1].operation.kind == "model" and not steps[-1].span.attributes.get("error"):
        yield steps[-1].span.location, {"role": "assistant", "content": NOT_RECORDED}
