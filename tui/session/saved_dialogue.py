"""/save: write an episode to a dialogue file, with the calls that were made as its gold calls."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.agent import calls_in, exchanges, history
from goldcall.apis import Api, Sandbox, Toolset, toolset_from_definitions
from goldcall.dialogues import (
    NOT_RECORDED,
    SEARCH,
    AssistantMessage,
    Call,
    Dialogue,
    Episode,
    FileError,
    GoldMatch,
    ParseError,
    ToolCalls,
    Turn,
    UserError,
    UserTurn,
    dialogue_files,
    is_only_answer,
    read_text,
    sanitize_text,
    write_atomically,
    write_dialogue,
)
from goldcall.scoring.calls import accepted_values, is_right
from goldcall.scoring.external import PLACEHOLDER
from goldcall.scoring.parameters import is_free_text
from goldcall.scoring.values import maximum_matching
from goldcall.settings import Settings
from goldcall.suite import Suite
from goldcall.suites import benchmarks
from goldcall.suites.custom.toolsets import CUSTOM_TOOLSET, find_definitions_file, infer_definitions

from .edits import HUMAN

DEFAULT_FOLDER = "saved-dialogues"
_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")


def save_episode(episode: Episode, suite: Suite, destination: str) -> tuple[Path, Dialogue]:
    """Write a new file: `destination`, or one in that folder. Failed calls and parse errors are left out."""
    source = episode.dialogue
    toolset = suite.toolset(source)
    if toolset.external_call and not toolset.source:
        raise UserError(f"{suite.name}'s web APIs have no fixed results to save as gold. The session holds every step.")
    turns = _actual_turns(episode)
    if suite.info.imported and (recorded := suite.info.imported.definitions.get(source.toolset)):
        toolset, turns = _define_typed_tools(episode, recorded, toolset, turns)
    turns = copy_accepted_alternatives(_successful_turns(turns, Sandbox(toolset)), source, toolset)
    turns = [_mark_free_text(turn, toolset) for turn in turns]
    if suite.info.imported and not source.has_gold:
        # The recorded prompt may be what is wrong, so the test must not carry it. A bare reply is then the gold.
        tools = dict.fromkeys([*source.tools, *(call.name for call in calls_in(turns))])
        source, turns = replace(source, system="", tools=tuple(tools)), _mark_bare_replies(turns)
    if not replace(source, turns=tuple(turns)).has_gold:
        raise UserError("There is nothing to save as gold: no call has succeeded yet.")

    from_chat_log = toolset.source and source.toolset != CUSTOM_TOOLSET  # only that log defines its tools
    if from_chat_log and destination == DEFAULT_FOLDER:
        destination = str(Path(DEFAULT_FOLDER, source.toolset))
    path = _new_path(destination, source.id)
    if from_chat_log:
        toolset_name = CUSTOM_TOOLSET
        _write_definitions(path, toolset)
    elif suite.name in benchmarks() and suite.name != Settings().suite:  # the default needs no prefix
        toolset_name = f"{suite.name}/{source.toolset}"
    else:
        toolset_name = source.toolset

    clock = None if toolset.hour is None else toolset.now  # its dates and results are right only at this time
    dialogue = replace(source, id=path.stem, turns=tuple(turns), toolset=toolset_name, clock=clock)
    authors = dict.fromkeys(attempt.model for attempt in episode.attempts)
    write_dialogue(path, dialogue, f"saved from {source.id} of {Path(suite.name).name}; steps by {', '.join(authors)}")
    return path, dialogue


def _define_typed_tools(
    episode: Episode, recorded: Sequence[Any], toolset: Toolset, turns: list[Turn]
) -> tuple[Toolset, list[Turn]]:
    """A recording may know only the tools that were called, and a correction is often a call that was not made."""
    new = [call for call in _typed_calls(episode) if call.name not in toolset.apis]
    if not new:
        return toolset, turns

    def drop_errors(turn: ToolCalls) -> ToolCalls:
        pairs = zip(turn.calls, turn.results, strict=True)
        results = (PLACEHOLDER if call in new and result.origin != "edited" else result for call, result in pairs)
        return replace(turn, results=tuple(results))

    definitions = [*recorded, *infer_definitions(new)]
    toolset = toolset_from_definitions(definitions, "recorded", lambda cause, *_: FileError("the typed call", cause))
    return toolset, [drop_errors(turn) if isinstance(turn, ToolCalls) else turn for turn in turns]


def _typed_calls(episode: Episode) -> list[Call]:
    return calls_in(attempt.turn for attempt in episode.attempts if attempt.model == HUMAN)


def describe_saved(episode: Episode, saved: Dialogue) -> list[str]:
    """Notes on what could keep the saved test from testing what its author meant."""
    notes = []
    if steps := ", ".join(_wrong_steps_saved(episode, saved)):
        advice = "If that is a mistake, delete the file, correct it with /edit call or /gold, and /save again."
        notes.append(f"Warning: what was marked wrong is gold in this file: {steps}. {advice}")
    if failed := [call.name for call in _typed_calls(episode) if not _is_gold(call, saved)]:
        notes.append(f"Warning: your call to {', '.join(failed)} failed, and is left out.")
    if any(isinstance(turn, UserTurn) and turn.text == NOT_RECORDED for turn in saved.turns):
        notes.append(f"Warning: the trace lacks the user's words. Write them in the file, for {NOT_RECORDED}.")
    names = (f"{call.name}.{name}" for call in saved.calls for name, kind in call.matching.items() if kind == "prose")
    if free_text := ", ".join(dict.fromkeys(names)):
        notes.append(f"Matched as free text: {free_text}.")
    return notes


def _wrong_steps_saved(episode: Episode, saved: Dialogue) -> Iterator[str]:
    for attempt in episode.attempts:
        turn, verdict = attempt.turn, attempt.verdict
        if verdict.status != "wrong" or isinstance(turn, ParseError):
            continue
        if isinstance(turn, ToolCalls):
            kept = [call.name for call in turn.calls if _is_gold(call, saved)]
        else:
            kept = ["a reply"]
        if kept:
            yield f"step {attempt.step + 1} ({', '.join(kept)}: {verdict.error_class})"


def _is_gold(call: Call, saved: Dialogue) -> bool:
    return any((call.name, call.arguments) == (gold.name, gold.arguments) for gold in saved.calls)


def _mark_bare_replies(turns: list[Turn]) -> list[Turn]:
    return [
        replace(turn, no_call=True) if isinstance(turn, AssistantMessage) and is_only_answer(turns, index) else turn
        for index, turn in enumerate(turns)
    ]


def _mark_free_text(turn: Turn, toolset: Toolset) -> Turn:
    """Let free text be reworded, where neither the tool nor gold says how to match it. Bundled tools all say."""
    if not isinstance(turn, ToolCalls) or not (api := toolset.apis[turn.calls[0].name]).custom:
        return turn
    [call] = turn.calls
    free_text: dict[str, GoldMatch] = {
        name: "prose"
        for name, value in call.arguments.items()
        if name not in api.matching and isinstance(value, str) and is_free_text(api, name, value)
    }
    return replace(turn, calls=(replace(call, matching=free_text | call.matching),))


def default_destination(settings: Settings) -> str:
    """With custom tools this is the suite's folder, so that the next batch includes the new dialogue."""
    suite = Path(settings.suite)
    is_custom = (
        settings.suite not in benchmarks() and suite.is_dir() and (settings.apis or find_definitions_file(suite))
    )
    return settings.suite if is_custom else DEFAULT_FOLDER


def definitions_to_pass(settings: Settings, saved: Path) -> str | None:
    """Return the suite's file of tool definitions, if the saved dialogue needs --apis to find it."""
    file = None if settings.suite in benchmarks() else find_definitions_file(Path(settings.suite))
    return str(file) if file and file.parent.resolve() != saved.parent.resolve() else None


def _new_path(destination: str, dialogue: str) -> Path:
    if not destination.isprintable():
        raise UserError("A file's name cannot hold a control character.")
    path = Path(os.path.expanduser(destination))  # noqa: PTH111 (pathlib's raises on ~nobody)
    if path.suffix.lower() in _SUFFIXES:
        return path
    stem = "".join(letter if letter.isalnum() else "-" for letter in dialogue[:60])
    candidates = (path / f"{stem}-{number}.yaml" for number in itertools.count(1))
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


def _write_definitions(dialogue_path: Path, toolset: Toolset) -> None:
    """Write apis.json beside a dialogue. It applies to the whole folder, so refuse one that uses other tools.

    Recordings of one agent each show some of its tools, so a file that was written here is added to.
    """
    folder = dialogue_path.parent
    definitions = [_tool_definition(api) for name, api in toolset.apis.items() if name != SEARCH]
    file = folder / "apis.json"
    try:
        existing = find_definitions_file(dialogue_path)
        if existing and (merged := _merge_definitions(read_text(existing), definitions)):
            file, definitions = existing, merged
        elif existing or (folder.is_dir() and dialogue_files(folder)):
            raise UserError(f"The chat log's tools need a folder of their own, which {folder} is not. Name a new one.")
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(file, _dump_definitions(definitions).encode())
    except OSError as error:
        raise FileError(file, str(error.strerror)) from None


def _dump_definitions(definitions: Iterable[Any]) -> str:
    return sanitize_text(json.dumps(list(definitions), ensure_ascii=False, indent=2)) + "\n"


def _merge_definitions(text: str, definitions: list[dict[str, Any]]) -> list[dict[str, Any]] | None:
    """None if the text is not as `_write_definitions` writes it, or defines one of the tools in another way."""
    try:
        merged = {definition["name"]: definition for definition in json.loads(text)}
    except (ValueError, TypeError, KeyError):
        return None
    if _dump_definitions(merged.values()) != text:
        return None
    for new in json.loads(_dump_definitions(definitions)):
        old = merged.setdefault(new["name"], new)
        if _is_inferred(old) and _is_inferred(new):
            old["parameters"]["properties"] |= new["parameters"]["properties"]
        elif _is_inferred(old):
            merged[new["name"]] = new
        elif old != new and not _is_inferred(new):
            return None
    return list(merged.values())


def _is_inferred(definition: dict[str, Any]) -> bool:
    """Whether it says no more than `infer_definitions` does."""
    match definition:
        case {"description": "", "parameters": {"additionalProperties": True, "properties": dict(properties)}}:
            return not any(properties.values())
    return False


def _tool_definition(api: Api) -> dict[str, Any]:
    tool = api.tool
    properties = {
        name: schema | {"x-match": api.matching[name]} if name in api.matching else schema
        for name, schema in tool.parameters.get("properties", {}).items()
    }
    parameters = tool.parameters | {"properties": properties}
    writes = {} if api.may_write else {"x-writes": api.writes}
    return {"name": tool.name, "description": tool.description, "parameters": parameters} | writes


def _actual_turns(episode: Episode) -> list[Turn]:
    turns = list(history(episode))
    if episode.mode == "free" and episode.dialogue.greeting:  # a file's dialogue begins with the user
        del turns[:1]
    if episode.mode == "teacher":  # the history holds gold turns, so the attempts replace them
        for attempt in episode.attempts:
            index = episode.dialogue.steps[attempt.step]
            gold = turns[index]
            if not (isinstance(gold, ToolCalls) and gold.results[0].origin == "edited"):
                turns[index] = attempt.turn
    return turns


def _successful_turns(turns: list[Turn], sandbox: Sandbox) -> list[Turn]:
    """Replay the calls in order, and keep, one per turn, those that succeed or have an edited result."""
    kept: list[Turn] = []
    for turn in turns:
        if isinstance(turn, UserTurn | AssistantMessage):
            kept.append(turn)
        elif isinstance(turn, ToolCalls):
            for number, (call, seen) in enumerate(zip(turn.calls, turn.results, strict=True)):
                result = sandbox.run(call)
                cannot_replay = sandbox.toolset.is_external(call.name) and seen != PLACEHOLDER
                if cannot_replay or seen.origin == "edited":
                    result = seen
                if call.name in sandbox.toolset.apis and (seen.origin == "edited" or result.error is None):
                    kept.append(ToolCalls((call,), (result,), "" if number else turn.thought))
    while kept and isinstance(kept[-1], UserTurn):
        kept.pop()
    return kept


def copy_accepted_alternatives(turns: Iterable[Turn], source: Dialogue, toolset: Toolset) -> list[Turn]:
    """Make each call that matches a gold call of `source` accept all that the gold call accepts.

    Each `ToolCalls` in `turns` holds one call. "Any order" and "no call" flags, and replies' checks, are copied too.
    """
    saved = list(turns)
    call_turns = [(position, turn) for position, turn in enumerate(saved) if isinstance(turn, ToolCalls)]
    gold, sandbox, candidates = source.calls, Sandbox(toolset), []
    for _, turn in call_turns:
        candidates.append([index for index, call in enumerate(gold) if is_right(call, turn.calls[0], sandbox)])
        sandbox.run(turn.calls[0])
    pairs = maximum_matching(candidates)
    group_of_gold = {index: number for number, group in enumerate(source.call_groups) for index in group}
    group_of_turn = {call_turns[row][0]: group_of_gold[index] for row, index in pairs.items()}
    for row, index in pairs.items():
        position, turn = call_turns[row]
        unordered = group_of_turn.get(position - 1) == group_of_turn[position]
        saved[position] = replace(turn, calls=(_add_alternatives(turn.calls[0], gold[index]),), unordered=unordered)
    return _copy_reply_checks(replace(source, turns=tuple(saved)), source)


def _add_alternatives(call: Call, gold: Call) -> Call:
    if not gold.has_alternatives:
        return call
    alternatives = {
        name: [value for value in accepted_values(gold, name) if value != call.arguments.get(name)]
        for name in (*gold.accepts, *gold.optional, *gold.matching)
    }
    any_value: dict[str, GoldMatch] = {
        name: "any"
        for name in gold.optional
        if not accepted_values(gold, name) and call.arguments.get(name) is not None
    }
    # A right call may omit an argument that spells out a default, even if gold does not list it as optional.
    omitted = [name for name in alternatives if call.arguments.get(name) is None]
    return replace(
        call,
        accepts={name: values for name, values in alternatives.items() if values},
        optional=tuple(dict.fromkeys([*gold.optional, *omitted])),
        matching=gold.matching | any_value,
    )


def _copy_reply_checks(saved: Dialogue, source: Dialogue) -> list[Turn]:
    source_exchanges, turns = exchanges(source), list[Turn]()
    for position, (user_turns, response) in enumerate(exchanges(saved)):
        match source_exchanges[position : position + 1], response:
            case [(asked, [AssistantMessage(no_call=True)])], [AssistantMessage() as message] if asked == user_turns:
                response = [replace(message, no_call=True)]
        match source_exchanges[position : position + 1], response:
            case [(asked, [*_, AssistantMessage() as gold])], [*before, last] if asked == user_turns and gold.checks:
                if isinstance(last, AssistantMessage):
                    response = [*before, replace(last, checks=gold.checks)]
                else:  # the episode stopped short of its reply
                    response = [*response, replace(gold, no_call=False)]
        turns += [*user_turns, *response]
    return turns
