"""API-Bank (Li et al., EMNLP 2023): all three levels, from the authors' files."""

from dataclasses import replace
from pathlib import Path

from goldcall.apis import Sandbox
from goldcall.dialogues import ApiBankData, FileError, UserError, altered, did_you_mean, missing
from goldcall.store import data_folder

from ...settings import Settings
from .._editions import changed_note, edition, listed
from .grading import judge_alone, summarise
from .mending import find_aliases, mended
from .predictions import read_predictions
from .suite import ApiBank
from .worlds import assistant_world, planner_world

__all__ = ["ApiBank", "judge_alone", "load", "read_predictions", "summarise"]

_USED = ("lv1-lv2-samples/", "test-data/", "init_database/")


def load(settings: Settings) -> ApiBank:
    data = ApiBankData(_folder(settings.data))
    changed = [path for path in altered("api-bank", data.root) if path.startswith(_USED)]
    if not changed:
        return _suite(data)
    try:
        return _tried_out(replace(_suite(data), note=changed_note(changed), edition=edition(data.root, changed)))
    except (LookupError, TypeError, AttributeError, ValueError) as error:  # from data of a shape that it never has
        cause = f"the data is damaged ({type(error).__name__}: {error}); look at {listed(changed)}"
        raise FileError(data.root, f"{cause}, or run `goldcall data fetch api-bank`") from None


def _tried_out(suite: ApiBank) -> ApiBank:
    """Tables are read when first needed, which would be in mid-run, after answers have been paid for."""
    for dialogue in suite.dialogues:
        sandbox = Sandbox(suite.toolset(dialogue))
        for call in dialogue.calls:
            sandbox.run(call)
    return suite


def _suite(data: ApiBankData) -> ApiBank:
    conversations, samples = [*data.dialogues(1), *data.dialogues(2)], data.dialogues(3)
    toolsets = {"assistant": assistant_world(data, conversations), "planner": planner_world(samples, data)}
    recorded = {dialogue.id: dialogue for dialogue in (*conversations, *samples)}
    for dialogue in recorded.values():
        apis = toolsets[dialogue.toolset].apis
        if name := next((call.name for call in dialogue.calls if call.name not in apis), None):
            raise FileError(data.root, f"{dialogue.id} calls {name}, which is no API.{did_you_mean(name, apis)}")
    aliases = find_aliases(recorded.values(), toolsets)
    dialogues = [mended(dialogue, aliases) for dialogue in recorded.values()]
    return ApiBank(
        name="api-bank", dialogues=dialogues, toolsets=toolsets, data=data, recorded=recorded, aliases=aliases
    )


def _folder(given: str | None) -> Path:
    if given:
        if not (Path(given) / "lv1-lv2-samples").is_dir():
            raise FileError(given, "this is not API-Bank's folder, which holds lv1-lv2-samples, test-data and more")
        return Path(given)
    folder = data_folder("api-bank")
    if missing("api-bank", folder):
        state = "only partly downloaded" if folder.exists() else "not downloaded"
        raise UserError(f"API-Bank is {state}. Run `goldcall data fetch api-bank`, or pass --data DIR.")
    return folder
