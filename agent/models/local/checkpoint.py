"""Reading a model's folder as Hugging Face lays it out: settings in JSON, weights in safetensors."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldcall.dialogues import read_json

from ..base import ModelUnusable

SETTINGS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
)
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class Unconvertible(ModelUnusable):
    def __init__(self, why: str, advice: str = "Name a GGUF file or repository of it instead.") -> None:
        super().__init__(f"it cannot be converted, because {why}. {advice}")


class Damaged(ModelUnusable):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or cut short. Delete it and download it again.")


@dataclass(frozen=True)
class Tensor:
    path: Path
    dtype: str
    shape: tuple[int, ...]
    offset: int

    def read(self) -> NDArray[np.float32]:
        stored = np.fromfile(self.path, _STORED_AS[self.dtype], prod(self.shape), offset=self.offset)
        if self.dtype == "BF16":  # numpy lacks the type, which is the upper half of a float32
            return (stored.astype(np.uint32) << 16).view(np.float32).reshape(self.shape)
        return stored.astype(np.float32).reshape(self.shape)


def settings(folder: Path, name: str) -> dict[str, Any]:
    """One of the folder's JSON files; empty if it is absent."""
    value = read_json(folder / name) if (folder / name).exists() else {}
    if not isinstance(value, dict):
        raise Damaged(folder / name)
    return value


def weight_files(folder: Path, exists: Callable[[str], bool]) -> list[str]:
    """Their names. `exists` may speak for a repository whose weights are not in the folder yet."""
    shards = sorted(set(settings(folder, "model.safetensors.index.json").get("weight_map", {}).values()))
    names = ["model.safetensors"] if exists("model.safetensors") or not shards else shards
    for name in names:
        if Path(name).name != name or not exists(name):
            raise Unconvertible(f"it has no {name}")
    return names


def tensors(folder: Path) -> dict[str, Tensor]:
    names = weight_files(folder, lambda name: (folder / name).exists())
    return {name: tensor for file in names for name, tensor in _tensors_in(folder / file).items()}


def _tensors_in(path: Path) -> dict[str, Tensor]:
    # The safetensors package cannot hand bf16 to numpy, and the format is only a length, JSON and raw bytes.
    size = path.stat().st_size
    with path.open("rb") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
        if start > size:
            raise Damaged(path)
        header = file.read(start - 8)
    try:
        entries = json.loads(header)
        entries.pop("__metadata__", None)
        found = {}
        for name, entry in entries.items():
            if entry["dtype"] not in _STORED_AS:
                raise Unconvertible(f"its weights are stored as {entry['dtype']}")
            first, last = entry["data_offsets"]
            length = prod(entry["shape"]) * np.dtype(_STORED_AS[entry["dtype"]]).itemsize
            if last - first != length or start + last > size:
                raise Damaged(path)
            found[name] = Tensor(path, entry["dtype"], tuple(entry["shape"]), start + first)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Damaged(path) from None
    return found
