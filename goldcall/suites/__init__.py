"""The benchmarks. Each module here with a `load(settings)` is a suite, named as the module is."""

import dataclasses
from pathlib import Path
from typing import cast

from goldcall.apis import has_live_tools
from goldcall.dialogues import Mode, UserError, did_you_mean

from ..settings import ROLES, Settings
from ._modules import NAMES, method_module, module_of
from ._own import load_apis_alone, load_files, method_of
from ._own_apis import CHAT, CUSTOM_TOOLSET, chat_offer, definitions_beside
from ._recorded import ROLLED_BACK, as_live
from ._selection import narrowed
from ._suite import Suite

__all__ = [
    "CHAT",
    "CUSTOM_TOOLSET",
    "NAMES",
    "ROLLED_BACK",
    "Suite",
    "as_live",
    "chat_offer",
    "default_mode",
    "definitions_beside",
    "open_suite",
]

_NO_METHOD = "What the dialogues give under `expects` is not scored: that takes `method:` in the file, or --method."


def open_suite(settings: Settings) -> Suite:
    """The part of a suite that the settings select."""
    if settings.apis and settings.suite == Settings().suite:
        suite = load_apis_alone(settings)
    elif settings.apis and settings.suite in NAMES:
        raise UserError(f"{settings.suite} has its own APIs. --apis goes with dialogues of your own, or with none.")
    elif settings.suite in NAMES:
        suite = module_of(settings.suite).load(settings)
    elif Path(settings.suite).exists():
        suite = load_files(settings.suite, Path(settings.suite), settings)
    else:
        raise UserError(
            f"There is no suite or file called {settings.suite}.{did_you_mean(settings.suite, NAMES)} "
            f"The suites are {', '.join(NAMES)}."
        )
    if method := settings.method or (None if settings.suite in NAMES else suite.dialogues[0].method):
        suite = _adopted(suite, method, settings)
    elif settings.suite not in NAMES and any(dialogue.expects for dialogue in suite.dialogues):
        suite = dataclasses.replace(suite, note=f"{suite.note} {_NO_METHOD}".lstrip())
    _refuse_unused(suite, settings)
    return narrowed(suite, settings)


def default_mode(settings: Settings) -> Mode:
    """The mode of the suite's own protocol."""
    if settings.to_flat()["offer"] == "search":  # the model is to choose among what its own search finds
        return "free"
    if settings.apis and has_live_tools(settings.apis):  # teacher forcing would never call them
        return "free"
    bundled = module_of(settings.suite) if settings.suite in NAMES else None
    method = settings.method or ("" if bundled else method_of(Path(settings.suite), settings))
    return cast(Mode, getattr(method_module(method) if method else bundled, "MODE", "teacher"))


def _refuse_unused(suite: Suite, settings: Settings) -> None:
    """An option passed over in silence would leave its user believing that the scores show its effect."""
    taken = {*suite.roles, *suite.options, *(["clock"] if suite.clock else [])}
    if any(toolset.source and toolset.live for toolset in suite.toolsets.values()):
        taken |= {"simulator", "cache_dir"}
    for key in settings.suite_specific():
        if key not in taken:
            flag = key.replace("_", "-")
            raise UserError(f"{suite.name} has no use for --{flag}. `goldcall --help` says which suites have.")
    for role in ROLES:
        if getattr(settings, f"{role}_api_base") and not getattr(settings, role):
            raise UserError(f"--{role}-api-base needs --{role}.")


def _adopted(suite: Suite, method: str, settings: Settings) -> Suite:
    module = method_module(method)
    if type(suite) is not Suite:
        raise UserError(f"{suite.name} has its own method. --method is for the starter and your own dialogues.")
    adopted: Suite = module.adopt(suite, settings)
    return adopted
