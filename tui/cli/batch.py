"""`goldcall --batch`: from its options to a run or a grid of them."""

import sys
from collections.abc import Mapping
from importlib import import_module, util
from typing import Any

from goldcall.dialogues import UserError
from goldcall.settings import ROLES

from .options import conduct_from, settings_from


def run(given: Mapping[str, Any]) -> int:
    from msgspec.structs import replace

    from goldcall.batch.grid import Grid
    from goldcall.runs import new_name
    from goldcall.suites import default_mode

    from .dry_run import dry_run
    from .running import Running

    _import_nltk_alone()
    models = given["model"] or (_default_model(given),)
    settings = settings_from({**given, "model": models})
    settings = replace(settings, mode=given["mode"] or default_mode(settings))
    run_options = conduct_from(given, {role: given[f"{role}_price"] for role in ROLES})
    several = len(models) * len(given["format"]) > 1
    name = given["run"] or new_name(settings.suite, "" if several else settings.model)
    grid = Grid(name, settings, models, given["format"] or (settings.format,), run_options)
    return dry_run(grid, given["as_json"]) if given["dry_run"] else Running(grid, given).run()


def _import_nltk_alone() -> None:
    """rouge-score imports nltk, which takes in SciPy if it can: 65 MB, for statistics that ROUGE never uses."""
    if "scipy" not in sys.modules and util.find_spec("nltk"):
        sys.modules["scipy"] = None  # type: ignore[assignment]
        try:
            import_module("nltk")
        finally:
            del sys.modules["scipy"]


def _default_model(given: Mapping[str, Any]) -> str:
    """A batch spends nobody's money unasked."""
    from goldcall.agent import usable_models

    if given["api_base"]:
        raise UserError("--api-base needs --model: the name that the server gives its model.")
    if offered := usable_models():
        raise UserError(f"Choose a --model. Your keys allow {', '.join(offered)}; local and gold need none.")
    return "local"
