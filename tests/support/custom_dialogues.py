"""A small tool set of a user's own, and suites over it."""

from pathlib import Path

from goldcall.selection import open_suite
from support import make_settings

TOOLS = '''
from typing import Literal
from goldcall import tool

STATE = {"bookings": []}

@tool
def weather(city: str, unit: Literal["C", "F"] = "C") -> dict:
    """Today's weather in a city."""
    if city == "Atlantis":
        raise LookupError("no such city")
    return {"city": city, "degrees": 20 if unit == "C" else 68}

@tool
def book(state, place: str, people: int = 2, note: str = "") -> dict:
    """Book a table."""
    state["bookings"].append({"id": len(state["bookings"]) + 1, "place": place, "people": people, "note": note})
    return state["bookings"][-1]

@tool(match={"text": "prose"})
def mail(text: str, copy_to: str = "", route: list[str] | None = None) -> str:
    """Send a message."""
    return f"Sent: {text}"
'''


def own_suite(turns, apis="tools.py", **settings):
    """A suite of one dialogue, from the YAML of its turns."""
    Path("tools.py").write_text(TOOLS)
    Path("one.yaml").write_text("version: 1\ndialogues:\n- id: one\n  turns:" + turns.replace("\n", "\n  "))
    return open_suite(make_settings(suite="one.yaml", apis=apis, **settings))
