"""Opening the suite that the settings name, cut down to the dialogues that they select."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from goldcall.agent import RECORDING, read_recording
from goldcall.apis import Bm25Retriever, EmbeddingRetriever, Retriever, has_live_tools, list_apis, with_search
from goldcall.dialogues import SEARCH, Dialogue, Mode, ToolCalls, Turn, UserError, dialogue_files, did_you_mean

from .own_agent import list_agent_files, tests_own_agent
from .settings import ROLES, Settings
from .suite import Dataset, Suite
from .suites import Benchmark, benchmarks, check_groups, find_method
from .suites.custom.dataset import method_in_files, read_dialogue_files, read_tools_only
from .suites.custom.toolsets import apis_file, find_definitions_file

T = TypeVar("T")

_NO_METHOD = "What the dialogues give under `expects` is not scored: that takes `method:` in the file, or --method."


def open_suite(settings: Settings) -> Suite:
    return open_dataset(settings).build_suite(settings)


def open_dataset(settings: Settings) -> Dataset:
    benchmark, dataset = benchmarks().get(settings.suite), read_dataset(settings)
    if method := settings.method or (None if benchmark else dataset.dialogues[0].method):
        benchmark = find_method(method)
        if type(dataset) is not Dataset:
            raise UserError(f"{dataset.name} has its own method. --method is for the starter and your own dialogues.")
        assert benchmark.adopt
        dataset = benchmark.adopt(dataset, settings)
    elif not benchmark and any(dialogue.expects for dialogue in dataset.dialogues):
        dataset = dataclasses.replace(dataset, note=f"{dataset.note} {_NO_METHOD}".lstrip())
    _refuse_unused_options(settings, dataset, benchmark)
    return select(dataset, settings)


def default_mode(settings: Settings) -> Mode:
    """The mode of the suite's own protocol."""
    if settings.user or tests_own_agent(settings) or settings.model == RECORDING:
        return "free"
    if settings.system:  # teacher forcing needs a cue, which a production request does not have
        return "free"
    if any(has_live_tools(source, settings.allow_live) for source in list_apis(settings.apis)):
        return "free"  # teacher forcing would never call them
    benchmark = benchmarks().get(settings.suite)
    if method := settings.method or ("" if benchmark else method_in_files(Path(settings.suite), settings)):
        benchmark = find_method(method)
    return benchmark.default_mode(settings) if benchmark else "teacher"


def select(dataset: Dataset, settings: Settings) -> Dataset:
    """The selected dialogues, with API Search set up as the settings ask."""
    dataset = dataclasses.replace(dataset, dialogues=_select_dialogues(dataset, settings))
    if settings.search_model and settings.search != "embeddings":
        raise UserError("--search-model needs --search embeddings.")
    if settings.search == "off":
        toolsets = {
            name: dataclasses.replace(toolset, apis={key: api for key, api in toolset.apis.items() if key != SEARCH})
            for name, toolset in dataset.toolsets.items()
        }
        return dataclasses.replace(dataset, dialogues=[*map(_without_searches, dataset.dialogues)], toolsets=toolsets)
    retrievers: dict[str, Retriever] = {name: Bm25Retriever(toolset) for name, toolset in dataset.toolsets.items()}
    if settings.search == "embeddings":
        retrievers = {
            name: EmbeddingRetriever(toolset, settings.search_model) for name, toolset in dataset.toolsets.items()
        }
        for name in {dialogue.toolset for dialogue in dataset.dialogues}:
            retrievers[name].rank("load", 1)  # a model that cannot load must fail before any reply is paid for
    toolsets = {name: with_search(toolset, retrievers[name]) for name, toolset in dataset.toolsets.items()}
    return dataclasses.replace(dataset, toolsets=toolsets, retrievers=retrievers).choose_tools()


def limit_to_recording(settings: Settings) -> Settings:
    """Select the recorded dialogues, unless the settings name their own."""
    if settings.suite != Settings().suite or settings.only:
        return settings
    return settings.replace(only=tuple(read_recording().dialogues))


def read_dataset(settings: Settings) -> Dataset:
    """All the dialogues of the suite or the files that the settings name."""
    known = benchmarks()
    if settings.apis and settings.suite == Settings().suite:
        return read_tools_only(settings)
    if settings.apis and settings.suite in known:
        raise UserError(f"{settings.suite} has its own APIs. --apis goes with dialogues of your own, or with none.")
    if settings.suite in known:
        return known[settings.suite].read(settings)
    if Path(settings.suite).exists():
        return read_dialogue_files(settings.suite, Path(settings.suite), settings)
    raise UserError(
        f"There is no suite or file called {settings.suite}.{did_you_mean(settings.suite, known)} "
        f"The suites are {', '.join(known)}."
    )


def stamp_suite_files(settings: Settings) -> dict[Path, tuple[int, int]]:
    """The time and size of each of the user's dialogue, tool and agent files, by which a change to them shows."""
    files, path = [*apis_file(settings), *list_agent_files(settings)], Path(settings.suite)
    stamps = {}
    with suppress(OSError, UserError):  # opening the suite says what is wrong
        if settings.suite not in benchmarks():
            files += [*dialogue_files(path), *filter(None, [find_definitions_file(path)])]
        for file in files:
            status = file.stat()
            stamps[file] = (status.st_mtime_ns, status.st_size)
    return stamps


def _refuse_unused_options(settings: Settings, dataset: Dataset, benchmark: Benchmark | None) -> None:
    """If an option were ignored, its user would believe that the scores show its effect."""
    used = set(benchmark.option_names if benchmark else ())
    if dataset.clock:
        used.add("clock")
    if any(toolset.source and toolset.external_call for toolset in dataset.toolsets.values()):
        used |= {"simulator", "cache_dir"}
    for name in settings.suite_specific():
        if name not in used:
            flag = name.replace("_", "-")
            raise UserError(f"{dataset.name} has no use for --{flag}. `goldcall --help` says which suites have.")
    for role in ROLES:
        if getattr(settings, f"{role}_api_base") and not getattr(settings, role):
            raise UserError(f"--{role}-api-base needs --{role}.")


def _select_dialogues(dataset: Dataset, settings: Settings) -> Sequence[Dialogue]:
    dialogues = dataset.dialogues
    check_groups(dataset.name, settings.groups, dataset.groups)
    if settings.groups:
        dialogues = [dialogue for dialogue in dialogues if {dialogue.group, *dialogue.tags} & {*settings.groups}]
    for pattern in settings.only:
        if not any(matches_id(dialogue.id, pattern) for dialogue in dialogues):
            hint = did_you_mean(pattern, (dialogue.id for dialogue in dialogues))
            raise UserError(f"No dialogue of {' and '.join(settings.groups) or dataset.name} matches {pattern}.{hint}")
    if settings.only:
        dialogues = [dialogue for dialogue in dialogues if any(matches_id(dialogue.id, only) for only in settings.only)]
    if settings.limit and settings.limit < len(dialogues):
        scored = list(filter(dataset.is_scored, dialogues)) or dialogues
        dialogues = sample_evenly(scored, settings.limit)
    return dialogues


def sample_evenly(items: Sequence[T], count: int) -> list[T]:
    """A fixed sample of up to `count` items, spread over all of them."""
    count = min(count, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def matches_id(id_: str, pattern: str) -> bool:
    """Whether a dialogue's id is the one that `pattern` gives, as an id, a file's name or a glob."""
    return id_ == pattern or fnmatchcase(id_, pattern.removesuffix(".jsonl"))


def _without_searches(dialogue: Dialogue) -> Dialogue:
    """The dialogue without its searches, and with the tools that it calls available from the start."""
    names = {*dialogue.tools, *(call.name for call in dialogue.calls)}
    if SEARCH not in names:
        return dialogue
    turns: list[Turn] = []
    group_begun = False  # whether a call of the current any-order group has been kept
    for turn in dialogue.turns:
        if isinstance(turn, ToolCalls):
            group_begun &= turn.unordered
            if turn.calls[0].name == SEARCH:
                continue
            turn, group_begun = replace(turn, unordered=group_begun), True
        turns.append(turn)
    tools = tuple(sorted(names - {SEARCH}))  # gold's order would give away the plan
    return replace(dialogue, turns=tuple(turns), tools=tools)
