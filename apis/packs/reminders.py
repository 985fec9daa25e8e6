"""Reminders."""

from typing import Annotated, Any

from ..checks import filled
from ..diaries import Diary
from ..moments import STAMP, as_stamp
from ..sandbox import State
from ..tool import Arg, api
from .accounts import Token, owner

SETS = ("assistant",)
TABLES: dict[str, Any] = {"Reminder": {}}

_REMINDERS = Diary("Reminder", "reminder")

Content = Annotated[str, Arg("What to be reminded of.", "prose")]
Time = Annotated[str, Arg(f"When the reminder is due, as {STAMP}.", "moment")]


@api(
    returns={"status": "success, once it is set."},
    writes=True,
    phrases=[
        "remind me to do something",
        "set a reminder",
        "don't let me forget",
        "nudge or ping me later",
        "create a notification for a to-do",
        "help me remember a task",
        "alert me when it is due",
    ],
)
def add_reminder(state: State, token: Token, content: Content, time: Time) -> str:
    """Sets a reminder for the user."""
    time, content = as_stamp(time, "time"), filled(content, "content")
    return _REMINDERS.add(state, owner(state, token), content=content, time=time)


@api(
    returns={"reminder_info": (dict, "The reminder's content, time and username.")},
    phrases=[
        "what reminders do I have",
        "show my to-do notifications",
        "did I set a reminder",
        "what was I supposed to remember",
        "check when a nudge is due",
        "list upcoming alerts",
    ],
)
def query_reminder(state: State, token: Token, content: Content, time: Time) -> Any:
    """Looks up one of the user's reminders by its content or its time."""
    time = _checked(content, time)
    return _REMINDERS.get(state, owner(state, token), content, time)


@api(
    returns={"status": "success, once it is changed."},
    writes=True,
    phrases=[
        "change a reminder",
        "remind me later instead",
        "move a notification to another time",
        "edit the wording of a to-do",
        "snooze or postpone a nudge",
        "update what an alert says",
    ],
)
def modify_reminder(state: State, token: Token, content: Content, time: Time) -> str:
    """Finds one of the user's reminders by its content or its time, and overwrites both."""
    time = _checked(content, time)
    return _REMINDERS.change(state, owner(state, token), content, time, content=content, time=time)


@api(
    returns={"status": "success, once it is gone."},
    writes=True,
    phrases=[
        "cancel a reminder",
        "stop reminding me",
        "no need to remind me anymore",
        "dismiss a notification",
        "remove a to-do that is already done",
        "clear an alert or nudge",
    ],
)
def delete_reminder(state: State, token: Token, content: Content, time: Time) -> str:
    """Deletes one of the user's reminders, found by its content or its time."""
    time = _checked(content, time)
    return _REMINDERS.remove(state, owner(state, token), content, time)


def _checked(content: str, time: str) -> str:
    """The padded time of a reminder that has content."""
    time = as_stamp(time, "time")
    filled(content, "content")
    return time
