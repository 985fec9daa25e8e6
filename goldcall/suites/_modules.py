"""Finding a suite's module by name.

It offers `load(settings)`. It may offer `MODE`, a batch's default where that is not `teacher`, and
`adopt(suite, settings)`, which gives a suite of a user's own dialogues its way of scoring.
"""

import importlib
import pkgutil
from pathlib import Path
from types import ModuleType

_MODULES = pkgutil.iter_modules([str(Path(__file__).parent)])
NAMES = tuple(each.name.replace("_", "-") for each in _MODULES if not each.name.startswith("_"))


def module_of(name: str) -> ModuleType:
    return importlib.import_module(f".{name.replace('-', '_')}", __package__)
