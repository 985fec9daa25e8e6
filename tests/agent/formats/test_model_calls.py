"""Calls in open models' own syntaxes. The samples are model-written, after each model's chat template."""

import json

import pytest

import goldcall
from goldcall.agent import Observation, built_in_template, from_template
from goldcall.dialogues import AssistantMessage, Call, ParseError, Reply, Tool, ToolCalls, read_model_calls

TYPES = {"room": "string", "nights": "integer", "cot": "boolean", "guests": "array"}
TOOL = Tool("hold", "", {"type": "object", "properties": {key: {"type": kind} for key, kind in TYPES.items()}})
ARGUMENTS = {"room": "12", "nights": 2, "cot": True, "guests": ["Al", "Bo"]}
CALL, JSON = Call("hold", ARGUMENTS), json.dumps(ARGUMENTS)
OBJECT = json.dumps({"name": "hold", "arguments": ARGUMENTS})
PYTHON = "hold(room='12', nights=2, cot=True, guests=['Al', 'Bo'])"
FORMATS = {name: from_template(name, built_in_template(name)) for name in ("native", "react", "bracket", "json")}


def elements(form):
    values = {"room": "12", "nights": "2", "cot": "true", "guests": '["Al", "Bo"]'}
    return "\n".join(form.format(key, value, str(key == "room").lower()) for key, value in values.items())


QWEN = "<function=hold>\n" + elements("<parameter={}>\n{}\n</parameter>") + "\n</function>"
DSML = elements('<｜DSML｜parameter name="{0}" string="{2}">{1}</｜DSML｜parameter>')
GEMMA = 'call:hold{room:<|"|>12<|"|>,nights:2,cot:true,guests:[<|"|>Al<|"|>,<|"|>Bo<|"|>]}'
DEEPSEEK = "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"

# What comes before the calls, what comes after them, one call, and what stands between two.
SYNTAXES = {
    "hermes": ("", "", f"<tool_call>\n{OBJECT}\n</tool_call>", "\n"),
    "qwen3-coder": ("", "", f"<tool_call>\n{QWEN}\n</tool_call>", "\n"),
    "qwen3-coder, untagged": ("", "", QWEN, "\n"),
    "seed-oss": ("<seed:tool_call>\n", "\n</seed:tool_call>", QWEN, "\n"),
    "llama function": ("", "", f"<function=hold>{JSON}</function>", ""),
    "llama python_tag": ("<|python_tag|>", "<|eom_id|>", OBJECT.replace("arguments", "parameters"), "; "),
    "llama built-in": ("<|python_tag|>", "", PYTHON.replace("hold", "hold.call"), "\n"),
    "llama 4": ("<|python_start|>[", "]<|python_end|>", PYTHON, ", "),
    "mistral array": ("[TOOL_CALLS] [", "]", OBJECT, ", "),
    "mistral": ("", "", f"[TOOL_CALLS]hold{JSON}", ""),
    "mistral args": ("", "", f"[TOOL_CALLS]hold[CALL_ID]a1b2c3d4e[ARGS]{JSON}", ""),
    "deepseek v3": (
        *DEEPSEEK,
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>hold\n```json\n{JSON}\n```<｜tool▁call▁end｜>",
        "\n",
    ),
    "deepseek v3.1": (*DEEPSEEK, f"<｜tool▁call▁begin｜>hold<｜tool▁sep｜>{JSON}<｜tool▁call▁end｜>", ""),
    "deepseek v3.2": (
        "<｜DSML｜function_calls>\n",
        "\n</｜DSML｜function_calls>",
        f'<｜DSML｜invoke name="hold">\n{DSML}\n</｜DSML｜invoke>',
        "\n",
    ),
    "minimax": (
        "<minimax:tool_call>\n",
        "\n</minimax:tool_call>",
        '<invoke name="hold">' + elements('<parameter name="{}">{}</parameter>') + "</invoke>",
        "\n",
    ),
    "glm": (
        "",
        "",
        "<tool_call>hold" + elements("<arg_key>{}</arg_key><arg_value>{}</arg_value>") + "</tool_call>",
        "",
    ),
    "kimi": (
        "<|tool_calls_section_begin|>",
        "<|tool_calls_section_end|>",
        f"<|tool_call_begin|>functions.hold:0<|tool_call_argument_begin|>{JSON}<|tool_call_end|>",
        "",
    ),
    "harmony": ("", "", f"<|channel|>commentary to=functions.hold <|constrain|>json<|message|>{JSON}<|call|>", ""),
    "harmony, in the role": (
        "",
        "",
        f"<|start|>assistant to=functions.hold<|channel|>commentary json<|message|>{JSON}<|call|>",
        "",
    ),
    "harmony, stripped": ("", "", f"commentary to=functions.hold json{JSON}", "assistant"),
    "gemma 4": ("", "", f"<|tool_call>{GEMMA}<tool_call|>", ""),
    "functiongemma": ("", "", "<start_function_call>" + GEMMA.replace('<|"|>', "<escape>") + "<end_function_call>", ""),
    "gemma 3": ("```tool_code\n", "\n```", f"print(default_api.{PYTHON})", "\n"),
    "granite": ("<|tool_call|>[", "]", OBJECT, ", "),
    "nemotron": ("<TOOLCALL>[", "]</TOOLCALL>", OBJECT, ", "),
    "lfm2": ("<|tool_call_start|>[", "]<|tool_call_end|>", PYTHON, ", "),
    "internlm": ("", "", f"<|action_start|><|plugin|>\n{OBJECT}<|action_end|>", "\n"),
    "command": (
        "<|START_ACTION|>[",
        "]<|END_ACTION|>",
        f'{{"tool_call_id": "0", "tool_name": "hold", "parameters": {JSON}}}',
        ", ",
    ),
    "glaive": ("", "", f"""<functioncall> {{"name": "hold", "arguments": '{JSON}'}}""", "\n"),
    "qwen-agent": ("", "", f"✿FUNCTION✿: hold\n✿ARGS✿: {JSON}", "\n"),
    "llama 3.1, unmarked": ("", "", OBJECT.replace("arguments", "parameters"), "\n"),
    "llama 3.2, unmarked": ("[", "]", PYTHON, ", "),
}
each_syntax = pytest.mark.parametrize("syntax", SYNTAXES)


def write(syntax, count=1):
    before, after, call, between = SYNTAXES[syntax]
    return before + between.join([call] * count) + after


def read(text, format="native", tool=TOOL, **reply):
    return FORMATS[format].read(Reply(text, **reply), Observation(tools=(tool,)))


@each_syntax
@pytest.mark.parametrize("count", [1, 3])
def test_calls_are_recovered_with_their_types(syntax, count):
    turn = read(f"<think>{write(syntax)}</think>One moment.\n{write(syntax, count)}\nThat should do.")
    assert repr(turn) == repr(ToolCalls((CALL,) * count, thought="One moment.", recovered=True))


@each_syntax
def test_a_call_to_an_unknown_tool_is_a_call(syntax):
    assert [call.name for call in read("Sure.\n" + write(syntax).replace("hold", "taxi")).calls] == ["taxi"]


@each_syntax
def test_a_cut_off_call_is_neither_completed_nor_a_reply(syntax):
    text = write(syntax)
    for end in range(text.index("nights"), text.index("Bo") + 2):
        assert read(text[:end]).cause == "bad_format", text[:end]
    assert read(text[: text.index("cot")], cut_off=True).cause == "cut_off"


@each_syntax
@pytest.mark.parametrize("format", ["react", "bracket", "json"])
def test_a_text_format_does_not_take_a_call_for_a_reply(syntax, format):
    turn = read(f"One moment.\n{write(syntax)}", format)
    assert turn.calls == (CALL,) if isinstance(turn, ToolCalls) else turn.cause == "bad_format"


@each_syntax
@pytest.mark.parametrize("format", FORMATS)
def test_a_gold_reply_that_holds_a_call_stays_a_reply(syntax, format):
    observation = Observation(tools=(TOOL,))
    reply = FORMATS[format].write(AssistantMessage(f"Write this:\n{write(syntax)}"), observation)
    assert isinstance(FORMATS[format].read(reply, observation), AssistantMessage)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "text",
    [
        "Qwen puts its calls between <tool_call> and </tool_call> tags.",
        "<tool_call> is the tag that Hermes uses.",
        "Mistral writes [TOOL_CALLS], then the name. Llama has <function=name> for that.",
        "The tags are `<tool_call>`, `<function=hold>` and `<|python_tag|>`.",
        'It prints "<tool_call>" first, or <tool_call>...</tool_call> in all.',
        "- **<tool_call>**: opens a call\n- [TOOL_CALLS]: so does this",
        "模型用<tool_call>标签来调用工具。",
        "Magistral reasons between [THINK] and [/THINK], as others do in `<thinking>`.",
        f"It would look like `<function=hold>{JSON}</function>` in Llama's syntax.",
        f"An example:\n```xml\n{QWEN}\n```\nThe server parses that.",
        "An example:\n```\n[TOOL_CALLS]get_weather[ARGS]{}\n```",
    ],
)
def test_a_mention_is_a_reply(format, text):
    assert read(text, format) == AssistantMessage(text)


@pytest.mark.parametrize(
    "frame", ["```xml\n{}\n```", "I will hold it.\n```\n{}\n```", "`{}`", "Sure, I will {}", "A 5` bed: {} `"]
)
def test_a_call_may_be_fenced_or_end_a_sentence(frame):
    assert read(frame.format(write("llama function"))).calls == (CALL,)


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>",
        "One moment. <tool_call>",
        "<tool_call>hold the room for two nights</tool_call>",
        "<tool_call> hold the room </tool_call>",
        '<tool_call>{"name": "hold", "room": "12"}</tool_call>',
        "<function=hold><parameter=room>1<parameter=nights>2</parameter></function>",
        "<function=hold><parameter=room>1</parameter><parameter=room>2</parameter></function>",
        "<parameter=room>1</parameter></function>",
        'hold[ARGS]{"room": "1"}',
        "[TOOL_CALLS]hold[ARGS][1]",
        "<|python_tag|>import os",
        "[TOOL_CALLS] I will hold it now.",
        'functions.hold:0{"room": "1"}',
        '<function name="hold"><param name="room">1</param></function>',
        '{"name": "hold", "parameters": {"room": twelve}}',
        f"{QWEN}\n<function=hold>",
    ],
)
def test_a_broken_call_is_a_parse_error(text):
    assert read(text).cause == "bad_format"


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>hold</tool_call>",
        "<function=hold>\n</function>",
        '<invoke name="hold"></invoke>',
        "<|tool_call>call:hold{}<tool_call|>",
        "<｜tool▁call▁begin｜>hold<｜tool▁sep｜><｜tool▁call▁end｜>",
    ],
)
def test_a_call_without_arguments(text):
    assert read(text).calls == (Call("hold", {}),)


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": "string"}, "true", "true"),
        ({"type": "string"}, '"a"', '"a"'),
        (
            {"type": "string"},
            "  if a < b:\n    `x` </think> <tool_call>\n",
            "  if a < b:\n    `x` </think> <tool_call>\n",
        ),
        ({"type": "number"}, "2.5", 2.5),
        ({"type": "integer"}, "two", "two"),
        ({"type": "boolean"}, "False", False),
        ({"type": "object"}, '{"a": [1]}', {"a": [1]}),
        ({"type": "string"}, "null", None),
        ({"type": "string"}, "None", "None"),
        ({"anyOf": [{"type": "string"}, {"type": "number"}]}, "7", 7),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({}, "007", "007"),
    ],
)
def test_an_xml_value_takes_its_parameters_type(schema, written, value):
    tool = Tool("a.b", "", {"type": "object", "properties": {"x": schema}})
    sent = FORMATS["native"].request(Observation(tools=(tool,))).tools[0]["function"]["name"]
    turn = read(f"<function={sent}>\n<parameter=x>\n{written}\n</parameter>\n</function>", tool=tool)
    assert repr(turn.calls) == repr((Call("a.b", {"x": value}),))


def test_the_text_ends_at_a_result_that_the_model_wrote():
    turn = read(f"{QWEN}\n<tool_response>held</tool_response>\n{QWEN}")
    assert (turn.calls, turn.hallucinated) == ((CALL,), "<tool_response> held")


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece",
    [
        *["<tool_call>", "<tool_call> a b ", "a <function=", "`", "```", "` ", "`<tool_call>`", '"<tool_call>\n', " "],
        *["<parameter=a>", "</parameter>", "<parameter=", "<arg_key>", '<|"|>', "{a:", "[", "[THINK]", "a [THINK] "],
        *["[TOOL_CALLS]a{}", "<|channel|>", "to=functions.", "<a", "a", "\n", "\n[", "call:a", "analysis", "a(),"],
    ],
    ids=ascii,
)
def test_long_repeats_give_a_turn(piece):
    """At this length, reading in quadratic time would not finish."""
    for start in ("", "a <tool_call> b c ", "<tool_call>", "<function=a><parameter=b>", "<|tool_call>call:a{b:"):
        text = start + piece * (200_000 // len(piece))
        assert isinstance(read(text), ToolCalls | AssistantMessage | ParseError)


def test_text_without_a_marker_attempts_no_call():
    assert read_model_calls(OBJECT) is None


def chat_log(tmp_path, reply):
    call = {"id": "c", "function": {"name": "hold", "arguments": JSON}}
    messages = [
        {"role": "user", "content": "Room 12, please."},
        {"role": "assistant", "content": "<think>A hold.</think>", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
        {"role": "assistant", "content": reply},
    ]
    path = tmp_path / "log.jsonl"
    path.write_text(json.dumps({"messages": messages, "tools": [{"name": "hold", "parameters": TOOL.parameters}]}))
    return str(path)


@pytest.mark.parametrize(("text", "accuracy"), [(QWEN, 1), (QWEN[:40], 0)])
def test_the_summary_points_to_the_servers_parser(tmp_path, text, accuracy):
    def model(messages, tools):
        return "Held." if any(message["role"] == "tool" for message in messages) else text

    run = goldcall.run(chat_log(tmp_path, "Held."), model, format="native", examples=0)
    assert run.value("accuracy") == accuracy
    assert "tool parser is off" in str(run)


@pytest.mark.parametrize("reasoning", ["<think>So I say so.</think>\n", "[THINK]So I say so.[/THINK]", "So.</think>"])
def test_reasoning_is_no_part_of_a_logs_gold_reply(tmp_path, reasoning):
    def model(messages, tools):
        return "Held." if any(message["role"] == "tool" for message in messages) else QWEN

    run = goldcall.run(chat_log(tmp_path, f"{reasoning}Held."), model, format="native", examples=0)
    assert run.value("rouge_l") == 1
