"""Chat logs in the shapes of data sets and frameworks, and traces."""

import json
import os
import random
from pathlib import Path

import pytest

from goldcall.dialogues import Call, FileError, UserTurn, load_dialogues, load_recordings, read_dialogues
from goldcall.store import journal_path
from support import shared

ASK, ARGUMENTS = "When is high tide at Oban?", {"port": "Oban"}
CALL = {"name": "tide", "arguments": ARGUMENTS}
TOOL = {"name": "tide", "description": "Tides.", "parameters": {"properties": {"port": {"type": "string"}}}}
USER = {"role": "user", "content": ASK}


def write(*rows, indent=None):
    Path("log.jsonl").write_text("".join(json.dumps(row, indent=indent) + "\n" for row in rows))
    return Path("log.jsonl")


def answered(*more, **assistant):
    return {"messages": [USER, {"role": "assistant", **assistant}, *more], "tools": [TOOL]}


def sharegpt(role, value):
    return {"conversations": [{"from": "human", "value": ASK}, {"from": role, "value": value}], "tools": [TOOL]}


SHAPES = {
    "sharegpt": sharegpt("function_call", json.dumps(CALL)),
    "sharegpt with reasoning": sharegpt("function_call", f"<think>Hm.</think>{json.dumps([CALL])}"),
    "hermes": sharegpt("gpt", f"<tool_call>{json.dumps(CALL)}</tool_call>"),
    "xlam": {"query": ASK, "tools": json.dumps([TOOL]), "answers": json.dumps([CALL])},
    "glaive": {
        "system": f"SYSTEM: You have these functions -\n{json.dumps(TOOL, indent=4)}",
        "chat": f"""USER: {ASK}\n\nASSISTANT: <functioncall> {{"name": "tide", "arguments": '{{"port": "Oban"}}'}} """
        "<|endoftext|>\n\nFUNCTION RESPONSE: 09:10\n\nASSISTANT: At 09:10. <|endoftext|>",
    },
    "another key": {"history": answered(tool_calls=[CALL])["messages"], "messages": None, "tools": [TOOL]},
    "messages as text": {key: json.dumps(value) for key, value in answered(tool_calls=[CALL]).items()},
    "camel case": answered(content="Let me look.", toolCalls=[{"function": CALL}]),
    "encoded twice": answered(tool_calls=[CALL | {"arguments": json.dumps(json.dumps(ARGUMENTS))}]),
    "null padding": answered(tool_calls=[None, CALL | {"arguments": ARGUMENTS | {"city": None}}], function_call=None),
    "typed values": answered(content=[{"type": "tool_call", "value": json.dumps(CALL)}]),
    "genai parts": answered(parts=[{"type": "tool_call", **CALL}]),
    "gemini parts": answered(parts=[{"functionCall": {"name": "tide", "args": ARGUMENTS}}]),
    "react": answered(content='Thought: Look.\nAction: tide\nAction Input: {"port": "Oban"}'),
    "json": answered(content=f"```json\n{json.dumps(CALL)}\n```"),
    "python": answered(content="[tide(port='Oban')]"),
}


@pytest.mark.parametrize("row", SHAPES.values(), ids=SHAPES)
def test_each_shape_gives_its_call_and_its_tool(row):
    [dialogue] = read_dialogues(write(row))
    assert (dialogue.turns[0], dialogue.calls) == (UserTurn(ASK), [Call("tide", ARGUMENTS)])
    assert (dialogue.tools, dialogue.no_calls) == (("tide",), [])


@pytest.mark.parametrize("result", ["<tool_response>\n09:10\n</tool_response>", "Observation: 09:10"])
def test_a_result_in_the_users_message_is_no_user_turn(result):
    [dialogue] = read_dialogues(write(answered({"role": "user", "content": result}, content=json.dumps(CALL))))
    assert [result.output for result in dialogue.turns[-1].results] == ["09:10"]


@pytest.mark.parametrize(
    "assistant",
    [
        {"content": '<tool_call>{"name": "tide", "arguments": {"port": '},
        {"content": "Action: tide\nAction Input: Oban"},
        {"content": 'I will run {"tool": "tide", "with": "Oban"}'},
        {"content": "One moment.", "additional_kwargs": {"tool_calls": [{"function": CALL}]}},
    ],
)
def test_a_call_that_is_not_read_is_a_warning_and_never_no_call(assistant):
    loaded = load_dialogues(write(answered(**assistant)))
    assert not loaded.entries[0].dialogue.has_gold
    assert "left out" in loaded.summary


@pytest.mark.parametrize("results", [[], [{"role": "user", "content": "Observation: 09:10 and 09:40"}]])
def test_parallel_calls_in_text_were_made_only_if_a_result_follows(results):
    [recording], _ = load_recordings(write(answered(*results, content="[tide(port='Oban'), tide(port='Wick')]")))
    assert len(recording.dialogue.calls) == (2 if results else 0)


def test_a_reply_that_only_mentions_a_tool_is_no_call():
    loaded = load_dialogues(write(answered(content='The "tide" tool needs a port. Which?')))
    assert (loaded.entries[0].dialogue.no_calls, loaded.notes) == ([1], [])


@pytest.mark.parametrize("row", [{"instruction": "Call.", "input": ASK, "output": "[tide()]"}, {"ask": 1, "do": 2}])
def test_an_unknown_shape_is_refused_by_its_keys(row):
    with pytest.raises(FileError, match=", ".join(row)):
        read_dialogues(write(row))


def test_a_logged_call_to_an_undefined_tool_is_unscored_and_refuses_nothing(goldcall):
    rows = [{"query": ASK, "tools": [TOOL], "answers": [CALL | {"name": name}]} for name in ("tide", "moon")]
    ran = goldcall("--batch", "--suite", write(*rows), "--model", "gold", "--json")
    assert (ran.score("accuracy")["value"], ran.score("accuracy")["n"]) == (1, 1)


@pytest.mark.parametrize("untouched", [True, False])
def test_a_released_run_resumes_with_its_own_reading_of_an_untouched_log(goldcall, untouched):
    """The run stands for one that 0.1.0 began, which took a call in text for "no call"."""
    batch = ("--batch", "--suite", write(answered(content="No.")), "--model", "gold", "--run", "old", "--json")
    goldcall(*batch)
    header, *rest = journal_path("old").read_text().splitlines(keepends=True)
    journal_path("old").write_text(json.dumps(json.loads(header) | {"prompts": 1}) + "\n" + "".join(rest))
    log = write(SHAPES["json"])
    if untouched:
        os.utime(log, (0, 0))
    assert goldcall(*batch).status == (0 if untouched else 2)


# Traces


def conversation(port):
    return [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Which port?"},
        {"role": "user", "content": port},
        {"role": "assistant", "tool_calls": [{"id": port, "function": {"name": "tide", "arguments": {"port": port}}}]},
        {"role": "tool", "tool_call_id": port, "content": "09:10"},
        {"role": "assistant", "content": "At 09:10."},
    ]


def genai(sent, received):
    texts = {"gen_ai.input.messages": json.dumps(sent), "gen_ai.output.messages": json.dumps([received])}
    return {"gen_ai.operation.name": "chat"} | texts


def openinference(sent, received):
    attributes = {"openinference.span.kind": "LLM"}
    for side, messages in (("input", sent), ("output", [received])):
        for number, message in enumerate(messages):
            prefix = f"llm.{side}_messages.{number}.message"
            attributes |= {f"{prefix}.{key}": value for key, value in message.items() if key != "tool_calls"}
            for call in message.get("tool_calls", ()):
                attributes[f"{prefix}.tool_calls.0.tool_call.id"] = call["id"]
                attributes[f"{prefix}.tool_calls.0.tool_call.function.name"] = "tide"
                attributes[f"{prefix}.tool_calls.0.tool_call.function.arguments"] = json.dumps({"port": call["id"]})
    return attributes


def span(trace, time, attributes, parent=None):
    context = {"trace_id": trace, "span_id": f"{trace}/{time}"}
    return {
        "context": context,
        "parent_id": parent,
        "start_time": f"2026-01-01T00:00:0{time}Z",
        "attributes": attributes,
    }


def spans_of(port, convention=genai, session=False, sends=lambda messages: messages):
    messages, extra = conversation(port), {"session.id": port} if session else {}
    return [span(f"{port}{at > 1}", at, convention(sends(messages[:at]), messages[at]) | extra) for at in (1, 3, 5)]


def as_otlp(spans):
    def convert(one):
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in one["attributes"].items()]
        ids = {"traceId": one["context"]["trace_id"], "spanId": one["context"]["span_id"]}
        return ids | {"startTimeUnixNano": one["start_time"][-2] + "000000000", "attributes": attributes}

    return write({"resourceSpans": [{"scopeSpans": [{"spans": list(map(convert, spans))}]}]})


def outline(path):
    return sorted((len(dialogue.turns), *dialogue.calls[0].arguments.values()) for dialogue in read_dialogues(path))


@pytest.mark.parametrize("container", [as_otlp, lambda spans: write(*spans), lambda spans: write(*spans, indent=4)])
@pytest.mark.parametrize("convention", [genai, openinference])
def test_conversations_that_open_alike_are_told_apart_in_any_order(convention, container):
    spans = [*spans_of("Oban", convention), *spans_of("Wick", convention), *spans_of("Wick", convention)[:1]]
    random.Random(0).shuffle(spans)
    assert outline(container(spans)) == [(5, "Oban"), (5, "Wick")]


def test_a_session_joins_calls_that_send_no_history():
    spans = [one for port in ("Oban", "Wick") for one in spans_of(port, session=True, sends=lambda sent: sent[-1:])]
    assert outline(write(*spans)) == [(5, "Oban"), (5, "Wick")]
    assert [dialogue.id for dialogue in read_dialogues(write(*spans))] == ["Oban", "Wick"]


def test_a_model_call_inside_a_tool_is_left_out():
    tool = span("OtherTrace", 4, {"gen_ai.operation.name": "execute_tool"})
    inner = span("OtherTrace", 5, genai([USER], {"role": "assistant", "content": "09:10"}), "OtherTrace/4")
    assert outline(write(*spans_of("Oban"), tool, inner)) == [(5, "Oban")]


def test_traces_without_content_say_how_to_record_it():
    empty = span("a", 1, genai([{"role": "user", "parts": [{"type": "text"}]}], {"role": "assistant", "parts": []}))
    with pytest.raises(FileError, match=r"line 1: these traces hold no messages.*include_content"):
        read_dialogues(write(empty))


def test_a_span_that_lost_attributes_is_refused():
    *_, last = spans_of("Oban", openinference)
    last["attributes"] = {key: value for key, value in last["attributes"].items() if "input_messages.1." not in key}
    with pytest.raises(FileError, match="OTEL_ATTRIBUTE_COUNT_LIMIT"):
        read_dialogues(write(last))


def test_the_frameworks_own_files_hold_one_conversation():
    files = list(shared("conformance/traces").glob("*.*.json*"))
    assert files
    for file in files:
        [dialogue] = read_dialogues(file)
        assert sum(isinstance(turn, UserTurn) for turn in dialogue.turns) == 2, file
        assert dialogue.call_groups == [[0, 1], [2]], file
