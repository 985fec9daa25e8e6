"""Loading each format of dialogue file, in the encodings and layouts that people save it in."""

import codecs
import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from msgspec.structs import replace

from goldcall.dialogues import (
    SCHEMA,
    STARTER,
    AssistantMessage,
    Call,
    Dialogue,
    FileError,
    ToolCalls,
    ToolResult,
    UserTurn,
    dialogue_files,
    dialogue_row,
    load,
    load_dialogues,
    parsers,
    read_dialogues,
    write_dialogue,
)
from goldcall.dialogues.readers import native, table
from goldcall.selection import open_suite
from goldcall.suites.ctooleval.dataset import BUNDLED_TASKS
from support import make_settings, shared
from support.scripted import suite_named


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(name)


def read(name, text):
    return read_dialogues(write(name, text))


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def weather_call(city, output, **fields):
    return ToolCalls((Call("weather", {"city": city}),), (ToolResult(output, origin="recorded"),), **fields)


TURNS = (
    UserTurn("Zürich or Rome?"),
    weather_call("Zürich", {"degrees": 20}, thought="Looking."),
    weather_call("Rome", "warm", unordered=True),
    AssistantMessage("Rome."),
    UserTurn("Thanks"),
    AssistantMessage("Welcome.", no_call=True),
)
DIALOGUE = Dialogue("7", TURNS, ("weather",), "assistant", system="Be brief.", cued=False)
NATIVE = {
    "id": 7,
    "system": "Be brief.",
    "turns": [
        {"user": "Zürich or Rome?"},
        {
            "any_order": [
                {"call": "weather", "arguments": {"city": "Zürich"}, "thought": "Looking.", "result": {"degrees": 20}},
                {"call": "weather", "arguments": {"city": "Rome"}, "result": "warm"},
            ]
        },
        {"say": "Rome."},
        {"user": "Thanks"},
        {"no_call": True, "say": "Welcome."},
    ],
}


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def function(city):
    return {"name": "weather", "arguments": json.dumps({"city": city})}


OPENING, CLOSING = message("user", "Zürich or Rome?"), [message("assistant", "Rome."), message("user", "Thanks")]
LAST = message("assistant", "Welcome.")
CALLS = [{"id": "a", "function": function("Zürich")}, {"id": "b", "function": function("Rome")}]
OPENAI = [
    message("system", "Be brief."),
    OPENING,
    message("assistant", "Looking.", tool_calls=CALLS),
    message("tool", "warm", tool_call_id="b"),
    message("tool", '{"degrees": 20}', tool_call_id="a"),
    *CLOSING,
    LAST,
]
TOOL_USES = [
    {"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}} for city in ("Zürich", "Rome")
]
TOOL_RESULTS = [
    {"type": "tool_result", "tool_use_id": "Zürich", "content": '{"degrees": 20}'},
    {"type": "tool_result", "tool_use_id": "Rome", "content": [{"type": "text", "text": "warm"}]},
]
ANTHROPIC = [
    OPENING,
    message("assistant", [{"type": "text", "text": "Looking."}, *TOOL_USES]),
    message("user", TOOL_RESULTS),
    *CLOSING,
]
ITEMS = [
    message("user", [{"type": "input_text", "text": "Zürich or Rome?"}]),
    message("assistant", [{"type": "output_text", "text": "Looking."}], type="message"),
    *({"type": "function_call", "id": "x", "call_id": item["id"], **item["function"]} for item in CALLS),
    {"type": "function_call_output", "call_id": "a", "output": '{"degrees": 20}'},
    {"type": "function_call_output", "call_id": "b", "output": "warm"},
    *CLOSING,
]


def request(count):
    return {"id": 7, "request": {"messages": OPENAI[:count]}, "response": {"choices": [{"message": OPENAI[count]}]}}


FILES = {
    "own.yaml": yaml.safe_dump({"version": 1, "dialogues": [NATIVE]}, allow_unicode=True),
    "own.json": json.dumps({"version": "1", "dialogues": [NATIVE]}, indent=2),
    "own.jsonl": lines({"version": 1, **NATIVE}),
    "headed.jsonl": lines({"version": 1, "system": "Be brief."}, NATIVE | {"system": None}),
    "array.json": json.dumps(
        [{" Version": 1.0, "ID ": "7", "System": NATIVE["system"], "Turns": NATIVE["turns"]}], indent=1
    ),
    "written.jsonl": lines(dialogue_row(DIALOGUE)),
    "own.txt": lines({"version": 1, **NATIVE}),
    "openai.jsonl": lines({"id": 7, "messages": OPENAI}),
    "openai.yaml": yaml.safe_dump({"id": 7, "messages": OPENAI}),
    "7.json": json.dumps(OPENAI, indent=1),
    "7.jsonl": lines(*OPENAI),
    "batch.jsonl": lines({"custom_id": "7", "body": {"messages": OPENAI}}),
    "requests.jsonl": lines(request(2), request(5), request(7)),
    "responses.json": lines({"id": 7, "instructions": "Be brief.", "input": ITEMS, "output": [LAST]}),
    "anthropic.json": lines(
        {"id": 7, "system": [{"type": "text", "text": "Be brief."}], "messages": [*ANTHROPIC, LAST]}
    ),
    "answered.json": lines({"id": 7, "system": "Be brief.", "messages": ANTHROPIC, "response": LAST}),
}
ENCODINGS = {
    "clean": str.encode,
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_dialogue(name, encoding):
    assert read(f"mes données/{name}", ENCODINGS[encoding](FILES[name])) == [DIALOGUE]


def test_a_log_with_legacy_function_calls_tool_errors_and_definitions():
    old = [
        OPENING,
        message("assistant", None, function_call=function("Rome")),
        message("function", "warm", name="weather"),
    ]
    failed = [OPENING, message("assistant", TOOL_USES[1:]), message("user", [TOOL_RESULTS[1] | {"is_error": True}])]
    tools = [{"name": "weather"}, {"type": "function", "function": {"name": "book"}}]
    first, second = load_dialogues(
        write("log.jsonl", lines({"messages": old, "functions": tools}, failed))
    ).entries_or_raise()
    assert first.dialogue == Dialogue(
        "log-1", (TURNS[0], weather_call("Rome", "warm")), ("weather", "book"), "assistant"
    )
    assert (first.definitions, first.lists_tools, second.lists_tools) == (tuple(tools), True, False)
    assert second.dialogue.turns[1].results == (ToolResult(error="warm", origin="recorded"),)


def test_content_dropped_from_a_log_is_noted():
    thinking = message("assistant", [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Rome."}])
    result = load_dialogues(write("log.jsonl", lines(message("assistant", "Hello!"), OPENING, thinking)))
    assert result.entries_or_raise()[0].dialogue.turns == (TURNS[0], AssistantMessage("Rome.", no_call=True))
    assert [(note.line, note.cause[:20]) for note in result.notes] == [
        (1, "the assistant speaks"),
        (3, "the assistant's reas"),
    ]


TABLE = [
    Dialogue(
        "t-1",
        (UserTurn("Zürich, please"), ToolCalls((Call("weather", {"city": "Zürich", "days": 2}),))),
        ("weather",),
        "",
    ),
    Dialogue("t-2", (UserTurn("A joke"), AssistantMessage("No.", no_call=True)), ("weather",), ""),
]
CSV = 'request,api,arguments,say\n"Zürich, please",weather,"{""city"": ""Zürich"", ""days"": 2}",\nA joke,none,,No.\n'
TABLES = {
    "clean": CSV,
    "title": f"sep=,\nTests, March\n,,,\n{CSV},,,\n",
    "fence": f"```csv\n{CSV}```\n",
    "joined": CSV.replace("A joke", "request,api,arguments,say\nA joke"),
    "semicolons": " Query ;Expected Tool;ARGS;Reply\nZürich, please; weather ;city='Zürich', days=2\nA joke;None;;No.",
    "tabs": 'user\tapi_name\tparams\tsay\nZürich, please\tweather\t{"city": "Zürich", "days": 2}\nA joke\t-\t{}\tNo.',
    "padded": CSV.replace(",api,", " , api, ").replace('",weather,"', '" , weather, "'),
    "columns": 'request,api,arguments.city,Arguments.days,say\n"Zürich, please",weather,Zürich,2,\nA joke,none,,,No.',
    "json": lines(
        {"request": "Zürich, please", "api": "weather", "arguments": {"city": "Zürich", "days": 2}},
        {"request": "A joke", "api": "none", "say": "No."},
    ),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", TABLES)
def test_every_table_layout_gives_the_same_dialogues(name, encoding):
    assert read("t.csv", ENCODINGS[encoding](TABLES[name])) == [
        replace(dialogue, toolset="assistant", cued=False) for dialogue in TABLE
    ]


def test_rows_with_one_id_are_one_dialogue():
    text = "id;request;api;arguments;optional;by\n1;Two;a;x=1;x, y;Bo\n1;Two;b\n;;c\n1;More;d\n2;Two;a\n"
    result = load_dialogues(write("t.csv", text))
    first, second = (entry.dialogue for entry in result.entries_or_raise())
    assert [getattr(turn, "text", None) or turn.calls[0].name for turn in first.turns] == ["Two", *"abc", "More", "d"]
    assert (first.calls[0].optional, second.id) == (("x", "y"), "2")
    assert [note.line for note in result.notes] == [1, 4]
    assert "not read: by" in result.summary


HEAD, ROW = "request,api,arguments\n", '{"version": 1, "id": "a", "turns": [{"user": "Hi"}, %s]}\n'


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("t.csv", HEAD + '"Two\nlines",a,\nHi,,', 4, "write none if"),
        ("t.csv", HEAD + 'Hi,a,{"x":1,y:2}', 2, "4 cells under 3 headings"),
        ("t.csv", HEAD + 'Hi,a,"{"x": 1}"', 2, 'write each " within it twice'),
        ("t.csv", HEAD + '"Hi,a,\nHo,b,', 2, "a quote never closes"),
        ("t.csv", HEAD + "Hi,a,city=Rome", 2, "text in quotes"),
        ("t.csv", HEAD + "Hi,none,x=1", 2, "takes no arguments"),
        ("t.csv", "Title\nrequest,api,city\nHi,a,Rome", 2, "or arguments.city if it holds one"),
        ("t.csv", "request,query,api\nHi,Ho,a", 1, "request and query could each be"),
        ("t.csv", "text,label\nHi,a", 1, "no line names the columns"),
        ("t.csv", (HEAD + "Zürich,a,").encode("cp1252"), 2, "save the file as UTF-8"),
        ("o.jsonl", "\n" + ROW % '{"call": "a", "call": "b"}', 2, "the key call is repeated"),
        ("o.jsonl", ROW % '{"call": "a", "match": {"x": "prose"}}', 1, "none of the call's arguments"),
        ("o.jsonl", ROW % '{"call": "a", "arguments": {"x": 1}, "match": {"x": "pros"}}', 1, "Did you mean prose?"),
        ("o.jsonl", ROW % '{"call": "a", "accept": {"x": 1}}', 1, "each item of accept must be a list"),
        ("o.jsonl", ROW % '{"call": "a"}, {"no_call": true}', 1, "the only answer to a user turn"),
        ("o.jsonl", ROW % '{"no_call": false}', 1, "must be true"),
        ("o.jsonl", ROW % '{"any_order": []}', 1, "any_order is empty"),
        ("o.jsonl", lines(NATIVE), 1, '"version": 1'),
        ("o.json", '[{"version": 1, "id": "a", "turns": [\n{"user": "Hi"},\n{"say":\n 4}]}]', 4, "say must be text"),
        ("o.json", '{"text": "Hi", "label": 1}', 1, "this one has text, label"),
        ("l.jsonl", lines(OPENING, message("tool", "x", tool_call_id="z")), 2, "no earlier call with the id z"),
        ("l.jsonl", lines(OPENING, message("robot", "x")), 2, "not robot"),
        ("l.jsonl", lines(message("user", [{"type": "image_url"}]), OPENING), 1, "image_url cannot be replayed"),
        ("l.jsonl", lines(OPENING, message("assistant", "", function_call={"name": "a", "arguments": "{"})), 2, "of a"),
        ("l.jsonl", lines({"messages": [OPENING]}, {"prompt": "Hi"}), 2, "needs a list of `messages`"),
    ],
    ids=range(25),
)
def test_a_problem_is_reported_with_its_line_and_cause(name, text, line, cause):
    [problem] = load_dialogues(write(name, text)).problems
    assert (problem.line, cause in problem.cause) == (line, True), problem


@pytest.mark.parametrize("cells", [{"accept": '{"x": "\\ud800"}'}, {"args": "x='\\ud800'"}, {"result": '["\\udc00"]'}])
def test_an_escape_in_a_cell_cannot_spell_half_a_surrogate_pair(cells):
    result = load_dialogues(write("t.jsonl", lines({"request": "Hi", "api": "a", **cells})))
    assert "\ufffd" in repr(result.entries) or "must be a list" in result.problems[0].cause


def test_numbers_that_no_float_holds_stay_text():
    [dialogue] = read("o.jsonl", ROW % f'{{"call": "a", "arguments": {{"x": 1e999, "y": {"9" * 5000}}}}}')
    assert dialogue.calls[0].arguments == {"x": "1e999", "y": "9" * 5000}


def test_texts_in_a_row_are_one_reply_or_one_thought():
    texts = [message("assistant", "One."), message("assistant", "Two.")]
    call = message("assistant", None, function_call=function("Rome"))
    [dialogue] = read("log.jsonl", lines(OPENING, *texts, call, *texts[::-1]))
    assert (dialogue.turns[1].thought, dialogue.turns[2]) == ("One.\n\nTwo.", AssistantMessage("Two.\n\nOne."))


@pytest.mark.parametrize(("name", "row"), [("a.jsonl", '{"a": [1,]}\n'), ("a.csv", "Hi,,\n"), ("a.yaml", "a: 1\n")])
def test_reading_stops_after_200_problems(name, row):
    problems = load_dialogues(write(name, HEAD * (name == "a.csv") + row * 1000)).problems
    assert (len(problems), problems[-1].cause) == (201, "reading stopped here, after 200 problems")


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [
        ("own.jsonl", load, "MAX_DIALOGUE_BYTES"),
        ("own.yaml", parsers, "MAX_YAML_CSV_BYTES"),
        ("t.csv", table, "MAX_YAML_CSV_BYTES"),
    ],
)
def test_each_format_has_a_limit_on_its_size(monkeypatch, name, module, limit):
    monkeypatch.setattr(module, limit, 50)
    with pytest.raises(FileError, match="larger than"):
        read(name, FILES.get(name, CSV))


@pytest.mark.parametrize("name", ["saved.yaml", "saved.json", "saved.jsonl"])
def test_a_saved_dialogue_carries_its_version_and_a_newer_one_is_left_alone(name):
    write_dialogue(path := Path(name), DIALOGUE, "a test")
    assert read_dialogues(path) == [DIALOGUE]
    newer = re.sub(rb'(version"?: )1', rb"\g<1>2", path.read_bytes()).replace(b"turns", b"moves")
    with pytest.raises(FileError, match=r"a newer goldcall wrote this \(version 2"):
        read(name, newer)
    with pytest.raises(FileError, match="exists already"):
        write_dialogue(path, DIALOGUE, "a test")
    assert path.read_bytes() == newer


def test_a_dialogue_too_deep_to_read_back_is_not_saved():
    deep = replace(DIALOGUE, turns=(TURNS[0], weather_call("Rome", json.loads("[" * 48 + "]" * 48))))
    with pytest.raises(FileError, match="50 levels deep"):
        write_dialogue(Path("deep.yaml"), deep, "a test")
    assert not Path("deep.yaml").exists()


def test_a_folder_skips_other_files_and_refuses_repeated_ids():
    for name in ("b.CSV", "a.yml", ".c.json", "apis.json", "tools.json", "x.schema.json", "notes.md", "~$b.csv"):
        write(f"suite/{name}", "")
    assert [item.name for item in dialogue_files(Path("suite"), ["suite/tools.json"])] == ["a.yml", "b.CSV"]
    write("two/a.jsonl", FILES["own.jsonl"])
    write("two/b.yaml", FILES["own.yaml"])
    with pytest.raises(
        FileError, match=r"b.yaml, line 2: an earlier dialogue \(a.jsonl, line 1\) already has the id 7"
    ):
        read_dialogues(Path("two"))


@pytest.mark.slow
@pytest.mark.parametrize("part", ["level-1-given-desc", "level-2-toolsearcher", "level-3.json"])
def test_api_banks_files_give_the_benchmarks_own_dialogues(part):
    data = shared("data/api-bank")
    path = next(data.glob(f"*/{part}"))
    by_path = [item for item in open_suite(make_settings(suite=str(path), data=str(data))).dialogues if item.calls]
    own = [item for item in suite_named("api-bank").dialogues if item.calls and item.group == part[:7]]
    assert [(item.id, item.turns, item.tools) for item in by_path] == [
        (item.id, item.turns, item.tools) for item in own
    ]


def test_a_file_of_api_banks_turns():
    record = {"input": {"city": "Rome"}, "output": "warm", "exception": None}
    turns = {"role": "User", "text": "Rome?"}, {"role": "API", "api_name": "weather", "result": record}
    [dialogue] = read("rome.jsonl", lines(*turns, {"role": "AI", "text": "Warm."}))
    assert (dialogue.id, dialogue.group) == ("rome", "level-1")
    assert dialogue.turns == (UserTurn("Rome?"), weather_call("Rome", "warm"), AssistantMessage("Warm."))


def test_the_schema_and_the_reader_agree():
    schema = json.loads(SCHEMA.read_text("utf-8"))
    Draft202012Validator.check_schema(schema)
    shapes = {"file": "_File", "dialogue": "_Dialogue", "call": "_Call", "no_call": "_NoCall", "say": "_Say"}
    for name, shape in shapes.items():
        keys = schema["$defs"][name]["properties"].keys() - {"version", "$schema"}
        assert keys == {*getattr(native, f"{shape}Spec").__struct_fields__}
    valid = Draft202012Validator(schema).is_valid
    for path in (STARTER / "level-3.yaml", BUNDLED_TASKS / "fixed.yaml"):
        assert valid(yaml.safe_load(path.read_text("utf-8")))
    assert valid(dialogue_row(DIALOGUE)) and valid([{"version": 1}, NATIVE])
    for turn in ('{"cal": "a"}', '{"call": "a", "accept": {"x": 1}}', '{"no_call": false}', '{"any_order": []}'):
        assert not valid(json.loads(ROW % turn))
    assert not valid({"version": 1, "dialogues": [NATIVE | {"grup": "a"}]})
