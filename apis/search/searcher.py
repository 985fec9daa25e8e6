"""The API through which a model searches for the others."""

from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Protocol

from goldcall.dialogues import SEARCH, Tool

from ..checks import quoted
from ..sandbox import State, Toolset
from ..tool import Api, ApiError, Arg, api
from .descriptions import describe

_TOP = 3
_SIGN_IN = "GetUserToken"


class Hit(NamedTuple):
    name: str
    score: float


class Retriever(Protocol):
    name: str

    def rank(self, query: str, top: int) -> list[Hit]:
        """At most `top` APIs, best first."""


def searchable(toolset: Toolset) -> dict[str, Api]:
    """The APIs that a search may find: all but itself."""
    return {name: each for name, each in toolset.apis.items() if name != SEARCH}


def sign_in_for(names: Collection[str], toolset: Toolset) -> list[str]:
    """The API that gives a token, if one of these needs it and it is not among them."""
    needs_token = any("token" in toolset.apis[name].tool.parameters.get("properties", ()) for name in names)
    return [_SIGN_IN] if needs_token and _SIGN_IN in toolset.apis and _SIGN_IN not in names else []


@api(returns={"best_matchs": (list, "The APIs that fit best, best first, each with its parameters.")})
def tool_searcher(state: State, keywords: Annotated[str, Arg("A few words on what the API should do.")]) -> None:
    """Finds the APIs for a task. Use it when none of the APIs that you know of fits."""
    raise ApiError("API Search has no retriever.")  # `with_search` gives each world its own body


def with_search(toolset: Toolset, retriever: Retriever, tool: Tool | None = None) -> Toolset:
    """The world with API Search added or its retriever replaced. `tool` is how models are told of the search."""

    def run(_state: State, /, keywords: str) -> list[dict[str, Any]]:
        hits = retriever.rank(keywords, _TOP)
        if not hits:
            raise ApiError(f"No API matches {quoted(keywords)}. Try other words for what should be done.")
        found = [describe(toolset.apis[hit.name].tool) | {"score": round(hit.score, 2)} for hit in hits]
        return found + [describe(toolset.apis[name].tool) for name in sign_in_for([hit.name for hit in hits], toolset)]

    search = replace(tool_searcher, run=run, tool=tool or toolset.apis.get(SEARCH, tool_searcher).tool)
    return replace(toolset, apis={**toolset.apis, SEARCH: search})
