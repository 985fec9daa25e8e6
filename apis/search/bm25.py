"""The default retriever: BM25 over each tool's name, description and phrases, with its tokenizer and thesaurus.

The thesaurus serves only the bundled packs. Among other tools, "stop" and "delete" may well be two different ones.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from goldcall.dialogues import lazy_regex

from ..sandbox import Toolset
from ..tool import Api
from .api_search import MAX_QUERY, SearchHit, searchable_apis

# Negations are not stop words: they change what a text means.
_STOP_WORD_LIST = """
    a about after all also am an and any are as at be because been before being both but by can could d did do does
    doing during each for from had has have having he her here hers him his how i if in into is it its just ll m may me
    might mine must my myself of on onto or our ours please re s shall she should so some such t than that the their
    theirs them then there these they this those through to too us ve very was we were what when where whether which
    while who whom whose why will with would you your yours
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_HAN_RUN_OR_WORD = lazy_regex(rf"([{_HAN}]+)|([^\W_{_HAN}]+)")
_CAMEL_CASE_BOUNDARY = lazy_regex(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_MAX_STEMMED = 40  # characters

_QUESTION = lazy_regex(r"\s*(?:what|when|where|which|who|is|are|am|do i|did|does|have i|any)\b", re.IGNORECASE)
_WOULD_LIKE = lazy_regex(r"(?:would|['’]d) like\b", re.IGNORECASE)
_ARITHMETIC = lazy_regex(r"\d\s?[+*×÷^]\s?[\d(]|\d [-/x] [\d(]")
# A longer query has enough words of its own, and the topics of its asides (a birthday, a trip) would mislead.
_MAX_EXPANDED_QUERY = 8  # words

_NAME_WEIGHT = 3
_MIN_IDF = 0.1


class Bm25Retriever:
    name = "bm25"

    def __init__(self, toolset: Toolset) -> None:
        self._toolset = toolset
        self._apis = searchable_apis(toolset)
        self._names = list(self._apis)
        self._uses_thesaurus = all(api.bundled for api in self._apis.values())
        self._names_by_letters = {_letters_only(name): name for name in self._names}

    def rank(self, query: str, top: int) -> list[SearchHit]:
        """Rank the tools that share a term with the query. A tool whose name is the whole query comes first."""
        query = query[:MAX_QUERY]
        best = self._index.best(self.query_terms(query), top)
        hits = [SearchHit(self._names[number], score) for number, score in best]
        named = self._find_named(query)
        if named and not (hits and hits[0].name == named):
            best_score = hits[0].score if hits else 0.0
            hits = [SearchHit(named, 1 + best_score), *(hit for hit in hits if hit.name != named)]
        return hits[:top]

    def document(self, api: Api) -> list[str]:
        """Return the terms under which a tool is indexed."""
        keys = self._toolset.tables[api.search_table] if api.search_table else ()
        terms = _thesaurus_terms if self._uses_thesaurus else _plain_terms
        return terms(api.tool.name) * _NAME_WEIGHT + terms(" ".join([api.tool.description, *api.phrases, *keys]))

    def query_terms(self, query: str) -> list[str]:
        """Return the distinct terms that a query is searched by."""
        return _expand_query(query) if self._uses_thesaurus else list(dict.fromkeys(_plain_terms(query)))

    def _find_named(self, query: str) -> str | None:
        """The tool whose name is the query, or the only one whose name is its words: "get my user token"."""
        alike = self._names_by_words.get(tuple(tokenize_text(query)), [])
        return self._names_by_letters.get(_letters_only(query)) or (alike[0] if len(alike) == 1 else None)

    @cached_property
    def _names_by_words(self) -> dict[tuple[str, ...], list[str]]:
        names = defaultdict(list)
        for name in self._names:
            if words := tuple(tokenize_text(name)):
                names[words].append(name)
        return names

    @cached_property
    def _index(self) -> "Bm25Index":
        return Bm25Index([self.document(api) for api in self._apis.values()])


class Bm25Index:
    """Okapi BM25 on rank-bm25's statistics, with an inverted index so that a query touches only matching documents."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._postings: dict[str, tuple[Any, Any]] = {}
        """For each word, an array of document numbers and an array of what the word adds to their scores."""
        if not any(documents):
            return
        import numpy as np  # slow to import
        from rank_bm25 import BM25Okapi

        okapi = BM25Okapi(documents)
        occurrences: defaultdict[str, list[int]] = defaultdict(list)
        for number, counts in enumerate(okapi.doc_freqs):
            for word, count in counts.items():
                occurrences[word] += number, count
        damping = okapi.k1 * (1 - okapi.b + okapi.b * np.array(okapi.doc_len) / okapi.avgdl)
        for word, pairs in occurrences.items():
            numbers, frequencies = np.array(pairs[::2]), np.array(pairs[1::2])
            # With one or two documents, rank-bm25's idf is zero or less, and a match would count for nothing.
            idf = okapi.idf[word] if okapi.idf[word] > 0 else _MIN_IDF
            self._postings[word] = numbers, idf * (frequencies * (okapi.k1 + 1) / (frequencies + damping[numbers]))

    def best(self, query: Iterable[str], top: int) -> list[tuple[int, float]]:
        """Return the numbers and scores of the best documents that contain a query word. Ties keep document order."""
        postings = [self._postings[word] for word in query if word in self._postings]
        if not postings or top < 1:
            return []
        import numpy as np

        numbers, weights = zip(*postings, strict=True)
        scores = np.bincount(np.concatenate(numbers), np.concatenate(weights))
        candidates = np.flatnonzero(scores > 0)
        if len(candidates) > top:  # keep all that tie for the last place, so that document order decides
            candidate_scores = scores[candidates]
            candidates = candidates[candidate_scores >= np.partition(candidate_scores, -top)[-top]]
        best = candidates[np.argsort(-scores[candidates], kind="stable")[:top]]
        return list(zip(best.tolist(), scores[best].tolist(), strict=True))


def tokenize_text(text: str) -> list[str]:
    """Return a text's word stems in order, without stop words. Chinese has no spaces, so it is cut into bigrams.

    Scoring uses this too, to compare free text.
    """
    tokens = []
    for han, word in _HAN_RUN_OR_WORD.findall(_CAMEL_CASE_BOUNDARY.sub(" ", text).casefold()):
        if han:
            tokens += [han[start : start + 2] for start in range(max(len(han) - 1, 1))]
        elif word not in _STOP_WORDS:
            tokens.append(_stem(word))
    return tokens


def _expand_query(query: str) -> list[str]:
    """Return a query's distinct terms, plus those that its form implies. A long query gets no actions or topics."""
    terms = list(dict.fromkeys(_thesaurus_terms(_WOULD_LIKE.sub(" ", query))))
    plain_words = [term for term in terms if not term.startswith("#")]
    if len(plain_words) > _MAX_EXPANDED_QUERY:
        return plain_words
    if _ARITHMETIC.search(query):
        terms.append("#arithmetic")
    if _QUESTION.match(query) and len(terms) > len(plain_words):
        terms.append("#query")
    return list(dict.fromkeys(terms))


def _thesaurus_terms(text: str) -> list[str]:
    """Tokenize a text and apply the thesaurus. Actions and topics start with `#`, which no word can."""
    thesaurus = _load_thesaurus()
    return [term for word in _plain_terms(text) for term in thesaurus.get(word, (word,))]


def _plain_terms(text: str) -> list[str]:
    terms = tokenize_text(text)
    if not text.isascii():  # many Chinese words are one character, such as 退 or 票, and bigrams would miss them
        terms += [character for han, _ in _HAN_RUN_OR_WORD.findall(text) if len(han) > 1 for character in han]
    return terms


@cache
def _load_thesaurus() -> dict[str, tuple[str, ...]]:
    """Map each stem in thesaurus.toml to the terms that replace it."""
    import tomllib

    data = tomllib.loads(Path(__file__).with_name("thesaurus.toml").read_text("utf-8"))
    thesaurus: dict[str, tuple[str, ...]] = {_stem(word): () for word in data["filler"].split()}
    for action, words in data["actions"].items():
        thesaurus |= dict.fromkeys(tokenize_text(words), (f"#{action}",))
    for topic, words in data["topics"].items():
        thesaurus |= {word: (*thesaurus.get(word, (word,)), f"#{topic}") for word in tokenize_text(words)}
    return thesaurus


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    """Return the Snowball stem of a lower-case English word."""
    from snowballstemmer import stemmer  # slow to import: it loads thirty languages

    # A stemmer keeps state while it works, so threads must not share one.
    return word if len(word) > _MAX_STEMMED else str(stemmer("english").stemWord(word))


def _letters_only(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
