"""What is called: APIs, the sandbox that runs them, and API Search."""

from .arguments import conform, convert
from .chinese import read_when
from .dating import dated_call
from .formulas import calculate
from .languages import language_code
from .moments import NO_YEAR, read_moment
from .own.decorator import tool
from .own.loading import described_toolset, load_apis, names_live_apis, with_simulator
from .own.servers import is_server
from .own.stand_in import NOT_MADE
from .packs import api_set, new_toolset
from .packs.reference import headword
from .sandbox import CustomSource, Sandbox, State, Toolset
from .search.bm25 import Bm25
from .search.descriptions import describe
from .search.embeddings import Cosine, Embeddings
from .search.searcher import Hit, Retriever, sign_in_for, with_search
from .search.tokens import words
from .tool import Api, ApiError
from .virtual.answers import hit_rate
from .virtual.listening import serving
from .virtual.pool import Pool
from .virtual.real import RealServer
from .virtual.server import VirtualServer
from .virtual.simulator import Ask
from .virtual.webapi import Parameter, WebApi, safe_name, standardize_name, web_api_to_tool

__all__ = [
    "NOT_MADE",
    "NO_YEAR",
    "Api",
    "ApiError",
    "Ask",
    "Bm25",
    "Cosine",
    "CustomSource",
    "Embeddings",
    "Hit",
    "Parameter",
    "Pool",
    "RealServer",
    "Retriever",
    "Sandbox",
    "State",
    "Toolset",
    "VirtualServer",
    "WebApi",
    "api_set",
    "calculate",
    "conform",
    "convert",
    "dated_call",
    "describe",
    "described_toolset",
    "headword",
    "hit_rate",
    "is_server",
    "language_code",
    "load_apis",
    "names_live_apis",
    "new_toolset",
    "read_moment",
    "read_when",
    "safe_name",
    "serving",
    "sign_in_for",
    "standardize_name",
    "tool",
    "web_api_to_tool",
    "with_search",
    "with_simulator",
    "words",
]
