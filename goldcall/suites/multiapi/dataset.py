"""MultiAPI (Liu, Lin and Zhang, 2023): choosing among look-alike image and video functions."""

from pathlib import Path

from goldcall.dialogues import MULTIAPI_STYLE, FileError, UserError, changed_files, multiapi, read_manifest
from goldcall.store import data_folder

from ...datafiles import changed_note
from ...settings import Settings
from . import MANIFEST
from .building import from_prompts
from .options import MultiApiOptions
from .suite import MultiApi

_AUTHORS_PROMPTS = "huggingface_prompts.jsonl"
_STAND_INS = (
    "These are stand-in prompts from APIBench on MultiAPI's catalogue. They are not MultiAPI's prompts, "
    "and these are not MultiAPI scores."
)


def read_dataset(settings: Settings) -> MultiApi:
    folder = _folder(settings.data)
    functions = multiapi.read_catalogue(folder)
    changed = changed_files(read_manifest(MANIFEST), folder)
    if settings.of(MultiApiOptions).prompts or (folder / _AUTHORS_PROMPTS).exists():
        path = Path(settings.of(MultiApiOptions).prompts or folder / _AUTHORS_PROMPTS)
        changed = [each for each in changed if each != multiapi.STAND_INS]
        material = f"prompts of {path.name}"
        note = "The groups, the kinds of argument and the measures' settings are ours: do not compare with the paper."
    elif (path := folder / multiapi.STAND_INS).exists():
        material, note = "stand-in prompts", _STAND_INS
    else:
        raise FileError(folder, "there are no prompts here; run `goldcall data fetch multiapi`, or pass --prompts FILE")
    return from_prompts("multiapi", functions, path, settings, material, f"{note} {changed_note(changed)}".strip())


def _folder(given: str | None) -> Path:
    folder = Path(given) if given else data_folder("multiapi")
    if (folder / multiapi.DEFINITIONS).is_file():
        return folder
    if given:
        raise FileError(given, f"this is not MultiAPI's folder, which holds {multiapi.DEFINITIONS} and more")
    raise UserError(
        "MultiAPI is not downloaded. Run `goldcall data fetch multiapi`, or pass --data DIR. "
        "--suite multiapi-style needs no download."
    )


_BUNDLED_NOTE = "The {} model-written. They are not MultiAPI's, and these are not MultiAPI scores."


def read_bundled(settings: Settings) -> MultiApi:
    if settings.data and settings.suite == "multiapi-style":
        raise UserError("multiapi-style is bundled, so it takes no --data. Did you mean --suite multiapi?")
    functions = multiapi.read_functions(MULTIAPI_STYLE / "functions.jsonl")
    if prompts := settings.of(MultiApiOptions).prompts:
        path = Path(prompts)
        material, note = f"prompts of {path.name}", _BUNDLED_NOTE.format("functions are")
    else:
        path = MULTIAPI_STYLE / ("sequences.jsonl" if settings.of(MultiApiOptions).sequences else "prompts.jsonl")
        material, note = "model-written", _BUNDLED_NOTE.format("functions and prompts are")
    return from_prompts("multiapi-style", functions, path, settings, material, note)
