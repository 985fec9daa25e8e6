import codecs
import sys
from pathlib import Path

import pytest

from goldcall import tool
from goldcall.apis import Sandbox, describe_tool, load_apis
from goldcall.dialogues import Call, UserError
from goldcall.scoring.scorer import describe_end_state
from support.custom_tools import played, results, suite_over, verdicts, write

HEAD = "from goldcall import tool, ApiError\n"
NOTES = (
    HEAD
    + '''
import sys, threading
from dataclasses import dataclass, field

@dataclass
class Book:
    notes: list = field(default_factory=list)

STATE = Book()

@tool
def add(state, text: str) -> int:
    """Add a note."""
    state.notes.append(text)
    print("chatter")
    if text == "throw":
        raise KeyError("boom")
    if text == "exit":
        sys.exit(1)
    return len(state.notes)

@tool(timeout=0.2)
def hang(state, busy: bool):
    """Never return."""
    state.notes.append("half done")
    while busy:
        pass
    threading.Event().wait()

@tool(read_only=True)
async def read(state) -> list[str]:
    """List the notes."""
    return state.notes
'''
)
ONE_NOTE = """\
version: 1
dialogues:
- id: one
  turns: [{user: Note milk.}, {call: add, arguments: {text: milk}}, {say: Noted.}]
"""


def run(toolset, name, **arguments):
    return Sandbox(toolset).run(Call(name, arguments))


def test_a_marked_function_is_still_a_function():
    assert tool(lambda x: x + 1)(1) == 2
    assert tool(live=True)(lambda: "made")() == "made"


def test_types_and_docstrings_become_the_schema_and_arguments_come_typed():
    source = '''
from __future__ import annotations
import enum
from datetime import date
from typing import Annotated, Literal, TypedDict
from pydantic import BaseModel
from goldcall import tool

class Seat(enum.Enum):
    AISLE = "aisle"

class Guest(BaseModel):
    name: str
    age: int | None = None

class Stop(TypedDict):
    city: str

@tool(name="book")
def book_trip(day: date, seat: Seat, guest: Guest, stops: list[Stop], note: Annotated[str | None, "Free text."],
              fare: Literal["low", "high"] = "low"):
    """Book a trip.

    Args:
        day: When it leaves.
    """
    return [day.year, seat.name, guest.name, stops, note, fare]
'''
    toolset = load_apis(write("trips.py", source))
    book = toolset.apis["book"].tool
    assert (book.description, book.parameters["required"]) == ("Book a trip.", ["day", "seat", "guest", "stops"])
    inputs = describe_tool(book)["input_parameters"]
    assert inputs["day"] == {"type": "str", "description": "When it leaves.", "format": "date"}
    assert (inputs["fare"]["enum"], inputs["fare"]["default"]) == (["low", "high"], "low")
    assert (inputs["guest"]["type"], inputs["note"]["description"]) == ("{name: str, age: int}", "Free text.")
    given = {"day": "2025-06-30", "seat": "aisle", "guest": {"name": "Ann"}, "stops": "[{'city': 'Oslo'}]"}
    assert run(toolset, "book", **given).output == [2025, "AISLE", "Ann", [{"city": "Oslo"}], None, "low"]
    assert run(toolset, "book", **given | {"day": "soon"}).error.startswith("day: ")
    assert "'roof'" in run(toolset, "book", **given | {"seat": "roof"}).error


def test_each_dialogue_starts_from_the_initial_state_and_a_failed_call_changes_nothing(capsys):
    suite = suite_over(write("notes.py", NOTES), ONE_NOTE)
    assert suite.dialogues[0].tools == ("add", "hang", "read")
    steps = [
        "add(text='milk')",
        "add(text='throw')",
        "add(text='exit')",
        "hang(busy=True)",
        "hang(busy=False)",
        "read()",
    ]
    for _ in range(2):
        episode = played(suite, *(f"[{step}]" for step in steps))
        hung = "hang gave no answer in 0.2 s."
        failures = ["KeyError: 'boom'", "RuntimeError: it raised SystemExit(1)", hung, hung]
        assert [result.error or result.output for result in results(episode)] == [1, *failures, ["milk"]]
        assert describe_end_state(episode, suite.toolset(episode.dialogue)) == []
    assert "chatter" not in capsys.readouterr().out


def test_a_stray_write_shows_in_the_end_state():
    suite = suite_over(write("notes.py", NOTES), ONE_NOTE)
    episode = played(suite, "[add(text='milk')]", "[add(text='beer')]")
    assert verdicts(episode)[:2] == ["right", "extra_call"]
    assert describe_end_state(episode, suite.toolset(episode.dialogue)) == ["notes"]


def test_a_file_is_read_as_it_was_saved_and_can_import_its_neighbours():
    write("mes outils é/desk_prices.py", "PRICE = 3")
    source = HEAD + 'from desk_prices import PRICE\n@tool\ndef price() -> int:\n    "Le prix, été."\n    return PRICE\n'
    Path("mes outils é/json.py").write_bytes(codecs.BOM_UTF16_LE + source.replace("\n", "\r\n").encode("utf-16-le"))
    assert run(load_apis("mes outils é/json.py"), "price").output == 3


def test_a_sandboxed_tool_that_cannot_repeat_itself_is_pointed_out():
    source = HEAD + 'import uuid\n@tool\ndef make() -> str:\n    "Make."\n    return uuid.uuid4().hex\n'
    assert "make uses uuid4" in load_apis(write("ids.py", source)).source.notes[0]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def f(:", "line 2: invalid Python"),
        ("x = 1\nimport no_such_module", "line 3: ModuleNotFoundError"),
        ("x = 1", "no function here is marked @tool"),
        ("@tool\ndef f(x: int): pass", "line 2: f: it needs a docstring"),
        ("@tool\ndef f(x): 'F.'", "line 2: f: the parameter x needs a type"),
        ("@tool\ndef f(**x: int): 'F.'", "which x does not allow"),
        ("class C: pass\n@tool\ndef f(x: C): 'F.'", "line 3: f: the parameter x: a model cannot write a C"),
        ("@tool(match={'y': 'prose'})\ndef f(x: str): 'F.'", "match names y"),
        ("@tool(match={'x': 'fuzzy'})\ndef f(x: str): 'F.'", "the kinds are name, exact"),
        ("@tool(inverse='g')\ndef f(): 'F.'", "line 2: ValueError: inverse is for a tool that has live=True"),
        ("@tool(live=True, inverse='g')\ndef f(): 'F.'", "its inverse g is not a tool"),
        ("@tool(live=True)\ndef f(state): 'F.'", "a live tool cannot take the state"),
        ("@tool\ndef f(): 'F.'\n@tool(name='f')\ndef g(): 'G.'", "line 4: another tool is called f"),
        ("import threading\nSTATE = threading.Lock()\n@tool\ndef f(): 'F.'", "STATE cannot be copied"),
        ("STATE = []\nSTATE.append(STATE)\n@tool\ndef f(): 'F.'", "STATE holds itself"),
        ("@tool\nclass C: 'C.'", "line 2: TypeError: @tool goes on a function"),
        ("import functools\nf = tool(functools.partial(print))", "line 3: TypeError: @tool goes on a function"),
        ("@tool(phrases=[1])\ndef f(): 'F.'", "line 2: TypeError: name and phrases must be text"),
        ("@tool\nasync def f():\n 'F.'\n yield", "line 2: f: an async tool must return"),
        ("@tool\ndef none(): 'F.'", "line 2: none: a call by this name would be read as"),
        ("import goldcall.apis\ngoldcall.apis.load_apis(__file__)", "line 3: .* runs goldcall on itself"),
    ],
)
def test_a_mistake_is_reported_with_its_line(source, complaint):
    with pytest.raises(UserError, match=f"^bad.py.*{complaint}"):
        load_apis(write("bad.py", HEAD + source))


def test_a_wrong_value_gets_a_hint():
    with pytest.raises(UserError, match=r"mcp:server\.py"):
        load_apis(write("server.py", "from mcp.server import Server\nraise SystemExit"))
    with pytest.raises(UserError, match=r"Did you mean server\.py.*mcp:COMMAND"):
        load_apis("sever.py")
    for value in ("x" * 5000, "~no-such-user/tools.py", "a\0/b.py"):
        with pytest.raises(UserError, match="There is no file"):
            load_apis(value)


def tools(source):
    return load_apis(write("tools.py", HEAD + source))


def test_a_method_or_one_function_twice_can_be_made_a_tool():
    toolset = tools('''
class Client:
    def search(self, text: str) -> str:
        """Search."""
        return text

def echo(text: str):
    """Echo."""
    return text

search = tool(Client().search, name="find")
one, two = tool(echo, name="one"), tool(echo, name="two", live=True)
''')
    assert {name: bool(api.remote) for name, api in toolset.apis.items()} == {"find": False, "one": False, "two": True}
    assert run(toolset, "find", text="otter").output == "otter"


def test_a_choice_of_numbers_may_be_written_in_quotes_like_any_number():
    toolset = tools("from typing import Literal\n@tool\ndef floor(n: Literal[1, 2]):\n 'Floor.'\n return n")
    assert run(toolset, "floor", n="2").output == 2


ODD = '''
import itertools
from dataclasses import dataclass
from pydantic import BaseModel

@dataclass
class Plain:
    tags: set

class Model(BaseModel):
    tags: set[int]

def looped():
    items = []
    items.append(items)
    return items

def deep():
    return eval("[" * 60 + "]" * 60)

@tool(live=LIVE)
def make(code: str):
    """Make."""
    return eval(code)
'''


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("'x' * 2_000_000", '(The result is longer than 1,000,000 characters. It begins: "xxx'),
        pytest.param("itertools.repeat(0)", "(The result is longer than", marks=pytest.mark.slow),
        ("deep()", "(The result is left out: it is nested more than 50 deep.)"),
        ("(letter for letter in 'ab')", "['a', 'b']"),
        ("{'a': 1}.keys()", "['a']"),
        ("[float('nan'), chr(0xD800)]", "['NaN', '\ufffd']"),
        ("[Plain({8, 0}), Model(tags={8, 0})]", "[{'tags': [0, 8]}, {'tags': [0, 8]}]"),
    ],
)
async def test_any_result_is_small_and_reads_back_the_same(live, code, shown):
    toolset = tools(f"LIVE = {live}{ODD}")
    result = await toolset.apis["make"].remote.send({"code": code}) if live else run(toolset, "make", code=code)
    assert str(result.output).startswith(shown)
    assert len(str(result.output)) < 2100


async def test_a_live_call_whose_result_cannot_be_shown_has_still_been_made():
    assert "holds itself" in run(tools(f"LIVE = False{ODD}"), "make", code="looped()").error
    result = await tools(f"LIVE = True{ODD}").apis["make"].remote.send({"code": "looped()"})
    assert (result.error, "cannot be shown" in result.output) == (None, True)


def test_only_so_many_states_are_cached(monkeypatch):
    monkeypatch.setattr("goldcall.apis.sources.worker._CACHE_BYTES", 50_000)
    toolset = tools("STATE = {'rows': 'x' * 10_000}\nRAN = []\n@tool\ndef put(state, n: int):\n 'Put.'\n RAN.append(n)")
    for number in (0, 0, *range(1, 10), 9, 0):
        run(toolset, "put", n=number)
    assert [*range(10), 0] == sys.modules["goldcall_tools.tools"].RAN


def test_a_docstring_that_trips_its_parser_is_still_read():
    assert "Rates." in tools('@tool\ndef f():\n """Rates.\n\n :: :param x\n """').apis["f"].tool.description
