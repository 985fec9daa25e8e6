import codecs
from pathlib import Path

import pytest

from goldcall import tool
from goldcall.apis import Sandbox, describe, load_apis
from goldcall.dialogues import Call, UserError
from support.own_apis import played, results, suite_over, verdicts, write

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


def run(world, name, **arguments):
    return Sandbox(world).run(Call(name, arguments))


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
    world = load_apis(write("trips.py", source))
    book = world.apis["book"].tool
    assert (book.description, book.parameters["required"]) == ("Book a trip.", ["day", "seat", "guest", "stops"])
    told = describe(book)["input_parameters"]
    assert told["day"] == {"type": "str", "description": "When it leaves.", "format": "date"}
    assert (told["fare"]["enum"], told["fare"]["default"]) == (["high", "low"], "low")
    assert (told["guest"]["type"], told["note"]["description"]) == ("{name: str, age: int}", "Free text.")
    given = {"day": "2025-06-30", "seat": "aisle", "guest": {"name": "Ann"}, "stops": "[{'city': 'Oslo'}]"}
    assert run(world, "book", **given).output == [2025, "AISLE", "Ann", [{"city": "Oslo"}], None, "low"]
    assert run(world, "book", **given | {"day": "soon"}).error.startswith("day: ")
    assert "'roof'" in run(world, "book", **given | {"seat": "roof"}).error


def test_each_dialogue_starts_afresh_and_a_failed_call_changes_nothing(capsys):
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
        assert [each.error or each.output for each in results(episode)] == [1, *failures, ["milk"]]
        assert suite.end_state_differences(episode) == []
    assert "chatter" not in capsys.readouterr().out


def test_a_stray_write_shows_in_the_end_state():
    suite = suite_over(write("notes.py", NOTES), ONE_NOTE)
    episode = played(suite, "[add(text='milk')]", "[add(text='beer')]")
    assert verdicts(episode)[:2] == ["right", "extra_call"]
    assert suite.end_state_differences(episode) == ["notes"]


def test_a_file_is_read_as_it_was_saved_and_can_import_its_neighbours():
    write("mes outils é/desk_prices.py", "PRICE = 3")
    source = HEAD + 'from desk_prices import PRICE\n@tool\ndef price() -> int:\n    "Le prix, été."\n    return PRICE\n'
    Path("mes outils é/json.py").write_bytes(codecs.BOM_UTF16_LE + source.replace("\n", "\r\n").encode("utf-16-le"))
    assert run(load_apis("mes outils é/json.py"), "price").output == 3


def test_a_sandboxed_tool_that_cannot_repeat_itself_is_pointed_out():
    source = HEAD + 'import uuid\n@tool\ndef make() -> str:\n    "Make."\n    return uuid.uuid4().hex\n'
    assert "make uses uuid4" in load_apis(write("ids.py", source)).own.notes[0]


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
        ("@tool(live=True, inverse='g')\ndef f(): 'F.'", "its inverse g is no tool"),
        ("@tool(live=True)\ndef f(state): 'F.'", "a live tool cannot take the state"),
        ("@tool\ndef f(): 'F.'\n@tool(name='f')\ndef g(): 'G.'", "line 4: another tool is called f"),
        ("import threading\nSTATE = threading.Lock()\n@tool\ndef f(): 'F.'", "STATE cannot be copied"),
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
