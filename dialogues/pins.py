"""A data set's manifest: its files, each pinned by size and checksum."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec

from .errors import UserError, did_you_mean
from .types import Record

_MANIFESTS = Path(__file__).parent / "manifests"
DATASETS = tuple(sorted(path.stem for path in _MANIFESTS.glob("*.json")))

_LARGEST_ORIGIN = 50_000_000
_MASKING = 8192  # bytes by which masking keys may have changed a file's size


class Origin(Record, frozen=True):
    """An upstream file that a pinned one is made from. Its size is unknown, and its checksum may be."""

    path: str
    recipe: str
    sha256: str = ""

    @property
    def sizes(self) -> range:
        return range(_LARGEST_ORIGIN)

    def matches(self, data: bytes | bytearray) -> bool:
        return self.sha256 in ("", hashlib.sha256(data).hexdigest())


class Pinned(Record, frozen=True):
    path: str
    size: int
    sha256: str
    origin: Origin | None = None
    unmasked: str = ""
    """Where the pin is of a copy with keys masked: the checksum of the original, which is accepted too."""

    @property
    def sizes(self) -> range:
        """An original's size is known only roughly."""
        slack = _MASKING if self.unmasked else 0
        return range(self.size - slack, self.size + slack + 1)

    def matches(self, data: bytes | bytearray) -> bool:
        return hashlib.sha256(data).hexdigest() in (self.sha256, self.unmasked)


class Source(Record, frozen=True):
    url: str
    files: tuple[Pinned, ...]


class Manifest(Record, frozen=True):
    version: Literal[1]
    sources: tuple[Source, ...]

    @property
    def files(self) -> list[Pinned]:
        return [file for source in self.sources for file in source.files]


def read_manifest(name: str) -> Manifest:
    if name not in DATASETS:
        hint = did_you_mean(name, DATASETS) or f" Choose from: {', '.join(DATASETS)}."
        raise UserError(f"There is no data set named {name!r}.{hint}")
    return msgspec.json.decode((_MANIFESTS / f"{name}.json").read_bytes(), type=Manifest)
