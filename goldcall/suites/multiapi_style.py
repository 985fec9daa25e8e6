"""MultiAPI's method on bundled, model-written functions and prompts."""

from pathlib import Path

from goldcall.dialogues import MULTIAPI_STYLE, UserError, multiapi

from ..settings import Settings
from .multiapi import MultiApi, from_prompts
from .multiapi.options import MultiApiOptions

_NOTE = "The {} model-written. They are not MultiAPI's, and these are not MultiAPI scores."


def load(settings: Settings) -> MultiApi:
    if settings.data and settings.suite == "multiapi-style":
        raise UserError("multiapi-style is bundled, so it takes no --data. Did you mean --suite multiapi?")
    functions = multiapi.read_functions(MULTIAPI_STYLE / "functions.jsonl")
    if prompts := settings.of(MultiApiOptions).prompts:
        path = Path(prompts)
        material, note = f"prompts of {path.name}", _NOTE.format("functions are")
    else:
        path = MULTIAPI_STYLE / ("sequences.jsonl" if settings.of(MultiApiOptions).sequences else "prompts.jsonl")
        material, note = "model-written", _NOTE.format("functions and prompts are")
    return from_prompts("multiapi-style", functions, path, settings, material, note)
