"""A user's own APIs: Python functions, tool definitions, OpenAPI and MCP servers."""

from .decorator import tool
from .loading import described_toolset, load_apis, names_live_apis, with_simulator
from .servers import is_server
from .stand_in import NOT_MADE

__all__ = [
    "NOT_MADE",
    "described_toolset",
    "is_server",
    "load_apis",
    "names_live_apis",
    "tool",
    "with_simulator",
]
