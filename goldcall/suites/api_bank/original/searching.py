"""What the original's ToolSearcher would return, with our retriever in the place of its own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from goldcall.apis import Retriever
from goldcall.dialogues import SEARCH, ToolCalls, ToolResult

_SIGN_IN = "GetUserToken"
_CAPITAL = re.compile(r"(?=[A-Z])")


@dataclass(frozen=True)
class Searcher:
    retriever: Retriever
    level: int
    descriptions: Mapping[str, dict[str, Any]]

    def run(self, keywords: str, gold: ToolCalls) -> ToolResult:
        """One description, after GetUserToken's if it needs a token. Stale gold results can never equal these."""
        name = self._best(keywords, gold)
        if name is None:
            return ToolResult([])  # the original always finds something, so this is a wrong result and no exception
        if self.level == 3 and name == _found(gold):
            return ToolResult(gold.results[0].output)  # level 3's descriptions are known only from its gold results
        description = self.descriptions.get(name, {"name": name})
        if "token" not in description.get("input_parameters", ()):
            return ToolResult(description)
        sign_in = self.descriptions.get(_SIGN_IN, {})
        stray = {"desc_for_search": " ".join(_spaced(_SIGN_IN).lower().split()) + sign_in.get("description", "")}
        return ToolResult([sign_in | stray, description])

    def _best(self, keywords: str, gold: ToolCalls) -> str | None:
        wanted = gold.calls[0]
        if wanted.name == SEARCH and self._words(keywords) == self._words(wanted.arguments.get("keywords", "")):
            return _found(gold)
        hits = self.retriever.rank(_spaced(keywords) if self.level == 3 else keywords, 1)
        return hits[0].name if hits else None

    def _words(self, keywords: str) -> list[str]:
        """The original's retriever sees neither case nor the amount of white space."""
        return (_spaced(keywords) if self.level == 3 else keywords).lower().split()


def found_name(output: Any) -> str | None:
    """The API that a search result is about."""
    best = output[-1] if isinstance(output, list) and output else output
    return best.get("name") if isinstance(best, dict) else None


def _found(gold: ToolCalls) -> str | None:
    return found_name(gold.results[0].output)


def _spaced(text: str) -> str:
    return _CAPITAL.sub(" ", text)
