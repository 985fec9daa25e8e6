"""Finding the documentation that the simulator works from."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from .places import BadName, Place, inside
from .webapi import WebApi, read_tool, safe_name, tool_file


class Manuals:
    """The `tools/` folder, read when a simulation needs it, and APIs that queries describe."""

    def __init__(self, tools: Path | None, apis: Iterable[WebApi]) -> None:
        self._tools = tools and Path(os.path.realpath(tools))
        self._listed: dict[Path, list[WebApi]] = {}
        for api in apis:
            self._listed.setdefault(tool_file(api.category, api.tool), []).append(api)

    def find(self, place: Place, asked: str) -> WebApi:
        """`asked` is the API's name as it was called. An API that nothing describes is known by its names alone."""
        file = tool_file(place.category, place.tool)
        defined = self._defined(file)
        listed = _named(self._listed.get(file, []), place, asked)
        api = _named(defined, place, asked) or listed or WebApi(place.category, place.tool, place.api)
        return replace(
            api,
            template_response=listed and listed.template_response,
            tool_description=defined[0].tool_description if defined else api.tool_description,
        )

    def about(self, category: str, tool: str) -> str:
        """A tool's description; empty if the folder has none."""
        with suppress(BadName):
            return next((api.tool_description for api in self._defined(tool_file(category, tool))), "")
        return ""

    def _defined(self, file: Path) -> list[WebApi]:
        path = self._tools and inside(self._tools, file)
        return read_tool(path) if path and path.is_file() else []


def _named(apis: list[WebApi], place: Place, asked: str) -> WebApi | None:
    # The place's name may have lost an ending that was part of the API's own name.
    names = (safe_name(asked), safe_name(place.api))
    return next((api for name in names for api in apis if safe_name(api.name) == name), None)
