"""A user's calendar: today's date, the agenda, alarms, reminders and meetings."""

from dataclasses import dataclass
from typing import Annotated, Any

from ..dates import DATE_FORMAT, TIMESTAMP_FORMAT, require_timestamp
from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError, quote_argument
from ..wording import same_free_text
from . import ToolDomain, new_row_id, require_text
from .accounts import Token, authenticate

_MAX_REWORDING = 2000  # characters


@dataclass(frozen=True)
class _UserTable:
    """A table of rows that each belong to the user of a token, and the fields by which a row is found."""

    table: str
    noun: str
    text_field: str = "content"
    time_field: str = "time"

    def add(self, state: State, token: str, **fields: Any) -> str:
        username = authenticate(state, token)
        # The id depends on neither the order of calls nor their wording, so equal end states have equal keys.
        key = new_row_id(state, self.table, username, fields[self.time_field])
        state.edit(self.table)[key] = {"username": username, **fields}
        return "success"

    def get(self, state: State, token: str, text: str, time: str) -> Any:
        return state.read(self.table)[self._find(state, token, text, time)]

    def change(self, state: State, token: str, text: str, time: str, /, **fields: str) -> str:
        """Overwrite a row's fields, except those whose new value is blank."""
        key = self._find(state, token, text, time)
        state.edit(self.table)[key].update({name: value for name, value in fields.items() if value.strip()})
        return "success"

    def remove(self, state: State, token: str, text: str, time: str) -> str:
        key = self._find(state, token, text, time)
        del state.edit(self.table)[key]
        return "success"

    def _find(self, state: State, token: str, text: str, time: str) -> str:
        """Return the id of the user's first row with both this text and this time, or else with either.

        Failing that, a rewording finds a row if it fits no other: a model seldom knows how the row was worded.
        """
        username = authenticate(state, token)
        rows: dict[str, Any] = {key: row for key, row in state.read(self.table).items() if row["username"] == username}
        matches = {
            key: (row.get(self.text_field) == text) + (row[self.time_field] == time) for key, row in rows.items()
        }
        if any(matches.values()):
            return max(matches, key=matches.__getitem__)
        texts = {key: row.get(self.text_field, "") for key, row in rows.items()}
        reworded = [key for key in rows if len(text) <= _MAX_REWORDING and same_free_text(texts[key], text)]
        if len(reworded) == 1:
            return reworded[0]
        sought = []
        if text:
            sought.append(f"with the exact {self.text_field} {quote_argument(text)}")
        if time:
            sought.append(f"at {time}")
        if not sought:
            raise ApiError(f"Give {self.text_field} or {self.time_field} to say which {self.noun} is meant.")
        raise ApiError(f"The user has no {self.noun} {' or '.join(sought)}.")


# The sandbox's frozen clock.

CLOCK = ToolDomain("clock", sets=["assistant"])


@CLOCK.api(returns={"date": f"Today, as {DATE_FORMAT}."})
def get_today(state: State) -> str:
    """Gives today's date."""
    return state.today.isoformat()


# The agenda.

AGENDA = ToolDomain("agenda", sets=["assistant"], tables={"Agenda": {}})

_AGENDA_ITEMS = _UserTable("Agenda", "agenda item")

AgendaContent = Annotated[str, Arg("What the item is about.", "prose")]
AgendaTime = Annotated[str, Arg(f"When it takes place, as {TIMESTAMP_FORMAT}.", "moment")]
AgendaLocation = Annotated[str, Arg("Where it takes place.", "place")]


@AGENDA.api(returns={"status": "success, once it is added."}, writes=True)
def add_agenda(state: State, token: Token, content: AgendaContent, time: AgendaTime, location: AgendaLocation) -> str:
    """Adds an item to the user's agenda."""
    time, content = require_timestamp(time, "time"), require_text(content, "content")
    return _AGENDA_ITEMS.add(state, token, content=content, time=time, location=location)


@AGENDA.api(returns={"info": (dict, "The item's content, time, location and username.")})
def query_agenda(state: State, token: Token, content: AgendaContent, time: AgendaTime, location: AgendaLocation) -> Any:
    """Looks up an item of the user's agenda by its content or its time."""
    time = time and require_timestamp(time, "time")
    return _AGENDA_ITEMS.get(state, token, content, time)


@AGENDA.api(returns={"status": "success, once it is changed."}, writes=True)
def modify_agenda(
    state: State, token: Token, content: AgendaContent, time: AgendaTime, location: AgendaLocation
) -> str:
    """Finds an item of the user's agenda by its content or its time, and overwrites its content, time and location."""
    time = time and require_timestamp(time, "time")
    return _AGENDA_ITEMS.change(state, token, content, time, content=content, time=time, location=location)


@AGENDA.api(returns={"status": "success, once it is gone."}, writes=True)
def delete_agenda(
    state: State, token: Token, content: AgendaContent, time: AgendaTime, location: AgendaLocation
) -> str:
    """Deletes an item of the user's agenda, found by its content or its time."""
    time = time and require_timestamp(time, "time")
    authenticate(state, token)
    return _AGENDA_ITEMS.remove(state, token, content, time) if content or time else "success"


# Alarm clocks.

ALARMS = ToolDomain("alarms", sets=["assistant"], tables={"Alarm": {}})

_ALARM_TABLE = _UserTable("Alarm", "alarm")

AlarmTime = Annotated[str, Arg(f"When the alarm rings, as {TIMESTAMP_FORMAT}.", "moment")]


@ALARMS.api(returns={"status": "success, once it is set."}, writes=True)
def add_alarm(state: State, token: Token, time: AlarmTime) -> str:
    """Sets an alarm for the user."""
    time = require_timestamp(time, "time")
    return _ALARM_TABLE.add(state, token, time=time)


@ALARMS.api(returns={"info": (dict, "The alarm's time and username.")})
def query_alarm(state: State, token: Token, time: AlarmTime) -> Any:
    """Looks up the user's alarm for a given time."""
    time = require_timestamp(time, "time")
    return _ALARM_TABLE.get(state, token, "", time)


@ALARMS.api(returns={"status": "success, once it is moved."}, writes=True)
def modify_alarm(
    state: State,
    token: Token,
    from_time: Annotated[str, Arg(f"When the alarm rings now, as {TIMESTAMP_FORMAT}.", "moment")],
    to_time: Annotated[str, Arg(f"When it should ring instead, as {TIMESTAMP_FORMAT}.", "moment")],
) -> str:
    """Moves one of the user's alarms to another time."""
    from_time, to_time = require_timestamp(from_time, "from_time"), require_timestamp(to_time, "to_time")
    return _ALARM_TABLE.change(state, token, "", from_time, time=to_time)


@ALARMS.api(returns={"status": "success, once it is gone."}, writes=True)
def delete_alarm(state: State, token: Token, time: AlarmTime) -> str:
    """Deletes the user's alarm for a given time."""
    time = require_timestamp(time, "time")
    return _ALARM_TABLE.remove(state, token, "", time)


# Reminders.

REMINDERS = ToolDomain("reminders", sets=["assistant"], tables={"Reminder": {}})

_REMINDER_TABLE = _UserTable("Reminder", "reminder")

ReminderContent = Annotated[str, Arg("What to be reminded of.", "prose")]
ReminderTime = Annotated[str, Arg(f"When the reminder is due, as {TIMESTAMP_FORMAT}.", "moment")]


@REMINDERS.api(returns={"status": "success, once it is set."}, writes=True)
def add_reminder(state: State, token: Token, content: ReminderContent, time: ReminderTime) -> str:
    """Sets a reminder for the user."""
    time, content = require_timestamp(time, "time"), require_text(content, "content")
    return _REMINDER_TABLE.add(state, token, content=content, time=time)


@REMINDERS.api(returns={"reminder_info": (dict, "The reminder's content, time and username.")})
def query_reminder(state: State, token: Token, content: ReminderContent, time: ReminderTime) -> Any:
    """Looks up one of the user's reminders by its content or its time."""
    time = _check_reminder(content, time)
    return _REMINDER_TABLE.get(state, token, content, time)


@REMINDERS.api(returns={"status": "success, once it is changed."}, writes=True)
def modify_reminder(state: State, token: Token, content: ReminderContent, time: ReminderTime) -> str:
    """Finds one of the user's reminders by its content or its time, and overwrites both."""
    time = _check_reminder(content, time)
    return _REMINDER_TABLE.change(state, token, content, time, content=content, time=time)


@REMINDERS.api(returns={"status": "success, once it is gone."}, writes=True)
def delete_reminder(state: State, token: Token, content: ReminderContent, time: ReminderTime) -> str:
    """Deletes one of the user's reminders, found by its content or its time."""
    time = _check_reminder(content, time)
    return _REMINDER_TABLE.remove(state, token, content, time)


def _check_reminder(content: str, time: str) -> str:
    """Check that the content is not blank, and return the padded time."""
    time = require_timestamp(time, "time")
    require_text(content, "content")
    return time


# The meetings of a signed-in user.

MEETINGS = ToolDomain("meetings", sets=["assistant"], tables={"Meeting": {}})

_MEETING_TABLE = _UserTable("Meeting", "meeting", "meeting_topic", "start_time")

Topic = Annotated[str, Arg("What the meeting is about.", "prose")]
Start = Annotated[str, Arg(f"When it starts, as {TIMESTAMP_FORMAT}.", "moment")]
End = Annotated[str, Arg(f"When it ends, as {TIMESTAMP_FORMAT}.", "moment")]
Location = Annotated[str, Arg("Where it is held.", "place")]
Attendees = Annotated[list[str], Arg("The names of those who attend.")]


@MEETINGS.api(returns={"status": "success, once it is booked."}, writes=True)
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
    return _MEETING_TABLE.add(state, token, **meeting)


@MEETINGS.api(returns={"meeting_info": (dict, "The meeting's topic, times, location, attendees and username.")})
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
    start, _ = _pad_times(start_time, end_time)
    return _MEETING_TABLE.get(state, token, meeting_topic, start)


@MEETINGS.api(returns={"status": "success, once it is changed."}, writes=True)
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
    start, end = _pad_times(start_time, end_time)
    changes = {"meeting_topic": meeting_topic, "start_time": start, "end_time": end if start else ""}
    return _MEETING_TABLE.change(state, token, meeting_topic, start, **changes)


@MEETINGS.api(returns={"status": "success, once it is gone."}, writes=True)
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
    start, _ = _pad_times(start_time, end_time)
    return _MEETING_TABLE.remove(state, token, meeting_topic, start)


def new_meeting(topic: str, start: str, end: str, location: str, attendees: list[str]) -> dict[str, Any]:
    """Check a meeting's arguments and return its row."""
    times = {"start_time": require_timestamp(start, "start_time"), "end_time": require_timestamp(end, "end_time")}
    return {
        "meeting_topic": require_text(topic, "meeting_topic"),
        **times,
        "location": location,
        "attendees": attendees,
    }


def _pad_times(start: str, end: str) -> tuple[str, str]:
    """Pad both times. Either may be empty, since the topic alone can find a meeting."""
    return start and require_timestamp(start, "start_time"), end and require_timestamp(end, "end_time")
