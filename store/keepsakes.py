"""What people's own choices put in the catalogue: formats, bookmarks, notes, preferences and trusted code."""

from typing import Any, TypeVar

import msgspec
from tinydb import Query

from goldcall.dialogues import Record

from .catalogue import opened, sound

T = TypeVar("T")


class Bookmark(Record, frozen=True):
    """A dialogue to come back to. A note is a bookmark with text."""

    suite: str
    dialogue: str
    run: str | None = None
    """The run that holds the attempts that were on screen."""
    branch: int | None = None
    step: int | None = None
    note: str = ""


class _Format(Record, frozen=True):
    name: str
    template: str


class _Preference(Record, frozen=True):
    name: str
    value: str


def saved_formats() -> dict[str, str]:
    """Each saved format's template, by name."""
    return {each.name: each.template for each in _all("formats", _Format)}


def save_format(name: str, template: str) -> None:
    with opened() as catalogue:
        catalogue.table("formats").upsert({"name": name, "template": template}, Query().name == name)


def bookmarks(suite: str) -> list[Bookmark]:
    return [each for each in _all("bookmarks", Bookmark) if each.suite == suite]


def add_bookmark(bookmark: Bookmark) -> None:
    with opened() as catalogue:
        catalogue.table("bookmarks").upsert(_row(bookmark), Query().fragment(_row(bookmark)))


def remove_bookmark(bookmark: Bookmark) -> None:
    with opened() as catalogue:
        catalogue.table("bookmarks").remove(Query().fragment(_row(bookmark)))


def preference(name: str) -> str | None:
    return next((each.value for each in _all("preferences", _Preference) if each.name == name), None)


def set_preference(name: str, value: str) -> None:
    with opened() as catalogue:
        catalogue.table("preferences").upsert({"name": name, "value": value}, Query().name == name)


def trust(code: dict[str, Any]) -> None:
    """Record that the user has had this loaded."""
    with opened() as catalogue:
        if code not in (table := catalogue.table("trusted")).all():
            table.insert(code)


def is_trusted(code: dict[str, Any]) -> bool:
    with opened() as catalogue:
        return code in catalogue.table("trusted").all()


def _all(table: str, kind: type[T]) -> list[T]:
    with opened() as catalogue:
        return [each for row in catalogue.table(table) if (each := sound(row, kind))]


def _row(bookmark: Bookmark) -> dict[str, Any]:
    return msgspec.structs.asdict(bookmark)
