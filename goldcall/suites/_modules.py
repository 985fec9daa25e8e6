"""Finding a suite's module by name.

It offers `load(settings)`. It may offer `MODE`, a batch's default where that is not `teacher`, and
`adopt(suite, settings)`, which gives a suite of a user's own dialogues its way of scoring: its method.
"""

import importlib
import pkgutil
from pathlib import Path
from types import ModuleType

from goldcall.dialogues import UserError, did_you_mean

_MODULES = pkgutil.iter_modules([str(Path(__file__).parent)])
NAMES = tuple(each.name.replace("_", "-") for each in _MODULES if not each.name.startswith("_"))


def module_of(name: str) -> ModuleType:
    return importlib.import_module(f".{name.replace('-', '_')}", __package__)


def method_module(method: str) -> ModuleType:
    """A method goes by its benchmark's name, with or without the `-style` of the suite that is bundled for it."""
    stem = method.removesuffix("-style")
    for name in (stem, f"{stem}-style"):
        if name in NAMES and hasattr(module_of(name), "adopt"):
            return module_of(name)
    methods = [name.removesuffix("-style") for name in NAMES if hasattr(module_of(name), "adopt")]
    raise UserError(f"There is no method called {method}; there are {', '.join(methods)}.{did_you_mean(stem, methods)}")
