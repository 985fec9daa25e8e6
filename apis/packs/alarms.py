"""Alarm clocks."""

from typing import Annotated, Any

from ..diaries import Diary
from ..moments import STAMP, as_stamp
from ..sandbox import State
from ..tool import Arg, api
from .accounts import Token, owner

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Alarm": {}}

_ALARMS = Diary("Alarm", "alarm")

Time = Annotated[str, Arg(f"When the alarm rings, as {STAMP}.", "moment")]


@api(
    returns={"status": "success, once it is set."},
    writes=True,
    phrases=[
        "wake me up in the morning",
        "set an alarm clock",
        "I need to get up early",
        "ring or buzz at a certain time",
        "create a wake-up call",
        "make sure I don't oversleep",
        "get me out of bed after a nap",
    ],
)
def add_alarm(state: State, token: Token, time: Time) -> str:
    """Sets an alarm for the user."""
    time = as_stamp(time, "time")
    return _ALARMS.add(state, owner(state, token), time=time)


@api(
    returns={"info": (dict, "The alarm's time and username.")},
    phrases=[
        "is my alarm set",
        "what time is my wake-up call",
        "show my alarms",
        "check when the alarm clock will ring",
        "when am I being woken in the morning",
        "when does it go off",
    ],
)
def query_alarm(state: State, token: Token, time: Time) -> Any:
    """Looks up the user's alarm for a given time."""
    time = as_stamp(time, "time")
    return _ALARMS.get(state, owner(state, token), "", time)


@api(
    returns={"status": "success, once it is moved."},
    writes=True,
    phrases=[
        "change my alarm clock",
        "wake me earlier or later instead",
        "move my wake-up call",
        "push the morning alarm back an hour",
        "adjust when it rings",
        "snooze for a few more minutes",
    ],
)
def modify_alarm(
    state: State,
    token: Token,
    from_time: Annotated[str, Arg(f"When the alarm rings now, as {STAMP}.", "moment")],
    to_time: Annotated[str, Arg(f"When it should ring instead, as {STAMP}.", "moment")],
) -> str:
    """Moves one of the user's alarms to another time."""
    from_time, to_time = as_stamp(from_time, "from_time"), as_stamp(to_time, "to_time")
    return _ALARMS.change(state, owner(state, token), "", from_time, time=to_time)


@api(
    returns={"status": "success, once it is gone."},
    writes=True,
    phrases=[
        "turn off my alarm",
        "cancel the wake-up call",
        "don't wake me in the morning",
        "let me sleep in",
        "remove an alarm clock",
        "stop it from ringing",
        "disable or silence the buzzer",
    ],
)
def delete_alarm(state: State, token: Token, time: Time) -> str:
    """Deletes the user's alarm for a given time."""
    time = as_stamp(time, "time")
    return _ALARMS.remove(state, owner(state, token), "", time)
