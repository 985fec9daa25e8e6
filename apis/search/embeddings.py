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

from goldcall.dialogues import Tool, UserError, missing_extra_message, sanitize_text

from ..sandbox import Toolset
from .searcher import Hit, searchable
from .tokens import LONGEST_QUERY

ORIGINAL_MODEL = "sentence-transformers/paraphrase-MiniLM-L3-v2"


class Embeddings:
    """`model` is a sentence-transformers name or folder. It is loaded by the first query."""

    def __init__(self, toolset: Toolset, model: str | None = None) -> None:
        if not Cosine.installed():
            raise _lacking()
        self.model = model or ORIGINAL_MODEL
        self.name = f"embeddings:{self.model}"
        self._tools = [each.tool for each in searchable(toolset).values()]
        self._encoder: Any = None
        self._vectors: Any = None
        self._lock = Lock()  # neither loading nor the model's tokenizer may run in two threads at once

    def rank(self, query: str, top: int) -> list[Hit]:
        if not query.strip() or not self._tools:
            return []
        with self._lock:
            if self._vectors is None:
                self._encoder = _load(self.model)
                self._vectors = _encode(self._encoder, [_document(tool) for tool in self._tools])
            # Models often search for a name, and an encoder makes little of words that are run together.
            spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", query[:LONGEST_QUERY])
            cosines = self._vectors @ _encode(self._encoder, [spaced])[0]
        hits = [Hit(tool.name, float(cosine)) for tool, cosine in zip(self._tools, cosines, strict=True)]
        return sorted(hits, key=lambda hit: -hit.score)[:top]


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
                self._vectors[text] = _encode(self._encoder, [text])[0]
            return self._vectors[text]


def _document(tool: Tool) -> str:
    """The original's text: the name in lower-case words, run straight into the description."""
    return re.sub(r"(?<!^)(?=[A-Z])", " ", tool.name).lower() + tool.description


def _encode(encoder: Any, texts: list[str]) -> Any:
    """Unit vectors. The tokenizer refuses half a surrogate pair."""
    return encoder.encode([sanitize_text(text) for text in texts], normalize_embeddings=True, show_progress_bar=False)


def _lacking() -> UserError:
    return UserError(missing_extra_message("Search by embeddings", "embeddings"))


def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise _lacking() from None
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
