import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcall.agent.formats import bracket, react
from goldcall.agent.formats import json as json_syntax
from goldcall.dialogues import (
    AssistantMessage,
    Call,
    LiteralError,
    ParseError,
    ToolCalls,
    as_arguments,
    split_reasoning,
)
from goldcall.suites.api_bank.dataset import ApiBankFiles
from support import shared, shared_rows

FORMATS = {"bracket": bracket, "react": react, "json": json_syntax}
each_format = pytest.mark.parametrize("syntax", FORMATS.values(), ids=FORMATS)

PIECES = [
    *"[](){}'\"\\,:=\n `*‘’“”，：a1",
    *["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "->", "```", "AI:", "\r\n"],
    *["Thought:", "\nAction:", "\nAction Input:", "\nObservation:", "\nFinal Answer:", "Action: A", "None"],
    *["[A(", "x='", "')]", "[A(x=1)]", '{"name": "A"', ', "arguments": {}}', '{"a": "', ", y=", "\ud83d"],
]
free_text = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | free_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(free_text, inner, max_size=3),
    max_leaves=6,
)
names = st.sampled_from(["Wiki", "a.b-c_2", "_private", "3d_view", "查询天气", "मौसम", "NoneLeft", "Action"])
calls = st.builds(Call, names, st.dictionaries(free_text | names, values, max_size=3))


def outcome(turn):
    """As JSON, where true is not 1 and 1 is not 1.0."""
    if isinstance(turn, ToolCalls):
        return json.dumps({"calls": [{"name": call.name, "arguments": call.arguments} for call in turn.calls]})
    return json.dumps({"reply" if isinstance(turn, AssistantMessage) else "malformed": True})


def calling(name="A", **arguments):
    return ToolCalls((Call(name, arguments),))


@pytest.mark.parametrize("file", ["cases.jsonl", "more-cases.jsonl"])
def test_conformance_cases(file):
    rows = shared_rows(f"conformance/parser/{file}")
    assert [row for row in rows if outcome(FORMATS[row["format"]].read(row["text"])) != json.dumps(row["expect"])] == []


def test_what_a_small_model_wrote_can_be_written_again():
    for row in shared_rows("conformance/parser/small-model-outputs.jsonl"):
        syntax = FORMATS[row["format"].partition("-")[0]]
        turn = syntax.read(row["text"])
        if isinstance(turn, ParseError):
            assert turn.text == row["text"]
        else:
            assert outcome(syntax.read(syntax.write(turn))) == outcome(turn)


@pytest.mark.slow
@each_format
def test_api_bank_reads_back(syntax):
    data = ApiBankFiles(shared("data/api-bank"))
    for turn in (turn for level in (1, 2, 3) for dialogue in data.dialogues(level) for turn in dialogue.turns):
        if isinstance(turn, ToolCalls):
            assert outcome(syntax.read(syntax.write(turn))) == outcome(turn)
        elif isinstance(turn, AssistantMessage):
            back = syntax.read(syntax.write(turn))
            assert isinstance(back, AssistantMessage)
            assert back.text == turn.text.strip() or isinstance(bracket.read(turn.text), ToolCalls | ParseError)


@pytest.mark.slow
@each_format
@settings(max_examples=200)
@given(st.lists(calls, min_size=1, max_size=2), free_text)
def test_calls_read_back_whatever_the_thought(syntax, calls, thought):
    turn = ToolCalls(tuple(calls), thought=thought)
    assert outcome(syntax.read(syntax.write(turn))) == outcome(turn)


@pytest.mark.slow
@each_format
@settings(max_examples=200)
@given(free_text, free_text)
def test_a_reply_stays_a_reply(syntax, text, thought):
    assert isinstance(syntax.read(syntax.write(AssistantMessage(text + "x", thought))), AssistantMessage)


@pytest.mark.slow
@each_format
@settings(max_examples=300)
@given(free_text)
def test_any_text_gives_a_turn(syntax, text):
    assert isinstance(syntax.read(text), ToolCalls | AssistantMessage | ParseError)


@each_format
@pytest.mark.parametrize(
    "text",
    [
        "It's set [06:45]: see [the guide](https://example.com) (page 2).",
        'Your record:\n```json\n{"name": "Mira", "age": 41}\n```',
        "**Done.**\n\n- Action: rest\n-> then drink water\nObservation: mild rash",
        "The sum is [2(3+4)], and {x: 1} is a set.",
    ],
)
@pytest.mark.parametrize("thought", ["", "I know this.\nSo I answer."])
def test_ordinary_replies_come_back_unchanged(syntax, text, thought):
    assert syntax.read(syntax.write(AssistantMessage(text, thought))) == AssistantMessage(text, thought)


@pytest.mark.slow
@each_format
@pytest.mark.parametrize(
    "piece",
    [
        *["[a(", "[", "{", "'", '"', " ", "\n", "`", "*", "a", "\\", "\ud800", "->", "<think>", "</think>", '{"', "{'"],
        *['{"a":', "[{", "[a(x='</think>", "', ‘", "', '", "Action: ", "Action: None\n", "Thought:", "<tool_call>"],
    ],
    ids=ascii,
)
def test_long_repeats_give_a_turn(syntax, piece):
    """At this length, reading in quadratic time would not finish."""
    for start in ("", "[a(x='", "Action: a\nAction Input: {'a': '"):
        assert isinstance(
            syntax.read(start + piece * (100_000 // len(piece))), ToolCalls | AssistantMessage | ParseError
        )


@each_format
def test_an_endless_text_is_refused(syntax):
    assert "1,000,000" in syntax.read("a" * 1_000_001).reason


@each_format
@pytest.mark.parametrize(
    ("frame", "count"),
    [
        ("<think>CALL</think>CALL", 1),
        ("Well.\n<think>CALL</think>\nCALL", 1),
        ("CALL\nObservation: no\n</think>CALL", 1),
        ("HALF\n</think>\nCALL", 1),
        ("[THINK]\nCALL[/THINK]CALL", 1),
        ("HALF\n[/THINK]CALL", 1),
        ("<|channel>thought\nCALL<channel|>CALL", 1),
        ("<|channel|>analysis<|message|>\nCALL<|end|><|start|>assistant<|channel|>final<|message|>CALL<|return|>", 1),
        ("analysisPerhaps\nCALL\nassistantfinalCALL", 1),
        ("[THINK]\nCALL", 0),
        ("CALL\n<think>CALL</think>", 1),
        ("CALL\nCALL", 2),
        ("```\r\n  CALL\r\n```\r\nThat is a -> b.\r\nCALL", 2),
        ("Observation: it rains\nCALL", 1),
        ("CALL -> 5\nCALL", 1),
        ("CALL\n**Observation:** 5\nHALF", 1),
        ("CALL<tool_response>5</tool_response>\nCALL", 1),
        ("CALL\nFinal Answer: done", 1),
        ("CALL\nHALF", 0),
        ("CALL\n<think>and then", 0),
    ],
)
def test_the_rules_hold_in_every_format(syntax, frame, count):
    call = calling(x=1, note="a\nObservation: -> <tool_response>")
    text = syntax.write(call)
    turn = syntax.read(frame.replace("CALL", text).replace("HALF", text[: text.index("1") + 1]))
    assert turn.calls == call.calls * count if count else isinstance(turn, ParseError)


@each_format
@pytest.mark.parametrize("value", ["a </think> b", "<think>", "</tool_call>", "[B()]", "Action Input: {}"])
def test_marks_in_a_value_are_kept(syntax, value):
    assert syntax.read(syntax.write(calling(x=value))) == calling(x=value)


@each_format
def test_no_cut_off_call_is_completed(syntax):
    text = syntax.write(calling(x="it", y=[1, {"z": 22}]))
    for end in range(text.index("x"), len(text)):
        assert isinstance(syntax.read(text[:end]), ParseError), text[:end]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("bracket", "[A(x='the (kids') room', y='f('a')')]", calling(x="the (kids') room", y="f('a')")),
        ("bracket", "[A(x=‘it’s’，y='''a'b''')]", calling(x="it’s", y="a'b")),
        ("bracket", "[A(x=['Bo's', 'Al'])]", calling(x=["Bo's", "Al"])),
        ("bracket", "[A(x=word)]", ParseError),
        ("bracket", "[A(x='a' + 'b')]", ParseError),
        ("bracket", "[A(x=2023-03-01)]", ParseError),
        ("bracket", "[(x=1)]", ParseError),
        ("bracket", "[A(x='a' y='b')]", ParseError),
        ("bracket", "[A(x='a'y='b')]", ParseError),
        ("bracket", "[A(x='a'; y='b')]", ParseError),
        ("bracket", "[A(x='a', y: 'b')]", ParseError),
        ("bracket", "[A(x=['a' 'b'])]", ParseError),
        ("bracket", "[A(x='a') B(y='b')]", ParseError),
        ("bracket", "[A(x='who='Al' AND n=2')]", calling(x="who='Al' AND n=2")),
        ("react", "Action: A\nAction Input: {'x': 'a' 'y': 'b'}", ParseError),
        ("react", "Action: A\nAction Input: ```json\n```\n", calling()),
        ("json", '<tool_call>{"name": "A", "params": {"x": 1}}', ParseError),
        ("json", '<tool_call>{"name": "A", "x": 1}', ParseError),
        ("json", '<tool_call>{"id": "1", "name": "A"}', calling()),
        ("json", '<tool_call>{"function": {"name": "A"}, "arguments": {"x": 1}}', calling(x=1)),
        ("json", '{"name": "A", "input": {"x": 1}}', ParseError),
        ("json", '{"name": "A", "arguments": {}, "input": {"x": 1}}', ParseError),
        ("bracket", "[A(x='1')", ParseError),
        ("bracket", '{"name": "A", "arguments": {}}', AssistantMessage),
        ("react", "Action: A", calling()),
        ("react", "Action: A\nAction Input:\nObservation: 1", calling()),
        ("react", "Action: A\nAction Input: None", calling()),
        ("react", 'Action 1: [A] Action Input 1: {"x": 1}', calling(x=1)),
        (
            "react",
            "Action: A\nAction Input: {'x': 'Ohm's law', 'y': '['a', 'b']'}",
            calling(x="Ohm's law", y="['a', 'b']"),
        ),
        ("react", "Action: A\nAction Input:", calling()),
        ("react", "Action: A\nAction Input: some words", ParseError),
        ("react", 'Action: A\n{"x": 1}', ParseError),
        ("react", "Action: A(x=1)", ParseError),
        ("react", 'A\nAction Input: {"x": 1}', ParseError),
        ("react", 'Action: A\nAction Input: {"x": 1, "x": 2}', ParseError),
        ("react", "Action: N/A\nAction Input: {}\nFinal Answer: Hi.", AssistantMessage("Hi.")),
        ("react", "Action: Final Answer\nAction Input: Hi.", AssistantMessage("Hi.")),
        ("react", "Final Answer: Next:\nAction: Rest", AssistantMessage("Next:\nAction: Rest")),
        ("react", "[A(x=1)]", AssistantMessage),
        ("json", '<tool_call>```json\n[{"name": "A"}]\n```</tool_call>', calling()),
        ("json", '{"tool_calls": [{"function": {"name": "A", "arguments": null}}]}', calling()),
        ("json", '{"name": "A"}', AssistantMessage),
        ("json", '{"name": "Mira", "age": forty}', AssistantMessage),
        ("json", '{"log": {"name": "A", "arguments": {}}}', AssistantMessage),
        ("json", '{"arguments": {"x": 1}}', ParseError),
        ("json", '{"name": "A", "argu', ParseError),
        ("json", '{name: "A", arguments: {}}', ParseError),
        ("json", '{"args": {"x": 1+1}, "name": "A"}', ParseError),
        ("json", '{"function": {"name": "A", "arguments": {}}', ParseError),
        ("json", '[{"name": "A", "arguments": {}}, {"na', ParseError),
        ("json", "<tool_call>A(x=1)</tool_call>", ParseError),
    ],
)
def test_doubtful_texts(name, text, expected):
    turn = FORMATS[name].read(text)
    assert isinstance(turn, expected) if isinstance(expected, type) else turn == expected


def test_a_call_is_found_after_broken_json():
    assert json_syntax.read('Not {"this} but {"name": "A", "arguments": {}}').calls == calling().calls


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bracket", "AI: Let me see.\nAPI-Request: `[A()]` Wait."),
        ("bracket", "<think>Hm.</think>Let me see.\n```python\n[A()]\n```"),
        ("react", "**Thought:** Let me see.\nAction: A\nAction Input: {}"),
        ("json", 'Thought: Let me see.\n```json\n{"name": "A", "arguments": {}}'),
    ],
)
def test_the_thought_is_the_text_before_the_call(name, text):
    assert FORMATS[name].read(text).thought == "Let me see."


@each_format
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>Hm.</think>\nAI: Hello.", AssistantMessage("Hello.")),
        ("Thought: Easy. Final Answer: Hello.", AssistantMessage("Hello.", "Easy.")),
        ("Thought: Easy.\nHello.", AssistantMessage("Hello.", "Easy.")),
        ("Thought: Hello.", AssistantMessage("Hello.")),
        ("**Final Answer:** Hello.\nThought: And again.", AssistantMessage("Hello.")),
    ],
)
def test_a_reply_is_read_without_labels(syntax, text, expected):
    assert syntax.read(text) == expected


@each_format
@pytest.mark.parametrize(
    ("text", "cause"),
    [(" \n", "empty"), ("<think>Hm.</think>", "empty"), ("Final Answer:", "empty"), ("<think>Hm", "cut_off")],
)
def test_why_nothing_was_said(syntax, text, cause):
    assert syntax.read(text).cause == cause


def test_a_quoted_call_loses_its_brackets():
    assert (
        bracket.write(AssistantMessage("I ran [A(x='1')] for you [twice (or so)]."))
        == "I ran A(x='1') for you [twice (or so)]."
    )


def test_bracket_calls_suit_the_original_parser():
    call = Call("A", {"a": "C:\\docs\nx", "b": 40.5, "c": ["p", 1.5], "d": True})
    assert bracket.write_call(call) == "[A(a='C:\\docs\\nx', b=40.5, c=['p', 1.5], d=True)]"
    assert (
        bracket.write(ToolCalls((call,)), quote_decimals=True)
        == "[A(a='C:\\docs\\nx', b='40.5', c=['p', 1.5], d=True)]"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [("<think>a</think> b", ("a", "b")), ("a\n</think>b", ("a", "b")), ("b<think>a", ("a", "b")), ("b", ("", "b"))],
)
def test_split_reasoning(text, expected):
    assert split_reasoning(text) == expected


def test_native_arguments():
    assert as_arguments(" ") == {}
    assert as_arguments(json.dumps(json.dumps({"a": "{}"}))) == {"a": "{}"}
    for text in ("null", "[]", '"a"', '{"a": 1', json.dumps(json.dumps("{}"))):
        with pytest.raises(LiteralError):
            as_arguments(text)
