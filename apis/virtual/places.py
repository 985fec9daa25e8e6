"""From the names in a request to files, none of them outside their folder."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from .webapi import category_folder, safe_name, standardize_name

# A leading dot covers `..` and our own files. On Windows, \ and : lead elsewhere, and no name can hold <>"|?*.
_UNFIT = re.compile(r"^\.|^$|[/\\:<>\"|?*\x00-\x1f\ud800-\udfff]")
_LONGEST_NAME = 240  # bytes; file systems stop at 255, and a suffix must fit too


class BadName(Exception):
    """A name that cannot be a file's, or that leads out of its folder."""


class Place(NamedTuple):
    """An API under the names that the original's folders know it by."""

    category: str
    tool: str
    """Without the `_for_<category>` that its cache folder ends in."""
    api: str

    @property
    def file(self) -> str:
        """Its replies, below the cache folder."""
        return f"{self.category}/{self.tool}_for_{self.category}/{self.api}.json"


def locate(category: str, tool: str, api: str) -> Place:
    """Names may come raw or standardised, and with or without their `_for_` endings."""
    folder = category_folder(category)
    suffix = f"_for_{folder}"
    bare = tool.removesuffix(suffix) if tool.endswith(suffix) else standardize_name(tool)
    place = Place(folder, bare, safe_name(api).partition(f"_for_{tool}")[0])
    for kind, name in (("category", folder), ("tool name", bare + suffix), ("API name", f"_{place.api}")):
        if _UNFIT.search(name) or len(name.encode()) > _LONGEST_NAME:
            raise BadName(f"This {kind} cannot be the name of a file in the cache.")
    return place


def inside(root: Path, relative: str | Path) -> Path:
    """The real path of a file below `root`, which must be a real path itself."""
    path = os.path.realpath(f"{root}{os.sep}{relative}")
    if not path.startswith(f"{root}".rstrip(os.sep) + os.sep):
        raise BadName("These names lead through a link to a place outside the server's folders.")
    return Path(path)
