"""CToolEval's method (Guo, Huang and Xiong, 2024), on bundled, model-written Chinese queries or a user's own."""

from datetime import datetime, timedelta, timezone
from functools import cache

from goldcall.apis import Bm25Retriever, builtin_toolset, with_search
from goldcall.dialogues import CLOCK_FORMAT, CTOOLEVAL_STYLE, UserError, read_clock

from ...settings import Settings
from ...suite import Dataset
from ..custom.dataset import read_dialogue_files
from .options import CToolEvalOptions
from .suite import CToolEval
from .tasks import as_task

_NAME = "ctooleval-style"
_BEIJING = timezone(timedelta(hours=8))
_BUNDLED = "The apps and queries are model-written. They are not CToolEval's, and these are not CToolEval scores."
_OWN = "This is CToolEval's method on other dialogues: these are not CToolEval scores."


def read_dataset(settings: Settings) -> CToolEval:
    clock = _now() if settings.clock is None else read_clock(settings.clock)
    if clock is None:
        raise UserError(f"--clock must be {CLOCK_FORMAT}, not {settings.clock}.")
    toolset = builtin_toolset("chinese", {}, clock.date()).at(clock)
    plain = read_dialogue_files(
        _NAME, CTOOLEVAL_STYLE, settings, toolsets={"apps": with_search(toolset, Bm25Retriever(toolset))}
    )
    return _assembled(plain, settings, "model-written", _BUNDLED)


def adopt(dataset: Dataset, settings: Settings) -> CToolEval:
    return _assembled(
        dataset,
        settings,
        ", ".join(filter(None, [dataset.provenance, "CToolEval's method"])),
        f"{dataset.note} {_OWN}".lstrip(),
    )


def _assembled(dataset: Dataset, settings: Settings, provenance: str, note: str) -> CToolEval:
    if settings.of(CToolEvalOptions).retrieve and settings.search == "off":
        raise UserError("--retrieve offers what search finds, so it cannot go with --search off.")
    tasks = [as_task(dialogue, dataset.toolset(dialogue), dataset.name) for dialogue in dataset.dialogues]
    return CToolEval(
        name=dataset.name,
        dialogues=tasks,
        toolsets=dataset.toolsets,
        note=note,
        provenance=provenance,
        settings=settings,
    )


@cache
def _now() -> datetime:
    """Read once, so that all that one command opens is at the same minute."""
    return datetime.now(_BEIJING).replace(second=0, microsecond=0, tzinfo=None)
