import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from goldcall.dialogues import (
    AssistantMessage,
    Call,
    Dialogue,
    FileError,
    ToolCalls,
    ToolResult,
    UserTurn,
    parse_yaml,
    read_dialogues,
)

HEAD = "version: 1\ndialogues:\n  - id: a\n    turns:\n      - user: Hi\n"
"""Five lines, so a turn added to it is on line 6."""


@pytest.fixture(autouse=True, params=["C", "Python"])
def parser(request, monkeypatch):
    if request.param == "Python":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)


def read(text, encoding="utf-8"):
    Path("mine.yaml").write_bytes(text.encode(encoding))
    return read_dialogues(Path("mine.yaml"))


def test_reads_every_kind_of_turn():
    text = """\
version: 1
origin: model-written
world: planner
group: level-1
dialogues:
  - id: wake
    turns:
      - user: Wake me at seven.
      - call: GetToday
      - call: AddAlarm
        arguments: {time: soon, token: t}
        thought: Try it.
        error: Bad time.
      - call: AddAlarm
        result: {status: success}
      - call: GetToday
        result: null
      - say: >-
          It is
          set.
        thought: Done.
"""
    turns = (
        UserTurn("Wake me at seven."),
        ToolCalls((Call("GetToday", {}),)),
        ToolCalls(
            (Call("AddAlarm", {"time": "soon", "token": "t"}),), (ToolResult(None, "Bad time.", "recorded"),), "Try it."
        ),
        ToolCalls((Call("AddAlarm", {}),), (ToolResult({"status": "success"}, origin="recorded"),)),
        ToolCalls((Call("GetToday", {}),), (ToolResult(origin="recorded"),)),
        AssistantMessage("It is set.", "Done."),
    )
    [dialogue] = read(text)
    assert dialogue == Dialogue("wake", turns, ("AddAlarm", "GetToday"), "planner", "level-1")
    assert list(dialogue.calls[1].arguments) == ["time", "token"]


def test_a_dialogue_overrides_the_files_defaults():
    dialogues = read("""\
version: 1
group: easy
tools: [ToolSearcher]
dialogues:
  - {id: a, turns: [user: Hi, call: Wiki]}
  - {id: b, world: planner, group: hard, tools: [Geocoding], turns: [user: Hi]}
  - {id: c, group: "", tools: [], turns: [user: Hi, call: Wiki]}
""")
    assert [(item.toolset, item.group, item.tools) for item in dialogues] == [
        ("assistant", "easy", ("ToolSearcher",)),
        ("planner", "hard", ("Geocoding",)),
        ("assistant", "", ()),
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[(text, text) for text in ("no", "on", "2025-06-10", "07:30:00", "7:30", "0123", "1_000", "+15550100")],
        *[(text, text) for text in (".nan", "1e999", "=", "١٢")],
        pytest.param("9" * 5000, "9" * 5000, id="5000 digits"),
        ("'12'", "12"),
        ('"true"', "true"),
        ("''", ""),
        ("12", 12),
        ("-0.5", -0.5),
        ("1e3", 1000.0),
        ("true", True),
        ("False", False),
        ("~", None),
        ("[1, {2: off}]", [1, {"2": "off"}]),
    ],
)
def test_scalars_keep_their_meaning(written, meant):
    [dialogue] = read(f"{HEAD}      - call: X\n        arguments:\n          on: {written}\n")
    assert repr(dialogue.calls[0].arguments) == repr({"on": meant})


def test_aliases_and_merges():
    text = "a: &a {x: 1, y: &y [2]}\nb: {y: 3, <<: [*a, {x: 4, z: *y}]}\n'<<': *y"
    assert parse_yaml(text, Path("a")) == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("first", "copies", "cause"),
    [("[]", 9, "a million values"), ("x" * 100_000, 2, "64 MiB of text"), ("[]", 1, "nested too deeply")],
    ids=["values", "text", "depth"],
)
def test_aliases_cannot_make_a_small_file_huge_or_deep(first, copies, cause):
    lines = [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * copies}]" for n in range(60))]
    with pytest.raises(FileError, match=cause):
        parse_yaml("\n".join(lines), Path("a"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_a_file_saved_on_windows(encoding):
    [dialogue] = read(f"{HEAD}      - say: Grüß dich\n".replace("\n", "\r\n"), encoding)
    assert dialogue.turns[1] == AssistantMessage("Grüß dich")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "needs `version: 1`"),
        ("# notes\ndialogues: []", 2, "needs `version: 1`"),
        ("novelty: 1\nversion: 2", 2, "upgrade goldcall"),
        ("version: true", 1, "whole number"),
        ("version: 0", 1, "whole number"),
        ("version: 1", 1, "needs the key dialogues"),
        ("version: 1\ndialogues:", 2, "dialogues is empty"),
        ("version: 1\ndialogues: none", 2, "dialogues must be a list"),
        ("version: 1\ndialogues:\n- hello", 3, "a dialogue must be a mapping"),
        ("version: 1\ndialogues:\n- turns: []", 3, "needs the key id"),
        ("version: 1\ndialogues:\n- turns: []\n  id: ''", 4, "id is empty"),
        ("version: 1\ndialogues:\n- id: a\n  turns: []", 4, "must start with a user turn"),
        ("version: 1\ndialogues:\n- id: a\n  turns:\n  - say: Hi", 5, "must start with a user turn"),
        (HEAD + "wrold: planner", 6, "Did you mean world?"),
        (HEAD + "tools:\n- Wiki\n- 7", 8, "each item of tools must be text"),
        (HEAD + "  - turns: [user: Hi]\n    id: a", 7, "already has the id a"),
        (HEAD + "        user: Again", 6, "the key user is repeated"),
        (HEAD + "        thought: Hm", 6, "unknown key thought"),
        (HEAD + "        say: Hello", 5, "this one has user, say"),
        (HEAD + "      - assistant: Hello", 6, "this one has assistant"),
        (HEAD + "      - Hello", 6, "exactly one of the keys"),
        (HEAD + "      - say: 42", 6, "say must be text; put it in quotes"),
        (HEAD + "      - say:", 6, "say is empty"),
        (HEAD + "      - call: X\n        argument: {}", 7, "Did you mean arguments?"),
        (HEAD + "      - call: X\n        arguments: [1]", 7, "arguments must be a mapping"),
        (HEAD + "      - call: X\n        arguments: {a: 1, a: 2}", 7, "the key a is repeated"),
        (HEAD + "      - call: X\n        arguments: {[a]: 1}", 7, "a key must be text"),
        (HEAD + "      - call: X\n        result: 1\n        error: Bad", 8, "not both"),
        (HEAD + "      - say: *sigh", 6, "quote text that starts with *"),
        (HEAD + "      - say: &x [*x]", 6, "no earlier value has the anchor &x"),
        (HEAD + "      - <<: Hello", 6, "<< takes a mapping"),
        (HEAD + "      - say: !!binary aGk=", 6, "tags"),
        (HEAD + "      - say: Note: this", 6, "holds a colon in quotes"),
        (HEAD + "\t- say: Hello", 6, "not tabs"),
        ("```yaml\n" + HEAD + "```", 1, "code fence"),
        (HEAD + '      - say: "Hello\n\n', 8, "from line 6"),
        (HEAD + "      - say: ééééééééé\x07\n\n\n", 6, "U+0007"),
        (HEAD + "---\n" + HEAD, 6, "second YAML document"),
        pytest.param(HEAD + "      - say: " + "[" * 100 + "]" * 100, 6, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_file_is_refused_with_the_line_and_cause(text, line, cause):
    with pytest.raises(FileError) as raised:
        read(text)
    assert str(raised.value).startswith(f"mine.yaml, line {line}: ")
    assert cause in str(raised.value)


@pytest.mark.parametrize("parser", ["C"], indirect=True)
def test_importing_the_package_loads_no_yaml(parser):
    code = "import sys, goldcall.dialogues; print('yaml' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
