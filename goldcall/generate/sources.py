"""Where a generation's tools come from, and the topic that each dialogue gets.

There are three sources: the designer agent, the user's `--apis`, and the suite of a run whose weaknesses are targeted
with `--aim`. No agent sees that run's dialogues, only the names of tools and error classes.
"""

import asyncio
import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from msgspec import Struct

from goldcall.agent import public_url
from goldcall.apis import (
    Api,
    Bm25Retriever,
    Sandbox,
    Toolset,
    is_mcp_server,
    load_apis,
    missing_login_tools,
    toolset_from_definitions,
    with_search,
)
from goldcall.dialogues import SEARCH, Dialogue, Episode, Tool, UserError

from ..reports.items import item_scores
from ..reports.rules import open_run
from ..runs.stored import StoredRun
from ..scoring.retrieval import search_targets
from ..settings import Settings
from ..suite import Dataset
from ..suites import benchmarks
from .config import GenerationConfig

SEARCH_ERRORS = ("failed_search", "retriever_miss")
TOOL_CHOICE_ERRORS = ("wrong_api", "invented_api")
_ARGUMENTS_HINT = (
    "Put several values in the message, in an unusual order, so that each has to go to the right parameter."
)
_WEAKNESS_HINTS = {
    "no_call": "answers without calling. Make the need indirect, so that a call is easily missed.",
    "wrong_api": "mixes it up with similar APIs. Let one detail show that only this one fits.",
    "invented_api": "makes names up. Word the need unlike the API's name.",
    "unknown_argument": "adds parameters. Mention a detail that no parameter takes.",
    "missing_argument": "leaves arguments out. Use every parameter, the optional ones too.",
    "wrong_argument": f"gets values wrong. {_ARGUMENTS_HINT}",
    "wrong_result": f"gets values slightly wrong. {_ARGUMENTS_HINT}",
    "api_error": "writes values that the API refuses. Give them in everyday form.",
    "bad_format": "breaks the syntax. Use values with quotes, commas or lists.",
    "not_made": "stops early. Make this call the last of several.",
    **dict.fromkeys(SEARCH_ERRORS, "searches badly. Word the need unlike the API's description."),
}
_PLANNER_TOOLS = 8
_SIMILAR_TOOLS = 3
_COMPANION_TOOLS = 3
_SAMPLE_ROWS = 4
_MAX_TABLE_CHARACTERS = 1500


class Domain(Struct, frozen=True):
    name: str
    description: str = ""


@dataclass(frozen=True)
class ToolPool:
    """Tools that share one API Search."""

    toolset: Toolset
    executable: bool
    """Whether calls are really run. If not, the writer makes up their results."""
    reference: str = ""
    """If the tools are a built-in suite's, the name by which a dialogue file refers to their toolset."""

    @cached_property
    def retriever(self) -> Bm25Retriever:
        return Bm25Retriever(self.toolset)

    @cached_property
    def searchable_toolset(self) -> Toolset:
        return with_search(self.toolset, self.retriever)

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.toolset.apis if name != SEARCH]

    def similar_tools(self, name: str) -> list[str]:
        """Return the tools that are most easily confused with this one."""
        hits = self.retriever.rank(f"{name} {self.toolset.apis[name].tool.description}", _SIMILAR_TOOLS + 1)
        return [hit.name for hit in hits if hit.name != name][:_SIMILAR_TOOLS]

    def choose_tools(self, target: str, companions: Iterable[str], rng: Random) -> list[Tool]:
        """Choose the planner's tools: the target, those that are used with it or resemble it, and some at random."""
        others = rng.sample(self.names, min(_PLANNER_TOOLS, len(self.names)))
        names = list(dict.fromkeys([target, *companions, *self.similar_tools(target), *others]))[:_PLANNER_TOOLS]
        return [self.toolset.apis[name].tool for name in (*names, *missing_login_tools(names, self.toolset))]


@dataclass(frozen=True)
class Topic:
    """What one dialogue is to be about."""

    domain: Domain
    tools: Sequence[Tool]
    pool: ToolPool
    target: str = ""
    """A tool that the dialogue must call."""
    error_class: str = ""
    """The error that the dialogue should teach a model to avoid."""
    tables: Mapping[str, Any] = field(default_factory=dict)
    """The data that the calls will run on, if it is known."""

    @property
    def weakness_hint(self) -> str:
        if not self.error_class:
            return ""
        return f"The model to be taught {_WEAKNESS_HINTS.get(self.error_class, 'fails on it.')}"

    def sample_rows(self, rng: Random) -> str:
        """Render a few rows of each table, preferring rows that share a key or a value with those already chosen."""
        lines: list[str] = []
        for name, table in self.tables.items():
            rows = list(table.items() if isinstance(table, dict) else table if isinstance(table, list) else [table])
            rng.shuffle(rows)
            chosen = "\n".join(lines)
            rows.sort(key=lambda row: not any(f'"{text}"' in chosen for text in _strings_in(row)))
            sample = dict(rows[:_SAMPLE_ROWS]) if isinstance(table, dict) else rows[:_SAMPLE_ROWS]
            lines.append(f"{name}: {json.dumps(sample, ensure_ascii=False, default=str)[:_MAX_TABLE_CHARACTERS]}")
        return "\n".join(lines)


def _strings_in(row: Any) -> list[str]:
    key, value = row if isinstance(row, tuple) else (None, row)
    return [item for item in (key, *(value.values() if isinstance(value, dict) else ())) if isinstance(item, str)]


TopicChooser = Callable[[int, Random], Topic]
"""Gives the topic of a dialogue job, from the job's index."""


@dataclass(frozen=True, kw_only=True)
class ToolSource:
    choose_topic: TopicChooser | None = None
    """None if the proposer and the designer are to invent the tools."""
    pools: Sequence[ToolPool] = ()
    name: str | None = None
    """The name of the user's tools, without any key."""
    targeted_dataset: Dataset | None = None
    open_options: tuple[str, ...] = ()
    """The command-line options that the output needs in order to open."""
    notes: tuple[str, ...] = ()

    @property
    def is_designed(self) -> bool:
        return self.choose_topic is None

    @property
    def live_toolset(self) -> Toolset | None:
        return next((pool.toolset for pool in self.pools if pool.toolset.is_live), None)

    def definitions(self, designed: Mapping[str, Sequence[Tool]]) -> list[dict[str, Any]]:
        """Return the contents of `apis.json`. With it and the recorded results, the output needs no code or server."""
        if self.is_designed:
            return [_definition(tool) for tools in designed.values() for tool in tools]
        pool = next((pool for pool in self.pools if not pool.reference), None)
        return _definitions(pool.toolset.apis.values()) if pool else []

    def topic_chooser(self, domains: Sequence[Domain], designed: Mapping[str, Sequence[Tool]]) -> TopicChooser:
        """`designed` has the designer's tools by domain. Those domains are used in rotation."""
        if self.choose_topic:
            return self.choose_topic
        pool = _pool_from_definitions(self.definitions(designed))
        topics = [Topic(domain, designed[domain.name], pool) for domain in domains if domain.name in designed]
        return lambda index, _: topics[index % len(topics)]


async def open_tool_source(config: GenerationConfig, stack: AsyncExitStack) -> ToolSource:
    if config.aim:
        return await _open_targeted_source(config.aim, config, stack)
    if config.apis:
        return await _open_custom_source(config.apis, config, stack)
    return ToolSource()


def _pool_from_definitions(definitions: list[dict[str, Any]]) -> ToolPool:
    """Load definitions as the output's `apis.json` will be loaded, so that a search finds the same tools in both."""
    toolset = toolset_from_definitions(
        json.loads(json.dumps(definitions)), "apis.json", lambda cause, *_: UserError(cause)
    )
    return ToolPool(toolset, executable=False)


def _definitions(apis: Iterable[Api]) -> list[dict[str, Any]]:
    return [_definition(api.tool, api.matching, api.writes) for api in apis if api.tool.name != SEARCH]


def _definition(tool: Tool, matching: Mapping[str, str] = {}, writes: bool = False) -> dict[str, Any]:
    properties = {
        name: schema | ({"x-match": matching[name]} if matching.get(name, "name") != "name" else {})
        for name, schema in tool.parameters.get("properties", {}).items()
    }
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters | {"properties": properties},
        "returns": {"type": "object", "properties": tool.returns},
    }
    return {"type": "function", "function": function | ({"x-writes": True} if writes else {})}


# The user's tools


async def _open_custom_source(apis: str, config: GenerationConfig, stack: AsyncExitStack) -> ToolSource:
    pool, notes = await _open_custom_pool(
        await asyncio.to_thread(load_apis, apis, live=config.allow_live), config, stack
    )
    assert pool.toolset.source
    name = pool.toolset.source.name
    if config.levels == (3,) and len(pool.names) < 2:
        raise UserError(f"Level 3 takes two or more APIs, and {name} has one.")

    def choose_topic(index: int, rng: Random) -> Topic:
        target = pool.names[index % len(pool.names)]  # in rotation, so that no tool is left out
        return Topic(Domain(name), pool.choose_tools(target, (), rng), pool, target, tables=pool.toolset.tables)

    public_name = public_url(apis) if is_mcp_server(apis) and "://" in apis else name
    return ToolSource(choose_topic=choose_topic, pools=[pool], name=public_name, notes=notes)


async def _open_custom_pool(
    toolset: Toolset, config: GenerationConfig, stack: AsyncExitStack
) -> tuple[ToolPool, tuple[str, ...]]:
    """Connect to the user's tools. Return their pool, and notes for the report."""
    custom = toolset.source
    assert custom
    if custom.close:
        stack.push_async_callback(custom.close)
    # `apis.json` cannot hold search phrases, and a search must find the same tool there.
    apis = {name: dataclasses.replace(api, phrases=()) for name, api in toolset.apis.items() if name != SEARCH}
    if not config.allow_live and (writers := [name for name, api in apis.items() if api.remote and api.writes]):
        listed = ", ".join(writers[:5]) + (f" and {len(writers) - 5} more" if len(writers) > 5 else "")
        raise UserError(
            f"These APIs are live and may change something: {listed}. A generation calls them with values that a "
            "model makes up. Point them at a test system, and pass --allow-live."
        )
    for api in apis.values():
        if api.remote and api.remote.ready:
            await api.remote.ready()
    executable = all(api.remote or not api.external for api in apis.values())
    notes = tuple(custom.notes)
    if not executable:
        notes += (f"{custom.name} only describes its APIs, so there was no code to run.",)
    return ToolPool(dataclasses.replace(toolset, apis=apis), executable), notes


# Targeting the weaknesses of a run


class Weakness(NamedTuple):
    toolset: str
    tool: str
    error_class: str


async def _open_targeted_source(run_name: str, config: GenerationConfig, stack: AsyncExitStack) -> ToolSource:
    run = await asyncio.to_thread(open_run, run_name, None, config.data)
    dataset = run.require_suite().dataset
    weaknesses = await asyncio.to_thread(_count_weaknesses, run)
    settings = run.settings
    toolsets = {name: dataset.toolsets[name] for name in sorted({weakness.toolset for weakness in weaknesses})}
    options: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    if custom := next((toolset for toolset in toolsets.values() if toolset.source), None):
        pool, notes = await _open_custom_pool(custom, config, stack)
        pools = dict.fromkeys(toolsets, pool)
    elif all(toolset.tables for toolset in toolsets.values()) and not dataset.has_stub_tools:
        # A user's dialogue file runs on the toolsets of the default suite.
        owner = settings.suite if settings.suite in benchmarks() else Settings().suite
        pools = {
            name: ToolPool(toolset, executable=True, reference=name if "/" in name else f"{owner}/{name}")
            for name, toolset in toolsets.items()
        }
        options = ("--data", data) if (data := config.data or settings.data) else ()
    else:
        apis = {name: api for toolset in toolsets.values() for name, api in toolset.apis.items()}
        pools = dict.fromkeys(toolsets, _pool_from_definitions(_definitions(apis.values())))
    tools = {weakness.tool for weakness in weaknesses}
    return ToolSource(
        choose_topic=_TargetedTopics(run.dataset, weaknesses, pools),
        pools=list(pools.values()),
        targeted_dataset=dataset,
        open_options=options,
        notes=(
            f"Aimed at {weaknesses.total()} wrong calls of {run_name}, over {len(tools)} APIs.",
            f"They use the APIs of {dataset.name}, so a model trained on them is no longer zero-shot there.",
            *notes,
        ),
    )


def _count_weaknesses(run: StoredRun) -> Counter[Weakness]:
    """Count the gold calls that the run got wrong, by tool and error class."""
    counts = Counter(weakness for episode in run.episodes() for weakness in _find_weaknesses(run, episode))
    if not counts:
        raise UserError(f"{run.name} got no gold call wrong, so there is nothing to aim at.")
    return counts


def _find_weaknesses(run: StoredRun, episode: Episode) -> Iterator[Weakness]:
    """A failed search counts against the tool that it should have found."""
    dialogue = episode.dialogue
    toolset = run.dataset.toolset(dialogue)
    searches = search_targets(dialogue, toolset)
    gold_by_step = {attempt.step + 1: attempt.verdict.gold for attempt in episode.attempts}
    for outcome in item_scores(run, episode):
        if outcome.metric != "accuracy" or outcome.value == 1:
            continue
        tool, error_class = outcome.api, outcome.error_class or "wrong"
        if tool == SEARCH and (index := gold_by_step.get(outcome.step or 0)) in searches:
            tool, error_class = next(iter(searches[index or 0]), None), "failed_search"
        if tool and tool != SEARCH and tool in toolset.apis:
            yield Weakness(dialogue.toolset, tool, error_class)


class _TargetedTopics:
    """A TopicChooser that gives each weakness dialogues in proportion to its count."""

    def __init__(self, dataset: Dataset, weaknesses: Counter[Weakness], pools: Mapping[str, ToolPool]) -> None:
        self._pools = pools
        self._suite_name = Path(dataset.name).name
        self._tables: dict[tuple[str, str], Mapping[str, Any]] = {}
        self._dialogues: defaultdict[tuple[str, str], list[Dialogue]] = defaultdict(list)
        for dialogue in dataset.dialogues:
            for name in dict.fromkeys(call.name for call in dialogue.calls):
                self._dialogues[dialogue.toolset, name].append(dialogue)
        # Each weakness is spread evenly over the schedule, so that a short generation is in proportion too.
        slots = (((nth + 0.5) / count, weakness) for weakness, count in weaknesses.items() for nth in range(count))
        self._schedule = [weakness for _, weakness in sorted(slots)]

    def __call__(self, index: int, rng: Random) -> Topic:
        toolset, target, error_class = self._schedule[index % len(self._schedule)]
        pool, dialogues = self._pools[toolset], self._dialogues[toolset, target]
        called = (call.name for dialogue in dialogues for call in dialogue.calls)
        companions = Counter(name for name in called if name not in (target, SEARCH)).most_common(_COMPANION_TOOLS)
        if pool.reference and (toolset, target) not in self._tables:
            self._tables[toolset, target] = _find_tables_read(pool.toolset, dialogues[:20])
        return Topic(
            domain=Domain(pool.reference or self._suite_name),
            tools=pool.choose_tools(target, (name for name, _ in companions), rng),
            pool=pool,
            target=target,
            error_class=error_class,
            tables=self._tables.get((toolset, target), pool.toolset.tables),
        )


class _TrackedTables(dict[str, Any]):
    """Tables that remember which of them were read."""

    def __init__(self, tables: Mapping[str, Any]) -> None:
        super().__init__(tables)
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.read.setdefault(name, super().__getitem__(name))


def _find_tables_read(toolset: Toolset, dialogues: Iterable[Dialogue]) -> dict[str, Any]:
    """Run the dialogues' gold calls, and return the tables that they read."""
    tables = _TrackedTables(toolset.tables)
    tracked = dataclasses.replace(toolset, tables=tables)
    for dialogue in dialogues:
        sandbox = Sandbox(tracked)
        for call in dialogue.calls:
            if call.name != SEARCH:
                sandbox.run(call)
    return tables.read
