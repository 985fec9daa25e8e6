import json
from pathlib import Path

import pytest

from support.custom_dialogues import TOOLS

FAULTY = """\
version: 1
dialogues:
  - id: typos
    grup: a
    turns:
      - user: Hi
      - {call: weather, argument: {city: Rome}}
      - {call: wether}
  - id: calls
    tools: [weather, flights]
    turns:
      - user: Hi
      - {call: weather, arguments: {city: Atlantis}}
      - {call: weather, arguments: {city: Rome}, accept: {city: [Atlantis]}}
      - {call: weather, arguments: {city: Rome}, optional: [city]}
      - {call: weather, arguments: {city: Rome}, optional: [units]}
      - {call: weather, arguments: {city: Rome}, result: cold}
      - {call: book, arguments: {place: Roma}}
  - id: calls
    turns: [user: Hi, say: Hello]
"""


@pytest.fixture(autouse=True)
def files():
    Path("suite").mkdir()
    Path("tools.py").write_text(TOOLS)
    Path("good.csv").write_text("request,api,arguments\nRome?,weather,city='Rome'\nHi,none,\n")


def test_every_problem_is_listed_with_its_file_and_line(goldcall):
    Path("suite/a.yaml").write_text(FAULTY)
    row = '{"version": 1, "id": "%s", "turns": [{"user": "Hi"}, {"call": "book"}]}\n'
    Path("suite/b.jsonl").write_text('{"id": \n' + row % "x" + "{oops}\n" + row % "y")
    ran = goldcall("data", "check", "suite", "--apis", "tools.py", "--json")
    report = json.loads(ran.out)
    expected = {
        "problems": [
            ("a.yaml", 4, "Did you mean group?"),
            ("a.yaml", 7, "Did you mean arguments?"),
            ("a.yaml", 8, "Did you mean weather?"),
            ("a.yaml", 9, "no API flights"),
            ("a.yaml", 13, "no such city"),
            ("a.yaml", 14, "refuses the accepted city 'Atlantis'"),
            ("a.yaml", 15, "city is marked optional"),
            ("a.yaml", 16, "Did you mean unit?"),
            ("a.yaml", 19, "already has the id calls"),
            ("b.jsonl", 1, "invalid JSON"),
            ("b.jsonl", 2, "book needs place"),
            ("b.jsonl", 3, "invalid JSON"),
            ("b.jsonl", 4, "book needs place"),
        ],
        "warnings": [("a.yaml", 17, "the result 'cold'"), ("a.yaml", 18, "never told"), ("a.yaml", 19, "not scored")],
    }
    assert ran.status == 2
    for kind, wanted in expected.items():
        assert [(Path(row["file"]).name, row["line"]) for row in report[kind]] == [row[:2] for row in wanted]
        assert all(words in row["cause"] for row, (*_, words) in zip(report[kind], wanted, strict=True))


@pytest.mark.parametrize(
    ("apis", "call", "cause"),
    [((), "GetToday", "--apis gives none"), (("--apis", "typed.py"), "count", "does not fit the tools' STATE")],
)
def test_a_state_that_cannot_be_used_is_a_problem(goldcall, apis, call, cause):
    state = "from dataclasses import dataclass\n@dataclass\nclass Shop:\n    stock: int = 1\nSTATE = Shop()\n"
    Path("typed.py").write_text(f'from goldcall import tool\n{state}@tool\ndef count(state):\n    "Count."\n')
    Path("a.yaml").write_text(f"version: 1\nid: a\nstate: {{other: 2}}\nturns: [user: Hi, call: {call}]\n")
    ran = goldcall("data", "check", "a.yaml", *apis)
    assert ran.status == 2 and cause in ran.out


def test_the_suite_and_apis_may_come_from_the_settings(goldcall):
    Path("goldcall.toml").write_text('suite = "good.csv"\napis = "tools.py"\n')
    ran = goldcall("data", "check")
    assert (ran.status, ran.out) == (
        0,
        "Read 2 dialogues from 1 file (a table). Ran 1 gold call.\n"
        "Replies are not checked, so a false one passes. Give a say turn contains, not_contains, regex or a rubric.\n"
        "0 problems, 0 warnings.\n",
    )


def test_a_live_api_is_never_called(goldcall):
    live = 'from goldcall import tool\n@tool(live=True)\ndef weather(city: str):\n    "Ask."\n    open("called", "w")\n'
    Path("live.py").write_text(live)
    ran = goldcall("data", "check", "good.csv", "--apis", "live.py")
    assert ran.status == 0 and "did not make, 1 gold call" in ran.out
    assert not Path("called").exists()


def test_broken_apis_are_a_problem_beside_the_others(goldcall):
    Path("tools.py").write_text("\ndef (")
    Path("good.csv").write_text("request,api,arguments\nRome?,weather,\nHi,,\n")
    out = goldcall("data", "check", "good.csv", "--apis", "tools.py").out
    assert "good.csv, line 3: the api is empty" in out and "tools.py, line 2: invalid Python" in out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('suite = "tests\\new.yaml"', "in single quotes"),
        ('suite = "C:\\Users"', "in single quotes"),
        ("model = gold", "put text in straight quotes"),
        ("model: gold", "write key = value"),
        ('model =\xa0"gold"', "no-break space"),
        ("Max_Steps = 4", "set twice"),
    ],
)
def test_a_mistake_in_the_settings_is_reported(goldcall, line, cause):
    Path("goldcall.toml").write_text(f"max-steps = 3\n{line}\n", "utf-8")
    ran = goldcall("data", "check", "good.csv")
    assert ran.status == 2 and "goldcall.toml, line 2: " in ran.err and cause in ran.err
