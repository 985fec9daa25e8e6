"""What is called: APIs, the sandbox that runs them, and API Search."""

from .arguments import conform, convert
from .sandbox import Sandbox, State, World
from .tool import Api, ApiError, Arg, api

__all__ = ["Api", "ApiError", "Arg", "Sandbox", "State", "World", "api", "conform", "convert"]
