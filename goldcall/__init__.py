"""goldcall: a step debugger and scorer for tool-using language models.

The names in `__all__` are the public Python API. Each is loaded when first used, so that `goldcall --help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"
__all__ = ["ApiError", "Result", "UserError", "arun", "dialogue_tests", "run", "score", "tool"]

_MODULES = {"ApiError": "apis", "tool": "apis", "UserError": "dialogues", "dialogue_tests": "testing"}

if TYPE_CHECKING:
    from goldcall.apis import ApiError, tool
    from goldcall.dialogues import UserError

    from .api import Result, arun, run, score
    from .testing import dialogue_tests
else:  # out of type checkers' sight, or they would accept any name

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'goldcall' has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES.get(name, 'api')}", __name__), name)

    def __dir__():
        return [*__all__, "__version__"]
