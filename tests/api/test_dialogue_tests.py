"""`goldcall.dialogue_tests`, under a pytest of its own."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import goldcall
from support.server import Fail, Server

IDS = ("right", "wrong", "known", "down", "down-known", "crash", "odd[1]", "own", "own-crash", "unwanted")
TOOLS = '''
from goldcall import tool

@tool
def find_order(code: str) -> dict:
    """Find an order."""
    return {"code": code}
'''
TESTS = """
import goldcall, pytest

def model(messages, tools):
    asked = messages[-1]["content"].split()[0]
    with open("asked", "a") as file:
        print(asked, file=file)
    if asked == "crash":
        raise AssertionError("a bug of mine")
    return [{{"name": "find_order", "arguments": {{"code": "AB-1243" if asked in ("wrong", "known") else "AB-1234"}}}}]

def agent(messages, tools):
    if messages[-1]["content"].startswith("own-crash"):
        raise AssertionError("my loop broke")
    tools["find_order"](code="AB-1234")
    return "Found."

common = dict(apis="tools.py", marks={{"*known": pytest.mark.xfail}})
function = goldcall.dialogue_tests("own.yaml", model, only=["[!do]*", "odd*"], **common)
own = goldcall.dialogue_tests("own.yaml", agent=agent, apis="tools.py", only="own*")
provider = goldcall.dialogue_tests("own.yaml", "test", api_base="{url}", retries=0, only="down*", **common)
"""


@pytest.fixture(autouse=True)
def files():
    turns = "[{{user: '{0} please'}}, {{call: find_order, arguments: {{code: AB-1234}}}}]"
    dialogues = "".join(f"  - {{id: '{id_}', turns: {turns.format(id_)}}}\n" for id_ in IDS)
    Path("own.yaml").write_text(f"version: 1\ndialogues:\n{dialogues}", encoding="utf-8")
    Path("tools.py").write_text(TOOLS, encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["0", "2"])
def test_each_dialogue_is_a_test(workers):
    with Server(lambda body: Fail(500, "It fell over")) as server:
        Path("test_mine.py").write_text(TESTS.format(url=server.url), encoding="utf-8")
        command = [sys.executable, "-m", "pytest", "-k", "not unwanted", "-n", workers, "--junitxml", "out.xml"]
        ran = subprocess.run(command, capture_output=True, text=True)
    cases = ElementTree.parse("out.xml").iter("testcase")
    outcomes = {case.get("name").removeprefix("test_dialogue[")[:-1]: [part.tag for part in case] for case in cases}
    assert outcomes == {
        **{"right": [], "odd[1]": [], "own": [], "wrong": ["failure"], "known": ["skipped"]},
        **{id_: ["error"] for id_ in ("down", "down-known", "crash", "own-crash")},
    }, ran.stdout
    assert sorted(Path("asked").read_text().split()) == ["crash", "known", "odd[1]", "right", "wrong"]
    for words in (
        '- "AB-1234"',
        '+ "AB-1243"',
        "Cause: ",
        "goldcall --open ",
        "a bug of mine",
        "my loop broke",
        "It fell over",
    ):
        assert words in ran.stdout


def test_a_mistake_in_the_arguments_is_found_at_collection():
    with pytest.raises(goldcall.UserError, match="no dialogue matches rihgt"):
        goldcall.dialogue_tests("own.yaml", "gold", apis="tools.py", marks={"rihgt": pytest.mark.xfail})
    with pytest.raises(TypeError, match="no option repeat"):
        goldcall.dialogue_tests("own.yaml", "gold", repeat=2)
