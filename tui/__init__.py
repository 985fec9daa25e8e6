"""What is seen: the command line and the shells. They only present what the engine does."""

from .cli.main import main

__all__ = ["main"]
