"""What people keep in the catalogue by hand: formats, bookmarks, notes and preferences."""

from typing import Any

import msgspec
from tinydb import Query

from goldcall.dialogues import Record

from .catalogue import opened


class Bookmark(Record, frozen=True):
    """A dialogue to come back to. A note is a bookmark with text."""

    suite: str
    dialogue: str
    run: str | None = None
    """The run that holds the attempts that were on screen."""
    branch: int | None = None
    step: int | None = None
    note: str = ""


def saved_formats() -> dict[str, str]:
    """Each saved format's template, by name."""
    with opened() as catalogue:
        return {row["name"]: row["template"] for row in catalogue.table("formats")}


def save_format(name: str, template: str) -> None:
    with opened() as catalogue:
        catalogue.table("formats").upsert({"name": name, "template": template}, Query().name == name)


def bookmarks(suite: str) -> list[Bookmark]:
    with opened() as catalogue:
        return [msgspec.convert(dict(row), Bookmark) for row in catalogue.table("bookmarks") if row["suite"] == suite]


def add_bookmark(bookmark: Bookmark) -> None:
    with opened() as catalogue:
        catalogue.table("bookmarks").upsert(_row(bookmark), Query().fragment(_row(bookmark)))


def remove_bookmark(bookmark: Bookmark) -> None:
    with opened() as catalogue:
        catalogue.table("bookmarks").remove(Query().fragment(_row(bookmark)))


def _row(bookmark: Bookmark) -> dict[str, Any]:
    return msgspec.structs.asdict(bookmark)


def preference(name: str) -> str | None:
    with opened() as catalogue:
        return next((str(row["value"]) for row in catalogue.table("preferences") if row["name"] == name), None)


def set_preference(name: str, value: str) -> None:
    with opened() as catalogue:
        catalogue.table("preferences").upsert({"name": name, "value": value}, Query().name == name)
