"""The benchmarks. Each module here with a `load(settings)` is a suite, named as the module is."""

import importlib
import pkgutil
from pathlib import Path

from goldcall.dialogues import UserError, did_you_mean

from ..settings import Settings
from ._own import load_files
from ._selection import narrowed
from ._suite import Suite

NAMES = tuple(each.name.replace("_", "-") for each in pkgutil.iter_modules(__path__) if not each.name.startswith("_"))

__all__ = ["NAMES", "Suite", "open_suite"]


def open_suite(settings: Settings) -> Suite:
    """The part of a suite that the settings select."""
    if settings.suite in NAMES:
        suite: Suite = importlib.import_module(f".{settings.suite.replace('-', '_')}", __name__).load(settings)
    elif Path(settings.suite).exists():
        suite = load_files(settings.suite, Path(settings.suite), settings)
    else:
        raise UserError(
            f"There is no suite or file called {settings.suite}.{did_you_mean(settings.suite, NAMES)} "
            f"The suites are {', '.join(NAMES)}."
        )
    return narrowed(suite, settings)
