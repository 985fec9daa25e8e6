"""API Search: finding the API for a need put in everyday words."""

from .bm25 import Bm25
from .descriptions import describe
from .embeddings import Cosine, Embeddings
from .index import Index
from .searcher import Hit, Retriever, sign_in_for, with_search
from .tokens import LONGEST_QUERY, STOP_WORDS, stem, words

__all__ = [
    "LONGEST_QUERY",
    "STOP_WORDS",
    "Bm25",
    "Cosine",
    "Embeddings",
    "Hit",
    "Index",
    "Retriever",
    "describe",
    "sign_in_for",
    "stem",
    "with_search",
    "words",
]
