"""Reading a user's dialogue files into a dataset, over their own tools, the starter's or a benchmark's."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from goldcall.apis import (
    ApiError,
    Bm25Retriever,
    Sandbox,
    Toolset,
    builtin_toolset,
    coerce_arguments,
    misformatted_values,
    resolve_relative_dates,
    validate_arguments,
    with_search,
    with_state,
)
from goldcall.dialogues import (
    API_BANK,
    NO_CALL_REPLY,
    SEARCH,
    STARTER,
    AssistantMessage,
    Call,
    Dialogue,
    FileError,
    LoadedDialogue,
    LoadResult,
    ToolCalls,
    Turn,
    UserError,
    dialogue_files,
    did_you_mean,
    load_dialogues,
    read_json,
)

from ...scoring.calls import short_repr
from ...scoring.checks import check_text
from ...settings import Settings
from ...suite import Dataset
from .. import benchmarks, find_method
from .toolsets import (
    CHAT,
    CUSTOM_TOOLSET,
    add_checked_tools,
    apis_file,
    chat_tools,
    find_definitions_file,
    move_to_toolset,
    open_agent_toolset,
    open_custom_toolset,
    owning_benchmark,
    placeholder_note,
    tools_without_search,
    toolsets_from_chat_logs,
    with_placeholders,
)

_TODAY = date(2025, 6, 10)
_MAX_LISTED = 8
_STARTER_NOTE = "The starter dialogues are model-written, and are not API-Bank's."
REPLIES_NOT_CHECKED = (
    "Replies are not checked, so a false one passes. Give a say turn contains, not_contains, regex or a rubric."
)
_EARLIER_PROBLEM_HINT = "another problem of this dialogue may be the cause"


def read_starter(settings: Settings) -> Dataset:
    return read_dialogue_files("starter", STARTER, settings, _STARTER_NOTE)


def read_dialogue_files(
    name: str, path: Path, settings: Settings, note: str = "", toolsets: Mapping[str, Toolset] | None = None
) -> Dataset:
    """Read a file of dialogues, or a folder of them. `toolsets` are used in place of the starter's."""
    has_tools = settings.apis or find_definitions_file(path)
    if has_tools and not dialogue_files(path, apis_file(settings)):
        return read_tools_only(settings, path)
    loaded = load_dialogues(path, apis_file(settings))
    entries, toolsets = assign_toolsets(path, loaded.entries_or_raise(), settings, toolsets)
    dialogues, warnings = [], list[FileError]()
    for entry in entries:
        if _method(entry) != _method(entries[0]):
            raise FileError(entry.file, f"its method is not that of {entries[0].file.name}; a suite has one")
        dialogue, problems = run_gold_calls(entry, toolsets, settings)
        if problems:
            raise problems[0]
        warnings += format_warnings(entry, dialogue, toolsets[dialogue.toolset])
        warnings += (error for _, error in find_failed_checks(entry))
        dialogues.append(with_placeholders(dialogue, toolsets[dialogue.toolset]))
    loaded.notes += [*tool_warnings(toolsets), *warnings]
    placeholders = "" if settings.agent_info and not settings.agent_info.takes_tools else placeholder_note(dialogues)
    notes = [note, loaded.summary, placeholders, _invalid_calls_note(dialogues)]
    notes += dict.fromkeys(text for toolset in toolsets.values() if toolset.source for text in toolset.source.notes)
    if settings.agent_info and not any(dialogue.reply_checks for dialogue in dialogues):
        notes.append(REPLIES_NOT_CHECKED)
    provenance = "" if name in benchmarks() else _provenance(loaded)
    note = " ".join(filter(None, notes))
    return Dataset(name=name, dialogues=dialogues, toolsets=toolsets, note=note, provenance=provenance)


def read_tools_only(settings: Settings, folder: Path | None = None) -> Dataset:
    """For a user's tools with no dialogues yet: an empty chat, from which `/save` makes the first."""
    toolset = open_custom_toolset(folder, settings)
    assert toolset and toolset.source
    tools = tools_without_search(toolset) if settings.search == "off" else chat_tools(toolset)
    chat = Dialogue(CHAT, (), tools, CUSTOM_TOOLSET)
    name = settings.suite if folder else toolset.source.name
    warnings = LoadResult(notes=tool_warnings({CUSTOM_TOOLSET: toolset}))
    note = " ".join([*toolset.source.notes, warnings.summary]).strip()
    return Dataset(name=name, dialogues=[chat], toolsets={CUSTOM_TOOLSET: toolset}, note=note)


def assign_toolsets(
    path: Path, entries: Sequence[LoadedDialogue], settings: Settings, given: Mapping[str, Toolset] | None = None
) -> tuple[list[LoadedDialogue], dict[str, Toolset]]:
    """The entries, each with the name of its toolset, and those toolsets by name."""
    is_starter = bool(given) or path == STARTER
    if toolset := open_custom_toolset(path, settings):
        toolset = add_checked_tools(toolset, entries, settings)
    elif not is_starter:
        toolset = open_agent_toolset(entries, settings)
    if toolset:
        entries, toolsets = move_to_toolset(toolset, entries, settings), {CUSTOM_TOOLSET: toolset}
    else:
        if needs_apis := next((entry for entry in entries if entry.dialogue.toolset == CUSTOM_TOOLSET), None):
            raise needs_apis.error("it runs over APIs of your own, so give them with --apis")
        entries, toolsets = toolsets_from_chat_logs(entries, settings)
        if not toolsets or any(entry.dialogue.toolset not in toolsets for entry in entries):
            toolsets |= given or {
                file.stem: _starter_toolset(file) for file in sorted((STARTER / "tables").glob("*.json"))
            }
    if owners := sorted({owner.name for entry in entries if (owner := owning_benchmark(entry.dialogue))}):
        for name in owners:
            theirs = benchmarks()[name].read(replace(settings, apis=None)).toolsets
            toolsets |= {f"{name}/{key}": toolset for key, toolset in theirs.items()}
    elif settings.data:
        cause = f"--data is for a public benchmark's files, and {settings.suite} is none."
        raise UserError(f"{cause} Did you leave out --suite?")
    return entries, toolsets


def method_in_files(path: Path, settings: Settings) -> str:
    """The method that a user's files ask for, if any."""
    files = dialogue_files(path, apis_file(settings)) if path.exists() else []
    return next((_method(entry) for file in files for entry in load_dialogues(file).entries), "")


def _method(entry: LoadedDialogue) -> str:
    try:
        if entry.dialogue.method:
            find_method(entry.dialogue.method)
    except UserError as error:
        raise FileError(entry.file, f"method: {error}") from None
    return entry.dialogue.method.removesuffix("-style")


def _provenance(loaded: LoadResult) -> str:
    """The label shown beside the scores of dialogues that a model wrote."""
    written = [entry.origin.startswith("model-written") for entry in loaded.entries]
    return "model-written" if all(written) else "partly model-written" if any(written) else ""


def _starter_toolset(tables: Path) -> Toolset:
    toolset = builtin_toolset(tables.stem, read_json(tables), _TODAY)
    return with_search(toolset, Bm25Retriever(toolset))


def run_gold_calls(
    entry: LoadedDialogue, toolsets: Mapping[str, Toolset], settings: Settings
) -> tuple[Dialogue, list[FileError]]:
    """The dialogue with a result for each gold call, and its problems. No live API is called."""
    dialogue = entry.dialogue
    if dialogue.toolset not in toolsets:
        return dialogue, [entry.error(f"world must be {' or '.join(toolsets)}, not {dialogue.toolset}")]
    toolset = toolsets[dialogue.toolset].at(dialogue.clock)
    if dialogue.state and not (toolset.source and toolset.source.states):
        return dialogue, [entry.error("state is laid over the STATE of Python tools, and --apis gives none")]
    try:
        sandbox = Sandbox(with_state(toolset, dialogue.state))
    except (TypeError, ValueError) as error:
        return replace(dialogue, state={}), [entry.error(f"its state does not fit the tools' STATE: {error}")]
    toolset, called = sandbox.toolset, {call.name for call in dialogue.calls}
    owner = owning_benchmark(dialogue)
    is_benchmark_data = bool(owner) and entry.origin == API_BANK  # scored with its defects, as in the benchmark
    if is_benchmark_data and owner and owner.repair and called <= toolset.apis.keys():
        dialogue = owner.repair(dialogue, toolsets)
    available = [name for name in dialogue.tools if entry.lists_tools and name not in called]
    problems = [entry.error(_describe_unknown_api(name, toolset)) for name in available if name not in toolset.apis]
    for key, names in (("forbid", dialogue.forbid), ("allow", dialogue.allow)):
        unknown = (name for name in names if name not in toolset.apis)
        problems += [entry.error(f"under {key}, {_describe_unknown_api(name, toolset)}") for name in unknown]
    unlisted = {*dialogue.forbid, *dialogue.allow} - {*dialogue.tools}
    if unlisted and not entry.lists_tools and SEARCH not in dialogue.tools:  # or they could never be called
        dialogue = replace(dialogue, tools=tuple(sorted({*dialogue.tools, *unlisted})))
    turns = list(dialogue.turns)
    for index, turn in enumerate(turns):
        if not isinstance(turn, ToolCalls):
            continue
        turn = replace(turn, calls=tuple(_resolve_dates(call, toolset) for call in turn.calls))
        causes = [cause for call in turn.calls for cause in _unknown_names(call, toolset)]
        # A benchmark's method may score only the choice of tool, and its gold call then has no arguments.
        names_only_tool = (dialogue.method or settings.method) and not turn.calls[0].arguments
        if not (causes or is_benchmark_data or names_only_tool):
            turn = _mark_call(turn, toolset)
        results = tuple(sandbox.run(call) for call in turn.calls)
        if turn.calls[0].invalid:
            causes = [] if entry.is_log else [describe_invalid_call(turn.calls[0])]
        elif not causes and not turn.results and results[0].error:
            advice = "if it should, give it `error:`" if entry.complete and not problems else _EARLIER_PROBLEM_HINT
            causes = [f"the gold call to {turn.calls[0].name} fails ({results[0].error}); {advice}"]
        problems += [entry.error(cause, index) for cause in causes]
        turns[index] = replace(turn, results=turn.results or results)
    return replace(dialogue, turns=tuple(turns)), problems


def find_failed_checks(entry: LoadedDialogue) -> Iterator[tuple[Turn, FileError]]:
    """The gold turns that fail the dialogue's own checks."""
    for index, turn in enumerate(entry.dialogue.turns):
        if isinstance(turn, AssistantMessage) and turn.checks:
            for failure in check_text(turn.checks, turn.text):
                cause = failure.replace("The reply", "the gold reply", 1)
                advice = "; write one under say" if turn.text == NO_CALL_REPLY else ""
                yield turn, entry.error(cause + advice, index)
        elif isinstance(turn, ToolCalls) and turn.calls[0].name in entry.dialogue.forbid:
            yield turn, entry.error(f"gold calls {turn.calls[0].name}, which is under forbid", index)


def _mark_call(turn: ToolCalls, toolset: Toolset) -> ToolCalls:
    """Record on a gold call that it breaks its schema, or that the file gives it an error in place of running it."""
    (call,) = turn.calls
    api = toolset.apis[call.name]
    try:
        arguments = coerce_arguments(api.tool, call.arguments)
        if api.custom:  # a bundled tool checks its own values, and takes more spellings than its schema lists
            validate_arguments(api.tool, arguments)
    except ApiError as error:
        return replace(turn, calls=(replace(call, invalid=str(error)),))
    is_only_described = api.external and not api.remote  # all of its results come from the file anyway
    if turn.results and turn.results[0].error and not is_only_described:
        return replace(turn, calls=(replace(call, scripted_error=turn.results[0].error),))
    return turn


def tool_warnings(toolsets: Mapping[str, Toolset]) -> list[FileError]:
    """The definitions that were repaired or left out."""
    return [
        warning if isinstance(warning, FileError) else FileError(toolset.source.name, str(warning))
        for toolset in toolsets.values()
        if toolset.source
        for warning in toolset.source.warnings
    ]


def format_warnings(entry: LoadedDialogue, dialogue: Dialogue, toolset: Toolset) -> Iterator[FileError]:
    """Gold values that do not fit their declared `format`, such as a date that a spreadsheet saved as a number."""
    for index, turn in enumerate(dialogue.turns):
        for call in turn.calls if isinstance(turn, ToolCalls) and toolset.source else ():
            if api := toolset.apis.get(call.name):
                for name, value, format in misformatted_values(call.arguments, api.tool.parameters):
                    cause = f"{call.name} declares {name} as a {format}, which {short_repr(value)} is not"
                    yield entry.error(f"{cause}; a model that follows the schema would be marked wrong", index)


def describe_invalid_call(gold: Call) -> str:
    return f"the gold call to {gold.name} breaks its schema: {gold.invalid}"


def _invalid_calls_note(dialogues: Sequence[Dialogue]) -> str:
    if not (count := sum(bool(call.invalid) for dialogue in dialogues for call in dialogue.calls)):
        return ""
    return f"Logged calls that break their schema, and are not scored: {count:,}. `goldcall data check` lists them."


def _resolve_dates(call: Call, toolset: Toolset) -> Call:
    """The call with its relative dates resolved, in the accepted alternatives too."""
    accepts = {
        name: [resolve_relative_dates(Call(call.name, {name: value}), toolset).arguments[name] for value in values]
        for name, values in call.accepts.items()
    }
    return replace(resolve_relative_dates(call, toolset), accepts=accepts)


def _unknown_names(call: Call, toolset: Toolset) -> Iterator[str]:
    if call.name not in toolset.apis:
        yield _describe_unknown_api(call.name, toolset)
        return
    declared = toolset.apis[call.name].tool.parameters.get("properties", {})
    for key, names in (("optional", call.optional), ("accept", call.accepts)):
        for name in names:
            if name not in declared and name not in call.arguments:
                yield f"{key} names {name}, which is no parameter of {call.name}.{did_you_mean(name, declared)}"


def _describe_unknown_api(name: str, toolset: Toolset) -> str:
    hint = did_you_mean(name, toolset.apis)
    if not toolset.source:
        return f"there is no API {name}.{hint} APIs of your own are given with --apis."
    if warning := toolset.source.skipped.get(name):
        return f"there is no API {name}. {warning}."
    names = tools_without_search(toolset)
    listed = f" It has {', '.join(names)}." if len(names) <= _MAX_LISTED else ""
    return f"there is no API {name} in {toolset.source.name}.{hint or listed}"
