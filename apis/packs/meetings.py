"""The meetings of a signed-in user."""

from typing import Annotated, Any

from ..checks import filled
from ..diaries import Diary
from ..moments import STAMP, as_stamp
from ..sandbox import State
from ..tool import Arg, api
from .accounts import Token, owner

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Meeting": {}}

_MEETINGS = Diary("Meeting", "meeting", "meeting_topic", "start_time")

Topic = Annotated[str, Arg("What the meeting is about.", "prose")]
Start = Annotated[str, Arg(f"When it starts, as {STAMP}.", "moment")]
End = Annotated[str, Arg(f"When it ends, as {STAMP}.", "moment")]
Location = Annotated[str, Arg("Where it is held.")]
Attendees = Annotated[list[str], Arg("The names of those who attend.")]


@api(
    returns={"status": "success, once it is booked."},
    writes=True,
    phrases=[
        "schedule a meeting",
        "book a conference room",
        "set up a call with the team",
        "arrange a sync or standup with colleagues",
        "invite people to a discussion",
        "organize a get-together with a client",
        "reserve time for a one-on-one or review",
    ],
)
def add_meeting(
    state: State,
    token: Token,
    meeting_topic: Topic,
    start_time: Start,
    end_time: End,
    location: Location,
    attendees: Attendees,
) -> str:
    """Books a meeting for the user."""
    meeting = new_meeting(meeting_topic, start_time, end_time, location, attendees)
    return _MEETINGS.add(state, owner(state, token), **meeting)


@api(
    returns={"meeting_info": (dict, "The meeting's topic, times, location, attendees and username.")},
    phrases=[
        "when and where is my meeting",
        "who is attending or invited",
        "show the details of a conference",
        "check the team call",
        "which room is the sync or standup in",
        "look up a review with colleagues or a client",
    ],
)
def query_meeting(
    state: State,
    token: Token,
    meeting_topic: Topic,
    start_time: Start,
    end_time: End,
    location: Location,
    attendees: Attendees,
) -> Any:
    """Looks up one of the user's meetings by its topic or its start."""
    start, _ = _times(start_time, end_time)
    return _MEETINGS.get(state, owner(state, token), meeting_topic, start)


@api(
    returns={"status": "success, once it is changed."},
    writes=True,
    phrases=[
        "reschedule a meeting",
        "move the team call to another time",
        "push back the sync or standup",
        "change a conference room booking",
        "rename or extend a review",
        "postpone a discussion with colleagues or a client",
        "update the attendees",
    ],
)
def modify_meeting(
    state: State,
    token: Token,
    meeting_topic: Topic,
    start_time: Start,
    end_time: End,
    location: Location,
    attendees: Attendees,
) -> str:
    """Finds one of the user's meetings by its topic or its start, and overwrites its topic and times. Its location and
    attendees stay as they are."""
    start, end = _times(start_time, end_time)
    changes = {"meeting_topic": meeting_topic, "start_time": start, "end_time": end if start else ""}
    return _MEETINGS.change(state, owner(state, token), meeting_topic, start, **changes)


@api(
    returns={"status": "success, once it is gone."},
    writes=True,
    phrases=[
        "cancel a meeting",
        "call off the team sync or standup",
        "scrap the conference",
        "release the room booking",
        "drop a discussion with colleagues or a client",
        "the review is not happening anymore",
    ],
)
def delete_meeting(
    state: State,
    token: Token,
    meeting_topic: Topic,
    start_time: Start,
    end_time: End,
    location: Location,
    attendees: Attendees,
) -> str:
    """Deletes one of the user's meetings, found by its topic or its start."""
    start, _ = _times(start_time, end_time)
    return _MEETINGS.remove(state, owner(state, token), meeting_topic, start)


def new_meeting(topic: str, start: str, end: str, location: str, attendees: list[str]) -> dict[str, Any]:
    """A meeting's row, checked."""
    times = {"start_time": as_stamp(start, "start_time"), "end_time": as_stamp(end, "end_time")}
    return {"meeting_topic": filled(topic, "meeting_topic"), **times, "location": location, "attendees": attendees}


def _times(start: str, end: str) -> tuple[str, str]:
    """Both times padded. Either may be empty, since the topic alone can find a meeting."""
    return start and as_stamp(start, "start_time"), end and as_stamp(end, "end_time")
