"""How a user's APIs were described when a run was made, and what their dialogues were.

With that, the run still opens after a description is reworded or a dialogue changed, and with no MCP server at hand.
"""

import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from goldcall.dialogues import FileError, read_json
from goldcall.store import home

VERSION = 1


def listing_id(listing: Mapping[str, Any]) -> str:
    return hashlib.sha256(_text(listing).encode()).hexdigest()[:24]


def keep_listing(listing: Mapping[str, Any]) -> None:
    path = _path(listing_id(listing))
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(_text(listing), encoding="ascii")
            draft.replace(path)
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror}") from None


def read_listing(id_: str | None) -> dict[str, Any]:
    """Empty if it is not to be had. The APIs are then taken as they are now."""
    if not id_ or not re.fullmatch("[0-9a-f]+", id_) or not _path(id_).is_file():
        return {}
    listing = read_json(_path(id_))
    if not isinstance(listing, dict) or listing.pop("version", None) != VERSION or listing_id(listing) != id_:
        raise FileError(_path(id_), "this is damaged, or a newer goldcall wrote it; without it, today's APIs are used")
    return listing


def _text(listing: Mapping[str, Any]) -> str:
    return json.dumps({"version": VERSION, **listing}, default=str)


def _path(id_: str) -> Path:
    return home() / "listings" / f"{id_}.json"
