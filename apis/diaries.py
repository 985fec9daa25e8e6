"""What agendas, reminders, alarms and meetings share: a table of rows that each belong to a user."""

from dataclasses import dataclass
from typing import Any

from .checks import quoted
from .sandbox import State
from .tool import ApiError


@dataclass(frozen=True)
class Diary:
    """A table of id to row, and the fields by which a row is found."""

    table: str
    noun: str
    text_field: str = "content"
    time_field: str = "time"

    def add(self, state: State, username: str, **fields: Any) -> str:
        # Neither the order of calls nor their wording shifts the id, so equal end states have equal keys.
        key = new_id(state, self.table, username, fields[self.time_field])
        state.edit(self.table)[key] = {"username": username, **fields}
        return "success"

    def get(self, state: State, username: str, text: str, time: str) -> Any:
        return state.read(self.table)[self._find(state, username, text, time)]

    def change(self, state: State, username: str, text: str, time: str, /, **fields: str) -> str:
        """Overwrite those of a row's fields that are not given blank."""
        key = self._find(state, username, text, time)
        state.edit(self.table)[key].update({name: value for name, value in fields.items() if value.strip()})
        return "success"

    def remove(self, state: State, username: str, text: str, time: str) -> str:
        key = self._find(state, username, text, time)
        del state.edit(self.table)[key]
        return "success"

    def _find(self, state: State, username: str, text: str, time: str) -> str:
        """The id of the user's first row with both this text and this time, or else with either."""
        matches: dict[str, int] = {
            key: (row.get(self.text_field) == text) + (row[self.time_field] == time)
            for key, row in state.read(self.table).items()
            if row["username"] == username
        }
        if any(matches.values()):
            return max(matches, key=matches.__getitem__)
        sought = [f"with the exact {self.text_field} {quoted(text)}"] * bool(text) + [f"at {time}"] * bool(time)
        if not sought:
            raise ApiError(f"Give {self.text_field} or {self.time_field} to say which {self.noun} is meant.")
        raise ApiError(f"The user has no {self.noun} {' or '.join(sought)}.")


def new_id(state: State, table: str, *seed: str) -> str:
    """Eight digits that are not yet a key of the table."""
    generator = state.random(table, *seed)
    while (key := str(generator.randrange(10**7, 10**8))) in state.read(table):
        pass
    return key


def entry_at(entries: list[dict[str, Any]], time: str) -> dict[str, Any]:
    """A list's entry for a time, appended if there is none."""
    for entry in entries:
        if entry["time"] == time:
            return entry
    entries.append({"time": time})
    return entries[-1]
