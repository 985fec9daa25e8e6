"""What holds for every built-in format, and for the templates that users edit."""

import random
import re

import pytest

from goldcall.agent import BUILT_IN, MAX_EXAMPLES, Observation, Template, built_in_template, from_template
from goldcall.dialogues import NAME_PATTERN, AssistantMessage, Call, FileError, Tool, ToolCalls, ToolResult, UserTurn
from goldcall.suites.api_bank.suite import PaperFormat
from support.scripted import format_named

TOOL = Tool("Add", "Adds <up>.", {"type": "object", "properties": {"a": {"type": "integer", "description": "一"}}})
OBSERVATION = Observation(
    (UserTurn("Hi"), ToolCalls((Call("Add", {"a": 1}),), (ToolResult("sum"),))), (TOOL,), wants="reply", year=2023
)
REACT = '{% set syntax = "react" %}\n'

MARKS = [
    *"[](){}'\"\\,:=+ \t\r\n\0\x1b\x85\u2028`*#<>‘’“”「」（）＝，：\ud800\ufeff😀",
    *["<think>", "</think>", "<tool_call>", "<tool_response>", "->", "```", "\nObservation: 1", "\nFinal Answer:"],
    *["\nAction: A", "\nAction Input: {}", "[A(b=1)]", "')]", ", y=", '{"name": "A", "arguments": {}}', "\\u0041"],
]
NUMBERS = [0, -1, 2**64, 10**299, 0.1, -0.0, 1e300, 5e-324]
UNCALLABLE = re.compile(r"[\d.\-]+|.*\.|(?i:none|null)(?:\.\..*)?|F(?i:inal_answer)")


def any_text(chance):
    def piece():
        code = chance.randrange(chance.choice([0x80, 0x3100, 0x110000]))
        # A second half after a first is one character to JSON, and no longer the text that it was.
        return chance.choice(MARKS) if chance.random() < 0.7 or 0xDC00 <= code < 0xE000 else chr(code)

    return "".join(piece() for _ in range(chance.randrange(6)))


def any_name(chance):
    """One that an API may have."""
    while True:
        start = chance.choice(["", "", "Action", "None", "3", "-", "_"])
        name = start + "".join(re.findall(NAME_PATTERN, any_text(chance) + chance.choice(["", "a.b", "天", "ौ"])))
        if name and not UNCALLABLE.fullmatch(name):
            return name


def any_value(chance, depth=3):
    match chance.randrange(6 if depth else 4):
        case 0:
            return chance.choice([None, True, False, *NUMBERS])
        case 4:
            return [any_value(chance, depth - 1) for _ in range(chance.randrange(3))]
        case 5:
            return any_object(chance, depth - 1)
    return any_text(chance)


def any_object(chance, depth=3):
    return {chance.choice([any_name, any_text])(chance): any_value(chance, depth) for _ in range(chance.randrange(4))}


@pytest.mark.parametrize("draws", [200, pytest.param(5000, marks=pytest.mark.slow)])
def test_each_format_reads_back_any_call_that_it_writes(draws):
    chance, formats = random.Random(draws), (*map(format_named, BUILT_IN), PaperFormat(lambda *_: ""))
    for _ in range(draws):
        calls = tuple(Call(any_name(chance), any_object(chance)) for _ in range(chance.randint(1, 3)))
        observation = Observation(OBSERVATION.history, tuple(Tool(call.name, "", {}) for call in calls))
        for format in formats:
            turn = format.read(format.write(ToolCalls(calls, thought=any_text(chance)), observation), observation)
            # API-Bank's parser needs a decimal in quotes.
            quoted = format.name == "paper"
            expected = [
                Call(c.name, {k: str(v) if quoted and type(v) is float else v for k, v in c.arguments.items()})
                for c in calls
            ]
            assert ascii(list(getattr(turn, "calls", [turn]))) == ascii(expected), format.name


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_reply_reads_back_and_one_that_quotes_a_call_stays_a_reply(name):
    format = format_named(name)
    assert (
        format.read(format.write(AssistantMessage("It's 3.\nBye", "Hmm."), OBSERVATION), OBSERVATION).text
        == "It's 3.\nBye"
    )
    for quoting in map(format_named, BUILT_IN):
        quote = AssistantMessage(f"I ran\n{quoting.write(OBSERVATION.history[1], OBSERVATION).text}")
        assert isinstance(format.read(format.write(quote, OBSERVATION), OBSERVATION), AssistantMessage)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("count", range(MAX_EXAMPLES + 1))
def test_examples_are_chat_turns_before_the_history(name, count):
    messages = format_named(name, count).request(OBSERVATION).messages
    assert [message["role"] for message in messages].count("assistant") == 2 * count + 1
    opening = messages[1 + 4 * count]
    assert (opening["role"], opening["content"][-2:]) == ("user", "Hi")
    listed_in = [index for index, message in enumerate(messages) if "Adds <up>." in str(message)]
    assert listed_in == ([] if name == "native" else [1 + 4 * count])


def contents(source):
    return [
        message["content"]
        for message in from_template("mine", Template(source, "mine"), 0).request(OBSERVATION).messages
    ]


def test_a_template_without_blocks_is_the_system_prompt():
    mine = contents(REACT + "{{ year }}: {% for tool in tools %}{{ tool.description | tojson }}{% endfor %}")
    assert mine == ['2023: "Adds <up>."', "Hi", *contents(built_in_template("react").source)[2:]]


def test_blocks_see_top_level_names_and_the_rest_stays_built_in():
    mine = contents(REACT + '{% set mark = "=>" %}{% block result %}{{ name }} {{ mark }} {{ result }}{% endblock %}')
    assert mine[0] == contents(built_in_template("react").source)[0]
    assert mine[-1].startswith("Add => sum\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Hello", "line 1: say how calls are to be read"),
        ('\n{% set syntax = "xml" %}', "line 2: syntax must be one of"),
        (REACT + "\n{% if %}", "line 3: Expected an expression"),
        (REACT + "\n\n{{ tools | jsno }}", "line 4: No filter named 'jsno'"),
        (REACT + "{# a\nb #}\n{% if year %}\nText\n{{ toolz }}\n{% endif %}", "line 6: 'toolz' is undefined"),
        (REACT + "{% block system %}\n{% endblock %}\n{% block cue %}\na\n{{ name }}{% endblock %}", "line 6: 'name'"),
        (REACT + "{% for tool in tools %}\n{{ tool.name }}\n{{ tool.title }}\n{% endfor %}", "line 4: .*title"),
        (REACT + "{% macro m() %}\n{{ 1 / 0 }}\n{% endmacro %}\n{{ m() }}", "line 3: division by zero"),
        (REACT + "\n{% block sytem %}{% endblock %}", "line 3: .*Did you mean system"),
        (REACT + "{% block cue %}\nGo\n{% endblock %}\nGo", "line 5: text outside the blocks"),
        (REACT + "{% block cue %}{% endblock %}\n\n\n  Go", "line 5: text outside the blocks"),
        (REACT + "{% block system %}\nHello\n\n", "line 3: .*endblock"),
        (REACT + "{{ tools.__class__.__mro__ }}", "line 2: .*unsafe"),
        (REACT + '{% include "other" %}', "line 2: "),
        (REACT + "{{ 9 ** 9 }}", "line 2: powers"),
        (REACT + "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "line 2: .*seconds"),
        (REACT + "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", ".*seconds"),
        (REACT + "{{ 'a' * 9999 * 9999 * 9999 }}", "line 2: .*characters"),
        (REACT + "{% set a = 'ab' %}" + "{% set a = a ~ a %}" * 60, "line 2: .*characters"),
        (REACT + "{% set a = 'ab' %}" + "{% set a = a + a %}" * 60, "line 2: .*characters"),
        (REACT + "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "line 2: .*recursion"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_broken_template_is_refused_at_once_with_its_line(monkeypatch, source, message):
    if "seconds" in message:
        monkeypatch.setattr("goldcall.agent.formats.jinja.MAX_SECONDS", 0.05)
    with pytest.raises(FileError, match=f"(?s)^mine, {message}"):
        Template(source, "mine")


@pytest.mark.parametrize("value", ["(" * 5000, "9" * 5000], ids=["nesting", "number"])
def test_a_template_that_python_cannot_compile_is_refused(value):
    with pytest.raises(FileError, match="nested too deeply or holds too long a number"):
        Template(f"{REACT}{{{{ {value} }}}}", "mine")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_long_turn_is_shown_whole_and_a_runaway_is_shortened(name):
    def shown(size):
        call = Call("Add", {"a": "x" * size})
        observation = Observation(
            (UserTurn("Hi"), ToolCalls((call,), (ToolResult(call.arguments),)), AssistantMessage("y" * size)), (TOOL,)
        )
        return len(str(format_named(name, 0).request(observation).messages))

    assert shown(49_000) > 3 * 49_000
    assert shown(51_000) < 8000
