"""Sentence embeddings: API-Bank's original retriever, and a similarity score for two texts."""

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
from .api_search import MAX_QUERY, SearchHit, searchable_apis

_API_BANK_MODEL = "sentence-transformers/paraphrase-MiniLM-L3-v2"
_SIMILARITY_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class EmbeddingRetriever:
    """Ranks tools by cosine similarity. `model`, a sentence-transformers name or folder, loads on the first query."""

    def __init__(self, toolset: Toolset, model: str | None = None) -> None:
        if not CosineSimilarity.installed():
            raise _missing_extra_error()
        self.model = model or _API_BANK_MODEL
        self.name = f"embeddings:{self.model}"
        self._tools = [api.tool for api in searchable_apis(toolset).values()]
        self._encoder: Any = None
        self._vectors: Any = None
        self._lock = Lock()  # neither loading nor the model's tokenizer may run in two threads at once

    def rank(self, query: str, top: int) -> list[SearchHit]:
        if not query.strip() or not self._tools:
            return []
        with self._lock:
            if self._vectors is None:
                self._encoder = _load_encoder(self.model)
                self._vectors = _encode(self._encoder, [_tool_text(tool) for tool in self._tools])
            # Models often search for a CamelCase name, which an encoder reads poorly unless it is split.
            spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", query[:MAX_QUERY])
            cosines = self._vectors @ _encode(self._encoder, [spaced])[0]
        hits = [SearchHit(tool.name, float(cosine)) for tool, cosine in zip(self._tools, cosines, strict=True)]
        return sorted(hits, key=lambda hit: -hit.score)[:top]


class CosineSimilarity:
    """The cosine between two texts' embeddings. The model loads on first use."""

    def __init__(self, model: str | None = None) -> None:
        self.model = model or _SIMILARITY_MODEL
        self._encoder: Any = None
        self._vectors: dict[str, Any] = {}
        self._lock = Lock()

    @staticmethod
    def installed() -> bool:
        return find_spec("sentence_transformers") is not None

    def __call__(self, one: str, other: str) -> float:
        return float(self._embed(one) @ self._embed(other))

    def _embed(self, text: str) -> Any:
        """Texts are encoded one at a time, so that a vector does not depend on a batch's padding."""
        with self._lock:
            if self._encoder is None:
                self._encoder = _load_encoder(self.model)
            if text not in self._vectors:
                self._vectors[text] = _encode(self._encoder, [text])[0]
            return self._vectors[text]


def _tool_text(tool: Tool) -> str:
    """As in API-Bank: the name in lower-case words, joined to the description with no space."""
    return re.sub(r"(?<!^)(?=[A-Z])", " ", tool.name).lower() + tool.description


def _encode(encoder: Any, texts: list[str]) -> Any:
    """Return unit vectors. A query may come from the command line unsanitised, and the tokenizer would reject it."""
    return encoder.encode([sanitize_text(text) for text in texts], normalize_embeddings=True, show_progress_bar=False)


def _missing_extra_error() -> UserError:
    return UserError(missing_extra_message("Search by embeddings", "embeddings"))


def _load_encoder(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise _missing_extra_error() from None
    try:
        with _silence_transformers():
            return SentenceTransformer(model, device="cpu")
    except Exception as error:  # the hub, the file readers and torch each have their own error types
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise UserError(f"The embedding model {model} cannot be loaded: {cause}") from error


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Loading draws progress bars and logs notices, which would corrupt the TUI's screen."""
    bars = import_module("transformers.utils.logging")
    bars_enabled, disabled_level = bars.is_progress_bar_enabled(), logging.root.manager.disable
    bars.disable_progress_bar()
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled_level)
        if bars_enabled:
            bars.enable_progress_bar()
