"""Okapi BM25 on rank-bm25's statistics, scored through an inverted index."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import nsmallest

_LEAST_IDF = 0.1


class Index:
    """Documents, each a list of words. A query costs only as much as the documents that hold its words."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._postings: dict[str, list[tuple[int, float]]] = {}
        if not any(documents):
            return
        from rank_bm25 import BM25Okapi  # late: it loads numpy

        okapi = BM25Okapi(documents)
        for number, counts in enumerate(okapi.doc_freqs):
            damping = okapi.k1 * (1 - okapi.b + okapi.b * okapi.doc_len[number] / okapi.avgdl)
            for word, count in counts.items():
                # Among one or two documents rank-bm25's idf is zero or less, and a match would count for nothing.
                idf = okapi.idf[word] if okapi.idf[word] > 0 else _LEAST_IDF
                self._postings.setdefault(word, []).append((number, idf * count * (okapi.k1 + 1) / (count + damping)))

    def best(self, query: Iterable[str], top: int) -> list[tuple[int, float]]:
        """The positions and scores of the best documents that hold a word of the query. Ties keep their order."""
        scores: defaultdict[int, float] = defaultdict(float)
        for word in query:
            for number, weight in self._postings.get(word, ()):
                scores[number] += weight
        return nsmallest(top, scores.items(), key=lambda scored: (-scored[1], scored[0]))
