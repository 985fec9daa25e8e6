"""The benchmarks' data sets, by name."""

from pathlib import Path

from .download import Manifest, Progress, changed_files, download_dataset, missing_files, no_progress, read_manifest
from .errors import UserError, did_you_mean
from .multiapi.deriving import RECIPES

_MANIFESTS = Path(__file__).parent / "manifests"
DATASETS = tuple(sorted(path.stem for path in _MANIFESTS.glob("*.json")))


def dataset_manifest(name: str) -> Manifest:
    if name not in DATASETS:
        hint = did_you_mean(name, DATASETS) or f" Choose from: {', '.join(DATASETS)}."
        raise UserError(f"There is no data set named {name!r}.{hint}")
    return read_manifest(_MANIFESTS / f"{name}.json")


def missing(name: str, folder: Path, *, manifest: Manifest | None = None) -> list[str]:
    return missing_files(manifest or dataset_manifest(name), folder)


def altered(name: str, folder: Path) -> list[str]:
    return changed_files(dataset_manifest(name), folder)


def fetch(
    name: str,
    folder: Path,
    progress: Progress = no_progress,
    mirror: str | None = None,
    *,
    manifest: Manifest | None = None,
) -> Path:
    return download_dataset(name, manifest or dataset_manifest(name), folder, progress, mirror, RECIPES)
