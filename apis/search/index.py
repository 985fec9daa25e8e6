"""Okapi BM25 on rank-bm25's statistics, scored through an inverted index."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

_LEAST_IDF = 0.1


class Index:
    """Documents, each a list of words. A query touches only the documents that hold its words."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._postings: dict[str, tuple[Any, Any]] = {}
        """By word, an array of documents and one of what the word adds to their scores."""
        if not any(documents):
            return
        import numpy as np  # late, as it is slow to load
        from rank_bm25 import BM25Okapi

        okapi = BM25Okapi(documents)
        found: defaultdict[str, list[int]] = defaultdict(list)
        for number, counts in enumerate(okapi.doc_freqs):
            for word, count in counts.items():
                found[word] += number, count
        damping = okapi.k1 * (1 - okapi.b + okapi.b * np.array(okapi.doc_len) / okapi.avgdl)
        for word, pairs in found.items():
            numbers, times = np.array(pairs[::2]), np.array(pairs[1::2])
            # Among one or two documents rank-bm25's idf is zero or less, and a match would count for nothing.
            idf = okapi.idf[word] if okapi.idf[word] > 0 else _LEAST_IDF
            self._postings[word] = numbers, idf * (times * (okapi.k1 + 1) / (times + damping[numbers]))

    def best(self, query: Iterable[str], top: int) -> list[tuple[int, float]]:
        """The positions and scores of the best documents that hold a word of the query. Ties keep their order."""
        postings = [self._postings[word] for word in query if word in self._postings]
        if not postings or top < 1:
            return []
        import numpy as np

        numbers, weights = zip(*postings, strict=True)
        scores = np.bincount(np.concatenate(numbers), np.concatenate(weights))
        held = np.flatnonzero(scores > 0)
        if len(held) > top:  # all that tie with the last place stay in, for their order to decide
            among = scores[held]
            held = held[among >= np.partition(among, -top)[-top]]
        best = held[np.argsort(-scores[held], kind="stable")[:top]]
        return list(zip(best.tolist(), scores[best].tolist(), strict=True))
