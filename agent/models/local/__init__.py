"""A real model on this computer's CPU.

`model` is all that the application imports. The other modules run in a child process, `worker`.
"""

from .model import LocalModel
from .names import DEFAULT_REPOSITORY

__all__ = ["DEFAULT_REPOSITORY", "LocalModel"]
