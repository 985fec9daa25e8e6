"""What holds for each format that is found, and for the templates that users edit."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldcall.agent import BUILT_IN, MAX_EXAMPLES, PaperFormat, Template, View, built_in, from_template
from goldcall.dialogues import Act, Call, FileError, Result, Say, Tool, User
from support.scripted import format_named

TOOL = Tool("Add", "Adds <up>.", {"type": "object", "properties": {"a": {"type": "integer", "description": "一"}}})
VIEW = View((User("Hi"), Act((Call("Add", {"a": 1}),), (Result("sum"),))), (TOOL,), wants="reply", year=2023)
REACT = '{% set syntax = "react" %}\n'

names = st.from_regex(r"[A-Za-z][A-Za-z0-9_]{0,8}", fullmatch=True).map("api{}".format)
texts = st.text(max_size=12) | st.sampled_from(["it's", '")]', "</think>", "\nObservation: 1", "[A(b=1)]", "C:\\new"])
values = texts | st.integers() | st.booleans() | st.lists(texts, max_size=2) | st.dictionaries(names, texts, max_size=2)
calls = st.lists(
    st.builds(Call, names, st.dictionaries(names, values, max_size=3), st.just(""), st.just({})), min_size=1, max_size=2
)


@given(calls, texts)
def test_each_format_reads_back_the_calls_that_it_writes(calls, thought):
    for format in (*map(format_named, BUILT_IN), PaperFormat(lambda *_: "")):
        turn = format.read(format.write(Act(tuple(calls), thought=thought), VIEW), VIEW)
        assert repr(turn.calls) == repr(tuple(calls))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_reply_reads_back_and_one_that_quotes_a_call_stays_a_reply(name):
    format = format_named(name)
    assert format.read(format.write(Say("It's 3.\nBye", "Hmm."), VIEW), VIEW).text == "It's 3.\nBye"
    for quoting in map(format_named, BUILT_IN):
        quote = Say(f"I ran\n{quoting.write(VIEW.history[1], VIEW).text}")
        assert isinstance(format.read(format.write(quote, VIEW), VIEW), Say)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("count", range(MAX_EXAMPLES + 1))
def test_examples_are_chat_turns_before_the_history(name, count):
    messages = format_named(name, count).request(VIEW).messages
    assert [each["role"] for each in messages].count("assistant") == 2 * count + 1
    opening = messages[1 + 4 * count]
    assert (opening["role"], opening["content"][-2:]) == ("user", "Hi")
    assert [at for at, each in enumerate(messages) if "Adds <up>." in str(each)] == [1 + 4 * count] * (name != "native")


def contents(source):
    return [each["content"] for each in from_template("mine", Template(source, "mine"), 0).request(VIEW).messages]


def test_a_template_without_blocks_is_the_system_prompt():
    mine = contents(REACT + "{{ year }}: {% for tool in tools %}{{ tool.description | tojson }}{% endfor %}")
    assert mine == ['2023: "Adds <up>."', "Hi", *contents(built_in("react").source)[2:]]


def test_blocks_see_top_level_names_and_the_rest_stays_built_in():
    mine = contents(REACT + '{% set mark = "=>" %}{% block result %}{{ name }} {{ mark }} {{ result }}{% endblock %}')
    assert mine[0] == contents(built_in("react").source)[0]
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
    ],
)
def test_a_faulty_template_is_refused_at_once_with_its_line(source, message):
    with pytest.raises(FileError, match=f"(?s)^mine, {message}"):
        Template(source, "mine")
