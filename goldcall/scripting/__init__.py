"""The Python API, which `goldcall` exports. docs/python.md describes it."""

from .result import Result
from .running import arun, run
from .scoring import score

__all__ = ["Result", "arun", "run", "score"]
