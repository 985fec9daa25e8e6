"""The user's calendar."""

from typing import Annotated, Any

from ..checks import filled
from ..diaries import Diary
from ..moments import STAMP, as_stamp
from ..sandbox import State
from ..tool import Arg, api
from .accounts import Token, owner

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Agenda": {}}

_AGENDA = Diary("Agenda", "agenda item")

Content = Annotated[str, Arg("What the item is about.", "prose")]
Time = Annotated[str, Arg(f"When it takes place, as {STAMP}.", "moment")]
Location = Annotated[str, Arg("Where it takes place.")]


@api(
    returns={"status": "success, once it is added."},
    writes=True,
    phrases=[
        "put an event on my calendar",
        "add something to my schedule",
        "pencil in lunch, dinner or a party on Saturday",
        "create a diary entry",
        "block out time in my planner",
        "note down a plan for the day",
        "schedule a new activity or task",
    ],
)
def add_agenda(state: State, token: Token, content: Content, time: Time, location: Location) -> str:
    """Adds an item to the user's agenda."""
    time, content = as_stamp(time, "time"), filled(content, "content")
    return _AGENDA.add(state, owner(state, token), content=content, time=time, location=location)


@api(
    returns={"info": (dict, "The item's content, time, location and username.")},
    phrases=[
        "what's on my calendar",
        "check my schedule",
        "show my plans for the day",
        "am I free or busy",
        "look up an event in my diary",
        "what do I have planned tomorrow",
        "what is scheduled for today, this week or the weekend",
        "see an entry in my planner",
    ],
)
def query_agenda(state: State, token: Token, content: Content, time: Time, location: Location) -> Any:
    """Looks up an item of the user's agenda by its content or its time."""
    time = time and as_stamp(time, "time")
    return _AGENDA.get(state, owner(state, token), content, time)


@api(
    returns={"status": "success, once it is changed."},
    writes=True,
    phrases=[
        "change a calendar event",
        "reschedule an item on my schedule",
        "move a diary entry to another day",
        "update my plans",
        "edit the place of an event in my planner",
        "postpone an activity or task",
    ],
)
def modify_agenda(state: State, token: Token, content: Content, time: Time, location: Location) -> str:
    """Finds an item of the user's agenda by its content or its time, and overwrites its content, time and location."""
    time = time and as_stamp(time, "time")
    return _AGENDA.change(state, owner(state, token), content, time, content=content, time=time, location=location)


@api(
    returns={"status": "success, once it is gone."},
    writes=True,
    phrases=[
        "remove an event from my calendar",
        "take something off my schedule",
        "cancel my plans",
        "clear a diary entry",
        "drop an activity or task from my planner",
        "free up that slot in my day",
    ],
)
def delete_agenda(state: State, token: Token, content: Content, time: Time, location: Location) -> str:
    """Deletes an item of the user's agenda, found by its content or its time."""
    time = time and as_stamp(time, "time")
    username = owner(state, token)
    return _AGENDA.remove(state, username, content, time) if content or time else "success"
