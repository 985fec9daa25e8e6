"""What is called: APIs, the sandbox that runs them, and API Search."""

from .arguments import conform, convert
from .chinese import read_when
from .dating import dated, dated_call
from .formulas import calculate
from .languages import language_code
from .moments import NO_YEAR, read_moment
from .own import (
    NOT_MADE,
    described_world,
    is_server,
    load_apis,
    names_live_apis,
    tool,
    with_simulator,
)
from .packs import api_set, new_world
from .packs.reference import headword
from .sandbox import Own, Sandbox, State, World
from .search import (
    STOP_WORDS,
    Bm25,
    Cosine,
    Embeddings,
    Hit,
    Retriever,
    describe,
    sign_in_for,
    stem,
    with_search,
    words,
)
from .tool import Api, ApiError, Arg, Inverse, Remote, api
from .virtual import Answer, Ask, Origin, Pool, RealServer, VirtualServer, hit_rate, serving

__all__ = [
    "NOT_MADE",
    "NO_YEAR",
    "STOP_WORDS",
    "Answer",
    "Api",
    "ApiError",
    "Arg",
    "Ask",
    "Bm25",
    "Cosine",
    "Embeddings",
    "Hit",
    "Inverse",
    "Origin",
    "Own",
    "Pool",
    "RealServer",
    "Remote",
    "Retriever",
    "Sandbox",
    "State",
    "VirtualServer",
    "World",
    "api",
    "api_set",
    "calculate",
    "conform",
    "convert",
    "dated",
    "dated_call",
    "describe",
    "described_world",
    "headword",
    "hit_rate",
    "is_server",
    "language_code",
    "load_apis",
    "names_live_apis",
    "new_world",
    "read_moment",
    "read_when",
    "serving",
    "sign_in_for",
    "stem",
    "tool",
    "with_search",
    "with_simulator",
    "words",
]
