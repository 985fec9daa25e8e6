"""API-Bank (Li et al., EMNLP 2023): all three levels, from the authors' files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import ApiBankData, Dialogue, FileError, UserError, altered, did_you_mean, missing
from goldcall.store import data_folder

from ...datafiles import changed_note, data_hash, list_files
from ...settings import Settings
from .mending import find_aliases, mended
from .suite import ApiBank
from .worlds import assistant_world, planner_world

_USED = ("lv1-lv2-samples/", "test-data/", "init_database/")


def read_dataset(settings: Settings) -> ApiBank:
    data = ApiBankData(_folder(settings.data))
    changed = [path for path in altered("api-bank", data.root) if path.startswith(_USED)]
    if not changed:
        return _suite(data)
    try:
        return _tried_out(replace(_suite(data), note=changed_note(changed), data_hash=data_hash(data.root, changed)))
    except (LookupError, TypeError, AttributeError, ValueError) as error:  # from data of a shape that it never has
        cause = f"the data is damaged ({type(error).__name__}: {error}); look at {list_files(changed)}"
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


def repair_dialogue(dialogue: Dialogue, toolsets: Mapping[str, Toolset]) -> Dialogue:
    return mended(dialogue, find_aliases([dialogue], toolsets))
