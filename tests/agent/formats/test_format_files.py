"""A format file's own few-shot examples and tool descriptions."""

import json
from pathlib import Path

import pytest

from goldcall.agent import BUILT_IN, BUILT_IN_EXAMPLES, Template, built_in_template, set_data_block, write_examples
from goldcall.dialogues import Episode, FileError, UserError
from goldcall.runs.agents import make_format
from goldcall.step import observe
from support.piloting import ALARM, session_of

EXAMPLES = """\
- user: Book {{ the }} court.
  call: BookCourt
  description: Books a court.
  arguments: {hours: 1.5, indoors: true}
  result: success
  say: It is yours.
- user: Thanks!
  say: You are welcome.
"""
DESCRIPTIONS = "AddAlarm:\n  description: Rings {{ once }}.\n  parameters:\n    time: Never ISO.\n"


def format_of(source, **settings):
    Path("mine.jinja").write_text(source)
    session = session_of(format="mine.jinja", **settings)
    return session.agent.format, session.suite


def requests_of(format, suite, dialogues):
    episodes = (Episode(each, "teacher", start=step) for each in dialogues for step in range(len(each.steps)))
    return [format.request(observe(episode, suite)) for episode in episodes]


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_examples_written_out_give_the_same_requests(name):
    session = session_of(format=name, examples=3)
    source = set_data_block(built_in_template(name).source, "examples", write_examples(BUILT_IN_EXAMPLES))
    format, suite = format_of(source)
    sample = suite.dialogues[::12]
    assert requests_of(format, suite, sample) == requests_of(session.agent.format, suite, sample)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_files_examples_are_all_shown_as_written(name):
    source = set_data_block(f'{{% set syntax = "{name}" %}}\nBe brief.', "examples", EXAMPLES)
    format, suite = format_of(source)
    messages = requests_of(format, suite, [suite.by_id[ALARM]])[0].messages
    assert messages[0]["content"] == "Be brief."
    assert all(text in str(messages) for text in ("Book {{ the }} court.", "BookCourt", "You are welcome."))
    assert "parcel" not in str(messages)
    assert not format_of(source, examples=0)[0].examples
    with pytest.raises(UserError, match="has its own few-shot examples"):
        format_of(source, examples=3)


@pytest.mark.parametrize("name", BUILT_IN)
def test_descriptions_reach_every_place_that_shows_the_tool(name):
    format, suite = format_of(set_data_block(built_in_template(name).source, "descriptions", DESCRIPTIONS))
    plain = make_format(session_of(format=name).settings, suite)
    dialogues = [each for each in suite.dialogues if any(call.name == "AddAlarm" for call in each.calls)]
    assert {"AddAlarm" in each.tools for each in dialogues} == {True, False}  # listed in some, and found in others
    tool = suite.toolset(dialogues[0]).apis["AddAlarm"].tool
    for new, old in zip(requests_of(format, suite, dialogues), requests_of(plain, suite, dialogues), strict=True):
        shown = json.dumps([old.messages, old.tools]).count(tool.description)
        text = json.dumps([new.messages, new.tools])
        assert (text.count("Rings {{ once }}."), text.count("Never ISO."), text.count(tool.description)) == (
            shown,
            shown,
            0,
        )


def test_descriptions_change_no_score_and_the_run_holds_the_file(goldcall):
    Path("mine.jinja").write_text(set_data_block(built_in_template("native").source, "descriptions", DESCRIPTIONS))
    arguments = ("--batch", "--model", "gold", "--only", "*alarm*", "--json")
    plain = goldcall(*arguments, "--format", "native", "--run", "a")
    edited = goldcall(*arguments, "--format", "mine.jinja", "--run", "b")
    assert json.loads(edited.out)["scores"] == json.loads(plain.out)["scores"]
    Path("mine.jinja").unlink()
    assert "time: Never ISO." in goldcall("compare", "a", "b").out


@pytest.mark.parametrize(
    ("block", "body", "line", "cause"),
    [
        ("descriptions", "AddAlarm: Fine.\nAddAlram: Rings.", 5, "no tool AddAlram. Did you mean AddAlarm"),
        ("descriptions", "AddAlarm:\n  parameters:\n    tiem: When.", 6, "no parameter tiem. Did you mean time"),
        ("descriptions", "AddAlarm:\n  time: When.", 5, "unknown key time"),
        ("descriptions", "AddAlarm:\n  description: 3", 5, "must be text"),
        ("descriptions", "- AddAlarm", 4, "must be a mapping"),
        ("descriptions", "AddAlarm: !!python/name:os.getcwd x", 4, "tags are not supported"),
        ("examples", "- user: Hi\n  say: Hello\n- user: Hi", 6, "needs some text under say"),
        ("examples", "- user: Hi\n  say: Ok\n  call: F(x=1)\n  description: Fs.", 6, "name alone"),
        ("examples", "- user: Hi\n  say: Ok\n  arguments: {x: 1}", 6, "belongs to a call"),
        ("examples", "- user: Hi: you", 4, "invalid YAML"),
        ("examples", "{% endblock %}\n{% block examples %}", 5, "given twice"),
        ("examples", "{% endblock %}\n{% block cue %}\n{{ yaer }}", 6, "'yaer' is undefined"),
    ],
)
def test_a_mistake_is_reported_with_its_line(block, body, line, cause):
    with pytest.raises(FileError, match=f"mine.jinja, line {line}: .*{cause}"):
        format_of(f'{{% set syntax = "react" %}}\n\n{{% block {block} %}}\n{body}\n{{% endblock %}}\n')


def test_a_block_in_a_comment_is_not_used():
    source = '{% set syntax = "react" %}{# {% block examples %}{% endblock %} #}Be brief.'
    assert Template(source, "mine").examples is None


@pytest.mark.parametrize(
    "source",
    [
        built_in_template("react").source,
        '{% set syntax = "react" %}\nBe brief. {{ tools | json }}',
        '{% set syntax = "react" %}\n{% block cue %}Go.{% endblock %}',
    ],
    ids=["whole", "no blocks", "no system block"],
)
def test_an_instruction_ends_the_system_message_and_changes_nothing_else(source):
    sentence = 'Write "{{ 7 * 7 }}" as it is.'
    before, suite = format_of(source)
    after, _ = format_of(edited := Template(source, "mine").add_instruction(sentence))
    old, new = (requests_of(format, suite, [suite.by_id[ALARM]])[0].messages for format in (before, after))
    assert new[0]["content"] == f"{old[0]['content']}\n{sentence}"
    assert new[1:] == old[1:]
    assert Template(edited, "mine").add_instruction(sentence) == edited


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize(
    ("block", "body"), [("examples", EXAMPLES), ("descriptions", DESCRIPTIONS), ("examples", None)]
)
def test_a_file_with_no_wording_of_its_own_has_the_built_in_templates(name, block, body):
    def requests(source):
        format, suite = format_of(source)
        return requests_of(format, suite, [suite.by_id[ALARM]])

    bare = set_data_block(f'{{# Mine. #}}\n{{% set syntax = "{name}" %}}\n', block, body)
    whole = set_data_block(built_in_template(name).source, block, body)
    assert requests(bare) == requests(whole)
    assert requests(Template(bare, "a").add_instruction("Go.")) == requests(Template(whole, "b").add_instruction("Go."))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_file_may_change_one_block_alone(name):
    format, suite = format_of(f'{{% set syntax = "{name}" %}}{{% block cue %}}Go.{{% endblock %}}')
    assert requests_of(format, suite, [suite.by_id[ALARM]])[0].messages[-1]["content"].endswith("Go.")
