"""The user interfaces: the command line, the TUI and the line shell."""

from .cli.main import main

__all__ = ["main"]
