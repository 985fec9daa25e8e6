"""The default retriever: BM25 over each API's name, description and phrases."""

import re
from functools import cached_property

from ..sandbox import Toolset
from ..tool import Api
from .index import Index
from .searcher import Hit, searchable
from .thesaurus import query_terms, terms
from .tokens import LONGEST_QUERY

_NAME_WEIGHT = 3


class Bm25:
    name = "bm25"

    def __init__(self, toolset: Toolset) -> None:
        self._world = toolset
        self._apis = searchable(toolset)
        self._names = list(self._apis)
        self._by_letters = {_letters(name): name for name in self._names}

    def rank(self, query: str, top: int) -> list[Hit]:
        """The APIs that share a word with the query. One whose name is the whole query comes first."""
        query = query[:LONGEST_QUERY]
        hits = [Hit(self._names[number], score) for number, score in self._index.best(query_terms(query), top)]
        named = self._by_letters.get(_letters(query))
        if named and not (hits and hits[0].name == named):
            hits = [Hit(named, 1 + (hits[0].score if hits else 0.0)), *(hit for hit in hits if hit.name != named)]
        return hits[:top]

    @cached_property
    def _index(self) -> Index:
        return Index([self.document(each) for each in self._apis.values()])

    def document(self, api: Api) -> list[str]:
        """The terms by which an API is found."""
        keys = self._world.tables[api.keys_of] if api.keys_of else ()
        return terms(api.tool.name) * _NAME_WEIGHT + terms(" ".join([api.tool.description, *api.phrases, *keys]))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
