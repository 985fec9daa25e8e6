"""What a local model's name points to."""

import re
from pathlib import Path

from goldcall.dialogues import Record

from ..base import ModelUnusable

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"

_REMOTE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+)|/(.+\.gguf))?", re.ASCII | re.IGNORECASE)
_PART = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$", re.IGNORECASE)
_COMPANIONS = re.compile(r"mmproj|imatrix", re.IGNORECASE)
# Q4_K_M is the usual balance of size and quality; then finer ones, then coarser, then the unquantised.
_PREFERRED = ("Q4_K_M", "Q5_K_M", "Q4_K_S", "Q5_K_S", "Q6_K", "Q8_0", "Q4_0", "IQ4_XS", "Q3_K_M", "F16", "BF16")


class Remote(Record, frozen=True):
    repository: str
    choice: str = ""
    """A quantisation, or the path of a GGUF file."""


def locate(name: str) -> Path | Remote:
    """A path that exists wins over a repository of the same name."""
    if name == "local":
        return Remote(DEFAULT_REPOSITORY)
    target = name.removeprefix("local/")
    if target and (path := Path(target).expanduser()).exists():
        return path.resolve()
    match = _REMOTE.fullmatch(target)
    if not match or match[1].lower().endswith(".gguf"):
        raise ModelUnusable(
            "there is no such file or folder. After local/ put a .gguf file, a folder, "
            "or a Hugging Face repository as owner/name."
        )
    return Remote(match[1], match[2] or match[3] or "")


def choose_gguf(files: list[str], choice: str = "") -> list[str]:
    """The parts of one model, in order; none if there is no GGUF and none was asked for."""
    ggufs = sorted((file for file in files if file.lower().endswith(".gguf")), key=lambda file: (len(file), file))
    if choice in ggufs:
        return _parts(choice, ggufs)
    models = [file for file in ggufs if not _COMPANIONS.search(file)]
    for wanted in [choice] if choice else _PREFERRED:
        for file in models:
            if re.search(rf"(^|[-._/]){re.escape(wanted)}($|[-./])", file, re.IGNORECASE):
                return _parts(file, ggufs)
    wholes = list(dict.fromkeys(_parts(file, ggufs)[0] for file in models))
    if not choice and len(wholes) < 2:
        return _parts(wholes[0], ggufs) if wholes else []
    if not wholes:
        raise ModelUnusable(f"it has no GGUF files. Leave {choice} out of the name.")
    problem = f"it has no {choice}" if choice else "it has several GGUF files"
    raise ModelUnusable(f"{problem}. Name one of: {', '.join(wholes[:12])}{', …' * (len(wholes) > 12)}")


def _parts(file: str, ggufs: list[str]) -> list[str]:
    if not _PART.search(file):
        return [file]
    return [other for other in ggufs if _PART.search(other) and _PART.sub("", other) == _PART.sub("", file)]
