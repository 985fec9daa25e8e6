"""The original's retriever: the cosine between sentence embeddings."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from typing import Any

from goldcall.dialogues import Tool, UserError, needs_extra

from ..sandbox import World
from .searcher import Hit, searchable

ORIGINAL_MODEL = "sentence-transformers/paraphrase-MiniLM-L3-v2"
_INSTALL = needs_extra("Search by embeddings", "embeddings")


class Embeddings:
    """`model` is a sentence-transformers name or folder. It is loaded by the first query."""

    def __init__(self, world: World, model: str | None = None) -> None:
        if find_spec("sentence_transformers") is None:
            raise UserError(_INSTALL)
        self.model = model or ORIGINAL_MODEL
        self.name = f"embeddings:{self.model}"
        self._tools = [each.tool for each in searchable(world).values()]
        self._encoder: Any = None
        self._vectors: Any = None
        self._lock = Lock()  # neither loading nor the model's tokenizer may run in two threads at once

    def rank(self, query: str, top: int) -> list[Hit]:
        if not query.strip() or not self._tools:
            return []
        with self._lock:
            if self._vectors is None:
                self._encoder = _load(self.model)
                self._vectors = self._encode([_document(tool) for tool in self._tools])
            # Models often search for a name, and an encoder makes little of words that are run together.
            cosines = self._vectors @ self._encode([re.sub(r"(?<=[a-z])(?=[A-Z])", " ", query)])[0]
        hits = [Hit(tool.name, float(cosine)) for tool, cosine in zip(self._tools, cosines, strict=True)]
        return sorted(hits, key=lambda hit: -hit.score)[:top]

    def _encode(self, texts: list[str]) -> Any:
        return self._encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)


class Cosine:
    """How alike two texts are to an embedding model, which is loaded when first needed."""

    def __init__(self, model: str | None = None) -> None:
        self.model = model or "sentence-transformers/all-MiniLM-L6-v2"
        self._encoder: Any = None
        self._vectors: dict[str, Any] = {}
        self._lock = Lock()

    @staticmethod
    def installed() -> bool:
        return find_spec("sentence_transformers") is not None

    def __call__(self, one: str, other: str) -> float:
        return float(self._vector(one) @ self._vector(other))

    def _vector(self, text: str) -> Any:
        """A text at a time, so that its vector does not depend on what it was padded to."""
        with self._lock:
            if self._encoder is None:
                self._encoder = _load(self.model)
            if text not in self._vectors:
                whole = text.encode(errors="replace").decode()  # the tokenizer refuses half a surrogate pair
                self._vectors[text] = self._encoder.encode(whole, normalize_embeddings=True, show_progress_bar=False)
            return self._vectors[text]


def _document(tool: Tool) -> str:
    """The original's text: the name in lower-case words, run straight into the description."""
    return re.sub(r"(?<!^)(?=[A-Z])", " ", tool.name).lower() + tool.description


def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise UserError(_INSTALL) from None
    try:
        with _quietly():
            return SentenceTransformer(model, device="cpu")
    except Exception as error:  # the hub, the file readers and torch each have errors of their own
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise UserError(f"The embedding model {model} cannot be loaded: {cause}") from error


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading draws progress bars and logs notices, which would tear the TUI's screen."""
    bars = import_module("transformers.utils.logging")
    were_on, disabled = bars.is_progress_bar_enabled(), logging.root.manager.disable
    bars.disable_progress_bar()
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        if were_on:
            bars.enable_progress_bar()
