"""`goldcall score` for StableToolBench: reading its answer and label files, and having a judge grade the answers."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from goldcall.agent import AuxiliaryModels
from goldcall.dialogues import FileError, UserError
from goldcall.store import data_folder

from ...predictions import Predictions
from ...settings import Settings
from . import data as stb
from .files import Files
from .judge import Judge, Rival, settled
from .options import ToolBenchOptions


def read_predictions(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str | None) -> Predictions:
    """With a judge, `--reference` is a path to other answers. Without one, it names a side of preference labels."""
    reference = settings.of(ToolBenchOptions).reference or None
    results = stb.read_results(paths, None if settings.judge else reference, settings.seed)
    folder = Path(settings.data or data_folder(settings.suite))
    files = Files(results, stb.read_queries(folder) if settings.data or folder.is_dir() else (), settings)
    if not settings.judge:
        return Predictions(summary=files.summary)
    references = _read_references(Path(reference), results.solutions, settings) if reference else {}
    labels: dict[str, dict[str, Any]] = {}

    async def grade(id_: str, models: AuxiliaryModels) -> None:
        rival = None
        if other := references.get(id_):
            rival = Rival(other, settled(await Judge(models, other, settings).labels()))
        labels[id_] = await Judge(models, results.solutions[id_], settings).findings(rival)

    return Predictions(
        summary=lambda: files.summary(labels), judge_tasks={id_: partial(grade, id_) for id_ in results.solutions}
    )


def _read_references(path: Path, answers: Mapping[str, stb.Solution], settings: Settings) -> Mapping[str, stb.Solution]:
    references = stb.read_results([path], seed=settings.seed).solutions
    if not references:
        raise FileError(path, "a reference must hold answers, raw or converted")
    if missing := [id_ for id_ in answers if id_ not in references]:
        raise UserError(f"The reference has no answer to {len(missing)} of these queries, such as {missing[0]}.")
    return references
