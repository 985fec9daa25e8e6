"""Web APIs as a world, so that the search which all suites share can find them."""

from collections.abc import Iterable
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

from msgspec.structs import replace

from ..sandbox import State, Toolset
from ..tool import Api, ApiError
from .manuals import Manuals
from .webapi import WebApi, web_api_to_tool

_TODAY = date(2024, 3, 12)  # no web API reads the clock, but prompts may give the year


class Pool:
    """Many web APIs, each under a name of its own. `Bm25(pool.world)` searches them.

    A name is the API's function name. Where two share that, the later one's begins with `v2_`, and so on.
    """

    def __init__(self, apis: Iterable[WebApi]) -> None:
        self.apis: dict[str, WebApi] = {}
        self._names: dict[tuple[str, str, str], str] = {}
        for api in apis:
            if api.key not in self._names:
                self._names[api.key] = name = self._free(api.function)
                self.apis[name] = api
        self.toolset = Toolset({name: _api(name, api) for name, api in self.apis.items()}, {}, _TODAY)
        """Its APIs describe themselves, and refuse to run: their calls go to a `VirtualServer`."""

    def name(self, api: WebApi) -> str:
        return self._names[api.key]

    def manuals(self, tools: Path | None) -> Manuals:
        """Their documentation, with what a `tools/` folder adds."""
        return Manuals(tools, self.apis.values())

    def _free(self, name: str) -> str:
        if name not in self.apis:
            return name
        others = (f"v{number}_{name[len(f'v{number}_') - 64 :]}" for number in count(2))
        return next(other for other in others if other not in self.apis)


def _api(name: str, api: WebApi) -> Api:
    tool = web_api_to_tool(api)
    parameters = (f"{each.name} {each.description or ''}" for each in (*api.required, *api.optional))
    return Api(replace(tool, name=name), _refuse, phrases=(*api.key, *parameters))


def _refuse(state: State, /, **arguments: Any) -> NoReturn:
    raise ApiError("This is a web API, which only the virtual server can answer.")
