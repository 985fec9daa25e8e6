"""Running a dialogue's gold calls: for the results that its file leaves out, and to find what is wrong with them."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from goldcall.apis import Sandbox, Toolset, resolve_relative_dates
from goldcall.dialogues import API_BANK, SEARCH, Call, Dialogue, FileError, LoadedDialogue, ToolCalls, did_you_mean

_MOST_LISTED = 8
_AFTER_ANOTHER = "another problem of this dialogue may be the cause"


def prepared(entry: LoadedDialogue, toolsets: Mapping[str, Toolset]) -> tuple[Dialogue, list[FileError]]:
    """The dialogue with a result for each gold call, and its problems. No live API is called."""
    dialogue = entry.dialogue
    if dialogue.toolset not in toolsets:
        return dialogue, [entry.error(f"world must be {' or '.join(toolsets)}, not {dialogue.toolset}")]
    sandbox = Sandbox(toolsets[dialogue.toolset].at(dialogue.clock))
    toolset, called = sandbox.toolset, {call.name for call in dialogue.calls}
    if entry.origin == API_BANK and not toolset.source and called <= toolset.apis.keys():
        from .api_bank.mending import find_aliases, mended

        dialogue = mended(dialogue, find_aliases([dialogue], toolsets))
    offered = [name for name in dialogue.tools if entry.lists_tools and name not in called]
    problems = [entry.error(_no_api(name, toolset)) for name in offered if name not in toolset.apis]
    turns = list(dialogue.turns)
    for index, turn in enumerate(turns):
        if not isinstance(turn, ToolCalls):
            continue
        turn = replace(turn, calls=tuple(_dated(call, toolset) for call in turn.calls))
        causes = [cause for call in turn.calls for cause in _unknown_names(call, toolset)]
        live = tuple(sandbox.run(call) for call in turn.calls)
        if not causes and not turn.results and live[0].error:
            advice = "if it should, give it `error:`" if entry.whole and not problems else _AFTER_ANOTHER
            causes = [f"the gold call to {turn.calls[0].name} fails ({live[0].error}); {advice}"]
        problems += [entry.error(cause, index) for cause in causes]
        turns[index] = replace(turn, results=turn.results or live)
    return replace(dialogue, turns=tuple(turns)), problems


def _dated(call: Call, toolset: Toolset) -> Call:
    """With the relative dates worked out, in the accepted values too."""
    accepts = {
        name: [resolve_relative_dates(Call(call.name, {name: value}), toolset).arguments[name] for value in values]
        for name, values in call.accepts.items()
    }
    return replace(resolve_relative_dates(call, toolset), accepts=accepts)


def _unknown_names(call: Call, toolset: Toolset) -> Iterator[str]:
    if call.name not in toolset.apis:
        yield _no_api(call.name, toolset)
        return
    declared = toolset.apis[call.name].tool.parameters.get("properties", {})
    for key, names in (("optional", call.optional), ("accept", call.accepts)):
        for name in names:
            if name not in declared and name not in call.arguments:
                yield f"{key} names {name}, which is no parameter of {call.name}.{did_you_mean(name, declared)}"


def _no_api(name: str, toolset: Toolset) -> str:
    hint = did_you_mean(name, toolset.apis)
    if not toolset.source:
        return f"there is no API {name}.{hint} APIs of your own are given with --apis."
    names = [each for each in toolset.apis if each != SEARCH]
    listed = f" It has {', '.join(names)}." if len(names) <= _MOST_LISTED else ""
    return f"there is no API {name} in {toolset.source.name}.{hint or listed}"
